"""The pager alone on random lists, which reaches in seconds what takes whole worlds hours."""

import os
import random
import time
from typing import NamedTuple

import pytest

from socialcrawl.frontier.paging import Pager
from socialcrawl.plugin import Clock, Endpoint, Page, Post
from socialcrawl.sandbox import DAY
from socialcrawl.schema.marks import Marks

LISTS = int(os.environ.get("LISTS", "1000"))


class Item(NamedTuple):
    arrived: int
    number: int
    dated: int


def posts(items):
    return [Post(str(item.number), "", position=item.dated) for item in items]


class Search:
    """It takes both bounds, and says nothing of its end but by an empty page."""

    endpoint = Endpoint((2, 20), clock=Clock())
    back_dated = (0,)

    def __init__(self, number):
        self.draw = draw = random.Random(number)
        self.page_size, self.share = draw.choice([5, 8, 20]), draw.choice(self.back_dated)
        self.now, self.items, self.held, self.marks, self.gaps = int(time.time()), [], set(), Marks(), []
        self.hidden, self.skipped, self.put_off = set(), 0, set()

    def grow(self):
        draw, span = self.draw, self.draw.choice([700, DAY, 4 * DAY])
        choose = draw.sample if self.endpoint.clock.unique else draw.choices
        for ago in choose(range(100, span, span // 70), k=draw.choice([0, 1, 7, 24, 50])):
            back = int(draw.choice([0.1, 5, 1500]) * draw.uniform(1, 2) * DAY) if draw.random() < self.share else 0
            self.items.append(Item(self.now + span - ago, len(self.items), self.now + span - ago - back))
        self.now += span
        self.items.sort(reverse=True)

    def between(self, after, before):
        return [item for item in self.items if (after or 0) < item.dated < (before or self.now)]

    def answer(self, after, before, cursor):
        shown = self.between(after, before)[self.skipped * self.page_size :][: self.page_size]
        shown = [item for item in shown if item not in self.hidden]
        return shown, Page(posts(shown), more=bool(shown))

    def harvest(self, calls, empty):
        """Gives whether it came to its end. `empty` is the chance of an empty page."""
        self.gaps = [gap for gap in self.gaps if gap.final]
        self.put_off = set()
        pager = Pager(self.endpoint, self.marks, (None, None), self.gaps)
        paging = pager.first(None)
        while paging and calls:
            self.skipped = paging.skipped
            shown, page = self.answer(None if paging.blind else paging.after, paging.before, paging.cursor)
            if self.draw.random() < empty:
                shown, page = [], Page()
                if self.endpoint.price and paging.floor is None:  # no gap says so, but the next harvest must get them
                    self.put_off = set(self.between(paging.after, None))
            self.held.update(shown)
            paging, calls = pager.advance(paging, page, 20, self.now, 0), calls - 1
        if paging:
            self.gaps.append(pager.gap("limit", "", paging))
        return paging is None

    def outside(self, gaps):
        """A back-dated post may be inside a gap by either of its times."""
        spans = [((gap.start or 0) - 1, (gap.end or self.now) + 1) for gap in gaps]
        lost = (
            item
            for item in self.items
            if item not in self.held and item not in self.hidden and item not in self.put_off
        )
        return [item for item in lost if not any(a <= at <= b for a, b in spans for at in (item.arrived, item.dated))]


class FilteredSearch(Search):
    """As Mastodon's: hits are hidden after the page is cut, at times whole pages of them."""

    endpoint = Endpoint((2, 20), clock=Clock(), hides_pages=True)

    def grow(self):
        start = self.now
        super().grow()
        if self.draw.random() < 0.6 and not self.hidden:
            dated = range(at := self.draw.randrange(start + 100, self.now - 200), at + 3 * self.page_size)
            flood = [Item(at, -1, at) for at in dated if not any(item.dated == at for item in self.items)]
            self.hidden.update(flood)
            self.items = sorted(self.items + flood, reverse=True)


class FilteredSearchWithCursor(FilteredSearch):
    """As Bluesky's: it has a cursor while there is more, hidden or not."""

    endpoint = Search.endpoint

    def answer(self, after, before, cursor):
        found, end = self.between(after, before), int(cursor or 0) + self.page_size
        shown = [item for item in found[end - self.page_size : end] if item not in self.hidden]
        return shown, Page(posts(shown), more=bool(shown), cursor=f"+{end}" if len(found) > end else "")


class CountedSearch(Search):
    """As Flickr's: it says whether there is more."""

    endpoint = Endpoint((2, 20), clock=Clock(), cuts_pages=True)

    def answer(self, after, before, cursor):
        found = self.between(after, before)
        return found[: self.page_size], Page(posts(found[: self.page_size]), more=len(found) > self.page_size)


class PaidSearch(Search):
    """As X's: ids, and a cursor while there is more."""

    endpoint = Endpoint((2, 20), price=1, clock=Clock(unique=True))

    def answer(self, after, before, cursor):
        found = self.between(after, int(cursor) if cursor else before)
        shown = found[: self.page_size]
        return shown, Page(posts(shown), cursor=str(shown[-1].dated) if len(found) > len(shown) else "")


class Timeline(Search):
    """As Instagram's: no bounds, and a cursor while there is more."""

    endpoint = Endpoint((2, 20), clock=Clock(), seeks=False, of_account=True, ignores_after=True)

    def answer(self, after, before, cursor):
        found = [item for item in self.items if not cursor or item < Item(*map(int, cursor.split()))]
        shown = found[: self.page_size]
        return shown, Page(posts(shown), cursor=" ".join(map(str, shown[-1])) if len(found) > len(shown) else "")


class Tag(Search):
    """As Tumblr's: the latest to arrive of those that are dated before its one bound."""

    endpoint = Endpoint((10, 20), clock=Clock(), backdated=True)
    back_dated = (0.05, 0.12, 0.5)

    def answer(self, after, before, cursor):
        shown = self.between(None, before)[: self.page_size]
        return shown, Page(posts(shown), more=bool(shown), arrived=shown[-1].arrived if shown else None)


@pytest.mark.parametrize(
    "kind", [Search, FilteredSearch, FilteredSearchWithCursor, CountedSearch, PaidSearch, Timeline, Tag]
)
def test_any_post_of_a_list_is_held_or_inside_a_gap(kind):
    for number in range(LISTS):
        listed = kind(number)
        for _ in range(3):
            listed.grow()
            listed.harvest(listed.draw.choice([1, 2, 5, 999]), listed.draw.choice([0, 0, 0.4]))
            assert not listed.outside(listed.gaps), number
        assert listed.harvest(999, 0) and all(gap.final or gap.minor for gap in listed.gaps), number
        assert not listed.outside([gap for gap in listed.gaps if gap.final]), number


@pytest.mark.parametrize("kind", [Search, FilteredSearch, FilteredSearchWithCursor, CountedSearch, Timeline])
def test_so_is_a_post_that_arrives_late(kind):
    for number in range(LISTS):
        listed = kind(number)
        for _ in range(4):
            if listed.marks.ranges:
                dated = listed.marks.ranges[-1][1] - listed.draw.randrange(1, 3000)
                listed.items.append(Item(dated, len(listed.items), dated))
            listed.grow()
            listed.harvest(listed.draw.choice([1, 2, 5, 999]), listed.draw.choice([0, 0.4, 0.6]))
            assert not listed.outside(listed.gaps), number
        assert listed.harvest(999, 0) and not listed.outside([gap for gap in listed.gaps if gap.final]), number
