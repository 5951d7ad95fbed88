"""A process's hold on an open harvest: its store, its plugins, and the one way to commit."""

import errno
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from socialcrawl.catalog.intake import Intake
from socialcrawl.collection import later_names
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.plugins import Plugins
from socialcrawl.harvest.presence import Presence
from socialcrawl.plugin.model import Page
from socialcrawl.schema.history import SENDERS
from socialcrawl.schema.tables import HANDOVER, HARVESTS, WORKERS, Worker
from socialcrawl.schema.tally import FAULTS, added
from socialcrawl.store import Store, StoreUnavailable
from socialcrawl.store.changes import Changes, journal_file, log_file
from socialcrawl.store.outbox import new_sender
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import SocialcrawlError

R = TypeVar("R")
T = TypeVar("T")
BATCH = 2000
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MAX_SEEN = 200_000
_LOOK_EVERY = 0.05  # seconds


class Session:
    def __init__(
        self,
        collection: Collection,
        store: Store,
        plugins: Plugins,
        harvest: str,
        say: Callable[[str], None],
        replaying: bool = False,
    ) -> None:
        """A rebuild is `replaying`: logs and journals are its input, and are not written again."""
        self._replaying = replaying
        self.collection = collection
        self.opened = OpenCollection(collection, store)
        self.opened.plugins = plugins
        self.harvest = harvest
        self.say = say
        self.presence = Presence(collection.state)
        self.stopping = threading.Event()
        self.ending = threading.Event()  # the streams are to close, and the harvest after them
        self.makes_way = False  # for another command, after which they go on
        self.is_stopped_for_good = False  # it closes with what still waits, and is not resumed
        self.in_doubt = False  # a commit failed in a way that may have left it standing
        self._sender = new_sender()
        self._seen: dict[str, int] = {}
        self._events_read, self._looked = -1, -_LOOK_EVERY  # bytes, and when
        self._faults_noted: set[str] = set()

    @property
    def store(self) -> Store:
        return self.opened.store

    @property
    def plugins(self) -> Plugins:
        return self.opened.plugins

    def current_withdrawals(self) -> Withdrawals:
        """One that comes while the harvest runs holds at once, as it does for exports."""
        if not self._replaying and (now := time.monotonic()) - self._looked >= _LOOK_EVERY:
            events = self.collection.events_file  # a collection of 0.1.0 may have had none yet
            self._looked, size = now, events.stat().st_size if events.exists() else 0
            if size != self._events_read or time.time() > self.opened.withdrawals.next_end:
                self._events_read, self.opened.withdrawals = size, Withdrawals(self.collection)
        return self.opened.withdrawals

    def learn_of_erased(self, platform: str, pages: Sequence[Page]) -> None:
        if erased := self.current_withdrawals().erased:
            later_names.learn(self.collection, erased, self.plugins.platforms.get(platform), pages)

    def commit(self, work: Callable[[Intake], R]) -> R:
        """Run `work` in a transaction, waiting out a full disk or a lost database."""

        def attempt() -> tuple[Intake, R]:
            intake = Intake(
                Changes(self.store, self.harvest),
                self.plugins,
                self._seen,
                self.collection.warcs,
                self.current_withdrawals(),
            )
            self.store.expect(SENDERS, [self._sender])
            self.store.expect(HARVESTS, [self.harvest])
            self.store.expect(WORKERS, [self.presence.id])
            result = work(intake)
            intake.admit()
            for fault in set(self.plugins.faults.passed_over) - self._faults_noted:
                intake.changes.tally[FAULTS.name(fault)] = 1
            if intake.changes.tally:
                worker = self.worker(intake.changes)
                worker.tally = added(worker.tally, intake.changes.tally)
            for file in (log_file(self.harvest), journal_file(self.harvest), HANDOVER) if self._replaying else ():
                intake.changes.lines.pop(file, None)
            intake.changes.finish(self._sender)
            return intake, result

        intake, result = self.retry_until_writable(lambda: self.store.transact(attempt))
        if len(self._seen) > _MAX_SEEN:
            self._seen.clear()
        self._faults_noted.update(FAULTS.members(intake.changes.tally))
        self._seen |= intake.discovery.seen
        for file in (log_file(self.harvest), journal_file(self.harvest)):
            # Machines that share a store would each have a part, under the name of the whole.
            if file in intake.changes.lines and not self.store.shared:
                # For reading along. The store's copy replaces it when the harvest closes.
                with suppress(OSError), (self.collection.root / file).open("ab", buffering=0) as out:
                    out.write("".join(intake.changes.lines[file]).encode())
        return result

    def in_batches(self, items: Iterable[T], step: Callable[[Sequence[T], Intake], None]) -> None:
        for batch in batched(items, BATCH):
            self.commit(partial(step, batch))

    def worker(self, changes: Changes) -> Worker:
        """This process's own document, to be changed."""
        worker = changes.get(WORKERS, self.presence.id) or Worker(self.presence.id, self.harvest, 0, live=False)
        changes.put(WORKERS, worker)
        return worker

    def retry_until_writable(self, step: Callable[[], R]) -> R:
        paused = False
        while True:
            try:
                result = step()
            except (StoreUnavailable, OSError) as error:
                if isinstance(error, OSError) and error.errno not in DISK_FULL:
                    raise
                cause = f"the disk of {self.collection.root} is full" if isinstance(error, OSError) else str(error)
                self.in_doubt = True
                if not paused:
                    self.say(f"Paused: {cause}. The harvest goes on by itself once that is mended.")
                paused = True
                if self.stopping.wait(0.5):
                    raise SocialcrawlError(f"stopped while paused: {cause}. The same command resumes.") from error
            else:
                if paused:
                    self.say("Going on.")
                return result

    def close(self) -> None:
        self.presence.close()
