"""The spider that `scrapy crawl socialcrawl` and scrapyd run."""

import asyncio
import logging
import shlex
from contextlib import ExitStack
from typing import Any, Self

from scrapy.crawler import Crawler
from scrapy.settings import Settings

from socialcrawl.cli.crawl import options_from_arguments, print_summary
from socialcrawl.engine import spider
from socialcrawl.engine.scrapy_settings import apply_log_level, note_in
from socialcrawl.harvest import run
from socialcrawl.harvest.progress import Progress
from socialcrawl.reports.summary import Summary
from socialcrawl.util.diagnostics import RedactingFormatter, start_logging


class ProjectSpider(spider.HarvestSpider):
    """`scrapy crawl socialcrawl -a args="seeds.txt -o denmark ..."`, with the arguments of `socialcrawl crawl`."""

    name = "socialcrawl"

    def __init__(self, settings: Settings, args: str = "", **_scrapyd: str) -> None:
        start_logging()
        for handler in logging.getLogger().handlers:  # Scrapy's own log must hold no secret either
            if not isinstance(handler.formatter, RedactingFormatter):
                handler.setFormatter(RedactingFormatter(handler.formatter))
        options = options_from_arguments(shlex.split(args))
        note_in(options, settings)
        self.summary: Summary | None = None
        self._stack = ExitStack()
        session = self._stack.enter_context(run.started(options))
        self._progress = Progress(options.say)
        super().__init__(session, options, self._progress.update)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        apply_log_level(crawler.settings)
        return super().from_crawler(crawler, crawler.settings, *args, **kwargs)

    async def closed(self, reason: str) -> None:
        try:
            with self._stack:
                await super().closed(reason)
                await asyncio.sleep(0)  # other handlers of this signal may yet fail
                self.note_faults()
                self._progress.close()
                if not self.error and self.done.is_set():
                    self.summary = run.finished(self.session, self.options, self.drained)
                    print_summary(self.summary)
        except Exception as error:
            self.error = error
        if self.error:
            logging.getLogger(__name__).info("The harvest failed", exc_info=self.error)
