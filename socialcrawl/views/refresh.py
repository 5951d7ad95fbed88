"""Brings the catalog and the views up to date."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from socialcrawl.catalog.feed import has_posts, writing
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.schema.tables import FILES
from socialcrawl.util import times
from socialcrawl.util.files import replacing
from socialcrawl.warc import index


def update_views(opened: OpenCollection, stamp: str) -> None:
    """`stamp` is the harvest that the new WARCs belong to."""
    if has_posts(opened):
        from socialcrawl.views.builder import build_views  # slow to import, and a crawl of the web alone needs none

        with writing(opened) as database:
            if opened.plugins.settings.warc.views:
                build_views(opened, database, stamp)


@contextmanager
def outside_a_harvest(opened: OpenCollection) -> Iterator[str]:
    """Gives the stamp for new WARCs. They get a record of their own, with their checksums."""
    stamp = times.digits17(time.time())
    with opened.collection.filing(record := opened.collection.records / "warcs" / f"{stamp}.json"):
        yield stamp
        if files := list(opened.store.scan(FILES, "harvest", stamp)):
            with replacing(record) as out:
                out.write(msgspec.json.encode({"format": 1, "warcs": files}) + b"\n")
    if files:
        index.compact(opened.collection.indexes, [file.name for file in files])


def refresh_views(opened: OpenCollection) -> None:
    with outside_a_harvest(opened) as stamp:
        update_views(opened, stamp)
