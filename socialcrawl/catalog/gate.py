"""Decides which of the collection's index lines a withdrawal withholds."""

from collections.abc import Collection, Iterable, Iterator

from socialcrawl.catalog.appearances import anyone_on, is_unlisted, showing, view_key
from socialcrawl.catalog.own_hashtags import own_hashtag_views
from socialcrawl.catalog.versions import profile_versions
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import Subject
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import APPEARANCES, FILES, POSTS, HeldPost
from socialcrawl.store.lookup import post_by_name
from socialcrawl.warc.cdx import IndexLine
from socialcrawl.warc.names import WEB_SERIES, series_of_file


def page_of(line: IndexLine) -> str:
    """A record that a processor added is filed as urn:NAME:URL."""
    return line.url.split(":", 2)[-1] if line.url.startswith("urn:") else line.lookup_url


def posts_of(opened: OpenCollection, subject: Subject) -> list[HeldPost]:
    if isinstance(subject, AccountKey):
        return list(opened.store.scan(POSTS, "author", subject))
    held = post_by_name(opened.store, subject) if isinstance(subject, PostKey) else None
    return [held] if held else []


def _subjects(opened: OpenCollection, withdrawals: Withdrawals, wait: bool) -> Iterator[Subject]:
    """With their own hashtags, and their URLs, by which the views of 0.1.0 name them."""
    tagged: list[HeldPost] = []
    for subject in withdrawals.on_platforms:
        yield subject
        for held in posts_of(opened, subject):
            yield view_key(held.post.url)
            if held.post.tags or held.earlier:
                tagged.append(held)
        if isinstance(subject, AccountKey):
            yield from (view_key(profile.account.url) for profile in profile_versions(opened.store, subject))
    yield from map(view_key, own_hashtag_views(opened, tagged, wait))


class Gate:
    def __init__(
        self,
        opened: OpenCollection,
        only: Collection[str] | None = None,
        withdrawals: Withdrawals | None = None,
        wait: bool = True,
    ) -> None:
        """It can judge the lines of the WARCs named in `only`, or else of all. It may `wait` for the catalog."""
        store, files = opened.store, list(opened.store.scan(FILES))
        self.withdrawals = opened.withdrawals if withdrawals is None else withdrawals
        self._series = {file.name: series_of_file(file.name) for file in files}
        self.digests: dict[str, str] = {}  # of replies and views that go, each with a WARC that holds it
        self.whole_files: set[str] = set()  # that go whole, as whom they name cannot be told
        self.originals: dict[str, IndexLine] = {}  # web captures that go, by digest
        self._unread: set[str] = set()  # digests of replies that go only as they could not be read
        self._revisited: set[str] = set()  # digests of which only the revisits go
        if self.withdrawals.standing:
            documents = store.scan(APPEARANCES) if only is None else store.among(APPEARANCES, "file", only)
            subjects = _subjects(opened, self.withdrawals, wait)
            anyone = {anyone_on(subject.platform) for subject in self.withdrawals.on_platforms}
            self.digests, self._unread = showing(documents, subjects, anyone, self.withdrawals.hides_url)
            if self.withdrawals.on_platforms:
                self.whole_files = {file.name for file in files if is_unlisted(file)}
            # Their logs may name it.
            self.whole_files.update(name for name, series in self._series.items() if series == "metadata")

    def is_web(self, line: IndexLine) -> bool:
        return self._series.get(line.filename) in WEB_SERIES

    def note(self, withheld: Iterable[IndexLine]) -> None:
        """The revisits of these go too."""
        for line in withheld:
            if self.is_web(line) and not line.is_revisit:
                self.originals[line.digest] = line
            elif not line.is_revisit and line.digest not in self.digests:
                self.digests[line.digest] = line.filename
                self._revisited.add(line.digest)

    def is_withdrawn(self, line: IndexLine) -> bool:
        if self.is_web(line):
            return self.withdrawals.hides_url(page_of(line))
        if line.filename not in self._series:
            return False
        is_under_prefix = line.url.startswith("http") and self.withdrawals.prefix_over(line.url) is not None
        # A directory can come to be as it once was, when another takes up a withdrawn hashtag.
        shows_it = line.digest in self.digests and (line.is_revisit or line.digest not in self._revisited)
        return shows_it or line.filename in self.whole_files or is_under_prefix

    def is_only_suspected(self, line: IndexLine) -> bool:
        """It is withheld since whom it names cannot be told."""
        is_known = self.is_web(line) or (line.digest in self.digests and line.digest not in self._unread)
        return not (is_known or self.withdrawals.hides_url(line.url))

    def is_bereft(self, line: IndexLine) -> bool:
        """A revisit that is not withdrawn, of a capture that is."""
        return line.is_revisit and line.digest in self.originals and self.is_web(line) and not self.is_withdrawn(line)

    def withholds(self, line: IndexLine) -> bool:
        return self.is_withdrawn(line) or self.is_bereft(line)
