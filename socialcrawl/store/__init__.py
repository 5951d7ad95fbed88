"""The frontier and the catalog, behind one narrow interface."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path

from socialcrawl.schema.tables import FILES, TABLES
from socialcrawl.store.base import Store, StoreUnavailable
from socialcrawl.store.migrations import CURRENT, FORMAT
from socialcrawl.store.sqlite import SqliteStore
from socialcrawl.util.errors import InputError, SocialcrawlError

SQLITE = "store.sqlite"
__all__ = ["SQLITE", "Store", "StoreUnavailable", "open_read_only", "open_store"]


def open_store(
    state: Path,
    url: str | None = None,
    name: str = "socialcrawl",
    migrating: Callable[[Store], AbstractContextManager[object]] = nullcontext,
) -> Store:
    """A store of an earlier format is migrated inside `migrating`, which must keep that release's writers out."""
    with ExitStack() as on_error:
        store = on_error.enter_context(_connect(state, url, name))
        version = store.version()
        if version.format > FORMAT:
            raise InputError(
                f"{'--store' if url else state / SQLITE} was written by a newer socialcrawl; upgrade to open it"
            )
        if version != CURRENT:
            with migrating(store) if version.format else nullcontext():
                store.migrate()
        on_error.pop_all()
    return store


def open_read_only(state: Path) -> Store:
    """Changes nothing in `state`. A store that must be migrated or recovered first is read from a temporary copy."""
    with suppress(SocialcrawlError), ExitStack() as unless_current:
        store = unless_current.enter_context(SqliteStore(state / SQLITE, TABLES, read_only=True))
        if store.version() == CURRENT and not store.count(FILES, "state", "unread", 1):
            unless_current.pop_all()
            return store
    with ExitStack() as on_error:
        folder = Path(on_error.enter_context(tempfile.TemporaryDirectory()))
        for name in (SQLITE, f"{SQLITE}-wal"):
            if (state / name).exists():
                shutil.copyfile(state / name, folder / name)
        copy = open_store(folder)
        assert isinstance(copy, SqliteStore)
        copy.on_close = on_error.pop_all()
    return copy


def _connect(state: Path, url: str | None, name: str) -> Store:
    if not url:
        return SqliteStore(state / SQLITE, TABLES)
    try:
        from socialcrawl.store.mongo import MongoStore
    except ImportError:
        raise InputError("--store needs pymongo: install the extra `mongodb`") from None
    return MongoStore(url, name, TABLES)
