"""Brings the catalog and the views up to date."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import msgspec
from msgspec.structs import replace

from socialcrawl.catalog.feed import has_posts, writing
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.schema.tables import FILES
from socialcrawl.util import times
from socialcrawl.util.files import replacing, sha256_of
from socialcrawl.util.signs import try_lock
from socialcrawl.warc import index
from socialcrawl.warc.names import COPIES, series_of_file
from socialcrawl.warc.writer import OPEN, seal


def update_views(opened: OpenCollection, stamp: str) -> None:
    """`stamp` is the harvest that the new WARCs belong to."""
    if has_posts(opened):
        from socialcrawl.views.builder import build_views  # slow to import, and a crawl of the web alone needs none

        with writing(opened) as database:
            if opened.plugins.settings.warc.views:
                build_views(opened, database, stamp)


@contextmanager
def outside_a_harvest(opened: OpenCollection, turn: AbstractContextManager[None] | None = None) -> Iterator[str]:
    """Gives the stamp for new WARCs. They get a record of their own, with their checksums.

    With no `turn`, the caller holds the collection's files.
    """
    stamp = times.digits17(time.time())
    with opened.collection.filing(record := opened.collection.records / "warcs" / f"{stamp}.json"):
        take_over_cut_off(opened, stamp)
        yield stamp
        if files := list(opened.store.scan(FILES, "harvest", stamp)):
            with replacing(record) as out:
                out.write(msgspec.json.encode({"format": 1, "warcs": files}) + b"\n")
    if files:
        with turn or nullcontext():
            index.compact(opened.collection.indexes, [file.name for file in files])


def take_over_cut_off(opened: OpenCollection, stamp: str) -> None:
    """What a killed command has committed counts as written, so it must be closed and indexed."""
    archive, store = opened.collection.archive, opened.store
    names = [file.name for file in store.scan(FILES, "state", "open") if series_of_file(file.name) in ("views", COPIES)]
    for name, path in ((name, archive / f"{name}{ending}") for name in names for ending in (OPEN, "")):
        with suppress(FileNotFoundError), path.open("r+b") as warc:
            file = store.get(FILES, name) if try_lock(warc) else None  # its writer may have gone on until now
            if file and not file.sha256 and path.stat().st_size >= file.length:
                warc.truncate(file.length)
                os.fsync(warc.fileno())
                seal(opened.collection, store, replace(file, harvest=stamp), sha256_of(path))


def refresh_views(opened: OpenCollection, turn: AbstractContextManager[None] | None = None) -> None:
    with outside_a_harvest(opened, turn) as stamp:
        update_views(opened, stamp)
