"""Takes a post, an account or a page out of access, and puts it back. No evidence is deleted."""

from collections.abc import Iterator
from contextlib import closing

from socialcrawl.catalog.gate import posts_of
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.withdrawals import PageKey, Subject, Withdrawals, subject_name, subjects_of
from socialcrawl.export.selection import Selection, Selector
from socialcrawl.publish.belongings import Belongings
from socialcrawl.publish.enforcing import Told, enforce, taking_turn
from socialcrawl.publish.naming import Named
from socialcrawl.publish.upkeep import rebuilt_with_ours
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import HARVESTS
from socialcrawl.util import times, urls
from socialcrawl.util.errors import BusyError, InputError

_WITH_PAGES = ("wacz", "cdx", "bag", "heritrix", "heritrix-seeds", "hosts")


def change_access(opened: OpenCollection, named: Named, reason: str, restoring: bool) -> Iterator[Told]:
    subjects = named.subjects(opened)
    if page := named.page(opened):
        known = (*opened.withdrawals.standing, *(restore.subject for restore in opened.withdrawals.restores))
        same = {each for each in known if isinstance(each, PageKey) and _is_same_page(each.url, page)}
        subjects += sorted(same, key=str) or [PageKey(page)]
    for subject in subjects:
        yield from (restore if restoring else withdraw)(opened, subject, reason)
    for key in named.namesakes(opened):
        if (key in opened.withdrawals) == restoring:
            other = f"`{key.platform} timeline id:{key.id}`"
            yield Told(
                f"Could not tell if you also mean another account that has had this handle: {other}", undone=True
            )


def _is_same_page(one: str, other: str) -> bool:
    return urls.page_identity(one) == urls.page_identity(other)


def withdraw(opened: OpenCollection, subject: Subject, reason: str) -> Iterator[Told]:
    posts, name = posts_of(opened, subject) if isinstance(subject, PostKey) else [], subject_name(subject)
    versions = [id for held in posts if held.post.edit_of for id in held.post.aliases]
    with closing(Belongings(opened)) as belongings:
        found = sorted(belongings.of(subject, is_new=False))
    opened.collection.record("withdraw", subject=name, urls=found, versions=versions, reason=reason)
    told = _take_effect(opened)
    yield Told(f"Withdrew {name}, with {len(opened.withdrawals.urls_of(subject)):,} pages and media files.")
    if isinstance(subject, AccountKey):
        yield Told("Where others mention the account in their own words, that stays.")
    yield from told
    for root in rebuilt_with_ours(opened.collection):
        yield Told(f"The collection {root} was rebuilt with our WARCs in it: withdraw there too.", undone=True)
    yield from (Told(f"Earlier export that may hold it: {name}") for name in _exports(opened, subject))


def restore(opened: OpenCollection, subject: Subject, reason: str) -> Iterator[Told]:
    """It can be given again, to finish one that was cut off."""
    if subject in opened.withdrawals:
        opened.collection.record("restore", subject=subject_name(subject), reason=reason)
    elif all(subject != earlier.subject for earlier in opened.withdrawals.restores):
        return
    told = _take_effect(opened)
    yield from (Told(f"Restored {subject_name(subject)}."), *told)
    for held in posts_of(opened, subject) if isinstance(subject, PostKey) else ():
        for other in filter(opened.withdrawals.__contains__, subjects_of(held.platform, held.post)):
            yield Told(f"It is still withdrawn with {subject_name(other)}.")


def _take_effect(opened: OpenCollection) -> list[Told]:
    try:
        with taking_turn(opened.collection, "withdraw"):
            return enforce(opened)
    except BusyError as error:
        opened.withdrawals = Withdrawals(opened.collection)
        return [
            Told(f"Exports follow at once, but replay does not yet: {error}. Run this again after it.", undone=True)
        ]


def _exports(opened: OpenCollection, subject: Subject) -> Iterator[str]:
    """What a query matched then cannot be told now, so only its other filters count."""
    posts = posts_of(opened, subject)
    started = {harvest.id: times.iso(harvest.started) for harvest in opened.store.scan(HARVESTS)}
    for event in opened.collection.events("export"):
        earlier = [post for post in posts if started[post.harvest][:16] <= event["time"]]
        filters = event["filters"]
        since, until = (times.seconds(filters[name]) if name in filters else None for name in ("since", "until"))
        kept = {name: filters[name] for name in ("seeds", "platforms", "harvests", "where") if name in filters}
        try:
            held = earlier and Selector(opened, Selection(**kept, since=since, until=until)).has_any(earlier)
        except InputError:  # its filter names a column that is no longer kept
            held = True
        if held or (isinstance(subject, PageKey) and event["format"] in _WITH_PAGES):
            yield f"{event['output']} ({event['format']}, {event['time']})"
