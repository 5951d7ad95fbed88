"""Writes filed posts into the catalog's tables and its search index, and notes which views that makes stale."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace

from socialcrawl.catalog import calendar
from socialcrawl.catalog.database import Database
from socialcrawl.catalog.documents import document_of
from socialcrawl.catalog.filing import Filed, Filer, Filing, Tie
from socialcrawl.catalog.page_texts import linked_texts
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import subject_name
from socialcrawl.schema.history import POST_VERSIONS
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import POSTS, HeldPost
from socialcrawl.util import times

_encode = msgspec.msgpack.Encoder().encode
read_filing = msgspec.msgpack.Decoder(Filing).decode


def _content(held: HeldPost) -> tuple[object, ...]:
    post = replace(held.post, reply_count=None, thread="") if held.post.reply_count else held.post
    return post, held.record, held.seen, held.earlier, held.deleted, held.files, held.context


def _digest(filed: Filed) -> int:
    """Of all that its views and its search document show."""
    held, above = filed.held, filed.above
    inside = filed.inside and _content(filed.inside)
    around = above and (above.key, above.accepted), inside, filed.unlinked, filed.faceless
    shown = (
        _content(held),
        filed.shown + filed.in_views,
        filed.filing,
        around,
        held.seed,
        held.harvest,
        filed.seeds,
        filed.metadata,
    )
    return int.from_bytes(hashlib.blake2b(_encode(shown), digest_size=7).digest())


class PostWriter:
    """For one transaction."""

    def __init__(self, opened: OpenCollection, database: Database) -> None:
        self._opened = opened
        self._db = database
        self._last_id: int = database.value("SELECT max(id) FROM posts") or 0
        self._listings: dict[str, int] = {}
        self.is_indexing = False

    def write(self, keys: Collection[PostKey], anew: bool = False) -> list[str]:
        """Gives the names of those that have changed. `anew` indexes them even if they have not."""
        db, posts = self._db, self._opened.store.get_many(POSTS, keys)
        filer, batch = Filer(self._opened, posts), _Batch()
        query = "SELECT key, id, digest, created, shown, above, filing FROM posts WHERE key IN {}"
        before = {row[0]: row[1:] for row in db.among(query, map(str, keys))}
        changed: list[str] = []
        for filed in map(filer.file, posts):
            key, digest = str(filed.held.key), _digest(filed)
            id, old_digest, *old = before.pop(key, None) or (0, 0)
            if digest == old_digest and not anew:
                continue
            if old:
                batch.take_out(id, key, *old)
            else:
                id = self._last_id = self._last_id + 1
            batch.put(id, filed, digest, was_shown=bool(old and old[1]))
            if self._db.is_searchable:
                self._index(id, filed, is_new=not old)
            changed += map(subject_name, filed.held.names)
        for key, (id, _, *old) in before.items():  # an edit that 0.1.0 held as a post of its own
            batch.take_out(id, key, *old)
            db.rows("UPDATE posts SET shown = 0, above = NULL, recheck = NULL WHERE id = ?", id)
        self._save(batch)
        return changed

    def _index(self, id: int, filed: Filed, is_new: bool) -> None:
        index, created = self._db.index, filed.held.post.created_at
        if not self.is_indexing:
            index.begin(self._db.value("SELECT max(id) FROM posts") or 0)
            self.is_indexing = True
        earlier = self._opened.store.scan(POST_VERSIONS, "post", filed.held.key) if filed.held.earlier else ()
        document = document_of(filed, linked_texts(self._opened, self._db, filed), [each.post for each in earlier])
        index.put(id, times.seconds(created) if created else -(1 << 40), document, is_new)

    def _find_listings(self, names: Iterable[str]) -> None:
        if len(self._listings) > 100_000:
            self._listings.clear()
        wanted = [name for name in names if name not in self._listings]
        self._db.insert(
            "INSERT OR IGNORE INTO listings (name, owner) VALUES {}", ((name, _owner(name)) for name in wanted)
        )
        self._listings.update(self._db.among("SELECT name, id FROM listings WHERE name IN {}", wanted))

    def _save(self, batch: "_Batch") -> None:
        db = self._db
        self._find_listings(batch.counts)
        ids = self._listings
        db.each("INSERT OR REPLACE INTO posts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", batch.posts)
        db.insert("INSERT OR IGNORE INTO needs VALUES {}", batch.needs)
        db.each(
            "DELETE FROM listed WHERE (listing, place, member) = (?, ?, ?)",
            ((ids[name], place, id) for name, place, id in batch.unlisted),
        )
        db.insert(
            "INSERT OR IGNORE INTO listed VALUES {}",
            ((ids[name], place, id) for name, place, id in batch.listed),
        )
        db.each(
            "UPDATE listings SET count = count + ?, post = coalesce(?, post) WHERE id = ?",
            ((count, batch.examples.get(name), ids[name]) for name, count in batch.counts.items()),
        )
        db.insert(
            "INSERT INTO ties VALUES {} ON CONFLICT DO UPDATE SET count = count + excluded.count,"
            " handle = max(handle, excluded.handle)",
            ((source, tie.target, tie.kind, tie.handle, count) for (source, tie), count in batch.ties.items() if count),
        )
        db.insert("INSERT OR IGNORE INTO stale_places VALUES {}", ((ids[name], place) for name, place in batch.stale))
        db.insert("INSERT OR REPLACE INTO stale_posts VALUES {}", ((id, 1) for id in batch.stale_posts))
        db.among("INSERT OR IGNORE INTO stale_posts SELECT id, 0 FROM posts WHERE key IN {}", batch.answered)
        mark_accounts_stale(db, {tie.target for (_, tie), count in batch.ties.items() if count})


def mark_accounts_stale(database: Database, keys: Iterable[str]) -> None:
    """The first page of each one's timeline."""
    database.among("INSERT OR IGNORE INTO stale_places SELECT id, '' FROM listings WHERE owner IN {}", keys)


