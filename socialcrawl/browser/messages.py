"""What passes between a tab and whoever answers its requests."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from socialcrawl.schema.exchange import Exchange, header_lines

NO_SANDBOX = (
    "Chromium's sandbox cannot start. Run as a user other than root, with the package chromium-sandbox or user"
    " namespaces, or set web.browser_sandbox=false"
)
EMPTY_CHARACTERS = 20  # a page with less content shows no more than that it is loading
PAGE = "Page"  # the kind of a tab's first request
# The body is given unpacked, and the browser is to report to nobody and ask for no login.
_NOT_PASSED_ON = (
    "alt-svc", "content-encoding", "content-length", "nel", "report-to", "transfer-encoding", "www-authenticate",
)  # fmt: skip


class Request(NamedTuple):
    url: str
    method: str
    headers: dict[str, str]
    body: bytes | None
    kind: str  # Chromium's resource type, such as Script, or PAGE


class Answer(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes

    @classmethod
    def of(cls, exchange: Exchange) -> "Answer":
        headers = ((name.decode("latin-1"), value.decode("latin-1")) for name, value in header_lines(exchange.head))
        passed = [(name, value) for name, value in headers if name.lower() not in _NOT_PASSED_ON]
        return cls(exchange.status, passed, exchange.reply().body)


Serve = Callable[[Request], Awaitable[Answer | None]]  # None refuses the request


class Rendered(NamedTuple):
    text: str  # all that was shown at any time, a line once
    content: str  # without links, menus and notices, and with a blank wherever a tag stands
    is_drawn: bool  # it shows a picture, a video or a canvas
    screenshot: bytes  # a PNG of the first screen
    links: list[str]
    media: list[str]  # the pictures, videos and recordings that a reader sees
    navigations: list[str]  # where its scripts wanted to take the reader
    has_socket: bool  # it asked for a WebSocket
    cut_short: str  # the limit that it met
    failed_behaviours: dict[str, str]


class Unusable(Exception):
    """No page can be rendered. It says what to do."""


class PageFailed(Exception):
    """It costs only this page."""


def first_line(error: Exception) -> str:
    """Of what Playwright says. A page's scripts may have a hand in that."""
    return str(error).encode(errors="replace").decode().partition("\n")[0][:200]
