"""A harvest's metadata WARC, as NetarchiveSuite writes one for each job."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from socialcrawl import __version__
from socialcrawl.harvest.session import Session
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import CHUNK, Body
from socialcrawl.schema.tables import FILES, SEEDS
from socialcrawl.store.changes import journal_file, log_file
from socialcrawl.util import times
from socialcrawl.warc import records
from socialcrawl.warc.archive import Archive
from socialcrawl.warc.index import index_line
from socialcrawl.warc.names import series_of_file

SERIES = "metadata"


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK):
            yield chunk


def write_metadata_warc(session: Session, finished: float) -> None:
    store, collection, id = session.store, session.collection, session.harvest
    if any(series_of_file(file.name) == SERIES for file in store.scan(FILES, "harvest", id)):
        return
    folder = collection.harvests / id
    parts: dict[str, Iterable[bytes]] = {
        "setup/socialcrawl.toml": _chunks(collection.settings_file),
        "setup/plugins.json": [msgspec.json.encode(session.plugins.used)],
        "setup/seeds.txt": (f"{seed.ref}\n".encode() for seed in store.scan(SEEDS) if seed.active),
        "logs/crawl.log": _chunks(collection.root / log_file(id)),
        "logs/journal.jsonl": _chunks(collection.root / journal_file(id)),
        "reports/gaps.jsonl": _chunks(folder / "gaps.jsonl"),
        **{f"reports/{path.name}": _chunks(path) for path in sorted(folder.glob("reports/*.txt"))},
    }
    archive = Archive(collection, store, session.plugins.settings, id)
    try:
        file, date, lines = archive.file(SERIES), times.iso(finished), []
        for name, chunks in parts.items():
            body = Body(spool=collection.state)
            for chunk in chunks:
                body.write(chunk)
            url = f"metadata://socialcrawl/crawl/{name}?heritrixVersion=socialcrawl-{__version__}&harvestid={collection.name}&jobid={id}"
            place = Location(file.name, file.length)
            (length,) = file.append(records.resource(records.record_id(), date, url, "text/plain; charset=utf-8", body))
            lines.append(index_line(url, date, "text/plain", None, body.digest, place, length))
        archive.finish("".join(lines))
    finally:
        archive.abandon()
