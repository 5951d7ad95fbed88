"""A worker's tabs. Chromium starts when the first is wanted, and anew now and then, so that its memory stays flat."""

import asyncio
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from socialcrawl.browser.messages import NO_SANDBOX, PageFailed, Rendered, Serve, Unusable
from socialcrawl.config.settings import Web
from socialcrawl.schema.tables import Cookie

if TYPE_CHECKING:
    from socialcrawl.browser.chromium import Chromium

PAGES_IN_A_LIFE = 200
_TRIES = 2  # if the whole browser stops, which may be no fault of the page
# The first has no windows to draw, and is faster.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


class Browser:
    def __init__(self, settings: Web, is_replay: bool = False) -> None:
        """`is_replay`: each URL is pywb's frame around the page."""
        self._settings, self._is_replay = settings, is_replay
        self._tabs = asyncio.Semaphore(1 if is_replay else settings.browser_tabs)
        self._starting = asyncio.Lock()
        self._current: Chromium | None = None
        self._pages = 0  # that the current one has had
        self._open: Counter[Chromium] = Counter()  # tabs, for each that runs

    @cached_property
    def _program(self) -> str | None:
        names = [self._settings.browser_path] if self._settings.browser_path else _PROGRAMS
        return next(filter(None, map(shutil.which, names)), None)

    @cached_property
    def problem(self) -> str:
        """Why it is known to be unusable."""
        if not self._program and self._settings.browser_path:
            return f"web.browser_path = {self._settings.browser_path} is no program"
        if not self._program:
            return "Chromium is not installed. Install the package chromium-headless-shell or chromium, or set web.browser_path"
        return NO_SANDBOX if self._settings.browser_sandbox and os.geteuid() == 0 else ""

    async def render(
        self, url: str, serve: Serve, cookies: Iterable[tuple[str, Cookie]] = (), behaviours: Mapping[str, str] = {}
    ) -> Rendered:
        """Raises Unusable or PageFailed."""
        async with self._tabs:
            for _ in range(_TRIES):
                chromium = await self._running()
                self._open[chromium] += 1
                try:
                    async with chromium.tab(serve, self._is_replay) as tab:
                        return await tab.render(url, cookies, behaviours, self._settings.browser_seconds)
                except PageFailed:
                    if await chromium.answers():
                        raise
                finally:
                    self._open[chromium] -= 1
                    await self._close_if_done(chromium)
        raise PageFailed("Chromium itself stopped, each time")

    async def _running(self) -> "Chromium":
        from socialcrawl.browser.chromium import Chromium  # slow to import, and many crawls need no browser

        async with self._starting:
            if self.problem or not self._program:
                raise Unusable(self.problem)
            if not (self._current and self._current.is_running and self._pages < PAGES_IN_A_LIFE):
                old, self._current, self._pages = self._current, None, 0
                if old:
                    await self._close_if_done(old)
                try:
                    self._current = await Chromium.start(self._program, self._settings.browser_sandbox)
                except Unusable as error:
                    self.problem = "" if old else str(error)  # one that has run before may again
                    raise
            self._pages += 1
            return self._current

    async def _close_if_done(self, chromium: "Chromium") -> None:
        if chromium is not self._current and not self._open[chromium]:
            del self._open[chromium]
            await chromium.close()

    async def close(self) -> None:
        for chromium in filter(None, {self._current, *self._open}):
            await chromium.close()
