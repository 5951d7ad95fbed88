"""Writes an export, with its statement, and logs it in records/."""

import json
import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from socialcrawl.collection.opened import open_collection
from socialcrawl.export import rows
from socialcrawl.export.selection import Selection, Selector
from socialcrawl.util.errors import InputError
from socialcrawl.util.export_formats import FORMATS
from socialcrawl.util.files import replacing

__all__ = ["FORMATS", "export", "posts"]


def export(
    collection: Path | str,
    format: str,
    output: Path | str | IO[bytes],
    selection: Selection | None = None,
    store: str | None = None,
) -> dict[str, Any]:
    """Gives the statement of filters, gaps and omissions. For a path it is also written to PATH.statement.json."""
    if format not in FORMATS:
        raise InputError(f"unknown format {format}; choose from {', '.join(FORMATS)}")
    write = pkgutil.resolve_name(f"socialcrawl.export.{FORMATS[format]}")
    path = Path(output) if isinstance(output, Path | str) else None
    with open_collection(collection, store) as opened:
        selector = Selector(opened, selection or Selection())
        if format == "bag":
            if path is None:
                raise InputError("a bag is a folder: name it with -o")
            write(selector, path)
        elif path is None:
            write(selector, output)
        elif path.is_dir() or opened.collection.owns(path):
            raise InputError(f"{path} is a folder or part of the collection; name a new file")
        elif path.exists() and not path.is_file():  # a pipe or a device
            with path.open("wb") as out:
                write(selector, out)
        else:
            with replacing(path) as out:
                write(selector, out)
        statement = selector.statement(format)
        opened.collection.record("export", output=str(path.resolve()) if path else "-", **statement)
    if path and path.is_file():
        path.with_name(path.name + ".statement.json").write_text(json.dumps(statement, indent=2) + "\n")
    return statement


def posts(
    collection: Path | str, selection: Selection | None = None, store: str | None = None
) -> Iterator[dict[str, Any]]:
    """The rows of the jsonl format, one at a time."""
    with open_collection(collection, store) as opened:
        selector = Selector(opened, selection or Selection())
        try:
            yield from rows.dicts(selector)
        finally:
            opened.collection.record("export", output="Python", **selector.statement("jsonl"))
