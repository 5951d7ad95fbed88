"""The default store: one SQLite file, with a JSON document a row."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from socialcrawl.schema.table import Group, K, T, Table
from socialcrawl.store.base import R, Store, StoreUnavailable
from socialcrawl.store.migrations import DROPPED, Version
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.sql import key_table

_PASSING = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")
_ROWS = 256
_CACHE, _SMALL_CACHE = 65536, 4096  # KiB
_encode = msgspec.json.Encoder().encode


class SqliteStore(Store):
    """Statements handle many rows in one step: each step has to win the GIL back from the thread that fetches."""

    def __init__(self, path: Path, tables: Sequence[Table[Any, Any]], read_only: bool = False) -> None:
        self.path = path
        self._tables = tables
        self.on_close = ExitStack()
        uri = path.absolute().as_uri()
        if read_only:
            # With no write-ahead log there is no writer, and SQLite would try to make one unless told so.
            uri += "?mode=ro" if path.with_name(f"{path.name}-wal").exists() else "?immutable=1"
        else:
            path.parent.mkdir(exist_ok=True)
        try:
            self._db = sqlite3.connect(
                uri, uri=True, timeout=2, isolation_level=None, check_same_thread=False, cached_statements=512
            )
        except sqlite3.OperationalError as error:
            raise self._no_access(error) from error
        self._db.text_factory = bytes
        writing = () if read_only else ("journal_mode=WAL", "synchronous=FULL", "wal_autocheckpoint=16384")
        for pragma in (*writing, f"cache_size=-{_CACHE}"):
            self._run(f"PRAGMA {pragma}")

    @contextmanager
    def reading_through(self) -> Iterator[None]:
        self._run(f"PRAGMA cache_size=-{_SMALL_CACHE}")
        try:
            yield
        finally:
            self._run(f"PRAGMA cache_size=-{_CACHE}")

    def _no_access(self, error: sqlite3.Error) -> SocialcrawlError:
        return SocialcrawlError(f"{self.path} is read-only, or cannot be opened ({error})")

    def version(self) -> Version:
        number = self._run("PRAGMA user_version")[0][0]
        if not self._run("SELECT 1 FROM sqlite_master WHERE name = 'migration'"):
            return Version(number)
        progress = self._run("SELECT name, after FROM migration")
        return Version(number, *(text.decode() for row in progress for text in row))

    def _set_version(self, version: Version) -> None:
        self._run(f"PRAGMA user_version={version.format}")
        self._run("DELETE FROM migration")
        self._run("INSERT INTO migration VALUES (?, ?)", [version.table, version.after])

    def _raw_documents(self, table: str, after: str, limit: int) -> list[tuple[str, bytes | str]]:
        rows = self._run(f"SELECT key, doc FROM {table} WHERE key > ? ORDER BY key LIMIT ?", [after, limit])
        return [(key.decode(), document) for key, document in rows]

    def _replace_raw(self, table: str, documents: list[tuple[str, bytes]]) -> None:
        for key, document in documents:
            self._run(f"UPDATE {table} SET doc = CAST(? AS TEXT) WHERE key = ?", [document, key])

    def _create_tables(self) -> None:
        self.transact(self._create)

    def _create(self) -> None:
        for table in self._tables:
            columns = "".join(f', "{index}" TEXT' for index in table.groups)
            self._run(
                f"CREATE TABLE IF NOT EXISTS {table.name}"
                f" (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, ord NOT NULL{columns}, doc TEXT NOT NULL)"
            )
            for index in table.groups:
                self._run(
                    f'CREATE INDEX IF NOT EXISTS {table.name}_{index} ON {table.name} ("{index}", ord)'
                    f' WHERE "{index}" IS NOT NULL'
                )
        for name in DROPPED:
            self._run(f"DROP TABLE IF EXISTS {name}")
        self._run("CREATE TABLE IF NOT EXISTS migration (name TEXT NOT NULL, after TEXT NOT NULL)")

    def _run(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._db.execute(sql, values).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith(_PASSING):
                raise StoreUnavailable(
                    f"the store cannot be written, as the disk is full or it is busy ({error})"
                ) from error
            if error.sqlite_errorname.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
                raise self._no_access(error) from error
            raise
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise SocialcrawlError(
                    f"the store is damaged ({error}); `socialcrawl rebuild` makes it anew"
                ) from error
            raise

    def transact(self, work: Callable[[], R]) -> R:
        self._run("BEGIN IMMEDIATE")
        try:
            result = work()
            self._run("COMMIT")
        finally:
            if self._db.in_transaction:
                self._db.execute("ROLLBACK")
        return result

    def _documents(self, table: Table[K, T], query: str, values: Sequence[Any]) -> list[T]:
        joined = self._run(f"SELECT group_concat(doc) FROM ({query})", values)[0][0]
        return table.decode(b"[" + joined + b"]") if joined else []

    def get_many(self, table: Table[K, T], keys: Collection[K]) -> list[T]:
        return self._having(table, "key", keys)

    def put(self, table: Table[K, T], documents: Iterable[T]) -> None:
        columns = ["ord", *(f'"{index}"' for index in table.groups), "doc"]
        row = f"({'?,' * len(columns)} CAST(? AS TEXT))"
        update = ", ".join(f"{column} = excluded.{column}" for column in columns)
        groups = list(table.groups.values())

        def cells(batch: list[T]) -> list[Any]:
            values: list[Any] = []
            for document in batch:
                values += (str(table.key(document)), table.order(document))
                for find in groups:
                    group = find(document)
                    values.append(None if group is None else str(group))
                values.append(_encode(document))
            return values

        for batch in batched(documents, _ROWS):
            self._run(
                f"INSERT INTO {table.name} (key, {', '.join(columns)}) VALUES {','.join([row] * len(batch))}"
                f" ON CONFLICT (key) DO UPDATE SET {update}",
                cells(batch),
            )

    def delete(self, table: Table[K, T], keys: Collection[K]) -> None:
        wanted, values = key_table(map(str, keys))
        self._run(f"DELETE FROM {table.name} WHERE key IN (SELECT value FROM {wanted})", values)

    def first(self, table: Table[K, T], index: str, group: Group, limit: int, until: float | None = None) -> list[T]:
        query = f'SELECT doc FROM {table.name} WHERE "{index}" = ? AND ord <= ? ORDER BY ord, id LIMIT ?'
        return self._documents(table, query, [str(group), float("inf") if until is None else until, limit])

    def among(self, table: Table[K, T], index: str, groups: Collection[Group]) -> list[T]:
        return self._having(table, index, groups)

    def _having(self, table: Table[K, T], column: str, keys: Collection[object]) -> list[T]:
        wanted, values = key_table(map(str, keys))
        query = f'SELECT doc FROM {wanted} AS wanted CROSS JOIN {table.name} AS t ON t."{column}" = wanted.value'
        return self._documents(table, query, values) if keys else []

    def count(self, table: Table[K, T], index: str, group: Group, limit: int) -> int:
        query = f'SELECT count(*) FROM (SELECT 1 FROM {table.name} WHERE "{index}" = ? LIMIT ?)'
        return int(self._run(query, [str(group), limit])[0][0])

    def _scan(self, table: Table[K, T], index: str, group: Group, texts: list[str]) -> Iterator[T]:
        patterns = [f"%{text}%" for text in texts]  # a % or _ in one only lets more pass
        select = f"SELECT ord, id, doc FROM {table.name} WHERE ({' OR '.join(['doc LIKE ?'] * len(texts)) or 1}) AND"
        order, last, limit = float("-inf"), 0, table.at_once or _ROWS
        while True:
            if index:
                within = f'{select} "{index}" = ? AND'
                rows = self._run(
                    f"{within} ord = ? AND id > ? ORDER BY id LIMIT {limit}", [*patterns, str(group), order, last]
                ) or self._run(f"{within} ord > ? ORDER BY ord, id LIMIT {limit}", [*patterns, str(group), order])
            else:
                rows = self._run(f"{select} id > ? ORDER BY id LIMIT {limit}", [*patterns, last])
            if not rows:
                return
            order, last, _ = rows[-1]
            yield from table.decode(b"[" + b",".join([row[2] for row in rows]) + b"]")

    def close(self) -> None:
        self._db.close()
        self.on_close.close()
