"""Decides which of the collection's index lines a withdrawal withholds."""

from collections.abc import Collection, Iterable, Iterator

from socialcrawl.catalog.appearances import anyone_on, is_unlisted, lookup_of, showing
from socialcrawl.catalog.own_views import own_views
from socialcrawl.catalog.versions import profile_versions
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import PageKey, Subject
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


class Withdrawn:
    """What is withdrawn, by the names that replies and views have for it."""

    def __init__(self, opened: OpenCollection, withdrawals: Withdrawals | None = None, wait: bool = True) -> None:
        """It may `wait` for the catalog."""
        self.withdrawals = opened.withdrawals if withdrawals is None else withdrawals
        self.subjects: set[Subject] = {*self.withdrawals.on_platforms, *map(lookup_of, self.withdrawals.by_handle)}
        self.own = own_views(opened, self._posts(opened), wait)

    def _posts(self, opened: OpenCollection) -> Iterator[HeldPost]:
        """It adds their URLs to the subjects, since the views of 0.1.0 name them by those."""
        for subject in self.withdrawals.on_platforms:
            if isinstance(subject, AccountKey):
                self.subjects.update(PageKey(each.account.url) for each in profile_versions(opened.store, subject))
            for held in posts_of(opened, subject):
                self.subjects.add(PageKey(held.post.url))
                yield held

    def has_url(self, url: str) -> bool:
        return url.lower() in self.own.hashtags or self.withdrawals.hides_url(url)


class Gate:
    def __init__(self, opened: OpenCollection, withdrawn: Withdrawn, only: Collection[str] | None = None) -> None:
        """It can judge the lines of the WARCs named in `only`, or else of all."""
        store, files = opened.store, list(opened.store.scan(FILES))
        self.withdrawals = withdrawn.withdrawals
        self._series = {file.name: series_of_file(file.name) for file in files}
        self.digests: dict[str, str] = {}  # of replies and views that go, each with a WARC that holds it
        self.whole_files: set[str] = set()  # that go whole, as whom they name cannot be told
        self.originals: dict[str, IndexLine] = {}  # web captures that go, by digest
        self._unread: set[str] = set()  # digests of replies that go only as they could not be read
        if self.withdrawals.standing:
            documents = store.scan(APPEARANCES) if only is None else store.among(APPEARANCES, "file", only)
            anyone = {anyone_on(subject.platform) for subject in self.withdrawals.on_platforms}
            self.digests, self._unread = showing(
                documents, withdrawn.subjects, anyone, withdrawn.own.accounts, withdrawn.has_url
            )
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
            elif not line.is_revisit:
                self.digests.setdefault(line.digest, line.filename)

    def is_withdrawn(self, line: IndexLine) -> bool:
        if self.is_web(line):
            return self.withdrawals.hides_url(page_of(line))
        if line.filename not in self._series:
            return False
        is_under_prefix = line.url.startswith("http") and self.withdrawals.prefix_over(line.url) is not None
        return line.digest in self.digests or line.filename in self.whole_files or is_under_prefix

    def is_only_suspected(self, line: IndexLine) -> bool:
        """It is withheld since whom it names cannot be told."""
        is_known = self.is_web(line) or (line.digest in self.digests and line.digest not in self._unread)
        return not (is_known or self.withdrawals.hides_url(line.url))

    def is_bereft(self, line: IndexLine) -> bool:
        """A revisit that is not withdrawn, of a capture that is."""
        return line.is_revisit and line.digest in self.originals and self.is_web(line) and not self.is_withdrawn(line)

    def withholds(self, line: IndexLine) -> bool:
        return self.is_withdrawn(line) or self.is_bereft(line)
