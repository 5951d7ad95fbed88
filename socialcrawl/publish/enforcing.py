"""Brings the views, the collection's own replay and its merged targets in line with the withdrawals."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager

from socialcrawl.catalog.appearances import list_older_files
from socialcrawl.collection import orders
from socialcrawl.collection.folder import HALF_ERASED, Collection
from socialcrawl.collection.opened import OpenCollection, open_collection
from socialcrawl.collection.subjects import PageKey, Subject, subject_name
from socialcrawl.collection.withdrawals import EMBARGO_ENDED, Withdrawals
from socialcrawl.publish.belongings import Belongings
from socialcrawl.publish.binding import EARLIER_ERASURE, bind
from socialcrawl.publish.deleted_views import deleted_views
from socialcrawl.publish.merge_records import warc_folders
from socialcrawl.publish.sifting import Sifted, sift
from socialcrawl.publish.stand_ins import awaited, write_stand_ins
from socialcrawl.publish.told import Told
from socialcrawl.publish.upkeep import due_and_unknown, reach_targets, rules_file
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.rendering import Way
from socialcrawl.schema.tables import ENTRIES, FILES
from socialcrawl.util import signs, times
from socialcrawl.util.errors import BusyError
from socialcrawl.views.refresh import refresh_views
from socialcrawl.warc.cdx import index_files
from socialcrawl.warc.names import COPIES, series_of_file, time_of_file
from socialcrawl.warc.replacements import old_copies

_TAKEN_BACK = "`merge`, `run-due` or a harvest takes them back"
_SHOWN_AGAIN = "`merge`, `run-due` or a harvest puts it back into replay"
_BEHIND_IN_DELETIONS = "is away, or behind in which views of deleted posts it withholds; `merge` tries again"
_ORDER_WAITS = "order-waits"
_AGAIN = "`merge`, `run-due`, a harvest or the same `withdraw` tries again"


def is_due_here(collection: Collection) -> bool:
    withdrawals = Withdrawals(collection)
    is_lost = withdrawals.standing and not index_files(collection.withheld)
    is_begun = withdrawals.unapplied or withdrawals.has_new_erasure or withdrawals.awaited
    return bool(is_begun or is_lost or index_files(collection.unjudged))


def left_by_erasures(withdrawals: Withdrawals) -> list[str]:
    """Names the posts and accounts that fall under an earlier erasure, and are only withdrawn."""
    keys = [key for key, order in withdrawals.standing.items() if order.under == EARLIER_ERASURE]
    return [
        f"It holds `{key.platform} {'post ' if isinstance(key, PostKey) else 'timeline id:'}{key.id}`, which was erased or"
        " may repeat what was. It is withdrawn: `erase` it, or `restore` it if it repeats another."
        for key in keys
        if isinstance(key, PostKey | AccountKey)
    ]


def unfinished(collection: Collection) -> list[Told]:
    """For commands that only read."""
    withdrawals = Withdrawals(collection)
    due, unknown = due_and_unknown(collection)
    names = sorted(map(subject_name, withdrawals.unapplied))
    behind = list(dict.fromkeys(each.name for each in due if each.is_due))
    if withdrawals.are_by_rules and not withdrawals.erased:
        old = [name for name in behind if withdrawals.orders or any(e.has_leftovers for e in due if e.name == name)]
        places = ", ".join([str(collection.root), *old] if names else old)
        lines = [f"Version 0.1.0 left access rules or private WARCs in {places}; {_TAKEN_BACK}"] if places else []
        lines += (f"The target {name} {_BEHIND_IN_DELETIONS}" for name in behind if name not in old)
        return list(map(Told, lines))
    ended = {event["subject"] for event in withdrawals.unrecorded if event.get("reason") == EMBARGO_ENDED}
    unknown += (f"The embargo on {name} has ended; {_SHOWN_AGAIN}" for name in sorted(ended))
    waiting = withdrawals.unapplied_orders - ended
    lines = [f"The order on {name} has yet to take effect; {_AGAIN}" for name in sorted(waiting)]
    if collection.erasure_plan.exists():
        lines.append(HALF_ERASED)
    elif orders.erasures_due(collection):
        lines.append(orders.ERASURE_DUE)
    elif withdrawals.has_new_erasure:
        lines.append(f"An erasure has yet to take effect here; {_AGAIN}")
    else:
        lines += left_by_erasures(withdrawals)
    lines += (
        f"`gather --unerased` has brought files that the erasure of {event['time']} did not see: give that `erase` again"
        for event in withdrawals.erased.events
        if event.get("id") in withdrawals.to_repeat
    )
    for name, keys in ((name, keys) for name, keys in withdrawals.holders().items() if keys[1:]):
        accounts = ", ".join(f"`{key.platform} timeline id:{key.id}`" for key in keys)
        lines.append(
            f"The order on {name} takes all who have had it: {accounts}. `withdraw` or `restore` each by its id"
        )
    lines += awaited(collection, [*withdrawals.awaited, *(name for each in due for name in each.awaited)])
    lines += orders.erasures_waiting(collection.root.parent).values()
    lines += (
        f"{path} holds what was erased; `run-due` or the same `erase` replaces it"
        for path in old_copies(collection.root)
        if path.exists()
    )
    lines += (f"The target {name} is not in line with what is withdrawn, and may serve it; {_AGAIN}" for name in behind)
    return [Told(line, undone=True) for line in lines] + [Told(line) for line in unknown]


@contextmanager
def announced(collection: Collection, command: str) -> Iterator[None]:
    """Beside a harvest, and a merge makes way. Raises BusyError during a command that replaces the store."""
    with ExitStack() as stack:
        try:
            stack.enter_context(collection.locked(command))
        except BusyError as error:
            if any(f"`socialcrawl {name}`" in str(error) for name in ("rebuild", "erase", "gather")):
                raise
        stack.enter_context(signs.shown(collection.state / _ORDER_WAITS))
        yield


@contextmanager
def taking_turn(collection: Collection, command: str) -> Iterator[None]:
    with announced(collection, command), collection.files_held():
        yield


@contextmanager
def sole_turn(collection: Collection, command: str) -> Iterator[None]:
    """For a command that replaces the store. An order that began beside a harvest may outlast that."""
    with collection.locked(command):
        _make_way(collection)
        with collection.files_held():
            yield


def _make_way(collection: Collection) -> None:
    while order_waits(collection):
        time.sleep(0.05)


@contextmanager
def merging_turn(collection: Collection, command: str = "merge") -> Iterator[None]:
    _make_way(collection)
    with collection.locked_unless_streaming(command), collection.files_held():
        yield


def order_waits(collection: Collection) -> bool:
    """For its turn, or has it."""
    return collection.state.is_dir() and signs.is_shown(collection.state / _ORDER_WAITS)


def enforce(opened: OpenCollection) -> list[Told]:
    """The caller holds the collection's files."""
    return enforce_here(opened) + _reach_targets(opened.collection)


