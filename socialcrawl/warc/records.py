"""WARC 1.1 records, a gzip member each."""

import hashlib
import os
import random
import time
import zlib
from collections.abc import Iterator
from functools import lru_cache

import msgspec
from isal import isal_zlib
from msgspec import Struct
from msgspec.structs import replace

from socialcrawl import __version__
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.capture import UNEDITED, Capture, Edits
from socialcrawl.schema.crawl_log import hop_path, token
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import Body, Exchange, label
from socialcrawl.schema.remains import Remains
from socialcrawl.schema.rendering import Rendering
from socialcrawl.schema.tables import Original
from socialcrawl.schema.target import Job
from socialcrawl.util import times

FORMAT = 2
PROVENANCE = "socialcrawl"  # the field of a metadata record that holds a Provenance
NOFOLLOW = "[nofollow]"  # ends the context of an outlink
REDACTED = "Socialcrawl-Redacted"
FIELDS = "application/warc-fields"
_REVISIT = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"
_RECONSTRUCTED = "the status line and headers were reconstructed, and the request is not known"
_LEVEL = 2
_GZIP = 31
_PACKED = frozenset(("image/jpeg", "image/webp", "image/avif", "video/mp4", "video/webm", "font/woff2"))
_SMALL = 16 << 10  # beside such a body, what the headers would gain still counts


class Provenance(Struct, omit_defaults=True):
    """What it takes to put a capture into the catalog again."""

    format: int
    harvest: str
    job: Job
    started: float
    written: float
    commit: int  # captures that were taken in together share it
    cost: int = 0
    notes: list[str] = []
    verdict: Verdict | None = None  # of the page rules
    edits: Edits | None = None
    stalled: bool = False  # it was cut short by the server's silence, not by a limit of ours
    remains: list[Remains] = []
    posted: str = ""
    rendering: Rendering | None = None
    original: Location | None = None  # of a revisit, if an erasure has changed that: others may now have its digest

    def complete(self, exchange: Exchange) -> None:
        """With what its own record does not say."""
        exchange.started, exchange.notes = self.started, self.notes
        exchange.stalled, exchange.remains = self.stalled, self.remains
        exchange.posted, exchange.rendering = self.posted, self.rendering


_ids = random.Random()  # asking the kernel for each would hand the interpreter to another thread
os.register_at_fork(after_in_child=_ids.seed)


def record_id() -> str:
    h = f"{_ids.getrandbits(128):032x}"
    return f"<urn:uuid:{h[:8]}-{h[8:12]}-4{h[13:16]}-8{h[17:20]}-{h[20:]}>"


def record(
    fields: str, content_type: str, block: bytes, body: Body | None = None, is_packed: bool = False
) -> Iterator[bytes]:
    """One record, whose block is `block` and then `body`. `fields` are whole header lines.

    A body that `is_packed` already would gain nothing, so its gzip member only stores it.
    """
    digest = hashlib.sha1(block)
    for chunk in body.chunks() if body else ():
        digest.update(chunk)
    start = (
        f"WARC/1.1\r\n{fields}WARC-Block-Digest: {label(digest.digest())}\r\nContent-Type: {content_type}\r\n"
        f"Content-Length: {len(block) + (body.size if body else 0)}\r\n\r\n"
    ).encode() + block
    if body is None or not body.spooled:
        whole = b"".join((start, *(body.chunks() if body else ()), b"\r\n\r\n"))
        yield zlib.compress(whole, 0, _GZIP) if is_packed else isal_zlib.compress(whole, _LEVEL, _GZIP)
        return
    packer = zlib.compressobj(0, wbits=_GZIP) if is_packed else isal_zlib.compressobj(_LEVEL, wbits=_GZIP)
    yield packer.compress(start)
    yield from map(packer.compress, body.chunks())
    yield packer.compress(b"\r\n\r\n") + packer.flush()


def fields(kind: str, id: str, date: str, url: str) -> str:
    return f"WARC-Type: {kind}\r\nWARC-Record-ID: {id}\r\nWARC-Date: {date}\r\nWARC-Target-URI: {url}\r\n"


def concurrent_to(id: str) -> str:
    return f"WARC-Concurrent-To: {id}\r\n"


def _redacted(exchange: Exchange) -> str:
    return f"{REDACTED}: {', '.join(exchange.redacted)}\r\n" if exchange.redacted else ""


def resource(
    id: str, date: str, url: str, content_type: str, body: Body, more: str = "", is_packed: bool = False
) -> Iterator[bytes]:
    header = fields("resource", id, date, url) + f"WARC-Payload-Digest: {body.digest}\r\n" + more
    return record(header, content_type, b"", body, is_packed)


