"""A second process that files an import's posts in the catalog while the first goes on reading.

It only saves time: the import's closing does whatever it has not done.
"""

import gc
import os
import sqlite3
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, suppress

from socialcrawl.catalog.database import Database
from socialcrawl.catalog.feed import writing
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import open_collection

_STORE = "SOCIALCRAWL_STORE"  # not an argument, since it may hold a password
_WORTH_IT = 2000  # posts


class BackgroundFiling:
    def __init__(self, collection: Collection, store: str | None) -> None:
        self._collection, self._store = collection, store
        self._posts = 0
        self._process: subprocess.Popen[bytes] | None = None

    def note_batch(self, posts: int) -> None:
        self._posts += posts
        if self._posts >= _WORTH_IT and not self._process:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(self._collection.root.absolute())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {_STORE: self._store or ""},
                bufsize=0,
            )

    def finishing(self) -> Iterator[int]:
        """Lets it file the rest. Gives, now and then, how many posts the catalog has."""
        if not (self._process and self._process.stdin):
            return
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")
        while self._process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            with closing(Database(self._collection.state)) as database, suppress(sqlite3.Error):
                yield database.value("SELECT max(id) FROM posts") or 0

    def close(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()
            self._process.wait()


def _run(root: str) -> None:
    is_last = threading.Event()

    def watch_parent() -> None:
        while os.read(0, 1):
            is_last.set()
        os._exit(1)  # the import is gone. The catalog's commits are safe against that

    gc.set_threshold(200_000)
    threading.Thread(target=watch_parent, daemon=True).start()
    is_done = False
    while not is_done:
        is_done = is_last.wait(0.1)
        with open_collection(root, os.environ[_STORE] or None) as opened, writing(opened):
            pass


if __name__ == "__main__":
    _run(sys.argv[1])
