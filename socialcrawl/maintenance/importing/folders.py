"""Folders, zips and tars as importers see them. Nothing is unpacked by name, and no name leads outside."""

import gzip
import io
import re
import tarfile
import tempfile
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from socialcrawl.util.errors import InputError

MAX_UNPACKED = 200 << 30
MAX_RATIO = 100  # of what it holds to its own size, once that is above _SMALL
MAX_FILES = 1_000_000
MAX_READ = 512 << 20  # of a file that is read whole
_SMALL = 100 << 20
_CHUNK = 1 << 20
_GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_DAMAGE = (EOFError, OSError, zlib.error, zipfile.BadZipFile, tarfile.TarError, RuntimeError)
_OUTSIDE = re.compile(r"^/|^[A-Za-z]:|(^|/)\.\.(/|$)|\0")
_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\._|\.DS_Store$)")


class _Checked(io.RawIOBase):
    """Tells of damage by ValueError. A WARC reader would take an EOFError for the file's end."""

    def __init__(self, file: Any, below: IO[bytes] | None = None) -> None:
        self._file, self._below = file, below

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._file.read1(len(buffer))
        except _DAMAGE as error:
            raise ValueError(f"it is damaged or cut short ({error})") from None
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        for file in filter(None, (self._file, self._below)):
            file.close()
        super().close()


def checked(file: IO[bytes], unpacked: bool = True) -> IO[bytes]:
    """With any gzip undone, if `unpacked`. To close it closes `file`."""
    plain = io.BufferedReader(_Checked(file), _CHUNK)
    if unpacked and plain.peek(2).startswith(_GZIP):
        return io.BufferedReader(_Checked(gzip.GzipFile(fileobj=plain), plain), _CHUNK)
    return plain


class OpenFolder(ABC):
    """Implements `socialcrawl.plugin.Folder`."""

    def __init__(self, named: str = "") -> None:
        self.named = named  # the file that the operator gave, if that only stands for the folder
        self.opened: set[str] = set()

    @abstractmethod
    def find(self, pattern: str) -> list[str]: ...

    @abstractmethod
    def size(self, name: str) -> int | None: ...

    @abstractmethod
    def _open(self, name: str) -> IO[bytes]: ...

    def open(self, name: str, unpacked: bool = True) -> IO[bytes]:
        if self.size(name) is None:
            raise ValueError("there is no such file")
        self.opened.add(name)
        try:
            return checked(self._open(name), unpacked)
        except _DAMAGE as error:
            raise ValueError(f"it cannot be opened ({error})") from None

    def read(self, name: str) -> bytes:
        if (self.size(name) or 0) > MAX_READ:
            raise ValueError(f"it is larger than {MAX_READ >> 20} MB")
        with self.open(name, unpacked=False) as file:
            return file.read()


class Subfolder(OpenFolder):
    def __init__(self, whole: OpenFolder, start: str) -> None:
        """`start` ends in a slash."""
        super().__init__()
        self._whole, self._start = whole, start

    def find(self, pattern: str) -> list[str]:
        names = self._whole.find(self._start + pattern)
        return [name.removeprefix(self._start) for name in names if name.startswith(self._start)]

    def size(self, name: str) -> int | None:
        return self._whole.size(self._start + name)

    def _open(self, name: str) -> IO[bytes]:
        return self._whole._open(self._start + name)


class Directory(OpenFolder):
    def __init__(self, root: Path, named: str = "") -> None:
        super().__init__(named)
        self._root = root.resolve()

    def find(self, pattern: str) -> list[str]:
        names = (path.relative_to(self._root).as_posix() for path in self._root.glob(pattern.replace("[", "[[]")))
        return sorted(name for name in names if not _CLUTTER.search(name) and self.size(name) is not None)

    def size(self, name: str) -> int | None:
        """A link is not followed: it could lead to anything that the operator can read."""
        path = self._root / name
        try:
            is_own = not _OUTSIDE.search(name) and path.resolve() == path and path.is_file()
        except (OSError, RuntimeError, ValueError):
            return None
        return path.stat().st_size if is_own else None

    def _open(self, name: str) -> IO[bytes]:
        return (self._root / name).open("rb")


