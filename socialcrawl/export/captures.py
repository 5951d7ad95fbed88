"""Which web captures go with a selection."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from socialcrawl.catalog.addresses import post_url
from socialcrawl.catalog.appearances import list_older_files
from socialcrawl.catalog.gate import Gate, Withdrawn
from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.schema.rendering import POSTED
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, FILES, SEEDS, VIEWS, HeldPost
from socialcrawl.schema.target import WEB, PageTarget
from socialcrawl.util import urls
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import is_writable
from socialcrawl.warc import own_index
from socialcrawl.warc.cdx import CDX11, IndexFormat, IndexLine, bare, read_index
from socialcrawl.warc.names import WEB_SERIES, series_of_file
from socialcrawl.warc.reader import read_outlinks

_WARCINFO_BYTES = 2000  # a longer WARC holds a capture


class Reach:
    """The URLs that the selected posts and web seeds need: their links and media, and all that those led to."""

    def __init__(self, selector: Selector) -> None:
        self._selector = selector
        self._store = selector.opened.store
        self.urls: set[str] = set()
        self.seeds: list[str] = []

    def add_post(self, held: HeldPost) -> None:
        author = self._store.get(ACCOUNTS, held.author_key)
        links = [url for link in held.post.links for url in (link.short, link.url, link.final)]
        for url in (
            *links,
            *(url for media in held.media for url in media.urls),
            author.account.avatar if author else "",
        ):
            self.add(urls.clean(url) or "")

    def add_seeds(self) -> None:
        selector, selection = self._selector, self._selector.selection
        if selection.asks_of_posts:
            return
        for seed in self._store.scan(SEEDS) if not selection.platforms or WEB in selection.platforms else ():
            wanted = not selector.seeds or seed.ref in selector.seeds
            if (seed.ref.platform == WEB or seed.link) and wanted and selector.fits(selector.metadata(seed.ref)):
                self.add(url := seed.link or seed.ref.value)
                start = urls.escaped_fragment(url) if urls.has_route(url) else url
                if seed.ref.platform == WEB and start in self.urls:
                    self.seeds.append(start)

    def add(self, start: str) -> None:
        opened, waiting = self._selector.opened, [start]
        while waiting:
            url = waiting.pop()
            if urls.has_route(url):
                waiting.append(urls.escaped_fragment(url))
                url = url.partition("#")[0]
            if url in self.urls or opened.withdrawals.hides_url(url):
                continue
            entry = self._store.get(ENTRIES, url)
            if entry is None or entry.record is None or entry.refused:
                continue
            self.urls.add(url)
            follows_links = isinstance(entry.target, PageTarget) and entry.target.left
            record = entry.whole or entry.record
            for link in read_outlinks(opened.collection.warcs.folder_of(record.file), record):
                if link.hop == POSTED:
                    self.urls.update([] if opened.withdrawals.hides_url(link.url) else [link.url])
                elif link.hop != "L" or (follows_links and urls.site(link.url) == urls.site(url)):
                    waiting.append(link.url)


def indexed(selector: Selector, series: tuple[str, ...], every_harvest: bool = False) -> Iterator[IndexLine]:
    """The index lines of some series, in order. Those that are withheld are among them."""
    opened, harvests = selector.opened, () if every_harvest else selector.selection.harvests
    files = {
        file.name
        for file in opened.store.scan(FILES)
        if series_of_file(file.name) in series and (not harvests or file.harvest in harvests)
    }
    lines = heapq.merge(*map(read_index, own_index.all_files(opened.collection)), key=lambda found: found[1])
    return (capture for _, _, capture in lines if capture.filename in files)


def check_indexes(selector: Selector, series: tuple[str, ...]) -> None:
    """Refuse indexes that have fewer lines for a WARC than the store knows captures in it."""
    store, collection = selector.opened.store, selector.opened.collection
    closed = [file for file in store.scan(FILES) if file.sha256 and series_of_file(file.name) in series]
    places = {entry.record for entry in store.scan(ENTRIES)}
    places |= {view.original.record for view in store.scan(VIEWS) if view.original}
    known = Counter(place.file for place in places if place)
    found = Counter(capture.filename for capture in indexed(selector, series, every_harvest=True))
    for file in closed:
        elsewhere = store.shared and not collection.warcs.path(file.name).exists()
        if not elsewhere and found[file.name] < max(known[file.name], file.length > _WARCINFO_BYTES):
            raise SocialcrawlError(
                f"{collection.indexes} lacks index lines of {file.name}; `socialcrawl rebuild` makes the indexes anew"
            )


def without_originals(captures: Callable[[], Iterable[IndexLine]]) -> dict[str, IndexLine]:
    """By digest, the revisits whose original is not among these. They are read twice, and so need not be held."""
    lacking = {bare(found.digest): found for found in captures() if found.is_revisit}
    for found in captures():
        if not found.is_revisit:
            lacking.pop(bare(found.digest), None)
    return lacking


def write_cdx(selector: Selector, out: IO[bytes]) -> None:
    wanted: set[str] | None = None
    opened = selector.opened
    check_indexes(selector, ("web", "views"))
    if selector.selection.narrows_posts:
        reach, wanted = Reach(selector), set()
        reach.add_seeds()
        for held in selector.posts():
            reach.add_post(held)
            wanted.add(post_url(held))
        wanted |= reach.urls
    if opened.withdrawals.on_platforms and is_writable(opened.collection.state):
        list_older_files(opened, opened.collection.warcs.folders())
    gate = Gate(opened, Withdrawn(opened))
    pages = indexed(selector, WEB_SERIES, every_harvest=True) if opened.withdrawals else ()
    gate.note(filter(gate.is_withdrawn, pages))
    form = IndexFormat(CDX11, labelled=False)
    out.write(f" CDX {' '.join(CDX11)}\n".encode())
    for capture in indexed(selector, (*WEB_SERIES, "views")):
        if gate.withholds(capture):
            selector.counts["withdrawn captures"] += 1
        elif wanted is None or capture.lookup_url in wanted:
            selector.counts["captures"] += 1
            out.write(form.line(capture))


class Cdx(CatalogExporter):
    name = "cdx"
    writer = write_cdx
