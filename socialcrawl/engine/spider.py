"""The spider: turns the seeds and all that they lead to into requests, as the frontier finds them due."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from typing import Any, Self

import scrapy
from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure as TwistedFailure

from socialcrawl.engine.attempt import META_KEY, Attempt, describe_fault, scraping
from socialcrawl.engine.scrapes import Scrapes
from socialcrawl.fetch.client import Client
from socialcrawl.harvest import run
from socialcrawl.harvest.committer import Committer, Cycle
from socialcrawl.harvest.feeder import Feeder
from socialcrawl.harvest.page_client import PageFetcher
from socialcrawl.harvest.session import Session
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.target import WEB, ApiTarget, Job, Lease, PageTarget, Trail
from socialcrawl.util import urls
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import SocialcrawlError

ADDON = "socialcrawl.engine.addon.Addon"
_MAX_REQUESTED_HOPS = 50  # a component that asks for a page from each page must end somewhere
log = logging.getLogger(__name__)


class HarvestSpider(scrapy.Spider):
    """Works on a harvest that is already open."""

    name = "socialcrawl"

    def __init__(
        self, session: Session, options: run.RunOptions, report: Callable[[Cycle], None], workers: int = 1
    ) -> None:
        super().__init__()
        self.session = session
        self.options = options
        self.feeder = Feeder(Committer(session, workers), self._leased, self._cycled)
        self.client = Client(session.plugins.settings, options.connect_to, session.collection.state)
        self.pages = PageFetcher(self.feeder, self.client)
        self.customised = False  # the operator has Scrapy settings of their own; the add-on finds out
        self.scrapes = Scrapes()
        self.done = asyncio.Event()
        self.drained = False
        self.error: BaseException | None = None
        self._report = report
        self._attempts: set[Attempt] = set()
        self._starts: asyncio.Queue[Attempt | None] = asyncio.Queue()
        self._start_ended = False
        self._start_error: Exception | None = None
        self._work: asyncio.Task[None] | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        """The add-on is named here, where no settings module can replace it. It runs after the operator's own."""
        crawler.settings["ADDONS"].set(ADDON, 2000, priority="cmdline")
        return super().from_crawler(crawler, *args, **kwargs)

    def request_for(self, attempt: Attempt) -> Request:
        job, call = attempt.job, attempt.job.call or Call(attempt.job.url)
        target = job.target
        meta = {
            META_KEY: attempt,
            "platform": target.platform,
            "kind": target.ref.kind,
            "seed": str(target.trail.seed),
            "hops": target.trail.hops,
            "verbatim_url": True,
            "dont_cache": not job.is_web,  # an old reply would pass for a list with nothing new
        }
        return Request(
            job.url, self.parse, call.verb, call.headers, call.body, meta=meta, errback=self._failed, dont_filter=True
        )

    async def start(self) -> AsyncIterator[Any]:
        """The first request for each seed. Later ones go straight to the scheduler."""
        while attempt := await self._starts.get():
            yield self.request_for(attempt)
            self.check_scheduled(attempt)

    def parse(self, response: Response) -> None:
        """ExtractorMiddleware yields the items."""

    def _failed(self, failure: TwistedFailure) -> None:
        """A failed download has had its outcome by now. What is left is a spider middleware's refusal of a response."""
        if (attempt := scraping.get()) and not attempt.ended and failure.value:
            attempt.failed(failure.value)

    def _leased(self, lease: Lease, job: Job) -> None:
        attempt = Attempt(self.session.plugins, lease, job, self._ended)
        self._attempts.add(attempt)
        if not (self.customised and _starts_a_seed(job)):
            self.crawler.engine.crawl(self.request_for(attempt))
            self.check_scheduled(attempt)
        elif self._start_ended:
            self.check_scheduled(attempt)
        else:
            self._starts.put_nowait(attempt)

    def check_scheduled(self, attempt: Attempt) -> None:
        """Scrapy says nothing when a request is dropped on its way to the scheduler."""
        if attempt.request is None and not attempt.ended:
            if self._start_error and _starts_a_seed(attempt.job):
                attempt.failed(self._start_error)
            else:
                attempt.refusal = Verdict(
                    False, "process_start or a request_scheduled handler dropped the request, or held it back", "Scrapy"
                )
            self.end(attempt)

    def start_ended(self, error: Exception | None) -> None:
        """A spider middleware may stop asking for start requests. Those that are left were dropped by it."""
        self._start_ended, self._start_error = True, error
        for attempt in list(self._attempts) if not self.done.is_set() else ():
            self.check_scheduled(attempt)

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
        self.feeder.request(PageTarget(page, trail))
        return True

    def failed(self, attempt: Attempt, error: BaseException) -> None:
        if not self.done.is_set():  # after that it was we who cut the component off
            attempt.failed(error)

    def note_faults(self) -> None:
        """Those that came after the last commit."""
        if self.session.plugins.faults.passed_over and not self.error:
            self.session.commit(lambda _: None)

    def end(self, attempt: Attempt) -> None:
        try:
            attempt.end()
        except Exception as error:  # nothing else would hear of it, and the lease would never come back
            self.feeder.abort(error)

    def _ended(self, attempt: Attempt, capture: Capture) -> None:
        self._attempts.discard(attempt)
        if not self.done.is_set():
            self.feeder.finish(attempt.lease, capture)

    def _cycled(self, cycle: Cycle) -> None:
        if not self.crawler.engine.running:  # Scrapy has had a signal
            self.session.stopping.set()
        self._report(cycle)

    def begin(self) -> None:
        self._work = asyncio.create_task(self._run())

    async def _run(self) -> None:
        streams = asyncio.create_task(self._follow_streams())
        try:
            try:
                self.drained = await self.feeder.run()
            finally:
                streams.cancel()
                await asyncio.wait([streams])
                self._cut_off()
                await self.feeder.close()
        except Exception as error:
            self.error = error
        if not self.drained and self.crawler.engine.spider:
            self._closing = asyncio.create_task(self.crawler.engine.close_spider_async(reason="shutdown"))

    def _cut_off(self) -> None:
        """What is still on its way stays in the frontier."""
        self.done.set()
        self._starts.put_nowait(None)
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
                await follow_streams(self.feeder, self.options.connect_to, self.options.stream_for)
            except Exception as error:
                self.feeder.abort(error)

    async def closed(self, reason: str) -> None:
        if not self.done.is_set():  # a component closed the spider
            self.session.say(f"Scrapy closed the spider: {reason}")
            self.session.stopping.set()
        if self._work:
            await self._work
        self.client.close()


def _starts_a_seed(job: Job) -> bool:
    target = job.target
    if isinstance(target, ApiTarget):
        return target.is_seed and not (target.paging and target.paging.page) and not target.tries and not target.waits
    return not target.trail.hops and not target.tries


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
