"""One job on its way through Scrapy. However that goes, it ends in one capture, which gives the lease back."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from traceback import walk_tb
from types import NoneType

from msgspec.structs import replace
from scrapy import Request
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.middleware import MiddlewareManager
from scrapy.spidermiddlewares.httperror import HttpError

from socialcrawl.catalog.extract import extract
from socialcrawl.config.guard import Faults
from socialcrawl.config.plugins import Plugins
from socialcrawl.engine.review import Review
from socialcrawl.fetch import api
from socialcrawl.plugin.platform import Auth, Failure
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.exchange import Exchange, Status
from socialcrawl.schema.target import Job, PageTarget, RobotsTarget
from socialcrawl.util.diagnostics import redacted

META_KEY = "socialcrawl_attempt"
_NOT_COMPONENTS = (
    "scrapy.core.",
    "scrapy.middleware",
    "scrapy.utils.",
    "scrapy.signalmanager",
    "scrapy.crawler",
    "scrapy.addons",
    "twisted.",
    "asyncio.",
    "socialcrawl.",
)
_HARMLESS = (
    "socialcrawl.",
    *(f"scrapy.downloadermiddlewares.{name}" for name in ("stats", "useragent", "defaultheaders", "downloadtimeout")),
)
# The attempt whose response is being scraped. Pipelines are not told which response an item came from.
scraping: ContextVar["Attempt | None"] = ContextVar("scraping", default=None)


class Cancelled(Exception):
    """Stands in for a CancelledError, after which Scrapy would wait for the response for ever."""


def _unwrapped(error: BaseException) -> BaseException:
    return (error.__cause__ or error) if isinstance(error, Cancelled) else error


def attempt_of(request: Request | None) -> "Attempt | None":
    return request.meta.get(META_KEY) if request else None


def raised_by(error: BaseException) -> tuple[str, str]:
    """The class and the method of the component that raised."""
    for frame, _ in walk_tb(_unwrapped(error).__traceback__):
        owner = frame.f_locals.get("cls") or type(frame.f_locals.get("self"))
        module = frame.f_globals.get("__name__", "")
        if (
            isinstance(owner, type)
            and owner is not NoneType
            and not module.startswith(_NOT_COMPONENTS)
            and module != "scrapy.pipelines"
        ):
            return owner.__name__, frame.f_code.co_name
    return "Scrapy", "the engine"


def describe_fault(faults: Faults, error: BaseException, subject: str = "") -> str:
    component, method = raised_by(error)
    who = "a Scrapy component" if component == "Scrapy" else f"the Scrapy component {component}"
    return faults.describe(who, method, _unwrapped(error), subject)


def names_of(manager: MiddlewareManager, method: str) -> list[str]:
    """Of the operator's components that have the method, for when Scrapy does not say which one acted."""
    own = (type(each) for each in manager.middlewares if hasattr(each, method))
    return [kind.__name__ for kind in own if not kind.__module__.startswith(_HARMLESS)]


def one_of(names: list[str]) -> str:
    return " or ".join(dict.fromkeys(names)) or "Scrapy"


def refusal_by(error: DropItem | IgnoreRequest, what: str) -> Verdict:
    return Verdict(False, redacted(str(error))[:300] or f"it dropped the {what}", raised_by(error)[0])


