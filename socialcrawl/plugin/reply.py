"""An HTTP reply as extractors see it."""

import re
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from typing import Any

import msgspec

from socialcrawl.util.times import seconds

MAX_DECODED = 32 << 20
_SURROGATES = re.compile(rb"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f]..")


@dataclass
class Reply:
    url: str
    status: int
    headers: dict[str, str]  # names in lower case; the first of repeated values
    payload: bytes = b""  # as received, with any Content-Encoding still on
    received: float = field(default_factory=time.time)

    @cached_property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @cached_property
    def body(self) -> bytes:
        """The payload without its Content-Encoding. Empty if that is broken."""
        encoding = self.headers.get("content-encoding", "").lower()
        if encoding == "br":  # never asked for, but some servers send it all the same
            return _unbrotli(self.payload)
        return inflate(self.payload) if "gzip" in encoding or "deflate" in encoding else self.payload

    @cached_property
    def text(self) -> str:
        from w3lib.encoding import html_to_unicode

        return html_to_unicode(self.headers.get("content-type"), self.body)[1]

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
        # Platforms cut text in the middle of an emoji. That must not cost the page.
        return msgspec.json.decode(_SURROGATES.sub(lambda match: match[1] or rb"\ufffd", data))


def inflate(data: bytes) -> bytes:
    """Undo gzip or zlib, up to MAX_DECODED bytes."""
    try:
        return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, MAX_DECODED)
    except zlib.error:
        return b""


def _unbrotli(data: bytes) -> bytes:
    import brotli

    try:
        return bytes(brotli.Decompressor().process(data, output_buffer_limit=MAX_DECODED))
    except brotli.error:
        return b""


def http_date(text: str) -> float | None:
    try:
        parts = parsedate_tz(text)
        return parts and mktime_tz(parts)
    except (ValueError, OverflowError):
        return None
