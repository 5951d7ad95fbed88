"""Runs one harvest's journal and captures through the intake again."""

import heapq
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

import msgspec

from socialcrawl.catalog.intake import Intake
from socialcrawl.catalog.stream import add_gap, stream_entry
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.plugin_set import for_reading
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config import registry
from socialcrawl.config.plugins import Plugins
from socialcrawl.config.registry import PluginInfo
from socialcrawl.harvest.planning import Planner
from socialcrawl.harvest.recovery import Reviver
from socialcrawl.harvest.session import Session
from socialcrawl.harvest.streams.checkpoint import Fill, carry
from socialcrawl.plugin.model import Ref
from socialcrawl.schema import tables
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.entry import Entry, Gap, Location, Outcome
from socialcrawl.schema.journal import journal_lines
from socialcrawl.schema.tables import Harvest, PendingLines, Seed, StreamState, WarcFile
from socialcrawl.schema.target import ApiTarget, CallTarget, Job, RobotsTarget
from socialcrawl.store import Store
from socialcrawl.store.base import by_size
from socialcrawl.store.changes import journal_file, log_file
from socialcrawl.util import times
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.reader import StoredCapture, read_captures
from socialcrawl.warc.record_check import harvest_record

_LOST = Gap("lost", "the WARC that held it was lost")


@dataclass
class Progress:
    """What one harvest's replay hands on to the next."""

    losses: Losses
    last: Harvest | None = None
    shortfall: int = 0  # posts that the records count, less those that were found
    previous: dict[str, str] = field(default_factory=dict)  # by harvest, the one before it in its store
    new_posts: dict[str, int] = field(default_factory=dict)  # by harvest, less those that another has counted too
    lost_calls: set[str] = field(default_factory=set)  # keys of entries
    lost_pages: dict[str, Location] = field(default_factory=dict)  # revisits whose original is lost, by entry

    def count(self, recorded: Harvest, found: Harvest) -> None:
        """Harvests that ran side by side on different stores, and were gathered, may both count a post as new."""
        if not recorded.mended:  # format 1 has only this count
            self.shortfall += recorded.posts - found.posts
            return
        short, beside, id = recorded.first_seen - found.first_seen, set(self.new_posts), recorded.id
        while id := self.previous.get(id, ""):
            beside.discard(id)
        for id in sorted(beside):
            twice = min(max(short, 0), self.new_posts[id])
            self.new_posts[id] -= twice
            short -= twice
        self.new_posts[recorded.id] = recorded.first_seen
        self.shortfall += short


