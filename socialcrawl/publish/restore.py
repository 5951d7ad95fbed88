"""Ends orders, and puts what they took back into access."""

from collections.abc import Container, Iterable, Iterator
from functools import partial
from itertools import starmap

from socialcrawl.catalog.gate import posts_of
from socialcrawl.collection import orders
from socialcrawl.collection.erased import Erasure
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.orders import Event
from socialcrawl.collection.subjects import PageKey, Subject, read_subject, subject_name, subjects_of
from socialcrawl.collection.withdrawal import Withdrawal
from socialcrawl.collection.withdrawals import FURTHER, Withdrawals
from socialcrawl.publish.binding import EARLIER_ERASURE
from socialcrawl.publish.locating import orders_on
from socialcrawl.publish.members import Members
from socialcrawl.publish.naming import BadName, Naming
from socialcrawl.publish.reposts import Doubts
from socialcrawl.publish.told import Told
from socialcrawl.publish.withdraw import follow_the_set, give, namesakes, take_effect
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import POSTS
from socialcrawl.util import urls
from socialcrawl.util.errors import InputError, SocialcrawlError


def restore(members: Members, naming: Naming, reason: str, dry_run: bool = False) -> Iterator[Told]:
    """It can be given again, to finish one that was cut off."""
    lifted: dict[Subject, None] = {}
    if due := next(filter(orders.erasures_due, members.working), None):
        raise InputError(f"nothing was restored: {due.name} has an erasure to finish, which `run-due` does")
    yield from members.look_for(naming)
    in_doubt: dict[Subject, str] = {}
    yield from _find_doubts(members, naming, in_doubt)
    yield from members.each(lambda opened: lifted.update(dict.fromkeys(_to_lift(opened.collection, naming, in_doubt))))
    for collection in members.unharvested:
        lifted.update(dict.fromkeys(_to_lift(collection, naming, in_doubt)))
    if not lifted:
        yield from members.each(lambda opened: namesakes(opened, naming, restoring=True))
        texts = [named.text for named in naming]
        over = list(
            members.each(
                lambda opened: (Told(line) for text in texts for line in orders_on(opened, text, with_erasures=False))
            )
        )
        if over:
            lines = (
                f"{', '.join(texts)} has no order of its own, and is restored only with:",
                *(each.text for each in over),
            )
            raise SocialcrawlError("\n".join(lines))
        raise SocialcrawlError(f"{', '.join(texts)} is not withdrawn from {members.root}")
    yield from members.each(partial(_tell_what_ends, lifted, members.is_set))
    if dry_run:
        yield from members.each(partial(_preview, list(lifted)))
        return
    restores = ({"event": "restore", "subject": subject_name(each), "reason": reason} for each in lifted)
    yield from give(members, [*starmap(_sparing, in_doubt.items()), *restores])
    yield from members.each(partial(_report_restore, naming, list(lifted)))
    yield from members.each(follow_the_set)


def _tell_what_ends(lifted: Iterable[Subject], is_set: bool, opened: OpenCollection) -> Iterator[Told]:
    for order in filter(None, map(opened.withdrawals.standing.get, lifted)):
        if order.others:
            yield Told(f"This ends each order on {order}.")
        if order.set_order and not is_set:
            yield Told(
                f"The set's order on {subject_name(order.subject)} ends here, and stands in its other collections."
            )


def _find_doubts(members: Members, naming: Naming, found: dict[Subject, str]) -> Iterator[Told]:
    """Fills `found` with the named reposts and namesakes that their order may not mean, each with that order's name."""
    over: dict[Subject, Withdrawal] = {}
    taken: dict[PostKey, str] = {}

    def note(opened: OpenCollection) -> None:
        state = opened.withdrawals
        for held in opened.store.get_many(POSTS, [key for named in naming for key in named.posts]):
            order = state.standing.get(held.key)
            if order and order.is_repost:
                taken[held.key] = order.under
            elif order and order.under == EARLIER_ERASURE and not state.erased.names_post(held.platform, held.post):
                found[held.key] = EARLIER_ERASURE
        by_id = {key for named in naming for key in named.accounts[:1] if key in named.by_name}
        for name, keys in state.holders().items():
            order = state.standing.get(read_subject(name))
            is_shared = keys[1:] or (order and order.spared)
            found.update((key, name) for key in by_id.intersection(keys) if is_shared or state.standing[key].is_guess)
        for subject, each in state.standing.items() if taken else ():
            if not (each.is_repost or {subject_name(subject), each.under}.isdisjoint(taken.values())):
                over[subject] = each

    yield from members.each(note)
    if over:
        yield from (doubts := Doubts(list(over.values()))).look_through(members)
        found.update((key, taken[key]) for key in doubts.reposts if key in taken)


def _sparing(subject: Subject, under: str) -> Event:
    if under == EARLIER_ERASURE:
        return Erasure.of(spared=[subject]).event
    return {"event": "withdraw", "subject": under, FURTHER: {"spared": [str(subject)]}}


def _to_lift(collection: Collection, naming: Naming, in_doubt: Container[Subject]) -> Iterator[Subject]:
    state, name = Withdrawals(collection), collection.name
    known = {*state.standing, *(restore.subject for restore in state.restores)}
    for named in naming:
        meant = [*(order.subject for order in named.orders), *named.by_name]
        is_erased = state.erased.that_took(meant) or any(map(state.erased.takes_in, meant))
        if is_erased and state.standing.keys().isdisjoint(meant):
            raise BadName(
                f"{named.text} was erased from {name}, which cannot be undone. Other collections restore it each by itself"
            )
        spellings = (each for each in known if isinstance(each, PageKey) and _is_same_page(each.url, named.url))
        for subject in filter(known.__contains__, (*meant, *sorted(spellings, key=str))):
            under = state.standing[subject].under if subject in state.standing and subject not in in_doubt else ""
            if under and not state.standing[subject].is_under_its_name:
                raise BadName(f"{named.text} is withdrawn under the order on {under}, and is restored only with it")
            yield read_subject(under) if under else subject


def _is_same_page(one: str, other: str) -> bool:
    return urls.page_identity(one) == urls.page_identity(other)


def _orders_over(opened: OpenCollection, subject: Subject) -> list[str]:
    state = opened.withdrawals
    over = [state.order_over(subject.url)] if isinstance(subject, PageKey) else []
    posts = posts_of(opened, subject) if isinstance(subject, PostKey) else []
    others = (*over, *(other for held in posts for other in subjects_of(held.platform, held.post)), subject)
    standing = dict.fromkeys(other for other in others if other and other in state.standing)
    return [state.standing[other].under or subject_name(other) for other in standing]


def _preview(lifted: list[Subject], opened: OpenCollection) -> Iterator[Told]:
    ended = set(map(subject_name, lifted))
    for subject in lifted:
        yield Told(f"Would restore {opened.withdrawals.standing.get(subject) or subject_name(subject)}.")
        others = (name for name in _orders_over(opened, subject) if name not in ended)
        yield from (Told(f"Also over it, and not ended: the order on {name}.") for name in others)


def _report_restore(naming: Naming, lifted: list[Subject], opened: OpenCollection) -> Iterator[Told]:
    told = take_effect(opened)
    for subject in lifted:
        yield Told(f"Restored {subject_name(subject)}.")
        yield from (Told(f"It is still withdrawn with {name}.") for name in _orders_over(opened, subject))
    yield from told
    yield from namesakes(opened, naming, restoring=True)
