"""Reads a SQLite store that is about to be replaced. It may be damaged, of any format, or not there."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import USAGE, Usage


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

    def spent_in_all(self) -> int:
        both = "ifnull(json_extract(doc, '$.spent_before'), 0) + ifnull(json_extract(doc, '$.spent'), 0)"
        return int(max(self._values(f"SELECT {both} FROM harvests"), default=0))

    def quota_usage(self) -> list[Usage]:
        """No WARC has the calls that failed, and those count too."""
        with suppress(ValueError):
            return USAGE.decode(f"[{','.join(self._values(f'SELECT doc FROM {USAGE.name}'))}]")
        return []

    def harvests(self) -> set[str]:
        return set(self._values("SELECT key FROM harvests"))

    def file_lengths(self) -> dict[str, int]:
        """What it had committed of each WARC."""
        files = map(json.loads, self._values("SELECT doc FROM files"))
        return {file["name"]: file.get("length", 0) for file in files}

    def lines(self, file: str) -> bytes:
        """Its copy of an open harvest's journal."""
        chunks = self._values("SELECT doc FROM lines WHERE file = ? ORDER BY ord, id", file)
        return "".join(json.loads(chunk)[3] for chunk in chunks).encode()
