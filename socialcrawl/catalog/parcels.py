"""Takes the outbox's parcels, and changes to the withdrawals, into the catalog."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import msgspec

from socialcrawl.catalog.database import Database
from socialcrawl.catalog.post_writer import PostWriter, mark_accounts_stale
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import PageKey, PrefixKey, Subject, read_subject, subject_name
from socialcrawl.schema.history import OUTBOX, Parcel, Sender, Sighting, Sightings
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POSTS, SEEDS
from socialcrawl.store.lookup import post_by_name
from socialcrawl.util import urls
from socialcrawl.util.batches import batched
from socialcrawl.util.memory import release_memory

UNKNOWN_VERSION = -1
_WITH_DELETED = "history.show_deleted"  # among the withdrawn, if the posts were filed with that set
_POSTS = 1000  # that are filed together
_READS_IN_A_COMMIT = 100
_POSTS_IN_A_COMMIT = 100_000


class Feed:
    """For one transaction."""

    def __init__(self, opened: OpenCollection, database: Database) -> None:
        self._opened = opened
        self._store = opened.store
        self._db = database
        self._posts = PostWriter(opened, database)

    @contextmanager
    def commit(self) -> Iterator["Feed"]:
        """The index commits first. If the tables then do not, the same parcels are taken again."""
        try:
            with self._db.transaction():
                yield self
                if self._posts.is_indexing:
                    self._db.index.commit()
        finally:
            if self._posts.is_indexing:
                self._db.index.end()

    def take_some(self, reads: Iterator[tuple[Sender, list[int]]]) -> bool:
        """Gives whether there may be more."""
        done = posts = 0
        for sender, numbers in islice(reads, _READS_IN_A_COMMIT):
            keys = list(map(sender.parcel_key, numbers))
            self._take(parcels := sorted(self._store.get_many(OUTBOX, keys), key=lambda parcel: keys.index(parcel.key)))
            self._db.rows("INSERT OR REPLACE INTO senders VALUES (?, ?)", sender.id, numbers[-1] + 1)
            done += 1
            if not done % 10:
                release_memory()
            if (posts := posts + sum(len(parcel.posts) for parcel in parcels)) >= _POSTS_IN_A_COMMIT:
                return True
        return done == _READS_IN_A_COMMIT

    def _take(self, parcels: Sequence[Parcel]) -> None:
        self._write(dict.fromkeys(key for parcel in parcels for key in parcel.posts))
        self._write(self._needing({name for parcel in parcels for name in parcel.entries}))
        self._take_accounts({key for parcel in parcels for key in parcel.accounts})
        for parcel in parcels:
            self._take_seeds(parcel)
            self._take_sites(parcel.sites)
            for sightings in parcel.sightings:
                self._observe(sightings)

    def _write(self, keys: Iterable[PostKey], anew: bool = False) -> None:
        """These, and the posts that show or answer those that have changed."""
        for batch in batched(keys, _POSTS):
            names = self._posts.write(batch, anew)
            for others in batched(self._needing(names, but=batch), _POSTS):
                self._posts.write(others)

    def _needing(self, names: Iterable[str], but: Iterable[PostKey] = ()) -> Iterator[PostKey]:
        done = set(but)
        return (key for key in self._db.posts_needing(names) if key not in done)

    def _listed_in(self, where: str, value: str) -> Iterator[PostKey]:
        query = (
            "SELECT key FROM listings JOIN listed ON listing = listings.id JOIN posts ON posts.id = member"
            f" WHERE {where} = ?"
        )
        return (PostKey.read(key) for (key,) in self._db.rows(query, value))

    def _take_accounts(self, keys: set[AccountKey]) -> None:
        """A post is filed by its author's seed, and its views link to its author's URL."""
        db = self._db
        before = dict(db.among("SELECT key, filed_by FROM accounts WHERE key IN {}", map(str, keys)))
        now = {str(held.key): f"{held.seed} {held.account.url}" for held in self._store.get_many(ACCOUNTS, keys)}
        changed = [key for key, filed_by in now.items() if before.get(key) != filed_by]
        db.insert("INSERT OR REPLACE INTO accounts VALUES {}", ((key, now[key]) for key in changed))
        for key in changed:
            if key in before or not now[key].startswith("None "):
                self._write(self._listed_in("owner", key), anew=key in before)
            if key in before and before[key].rpartition(" ")[2] != now[key].rpartition(" ")[2]:  # others link to it
                self._write(self._needing([f"account {key}"]), anew=True)
                mark_accounts_stale(
                    db, (other for (other,) in db.rows("SELECT target FROM ties WHERE source = ?", key))
                )
        mark_accounts_stale(db, now)

    def _take_seeds(self, parcel: Parcel) -> None:
        db = self._db
        for seed in self._store.get_many(SEEDS, parcel.seeds):
            name, filed_by = str(seed.ref), repr(sorted(seed.metadata.items()))
            if db.value("SELECT filed_by FROM seeds WHERE ref = ?", name) != filed_by:
                db.rows("INSERT OR REPLACE INTO seeds VALUES (?, ?)", name, filed_by)
                self._write(self._listed_in("name", f"list {name}"))
                self._write(self._needing([f"seed {name}"]))

    def _take_sites(self, sites: list[str]) -> None:
        names = [f"site {url}" for url in sites]
        self._db.each("INSERT OR IGNORE INTO listings (name) VALUES (?)", ((name,) for name in names))
        self._mark_sites_stale(sites)

    def _mark_sites_stale(self, sites: Iterable[str]) -> None:
        names = (f"site {url}" for url in sites)
        self._db.among("INSERT OR IGNORE INTO stale_places SELECT id, '' FROM listings WHERE name IN {}", names)

    def _observe(self, seen: Sightings) -> None:
        db, place = self._db, (seen.record.file, seen.record.offset)
        about = seen.time, seen.url, seen.harvest, seen.source
        db.rows("INSERT OR IGNORE INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?)", *place, *about)
        record = db.value("SELECT id FROM records WHERE file = ? AND offset = ?", *place)

        def row(kind: str, each: Sighting) -> tuple[object, ...]:
            version = UNKNOWN_VERSION if each.version is None else each.version
            return (
                f"{kind} {seen.platform} {each.id}",
                record,
                each.state,
                version,
                _json(each.counts),
                _json(each.votes),
                each.collected or None,
            )

        rows = [*(row("post", each) for each in seen.posts), *(row("account", each) for each in seen.accounts)]
        db.each("INSERT OR IGNORE INTO observations VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
        followed = f"{seen.platform} {seen.followed}"
        db.each(
            "INSERT INTO follows VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET first = min(first, excluded.first), last = max(last, excluded.last)",
            ((followed, f"{seen.platform} {id}", seen.time, seen.time) for id in seen.followers),
        )

    def follow_withdrawals(self) -> None:
        db, withdrawals = self._db, self._opened.withdrawals
        now = {*map(subject_name, withdrawals.standing), *(subject_name(PageKey(url)) for url in withdrawals.urls)}
        now |= {_WITH_DELETED} if self._opened.views_deleted else set()
        changed = now ^ {name for (name,) in db.rows("SELECT name FROM withdrawn")}
        if not changed:
            return
        db.rows("DELETE FROM withdrawn")
        db.each("INSERT INTO withdrawn VALUES (?)", ((name,) for name in now))
        if _WITH_DELETED in changed and db.value("SELECT max(id) FROM posts"):
            deleted = [held for held in self._store.scan(POSTS) if held.deleted]
            self._write(held.key for held in deleted)
            self._write(self._needing(subject_name(name) for held in deleted for name in held.names), anew=True)
        subjects = list(map(read_subject, changed - {_WITH_DELETED}))
        self._mark_lists_stale(subjects)
        for subject in subjects:
            if isinstance(subject, PrefixKey):
                self._follow_prefix(subject)
            elif isinstance(subject, PageKey):
                self._mark_sites_stale([subject.url])
            elif isinstance(subject, AccountKey):
                self._write(held.key for held in self._store.scan(POSTS, "author", subject))
                mark_accounts_stale(db, [str(subject)])
            elif held := post_by_name(self._store, subject):
                self._write([held.key])
            self._write(self._needing([subject.url if isinstance(subject, PageKey) else subject_name(subject)]))

    def _mark_lists_stale(self, subjects: list[Subject]) -> None:
        """Those whose own URL is withdrawn or restored, for the directories that lead to them."""
        pages = {urls.page_identity(each.url).lower() for each in subjects if isinstance(each, PageKey)}
        prefixes = [each for each in subjects if isinstance(each, PrefixKey)]
        query = "SELECT id, url FROM listings WHERE url IS NOT NULL AND owner IS NULL"
        for id, url in self._db.rows(query) if pages or prefixes else ():
            if urls.page_identity(url).lower() in pages or any(prefix.covers(url) for prefix in prefixes):
                self._db.rows("INSERT OR IGNORE INTO stale_places VALUES (?, '')", id)

    def _follow_prefix(self, prefix: PrefixKey) -> None:
        """The posts under it are withdrawn one by one. This is for the pages."""
        sites = (name for (name,) in self._db.rows("SELECT substr(name, 6) FROM listings WHERE name GLOB 'site *'"))
        self._mark_sites_stale(filter(prefix.covers, sites))
        linked = (name for (name,) in self._db.rows("SELECT DISTINCT name FROM needs WHERE name GLOB 'http*'"))
        self._write(self._needing(filter(prefix.covers, linked)))

    def read_pages_again(self) -> None:
        """Those whose WARC has since come here."""
        for (file,) in self._db.rows("SELECT DISTINCT file FROM unread_pages WHERE file IS NOT NULL"):
            if self._opened.collection.warcs.path(file).exists():
                found = [url for (url,) in self._db.rows("SELECT url FROM unread_pages WHERE file = ?", file)]
                self._write(self._needing(found), anew=True)
                self._db.rows("UPDATE unread_pages SET file = NULL WHERE file = ?", file)  # its original is elsewhere


def _json(values: tuple[int | None, ...]) -> str | None:
    return msgspec.json.encode(values).decode() if values.count(None) < len(values) else None
