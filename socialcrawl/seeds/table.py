"""Takes the seeds out of a table. Other columns stay out of the collection unless they are named."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, islice

from socialcrawl.config.settings import Seeds
from socialcrawl.seeds.cell import Cell, Row
from socialcrawl.seeds.columns import ADDRESS, ColumnFinder, Layout
from socialcrawl.seeds.line import trimmed
from socialcrawl.seeds.own_list import OwnList
from socialcrawl.seeds.placeholders import bare_word, without_placeholders
from socialcrawl.util.errors import InputError

_SAMPLE = 300
_BLANKS = {"", "-", "--", "–", "—", "?", "n/a", "na", "null", "nan", "x"}


class TableReader:
    def __init__(self, platforms: Collection[str], profile_urls: Mapping[str, str], settings: Seeds) -> None:
        self._finder = ColumnFinder({*platforms, *profile_urls})
        self._profile_urls = profile_urls
        self._chosen = {name.lower() for name in settings.columns}
        self._kept = {name.lower(): name for name in settings.metadata}
        self._own = {name.lower(): name for name in settings.kept_columns}
        self._unmet = {*self._chosen, *self._kept}
        self._headings: list[str] = []

    def has_header(self, rows: Iterable[Row]) -> bool:
        try:
            header = self._finder.header(list(filter(_has_content, rows)), {*self._chosen, *self._kept})
        except InputError:
            return False
        return header is not None and len(header.values) > 1

    def keeps(self, name: str) -> bool:
        return name.lower() in self._kept

    def names_platform(self, name: str) -> bool:
        return bool(self._finder.platform_in(name))

    def check_names(self) -> None:
        """Once all files are read."""
        if self._unmet:
            have = f"; the columns are {', '.join(self._headings)}" if self._headings else ""
            raise InputError(f"no seed file has a column named {', '.join(sorted(self._unmet))}{have}")

    def own_cells(self, listed: OwnList) -> Iterator[Cell]:
        self._unmet -= set(map(str.lower, listed.columns))
        for cell in listed.cells():
            named = ((self._own.get(name.lower()), value) for name, value in (cell.metadata or {}).items())
            cell.metadata = {name: value for name, value in named if name}
            yield cell

    def cells(self, rows: Iterable[Row], sheet: str = "") -> Iterator[Cell]:
        return without_placeholders(self._cells(rows, sheet))

    def _cells(self, rows: Iterable[Row], sheet: str) -> Iterator[Cell]:
        rows = filter(_has_content, rows)
        sample = list(islice(rows, _SAMPLE))
        if not sample:
            return
        layout = self._finder.layout(sample, self._chosen, self._kept, alone=not sheet)
        names = [name.strip() for name in layout.header.values] if layout.header else []
        self._headings += filter(None, names)
        self._unmet -= {*map(str.lower, names), *(str(column + 1) for column in layout.seeds)}
        if not layout.seeds:
            problem = "no column holds URLs or handles; name the one with the seeds with --column"
            yield Cell(sample[0].line, "", warning=problem, sheet=sheet)
            return
        kept = {column: self._kept[name.lower()] for column, name in enumerate(names) if name.lower() in self._kept}
        # With no header, a title or an unknown heading stands above the first row that looks like a seed.
        marked = (
            row.line
            for row in sample
            if any(c < len(row.values) and self._finder.looks_like_seed(row, c) for c in layout.seeds)
        )
        start = (
            layout.header.line + 1
            if layout.header
            else next(marked, 0)
            if any(len(row.values) > 1 for row in sample)
            else 0
        )
        for group in _with_entries(row for row in chain(sample, rows) if row.line >= start):
            found: list[Cell] = []
            if not layout.header or group[0].values != layout.header.values:
                shared = _metadata(group[0], kept)
                found += self._row(group[0], layout, shared)
                for entry in group[1:]:
                    found += self._row(entry, layout, shared | _metadata(entry, kept))
            for cell in found or [Cell(group[0].line, "", warning="the row holds no seed")]:
                cell.sheet = sheet
                yield cell

    def _row(self, row: Row, layout: Layout, metadata: dict[str, str]) -> Iterator[Cell]:
        for column, named in layout.seeds.items():
            platform, text, link = (
                named or _value(row, layout.platform).lower(),
                _value(row, column),
                row.links.get(column, ""),
            )
            if link and ADDRESS.fullmatch(trimmed(text)) and not text.endswith(("…", "...")):
                # Editing a cell often leaves its old hyperlink behind.
                if _bare(link) != _bare(text):
                    yield Cell(row.line, text, warning=f"read as it is shown, though it links to {link}")
            elif link:
                text = link
            if text.lower() in _BLANKS:
                continue
            if layout.kind is not None:
                text = f"{platform} {_value(row, layout.kind)} {text}"
            for piece in _pieces(text, platform):
                spelled = _spelled(piece, self._profile_urls.get(platform, ""), layout.ids.get(column, ""))
                yield Cell(row.line, spelled, platform, metadata, column=column, word=bare_word(piece))


def _with_entries(rows: Iterable[Row]) -> Iterator[list[Row]]:
    group: list[Row] = []
    for row in rows:
        if group and not row.continues:
            yield group
            group = []
        group.append(row)
    if group:
        yield group


def _value(row: Row, column: int | None) -> str:
    return row.values[column].strip() if column is not None and column < len(row.values) else ""


def _metadata(row: Row, kept: dict[int, str]) -> dict[str, str]:
    return {name: value for column, name in kept.items() if (value := _value(row, column))} if kept else {}


def _has_content(row: Row) -> bool:
    return (row.has_entries or bool(row.links) or any(map(str.strip, row.values))) and not row.values[0].startswith(
        "# "
    )


def _bare(url: str) -> str:
    return re.sub(r"^https?://|^www\.|(?<=/)www\.", "", trimmed(url).lower()).rstrip("/")


def _pieces(text: str, platform: str) -> list[str]:
    """A cell may list several seeds, or give a handle in the middle of a page's title."""
    if " " not in text and "\n" not in text:
        return [text]
    words = re.split(r"[,;|]?\s+(?:[/|]\s+)?", text)
    if all(ADDRESS.fullmatch(word) or re.fullmatch(r"@\S+", word) for word in words):
        return words
    handles = re.findall(r"\((@[\w.@-]+)\)", text)
    return handles if platform and handles else [text]


def _spelled(text: str, profile_url: str, id_kind: str) -> str:
    if id_kind and text.isdecimal():
        return f"{'post' if id_kind == 'post' else 'id'}:{text}"
    name = trimmed(text).removeprefix("@")
    if profile_url and re.fullmatch(r"[\w.-]+", name) and not re.search(r"^www\.|\.com$", name):
        return profile_url.format(name)
    return text
