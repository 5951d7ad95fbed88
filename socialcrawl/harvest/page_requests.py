"""Answers the requests of a page in the browser, through the client that archives them."""

from collections import OrderedDict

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
_NEEDED = ("Script", "XHR", "Fetch", "Document")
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


class PageRequests:
    def __init__(self, client: PageClient, page: Exchange, shared: SharedFiles) -> None:
        self._client, self._page, self._shared = client, page, shared
        # Each is also given to the frontier, which fetches those that have not been archived by then.
        self.links: dict[str, Link] = {}
        self.lacked = ""  # the first thing of its own site that its scripts could not get

    async def serve(self, request: Request) -> Answer | None:
        if request.kind == PAGE:
            return Answer.of(self._page)
        url = urls.clean(request.url)
        if url is None or not is_sent(request):
            return None
        if request.method == "GET":
            self.links[url] = Link(url, "E", DATA if request.kind in ("XHR", "Fetch", "Document") else "browser")
        if request.kind == "Media":  # it may be very large, and the page need not wait for it
            return None
        try:
            answer = await self._fetch(url, request)
            problem = f"HTTP {answer.status}" if answer.status >= 500 or answer.status == 429 else ""
        except (Temporary, Unavailable, ValueError) as error:
            answer, problem = None, str(error)
        if problem and request.kind in _NEEDED and urls.site(url) == urls.site(self._page.url):
            self.lacked = self.lacked or (problem if url in problem else f"{url}: {problem}")
        return answer

    async def _fetch(self, url: str, request: Request) -> Answer:
        is_shared = request.method == "GET" and request.kind in _SHARED
        if is_shared and (answer := self._shared.get(url)):
            self._client.check_scope(url)
            return answer
        exchange = await self._client.checked_exchange(call_for(url, request))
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
