"""CDXJ in pywb's form, sorted by raw bytes.

A collection's index is a few tiers, each with room for four times as much as the one before. New lines go into the
first, index.cdxj, and a full tier is folded into a later one. So a small harvest rewrites a small file.
"""

import heapq
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count, groupby
from pathlib import Path

from socialcrawl.schema.entry import Location
from socialcrawl.util import urls
from socialcrawl.util.batches import batched
from socialcrawl.util.files import replacing, sync_folder, write_json
from socialcrawl.util.sql import sorted_on_disk
from socialcrawl.warc.post_queries import index_fields, lookup_url

COMPACTED = "index.cdxj"
FIRST_TIER_BYTES = 1 << 20
_GROWTH = 4
_TIER = "index.tier{}.cdxj"
_NOTE = ".folding.json"
_MAX_OPEN = 200
_quoted = json.encoder.encode_basestring_ascii


def index_line(
    url: str, date: str, mime: str, status: int | None, digest: str, place: Location, length: int, posted: str = ""
) -> str:
    stamp = date[:4] + date[5:7] + date[8:10] + date[11:13] + date[14:16] + date[17:19]
    middle = (f'"mime": {_quoted(mime)}, ' if mime else "") + (f'"status": "{status}", ' if status else "")
    if posted:
        method, body = index_fields(posted)
        middle += f'"method": {_quoted(method)}, "requestBody": {_quoted(body)}, '
    return (
        f'{urls.index_key(lookup_url(url, posted))} {stamp} {{"url": {_quoted(url)}, {middle}"digest": "{digest}", '
        f'"length": "{length}", "offset": "{place.offset}", "filename": {_quoted(place.file)}}}\n'
    )


def resource_line(url: str, date: str, content_type: str, digest: str, place: Location, length: int) -> str:
    return index_line(url, date, content_type.partition(";")[0], None, digest, place, length)


def index_name(warc: str) -> str:
    return warc.removesuffix(".warc.gz") + ".cdxj"


def warc_name(index: Path) -> str:
    return f"{index.stem}.warc.gz"


def publish(indexes: Path, warc: str, lines: Iterable[bytes]) -> None:
    with replacing(indexes / index_name(warc)) as out:
        out.writelines(sorted_on_disk(lines))


def compact(indexes: Path, warcs: Iterable[str]) -> None:
    """Fold the indexes of these WARCs into the collection's tiers. Safe to repeat after a crash."""
    _finish_fold(indexes)
    _add(indexes, [])  # an index that is one large file becomes a tier by a rename, before it can be rewritten
    _add(indexes, _parts(indexes, warcs))


def fold_all(indexes: Path, warcs: Iterable[str]) -> None:
    """Fold the indexes of these WARCs, and every tier, into index.cdxj. Safe to repeat after a crash."""
    _finish_fold(indexes)
    _fold(indexes / COMPACTED, [*later_tiers(indexes), *_parts(indexes, warcs)])


def replace_all(indexes: Path, whole: Path, warcs: Iterable[str]) -> None:
    """Put a copy of `whole`, if it exists, in the place of every tier and of the indexes of these WARCs."""
    first, stale = indexes / COMPACTED, [*later_tiers(indexes), *_parts(indexes, warcs)]
    with _retiring(stale, first):
        if whole.exists():
            with replacing(first) as out:
                shutil.copyfile(whole, out.name)
        else:
            first.unlink(missing_ok=True)


def later_tiers(indexes: Path) -> list[Path]:
    """The files that lines of index.cdxj move on to."""
    return sorted(indexes.glob(_TIER.format("[0-9]*")))


def _parts(indexes: Path, warcs: Iterable[str]) -> list[Path]:
    return [path for warc in warcs if (path := indexes / index_name(warc)).exists()]


def _add(indexes: Path, parts: list[Path]) -> None:
    """Fold these into the first tier that has room for them and for all the tiers before it."""
    sources, size = list(parts), sum(path.stat().st_size for path in parts)
    for level in count():
        tier = indexes / (_TIER.format(level) if level else COMPACTED)
        size += tier.stat().st_size if tier.exists() else 0
        if size <= FIRST_TIER_BYTES * _GROWTH**level:
            _fold(tier, sources)
            return
        if tier.exists():
            sources.append(tier)


def _fold(target: Path, sources: list[Path]) -> None:
    if len(sources) == 1 and not target.exists():
        sources[0].rename(target)
        sync_folder(target.parent)
    elif sources:
        with _retiring(sources, target):
            for batch in batched(sources, _MAX_OPEN):
                with ExitStack() as stack, replacing(target) as out:
                    files = [stack.enter_context(path.open("rb")) for path in (target, *batch) if path.exists()]
                    out.writelines(line for line, _ in groupby(heapq.merge(*files)))


@contextmanager
def _retiring(sources: list[Path], target: Path) -> Iterator[None]:
    """Remove `sources` once `target` is written.

    Until then their lines may stand in two files, and only a fold into the same target makes them one again. So a note
    says which that is.
    """
    note = target.with_name(_NOTE)
    write_json(note, [path.name for path in (target, *sources)])
    yield
    for path in sources:
        path.unlink()
    sync_folder(target.parent)
    note.unlink()


def _finish_fold(indexes: Path) -> None:
    if (note := indexes / _NOTE).exists():
        target, *sources = (indexes / Path(name).name for name in json.loads(note.read_bytes()))
        _fold(target, [path for path in sources if path.exists()])
        note.unlink(missing_ok=True)
