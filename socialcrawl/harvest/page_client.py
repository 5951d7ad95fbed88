"""The client that fetchers are given. What the frontier has checked for a page, this checks for all other URLs."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from msgspec.structs import replace

from socialcrawl.config.guard import PluginFault
from socialcrawl.config.guarded_platform import as_call
from socialcrawl.fetch.client import Client, Way
from socialcrawl.frontier import robots
from socialcrawl.frontier.cookies import CookieJar
from socialcrawl.frontier.frontier import url_verdict
from socialcrawl.harvest.feeder import Feeder
from socialcrawl.harvest.session import DISK_FULL, Session
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.fetcher import Fetcher
from socialcrawl.plugin.platform import Auth, Temporary, Unavailable
from socialcrawl.plugin.reply import Reply
from socialcrawl.schema.exchange import Exchange
from socialcrawl.schema.tables import ROBOTS, Cookie, Robots
from socialcrawl.schema.target import Job
from socialcrawl.store.changes import Changes
from socialcrawl.util import urls
from socialcrawl.warc.post_queries import post_query

MAX_REQUESTS = 1000  # for one page
MAX_AT_ONCE = 6  # to one host, as in browsers
_MAX_ROBOTS = 1000  # that a worker keeps for hosts which the frontier has not asked


class PageFetcher:
    """A worker's way to the web."""

    def __init__(self, feeder: Feeder, client: Client) -> None:
        self.feeder = feeder
        self.client = client
        self.session = feeder.committer.session
        self.robots: dict[str, Robots] = {}  # by origin
        self.slots: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()  # by host

    async def fetch(self, page: "PageClient", call: Call) -> Exchange:
        """Gives the exchange for the URL of `call`. Raises Unavailable if that is forbidden, or PluginFault."""
        plugins = self.session.plugins
        chosen = (
            f
            for f in plugins.fetchers
            if f.call_or(False, "matches", lambda p: bool(p.matches(call.url)), (), call.url)
        )
        fetcher = next(chosen, None)
        if fetcher is None:
            raise PluginFault("no fetcher of the collection takes this URL")
        before = len(page.exchanges)

        async def run(plugin: Fetcher) -> Exchange:
            # No single fetch may take longer than max_seconds, so a fetcher that does has hung.
            async with asyncio.timeout(2 * plugins.settings.network.max_seconds + 60):
                exchanges = [page.exchange_of(reply) for reply in await plugin.fetch(call, page)]
            for exchange in exchanges:
                if exchange.url == call.url:
                    return exchange
            raise LookupError("it gave no reply with the page's own URL")

        try:
            return await fetcher.call_async("fetch", run, (Temporary, Unavailable))
        except (Temporary, Unavailable, PluginFault) as failure:
            own = [exchange for exchange in page.exchanges[before:] if exchange.url == call.url]
            if not own:
                raise
            if own[-1].status > 0:  # the page keeps its plain capture
                plugins.faults.pass_over(
                    fetcher.name, "fetch", f"the {fetcher.name} fetcher gave up on {call.url}: {failure}"
                )
                own[-1].notes.append(f"err=fetcher:{fetcher.name}")
            return own[-1]


