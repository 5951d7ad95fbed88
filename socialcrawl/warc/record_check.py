"""Checks a collection's records/ against itself, and against the copies that are kept elsewhere."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from socialcrawl.collection.custody import Custody
from socialcrawl.collection.folder import Collection
from socialcrawl.schema.journal import journal_lines
from socialcrawl.schema.records import HarvestRecord, WarcList
from socialcrawl.schema.tables import WarcFile
from socialcrawl.store import SQLITE
from socialcrawl.store.changes import journal_file
from socialcrawl.store.event_log import EventLog
from socialcrawl.store.freshness import harvests_in, is_named_for
from socialcrawl.store.inventory import Flaw, Inventory, content, difference, spare_of, unreadable
from socialcrawl.store.old_store import OldStore
from socialcrawl.util import times
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import sha256_of
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.names import series_of_file
from socialcrawl.warc.reader import harvest_of, journal_in
from socialcrawl.warc.replacements import replacements

_LAST_TIME = 1e11  # a garbled time may be past any calendar
_STAMP = 17  # digits in the name of a record of WARCs that were written outside a harvest


def harvest_record(root: Path, id: str) -> HarvestRecord | None:
    """From records/, or else from its copy beside the report."""
    for path in (root / f"records/harvests/{id}.json", root / f"harvests/{id}/harvest.json"):
        with suppress(FileNotFoundError, ValueError):
            return msgspec.json.decode(path.read_bytes(), type=HarvestRecord)
    return None


def recorded_warcs(root: Path) -> dict[str, WarcFile]:
    """Those that the readable records list. `RecordCheck` tells of the others."""
    lists: list[WarcList | None] = [harvest_record(root, id) for id in harvests_in(root)]
    for path in root.glob("records/warcs/*.json"):
        with suppress(ValueError):
            lists.append(msgspec.json.decode(path.read_bytes(), type=WarcList))
    return {file.name: file for found in lists if found for file in found.warcs}


def recorded_checksums(root: Path) -> dict[str, str]:
    """Of the WARCs that a collection's records list, as erasures have left them, less what is on record as lost."""
    checksums = {name: file.sha256 for name, file in recorded_warcs(root).items()}
    losses = Losses(root).warcs
    for name, lost in losses.items():
        checksums.pop(name, None)
        if lost.kept:
            checksums[name] = lost.sha256
    for name, replacement in replacements(root).items():
        if name not in losses or losses[name].kept == replacement.length:
            checksums[name] = replacement.new
    return checksums


class StaleCheck(Flaw):
    """The checksum beside a log that is whole."""

    @property
    def text(self) -> str:
        return f"{self.problem}. `socialcrawl rebuild` makes it anew"


