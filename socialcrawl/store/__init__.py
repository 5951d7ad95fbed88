"""The frontier and the catalog, behind one narrow interface."""

from pathlib import Path

from socialcrawl.errors import InputError
from socialcrawl.store.base import Store, StoreUnavailable, Table

SQLITE = "store.sqlite"
__all__ = ["SQLITE", "Store", "StoreUnavailable", "Table", "open_store"]


def open_store(state: Path, url: str | None = None, name: str = "socialcrawl") -> Store:
    from socialcrawl.store.sqlite import SqliteStore
    from socialcrawl.store.tables import TABLES

    if url:
        try:
            from socialcrawl.store.mongo import MongoStore
        except ImportError:
            raise InputError("--store needs pymongo: install the extra `mongodb`") from None
        return MongoStore(url, name, TABLES)
    return SqliteStore(state / SQLITE, TABLES)
