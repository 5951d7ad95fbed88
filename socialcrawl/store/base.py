"""A store keeps documents by key, finds them by group in order, and commits atomically. All else is built on that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Generic, Self, TypeVar

import msgspec

from socialcrawl.errors import SocialcrawlError

FORMAT = 1
T = TypeVar("T")
R = TypeVar("R")


class StoreUnavailable(SocialcrawlError):
    """The disk is full, or the database is busy or out of reach. Nothing was changed; try again."""


class Table(Generic[T]):
    """Each of `groups` is an index: it names the group that a document is in, or None for none."""

    def __init__(
        self,
        name: str,
        kind: type[T],
        key: Callable[[T], str],
        groups: Mapping[str, Callable[[T], str | None]] = {},
        order: Callable[[T], float] = lambda _: 0,
    ) -> None:
        self.name = name
        self.kind = kind
        self.key = key
        self.groups = groups
        self.order = order
        self.decode: Callable[[bytes | str], list[T]] = msgspec.json.Decoder(list[kind]).decode  # type: ignore[valid-type]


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
