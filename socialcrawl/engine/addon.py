"""Wires socialcrawl into Scrapy. The operator's settings override the defaults, but not our components."""

import logging
from pathlib import Path
from typing import Any

from scrapy.logformatter import LogFormatter
from scrapy.settings import BaseSettings

from socialcrawl.engine.downloader import Downloader
from socialcrawl.engine.handler import WireDownloadHandler
from socialcrawl.engine.item_processor import ItemProcessor
from socialcrawl.engine.items import register_adapter
from socialcrawl.engine.logged_errors import report_scrapy_errors
from socialcrawl.engine.middleware import ExtractorMiddleware, OutcomeMiddleware
from socialcrawl.engine.pipeline import ArchivePipeline
from socialcrawl.engine.scheduler import Scheduler
from socialcrawl.engine.scrapy_settings import is_customised
from socialcrawl.engine.spider import Component
from socialcrawl.fetch.client import user_agent
from socialcrawl.util.diagnostics import redacted

OUTERMOST, INNERMOST = -1, 2000  # Scrapy's custom is 0 to 1000, so the operator's components stand between
# The frontier does the work of Scrapy's other default components: retries, redirects, robots.txt, depth and scope.
_KEPT_DEFAULTS = {
    "DOWNLOADER_MIDDLEWARES_BASE": (
        "DownloadTimeoutMiddleware",
        "DefaultHeadersMiddleware",
        "UserAgentMiddleware",
        "DownloaderStats",
        "HttpCacheMiddleware",
    ),
    "SPIDER_MIDDLEWARES_BASE": (),
    "EXTENSIONS_BASE": (
        "CoreStats",
        "LogCount",
        "MemoryUsage",
        "CloseSpider",
        "FeedExporter",
        "LogStats",
        "AutoThrottle",
    ),
}
_DEFAULTS = {
    "CONCURRENT_REQUESTS": 0,  # network.connections limits them
    "CONCURRENT_REQUESTS_PER_DOMAIN": 1000,
    "CONCURRENT_ITEMS": 1,
    "DOWNLOAD_DELAY": 0,
    "DOWNLOAD_TIMEOUT": 0,
    "DEFAULT_REQUEST_HEADERS": {},
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
    # Both open a port on which Python can be run.
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "STATS_DUMP": False,
}


class QuietLogFormatter(LogFormatter):
    """crawl.log has the fetches, the summary has the drops, and faults are logged where they get their outcome."""

    def crawled(self, *_: Any, **__: Any) -> Any:
        return None

    scraped = dropped = crawled

    def item_error(self, *_: Any, **__: Any) -> Any:
        return {"level": logging.DEBUG, "msg": "An item pipeline failed", "args": {}}


class Addon(Component):
    def update_settings(self, settings: BaseSettings) -> None:
        spider = self.spider
        customised = spider.customised = is_customised(settings)
        own = {
            "LOG_FORMATTER": QuietLogFormatter,
            "USER_AGENT": user_agent(spider.session.plugins.settings),
            "HTTPCACHE_DIR": str(spider.session.collection.state / "httpcache"),
        }
        settings.update(_DEFAULTS | own, priority="addon")
        settings.update(
            {"SCHEDULER": Scheduler, "DOWNLOADER": Downloader, "ITEM_PROCESSOR": ItemProcessor}, priority="cmdline"
        )
        for name, kept in _KEPT_DEFAULTS.items():
            for path in list(settings[name]):
                if not customised or path.rpartition(".")[2] not in kept:
                    del settings[name][path]
        if customised:
            register_adapter()
            report_scrapy_errors(spider.session)
            for uri, feed in settings.getdict("FEEDS").items():  # a withdrawal names the exports that may hold it
                output = redacted(str(uri)) if ":" in str(uri) else str(Path(uri).absolute())
                spider.session.collection.record("export", output=output, format=feed.get("format"), filters={})
        else:
            settings["DOWNLOAD_HANDLERS_BASE"].clear()
        # Scrapy later sets defaults of its own for these at project priority, and those have no address guard.
        handlers = dict.fromkeys(("http", "https"), WireDownloadHandler) | settings.getdict("DOWNLOAD_HANDLERS")
        settings["DOWNLOAD_HANDLERS"].update(handlers, priority="cmdline")
        settings["SPIDER_MIDDLEWARES"].update(
            {OutcomeMiddleware: OUTERMOST, ExtractorMiddleware: INNERMOST}, priority="cmdline"
        )
        settings["ITEM_PIPELINES"].set(ArchivePipeline, INNERMOST, priority="cmdline")