def revisit_fields(original: Original) -> str:
    refers = f"WARC-Refers-To: {original.record_id}\r\n" if original.record_id else ""
    return (
        f"WARC-Profile: {_REVISIT}\r\n{refers}"
        f"WARC-Refers-To-Target-URI: {original.url}\r\nWARC-Refers-To-Date: {original.date}\r\n"
    )


def warcinfo(name: str, moment: float, info: dict[str, str]) -> Iterator[bytes]:
    block = "".join(f"{key}: {' '.join(value.split())}\r\n" for key, value in info.items() if value)
    header = f"WARC-Type: warcinfo\r\nWARC-Record-ID: {record_id()}\r\nWARC-Date: {times.iso(moment)}\r\n"
    return record(f"{header}WARC-Filename: {name}\r\n", FIELDS, block.encode())


def package_warcinfo(name: str, package: str) -> Iterator[bytes]:
    return warcinfo(name, time.time(), {"software": f"socialcrawl/{__version__}", "isPartOf": package})


def response(capture: Capture, id: str, date: str, original: Original | None) -> Iterator[bytes]:
    exchange = capture.exchange
    if capture.job.is_resource:
        imported = f"Socialcrawl-Imported-By: {capture.job.importer}\r\n" if capture.job.importer else ""
        more = imported + _redacted(exchange)
        # A small import is only stored, so that an erasure has room for its notes once it packs what stays.
        is_stored = bool(imported) and (capture.job.is_web or exchange.body.size < _SMALL * 4)
        return resource(id, date, exchange.url, exchange.headers["content-type"], exchange.body, more, is_stored)
    header = fields("revisit" if original else "response", id, date, exchange.url)
    header += f"WARC-Payload-Digest: {exchange.body.digest}\r\n"
    if exchange.reconstructed:
        header += f"Socialcrawl-No-Wire-Bytes: {_RECONSTRUCTED}\r\n"
    header += _redacted(exchange)
    if exchange.ip:
        header += f"WARC-IP-Address: {exchange.ip}\r\n"
    if original:
        header += revisit_fields(original)
    if truncated := "length" if original else exchange.truncated:
        header += f"WARC-Truncated: {truncated}\r\n"
    body = None if original else exchange.body
    is_packed = (
        exchange.headers.get("content-type", "") in _PACKED or exchange.headers.get("content-encoding") == "gzip"
    )
    is_stored = is_packed and body is not None and body.size > _SMALL
    return record(header, "application/http; msgtype=response", exchange.head, body, is_stored)


def made_whole(revisit: Exchange, date: str, body: Body, file: str, offset: int) -> Iterator[bytes]:
    header = fields("response", record_id(), date, revisit.url) + f"WARC-Payload-Digest: {body.digest}\r\n"
    header += f"Socialcrawl-Made-From: the revisit in {file} at offset {offset}, and its original's payload\r\n"
    return record(header, "application/http; msgtype=response", revisit.head, body)


_context = lru_cache(256)(token)


def request_and_metadata(capture: Capture, id: str, date: str, harvest: str, commit: int) -> Iterator[bytes]:
    """The metadata record comes last: it marks the capture as whole."""
    exchange, trail = capture.exchange, capture.job.target.trail
    tie = concurrent_to(id)
    if exchange.request:
        header = fields("request", record_id(), date, exchange.url) + tie + _redacted(exchange)
        yield from record(header, "application/http; msgtype=request", exchange.request)

    lines = [f"hopsFromSeed: {hop_path(trail.hops)}"] if trail.hops else ["seed: "]
    if trail.via:
        lines.insert(0, f"via: {token(trail.via)}")
    lines += [f"sourceTag: {token(str(trail.seed))}", f"fetchTimeMs: {int(exchange.duration * 1000)}"]
    if exchange.redacted:
        lines.append(f"redacted: {', '.join(exchange.redacted)}")
    provenance = Provenance(
        FORMAT,
        harvest,
        replace(capture.job, call=None) if capture.job.call else capture.job,
        exchange.started,
        time.time(),
        commit,
        capture.cost,
        exchange.notes,
        capture.verdict,
        capture.edits,
        exchange.stalled,
        exchange.remains,
        exchange.posted,
        exchange.rendering,
    )
    lines.append(f"{PROVENANCE}: {msgspec.json.encode(provenance).decode()}")
    dropped = (capture.edits or UNEDITED).dropped_links
    lines += [
        f"outlink: {link.url} {link.hop} {_context(link.context)}{NOFOLLOW if link.nofollow else ''}"
        for link in capture.links
        if link.url not in dropped
    ]
    block = "\r\n".join(lines).encode() + b"\r\n"
    yield from record(fields("metadata", record_id(), date, exchange.url) + tie, FIELDS, block)
