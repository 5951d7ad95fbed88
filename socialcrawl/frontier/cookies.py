"""Cookies by RFC 6265. They are kept in the store, so all workers share them and they outlast a stop."""

import re
import time
import zlib
from functools import cache
from http.cookiejar import http2time  # type: ignore[attr-defined]
from typing import Any

from socialcrawl.schema.exchange import Exchange, header_lines
from socialcrawl.schema.tables import COOKIES, Cookie, Cookies
from socialcrawl.store.changes import Changes
from socialcrawl.util import urls

MAX_COOKIES = 50  # of one domain, as in Heritrix; the oldest go first
MAX_COOKIE = 4096
MAX_HEADER = 8000  # servers refuse a longer one


def checksum(header: str) -> int:
    return zlib.crc32(header.encode())


@cache
def _suffixes() -> Any:
    from tldextract import TLDExtract

    return TLDExtract(cache_dir=None, suffix_list_urls=(), include_psl_private_domains=True)  # its own copy of the list


def domains_of(host: str) -> list[str]:
    labels = host.split(".")
    return [host, *(".".join(labels[start:]) for start in range(1, len(labels) - 1))]


def _path_of(url: str) -> str:
    return url[len(urls.origin(url)) :].partition("?")[0]


def read_cookie(line: str, url: str, now: float) -> tuple[str, Cookie] | None:
    """With its domain. None if a browser would ignore it, or it cannot be sent back."""
    pair, *rest = line.split(";")
    name, equals, value = (part.strip() for part in pair.partition("="))
    if not (equals and name and len(pair) <= MAX_COOKIE and pair.isprintable()):
        return None
    given = {key.strip().lower(): text.strip() for key, _, text in (part.partition("=") for part in rest)}
    host, domain = urls.host(url), given.get("domain", "").removeprefix(".").lower()
    if domain and domain != host and not _may_set(host, domain):
        return None
    path = given.get("path", "")
    if not path.startswith("/"):
        path = _path_of(url).rpartition("/")[0] or "/"
    if re.fullmatch(r"-?[0-9]{1,15}", given.get("max-age", "")):
        expires: float | None = now + int(given["max-age"])
    else:
        expires = _date(given.get("expires", ""))
    return domain or host, Cookie(name, value, path, not domain, "secure" in given, expires)


def _may_set(host: str, domain: str) -> bool:
    """Not for another site, a public suffix such as co.uk, or part of an address."""
    return domain in domains_of(host) and not host[-1].isdigit() and bool(_suffixes()(domain).domain)


def _date(text: str) -> float | None:
    try:
        moment: float | None = http2time(text)
    except (ValueError, OverflowError):
        return None
    return moment


class CookieJar:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._of_host: dict[str, list[Cookie]] = {}

    def _of(self, domain: str) -> list[Cookie]:
        stored = self._changes.get(COOKIES, domain)
        return stored.cookies if stored and stored.harvest == self._changes.harvest_id else []

    def of_host(self, host: str) -> list[tuple[str, Cookie]]:
        """Each with its domain."""
        self._changes.fetch(COOKIES, domains := domains_of(host))
        return [
            (domain, each) for domain in domains for each in self._of(domain) if domain == host or not each.host_only
        ]

    def header(self, url: str) -> str:
        host = urls.host(url)
        if host not in self._of_host:
            found = (cookie for _, cookie in self.of_host(host))
            self._of_host[host] = sorted(found, key=lambda cookie: -len(cookie.path))
        if not self._of_host[host]:
            return ""
        path, now = _path_of(url), time.time()
        pairs = [
            f"{cookie.name}={cookie.value}"
            for cookie in self._of_host[host]
            if (path == cookie.path or path.startswith(cookie.path.removesuffix("/") + "/"))
            and (url.startswith("https:") or not cookie.secure)
            and (cookie.expires is None or cookie.expires > now)
        ]
        while len(header := "; ".join(pairs)) > MAX_HEADER:
            del pairs[0]
        return header

    def take(self, exchange: Exchange) -> None:
        if "set-cookie" not in exchange.headers:
            return
        self._of_host.clear()
        lines = (value for name, value in header_lines(exchange.head) if name.lower() == b"set-cookie")
        for line in lines:
            if found := read_cookie(line.decode(errors="surrogateescape"), exchange.url, exchange.ended):
                domain, new = found
                cookies = {(cookie.name, cookie.path): cookie for cookie in (*self._of(domain), new)}
                self._changes.put(
                    COOKIES, Cookies(domain, self._changes.harvest_id, [*cookies.values()][-MAX_COOKIES:])
                )
