"""Which API replies and views show which posts and accounts. With these, a withdrawal needs no WARC at hand."""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from html import unescape
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

from socialcrawl.catalog.extract import extract
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import PageKey, Subject, handle_key, marker, subjects_of
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import APPEARANCES, FILES, Appearances, WarcFile
from socialcrawl.schema.target import LookupTarget
from socialcrawl.util.batches import batched
from socialcrawl.warc.names import series_of_file
from socialcrawl.warc.reader import read_captures, whole_length

_MARKERS = re.compile(rb'data-of="([^"]+)"')
_MARKED = re.compile(rb"(?s)<(article|li|dd) data-of=.*?</\1>")
_LINKS = re.compile(rb'href="([^"]+)"')
_DIGESTS = re.compile(r'"digest": "([^"]+)"')
_URLS = re.compile(r"https?://\S+")
_LINES_IN_A_DOCUMENT = 2000


def anyone_on(platform: str) -> AccountKey:
    """Stands for whom a reply shows, where that cannot be read."""
    return AccountKey(platform, "")


def lookup_of(handle: AccountKey) -> AccountKey:
    """Stands for a reply that gives no more than who has this handle."""
    return AccountKey(handle.platform, f"who is {handle.id}")


def _line(digest: str, markers: Iterable[str]) -> str:
    return f"{digest} {' '.join(markers)}\n"


def view_line(digest: str, html: bytes) -> str:
    """A site or a list is named by its URL, since an order on any prefix of that takes it."""
    return _line(digest, set(unescape(b" ".join(_MARKERS.findall(html)).decode()).split()))


def reply_lines(capture: Capture, added: str) -> str:
    """What processors added, whose index lines are in `added`, counts as showing the same."""
    platform, pages = capture.job.target.platform, capture.all_pages
    subjects: set[Subject] = set()
    for page in pages:
        subjects.update(AccountKey(platform, account.id) for account in page.accounts)
        for post in (*page.posts, *page.context):
            subjects.update(subjects_of(platform, post))
        if page.cursor and not page.accounts:  # a lookup that takes several calls
            lookups = (target for target in capture.job.targets if isinstance(target, LookupTarget))
            subjects.update(lookup_of(handle_key(platform, target.ref.value)) for target in lookups)
    is_unread = not pages and 200 <= capture.exchange.status < 300 and capture.job.role != "aside"
    if is_unread or capture.fault or any(page.problems for page in pages):
        subjects.add(anyone_on(platform))
    markers = list(map(marker, subjects))
    return "".join(_line(digest, markers) for digest in {capture.exchange.body.digest, *_DIGESTS.findall(added)})


def in_file(name: str, lines: Iterable[str]) -> Appearances:
    return Appearances(uuid.uuid4().hex, name, "".join(lines))


def showing(
    documents: Iterable[Appearances],
    subjects: Iterable[Subject],
    anyone: Iterable[Subject],
    in_views: Iterable[Subject],
    hides_url: Callable[[str], bool],
) -> tuple[dict[str, str], set[str]]:
    """The digests of the payloads that show any of these, each with a WARC that holds it; and those that show only `anyone`."""
    known, unknown, of_views = (set(map(marker, each)) for each in (subjects, anyone, in_views))
    wanted = known | unknown | of_views
    found: dict[str, str] = {}
    certain: set[str] = set()
    for document in documents:
        present = wanted.intersection(document.text.split())
        named, suspected = present & known, present & unknown
        if series_of_file(document.file) == "views":
            named |= (present & of_views).union(filter(hides_url, set(_URLS.findall(document.text))))
        for digest, *markers in map(str.split, document.text.splitlines() if named or suspected else ()):
            if not named.isdisjoint(markers):
                certain.add(digest)
            if digest in certain or not suspected.isdisjoint(markers):
                found[digest] = document.file
    return found, found.keys() - certain


def is_unlisted(file: WarcFile) -> bool:
    return file.unlisted and series_of_file(file.name) in ("api", "views")


def list_older_files(opened: OpenCollection, folders: Iterable[Path]) -> bool:
    """Read those that have no appearances on record, from any of these folders. Gives whether there were any."""
    store, is_any = opened.store, False
    for file in [file for file in store.scan(FILES) if is_unlisted(file) and file.sha256]:
        copies = filter(Path.exists, (folder / file.name for folder in folders))
        if not (path := next((copy for copy in copies if whole_length(copy, 0) == file.length), None)):
            continue
        for lines in batched(_read(opened, path), _LINES_IN_A_DOCUMENT):
            store.transact(partial(store.put, APPEARANCES, [in_file(file.name, lines)]))
        file.unlisted, is_any = False, True
        store.transact(partial(store.put, FILES, [file]))
    return is_any


def _read(opened: OpenCollection, path: Path) -> Iterator[str]:
    if series_of_file(path.name) == "views":
        yield from _read_views(path)
        return
    for stored in read_captures(path):
        job = stored.provenance.job
        if stored.revisit:  # its original tells
            continue
        is_readable = job.role != "aside" and opened.plugins.can_read(job.target.ref, job.is_segment)
        capture = extract(opened.plugins, job, stored.exchange) if is_readable else Capture(job, stored.exchange)
        yield reply_lines(capture, stored.added)


def _read_views(path: Path) -> Iterator[str]:
    """Those of 0.1.0 name accounts, hashtags and sites in links that have no marker."""
    with path.open("rb") as file:
        for record in ArchiveIterator(file, no_record_parse=True):
            if record.rec_type == "resource":
                digest, html = record.rec_headers["WARC-Payload-Digest"], record.raw_stream.read()
                named = {unescape(url.decode()) for url in _LINKS.findall(_MARKED.sub(b"", html))}
                if b"<h1>Not shown</h1>" in html and not _MARKERS.search(html):  # the same for all, so named by its URL
                    named.add(record.rec_headers["WARC-Target-URI"])
                yield view_line(digest, html) + _line(digest, (*named, *(marker(PageKey(url)) for url in named)))
