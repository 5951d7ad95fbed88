"""A platform's part of the sandbox: its mock API, its stream, its credentials and its share of the demo."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from aiohttp import web

from socialcrawl.sandbox.replies import Handler, Refusal, reply

if TYPE_CHECKING:
    from socialcrawl.sandbox.wire import Wire
    from socialcrawl.sandbox.world import World


@dataclass
class Window:
    """One period of a rate limit."""

    limit: int
    remaining: int
    reset: int


@dataclass(frozen=True)
class DemoShare:
    """What a platform adds to the demo's country."""

    seeds: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()  # KEY=VALUE
    handle: Callable[[str], str] | None = None  # spells a name like klima_karen; if set, everyone has an account
    locations: bool = False  # profiles say where people live
    album: bool = False  # the account havnefoto posts a few photos
    showpieces: bool = False  # borgmester_bo has a long thread, an edit, a poll, a video and a missing photo there
    streams: int = 0  # connections that `stream` opens for the seeds
    notices: tuple[str, ...] = ()  # raw messages that its stream sends before it breaks


class Part:
    """Subclass it, set `name` and `hosts`, and write `answer`."""

    name: ClassVar[str]  # the platform's
    hosts: ClassVar[tuple[str, ...]] = ()
    environment: ClassVar[Mapping[str, str]] = {}  # the credentials that it accepts, by variable
    shortener: ClassVar[str] = ""  # the host of its short links
    edits_get_new_ids: ClassVar[bool] = False  # see World.edit
    demo: ClassVar[DemoShare] = DemoShare()
    order: ClassVar[int] = 500  # parts are asked, and join the demo, by rising order

    page_size = 10_000  # tests lower it; no page may hold more posts
    calls = 300  # the rate limit: so many calls in so many seconds
    seconds = 900
    retry_after = False  # a 429 has a Retry-After header

    def __init__(self, world: "World", wire: "Wire") -> None:
        self.world = world
        self.wire = wire
        self._windows: dict[str, Window] = {}

    @staticmethod
    def person_id(serial: int) -> str:
        return str(7000 + serial)

    def serves(self, host: str) -> bool:
        return host in self.hosts

    def takes(self, request: web.Request) -> bool:
        """For parts that share a host."""
        return self.serves(request.host)

    async def answer(self, request: web.Request) -> web.StreamResponse:
        """Answer a call that is within the rate limit, or raise a Refusal."""
        raise NotImplementedError

    def stream(self, request: web.Request) -> Handler | None:
        """What serves this request, if it opens a live stream."""
        return None

    def robots_txt(self, host: str) -> str:
        """Of a host that the platform runs; empty if it has none."""
        return ""

    def secrets(self) -> Iterable[str]:
        """Values that no collection may hold, tokens handed out at a login among them."""
        return self.environment.values()

    def bucket(self, request: web.Request) -> str:
        """Calls with the same bucket share a rate limit."""
        return request.host

    def limit_headers(self, window: Window) -> dict[str, str]:
        return {}

    def too_many(self) -> Any:
        """The body of a 429."""
        return {"error": "Too many requests"}

    def open_window(self, request: web.Request, calls: int, seconds: int) -> Window:
        """Start a new period of the rate limit that this call counts against."""
        window = self._windows[self.bucket(request)] = Window(calls, calls, math.ceil(self.world.now() + seconds))
        return window

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if stream := self.stream(request):
            return await self.wire.serve(stream, request)
        now, window = self.world.now(), self._windows.get(self.bucket(request))
        if window is None or window.reset <= now:
            window = self.open_window(request, self.calls, self.seconds)
        response: web.StreamResponse
        if not window.remaining:
            response = reply(
                self.too_many(), 429, {"Retry-After": str(math.ceil(window.reset - now))} if self.retry_after else None
            )
        else:
            window.remaining -= 1
            try:
                response = await self.answer(request)
            except Refusal as refusal:
                response = refusal.response
        response.headers.update(self.limit_headers(window))
        return response
