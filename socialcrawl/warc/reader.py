"""Reads our own captures back out of a WARC."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, cast

import msgspec
from isal import isal_zlib
from warcio.archiveiterator import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed

from socialcrawl.collection.custody import Custody
from socialcrawl.fetch.wire import HEAD_END, MAX_HEAD
from socialcrawl.plugin.model import Link
from socialcrawl.schema import upgrade
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import CHUNK, Body, Exchange, parse_head
from socialcrawl.schema.keys import payload_key
from socialcrawl.schema.remains import Remains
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
REFERS_TO_URL = "WARC-Refers-To-Target-URI"
_MEMBER_START = 1 << 13
_PACKING_ERROR = cast(type[Exception], isal_zlib.error)
_UNREADABLE = (ArchiveLoadFailed, StopIteration, EOFError, zlib.error, ValueError, TypeError, AttributeError)


class UnreadableWarc(SocialcrawlError, FileNotFoundError):
    """To a caller that can do without the record, a damaged file is as one that is not there."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        state = f"is cut short or damaged at offset {offset}" if path.exists() else "is missing"
        advice = "Bring it back or restore it from a copy; if it is lost, run `socialcrawl rebuild --accept-loss`"
        super().__init__(f"{path} {state}. {advice}")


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
    refers_to: str  # the record id of a revisit's original, unless that is in another collection
    original_url: str


def whole_length(path: Path, start: int) -> int:
    """Where the unbroken records from `start` on end."""
    with suppress(Damage):
        for record in scan(path, start):
            start = record.end
    return start


def check_record(archive: Path, place: Location) -> None:
    """Raises unless a whole record is there."""
    with suppress(Damage, StopIteration, FileNotFoundError):
        if not next(scan(archive / place.file, place.offset)).problem:
            return
    raise UnreadableWarc(archive / place.file, place.offset)


def read_member(archive: Path, place: Location, record_id: str) -> tuple[bytes, bytes]:
    """A small record as it lies in the file, and unpacked. gzip's checksum vouches for it."""
    with suppress(FileNotFoundError, _PACKING_ERROR), (archive / place.file).open("rb", buffering=0) as file:
        file.seek(place.offset)
        member, packed, record = isal_zlib.decompressobj(31), b"", b""
        while not member.eof and (more := file.read(max(len(packed), _MEMBER_START))):
            packed, record = packed + more, record + member.decompress(more)
        if member.eof and f"WARC-Record-ID: {record_id}\r\n".encode() in record:
            return packed[: len(packed) - len(member.unused_data)], record
    raise UnreadableWarc(archive / place.file, place.offset)


def harvest_of(path: Path) -> str:
    """Empty if its first record cannot be read."""
    with suppress(UnreadableWarc):
        check_record(path.parent, place := Location(path.name, 0))
        with _records_at(path.parent, place) as records:
            info = next(records).raw_stream.read().decode(errors="replace")
        return str(info.partition("description: harvest ")[2].partition("\r")[0])
    return ""


def journal_in(path: Path) -> bytes:
    """The copy of a harvest's journal in its metadata WARC. Empty if that is damaged."""
    with suppress(Damage, UnreadableWarc):
        for found in scan(path):
            if "/crawl/logs/journal.jsonl?" in found.url and not found.problem:
                with _records_at(path.parent, Location(path.name, found.offset)) as records:
                    return bytes(next(records).raw_stream.read())
    return b""


def _whole_exchange(record: Any, spool: Path | None) -> Exchange:
    exchange = _exchange(record, spool)
    if record.rec_type != "revisit" and exchange.body.digest != record.rec_headers["WARC-Payload-Digest"]:
        raise EOFError
    return exchange


def _exchange(record: Any, spool: Path | None) -> Exchange:
    return exchange_in(record.rec_headers, record.raw_stream, spool)


def exchange_in(headers: Mapping[str, str], block: IO[bytes], spool: Path | None = None) -> Exchange:
    """The reply in a record with these WARC headers."""
    url, started, kind = headers["WARC-Target-URI"], times.seconds(headers["WARC-Date"]), headers["WARC-Type"]
    exchange = Exchange(url, started, status=200, headers={"content-type": headers["Content-Type"]}, sent=True)
    start = block.read(MAX_HEAD + 1024)
    if kind != "resource" and (end := HEAD_END.search(start)):
        exchange.head, start = start[: end.end()], start[end.end() :]
        exchange.status, exchange.headers = parse_head(exchange.head)
    exchange.body = Body(start, spool)
    while chunk := block.read(CHUNK):
        exchange.body.write(chunk)
    exchange.reconstructed = bool(headers.get("Socialcrawl-No-Wire-Bytes"))
    if kind == "response":
        exchange.truncated = headers.get("WARC-Truncated", "")
    return exchange


