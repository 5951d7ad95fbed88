"""The contract of an extractor for web documents."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import ClassVar

from socialcrawl.plugin.model import Link
from socialcrawl.plugin.reply import Reply


class Unreadable(ValueError):
    """Raised by `links`, after the links that it could find, for a document that cannot be read to its end."""


class Extractor(ABC):
    name: ClassVar[str]
    # Social sites that are only crawled as pages, each with where a bare handle leads: {"site": "https://site/{}"}
    profile_urls: ClassVar[Mapping[str, str]] = {}
    login_hosts: ClassVar[tuple[str, ...]] = ()  # domains whose pages need a logged-in browser

    @abstractmethod
    def matches(self, reply: Reply) -> bool:
        """Whether this extractor reads such a document. Every one that does is run."""

    @abstractmethod
    def links(self, reply: Reply) -> Iterable[Link]:
        """The document's links. They may be relative."""

    def prose(self, reply: Reply) -> tuple[str, str]:
        """The text that a reader sees, and the language that the document claims."""
        return "", ""

    def is_login_shell(self, reply: Reply) -> bool:
        """Whether a social site gave a login wall or an empty script shell in place of the page."""
        return False
