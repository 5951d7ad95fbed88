"""Reconciles what is held with what a platform counts."""

from socialcrawl.config.plugins import Plugins
from socialcrawl.schema.tables import POSTS, HeldAccount
from socialcrawl.store import Store


def counted_posts(store: Store, plugins: Plugins, held: HeldAccount) -> int:
    """The account's posts that are held, counted as its platform counts."""
    posts = store.count(POSTS, "author", held.key, 1 << 40)
    return posts if plugins.platforms[held.platform].counts_reposts else posts - held.reposts
