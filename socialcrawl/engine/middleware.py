"""The spider middleware: one next to the spider that yields what was found, and one next to the engine."""

import asyncio
from collections.abc import AsyncIterator
from functools import cached_property
from typing import Any

from scrapy import Request
from scrapy.exceptions import CloseSpider
from scrapy.http import Response

from socialcrawl.catalog.extract import extract
from socialcrawl.engine.attempt import Cancelled, attempt_of, names_of, one_of, scraping
from socialcrawl.engine.item_processor import ItemProcessor
from socialcrawl.engine.responses import exchange_of
from socialcrawl.engine.review import Review, copies, items_of
from socialcrawl.engine.spider import Component
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.target import RobotsTarget


class ExtractorMiddleware(Component):
    """Yields a CaptureItem, and then the accounts, posts and links that the extractors find in the response."""

    @cached_property
    def _filters(self) -> list[str]:
        return names_of(self.crawler.engine.scraper.spidermw, "process_spider_output")

    @cached_property
    def _pipelines(self) -> list[str]:
        return names_of(self.crawler.engine.scraper.itemproc, "process_item")

    def process_spider_input(self, response: Response) -> None:
        """The review starts here, as other middleware may drop all the output without asking for any."""
        attempt = scraping.get()
        if attempt is None or attempt.refusal or isinstance(attempt.job.target, RobotsTarget):
            return
        filters = self._filters
        if attempt.rewritten:
            filters = [*filters, *names_of(self.crawler.engine.downloader.middleware, "process_response")]
        found = items_of(attempt.capture(), self.spider.session.current_withdrawals())
        attempt.review = Review(attempt.capture(), found, one_of(filters), one_of([*filters, *self._pipelines]))

    async def process_spider_output(self, response: Response, result: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for output in result:
            yield output
        attempt = scraping.get()
        if attempt is None or attempt.review is None:
            return
        items = attempt.review.found
        if attempt.rewritten:
            items = [
                items[0],
                *items_of(self._as_rewritten(attempt.capture(), response), self.spider.session.current_withdrawals())[
                    1:
                ],
            ]
        for item in copies(items) if self.spider.customised else items:
            yield item

    def _as_rewritten(self, capture: Capture, response: Response) -> Capture:
        exchange = exchange_of(response, capture.exchange.url, capture.exchange.started)
        rewritten = extract(self.spider.session.plugins, capture.job, exchange)
        return capture if rewritten.failure else rewritten


class OutcomeMiddleware(Component):
    """Takes what comes out of all other spider middleware to the frontier and the pipelines."""

    @cached_property
    def _processor(self) -> ItemProcessor:
        processor = self.crawler.engine.scraper.itemproc
        assert isinstance(processor, ItemProcessor)
        return processor

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        starts = self.spider.begin(names_of(self.crawler.engine.scraper.spidermw, "process_start"))
        try:
            async for output in start:
                if not (isinstance(output, Request) and self.spider.is_ours(output) and starts.passed(output)):
                    yield output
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
            task.add_done_callback(lambda _: self._processor.archive.close_response(attempt))

    async def process_spider_output(self, response: Response, result: AsyncIterator[Any]) -> AsyncIterator[Any]:
        items: list[Any] = []
        requests: list[Request] = []
        try:
            with self.spider.scrapes:
                async for output in result:
                    if isinstance(output, Request):
                        requests.append(output)
                    elif output is not None:
                        items.append(output)
                await self._processor.process_items(items, response)
        except Cancelled as error:  # Scrapy does not show a middleware its own errors
            self.process_spider_exception(response, error)
        for request in requests:
            yield request

    def process_spider_exception(self, response: Response, exception: Exception) -> list[Any] | None:
        attempt = scraping.get()
        if attempt is None:
            return None
        stopped = isinstance(exception, CloseSpider) or (
            isinstance(exception, Cancelled) and self.spider.scrapes.stopped
        )
        if attempt.review:
            attempt.review.interrupted, attempt.review.cut_off = True, stopped
        if isinstance(exception, CloseSpider):
            self.spider.stop_for_component()
            return None
        if not stopped:
            self.spider.failed(attempt, exception)
        return []
