"""The spider: turns the frontier's jobs into requests, for as long as the feeder runs."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any, Self

import scrapy
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from socialcrawl.engine.components import Fetch
from socialcrawl.harvest import run
from socialcrawl.harvest.committer import Committer, Cycle
from socialcrawl.harvest.feeder import Feeder
from socialcrawl.harvest.session import Session
from socialcrawl.schema.target import Job, Lease


class HarvestSpider(scrapy.Spider):
    """Works on a harvest that is already open."""

    def __init__(
        self, session: Session, options: run.RunOptions, report: Callable[[Cycle], None], workers: int = 1
    ) -> None:
        super().__init__(name="harvest")
        self.session = session
        self.options = options
        self.feeder = Feeder(Committer(session, workers), self._fetch, report)
        self.drained = False
        self.error: BaseException | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        # Scrapy would log these and go on, and the lease would never come back.
        for signal in (signals.spider_error, signals.item_error):
            crawler.signals.connect(spider._abort, signal)
        return spider

    def _abort(self, failure: Failure) -> None:
        self.feeder.abort(failure.value or RuntimeError("the engine failed"))

    async def start(self) -> AsyncIterator[Any]:
        self._work = asyncio.create_task(self._run())
        return
        yield

    async def _run(self) -> None:
        streams = asyncio.create_task(self._follow_streams())
        try:
            try:
                self.drained = await self.feeder.run()
            finally:
                streams.cancel()
                await asyncio.wait([streams])
                self.crawler.engine.downloader.close()
                await self.feeder.close()
        except Exception as error:
            self.error = error
        self._closing = asyncio.create_task(self.crawler.engine.close_spider_async(reason="finished"))

    async def _follow_streams(self) -> None:
        if self.options.stream_for:
            from socialcrawl.harvest.streams.runner import follow_streams

            try:
                await follow_streams(self.feeder, self.options.connect_to, self.options.stream_for)
            except Exception as error:
                self.feeder.abort(error)

    def _fetch(self, lease: Lease, job: Job) -> None:
        meta = {"fetch": Fetch(lease, job), "verbatim_url": True}
        self.crawler.engine.crawl(scrapy.Request(job.url, self.parse, errback=self._cancelled, meta=meta))

    def parse(self, response: Response) -> list[Fetch]:
        return [response.meta["fetch"]]

    def _cancelled(self, failure: Failure) -> None:
        """A download was cut off by a stop. Its target is still in the frontier."""

    async def closed(self, reason: str) -> None:
        if reason != "finished":
            self.session.stopping.set()
        await self._work
