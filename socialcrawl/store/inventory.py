"""records/inventory.jsonl: the checksum of each record that is written whole, and a copy of the small ones.

A record is announced before it is written and entered afterwards, so what a kill leaves is never taken for damage.
"""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os.path import commonprefix
from pathlib import Path

import msgspec

from socialcrawl.schema.journal import read_event
from socialcrawl.schema.records import KINDS
from socialcrawl.store.event_log import INVENTORY, EventLog
from socialcrawl.util.files import replacing

_NOT_COPIED = ("harvests", "checks")  # they are large, and a harvest's has a copy beside its report
_MOST_OUTDATED = 100_000  # bytes of earlier copies. Each order writes a merge's record, which may be large


@dataclass
class Flaw:
    path: Path
    problem: str
    copy: bytes | None = None  # what it should hold, if that is known

    @property
    def text(self) -> str:
        if self.copy:
            return f"{self.problem}. `socialcrawl rebuild` restores it from its copy"
        return f"{self.problem}. Restore it from a backup; or `socialcrawl rebuild --accept-loss` puts that on record"


class _Item(msgspec.Struct, omit_defaults=True):
    sha256: str = ""  # empty until it has been written
    text: str = ""
    writing: bool = False


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def content(path: Path) -> bytes | None:
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return None


def _place(path: Path, data: bytes, offset: int) -> str:
    line = data.count(b"\n", 0, offset) + 1
    return f"{path}:{line}"


def difference(path: Path, data: bytes, original: bytes) -> str:
    cause = "the file is cut short" if original.startswith(data) else "the line is not as it was written"
    return f"{_place(path, data, len(commonprefix([data, original])))}: {cause}"


def unreadable(path: Path, kind: type | None = None) -> str:
    """Why it is not a record of its kind. Empty if it is."""
    if (data := content(path)) is None:
        return f"{path} is missing"
    try:
        if kind := kind or next((each for pattern, each in KINDS.items() if path.match(pattern)), None):
            msgspec.json.decode(data.decode(), type=kind)
    except UnicodeDecodeError as error:
        return f"{_place(path, data, error.start)}: the line is damaged"
    except msgspec.ValidationError as error:
        return f"{path} is damaged: {error}"
    except ValueError as error:
        if found := re.search(r"\(byte (\d+)\)", str(error)):
            return f"{_place(path, data, int(found[1]))}: the line is damaged"
        return f"{_place(path, data, len(data))}: the file is cut short"
    return ""


def spare_of(record: Path) -> Path:
    """The copy of a harvest's record, beside its report."""
    return record.parents[2] / "harvests" / record.stem / "harvest.json"


def _without_earlier_copies(lines: list[bytes]) -> list[bytes]:
    """Only the last word on a file counts."""
    kept, later = [], set[str]()
    for line in reversed(lines):
        event = read_event(line, Path(INVENTORY)) or {}  # damage that was accepted stays
        files = event["files"] if event.get("event") == "written" else {}
        dropped = [files[name].pop("text", "") for name in later & files.keys() if files[name]]
        kept.append(msgspec.json.encode(event) if any(dropped) else line)
        later.update(files)
    return kept[::-1]


class Inventory:
    """As it was when it was first asked."""

    def __init__(self, records: Path) -> None:
        self._records = records
        self.log = EventLog(records, INVENTORY)
        self._outdated = 0  # bytes of earlier copies, counted as the items are read

    @cached_property
    def _items(self) -> dict[Path, _Item]:
        items: dict[Path, _Item] = {}
        if self.log.damage():  # its last word on a file may be gone
            return items
        for event in self.log:
            if event["event"] == "restart":
                items.clear()
            for name, item in event.get("files", {}).items():
                path = self._records / name
                if event["event"] == "writing":
                    items.setdefault(path, _Item()).writing = True
                    continue
                self._outdated += len(items[path].text) if path in items else 0
                if item:
                    items[path] = msgspec.convert(item, _Item)
                else:
                    items.pop(path, None)
        return items

    def __contains__(self, path: Path) -> bool:
        return path in self._items

    def paths(self, pattern: str = "") -> list[Path]:
        """The records that are there, or should be."""
        there = {path for each in ([pattern] if pattern else KINDS) for path in self._records.glob(each)}
        entered = (path for path, item in self._items.items() if item.sha256 and path.match(pattern or "*"))
        return sorted(there.union(entered))

    def flaw(self, path: Path) -> Flaw | None:
        """None too for a file that is not there and need not be."""
        item, data = self._items.get(path, _Item()), content(path)
        if data is None and not item.sha256:
            return None
        if not item.sha256 or item.writing:
            return Flaw(path, problem, self._copy(path)) if (problem := unreadable(path)) else None
        if data is not None and _sha256(data) == item.sha256:
            return None
        if Inventory(self._records)._items.get(path) != item:  # another command has just rewritten it
            return None
        if (copy := self._copy(path)) and data is not None:
            return Flaw(path, difference(path, data, copy), copy)
        return Flaw(path, unreadable(path) or f"{path} is not as it was written", copy)

    def _copy(self, path: Path) -> bytes | None:
        item = self._items.get(path, _Item())
        copy = content(spare_of(path)) if path.parent.name == "harvests" else item.text.encode()
        return copy if copy and _sha256(copy) == item.sha256 else None

    def read(self, paths: Iterable[Path]) -> tuple[list[bytes], list[Flaw]]:
        """What they should hold, as far as that is known, and what is wrong with them."""
        found = {path: self.flaw(path) for path in paths}
        data = (flaw.copy if flaw else content(path) for path, flaw in found.items())
        return list(filter(None, data)), list(filter(None, found.values()))

    def announce(self, path: Path) -> None:
        self._note("writing", {path: None})

    def enter(self, paths: Iterable[Path]) -> None:
        """As they now are. One that is not there is no longer expected."""
        items: dict[Path, _Item | None] = dict.fromkeys(paths)
        for path in items:
            if (data := content(path)) is not None:
                items[path] = _Item(_sha256(data), "" if path.parent.name in _NOT_COPIED else data.decode())
        self._note("written", items)

    def give_up(self, paths: Iterable[Path]) -> None:
        if self.log.damage():
            self.log.append("restart", {}, accept_damage=True)
        self._note("written", dict.fromkeys(path for path in paths if path in self))

    def take_stock(self) -> None:
        """Enter the sound records that an earlier release or another machine wrote."""
        if not self.log.damage():
            self.enter(path for path in self.paths() if path not in self and self._is_sound(path))
            if sum(len(item.text) for item in self._items.values()) + _MOST_OUTDATED < self._outdated:
                self.log.replace(_without_earlier_copies)

    def finish_writes(self) -> None:
        """Those that a kill cut off. No other command may be writing."""
        begun = [path for path, item in self._items.items() if item.writing]
        for path in begun:
            if path.parent.name == "harvests" and not unreadable(spare := spare_of(path), KINDS["harvests/*.json"]):
                with replacing(path) as out:
                    out.write(spare.read_bytes())
        self.enter(filter(self._is_sound, begun))

    def _is_sound(self, path: Path) -> bool:
        spare = content(spare_of(path)) if path.parent.name == "harvests" else None
        return not unreadable(path) and spare in (None, content(path))

    def _note(self, event: str, items: dict[Path, _Item | None]) -> None:
        if items:
            files = {str(path.relative_to(self._records)): item for path, item in items.items()}
            self.log.append(event, {"files": files})