def provenance_in(path: Path, metadata: bytes) -> Provenance | None:
    if not (line := metadata.partition(_PROVENANCE)[2].partition(b"\r\n")[0]):
        return None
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
            elif record.rec_type == "metadata" and (
                provenance := provenance_in(path, block := record.raw_stream.read())
            ):
                provenance.complete(exchange)
                end = records.get_record_offset() + records.get_record_length()
                identity = headers["WARC-Record-ID"], headers["WARC-Date"], headers["WARC-Payload-Digest"]
                original = headers.get("WARC-Refers-To", ""), headers.get(REFERS_TO_URL, "")
                yield StoredCapture(
                    provenance, exchange, *identity, place, length, end, revisit, block, added, *original
                )


@contextmanager
def _records_at(archive: Path, place: Location) -> Iterator[Iterator[Any]]:
    try:
        try:
            file = (archive / (place.file + OPEN)).open("rb")
        except FileNotFoundError:
            file = (archive / place.file).open("rb")
        with file:
            file.seek(place.offset)
            yield ArchiveIterator(file, no_record_parse=True)
    except (FileNotFoundError, *_UNREADABLE) as error:
        raise UnreadableWarc(archive / place.file, place.offset) from error


def read_exchange(archive: Path, place: Location, spool: Path | None = None) -> Exchange:
    """The reply in one response record."""
    with _records_at(archive, place) as records:
        return _whole_exchange(next(records), spool)


def read_payload(warcs: Custody, store: Store, place: Location) -> Exchange:
    """As read_exchange, but a revisit gets the body of its original."""
    with _records_at(warcs.folder_of(place.file), place) as records:
        record = next(records)
        exchange = _whole_exchange(record, None)
    if record.rec_type == "revisit":
        digest, url = record.rec_headers["WARC-Payload-Digest"], record.rec_headers.get(REFERS_TO_URL, "")
        if not (original := find_original(store, series_of_file(place.file), digest, url)):
            raise FileNotFoundError(f"the original of the revisit in {place.file} at offset {place.offset}")
        exchange.body = read_exchange(warcs.folder_of(original.file), original).body
    return exchange


def find_original(store: Store, series: str, digest: str, url: str) -> Location | None:
    """Where the payload lies that a revisit names by this digest and URL, however it was filed."""
    found = (store.get(ORIGINALS, payload_key(series, digest, each)) for each in (url, ""))
    return next((original.record for original in found if original and original.record), None)


def record_field(archive: Path, place: Location, name: str) -> str:
    """One field of a record's WARC header, or nothing."""
    with _records_at(archive, place) as records:
        return str(next(records).rec_headers.get(name, ""))


def read_outlinks(archive: Path, place: Location) -> list[Link]:
    return outlinks_in(_read_metadata(archive, place))


def read_added(archive: Path, place: Location, name: str) -> bytes:
    """The record `urn:NAME:URL` beside a capture. Empty if it has none."""
    with _records_at(archive, place) as records:
        next(records)
        for record in takewhile(lambda record: record.rec_type == "resource", records):
            if record.rec_headers["WARC-Target-URI"].startswith(f"urn:{name}:"):
                return bytes(record.raw_stream.read())
    return b""


def read_remains(archive: Path, place: Location) -> list[Remains]:
    provenance = provenance_in(archive / place.file, _read_metadata(archive, place))
    return provenance.remains if provenance else []


def _read_metadata(archive: Path, place: Location) -> bytes:
    """Of the capture that begins there."""
    with _records_at(archive, place) as records:
        record = next(record for record in records if record.rec_type == "metadata")
        if len(block := record.raw_stream.read()) != record.length:
            raise EOFError
        return bytes(block)


def outlinks_in(metadata: bytes) -> list[Link]:
    fields = (line.split(" ") for line in metadata.decode().split("\r\n") if line.startswith("outlink: "))
    return [Link(url, hop, context, context.endswith(NOFOLLOW)) for _, url, hop, context in fields]