class Replay:
    """One harvest."""

    def __init__(
        self,
        collection: Collection,
        store: Store,
        id: str,
        plugins: Plugins,
        say: Callable[[str], None],
        progress: Progress,
    ) -> None:
        self._progress = progress
        # Harvests that ran before a loss was accepted took what was lost for held, and so did not make up for it.
        standing = progress.losses.warcs
        self._lacks = any(
            warc.name in standing and warc.harvest <= id <= loss.after
            for loss in progress.losses.all
            for warc in loss.warcs
        )
        self._record = harvest_record(collection.root, id)
        self._plugins = plugins
        self._collection = collection
        self._store = store
        self._id = id
        self._session = Session(collection, store, plugins, id, say, replaying=True)
        self._reviver = Reviver(self._session)
        self._spent = 0

    def run(self, files: list[WarcFile], spent: int, following: str | None) -> None:
        """`spent` is the old store's count, which takes in calls that were cut off. `following` is the next harvest."""
        collection = self._collection
        lines = journal_lines(collection.root / journal_file(self._id))
        events = sorted((event for _, event in lines if event), key=lambda event: event["at"])
        captures = [read_captures(collection.warcs.path(file.name), spool=collection.state) for file in files]
        with closing(self._session):
            if not (events or files or self._record or self._lacks) and self._forget():
                return
            if not events or next((e for e in events if e["event"] != "setting"), events[0])["event"] != "start":
                self._start(self._stand_in(), _start_of(self._id))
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
            self._finish(following)
            self._mark_losses()

    def _forget(self) -> bool:
        """Takes away the traces of a harvest that was cut off before it began. Gives whether that was all."""
        with suppress(OSError):
            (self._collection.harvests / self._id).rmdir()
        if (self._collection.harvests / self._id).exists():
            return False
        (self._collection.root / journal_file(self._id)).unlink(missing_ok=True)
        return True

    def _stand_in(self) -> Harvest:
        """For the start that its journal has lost."""
        if self._record:
            return msgspec.structs.replace(self._record.harvest, finished=None, closer="", spent=0, halted={})
        last = self._progress.last
        settings = (last.settings if last else {}) | self._collection.settings()
        return Harvest(self._id, _start_of(self._id), settings=settings, scope=last.scope if last else "")

    def _start(self, harvest: Harvest, at: float) -> None:
        opened = self._session.opened
        # What was withdrawn later did not steer this harvest.
        opened.withdrawals = Withdrawals(self._collection, as_of=at)
        opened.plugins = Plugins.known(
            self._collection.localised(harvest.settings), self._plugins_for(harvest), self._plugins.faults
        )
        before = self._store.get(tables.HARVESTS, self._id)
        # Counted anew, to be compared with its record.
        harvest.posts, harvest.first_seen = (before.posts, before.first_seen) if before else (0, 0)
        self._spent = max(self._spent, harvest.spent)
        self._store.transact(lambda: self._store.put(tables.HARVESTS, [harvest]))

    def _revive(self, stored: StoredCapture) -> tuple[Capture, bool]:
        job = stored.provenance.job
        if not job.is_web and not self._session.plugins.can_read(job.target.ref, job.is_segment):
            raise SocialcrawlError(
                f"{stored.place.file} holds replies of {job.target.platform} {job.target.ref.kind}, whose posts a rebuild would lose:"
                " install that plugin first. The store is as it was."
            )
        capture, readable = self._reviver.revive(stored)
        if stored.refers_to and self._progress.losses.warcs and not self._reviver.has_original(stored):
            self._lacks = True
            self._progress.lost_pages[job.target.key] = stored.place
        return capture, readable

    def _events(self, kind: str, events: Iterator[dict[str, Any]]) -> None:
        session = self._session
        if kind == "start":
            start = list(events)[-1]
            self._start(msgspec.convert(start["harvest"], Harvest), start["at"])
        elif kind == "planned":
            Planner(session).queue_work()
        elif kind == "steered":
            for event in events:
                Planner(session).queue_more(msgspec.convert(event["seeds"], list[Ref]), event["is_limit_changed"])
        elif kind == "patch":
            for event in events:
                Planner(session).queue_patch(msgspec.convert(event["seeds"], list[Seed] | None), event.get("keys", ()))
        else:
            for batch in batched(events, 500):
                session.commit(partial(_apply, batch, self._progress.losses))

    def _plugins_for(self, harvest: Harvest) -> list[PluginInfo]:
        """Those that it ran with. One that has since been removed and uninstalled is missed only if it read replies."""
        kept = [info for info in harvest.plugins if info.kind in registry.KEPT_KINDS]
        return for_reading(kept or self._plugins.used, [harvest])

    def _finish(self, following: str | None) -> None:
        store, progress = self._store, self._progress
        harvest = store.get(tables.HARVESTS, self._id)
        assert harvest is not None
        previous = (self._record.harvest if self._record else harvest).previous
        progress.previous[self._id] = previous or (progress.last.id if progress.last else "")
        if self._record:
            progress.count(self._record.harvest, harvest)
            harvest = self._record.harvest
        else:
            harvest.spent = max(harvest.spent, self._spent)
            harvest.finished = _start_of(following) if following else None
        if last := progress.last:
            harvest.spent_before = max(harvest.spent_before, last.spent_before + last.spent)
        while harvest.finished and self._session.commit(self._carry_over):
            pass
        lines = [] if harvest.finished else self._lines_for_closing()

        def save() -> None:
            store.put(tables.HARVESTS, [harvest])
            store.put(tables.LINES, lines)

        store.transact(save)
        progress.last = harvest

    def _lines_for_closing(self) -> list[PendingLines]:
        """It can be resumed, and will need its log and journal when it closes."""
        log, journal = log_file(self._id), journal_file(self._id)
        texts = {journal: [line.decode() for line, event in journal_lines(self._collection.root / journal) if event]}
        with suppress(FileNotFoundError), (self._collection.root / log).open(errors="replace") as text:
            texts[log] = [line for line in text if line.endswith("\n")]
        return [
            PendingLines(uuid.uuid4().hex, file, number, "".join(part))
            for file, lines in texts.items()
            for number, part in enumerate(by_size(lines))
        ]

    def _carry_over(self, intake: Intake) -> bool:
        """What still waits in a closed harvest was lost, found by a mended plugin, or needed no call.

        Gives if there was any.
        """
        changes, store = intake.changes, self._store
        queues = [queue for state in ("api", "ready") for queue in store.first(tables.QUEUES, "state", state, 100)]
        for queue in queues:
            for entry in changes.current(tables.ENTRIES, store.first(tables.ENTRIES, "queue", queue.name, 1000)):
                if not self._lacks or isinstance(entry.target, RobotsTarget):
                    intake.frontier.finish(entry, entry.status)
                    continue
                intake.frontier.leave(entry, _LOST)
                if isinstance(entry.target, ApiTarget):
                    self._progress.lost_calls.add(entry.target.key)
        return bool(queues)

    def _mark_losses(self) -> None:
        """Where a loss was accepted, reopen what later captures only seemed to complete."""
        progress = self._progress
        if not any(loss.warcs and loss.after == self._id for loss in progress.losses.all):
            return

        def mark(keys: Sequence[str], intake: Intake) -> None:
            for entry in filter(None, (intake.changes.get(tables.ENTRIES, key) for key in keys)):
                key = entry.target.key
                if entry.record and entry.record == progress.lost_pages.get(key):
                    entry.record, entry.captured = None, ""
                elif key not in progress.lost_calls:
                    continue
                intake.changes.put(tables.ENTRIES, entry)
                if not entry.queue and entry.outcome is Outcome.CAPTURED:
                    intake.frontier.leave(entry, _LOST)

        for batch in batched({*progress.lost_calls, *progress.lost_pages}, 1000):
            self._session.commit(partial(mark, batch))
        progress.lost_calls, progress.lost_pages = set(), {}


