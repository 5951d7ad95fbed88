"""Scrapy's downloader, which also signs API calls and tells each attempt what became of its request."""

import asyncio
import time
from urllib.parse import parse_qsl, urlsplit

from scrapy import Request
from scrapy.core import downloader
from scrapy.crawler import Crawler
from scrapy.exceptions import DownloadFailedError, IgnoreRequest
from scrapy.http import Response
from twisted.internet.defer import Deferred

from socialcrawl.config.guard import FAULTS_OF_PLUGINS, is_our_cancellation
from socialcrawl.config.guarded_platform import as_call
from socialcrawl.engine.attempt import META_KEY, Attempt, Cancelled, attempt_of, names_of, one_of
from socialcrawl.engine.responses import differs, exchange_of, response_of, status_of, way_of
from socialcrawl.engine.spider import spider_of
from socialcrawl.fetch import api
from socialcrawl.fetch.client import with_params
from socialcrawl.plugin.platform import Auth, Failure
from socialcrawl.schema.exchange import Exchange, Status
from socialcrawl.schema.target import Job
from socialcrawl.util import urls
from socialcrawl.util.diagnostics import redacted

MAX_SENDS = 20  # for one job, where middleware retries or redirects


class Downloader(downloader.Downloader):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._spider = spider_of(crawler)
        self._tasks: set[asyncio.Task[Response | Request]] = set()
        # The frontier keeps the pauses, so Scrapy's slots are needed only where someone may be using them.
        self._download_now = self._enqueue_request if self._spider.customised else self.handlers.download_request_async

    def fetch(self, request: Request) -> Deferred[Response | Request]:  # type: ignore[override]
        attempt = attempt_of(request)
        if attempt is None or attempt.request is not request:  # a component's own, perhaps with a copy of our meta
            request.meta.pop(META_KEY, None)
            return super().fetch(request)
        self.active.add(request)
        task = asyncio.get_running_loop().create_task(self._fetch(attempt, request))
        result = Deferred.fromFuture(task)
        self._tasks.add(task)

        def after_engine(_: object) -> None:
            self._tasks.discard(task)
            self.active.discard(request)
            self._spider.check_scheduled(attempt)

        task.add_done_callback(after_engine)
        return result

    def cancel(self) -> None:
        """Cut off the harvest's downloads. Their targets are still in the frontier."""
        for task in self._tasks:
            task.cancel()

    async def _fetch(self, attempt: Attempt, request: Request) -> Response | Request:
        started, earlier = time.time(), attempt.answer
        attempt.sends += 1
        try:
            if attempt.sends > MAX_SENDS:
                raise RuntimeError(f"downloader middleware gave a new request {MAX_SENDS} times in a row")
            result = await self.middleware.download_async(self._send, request)
            if isinstance(result, Request):
                attempt.request = None
                attempt.diverted_by = one_of(names_of(self.middleware, "process_request"))
                result.meta[META_KEY] = attempt
                result.callback, result.errback = request.callback, request.errback
                return result
            answer = attempt.answer
            if answer is None or answer is earlier or not answer.head:  # a middleware gave it
                attempt.failure = None
                answer = attempt.answered(exchange_of(result, _url_of(attempt, request, result), started))
                result = response_of(answer)
            changed = self._spider.customised and differs(result, answer)
            attempt.rewritten = changed and attempt.job.is_web
            if changed and not attempt.job.is_web:  # paging rests on it, so a rebuild needs it too
                attempt.answered(exchange_of(result, answer.url, started))
            result.request = request
            return result
        except (*FAULTS_OF_PLUGINS, asyncio.CancelledError) as error:
            if is_our_cancellation(error):
                raise
            unanswered = attempt.answer is not None and attempt.answer is not earlier and not attempt.answer.head
            # If a middleware's further request is dropped, the reply that led to it stands.
            stands = isinstance(error, IgnoreRequest) and earlier is not None and attempt.answer is earlier
            if not (attempt.failure or (unanswered and status_of(error)) or stands or isinstance(error, _Repeated)):
                attempt.failed(error)
            self._spider.end(attempt)
            raise IgnoreRequest from None

    async def _send(self, request: Request) -> Response:
        """The last step before the download handler."""
        attempt, started = attempt_of(request), time.time()
        if attempt is None:
            raise RuntimeError(f"a downloader middleware took {META_KEY} out of the request's meta")
        if not attempt.may_be_sent_again:
            raise _Repeated
        if attempt.job.reserved and not _asks_the_same(request, attempt.job):
            changers = one_of(names_of(self.middleware, "process_request"))
            raise ValueError(
                f"{changers} changed what a paid call asks for, so its price is not known; it was not sent"
            )
        known = len(attempt.exchanges)
        outgoing = request if attempt.job.is_web else await self._signed(attempt, request)
        try:
            response = await self._download_now(outgoing)
            if not isinstance(response, Response):
                scheme = request.url.partition(":")[0]
                raise TypeError(f"the download handler for {scheme} gave {type(response).__name__}, not a Response")
            received = attempt.answer if len(attempt.exchanges) > known else None
            if response.status >= 300 or (received and received.truncated):
                request.meta["dont_cache"] = True  # the frontier asks again, and must then get the server's answer
            if received and not (self._spider.customised and differs(response, received)):
                return response
            exchange = exchange_of(response, _url_of(attempt, request, response), started)
            if received:  # a subclass of our handler gave another in its place
                return response_of(attempt.answered(exchange))
        except Exception as error:
            if len(attempt.exchanges) > known or isinstance(error, IgnoreRequest):
                raise
            status = status_of(error)
            cause = redacted(repr(error)) if status else attempt.describe(error)
            status = status or Status.FAULT
            exchange = Exchange(request.url, started, time.time() - started, status, cause)
        exchange.sent = True  # by another handler, for all that we know
        return response_of(attempt.answered(exchange))

    async def _download(self, slot: downloader.Slot, request: Request) -> Response:
        try:
            return await super()._download(slot, request)
        except asyncio.CancelledError as error:
            if is_our_cancellation(error):
                raise
            raise Cancelled from error

    async def _signed(self, attempt: Attempt, request: Request) -> Request:
        """A copy with the secrets, which downloader middleware therefore never sees."""
        job, attempt.auth = attempt.job, Auth()
        if urls.origin(as_call(request.url).url) != urls.origin(job.url):  # they are for the platform's host alone
            return request
        platform = self._spider.session.plugins.platforms[job.target.platform]
        try:
            attempt.auth = await api.credentials_for(
                self._spider.client, platform, job.query, request.url, way_of(request)
            )
        except Failure as failure:
            attempt.failure = failure
            attempt.answered(Exchange(request.url, time.time(), cause=str(failure)))
            raise DownloadFailedError(str(failure)) from None
        signed = request.replace(url=with_params(request.url, attempt.auth.params))
        signed.headers.update(attempt.auth.headers)
        return signed


class _Repeated(IgnoreRequest):
    """The reply that the request has had must do."""


def _url_of(attempt: Attempt, request: Request, response: Response) -> str:
    """Another handler may have followed a redirect. But the URL that it gives for an API call may hold a secret."""
    return as_call(response.url if attempt.job.is_web else request.url).url


def _asks_the_same(request: Request, job: Job) -> bool:
    """A gateway may stand in for the platform, under another host and the start of a path."""
    assert job.call is not None
    given, own = urlsplit(request.url), urlsplit(job.url)
    return (
        given.path.endswith(own.path)
        and sorted(parse_qsl(given.query)) == sorted(parse_qsl(own.query))
        and (request.method, request.body) == (job.call.verb, job.call.body or b"")
    )
