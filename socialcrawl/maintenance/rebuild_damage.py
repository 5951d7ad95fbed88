"""Before a rebuild: finds what is damaged or gone, mends what has a copy, and puts the rest on record if told to."""

import os
import shutil
import time
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import msgspec

from socialcrawl.collection.custody import bring_back
from socialcrawl.collection.folder import Collection
from socialcrawl.harvest.recovery import cut_torn_tail
from socialcrawl.schema.tables import WarcFile
from socialcrawl.store.freshness import harvests_in
from socialcrawl.store.inventory import Flaw, unreadable
from socialcrawl.store.lost_warcs import LOSS, LostWarc
from socialcrawl.store.old_store import OldStore
from socialcrawl.util import times
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.files import replacing, sha256_of
from socialcrawl.warc import own_index, scan
from socialcrawl.warc.cdx import read_index
from socialcrawl.warc.losses import Loss, Losses
from socialcrawl.warc.names import series_of_file, time_of_file
from socialcrawl.warc.reader import harvest_of, read_captures
from socialcrawl.warc.record_check import RecordCheck, StaleCheck, recorded_checksums, recorded_warcs
from socialcrawl.warc.writer import OPEN

_NAMED = 10


def accept(collection: Collection, loss: Loss) -> None:
    loss.after = max(harvests_in(collection.root), default="")
    details = {name: value for name, value in msgspec.to_builtins(loss).items() if value}
    collection.event_log.append(LOSS, details, accept_damage=True, witness=True)


