"""Opens a collection for commands that work on what it already holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from socialcrawl.collection import Collection
from socialcrawl.errors import InputError
from socialcrawl.registry import Plugins, schema
from socialcrawl.store import SQLITE, Store
from socialcrawl.store.lookup import latest_harvest


@dataclass
class Holdings:
    collection: Collection
    store: Store

    @cached_property
    def plugins(self) -> Plugins:
        """As the latest harvest ran with them, which takes in the prefixes from its seed files."""
        harvest = latest_harvest(self.store)
        values = harvest.settings if harvest else {}
        return Plugins({key: value for key, value in values.items() if key in schema().types})


@contextmanager
def opened(root: Path | str, store_url: str | None = None) -> Iterator[Holdings]:
    collection = Collection.existing(root)
    if not store_url and not (collection.state / SQLITE).exists():
        raise InputError(f"{root} has no store: pass the --store it was harvested with, or run `socialcrawl rebuild`")
    with collection.store(store_url) as store:
        yield Holdings(collection, store)
