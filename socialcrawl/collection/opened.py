"""Opens a collection for commands that work on what it already holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.plugin_set import for_reading, plugins_of
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.plugins import Plugins
from socialcrawl.schema.entry import Entry
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import HARVESTS, POSTS, SEEDS, HeldAccount, HeldPost
from socialcrawl.schema.target import CallTarget, Trail
from socialcrawl.store import SQLITE, Store
from socialcrawl.store.lookup import latest_harvest, post_by_name
from socialcrawl.util.diagnostics import log_to
from socialcrawl.util.errors import InputError
from socialcrawl.util.terminal import say


@dataclass
class OpenCollection:
    collection: Collection
    store: Store
    whole_store: Store | None = None  # if `store` has only the posts of a package

    @cached_property
    def settings(self) -> dict[str, Any]:
        """As the latest harvest ran with them, which takes in the prefixes from its seed files."""
        harvest = latest_harvest(self.store)
        return harvest.settings if harvest else {}

    @cached_property
    def plugins(self) -> Plugins:
        """A plugin that is missing stops a harvest, but must not stop an export or a withdrawal."""
        used = for_reading(plugins_of(self.collection, self.store), self.store.scan(HARVESTS))
        return Plugins.known(self.collection.localised(self.settings), used)

    @cached_property
    def withdrawals(self) -> Withdrawals:
        return Withdrawals(self.collection)

    def shows(self, held: HeldPost) -> bool:
        return held.accepted and not self.withdrawals.hides(held)

    @cached_property
    def views_deleted(self) -> bool:
        return self.plugins.settings.history.show_deleted

    def is_withdrawn(self, name: PostKey) -> bool:
        held = post_by_name(self.whole_store or self.store, name) if self.withdrawals else None
        return self.withdrawals.hides(held) if held else name in self.withdrawals

    def views(self, held: HeldPost) -> bool:
        """Search and exports can be asked for what was found deleted. Views have a setting for it."""
        return self.shows(held) and (not held.deleted or self.views_deleted)

    def shows_account(self, held: HeldAccount) -> bool:
        """A seed, or one with a post that is shown. Others are bystanders, whom a reply only named."""
        if self.withdrawals.hides_account(held.platform, held.account):
            return False
        return bool(held.seed) or any(map(self.shows, self.store.scan(POSTS, "author", held.key)))

    def still_wants(self, trail: Trail, is_seed: bool) -> bool:
        """What a post that is not shown led to is not missed, and nor is a seed that the curator has removed."""
        if trail.post:
            held = self.store.get(POSTS, trail.post)
            # The verdict on an outline is not the last word.
            return held is not None and (held.accepted or held.post.is_outline) and not self.withdrawals.hides(held)
        seed = self.store.get(SEEDS, trail.seed) if is_seed else None
        return seed is None or seed.is_wanted

    def still_wants_page(self, trail: Trail) -> bool:
        return self.still_wants(trail, trail.is_web_seed)

    def still_wants_call(self, entry: Entry) -> bool:
        """An entry keeps only one of the posts that led to it, so one that is shared stays wanted."""
        target = entry.call
        if isinstance(target, CallTarget) and AccountKey(target.platform, target.account) in self.withdrawals:
            return False
        return (entry.shared and not target.is_seed) or self.still_wants(target.trail, target.is_seed)


@contextmanager
def open_collection(root: Path | str, store_url: str | None = None) -> Iterator[OpenCollection]:
    collection = Collection.existing(root)
    log_to(collection.diagnostic_log)
    if not store_url and not (collection.state / SQLITE).exists():
        raise InputError(f"{root} has no store: pass the --store it was harvested with, or run `socialcrawl rebuild`")
    with collection.store_as_it_is(store_url) as store:
        collection.check_store(store)
        opened = OpenCollection(collection, store)
        yield opened
        for fault in opened.plugins.faults.passed_over if "plugins" in vars(opened) else ():
            say(f"Warning: {fault}")
