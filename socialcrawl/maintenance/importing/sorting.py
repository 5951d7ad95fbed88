"""Tells the entries that bring something new from those that do not."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from socialcrawl.catalog.extract import under_first_id
from socialcrawl.catalog.posts import is_fuller
from socialcrawl.catalog.sightings import edition
from socialcrawl.collection.erased import Erased
from socialcrawl.plugin.importer import Entry
from socialcrawl.plugin.model import Page, Post
from socialcrawl.schema.history import POST_VERSIONS, post_counts
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import POSTS, HeldPost
from socialcrawl.store import Store

KNOWN = "posts that are held already, or that it has more than once"
ERASED = "posts that have been erased from the collection"
NO_SUCH_POST = "notices of deletion for posts that are not held, or were captured or deleted"


@dataclass
class Sorted:
    entries: list[tuple[Entry, Page]] = field(default_factory=list)  # to be archived
    posts: list[Post] = field(default_factory=list)  # that are new, or a new version
    copies: int = 0  # later ones of posts that are held, with other counts
    early: list[Entry] = field(default_factory=list)  # notices of deletion for posts that may yet come
    left: dict[str, int] = field(default_factory=lambda: defaultdict(int))


def sort_out(store: Store | None, erased: Erased, platform: str, entries: Iterable[tuple[Entry, Page]]) -> Sorted:
    """There is no `store` in a dry run for a collection that is yet to be made."""
    entries, found = list(entries), Sorted()
    ids = {id for _, page in entries for id in (*page.deleted, *(post.edit_of or post.id for post in page.posts))}
    held = (
        {each.post.id: each for each in store.get_many(POSTS, [PostKey(platform, id) for id in ids])} if store else {}
    )
    latest = {id: (each.last_collected, each.counts or post_counts(each.post)) for id, each in held.items()}
    met: set[object] = set()
    for entry, page in entries:
        before, is_notice = len(found.posts) + found.copies, False
        for post in map(under_first_id, page.posts):
            name = post.id, post.edited_at, post.locator
            if erased and erased.takes_post(platform, post):
                found.left[ERASED] += 1
            elif not (name in met or (store and post.id in held and _is_known(store, held[post.id], post))):
                met.update((name, post.id))
                found.posts.append(post)
                latest[post.id] = post.collected_at, post_counts(post)
            elif post.collected_at > latest[post.id][0] and post_counts(post) != latest[post.id][1]:
                found.copies += 1
                latest[post.id] = post.collected_at, post_counts(post)
            else:
                found.left[KNOWN] += 1
        for id in page.deleted:
            if id in met or (id in held and held[id].is_from_file and not held[id].deleted):
                is_notice = True
            else:
                found.left[NO_SUCH_POST] += 1
                found.early += [] if id in held or page.posts else [entry]
        is_new = is_notice or len(found.posts) + found.copies > before
        if is_new or (store and _brings_others(store, erased, platform, page, met)):
            found.entries.append((entry, page))
    return found


def _brings_others(store: Store, erased: Erased, platform: str, page: Page, met: set[object]) -> bool:
    """Its own posts are held, but an earlier file may have lacked one that they quote."""
    if any(erased.takes_post(platform, post) for post in page.posts):
        return False
    others = (under_first_id(post) for post in page.context if post.public and not erased.takes_post(platform, post))
    keys = {PostKey(platform, post.id) for post in others} - met
    met.update(keys)
    return len(store.get_many(POSTS, keys)) < len(keys)


def _is_known(store: Store, held: HeldPost, post: Post) -> bool:
    if held.context or is_fuller(post, held):
        return False
    earlier = store.scan(POST_VERSIONS, "post", held.key) if held.earlier else ()
    return edition(post) in (edition(held.post), *(edition(version.post) for version in earlier))
