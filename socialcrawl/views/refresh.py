"""Views that are written outside a harvest."""

from collections.abc import Iterable

import msgspec

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.schema.tables import FILES, HeldPost
from socialcrawl.util.files import replacing
from socialcrawl.views.builder import ViewBuilder
from socialcrawl.warc import index


def refresh_views(opened: OpenCollection, posts: Iterable[HeldPost], stamp: str) -> None:
    """`stamp` stands in for a harvest's id. The new WARCs get a record of their own, with their checksums."""
    if not opened.plugins.settings.warc.views:
        return
    ViewBuilder(opened, stamp).build(posts)
    if files := list(opened.store.scan(FILES, "harvest", stamp)):
        with replacing(opened.collection.records / "warcs" / f"{stamp}.json") as out:
            out.write(msgspec.json.encode({"format": 1, "warcs": files}) + b"\n")
        index.compact(opened.collection.indexes, [file.name for file in files])
