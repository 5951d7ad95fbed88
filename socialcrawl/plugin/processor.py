"""The contract of a processor: a link in the chain that each capture passes before it is written."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from msgspec import Struct

from socialcrawl.plugin.model import Link, Post
from socialcrawl.plugin.reply import Reply


class Record(Struct, frozen=True):
    """Written beside its capture as a resource record, under `urn:NAME:URL`."""

    name: str  # letters, digits and hyphens
    content_type: str
    body: bytes


@dataclass(slots=True)
class Fetched:
    """A capture as processors see it. They add to `annotations` and `records`, and change nothing else."""

    reply: Reply  # its payload is empty for large media, and ends at 32 MB
    chunks: Callable[[], Iterator[bytes]]  # the whole payload, however large
    request: bytes  # as it is archived; empty if there are no wire bytes
    seed: str
    hops: str
    links: Sequence[Link]
    posts: Sequence[Post]
    bad_certificate: bool  # the server's was not trusted
    annotations: list[str] = field(default_factory=list)  # for crawl.log and the metadata record
    records: list[Record] = field(default_factory=list)


class Processor(ABC):
    name: ClassVar[str]
    order: ClassVar[int] = 500  # the lowest runs first, and later ones see what it added
    Options: ClassVar[type[Struct] | None] = None  # its section of socialcrawl.toml

    def __init__(self, options: Any) -> None:
        self.options = options

    @abstractmethod
    def process(self, fetched: Fetched) -> None: ...