class Damage:
    def __init__(self, collection: Collection, old: OldStore) -> None:
        self._collection = collection
        self._old = old
        self.files: list[WarcFile] = []  # those to rebuild from, by name
        self.mended: list[str] = []
        self.gaps: list[str] = []

    def settle(self, accept_loss: bool) -> None:
        """Raises if captures or withdrawals are lost, unless that is accepted."""
        collection, log = self._collection, self._collection.event_log
        given_up = Losses(collection.root).warcs
        away = {name: folder for name, folder in collection.warcs.away().items() if name not in given_up}
        if away and not accept_loss:
            raise SocialcrawlError(f"Nothing was changed. {bring_back(away)}")
        check = RecordCheck(collection.root)
        # First, since a garbled record would have a sound WARC taken for lost.
        beyond = [flaw for flaw in check.flaws() if not self._mend(flaw)]
        for path, lines in check.lagging.items():
            with replacing(path) as out:
                out.write(lines)
        lost = self._lost_warcs()
        grave = [
            *lost.values(),
            *(f"{flaw.problem}, and may have held withdrawals" for flaw in beyond if flaw.path == log.path),
        ]
        if grave and not accept_loss:
            raise SocialcrawlError(
                "\n".join([*self.mended, *_some(grave)])
                + "\nThe store is as it was. Restore that from a copy; or --accept-loss rebuilds without it, and puts"
                " the loss on record."
            )
        collection.create()
        if not accept_loss:
            self.gaps += [flaw.text for flaw in beyond]
        elif lost or beyond:
            self._give_up(sorted(lost), beyond)
        collection.inventory.finish_writes()
        collection.take_stock()
        for path in collection.archive.glob(f"*{OPEN}"):
            cut_torn_tail(path)
        checked = {file.name: file for file in self.files if file.name not in lost}
        self.files = [checked.get(path.name) or _described(path) for path in collection.warcs.at_hand()]

    def refuse_ungathered(self) -> None:
        """A machine keeps the indexes of its own WARCs, so one that has left none here is another's, and not lost."""
        known = indexed_warcs(self._collection) | Losses(self._collection.root).warcs.keys()
        if names := sorted(name for name in self._old.file_lengths().keys() - known if not self._present(name)):
            raise SocialcrawlError(
                "\n".join(_some([f"{name} is not here, and may be on another machine" for name in names]))
                + "\nThe store is as it was. Run `socialcrawl gather` on every machine's folder first. If these are on"
                " none, add --gathered --accept-loss."
            )

    def _lost_warcs(self) -> dict[str, str]:
        """What is wrong with each. An open harvest has no record yet, so the old store and the indexes are asked too."""
        root, archive = self._collection.root, self._collection.archive
        checksums, accepted, lost = recorded_checksums(root), Losses(root).warcs, {}
        lengths = dict.fromkeys(indexed_warcs(self._collection), 0) | self._old.file_lengths()
        for path in self._collection.warcs.at_hand():
            self.files.append(file := _described(path))
            if checksum := checksums.get(path.name):
                whole = checksum == file.sha256
            else:
                whole = max(file.length, lengths.get(path.name, 0), 1) == _whole_length(path)
            if not whole:
                lost[path.name] = f"{path} is not as it was written; `socialcrawl verify` says where"
        for name in {*checksums, *(lengths.keys() - accepted.keys())}:
            if (path := archive / (name + OPEN)).exists():
                if _whole_length(path) < lengths.get(name, 0):
                    lost[name] = f"{path} has lost bytes that were committed"
            elif not (path := self._collection.warcs.path(name)).exists():
                lost[name] = f"{name}: the records list it, but it is not in {path.parent}"
        return lost

    def _mend(self, flaw: Flaw) -> bool:
        collection = self._collection
        if isinstance(flaw, StaleCheck):
            for log in (collection.event_log, collection.inventory.log):
                if log.check_file == flaw.path:
                    log.mend_check()
        elif flaw.copy:
            self._set_aside(flaw.path)
            with replacing(flaw.path) as out:
                out.write(flaw.copy)
        elif flaw.path.name != "collection.json":  # that is about to be made anew
            return False
        self.mended.append(f"{flaw.problem}; it is now {'restored from its copy' if flaw.copy else 'made anew'}")
        return True

    def _give_up(self, names: list[str], flaws: list[Flaw]) -> None:
        """The loss is on record before anything is moved."""
        collection = self._collection
        recorded, ids, warcs = recorded_warcs(collection.root), harvests_in(collection.root), []
        for name in names:
            begun = max((id for id in ids if id <= time_of_file(name)), default="")
            warcs.append(warc := LostWarc(name, recorded[name].harvest if name in recorded else begun))
            if path := self._present(name):
                warc.kept, warc.sha256 = whole_start(path)
        accept(collection, Loss(warcs, [str(flaw.path.relative_to(collection.root)) for flaw in flaws]))
        for warc in warcs:
            if path := self._present(warc.name):
                self._set_aside(path)
                if warc.kept:
                    os.truncate(path, warc.kept)
                    path.rename(path.with_name(warc.name))
                else:
                    path.unlink()
        inventory = collection.inventory
        for flaw in flaws:
            if flaw.path == collection.event_log.path:
                self.gaps.append(f"{flaw.problem}. What it had withdrawn there is shown again: withdraw that anew")
            elif flaw.path.suffix == ".json" and (unreadable(flaw.path) or flaw.path in inventory):
                self._set_aside(flaw.path)
                flaw.path.unlink(missing_ok=True)
        inventory.give_up(flaw.path for flaw in flaws)

    def _present(self, name: str) -> Path | None:
        paths = (self._collection.warcs.path(name), self._collection.archive / (name + OPEN))
        return next(filter(Path.exists, paths), None)

    def _set_aside(self, path: Path) -> None:
        """A copy of it, since no evidence is thrown away."""
        if path.exists():
            name = f"{path.name}.{times.digits17(time.time())}"
            with path.open("rb") as source, replacing(self._collection.damaged / name) as out:
                shutil.copyfileobj(source, out)


def indexed_warcs(collection: Collection) -> set[str]:
    names: set[str] = set()
    for path in own_index.all_files(collection):
        with suppress(InputError):  # a rebuild makes it anew
            names.update(capture.filename for _, _, capture in read_index(path))
    return set(filter(series_of_file, names))


def _described(path: Path) -> WarcFile:
    return WarcFile(path.name, harvest_of(path), path.stat().st_size, sha256_of(path))


def _some(lines: list[str]) -> list[str]:
    return lines[:_NAMED] + ([f"and {len(lines) - _NAMED:,} more"] if lines[_NAMED:] else [])


def _whole_length(path: Path) -> int:
    """Where the first record that is broken, or fails its digest, begins."""
    end = 0
    with suppress(scan.Damage):
        for record in scan.scan(path):
            if record.problem:
                break
            end = record.end
    return end


def whole_start(path: Path) -> tuple[int, str]:
    """The length and checksum of the part that can be kept."""
    length = _whole_length(path)
    if series_of_file(path.name) in ("api", "web"):  # a capture is kept with all its records, or not at all
        ends = [0]
        with suppress(Exception):  # whatever the reader makes of the damage
            ends += takewhile(lambda end: end <= length, (stored.end for stored in read_captures(path)))
        length = ends[-1]
    return length, sha256_of(path, length)
