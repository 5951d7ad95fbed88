"""CDXJ in pywb's form, sorted by raw bytes."""

import heapq
import json
from collections.abc import Iterable
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path

from socialcrawl.schema.entry import Location
from socialcrawl.util import urls
from socialcrawl.util.batches import batched
from socialcrawl.util.files import replacing

COMPACTED = "index.cdxj"
_MAX_OPEN = 200
_quoted = json.encoder.encode_basestring_ascii


def index_line(url: str, date: str, mime: str, status: int | None, digest: str, place: Location, length: int) -> str:
    stamp = date[:4] + date[5:7] + date[8:10] + date[11:13] + date[14:16] + date[17:19]
    middle = (f'"mime": {_quoted(mime)}, ' if mime else "") + (f'"status": "{status}", ' if status else "")
    return (
        f'{urls.index_key(url)} {stamp} {{"url": {_quoted(url)}, {middle}"digest": "{digest}", '
        f'"length": "{length}", "offset": "{place.offset}", "filename": {_quoted(place.file)}}}\n'
    )


def resource_line(url: str, date: str, content_type: str, digest: str, place: Location, length: int) -> str:
    return index_line(url, date, content_type.partition(";")[0], None, digest, place, length)


def index_name(warc: str) -> str:
    return warc.removesuffix(".warc.gz") + ".cdxj"


def publish(indexes: Path, warc: str, lines: Iterable[bytes]) -> None:
    with replacing(indexes / index_name(warc)) as out:
        out.writelines(sorted(set(lines)))


def compact(indexes: Path, warcs: Iterable[str]) -> None:
    """Fold the indexes of these WARCs into the collection's one. Safe to repeat after a crash."""
    whole = indexes / COMPACTED
    parts = [path for warc in warcs if (path := indexes / index_name(warc)).exists()]
    for batch in batched(parts, _MAX_OPEN):
        with ExitStack() as stack, replacing(whole) as out:
            sources = [stack.enter_context(path.open("rb")) for path in (whole, *batch) if path.exists()]
            out.writelines(line for line, _ in groupby(heapq.merge(*sources)))
        for path in batch:
            path.unlink()
