"""Archives the new entries and media files of one source."""

import sqlite3
import time
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from socialcrawl.catalog.extract import read_entry, segment_capture
from socialcrawl.harvest.committer import Committer
from socialcrawl.harvest.planning import Planner
from socialcrawl.maintenance.importing.media import UNWANTED, wanted_files
from socialcrawl.maintenance.importing.reading import Batch
from socialcrawl.maintenance.importing.sorting import NO_SUCH_POST, sort_out
from socialcrawl.maintenance.importing.sources import Source
from socialcrawl.maintenance.importing.tally import Tally
from socialcrawl.plugin.importer import Entry, Unread
from socialcrawl.plugin.model import Page, Ref
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.exchange import SEGMENT_HEADERS, Body, Exchange
from socialcrawl.schema.tables import SEEDS, Seed
from socialcrawl.schema.target import IMPORTED, CallTarget, Job, Target, Trail
from socialcrawl.util.batches import batched
from socialcrawl.util.terminal import printable

_NOTICES = 5000  # that are read together
_FILES_IN_A_COMMIT = 100
_BYTES_IN_A_COMMIT = 32 << 20


def by_platform(batch: Batch) -> Iterator[tuple[str, list[tuple[Entry, Page]]]]:
    for platform in dict.fromkeys(entry.platform for entry, _ in batch.entries):
        yield platform, [pair for pair in batch.entries if pair[0].platform == platform]


def urls_with_files(batch: Batch) -> Iterator[str]:
    return (url for entry, _ in batch.entries for url, _ in entry.files)


class Writer:
    def __init__(self, committer: Committer, tally: Tally, notices: "EarlyNotices | None") -> None:
        self._committer, self._session = committer, committer.session
        self._tally, self._source = tally, tally.source
        self._notices = notices
        self._damaged: set[str] = set()

    def write(self, batch: Batch) -> None:
        for platform, entries in by_platform(batch):
            self._session.learn_of_erased(platform, [page for _, page in entries])
            new = sort_out(self._session.store, self._session.current_withdrawals().erased, platform, entries)
            if new.entries:
                self._note_seeds([entry for entry, _ in new.entries if entry.seed])
                self._committer.take_now(self._segment(platform, new.entries))
            if self._notices:
                self._notices.keep(self._source, new.early)
            self._tally.left.update(new.left)
            self._tally.copies += new.copies
            self._tally.add_posts(new.posts, urls_with_files(batch))
        if self._tally.offered:
            self._write_files(batch)

    def finish(self) -> None:
        self._tally.left[UNWANTED] = len(self._tally.offered - self._tally.files - self._damaged)

    def _note_seeds(self, entries: list[Entry]) -> None:
        """They are inactive: an import must not make the next crawl spend money."""
        erased = self._session.current_withdrawals().erased
        for entry in (entry for entry in entries if entry.seed and erased.has_ref(entry.seed)):
            entry.seed = None
        refs = {entry.seed for entry in entries if entry.seed}
        if refs := refs - {seed.ref for seed in self._session.store.get_many(SEEDS, refs)}:
            Planner(self._session).add_seeds([Seed(ref, active=False) for ref in sorted(refs)])

    def _segment(self, platform: str, entries: list[tuple[Entry, Page]]) -> Capture:
        importer, body = self._source.importer, Body(b"\n".join([*(entry.data for entry, _ in entries), b""]))
        url = f"{IMPORTED}{importer}:{body.digest.removeprefix('sha1:')}"
        file = Ref(platform, "import", printable(self._source.path.resolve().name or self._source.subject))
        places = {seed: place for place, seed in enumerate(dict.fromkeys(entry.seed for entry, _ in entries))}
        targets: list[Target] = [CallTarget(file, Trail(seed or file, "I")) for seed in places]
        job = Job(targets, url, importer=importer)
        job.senders = [places[entry.seed] for entry, _ in entries] if len(places) > 1 else []
        exchange = Exchange(url, time.time(), status=200, headers=dict(SEGMENT_HEADERS), body=body)
        return segment_capture(job, exchange, [[page for entry, page in entries if entry.seed == s] for s in places])

    def _write_files(self, batch: Batch) -> None:
        folder, pending, size = self._source.folder, [], 0
        assert folder is not None
        for file in wanted_files(self._session.opened, batch.entries):
            try:
                pending.append(file.capture(folder, self._source.importer, self._session.collection.state))
            except ValueError as error:
                self._damaged.add(file.name)
                self._tally.add_gap(Unread(str(error), part=file.name))
                continue
            self._tally.files.add(file.name)
            size += pending[-1].exchange.body.size
            if len(pending) == _FILES_IN_A_COMMIT or size > _BYTES_IN_A_COMMIT:
                self._committer.take_now(*pending)
                pending, size = [], 0
        self._committer.take_now(*pending)


class EarlyNotices:
    """Notices of deletion for posts that were not held when they were read. They wait on disk for the import's end."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE notices (source INTEGER, platform TEXT, data BLOB)")
        self._sources: list[Source] = []

    def keep(self, source: Source, entries: list[Entry]) -> None:
        if entries and source not in self._sources[-1:]:
            self._sources.append(source)
        rows = ((len(self._sources) - 1, entry.platform, entry.data) for entry in entries)
        self._db.executemany("INSERT INTO notices VALUES (?, ?, ?)", rows)

    def apply(self, committer: Committer) -> int:
        """Gives how many now concern a post."""
        session, count = committer.session, 0
        for number, same in groupby(self._db.execute("SELECT * FROM notices"), itemgetter(0)):
            tally = Tally(source := self._sources[number], session.say)
            for rows in batched(same, _NOTICES):
                entries = [Entry(data, platform=platform) for _, platform, data in rows]
                pages = [read_entry(session.plugins, source.importer, entry.data) for entry in entries]
                Writer(committer, tally, None).write(Batch(list(zip(entries, pages, strict=True))))
                count += len(rows)
            count -= tally.left[NO_SUCH_POST]
        return count

    def close(self) -> None:
        self._db.close()
