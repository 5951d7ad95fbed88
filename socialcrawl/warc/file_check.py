"""Reads WARC and ARC files through on all cores. A large one is read in parts, each from the start of a record."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise, tee
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from socialcrawl.util.files import sha256_of
from socialcrawl.warc.cdx import bare
from socialcrawl.warc.scan import Damage, record_start_near, scan

Row = tuple[str, int, str, str, str]  # file, offset, type, digest, the URL of a revisit's original
PART = 4 << 20  # bytes
_IN_PARALLEL = 8 << 20  # bytes from which more processes pay
_AHEAD = 4  # parts for each core


@dataclass
class Checked:
    """A file, or a part of one."""

    path: Path
    end: int = 0
    records: int = 0
    invalid: list[str] = field(default_factory=list)  # single records that fail a check
    damage: str = ""  # why it cannot be read on, or is not what was written
    rows: list[Row] = field(default_factory=list)


def _check_part(path: Path, start: int, stop: int, is_ours: bool) -> Checked:
    """It goes on to the end of the record in which `stop` lies."""
    part, name = Checked(path, start), path.name
    try:
        for record in scan(path, start):
            part.records, part.end = part.records + 1, record.end
            if record.problem:
                part.invalid.append(f"{path} at offset {record.offset}: {record.problem}")
            if record.type != "request" and not (is_ours and record.type == "metadata"):
                part.rows.append(
                    (name, record.offset, record.type, bare(record.digest), record.refers_to or record.url)
                )
            if record.end >= stop:
                break
    except Damage as damage:
        part.damage = f"{path} at offset {damage.offset}: {damage}"
    return part


def _parts(path: Path) -> list[tuple[int, int]]:
    size = path.stat().st_size
    near = range(PART, size - PART // 2, PART) if path.name.endswith(".warc.gz") else ()
    starts = {start for offset in near if (start := record_start_near(path, offset))}
    return list(pairwise([0, *sorted(starts), size]))


def _in_order(tasks: Iterable[Callable[[], Any]], cores: int) -> Generator[Any]:
    """Their results. Only a few are worked out ahead, so that memory does not grow with the files."""
    if cores == 1:
        yield from (task() for task in tasks)
        return
    pool = ProcessPoolExecutor(cores, get_context("fork"))
    ahead: deque[Future[Any]] = deque()
    try:
        for task in tasks:
            ahead.append(pool.submit(task))
            if len(ahead) > _AHEAD * cores:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)
    finally:
        pool.shutdown(cancel_futures=True)


def checked_files(
    paths: Sequence[Path], checksums: Sequence[str], add_rows: Callable[[list[Row]], None]
) -> Generator[Checked]:
    """A checksum may be empty."""
    to_read, files = tee((path, checksum, _parts(path)) for path, checksum in zip(paths, checksums, strict=True))

    def tasks() -> Iterator[Callable[[], Any]]:
        for path, checksum, parts in to_read:
            yield from (partial(_check_part, path, *part, bool(checksum)) for part in parts)
            yield from [partial(sha256_of, path)] if checksum else ()

    is_large = sum(path.stat().st_size for path in paths) > _IN_PARALLEL
    with closing(_in_order(tasks(), len(os.sched_getaffinity(0)) if is_large else 1)) as results:
        for path, checksum, parts in files:
            file = Checked(path)
            for (start, stop), part in zip(parts, results, strict=False):
                if file.damage or (file.end >= stop and start):
                    continue
                if file.end != start:  # that was a record inside another's payload
                    part = _check_part(path, file.end, stop, bool(checksum))
                file.end, file.records, file.damage = part.end, file.records + part.records, part.damage
                file.invalid += part.invalid
                add_rows(part.rows)
            actual = next(results) if checksum else ""
            if not (file.damage or file.records):
                file.damage = f"{path} at offset 0: the file is empty"
            if actual != checksum and not file.damage:
                where = f"; first bad record: {file.invalid[0]}" if file.invalid else ""
                file.damage = f"{path}: its SHA-256 is not the one recorded when it was closed{where}"
            yield file