def hold_back(opened: OpenCollection) -> bool:
    """As much of `enforce` as is quick, with no new views. It records no `enforced`, so `enforce` judges it all again.

    Gives whether it reached every place.
    """
    state = bind(opened)
    with closing(Belongings(opened, wait=False)) as belongings:
        state.set_urls(_changed_urls(state, belongings))
    list_older_files(opened, warc_folders(opened.collection))
    is_sifted = not sift(opened, everything=True, wait=False).problems
    return not reach_targets(opened.collection) and is_sifted


@contextmanager
def caught_up(
    collection: Collection, store: str | None, turn: AbstractContextManager[None], targets: bool = True
) -> Iterator[list[Told]]:
    """As `enforce`, for commands that otherwise need no store. `turn` holds the collection's files."""
    with ExitStack() as stack:
        # Before the turn, since a migration takes the collection's lock.
        opened = stack.enter_context(open_collection(collection.root, store)) if is_due_here(collection) else None
        stack.enter_context(turn)
        told = []
        if is_due_here(collection):
            told = enforce_here(opened or stack.enter_context(open_collection(collection.root, store)))
        yield told + (_reach_targets(collection) if targets else [])


def _reach_targets(collection: Collection) -> list[Told]:
    return [Told(problem, undone=True) for problem in reach_targets(collection)]


