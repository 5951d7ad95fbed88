"""The steps of the flow, as Scrapy components. The frontier alone applies delays, retries and redirects."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Self

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.logformatter import LogFormatter
from twisted.internet.defer import Deferred

from socialcrawl.catalog.extract import extract
from socialcrawl.fetch import api
from socialcrawl.fetch.client import Client
from socialcrawl.harvest.session import DISK_FULL
from socialcrawl.plugin.platform import Failure
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.exchange import Exchange, Status
from socialcrawl.schema.target import Job, Lease


@dataclass(slots=True)
class Fetch:
    """The item: one job on its way through the engine."""

    lease: Lease
    job: Job
    exchange: Exchange | None = None
    failure: Failure | None = None
    capture: Capture | None = None


class Component:
    def __init__(self, crawler: Crawler) -> None:
        self.spider: Any = crawler.spider

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)


class Scheduler(BaseScheduler):
    """Holds only what the frontier has found due. The feeder, not idleness, ends the crawl."""

    def __init__(self) -> None:
        self._due: deque[Request] = deque()

    def has_pending_requests(self) -> bool:
        return True

    def enqueue_request(self, request: Request) -> bool:
        self._due.append(request)
        return True

    def next_request(self) -> Request | None:
        return self._due.popleft() if self._due else None


class Downloader(Component):
    """Keeps the exchange as it was on the wire, which Scrapy's own Response cannot."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        session = self.spider.session
        self._plugins = session.plugins
        self._client = Client(session.plugins.settings, self.spider.options.connect_to, session.collection.state)
        self.active: set[asyncio.Task[Response]] = set()

    def needs_backout(self) -> bool:
        return False

    def fetch(self, request: Request) -> Deferred[Response]:
        task = asyncio.get_running_loop().create_task(self._download(request))
        self.active.add(task)
        task.add_done_callback(self.active.discard)
        return Deferred.fromFuture(task)

    async def _download(self, request: Request) -> Response:
        fetch: Fetch = request.meta["fetch"]
        while fetch.exchange is None:
            try:
                await self._exchange(fetch)
            except Exception as error:
                if isinstance(error, OSError) and error.errno in DISK_FULL:
                    self.spider.session.say(f"Paused: no room on disk for {fetch.job.url}; trying again in 30 s")
                    await asyncio.sleep(30)
                    continue
                # Only the type: the message of a plugin's error may hold a secret.
                fetch.exchange = Exchange(fetch.job.url, time.time(), 0, Status.FAULT, type(error).__name__, sent=True)
        return Response(request.url, request=request)

    async def _exchange(self, fetch: Fetch) -> None:
        job = fetch.job
        if job.is_web:
            fetch.exchange = await self._client.fetch(job.url)
        else:
            platform = self._plugins.platforms[job.target.platform]
            fetch.exchange, fetch.failure = await api.call(self._client, platform, job.query, job.url)

    def close(self) -> None:
        for task in self.active:
            task.cancel()
        self._client.close()


class ExtractorMiddleware(Component):
    """Adds the posts, accounts and links that the extractors find."""

    async def process_spider_output(self, response: Response, result: AsyncIterator[Fetch]) -> AsyncIterator[Fetch]:
        async for fetch in result:
            assert fetch.exchange is not None
            fetch.capture = extract(self.spider.session.plugins, fetch.job, fetch.exchange, fetch.failure)
            yield fetch


class ArchivePipeline(Component):
    """Hands the capture on to be judged, written and committed."""

    def process_item(self, item: Fetch) -> Fetch:
        self.spider.feeder.finish(item.lease, item.capture)
        return item


class Silent(LogFormatter):
    """crawl.log is the log."""

    def crawled(self, *_: Any, **__: Any) -> Any:
        return None

    scraped = crawled
