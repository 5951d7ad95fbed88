"""Reads one page as a patient reader would: waits, scrolls and starts the media, and clicks nothing."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
from playwright.async_api import BrowserContext, Error, Frame, Page

from socialcrawl.browser.messages import EMPTY_CHARACTERS, PageFailed, Rendered, first_line
from socialcrawl.browser.traffic import Traffic
from socialcrawl.schema.tables import Cookie
from socialcrawl.util import urls

MAX_ROUNDS = 20  # in which endless content may load more
MAX_CHARACTERS = 1_000_000
_MAX_FRAMES = 20
_SHORT = 200  # characters
_TO_READ = 10  # seconds for the text and the screenshot, once its time is up


class _Read(msgspec.Struct):
    """A page's scripts can change what ours give."""

    text: str
    content: str
    drawn: bool
    links: list[str]
    media: list[str]


@cache
def _script(name: str) -> str:
    return (files("socialcrawl.browser") / "scripts" / f"{name}.js").read_text("utf-8")


def _for_playwright(domain: str, cookie: Cookie) -> Any:
    return {
        "name": cookie.name,
        "value": cookie.value,
        "domain": domain if cookie.host_only else f".{domain}",
        "path": cookie.path,
        "secure": cookie.secure,
        "expires": cookie.expires or -1,
    }


class Tab:
    _page: Page
    _frame: Frame  # that has the page

    def __init__(self, context: BrowserContext, traffic: Traffic, is_replay: bool) -> None:
        self._context, self._traffic, self._is_replay = context, traffic, is_replay
        self._lines: dict[str, None] = {}
        self._links: dict[str, None] = {}
        self._media: dict[str, None] = {}
        self._contents: dict[Frame, str] = {}  # the most that each has shown
        self._screenshot, self._is_drawn, self._has_socket = b"", False, False
        self._failed_behaviours: dict[str, str] = {}

    async def render(
        self, url: str, cookies: Iterable[tuple[str, Cookie]], behaviours: Mapping[str, str], seconds: float
    ) -> Rendered:
        """Raises PageFailed."""
        try:
            try:
                cut_short = await asyncio.wait_for(self._visit(url, cookies, behaviours), seconds)
            except TimeoutError:
                cut_short = f"it was still busy after web.browser_seconds = {seconds:g}"
                await asyncio.wait_for(self._read_what_there_is(), _TO_READ)
        except TimeoutError:
            raise PageFailed("it hangs") from None
        except Exception as error:  # Playwright raises a plain one when its driver has died
            cause = first_line(error)
            raise PageFailed("its tab crashed or ran out of memory" if "crash" in cause.lower() else cause) from None
        finally:
            if self._traffic.error:
                raise self._traffic.error
        text = "\n".join(self._lines)[:MAX_CHARACTERS]
        found = [*self._links], [*self._media], self._traffic.navigations
        return Rendered(
            text,
            " ".join(filter(None, self._contents.values())),
            self._is_drawn,
            self._screenshot,
            *found,
            self._has_socket,
            cut_short,
            self._failed_behaviours,
        )

    async def _visit(self, url: str, cookies: Iterable[tuple[str, Cookie]], behaviours: Mapping[str, str]) -> str:
        """Gives the limit that it met."""
        self._context.set_default_timeout(0)
        await self._context.add_init_script(_script("prepare"))
        for domain, cookie in cookies:
            with suppress(Error):  # one that a browser would not have taken
                await self._context.add_cookies([_for_playwright(domain, cookie)])
        self._page = await self._context.new_page()
        self._page.on("websocket", self._note_socket)
        await self._page.goto(url, wait_until="commit")
        while self._is_replay and not any(frame.url.startswith("http") for frame in self._page.frames[1:]):
            await asyncio.sleep(0.05)
        self._frame = self._page.frames[self._is_replay]
        await self._until_quiet(is_loading=True)
        self._screenshot = await self._take_screenshot()
        for name, script in behaviours.items():
            try:
                await self._frame.evaluate(f"async () => {{ {script}\n}}")
            except Error as error:
                self._failed_behaviours[name] = first_line(error)
            await self._until_quiet()
        for _ in range(MAX_ROUNDS):
            count = self._traffic.count
            has_moved = await self._read(scroll=True)
            if not has_moved and count == self._traffic.count:
                return ""
            await self._until_quiet()
        await self._read()
        return f"it still loaded more after {MAX_ROUNDS} scrolls to its end"

    def _note_socket(self, _: object) -> None:
        self._has_socket = True

    async def _read_what_there_is(self) -> None:
        if not hasattr(self, "_frame"):
            raise TimeoutError
        await self._read()
        self._screenshot = self._screenshot or await self._take_screenshot()

    async def _take_screenshot(self) -> bytes:
        session = await self._context.new_cdp_session(self._page)
        shot = await session.send("Page.captureScreenshot", {"optimizeForSpeed": True})
        return msgspec.convert(shot["data"], bytes)

    async def _until_quiet(self, is_loading: bool = False) -> None:
        while True:
            await self._traffic.until_answered()
            count = self._traffic.count
            if (
                await self._frame.evaluate(_script("settle"), [is_loading, EMPTY_CHARACTERS])
                and self._traffic.is_waiting
            ):
                await self._traffic.until_answered(however_slow=True)
            elif count == self._traffic.count:
                return

    def _frames(self) -> list[Frame]:
        """Those of other sites are mostly advertisements, unless the page has little else."""
        main, *inner = self._page.frames[self._is_replay :]
        own = [frame for frame in inner if urls.site(urls.clean(frame.url) or main.url) == urls.site(main.url)]
        return (own if len(self._contents[main]) >= _SHORT else inner)[:_MAX_FRAMES]

    async def _read(self, scroll: bool = False) -> bool:
        """Gives whether there was further to scroll, or a medium to start."""
        has_moved = await self._read_frame(self._frame, scroll)
        for frame in self._frames():
            with suppress(Error, TimeoutError):  # it has gone, or has yet to load
                has_moved |= await asyncio.wait_for(self._read_frame(frame, scroll), 5)
        return has_moved

    async def _read_frame(self, frame: Frame, scroll: bool) -> bool:
        read = msgspec.convert(await frame.evaluate(_script("read"), MAX_CHARACTERS), _Read)
        text, content = (each.encode(errors="replace").decode() for each in (read.text, read.content))
        self._lines.update(dict.fromkeys(filter(None, map(str.strip, text.splitlines()))))
        self._contents[frame] = max(self._contents.get(frame, ""), content, key=len)
        self._is_drawn |= read.drawn
        self._links.update(dict.fromkeys(read.links))
        self._media.update(dict.fromkeys(read.media))
        return scroll and bool(await frame.evaluate(_script("scroll")))
