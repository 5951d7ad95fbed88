"""A search page inside a WACZ, for the packages that are too large for ReplayWeb.page's own search.

The page fetches only the shards of the word list that a query needs, and the texts that it shows.
"""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, pairwise
from operator import itemgetter
from typing import IO

import msgspec

from socialcrawl.collection.folder import Collection
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import Body
from socialcrawl.search.words import WORD, folding_tables, words
from socialcrawl.util import times
from socialcrawl.util.batches import batched
from socialcrawl.util.pages import render
from socialcrawl.warc import index, records

SearchablePage = tuple[str, str, str]  # URL, title, text

BETWEEN_TEXTS = "\u2029"  # of one post. A phrase is found only within one
PAGES_IN_A_FILE = 100
SHARD_BYTES = 100_000
_CHARACTERS_IN_A_BATCH = 3_000_000  # whose words are gathered in memory
_JSON = "application/json"


def search_url(package: Collection) -> str:
    return f"{package.front_url}search/"


def write_search(package: Collection, pages: Iterable[SearchablePage]) -> None:
    """Adds a WARC and its index to the package."""
    name = f"{package.name}-search.warc.gz"
    with (
        (package.archive / name).open("wb") as warc,
        (package.indexes / index.index_name(name)).open("w", encoding="utf-8") as lines,
        closing(sqlite3.connect("")) as db,
    ):
        files = _Files(name, search_url(package), warc, lines)
        warc.writelines(records.package_warcinfo(name, package.name))
        count = _write_texts(files, db, pages)
        starts = []
        for number, shard in enumerate(_shards(db)):
            starts.append(shard[0][0])
            files.put(f"words/{number}", _JSON, msgspec.json.encode(shard))
        letters, runs = folding_tables()
        layout: dict[str, object] = {"starts": starts, "pagesInAFile": PAGES_IN_A_FILE, "betweenTexts": BETWEEN_TEXTS}
        layout |= {"word": WORD, "letters": letters, "runs": runs}
        files.put("layout", _JSON, msgspec.json.encode(layout))
        html = render(
            "socialcrawl.export", "search.html", front=package.front_url, collection=package.name, count=count
        )
        files.put("", "text/html; charset=utf-8", html)


class _Files:
    def __init__(self, name: str, base: str, warc: IO[bytes], lines: IO[str]) -> None:
        self._name, self._base, self._warc, self._lines = name, base, warc, lines
        self._date = times.iso(time.time())

    def put(self, path: str, content_type: str, content: bytes) -> None:
        url, body, place = self._base + path, Body(content), Location(self._name, self._warc.tell())
        length = self._warc.write(b"".join(records.resource(records.record_id(), self._date, url, content_type, body)))
        self._lines.write(index.resource_line(url, self._date, content_type, body.digest, place, length))


def _write_texts(files: _Files, db: sqlite3.Connection, pages: Iterable[SearchablePage]) -> int:
    """Notes in `db` which pages hold each word. Gives the number of pages."""
    db.execute("CREATE TABLE postings (word, first, last, steps)")
    numbers: dict[str, list[int]] = defaultdict(list)
    count = characters = 0
    for part in batched(pages, PAGES_IN_A_FILE):
        files.put(f"texts/{count // PAGES_IN_A_FILE}", _JSON, msgspec.json.encode(part))
        for _, _, text in part:
            for word in set(words(text)):
                numbers[word].append(count)
            count, characters = count + 1, characters + len(text)
        if characters > _CHARACTERS_IN_A_BATCH:
            _save_postings(db, numbers)
            numbers, characters = defaultdict(list), 0
    _save_postings(db, numbers)
    return count


def _save_postings(db: sqlite3.Connection, numbers: dict[str, list[int]]) -> None:
    db.executemany(
        "INSERT INTO postings VALUES (?, ?, ?, ?)",
        (
            (word, found[0], found[-1], "".join(f",{after - before}" for before, after in pairwise(found)))
            for word, found in numbers.items()
        ),
    )


def _shards(db: sqlite3.Connection) -> Iterator[list[tuple[str, str]]]:
    """The words in order, each with its pages as the steps from one's number to the next."""
    shard: list[tuple[str, str]] = []
    size = 0
    # JavaScript compares strings by their UTF-16.
    db.create_function("utf16", 1, lambda word: word.encode("utf-16-be"), deterministic=True)
    for word, rows in groupby(db.execute("SELECT * FROM postings ORDER BY utf16(word), first"), itemgetter(0)):
        parts, before = [], 0
        for _, first, last, steps in rows:
            parts.append(f"{first - before}{steps}")
            before = last
        postings = ",".join(parts)
        if shard and size + len(postings) > SHARD_BYTES:
            yield shard
            shard, size = [], 0
        shard.append((word, postings))
        size += len(word) + len(postings)
    if shard:
        yield shard
