"""One search over several collections."""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from socialcrawl.catalog.database import Database
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.export.search import FACET_SIZE, Results, newest, posts_by_period, search
from socialcrawl.export.selection import Selection, Selector
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.views.cards import Card
from socialcrawl.web.cards import cards_of
from socialcrawl.web.chart import DAY, HOUR, HOURLY_BELOW, Chart, chart_of
from socialcrawl.web.missing import spans_of
from socialcrawl.web.served import ServedCollection

FACETS = ("platform", "language", "account", "hashtag", "host")
PAGE = 20
LAST_PAGE = 50


class FacetValue(NamedTuple):
    value: str
    label: str
    posts: int
    is_exact: bool  # not if it is too rare to be named in one of the collections


class _Part(NamedTuple):
    served: ServedCollection
    opened: OpenCollection
    database: Database
    selector: Selector
    results: Results


@dataclass
class Found:
    counts: dict[ServedCollection, int] = field(default_factory=dict)
    failed: dict[ServedCollection, Exception] = field(default_factory=dict)
    cards: list[tuple[ServedCollection, Card]] = field(default_factory=list)
    facets: dict[str, list[FacetValue]] = field(default_factory=dict)
    chart: Chart | None = None
    undated: int = 0
    deleted: dict[ServedCollection, int] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return sum(self.counts.values())


def _part(served: ServedCollection, selection: Selection, limit: int, offset: int, stack: ExitStack) -> _Part | None:
    if not served.is_harvested:
        return None
    opened = stack.enter_context(served.opened())
    database = stack.enter_context(served.catalog(opened))
    if database is None or not set(selection.platforms) <= opened.plugins.platforms.keys():
        return None
    selector = Selector(opened, replace(selection, deleted=opened.views_deleted))

    if selection.is_partial or offset:
        results = search(selector, database, limit, offset, FACETS, DAY)
    else:  # the dearest counts, and those most asked for
        state = served.index_state, opened.withdrawals, opened.views_deleted
        results = served.kept("all posts", state, lambda: search(selector, database, 0, 0, FACETS, DAY))
        results = replace(results, posts=newest(selector, database, limit)[1] if limit else [])
    return _Part(served, opened, database, selector, results)


def _facet(name: str, parts: list[_Part]) -> list[FacetValue]:
    counts: Counter[str] = Counter()
    labels: dict[str, str] = {}
    full = []
    for results in (part.results for part in parts):
        values = [f"account {key}" for key in results.accounts] if name == "account" else list(results.facets[name])
        labels |= dict(zip(values, results.facets[name], strict=True))
        counts.update(dict(zip(values, results.facets[name].values(), strict=True)))
        full += [values] if len(values) == FACET_SIZE else []
    commonest = counts.most_common(FACET_SIZE)
    return [FacetValue(value, labels[value], n, all(value in values for values in full)) for value, n in commonest]


def _chart(found: Found, parts: list[_Part], selection: Selection) -> None:
    def total(periods_of: Callable[[_Part], dict[int, int]]) -> Counter[int]:
        return sum((Counter(periods_of(part)) for part in parts), Counter())

    periods, step = total(lambda part: part.results.periods), DAY
    found.undated = found.count - periods.total()
    if not periods:
        return
    until = selection.until
    if not selection.is_partial:  # an outage may have lasted until the latest harvest
        ends = [served.digest.covered_until or 0 for served in found.counts if served.digest]
        until = max(ends) if max(ends, default=0) > max(periods) + DAY else None
    if (until or max(periods) + DAY) - (selection.since or min(periods)) <= HOURLY_BELOW:
        periods, step = total(lambda part: posts_by_period(part.selector, part.database, HOUR)), HOUR
    spans = [span for served in found.counts for span in spans_of(served)]
    found.chart = chart_of(periods, step, spans, selection.since, until)


def _cards(parts: list[_Part], skipped: int) -> list[tuple[ServedCollection, Card]]:
    posts = [(part, held) for part in parts for held in part.results.posts]
    posts.sort(key=lambda pair: pair[1].post.created_at, reverse=True)
    posts = posts[skipped : skipped + PAGE]
    made = {}
    for part in parts:
        own = [held for each, held in posts if each is part]
        made[part.served] = iter(cards_of(part.served, part.opened, part.database, own) if own else ())
    return [(part.served, next(made[part.served])) for part, _ in posts]


def find(collections: list[ServedCollection], selection: Selection, page: int | None) -> Found:
    """Without a `page`, no posts. Raises InputError if the selection fits none of the collections."""
    found, parts = Found(), []
    start = PAGE * (page - 1) if page else 0
    skipped = start if collections[1:] else 0  # any one of them may have all the posts before this page
    with ExitStack() as stack:
        for served in collections:
            try:
                part = _part(served, selection, skipped + PAGE if page else 0, start - skipped, stack)
            except (SocialcrawlError, OSError) as error:
                found.failed[served] = error
                continue
            found.counts[served] = part.results.count if part else 0
            if part:
                parts.append(part)
                found.deleted[served] = part.results.deleted
        if not parts and (bad := [error for error in found.failed.values() if _is_of_selection(error)]):
            raise bad[0]
        found.facets = {name: _facet(name, parts) for name in FACETS}
        found.cards = _cards(parts, skipped)
        _chart(found, parts, selection)
    return found


def _is_of_selection(error: Exception) -> bool:
    """Others may name the server's files."""
    return isinstance(error, InputError) and str(error).startswith(("--", "'", '"', "the query"))
