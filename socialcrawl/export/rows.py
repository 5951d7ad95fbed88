"""Posts as rows: JSON Lines, CSV, xlsx and id lists."""

import csv
import io
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import IO, Any

import msgspec
from msgspec.structs import replace

from socialcrawl.catalog.filing import is_link_to_quoted
from socialcrawl.catalog.versions import captured_at
from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.plugin.exporter import Export, Exporter
from socialcrawl.schema.history import POST_COUNTS, post_counts
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import POST_ALIASES, HeldPost
from socialcrawl.util import times, urls
from socialcrawl.util.batches import batched

COLUMNS = (
    "platform", "id", "url", "author", "author_id", "created_at", "text", "lang", "links", "short_links", "mentions",
    "hashtags", "media", "reply_to", "quote_of", "repost_of", "place", "country", "longitude", "latitude", "relayed_by",
    "deleted", "scope", "seed", "harvest", "warc_file", "warc_offset", "captured_at", "edited_at", "versions", "warning",
    "sensitive", "alt_texts", "link_titles", "poll_options", "poll_votes", "licence", "withheld_in", *POST_COUNTS,
    "collected_at", "imported_at",
)  # fmt: skip
# The columns that hold lists, each with what parts its items in a table.
LISTS = dict.fromkeys(("links", "short_links", "mentions", "hashtags", "media", "poll_votes", "withheld_in"), " ")
LISTS |= dict.fromkeys(("alt_texts", "link_titles", "poll_options"), "\n")
_JOINED = [(COLUMNS.index(name), separator) for name, separator in LISTS.items()]
_SHEET_ROWS = 1_048_575
_iso = lru_cache(100)(times.iso)
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")


def header(selector: Selector) -> list[str]:
    return [*COLUMNS, *(f"seed_{name}" if name.lower() in COLUMNS else name for name in selector.columns)]


def values(selector: Selector, posts: Iterable[HeldPost] | None = None) -> Iterator[list[Any]]:
    store = selector.opened.store
    for held in selector.posts() if posts is None else posts:
        post = held.post
        if post.quote_of and selector.opened.is_withdrawn(PostKey(held.platform, post.quote_of)):
            post = replace(post, links=[link for link in post.links if not is_link_to_quoted(post, link)], quote_of="")
        parent = post.reply_to
        if parent and post.locator and (alias := store.get(POST_ALIASES, PostKey(held.platform, parent))):
            parent = alias.key.id
        taken = _iso(captured_at(held))
        row = [
            held.platform, post.id, post.url, post.author, post.author_id, post.created_at, post.text, post.lang,
            [link.url for link in post.links],
            [link.short for link in post.links if link.short],
            [mention.handle or mention.id for mention in post.mentions],
            post.tags,
            [media.url for media in held.media],
            parent, post.quote_of, post.repost_of, post.place, post.country, *(post.point or (None, None)),
            post.relay, held.deleted, held.verdict.rule if held.verdict else "",
            str(held.seed), held.harvest, held.record.file, held.record.offset,
            "" if held.is_from_file else taken, post.edited_at, held.earlier + 1, post.warning, post.sensitive,
            [media.alt for media in post.media if media.alt], [link.title for link in post.links if link.title],
            *(map(list, (post.poll.options, post.poll.votes)) if post.poll else ([], [])), post.licence, post.withheld_in,
            *(held.counts or post_counts(post)), post.collected_at, taken if held.is_from_file else "",
        ]  # fmt: skip
        if selector.columns:
            metadata = selector.metadata_of(held)
            row += [metadata.get(name.lower(), "") for name in selector.columns]
        yield row


def dicts(selector: Selector, posts: Iterable[HeldPost] | None = None) -> Iterator[dict[str, Any]]:
    names = header(selector)
    return (dict(zip(names, row, strict=True)) for row in values(selector, posts))


def _flat(selector: Selector) -> Iterator[list[Any]]:
    yield header(selector)
    for row in values(selector):
        for column, separator in _JOINED:
            row[column] = separator.join(map(str, row[column])) if row[column] else ""
        yield row


def write_csv_rows(rows: Iterator[list[Any]], out: IO[bytes]) -> None:
    """Text is quoted, and text that a spreadsheet would run gets an apostrophe in front."""
    for batch in batched(rows, 500):
        text = io.StringIO()
        safe = (
            [f"'{cell}" if cell.__class__ is str and cell.startswith(_FORMULA) else cell for cell in row]
            for row in batch
        )
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(safe)
        out.write(text.getvalue().encode())


def write_csv(selector: Selector, out: IO[bytes]) -> None:
    write_csv_rows(_flat(selector), out)


def write_xlsx(selector: Selector, out: IO[bytes]) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "use_zip64": True}
    with xlsxwriter.Workbook(out, options) as book:
        rows = _flat(selector)
        names, line, sheet = next(rows), 0, book.add_worksheet()
        sheet.write_row(0, 0, names)
        for row in rows:
            if line == _SHEET_ROWS:
                line, sheet = 0, book.add_worksheet()
                sheet.write_row(0, 0, names)
            line += 1
            for column, cell in enumerate(row):
                if cell.__class__ is str:
                    if cell:
                        # The library takes text of this shape for its own markup.
                        sheet.write_string(line, column, cell + " " if cell.startswith("<r>") else cell)
                elif cell is not None:
                    sheet.write_number(line, column, cell)


class Jsonl(Exporter):
    name = "jsonl"

    def write(self, export: Export, out: IO[bytes]) -> None:
        out.writelines(map(msgspec.json.Encoder().encode_lines, batched(export.rows(), 500)))


class Ids(Exporter):
    name = "ids"
    ending = "txt"

    def write(self, export: Export, out: IO[bytes]) -> None:
        out.writelines(f"{exported.post.latest_id}\n".encode() for exported in export.posts())


class Videos(Exporter):
    """The pages of the posts whose files no API gives."""

    name = "videos"
    ending = "txt"

    def write(self, export: Export, out: IO[bytes]) -> None:
        pages = (urls.clean(exported.post.url) for exported in export.posts() if exported.post.lacks_file)
        out.writelines(f"{url}\n".encode() for url in pages if url)


class Csv(CatalogExporter):
    name = "csv"
    writer = write_csv


class Xlsx(CatalogExporter):
    name = "xlsx"
    binary = True
    writer = write_xlsx
