"""Reads records as they are, and writes changed ones into exactly the room that they had."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

from socialcrawl.schema.exchange import CHUNK, Body
from socialcrawl.warc.blanks import blank

_HAS_COMMENT = 16  # a flag of gzip's header, RFC 1952
_LEAST_BLANK = 400  # bytes. Less room is taken up by a comment


@dataclass(slots=True)
class Raw:
    version: str
    headers: dict[str, str]
    block: Body  # empty if it was not wanted
    offset: int
    length: int

    @property
    def type(self) -> str:
        return self.headers["WARC-Type"]

    @property
    def url(self) -> str:
        return self.headers.get("WARC-Target-URI", "")

    @property
    def digest(self) -> str:
        return self.headers.get("WARC-Payload-Digest", "")

    @property
    def data(self) -> bytes:
        return self.block.start(self.block.size)


def raw_records(path: Path, wants_block: Callable[[str], bool], spool: Path) -> Iterator[Raw]:
    """`wants_block` is given the record's type."""
    with path.open("rb") as file:
        records = ArchiveIterator(file, no_record_parse=True)
        for record in records:
            block = Body(spool=spool)
            while wants_block(record.rec_type) and (chunk := record.raw_stream.read(CHUNK)):
                block.write(chunk)
            headers = record.rec_headers
            yield Raw(
                headers.protocol, dict(headers.headers), block, records.get_record_offset(), records.get_record_length()
            )


def _pack(record: Raw, with_digest: bool, out: Body) -> None:
    headers = record.headers | {"WARC-Block-Digest": record.block.digest, "Content-Length": str(record.block.size)}
    if not with_digest:
        del headers["WARC-Block-Digest"]
    packer = zlib.compressobj(9, wbits=31, memLevel=9)
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    out.write(packer.compress(f"{record.version}\r\n{head}\r\n".encode()))
    for chunk in record.block.chunks():
        out.write(packer.compress(chunk))
    out.write(packer.compress(b"\r\n\r\n") + packer.flush())


def fitted(choices: Iterable[list[Raw]], size: int, spool: Path) -> Iterator[bytes] | None:
    """`size` bytes that hold the first of these choices that fits. They are packed harder than a harvest has time for."""
    for records in choices:
        for with_digest in (True, False):
            packed = Body(spool=spool)
            for record in records:
                _pack(record, with_digest, packed)
            if packed.size <= size:
                return _padded(packed, size - packed.size)
    return None


def _padded(packed: Body, room: int) -> Iterator[bytes]:
    chunks = packed.chunks()
    first = next(chunks)
    if 0 < room < _LEAST_BLANK:
        first = first[:3] + bytes([first[3] | _HAS_COMMENT]) + first[4:10] + b" " * (room - 1) + b"\0" + first[10:]
    yield first
    yield from chunks
    yield from blank(room) if room >= _LEAST_BLANK else ()
