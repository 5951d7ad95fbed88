"""What takes too long to work out for a page: a collection's gaps, the quality of its seeds, and its history.

It is a file in state/, which `digesting` makes anew whenever the collection has changed.
"""

import re
import sqlite3
import zlib
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from socialcrawl.collection.desk_files import digest_file
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.orders import set_log
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.store import SQLITE
from socialcrawl.store.inventory import content

FORMAT = 1
_NO_NEWS = re.compile(rb'"event":"(?:seeds|export)"')
# The causes of spans that no gap has.
BEFORE, SINCE, UNHARVESTED, REMOVED = "before the start", "not yet harvested", "unharvested", "seed removed"
FOUND_DELETED = "found deleted"


class Span(Struct, array_like=True, frozen=True):
    """A time of which posts are known to be missing. An open end is None."""

    cause: str
    start: float | None
    end: float | None
    count: int


class HarvestRow(Struct):
    id: str
    kind: str
    started: float
    status: str
    posts: int
    spent: str


class SeedQuality(Struct):
    """A row of `export --format seeds`."""

    seed: str
    platform: str
    name: str
    state: str
    posts: int
    posts_on_platform: int | None
    newest_post: str
    last_success: str
    missing_media: int
    missing_links: int
    detail: str


class Change(Struct):
    """To the seeds or the settings, or a command."""

    time: str
    operator: str
    kind: str
    note: str = ""
    details: dict[str, Any] = {}


class Digest(Struct):
    state: str  # of the collection, when the work on this began
    time: float
    format: int = FORMAT
    orders: str = ""  # as they stood then
    error: str = ""
    posts: int = 0
    seed_states: dict[str, int] = {}
    platforms: list[str] = []  # of its seeds
    open_gaps: dict[str, int] = {}  # by cause
    new_gaps: dict[str, int] = {}  # those of them that the latest harvest was the first to meet
    causes: list[str] = []  # of all gaps
    minor_gaps: int = 0
    acknowledged_gaps: int = 0
    spans: list[Span] = []
    lost: dict[str, int] = {}  # gaps that lie in no time, by what they lack: posts, media, links or minor
    covered_from: float | None = None
    covered_until: float | None = None
    deleted_posts: int = 0  # that the reading room leaves out
    never_harvested: dict[str, int] = {}  # seeds, by platform
    is_imported: bool = False  # in part or whole
    is_unfinished: bool = False
    unknowable: list[str] = []
    undone: list[str] = []  # of the orders
    harvests: list[HarvestRow] = []  # the latest first
    spent: int = 0  # in all of them, in millionths of a dollar
    last_bytes: int = 0  # of the latest crawl's WARCs
    suggested: list[tuple[str, int]] = []  # seeds, each with its posts
    ties: list[tuple[str, str, str, int]] = []  # the strongest: source, target, its handle, and the count

    @property
    def open_count(self) -> int:
        return sum(self.open_gaps.values())


def stamps(*paths: Path) -> list[tuple[int, int, int] | None]:
    """They differ once one of the files has changed."""

    def stamp(path: Path) -> tuple[int, int, int] | None:
        try:
            found = path.stat()
        except FileNotFoundError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns

    return list(map(stamp, paths))


def order_files(collection: Collection) -> list[Path]:
    logs = collection.event_log, set_log(collection.root.parent)
    return [path for log in logs for path in (log.path, log.check_file)]


def orders_mark(withdrawals: Withdrawals) -> str:
    return f"{withdrawals.orders} {len(withdrawals.erased.events)}"


@lru_cache(1000)
def _events_mark(path: Path, _stamp: object) -> int:
    """Exports change nothing in a digest, and nor does the seed list before a harvest has taken it up."""
    lines = (content(path) or b"").splitlines()
    return zlib.crc32(b"".join(line for line in lines if not _NO_NEWS.search(line, 0, 120)))


def state_of(collection: Collection, withdrawals: Withdrawals) -> str:
    """Changes with all that a digest is made from."""
    records, store = collection.records, collection.state / SQLITE
    journal = max(records.glob("journal/*.jsonl"), default=records / "journal")
    log = collection.harvests / journal.stem / "crawl.log"
    files = stamps(set_log(collection.root.parent).path, journal, log, records / "harvests", records / "merges")
    events = _events_mark(collection.events_file, *stamps(collection.events_file))
    return repr((events, files, store.exists() and store.stat().st_ino, len(withdrawals.standing)))


def _query(collection: Collection, sql: str, *values: object) -> list[Any]:
    try:
        with closing(sqlite3.connect(f"{digest_file(collection).as_uri()}?immutable=1", uri=True)) as database:
            return database.execute(sql, values).fetchall()
    except sqlite3.DatabaseError:  # there is none yet, or it is damaged and will be made anew
        return []


def read_digest(collection: Collection) -> Digest | None:
    if not digest_file(collection).exists():
        return None
    rows = _query(collection, "SELECT doc FROM about WHERE format = ?", FORMAT)
    return msgspec.json.decode(rows[0][0], type=Digest) if rows else None


class Rows:
    """Those of a table that are in one of some groups and have some words, for Django's paginator."""

    def __init__(self, collection: Collection, table: str, kind: type, groups: list[str], words: str = "") -> None:
        self._collection = collection
        self._decode: Callable[[bytes], Any] = msgspec.json.Decoder(kind).decode
        conditions = [f"grp IN ({','.join('?' * len(groups))})" if groups else "1", "instr(text, ?)" if words else "1"]
        self._from = f"FROM {table} WHERE {' AND '.join(conditions)}"
        self._values = [*groups, *([words.casefold()] if words else ())]

    def _rows(self, sql: str) -> list[Any]:
        return _query(self._collection, sql, *self._values) if digest_file(self._collection).exists() else []

    def __len__(self) -> int:
        return next((int(count) for (count,) in self._rows(f"SELECT count(*) {self._from}")), 0)

    def __getitem__(self, part: slice) -> list[Any]:
        rows = self._rows(f"SELECT doc {self._from} ORDER BY id LIMIT {part.stop - part.start} OFFSET {part.start}")
        return [self._decode(document) for (document,) in rows]
