"""The spider: turns the seeds and all that they lead to into requests, as the frontier finds them due."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self

import scrapy
from pydispatch.dispatcher import getAllReceivers, liveReceivers
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure as TwistedFailure

from socialcrawl.engine.attempt import Attempt, describe_fault, one_of, raised_by, scraping
from socialcrawl.engine.requests import Additions, request_for
from socialcrawl.engine.responses import response_of
from socialcrawl.engine.scrapes import Scrapes
from socialcrawl.engine.starts import Starts
from socialcrawl.fetch.client import Client
from socialcrawl.harvest import inputs
from socialcrawl.harvest.committer import Committer, Cycle
from socialcrawl.harvest.feeder import Feeder
from socialcrawl.harvest.page_client import PageFetcher
from socialcrawl.harvest.rendering import Renderer
from socialcrawl.harvest.session import Session
from socialcrawl.harvest.steering import Steering
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.tables import SEEDS
from socialcrawl.schema.target import WEB, Job, Lease, PageTarget, Trail
from socialcrawl.util import urls
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import SocialcrawlError

ADDON = "socialcrawl.engine.addon.Addon"
_MAX_REQUESTED_HOPS = 50  # a component that asks for a page from each page must end somewhere
_PATIENCE = 3  # seconds
_GRACE = 10  # seconds that queued links get once a stream is ended
log = logging.getLogger(__name__)


class HarvestSpider(scrapy.Spider):
    """Works on a harvest that is already open."""

    name = "socialcrawl"

    def __init__(
        self, session: Session, options: inputs.RunOptions, report: Callable[[Cycle], None], workers: int = 1
    ) -> None:
        super().__init__()
        self.session = session
        self.options = options
        committer = Committer(session, workers, not options.stream_for)
        self.feeder = Feeder(committer, Steering(session, options), self._leased, self._cycled)
        self.client = Client(session.plugins.settings, options.connect_to, session.collection.state)
        self.pages = PageFetcher(self.feeder, self.client)
        self.renderer = Renderer(session)
        self.customised = False  # the operator has Scrapy settings of their own; the add-on finds out
        self.scrapes = Scrapes()
        self.done = asyncio.Event()
        self.drained = False
        self.error: BaseException | None = None
        self._report = report
        self._attempts: set[Attempt] = set()
        self._additions = Additions()
        self._starts = Starts(self._additions, self._send)
        self._cut_short = False  # by a component
        self._work: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        """The add-on is named here, where no settings module can replace it. It runs after the operator's own."""
        crawler.settings["ADDONS"].set(ADDON, 2000, priority="cmdline")
        return super().from_crawler(crawler, *args, **kwargs)

    async def start(self) -> AsyncIterator[Any]:
        for request in self._starts.requests():
            yield request

    def parse(self, response: Response) -> None:
        """ExtractorMiddleware yields the items."""

    def _failed(self, failure: TwistedFailure) -> None:
        """A failed download has had its outcome by now. What is left is a spider middleware's refusal of a response."""
        if (attempt := scraping.get()) and not attempt.ended and failure.value:
            attempt.failed(failure.value)

    def _leased(self, lease: Lease, job: Job) -> None:
        attempt = Attempt(self.session.plugins, job, partial(self._ended, lease))
        self._attempts.add(attempt)
        self._starts.admit(attempt)

    def _request_for(self, attempt: Attempt) -> Request:
        request = request_for(attempt, self._additions.of(attempt.job))
        request.callback, request.errback = self.parse, self._failed
        return request

    def _send(self, attempt: Attempt) -> None:
        if not self.done.is_set():
            self.crawler.engine.crawl(self._request_for(attempt))
            self.check_scheduled(attempt)

    def check_scheduled(self, attempt: Attempt) -> None:
        """Scrapy says nothing when a request is dropped on its way to the scheduler."""
        if attempt.request is None and not attempt.ended:
            handlers = liveReceivers(getAllReceivers(self.crawler, scrapy.signals.request_scheduled))
            names = one_of([handler.__qualname__ for handler in handlers if hasattr(handler, "__qualname__")])
            attempt.refusal = Verdict(False, "a handler of request_scheduled dropped the request", names)
            self.end(attempt)

    def start_ended(self, error: Exception | None) -> None:
        if error:
            self.failed(None, error)
        self.feeder.expects_more = False
        with self.aborting_on_error():
            self._starts.end(error)

    def is_ours(self, request: Request) -> bool:
        """A request with a callback of its own is the component's, and no part of the harvest."""
        return request.callback in (None, self.parse)

    async def _scrape(self, segment: Capture) -> Capture:
        """Take a stream's messages through the spider middleware and the pipelines."""
        outcome: asyncio.Future[Capture] = asyncio.get_running_loop().create_future()
        attempt = Attempt(self.session.plugins, segment.job, lambda _, capture: outcome.set_result(capture))
        attempt.received(segment)
        scraper, response = self.crawler.engine.scraper, response_of(segment.exchange)
        request = response.request = self._request_for(attempt)

        async def scrape() -> None:
            try:
                output = await scraper.spidermw.scrape_response_async(scraper.call_spider_async, response, request)
            except Exception:
                scraper.handle_spider_error(TwistedFailure(), request, response)  # type: ignore[no-untyped-call]
            else:
                await scraper.handle_spider_output_async(output, request, response)

        await asyncio.create_task(scrape())
        return await outcome

    def queue_page(self, request: Request) -> bool:
        """A component's request with no callback of its own is crawled like any page: in scope, politely and once."""
        page, attempt = urls.clean(request.url), scraping.get()
        if request.method != "GET" or request.body:
            message = f"a Scrapy component's {request.method} request for {redacted(request.url)[:300]} was not sent"
            self.session.plugins.faults.pass_over("Scrapy", "method", f"{message}: only a GET can be queued")
            return False
        trail = attempt.job.target.trail.step("X", attempt.job.url) if attempt else Trail(Ref(WEB, "page", page or ""))
        if page is None or self.done.is_set() or trail.hops.count("X") > _MAX_REQUESTED_HOPS:
            log.warning("A component's request for %s was not queued", request.url)
            return False
        self._additions.keep(page, request)
        self.feeder.request(PageTarget(page, trail))
        return True

    def failed(self, attempt: Attempt | None, error: BaseException) -> None:
        if self.done.is_set():  # it was we who cut the component off
            return
        if attempt:
            attempt.failed(error)
        else:
            faults = self.session.plugins.faults
            faults.pass_over(*raised_by(error), describe_fault(faults, error))

    def note_faults(self) -> None:
        """Those that came after the last commit."""
        if self.session.plugins.faults.passed_over and not self.error:
            self.session.commit(lambda _: None)

    def end(self, attempt: Attempt) -> None:
        with self.aborting_on_error():
            attempt.end()

    @contextmanager
    def aborting_on_error(self) -> Iterator[None]:
        """Around the end of an attempt. Nothing else would hear of an error, and the lease would never come back."""
        try:
            yield
        except Exception as error:
            self.feeder.abort(error)

    def _ended(self, lease: Lease, attempt: Attempt, capture: Capture) -> None:
        self._attempts.discard(attempt)
        self._additions.fetched(capture)
        if not self.done.is_set():
            self.feeder.finish(lease, capture)

    def _cycled(self, cycle: Cycle) -> None:
        if not self.crawler.engine.running:  # Scrapy has had a signal
            self.session.stopping.set()
        self._report(cycle)

    def begin(self, middleware: list[str]) -> Starts:
        """`middleware` has a `process_start`. Without any, nobody would see the seeds' requests."""
        if middleware:
            seeds = (seed.ref for seed in self.session.store.scan(SEEDS) if seed.active)
            self._starts.expect(seeds, self.session.plugins, middleware)
        self.feeder.expects_more = True
        self._work = asyncio.create_task(self._run())
        return self._starts

    async def _run(self) -> None:
        streams, grace = asyncio.create_task(self._follow_streams()), asyncio.create_task(self._stop_after_grace())
        try:
            try:
                self.drained = await self.feeder.run()
            finally:
                grace.cancel()
                streams.cancel()
                await asyncio.wait([streams], timeout=_PATIENCE)
                if not streams.done():  # a component holds up their last messages
                    self.scrapes.cancel()
                    await asyncio.wait([streams])
                self._cut_off()
                await self.feeder.close()
        except Exception as error:
            self.error = error
        if not self.drained and not self._cut_short and self.crawler.engine.spider:
            self._closing = asyncio.create_task(self.crawler.engine.close_spider_async(reason="shutdown"))

    async def _stop_after_grace(self) -> None:
        while not self.session.ending.is_set():
            await asyncio.sleep(0.1)
        self.session.say(f"Ending: queued links get {_GRACE} s. Ctrl-C again cuts that short.")
        await asyncio.sleep(_GRACE)
        self.session.stopping.set()

    def _cut_off(self) -> None:
        """What is still on its way stays in the frontier."""
        self.done.set()
        self.crawler.engine.downloader.cancel()  # type: ignore[attr-defined]
        if not self.drained:
            self.scrapes.cancel()
        for attempt in self._attempts:
            if not attempt.sends:
                self.feeder.never_sent(attempt.job)

    async def _follow_streams(self) -> None:
        if self.options.stream_for:
            from socialcrawl.harvest.streams.runner import follow_streams

            try:
                await follow_streams(self.feeder, self.options, self._scrape, await self._starts.refused())
            except Exception as error:
                self.feeder.abort(error)

    def stop_for_component(self) -> None:
        if not self.done.is_set():
            self._cut_short = True
            self.session.stopping.set()

    async def wind_up(self) -> None:
        """Scrapy is closing the spider."""
        self.stop_for_component()
        if self._work:
            await self._work

    async def closed(self, reason: str) -> None:
        await self.wind_up()
        if self._cut_short:
            self.session.say(f"Scrapy closed the spider: {reason}")
        await self.renderer.close()
        self.client.close()


def spider_of(crawler: Crawler) -> HarvestSpider:
    assert isinstance(crawler.spider, HarvestSpider)
    return crawler.spider


class Component:
    """A part of the engine that works for the spider."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self.spider = spider_of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)


def startup_error(session: Session, error: BaseException) -> BaseException:
    """Names the component that could not be built or opened."""
    if isinstance(error, SocialcrawlError):
        return error
    return SocialcrawlError(describe_fault(session.plugins.faults, error))
