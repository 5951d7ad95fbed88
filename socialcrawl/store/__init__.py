"""The frontier and the catalog, behind one narrow interface."""

from pathlib import Path

from socialcrawl.store.base import Store, StoreUnavailable
from socialcrawl.util.errors import InputError

SQLITE = "store.sqlite"
__all__ = ["SQLITE", "Store", "StoreUnavailable", "open_store"]


def open_store(state: Path, url: str | None = None, name: str = "socialcrawl") -> Store:
    from socialcrawl.schema.tables import TABLES
    from socialcrawl.store.sqlite import SqliteStore

    if url:
        try:
            from socialcrawl.store.mongo import MongoStore
        except ImportError:
            raise InputError("--store needs pymongo: install the extra `mongodb`") from None
        return MongoStore(url, name, TABLES)
    return SqliteStore(state / SQLITE, TABLES)
