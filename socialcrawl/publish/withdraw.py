"""Takes a post, an account or a page out of access, and puts it back. No evidence is deleted."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from socialcrawl.catalog.versions import profile_versions
from socialcrawl.collection.access import copy_rules, write_rules
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.withdrawals import FOREVER, PageKey, Subject, Withdrawal, Withdrawals, subject_name
from socialcrawl.export.selection import Selection, Selector
from socialcrawl.publish.exposure import exposing
from socialcrawl.publish.merge import merge_records
from socialcrawl.publish.naming import Named
from socialcrawl.schema.history import POST_VERSIONS
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, HARVESTS, POSTS, HeldPost
from socialcrawl.store.lookup import post_by_name
from socialcrawl.util import times, urls
from socialcrawl.util.errors import BusyError, InputError
from socialcrawl.views.refresh import refresh_views
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.reader import read_outlinks

_WITH_PAGES = ("wacz", "cdx", "bag", "heritrix", "heritrix-seeds", "hosts")


class Told(NamedTuple):
    """A line for the operator."""

    text: str
    undone: bool = False  # they must act


def change_access(opened: OpenCollection, named: Named, reason: str, restoring: bool) -> Iterator[Told]:
    withdrawals = [Withdrawal(subject, _media(opened, subject)) for subject in named.subjects(opened)]
    if pages := named.pages(opened):
        withdrawals.append(Withdrawal(PageKey(pages[0]), pages))
    for found in withdrawals:
        if not restoring or found.subject in opened.withdrawals:
            yield from (restore if restoring else withdraw)(opened, found, reason)
    for key in named.namesakes(opened):
        if (key in opened.withdrawals) == restoring:
            other = f"`{key.platform} timeline id:{key.id}`"
            yield Told(
                f"Could not tell if you also mean another account that has had this handle: {other}", undone=True
            )


def posts_of(opened: OpenCollection, subject: Subject) -> list[HeldPost]:
    if isinstance(subject, AccountKey):
        return list(opened.store.scan(POSTS, "author", subject))
    held = post_by_name(opened.store, subject) if isinstance(subject, PostKey) else None
    return [held] if held else []


def _media(opened: OpenCollection, subject: Subject) -> list[str]:
    account = opened.store.get(ACCOUNTS, subject) if isinstance(subject, AccountKey) else None
    own = [held for held in posts_of(opened, subject) if not held.post.repost_of]
    earlier = opened.store.among(POST_VERSIONS, "post", [held.key for held in own if held.earlier])
    media = [item for held in own for item in held.media]
    media += (item for each in earlier for item in (*each.post.media, *each.files))
    waiting = [*(url for item in media for url in item.urls), account.account.avatar if account else ""]
    waiting += (profile.account.avatar for profile in (profile_versions(opened.store, account.key) if account else ()))
    found = dict.fromkeys(filter(None, map(urls.clean, waiting)))
    for url in list(found):
        found |= dict.fromkeys(_parts_of(opened, url))
    return list(found)


def _parts_of(opened: OpenCollection, url: str, depth: int = 3) -> Iterator[str]:
    """Where a media file redirects, and a playlist's segments."""
    entry = opened.store.get(ENTRIES, url)
    for link in read_outlinks(opened.collection.archive, entry.record) if entry and entry.record and depth else ():
        if link.hop in "ER":
            yield from (link.url, *_parts_of(opened, link.url, depth - 1))


def withdraw(opened: OpenCollection, found: Withdrawal, reason: str) -> Iterator[Told]:
    posts = posts_of(opened, found.subject) if isinstance(found.subject, PostKey) else []
    versions = [id for held in posts if held.post.edit_of for id in held.post.aliases]
    opened.collection.record(
        "withdraw", subject=subject_name(found.subject), urls=found.urls, versions=versions, reason=reason
    )
    yield Told(f"Withdrew {subject_name(found.subject)}, with {len(found.urls):,} pages and media files.")
    yield from _take_effect(opened)
    yield from (Told(f"Earlier export that may hold it: {name}") for name in _exports(opened, found.subject))


def restore(opened: OpenCollection, found: Withdrawal, reason: str) -> Iterator[Told]:
    opened.collection.record("restore", subject=subject_name(found.subject), reason=reason)
    yield Told(f"Restored {subject_name(found.subject)}.")
    yield from _take_effect(opened)


def _take_effect(opened: OpenCollection) -> Iterator[Told]:
    try:
        with opened.collection.locked("withdraw"):
            problems = enforce(opened, [])
    except BusyError:
        problems = publish_rules(opened)
        yield Told(
            "A harvest is running. Exports follow at once; views and raw replies follow when it closes, or when a stream next publishes."
        )
    yield from (Told(problem, undone=True) for problem in problems)
    if merge_records(opened.collection)[0]:
        yield Told("Merge again to give the targets the new views.")


def enforce(opened: OpenCollection, new_files: list[str]) -> list[str]:
    """Bring views and access rules in line with the withdrawals. Gives the targets that could not be reached."""
    collection = opened.collection
    state = opened.withdrawals = Withdrawals(collection)
    if not state.standing and not state.unapplied:
        return []
    if state.unapplied:
        refresh_views(opened)
    standing: set[Subject] = {subject for subject in state.standing if not isinstance(subject, PageKey)}
    blocked: dict[Subject, dict[str, str]] = defaultdict(dict)
    # What was just withdrawn may be in any file; the rest only in those that a harvest has just added.
    everything = sorted(collection.archive.glob("*.warc.gz"))
    for subjects, paths in (
        (standing & state.unapplied, everything),
        (
            standing - state.unapplied,
            [collection.archive / name for name in sorted(new_files) if (collection.archive / name).exists()],
        ),
    ):
        for subject, url, before in exposing(opened, paths, subjects) if subjects else ():
            blocked[subject][url] = max(before, blocked[subject].get(url, ""))
    for subject in sorted(state.unapplied | blocked.keys(), key=subject_name):
        media = dict.fromkeys(_media(opened, subject) if subject in standing else (), FOREVER)
        collection.record("applied", subject=subject_name(subject), blocked=blocked[subject] | media)
    return publish_rules(opened)


def publish_rules(opened: OpenCollection) -> list[str]:
    collection = opened.collection
    opened.withdrawals = Withdrawals(collection)
    write_rules(collection, opened.withdrawals.blocked)
    records, flaws = merge_records(collection)
    problems = [flaw.text for flaw in flaws]
    unknown = [flaw.path for flaw in flaws if not flaw.copy]
    lost = (collection.root / name for name in sorted(Losses(collection.root).records))
    unknown += (path for path in lost if path.parent.name == "merges" and not path.exists())
    problems += (
        f"Could not tell the target of merge {path.stem}. The rules are in {collection.root / 'acl'}."
        for path in unknown
    )
    for record in {record.target: record for record in records}.values():
        try:
            if not record.acl or not Path(record.acl).parent.is_dir():
                raise OSError("its folder is not there" if record.acl else "it has no folder of access rules on record")
            copy_rules(collection, Path(record.acl))
        except OSError as error:
            problems.append(
                f"Could not reach the target {record.target}: {error}. The rules are in {collection.root / 'acl'}."
            )
    return problems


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
