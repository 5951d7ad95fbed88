"""Reads any WARC or ARC file through, checking its framing and digests. It holds no more than a chunk at a time."""

import base64
import binascii
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from isal import igzip_lib

_READ = 1 << 18
_FIRST_PIECE = 1 << 12  # of a member. What lies past its end is copied, and most members are small
_PLAIN_PIECE = 1 << 15
_CHUNK = 1 << 20
_MAX_HEADER = 1 << 20
_MAX_DECHUNKED = 64 << 20
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CHUNKED = re.compile(rb"(?im)^transfer-encoding:[ \t]*chunked")
_HASHERS = {"sha1": hashlib.sha1, "sha256": hashlib.sha256, "sha512": hashlib.sha512, "md5": hashlib.md5}
_REQUIRED = ("warc-type", "warc-record-id", "warc-date")


class Damage(Exception):
    """The file cannot be read on from here."""

    def __init__(self, offset: int, cause: str) -> None:
        super().__init__(cause)
        self.offset = offset


@dataclass(slots=True)
class Scanned:
    offset: int
    type: str
    url: str
    digest: str  # of the payload, as the record gives it
    refers_to: str = ""  # the URL of a revisit's original
    problem: str = ""
    end: int = 0


class _Source:
    """The bytes of a plain file, or of one gzip member after another."""

    def __init__(self, file: IO[bytes], start: int) -> None:
        self._file = file
        file.seek(start)
        self._start, self._input, self._used = start, memoryview(first := file.read(_PLAIN_PIECE)), 0
        self.packed = first.startswith(b"\x1f\x8b") or file.name.endswith((".gz", ".gz.open"))
        self._member: igzip_lib.IgzipDecompressor | None = None
        self._piece = _FIRST_PIECE
        self.data = b""

    @property
    def offset(self) -> int:
        return self._start + self._used - (0 if self.packed else len(self.data))

    def _has_input(self) -> bool:
        if self._used == len(self._input):
            self._start, self._input, self._used = self._start + self._used, memoryview(self._file.read(_READ)), 0
        return bool(self._input)

    def _take(self, most: int) -> memoryview:
        taken = self._input[self._used : self._used + most] if self._has_input() else self._input
        self._used += len(taken)
        return taken

    def next_record(self) -> bool:
        if (has_input := self._has_input()) and self.packed:
            self._member, self._piece = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP), _FIRST_PIECE
        return has_input or bool(self.data)

    def more(self) -> bytes:
        """Empty at the end of the file, or of the member."""
        if not self.packed:
            return bytes(self._take(_PLAIN_PIECE))
        while member := self._member:
            given: bytes | memoryview = b""
            if member.needs_input:
                if not (given := self._take(self._piece)):
                    raise EOFError
                self._piece *= 4 if self._piece < _READ else 1
            data = member.decompress(given, _CHUNK)
            if member.eof:
                self._used -= len(member.unused_data)
                self._member = None
            if data:
                return data
        return b""

    def until(self, end: re.Pattern[bytes]) -> bytes:
        while not (found := end.search(self.data, 0, _MAX_HEADER)):
            if len(self.data) > _MAX_HEADER or not (more := self.more()):
                raise EOFError
            self.data += more
        taken, self.data = self.data[: found.end()], self.data[found.end() :]
        return taken

    def block(self, size: int) -> Iterator[bytes]:
        while size:
            data = self.data or self.more()
            if not data:
                raise EOFError
            piece, self.data = data[:size], data[size:]
            size -= len(piece)
            yield piece

    def finish_record(self) -> None:
        """Pass over the line ends after a block."""
        while not (rest := self.data.lstrip(b"\r\n")) and (more := self.more()):
            self.data = more
        self.data = rest
        if rest and self.packed:
            raise ValueError("the gzip member holds more than the record's length")


def scan(path: Path, start: int = 0) -> Iterator[Scanned]:
    """Raises Damage, after giving the records before it."""
    with path.open("rb", buffering=0) as file:
        source = _Source(file, start)
        read = _arc_record if ".arc" in path.suffixes[-2:] else _warc_record
        while source.next_record():
            offset = source.offset
            try:
                record = read(source, offset)
                source.finish_record()
            except EOFError:
                raise Damage(offset, "the record is cut short") from None
            except (ValueError, igzip_lib.IsalError) as error:  # type: ignore[misc]
                raise Damage(offset, str(error)) from None
            record.end = source.offset
            yield record