class Package(OpenFolder):
    """A zip or a tar."""

    def __init__(self, path: Path, size: int, members: Iterable[tuple[str, int, Callable[[], Any] | None]]) -> None:
        """Each member has its name, its size, and what opens it if it is a plain file."""
        super().__init__()
        self._members: dict[str, tuple[int, Callable[[], Any]]] = {}
        total = 0
        for count, (given, length, opener) in enumerate(members, 1):
            if _OUTSIDE.search(name := given.replace("\\", "/")):
                raise InputError(f"{path}: the path {given[:200]!r} leads outside it, so none of it is imported")
            _check_size(path, size, total := total + length)
            if count > MAX_FILES:
                raise InputError(f"{path}: it holds more than {MAX_FILES:,} files")
            if opener and not _CLUTTER.search(name):
                self._members[PurePosixPath(name).as_posix()] = length, opener

    def find(self, pattern: str) -> list[str]:
        matches = re.compile(re.escape(pattern).replace(r"\*\*/", "(?:.+/)?").replace(r"\*", "[^/]*")).fullmatch
        return sorted(filter(matches, self._members))

    def size(self, name: str) -> int | None:
        return self._members[name][0] if name in self._members else None

    def _open(self, name: str) -> IO[bytes]:
        return cast(IO[bytes], self._members[name][1]())


def _check_size(path: Path, own: int, unpacked: int) -> None:
    if unpacked > MAX_UNPACKED or unpacked > max(_SMALL, MAX_RATIO * own):
        limit = f"{MAX_UNPACKED >> 30} GB" if unpacked > MAX_UNPACKED else f"{MAX_RATIO} times its own size"
        raise InputError(f"{path}: it unpacks to more than {limit}. If you trust it, unpack it and import the folder")


def is_package(start: bytes) -> bool:
    return start.startswith(_ZIP) or start[257:262] == b"ustar"


def package(path: Path, content: Path, start: bytes, stack: ExitStack) -> Package | None:
    """None if the file, which begins with `start` once any gzip is undone, is neither a zip nor a tar."""
    size = content.stat().st_size
    try:
        if start.startswith(_ZIP):
            return Package(path, size, _zipped(stack.enter_context(zipfile.ZipFile(content))))
        if is_package(start):
            return Package(path, size, _tarred(path, content, stack))
    except (*_DAMAGE, ValueError) as error:
        cause = error if isinstance(error, ValueError) else f"it is damaged or cut short ({error})"
        raise InputError(f"{path}: {cause}, and cannot be opened") from None
    return None


def _zipped(archive: zipfile.ZipFile) -> Iterator[tuple[str, int, Callable[[], Any] | None]]:
    for info in archive.infolist():
        is_link = info.external_attr >> 28 == 0o12
        yield info.filename, info.file_size, None if info.is_dir() or is_link else partial(archive.open, info)


def _tarred(path: Path, content: Path, stack: ExitStack) -> Iterator[tuple[str, int, Callable[[], Any] | None]]:
    """A packed one is unpacked into a file without a name, since gzip cannot go back."""
    file: IO[bytes] = stack.enter_context(content.open("rb"))
    if file.read(2) == _GZIP:
        file.seek(0)
        packed, size = checked(file), content.stat().st_size
        file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        while chunk := packed.read(_CHUNK):
            _check_size(path, size, file.tell())
            file.write(chunk)
    file.seek(0)
    archive = stack.enter_context(tarfile.open(fileobj=file, mode="r:"))  # noqa: SIM115
    for info in archive:
        yield info.name, info.size, partial(archive.extractfile, info) if info.isfile() else None


def not_opened(folder: OpenFolder, but: set[str]) -> Iterator[str]:
    """In words. Only the files near the top are named: a medium's name may tell of a private message."""
    deeper: Counter[str] = Counter()
    names = [] if folder.named else folder.find("**/*")
    tops = {name.rpartition("/")[0] for name in folder.opened}
    for name in (name for name in names if name not in folder.opened and name not in but):
        parent = name.rpartition("/")[0]
        if not parent or parent in tops:
            yield name
        else:
            top = max((top for top in tops if top and name.startswith(f"{top}/")), key=len, default="")
            deeper[name[: name.index("/", len(top) + bool(top))]] += 1
    yield from (f"{parent}/ ({count:,} files)" for parent, count in deeper.items())
