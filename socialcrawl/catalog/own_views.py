"""Finds the views that exist only for what certain posts said: of a hashtag that they used, or an account that they named."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from socialcrawl.catalog.addresses import Addresses
from socialcrawl.catalog.database import Database
from socialcrawl.catalog.feed import reading, reading_at_once
from socialcrawl.catalog.filing import hashtag_listing, link_url, mention_key
from socialcrawl.catalog.versions import post_versions
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import subject_name
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import ACCOUNTS, POSTS, SEEDS, URL_ALIASES, HeldPost
from socialcrawl.store import Store
from socialcrawl.store.lookup import find_account


class OwnViews(NamedTuple):
    hashtags: set[str]  # the views' URLs, in lower case
    accounts: set[AccountKey]


def own_views(opened: OpenCollection, posts: Iterable[HeldPost], wait: bool = True) -> OwnViews:
    """If it is not to `wait` for the catalog, it may miss that a new post has a share in one."""
    store, addresses = opened.store, Addresses(opened)
    listings: dict[str, set[str]] = defaultdict(set)  # their names, by URL
    users: dict[str | AccountKey, set[str]] = defaultdict(set)  # the keys of the posts, by URL or account
    links: dict[str, set[str]] = defaultdict(set)
    for held in posts:
        for post in (version.post for version in post_versions(store, held)):
            for tag in post.tags:
                if url := addresses.of_hashtag(held, tag).lower():
                    listings[url].add(hashtag_listing(held, tag))
                    users[url].add(str(held.key))
            for mention in post.mentions:
                users[mention_key(held.platform, mention)].add(str(held.key))
            for link in post.links:
                links[link_url(link)].add(str(held.key))
    for alias in store.get_many(URL_ALIASES, links):
        if alias.ref.kind == "timeline" and (account := find_account(store, alias.ref)):
            users[account.key] |= links[alias.url]
    accounts = {key for key in users if isinstance(key, AccountKey) and not _stands_by_itself(store, key)}
    if not (listings or accounts):
        return OwnViews(set(), set())
    with reading(opened) if wait else reading_at_once(opened) as database:
        if database is None:
            return OwnViews(set(listings), accounts)
        return OwnViews(
            {url for url, names in listings.items() if not _is_in_use(store, database, url, names, users[url])},
            {key for key in accounts if not _others_need(database, subject_name(key), users[key])},
        )


def _stands_by_itself(store: Store, key: AccountKey) -> bool:
    held = store.get(ACCOUNTS, key)
    return bool((held and held.seed) or store.count(POSTS, "author", key, 1))


def _others_need(database: Database, name: str, own: set[str]) -> bool:
    query = "SELECT key FROM needs JOIN posts ON posts.id = needs.post WHERE name = ? LIMIT ?"
    return not own.issuperset(key for (key,) in database.rows(query, name, len(own) + 1))


def _is_in_use(store: Store, database: Database, url: str, names: set[str], own: set[str]) -> bool:
    """It has been a seed's, or another post is listed there or once was."""
    # A listing has its URL only once its view is made.
    for id, name in database.among("SELECT id, name FROM listings WHERE name IN {} OR url = ?", names, url):
        kind, *ref = name.split(" ", 3)
        if kind == "list" and store.get(SEEDS, Ref(*ref)):
            return True
        members = "SELECT key FROM listed JOIN posts ON posts.id = member WHERE listing = ? LIMIT ?"
        if not own.issuperset(key for (key,) in database.rows(members, id, len(own) + 1)):
            return True
    return any(_others_need(database, name, own) for name in names)
