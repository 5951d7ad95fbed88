"""The spider that `scrapy crawl socialcrawl` runs."""

import shlex
from contextlib import ExitStack

from socialcrawl.cli.crawl import print_summary, request_from_arguments
from socialcrawl.engine.spider import HarvestSpider
from socialcrawl.harvest import run
from socialcrawl.harvest.progress import Progress


class ProjectSpider(HarvestSpider):
    """`scrapy crawl socialcrawl -a args="seeds.txt -o denmark ..."`, with the arguments of `socialcrawl crawl`."""

    name = "socialcrawl"

    def __init__(self, args: str = "", **_scrapyd: str) -> None:
        request = request_from_arguments(shlex.split(args))
        self._stack = ExitStack()
        session = self._stack.enter_context(run.started(request))
        self._progress = Progress(request.say)
        super().__init__(session, request, self._progress.update)

    async def closed(self, reason: str) -> None:
        with self._stack:
            await super().closed(reason)
            self._progress.close()
            if self.error:
                raise self.error
            print_summary(run.finished(self.session, self.request, self.drained))
