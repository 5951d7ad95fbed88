"""Says where a subject is held and shown: for `locate`, and before anything is withdrawn or erased."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path

from socialcrawl import __version__
from socialcrawl.catalog.gate import posts_of
from socialcrawl.catalog.versions import post_versions, profile_versions
from socialcrawl.collection.erased import NAME
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.orders import Event, erasures_due, set_log
from socialcrawl.collection.subjects import Subject, read_subject, subject_name, subjects_of
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.publish.belongings import Belongings
from socialcrawl.publish.binding import EARLIER_ERASURE
from socialcrawl.publish.enforcing import unfinished
from socialcrawl.publish.holdings import Holdings, earlier_exports, holdings_of
from socialcrawl.publish.members import Members
from socialcrawl.publish.merge_records import by_place, forgotten_targets, merge_records, warcs_of
from socialcrawl.publish.naming import BadName, Naming
from socialcrawl.publish.reposts import Doubts, unmatched
from socialcrawl.publish.told import Told
from socialcrawl.schema.journal import operator
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import HeldPost
from socialcrawl.util import times
from socialcrawl.warc import own_index
from socialcrawl.warc.blanks import is_blank
from socialcrawl.warc.cdx import IndexLine
from socialcrawl.warc.names import is_private, series_of_file
from socialcrawl.warc.record_check import recorded_checksums
from socialcrawl.warc.replacements import old_copies, replacements

_KINDS = {"api": "API reply", "views": "view"}
_UNKNOWN = (
    "Not covered: backups and copies that were made by other means than socialcrawl, copies of exports, captures by other"
    " crawlers, and what others say of it in their own posts and pages."
)


def locate(members: Members, naming: Naming) -> Iterator[Told]:
    yield from members.look_for(naming)
    yield Told(f"Where {', '.join(named.text for named in naming)} is held and shown")
    yield Told(f"Stated {times.iso(time.time())} by {operator()} with socialcrawl {__version__}, of {members.root}")
    yield from members.each(lambda opened: _statement(opened, naming))
    yield from (doubts := Doubts(naming.orders)).look_through(members)
    yield from doubts.told("It is listed above.")
    yield Told(_UNKNOWN)


def standing_orders(members: Members) -> Iterator[Told]:
    def listed(opened: OpenCollection) -> Iterator[Told]:
        yield from map(Told, order_lines(opened.withdrawals) or ["No order stands."])
        yield from unfinished(opened.collection)

    return members.each(listed)


def order_lines(state: Withdrawals) -> list[str]:
    under = Counter(each.under for each in state.standing.values())
    return [
        *(
            f"Withdrawn: {each}" + (f", with {n:,} accounts and posts" if (n := under[subject_name(subject)]) else "")
            for subject, each in state.standing.items()
            if each.under in ("", EARLIER_ERASURE)
        ),
        *_erasure_lines(state.erased.events),
    ]


def orders_on(opened: OpenCollection, text: str, with_erasures: bool = True) -> list[str]:
    """Those that take what `text` names, be it by way of its author, its post or its host."""
    state, naming = opened.withdrawals, Naming([text])
    if not state:
        return []
    with suppress(BadName):
        naming.look_in(opened)
    subjects = _subjects_over(opened, naming)
    erasures = state.erased.that_took(subjects) if with_erasures else []
    return [*_standing_lines(state, subjects), *_erasure_lines(erasures)]


def _subjects_over(opened: OpenCollection, naming: Naming) -> list[Subject]:
    state = opened.withdrawals
    subjects = [subject for named in naming for subject in (*(order.subject for order in named.orders), *named.by_name)]
    posts = [held for key in subjects if isinstance(key, PostKey) for held in posts_of(opened, key)]
    subjects += (each for held in posts for each in subjects_of(held.platform, held.post))
    for url in (named.url for named in naming if named.url):
        subjects += (subject for subject, each in state.standing.items() if url in each.urls)
        subjects += filter(None, [state.order_over(url)])
    return subjects


def _standing_lines(state: Withdrawals, subjects: Iterable[Subject]) -> list[str]:
    """The orders on them, and those that these are under."""
    found = [state.standing[subject] for subject in subjects if subject in state.standing]
    over = (state.standing.get(read_subject(each.under)) for each in found if each.under)
    return list(dict.fromkeys(f"Withdrawn: {each}" for each in (*found, *filter(None, over))))


def _erasure_lines(events: list[Event]) -> list[str]:
    """One of a set is on record twice: as it was ordered, and as it was carried out here."""
    return list(
        dict.fromkeys(f"Erased: {each['time'][:10]} by {each['operator']}: {each['reason']}" for each in events)
    )


def erased_but_in_set(collection: Collection, names: Iterable[Subject] | None = None) -> list[Subject]:
    """The subjects of its set's orders that only its own erasures took, or those of them that took any of `names`."""
    erased, of_set = Withdrawals(collection).erased, list(set_log(collection.root.parent))
    own = {event.get("id") for event in (erased.events if names is None else erased.that_took(names))}
    own -= {event.get("plan") for event in of_set} | {None}
    ordered = (event["subject"] for event in of_set if event["event"] == "withdraw") if own else ()
    subjects = (read_subject(name) for name in dict.fromkeys(ordered) if name != NAME)
    return [each for each in subjects if any(event.get("id") in own for event in erased.that_took([each]))]


