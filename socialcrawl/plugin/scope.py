"""The scope settings that rules are given, and sets of SURT prefixes."""

import re
from bisect import bisect
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from socialcrawl.util import urls


class Scope(Struct):
    lang: list[str] = []
    country: list[str] = []
    radius: str = ""
    box: str = ""
    polygon: str = ""
    keep_unplaced: bool = False
    keep_linked_pages: bool = False
    in_query: bool = False
    include: list[str] = []
    exclude: list[str] = []
    exclude_regex: list[str] = []
    max_hops: Annotated[int, Meta(ge=0)] | None = None
    judge_seeds: bool = False

    @property
    def by_place(self) -> bool:
        return bool(self.country or self.radius or self.box or self.polygon)

    @property
    def national(self) -> bool:
        return bool(self.lang) or self.by_place

    @property
    def domains(self) -> tuple[str, ...]:
        """The countries' top-level domains, each with its dot."""
        return tuple(f".{'uk' if code == 'GB' else code.lower()}" for code in self.country)

    def __post_init__(self) -> None:
        self.country = [code.upper() for code in self.country]
        for prefix in self.include + self.exclude:
            if urls.surt_prefix(prefix) is None:
                raise ValueError(f"{prefix!r} is neither a SURT prefix, a host nor a URL")
        for pattern in self.exclude_regex:
            try:
                re.compile(pattern)
            except (re.error, OverflowError, RecursionError) as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None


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
        return self.over(urls.scope_surt(url)) if self._sorted else None

    def over(self, surt: str) -> str | None:
        before = bisect(self._sorted, surt)
        return self._sorted[before - 1] if before and surt.startswith(self._sorted[before - 1]) else None
