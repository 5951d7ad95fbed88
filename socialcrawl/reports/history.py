"""Every sighting of a post or a profile: its versions, states and counts."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from socialcrawl.catalog.addresses import read_viewed
from socialcrawl.catalog.database import Database
from socialcrawl.catalog.sightings import PROFILE_FIELDS
from socialcrawl.catalog.versions import attachments, post_versions, profile_versions, wording
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import subject_name
from socialcrawl.schema.history import ACCOUNT_COUNTS, DELETED, POST_COUNTS, PRESENT
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import HeldAccount, HeldPost
from socialcrawl.schema.target import WEB
from socialcrawl.store.lookup import find_account, find_post, held_at
from socialcrawl.util import times
from socialcrawl.util.differences import ADDED, REMOVED, differences
from socialcrawl.util.errors import InputError

_PRINTED = ("warning", "text", "handle", *PROFILE_FIELDS)
_MARKS = {REMOVED: "[-{}-]", ADDED: "{{+{}+}}"}


class Observation(Struct, omit_defaults=True):
    time: str
    state: str
    source: str  # call, stream or import
    url: str  # without its query, which may name other people
    harvest: str
    warc_file: str
    warc_offset: int
    collected_at: str = ""  # by another tool, if it is imported
    version: int | None = None  # from 1
    counts: dict[str, int] = {}
    votes: list[int] = []
    content: dict[str, Any] = {}  # of its version
    changes: dict[str, str] = {}  # from the version before, the first time that this one is seen


class _Version(NamedTuple):
    number: int  # as the store has it
    content: dict[str, Any]
    compared: dict[str, str]


def marked_changes(old: str, new: str) -> str:
    """As `git diff --word-diff` writes them."""
    return "".join(_MARKS.get(change, "{}").format(text) for change, text in differences(old, new))


def subject_of(opened: OpenCollection, text: str) -> HeldPost | HeldAccount:
    try:
        ref, link = read_viewed(opened.plugins, text)
    except ValueError as error:
        raise InputError(f"{text!r}: {error}") from None
    held: HeldPost | HeldAccount | None = None
    if ref.kind in ("post", "thread", "timeline"):
        held = find_account(opened.store, ref) if ref.kind == "timeline" else find_post(opened.store, ref)
    if held is None and (url := ref.value if ref.platform == WEB else link):
        held = held_at(opened.store, url)
    if held is None:
        raise InputError(f"{text!r} is no post or account of the collection")
    if not (opened.shows(held) if isinstance(held, HeldPost) else opened.shows_account(held)):
        raise InputError(f"{text!r} is outside the collection's scope, or has been withdrawn")
    return held


def post_history(opened: OpenCollection, database: Database, held: HeldPost) -> list[Observation]:
    versions = []
    for version in post_versions(opened.store, held):
        post = version.post
        content = {"url": post.url, "edited_at": post.edited_at, "text": post.text, "warning": post.warning}
        details = {"poll": post.poll and post.poll.options, "media": post.media, "tags": post.tags}
        versions.append(_Version(version.number, content | details, {"text": wording(post)}))
    return _observations(database, held.key, versions, POST_COUNTS)


def account_history(opened: OpenCollection, database: Database, key: AccountKey) -> list[Observation]:
    versions = []
    for profile in profile_versions(opened.store, key):
        content = {name: getattr(profile.account, name) for name in ("handle", *PROFILE_FIELDS)}
        versions.append(_Version(profile.number, content, content))
    return _observations(database, key, versions, ACCOUNT_COUNTS)


def _observations(
    database: Database, key: PostKey | AccountKey, versions: list[_Version], counted: tuple[str, ...]
) -> list[Observation]:
    places, met, found = {version.number: place for place, version in enumerate(versions)}, set(), []
    for moment, *about, number, counts, votes, collected in database.rows(
        "SELECT time, state, source, url, harvest, file, offset, version, counts, votes, collected"
        " FROM observations JOIN records ON records.id = record WHERE subject = ? ORDER BY time, file, offset, state DESC, version",
        subject_name(key),
    ):
        seen = Observation(times.iso(moment), *about)
        seen.url, seen.collected_at = seen.url.partition("?")[0], collected or ""
        numbers = zip(counted, msgspec.json.decode(counts or "[]"), strict=False)
        seen.counts, seen.votes = {name: n for name, n in numbers if n is not None}, msgspec.json.decode(votes or "[]")
        if (place := places.get(number)) is not None:
            version, before = versions[place], versions[place - 1].compared
            seen.version, seen.content = place + 1, {name: value for name, value in version.content.items() if value}
            if place and place not in met:
                changed = ((name, text) for name, text in version.compared.items() if text != before[name])
                seen.changes = {name: marked_changes(before[name], text) for name, text in changed}
            met.add(place)
        found.append(seen)
    return found


def _printed(content: dict[str, Any]) -> dict[str, str]:
    """Of a first version."""
    printed = {name: content[name] for name in _PRINTED if name in content}
    if attached := "\n".join(attachments(content.get("poll", ()), content.get("media", ()))):
        printed["text"] = f"{printed.get('text', '')}\n{attached}".lstrip()
    return printed


def history_lines(observations: list[Observation]) -> Iterator[str]:
    """Sightings in a row that show the same are one line."""
    newest, state = 0, PRESENT
    for _, same in groupby(
        observations, lambda seen: (seen.state, seen.source == "import", seen.version, seen.counts, seen.votes)
    ):
        first, *others = same
        is_new, words = (first.version or 0) > newest, []
        if first.source == "import":
            words.append(f"imported, as collected {first.collected_at}" if first.collected_at else "imported")
            if first.state == PRESENT:  # that says nothing of the present
                first.state = state
        if first.state != state:
            words.append({DELETED: "found deleted", PRESENT: "back again"}.get(first.state, first.state))
        if first.version:
            edited = f", edited {edited_at}" if (edited_at := first.content.get("edited_at")) and is_new else ""
            words.append(f"version {first.version}{edited}" + (", an old copy" if first.version < newest else ""))
        numbers = [f"{number:,} {name}" for name, number in first.counts.items()]
        numbers += [f"votes {' / '.join(map(str, first.votes))}"] if first.votes else []
        words += [", ".join(numbers)] if numbers else []
        words += [f"seen so {len(others) + 1:,} times, until {others[-1].time}"] if others else []
        yield f"{first.time}  {'; '.join(words) or ('seen' if first.state == PRESENT else first.state)}"
        if is_new:
            shown = first.changes or _printed(first.content)
            for name, text in shown.items():
                yield from (f"    {line}" for line in (text if name == "text" else f"{name}: {text}").splitlines())
            yield f"    in {first.warc_file} at offset {first.warc_offset}"
        newest, state = max(newest, first.version or 0), first.state
