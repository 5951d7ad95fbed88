"""Who mentions, replies to, quotes and reposts whom, as GraphML."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from typing import IO
from xml.sax.saxutils import escape, quoteattr

from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.plugin.model import Mention
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.store.lookup import post_by_name

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_START = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="label" for="node" attr.name="label" attr.type="string"/>
<key id="platform" for="node" attr.name="platform" attr.type="string"/>
<key id="kind" for="edge" attr.name="kind" attr.type="string"/>
<key id="weight" for="edge" attr.name="weight" attr.type="int"/>
<graph edgedefault="directed">
"""


def _ties(selector: Selector) -> Iterator[tuple[str, str, str, str, str]]:
    """Source, platform, target, its handle, and the kind. A post with no ties gives its author alone."""
    opened = selector.opened

    @lru_cache(10_000)
    def author_of(name: PostKey) -> Mention | None:
        other = post_by_name(opened.store, name)
        return (
            Mention(other.post.author, other.post.author_id) if other and not opened.withdrawals.hides(other) else None
        )

    for held in selector.posts():
        post = held.post
        if post.repost_of:  # the mentions in it are the original's
            ties = [("repost", post.repost_author)] if post.repost_author else []
        else:
            kinds = {"reply": post.reply_to, "quote": post.quote_of}
            ties = [
                (kind, other) for kind, id in kinds.items() if id and (other := author_of(PostKey(held.platform, id)))
            ]
            answered = {other.id for kind, other in ties if kind == "reply"}
            ties += [("mention", mention) for mention in post.mentions if mention.id not in answered]
        yield str(held.author_key), held.platform, str(held.author_key), post.author, ""
        for kind, other in ties:
            key = AccountKey(held.platform, other.id or f"@{other.handle.lower()}")
            if key not in opened.withdrawals:
                yield str(held.author_key), held.platform, str(key), other.handle, kind


def write_graphml(selector: Selector, out: IO[bytes]) -> None:
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE ties (source, platform, target, label, kind)")
        db.executemany("INSERT INTO ties VALUES (?, ?, ?, ?, ?)", _ties(selector))
        nodes = (
            f'<node id={quoteattr(key)}><data key="label">{escape(label or key)}</data>'
            f'<data key="platform">{escape(platform)}</data></node>\n'
            for key, platform, label in db.execute("SELECT target, platform, max(label) FROM ties GROUP BY target")
        )
        out.write(_START.encode())
        out.writelines(_NOT_XML.sub("", line).encode() for line in nodes)
        edges = (
            f'<edge source={quoteattr(source)} target={quoteattr(target)}><data key="kind">{kind}</data>'
            f'<data key="weight">{count}</data></edge>\n'
            for source, target, kind, count in db.execute(
                "SELECT source, target, kind, count(*) FROM ties WHERE kind != '' GROUP BY 1, 2, 3"
            )
        )
        out.writelines(_NOT_XML.sub("", line).encode() for line in edges)
        out.write(b"</graph>\n</graphml>\n")


class Graphml(CatalogExporter):
    name = "graphml"
    writer = write_graphml
