"""The default store: one SQLite file, with a JSON document a row."""

import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from socialcrawl.schema.table import Table
from socialcrawl.store.base import FORMAT, R, Store, StoreUnavailable, T
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import InputError, SocialcrawlError

_PASSING = ("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IOERR")
_ROWS = 256
_encode = msgspec.json.Encoder().encode


def _listed(values: Collection[str]) -> tuple[str, list[str]]:
    """A table with these in its column `value`, and its parameters."""
    text = _encode(list(values)).decode()
    if "\\u0000" not in text:
        return "json_each(?)", [text]
    # SQLite's JSON functions cut text at a NUL.
    odd, plain = [value for value in values if "\0" in value], [value for value in values if "\0" not in value]
    rest = f" UNION ALL VALUES {','.join(['(?)'] * len(odd))}" if odd else ""
    return f"(SELECT value FROM json_each(?){rest})", [_encode(plain).decode(), *odd]


class SqliteStore(Store):
    """Statements handle many rows in one step: each step has to win the GIL back from the thread that fetches."""

    def __init__(self, path: Path, tables: Sequence[Table[Any]]) -> None:
        path.parent.mkdir(exist_ok=True)
        self._db = sqlite3.connect(
            path, timeout=2, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        self._db.text_factory = bytes
        version = self._run("PRAGMA user_version")[0][0]
        if version > FORMAT:
            raise InputError(f"{path} was written by a newer socialcrawl; upgrade to open it")
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "cache_size=-65536", "wal_autocheckpoint=16384"):
            self._run(f"PRAGMA {pragma}")
        if not version:
            self.transact(lambda: self._create(tables))

    def _create(self, tables: Sequence[Table[Any]]) -> None:
        for table in tables:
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
        self._run(f"PRAGMA user_version={FORMAT}")

    def _run(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        try:
            return self._db.execute(sql, values).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname.startswith(_PASSING):
                raise StoreUnavailable(
                    f"the store cannot be written, as the disk is full or it is busy ({error})"
                ) from error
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

    def _documents(self, table: Table[T], query: str, values: Sequence[Any]) -> list[T]:
        joined = self._run(f"SELECT group_concat(doc) FROM ({query})", values)[0][0]
        return table.decode(b"[" + joined + b"]") if joined else []

    def get_many(self, table: Table[T], keys: Collection[str]) -> list[T]:
        return self.among(table, "key", keys)

    def put(self, table: Table[T], documents: Iterable[T]) -> None:
        columns = ["ord", *(f'"{index}"' for index in table.groups), "doc"]
        row = f"({'?,' * len(columns)} CAST(? AS TEXT))"
        update = ", ".join(f"{column} = excluded.{column}" for column in columns)
        fields = [table.key, table.order, *table.groups.values(), _encode]
        for batch in batched(documents, _ROWS):
            self._run(
                f"INSERT INTO {table.name} (key, {', '.join(columns)}) VALUES {','.join([row] * len(batch))}"
                f" ON CONFLICT (key) DO UPDATE SET {update}",
                [field(document) for document in batch for field in fields],
            )

    def delete(self, table: Table[T], keys: Collection[str]) -> None:
        wanted, values = _listed(keys)
        self._run(f"DELETE FROM {table.name} WHERE key IN (SELECT value FROM {wanted})", values)

    def first(self, table: Table[T], index: str, group: str, limit: int, until: float | None = None) -> list[T]:
        query = f'SELECT doc FROM {table.name} WHERE "{index}" = ? AND ord <= ? ORDER BY ord, id LIMIT ?'
        return self._documents(table, query, [group, float("inf") if until is None else until, limit])

    def among(self, table: Table[T], index: str, groups: Collection[str]) -> list[T]:
        wanted, values = _listed(groups)
        query = f'SELECT doc FROM {wanted} AS wanted CROSS JOIN {table.name} AS t ON t."{index}" = wanted.value'
        return self._documents(table, query, values) if groups else []

    def count(self, table: Table[T], index: str, group: str, limit: int) -> int:
        query = f'SELECT count(*) FROM (SELECT 1 FROM {table.name} WHERE "{index}" = ? LIMIT ?)'
        return int(self._run(query, [group, limit])[0][0])

    def scan(self, table: Table[T], index: str = "", group: str = "") -> Iterator[T]:
        select = f"SELECT ord, id, doc FROM {table.name} WHERE"
        order, last = float("-inf"), 0
        while True:
            if index:
                within = f'{select} "{index}" = ? AND'
                rows = self._run(
                    f"{within} ord = ? AND id > ? ORDER BY id LIMIT {_ROWS}", [group, order, last]
                ) or self._run(f"{within} ord > ? ORDER BY ord, id LIMIT {_ROWS}", [group, order])
            else:
                rows = self._run(f"{select} id > ? ORDER BY id LIMIT {_ROWS}", [last])
            if not rows:
                return
            order, last, _ = rows[-1]
            yield from table.decode(b"[" + b",".join([row[2] for row in rows]) + b"]")

    def close(self) -> None:
        self._db.close()
