"""Opens a seed list, whatever it was saved as."""

import csv
import gzip
import io
import os
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from socialcrawl.seeds.cell import Cell, Row
from socialcrawl.seeds.decoding import MAX_JSON, decoded_lines
from socialcrawl.seeds.json_list import json_cells
from socialcrawl.seeds.own_list import OwnList, is_own_list
from socialcrawl.seeds.table import TableReader
from socialcrawl.seeds.text import text_cells
from socialcrawl.seeds.unread_formats import refuse_by_bytes, refuse_by_lines
from socialcrawl.util.errors import InputError

STDIN = "-"
_SAMPLE = 200
_MOST_LINES = 50  # of one row
_FILE_ENDINGS = (
    ".doc",
    ".docx",
    ".lst",
    ".odt",
    ".pdf",
    ".rtf",
    ".txt",
    ".csv",
    ".tsv",
    ".xlsx",
    ".json",
    ".jsonl",
    ".gz",
)


def is_file_name(text: str) -> bool:
    """A mistyped name of a file must not be crawled as a host."""
    if "://" in text:
        return False
    return text == STDIN or text.lower().endswith(_FILE_ENDINGS) or text.startswith(("/", ".")) or os.path.isfile(text)


def cells(file: str, tables: TableReader, codec: str) -> Iterator[Cell]:
    try:
        if is_own_list(file):
            yield from tables.own_cells(OwnList.read(Path(file)))
            return
        with ExitStack() as stack:
            source: Any = sys.stdin.buffer if file == STDIN else stack.enter_context(open(file, "rb"))
            if source.peek(2).startswith(b"\x1f\x8b"):
                source = stack.enter_context(gzip.open(source))
            yield from _read(file, source, tables, codec)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{file}: {getattr(error, 'strerror', None) or error}") from None


def _read(file: str, source: Any, tables: TableReader, codec: str) -> Iterator[Cell]:
    start = source.peek(16)
    if start.startswith(b"PK\x03\x04"):
        from socialcrawl.seeds.workbook import sheets

        for name, rows in sheets(file, source):
            yield from tables.cells(rows, name)
        return
    suffix = file.lower().removesuffix(".gz").rpartition(".")[2]
    refuse_by_bytes(file, suffix, start)
    lines = decoded_lines(file, source, codec)
    head = list(islice(lines, _SAMPLE))
    is_table = suffix in ("csv", "tsv", "tab")
    refuse_by_lines(file, head, is_table)
    if suffix in ("json", "jsonl", "ndjson") or re.match(r'\s*(\[\s*["{\]]|\{\s*")', "".join(head)):
        yield from json_cells(file, _joined(file, chain(head, lines)), tables)
        return
    delimiter = _delimiter(head)
    is_table = is_table or (delimiter == "\t" and _are_copied_rows(head))
    if is_table or (delimiter and tables.has_header(_sample_rows(file, head, delimiter))):
        yield from tables.cells(_csv_rows(file, chain(head, lines), delimiter or "\t"))
    else:
        yield from text_cells(chain(head, lines))


def _are_copied_rows(lines: list[str]) -> bool:
    """Most have a tab between two cells. In Heritrix's seed lists a tab leads only to a comment."""
    lines = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    return 2 * sum(bool(re.match(r"[^#]*?[^\s#] *\t\s*[^\s#]", line[:2000])) for line in lines) > len(lines)


def _joined(file: str, lines: Iterable[str]) -> str:
    text = io.StringIO()
    for line in lines:
        text.write(line)
        if text.tell() > MAX_JSON:
            raise InputError(f"{file}: more than {MAX_JSON >> 20} MB of JSON; save it as CSV or text")
    return text.getvalue()


def _delimiter(lines: list[str]) -> str:
    """The separator that cuts most lines into the same number of columns."""
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return declared[1]
    lines = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]

    def agreement(delimiter: str) -> tuple[int, int]:
        try:
            widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            return 0, 0
        several = widths.total() - widths[1]
        return (several, max(widths.values())) if 2 * several >= widths.total() > 0 else (0, 0)

    best = max("\t;,|", key=agreement)
    return best if agreement(best)[0] else ""


def _sample_rows(file: str, head: list[str], delimiter: str) -> Iterator[Row]:
    """The sample may end within a cell, or be no table at all."""
    with suppress(InputError):
        yield from _csv_rows(file, head, delimiter)


def _csv_rows(file: str, lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    raw: list[str] = []  # the lines of the row that is being read

    def noted(text: str) -> str:
        raw.append(text)
        if len(raw) > _MOST_LINES:
            raise csv.Error(f"a quote opens here and runs on for more than {_MOST_LINES} lines")
        return text

    line = 1
    try:
        for values in csv.reader(map(noted, lines), delimiter=delimiter, skipinitialspace=True):
            if len(raw) > 1 and _swallows_rows(raw, values, delimiter):
                raise csv.Error(f"a quote opens here and takes in the next {len(raw) - 1} lines; close or remove it")
            if not (line == 1 and values and values[0].startswith("sep=")):
                yield Row(line, values)
            line += len(raw)
            raw.clear()
    except csv.Error as error:
        raise InputError(f"{file}:{line}: {error}") from None


def _swallows_rows(raw: list[str], values: list[str], delimiter: str) -> bool:
    """A cell may hold several lines, but not by way of a stray quote or a ditto mark."""
    try:
        next(csv.reader(raw, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    inner = (text.split(delimiter) for value in values for text in value.splitlines()[1:])
    return any(
        len(cells) == len(values) > 1 and any(cell.startswith(("@", "http")) for cell in cells) for cells in inner
    )
