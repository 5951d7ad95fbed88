"""Reads a SQLite store that is about to be replaced. It may be damaged, of any format, or not there."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from socialcrawl.schema.keys import PostKey


class OldStore:
    def __init__(self, path: Path) -> None:
        self._uri = f"{path.absolute().as_uri()}?mode=rw"

    def _values(self, sql: str, *parameters: str) -> Iterator[Any]:
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._uri, uri=True)) as database:
            yield from (row[0] for row in database.execute(sql, parameters))

    def post_keys(self) -> Iterator[PostKey]:
        return (PostKey.read(key) for key in self._values("SELECT key FROM posts") if " " in key)

    def spent(self, harvest: str) -> int:
        return sum(
            filter(None, self._values("SELECT json_extract(doc, '$.spent') FROM harvests WHERE key = ?", harvest))
        )
