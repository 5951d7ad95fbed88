"""A worker's store thread. Each cycle writes captures, syncs them, and commits them with the next leases."""

import time
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from socialcrawl.catalog.hashtags import queue_hashtags
from socialcrawl.catalog.intake import Intake
from socialcrawl.catalog.rechecks import queue_rechecks
from socialcrawl.catalog.redaction import redact_capture
from socialcrawl.catalog.web import judge_page
from socialcrawl.collection.erased import Erased
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier import money
from socialcrawl.frontier.api_scheduler import ApiScheduler
from socialcrawl.frontier.hosts import lease_hosts
from socialcrawl.harvest.handover import hand_over
from socialcrawl.harvest.long_lists import follow_ahead
from socialcrawl.harvest.post_counts import hand_in_counts, keep_counts
from socialcrawl.harvest.presence import free, retire
from socialcrawl.harvest.processing import run_processors
from socialcrawl.harvest.read_ahead import ALL_WORKERS, read_ahead
from socialcrawl.harvest.recovery import recover
from socialcrawl.harvest.session import Session
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.tables import FILES, QUEUES, WORKERS, WarcFile
from socialcrawl.schema.target import Job, Lease, PageTarget, Tier, WebTarget
from socialcrawl.store.changes import Changes
from socialcrawl.warc.archive import Archive
from socialcrawl.warc.external_originals import ExternalOriginals

MAX_LEASES = 6000
_NEW_LEASES = 400  # in one cycle, so that a cycle stays short
_HAND_OVER_EVERY = 2  # seconds
_API_CALLS = 64


@dataclass(slots=True)
class Done:
    capture: Capture
    lease: Lease
    not_before: float
    last: bool  # the lease ends with it
    weight: int  # bytes


@dataclass
class Cycle:
    """What a cycle tells the fetching side."""

    taken: int = 0  # of the captures handed in; the rest wait for the next WARC
    leases: list[Lease] = field(default_factory=list)
    lost: set[tuple[str, int]] = field(default_factory=set)
    wake: float = 0  # when a queue is next due
    drained: bool = False
    streaming: bool = False
    lookups: int = 0  # of account seeds, still to be made
    workers: int = 1
    tally: Counter[str] = field(default_factory=Counter)
    spent: int = 0
    waits: dict[str, float] = field(default_factory=dict)  # API queue: until when


