"""A worker's WARCs: one open file a series, rolled by size, with repeated payloads as revisits."""

import re
import socket
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from socialcrawl import __version__
from socialcrawl.collection.folder import Collection
from socialcrawl.config.settings import Settings, Warc
from socialcrawl.fetch.client import user_agent
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import Body
from socialcrawl.schema.keys import payload_key
from socialcrawl.schema.tables import FILES, LINES, ORIGINALS, Original, PendingLines, WarcFile
from socialcrawl.schema.target import PageTarget, RobotsTarget
from socialcrawl.store import Store
from socialcrawl.util import times
from socialcrawl.warc import records
from socialcrawl.warc.external_originals import ExternalOriginals
from socialcrawl.warc.index import index_line, index_name, resource_line
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.names import new_name, series_of_file
from socialcrawl.warc.writer import OPEN, OpenWarc, seal

MAX_CAPTURES = 100_000  # a file's index lines leave the store in one commit
_VIEWS_BYTES = 100_000_000  # a post stands in several WARCs of views, and an order copies each in each target


def series_of(capture: Capture) -> str:
    return "web" if capture.job.is_web else "api"


def _dedupe_key(capture: Capture, across_urls: bool) -> str | None:
    """None for a payload that is always stored whole, and is never an original."""
    exchange = capture.exchange
    if capture.job.is_resource or exchange.truncated or not exchange.body.size or 300 <= exchange.status < 400:
        return None
    if exchange.posted:  # replay looks for an original by a GET
        return None
    return payload_key(series_of(capture), exchange.body.digest, "" if across_urls else exchange.url)


def _both_keys(capture: Capture) -> list[str]:
    """Earlier harvests may have filed its payload either way."""
    return [key for across_urls in (False, True) if (key := _dedupe_key(capture, across_urls))]


def describe(capture: Capture, id: str, date: str, place: Location, length: int, revisit: bool, settings: Warc) -> None:
    """Note on a capture where it was written."""
    exchange = capture.exchange
    mime = "warc/revisit" if revisit else re.split(r"[; ]", exchange.headers.get("content-type", ""))[0]
    capture.record, capture.revisit = place, revisit
    status = None if capture.job.is_resource else exchange.status
    capture.index_lines = index_line(
        exchange.url, date, mime, status, exchange.body.digest, place, length, exchange.posted
    )
    if not revisit and (key := _dedupe_key(capture, settings.dedupe_across_urls)):
        capture.original = Original(key, exchange.url, date, id, place)


