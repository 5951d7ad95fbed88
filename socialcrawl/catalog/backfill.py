"""Reads history from the WARCs that were written before any was kept. It can be cut off, and goes on by the file."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial

import msgspec
from msgspec.structs import replace

from socialcrawl.catalog.audit import is_whole, state_in
from socialcrawl.catalog.edits import apply_edits
from socialcrawl.catalog.extract import extract
from socialcrawl.catalog.sightings import Observer, note_listed
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.plugin.model import Post, Ref
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.history import DELETED, PRESENT
from socialcrawl.schema.journal import journal_lines
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import (
    FILES,
    HARVESTS,
    LOCKS,
    POST_ALIASES,
    POSTS,
    SEEDS,
    Lock,
    PostAlias,
    Seed,
    WarcFile,
)
from socialcrawl.schema.target import AuditTarget
from socialcrawl.store.changes import Changes, journal_file
from socialcrawl.store.lookup import post_by_name
from socialcrawl.store.outbox import new_sender, send_all
from socialcrawl.util.batches import batched
from socialcrawl.util.files import is_writable
from socialcrawl.util.terminal import say
from socialcrawl.warc.names import series_of_file

_SENT = "all sent"
_REREAD = 2  # the first pass; the second notes the sightings


def backfill(opened: OpenCollection) -> None:
    store, collection = opened.store, opened.collection

    def unread(state: str) -> list[WarcFile]:
        return sorted((file for file in store.scan(FILES, "state", state) if file.unread), key=lambda file: file.name)

    if not (unread("unread") or unread("open")):
        return
    with collection.setting_up() if is_writable(collection.state) else nullcontext():
        sender = new_sender()
        if unread("unread"):
            say(f"Reading the history of {collection.root} from its WARCs")
        for file in unread("unread"):
            if file.unread == _REREAD:
                _pass_over(opened, file, _read_again, sender)
        for file in unread("unread"):
            _pass_over(opened, file, _observe, sender)
        if not store.get(LOCKS, _SENT):
            _recall_metadata(opened)
            send_all(store)
            store.transact(lambda: store.put(LOCKS, [Lock(_SENT, 0)]))


def _captures(opened: OpenCollection, name: str) -> Iterator[Capture]:
    from socialcrawl.warc.reader import read_captures, read_payload  # slow to import, and seldom needed

    warcs = opened.collection.warcs
    for stored in read_captures(warcs.path(name)) if series_of_file(name) == "api" else ():
        job = stored.provenance.job
        if job.role == "own" and opened.plugins.can_read(job.target.ref, job.is_segment):
            with suppress(FileNotFoundError):  # the original of a revisit
                if stored.revisit:
                    stored.exchange.body = read_payload(warcs, opened.store, stored.place).body
                capture = extract(opened.plugins, job, stored.exchange)
                capture.record = stored.place
                apply_edits(capture, stored.provenance.edits)
                yield capture


def _pass_over(
    opened: OpenCollection, file: WarcFile, step: Callable[[OpenCollection, Changes, Capture], None], sender: str
) -> None:
    store = opened.store

    def work(captures: list[Capture]) -> None:
        changes = Changes(store, file.harvest)
        for capture in captures:
            step(opened, changes, capture)
        changes.lines.clear()  # that harvest's journal is closed
        changes.finish(sender)

    with suppress(FileNotFoundError):  # it is on another machine or on tape, and `rebuild` can read it later
        for captures in batched(_captures(opened, file.name), 20):
            store.transact(partial(work, captures))
    store.transact(lambda: store.put(FILES, [replace(file, unread=file.unread - 1)]))


def _posts_in(capture: Capture) -> Iterator[tuple[PostKey, Post, bool]]:
    """Each with whether it only came along."""
    for page in capture.all_pages:
        for posts, context in ((page.context, True), (page.posts, False)):
            yield from ((PostKey(capture.job.target.platform, p.id), p, context) for p in posts if p.public)


def _read_again(opened: OpenCollection, changes: Changes, capture: Capture) -> None:
    """Today's plugins find more in the reply that a post is held from."""
    changes.fetch(POSTS, [key for key, _, _ in _posts_in(capture)])
    for key, post, _ in _posts_in(capture):
        if post.edit_of:
            _join_edit(changes, key, post)
        held = changes.get(POSTS, key)
        is_bare = post.repost_of and post.needs and not post.text  # a stream's, which was completed from elsewhere
        if (
            held
            and held.record == capture.record
            and not is_bare
            and post.locator == (held.post.locator or post.locator)
        ):
            held.post = replace(post, position=None, reply_count=held.post.reply_count or post.reply_count)
            held.seen = held.last_seen = round(capture.exchange.started, 3)
            changes.put(POSTS, held)


def _join_edit(changes: Changes, key: PostKey, post: Post) -> None:
    """It was held as a post of its own."""
    name = PostKey(key.platform, post.locator)
    if own := changes.store.get(POSTS, name):
        if first := changes.get(POSTS, key):
            first.lists = list(dict.fromkeys((*first.lists, *own.lists)))
            first.context &= own.context
        changes.put(POSTS, first or replace(own, post=replace(post, position=None)))
        changes.put(POST_ALIASES, PostAlias(name, key))
        changes.store.delete(POSTS, [name])
        changes.parcel.posts.append(name)


def _observe(opened: OpenCollection, changes: Changes, capture: Capture) -> None:
    first, observer = capture.job.calls[0], Observer(changes, opened.plugins, capture)
    states = {name: DELETED for page in capture.all_pages for name in page.deleted}
    is_audit = isinstance(first, AuditTarget)
    if is_audit and not first.window:
        states = {target.ref.value: state_in(capture, target.ref.value) for target in capture.job.calls}
    if is_whole(capture, is_audit and bool(opened.plugins.endpoint(first.ref).price)):
        changes.fetch(POSTS, [key for key, _, _ in _posts_in(capture)])
        for key, post, context in _posts_in(capture):
            if held := changes.get(POSTS, key):
                observer.post(held, post, context)
        for page in () if is_audit else capture.all_pages:
            observer.accounts(page.accounts)
            note_listed(observer, changes, first, page)
        states = {name: state for name, state in states.items() if state != PRESENT}
    for name, state in states.items():
        held = post_by_name(changes, PostKey(first.platform, name))
        if held and state and name in (held.post.id, held.post.locator):
            observer.post_state(held, state)


def _recall_metadata(opened: OpenCollection) -> None:
    """The journals tell what each seed's metadata was in earlier harvests."""
    store = opened.store
    known: dict[Ref, Seed] = {}
    for id in sorted(harvest.id for harvest in store.scan(HARVESTS)):
        for _, event in journal_lines(opened.collection.root / journal_file(id)):
            for seed in msgspec.convert(event["seeds"], list[Seed]) if event and event["event"] == "seeds" else ():
                if seed.metadata or seed.ref in known:
                    known[seed.ref] = replace(seed, earlier=[]).after(known.get(seed.ref), id)
    for refs in batched((ref for ref, seed in known.items() if seed.earlier), 1000):
        seeds = [replace(seed, earlier=known[seed.ref].earlier) for seed in store.get_many(SEEDS, refs)]
        store.transact(partial(store.put, SEEDS, seeds))
