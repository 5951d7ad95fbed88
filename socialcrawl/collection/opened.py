"""Opens a collection for commands that work on what it already holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.schema.tables import HeldPost
from socialcrawl.store import SQLITE, Store
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util.errors import InputError

if TYPE_CHECKING:
    from socialcrawl.config.registry import Plugins


@dataclass
class OpenCollection:
    collection: Collection
    store: Store

    @cached_property
    def settings(self) -> dict[str, Any]:
        """As the latest harvest ran with them, which takes in the prefixes from its seed files."""
        harvest = latest_harvest(self.store)
        return harvest.settings if harvest else {}

    @cached_property
    def plugins(self) -> "Plugins":
        from socialcrawl.config.registry import Plugins

        return Plugins.known(self.collection.localised(self.settings))

    @cached_property
    def withdrawals(self) -> Withdrawals:
        return Withdrawals(self.collection)

    def shows(self, held: HeldPost) -> bool:
        return held.accepted and not self.withdrawals.hides(held)


@contextmanager
def open_collection(root: Path | str, store_url: str | None = None) -> Iterator[OpenCollection]:
    collection = Collection.existing(root)
    if not store_url and not (collection.state / SQLITE).exists():
        raise InputError(f"{root} has no store: pass the --store it was harvested with, or run `socialcrawl rebuild`")
    with collection.store(store_url) as store:
        yield OpenCollection(collection, store)
