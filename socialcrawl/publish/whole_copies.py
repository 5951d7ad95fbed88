"""Makes a revisit whole whose original is withdrawn, as when two people have posted one picture."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.publish.merge_records import folder_with, warc_folders
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import Exchange
from socialcrawl.util import times
from socialcrawl.views.refresh import outside_a_harvest
from socialcrawl.warc import own_index, records
from socialcrawl.warc.archive import Archive
from socialcrawl.warc.cdx import IndexLine
from socialcrawl.warc.index import index_line
from socialcrawl.warc.names import COPIES, series_of_file
from socialcrawl.warc.reader import UnreadableWarc, read_exchange


def has_copy(opened: OpenCollection, revisit: IndexLine) -> bool:
    same = own_index.starting(own_index.all_files(opened.collection), [f"{revisit.key} {revisit.time} "])
    return any(
        line.url == revisit.url and series_of_file(line.filename) == COPIES for line in map(own_index.parse, same)
    )


def _read(opened: OpenCollection, folders: list[Path], line: IndexLine) -> Exchange:
    folder = folder_with(opened.collection, folders, line.filename)
    return read_exchange(folder, Location(line.filename, int(line.offset)))


def make_whole(
    opened: OpenCollection, revisits: Iterable[IndexLine], originals: Mapping[str, IndexLine]
) -> Iterator[str]:
    """Each gets a response record in a new WARC, with its own URL, date and headers. Gives what could not be done."""
    wanted = [revisit for revisit in revisits if not has_copy(opened, revisit)]
    if not wanted:
        return
    folders, lines = warc_folders(opened.collection), []
    with outside_a_harvest(opened) as stamp, ExitStack() as stack:
        archive = Archive(opened.collection, opened.store, opened.plugins.settings, stamp)
        stack.callback(archive.abandon)
        for revisit in wanted:
            try:
                exchange, body = _read(opened, folders, revisit), _read(opened, folders, originals[revisit.digest]).body
            except UnreadableWarc as error:
                yield f"{revisit.url} is stored as a revisit of what is withdrawn, and could not be made whole: {error}"
                continue
            file, date = archive.file(COPIES), times.from_digits(revisit.time)
            place = Location(file.name, file.length)
            (length,) = file.append(records.made_whole(exchange, date, body, revisit.filename, int(revisit.offset)))
            mime = exchange.headers.get("content-type", "").partition(";")[0]
            lines.append(index_line(revisit.url, date, mime, exchange.status, body.digest, place, length))
        archive.finish("".join(lines))
