"""Rules that look at a URL alone, with Heritrix's meaning."""

import re
from bisect import bisect
from collections.abc import Iterable
from typing import Any

from socialcrawl import urls
from socialcrawl.rules.base import Rule, Verdict, reject
from socialcrawl.settings import Scope

MAX_SEGMENTS = 20
_REPEATED = re.compile(r"((?:/[^/]+){1,6})\1\1(?=/|$)")


class Prefixes:
    """A set of SURT prefixes."""

    def __init__(self, prefixes: Iterable[str]) -> None:
        self._sorted: list[str] = []
        for prefix in sorted(filter(None, map(urls.surt_prefix, prefixes))):
            # With no prefix inside another, only a URL's neighbour in sort order can match it.
            if not self._sorted or not prefix.startswith(self._sorted[-1]):
                self._sorted.append(prefix)

    def __bool__(self) -> bool:
        return bool(self._sorted)

    def match(self, url: str) -> str | None:
        if not self._sorted:
            return None
        surt = urls.scope_surt(url)
        before = bisect(self._sorted, surt)
        return self._sorted[before - 1] if before and surt.startswith(self._sorted[before - 1]) else None


class Traps(Rule):
    name = "traps"
    order = 900

    def url(self, url: str, hops: str) -> Verdict | None:
        if not hops:
            return None
        path = url.partition("?")[0][url.index("/", 8) :]
        segments = path.count("/")
        if segments > MAX_SEGMENTS:
            return reject(f"more than {MAX_SEGMENTS} path segments")
        # /2011/1/1/1 is a date, not a trap: repeated digits need one more round.
        repeated = _REPEATED.search(path) if segments > 2 else None
        if repeated and (not repeated[1][1:].isdigit() or repeated[1] * 4 in path):
            return reject(f"the path repeats {repeated[1]}")
        if self.scope.max_hops is not None and len(hops) > self.scope.max_hops:
            return reject(f"more than scope.max_hops = {self.scope.max_hops} hops from the seed")
        return None


class Exclusions(Rule):
    """Asked last, so that an exclusion always holds."""

    name = "exclusions"
    order = 1000

    def __init__(self, options: Any, scope: Scope) -> None:
        super().__init__(options, scope)
        self._prefixes = Prefixes(scope.exclude)
        self._patterns = [re.compile(pattern) for pattern in scope.exclude_regex]

    def url(self, url: str, hops: str) -> Verdict | None:
        if prefix := self._prefixes.match(url):
            return reject(f"under the excluded prefix {prefix}")
        for pattern in self._patterns:
            if pattern.fullmatch(url):
                return reject(f"matches {pattern.pattern}")
        return None
