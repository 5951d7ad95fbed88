"""One running Chromium. Each request of every tab is paused, and answered by us or not at all."""

import asyncio
import os
import re
import secrets
import signal
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from playwright.async_api import Browser, CDPSession, Error, async_playwright

from socialcrawl.browser.messages import NO_SANDBOX, PageFailed, Serve, Unusable, first_line
from socialcrawl.browser.tab import Tab
from socialcrawl.browser.traffic import Traffic

VIEWPORT = 1280, 800
MAX_TAB_BYTES = 1 << 30
# This list takes the place of Playwright's. Without the first, each tab starts processes for an address bar.
_FEATURES_OFF = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI",
    "SpareRendererForSitePerProcess,HttpsUpgrades,HttpsFirstBalancedModeAutoEnable,MediaRouter,OptimizationHints",
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,PaintHolding,LocalNetworkAccessChecks",
)
_FLAGS = (
    # No name or address resolves, and what cannot be paused, such as a WebSocket, goes to a proxy that is not there.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--block-new-web-contents",
    "--autoplay-policy=no-user-gesture-required",
    "--disable-gpu",
    f"--disable-features={','.join(_FEATURES_OFF)}",
    "--js-flags=--max-old-space-size=512",
)
_ENVIRONMENT = ("PATH", "HOME", "LANG", "TMPDIR", "FONTCONFIG_PATH")  # the rest may hold credentials
_PATIENCE = 10  # seconds
_TAB_NAME = re.compile(r"socialcrawl/(\w+)$")


class Chromium:
    def __init__(self, browser: Browser, session: CDPSession, stack: AsyncExitStack) -> None:
        self._browser, self._session, self._stack = browser, session, stack
        self.is_running = True
        self._traffic: dict[str, Traffic] = {}  # by the name in a tab's User-Agent
        self._replay: Traffic | None = None  # its service worker has no name, so it is the only tab
        self._tasks: set[asyncio.Task[None]] = {asyncio.create_task(self._watch_memory())}
        session.on("Fetch.requestPaused", self._paused)

    @classmethod
    async def start(cls, program: str, is_sandboxed: bool) -> "Chromium":
        """Raises Unusable."""
        async with AsyncExitStack() as stack:
            try:
                playwright = await stack.enter_async_context(async_playwright())
                browser = await playwright.chromium.launch(
                    executable_path=program,
                    args=_FLAGS,
                    chromium_sandbox=is_sandboxed,
                    env={name: os.environ[name] for name in _ENVIRONMENT if name in os.environ},
                    handle_sigint=False,
                    handle_sigterm=False,
                )
                stack.push_async_callback(browser.close)
                session = await browser.new_browser_cdp_session()
                await session.send("Fetch.enable")
            except (Error, OSError) as error:
                if is_sandboxed and "sandbox" in str(error).partition("Browser logs")[2].lower():
                    raise Unusable(NO_SANDBOX) from None
                raise Unusable(f"{program} does not start: {first_line(error)}") from None
            return cls(browser, session, stack.pop_all())

    async def answers(self) -> bool:
        """If not, it is given no more pages."""
        try:
            await asyncio.wait_for(self._session.send("Browser.getVersion"), _PATIENCE)
        except Exception:  # Playwright raises a plain one when its driver has died
            self.is_running = False
        return self.is_running

    @asynccontextmanager
    async def tab(self, serve: Serve, is_replay: bool) -> AsyncIterator[Tab]:
        """With cookies, storage and a cache of its own, so that it hides no request and sees nothing of other pages."""
        name = secrets.token_hex(8)
        agent = (
            f"Mozilla/5.0 AppleWebKit/537.36 HeadlessChrome/{self._browser.version} Safari/537.36 socialcrawl/{name}"
        )
        opening = self._browser.new_context(
            user_agent=agent,
            viewport={"width": VIEWPORT[0], "height": VIEWPORT[1]},
            service_workers="allow" if is_replay else "block",
            accept_downloads=False,
        )
        try:
            context = await asyncio.wait_for(opening, 3 * _PATIENCE)
        except Exception as error:
            raise PageFailed(f"no tab could be opened: {first_line(error)}") from None
        self._traffic[name] = traffic = Traffic(self._session, serve)
        self._replay = traffic if is_replay else None
        try:
            yield Tab(context, traffic, is_replay)
        finally:
            await self._traffic.pop(name).stop()
            with suppress(Exception):
                await asyncio.wait_for(context.close(), _PATIENCE)

    def _paused(self, event: dict[str, Any]) -> None:
        """The event names only a frame, and neither a worker's nor a new frame's is known to be of any tab."""
        named = _TAB_NAME.search(event["request"]["headers"].get("User-Agent", ""))
        if traffic := self._traffic.get(named[1]) if named else self._replay:
            traffic.take(event)
        else:
            self._tasks.add(task := asyncio.create_task(Traffic.refuse(self._session, event)))
            task.add_done_callback(self._tasks.discard)

    async def _watch_memory(self) -> None:
        """The limit on a script's heap does not cover its buffers and canvases."""
        with suppress(Exception):
            while True:
                await asyncio.sleep(0.5)
                found = await self._session.send("SystemInfo.getProcessInfo") if self._traffic else {}
                for id in (each["id"] for each in found.get("processInfo", ()) if each["type"] == "renderer"):
                    with suppress(OSError):
                        pages = int(Path(f"/proc/{id}/statm").read_text().split()[1])
                        if pages * os.sysconf("SC_PAGE_SIZE") > MAX_TAB_BYTES:
                            os.kill(id, signal.SIGKILL)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        with suppress(Exception):
            await asyncio.wait_for(self._stack.aclose(), _PATIENCE)
