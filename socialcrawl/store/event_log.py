"""A log in records/ that has no copy. A checksum beside it tells a cut from a crash's torn line."""

import fcntl
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import Any

import msgspec

from socialcrawl.schema.journal import event_line, operator, read_event
from socialcrawl.util.files import replacing, write_json

_FIRST_CHECKED = 3  # the format of the first events that had a checksum
EVENTS, INVENTORY = "events", "inventory"
_PAIRED = "paired"  # the event by which each of the two says that the other exists
_WITNESS = "events"  # in the inventory: the length and checksum of events.jsonl after a change that must not be undone


class _Check(msgspec.Struct):
    """Of the start of the log. It is written after the line, so a crash leaves the log longer, never shorter."""

    format: int = 2
    length: int = 0
    crc32: int = 0
    lines: str = ""  # the CRC of each, to name the one that differs. Format 1 has none


def _crcs(data: bytes) -> str:
    return "".join(f"{zlib.crc32(line):08x}" for line in data.split(b"\n")[:-1])


class EventLog:
    def __init__(self, records: Path, name: str = EVENTS) -> None:
        self.path = records / f"{name}.jsonl"
        self.check_file = records / f"{name}.check.json"

    @property
    def _partner(self) -> "EventLog":
        return EventLog(self.path.parent, INVENTORY if self.path.stem == EVENTS else EVENTS)

    def _is_paired(self) -> bool:
        return f'"event":"{_PAIRED}"'.encode() in self._data()

    def pair(self) -> None:
        """With this, a log that goes together with its checksum is missed."""
        for log in (self._partner, self) if self.check_file.exists() else ():
            if not log._is_paired() and not log.damage():
                log.append(_PAIRED, {})

    def _data(self) -> bytes:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return b""

    def _check(self) -> _Check | None:
        try:
            return msgspec.json.decode(self.check_file.read_bytes(), type=_Check)
        except FileNotFoundError:
            return _Check()
        except ValueError:
            return None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Those that can be read. `damage` says whether that is all."""
        return filter(None, (read_event(line, self.path) for line in self._data().split(b"\n")))

    def _witnessed(self) -> _Check:
        """The checksum beside a log cannot tell that both have been put back from an earlier day."""
        mark = f'"event":"{_WITNESS}"'.encode()
        lines = self._partner._data().split(b"\n") if self.path.stem == EVENTS else []
        event = next((read_event(line, self.path) for line in reversed(lines) if mark in line), None)
        return _Check(length=event["length"], crc32=event["crc32"]) if event else _Check()

    def damage(self) -> str:
        """Empty if no event can be missing."""
        check = self._check()  # first, as another command may be adding a line
        while (problem := self._damage(check)) and (newer := self._check()) != check:  # or replacing the log
            check = newer
        return problem

    def _damage(self, check: _Check | None) -> str:
        if check is None:
            return f"{self.check_file} cannot be read"
        witnessed, data = self._witnessed(), self._data()
        holds = len(data) >= check.length and zlib.crc32(data[: check.length]) == check.crc32
        start = check.length if holds else 0
        for number, line in enumerate(data[start:].split(b"\n")[:-1], data.count(b"\n", 0, start) + 1):
            if read_event(line, self.path) is None:
                return f"{self.path}:{number}: the line is damaged"
        if holds and self.path.exists() and zlib.crc32(data[: witnessed.length]) != witnessed.crc32:
            return f"{self.path} is older than {self._partner.path.name} says"
        if holds and (self.check_file.exists() or self._is_paired() or not self._partner._is_paired()):
            return ""
        if not self.path.exists():
            return f"{self.path} is missing"
        if holds:
            return f"{self.path} lacks lines, and its checksum is missing"
        if not check.lines:
            return f"{self.path} is {'cut short' if len(data) < check.length else 'not as it was written'}"
        found = _crcs(data)
        if found.startswith(check.lines):
            return f"{self.check_file} is not as it was written"
        cause = "the file is cut short" if check.lines.startswith(found) else "the line is not as it was written"
        return f"{self.path}:{len(os.path.commonprefix([found, check.lines])) // 8 + 1}: {cause}"

    def check_problem(self) -> str:
        """What `mend_check` mends. Only for a log without `damage`."""
        if not self.check_file.exists() and any(event["v"] >= _FIRST_CHECKED for event in self):
            return f"{self.check_file} is missing"
        check = self._check()
        holds = check and _crcs(self._data()).startswith(check.lines)
        return "" if holds else f"{self.check_file} is not as it was written"

    def append(self, event: str, details: dict[str, Any], accept_damage: bool = False, witness: bool = False) -> None:
        """Damage stays visible, unless this event accepts it. With `witness`, the inventory tells if the event goes."""
        self.append_all([(event, details)], accept_damage, witness)

    def append_all(
        self, events: Iterable[tuple[str, dict[str, Any]]], accept_damage: bool = False, witness: bool = False
    ) -> None:
        who = {"operator": operator()}
        line = "".join(event_line(event, **who | details) for event, details in events).encode()
        with self._locked() as out:
            data, damaged = self._data(), bool(self.damage())
            tail = data.rpartition(b"\n")[2]
            if tail and (damaged or read_event(tail, self.path)):
                line = b"\n" + line
            elif tail:  # torn by a crash, and so never acted on
                data = data.removesuffix(tail)
                out.truncate(len(data))
            if not damaged and not self.check_file.exists():
                write_json(self.check_file, _Check())
            if out.write(line) != len(line):
                raise OSError(f"{self.path} cannot be written, as the disk is full")
            os.fsync(out.fileno())
            if accept_damage or not damaged:
                self._note(data := data + line)
                if witness:
                    self._witness(data)

    @contextmanager
    def _locked(self) -> Iterator[FileIO]:
        while True:
            with self.path.open("ab", buffering=0) as out:
                fcntl.flock(out, fcntl.LOCK_EX)
                if os.fstat(out.fileno()).st_nlink:  # or else `replace` has replaced it meanwhile
                    yield out
                    return

    def _witness(self, data: bytes) -> None:
        if self.path.stem == EVENTS:
            self._partner.append(_WITNESS, {"length": len(data), "crc32": zlib.crc32(data)})

    def rewrite(self, change: Callable[[bytes], bytes]) -> None:
        """Change each line."""
        self.replace(lambda lines: map(change, lines))

    def lines(self) -> list[bytes]:
        """Without their line breaks, and without one that a crash has torn."""
        return self._data().split(b"\n")[:-1]

    def replace(self, change: Callable[[list[bytes]], Iterable[bytes]]) -> None:
        """The checksums vouch for nothing meanwhile, so that a kill is not taken for damage."""
        with self._locked():
            data = b"".join(line + b"\n" for line in change(self.lines()))
            self._note(b"")
            self._witness(b"")
            with replacing(self.path) as out:
                out.write(data)
            self._note(data)
            self._witness(data)

    def mend_check(self) -> None:
        self._note(b"".join(self._data().rpartition(b"\n")[:2]))

    def _note(self, data: bytes) -> None:
        write_json(self.check_file, _Check(length=len(data), crc32=zlib.crc32(data), lines=_crcs(data)))
