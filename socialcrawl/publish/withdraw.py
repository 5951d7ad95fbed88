"""Takes posts, accounts, pages and hosts out of access. No evidence is deleted."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from itertools import chain

from msgspec.structs import replace

from socialcrawl.catalog.feed import has_backlog
from socialcrawl.catalog.gate import posts_of
from socialcrawl.collection import orders
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.orders import Event
from socialcrawl.collection.subjects import PageKey, PrefixKey, Subject, read_subject, subject_name
from socialcrawl.collection.withdrawal import Withdrawal
from socialcrawl.collection.withdrawals import FURTHER, Withdrawals, up_to_date
from socialcrawl.publish.belongings import Belongings
from socialcrawl.publish.enforcing import announced, enforce, hold_back, taking_turn
from socialcrawl.publish.holdings import earlier_exports, event_of, holdings_of
from socialcrawl.publish.locating import contents, lookalikes
from socialcrawl.publish.members import Members
from socialcrawl.publish.naming import Naming, holds
from socialcrawl.publish.reposts import Doubts, unmatched
from socialcrawl.publish.told import Told
from socialcrawl.publish.upkeep import rebuilt_with_ours
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS
from socialcrawl.util import times
from socialcrawl.util.errors import BusyError, InputError
from socialcrawl.util.terminal import say
from socialcrawl.views.refresh import refresh_views

MENTIONS_STAY = "Where others mention the account in their own words, that stays."
_MANY_POSTS = 200  # the lists that show more may take long to be made anew


def preview(members: Members, naming: Naming) -> Iterator[Told]:
    def listed(opened: OpenCollection) -> Iterator[Told]:
        yield from contents(opened, holdings_of(opened, naming.orders))
        yield from namesakes(opened, naming)
        yield from lookalikes(opened, naming)
        yield from unmatched(naming.orders, opened)

    yield from members.look_for(naming)
    yield from subjects_meant(naming)
    yield from members.each(listed)
    yield from (doubts := Doubts(naming.orders)).look_through(members)
    yield from doubts.told("It would be withdrawn.")


def subjects_meant(naming: Naming) -> Iterator[Told]:
    for named in naming:
        yield Told(f"{named.text} is read as {', '.join(subject_name(order.subject) for order in named.orders)}")


def withdraw(members: Members, naming: Naming, reason: str, until: float | None = None) -> Iterator[Told]:
    if until is not None and until <= time.time():
        raise InputError(f"--until {times.iso(until)} has passed")
    yield from members.look_for(naming)
    given = [order if order.under else replace(order, reason=reason, until=until) for order in naming.orders]
    if erased := _erased_already(members, given):
        given = [order for order in given if order.subject not in erased]
        yield from (
            Told(f"{subject_name(each)} has been erased, so it gets no order that would name it.") for each in erased
        )
    yield from give(members, list(map(event_of, given)))
    yield from members.each(partial(_report_withdrawal, naming, given))
    yield from members.each(follow_the_set)
    yield from (doubts := Doubts(given)).look_through(members)
    yield from doubts.told("It is withdrawn with this one; `restore` it if it is another's.")
    yield from (Told(f"{each.name}: It has harvested nothing yet. The order binds it.") for each in members.unharvested)


def _erased_already(members: Members, given: list[Withdrawal]) -> list[Subject]:
    """Never an account, as its handle may be another's by now. In a set, the erasure must bind later collections too."""
    of_set = (event for event in orders.set_log(members.root) if event["event"] == "erase")
    own = map(Withdrawals, [*members.working, *members.unharvested])
    for state in chain([Withdrawals(None, supposing=of_set)] if members.is_set else (), own):
        given = [order for order in given if not state.to_repeat and _is_erased(state, order)]
        if members.failed or not given:
            return []
    return [order.subject for order in given]


def _is_erased(state: Withdrawals, order: Withdrawal) -> bool:
    is_post = order.unheld and isinstance(order.subject, PostKey)
    return order.subject in state.erased if is_post else state.erased.takes_in(order.subject)