def unreached(collection: Collection) -> Iterator[str]:
    """The copies of WARCs that no erasure has replaced, and the orders that still name what was erased."""
    if erased_but_in_set(collection):
        folder = collection.root.parent
        yield f"Not reached: the set's order in {set_log(folder).path}, which names it. Give the `erase` to {folder} too."
    for path in old_copies(collection.root):
        yield f"Not reached: the offloaded copy {path}. Wherever that is now, it holds what was erased."
    for name in forgotten_targets(collection, set(replacements(collection.root))):
        yield f"Not reached: {name}, which a merge gave our WARCs, and which has since been forgotten."


def _statement(opened: OpenCollection, naming: Naming) -> Iterator[Told]:
    state, holdings = opened.withdrawals, holdings_of(opened, naming.orders)
    others = (key for named in naming for key in named.accounts[1:])
    subjects = (
        *holdings.orders.standing,
        *_subjects_over(opened, naming),
        *(held.key for held in holdings.posts),
        *others,
    )
    yield from map(Told, _standing_lines(state, subjects))
    if not erasures_due(opened.collection) and (erasures := state.erased.that_took(holdings.orders.standing)):
        yield from map(Told, _erasure_lines(erasures))
        exports = (name for event in erasures for name in event.get("exports", ()))
        yield from (Told(f"Earlier export that may hold it: {name}") for name in exports)
        yield from map(Told, unreached(opened.collection))
    yield from contents(opened, holdings)
    if holdings:
        yield Told(f"It is also in the store and the catalog in {opened.collection.state}.")
        yield Told("Its names and addresses may be in the logs, journals and reports, and in the metadata WARCs.")
    for folder in filter(
        lambda folder: any(folder.glob("*")), (opened.collection.set_aside, opened.collection.damaged)
    ):
        yield Told(f"{folder} has parts of WARCs, which may hold it.")
    yield from (
        Told(f"Namesake, not in this statement: {subject_name(key)}") for named in naming for key in named.accounts[1:]
    )
    yield from lookalikes(opened, naming)
    yield from unmatched(naming.orders, opened)
    yield from unfinished(opened.collection)


