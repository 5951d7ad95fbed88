"""Rules that look at a URL alone, with Heritrix's meaning."""

import re
from typing import Any

from socialcrawl.plugin import Prefixes, Rule, Scope, Verdict, reject

MAX_SEGMENTS = 20
_REPEATED = re.compile(r"((?:/[^/]+){1,6})\1\1(?=/|$)")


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
