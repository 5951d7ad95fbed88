"""The server's own rounds: digests, schedules, mail, and clearing away."""

import logging
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import islice

from django.contrib.sessions.backends.db import SessionStore
from django.db import close_old_connections

from socialcrawl.schema.journal import acting_user
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web import jobs, mail, oai, pywbs
from socialcrawl.web.served import ServedCollection, served_set

_ROUND = 1  # seconds, as are the others
_WHILE_BUSY = 20  # at least, between the digests of a collection that is being harvested
_RETRY = 3600  # before a schedule that came to nothing is tried again
_SETTLED = 60  # for which an order is left to the command that gave it
_MAIL_RETRY = 300
_DIGESTERS = 2
log = logging.getLogger(__name__)


class Watcher:
    def __init__(self) -> None:
        self.mail_problem = ""
        self._stop = threading.Event()
        self._digesters: dict[ServedCollection, tuple[subprocess.Popen[bytes], float]] = {}
        self._next: dict[object, float] = {}
        self._tried: dict[ServedCollection, tuple[object, float]] = {}
        self._orders: dict[ServedCollection, str] = {}
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(5)
        for process, _began in self._digesters.values():
            process.terminate()
        pywbs.close_idle(0)

    def _run(self) -> None:
        acting_user.set(jobs.SCHEDULER)
        while not self._stop.is_set():
            self._safely(self._round)
            close_old_connections()
            self._stop.wait(_ROUND)

    def _safely(self, step: Callable[[], object]) -> None:
        """One collection's trouble must not stop the rounds. The overview tells of that which is foreseen."""
        try:
            with suppress(SocialcrawlError):
                step()
        except Exception as error:
            if self._is_time(repr(error), _RETRY):
                log.error("Unexpected error", exc_info=error)

    def _is_time(self, name: object, every: float) -> bool:
        if is_time := time.monotonic() >= self._next.get(name, 0):
            self._next[name] = time.monotonic() + every
        return is_time

    def _round(self) -> None:
        collections = served_set().collections
        self._note_finished_digests()
        for served in collections.values():
            for step in (self._tidy, self._digest, self._schedule, self._read_seeds):
                self._safely(partial(step, served))
        if served_set().config.mail.host and self._is_time("mail", 5):
            self._send_mail(collections)
        if self._is_time("tidy", 60):
            for chore in (
                partial(self._tidy_set, collections),
                pywbs.close_idle,
                SessionStore.clear_expired,
                oai.update_listings,
            ):
                self._safely(chore)

    def _tidy(self, served: ServedCollection) -> None:
        """At once after an order: an export may hold its subject, and so may what is kept in memory."""
        is_ordered = self._orders.get(served) != (orders := served.orders)
        if self._is_time(("tidy", served), 60) or is_ordered:
            self._orders[served] = orders
            jobs.tidy(served, served.erased_at)
            if is_ordered:
                served.forget()

    def _read_seeds(self, served: ServedCollection) -> None:
        """So that no page waits for a long list to be read."""
        _ = served.new_seeds

    def _tidy_set(self, collections: dict[str, ServedCollection]) -> None:
        erasures = [0.0]
        for served in collections.values():
            with suppress(SocialcrawlError):
                erasures.append(served.erased_at)
        if served_set().is_set:
            jobs.tidy(None, max(erasures))

    def _note_finished_digests(self) -> None:
        for served, (process, began) in list(self._digesters.items()):
            if process.poll() is not None:
                del self._digesters[served]
                pause = max(_WHILE_BUSY, 4 * (time.monotonic() - began))
                self._next["busy digest", served] = time.monotonic() + pause
                if process.returncode:
                    self._next["digest", served] = time.monotonic() + pause
                    log.error("The digest of %s failed with status %s", served.name, process.returncode)

    def _digest(self, served: ServedCollection) -> None:
        if served in self._digesters or len(self._digesters) >= _DIGESTERS or not served.is_harvested:
            return
        served.check_is_settled()
        digest, now = served.digest, time.monotonic()
        is_worth_retrying = digest and (digest.error or digest.undone) and time.time() - digest.time > _SETTLED
        if served.is_digest_current and not (is_worth_retrying or served.lacks_catalog):
            return
        if now < self._next.get(("busy digest" if served.running else "digest", served), 0):
            return
        command = [sys.executable, "-P", "-m", "socialcrawl.web.digesting", str(served.collection.root)]
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self._digesters[served] = process, now

    def _schedule(self, served: ServedCollection) -> None:
        """`run-due` also finishes what is left of orders and erasures, and ends embargoes."""
        if not served.is_harvested or served.running not in ("", "stream"):
            return
        collection, withdrawals, now = served.collection, served.withdrawals, time.time()
        is_half_erased = collection.erasure_plan.exists()
        is_undone = is_half_erased or (served.is_digest_current and served.digest and served.digest.undone)
        is_undone = is_undone and now - collection.events_file.stat().st_mtime > _SETTLED
        has_ended = any(event["event"] == "restore" and "set_order" not in event for event in withdrawals.unrecorded)
        due = None if is_half_erased else served.next_harvest
        is_due = due is not None and due <= now
        if not (is_due or is_undone or has_ended):
            return
        obstacles = (served.running, len(collection.warcs.away())) if is_undone else None
        why = (due if is_due else None), served.orders, obstacles, served.plugins.values
        tried, at = self._tried.get(served, (None, 0))
        recent = (*islice(jobs.jobs_of(served), 20), *islice(jobs.jobs_of(None), 5))
        if (why == tried and now - at < _RETRY) or any(
            job.is_running and job.kind not in ("stream", "export") for job in recent
        ):
            return
        self._tried[served] = why, now
        jobs.start(
            jobs.new_job(served, "schedule", ["run-due", "--verbose", *jobs.offline(), str(collection.root)]), served
        )

    def _send_mail(self, collections: dict[str, ServedCollection]) -> None:
        try:
            mail.send_news(collections)
            self.mail_problem = ""
        except OSError as error:
            self.mail_problem = redacted(str(error))
            self._next["mail"] = time.monotonic() + _MAIL_RETRY


watcher = Watcher()
