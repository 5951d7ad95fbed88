"""A second process that files posts in the catalog while the first goes on fetching or reading.

It only saves time: the harvest's closing does whatever it has not done.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from socialcrawl.catalog.database import Database
from socialcrawl.catalog.feed import has_many_unfiled, writing
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import open_collection
from socialcrawl.util.helper_process import HelperProcess, serve, spare_cores

_WORTH_IT = 2000  # posts
_LONGEST_PAUSE = 5  # seconds


class BackgroundFiling:
    def __init__(self, collection: Collection, store: str | None) -> None:
        self._collection, self._store = collection, store
        self.posts = 0  # that the harvest has so far
        self._helper: HelperProcess | None = None

    def add_posts(self, count: int) -> None:
        self.posts += count
        if self.posts >= _WORTH_IT and not self._helper and spare_cores():
            self._helper = HelperProcess(__name__, (self._collection.root, self._store))

    def finishing(self) -> Iterator[int]:
        """Lets it file the rest. Gives, now and then, how many posts the catalog has."""
        if not self._helper:
            return
        self._helper.ask_to_finish()
        while self._helper.status(wait=1) is None:
            with closing(Database(self._collection.state)) as database, suppress(sqlite3.Error):
                yield database.value("SELECT max(id) FROM posts") or 0

    def close(self) -> None:
        if self._helper:
            self._helper.close()


def _file(task: tuple[Path, str | None], is_to_finish: threading.Event) -> None:
    is_last, pause = False, 0.0
    while not is_last:
        is_last = is_to_finish.wait(pause)
        with open_collection(*task) as opened, closing(Database(opened.collection.state)) as database:
            # A slow harvest must not cost a commit for each few posts.
            if is_last or has_many_unfiled(opened, database):
                with writing(opened):
                    pause = 0
            else:
                pause = min(2 * pause + 0.05, _LONGEST_PAUSE)


if __name__ == "__main__":
    serve(_file)
