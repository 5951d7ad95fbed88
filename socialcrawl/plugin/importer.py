"""The contract of an importer: it reads posts out of a file that another tool wrote."""

from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Iterable
from functools import partial
from typing import IO, ClassVar

from socialcrawl.plugin.erasing import Erased
from socialcrawl.plugin.model import Page

MAX_ENTRY = 32 << 20


class Importer(ABC):
    name: ClassVar[str]
    platform: ClassVar[str]  # whose posts these are

    @abstractmethod
    def recognises(self, name: str, start: bytes) -> bool:
        """Given the file's name and its first megabyte, with any gzip undone."""

    def entries(self, file: IO[bytes]) -> Iterable[tuple[int, bytes]]:
        """The file cut into entries, each with its line number and without a line break. By default, its lines.

        Entries are what is archived, so leave out of them whatever must not be.
        """
        lines = iter(partial(file.readline, MAX_ENTRY + 1), b"")
        entries = (line.removeprefix(BOM_UTF8).strip() for line in lines)
        return ((number, entry) for number, entry in enumerate(entries, 1) if entry)

    @abstractmethod
    def read(self, entry: bytes) -> Page:
        """The posts and accounts in one entry. Raises ValueError with the cause if it cannot be read."""

    def erase(self, entry: bytes, erased: Erased) -> bytes:
        """As `Platform.erase`."""
        return entry
