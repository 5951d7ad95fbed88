"""Blank records, which take the place of others in an access copy. Each is exactly as long, so no offset changes."""

import os
import struct
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from socialcrawl.util import times
from socialcrawl.warc import records
from socialcrawl.warc.reader import UnreadableWarc
from socialcrawl.warc.scan import Damage, scan

_GZIP_HEAD = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"
_GZIP_TAIL, _BLOCK_HEAD, _MOST_IN_A_BLOCK = 8, 5, 0xFFFF
_NOTE, _END = b"withheld: yes", b"\r\n\r\n\r\n"


def _head(length: int) -> bytes:
    """Indexers pass over a metadata record of this type."""
    return (
        f"WARC/1.1\r\nWARC-Type: metadata\r\nWARC-Record-ID: {records.record_id()}\r\n"
        f"WARC-Date: {times.iso(time.time())}\r\nContent-Type: {records.FIELDS}\r\nContent-Length: {length:012}\r\n\r\n"
    ).encode()


def blank(size: int) -> Iterator[bytes]:
    """A gzip member of `size` bytes. Its deflate blocks are stored, so that their length is known beforehand."""
    room = size - len(_GZIP_HEAD) - _GZIP_TAIL
    blocks = -(-room // (_MOST_IN_A_BLOCK + _BLOCK_HEAD))
    length = room - blocks * _BLOCK_HEAD
    start = _head(length - len(_head(0)) - len(b"\r\n\r\n")) + _NOTE
    if length < len(start) + len(_END):
        raise ValueError(f"no record fits in {size} bytes")
    yield _GZIP_HEAD
    checksum = 0
    for number in range(blocks):
        is_last = number == blocks - 1
        first, last = b"" if number else start, _END if is_last else b""
        data = first.ljust((length + number) // blocks - len(last)) + last
        checksum = zlib.crc32(data, checksum)
        yield struct.pack("<BHH", is_last, len(data), len(data) ^ 0xFFFF) + data
    yield struct.pack("<II", checksum, length & 0xFFFFFFFF)


def is_blank(file: IO[bytes], offset: int) -> bool:
    """At the place of one of our records. One that went with another lies inside that one's blank."""
    start = os.pread(file.fileno(), 64, offset)
    return bool(start) and (not start.startswith(_GZIP_HEAD[:3]) or b"WARC-Type: metadata" in start)


def capture_length(path: Path, offset: int) -> int:
    """Of the record there, with the request, the metadata and the added records that go with it."""
    with suppress(Damage, StopIteration, FileNotFoundError):
        found = scan(path, offset)
        first = next(found)
        end = first.end
        with suppress(Damage):
            for record in found:
                is_added = record.type == "resource" and record.url.split(":", 2)[::2] == ["urn", first.url]
                if not (is_added or (record.type in ("request", "metadata") and record.url == first.url)):
                    break
                end = record.end
        return end - offset
    raise UnreadableWarc(path, offset)
