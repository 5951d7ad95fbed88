"""The spider middleware: one next to the spider that yields what was found, and one next to the engine."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider, DropItem
from scrapy.http import Response
from twisted.python.failure import Failure as TwistedFailure

from socialcrawl.catalog.extract import extract
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.engine.attempt import Attempt, Cancelled, attempt_of, names_of, refusal_by, scraping
from socialcrawl.engine.items import CaptureItem
from socialcrawl.engine.responses import exchange_of
from socialcrawl.engine.review import Review, name_of
from socialcrawl.engine.spider import Component
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.target import RobotsTarget

_END = object()


def _with_items() -> Attempt | None:
    """The attempt that is being scraped, if its response gives items."""
    attempt = scraping.get()
    return None if attempt is None or attempt.refusal or isinstance(attempt.job.target, RobotsTarget) else attempt


class ExtractorMiddleware(Component):
    """Yields a CaptureItem, and then the accounts, posts and links that the extractors find in the response."""

    _events_read = -1  # bytes

    def _withdrawals(self) -> Withdrawals:
        """One that comes while the harvest runs holds at once, as it does for exports."""
        collection = self.spider.session.collection
        size = collection.events_file.stat().st_size
        if size != self._events_read:
            self._events_read, self._standing = size, Withdrawals(collection)
        return self._standing

    def process_spider_input(self, response: Response) -> None:
        """The review starts here, as other middleware may drop all the output without asking for any."""
        if self.spider.customised and (attempt := _with_items()):
            attempt.review = Review(attempt.capture(), self._withdrawals(), self._filtered(attempt.rewritten))

    async def process_spider_output(self, response: Response, result: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for output in result:
            yield output
        attempt = _with_items()
        if attempt is None:
            return
        capture = attempt.capture()
        exchange, target = capture.exchange, capture.job.target
        item = CaptureItem(
            exchange.url,
            exchange.status,
            exchange.reply().media_type,
            target.platform,
            str(target.trail.seed),
            target.trail.hops,
        )
        yield item
        if attempt.review is None:  # no component could see the rest, and the pipeline would take them as they are
            return
        for found in attempt.review.copies(self._as_rewritten(capture, response) if attempt.rewritten else capture):
            yield found

    def _as_rewritten(self, capture: Capture, response: Response) -> Capture:
        exchange = exchange_of(response, capture.exchange.url, capture.exchange.started)
        rewritten = extract(self.spider.session.plugins, capture.job, exchange)
        return capture if rewritten.failure else rewritten

    def _filtered(self, rewritten: bool) -> Verdict:
        """Middleware drops an item by not yielding it, so all that could have are named."""
        engine = self.crawler.engine
        suspects = {names_of(engine.scraper.spidermw.middlewares, "process_spider_output")}
        if rewritten:
            suspects.add(names_of(engine.downloader.middleware.middlewares, "process_response"))
        return Verdict(False, "it did not pass the item on", " or ".join(sorted(suspects - {"Scrapy"})) or "Scrapy")


class OutcomeMiddleware(Component):
    """Sees what comes out of all other spider middleware, and ends each attempt when its items have been processed."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        crawler.signals.connect(self._item_dropped, signals.item_dropped)
        crawler.signals.connect(self._item_failed, signals.item_error)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        self.spider.begin()
        try:
            async for request in start:
                yield request
        except CloseSpider:
            raise
        except Exception as error:
            self.spider.start_ended(error)
        else:
            self.spider.start_ended(None)
        await self.spider.done.wait()  # until this ends, Scrapy does not take the spider for idle

    def process_spider_input(self, response: Response) -> None:
        attempt, task = attempt_of(response.request), asyncio.current_task()
        scraping.set(attempt)
        if attempt and task:  # Scrapy gives each response a task, which ends after the last of its items
            task.add_done_callback(lambda _: self.spider.end(attempt))

    async def process_spider_output(self, response: Response, result: AsyncIterator[Any]) -> AsyncIterator[Any]:
        attempt = scraping.get()
        while True:
            try:
                with self.spider.scrapes:
                    output = await anext(result, _END)
            except Cancelled as error:  # Scrapy does not show a middleware its own errors
                self.process_spider_exception(response, error)
                return
            if output is _END:
                return
            if attempt and attempt.review:
                attempt.review.passed(output)
            yield output

    def process_spider_exception(self, response: Response, exception: Exception) -> list[Any] | None:
        attempt = scraping.get()
        if attempt is None:
            return None
        if attempt.review:
            attempt.review.interrupted = True
        if isinstance(exception, CloseSpider):
            return None
        self.spider.failed(attempt, exception)
        return []

    def _item_dropped(self, item: Any, exception: DropItem) -> None:
        if (attempt := scraping.get()) and attempt.review:
            attempt.review.dropped(name_of(item), refusal_by(exception, "item"))

    def _item_failed(self, failure: TwistedFailure) -> None:
        if (attempt := scraping.get()) and failure.value:
            self.spider.failed(attempt, failure.value)
