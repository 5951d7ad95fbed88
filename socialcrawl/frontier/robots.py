"""robots.txt by RFC 9309, and the pause between fetches from one host."""

import re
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
# With the misspellings that Protego takes.
_AGENT_LINE = re.compile(r"(?i)\s*+user(?:-|\s*+)agent(?:\s*+:|\s)\s*+(\*(?![^\s#])|[\w.-]*+)")
_ADDRESS = re.compile(r"(?<![^\s;(])(?:\+|https?:|www\.|[^\s;()@]*+@)[^\s;()]*+")
_COMPATIBLE = re.compile(r"compatible[;,] *+([\w.-]++)")
_COMMENT = re.compile(r"\([^)]*+\)?")
_PRODUCT = re.compile(r"(?<![^\s;(])([a-z][\w.-]*+)(/?)")
_BROWSERS = "mozilla applewebkit gecko chrome chromium safari firefox version mobile edg opr msie trident like".split()


@lru_cache(maxsize=16)
def product_token(user_agent: str) -> str:
    """The crawler's name in a User-Agent, in lower case. A browser's names are only there for show."""
    text = _ADDRESS.sub("", user_agent.lower())
    outside_comments = (name for name, _ in _PRODUCT.findall(_COMMENT.sub(" ", text)))
    with_version = (name for name, slash in _PRODUCT.findall(text) if slash)
    names = (*_COMPATIBLE.findall(text), *outside_comments, *with_version)
    return next((name for name in names if name not in _BROWSERS), PRODUCT)


@lru_cache(maxsize=1024)
def _rules(text: str, user_agent: str) -> Protego:
    """Protego takes any name that ours starts with, so it is told which groups are ours (RFC 9309, 2.2.1)."""
    names = {product_token(user_agent): PRODUCT, "*": "*"}

    def renamed(line: str) -> str:
        match = _AGENT_LINE.match(line)
        return f"User-agent: {names.get(match[1].lower(), 'other')}" if match else line

    return Protego.parse("\n".join(map(renamed, text.splitlines())))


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
    reply = exchange.reply()
    if status < 300 and reply.unreadable and not reply.body:
        return unobtainable(origin, harvest, Status.NO_ROBOTS, f"robots.txt: {reply.unreadable}")
    text = reply.body[:MAX_BYTES].decode("utf-8-sig", "replace") if status < 300 else ""
    return Robots(origin, harvest, time.time() + LIFETIME, text)


def allows(text: str, url: str, settings: Settings) -> bool:
    return not text or _rules(text, settings.network.user_agent).can_fetch(url, PRODUCT)


def crawl_delay(text: str, settings: Settings) -> float:
    return min(_rules(text, settings.network.user_agent).crawl_delay(PRODUCT) or 0, MAX_CRAWL_DELAY)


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
