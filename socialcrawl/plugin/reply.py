"""An HTTP reply as extractors see it."""

import re
import sys
import time
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from importlib import import_module
from typing import Any

import msgspec

from socialcrawl.util.times import seconds

MAX_DECODED = 32 << 20
_CUT = f"only its first {MAX_DECODED >> 20} MB are read"
_PIECE = 16 << 10  # unpacked at a time, so that what comes before a fault is kept
_MAX_CODINGS = 5
_GZIP = b"\x1f\x8b"
# What servers write in Content-Encoding when they have packed nothing. Some write a charset.
_NO_CODING = ("", "identity", "none", "binary", "7bit", "8bit", "chunked", "aws-chunked")
_MEDIA = re.compile(r"(?:image|video|audio|font)/(?!svg|.*mpegurl)")
_BINARY = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")  # as MIME Sniffing defines it
_QUOTED = r'"(?:[^"\\]|\\.)*+"?'
_LIST_ITEM = re.compile(rf'(?:[^,"]++|{_QUOTED})++')
_ESSENCE = re.compile(r"[ \t]*+([\w!#$%&'*+.^`|~-]++/[\w!#$%&'*+.^`|~-]++)", re.ASCII)
_PARAMETER = re.compile(rf";[ \t]*+([^;=]*+)=?({_QUOTED}|[^;]*+)")
_CSS_CHARSET = re.compile(rb'@charset "([ -!#-~]{1,40})";')
_SURROGATES = re.compile(rb"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")


@dataclass
class Reply:
    url: str
    status: int
    # Names in lower case. Repeats of Content-Type, Content-Encoding and Link are joined by commas; else the first counts.
    headers: dict[str, str]
    payload: bytes = b""  # as received, with any Content-Encoding still on
    received: float = field(default_factory=time.time)
    partial: bool = False  # the payload is only the first MAX_DECODED bytes of what was received
    guesses: bool = True  # links with the hop "X" are wanted; otherwise they need not be looked for
    via: str = ""  # the URL that it was found on, if known

    @cached_property
    def _content_type(self) -> tuple[str, str]:
        return _type_and_charset(self.headers.get("content-type", ""))

    @cached_property
    def media_type(self) -> str:
        """Empty if the server names none that is valid."""
        return self._content_type[0]

    @cached_property
    def _unpacked(self) -> tuple[bytes, str]:
        data, problem = self.payload, _CUT if self.partial else ""
        codings = self.headers.get("content-encoding", "").lower().split(",") if data else []
        if len(codings) > _MAX_CODINGS:
            return b"", "it has too many Content-Encodings"
        for coding in map(str.strip, reversed(codings)):
            if coding in _UNPACKERS:
                data, fault = _unpack(coding, data)
                problem = problem or fault
            elif coding not in _NO_CODING and not _is_charset(coding):
                # Browsers take such a body as it is. That loses nothing if it is plainly markup, or has no links.
                if not data[:512].lstrip().startswith(b"<") and not _MEDIA.match(self.media_type):
                    problem = f"its Content-Encoding {coding[:40]!r} is unknown"
                break
        if problem == _CUT and not self.media_type.startswith("text/") and _BINARY.search(data, 0, 512):
            problem = ""  # a large download, which holds no links
        return data, problem

    @cached_property
    def body(self) -> bytes:
        """The payload without its Content-Encoding, as far as that can be undone."""
        return self._unpacked[0]

    @property
    def unreadable(self) -> str:
        """Why some or all of the body cannot be read for links. Empty if it can."""
        return self._unpacked[1]

    @cached_property
    def declared_encoding(self) -> str:
        """What the byte order mark, the header or the document names, in that order. Empty if none does."""
        from frostwork.encoding import bom_encoding, declared_encoding, resolve_label

        if mark := bom_encoding(self.body):
            return mark[0]
        if named := resolve_label(self._content_type[1]):
            return named
        if self.media_type == "text/css":
            rule = _CSS_CHARSET.match(self.body)
            named = (rule and resolve_label(rule[1].decode())) or ""
            return "UTF-8" if named.startswith("UTF-16") else named  # or the rule could not have been read
        is_markup = not self.media_type or self.media_type.endswith(("html", "xml"))
        return (is_markup and declared_encoding(self.body)) or ""

    @cached_property
    def encoding(self) -> str:
        """The Encoding Standard's name for the encoding of the body."""
        from frostwork.encoding import autodetect_encoding

        return self.declared_encoding or autodetect_encoding(self.body, url=self.url)

    @cached_property
    def text(self) -> str:
        from frostwork.encoding import decode

        return decode(self.body, self.encoding).removeprefix("\ufeff")

    def json(self) -> Any:
        """The body as JSON. Raises ValueError if it is not."""
        return read_json(self.body)

    @property
    def date(self) -> float:
        """The time by the server's clock, or else by ours when it came."""
        return http_date(self.headers.get("date", "")) or self.received

    @property
    def retry_after(self) -> float | None:
        """Seconds that Retry-After asks for."""
        value = self.headers.get("retry-after", "")
        if value.isdecimal():
            return float(value)
        moment = http_date(value)
        return None if moment is None else max(0.0, moment - self.date)

    def spent_until(self, prefix: str) -> float | None:
        """The time in the header `PREFIX-reset`, if the rate limit is used up."""
        reset = self.headers.get(f"{prefix}-reset", "")
        if self.status == 429 or self.headers.get(f"{prefix}-remaining") == "0":
            with suppress(ValueError):
                return float(reset) if reset.isdecimal() else seconds(reset)
        return None


