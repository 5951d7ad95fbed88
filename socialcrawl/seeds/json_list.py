"""Reads JSON and JSON Lines as a table. A nested key is a column named by its path, such as social.handle."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from socialcrawl.seeds.cell import KEYS, Cell, Row
from socialcrawl.seeds.placeholders import list_cell
from socialcrawl.seeds.table import TableReader
from socialcrawl.util.errors import InputError

_DECODER = json.JSONDecoder(parse_float=str)
_BETWEEN = re.compile(r"[\s,]*")
_ARRAY = re.compile(r"\s*\[")
_WRAPPER = re.compile(r'\s*\{[^\[\]]*?"(?i:seeds|urls|accounts|data|items|rows|records)"\s*:\s*\[')
_SURROGATE = re.compile("[\ud800-\udfff]")


def json_cells(file: str, text: str, tables: TableReader) -> Iterator[Cell]:
    try:
        yield from _cells(text, tables)
    except json.JSONDecodeError as error:
        raise InputError(f"{file}:{error.lineno}: not JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{file}: not a seed list: it nests too deep, or holds a huge number") from None


def _cells(text: str, tables: TableReader) -> Iterator[Cell]:
    start, wrapped = _array_start(text, tables)
    columns: dict[str, int] = {}
    for _, item in _items(text, start, wrapped):
        if isinstance(item, dict):
            for fields in _records(item, "", tables.keeps):
                for path in fields:
                    columns.setdefault(path, len(columns))

    def rows() -> Iterator[Row]:
        yield Row(KEYS, list(columns))
        for line, item in _items(text, start, wrapped):
            if isinstance(item, dict):
                records = _records(item, "", tables.keeps)
                for number, fields in enumerate(records):
                    values = [_plain(fields[path]) if path in fields else "" for path in columns]
                    yield Row(line, values, has_entries=number == 0 and len(records) > 1, continues=number > 0)

    if columns:
        yield from tables.cells(rows())
    for line, item in _items(text, start, wrapped):
        if not isinstance(item, dict) and (value := _plain(item).strip()):
            yield list_cell(line, value)


def _array_start(text: str, tables: TableReader) -> tuple[int, bool]:
    """Where the items start, 0 for JSON Lines, and whether an object such as {"seeds": [...]} is around them."""
    if array := _ARRAY.match(text):
        return array.end(), False
    if wrapper := _WRAPPER.match(text[:10_000]):
        _, end = _DECODER.raw_decode(text, wrapper.end() - 1)
        try:
            around = _DECODER.decode(f"{text[: wrapper.end() - 1]}null{text[end:]}")
        except json.JSONDecodeError:
            return 0, False
        # With another list or a platform beside it, the array is not all that there is.
        fields, *lists = _records(around, "", lambda _: False)
        if not lists and not any(map(tables.names_platform, fields)):
            return wrapper.end(), True
    return 0, False


def _items(text: str, start: int, wrapped: bool) -> Iterator[tuple[int, Any]]:
    at, line, counted = start, 1, 0
    while (at := _BETWEEN.match(text, at).end()) < len(text) and not (start and text[at] == "]"):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, at), at
        item, at = _DECODER.raw_decode(text, at)
        yield line, item
    if start and at == len(text):
        raise json.JSONDecodeError("the array is never closed", text, at)
    if not wrapped and (rest := text[at + 1 :].lstrip()):
        raise json.JSONDecodeError("more follows the array", text, len(text) - len(rest))


def _records(value: Any, path: str, keeps: Callable[[str], bool]) -> list[dict[str, Any]]:
    """The value's own fields by path, then those of each entry of the lists in it."""
    if isinstance(value, list) and not keeps(path):
        return [{}, *(fields for entry in value for fields in _records(entry, path, keeps))]
    if not isinstance(value, dict):
        return [{path: value}]
    records: list[dict[str, Any]] = [{}]
    for key, inner in value.items():
        name = f"{path}.{key}" if path else key
        if isinstance(inner, dict | list):
            own, *entries = _records(inner, name, keeps)
            records[0] |= own
            records += entries
        else:
            records[0][name] = inner
    return records


def _plain(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(_plain, value))
    text = "" if value is None else str(value)
    # Half a character cannot be stored. Its stand-in is a control character, so no seed passes with it.
    return text if text.isascii() else _SURROGATE.sub("\x1a", text)
