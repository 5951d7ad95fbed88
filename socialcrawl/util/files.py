"""Writing files so that a crash leaves the old one or the new one."""

import hashlib
import os
import re
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

import msgspec

_CHUNK, _BLOCK = 1 << 20, 1 << 18


def sha256_of(path: Path, length: int | None = None) -> str:
    """Of the file, or of its first `length` bytes."""
    with path.open("rb") as file:
        if length is None:
            return hashlib.file_digest(file, "sha256").hexdigest()
        digest = hashlib.sha256()
        for start in range(0, length, _CHUNK):
            digest.update(file.read(min(_CHUNK, length - start)))
        return digest.hexdigest()


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK, effective_ids=True)


def sync_file(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and move the file into place once it is whole and synced."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{socket.gethostname()}.part")
    try:
        with draft.open("wb") as out:
            yield out
            sync_file(out)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def copy_access(source: Path, path: Path) -> None:
    """The mode and, where we may set it, the owner."""
    shutil.copymode(source, path)
    with suppress(PermissionError):
        os.chown(path, source.stat().st_uid, source.stat().st_gid)


def write_json(path: Path, value: object) -> None:
    with replacing(path) as out:
        out.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def blocks_of_lines(path: Path, start: int = 0) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(start)
        while block := file.read(_BLOCK) + file.readline():
            yield block


def lines_matching(block: bytes, pattern: re.Pattern[bytes], values: set[bytes]) -> list[bytes]:
    """Those in which the pattern's one group has any of these values. It is far quicker than to read each line."""
    if values.isdisjoint(pattern.findall(block)):
        return []
    found = (match.start() for match in pattern.finditer(block) if match[1] in values)
    starts = dict.fromkeys(block.rfind(b"\n", 0, place) + 1 for place in found)
    return [block[start : block.find(b"\n", start) + 1 or None] for start in starts]


def lines_starting(file: IO[bytes], prefix: bytes) -> Iterator[bytes]:
    """By binary search in a sorted file."""
    low, high = 0, file.seek(0, 2)
    while high - low > 4096:
        file.seek(middle := (low + high) // 2)
        file.readline()
        line = file.readline()
        low, high = (middle, high) if line and line < prefix else (low, middle)
    file.seek(low)
    if low:
        file.readline()
    for line in file:
        if line.startswith(prefix):
            yield line
        elif line > prefix and not line.startswith(b"CDX "):
            return


def forget_cached(path: Path) -> None:
    """So that it is next read from its storage, and not from memory."""
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def copy_part(path: Path, offset: int, length: int, out: IO[bytes]) -> None:
    with path.open("rb") as source:
        source.seek(offset)
        for start in range(0, length, _CHUNK):
            out.write(source.read(min(_CHUNK, length - start)))
