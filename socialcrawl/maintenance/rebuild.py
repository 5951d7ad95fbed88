"""Makes the store and the indexes anew, by running the WARCs and the journals through the intake again."""

import heapq
import shutil
import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec
from warcio.archiveiterator import ArchiveIterator

from socialcrawl.catalog.intake import Intake
from socialcrawl.catalog.stream import add_gap, stream_entry
from socialcrawl.collection.access import write_rules
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.plugin_set import for_reading, plugins_of
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config import registry
from socialcrawl.config.guard import Faults
from socialcrawl.config.plugins import Plugins
from socialcrawl.config.registry import PluginInfo
from socialcrawl.harvest.planning import Planner
from socialcrawl.harvest.recovery import Reviver, cut_torn_tail
from socialcrawl.harvest.session import Session
from socialcrawl.reports.summary import Summary
from socialcrawl.schema import tables
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.entry import Entry, Gap, Location
from socialcrawl.schema.journal import read_journal
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import Harvest, Original, PendingLines, Seed, StreamState, View, WarcFile
from socialcrawl.schema.target import CallTarget
from socialcrawl.store import SQLITE, Store, open_store
from socialcrawl.store.changes import journal_file, log_file
from socialcrawl.store.old_store import OldStore
from socialcrawl.util import times
from socialcrawl.util.batches import batched
from socialcrawl.util.diagnostics import log_to
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import replacing, sha256_of
from socialcrawl.views.refresh import refresh_views
from socialcrawl.warc import index
from socialcrawl.warc.names import series_of_file
from socialcrawl.warc.reader import StoredCapture, harvest_of, read_captures
from socialcrawl.warc.verify import recorded_checksums
from socialcrawl.warc.writer import OPEN


def rebuild(collection: Collection, say: Callable[[str], None], force: bool = False) -> tuple[int, list[str]]:
    """Gives the number of posts, and what plugins did wrong. The old store is set aside only once the new one is whole."""
    log_to(collection.diagnostic_log)
    plugins = Plugins({}, used=plugins_of(collection, None))
    with collection.locked("rebuild"), tempfile.TemporaryDirectory(dir=collection.state) as draft:
        for path in collection.archive.glob(f"*{OPEN}"):
            cut_torn_tail(path)
        checksums = recorded_checksums(collection.root)
        files: dict[str, list[WarcFile]] = defaultdict(list)
        for path in sorted(collection.archive.glob("*.warc.gz")):
            file = WarcFile(path.name, harvest_of(path), path.stat().st_size, sha256_of(path))
            if checksums.pop(path.name, "") not in ("", file.sha256):
                raise SocialcrawlError(f"{path} is not as it was written; `socialcrawl verify` says where")
            files[file.harvest].append(file)
        if checksums:
            raise SocialcrawlError(f"{min(checksums)}: the records list it, but it is not in {collection.archive}")
        old = OldStore(collection.state / SQLITE)
        with open_store(Path(draft)) as store:
            for id in sorted(path.stem for path in collection.records.glob("journal/*.jsonl")):
                say(f"Reading harvest {id}")
                _Replay(collection, store, id, plugins, say).run(files[id], old.spent(id))
            if not force:
                _refuse_loss(old, store, plugins.faults)
            everything = sorted((file for group in files.values() for file in group), key=lambda file: file.name)
            _restore_indexes(collection, store, everything)
            refresh_views(OpenCollection(collection, store), store.scan(tables.POSTS), times.digits17(time.time()))
            posts = sum(not held.context for held in store.scan(tables.POSTS))
        write_rules(collection, Withdrawals(collection).blocked)
        for suffix in ("-wal", "-shm", ""):
            if (path := collection.state / (SQLITE + suffix)).exists():
                path.replace(collection.state / f"before-rebuild.sqlite{suffix}")
        shutil.move(Path(draft) / SQLITE, collection.state / SQLITE)
    return posts, list(plugins.faults.first.values())


def _refuse_loss(old: OldStore, store: Store, faults: Faults) -> None:
    lost: list[PostKey] = []
    for batch in batched(old.post_keys(), 1000):
        lost += set(batch) - {held.key for held in store.get_many(tables.POSTS, batch)}
    if lost:
        causes = "".join(f"\n{fault}" for fault in faults.first.values())
        raise SocialcrawlError(
            f"the rebuild would lose {len(lost):,} posts, such as {min(map(str, lost))}. The store is as it was;"
            f" --force rebuilds all the same.{causes}"
        )


