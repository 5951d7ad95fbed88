"""The catalog's SQLite file and its search index. Both are made from the store, and can be deleted at any time."""

import fcntl
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from socialcrawl.schema.keys import PostKey
from socialcrawl.store import StoreUnavailable
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.sql import key_table

if TYPE_CHECKING:
    from socialcrawl.search.index import SearchIndex

FOLDER = "catalog"
_ROWS = 200
# Each step's place is its format. A catalog of a later format is made anew.
MIGRATIONS = (
    """
    CREATE TABLE senders (id TEXT PRIMARY KEY, taken INTEGER) WITHOUT ROWID;
    CREATE TABLE withdrawn (name TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE records (
        id INTEGER PRIMARY KEY, file TEXT, offset INTEGER, time REAL, url TEXT, harvest TEXT, source TEXT,
        UNIQUE (file, offset));
    CREATE TABLE observations (
        subject TEXT, record INTEGER, state TEXT, version INTEGER, counts TEXT, votes TEXT,
        PRIMARY KEY (subject, record, state, version)) WITHOUT ROWID;
    CREATE TABLE follows (
        followed TEXT, follower TEXT, first REAL, last REAL, PRIMARY KEY (followed, follower)) WITHOUT ROWID;
    CREATE TABLE posts (
        id INTEGER PRIMARY KEY, key TEXT UNIQUE, digest INTEGER, created TEXT, shown INTEGER, above TEXT, recheck TEXT,
        filing BLOB);
    CREATE INDEX posts_above ON posts (above, created) WHERE above IS NOT NULL;
    CREATE INDEX posts_recheck ON posts (recheck, created) WHERE recheck IS NOT NULL;
    CREATE TABLE accounts (key TEXT PRIMARY KEY, filed_by TEXT) WITHOUT ROWID;
    CREATE TABLE seeds (ref TEXT PRIMARY KEY, filed_by TEXT) WITHOUT ROWID;
    CREATE TABLE needs (name TEXT, post INTEGER, PRIMARY KEY (name, post)) WITHOUT ROWID;
    CREATE TABLE pages (url TEXT PRIMARY KEY, file TEXT, offset INTEGER, text TEXT);
    CREATE TABLE unread_pages (url TEXT PRIMARY KEY, file TEXT) WITHOUT ROWID;
    CREATE TABLE ties (
        source TEXT, target TEXT, kind TEXT, handle TEXT, count INTEGER, PRIMARY KEY (source, target, kind)) WITHOUT ROWID;
    CREATE INDEX ties_from ON ties (source, count);
    CREATE INDEX ties_to ON ties (target, count);
    CREATE TABLE listings (
        id INTEGER PRIMARY KEY, name TEXT UNIQUE, owner TEXT, post INTEGER, count INTEGER DEFAULT 0, url TEXT, entry BLOB);
    CREATE INDEX listings_owner ON listings (owner) WHERE owner IS NOT NULL;
    CREATE INDEX listings_url ON listings (url) WHERE url IS NOT NULL;
    CREATE TABLE listed (listing INTEGER, place TEXT, member INTEGER, PRIMARY KEY (listing, place, member)) WITHOUT ROWID;
    CREATE TABLE stale_posts (id INTEGER PRIMARY KEY, itself INTEGER);
    CREATE TABLE stale_places (listing INTEGER, place TEXT, PRIMARY KEY (listing, place)) WITHOUT ROWID;
    """,
    "ALTER TABLE observations ADD COLUMN collected TEXT;",
    # Posts that need a digest of words or a bare handle: all vague reposts, and some that only mention one.
    """
    INSERT OR IGNORE INTO needs SELECT 'vague repost', post FROM needs
        WHERE (length(name) = 32 AND name NOT GLOB '*[^0-9a-f]*') OR name GLOB 'account * @*';
    """,
)


class Database:
    def __init__(self, state: Path, is_searchable: bool = True) -> None:
        self.is_searchable = is_searchable
        self.is_caught_up = False  # by this process
        self.folder = state / FOLDER
        self._lock = state / f"{FOLDER}.lock"
        self._db: sqlite3.Connection | None = None

    @property
    def _connection(self) -> sqlite3.Connection:
        if self._db is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                self.folder / "catalog.sqlite", 60, isolation_level=None, check_same_thread=False
            )
            # A commit that a power cut takes is made again from the outbox.
            self._db.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA cache_size=-16384")
        return self._db

    @cached_property
    def index(self) -> "SearchIndex":
        from socialcrawl.search.index import SearchIndex

        return SearchIndex(self.folder / "search")

    @property
    def format(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def migrate(self) -> None:
        for number, step in list(enumerate(MIGRATIONS, 1))[self.format :]:
            self._connection.executescript(f"BEGIN; {step} PRAGMA user_version={number}; COMMIT")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise StoreUnavailable(f"the catalog cannot be written, as the disk is full ({error})") from error
            if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise DamagedCatalog(f"{self.folder} is damaged ({error}). Delete it, and it is made anew") from error
            raise

    def rows(self, sql: str, *values: Any) -> list[Any]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError:
            with self._explained():
                raise

    def value(self, sql: str, *values: Any) -> Any:
        return next((row[0] for row in self.rows(sql, *values)), None)

    def among(self, sql: str, keys: Iterable[object], *values: Any) -> list[Any]:
        """`sql` has {} where the keys go, before its other parameters."""
        table, listed = key_table(keys)
        return self.rows(sql.format(f"(SELECT value FROM {table})"), *listed, *values)

    def has_stale_views(self) -> bool:
        return bool(self.value("SELECT EXISTS (SELECT 1 FROM stale_posts) OR EXISTS (SELECT 1 FROM stale_places)"))

    def posts_needing(self, names: Iterable[str]) -> list[PostKey]:
        """Those that must be filed again when one of these changes."""
        query = "SELECT DISTINCT key FROM needs JOIN posts ON posts.id = needs.post WHERE name IN {} ORDER BY id"
        return [PostKey.read(key) for (key,) in self.among(query, names)]

    def insert(self, sql: str, rows: Iterable[Sequence[str | int | None]]) -> None:
        """`sql` has {} for its values. The rows go in sorted, many to a statement."""
        for batch in batched(sorted(rows), _ROWS):  # type: ignore[type-var]
            row = f"({','.join('?' * len(batch[0]))})"
            self.rows(sql.format(",".join([row] * len(batch))), *chain.from_iterable(batch))

    def each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._explained():
            self._connection.executemany(sql, rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            self._connection.rollback()

    @contextmanager
    def locked(self, wait: bool) -> Iterator[None]:
        """For the one process that writes. Raises BlockingIOError if another does, unless it is to `wait`."""
        self._lock.parent.mkdir(parents=True, exist_ok=True)
        with self._lock.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.close()  # it may have been made anew
            yield

    def discard(self) -> None:
        self.close()
        # Renamed first, so that a kill cannot leave half of it.
        old = self.folder.with_suffix(".old")
        shutil.rmtree(old, ignore_errors=True)
        self.folder.rename(old)
        shutil.rmtree(old)

    def close(self) -> None:
        vars(self).pop("index", None)
        if self._db:
            self._db.close()
            self._db = None


class DamagedCatalog(SocialcrawlError):
    pass
