"""`scrapy crawl`, with the messages and the exit status of `socialcrawl crawl`."""

import argparse
from typing import Any

from scrapy.commands import crawl

from socialcrawl.cli import spider as project
from socialcrawl.cli.failures import exit_status_of
from socialcrawl.engine.spider import startup_error
from socialcrawl.util.errors import SocialcrawlError


class Command(crawl.Command):
    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if args != [project.ProjectSpider.name]:
            super().run(args, opts)
            return
        self.exitcode = exit_status_of(lambda: self._harvest(opts.spargs))

    def _harvest(self, arguments: dict[str, str]) -> int:
        assert self.crawler_process is not None
        crawler = self._create_crawler(project.ProjectSpider.name)
        task: Any = self.crawler_process.crawl(crawler, **arguments)
        self.crawler_process.start()
        spider = crawler.spider
        failure = task.exception() if task.done() and not task.cancelled() else None
        if not isinstance(spider, project.ProjectSpider):
            raise failure or SocialcrawlError("the harvest did not start")
        if failure:
            raise startup_error(spider.session, failure)
        if spider.error:
            raise spider.error
        return spider.summary.exit_status if spider.summary else 1
