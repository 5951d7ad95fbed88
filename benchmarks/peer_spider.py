"""Scrapy as it is usually set up to archive: LinkExtractor and scrapy-webarchive."""

from pathlib import Path

import scrapy
from scrapy.linkextractors import LinkExtractor


class Peer(scrapy.Spider):
    name = "peer"
    custom_settings = {
        "EXTENSIONS": {"scrapy_webarchive.extensions.WaczExporter": 543},
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
        "CONCURRENT_REQUESTS": 64,
        "LOG_LEVEL": "WARNING",
    }
    links = LinkExtractor(
        tags=("a", "link", "img", "script", "iframe"),
        attrs=("href", "src"),
        deny_extensions=[],
        allow=r"^http://127\.0\.",
    )

    def start_requests(self):
        return map(scrapy.Request, Path(self.seeds).read_text().split())

    def parse(self, response):
        if isinstance(response, scrapy.http.HtmlResponse):
            yield from response.follow_all(self.links.extract_links(response))
