"""Who mentions, replies to, quotes, reposts and follows whom, as GraphML."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache
from typing import IO
from xml.sax.saxutils import escape, quoteattr

from socialcrawl.catalog.database import Database
from socialcrawl.catalog.feed import reading
from socialcrawl.catalog.post_writer import read_filing
from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.plugin.model import Mention
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import ACCOUNTS, HeldAccount
from socialcrawl.util.batches import batched

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_START = """<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="kind" for="edge" attr.name="kind" attr.type="string"/>
<key id="weight" for="edge" attr.name="weight" attr.type="int"/>
"""
_OWN_KEYS = ("label", "platform", "seed")

_Tie = tuple[str, str, str, str]  # source, target, its handle, and the kind; with no kind, it only names a node


def _post_ties(selector: Selector, database: Database) -> Iterator[_Tie]:
    for posts in batched(selector.posts(), 1000):
        filings = dict(database.among("SELECT key, filing FROM posts WHERE key IN {}", (str(p.key) for p in posts)))
        for held in posts:
            author, filing = str(held.author_key), filings.get(str(held.key))
            yield author, author, held.post.author, ""
            yield from (
                (author, tie.target, tie.handle, tie.kind) for tie in (read_filing(filing).ties if filing else ())
            )


def _follows(selector: Selector, database: Database, authors: set[str]) -> Iterator[_Tie]:
    """The followers of the selected authors and seeds."""
    opened = selector.opened
    for (followed,) in database.rows("SELECT DISTINCT followed FROM follows"):
        held = opened.store.get(ACCOUNTS, AccountKey.read(followed))
        is_seed = held and held.seed and not selector.selection.asks_of_posts and selector.takes_seed(held.seed)
        if held and (is_seed or followed in authors):
            for (follower,) in database.rows("SELECT follower FROM follows WHERE followed = ?", followed):
                known = opened.store.get(ACCOUNTS, AccountKey.read(follower))
                if not (known and _has_objected(selector, known)):
                    yield from ((follower, follower, "", ""), (follower, followed, "", "follow"))


def _has_objected(selector: Selector, held: HeldAccount) -> bool:
    opted_out = held.account.opted_out and not selector.opened.plugins.settings.discover.opted_out
    return not held.seed and (opted_out or held.account.protected)


def _nodes(selector: Selector, db: sqlite3.Connection) -> Iterator[str]:
    columns = [name.lower() for name in selector.columns]
    names = [*_OWN_KEYS, *(f"seed_{name}" if name.lower() in _OWN_KEYS else name for name in selector.columns)]
    ids = [*_OWN_KEYS, *(f"m{number}" for number in range(len(columns)))]
    for id, name in zip(ids, names, strict=True):
        yield f'<key id="{id}" for="node" attr.name={quoteattr(name)} attr.type="string"/>\n'
    yield '<graph edgedefault="directed">\n'
    for rows in batched(db.execute("SELECT target, max(label) FROM ties GROUP BY target"), 1000):
        found = selector.opened.store.get_many(ACCOUNTS, [AccountKey.read(key) for key, _ in rows])
        accounts = {str(held.key): held for held in found}
        for key, handle in rows:
            held = accounts.get(key)
            metadata = selector.metadata(held and held.seed)
            values = [
                held.account.handle if held else handle or key,
                key.partition(" ")[0],
                str((held and held.seed) or ""),
            ]
            values += (metadata.get(name, "") for name in columns)
            data = (f'<data key="{id}">{escape(value)}</data>' for id, value in zip(ids, values, strict=True) if value)
            yield f"<node id={quoteattr(key)}>{''.join(data)}</node>\n"


def write_graphml(selector: Selector, out: IO[bytes]) -> None:
    withdrawals = selector.opened.withdrawals

    @lru_cache(100_000)
    def is_shown(name: str) -> bool:
        key = AccountKey.read(name)
        mention = Mention(key.id[1:]) if key.id.startswith("@") else Mention(id=key.id)
        return not withdrawals.hides_mention(key.platform, mention)

    with closing(sqlite3.connect("")) as db, reading(selector.opened) as database:

        def add(ties: Iterator[_Tie]) -> None:
            shown = (tie for tie in ties if all(map(is_shown, tie[:2]))) if withdrawals else ties
            db.executemany("INSERT INTO ties VALUES (?, ?, ?, ?)", shown)

        db.execute("CREATE TABLE ties (source, target, label, kind)")
        add(_post_ties(selector, database))
        add(_follows(selector, database, {key for (key,) in db.execute("SELECT DISTINCT source FROM ties")}))
        out.write(_START.encode())
        out.writelines(_NOT_XML.sub("", line).encode() for line in _nodes(selector, db))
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
