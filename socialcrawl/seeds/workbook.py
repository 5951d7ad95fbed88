"""The rows of an xlsx workbook, with their hyperlinks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import openpyxl

from socialcrawl.seeds.cell import Row
from socialcrawl.util.errors import InputError

MAX_UNPACKED = 200 << 20
_HYPERLINK = re.compile(r'(?i)=\s*HYPERLINK\(\s*"([^"]+)"\s*[,;)]')


def sheets(file: str, source: IO[bytes]) -> Iterator[tuple[str, Iterator[Row]]]:
    data = io.BytesIO(source.read(MAX_UNPACKED))
    try:
        if sum(member.file_size for member in zipfile.ZipFile(data).infolist()) > MAX_UNPACKED:
            raise InputError(f"{file}: it unpacks to more than {MAX_UNPACKED >> 20} MB; save it as CSV")
        with warnings.catch_warnings(action="ignore"):
            written = openpyxl.load_workbook(data)
            # The rest of the sheet's grid may be a million empty rows.
            filled = {sheet.title: sorted(sheet._cells.items()) for sheet in written.worksheets}
            filled = {title: cells for title, cells in filled.items() if cells}
            formulas = any(cell.data_type == "f" for cells in filled.values() for _, cell in cells)
            computed = openpyxl.load_workbook(data, data_only=True) if formulas else written
    except InputError:
        raise
    except Exception as error:  # openpyxl has no one type for a broken file
        raise InputError(f"{file}: not an xlsx workbook: {error}") from None
    for title, cells in filled.items():
        yield title if len(filled) > 1 else "", _rows(cells, computed[title])


def _rows(cells: list[tuple[tuple[int, int], Any]], computed: Any) -> Iterator[Row]:
    row = Row(0, [])
    for (line, column), cell in cells:
        value, link = cell.value, cell.hyperlink and cell.hyperlink.target
        if link and cell.hyperlink.location:
            link += f"#{cell.hyperlink.location}"
        if cell.data_type == "f":
            formula = _HYPERLINK.match(str(value))
            value, link = computed.cell(line, column).value, formula[1] if formula else link
        if value is None and not link:
            continue
        if line != row.line:
            yield row
            row = Row(line, [])
        row.values += [""] * (column - 1 - len(row.values))
        if link and link.lower().startswith("http"):
            row.links[len(row.values)] = link
        row.values.append(_text(value))
    yield row


def _text(value: Any) -> str:
    if isinstance(value, int | float) and abs(value) >= 1e15:  # a sheet keeps only 15 digits of a number
        return f"{value:.4E}"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)
