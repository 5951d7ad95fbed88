"""The frontier and the catalog, behind one narrow interface."""

from pathlib import Path

from socialcrawl.store.base import Store, StoreUnavailable, Table

SQLITE = "store.sqlite"
__all__ = ["SQLITE", "Store", "StoreUnavailable", "Table", "open_store"]


def open_store(state: Path, url: str | None = None) -> Store:
    from socialcrawl.store.sqlite import SqliteStore
    from socialcrawl.store.tables import TABLES

    return SqliteStore(state / SQLITE, TABLES)