class _Replay:
    """One harvest."""

    def __init__(
        self, collection: Collection, store: Store, id: str, plugins: Plugins, say: Callable[[str], None]
    ) -> None:
        self._plugins = plugins
        self._collection = collection
        self._store = store
        self._id = id
        self._session = Session(collection, store, plugins, id, say, replaying=True)
        self._reviver = Reviver(self._session)
        self._spent = 0

    def run(self, files: list[WarcFile], spent: int) -> None:
        """`spent` is the old store's count, which takes in calls that were cut off."""
        collection = self._collection
        events = sorted(read_journal(collection.root / journal_file(self._id)), key=lambda event: event["at"])
        captures = [
            read_captures(collection.archive / file.name, spool=collection.state)
            for file in files
            if series_of_file(file.name) in ("api", "web")
        ]
        with closing(self._session):
            if not events:  # it was cut off before it began
                return
            timeline: Iterator[Any] = heapq.merge(events, *captures, key=_moment)
            for is_event, run in groupby(timeline, lambda step: isinstance(step, dict)):
                if is_event:
                    for kind, same in groupby(run, lambda event: event["event"]):
                        self._events(kind, same)
                else:
                    commits = (list(same) for _, same in groupby(run, lambda stored: stored.provenance.commit))
                    for batch in batched(commits, 10):
                        self._spent += sum(stored.provenance.cost for commit in batch for stored in commit)
                        self._session.commit(partial(_take, [[*map(self._revive, commit)] for commit in batch]))
            self._spent = max(self._spent, spent)
            self._finish()

    def _revive(self, stored: StoredCapture) -> tuple[Capture, bool]:
        job = stored.provenance.job
        if not job.is_web and not self._session.plugins.can_read(job.target.ref, job.is_segment):
            raise SocialcrawlError(
                f"{stored.place.file} holds replies of {job.target.platform} {job.target.ref.kind}, whose posts a rebuild would lose:"
                " install that plugin first. The store is as it was."
            )
        return self._reviver.revive(stored)

    def _events(self, kind: str, events: Iterator[dict[str, Any]]) -> None:
        session = self._session
        if kind == "start":
            start = list(events)[-1]
            harvest = msgspec.convert(start["harvest"], Harvest)
            # What was withdrawn later did not steer this harvest.
            session.opened.withdrawals = Withdrawals(self._collection, as_of=start["at"])
            session.opened.plugins = Plugins.known(
                self._collection.localised(harvest.settings), self._plugins_for(harvest), self._plugins.faults
            )
            self._store.transact(lambda: self._store.put(tables.HARVESTS, [harvest]))
        elif kind == "planned":
            Planner(session).queue_work()
        elif kind == "patch":
            for event in events:
                Planner(session).queue_patch(msgspec.convert(event["seeds"], list[Seed] | None))
        else:
            for batch in batched(events, 500):
                session.commit(partial(_apply, batch))

    def _plugins_for(self, harvest: Harvest) -> list[PluginInfo]:
        """Those that it ran with. One that has since been removed and uninstalled is missed only if it read replies."""
        kept = [info for info in harvest.plugins if info.kind in registry.KEPT_KINDS]
        return for_reading(kept or self._plugins.used, [harvest])

    def _finish(self) -> None:
        store, record = self._store, self._collection.harvest_record(self._id)
        harvest = store.get(tables.HARVESTS, self._id)
        assert harvest is not None
        lines = []
        if record.exists():
            harvest = msgspec.json.decode(record.read_bytes(), type=Summary).harvest
            while self._session.commit(_carry_over):
                pass
        else:  # it can be resumed, and will need its log and journal when it closes
            harvest.spent = max(harvest.spent, self._spent)
            for file in (log_file(self._id), journal_file(self._id)):
                if (path := self._collection.root / file).exists():
                    with path.open(errors="replace") as text:
                        whole = (line for line in text if line.endswith("\n"))
                        lines += [
                            PendingLines(uuid.uuid4().hex, file, n, "".join(part))
                            for n, part in enumerate(batched(whole, 1000))
                        ]

        def save() -> None:
            store.put(tables.HARVESTS, [harvest])
            store.put(tables.LINES, lines)

        store.transact(save)


