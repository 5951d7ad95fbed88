"""Finds the records that show something withdrawn: raw replies, older views and their aliases."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

from socialcrawl.catalog.extract import extract
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.withdrawals import FOREVER, PageKey, Subject, subjects_of
from socialcrawl.schema.keys import AccountKey
from socialcrawl.util import times
from socialcrawl.views.markers import marker
from socialcrawl.warc.names import series_of_file
from socialcrawl.warc.reader import read_captures, read_payload

_MARKERS = re.compile(rb'data-of="([^"]+)"')


def exposing(
    opened: OpenCollection, paths: Iterable[Path], subjects: set[Subject]
) -> Iterator[tuple[Subject, str, str]]:
    """Subject, URL, and the time before which that URL must be blocked."""
    by_marker = {marker(subject).encode(): subject for subject in subjects}
    views: dict[str, set[Subject]] = {}  # by digest, for the aliases that follow
    for path in paths:
        if series_of_file(path.name) == "api":
            yield from _in_replies(opened, path, subjects)
        elif series_of_file(path.name) == "views":
            yield from _in_views(path, by_marker, views)


def _in_replies(opened: OpenCollection, path: Path, subjects: set[Subject]) -> Iterator[tuple[Subject, str, str]]:
    for stored in read_captures(path):
        exchange, job = stored.exchange, stored.provenance.job
        platform = job.target.platform
        if stored.revisit:
            exchange = read_payload(opened.collection.archive, opened.store, stored.place)
        capture = (
            extract(opened.plugins, job, exchange) if opened.plugins.can_read(job.target.ref, job.is_segment) else None
        )
        if capture is None or capture.fault:  # whom it shows cannot be told
            yield from ((subject, exchange.url, FOREVER) for subject in subjects if _is_of(subject, platform))
            continue
        held: set[Subject] = set()
        for page in filter(None, (capture.page, *capture.pages)):
            held |= {AccountKey(platform, account.id) for account in page.accounts}
            for post in (*page.posts, *page.context):
                held.update(subjects_of(platform, post))
        yield from ((subject, exchange.url, FOREVER) for subject in held & subjects)


def _is_of(subject: Subject, platform: str) -> bool:
    return not isinstance(subject, PageKey) and subject.platform == platform


def _in_views(
    path: Path, by_marker: dict[bytes, Subject], views: dict[str, set[Subject]]
) -> Iterator[tuple[Subject, str, str]]:
    with path.open("rb") as file:
        for record in ArchiveIterator(file, no_record_parse=True):
            headers = record.rec_headers
            digest = headers.get("WARC-Payload-Digest", "")
            if record.rec_type == "resource":
                markers = b" ".join(_MARKERS.findall(record.raw_stream.read())).split()
                if shown := {by_marker[found] for found in markers if found in by_marker}:
                    views[digest] = shown
            for subject in views.get(digest, ()):
                yield subject, headers["WARC-Target-URI"], times.digits14(times.seconds(headers["WARC-Date"]) + 1)
