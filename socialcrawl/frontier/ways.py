"""Who wants a page. Many posts may name one URL, and many URLs may redirect to one or stand for one API call."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from socialcrawl.schema.entry import Entry, Outcome
from socialcrawl.schema.tables import ENTRIES, WAYS, Way
from socialcrawl.schema.target import PageTarget, Trail
from socialcrawl.store import Store


class Wish(NamedTuple):
    start: Entry  # of the URL that was asked for, before any redirect
    trail: Trail
    is_named: bool


def way_of(target: PageTarget) -> Way:
    return Way(target.url, target.trail, target.redirected)


def way_to_call(page: PageTarget, key: str) -> Way:
    """A link leads to the call that stands in for it, as a redirect would."""
    return Way(key, page.trail.step("R", page.url), redirected=True)


def wishes(store: Store, entry: Entry, still_holds: Callable[[Trail], bool]) -> list[Wish]:
    """Those of seeds and their posts if there are any, and else the rest. With none, the page is no longer missed."""
    found = [wish for wish in _wishes(store, entry) if still_holds(wish.trail)]
    return [wish for wish in found if wish.is_named] or found


def _wishes(store: Store, end: Entry) -> Iterator[Wish]:
    waiting, seen = [end], {end.target.key}
    while waiting:
        entry = waiting.pop()
        for way, is_named in _ways(store, entry):
            if not way.redirected:
                yield Wish(entry, way.trail, is_named)
                continue
            before = None if way.trail.via in seen else store.get(ENTRIES, way.trail.via)
            if before and entry.target.key in (before.leads_to, before.leads_to.partition("#")[0]):
                seen.add(way.trail.via)
                waiting.append(before)


def _ways(store: Store, entry: Entry) -> list[tuple[Way, bool]]:
    """Each with whether the curator will ask for it."""
    target = entry.target
    ways = [(way, True) for way in store.scan(WAYS, "url", target.key)]
    if isinstance(target, PageTarget):
        original = store.get(ENTRIES, target.copy_of) if target.copy_of else None
        if not (original and original.outcome is Outcome.CAPTURED):
            ways.append((way_of(target), target.is_named))
    return ways
