"""The views of a package. They are made from a copy of the selected posts, and so can show no others."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from socialcrawl.catalog.feed import writing
from socialcrawl.catalog.filing import link_url, media_urls
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.export.captures import Reach
from socialcrawl.export.selection import Selector
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.history import EARLIER_PROFILES, POST_VERSIONS, PROFILES
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import (
    ACCOUNTS,
    ENTRIES,
    POST_ALIASES,
    POSTS,
    SEEDS,
    URL_ALIASES,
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


def write_views(selector: Selector, reach: Reach, package: Collection) -> None:
    opened = selector.opened
    with package.store() as store:
        store.transact(lambda: _copy(selector, reach, store))
        send_all(store)
        subset = OpenCollection(package, store, opened.store)
        subset.plugins, subset.withdrawals = opened.plugins, opened.withdrawals
        subset.views_deleted = True  # it has only those that were selected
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


def _copy(selector: Selector, reach: Reach, subset: Store) -> None:
    source = selector.opened.store
    for batch in batched(_with_quoted(selector), 1000):
        versions = source.among(POST_VERSIONS, "post", [held.key for held in batch if held.earlier])
        by_key = {held.key: held for held in batch}
        every = [
            *batch,
            *(replace(by_key[version.key], post=version.post, files=version.files) for version in versions),
        ]
        for held in every:
            reach.add_post(held)
        # One that is only quoted must not take the place of the same post as it was selected.
        known = {held.key for held in subset.get_many(POSTS, by_key)}
        subset.put(POSTS, [held for held in batch if held.context and held.key not in known])
        subset.put(POSTS, [held for held in batch if not held.context])
        subset.put(POST_VERSIONS, versions)
        authors = {held.author_key for held in batch}
        subset.put(ACCOUNTS, accounts := source.get_many(ACCOUNTS, authors))
        subset.put(PROFILES, source.get_many(PROFILES, authors))
        subset.put(EARLIER_PROFILES, earlier := source.among(EARLIER_PROFILES, "account", authors))
        avatars = {
            urls.clean(account.avatar) or ""
            for account in (*(a.account for a in accounts), *(e.account for e in earlier))
        }
        for avatar in avatars:
            reach.add(avatar)
        subset.put(POST_ALIASES, [PostAlias(name, held.key) for held in batch for name in held.names[1:]])
        seeds = {*(ref for held in batch for ref in held.lists), *(known.seed for known in accounts if known.seed)}
        subset.put(SEEDS, source.get_many(SEEDS, seeds))
        subset.put(ENTRIES, [entry for url in _named_urls(every) | avatars for entry in redirect_chain(source, url)])
    subset.put(URL_ALIASES, source.scan(URL_ALIASES))
    for sites in batched(reach.seeds, 1000):
        subset.put(SEEDS, source.get_many(SEEDS, [Ref(WEB, "page", url) for url in sites]))
        subset.put(ENTRIES, source.get_many(ENTRIES, sites))
