"""Searches a collection: how many posts match, the newest of them, and what they have in common."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from socialcrawl.catalog.database import Database
from socialcrawl.catalog.documents import DELETED, HIDDEN, label
from socialcrawl.catalog.feed import is_behind
from socialcrawl.collection.subjects import PageKey, PrefixKey, subject_name
from socialcrawl.export.selection import Selector, posts_by_number
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import ACCOUNTS, HeldPost
from socialcrawl.search.index import FACETS, Condition
from socialcrawl.util.batches import batched

FACET_SIZE = 8


@dataclass
class Results:
    count: int
    posts: list[HeldPost]  # newest first
    facets: dict[str, dict[str, int]]
    deleted: int  # more that match, but were found deleted
    earlier: int  # more that match only by an earlier version
    is_behind: bool
    periods: dict[int, int]  # posts in each, by its start
    accounts: list[str]  # the keys of those in `facets`


def _shown(selector: Selector, database: Database) -> Condition:
    condition, withdrawals = selector.condition, selector.opened.withdrawals
    # While a harvest writes the catalog, a new withdrawal has yet to reach it.
    known = set() if database.is_caught_up else {name for (name,) in database.rows("SELECT name FROM withdrawn")}
    new = [] if database.is_caught_up else [each for each in withdrawals.standing if subject_name(each) not in known]
    without = [*condition.without, HIDDEN, *(label("of", subject_name(subject)) for subject in new)]
    in_pages = condition.in_pages and not any(isinstance(subject, PageKey | PrefixKey) for subject in new)
    return replace(
        condition, in_pages=in_pages, without=without if selector.selection.takes_deleted else [*without, DELETED]
    )


def search(
    selector: Selector, database: Database, limit: int, offset: int = 0, names: Sequence[str] = FACETS, step: int = 0
) -> Results:
    """With these facets, and with periods of `step` seconds."""
    opened, index, condition = selector.opened, database.index, _shown(selector, database)
    index.check()  # opens it, for both threads
    with ThreadPoolExecutor(1) as beside:  # each runs the query, and tantivy lets go of the GIL
        counting = beside.submit(index.counts, condition, names, FACET_SIZE, step)
        count, ids = index.newest(condition, limit, offset)
        facets, periods = counting.result()
    keys = list(facets["account"])
    accounts = opened.store.get_many(ACCOUNTS, list(map(AccountKey.read, keys)))
    handles = {str(held.key): f"{held.platform} @{held.account.handle}" for held in accounts}
    namesakes = Counter(handles.values())
    handles = {key: f"{handle} ({key})" if namesakes[handle] > 1 else handle for key, handle in handles.items()}
    facets["account"] = {handles.get(key, key): number for key, number in facets["account"].items()}
    deleted = 0
    if DELETED in condition.without:
        without = [name for name in condition.without if name != DELETED]
        gone = replace(condition, labels=[*condition.labels, [DELETED]], without=without)
        deleted = index.newest(gone, 0, 0)[0]
    posts = [held for held in posts_by_number(opened.store, database, ids) if opened.shows(held)]
    return Results(
        count, posts, facets, deleted, index.only_earlier(condition), is_behind(opened, database), periods, keys
    )


def posts_by_period(selector: Selector, database: Database, step: int) -> dict[int, int]:
    return database.index.counts(_shown(selector, database), (), 0, step).periods


def newest(selector: Selector, database: Database, limit: int) -> tuple[int, list[HeldPost]]:
    """How many match, and the first."""
    count, ids = database.index.newest(_shown(selector, database), limit, 0)
    return count, list(filter(selector.opened.shows, posts_by_number(selector.opened.store, database, ids)))


def newest_first(selector: Selector, database: Database, limit: int | None, offset: int) -> Iterator[HeldPost]:
    opened = selector.opened
    for ids in batched(database.index.newest(_shown(selector, database), limit or 1 << 40, offset)[1], 1000):
        yield from filter(opened.shows, posts_by_number(opened.store, database, ids))
