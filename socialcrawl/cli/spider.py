"""The spider that `scrapy crawl socialcrawl` runs."""

import shlex
from contextlib import ExitStack

from socialcrawl.cli.crawl import options_from_arguments, print_summary
from socialcrawl.engine.spider import HarvestSpider
from socialcrawl.harvest import run
from socialcrawl.harvest.progress import Progress


class ProjectSpider(HarvestSpider):
    """`scrapy crawl socialcrawl -a args="seeds.txt -o denmark ..."`, with the arguments of `socialcrawl crawl`."""

    name = "socialcrawl"

    def __init__(self, args: str = "", **_scrapyd: str) -> None:
        options = options_from_arguments(shlex.split(args))
        self._stack = ExitStack()
        session = self._stack.enter_context(run.started(options))
        self._progress = Progress(options.say)
        super().__init__(session, options, self._progress.update)

    async def closed(self, reason: str) -> None:
        with self._stack:
            await super().closed(reason)
            self._progress.close()
            if self.error:
                raise self.error
            print_summary(run.finished(self.session, self.options, self.drained))
