"""A target that is behind may lack the view that has taken the place of a withheld one. It gets a copy of just that.

The WARC that has the view would bring all of a harvest that nobody has merged.
"""

from collections.abc import Container, Iterable, Iterator
from contextlib import ExitStack, nullcontext

from socialcrawl.catalog.feed import writing
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.publish.deleted_views import DeletedViews, current_views, newest_views
from socialcrawl.publish.merge_records import by_place, folder_with, merge_records, warc_folders, warcs_of
from socialcrawl.schema.tables import FILES, VIEWS
from socialcrawl.util.batches import batched
from socialcrawl.views.refresh import outside_a_harvest
from socialcrawl.views.writer import ViewWriter
from socialcrawl.warc import own_index
from socialcrawl.warc.cdx import IndexLine, index_files
from socialcrawl.warc.reader import UnreadableWarc, read_member


def views_lacking(collection: Collection, blanks: Iterable[IndexLine], held: Container[str]) -> list[IndexLine]:
    """Our newest view of each URL whose newest among the WARCs that are `held` is one of these blanks."""
    blanked = newest_views(blanks)
    shown = own_index.starting(index_files(collection.indexes), (f"{key} " for key in blanked))
    later = [line for line in map(own_index.parse, shown) if line.time >= blanked[line.key].time]
    there = newest_views(line for line in later if line.filename in held)
    return [line for key, line in newest_views(later).items() if key not in there]


def _urls_with_view_elsewhere(opened: OpenCollection, blanks: list[IndexLine], held: Container[str]) -> Iterator[str]:
    """The store rules out most blanks, and far sooner than the index would."""
    for some in batched(blanks, 1000):
        for view in opened.store.get_many(VIEWS, {line.url.lower() for line in some}):
            if view.original and view.original.record and view.original.record.file not in held:
                yield view.url


def write_stand_ins(opened: OpenCollection, on_their_way: Iterable[str]) -> tuple[list[str], list[str]]:
    """Gives the new WARCs, and those that it could not read. The caller holds the collection's files, and has sifted."""
    collection, lacking = opened.collection, set[str]()
    deleted = DeletedViews.read(collection).under_no_order
    places = by_place(merge_records(collection)[0])
    ordered = [line for line in own_index.withheld(collection) if line.digest not in deleted] if places else []
    for records in places:
        merged = warcs_of(records)
        blanks, held = [line for line in ordered if line.filename in merged], merged.union(on_their_way)
        newer = set(_urls_with_view_elsewhere(opened, blanks, held))
        suspects = (line for line in blanks if line.url in newer)
        lacking.update(line.digest for line in views_lacking(collection, suspects, held))
    return _write_again(opened, lacking) if lacking else ([], [])


def awaited(collection: Collection, names: Iterable[str]) -> list[str]:
    """What to say of the WARCs that could not be read."""
    return [
        f"A target lacks views that take the place of withdrawn ones. They are in {collection.warcs.path(name)}: bring"
        " that back, and then `run-due` or `merge` copies them"
        for name in sorted(set(names))
    ]


def _write_again(opened: OpenCollection, digests: set[str]) -> tuple[list[str], list[str]]:
    folders, unread = warc_folders(opened.collection), set()
    with outside_a_harvest(opened) as stamp, writing(opened), ExitStack() as stack:
        writer = ViewWriter(opened, stamp, nullcontext, every_spelling=False)
        stack.callback(writer.abandon)
        for view in current_views(opened, digests):
            assert view.original and view.original.record
            place = view.original.record
            try:
                folder = folder_with(opened.collection, folders, place.file)
                record = read_member(folder, place, view.original.record_id)[1]
                writer.put(view.url, record.partition(b"\r\n\r\n")[2].removesuffix(b"\r\n\r\n"), even_if_same=True)
            except UnreadableWarc:
                unread.add(place.file)
        writer.close()
    return [file.name for file in opened.store.scan(FILES, "harvest", stamp)], sorted(unread)