class Committer:
    def __init__(self, session: Session, expected: int = 1, is_helper: bool = False) -> None:
        """`expected` workers are starting together; each leaves the others their share from the first cycle."""
        self.session = session
        self.archive = Archive(session.collection, session.store, session.plugins.settings, session.harvest)
        warc = session.plugins.settings.warc
        self._external = ExternalOriginals(warc, session.say) if warc.dedupe_against else None
        self._held: dict[str, int] = {}
        self._expected = expected
        self._is_helper = is_helper
        self._started = time.time()
        self._handed = self._closed = time.time()
        self._recorded: list[WarcFile] = []

    def cycle(
        self, done: Sequence[Done], requested: Sequence[WebTarget], leasing: bool, returned: Sequence[Lease] = ()
    ) -> Cycle:
        """The `returned` leases have jobs left, and none under way."""
        session = self.session
        done = done[: self.write([item.capture for item in done])]
        files = session.retry_until_writable(self.archive.sync)
        if dead := self._dead():
            recover(session)
        follow_ahead(session, (item.capture for item in done))
        cycle = session.commit(partial(self._commit, done, requested, files, dead, leasing, returned))
        session.in_doubt, self._recorded = False, files
        for worker in dead:
            session.presence.forget(worker)
        for item in done:
            if item.last or (item.lease.queue, item.lease.epoch) in cycle.lost:
                self._held.pop(item.lease.queue, None)
        for lease in returned:
            if self._held.get(lease.queue) == lease.epoch:
                del self._held[lease.queue]
        self._held |= {lease.queue: lease.epoch for lease in cycle.leases}
        session.retry_until_writable(self.archive.roll)
        if (
            self._is_helper
            and cycle.streaming
            and time.time() - self._closed > session.plugins.settings.streams.publish_seconds
        ):
            self.close_files()  # for the process that streams to publish
        action = session.plugins.settings.heritrix.action
        if action and (cycle.drained or time.time() - self._handed > _HAND_OVER_EVERY):
            self._handed = time.time()
            session.retry_until_writable(lambda: hand_over(session.store, Path(action)))
        return cycle

    @property
    def leases(self) -> set[tuple[str, int]]:
        return set(self._held.items())

    def take_now(self, *captures: Capture) -> None:
        """Write and commit segments or imported files, which have no lease."""

        def work(written: Sequence[Capture], files: list[WarcFile], intake: Intake) -> None:
            for capture in written:
                intake.take(capture)
            for file in files:
                intake.changes.put(FILES, file)

        session = self.session
        while captures:
            count = self.write(captures)
            session.commit(partial(work, captures[:count], session.retry_until_writable(self.archive.sync)))
            session.retry_until_writable(self.archive.roll)
            captures = captures[count:]

    def write(self, captures: Sequence[Capture]) -> int:
        """Gives how many were dealt with before a file filled up."""
        session = self.session
        erased = session.current_withdrawals().erased
        for capture in captures:
            if capture.added is None:
                if erased:
                    session.learn_of_erased(capture.job.target.platform, capture.all_pages)
                _prepare(session.plugins, erased, capture)
        everything = [each for capture in captures for each in capture.with_others()]
        session.retry_until_writable(lambda: self.archive.look_up(everything, self._external))
        for count, capture in enumerate(captures, 1):
            storable = (each for each in capture.with_others() if each.storable)
            filled = [session.retry_until_writable(partial(self.archive.write, each)) for each in storable]
            if any(filled):
                return count
        return len(captures)

    def _dead(self) -> list[str]:
        workers = self.session.retry_until_writable(lambda: self.session.store.first(WORKERS, "live", "yes", 1000))
        return [worker.id for worker in workers if self.session.presence.has_died(worker.id)]

    def _commit(
        self,
        done: Sequence[Done],
        requested: Sequence[WebTarget],
        files: list[WarcFile],
        dead: list[str],
        leasing: bool,
        returned: Sequence[Lease],
        intake: Intake,
    ) -> Cycle:
        changes, me = intake.changes, self.session.presence.id
        cycle = Cycle(taken=len(done))
        read_ahead(intake.frontier, captures := [item.capture for item in done])
        intake.expect(captures)
        # A limit on posts needs the whole count at every commit.
        counts_apart = changes.store.shared and self.session.plugins.settings.limits.posts is None
        before = deepcopy(changes.harvest) if counts_apart else None
        for item in done:
            lease = item.lease
            queue = changes.get(QUEUES, lease.queue)
            if queue is None or (queue.owner, queue.epoch) != (me, lease.epoch):
                for capture in item.capture.with_others():
                    intake.account_for(capture)
                cycle.lost.add((lease.queue, lease.epoch))
                continue
            queue = intake.frontier.queue(lease.queue)
            queue.not_before = item.not_before
            if item.last:
                queue.owner = ""
            for capture in item.capture.with_others():
                intake.take(capture)
        for lease in returned:
            if (queue := changes.get(QUEUES, lease.queue)) and (queue.owner, queue.epoch) == (me, lease.epoch):
                intake.frontier.queue(lease.queue).owner = ""
        for target in requested:
            if isinstance(target, PageTarget):
                intake.discovery.url(target, target.url)
            elif not (probe := intake.frontier.entry(target)).queue:
                intake.frontier.enqueue(probe, target)
        for file in files:
            if file not in self._recorded:
                changes.put(FILES, file)
        has_beaten = self._heartbeat(intake, dead, cycle)
        intake.admit()
        if leasing and not (changes.harvest.closer or changes.harvest.finished):
            self._lease(intake, cycle, len(self._held) - sum(item.last for item in done))
        if before and not has_beaten and (worker := changes.get(WORKERS, me)):
            keep_counts(changes, worker, before)
        cycle.drained |= bool(changes.harvest.closer or changes.harvest.finished)
        cycle.tally.update(changes.tally)
        cycle.spent, cycle.streaming = changes.harvest.spent, changes.harvest.streaming
        return cycle

    def _heartbeat(self, intake: Intake, dead: list[str], cycle: Cycle) -> bool:
        """Show that this worker lives, and free the leases of those that do not. Gives whether a beat was due."""
        changes, session, now = intake.changes, self.session, time.time()
        patience = session.plugins.settings.workers.lease_seconds
        me = changes.get(WORKERS, session.presence.id)
        is_due = me is None or not me.live or now - me.beat > patience / 10
        if me is None or is_due:
            me = session.worker(changes)
            me.beat, me.live = now, True
            hand_in_counts(changes, me)
        for worker in changes.current(WORKERS, changes.store.first(WORKERS, "harvest", session.harvest, ALL_WORKERS)):
            cycle.tally.update(worker.tally)
            if worker.live and worker.id != me.id:
                if worker.id in dead or now - worker.beat > patience:
                    retire(intake.frontier, worker)
                else:
                    cycle.workers += 1
        if now - self._started < 2:
            cycle.workers = max(cycle.workers, self._expected)
        if session.in_doubt:
            for queue in changes.current(QUEUES, changes.store.scan(QUEUES, "owner", me.id)):
                if queue.owner and self._held.get(queue.name) != queue.epoch:
                    free(intake.frontier, queue)
        return is_due

    def _lease(self, intake: Intake, cycle: Cycle, holding: int) -> None:
        changes, me = intake.changes, self.session.presence.id
        scheduler = ApiScheduler(intake.frontier, me)
        if not scheduler.queues and self.session.plugins.settings.discover.hashtags and not changes.harvest.widened:
            queue_hashtags(intake.frontier)
            intake.admit()
            scheduler = ApiScheduler(intake.frontier, me)
        if not scheduler.queues and changes.harvest.kind == "crawl" and not changes.harvest.rechecked:
            queue_rechecks(intake.frontier, self.session.collection.state)
            intake.admit()
            scheduler = ApiScheduler(intake.frontier, me)
        cycle.leases = scheduler.lease(_API_CALLS)
        room = MAX_LEASES - holding
        if cycle.workers > 1:
            room = min(room, -(-_active_hosts(changes, cycle.workers) // cycle.workers) - holding)
        if room > 0:
            cycle.leases += lease_hosts(intake.frontier, me, min(room, _NEW_LEASES))
        changes.flush()
        hosts = changes.store.first(QUEUES, "state", "ready", 1)
        api = [queue for queue in scheduler.queues if queue.state]
        cycle.lookups = sum(queue.waiting[Tier.LOOKUP] for queue in api)
        cycle.drained = not (
            hosts or api or changes.harvest.streaming or changes.store.first(QUEUES, "state", "leased", 1)
        )
        now = time.time()
        cycle.waits = {queue.name: queue.not_before for queue in api if not queue.owner and queue.not_before > now}
        due = [*cycle.waits.values(), *(queue.not_before for queue in hosts if room > 0)]
        # A queue whose head was settled without a call may have more of the kind behind it.
        cycle.wake = now if scheduler.settled else min(due, default=now + 3600)

    def leave(self, unsent: Sequence[Job]) -> None:
        """Close this worker's files and hand back its leases, and the money held for calls that never went out."""

        def hand_back(intake: Intake) -> None:
            for job in unsent:
                money.settle(intake.changes, job, 0)
            retire(intake.frontier, self.session.worker(intake.changes))

        self.close_files()
        self.session.commit(hand_back)

    def close_files(self) -> None:
        self.session.retry_until_writable(lambda: self.archive.roll(everything=True))
        self._closed = time.time()


def _prepare(plugins: Plugins, erased: Erased, capture: Capture) -> None:
    """Let the page rules and the processors see it. What came with a rejected page goes with that."""
    if not capture.refusal:
        judge_page(plugins, capture)
    if capture.verdict and not capture.verdict.accepted:
        capture.others = []
    for other in capture.others:
        _prepare(plugins, erased, other)
    capture.added = []
    redact_capture(plugins, erased, capture)
    if capture.storable and plugins.processors:
        run_processors(plugins, capture)
    capture.added = [*capture.exchange.rendered, *capture.added]
    capture.exchange.cached_reply = None


def _active_hosts(changes: Changes, workers: int) -> int:
    return sum(changes.store.count(QUEUES, "state", state, MAX_LEASES * workers) for state in ("ready", "leased"))
