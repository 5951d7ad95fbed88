"""Turns the frontier's jobs into Scrapy's requests."""

from typing import Any

from scrapy import Request

from socialcrawl.engine.attempt import META_KEY, Attempt
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.target import WEB, Job, Trail
from socialcrawl.util import urls

_OWN_META = frozenset((META_KEY, "platform", "kind", "seed", "hops", "verbatim_url", "dont_cache"))


def meta_for(ref: Ref, trail: Trail) -> dict[str, Any]:
    return {
        "platform": ref.platform,
        "kind": ref.kind,
        "seed": str(trail.seed),
        "hops": trail.hops,
        "verbatim_url": True,
        "dont_cache": ref.platform != WEB,  # an old reply would pass for a list with nothing new
    }


class Additions:
    """The headers, cookies and meta of the requests that components gave, kept until the frontier finds those due.

    They may hold secrets and any object, so they are not stored.
    """

    def __init__(self) -> None:
        self._given: dict[str, Request] = {}  # by URL, or by the seed on a platform

    def keep(self, key: str, request: Request) -> None:
        if request.headers or request.cookies or not _OWN_META.issuperset(request.meta):
            self._given.setdefault(key, request)

    def of(self, job: Job) -> Request | None:
        if not self._given or not (job.is_web or job.target.is_seed):
            return None
        return self._given.get(job.url if job.is_web else str(job.target.trail.seed))

    def fetched(self, capture: Capture) -> None:
        """They follow a redirect within the origin."""
        url = capture.job.url
        if self._given and not capture.retry and (request := self._given.pop(url, None)):
            for link in capture.links:
                if link.hop == "R" and urls.origin(link.url) == urls.origin(url):
                    self.keep(link.url, request)


def request_for(attempt: Attempt, given: Request | None) -> Request:
    job, call = attempt.job, attempt.job.call or Call(attempt.job.url)
    meta = meta_for(job.target.ref, job.target.trail) | {META_KEY: attempt}
    if given is None:
        return Request(job.url, None, call.verb, call.headers, call.body, meta=meta, dont_filter=True)
    request = given.replace(url=job.url, method=call.verb, body=call.body, meta=given.meta | meta, dont_filter=True)
    own = request.headers.get("Cookie")
    request.headers.update(call.headers)
    if own:
        request.headers["Cookie"] = own
    elif request.cookies:
        pairs = (
            request.cookies.items()
            if isinstance(request.cookies, dict)
            else ((c["name"], c["value"]) for c in request.cookies)
        )
        request.headers["Cookie"] = "; ".join(f"{_text(name)}={_text(value)}" for name, value in pairs)
    request.cb_kwargs.clear()
    return request


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
