"""The contract of an extractor for web documents."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import ClassVar

from socialcrawl.plugin.model import Link
from socialcrawl.plugin.reply import Reply


class Extractor(ABC):
    name: ClassVar[str]
    # Social sites that are only crawled as pages, each with where a bare handle leads: {"site": "https://site/{}"}
    profile_urls: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def matches(self, reply: Reply) -> bool:
        """Whether this extractor reads such a document. Every one that does is run."""

    @abstractmethod
    def links(self, reply: Reply) -> Iterable[Link]:
        """The document's links. They may be relative."""

    def prose(self, reply: Reply) -> tuple[str, str]:
        """The text that a reader sees, and the language that the document claims."""
        return "", ""
