"""The contract of a behaviour: what the browser does on some site's pages, before it scrolls them."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from msgspec import Struct


class Behaviour(ABC):
    name: ClassVar[str]
    order: ClassVar[int] = 500  # the lowest runs first
    Options: ClassVar[type[Struct] | None] = None  # its section of socialcrawl.toml

    def __init__(self, options: Any) -> None:
        self.options = options

    @abstractmethod
    def script(self, url: str) -> str:
        """JavaScript, as the body of an async function; empty for a page that is not its own. Such a page is rendered."""
