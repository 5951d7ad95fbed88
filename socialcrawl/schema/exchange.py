"""One request and its reply, as they will be archived."""

import base64
import hashlib
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from http import HTTPStatus
from io import BytesIO
from pathlib import Path
from typing import IO
from urllib.parse import quote

from socialcrawl.plugin.processor import Record
from socialcrawl.plugin.reply import MAX_DECODED, Reply
from socialcrawl.schema.remains import Remains
from socialcrawl.schema.rendering import Rendering
from socialcrawl.util import urls

SPOOL_ABOVE = 1 << 20
CHUNK = 1 << 20
_STATUS_LINE = re.compile(rb"\s*HTTP/\d(?:\.\d)?[ \t]+([1-9]\d\d)\b", re.IGNORECASE)
SEGMENT_HEADERS = {"content-type": "application/x-ndjson"}
_FRAMING = ("content-length", "transfer-encoding")
_REASONS = {status.value: status.phrase for status in HTTPStatus}
_OPAQUE = ("video/", "image/", "font/")
_FOLD = re.compile(rb"\r?\n[ \t]++(?=[^\r\n])")
_ASCII = bytes(range(128))


class Status(IntEnum):
    """Heritrix's codes for a fetch that got no HTTP status."""

    DNS = -1
    CONNECT = -2
    DROPPED = -3
    TIMEOUT = -4
    FAULT = -5
    NO_DOMAIN = -6
    UNUSABLE = -7
    NO_ROBOTS = -61
    EMPTY = -404
    OUT_OF_SCOPE = -5000
    BLOCKED = -5002
    QUOTA = -5003
    ROBOTS = -9998


_PASSING = {Status.DNS, Status.CONNECT, Status.DROPPED, Status.TIMEOUT, Status.EMPTY, 408, 429, 500, 502, 503, 504}


