"""Rebuilds a store that machines share: it is copied to SQLite, rebuilt as any other, and filled from the result."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from socialcrawl.collection.folder import Collection
from socialcrawl.schema.tables import HARVESTS, LOCKS, TABLES, Lock
from socialcrawl.store import SQLITE, Store, open_store
from socialcrawl.store.changes import journal_file, log_file
from socialcrawl.store.freshness import REFILLING
from socialcrawl.store.lookup import refuse_live_workers
from socialcrawl.store.old_store import OldStore
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import BusyError
from socialcrawl.util.files import replacing

_BATCH = 200  # documents in a commit
_OPENING = "opening"  # the lock that each worker writes as it joins a harvest


class SharedStore:
    def __init__(self, collection: Collection, store: Store, draft: Path) -> None:
        refuse_live_workers(store, "rebuilt")
        self._collection = collection
        self._store = store
        self._joined = store.get(LOCKS, _OPENING)
        self._copy = draft / "shared" / SQLITE
        with open_store(self._copy.parent) as copy:
            _put_all(store, copy)
        self.old = OldStore(self._copy)

    @contextmanager
    def open_journals(self) -> Iterator[None]:
        """An open harvest's journal and log are only in the store. They must not stay: any machine may close it."""
        ids = [harvest.id for harvest in self._store.scan(HARVESTS, "state", "open")]
        files = {self._collection.root / name(id): name(id) for id in ids for name in (journal_file, log_file)}
        for path, name in files.items():
            if lines := self.old.lines(name):
                with replacing(path) as out:
                    out.write(lines)
        closed = any(self._collection.harvest_record(id).exists() for id in ids)  # but for its last commit
        try:
            yield
        finally:
            for path in () if closed else files:
                if self.old.lines(files[path]):
                    path.unlink(missing_ok=True)

    def fill_from(self, rebuilt: Store) -> None:
        """Too large for one commit. So it is marked as unfit meanwhile, and nothing goes before all has come."""
        store = self._store

        def begin() -> None:
            if store.get(LOCKS, _OPENING) != self._joined:
                raise BusyError(
                    "a worker has joined the store, which is as it was: stop all workers, and rebuild again"
                )
            store.put(LOCKS, [Lock(_OPENING, time.time()), Lock(REFILLING, time.time())])

        if self.old.harvests() and not store.get(LOCKS, REFILLING):
            shutil.copyfile(self._copy, self._collection.state / "before-rebuild-shared.sqlite")
        store.transact(begin)
        _put_all(rebuilt, store)
        for table in TABLES:
            for keys in batched(map(table.key, store.scan(table)), _BATCH):
                stale = set(keys) - set(map(table.key, rebuilt.get_many(table, keys)))
                if stale := stale - {REFILLING} if table is LOCKS else stale:
                    store.transact(partial(store.delete, table, stale))
        store.transact(lambda: store.delete(LOCKS, [REFILLING]))


def _put_all(source: Store, target: Store) -> None:
    for table in TABLES:
        for documents in batched(source.scan(table), _BATCH):
            target.transact(partial(target.put, table, documents))
