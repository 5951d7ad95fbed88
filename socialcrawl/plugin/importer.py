"""The contract of an importer: it reads posts out of what another tool wrote."""

from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, ClassVar, Protocol

from msgspec import Struct

from socialcrawl.plugin.erasing import Erased
from socialcrawl.plugin.model import Page, Ref

MAX_ENTRY = 32 << 20


class Entry(Struct, gc=False):
    """One line of the archive: a post, or a page of them. `Importer.read` must need nothing else."""

    data: bytes
    line: int = 0
    part: str = ""  # the file within a folder, or another place that a message should name
    platform: str = ""  # if it is not the importer's own
    seed: Ref | None = None  # that it was collected for
    files: tuple[tuple[str, str], ...] = ()  # the URL of a medium or an avatar, and the folder's file that holds it


class LeftOut(Exception):
    """Something that is not imported, by design. `entries` yields it, and `read` raises it.

    `what` is a plural, such as "direct messages".
    """

    def __init__(self, what: str, count: int = 1) -> None:
        super().__init__(what, count)
        self.what, self.count = what, count


class Unread(Struct):
    """Something that should have been imported, and is not. It is a gap."""

    cause: str
    line: int = 0
    part: str = ""
    minor: bool = False  # the other tool missed it, so importing again cannot help


class Listing(Struct):
    """What the other tool kept of its own work. It goes into the harvest's reports as `imported-NAME.txt`."""

    name: str
    lines: list[str]
    count: int = 0  # of the things that they list
    seeds: dict[str, Ref | None] = {}  # by the lines that name them, which are left out if one has been erased


Found = Entry | LeftOut | Unread | Listing


def numbered_lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Those that are not blank. One that is too long is cut, so that it is still refused."""
    number = 0
    while line := file.readline(MAX_ENTRY + 2):
        number, rest = number + 1, line
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(MAX_ENTRY)
        if line := line if len(line) > MAX_ENTRY + 1 else line.removeprefix(BOM_UTF8).strip():
            yield number, line.rstrip(b"\n")


class Importer(ABC):
    name: ClassVar[str]
    platform: ClassVar[str]  # whose posts these are, unless an entry says otherwise

    @abstractmethod
    def recognises(self, name: str, start: bytes) -> bool:
        """Given the file's name and its first megabyte, with any gzip undone."""

    def entries(self, file: IO[bytes]) -> Iterable[tuple[int, bytes] | Found]:
        """The file cut into entries, each with its line number and without a line break. By default, its lines.

        Entries are what is archived, so leave out of them whatever must not be.
        """
        return numbered_lines(file)

    @abstractmethod
    def read(self, entry: bytes) -> Page:
        """The posts and accounts in one entry. Raises ValueError with the cause if it cannot be read.

        Posts that are not `public` are taken out of the entry, with `erase`, before it is archived.
        """

    def erase(self, entry: bytes, erased: Erased) -> bytes:
        """As `Platform.erase`."""
        return entry


class Folder(Protocol):
    """A folder, a zip or a tar. Names have slashes, and are relative to its top."""

    def find(self, pattern: str) -> list[str]:
        """The files that match, in order. `*` stands for part of a name, and `**/` for any folders."""

    def size(self, name: str) -> int | None:
        """None if there is no such file."""

    def open(self, name: str, unpacked: bool = True) -> IO[bytes]:
        """With any gzip undone, if `unpacked`. Raises ValueError if it is missing or damaged, also while it is read."""

    def read(self, name: str) -> bytes:
        """All of it. Raises ValueError if it is too large for that, too."""


class FolderImporter(Importer):
    """For a format that is made of several files. Only those that it opens are ever read."""

    needs_public: ClassVar[bool] = False  # the format does not say whether the account was public
    holds_back: ClassVar[Mapping[str, str]] = {}  # what it takes only with `--also NAME`: the names, and what they mean

    @abstractmethod
    def recognises_folder(self, folder: Folder) -> bool:
        """By what lies at its top. It is asked of each folder below those that no importer recognises."""

    @abstractmethod
    def folder_entries(self, folder: Folder, also: frozenset[str]) -> Iterable[Found]: ...

    def stands_for_folder(self, name: str, start: bytes) -> bool:
        """Whether a file that it recognises can be read only with those beside it."""
        return True
