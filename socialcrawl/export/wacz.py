"""WACZ: an access copy. Its views show the selected posts and no others."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from socialcrawl.catalog.addresses import post_url
from socialcrawl.catalog.documents import texts_of
from socialcrawl.catalog.feed import reading
from socialcrawl.collection.custody import bring_back
from socialcrawl.collection.folder import Collection
from socialcrawl.export.captures import Reach, check_indexes, indexed, without_originals
from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.export.wacz_package import write_package
from socialcrawl.export.wacz_search import BETWEEN_TEXTS, SearchablePage
from socialcrawl.export.wacz_views import write_views
from socialcrawl.schema.entry import Location
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import copy_part
from socialcrawl.warc import index, records
from socialcrawl.warc.cdx import IndexFormat, IndexLine, bare
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.names import COPIES, WEB_SERIES, series_of_file
from socialcrawl.warc.reader import REFERS_TO_URL, UnreadableWarc, check_record, record_field


def write_wacz(selector: Selector, out: IO[bytes]) -> None:
    opened = selector.opened
    check_indexes(selector, ("web",))
    with _naming_what_is_away(opened.collection), tempfile.TemporaryDirectory() as folder:
        package = Collection(Path(folder) / opened.collection.name)
        package.create()
        reach = Reach(selector)
        reach.add_seeds()
        write_views(selector, reach, package)
        _copy_captures(selector, reach, package)
        starts = {package.front_url: package.name} | {url: url for url in reach.seeds}
        write_package(package, starts, _searchable(selector, reach), partial(_statement, selector), out)


@contextmanager
def _naming_what_is_away(collection: Collection) -> Iterator[None]:
    """A package may need only some of them, but which is not known before they are read."""
    try:
        yield
    except UnreadableWarc as error:
        away = {name: folder for name, folder in collection.warcs.away().items() if series_of_file(name) in WEB_SERIES}
        raise (SocialcrawlError(bring_back(away)) if away else error) from None


def _copy_captures(selector: Selector, reach: Reach, package: Collection) -> None:
    """Copy the response records as they are, each revisit with its original."""
    warcs = selector.opened.collection.warcs
    # Pages that the selected posts link to may have been captured by an earlier harvest.
    chosen = [
        capture for capture in indexed(selector, WEB_SERIES, every_harvest=True) if capture.lookup_url in reach.urls
    ]
    made_whole = {(found.url, found.time) for found in chosen if series_of_file(found.filename) == COPIES}
    chosen = [found for found in chosen if not (found.is_revisit and (found.url, found.time) in made_whole)]
    chosen = _without_later_errors(selector, chosen)
    is_withdrawn = selector.opened.withdrawals.hides_url
    chosen += (found for found in _named_originals(selector, chosen) if not is_withdrawn(found.url))
    lacking = without_originals(lambda: chosen)
    for found in indexed(selector, ("web",), every_harvest=True) if lacking else ():
        if not found.is_revisit and not is_withdrawn(found.url) and bare(found.digest) in lacking:
            del lacking[bare(found.digest)]
            chosen.append(found)
    refuse_without_originals(selector, list(lacking.values()))
    if lacking:
        whole = [capture for capture in chosen if bare(capture.digest) not in lacking]
        selector.counts["revisits of lost captures"], chosen = len(chosen) - len(whole), whole
    name, form = f"{package.name}-web.warc.gz", IndexFormat()
    chosen.sort(key=lambda found: (found.filename, int(found.offset)))
    # The index is left unsorted, since the packaging sorts it on disk.
    with (package.archive / name).open("wb") as out, (package.indexes / index.index_name(name)).open("wb") as lines:
        out.writelines(records.package_warcinfo(name, package.name))
        for capture in chosen:
            place = Location(capture.filename, int(capture.offset))
            check_record(warcs.folder_of(place.file), place)
            capture.filename, capture.offset = name, str(out.tell())
            copy_part(warcs.path(place.file), place.offset, int(capture.length), out)
            lines.write(form.line(capture))
    selector.counts["captures"] = len(chosen)


def _without_later_errors(selector: Selector, chosen: list[IndexLine]) -> list[IndexLine]:
    """A package's views are of today, so their links would open the error, and not the page that it has."""
    whole = {found.url: found.time for found in chosen if str(found.status).startswith("2")}
    kept = [found for found in chosen if str(found.status) < "400" or found.time < whole.get(found.url, "9")]
    if len(kept) < len(chosen):
        selector.counts["errors from pages that had been captured before"] = len(chosen) - len(kept)
    return kept


def _named_originals(selector: Selector, chosen: list[IndexLine]) -> list[IndexLine]:
    """Those under URLs that are not chosen. pywb goes by the URL that a revisit names, so another copy would not do."""
    warcs = selector.opened.collection.warcs
    named = {
        (
            record_field(warcs.folder_of(found.filename), Location(found.filename, int(found.offset)), REFERS_TO_URL),
            bare(found.digest),
        )
        for found in chosen
        if found.is_revisit
    } - {(found.url, bare(found.digest)) for found in chosen}
    everything = indexed(selector, ("web",), every_harvest=True) if named else ()
    return [found for found in everything if not found.is_revisit and (found.url, bare(found.digest)) in named]


def refuse_without_originals(selector: Selector, revisits: list[IndexLine]) -> None:
    """Unless their loss is on record."""
    losses = Losses(selector.opened.collection.root)
    if revisits := [revisit for revisit in revisits if not losses.explain_revisits_in(revisit.filename)]:
        first = revisits[0]
        raise SocialcrawlError(
            f"{len(revisits):,} revisits have originals that the package cannot hold, such as {first.url}"
            f" ({first.filename} at offset {first.offset}). They are in another collection, or withdrawn."
        )


def _searchable(selector: Selector, reach: Reach) -> Iterator[SearchablePage]:
    """The selected posts, and then the pages that they link to."""
    # A selector of its own, since each pass over the posts counts them.
    for held in Selector(selector.opened, selector.selection).posts():
        post = held.post
        text = BETWEEN_TEXTS.join(texts_of(post))
        # A title is shown in lists, so it gives the warning and not what that covers.
        start = " ".join((post.warning or post.text).split())[:60]
        where = ", ".join(filter(None, (held.platform.title(), post.created_at[:10])))
        yield post_url(held), f"{': '.join(filter(None, (post.author, start)))} ({where})", text
    with reading(selector.opened) as database:
        for found in batched(sorted(reach.urls), 100):
            yield from database.among("SELECT url, url, text FROM pages WHERE url IN {} AND text != ''", found)


def _statement(selector: Selector, unsearched: int) -> dict[str, Any]:
    if unsearched:
        selector.counts["pages from ReplayWeb.page's own search box, which the package's search page finds"] = (
            unsearched
        )
    return selector.statement("wacz")


class Wacz(CatalogExporter):
    name = "wacz"
    binary = True
    writer = write_wacz
