"""Writes an export, with its statement, and logs it in records/."""

import errno
import json
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import open_collection
from socialcrawl.config import registry
from socialcrawl.config.guard import Faults, Guarded, constructed
from socialcrawl.export.selection import Selection
from socialcrawl.export.source import ExportSource
from socialcrawl.plugin.exporter import Exporter
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.files import replacing
from socialcrawl.util.terminal import printable, say

_NOT_ITS_FAULT = (SocialcrawlError, OSError)


def exporter_for(format: str) -> type[Exporter]:
    plugin = registry.named("exporter", format)
    if plugin is None:
        names = (plugin.info.name for plugin in registry.of_kinds("exporter"))
        raise InputError(f"unknown format {format}; choose from {', '.join(names)}")
    return cast(type[Exporter], plugin.load())


def _log(collection: Collection, output: str, statement: dict[str, Any]) -> None:
    try:
        collection.record("export", output=output, **statement)
    except OSError as error:
        if error.errno not in (errno.EROFS, errno.EACCES, errno.EPERM):
            raise
        say(
            f"Warning: {collection.root} is read-only, so this export is not on record, and `withdraw` will not name it"
        )


def export(
    collection: Path | str,
    format: str,
    output: Path | str | IO[bytes],
    selection: Selection | None = None,
    store: str | None = None,
) -> dict[str, Any]:
    """Gives the statement of filters, gaps and omissions. For a path it is also written to PATH.statement.json."""
    cls, faults = exporter_for(format), Faults()
    exporter: Guarded[Exporter] = Guarded(constructed(cls, "exporter", faults), format, "exporter", faults)
    path = Path(output) if isinstance(output, Path | str) else None
    with open_collection(collection, store) as opened:
        selector = ExportSource(opened, selection or Selection())

        def write(out: IO[bytes]) -> None:
            exporter.call("write", lambda plugin: plugin.write(selector, out), _NOT_ITS_FAULT)

        if cls.writes_folder:
            if path is None or path.exists() or opened.collection.root in path.resolve().parents:
                raise InputError(f"a {format} is a folder: name a new one, outside the collection, with -o")
            folder = path
            exporter.call("write_folder", lambda plugin: plugin.write_folder(selector, folder), _NOT_ITS_FAULT)
        elif path is None:
            write(cast(IO[bytes], output))
        elif path.is_dir() or opened.collection.owns(path):
            raise InputError(f"{path} is a folder or part of the collection; name a new file")
        else:
            is_device = path.exists() and not path.is_file()  # or a pipe
            with path.open("wb") if is_device else replacing(path) as out:
                write(out)
        statement = selector.statement(format)
        _log(opened.collection, printable(str(path.resolve())) if path else "-", statement)
    if path and path.is_file():
        path.with_name(path.name + ".statement.json").write_text(json.dumps(statement, indent=2) + "\n")
    return statement


def preview(collection: Path | str, format: str, selection: Selection, store: str | None) -> dict[str, Any]:
    """The statement of the posts that are selected. Nothing is written."""
    constructed(exporter_for(format), "exporter", Faults())
    with open_collection(collection, store) as opened:
        selector = ExportSource(opened, selection)
        deque(selector.posts(), 0)
        return selector.statement(format)


def posts(
    collection: Path | str, selection: Selection | None = None, store: str | None = None
) -> Iterator[dict[str, Any]]:
    """The rows of the jsonl format, one at a time."""
    with open_collection(collection, store) as opened:
        selector = ExportSource(opened, selection or Selection())
        try:
            yield from selector.rows()
        finally:
            _log(opened.collection, "Python", selector.statement("jsonl"))
