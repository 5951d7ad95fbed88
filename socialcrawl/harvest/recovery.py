"""After a crash: keeps the whole captures that were written but not committed, and cuts only a torn one."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from socialcrawl.catalog.edits import apply_edits
from socialcrawl.catalog.extract import extract
from socialcrawl.catalog.intake import Intake
from socialcrawl.harvest.long_lists import follow_ahead
from socialcrawl.harvest.session import Session
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import Body
from socialcrawl.schema.keys import payload_key
from socialcrawl.schema.tables import FILES, WarcFile
from socialcrawl.schema.target import PageTarget
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import sha256_of, sync_file
from socialcrawl.util.signs import try_lock
from socialcrawl.warc.archive import describe
from socialcrawl.warc.names import series_of_file
from socialcrawl.warc.reader import (
    StoredCapture,
    find_original,
    outlinks_in,
    read_captures,
    read_exchange,
    read_remains,
    whole_length,
)
from socialcrawl.warc.writer import OPEN, seal


def recover(session: Session) -> None:
    """Close every WARC of this collection's folder that no live process is writing."""
    archive = session.collection.archive
    for path in sorted(archive.glob(f"*.warc.gz{OPEN}")):
        try:
            with path.open("r+b") as file:
                if try_lock(file) and os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    _recover(session, path)
        except FileNotFoundError:
            continue
    for renamed in session.store.scan(FILES, "state", "open"):
        if (archive / renamed.name).exists():
            _seal(session, renamed, archive / renamed.name)


def _recover(session: Session, path: Path) -> None:
    name = path.name.removesuffix(OPEN)
    file = session.store.get(FILES, name) or WarcFile(name, session.harvest)
    if path.stat().st_size < file.length:
        raise SocialcrawlError(
            f"{path} is shorter than the {file.length:,} bytes that were synced: it was damaged."
            " Restore it from a copy, or run `socialcrawl rebuild --accept-loss`"
        )
    os.truncate(path, whole_length(path, file.length))
    reviver = Reviver(session)
    for batch in batched(read_captures(path, file.length, session.collection.state), 50):
        file.length = batch[-1].end
        revived = [reviver.revive(stored) for stored in batch]
        follow_ahead(session, (capture for capture, _ in revived))
        session.commit(partial(_take, file, revived))
    if not file.length:
        path.unlink()
        return
    with path.open("r+b") as out:
        out.truncate(file.length)
        sync_file(out)
    _seal(session, file, path)


def cut_torn_tail(path: Path) -> None:
    """Close an open WARC with no store to say how much of it was committed."""
    os.truncate(path, whole_length(path, 0))
    if series_of_file(path.name) in ("api", "web"):
        os.truncate(path, max((stored.end for stored in read_captures(path)), default=0))
    if path.stat().st_size:
        path.rename(path.with_suffix(""))
    else:
        path.unlink()


def _take(file: WarcFile, captures: Sequence[tuple[Capture, bool]], intake: Intake) -> None:
    for capture, readable in captures:
        entry = intake.frontier.entry(capture.job.target)
        if readable and (entry.queue or capture.job.is_resource or capture.job.role != "own"):
            intake.take(capture)
        else:
            intake.account_for(capture)
    intake.changes.put(FILES, file)


def _seal(session: Session, file: WarcFile, path: Path) -> None:
    sha256 = sha256_of(path)
    session.retry_until_writable(lambda: seal(session.collection, session.store, file, sha256))


class Reviver:
    """Turns stored captures back into what the intake takes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._recent: dict[str, Location] = {}  # originals that may not be committed yet

    def has_original(self, stored: StoredCapture) -> bool:
        return self._original_of(stored) is not None

    def _original_of(self, stored: StoredCapture) -> Location | None:
        series = series_of_file(stored.place.file)
        known = stored.provenance.original or self._recent.get(payload_key(series, stored.digest))
        return known or find_original(self._session.store, series, stored.digest, stored.original_url)

    def revive(self, stored: StoredCapture) -> tuple[Capture, bool]:
        """Also gives whether its payload could be read: a revisit's original may lie elsewhere."""
        session, exchange, job = self._session, stored.exchange, stored.provenance.job
        key = payload_key(series_of_file(stored.place.file), stored.digest)
        readable = True
        if stored.revisit:
            place = self._original_of(stored)
            try:
                if not place:
                    raise FileNotFoundError
                folder = session.collection.warcs.folder_of(place.file)
                exchange.body = read_exchange(folder, place, session.collection.state).body
                exchange.remains = read_remains(folder, place) if stored.provenance.original else []
            except FileNotFoundError:
                exchange.body, readable = Body.known_by(stored.digest), False
        elif not exchange.truncated:
            if len(self._recent) > 10_000:
                del self._recent[next(iter(self._recent))]
            self._recent[key] = stored.place
        notes = list(exchange.notes)
        if job.is_web or session.plugins.can_read(job.target.ref, job.is_segment):
            capture = extract(session.plugins, job, exchange)
        else:  # its plugin has been removed; the bytes are kept all the same
            capture, readable = Capture(job, exchange), False
        if not readable and isinstance(job.target, PageTarget):
            capture.links, readable = outlinks_in(stored.metadata), True
        capture.exchange.notes, capture.cost, capture.verdict = notes, stored.provenance.cost, stored.provenance.verdict
        describe(
            capture,
            stored.record_id,
            stored.date,
            stored.place,
            stored.length,
            stored.revisit,
            session.plugins.settings.warc,
        )
        capture.index_lines += stored.added
        apply_edits(capture, stored.provenance.edits)
        return capture, readable
