"""Tells a dead host from a dead network. When everything fails at once it is ours, and no target is to blame."""

import time
from collections.abc import Callable, Iterable

from socialcrawl.config.settings import Settings
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.exchange import Status
from socialcrawl.schema.target import WEB, RobotsTarget, Trail
from socialcrawl.util import urls

_SILENCE = {Status.DNS, Status.CONNECT, Status.DROPPED, Status.TIMEOUT, Status.EMPTY}
WITNESSES = 3
# How long a pause may last, in units of network.retry_delay. With no witness, the host may simply be gone.
_PATIENCE, _PATIENCE_UNWITNESSED, _LONGEST_WAIT = 192, 8, 6


class OutageWatch:
    """One worker's view of the web, or of the APIs. Its witnesses are hosts that are known to have answered."""

    def __init__(
        self,
        settings: Settings,
        witnesses: Iterable[str],
        probe: Callable[[RobotsTarget], None],
        say: Callable[[str], None],
    ) -> None:
        self._unit, self._max_wait = settings.network.retry_delay, settings.politeness.max_wait
        self._tries = settings.network.tries
        self._probe = probe
        self._say = say
        self._witnesses = dict.fromkeys(witnesses)  # origins, the latest last
        self._answered = self._probed = 0.0
        self._failed: dict[str, float] = {}  # targets that will be tried again: when they last failed
        self._silent_since = 0.0
        self._silent_hosts: set[str] = set()  # two at most
        self._has_said = False

    def heard(self, capture: Capture) -> None:
        """Of every capture that bears witness."""
        exchange = capture.exchange
        if exchange.status <= 0 or exchange.reconstructed:
            return
        if self._has_said:
            self._say("The network answers again.")
        self._answered, self._silent_since, self._has_said = exchange.ended, 0, False
        self._silent_hosts.clear()
        if capture.job.is_web and (origin := urls.origin(exchange.url)) not in self._witnesses:
            self._witnesses[origin] = None
            if len(self._witnesses) > WITNESSES:
                del self._witnesses[next(iter(self._witnesses))]

    def judge(self, capture: Capture, alone: bool) -> None:
        """A target's last try counts only if something has answered since the one before. `alone`: none is under way."""
        exchange, target, now = capture.exchange, capture.job.target, time.time()
        if not self._failed and exchange.status not in _SILENCE:
            return
        before = self._failed.pop(target.key, exchange.started - self._unit)
        if exchange.status not in _SILENCE or capture.refusal or capture.job.role != "own":
            return
        if isinstance(target, RobotsTarget) and target.probe:
            capture.retry, capture.wait = False, 0
            return
        if len(self._silent_hosts) < 2:
            self._silent_hosts.add(urls.host(exchange.url))
        if self._has_given_up(now):
            capture.retry, capture.wait, capture.outage = False, 0, bool(self._witnesses) or len(self._silent_hosts) > 1
        elif capture.retry:
            if alone and target.tries + 2 == self._tries:
                self._ask_witnesses(now)
        elif self._answered < before and (self._witnesses or exchange.status != Status.DNS):
            self._pause(capture, now)
        if capture.retry:
            self._failed[target.key] = now

    def _has_given_up(self, now: float) -> bool:
        patience = min(self._unit * (_PATIENCE if self._witnesses else _PATIENCE_UNWITNESSED), self._max_wait)
        return bool(self._silent_since) and now - self._silent_since > patience

    def _pause(self, capture: Capture, now: float) -> None:
        if self._silent_since and now - self._silent_since > self._unit and not self._has_said:
            self._has_said = True
            self._say("Paused: nothing answers, so the network may be down. The harvest goes on when it is back.")
        self._silent_since = self._silent_since or now
        capture.retry = True
        capture.wait = min(max(self._unit, now - self._silent_since), _LONGEST_WAIT * self._unit, self._max_wait)
        self._ask_witnesses(now)

    @property
    def is_paused(self) -> bool:
        return self._has_said and not self._has_given_up(time.time())

    def _ask_witnesses(self, now: float) -> None:
        if now - self._probed < self._unit / 2:
            return
        self._probed = now
        for origin in self._witnesses if self._silent_since else list(self._witnesses)[-1:]:
            url = f"{origin}/robots.txt"
            self._probe(RobotsTarget(url, Trail(Ref(WEB, "robots", url), "P"), origin=origin, probe=True))