def read_json(data: bytes) -> Any:
    try:
        return msgspec.json.decode(data)
    except msgspec.DecodeError:
        return msgspec.json.decode(mended_json(data))


def mended_json(data: bytes) -> bytes:
    """Platforms cut text in the middle of an emoji. That must not cost the page."""
    return _SURROGATES.sub(lambda match: match[1] or rb"\ufffd", data)


def _type_and_charset(header: str) -> tuple[str, str]:
    """Fetch's "extract a MIME type": the last valid one counts, and a repeat of it keeps the charset."""
    media_type = charset = ""
    for item in _LIST_ITEM.findall(header):
        match = _ESSENCE.match(item)
        if match and match[1] != "*/*":
            if match[1].lower() != media_type:
                media_type, charset = match[1].lower(), ""
            named = (value.strip('" \t') for name, value in _PARAMETER.findall(item) if name.lower() == "charset")
            charset = next(named, charset)
    return media_type, charset


def _is_charset(label: str) -> bool:
    from frostwork.encoding import resolve_label

    return resolve_label(label) is not None


def inflate(data: bytes) -> bytes:
    """Undo gzip or deflate, as far as the data is sound and up to MAX_DECODED bytes."""
    return _unpack("deflate", data)[0]


def _unpack(coding: str, data: bytes) -> tuple[bytes, str]:
    """What could be unpacked, and why the rest could not."""
    pieces, size, problem = [], 0, ""
    try:
        for piece in _UNPACKERS[coding](data):
            pieces.append(piece)
            size += len(piece)
            if size > MAX_DECODED:
                problem = _CUT
                break
    except (ValueError, zlib.error):
        problem = f"its {coding} encoding is broken"
    return b"".join(pieces)[:MAX_DECODED], problem


def _stream(decoder: Any, data: bytes, at: int) -> Generator[bytes, None, int]:
    """Unpacks the stream that starts at `at`, and returns where it ends."""
    while not decoder.eof:
        if at >= len(data):
            raise ValueError("it breaks off")
        piece = data[at : at + _PIECE]
        at += len(piece)
        yield decoder.decompress(piece, MAX_DECODED + 1)
    return at - len(decoder.unused_data)


def _after_gzip_header(data: bytes, at: int) -> int:
    """RFC 1952, 2.3."""
    flags = int.from_bytes(data[at + 3 : at + 4])
    at += 10
    if flags & 4:
        at += 2 + int.from_bytes(data[at : at + 2], "little")
    for name_or_comment in (8, 16):
        if flags & name_or_comment:
            at = data.index(0, at) + 1
    return at + (flags & 2)


def _inflated(data: bytes) -> Iterator[bytes]:
    """Deflate in gzip's wrapper, in zlib's or in none. Like Chromium, it needs no checksum at the end."""
    at = 0
    while data.startswith(_GZIP, at):
        at = 8 + (yield from _stream(zlib.decompressobj(-zlib.MAX_WBITS), data, _after_gzip_header(data, at)))
    if not at:
        header = int.from_bytes(data[:2])
        wrapped = header & 0x8F00 == 0x0800 and header % 31 == 0
        yield from _stream(zlib.decompressobj(-zlib.MAX_WBITS), data, 2 if wrapped else 0)


def _unbrotli(data: bytes) -> Iterator[bytes]:
    import brotli

    decoder = brotli.Decompressor()
    try:
        for at in range(0, len(data), _PIECE):
            yield decoder.process(data[at : at + _PIECE], output_buffer_limit=MAX_DECODED + 1)
    except brotli.error as error:
        raise ValueError from error
    if not decoder.is_finished():
        raise ValueError("it breaks off")


def _unzstd(data: bytes) -> Iterator[bytes]:
    zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")  # comes with Scrapy
    at = 0
    try:
        while at < len(data):
            at = yield from _stream(zstd.ZstdDecompressor(), data, at)
    except zstd.ZstdError as error:
        raise ValueError from error


# Only gzip is asked for, but some servers send the others all the same.
_UNPACKERS: dict[str, Callable[[bytes], Iterator[bytes]]] = {
    **dict.fromkeys(("gzip", "x-gzip", "deflate"), _inflated),
    "br": _unbrotli,
    "zstd": _unzstd,
}


def http_date(text: str) -> float | None:
    try:
        parts = parsedate_tz(text)
        return parts and mktime_tz(parts)
    except (ValueError, OverflowError):
        return None
