"""Finds the hashtags that only certain posts have used. Such a word is part of what they said."""

from collections import defaultdict
from collections.abc import Iterable

from socialcrawl.catalog.addresses import Addresses
from socialcrawl.catalog.database import Database
from socialcrawl.catalog.feed import reading, reading_at_once
from socialcrawl.catalog.filing import hashtag_listing
from socialcrawl.catalog.versions import post_versions
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.tables import SEEDS, HeldPost


def own_hashtag_views(opened: OpenCollection, posts: Iterable[HeldPost], wait: bool = True) -> set[str]:
    """The URLs, in lower case, of the views that list no other post and are no seed's.

    If it is not to `wait` for the catalog, it may miss that a new post has the hashtag too.
    """
    addresses = Addresses(opened)
    listings: dict[str, set[str]] = defaultdict(set)  # their names, by URL
    users: dict[str, set[str]] = defaultdict(set)  # the keys of the posts, by URL
    for held in posts:
        for tag in {tag for version in post_versions(opened.store, held) for tag in version.post.tags}:
            if url := addresses.of_hashtag(held, tag).lower():
                listings[url].add(hashtag_listing(held, tag))
                users[url].add(str(held.key))
    if not listings:
        return set()
    with reading(opened) if wait else reading_at_once(opened) as database:
        return {
            url for url in listings if not (database and _is_in_use(opened, database, url, listings[url], users[url]))
        }


def _is_in_use(opened: OpenCollection, database: Database, url: str, names: set[str], own: set[str]) -> bool:
    # A listing has its URL only once its view is made.
    query = "SELECT id, name FROM listings WHERE name IN {} OR url = ?"
    for id, name in database.among(query, names, url):
        kind, *ref = name.split(" ", 3)
        if kind == "list" and opened.store.get(SEEDS, Ref(*ref)):
            return True
        members = "SELECT key FROM listed JOIN posts ON posts.id = member WHERE listing = ? LIMIT ?"
        if not own.issuperset(key for (key,) in database.rows(members, id, len(own) + 1)):
            return True
    return False
