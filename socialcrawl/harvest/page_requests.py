"""Answers the requests of a page in the browser, through the client that archives them."""

import re
from collections import OrderedDict
from typing import NamedTuple

from socialcrawl.browser.messages import PAGE, Answer, Request
from socialcrawl.harvest.page_client import PageClient
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.model import Link
from socialcrawl.plugin.platform import Temporary, Unavailable
from socialcrawl.schema.exchange import Exchange
from socialcrawl.schema.rendering import DATA, POSTED
from socialcrawl.util import urls
from socialcrawl.warc.post_queries import lookup_url

_METHODS = ("GET", "HEAD", "OPTIONS", "POST")  # the others are meant to change something
_NOT_SENT = ("Ping", "CSPViolationReport", "EventSource")  # they report on the visit, or never end
_SHARED = ("Script", "Stylesheet", "Font", "Image")
_DATA = ("XHR", "Fetch", "Document")
_JSONP = re.compile(r"(?i)[?&](?:callback|jsonp|cb)=[a-z_$]")
# The client says who we are, and what is archived must be whole.
_OUR_HEADERS = ("user-agent", "accept-encoding", "host", "connection", "range", "if-", "sec-ch-")
_MAX_SHARED, _MAX_ONE = 64 << 20, 16 << 20


def is_sent(request: Request) -> bool:
    return request.kind not in _NOT_SENT and request.method in _METHODS


def call_for(url: str, request: Request) -> Call:
    headers = {name: value for name, value in request.headers.items() if not name.lower().startswith(_OUR_HEADERS)}
    return Call(url, request.body, request.method, headers)


class SharedFiles:
    """The bundles, styles, fonts and pictures that a worker's pages have lately had."""

    def __init__(self) -> None:
        self._answers: OrderedDict[str, Answer] = OrderedDict()
        self._size = 0

    def get(self, url: str) -> Answer | None:
        if url in self._answers:
            self._answers.move_to_end(url)
        return self._answers.get(url)

    def keep(self, url: str, answer: Answer) -> None:
        if len(answer.body) <= _MAX_ONE and url not in self._answers:
            headers = [(name, value) for name, value in answer.headers if name.lower() != "set-cookie"]
            self._answers[url] = answer._replace(headers=headers)
            self._size += _weight(answer)
        while self._size > _MAX_SHARED:
            self._size -= _weight(self._answers.popitem(last=False)[1])


def _weight(answer: Answer) -> int:
    return len(answer.body) + 4096


class Lack(NamedTuple):
    """A script or data that the page did not get."""

    problem: str
    is_own: bool  # of the page's own site
    is_data: bool
    is_refusal: bool  # the server has given its answer, as to a reader who is not logged in


class PageRequests:
    def __init__(self, client: PageClient, page: Exchange, shared: SharedFiles) -> None:
        self._client, self._page, self._shared = client, page, shared
        # Each is also given to the frontier, which fetches those that have not been archived by then.
        self.links: dict[str, Link] = {}
        self.lacks: dict[str, Lack] = {}  # by URL
        self.has_data = False

    async def serve(self, request: Request) -> Answer | None:
        if request.kind == PAGE:
            return Answer.of(self._page)
        url = urls.clean(request.url)
        if url is None or not is_sent(request):
            return None
        is_data = request.kind in _DATA or (request.kind == "Script" and bool(_JSONP.search(url)))
        link = Link(url, "E", DATA if is_data else "browser")
        if not is_data:
            self.links[url] = link
        if request.kind == "Media":  # it may be very large, and the page need not wait for it
            return None
        self._note(url, request, is_data, "no reply in time")
        try:
            answer = await self._fetch(url, request, is_data)
        except (Temporary, Unavailable, ValueError) as error:
            self._note(url, request, is_data, str(error))
            if isinstance(error, Unavailable) and request.method == "GET":  # the frontier records by which rule
                self.links[url] = link
            return None
        self._note(url, request, is_data, f"HTTP {answer.status}" * (answer.status >= 400), answer.status)
        if is_data and answer.status < 400:
            self.has_data = True
            self.links.update({url: link} if request.method == "GET" else {})
        return answer

    def _note(self, url: str, request: Request, is_data: bool, problem: str, status: int = 0) -> None:
        self.lacks.pop(url, None)
        if problem and (is_data or request.kind == "Script"):
            is_own = urls.within(urls.site(url), urls.site(self._page.url))
            is_refusal = 400 <= status < 500 and status not in (408, 429)
            self.lacks[url] = Lack(problem if url in problem else f"{url}: {problem}", is_own, is_data, is_refusal)

    async def _fetch(self, url: str, request: Request, is_data: bool) -> Answer:
        is_shared = request.method == "GET" and request.kind in _SHARED and not is_data
        if is_shared and (answer := self._shared.get(url)):
            self._client.check_scope(url)
            return answer
        exchange = await self._client.checked_exchange(call_for(url, request), is_data)
        if exchange.posted:
            posted = lookup_url(url, exchange.posted)
            self.links[posted] = Link(posted, POSTED, DATA)
        if exchange.truncated:
            raise Temporary(exchange.problem)
        answer = Answer.of(exchange)
        exchange.cached_reply = None
        if is_shared and answer.status == 200 and "origin" not in exchange.headers.get("vary", "").lower():
            self._shared.keep(url, answer)
        return answer
