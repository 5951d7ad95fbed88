"""Opens a sample of the captured pages in pywb, and compares what a reader gets with what was captured."""

import asyncio
import hashlib
import heapq
import re
import socket
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import Popen

from socialcrawl.browser.likeness import likeness
from socialcrawl.browser.messages import Answer, PageFailed, Request, Unusable
from socialcrawl.browser.pool import Browser
from socialcrawl.catalog.page_texts import text_of
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.plugin_set import configured, plugins_of
from socialcrawl.fetch.client import Client
from socialcrawl.harvest.page_requests import call_for, is_sent
from socialcrawl.harvest.sampling import words_of
from socialcrawl.plugin.call import Call
from socialcrawl.publish.replay import running
from socialcrawl.schema.entry import Entry
from socialcrawl.schema.rendering import NOT_RENDERED, RENDERED, SCREENSHOT, Way
from socialcrawl.schema.tables import ENTRIES
from socialcrawl.util import urls
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import replacing
from socialcrawl.warc.reader import read_added, record_field

GOAL = 0.9  # of a page's words
_NAMED = 5  # of a page's missing requests
_START_SECONDS = 60
_REPLAYED = re.compile(r"/\d*(?:\w+_)?/(https?://.*)")


@dataclass
class Replayed:
    url: str
    words: float | None = None  # the share that it shows. None if it was not rendered, so that no text was seen
    screenshot: float | None = None
    missing: dict[str, str] = field(default_factory=dict)  # by method and URL: what to fetch to mend that
    failure: str = ""

    @property
    def is_whole(self) -> bool:
        return not (self.missing or self.failure) and (self.words is None or self.words >= GOAL)

    def lines(self) -> Iterator[str]:
        shares = {"of its words": self.words, "of its screenshot": self.screenshot}
        found = [f"{share:.0%} {what}" for what, share in shares.items() if share is not None]
        yield f"{self.url}: {self.failure or ', '.join([*found, f'{len(self.missing):,} missing'])}"
        yield from (f"  missing: {request[:300]}" for request in [*self.missing][:_NAMED])


def check_replay(opened: OpenCollection, count: int, program: str) -> list[Replayed]:
    """The worst come first."""
    pages = (entry for entry in opened.store.scan(ENTRIES) if _is_page(opened, entry))
    # By hash, so that a check after a patch takes the same pages. Half are rendered ones, if there are so many.
    kinds: dict[bool, list[tuple[bytes, Entry]]] = {True: [], False: []}
    for entry in pages:
        kind = kinds[entry.way in RENDERED]
        heapq.heappush(kind, (hashlib.sha1(entry.target.key.encode()).digest(), entry))
        if len(kind) > count:
            heapq.heappop(kind)
    ranked = ((rank, entry) for kind in kinds.values() for rank, (_, entry) in enumerate(sorted(kind, reverse=True)))
    sample = [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])[:count]]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with running(opened.collection, port, program, is_bare=True) as server:
        results = asyncio.run(_Reader(opened, port).read_all(sample, server))
    return sorted(results, key=lambda result: (result.is_whole, result.words or 0))


def _is_page(opened: OpenCollection, entry: Entry) -> bool:
    is_held = bool(entry.record and entry.captured) and not (entry.refused or entry.leads_to)
    return is_held and entry.way not in (None, Way.EMBEDDED) and not opened.withdrawals.hides_url(entry.target.key)


def write_patch_list(opened: OpenCollection, results: list[Replayed]) -> Path | None:
    path = opened.collection.diagnostic_log.with_name("missing-in-replay.txt")
    wanted = sorted({url for result in results for url in result.missing.values()})
    if not wanted:
        path.unlink(missing_ok=True)
        return None
    with replacing(path) as out:
        out.writelines(f"web page {url}\n".encode() for url in wanted)
    return path


class _Reader:
    def __init__(self, opened: OpenCollection, port: int) -> None:
        self._opened, self._origin = opened, f"http://127.0.0.1:{port}"
        self._settings = configured(opened.collection, plugins_of(opened.collection, opened.store)).settings
        self._client = Client(self._settings, [f"127.0.0.1:{port}:127.0.0.1:{port}"])

    async def read_all(self, sample: list[Entry], server: "Popen[bytes]") -> list[Replayed]:
        browser = Browser(self._settings.web, is_replay=True)
        try:
            await self._until_listening(server)
            return await asyncio.gather(*(self._read(browser, entry) for entry in sample))
        except Unusable as error:
            raise SocialcrawlError(f"no page can be opened: {error}") from None
        finally:
            await browser.close()
            self._client.close()

    async def _until_listening(self, server: "Popen[bytes]") -> None:
        for _ in range(10 * _START_SECONDS):
            if server.poll() is None and (await self._client.fetch(Call(f"{self._origin}/"))).status > 0:
                return
            await asyncio.sleep(0.1 if server.poll() is None else 0)
        raise SocialcrawlError("pywb does not start; `socialcrawl replay` shows why")

    async def _read(self, browser: Browser, entry: Entry) -> Replayed:
        assert entry.record is not None
        collection, result = self._opened.collection, Replayed(entry.target.key)
        folder = collection.warcs.folder_of(entry.record.file)
        stamp = re.sub(r"\D", "", record_field(folder, entry.record, "WARC-Date"))
        if gap := next((gap for gap in entry.gaps if gap.cause == NOT_RENDERED and not gap.minor), None):
            result.failure = f"it was not captured whole: {gap.detail}"
            return result
        try:
            url = f"{self._origin}/{collection.name}/{stamp}/{urls.with_route(result.url)}"
            shown = await browser.render(url, lambda request: self._serve(result, request))
        except PageFailed as error:
            result.failure = f"it fails in replay: {error}"
            return result
        if screenshot := read_added(folder, entry.record, SCREENSHOT):
            words = words_of(text_of(self._opened, entry.record))
            result.words = len(words & words_of(shown.text)) / len(words) if words else None
            result.screenshot = likeness(screenshot, shown.screenshot)
        return result

    async def _serve(self, result: Replayed, request: Request) -> Answer | None:
        url = urls.clean(request.url)
        if url is None or not is_sent(request) or url.endswith("/favicon.ico"):
            return None
        if urls.origin(url) != self._origin:  # it has slipped past pywb, and a reader would get it from the live web
            self._note_missing(result, request, url)
            return None
        exchange = await self._client.fetch(call_for(url, request))
        if not 0 < exchange.status < 400 and "memento-datetime" not in exchange.headers:  # the error is pywb's own
            original = _REPLAYED.search(url)
            self._note_missing(result, request, original[1] if original else url)
        return Answer.of(exchange) if exchange.status > 0 else None

    def _note_missing(self, result: Replayed, request: Request, url: str) -> None:
        """Only the page itself can send a POST again."""
        if not self._opened.withdrawals.hides_url(urls.clean(url) or url):
            can_be_fetched = request.method == "GET" and not url.startswith(self._origin)
            result.missing[f"{request.method} {url}"] = url if can_be_fetched else result.url