def _moment(step: dict[str, Any] | StoredCapture) -> float:
    return float(step["at"]) if isinstance(step, dict) else step.provenance.written


def _take(commits: Sequence[Sequence[tuple[Capture, bool]]], intake: Intake) -> None:
    """In the same groups as the first time, so that the same way to each target wins."""
    for captures in commits:
        intake.expect([capture for capture, _ in captures])
        for capture, readable in captures:
            (intake.take if readable else intake.account_for)(capture)
        intake.admit()


def _apply(events: Sequence[dict[str, Any]], intake: Intake) -> None:
    changes, frontier = intake.changes, intake.frontier
    for event in events:
        match event["event"]:
            case "seeds":
                for seed in msgspec.convert(event["seeds"], list[Seed]):
                    changes.put(tables.SEEDS, seed)
            case "outcome":
                noted = msgspec.convert(event["entry"], Entry, str_keys=True)
                entry = frontier.entry(noted.target)
                frontier.finish(entry, noted.status)
                noted.marks = entry.marks or noted.marks
                changes.put(tables.ENTRIES, noted)
            case "stream":
                changes.put(tables.STREAMS, msgspec.convert(event["state"], StreamState))
            case "gap":
                stream = msgspec.convert(event["target"], CallTarget).ref
                add_gap(
                    frontier, stream_entry(frontier, stream.platform, stream.value), msgspec.convert(event["gap"], Gap)
                )


def _carry_over(intake: Intake) -> bool:
    """What still waits in a closed harvest was found by a mended plugin, or needed no call. Gives if there was any."""
    changes = intake.changes
    queues = [queue for state in ("api", "ready") for queue in changes.store.first(tables.QUEUES, "state", state, 100)]
    for queue in queues:
        for entry in changes.current(tables.ENTRIES, changes.store.first(tables.ENTRIES, "queue", queue.name, 1000)):
            intake.frontier.finish(entry, entry.status)
    return bool(queues)


def _restore_indexes(collection: Collection, store: Store, files: list[WarcFile]) -> None:
    def own_lines(file: WarcFile) -> Iterator[bytes]:
        if series_of_file(file.name) in ("views", "metadata"):
            yield from _derived_lines(collection, store, file.name)
        chunks = list(store.scan(tables.LINES, "file", file.name))
        yield from (line for chunk in chunks for line in chunk.text.encode().splitlines(keepends=True))
        store.delete(tables.LINES, [chunk.key for chunk in chunks])

    with tempfile.TemporaryDirectory(dir=collection.state) as folder:
        for file in files:
            store.transact(partial(index.publish, Path(folder), file.name, own_lines(file)))
        store.transact(lambda: store.put(tables.FILES, files))
        index.compact(Path(folder), [file.name for file in files])
        if files:
            with replacing(collection.indexes / index.COMPACTED) as out:
                shutil.copyfile(Path(folder) / index.COMPACTED, out.name)
    for file in files:
        (collection.indexes / index.index_name(file.name)).unlink(missing_ok=True)


def _derived_lines(collection: Collection, store: Store, name: str) -> Iterator[bytes]:
    """The index lines of views or of a metadata WARC. Views are also noted, so that they are not written again."""
    with (collection.archive / name).open("rb") as file:
        records = ArchiveIterator(file, no_record_parse=True)
        for record in records:
            if record.rec_type == "warcinfo":
                continue
            url, date, digest, id = (
                record.rec_headers[f"WARC-{field}"] for field in ("Target-URI", "Date", "Payload-Digest", "Record-ID")
            )
            place, revisit = Location(name, records.get_record_offset()), record.rec_type == "revisit"
            mime = "warc/revisit" if revisit else record.content_type.partition(";")[0]
            yield index.index_line(url, date, mime, None, digest, place, records.get_record_length()).encode()
            if revisit and (view := store.get(tables.VIEWS, record.rec_headers["WARC-Refers-To-Target-URI"].lower())):
                view.aliases = [*view.aliases, url]
                store.put(tables.VIEWS, [view])
            elif not revisit and series_of_file(name) == "views":
                store.put(tables.VIEWS, [View(url, original=Original(digest, url, date, id, place))])
