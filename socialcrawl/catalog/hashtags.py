"""Hashtags that recur among a harvest's in-scope posts, as suggested seeds."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.text import is_readable
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import POSTS, SEEDS, HeldPost
from socialcrawl.schema.target import CallTarget
from socialcrawl.store import Store

MIN_POSTS, MIN_AUTHORS = 3, 2


class Suggestion(Struct):
    ref: Ref
    posts: int
    example: str  # the key of a post


class Hashtags:
    def __init__(self) -> None:
        self._posts: Counter[tuple[str, str]] = Counter()
        self._authors: dict[tuple[str, str], dict[str, PostKey]] = defaultdict(dict)  # a few, each with a post

    def add(self, held: HeldPost) -> None:
        for tag in set(map(str.lower, held.post.tags)) if not held.post.repost_of else ():
            self._posts[held.platform, tag] += 1
            if len(authors := self._authors[held.platform, tag]) < MIN_AUTHORS:
                authors[held.post.author_id] = held.key

    def suggestions(self, store: Store, plugins: Plugins, count: int) -> list[tuple[Suggestion, HeldPost]]:
        """Each with a post that has the tag."""
        found: list[tuple[Suggestion, HeldPost]] = []
        for (platform, tag), posts in sorted(self._posts.items(), key=lambda item: (-item[1], item[0])):
            if posts < MIN_POSTS or len(found) == count:
                break
            authors = self._authors[platform, tag]
            example = store.get(POSTS, min(authors.values()))
            if len(authors) >= MIN_AUTHORS and example and platform in plugins.platforms and is_readable(tag):
                with suppress(ValueError):
                    ref = plugins.platforms[platform].hashtag(tag, example.post)
                    # A seed may spell the tag in another case.
                    searched = any(str(seed).lower() == str(ref) for seed in example.lists if store.get(SEEDS, seed))
                    if not searched and not store.get(SEEDS, ref):
                        found.append((Suggestion(ref, posts, str(example.key)), example))
        return found


def harvested_posts(store: Store, harvest: str) -> Iterable[HeldPost]:
    return (held for held in store.scan(POSTS, "changed", harvest) if held.accepted and not held.context)


def queue_hashtags(frontier: Frontier) -> None:
    """Once a harvest, when the platforms' queues have run dry."""
    changes, hashtags = frontier.changes, Hashtags()
    changes.edit_harvest().widened = True
    for held in harvested_posts(changes.store, changes.harvest_id):
        hashtags.add(held)
    for found, post in hashtags.suggestions(
        changes.store, frontier.plugins, frontier.plugins.settings.discover.hashtags
    ):
        frontier.offer(CallTarget(found.ref, replace(post.trail.step("I"), depth=1)), found.posts)
