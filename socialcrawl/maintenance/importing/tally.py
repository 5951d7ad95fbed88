"""What was taken from one source, what was left, and what is missing."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from socialcrawl.collection.words import is_vague
from socialcrawl.maintenance.importing.reading import Batch
from socialcrawl.maintenance.importing.sources import Source
from socialcrawl.plugin.importer import Listing, Unread
from socialcrawl.plugin.model import Post
from socialcrawl.schema.causes import NOT_COLLECTED, NOT_FOLLOWED, NOT_IMPORTED
from socialcrawl.schema.entry import Gap
from socialcrawl.util.terminal import printable

MAX_GAPS = 1000  # of one source, in the harvest's record; all are printed
_NOT_FOLLOWED = Gap(NOT_FOLLOWED, "the links and media of its posts have not been fetched", minor=True)


class Tally:
    def __init__(self, source: Source, say: Callable[[str], None]) -> None:
        self.source, self._say = source, say
        self.posts = self.copies = self.problems = 0
        self.has_vague_reposts = False
        self.files: set[str] = set()  # that were taken
        self.offered: set[str] = set()
        self.left: Counter[str] = Counter()
        self.listings: list[Listing] = []
        self._first = self._last = ""
        self._has_links = False
        self._gaps: list[Gap] = []
        self._told = 0

    def add_batch(self, batch: Batch) -> None:
        self.left.update(batch.left)
        self.listings += batch.listings
        self.offered.update(name for entry, _ in batch.entries for _, name in entry.files)
        for unread in batch.unread:
            self.add_gap(unread)

    def add_posts(self, posts: list[Post], with_files: Iterable[str]) -> None:
        """`with_files` are the URLs that need no fetching."""
        self.posts += len(posts)
        self.has_vague_reposts = self.has_vague_reposts or any(map(is_vague, posts))
        if dates := [date for date in (self._first, self._last, *(post.created_at for post in posts)) if date]:
            self._first, self._last = min(dates), max(dates)
        if not self._has_links:
            held = set(with_files)
            self._has_links = any(post.links or any(held.isdisjoint(m.urls) for m in post.media) for post in posts)

    def add_gap(self, unread: Unread) -> None:
        detail = printable(f"{unread.part}: {unread.cause}" if unread.part else unread.cause)
        self._say(f"{self.source.path}{f':{unread.line}' if unread.line else ''}: {detail}")
        self.problems += not unread.minor
        self._told += 1
        if len(self._gaps) < MAX_GAPS:
            cause = NOT_COLLECTED if unread.minor else NOT_IMPORTED
            self._gaps.append(Gap(cause, detail, line=unread.line, minor=unread.minor, final=unread.minor))

    @property
    def gaps(self) -> Iterator[Gap]:
        yield from self._gaps
        if more := self._told - len(self._gaps):
            is_minor = self.problems == sum(not gap.minor for gap in self._gaps)
            yield Gap(NOT_COLLECTED if is_minor else NOT_IMPORTED, f"{more:,} more, as printed", minor=is_minor)
        if self._has_links:
            yield _NOT_FOLLOWED

    def lines(self, taken: str, left: str) -> Iterator[str]:
        span = f", from {self._first[:10]} to {self._last[:10]}" if self._first else ""
        yield f"  {taken} {self.posts:,} posts{span}" + (f", and {len(self.files):,} media files" if self.files else "")
        if self.copies:
            yield f"  {taken} {self.copies:,} later copies of posts, for their counts"
        yield from (f"  {taken} the list of {each.count:,} {each.name}" for each in self.listings)
        yield from (f"  {left} {count:,} {what}" for what, count in self.left.items() if count)
