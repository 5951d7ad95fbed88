"""Learns for each site whether the browser finds anything there that plain extraction does not."""

import re
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass

from socialcrawl.schema.rendering import Way

SAMPLE = 2  # pages in a row that must gain nothing
PATIENCE = 10  # the same for shells, and on a site where some page has gained
LOOK_AGAIN_AT = (10, 100, 1000)  # pages, since the first may not be like the rest
_NEW_WORDS = 5
_SITES, _REMEMBERED = 20_000, 4000  # the second in characters


def words_of(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


@dataclass(slots=True)
class Lesson:
    pages: int = 0
    renders: int = 0
    fruitless: int = 0  # in a row
    has_gained: bool = False
    usual: str = ""  # what scripts added to the last page. On the next it is no gain, but a menu or a cookie notice

    def way(self, is_shell: bool) -> Way:
        self.pages += 1
        if self.fruitless >= (PATIENCE if is_shell or self.has_gained else SAMPLE) and self.pages not in LOOK_AGAIN_AT:
            return Way.LEARNED
        return Way.SHELL if is_shell else Way.SITE if self.has_gained else Way.SAMPLE

    def learn(self, words: set[str], urls: Iterable[str]) -> None:
        """From what the browser added to a page."""
        usual, urls = set(self.usual.split()), set(urls)
        is_gain = len(words - usual) >= _NEW_WORDS or not urls <= usual
        self.fruitless = 0 if is_gain else self.fruitless + 1
        self.has_gained |= is_gain and self.renders > 0
        self.renders += 1
        self.usual = " ".join((*sorted(urls), *sorted(words)))[:_REMEMBERED]


class Lessons:
    def __init__(self) -> None:
        self._lessons: OrderedDict[tuple[str, bool], Lesson] = OrderedDict()

    def of(self, site: str, is_shell: bool) -> Lesson:
        lesson = self._lessons.setdefault(key := (site, is_shell), Lesson())
        self._lessons.move_to_end(key)
        if len(self._lessons) > _SITES:
            self._lessons.popitem(last=False)
        return lesson
