"""Reads our own captures back out of a WARC."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import msgspec
from warcio.archiveiterator import ArchiveIterator

from socialcrawl.fetch.wire import HEAD_END, MAX_HEAD
from socialcrawl.plugin.model import Link
from socialcrawl.schema import upgrade
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import CHUNK, SEGMENT_HEADERS, Body, Exchange, parse_head
from socialcrawl.schema.keys import payload_key
from socialcrawl.schema.tables import ORIGINALS
from socialcrawl.store import Store
from socialcrawl.util import times
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.warc.index import resource_line
from socialcrawl.warc.names import series_of_file
from socialcrawl.warc.records import FORMAT, NOFOLLOW, PROVENANCE, Provenance
from socialcrawl.warc.scan import Damage, scan
from socialcrawl.warc.writer import OPEN

_PROVENANCE = f"\r\n{PROVENANCE}: ".encode()


@dataclass(slots=True)
class StoredCapture:
    provenance: Provenance
    exchange: Exchange  # without its body, if it is a revisit
    record_id: str
    date: str
    digest: str
    place: Location
    length: int
    end: int  # of its last record
    revisit: bool
    metadata: bytes
    added: str  # the index lines of the records that processors added


def whole_length(path: Path, start: int) -> int:
    """Where the unbroken records from `start` on end."""
    with suppress(Damage):
        for record in scan(path, start):
            start = record.end
    return start


def harvest_of(path: Path) -> str:
    with path.open("rb") as file:
        info = next(ArchiveIterator(file, no_record_parse=True)).raw_stream.read().decode(errors="replace")
    return str(info.partition("description: harvest ")[2].partition("\r")[0])


def _exchange(record: Any, spool: Path | None) -> Exchange:
    stream: IO[bytes] = record.raw_stream
    url, started = record.rec_headers["WARC-Target-URI"], times.seconds(record.rec_headers["WARC-Date"])
    exchange = Exchange(url, started, status=200, headers=dict(SEGMENT_HEADERS), sent=True)
    start = stream.read(MAX_HEAD + 1024)
    if record.rec_type != "resource" and (end := HEAD_END.search(start)):
        exchange.head, start = start[: end.end()], start[end.end() :]
        exchange.status, exchange.headers = parse_head(exchange.head)
    exchange.body = Body(start, spool)
    while chunk := stream.read(CHUNK):
        exchange.body.write(chunk)
    exchange.reconstructed = bool(record.rec_headers.get("Socialcrawl-No-Wire-Bytes"))
    if record.rec_type == "response":
        exchange.truncated = record.rec_headers.get("WARC-Truncated", "")
    return exchange


def _provenance(path: Path, line: bytes) -> Provenance:
    fields = msgspec.json.decode(line)
    if fields["format"] > FORMAT:
        raise SocialcrawlError(f"{path} was written by a newer socialcrawl; upgrade to read it")
    return msgspec.convert(upgrade.provenance(fields) if fields["format"] == 1 else fields, Provenance)


def read_captures(path: Path, start: int = 0, spool: Path | None = None) -> Iterator[StoredCapture]:
    """Each capture that has its metadata record."""
    name, added = path.name.removesuffix(OPEN), ""
    with path.open("rb") as file:
        file.seek(start)
        records = ArchiveIterator(file, no_record_parse=True)
        for record in records:
            if record.rec_type == "resource" and record.rec_headers.get("WARC-Concurrent-To"):
                url, date, digest = (
                    record.rec_headers[f"WARC-{part}"] for part in ("Target-URI", "Date", "Payload-Digest")
                )
                at = Location(name, records.get_record_offset())
                added += resource_line(url, date, record.content_type, digest, at, records.get_record_length())
            elif record.rec_type in ("response", "revisit", "resource"):
                headers, revisit, exchange = record.rec_headers, record.rec_type == "revisit", _exchange(record, spool)
                place, added = Location(name, records.get_record_offset()), ""
                length = records.get_record_length()
            elif record.rec_type == "metadata" and _PROVENANCE in (block := record.raw_stream.read()):
                line = block.partition(_PROVENANCE)[2].partition(b"\r\n")[0]
                provenance = _provenance(path, line)
                exchange.started, exchange.notes = provenance.started, provenance.notes
                end = records.get_record_offset() + records.get_record_length()
                identity = headers["WARC-Record-ID"], headers["WARC-Date"], headers["WARC-Payload-Digest"]
                yield StoredCapture(provenance, exchange, *identity, place, length, end, revisit, block, added)


@contextmanager
def _records_at(archive: Path, place: Location) -> Iterator[Iterator[Any]]:
    try:
        file = (archive / (place.file + OPEN)).open("rb")
    except FileNotFoundError:
        file = (archive / place.file).open("rb")
    with file:
        file.seek(place.offset)
        yield ArchiveIterator(file, no_record_parse=True)


def read_exchange(archive: Path, place: Location, spool: Path | None = None) -> Exchange:
    """The reply in one response record."""
    with _records_at(archive, place) as records:
        return _exchange(next(records), spool)


def read_payload(archive: Path, store: Store, place: Location) -> Exchange:
    """As read_exchange, but a revisit gets the body of its original."""
    with _records_at(archive, place) as records:
        record = next(records)
        exchange = _exchange(record, None)
    if record.rec_type == "revisit":
        original = store.get(
            ORIGINALS, payload_key(series_of_file(place.file), record.rec_headers["WARC-Payload-Digest"])
        )
        if original is None or original.record is None:
            raise FileNotFoundError(f"the original of the revisit in {place.file} at offset {place.offset}")
        exchange.body = read_exchange(archive, original.record).body
    return exchange


def read_outlinks(archive: Path, place: Location) -> list[Link]:
    """The links of one capture, from its metadata record."""
    with _records_at(archive, place) as records:
        block = next(record for record in records if record.rec_type == "metadata").raw_stream.read()
    return outlinks_in(block)


def outlinks_in(metadata: bytes) -> list[Link]:
    fields = (line.split(" ") for line in metadata.decode().split("\r\n") if line.startswith("outlink: "))
    return [Link(url, hop, context, context.endswith(NOFOLLOW)) for _, url, hop, context in fields]
