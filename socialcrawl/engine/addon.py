"""Wires socialcrawl into Scrapy."""

from scrapy.settings import BaseSettings

from socialcrawl.engine import components


class Addon:
    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        settings.update({"TWISTED_REACTOR_ENABLED": False, "ASYNCIO_EVENT_LOOP": "uvloop.Loop"}, priority="addon")

    def update_settings(self, settings: BaseSettings) -> None:
        settings.update(
            {
                "SCHEDULER": components.Scheduler,
                "DOWNLOADER": components.Downloader,
                "LOG_FORMATTER": components.Silent,
                "CONCURRENT_ITEMS": 1,
                "WARN_ON_GENERATOR_RETURN_VALUE": False,
                # Both open a port on which Python can be run.
                "TELNETCONSOLE_ENABLED": False,
                "REMOTE_CONTROL_ENABLED": False,
                "STATS_DUMP": False,
            },
            priority="addon",
        )
        for defaults in ("EXTENSIONS_BASE", "SPIDER_MIDDLEWARES_BASE"):
            settings[defaults].clear()
        settings["SPIDER_MIDDLEWARES"][components.ExtractorMiddleware] = 500
        settings["ITEM_PIPELINES"][components.ArchivePipeline] = 500
