"""robots.txt by RFC 9309, and the pause between fetches from one host."""

import time
from functools import lru_cache

from protego import Protego

from socialcrawl.config.plugins import Plugins
from socialcrawl.config.settings import Politeness, Settings
from socialcrawl.fetch.client import PRODUCT
from socialcrawl.schema.exchange import Exchange, Status
from socialcrawl.schema.tables import Robots
from socialcrawl.util import urls

MAX_BYTES = 512 << 10
MAX_REDIRECTS = 5
MAX_CRAWL_DELAY = 300
LIFETIME = 24 * 3600
FAILURE_LIFETIME = 900
# What a host's pages get when its robots.txt fails so, in place of NO_ROBOTS.
_WITHOUT_ROBOTS: dict[int, Status] = {
    Status.DNS: Status.NO_DOMAIN,
    Status.BLOCKED: Status.BLOCKED,
    Status.FAULT: Status.FAULT,
}
SHORTENERS = ("bit.ly", "buff.ly", "dlvr.it", "fb.me", "goo.gl", "ift.tt", "is.gd", "lnkd.in", "ow.ly", "tinyurl.com")


@lru_cache(maxsize=1024)
def _rules(text: str) -> Protego:
    return Protego.parse(text)


def is_fresh(rules: Robots | None, harvest: str) -> bool:
    return rules is not None and rules.harvest == harvest and rules.expires > time.time()


def onward(plugins: Plugins, exchange: Exchange, redirects: int) -> str | None:
    """Where the request for robots.txt goes next."""
    url = (exchange.redirect or "").partition("#")[0]
    return url if url and redirects < MAX_REDIRECTS and plugins.rules.url(url, "").accepted else None


def unobtainable(origin: str, harvest: str, status: Status, cause: str) -> Robots:
    """A robots.txt that cannot be had is no permission (RFC 9309, 2.3.1.4)."""
    return Robots(origin, harvest, time.time() + FAILURE_LIFETIME, "", int(status), cause)


def read(origin: str, harvest: str, exchange: Exchange, redirects: int) -> Robots:
    """From the last exchange. A robots.txt that is not there forbids nothing."""
    status = exchange.status
    if status <= 0 or status >= 500 or exchange.may_pass:
        given = (not redirects and _WITHOUT_ROBOTS.get(status)) or Status.NO_ROBOTS
        return unobtainable(
            origin, harvest, given, exchange.problem if status < 0 else f"robots.txt: {exchange.problem}"
        )
    text = exchange.reply().body[:MAX_BYTES].decode("utf-8-sig", "replace") if status < 300 else ""
    return Robots(origin, harvest, time.time() + LIFETIME, text)


def _agent(settings: Settings) -> str:
    return settings.network.user_agent or PRODUCT


def allows(text: str, url: str, settings: Settings) -> bool:
    return not text or _rules(text).can_fetch(url, _agent(settings))


def crawl_delay(text: str, settings: Settings) -> float:
    return min(_rules(text).crawl_delay(_agent(settings)) or 0, MAX_CRAWL_DELAY)


def obeys(politeness: Politeness, host: str) -> bool:
    if politeness.robots == "obey":
        return not any(urls.within(host, domain) for domain in politeness.ignore_robots_on)
    return any(urls.within(host, domain) for domain in politeness.obey_robots_on)


class Pauses:
    def __init__(self, plugins: Plugins) -> None:
        self._politeness = plugins.settings.politeness
        hosts = [*SHORTENERS, *self._politeness.quick_hosts]
        hosts += [host for platform in plugins.platforms.values() for host in platform.quick_hosts]
        self._quick = tuple(f".{host}" for host in hosts)

    def after(self, host: str, duration: float) -> float:
        """Heritrix's pause after a fetch that took `duration` seconds."""
        politeness = self._politeness
        pause = min(max(politeness.delay_factor * duration, politeness.min_delay), politeness.max_delay)
        return min(pause, politeness.quick_delay) if pause and f".{host}".endswith(self._quick) else pause
