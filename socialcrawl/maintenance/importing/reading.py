"""Reads a source through its importer, into batches of entries that may be archived. It needs no collection."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import cast

from msgspec import Struct, field

from socialcrawl.catalog.extract import read_entry
from socialcrawl.config.guard import Guarded, PluginFault, checked
from socialcrawl.config.plugins import Plugins
from socialcrawl.maintenance.importing.sources import Source, unused_platform
from socialcrawl.plugin.importer import MAX_ENTRY, Entry, FolderImporter, Found, LeftOut, Listing, Unread
from socialcrawl.plugin.model import Page

NOT_PUBLIC = "posts that were not public"
_SEGMENT_BYTES = 4 << 20
_SEGMENT_ENTRIES = 5000


class Batch(Struct):
    entries: list[tuple[Entry, Page]] = []
    left: dict[str, int] = field(default_factory=Counter)
    unread: list[Unread] = []
    listings: list[Listing] = []
    share_read: float | None = None


@dataclass
class _Private:
    """Implements `socialcrawl.plugin.Erased`."""

    posts: set[str]
    accounts: set[str]

    def post(self, id: object) -> bool:
        return isinstance(id, str | int) and str(id) in self.posts

    def account(self, id: object) -> bool:
        return isinstance(id, str) and id in self.accounts


class Reader:
    def __init__(self, plugins: Plugins, source: Source, also: frozenset[str]) -> None:
        self._plugins, self._source, self._also = plugins, source, also
        self._importer = plugins.importer(source.importer)
        self._platform = self._importer.call("platform", lambda plugin: plugin.platform)
        self._batch = Batch()
        self._last = Entry(b"")
        self._unused: Counter[str] = Counter()
        self._cut: Counter[str] = Counter()

    def batches(self) -> Iterator[Batch]:
        size = count = 0
        for found in self._found():
            self._take(found)
            size, count = size + (len(found.data) if isinstance(found, Entry) else 0), count + 1
            if size >= _SEGMENT_BYTES or count >= _SEGMENT_ENTRIES:
                self._batch.share_read = self._source.share_read
                yield self._batch
                self._batch, size, count = Batch(), 0, 0
        self._batch.unread += (Unread(f"{n:,} entries: {unused_platform(name)}") for name, n in self._unused.items())
        self._batch.unread += (Unread(f"{n:,} entries: {why}", minor=True) for why, n in self._cut.items())
        beside = "it was not read with this folder. If it holds other posts, import it by itself"
        self._batch.unread += (Unread(beside, part=name, minor=True) for name in self._source.others)
        yield self._batch

    def _found(self) -> Iterator[Found]:
        source, importer = self._source, self._importer
        with ExitStack() as stack:
            try:
                if source.folder and not source.member:
                    folder, of_folders = source.folder, cast(Guarded[FolderImporter], importer)
                    given = of_folders.call(
                        "entries", lambda plugin: iter(plugin.folder_entries(folder, self._also)), (ValueError,)
                    )
                else:
                    file = stack.enter_context(source.open())
                    given = importer.call("entries", lambda plugin: iter(plugin.entries(file)), (ValueError,))  # type: ignore[arg-type]
                while found := importer.call("entries", lambda _: _next(given), (ValueError,)):
                    yield found
            except (PluginFault, ValueError) as error:
                yield Unread(f"the rest of the file was not read: {error}", self._last.line, self._last.part)

    def _take(self, found: Found) -> None:
        batch = self._batch
        if isinstance(found, Entry):
            self._last, found.platform = found, found.platform or self._platform
            try:
                self._read(found)
            except LeftOut as left:
                self._take(left)
            except (ValueError, PluginFault) as error:
                batch.unread.append(Unread(str(error), found.line, found.part))
        elif isinstance(found, LeftOut):
            batch.left[str(found.what)] += int(found.count)
        elif isinstance(found, Unread):
            batch.unread.append(found)
        else:
            batch.listings.append(found)

    def _read(self, entry: Entry) -> None:
        if len(entry.data) > MAX_ENTRY:
            raise ValueError(f"the entry is longer than {MAX_ENTRY >> 20} MB")
        if entry.platform not in self._plugins.platforms:
            self._unused[entry.platform] += 1
            return
        page = read_entry(self._plugins, self._source.importer, entry.data)
        self._batch.unread += (Unread(problem, entry.line, entry.part) for problem in page.problems)
        if not _is_public(page):
            self._batch.left[NOT_PUBLIC] += sum(not post.public for post in page.posts)
            if not any(post.public for post in page.posts):
                return
            page = self._without_private(entry, page)
        if page.capped:
            self._cut[page.capped] += 1
        self._batch.entries.append((entry, page))

    def _without_private(self, entry: Entry, page: Page) -> Page:
        posts = [post for post in (*page.posts, *page.context) if not post.public]
        protected = {account.id for account in page.accounts if account.protected}
        private = _Private({post.id for post in posts}, protected.intersection(post.author_id for post in posts))
        entry.data = self._importer.call(
            "erase", lambda plugin: bytes(plugin.erase(entry.data, private)), (ValueError,)
        )
        if b"\n" in entry.data or not _is_public(page := read_entry(self._plugins, self._source.importer, entry.data)):
            raise ValueError("it also holds posts that were not public, and its importer cannot take those out")
        return page


def _is_public(page: Page) -> bool:
    return all(post.public for post in page.posts) and all(post.public for post in page.context)


def _next(given: Iterable[tuple[int, bytes] | Found]) -> Found | None:
    for found in given:
        if isinstance(found, tuple):
            found = Entry(bytes(found[1]), int(found[0]))
        if isinstance(found, Entry) and b"\n" in found.data:
            raise TypeError("an entry holds a line break")
        if isinstance(found, Entry | LeftOut):
            return found
        return checked(found, Unread) if isinstance(found, Unread) else checked(found, Listing)
    return None
