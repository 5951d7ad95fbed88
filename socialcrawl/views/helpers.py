"""Makes the views of posts on other cores, while the builder makes the lists.

Each helper writes WARCs of its own. They only save time: if one fails, the builder goes through all the posts itself.
"""

import fcntl
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import msgspec

from socialcrawl.catalog.database import Database
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.plugins import Plugins
from socialcrawl.config.registry import PluginInfo
from socialcrawl.store import open_store
from socialcrawl.store.sqlite import SqliteStore
from socialcrawl.util.helper_process import HelperProcess, serve, spare_cores
from socialcrawl.views.cards import LinkedAccounts
from socialcrawl.views.posts import PostViews
from socialcrawl.views.site import Site
from socialcrawl.views.writer import ViewWriter

_BATCH = 500
_POSTS_A_HELPER = 2000
_MOST_HELPERS = 3  # the lists take about as long as the posts, so more would seldom shorten the wait


class StalePosts:
    """Hands each batch to one of the processes that have this file open."""

    def __init__(self, database: Database, descriptor: int) -> None:
        self._db, self.descriptor = database, descriptor

    @contextmanager
    def turn(self) -> Iterator[None]:
        fcntl.lockf(self.descriptor, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.lockf(self.descriptor, fcntl.LOCK_UN)

    def _take(self) -> list[int]:
        with self.turn():
            after = int.from_bytes(os.pread(self.descriptor, 8, 0))
            ids = [id for (id,) in self._db.rows("SELECT id FROM stale_posts WHERE id > ? LIMIT ?", after, _BATCH)]
            os.pwrite(self.descriptor, max(ids, default=after).to_bytes(8), 0)
        return ids

    def __iter__(self) -> Iterator[list[int]]:
        return iter(self._take, [])

    def rewind(self) -> None:
        os.ftruncate(self.descriptor, 0)


@dataclass
class _Task:
    """All that it takes to make just the views that the builder would."""

    root: Path
    state: Path  # the store's folder
    values: dict[str, Any]
    plugins: list[PluginInfo]
    withdrawals: Withdrawals
    views_deleted: bool
    stamp: str
    is_package: bool
    stale_posts: int  # a file descriptor


class Helpers:
    def __init__(self, site: Site, stale: StalePosts, stamp: str, is_package: bool) -> None:
        """They see only what the catalog has committed."""
        opened, store = site.opened, site.opened.store
        self._stack = ExitStack()
        self._started: list[tuple[HelperProcess, IO[bytes]]] = []
        if not isinstance(store, SqliteStore) or (opened.whole_store and opened.withdrawals):
            return
        count = site.database.value("SELECT count(*) FROM stale_posts") // _POSTS_A_HELPER
        task = _Task(
            opened.collection.root, store.path.parent, opened.plugins.values, opened.plugins.used, opened.withdrawals,
            opened.views_deleted, stamp, is_package, stale.descriptor,
        )  # fmt: skip
        for _ in range(min(count, spare_cores(), _MOST_HELPERS)):
            out = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            helper = self._stack.enter_context(closing(HelperProcess(__name__, task, out, [stale.descriptor])))
            self._started.append((helper, out))

    def have_succeeded(self) -> bool:
        """Waits for them."""
        return not any([helper.status() for helper, _ in self._started])  # noqa: C419

    def linked_accounts(self) -> Iterator[LinkedAccounts]:
        """Only the builder knows which of them have a list."""
        for _, out in self._started:
            out.seek(0)
            yield from (msgspec.json.decode(line, type=LinkedAccounts) for line in out)

    def close(self) -> None:
        self._stack.close()


def _help(task: _Task, _: threading.Event) -> None:
    collection = Collection(task.root)
    with open_store(task.state) as store, closing(Database(collection.state)) as database:
        opened = OpenCollection(collection, store)
        opened.plugins = Plugins.known(task.values, task.plugins)
        opened.withdrawals, opened.views_deleted = task.withdrawals, task.views_deleted
        stale = StalePosts(database, task.stale_posts)
        site = Site(opened, database, ViewWriter(opened, task.stamp, stale.turn, task.is_package), task.is_package)
        posts = PostViews(site)
        for ids in stale:
            posts.write(ids)
            sys.stdout.buffer.write(msgspec.json.encode(site.cards.take_linked_accounts()) + b"\n")
        site.writer.close()
        if opened.plugins.faults.first:  # the builder must meet them itself, to put them on record
            sys.exit(1)


if __name__ == "__main__":
    serve(_help)
