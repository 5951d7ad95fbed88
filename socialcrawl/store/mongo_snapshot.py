"""What one MongoDB transaction knows of one table, so that it reads nothing twice and writes each document once."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

Row = dict[str, Any]
Place = tuple[str, str]  # an index, and a group in it


class Head(NamedTuple):
    """The start of a group that is asked for."""

    place: Place
    limit: int
    until: float | None = None


class Snapshot:
    def __init__(self, indexes: Iterable[str]) -> None:
        self._indexes = list(indexes)
        self.stored: dict[str, Row | None] = {}  # as the server has them; None for one that it has not
        self.pending: dict[str, Row | None] = {}  # to be written; None to be deleted
        self.wanted_keys: set[str] = set()  # to come along with the next read
        self.wanted_heads: set[Head] = set()
        self._heads: dict[tuple[Place, float | None], tuple[list[Row], bool]] = {}  # each with whether that is all
        self._joined: dict[Place, dict[str, Row]] = defaultdict(dict)  # the pending rows
        self._left: dict[Place, int] = defaultdict(int)  # how many of its stored rows are out of date
        self._unread = 0  # pending rows that may be stored in any group

    def _places(self, row: Row | None) -> list[Place]:
        return [(index, row[index]) for index in self._indexes if index in row] if row else []

    def knows(self, key: str) -> bool:
        return key in self.pending or key in self.stored

    def row(self, key: str) -> Row | None:
        return self.pending[key] if key in self.pending else self.stored[key]

    def write(self, key: str, row: Row | None) -> None:
        if key not in self.pending:
            self._unread += key not in self.stored
            for place in self._places(self.stored.get(key)):
                self._left[place] += 1
        for place in self._places(self.pending.get(key)):
            del self._joined[place][key]
        for place in self._places(row):
            assert row is not None
            self._joined[place][key] = row
        self.pending[key] = row

    def learn(self, keys: Iterable[str], rows: list[Row]) -> None:
        self.stored |= dict.fromkeys(keys)
        self.stored.update((row["_id"], row) for row in rows)

    def take_wanted(self) -> tuple[list[str], list[Head]]:
        """What is not known yet. Of a group, enough that the rows which are out of date can be left out."""
        keys = [key for key in self.wanted_keys if not self.knows(key)]
        heads = sorted((head for head in self.wanted_heads if self.head(head) is None), key=lambda head: head.limit)
        self.wanted_keys, self.wanted_heads = set(), set()
        return keys, [head._replace(limit=head.limit + self._left[head.place] + self._unread) for head in heads]

    def learn_head(self, asked: Head, rows: list[Row]) -> None:
        self.learn((), rows)
        self._heads[asked.place, asked.until] = rows, len(rows) < asked.limit

    def head(self, head: Head) -> list[Row] | None:
        """With the pending rows in their places. None if the server must be asked."""
        stored, is_all = self._heads.get((head.place, head.until), ([], False))
        rows = [row for row in stored if row["_id"] not in self.pending]
        if len(rows) < head.limit and not is_all:
            return None
        rows += (row for row in self._joined[head.place].values() if head.until is None or row["ord"] <= head.until)
        return sorted(rows, key=lambda row: (row["ord"], row["_id"]))[: head.limit]

    def take_changes(self) -> tuple[list[Row], list[Row], list[str]]:
        """The rows that are new, the others that differ, and the keys to delete. They then count as stored."""
        changed = {key: row for key, row in self.pending.items() if key not in self.stored or self.stored[key] != row}
        new = [row for key, row in changed.items() if row and self.stored.get(key, row) is None]
        others = [row for key, row in changed.items() if row and self.stored.get(key, row) is not None]
        self.stored |= self.pending
        if self.pending:
            for each in (self.pending, self._heads, self._joined, self._left):
                each.clear()
        self._unread = 0
        return new, others, [key for key, row in changed.items() if row is None]
