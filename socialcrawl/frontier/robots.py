"""robots.txt by RFC 9309, and the pause between fetches from one host."""

import time
from functools import lru_cache

from protego import Protego

from socialcrawl.config.plugins import Plugins
from socialcrawl.config.settings import Politeness, Settings
from socialcrawl.fetch.client import PRODUCT
from socialcrawl.plugin.reply import Reply
from socialcrawl.schema.tables import Robots
from socialcrawl.util import urls

MAX_BYTES = 512 << 10
MAX_REDIRECTS = 5
MAX_CRAWL_DELAY = 300
LIFETIME = 24 * 3600
FAILURE_LIFETIME = 900
SHORTENERS = ("bit.ly", "buff.ly", "dlvr.it", "fb.me", "goo.gl", "ift.tt", "is.gd", "lnkd.in", "ow.ly", "tinyurl.com")


@lru_cache(maxsize=1024)
def _rules(text: str) -> Protego:
    return Protego.parse(text)


def is_fresh(rules: Robots | None, harvest: str) -> bool:
    return rules is not None and rules.harvest == harvest and rules.expires > time.time()


def text_of(reply: Reply) -> str:
    """A robots.txt that is not there forbids nothing."""
    return reply.body[:MAX_BYTES].decode("utf-8-sig", "replace") if reply.status < 300 else ""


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
