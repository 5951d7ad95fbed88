"""Brings the catalog up to date with the store's outbox and with the withdrawals."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import accumulate, islice
from pathlib import Path

from socialcrawl.catalog.backfill import backfill
from socialcrawl.catalog.database import FOLDER, MIGRATIONS, DamagedCatalog, Database
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.schema.history import OUTBOX, SENDERS, Sender
from socialcrawl.schema.tables import POSTS
from socialcrawl.util.batches import batched
from socialcrawl.util.files import is_writable

_PARCELS = 10  # that are read together
_FEW = 2000  # posts, which are filed and given their views in a few seconds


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
            if not is_of_this_store(opened, database):  # there is nothing to read yet
                with database.locked(wait=True):
                    catch_up(opened, database)
        yield database


@contextmanager
def writing(opened: OpenCollection, is_searchable: bool = True) -> Iterator[Database]:
    """The catalog, up to date and locked."""
    with closing(Database(opened.collection.state, is_searchable)) as database, database.locked(wait=True):
        catch_up(opened, database)
        yield database


@contextmanager
def reading_at_once(opened: OpenCollection) -> Iterator[Database | None]:
    """The catalog as it is, if there is a backlog. Then there may be none yet."""
    if not has_backlog(opened):
        with reading(opened) as database:
            yield database
        return
    with closing(Database(opened.collection.state)) as database:
        yield database if is_of_this_store(opened, database) else None


def has_backlog(opened: OpenCollection) -> bool:
    """The catalog and the views may take long to be up to date. A harvest leaves both until it closes."""
    if not (has_posts(opened) and is_writable(opened.collection.state)):
        return False
    with closing(Database(opened.collection.state)) as database, suppress(BlockingIOError), database.locked(wait=False):
        lacks_views = is_of_this_store(opened, database) and database.rows(
            "SELECT 1 FROM stale_posts LIMIT 1 OFFSET ?", _FEW
        )
        return bool(lacks_views and opened.plugins.settings.warc.views) or has_many_unfiled(opened, database)
    return True  # another process is writing them


def has_many_unfiled(opened: OpenCollection, database: Database) -> bool:
    if not is_of_this_store(opened, database):
        return next(islice(opened.store.scan(POSTS), _FEW, None), None) is not None
    keys = (sender.parcel_key(n) for sender, first in _untaken(opened, database) for n in range(first, sender.sent))
    parcels = (each for batch in batched(keys, _PARCELS) for each in opened.store.get_many(OUTBOX, batch))
    return any(count > _FEW for count in accumulate(len(each.posts) + len(each.entries) for each in parcels))


def has_posts(opened: OpenCollection) -> bool:
    """A crawl of the web alone needs no catalog."""
    return next(opened.store.scan(POSTS), None) is not None


def is_of_this_store(opened: OpenCollection, database: Database) -> bool:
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
    if not is_of_this_store(opened, database):
        database.discard()
        database.migrate()
    reads = (
        (sender, numbers)
        for sender, first in _untaken(opened, database)
        for numbers in batched(range(first, sender.sent), _PARCELS)
    )
    with opened.store.reading_through(), Feed(opened, database).commit() as feed:
        feed.follow_withdrawals()
        feed.read_pages_again()
        is_more = feed.take_some(reads)
    while is_more:
        with opened.store.reading_through(), Feed(opened, database).commit() as feed:
            is_more = feed.take_some(reads)
    database.is_caught_up = True
