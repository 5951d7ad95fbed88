"""A collection's index lines: those that replay reads, those that are withheld, and those that have yet to be judged."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import blocks_of_lines, lines_matching, lines_starting
from socialcrawl.warc import index
from socialcrawl.warc.cdx import IndexFormat, IndexLine, index_files, read_index

parse = IndexFormat().parse
_DIGESTS = re.compile(rb'"digest": "([^"]+)"')
_FILES = re.compile(rb'"filename": "([^"]+)"')


def all_files(collection: Collection) -> list[Path]:
    return [path for folder in collection.index_folders for path in index_files(folder)]


def withheld(collection: Collection) -> Iterator[IndexLine]:
    return (line for path in index_files(collection.withheld) for _, _, line in read_index(path))


def starting(paths: Iterable[Path], prefixes: Iterable[str]) -> Iterator[bytes]:
    wanted = sorted({prefix.encode() for prefix in prefixes})
    for path in paths:
        with suppress(FileNotFoundError), path.open("rb") as file:  # a running harvest may have moved it
            for prefix in wanted:
                yield from lines_starting(file, prefix)


def lines_with(path: Path, digests: Iterable[str], warcs: Iterable[str] = ()) -> Iterator[bytes]:
    """Those with any of these digests, or of these WARCs. One that is both comes twice."""
    wanted, files = ({each.encode() for each in names} for names in (digests, warcs))
    is_few = all(b"-metadata-" in name for name in files)
    for block in blocks_of_lines(path) if wanted or files else ():
        yield from lines_matching(block, _DIGESTS, wanted)
        if files and (not is_few or b"metadata://" in block):
            yield from lines_matching(block, _FILES, files)


def is_watched(collection: Collection) -> bool:
    """Whether new lines must be judged before they are replayed."""
    try:
        return bool(Withdrawals(collection).standing)
    except SocialcrawlError:  # what is withdrawn is not known
        return True


def publish(collection: Collection, warc: str, lines: Iterable[bytes]) -> None:
    """The lines of a WARC that has just been closed."""
    folder = collection.unjudged if is_watched(collection) else collection.indexes
    index.publish(folder, warc, lines)
    if folder != collection.unjudged and is_watched(collection):  # one came meanwhile, and may have missed them
        collection.unjudged.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError):
            (folder / index.index_name(warc)).replace(collection.unjudged / index.index_name(warc))
