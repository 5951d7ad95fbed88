"""A store keeps documents by key, finds them by group in order, and commits atomically. All else is built on that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Self, TypeVar

import msgspec

from socialcrawl.schema.table import Group, K, T, Table
from socialcrawl.schema.tables import TABLES
from socialcrawl.store.migrations import CURRENT, LAST_STEPS, MIGRATIONS, Version
from socialcrawl.util.errors import SocialcrawlError

_MIGRATION_BATCH = 2000
_BATCH_CHARACTERS = 1 << 20
_MOST_TEXTS = 8  # looking for more takes as long as reading each document
R = TypeVar("R")


class StoreUnavailable(SocialcrawlError):
    """The disk is full, or the database is busy or out of reach. Nothing was changed; try again."""


def by_size(texts: Iterable[str], most: int | None = None) -> Iterator[list[str]]:
    """Batches of no more than `most`, and small enough for one document or one query."""
    batch: list[str] = []
    size = 0
    for text in texts:
        if batch and (size + len(text) > _BATCH_CHARACTERS or len(batch) == most):
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += len(text)
    if batch:
        yield batch


def _as_stored(texts: Collection[str]) -> list[str]:
    """Empty if they cannot narrow a scan. The databases ignore case only in ASCII."""
    is_usable = len(texts) <= _MOST_TEXTS and all(text and text.isascii() for text in texts)
    return [msgspec.json.encode(text[:200]).decode()[1:-1] for text in texts] if is_usable else []


class Store(ABC):
    shared = False  # among machines

    @abstractmethod
    def transact(self, work: Callable[[], R]) -> R:
        """Run `work` as one durable commit. It may be run more than once."""

    @abstractmethod
    def get_many(self, table: Table[K, T], keys: Collection[K]) -> list[T]: ...

    @abstractmethod
    def put(self, table: Table[K, T], documents: Iterable[T]) -> None: ...

    @abstractmethod
    def delete(self, table: Table[K, T], keys: Collection[K]) -> None: ...

    @abstractmethod
    def first(self, table: Table[K, T], index: str, group: Group, limit: int, until: float | None = None) -> list[T]:
        """The start of a group, in order, leaving out documents whose order is above `until`."""

    @abstractmethod
    def among(self, table: Table[K, T], index: str, groups: Collection[Group]) -> list[T]:
        """All of many small groups, in no order."""

    @abstractmethod
    def count(self, table: Table[K, T], index: str, group: Group, limit: int) -> int:
        """The size of a group, counted no further than `limit`."""

    def expect(self, table: Table[K, T], keys: Iterable[K]) -> None:  # noqa: B027
        """This commit may ask for them. Where a read is a round trip, they come along with the next one."""

    def expect_first(self, table: Table[K, T], index: str, groups: Iterable[Group], limit: int) -> None:  # noqa: B027
        """As `expect`, for the start of each group."""

    def scan(self, table: Table[K, T], index: str = "", group: Group = "") -> Iterator[T]:
        """A whole group in order, or the whole table. The table may be written to meanwhile."""
        return self._scan(table, index, group, [])

    def containing(self, table: Table[K, T], texts: Collection[str], index: str = "", group: Group = "") -> Iterator[T]:
        """As `scan`, but it may pass over documents that have none of these anywhere, in any case."""
        return self._scan(table, index, group, _as_stored(texts)) if texts else iter(())

    @abstractmethod
    def _scan(self, table: Table[K, T], index: str, group: Group, texts: list[str]) -> Iterator[T]: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def version(self) -> Version: ...

    @abstractmethod
    def _set_version(self, version: Version) -> None: ...

    @abstractmethod
    def _create_tables(self) -> None:
        """Make the tables and indexes that are not there, and drop those that are no longer used."""

    @abstractmethod
    def _raw_documents(self, table: str, after: str, limit: int) -> list[tuple[str, bytes | str]]:
        """Keys and JSON, in the order of the keys."""

    @abstractmethod
    def _replace_raw(self, table: str, documents: list[tuple[str, bytes]]) -> None: ...

    def reading_through(self) -> AbstractContextManager[None]:
        """For a long read that meets most documents once, and so gains nothing from a cache."""
        return nullcontext()

    def migrate(self) -> None:
        """Each commit rewrites a batch and notes how far it came, so a kill at any point is mended by running again."""
        self._create_tables()
        while self.transact(self._migrate_batch):
            pass

    def _migrate_batch(self) -> bool:
        """Gives whether there is more to do."""
        version = self.version()
        if version == CURRENT:
            return False
        if not version.format:
            following = CURRENT
        elif not version.table:
            following = Version(version.format + 1, next(iter(MIGRATIONS[version.format + 1]), ""))
        elif rows := self._raw_documents(version.table, version.after, _MIGRATION_BATCH):
            rewrite, json = MIGRATIONS[version.format][version.table], msgspec.json
            documents = [(key, json.encode(rewrite(json.decode(old)))) for key, old in rows]
            if table := next(
                (t for t in TABLES if (t.name, version.format) == (version.table, LAST_STEPS.get(t.name))), None
            ):
                self.put(table, table.decode(b"[%b]" % b",".join(document for _, document in documents)))
            else:
                self._replace_raw(version.table, documents)
            following = Version(version.format, version.table, rows[-1][0])
        else:
            tables = [*MIGRATIONS[version.format], ""]
            following = Version(version.format, tables[tables.index(version.table) + 1])
        self._set_version(following)
        return True

    def get(self, table: Table[K, T], key: K) -> T | None:
        found = self.get_many(table, [key])
        return found[0] if found else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
