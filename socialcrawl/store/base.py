"""A store keeps documents by key, finds them by group in order, and commits atomically. All else is built on that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Self, TypeVar

from socialcrawl.schema.table import Table
from socialcrawl.util.errors import SocialcrawlError

FORMAT = 1
T = TypeVar("T")
R = TypeVar("R")


class StoreUnavailable(SocialcrawlError):
    """The disk is full, or the database is busy or out of reach. Nothing was changed; try again."""


class Store(ABC):
    shared = False  # among machines

    @abstractmethod
    def transact(self, work: Callable[[], R]) -> R:
        """Run `work` as one durable commit. It may be run more than once."""

    @abstractmethod
    def get_many(self, table: Table[T], keys: Collection[str]) -> list[T]: ...

    @abstractmethod
    def put(self, table: Table[T], documents: Iterable[T]) -> None: ...

    @abstractmethod
    def delete(self, table: Table[T], keys: Collection[str]) -> None: ...

    @abstractmethod
    def first(self, table: Table[T], index: str, group: str, limit: int, until: float | None = None) -> list[T]:
        """The start of a group, in order, leaving out documents whose order is above `until`."""

    @abstractmethod
    def among(self, table: Table[T], index: str, groups: Collection[str]) -> list[T]:
        """All of many small groups, in no order."""

    @abstractmethod
    def count(self, table: Table[T], index: str, group: str, limit: int) -> int:
        """The size of a group, counted no further than `limit`."""

    @abstractmethod
    def scan(self, table: Table[T], index: str = "", group: str = "") -> Iterator[T]:
        """A whole group in order, or the whole table. The table may be written to meanwhile."""

    @abstractmethod
    def close(self) -> None: ...

    def get(self, table: Table[T], key: str) -> T | None:
        found = self.get_many(table, [key])
        return found[0] if found else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