class Archive:
    def __init__(self, collection: Collection, store: Store, settings: Settings, harvest: str) -> None:
        self._collection = collection
        self._store = store
        self._settings = settings
        self._harvest = harvest
        self._open: dict[str, OpenWarc] = {}
        self._serial = self._commit = 0
        self._originals: dict[str, Original] = {}

    def file(self, series: str) -> OpenWarc:
        if series not in self._open:
            self._open[series] = OpenWarc(
                self._collection.archive, new_name(self._collection.name, series, self._serial)
            )
            self._serial += 1
        file = self._open[series]
        if not file.length:
            file.append(records.warcinfo(file.name, time.time(), self._info()))
        return file

    def _info(self) -> dict[str, str]:
        settings = self._settings
        return {
            "software": f"socialcrawl/{__version__}",
            "hostname": socket.gethostname(),
            "format": "WARC File Format 1.1",
            "conformsTo": "https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/",
            "operator": settings.warc.operator or settings.contact,
            "isPartOf": self._collection.name,
            "description": f"harvest {self._harvest}",
            "title": settings.about.title,
            "abstract": settings.about.description,
            "creator": settings.about.curator,
            "subject": "; ".join(settings.about.subjects),
            "rights": settings.about.rights,
            "robots": settings.politeness.robots,
            "http-header-user-agent": user_agent(settings),
        }

    def look_up(self, captures: Sequence[Capture], external: ExternalOriginals | None) -> None:
        """Begin a batch: learn which of these payloads are already committed."""
        self._commit += 1
        keys = {key for capture in captures if capture.storable for key in _both_keys(capture)}
        known = self._store.get_many(ORIGINALS, keys)
        files = {original.record.file for original in known if original.record}
        files -= {file.name for file in self._open.values()}
        gone = {file.name for file in self._store.get_many(FILES, files) if self.is_gone(file)}
        self._originals = {found.key: found for found in known if not (found.record and found.record.file in gone)}
        if external:
            # robots.txt and API replies are read again by recovery and rebuild, so they stay whole.
            pages = (c for c in captures if c.storable and isinstance(c.job.target, PageTarget))
            across_urls = self._settings.warc.dedupe_across_urls
            new = {key: c.exchange for c in pages if (key := _dedupe_key(c, across_urls)) and not self._original_of(c)}
            self._originals |= {original.key: original for original in external.originals(new)}

    def _original_of(self, capture: Capture) -> Original | None:
        """SolrWayback replays no revisit, so by default each URL gets a whole copy of its own."""
        known = filter(None, map(self._originals.get, () if capture.exchange.remains else _both_keys(capture)))
        across_urls = self._settings.warc.dedupe_across_urls
        return next((found for found in known if across_urls or found.url == capture.exchange.url), None)

    def is_gone(self, file: WarcFile) -> bool:
        """Or cut short. A revisit of what it held could never be replayed."""
        for name in (file.name + OPEN, file.name):  # in this order, as another worker may be closing it
            with suppress(FileNotFoundError):
                return (self._collection.archive / name).stat().st_size < file.length
        if file.name in self._losses.warcs:
            return True
        if file.name in self._collection.warcs.offloaded:
            return False
        if not self._store.shared:
            return True
        # Each machine keeps the indexes of its own files, so one with no index here lies elsewhere.
        return any((folder / index_name(file.name)).exists() for folder in self._collection.index_folders)

    @cached_property
    def _losses(self) -> Losses:
        return Losses(self._collection.root)

    def write(self, capture: Capture) -> bool:
        """Gives whether the file is now full, and so must be committed and rolled before more is written."""
        file = self.file(series_of(capture))
        original = self._original_of(capture)
        if original and not original.record and isinstance(capture.job.target, RobotsTarget):
            original = None
        id, date = records.record_id(), times.iso(capture.exchange.started)
        place = Location(file.name, file.length)
        added = [
            (f"urn:{new.name}:{capture.exchange.url}", new.content_type, Body(new.body)) for new in capture.added or ()
        ]
        length, *lengths, _ = file.append(
            records.response(capture, id, date, original),
            *(records.resource(records.record_id(), date, *resource, records.concurrent_to(id)) for resource in added),
            records.request_and_metadata(capture, id, date, self._harvest, self._commit),
        )
        file.captures += 1 + len(added)
        describe(capture, id, date, place, length, original is not None, self._settings.warc)
        offset = place.offset + length
        for (url, content_type, body), size in zip(added, lengths, strict=True):
            capture.index_lines += resource_line(
                url, date, content_type, body.digest, Location(file.name, offset), size
            )
            offset += size
        if capture.original:
            self._originals[capture.original.key] = capture.original
        return self.is_full(file)

    def is_full(self, file: OpenWarc) -> bool:
        is_large = file.length >= _VIEWS_BYTES and series_of_file(file.name) == "views"
        return is_large or file.length >= self._settings.warc.max_bytes or file.captures >= MAX_CAPTURES

    def sync(self) -> list[WarcFile]:
        """Gives what the next commit must record."""
        for file in self._open.values():
            file.sync()
        return [WarcFile(file.name, self._harvest, file.length) for file in self._open.values()]

    def roll(self, everything: bool = False) -> None:
        """Close files that are full. Call only when all that was written is committed."""
        for series, file in list(self._open.items()):
            if everything or self.is_full(file):
                committed = self._store.get(FILES, file.name)
                assert committed is not None and committed.length == file.length
                seal(self._collection, self._store, committed, file.sha256.hexdigest())
                self._open.pop(series).release()

    def finish(self, index_lines: str) -> None:
        """Commit and close its one file, whose records no harvest's commit names."""
        files = self.sync()

        def commit() -> None:
            self._store.put(FILES, files)
            self._store.put(LINES, [PendingLines(uuid.uuid4().hex, file.name, 0, index_lines) for file in files])

        self._store.transact(commit)
        self.roll(everything=True)

    def abandon(self) -> None:
        """Leave the open files to recovery."""
        while self._open:
            self._open.popitem()[1].release()