def lookalikes(opened: OpenCollection, naming: Naming) -> Iterator[Told]:
    """Replay takes more spellings for one URL than a server need do, such as those that differ in case."""
    with closing(Belongings(opened)) as belongings:
        for named in (named for named in naming if named.url and not (named.posts or named.claims)):
            others = belongings.replayed_at(named.url) - belongings.captured_as(named.url)
            for url in sorted(url for url in others if not opened.withdrawals.hides_url(url)):
                text = (
                    f"Replay also shows {url} at {named.url}. It is not taken for the same page: give it too if it is."
                )
                yield Told(text, undone=not named.is_page)


def contents(opened: OpenCollection, holdings: Holdings) -> Iterator[Told]:
    """Each post, profile and capture, and each other place that has a copy."""
    if not holdings:
        if not erasures_due(opened.collection):  # that one may know more of its names
            yield Told("Nothing of it is held.")
        return
    for held in holdings.accounts:
        versions = len(profile_versions(opened.store, held.key))
        yield Told(f"Profile: {held.account.url or held.account.handle}, {_counted(versions, 'version')}")
    for post in holdings.posts:
        yield Told(_post_line(opened, post))
    yield from map(Told, _capture_lines(opened.collection, holdings.captures))
    for line in holdings.shared:
        yield Told(f"Not its own, and stays: {line.url}, which has the same content.")
    yield from _target_lines(opened.collection, holdings.captures)
    for name in earlier_exports(opened, list(holdings.orders.standing)):
        yield Told(f"Earlier export that may hold it: {name}")
    for name in sorted(holdings.unread):
        yield Told(f"Could not tell which media go with it, since {name} is not at hand.", undone=True)


def _counted(number: int, what: str) -> str:
    return f"{number:,} {what}{'' if number == 1 else 's'}"


def _post_line(opened: OpenCollection, held: HeldPost) -> str:
    post, versions = held.post, _counted(len(post_versions(opened.store, held)), "version")
    kind = f"Repost by @{post.author or post.author_id}" if post.repost_of else "Post"
    state = "found by search and exports" if opened.shows(held) else "not shown"
    if held.deleted:
        asked = "search and exports give it only when asked for deleted posts" if opened.shows(held) else state
        state = f"found deleted {held.deleted}; {asked}"
    return f"{kind}: {post.url}, posted {post.created_at or 'at an unknown time'}, {versions}; {state}"


def _capture_lines(collection: Collection, captures: list[IndexLine]) -> Iterator[str]:
    withheld = {(line.filename, line.offset) for line in own_index.withheld(collection)}
    checksums = recorded_checksums(collection.root)
    for name, lines in groupby(captures, lambda line: line.filename):
        path = collection.warcs.path(name)
        checksum = f", SHA-256 {checksums[name]}" if checksums.get(name) else ""
        yield f"In {path}{'' if path.exists() else ', which is not at hand'}{checksum}:"
        for line in lines:
            state = "withheld" if (name, line.offset) in withheld else "indexed" if is_private(name) else "replayed"
            kind = _KINDS.get(series_of_file(name), "capture")
            yield f"  {times.from_digits(line.time)} {kind} {line.url[:300]} at offset {line.offset}; {state} here"


def _target_lines(collection: Collection, captures: list[IndexLine]) -> Iterator[Told]:
    for records in by_place(merge_records(collection)[0]):
        names = warcs_of(records)
        target, folder = records[-1].target, Path(records[-1].folder)
        if lines := [line for line in captures if line.filename in names]:
            try:
                held = _counted(_not_blank(folder, lines), "capture")
                yield Told(f"The merged target {target} has {held} of these, in {folder}.")
            except OSError as error:
                yield Told(f"Could not look in the merged target {target}, which may have it: {error}", undone=True)
    for name in forgotten_targets(collection, {line.filename for line in captures}):
        yield Told(f"{name} was given it by a merge, and has since been forgotten. No order reaches it.")


def _not_blank(folder: Path, captures: list[IndexLine]) -> int:
    count = 0
    for name, lines in groupby(captures, lambda line: line.filename):
        with (folder / name).open("rb") as file:
            count += sum(not is_blank(file, int(line.offset)) for line in lines)
    return count
