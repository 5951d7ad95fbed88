"""Writes the views that changed, each with its aliases, under the same commit order as captures."""

import hashlib
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from msgspec.structs import replace

from socialcrawl.catalog.appearances import in_file, view_line
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import label
from socialcrawl.schema.tables import APPEARANCES, FILES, LINES, VIEWS, Original, PendingLines, View
from socialcrawl.util import times, urls
from socialcrawl.warc import records
from socialcrawl.warc.archive import Archive
from socialcrawl.warc.index import index_line

Turn = Callable[[], AbstractContextManager[None]]
SERIES = "views"
_HTML = "text/html; charset=utf-8"
_BATCH = 2000
_OWN_TIME = b"<!--timestamp-->"  # where a view cites itself. Outside text is escaped, and cannot hold it


class ViewWriter:
    def __init__(self, opened: OpenCollection, harvest: str, turn: Turn, every_spelling: bool) -> None:
        """Writers that work side by side commit in `turn`, so that none finds the store busy.

        ReplayWeb.page needs `every_spelling` of a URL, where pywb takes many for the same.
        """
        self._turn = turn
        self._every_spelling = every_spelling
        self._store = opened.store
        self._archive = Archive(opened.collection, opened.store, opened.plugins.settings, harvest)
        self._pending: dict[str, View] = {}
        self._absent: set[str] = set()
        self._lines: list[str] = []
        self._appearances: list[str] = []
        self._there: dict[str, bool] = {}  # by WARC

    def get(self, url: str) -> View | None:
        key = url.lower()
        return self._pending.get(key) or (None if key in self._absent else self._store.get(VIEWS, key))

    def expect(self, wanted: Iterable[str]) -> None:
        """Learn in one call which of these have no view yet."""
        keys = {url.lower() for url in wanted}
        self._absent = keys - {view.url.lower() for view in self._store.get_many(VIEWS, keys)}

    def put(self, url: str, html: bytes, aliases: Iterable[str] = (), even_if_same: bool = False) -> None:
        view, old = View(url), self.get(url)
        aliases = self.spellings([url, *aliases])
        before = old.original if old else None
        is_same = before and before.key == _digest(_dated(html, before.date)) and self._is_there(before)
        if old and is_same and not even_if_same:
            self.alias(old, aliases)
            return
        # Replay picks by the second, so a new version must not share one with the last.
        date = times.iso(max(time.time(), times.seconds(before.date) + 1 if before else 0))
        id, digest = records.record_id(), _digest(html := _dated(html, date))
        header = records.fields("resource", id, date, view.url) + f"WARC-Payload-Digest: {digest}\r\n"
        place = self._append(records.record(header, _HTML, html), view.url, date, "text/html", digest)
        self._appearances.append(view_line(digest, html))
        view.original = Original(digest, view.url, date, id, place)
        self.alias(view, (*(old.aliases if old else ()), *aliases), new=True)

    def copy(self, view: View, record: bytes) -> None:
        """One of another collection, with its packed record."""
        assert view.original is not None
        place = self._append([record], view.url, view.original.date, "text/html", view.original.key)
        copied = View(view.url, replace(view.original, record=place))
        self.alias(copied, self.spellings([view.url, *view.aliases]), new=True)

    def spellings(self, given: list[str]) -> list[str]:
        return [variant for url in given for variant in _variants(url)] if self._every_spelling else given

    def drop_aliases(self, url: str, part: str) -> None:
        """Those with this in their URL stay with the view as it is now."""
        if (view := self.get(url)) and any(part in alias for alias in view.aliases):
            self._keep(replace(view, aliases=[alias for alias in view.aliases if part not in alias]))

    def _is_there(self, original: Original) -> bool:
        name = original.record.file if original.record else ""
        if name not in self._there:
            file = self._store.get(FILES, name)
            self._there[name] = file is None or not self._archive.is_gone(file)
        return self._there[name]

    def alias(self, view: View, spellings: Iterable[str], new: bool = False) -> None:
        """pywb finds a view under another URL only through a revisit record."""
        original = view.original
        assert original is not None
        fresh = [url for url in spellings if url != view.url and url not in view.aliases]
        key = str if self._every_spelling else _loosely
        known = {key(url) for url in (view.url, *view.aliases)} if fresh else set()
        for url in fresh:
            if key(url) not in known:
                known.add(key(url))
                header = records.fields("revisit", records.record_id(), original.date, url) + records.revisit_fields(
                    original
                )
                header += f"WARC-Payload-Digest: {original.key}\r\n"
                self._append(records.record(header, _HTML, b""), url, original.date, "warc/revisit", original.key)
                view, new = replace(view, aliases=[*view.aliases, url]), True
        if new:
            self._keep(view)

    def _append(self, record: Iterable[bytes], url: str, date: str, mime: str, digest: str) -> Location:
        file = self._archive.file(SERIES)
        place = Location(file.name, file.length)
        self._lines.append(index_line(url, date, mime, None, digest, place, file.append(record)[0]))
        file.captures += 1
        return place

    def _keep(self, view: View) -> None:
        self._pending[view.url.lower()] = view
        if len(self._pending) >= _BATCH or (self._lines and self._archive.is_full(self._archive.file(SERIES))):
            self.commit()

    def commit(self, is_last: bool = False) -> None:
        files = self._archive.sync()

        def work() -> None:
            self._store.put(VIEWS, self._pending.values())
            self._store.put(FILES, files)
            self._store.put(APPEARANCES, [in_file(file.name, self._appearances) for file in files])
            self._store.put(
                LINES, [PendingLines(uuid.uuid4().hex, file.name, 0, "".join(self._lines)) for file in files]
            )

        with self._turn():
            self._store.transact(work)
            self._archive.roll(everything=is_last)
        self._absent -= self._pending.keys()
        self._pending, self._lines, self._appearances = {}, [], []

    def close(self) -> None:
        self.commit(is_last=True)

    def abandon(self) -> None:
        self._archive.abandon()


def _digest(html: bytes) -> str:
    return label(hashlib.sha1(html).digest())


def _dated(html: bytes, date: str) -> bytes:
    return html.replace(_OWN_TIME, date.encode().translate(None, b"-T:Z"))


def _variants(url: str) -> list[str]:
    """With and without www., and in lower case. ReplayWeb.page finds https when asked for http, but not the other way."""
    if "?" in url or "=" in url:  # no reader types these
        return [url]
    bare = url.partition("://")[2].removeprefix("www.")
    return [f"https://{www}{path}" for path in (bare, bare.lower()) for www in ("", "www.")]


def _loosely(url: str) -> str:
    """Spellings that differ only in these ways have one index key."""
    return urls.site(url) + "/" + url.lower().split("/", 3)[3].rstrip("/")