class FetchError(Exception):
    def __init__(self, status: Status, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def label(sha1: bytes) -> str:
    return "sha1:" + base64.b32encode(sha1).decode()


class Body:
    """A payload and its digest. A large one goes to disk."""

    __slots__ = ("_digest", "_file", "_parts", "_sha1", "_spool", "size")

    def __init__(self, data: bytes = b"", spool: Path | None = None) -> None:
        self._parts = [data] if data else []
        self._file: IO[bytes] | None = None
        self._spool = spool
        self._sha1 = hashlib.sha1(data)
        self._digest = ""
        self.size = len(data)

    def write(self, data: bytes) -> None:
        self._sha1.update(data)
        self.size += len(data)
        self._parts.append(data)
        if self.size > SPOOL_ABOVE:
            self._file = self._file or tempfile.TemporaryFile(dir=self._spool)  # noqa: SIM115
            self._file.writelines(self._parts)
            self._file.flush()
            self._parts.clear()

    @property
    def digest(self) -> str:
        self._digest = self._digest or label(self._sha1.digest())
        return self._digest

    @property
    def spooled(self) -> bool:
        return self._file is not None

    @classmethod
    def known_by(cls, digest: str) -> "Body":
        """Stands in for a payload that is held in another collection."""
        body = cls()
        body._digest = digest
        return body

    def chunks(self) -> Iterator[bytes]:
        if self._file is None:
            yield self.start(self.size)
            return
        self._file.seek(0)
        while chunk := self._file.read(CHUNK):
            yield chunk

    def lines(self) -> Iterator[bytes]:
        file = self._file or BytesIO(self.start(self.size))
        file.seek(0)
        return iter(file)

    def start(self, size: int) -> bytes:
        if self._file is None:
            self._parts[:] = [b"".join(self._parts)]
            return self._parts[0][:size]
        self._file.seek(0)
        return self._file.read(size)


def _lines(head: bytes) -> list[str]:
    """The header lines, each with any lines that continue it."""
    fields = head.partition(b"\n")[2]
    if b"\n " in fields or b"\n\t" in fields:
        fields = _FOLD.sub(b" ", fields)
    return fields.decode("latin-1").split("\n")


def parse_head(head: bytes) -> tuple[int, dict[str, str]]:
    """The status and headers of a reply. Like a browser, it passes over lines that make no sense."""
    match = _STATUS_LINE.match(head)
    if not match:
        raise FetchError(Status.DROPPED, "the reply is not HTTP")
    headers: dict[str, str] = {}
    for line in _lines(head):
        name, colon, value = line.partition(":")
        if colon:
            name = name.rstrip().lower()
            value = value.strip(" \t\r")
            if name == "link" and name in headers:
                headers[name] += ", " + value
            headers.setdefault(name, value)
    return int(match[1]), headers


def header_lines(head: bytes) -> list[tuple[bytes, bytes]]:
    """Every header of a reply, repeated ones too."""
    lines = (line.partition(b":") for line in head.split(b"\n")[1:])
    return [(name.rstrip(), value.strip()) for name, colon, value in lines if colon]


@dataclass(slots=True)
class Exchange:
    url: str
    started: float
    duration: float = 0
    status: int = 0  # HTTP's, or a Status
    cause: str = ""  # of a Status
    sent: bool = False
    ip: str = ""
    request: bytes = b""
    head: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    body: Body = field(default_factory=Body)
    truncated: str = ""  # a value of WARC-Truncated
    stalled: bool = False  # it was truncated as the server fell silent, not as it ran too long
    redacted: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # crawl.log's annotations
    remains: list[Remains] = field(default_factory=list)  # one for each page, if something was erased from it
    posted: str = ""  # the query that tells it from a GET of its URL
    is_aside: bool = False  # it is only archived, and is the outcome of no target
    rendering: Rendering | None = None
    rendered: list[Record] = field(default_factory=list)  # its text and screenshot from the browser
    prose: str = ""  # the part of that text by which the scope judges it
    bad_certificate: bool = False
    reconstructed: bool = False  # it has no wire bytes: `head` was made from a status and headers that we were given
    cached_reply: Reply | None = None  # so that a body is unpacked once; set it to None to free the memory

    @classmethod
    def without_wire_bytes(
        cls, url: str, started: float, status: int, headers: Iterable[tuple[str, str]], payload: bytes
    ) -> "Exchange":
        """From a reply that our client did not receive. Raises ValueError if it is not one that HTTP could give."""
        if not 200 <= status <= 999:
            raise ValueError(f"{status} is not the status of a reply")
        lines = [f"HTTP/1.1 {status} {_REASONS.get(status, '')}"]
        lines += [" ".join(f"{name}: {value}".split()) for name, value in headers if name.lower() not in _FRAMING]
        head = "\r\n".join([*lines, f"Content-Length: {len(payload)}", "", ""]).encode("latin-1", "replace")
        exchange = cls(url, started, time.time() - started, status, head=head, body=Body(payload), reconstructed=True)
        exchange.headers = parse_head(head)[1]
        return exchange

    @property
    def ended(self) -> float:
        return self.started + self.duration

    @property
    def has_failed(self) -> bool:
        return not 0 < self.status < 400 or bool(self.truncated)

    @property
    def may_pass(self) -> bool:
        """It failed in a way that is worth another try."""
        return self.status in _PASSING or self.truncated == "disconnect" or self.stalled

    @property
    def problem(self) -> str:
        if self.truncated:
            return f"cut short ({self.truncated}) after {self.body.size:,} bytes"
        return self.cause or f"HTTP {self.status}"

    @property
    def redirect(self) -> str | None:
        if not 300 <= self.status < 400 or not self.headers.get("location"):
            return None
        # Browsers send the bytes back as they came, whatever encoding they are in.
        return urls.resolve(self.url, quote(self.headers["location"], _ASCII, "latin-1"))

    def messages(self) -> list[bytes]:
        """Of a segment."""
        return self.body.start(self.body.size).split(b"\n")[:-1]

    def message_reply(self, message: bytes) -> Reply:
        return Reply(self.url, 200, dict(SEGMENT_HEADERS), message, self.started)

    def reply(self) -> Reply:
        if self.cached_reply:
            return self.cached_reply
        reply = self.cached_reply = Reply(self.url, self.status, self._joined_headers(), received=self.ended)
        # Large media hold no links, and must not be pulled back into memory.
        if self.body.size <= SPOOL_ABOVE or not reply.media_type.startswith(_OPAQUE) or "svg" in reply.media_type:
            reply.payload, reply.partial = self.body.start(MAX_DECODED), self.body.size > MAX_DECODED
        return reply

    def _joined_headers(self) -> dict[str, str]:
        """How a body is read depends on every Content-Type and Content-Encoding, not only on the first."""
        headers, head = dict(self.headers), self.head.lower()
        for name in (b"content-type", b"content-encoding"):
            if head.count(b"\n" + name) > 1:
                values = (value for field, value in header_lines(self.head) if field.lower() == name)
                headers[name.decode()] = b", ".join(values).decode("latin-1")
        return headers
