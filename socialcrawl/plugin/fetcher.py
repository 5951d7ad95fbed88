"""The contract of a fetcher: how a web page is got. It does its I/O through the client that it is given."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Protocol

from msgspec import Struct

from socialcrawl.plugin.call import Call
from socialcrawl.plugin.reply import Reply


class FetchClient(Protocol):
    async def send(self, call: Call | str) -> Reply:
        """Make one request, and archive the exchange. Redirects are not followed.

        Raises Unavailable if the scope, a withdrawal or robots.txt forbids it, and Temporary if no reply came.
        """


class Fetcher(ABC):
    name: ClassVar[str]
    order: ClassVar[int] = 500  # of those that match, the lowest fetches. The bundled `http` is at 1000
    Options: ClassVar[type[Struct] | None] = None  # its section of socialcrawl.toml

    def __init__(self, options: Any) -> None:
        self.options = options

    @abstractmethod
    def matches(self, url: str) -> bool: ...

    @abstractmethod
    async def fetch(self, call: Call, client: FetchClient) -> Iterable[Reply]:
        """The page's reply, which has the URL of `call`, and any others that belong with it.

        A Reply that did not come from `client` is archived too, marked as having no wire bytes.
        """
