"""Takes a response's items through the pipelines, and sends Scrapy's signals for each.

Scrapy's own loop does the same with a queue and tasks, which for every link of a crawl cost more than all the rest.
"""

import asyncio
import logging
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from inspect import signature
from typing import Any

from pydispatch.dispatcher import getAllReceivers, liveReceivers
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.http import Response
from scrapy.pipelines import ItemPipelineManager
from scrapy.utils.defer import ensure_awaitable
from scrapy.utils.log import logformatter_adapter
from twisted.python.failure import Failure as TwistedFailure

from socialcrawl.engine.attempt import refusal_by, scraping
from socialcrawl.engine.pipeline import ArchivePipeline
from socialcrawl.engine.review import Name, name_of
from socialcrawl.engine.spider import spider_of
from socialcrawl.plugin.model import Link
from socialcrawl.plugin.rule import Verdict

log = logging.getLogger("scrapy.core.scraper")  # where the operator's log settings expect these lines


class ItemProcessor(ItemPipelineManager):
    crawler: Crawler

    @cached_property
    def archive(self) -> ArchivePipeline:
        return next(pipeline for pipeline in self.middlewares if isinstance(pipeline, ArchivePipeline))

    @cached_property
    def _steps(self) -> list[tuple[str, Callable[[Any], Any]]]:
        """Each pipeline's name, and its `process_item`."""
        steps = []
        for pipeline in self.middlewares:
            if method := getattr(pipeline, "process_item", None):
                if method in self._mw_methods_requiring_spider:
                    method = partial(method, spider=self.crawler.spider)
                steps.append((type(pipeline).__name__, method))
        return steps

    @cached_property
    def _at_once(self) -> int:
        return self.crawler.settings.getint("CONCURRENT_ITEMS")

    async def process_items(self, items: list[Any], response: Response) -> None:
        waiting = iter(items)
        if self._at_once > 1:
            await asyncio.gather(*(self._work_off(waiting, response) for _ in items[: self._at_once]))
        else:
            await self._work_off(waiting, response)

    async def _work_off(self, items: Iterator[Any], response: Response) -> None:
        spider, steps, scraped = self.crawler.spider, self._steps, self.crawler.logformatter.scraped
        listening = self._listeners(signals.item_scraped)
        for given in items:
            item = given
            name = None if type(given) is Link else name_of(given)  # any other can be changed in place
            try:
                for pipeline, process_item in steps:
                    result = process_item(item)
                    if name or result is not item:
                        item = await ensure_awaitable(result)
                        _note_replacement(name or name_of(given), item, pipeline)
            except Exception as error:
                await self._lost(given, name or name_of(given), error, response)
                continue
            if entry := scraped(item, response, spider):  # type: ignore[arg-type]
                log.log(*logformatter_adapter(entry))
            for listener in listening:
                await listener.tell(item, response)

    def _listeners(self, signal: object) -> list["_Listener"]:
        receivers = liveReceivers(getAllReceivers(self.crawler, signal))
        return [_Listener(receiver, signal, self.crawler) for receiver in receivers]

    async def _lost(self, item: Any, name: Name | None, error: Exception, response: Response) -> None:
        spider, attempt, formatter = spider_of(self.crawler), scraping.get(), self.crawler.logformatter
        details: dict[str, Any] = {"item": item, "response": response, "spider": spider}
        if isinstance(error, DropItem):
            verdict, entry = refusal_by(error, "item"), formatter.dropped(item, error, response, spider)
            signal, details["exception"] = signals.item_dropped, error
        else:
            verdict, entry = None, formatter.item_error(item, error, response, spider)
            signal, details["failure"] = signals.item_error, TwistedFailure(error)  # type: ignore[no-untyped-call]
            spider.failed(attempt, error)
        if attempt and attempt.review:
            attempt.review.lost.setdefault(name, verdict)
        if entry:
            log.log(*logformatter_adapter(entry))
        await self.crawler.signals.send_catch_log_async(signal, **details)

    async def close_spider_async(self) -> None:
        """The pipelines stay open until the harvest has given them its last items."""
        await spider_of(self.crawler).wind_up()
        await super().close_spider_async()


def _note_replacement(name: Name | None, result: Any, pipeline: str) -> None:
    attempt, new = scraping.get(), name_of(result)
    if name and new != name and attempt and attempt.review:
        if new is None or new[0] is not name[0]:
            raise TypeError(f"{pipeline} gave {type(result).__name__} for a {name[0].__name__}; return the item")
        attempt.review.lost.setdefault(name, Verdict(False, f"it gave {new[1]} in its place", pipeline))


class _Listener:
    """A handler of `item_scraped`. As in Scrapy, it is given the arguments that it names."""

    def __init__(self, receiver: Callable[..., Any], signal: object, crawler: Crawler) -> None:
        self._receiver = receiver
        given = {"item": None, "response": None, "spider": crawler.spider, "signal": signal, "sender": crawler}
        wanted = signature(receiver).parameters
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in wanted.values())
        self._arguments = {name: value for name, value in given.items() if takes_all or name in wanted}

    async def tell(self, item: Any, response: Response) -> None:
        arguments = self._arguments
        if "item" in arguments:
            arguments["item"] = item
        if "response" in arguments:
            arguments["response"] = response
        try:
            if (result := self._receiver(**arguments)) is not None:
                await ensure_awaitable(result)
        except Exception:
            log.exception("A handler of item_scraped failed")