def _start_of(id: str) -> float:
    return times.seconds(times.from_digits(id))


def _moment(step: dict[str, Any] | StoredCapture) -> float:
    return float(step["at"]) if isinstance(step, dict) else step.provenance.written


def _take(commits: Sequence[Sequence[tuple[Capture, bool]]], intake: Intake) -> None:
    """In the same groups as the first time, so that the same way to each target wins."""
    for captures in commits:
        intake.expect([capture for capture, _ in captures])
        for capture, readable in captures:
            if readable and capture.job.role == "own" and not (capture.job.is_web or capture.job.is_segment):
                _queue_as_it_was(intake, capture.job)
            (intake.take if readable else intake.account_for)(capture)
        intake.admit()


def _queue_as_it_was(intake: Intake, job: Job) -> None:
    """A call that no journal line or capture leads to, such as a fill in an older journal, was waiting all the same."""
    frontier = intake.frontier
    for target in job.calls:
        if not (frontier.withdrawals.erased.has_target(target) or (entry := frontier.entry(target)).queue):
            frontier.enqueue(frontier.reopened(entry, target.window), target)


def _apply(events: Sequence[dict[str, Any]], losses: Losses, intake: Intake) -> None:
    changes, frontier = intake.changes, intake.frontier
    for event in events:
        match event["event"]:
            case "seeds":
                for seed in msgspec.convert(event["seeds"], list[Seed]):
                    changes.put(tables.SEEDS, seed.after(changes.get(tables.SEEDS, seed.ref), changes.harvest_id))
            case "outcome":
                noted = msgspec.convert(event["entry"], Entry, str_keys=True)
                entry = frontier.entry(noted.target)
                frontier.finish(entry, noted.status)
                # The journal's marks and record may stand for what a lost WARC held.
                noted.marks = entry.marks or (None if losses.warcs else noted.marks)
                if noted.record and noted.record.file in losses.warcs:
                    noted.record, noted.captured = entry.record, entry.captured
                changes.put(tables.ENTRIES, noted)
            case "connected" if "fills" in event:
                carry(msgspec.convert(event["seeds"], list[Ref]), msgspec.convert(event["fills"], list[Fill]), intake)
            case "unread":
                changes.edit_harvest().unread = event["connections"]
            case "stream":
                changes.put(tables.STREAMS, msgspec.convert(event["state"], StreamState))
            case "gap":
                stream = msgspec.convert(event["target"], CallTarget).ref
                add_gap(
                    frontier, stream_entry(frontier, stream.platform, stream.value), msgspec.convert(event["gap"], Gap)
                )
