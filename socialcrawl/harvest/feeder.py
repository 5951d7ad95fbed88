"""The fetching side of the frontier: holds leases, keeps their pauses, and hands captures to the store thread."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from socialcrawl.frontier.robots import Pauses
from socialcrawl.harvest.committer import Committer, Cycle, Done
from socialcrawl.harvest.outage import WITNESSES, OutageWatch
from socialcrawl.harvest.steering import Steering
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.exchange import SPOOL_ABOVE, Status
from socialcrawl.schema.tables import ROBOTS
from socialcrawl.schema.target import Job, Lease, WebTarget
from socialcrawl.util.open_files import most_connections

R = TypeVar("R")
_MAX_BACKLOG = 48 << 20  # bytes of captures that wait for a commit; above it, web fetches wait too
_CAPTURE_WEIGHT = 32 << 10
_GATHER = 0.04  # seconds that web captures may wait for company
_WHILE_PAUSED = 8  # fetches at once; each is a probe
_GRACE = 2.5  # seconds that a stop waits for paid calls


def _weight(capture: Capture) -> int:
    """About the memory that it holds until it is committed."""
    bodies = sum(_CAPTURE_WEIGHT + min(each.exchange.body.size, SPOOL_ABOVE) for each in capture.with_others())
    return bodies + sum(len(record.body) for record in capture.exchange.rendered)


class Feeder:
    def __init__(
        self,
        committer: Committer,
        steering: Steering,
        fetch: Callable[[Lease, Job], None],
        report: Callable[[Cycle], None],
    ) -> None:
        self._steering = steering
        self.committer = committer
        self._session = committer.session
        self._fetch = fetch
        self._report = report
        self._settings = self._session.plugins.settings
        self._room = min(self._settings.network.connections, most_connections())
        self._pauses = Pauses(self._session.plugins)
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "store")
        self._due: deque[Lease] = deque()  # hosts whose pause is over
        self._done: list[Done] = []
        self._lost: set[tuple[str, int]] = set()
        self._recalled: set[tuple[str, int]] = set()  # leases that are to start no more jobs
        self._returned: list[Lease] = []
        self._unsent: list[Job] = []
        self._requested: list[WebTarget] = []
        self._backlog = self._web_fetches = self._api_calls = 0
        self._wake = asyncio.Event()
        answered = (rules.origin for rules in self._session.store.scan(ROBOTS) if not rules.status)
        witnesses = list(islice(answered, WITNESSES))
        self._web, self._apis = (
            OutageWatch(self._settings, witnesses, self.request, self._session.say) for _ in range(2)
        )
        self.expects_more = False  # pages may still be requested
        self.accounts_resolved = asyncio.Event()
        self._error: BaseException | None = None

    async def run(self) -> bool:
        """Gives True once nothing is left to fetch, and False if it was stopped first."""
        try:
            while not (self._session.stopping.is_set() or self._error):
                cycle = await self._cycle(leasing=True)
                if cycle.drained and not self._requested and not self.expects_more:
                    return True
                poll = 0.25 if cycle.workers == 1 else 0.03 if not self._web_fetches else 0.1
                await self._sleep(0.25 if self._steering.is_paused else min(cycle.wake - time.time(), poll))
                if self._done and self._web_fetches > 1 and not self._urgent():
                    await asyncio.sleep(_GATHER)
            deadline = time.time() + _GRACE
            while self._api_calls and not self._error and time.time() < deadline:
                await asyncio.sleep(0.02)
            return False
        except BaseException as error:
            self._error = error
            raise

    async def close(self) -> None:
        """Commit what has arrived and hand everything else back."""
        try:
            if self._error:
                self._session.stopping.set()
                raise self._error
            while self._done or self._requested:
                await self._cycle(leasing=False)
            await self.on_store_thread(lambda: self.committer.leave(self._unsent))
        finally:
            self._thread.shutdown()
            self.committer.archive.abandon()

    def on_store_thread(self, work: Callable[[], R]) -> "asyncio.Future[R]":
        return self._loop.run_in_executor(self._thread, work)

    def request(self, target: WebTarget) -> None:
        """Queue a page that a Scrapy component asked for, or a probe."""
        self._requested.append(target)
        self._wake.set()

    def never_sent(self, job: Job) -> None:
        self._unsent.append(job)

    def abort(self, error: BaseException) -> None:
        self._error = error
        self._wake.set()

    def _urgent(self) -> bool:
        return self._backlog > _MAX_BACKLOG // 4 or any(not item.capture.job.is_web for item in self._done)

    async def _sleep(self, seconds: float) -> None:
        if not self._done:
            self._wake.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), max(seconds, 0.001))

    async def _cycle(self, leasing: bool) -> Cycle:
        done, requested, self._requested = list(self._done), self._requested, []
        uncommitted = {item.lease.queue for item in done} if self._returned else ()
        returned = [lease for lease in self._returned if lease.queue not in uncommitted]
        self._returned = [lease for lease in self._returned if lease.queue in uncommitted]

        def work() -> Cycle:
            if leasing and self._steering.look():
                self._recalled = self.committer.leases
            return self.committer.cycle(done, requested, leasing and not self._steering.is_paused, returned)

        cycle = await self.on_store_thread(work)
        del self._done[: cycle.taken]
        self._backlog -= sum(item.weight for item in done[: cycle.taken])
        self._lost |= cycle.lost
        for lease in cycle.leases:
            lease.jobs.reverse()
            if lease.jobs[0].is_web:
                self._due.append(lease)
            elif self._session.stopping.is_set():
                self._unsent += lease.jobs
            else:  # API calls never wait for a free connection
                self._api_calls += 1
                self._fetch(lease, lease.jobs.pop())
        self._start_due()
        if not (cycle.lookups or self._steering.is_paused):
            self.accounts_resolved.set()
        self._report(cycle)
        return cycle

    def _start_due(self, lease: Lease | None = None) -> None:
        if lease:
            self._due.append(lease)
        room = self._room
        if self._web.is_paused:
            room = min(room, _WHILE_PAUSED)
        while self._due and self._web_fetches < room and self._backlog < _MAX_BACKLOG:
            if self._session.stopping.is_set():
                return
            lease = self._due.popleft()
            if (lease.queue, lease.epoch) in self._recalled:
                self._returned.append(lease)
            elif (lease.queue, lease.epoch) not in self._lost:
                self._web_fetches += 1
                self._fetch(lease, lease.jobs.pop())

    def finish(self, lease: Lease, capture: Capture) -> None:
        job, exchange = capture.job, capture.exchange
        if job.is_web:
            self._web.heard(capture)
        self._apis.heard(capture)
        (self._web if job.is_web else self._apis).judge(capture, alone=self._web_fetches <= 1)
        pause = min(capture.wait, self._settings.politeness.max_wait)
        if not job.is_web:
            self._api_calls -= 1
        else:
            self._web_fetches -= 1
            if exchange.status not in (Status.DNS, Status.BLOCKED, Status.OUT_OF_SCOPE) or capture.others:
                pause = max(pause, job.crawl_delay, self._pauses.after(lease.queue, exchange.duration))
        halted = capture.wait > self._settings.politeness.max_wait
        last = not lease.jobs or capture.retry or bool(capture.wait)
        not_before = max(each.exchange.ended for each in capture.with_others()) + (0 if halted else pause)
        for each in capture.with_others():
            each.exchange.cached_reply = None
        self._done.append(Done(capture, lease, not_before, last, _weight(capture)))
        self._backlog += self._done[-1].weight
        self._wake.set()
        if last or not pause:
            self._start_due(None if last else lease)
        else:
            # The loop's timers can fire a little early.
            self._loop.call_later(not_before - time.time() + 0.002, self._start_due, lease)
            self._start_due()