def give(members: Members, events: list[Event]) -> Iterator[Told]:
    """All have the orders on record before any waits for its turn, and are out of replay before any takes long."""
    slow: list[Collection] = []

    def take_over(opened: OpenCollection) -> None:
        up_to_date(opened.collection)

    def record(opened: OpenCollection) -> None:
        if has_backlog(opened):
            slow.append(opened.collection)
            orders.record(opened.collection, recorded)
            return
        with closing(Belongings(opened)) as belongings:
            found = {name: {"urls": sorted(belongings.of(subject, is_new=False))} for name, subject in subjects.items()}
            orders.record(opened.collection, [event | found.get(event.get("subject", ""), {}) for event in recorded])
            posts = sum(len(posts_of(opened, subject)) for subject in subjects.values())
            if posts > _MANY_POSTS or any(map(belongings.has_pages, subjects.values())):
                slow.append(opened.collection)

    def hold_back_now(opened: OpenCollection) -> None:
        with suppress(BusyError), taking_turn(opened.collection, "withdraw"):  # `take_effect` reports that
            if hold_back(opened):
                say(f"{opened.collection.name}: Replay follows the order.")

    names = (event["subject"] for event in events if event["event"] == "withdraw" and FURTHER not in event)
    subjects = {name: read_subject(name) for name in names}
    yield from members.each(take_over)
    recorded = members.on_record(events)
    yield from members.each(record)
    if slow and subjects:
        yield from members.each(hold_back_now)


def follow_the_set(opened: OpenCollection) -> list[Told]:
    """A later collection may have found more under the orders."""
    return take_effect(opened) if opened.withdrawals.unrecorded else []


def _report_withdrawal(naming: Naming, given: list[Withdrawal], opened: OpenCollection) -> Iterator[Told]:
    told = take_effect(opened)
    state = opened.withdrawals
    yield from (Told(_withdrew(opened, order)) for order in given if not order.under)
    names = {subject_name(order.subject) for order in given}
    subjects = [subject for subject, each in state.standing.items() if {subject_name(subject), each.under} & names]
    if any(isinstance(subject, AccountKey) and holds(opened, subject) for subject in subjects):
        yield Told(MENTIONS_STAY)
    if reposts := sum(state.standing[subject].is_repost for subject in subjects):
        yield Told(f"With it go {reposts:,} reposts that give only its handle or its words.")
    yield from unmatched(given, opened)
    yield from told
    for root in rebuilt_with_ours(opened.collection):
        yield Told(f"The collection {root} was rebuilt with our WARCs in it: withdraw there too.", undone=True)
    yield from (Told(f"Earlier export that may hold it: {name}") for name in earlier_exports(opened, subjects))
    yield from namesakes(opened, naming)
    yield from lookalikes(opened, naming)


def _is_still_taken(opened: OpenCollection, subject: Subject, moment: float) -> bool:
    then = Withdrawals(opened.collection, as_of=moment)
    if isinstance(subject, AccountKey):
        return any(
            then.hides_account(held.platform, held.account) for held in opened.store.get_many(ACCOUNTS, [subject])
        )
    if isinstance(subject, PostKey):
        return any(map(then.hides, posts_of(opened, subject)))
    return then.hides_url(subject.url) if isinstance(subject, PageKey) else False


def _withdrew(opened: OpenCollection, order: Withdrawal) -> str:
    state = opened.withdrawals
    name, standing = subject_name(order.subject), state.standing.get(order.subject, order)
    if order.until and not standing.until:
        return f"{name} stays withdrawn with no end, by an earlier order. Restore it first, to give it one."
    if order.until and standing.until and standing.until > order.until:
        return f"{name} stays withdrawn until {times.iso(standing.until)}, by an earlier order that has no reason or another."
    end = f" until {times.iso(order.until)}" if order.until else ""
    if order.until and _is_still_taken(opened, order.subject, order.until):
        return f"Withdrew {name}{end}. It stays withdrawn after that by another order, which `status` lists."
    if order.unheld:
        return f"Nothing is held of {name}. It is withdrawn in advance{end}; `restore` lifts that if it is misspelt."
    under = sum(each.under == name for each in state.standing.values())
    if isinstance(order.subject, PrefixKey):
        return f"Withdrew all under {name}{end}, with {under:,} accounts and posts, and {len(standing.urls):,} files elsewhere."
    return f"Withdrew {name}{end}, with {len(standing.urls):,} pages and media files."


def namesakes(opened: OpenCollection, naming: Naming, restoring: bool = False) -> Iterator[Told]:
    for key in (key for named in naming for key in named.accounts[1:]):
        if holds(opened, key) and (key in opened.withdrawals) == restoring:
            other = f"`{key.platform} timeline id:{key.id}`"
            yield Told(
                f"Could not tell if you also mean another account that has had this handle: {other}", undone=True
            )


def take_effect(opened: OpenCollection) -> list[Told]:
    try:
        with announced(collection := opened.collection, "withdraw"):
            if has_backlog(opened):
                say(f"{collection.name}: Making the new views, which may take long")
                opened.withdrawals = up_to_date(collection)
                refresh_views(opened, collection.files_held())  # another order need not wait for this
            with collection.files_held():
                return enforce(opened)
    except BusyError as error:
        opened.withdrawals = Withdrawals(opened.collection)
        return [
            Told(f"Exports follow at once, but replay does not yet: {error}. Run this again after it.", undone=True)
        ]