def _place(created: str, key: str) -> str:
    """Posts of one second have the same order in every catalog."""
    return f"{calendar.place(created)}{zlib.crc32(key.encode()):08x}"


def _owner(listing: str) -> str | None:
    kind, _, rest = listing.partition(" ")
    return rest.partition(" at ")[0] if kind == "account" else None


class _Batch:
    def __init__(self) -> None:
        self.posts: list[tuple[object, ...]] = []
        self.needs: list[tuple[str, int]] = []
        self.listed: list[tuple[str, str, int]] = []
        self.unlisted: list[tuple[str, str, int]] = []
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, int] = {}  # a post of each list, which tells its URL
        self.ties: Counter[tuple[str, Tie]] = Counter()
        self.stale: set[tuple[str, str]] = set()
        self.stale_posts: list[int] = []
        self.answered: set[str] = set()

    def _count(self, filing: Filing, place: str, above: str | None, step: int) -> None:
        for name in filing.listings:
            self.counts[name] += step
            self.stale.add((name, place[: calendar.MINUTE]))
        for tie in filing.ties:
            self.ties[filing.author, tie] += step
        if above:
            self.answered.add(above)

    def take_out(self, id: int, key: str, created: str, shown: int, above: str | None, packed: bytes) -> None:
        if shown:
            filing, place = read_filing(packed), _place(created, key)
            self.unlisted += ((name, place, id) for name in filing.listings)
            self._count(filing, place, above, -1)

    def put(self, id: int, filed: Filed, digest: int, was_shown: bool) -> None:
        held, filing, created = filed.held, filed.filing, filed.held.post.created_at
        above, place = str(filed.above.key) if filed.above else None, _place(created, str(held.key))
        is_seeds_own = filed.shown and not (held.depth or held.context or held.imported or held.post.repost_of)
        recheck = held.platform if is_seeds_own else None
        self.posts.append((id, str(held.key), digest, created, filed.in_views, above, recheck, _encode(filing)))
        self.needs += ((name, id) for name in filed.needs if name)
        if filed.in_views:
            self.listed += ((name, place, id) for name in filing.listings)
        if filed.shown or was_shown or held.may_have_been_shown:  # a catalog that is made anew cannot know
            self._count(filing, place, above, int(filed.in_views))
            self.examples |= dict.fromkeys(filing.listings, id)
            self.stale_posts.append(id)
