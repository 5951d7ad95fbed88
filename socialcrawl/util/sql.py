"""SQLite for many values at once."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby

import msgspec

_encode = msgspec.json.Encoder().encode


def key_table(keys: Iterable[object]) -> tuple[str, list[str]]:
    """A table with these in its column `value`, and its parameters."""
    values = list(keys)
    text = _encode(values).decode()
    if "\\u0000" not in text:
        return "json_each(?)", [text]
    # SQLite's JSON functions cut text at a NUL.
    odd = dict.fromkeys(value for value in values if isinstance(value, str) and "\0" in value)
    plain = [value for value in values if value not in odd]
    rest = f" UNION ALL VALUES {','.join(['(?)'] * len(odd))}" if odd else ""
    return f"(SELECT value FROM json_each(?){rest})", [_encode(plain).decode(), *odd]


def sorted_on_disk(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Each once. However many there are, they take little memory."""
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE lines (line)")
        db.executemany("INSERT INTO lines VALUES (?)", zip(lines))
        yield from (line for (line,), _ in groupby(db.execute("SELECT line FROM lines ORDER BY line")))