def record_start_near(path: Path, offset: int) -> int | None:
    """Of a gzip member soon after `offset` that reads as a WARC record. It may lie inside another record's payload."""
    with path.open("rb") as file:
        file.seek(offset)
        data = file.read(_READ)
    for start in (found.start() for found in re.finditer(rb"\x1f\x8b\x08", data)):
        with suppress(igzip_lib.IsalError):  # type: ignore[arg-type]
            member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
            if member.decompress(data[start : start + _FIRST_PIECE], 5) == b"WARC/":
                return offset + start
    return None


def _arc_record(source: _Source, offset: int) -> Scanned:
    columns = source.until(re.compile(b"\n")).decode("latin-1").split()
    if len(columns) < 5 or not columns[-1].isdecimal():
        raise ValueError("not an ARC record")
    for _ in source.block(int(columns[-1])):
        pass
    return Scanned(offset, "warcinfo" if columns[0].startswith("filedesc:") else "response", columns[0], "")


def _warc_record(source: _Source, offset: int) -> Scanned:
    header = source.until(_BLANK_LINE).decode(errors="replace")
    lines = (line.partition(":") for line in header.split("\n"))
    fields = {name.lower(): value.strip() for name, _, value in lines}
    length = fields.get("content-length", "")
    if not header.startswith("WARC/") or not length.isdecimal():
        raise ValueError("not a WARC record")
    url, refers_to = (fields.get(name, "").strip("<>") for name in ("warc-target-uri", "warc-refers-to-target-uri"))
    record = Scanned(offset, fields.get("warc-type", ""), url, fields.get("warc-payload-digest", ""), refers_to)
    record.problem = _check_digests(record, fields, source.block(int(length)))
    for name in _REQUIRED:
        if name not in fields:
            record.problem = f"it lacks the field {name}"
    return record


def _hasher(labelled: str) -> Any:
    new = _HASHERS.get(labelled.partition(":")[0].lower().replace("-", ""))
    return new and new()


def _agrees(labelled: str, digest: Any) -> bool:
    value, raw = labelled.partition(":")[2].rstrip("="), digest.digest()
    try:
        if len(value) == 32 and len(raw) == 20:
            return int(value.upper().translate(_BASE32), 32) == int.from_bytes(raw)
        spellings = (binascii.hexlify(raw), base64.b32encode(raw), base64.b64encode(raw), base64.urlsafe_b64encode(raw))
        return any(value.lower() == spelling.decode().rstrip("=").lower() for spelling in spellings)
    except ValueError:
        return False


_BASE32 = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", "0123456789abcdefghijklmnopqrstuv")


def _check_digests(record: Scanned, fields: dict[str, str], block: Iterator[bytes]) -> str:
    claimed = fields.get("warc-block-digest", "")
    whole = _hasher(claimed)
    partial = record.type == "revisit" or "warc-truncated" in fields or "warc-segment-number" in fields
    is_http = fields.get("content-type", "").startswith("application/http")
    is_the_block = record.digest == claimed and not is_http
    payload = None if partial or is_the_block or not record.digest else _hasher(record.digest)
    head = b"" if payload and is_http else None
    framed: bytearray | None = None
    for piece in block:
        if whole:
            whole.update(piece)
        if head is not None:
            head = head[-_MAX_HEADER:] + piece
            if not (end := _BLANK_LINE.search(head)):
                continue
            framed = (
                bytearray() if b"chunked" in head[: end.end()].lower() and _CHUNKED.search(head, 0, end.end()) else None
            )
            piece, head = head[end.end() :], None
        if payload:
            payload.update(piece)
        if framed is not None and len(framed) < _MAX_DECHUNKED:
            framed += piece
    if whole and not _agrees(claimed, whole):
        return "the block digest does not match"
    if not payload or _agrees(record.digest, payload):
        return ""
    # Crawlers disagree on whether a digest covers the chunks' framing.
    unframed = framed and _agrees(record.digest, hashlib.new(payload.name, _dechunked(framed)))
    return "" if unframed else "the payload digest does not match"


def _dechunked(framed: bytearray) -> bytearray:
    body, at = bytearray(), 0
    while (line := re.compile(rb"\s*([0-9a-fA-F]+)[^\n]*\n").match(framed, at)) and (size := int(line[1], 16)):
        at = line.end() + size
        body += framed[line.end() : at]
    return body
