"""Brings one sound copy of each WARC."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from socialcrawl.maintenance.gathering.copying import Outcome, copy_checked
from socialcrawl.maintenance.gathering.folders import Folder
from socialcrawl.maintenance.rebuild_damage import indexed_warcs, whole_start
from socialcrawl.schema.tables import WarcFile
from socialcrawl.util.files import sha256_of
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.record_check import recorded_checksums, recorded_warcs
from socialcrawl.warc.replacements import replacements
from socialcrawl.warc.writer import OPEN


@dataclass
class _Copy:
    path: Path
    length: int  # of an open one, as far as its captures are whole
    sha256: str

    def begins_with(self, other: "_Copy") -> bool:
        return other.length <= self.length and sha256_of(self.path, other.length) == other.sha256


class WarcGatherer:
    """The records must have been gathered, since the files are checked against them."""

    def __init__(self, folders: list[Folder], outcome: Outcome) -> None:
        self._folders, self._outcome = folders, outcome
        self._target = target = folders[0].collection
        self._recorded, self._checksums = recorded_warcs(target.root), recorded_checksums(target.root)
        self._lost, self._replaced = Losses(target.root).warcs, replacements(target.root)

    def names(self) -> list[str]:
        """An open harvest has no record yet, but each machine has the indexes of its own files."""
        indexed = (indexed_warcs(folder.collection) - self._lost.keys() for folder in self._folders)
        held = (folder.warcs for folder in self._folders)
        return sorted(set(self._checksums).union(*indexed, *held))

    def bring(self, name: str, takes_unerased: bool) -> None:
        own, outcome = self._folders[0], self._outcome
        holders = [folder for folder in self._folders if name in folder.warcs]
        if any(not folder.lacks for folder in holders):  # a longer copy has captures that no erasure has seen
            holders = [folder for folder in holders if not folder.lacks or self._checksums.get(name)]
        elif holders and name not in self._replaced and not takes_unerased:
            outcome.unerased[holders[0]] += 1
            return
        problems: list[str] = []
        copies = list(self._sound_copies(name, holders, problems))
        if not copies:
            if name in self._checksums or name not in self._lost:
                outcome.lack(*(problems or [self._nowhere(name)]))
            return
        best = max(copies, key=lambda copy: copy.length)
        if other := next((copy for copy in copies if copy.sha256 != best.sha256 and not best.begins_with(copy)), None):
            outcome.lack(f"{best.path} and {other.path} differ, and no record says which is right")
        elif best.path == own.warcs.get(name):
            outcome.there += 1
        elif name in own.warcs and (copies[0].path != own.warcs[name] or own.warcs[name].name.endswith(OPEN)):
            outcome.lack(f"{own.warcs[name]} is not whole, and {best.path} is: move the first away, and gather again")
        elif best.length:
            copy_checked(best.path, self._target.archive / name, best.sha256, best.length)
            outcome.warcs += 1
            outcome.size += best.length
            if best.path.name.endswith(OPEN):
                torn = best.path.stat().st_size - best.length
                outcome.note(f"{best.path} was left open. Its copy is closed, without {torn:,} bytes of a torn end")
            for problem in problems:
                outcome.note(f"{problem}; {best.path} was taken")

    def _nowhere(self, name: str) -> str:
        folder = self._target.warcs.offloaded.get(name)
        return f"{name} was offloaded to {folder}, and is not there" if folder else f"{name} is in none of the folders"

    def _sound_copies(self, name: str, holders: list[Folder], problems: list[str]) -> Iterator[_Copy]:
        """One that has the recorded checksum ends the search."""
        file = self._recorded.get(name, WarcFile(name, ""))
        checksum, is_cut = self._checksums.get(name), name in self._lost and name not in self._replaced
        for path in (folder.warcs[name] for folder in holders):
            size, is_open = path.stat().st_size, path.name.endswith(OPEN)
            copy = _Copy(path, *whole_start(path)) if is_open or not checksum else _Copy(path, size, sha256_of(path))
            if is_cut:
                if copy.sha256 in (checksum, file.sha256):  # the second is the whole of it
                    yield copy
                elif checksum:
                    problems.append(f"{path} is not as it was written")
            elif copy.sha256 == checksum:
                yield copy
                return
            elif name in self._replaced:
                problems.append(f"{path} is not the edition that the last erasure left")
            elif checksum or not (is_open or copy.length == size):
                problems.append(f"{path} is not as it was written")
            elif copy.length < file.length:
                problems.append(f"{path} has lost bytes that were committed")
            else:
                yield copy
