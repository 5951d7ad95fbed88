"""Checks a collection's records/ against itself, and against the copies that are kept elsewhere."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from socialcrawl.collection.folder import Collection
from socialcrawl.schema.journal import journal_lines
from socialcrawl.schema.tables import Harvest, WarcFile
from socialcrawl.store import SQLITE
from socialcrawl.store.changes import journal_file
from socialcrawl.store.freshness import harvests_in
from socialcrawl.store.old_store import OldStore
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import sha256_of
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.names import series_of_file
from socialcrawl.warc.reader import harvest_of, journal_in

_STAMP = 17  # digits in the name of a record of WARCs that were written outside a harvest


class WarcList(msgspec.Struct):
    warcs: list[WarcFile]


class HarvestRecord(WarcList):
    harvest: Harvest


@dataclass
class Flaw:
    path: Path
    text: str
    copy: bytes | None = None  # what it should hold, if that is known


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
    """Of the WARCs that a collection's records list, less what is on record as lost."""
    checksums = {name: file.sha256 for name, file in recorded_warcs(root).items()}
    for name, lost in Losses(root).warcs.items():
        checksums.pop(name, None)
        if lost.kept:
            checksums[name] = lost.sha256
    return checksums


def _unreadable(path: Path, kind: Any = dict) -> str:
    try:
        msgspec.json.decode(path.read_bytes(), type=kind)
    except FileNotFoundError:
        return f"{path} is missing"
    except ValueError as error:
        return f"{path} is damaged: {error}"
    return ""


class RecordCheck:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._records = self._root / "records"
        self._ids = harvests_in(self._root)

    def flaws(self) -> list[Flaw]:
        """Those that are not on record as lost."""
        accepted = Losses(self._root).records
        found = [*self._of_other_files(), *(flaw for id in self._ids for flaw in self._of_harvest(id))]
        new = {flaw.path: flaw for flaw in found if str(flaw.path.relative_to(self._root)) not in accepted}
        return [*self._of_events(), *new.values()]

    @cached_property
    def _warcs(self) -> dict[str, list[Path]]:
        """By harvest."""
        found: dict[str, list[Path]] = {}
        for path in sorted(self._root.glob("archive/*.warc.gz")):
            if series_of_file(path.name):
                found.setdefault(harvest_of(path), []).append(path)
        return found

    def _of_events(self) -> Iterator[Flaw]:
        with suppress(SocialcrawlError):  # a damaged description is told of below
            collection = Collection(self._root)
            log = collection.event_log
            if damage := collection.events_damage():
                yield Flaw(log.path, damage)
            elif log.lacks_check():
                yield Flaw(log.check_file, f"{log.check_file} is missing")
            sets = [event["plugins"] for event in log if event["event"] == "plugins"]
            if (sets or collection.plugins_file.exists()) and (problem := _unreadable(collection.plugins_file)):
                copy = json.dumps({"format": 1, "plugins": sets[-1]}).encode() if sets and not damage else None
                yield Flaw(collection.plugins_file, problem, copy)

    def _of_other_files(self) -> Iterator[Flaw]:
        records = self._records
        paths = {records / "collection.json", *records.glob("prefixes.json")}
        paths |= {*records.glob("merges/*.json"), *records.glob("checks/*.json")}
        for id in self._ids:
            if record := harvest_record(self._root, id):
                if record.harvest.kind in ("crawl", "stream"):
                    paths.add(records / "prefixes.json")
                if area := record.harvest.settings.get("scope.polygon"):
                    paths.add(records / "areas" / Path(area).name)
        for path in sorted(paths):
            if path.suffix == ".geojson" and path.exists():
                continue
            if problem := _unreadable(path):
                yield Flaw(path, problem)
        for path in records.glob("areas/*.geojson"):
            if not sha256_of(path).startswith(path.stem):
                yield Flaw(path, f"{path} is not as it was written")
        stamps = {stamp for stamp in self._warcs if len(stamp) == _STAMP}
        for stamp in sorted(stamps | {path.stem for path in records.glob("warcs/*.json")}):
            if problem := _unreadable(path := records / "warcs" / f"{stamp}.json", WarcList):
                yield Flaw(path, problem)

    def _is_local(self) -> bool:
        """With a shared store, a harvest's records are only on the machine that closed it."""
        return (self._root / "state" / SQLITE).exists()

    def _of_harvest(self, id: str) -> Iterator[Flaw]:
        path, copy = self._records / "harvests" / f"{id}.json", self._root / "harvests" / id / "harvest.json"
        journal, warcs = self._root / journal_file(id), self._warcs.get(id, [])
        closed = path.exists() or copy.exists() or (id != self._ids[-1] and journal.exists())
        spare = None if _unreadable(copy, HarvestRecord) else copy.read_bytes()
        if closed and (problem := _unreadable(path, HarvestRecord)):
            yield Flaw(path, problem, spare)
        elif spare and json.loads(spare) != json.loads(path.read_bytes()):
            yield Flaw(path, f"{path} differs from its copy, {copy}")
        original = next(
            filter(None, (journal_in(warc) for warc in warcs if series_of_file(warc.name) == "metadata")), b""
        )
        if not closed:
            original = OldStore(self._root / "state" / SQLITE).lines(journal_file(id)) or original
        expected = closed or bool(original and warcs) or (bool(warcs) and self._is_local())
        if problem := _journal_problem(journal, original, closed, expected):
            yield Flaw(journal, problem, original or None)


def _journal_problem(path: Path, original: bytes, closed: bool, expected: bool) -> str:
    if not path.exists():
        return f"{path} is missing" if expected else ""
    started = False
    for number, (_, event) in enumerate(journal_lines(path), 1):
        if event is None:
            return f"{path}:{number}: the line is damaged"
        started |= event["event"] == "start"
    # An open harvest's journal may lag behind the store. One that was closed twice goes on after the copy.
    if closed:
        with path.open("rb") as file:
            start = file.read(len(original))
        if start != original:
            return f"{path} is {'cut short' if original.startswith(start) else 'not as it was written'}"
    return f"{path} is cut short" if expected and not started else ""
