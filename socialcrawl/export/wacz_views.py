"""The views of a package. Unless the collection's own will do, they are made from a copy of the selected posts."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from socialcrawl.catalog.feed import writing
from socialcrawl.catalog.filing import link_url, media_urls
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.export.captures import Reach
from socialcrawl.export.selection import Selector
from socialcrawl.export.wacz_own_views import copy_views, views_show_just
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.history import EARLIER_PROFILES, POST_VERSIONS, PROFILES, PostVersion, Profile
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import (
    ACCOUNTS,
    ENTRIES,
    POST_ALIASES,
    POSTS,
    SEEDS,
    URL_ALIASES,
    HeldAccount,
    HeldPost,
    PostAlias,
)
from socialcrawl.schema.target import WEB
from socialcrawl.store import Store
from socialcrawl.store.lookup import post_by_name, redirect_chain
from socialcrawl.store.outbox import send_all
from socialcrawl.util import urls
from socialcrawl.util.batches import batched
from socialcrawl.views.builder import build_views
from socialcrawl.warc.reader import UnreadableWarc


def write_views(selector: Selector, reach: Reach, package: Collection) -> None:
    if not _copy_own_views(selector, package):
        _make_views(selector, reach, package)
        return
    for batch in batched(_with_quoted(selector), 1000):
        _reach_for(selector.opened.store, reach, batch)


def _copy_own_views(selector: Selector, package: Collection) -> bool:
    opened = selector.opened
    # A selector of its own, since each pass over the posts counts them.
    if selector.selection.is_partial or not views_show_just(opened, _with_quoted(Selector(opened, selector.selection))):
        return False
    with suppress(UnreadableWarc), package.store() as store:
        copy_views(opened, _subset(opened, package, store))
        return True
    shutil.rmtree(package.root)  # a view is away or damaged, and they can all be made anew
    package.create()
    return False


def _subset(opened: OpenCollection, package: Collection, store: Store) -> OpenCollection:
    subset = OpenCollection(package, store, opened.store)
    subset.plugins, subset.withdrawals = opened.plugins, opened.withdrawals
    subset.views_deleted = True  # it has only those that were selected
    return subset


def _make_views(selector: Selector, reach: Reach, package: Collection) -> None:
    with package.store() as store:
        store.transact(lambda: _copy(selector, reach, store))
        send_all(store)
        subset = _subset(selector.opened, package, store)
        with writing(subset, is_searchable=False) as database:
            build_views(subset, database, "export", is_package=True)


def _with_quoted(selector: Selector) -> Iterator[HeldPost]:
    opened = selector.opened
    for held in selector.posts():
        yield held
        for id in filter(None, (held.post.quote_of, held.post.repost_of)):
            other = post_by_name(opened.store, PostKey(held.platform, id))
            if other and opened.shows(other) and (selector.selection.takes_deleted or not other.deleted):
                yield replace(other, context=True)


def _named_urls(posts: Iterable[HeldPost]) -> set[str]:
    found = {url for held in posts for url in (*media_urls(held), *map(link_url, held.post.links)) if url}
    return found | {urls.escaped_fragment(url) for url in found if urls.has_route(url)}


class _Related(NamedTuple):
    """What the views of some posts show beside them."""

    versions: list[PostVersion]
    accounts: list[HeldAccount]
    earlier_profiles: list[Profile]
    posts: list[HeldPost]  # each of their versions
    avatars: set[str]


def _reach_for(source: Store, reach: Reach, batch: list[HeldPost]) -> _Related:
    versions = source.among(POST_VERSIONS, "post", [held.key for held in batch if held.earlier])
    by_key, authors = {held.key: held for held in batch}, {held.author_key for held in batch}
    every = [*batch, *(replace(by_key[version.key], post=version.post, files=version.files) for version in versions)]
    for held in every:
        reach.add_post(held)
    accounts, earlier = source.get_many(ACCOUNTS, authors), source.among(EARLIER_PROFILES, "account", authors)
    profiles = (*(each.account for each in accounts), *(each.account for each in earlier))
    avatars = {urls.clean(profile.avatar) or "" for profile in profiles}
    for avatar in avatars:
        reach.add(avatar)
    return _Related(versions, accounts, earlier, every, avatars)


def _copy(selector: Selector, reach: Reach, subset: Store) -> None:
    source = selector.opened.store
    for batch in batched(_with_quoted(selector), 1000):
        versions, accounts, earlier_profiles, every, avatars = _reach_for(source, reach, batch)
        # One that is only quoted must not take the place of the same post as it was selected.
        known = {held.key for held in subset.get_many(POSTS, {held.key for held in batch})}
        subset.put(POSTS, [held for held in batch if held.context and held.key not in known])
        subset.put(POSTS, [held for held in batch if not held.context])
        subset.put(POST_VERSIONS, versions)
        subset.put(ACCOUNTS, accounts)
        subset.put(PROFILES, source.get_many(PROFILES, {held.author_key for held in batch}))
        subset.put(EARLIER_PROFILES, earlier_profiles)
        subset.put(POST_ALIASES, [PostAlias(name, held.key) for held in batch for name in held.names[1:]])
        seeds = {*(ref for held in batch for ref in held.lists), *(known.seed for known in accounts if known.seed)}
        subset.put(SEEDS, source.get_many(SEEDS, seeds))
        subset.put(ENTRIES, [entry for url in _named_urls(every) | avatars for entry in redirect_chain(source, url)])
    subset.put(URL_ALIASES, source.scan(URL_ALIASES))
    for sites in batched(reach.seeds, 1000):
        subset.put(SEEDS, source.get_many(SEEDS, [Ref(WEB, "page", url) for url in sites]))
        subset.put(ENTRIES, source.get_many(ENTRIES, sites))
