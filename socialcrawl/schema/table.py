"""How one kind of document is keyed, indexed and ordered in the store."""

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

import msgspec

from socialcrawl.schema.keys import AccountKey, PostKey

K = TypeVar("K")
T = TypeVar("T")
Group = str | PostKey | AccountKey


class Table(Generic[K, T]):
    """Each of `groups` is an index: it names the group that a document is in, or None for none."""

    def __init__(
        self,
        name: str,
        kind: type[T],
        key: Callable[[T], K],
        groups: Mapping[str, Callable[[T], Group | None]] = {},
        order: Callable[[T], float] = lambda _: 0,
        at_once: int | None = None,
    ) -> None:
        self.name = name
        self.kind = kind
        self.key = key
        self.groups = groups
        self.order = order
        self.at_once = at_once  # documents that a scan reads together, where each may be large
        self.decode: Callable[[bytes | str], list[T]] = msgspec.json.Decoder(list[kind]).decode  # type: ignore[valid-type]