class Attempt:
    def __init__(self, plugins: Plugins, job: Job, on_end: Callable[["Attempt", Capture], None]) -> None:
        self.job = job
        self.request: Request | None = None  # that the scheduler took; None while one is on its way there
        self.sends = 0
        self.auth = Auth()
        self.exchanges: list[Exchange] = []  # all that was sent, or given in its place
        self.answer: Exchange | None = None  # the one behind the response
        self.rewritten = False  # a downloader middleware changed that response
        self.diverted_by = "Scrapy"  # the middleware that may have sent the request elsewhere
        self.failure: Failure | None = None  # of the login
        self.refusal: Verdict | None = None
        self.review: Review | None = None
        self.unfinished = False  # a stop came before its items were through
        self.ended = False
        self._plugins = plugins
        self._on_end = on_end
        self._fault = ""
        self._capture: Capture | None = None

    def answered(self, exchange: Exchange) -> Exchange:
        if not self.job.is_web:
            api.redact(exchange, self._plugins.platforms[self.job.target.platform])
        if not any(exchange is known for known in self.exchanges):
            self.exchanges.append(exchange)
        self.answer = exchange
        return exchange

    @property
    def may_be_sent_again(self) -> bool:
        """Money and quota were taken for one reply, and only the frontier keeps a server's waits."""
        sent = [each for each in self.exchanges if each.sent]
        if not sent:
            return True
        if sent[-1].status == 429 or "retry-after" in sent[-1].headers:
            return False
        if not self.job.is_web and self._plugins.platforms[self.job.target.platform].quotas:
            return False
        return not (self.job.reserved and any(each.status < 300 for each in sent))

    def received(self, segment: Capture) -> None:
        """A stream's messages, which no request of Scrapy's asked for."""
        self.exchanges, self.answer, self._capture = [segment.exchange], segment.exchange, segment

    def capture(self) -> Capture:
        """Of the answer."""
        assert self.answer is not None
        if self._capture is None:
            self._capture = extract(self._plugins, self._job_for(self.answer), self.answer, self.failure)
        return self._capture

    def failed(self, error: BaseException) -> None:
        """A component raised. Whatever has been received is archived all the same, unless it was dropped."""
        if isinstance(
            error, HttpError
        ):  # it only keeps redirects and errors from the spider, and they are the frontier's
            return
        if isinstance(error, IgnoreRequest):
            self.refusal = refusal_by(error, "request")
            return
        component, method = raised_by(error)
        self._fault = self.describe(error)
        if self.answer and self.answer.status > 0:
            self.answer.notes.append(f"err=component:{component}")
            self._plugins.faults.pass_over(component, method, self._fault)

    def describe(self, error: BaseException) -> str:
        return describe_fault(self._plugins.faults, error, self.job.url)

    def end(self) -> None:
        if not self.ended:
            self.ended = True
            self._on_end(self, self._outcome())
            # It and its request hold each other, so the bodies would stay until the next collection of cycles.
            self.exchanges, self.answer, self._capture, self.review = [], None, None, None

    def _outcome(self) -> Capture:
        captures = [self.capture() if each is self.answer else self._other(each) for each in self.exchanges]
        own = next((capture for capture in captures if capture.job is self.job), None)
        others = [capture for capture in captures if capture is not own]
        if own and own.exchange.head and isinstance(self.job.target, RobotsTarget):
            self.refusal = None  # it is the frontier's, and a filter for pages must not lock a site
        if self.answer and self.answer.has_failed:
            self.refusal = None  # what was dropped is the error, and what was asked for is still missing
        if self.refusal:
            own, others = own or self._unfetched(Status.OUT_OF_SCOPE, ""), []
            own.refusal, own.retry = self.refusal, False
        elif own is None and self.answer:
            own = self._unfetched(Status.OUT_OF_SCOPE, "")
            own.refusal = Verdict(False, f"{self.answer.url} was fetched in its place", self.diverted_by)
        elif own is None:
            own = self._unfetched(Status.FAULT, self._fault or "Scrapy gave no response")
        if self.job.reserved and any(each is not own.exchange for each in self.exchanges):
            # What was billed counts, whatever a component gave in its place.
            own.cost = sum(extract(self._plugins, self.job, each).cost for each in self.exchanges if each.sent)
        if self.unfinished:  # it is archived and paid for, and its target stays in the frontier
            return Capture(replace(own.job, role="aside"), own.exchange, cost=own.cost, retry=True)
        own.others = others
        return own

    def _unfetched(self, status: Status, cause: str) -> Capture:
        return extract(self._plugins, self.job, Exchange(self.job.url, time.time(), status=status, cause=cause))

    def _other(self, exchange: Exchange) -> Capture:
        job = self._job_for(exchange)
        return Capture(job, exchange) if job.role == "aside" else extract(self._plugins, job, exchange)

    def _job_for(self, exchange: Exchange) -> Job:
        """The last exchange for the job's own URL decides its outcome. Those for other pages get targets of their own."""
        job, target = self.job, self.job.target
        aside = Job(job.targets, exchange.url, role="aside")
        if not isinstance(target, PageTarget):
            return job if exchange is (self.answer or self.exchanges[-1]) else aside
        if (exchange.posted or exchange.is_aside) and exchange is not self.answer:
            return aside
        same_url = [
            each
            for each in self.exchanges
            if each.url == exchange.url and (each is exchange or not (each.posted or each.is_aside))
        ]
        deciding = self.answer if self.answer and self.answer.url == exchange.url else same_url[-1]
        if exchange is not deciding:
            return aside
        if exchange.url == job.url:
            return job
        earlier = self.exchanges[: [each is exchange for each in self.exchanges].index(True)]
        before = next((each for each in earlier if each.redirect == exchange.url), None)
        source = before and self._job_for(before).target
        if before and isinstance(source, PageTarget):  # a middleware followed a redirect
            other = replace(
                source, url=exchange.url, trail=source.trail.step("R", before.url), tries=0, redirected=True
            )
        elif exchange is self.answer:  # or sent the request elsewhere
            other = replace(target, url=exchange.url, trail=target.trail.step("R", job.url), tries=0)
        elif exchange.url.endswith("/robots.txt"):
            return aside
        else:
            other = PageTarget(exchange.url, target.trail.step("E", job.url))
        return Job([other], exchange.url, role="companion")
