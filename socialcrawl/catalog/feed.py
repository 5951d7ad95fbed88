"""Brings the catalog up to date with the store's outbox and with the withdrawals."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from socialcrawl.catalog.backfill import backfill
from socialcrawl.catalog.database import FOLDER, MIGRATIONS, DamagedCatalog, Database
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.schema.history import SENDERS, Sender
from socialcrawl.schema.tables import POSTS
from socialcrawl.util.batches import batched
from socialcrawl.util.files import is_writable

_PARCELS = 10  # that are read together


@contextmanager
def reading(opened: OpenCollection, wait: bool = False) -> Iterator[Database]:
    """The catalog, up to date unless another process is writing it and this one is not to `wait`."""
    with ExitStack() as stack:
        state = opened.collection.state
        if not is_writable(state if state.exists() else opened.collection.root):
            original, state = state / FOLDER, Path(stack.enter_context(tempfile.TemporaryDirectory()))
            if original.exists():
                shutil.copytree(original, state / FOLDER, copy_function=shutil.copyfile)
                for folder in (state / FOLDER, *state.glob(f"{FOLDER}/*/")):
                    folder.chmod(0o700)
        database = stack.enter_context(closing(Database(state)))
        try:
            with database.locked(wait):
                catch_up(opened, database)
        except BlockingIOError:
            if not _is_of_this_store(opened, database):  # there is nothing to read yet
                with database.locked(wait=True):
                    catch_up(opened, database)
        yield database


@contextmanager
def writing(opened: OpenCollection, is_searchable: bool = True) -> Iterator[Database]:
    """The catalog, up to date and locked."""
    with closing(Database(opened.collection.state, is_searchable)) as database, database.locked(wait=True):
        catch_up(opened, database)
        yield database


def is_being_written(opened: OpenCollection, wait: bool = False) -> bool:
    """By another process, as when a harvest closes. With `wait`, it no longer is."""
    if not has_posts(opened):
        return False
    with closing(Database(opened.collection.state)) as database, suppress(BlockingIOError), database.locked(wait):
        return False
    return True


def has_posts(opened: OpenCollection) -> bool:
    """A crawl of the web alone needs no catalog."""
    return next(opened.store.scan(POSTS), None) is not None


def _is_of_this_store(opened: OpenCollection, database: Database) -> bool:
    """Not so after a rebuild, or if the store was brought back from a copy."""
    try:
        if database.format != len(MIGRATIONS):
            return False
        taken = dict(database.rows("SELECT id, taken FROM senders"))
        if database.value("SELECT max(id) FROM posts"):
            if not (database.folder / "search/meta.json").exists():
                return False
            database.index.check()
    except (DamagedCatalog, ValueError):
        return False
    sent = {sender.id: sender.sent for sender in opened.store.get_many(SENDERS, taken)}
    return all(count <= sent.get(id, -1) for id, count in taken.items())


def is_behind(opened: OpenCollection, database: Database) -> bool:
    return not database.is_caught_up and bool(_untaken(opened, database))


def _untaken(opened: OpenCollection, database: Database) -> list[tuple[Sender, int]]:
    """Each sender with parcels that the catalog has yet to take, and the number of the first."""
    taken = dict(database.rows("SELECT id, taken FROM senders"))
    senders = sorted(opened.store.scan(SENDERS), key=lambda sender: sender.id)
    return [(sender, taken.get(sender.id, 0)) for sender in senders if taken.get(sender.id, 0) < sender.sent]


def catch_up(opened: OpenCollection, database: Database) -> None:
    """The caller holds the catalog's lock."""
    from socialcrawl.catalog.parcels import Feed  # it brings tantivy, which a crawl of the web alone does not need

    backfill(opened)
    with suppress(DamagedCatalog):
        database.migrate()
    if not _is_of_this_store(opened, database):
        database.discard()
        database.migrate()
    reads = (
        (sender, numbers)
        for sender, first in _untaken(opened, database)
        for numbers in batched(range(first, sender.sent), _PARCELS)
    )
    with Feed(opened, database).commit() as feed:
        feed.follow_withdrawals()
        feed.read_pages_again()
        is_more = feed.take_some(reads)
    while is_more:
        with Feed(opened, database).commit() as feed:
            is_more = feed.take_some(reads)
    database.is_caught_up = True