class PageClient:
    """Implements `socialcrawl.plugin.FetchClient`, for one page."""

    def __init__(self, fetcher: PageFetcher, job: Job, exchanges: list[Exchange], way: Way, auth: Auth | None) -> None:
        """`auth` goes only to the page's own origin. All that is sent or given is added to `exchanges`."""
        self.exchanges = exchanges
        self._fetcher = fetcher
        self._job = job
        self._way = way
        self._auth = auth
        self._started, self._count = time.time(), len(exchanges)
        self._asking_robots = asyncio.Lock()

    async def send(self, call: Call | str) -> Reply:
        return (await self.checked_exchange(call)).reply()

    async def checked_exchange(self, call: Call | str, is_data: bool = False) -> Exchange:
        """What `is_data` cannot be had without the script that asks for it, so its failure is the page's."""
        if not (isinstance(call, Call) and call.url == self._job.url and not call.headers and not call.method):
            call = as_call(call)
        if call.url != self._job.url:
            call = replace(call, url=urls.clean(call.url) or call.url)
            await self._check(call.url)
        exchange = await self.exchange(call)
        exchange.is_aside = is_data and exchange.has_failed
        if exchange.status <= 0:
            raise Temporary(exchange.cause)
        return exchange

    async def cookies(self) -> list[tuple[str, Cookie]]:
        """Those that the page's host has in this harvest, each with its domain."""
        session = self._fetcher.session

        def read() -> list[tuple[str, Cookie]]:
            return CookieJar(Changes(session.store, session.harvest)).of_host(urls.host(self._job.url))

        return await self._fetcher.feeder.on_store_thread(lambda: session.retry_until_writable(read))

    def exchange_of(self, reply: Reply) -> Exchange:
        for exchange in reversed(self.exchanges):
            if exchange.cached_reply is reply:
                return exchange
        url = as_call(reply.url).url
        self.check_scope(url)
        made = Exchange.without_wire_bytes(
            url, self._started, reply.status, reply.headers.items(), bytes(memoryview(reply.payload))
        )
        self.exchanges.append(made)
        return made

    async def exchange(self, call: Call) -> Exchange:
        if self._count >= MAX_REQUESTS:
            raise Unavailable(f"more than {MAX_REQUESTS:,} requests for one page")
        auth = self._auth if self._auth and urls.origin(call.url) == urls.origin(self._job.url) else None
        self._count += 1
        async with self._fetcher.slots.setdefault(urls.host(call.url), asyncio.Semaphore(MAX_AT_ONCE)):
            exchange = await fetch_with_room(
                self._fetcher.session, lambda: self._fetcher.client.fetch(call, auth, self._way)
            )
        exchange.posted = post_query(call)
        self.exchanges.append(exchange)
        return exchange

    def check_scope(self, url: str) -> None:
        session = self._fetcher.session
        verdict = url_verdict(session.plugins, session.opened.withdrawals, url, self._job.target.trail.hops + "E")
        if url != self._job.url and not verdict.accepted:
            raise Unavailable(f"{url} is {verdict}")

    async def _check(self, url: str) -> None:
        self.check_scope(url)
        if robots.obeys(self._fetcher.session.plugins.settings.politeness, urls.host(url)):
            async with self._asking_robots:
                rules = await self._robots(urls.origin(url))
            if rules.status:
                raise Temporary(f"{url}: {rules.cause}")
            if not robots.allows(rules.text, url, self._fetcher.session.plugins.settings):
                raise Unavailable(f"robots.txt forbids {url}")

    async def _robots(self, origin: str) -> Robots:
        fetcher, session = self._fetcher, self._fetcher.session
        rules = fetcher.robots.get(origin)
        if not robots.is_fresh(rules, session.harvest):
            rules = await fetcher.feeder.on_store_thread(
                lambda: session.retry_until_writable(lambda: session.store.get(ROBOTS, origin))
            )
        if rules is None or not robots.is_fresh(rules, session.harvest):
            rules = await self._fetch_robots(origin)
        if len(fetcher.robots) >= _MAX_ROBOTS:
            fetcher.robots.clear()
        fetcher.robots[origin] = rules
        return rules

    async def _fetch_robots(self, origin: str) -> Robots:
        session, redirects = self._fetcher.session, 0
        exchange = await self.exchange(Call(f"{origin}/robots.txt"))
        while url := robots.onward(session.plugins, exchange, redirects):
            exchange, redirects = await self.exchange(Call(url)), redirects + 1
        return robots.read(origin, session.harvest, exchange, redirects)


async def fetch_with_room(session: Session, fetch: Callable[[], Awaitable[Exchange]]) -> Exchange:
    """A large body is spooled to disk, which may be full."""
    while True:
        try:
            return await fetch()
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise
            session.say("Paused: no room on disk for a large file; trying again in 30 s")
            await asyncio.sleep(30)
