"""A collection's index lines: those that replay reads, those that are withheld, and those that have yet to be judged."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import lines_starting
from socialcrawl.warc import index
from socialcrawl.warc.cdx import IndexFormat, IndexLine, index_files, read_index

parse = IndexFormat().parse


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