def enforce_here(opened: OpenCollection, afresh: bool = False) -> list[Told]:
    """`afresh` looks for the belongings of every order as for those of a new one."""
    collection, state = opened.collection, bind(opened)
    if not (state.standing or is_due_here(collection)):
        if not (deleted := deleted_views(opened)).is_sifted:
            sift(opened, everything=True, deleted=deleted)
        return []
    with closing(Belongings(opened)) as belongings:
        changed = _changed_urls(state, belongings, afresh)
    state.set_urls(changed)
    is_new = bool(state.unapplied or state.has_new_erasure or changed)
    is_listed = list_older_files(opened, warc_folders(collection))
    if is_new:
        refresh_views(opened)
    sifted = sift(opened, is_new or is_listed or not index_files(collection.withheld), deleted=deleted_views(opened))
    if is_new or state.awaited:
        written = written_since(opened, state.unapplied_since)
        stand_ins, unread = write_stand_ins(opened, [*state.files, *written])
        sifted.problems += awaited(collection, unread) + (sift(opened, everything=False).problems if stand_ins else [])
        is_done = not belongings.unread and (opened.store.shared or not sifted.unindexed)
        collection.record(
            "enforced",
            orders=state.orders if is_done else state.enforced,
            urls={subject_name(subject): found for subject, found in changed.items()},
            files=written + stand_ins,
            awaited=unread,
        )
        rules_file(collection, collection.root / "acl").unlink(missing_ok=True)
    problems = _problems(opened, sifted, belongings.unread)
    return [*map(Told, _what_stays(opened, belongings, sifted)), *(Told(problem, undone=True) for problem in problems)]


def _changed_urls(state: Withdrawals, belongings: Belongings, afresh: bool = False) -> dict[Subject, list[str]]:
    """For the orders that now take other pages and media than are on record."""
    freed = {url for subject in state.unapplied - state.standing.keys() for url in belongings.shown_with(subject)}
    belongings.left.clear()
    changed = {}
    for subject, withdrawal in state.standing.items():
        found = sorted({*withdrawal.urls, *belongings.of(subject, afresh or subject in state.unapplied)} - freed)
        if found != withdrawal.urls:
            changed[subject] = found
    return changed


def _what_stays(opened: OpenCollection, belongings: Belongings, sifted: Sifted) -> list[str]:
    state, entries = opened.withdrawals, opened.store.get_many(ENTRIES, sifted.twins)
    shells = {entry.target.key for entry in entries if entry.way is Way.SHELL}  # all of a site's are the same
    pages = {url for subject in state.unapplied if isinstance(subject, PageKey) for url in state.urls_of(subject)}
    twins = [
        f"Not withdrawn: {url}, which has the same content as {other}."
        for url, other in sorted(sifted.twins.items())
        if other in pages and url not in shells and not url.startswith("urn:")
    ]
    onward = (f"Not withdrawn: {url}, to which it redirects, since that is another page." for url in belongings.left)
    return [*sorted(onward), *twins[:20]]


def _problems(opened: OpenCollection, sifted: Sifted, unread: set[str]) -> list[str]:
    collection = opened.collection
    mend = "withdraw on the machine that has it" if opened.store.shared else "`socialcrawl rebuild` makes them anew"
    return [
        *sifted.problems,
        *(f"{collection.indexes} lacks lines of {name}, which shows it; {mend}" for name in sorted(sifted.unindexed)),
        *(
            f"Could not tell which media go with it; bring {name} back to {collection.archive}"
            for name in sorted(unread)
        ),
    ]


def written_since(opened: OpenCollection, moment: float | None) -> list[str]:
    """The WARCs with the views and whole copies that take the place of what an order of that time has taken."""
    files = opened.store.scan(FILES) if moment else ()
    made = (file.name for file in files if file.sha256 and series_of_file(file.name) in ("views", COPIES))
    return sorted(name for name in made if time_of_file(name) >= times.digits17(moment or 0))
