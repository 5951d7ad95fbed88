"""Brings the views in line with the catalog. It makes the stale ones, and writes those that differ."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing

from socialcrawl.catalog import calendar
from socialcrawl.catalog.database import Database
from socialcrawl.catalog.filing import BY_DAY
from socialcrawl.catalog.post_writer import read_filing
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.schema.tables import URL_ALIASES, UrlAlias
from socialcrawl.util.batches import batched
from socialcrawl.views.conversations import Conversations
from socialcrawl.views.directories import Directories
from socialcrawl.views.helpers import Helpers, StalePosts
from socialcrawl.views.lists import Listing, ListViews
from socialcrawl.views.posts import PostViews
from socialcrawl.views.refresh import take_over_cut_off
from socialcrawl.views.signposts import write_signposts
from socialcrawl.views.site import Site
from socialcrawl.views.writer import ViewWriter

_BATCH = 500


def build_views(opened: OpenCollection, database: Database, stamp: str, is_package: bool = False) -> None:
    """The caller holds the catalog's lock. `stamp` is the harvest that the new WARCs belong to.

    What is stale stays so until the views are written, so a kill costs only the time.
    """
    with database.transaction():
        _mark_lists_of_answered_posts(database)
        Conversations(database).spread_staleness()
    with ExitStack() as stack:
        stale = StalePosts(database, stack.enter_context(tempfile.TemporaryFile()).fileno())
        writer = ViewWriter(opened, stamp, stale.turn, every_spelling=is_package)
        stack.callback(writer.abandon)
        site = Site(opened, database, writer, is_package)
        stack.callback(site.cards.close)
        helpers = stack.enter_context(closing(Helpers(site, stale, stamp, is_package)))
        with database.transaction():
            _Builder(site).build(stamp, stale, helpers)
            writer.close()
            database.rows("DELETE FROM stale_posts")
            database.rows("DELETE FROM stale_places")


def _batches(database: Database, query: str) -> Iterator[list[int]]:
    after = 0
    while ids := [id for (id,) in database.rows(f"{query} LIMIT {_BATCH}", after)]:
        yield ids
        after = ids[-1]


def _mark_lists_of_answered_posts(database: Database) -> None:
    """Their cards count the replies."""
    for ids in _batches(database, "SELECT id FROM stale_posts WHERE id > ? AND NOT itself ORDER BY id"):
        rows = database.among("SELECT created, filing FROM posts WHERE id IN {} AND shown", ids)
        database.each(
            "INSERT OR IGNORE INTO stale_places SELECT id, ? FROM listings WHERE name = ?",
            (
                (calendar.place(created)[: calendar.MINUTE], name)
                for created, filing in rows
                for name in read_filing(filing).listings
            ),
        )


class _Builder:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._db = site.database
        self._directories = Directories(site)
        self._lists = ListViews(site, self._directories)

    def build(self, stamp: str, stale: StalePosts, helpers: Helpers) -> None:
        site = self._site
        self._write_lists()
        days = self._db.value("SELECT id FROM listings WHERE name = ?", BY_DAY)
        self._directories.write(self._lists.write_days(days) if days else [])
        self._write_posts(stale)
        if helpers.have_succeeded():
            for linked in helpers.linked_accounts():
                self._lists.write_linked_accounts(linked)
        else:
            take_over_cut_off(site.opened, stamp)
            stale.rewind()
            self._write_posts(stale)
        self._lists.write_linked_accounts(site.cards.take_linked_accounts())
        for alias in site.opened.store.scan(URL_ALIASES, "harvest", stamp):
            self._add_alias(alias)
        write_signposts(site)

    def _write_posts(self, stale: StalePosts) -> None:
        posts = PostViews(self._site)
        for ids in stale:
            posts.write(ids)
            self._lists.write_linked_accounts(self._site.cards.take_linked_accounts())

    def _write_lists(self) -> None:
        """Several may have one URL, so all get theirs before any is written."""
        db, stale = self._db, set()
        moved: dict[str, int] = {}  # listings, by the URL that they had
        for ids in _batches(db, "SELECT DISTINCT listing FROM stale_places WHERE listing > ? ORDER BY listing"):
            before = {}
            for id, name, url in db.among("SELECT id, name, url FROM listings WHERE id IN {}", ids):
                if name.startswith("site "):
                    self._directories.file_site(id, name.removeprefix("site "))
                stale.add(url)
                before[id] = url
            found = [
                (self._lists.url_of(listing).lower() or None, listing.id) for listing in self._lists.listings("id", ids)
            ]
            db.each("UPDATE listings SET url = ? WHERE id = ?", found)
            stale.update(url for url, _ in found)
            moved |= {before[id]: id for url, id in found if before[id] not in (None, url)}
        for urls in batched(sorted(filter(None, stale)), _BATCH):
            self._site.writer.expect(urls)
            by_url: dict[str, list[Listing]] = defaultdict(list)
            for listing in self._lists.listings("url", urls):
                by_url[self._lists.url_of(listing).lower()].append(listing)
            for url in filter(None, by_url):
                self._lists.write(by_url[url])
            for url in moved.keys() & set(urls) - by_url.keys():
                for listing in self._lists.listings("id", [moved[url]]):
                    self._lists.write_moved(url, listing)

    def _add_alias(self, alias: UrlAlias) -> None:
        """A new spelling of something whose view has not changed."""
        site = self._site
        url, _ = site.addresses.of_ref(alias.ref)
        if url and (view := site.writer.get(url)) and site.is_free(alias.url):
            site.writer.alias(view, [alias.url])
