"""Copies the collection's own views into a package that has all the posts that they show."""

import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from html import unescape

from socialcrawl.catalog.addresses import Addresses, post_url
from socialcrawl.catalog.feed import reading
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.schema.tables import POSTS, URL_ALIASES, VIEWS, HeldPost
from socialcrawl.util.batches import batched
from socialcrawl.views.signposts import signpost_urls
from socialcrawl.views.site import is_free
from socialcrawl.views.writer import ViewWriter
from socialcrawl.warc.reader import read_member

_LINKS = re.compile(rb'href="([^"#]+)')
_BATCH = 1000


def views_show_just(opened: OpenCollection, posts: Iterable[HeldPost]) -> bool:
    """Whether the collection's views are up to date, and show these posts and no others.

    While an order stands, none is trusted: an export must not depend on how far the order has come.
    """
    if not opened.plugins.settings.warc.views or opened.withdrawals.standing or opened.collection.is_busy():
        return False
    with reading(opened) as database:
        if database.has_stale_views() or not database.is_caught_up:
            return False
    lacking = {hash(held.key) for held in posts}
    for held in _viewed(opened):
        if hash(held.key) not in lacking:
            return False
        lacking.remove(hash(held.key))
    return not lacking


def _viewed(opened: OpenCollection) -> Iterator[HeldPost]:
    return filter(opened.views, opened.store.scan(POSTS))


def copy_views(opened: OpenCollection, package: OpenCollection) -> None:
    """Those that a reader can come to. The others only stand where something was once shown, and may name it."""
    writer = ViewWriter(package, "export", nullcontext, every_spelling=True)
    try:
        seen: set[int] = set()
        _copy_linked(opened, writer, [opened.collection.front_url, *signpost_urls(opened.store)], seen)
        for batch in batched(_viewed(opened), _BATCH):
            _copy_linked(opened, writer, map(post_url, batch), seen)
        addresses = Addresses(opened)
        for alias in opened.store.scan(URL_ALIASES):
            if (view := writer.get(addresses.of_ref(alias.ref)[0])) and is_free(opened.store, alias.url):
                writer.alias(view, writer.spellings([alias.url]))
        writer.close()
    finally:
        writer.abandon()


def _copy_linked(opened: OpenCollection, writer: ViewWriter, starts: Iterable[str], seen: set[int]) -> None:
    """`seen` has the hashes of the views' keys, which take less memory than the keys."""
    waiting: list[str] = []

    def add(urls: Iterable[str]) -> None:
        for key in map(str.lower, urls):
            if hash(key) not in seen:
                seen.add(hash(key))
                waiting.append(key)

    add(starts)
    while waiting:
        keys, waiting[-_BATCH:] = waiting[-_BATCH:], []
        links: set[bytes] = set()
        for view in opened.store.get_many(VIEWS, keys):
            if view.original and (place := view.original.record):
                packed, record = read_member(
                    opened.collection.warcs.folder_of(place.file), place, view.original.record_id
                )
                writer.copy(view, packed)
                links.update(_LINKS.findall(record))
        add(unescape(link.decode()) for link in links)