class RecordCheck:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._records = self._root / "records"
        self._ids = harvests_in(self._root)
        self._inventory = Inventory(self._records)
        self.lagging: dict[Path, bytes] = {}  # open journals that `flaws` found behind the store, with all their lines

    def flaws(self) -> list[Flaw]:
        """Those that are not on record as lost. Where the inventory knows a file, its word holds."""
        inventory, accepted = self._inventory, Losses(self._root).records
        inferred = [*self._of_other_files(), *(flaw for id in self._ids for flaw in self._of_harvest(id))]
        found = {flaw.path: flaw for flaw in inferred if flaw.path not in inventory}
        found = {path: flaw for path, flaw in found.items() if str(path.relative_to(self._root)) not in accepted}
        for flaw in filter(None, map(inventory.flaw, inventory.paths())):
            found.setdefault(flaw.path, flaw)
        return [*self._of_logs(), *found.values()]

    @cached_property
    def _warcs(self) -> dict[str, list[Path]]:
        """By harvest."""
        found: dict[str, list[Path]] = {}
        for path in Custody(self._root).at_hand():
            if series_of_file(path.name):
                found.setdefault(harvest_of(path), []).append(path)
        return found

    def _of_logs(self) -> Iterator[Flaw]:
        events = EventLog(self._records)
        for log in (events, self._inventory.log):
            damage = log.damage()
            with suppress(SocialcrawlError):  # a damaged description is told of with the other files
                damage = Collection(self._root).events_damage() if log is events else damage
            if damage:
                yield Flaw(log.path, damage)
            elif problem := log.check_problem():
                yield StaleCheck(log.check_file, problem)

    def _of_other_files(self) -> Iterator[Flaw]:
        """What other files show to be missing, for records that are older than the inventory."""
        records, log = self._records, EventLog(self._records)
        paths = {records / "collection.json"}
        with suppress(SocialcrawlError):  # a damaged description is told of below
            name = Collection(self._root).name
            own = (stamp for stamp, warcs in self._warcs.items() if is_named_for(name, warcs[0].name))
            paths |= {records / "warcs" / f"{stamp}.json" for stamp in own if len(stamp) == _STAMP}
        for id in self._ids:
            if record := harvest_record(self._root, id):
                if record.harvest.kind in ("crawl", "stream"):
                    paths.add(records / "prefixes.json")
                if area := record.harvest.settings.get("scope.polygon"):
                    paths.add(records / "areas" / Path(area).name)
        yield from (Flaw(path, f"{path} is missing") for path in sorted(paths) if not path.exists())
        for path in records.glob("areas/*.geojson"):
            if not sha256_of(path).startswith(path.stem):
                yield Flaw(path, f"{path} is not as it was written")
        sets = [event["plugins"] for event in log if event["event"] == "plugins"]
        if sets and (problem := unreadable(path := records / "plugins.json")):
            yield Flaw(path, problem, None if log.damage() else json.dumps({"format": 1, "plugins": sets[-1]}).encode())

    def _is_local(self) -> bool:
        """With a shared store, a harvest's records are only on the machine that closed it."""
        return (self._root / "state" / SQLITE).exists()

    def _of_harvest(self, id: str) -> Iterator[Flaw]:
        path = self._records / "harvests" / f"{id}.json"
        copy, journal, warcs = spare_of(path), self._root / journal_file(id), self._warcs.get(id, [])
        closed = path.exists() or copy.exists() or (id != self._ids[-1] and journal.exists())
        spare = None if unreadable(copy, HarvestRecord) else copy.read_bytes()
        if closed and (problem := unreadable(path)):
            yield Flaw(path, problem, spare)
        elif spare and json.loads(spare) != json.loads(data := path.read_bytes()):
            yield Flaw(path, f"{difference(path, data, spare)}, or else its copy, {copy}, is damaged")
        original = next(
            filter(None, (journal_in(warc) for warc in warcs if series_of_file(warc.name) == "metadata")), b""
        )
        problem = ""
        if not closed:
            original, problem = self._against_store(id, original)
        expected = closed or bool(original and warcs) or (bool(warcs) and self._is_local())
        if problem := _journal_problem(journal, original, closed, expected) or problem:
            self.lagging.pop(journal, None)
            yield Flaw(journal, problem, original or None)

    def _against_store(self, id: str, fallback: bytes) -> tuple[bytes, str]:
        """All of an open harvest's journal, and its problem. A kill may leave it behind the store; a backup, ahead."""
        path, problem = self._root / journal_file(id), ""
        lines = list(journal_lines(path))  # first, since a running harvest commits before it writes
        whole = OldStore(self._root / "state" / SQLITE).lines(journal_file(id))
        if not whole:
            return fallback, ""
        stored = set(whole.splitlines(keepends=True))
        newest = max(msgspec.json.decode(line)["at"] for line in stored)
        for number, (line, event) in enumerate(lines, 1):
            if event and line not in stored:
                if newest < event["at"] < _LAST_TIME and times.iso(event["at"]) == event.get("time"):
                    whole += line
                else:
                    problem = problem or f"{path}:{number}: the line is not as it was written"
        if stored - {line for line, _ in lines}:
            self.lagging[path] = whole
        return whole, problem


def _journal_problem(path: Path, original: bytes, closed: bool, expected: bool) -> str:
    if (data := content(path)) is None:
        return f"{path} is missing" if expected else ""
    started = False
    for number, (_, event) in enumerate(journal_lines(path), 1):
        if event is None:
            return f"{path}:{number}: the line is damaged"
        started |= event["event"] == "start"
    if closed and not data.startswith(original):  # one that was closed twice goes on after the copy
        return difference(path, data, original)
    return difference(path, data, data) if expected and not started else ""
