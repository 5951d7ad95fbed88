"""Our client, as Scrapy's download handler for http and https."""

import time

from scrapy import Request
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from socialcrawl.config.guard import PluginFault
from socialcrawl.config.guarded_platform import as_call
from socialcrawl.engine.attempt import attempt_of
from socialcrawl.engine.responses import call_of, response_of, way_of
from socialcrawl.engine.spider import spider_of
from socialcrawl.fetch.client import without_params
from socialcrawl.harvest.page_client import PageClient, fetch_with_room
from socialcrawl.plugin.platform import Auth, Temporary, Unavailable
from socialcrawl.schema.exchange import Exchange, Status
from socialcrawl.schema.target import RobotsTarget


class WireDownloadHandler(BaseDownloadHandler):
    """Keeps each exchange as it was on the wire, which a Response cannot. Subclass it to keep that."""

    async def download_request(self, request: Request) -> Response:
        exchange = await self._exchange(request)
        request.meta["download_latency"] = exchange.duration
        return response_of(exchange)

    async def _exchange(self, request: Request) -> Exchange:
        spider, attempt, way = spider_of(self.crawler), attempt_of(request), way_of(request)
        if attempt and not attempt.job.is_web:
            # The client adds the secret parameters again, and so knows to keep them out of the WARC.
            url = without_params(request.url, attempt.auth.params)
            call, auth = call_of(request, url, attempt.auth)
            return attempt.answered(await fetch_with_room(spider.session, lambda: spider.client.fetch(call, auth, way)))
        url = request.url if attempt and request.url == attempt.job.url else as_call(request.url).url
        call, auth = call_of(request, url, Auth())
        secrets = auth if auth.headers else None
        if attempt is None:  # a component's own request, which is no part of the harvest
            return await spider.client.fetch(call, secrets, way)
        page = PageClient(spider.pages, attempt.job, attempt.exchanges, way, secrets)
        try:
            if isinstance(attempt.job.target, RobotsTarget):
                return attempt.answered(await page.exchange(call))
            exchange = await spider.pages.fetch(page, call)
            await spider.renderer.consider(page, attempt.job, exchange)
            return attempt.answered(exchange)
        except Unavailable as refusal:
            raise IgnoreRequest(str(refusal)) from None
        except (Temporary, PluginFault) as failure:
            status = Status.FAULT if isinstance(failure, PluginFault) else Status.DROPPED
            return attempt.answered(Exchange(url, time.time(), status=status, cause=str(failure)))
