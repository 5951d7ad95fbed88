"""What is seen, what waits in which queue, and what became of the rest."""

import math
import time
from collections.abc import Sequence

from msgspec.structs import replace

from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier.heritrix import is_for_heritrix, schedule_line
from socialcrawl.frontier.ways import way_of
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.crawl_log import unfetched_line
from socialcrawl.schema.entry import ROBOTS_RULE, Entry, Gap, Outcome, gaps_of
from socialcrawl.schema.exchange import Status
from socialcrawl.schema.tables import ENTRIES, HANDOVER, QUEUES, WAYS, Queue
from socialcrawl.schema.tally import Judged, decision
from socialcrawl.schema.target import (
    NO_TIME,
    WEB,
    ApiTarget,
    AuditTarget,
    CallTarget,
    LookupTarget,
    PageTarget,
    RobotsTarget,
    Target,
    Tier,
    WebTarget,
    Window,
)
from socialcrawl.store.changes import Changes
from socialcrawl.util import times, urls

WITHDRAWN = Verdict(False, "it has been withdrawn", "withdrawals")
_NOT_BOUGHT = Gap("unexplained", "version 0.1.0 did not ask for it, and it is not free", on_request=True)
_AFTER_ALL_TIMES = 1 << 33
_CAN_WAIT = 1 << 19  # a rank below that of any page
_LONGEST_PAUSE = 300  # seconds that politeness can ask for, beside a server's own waits


def url_verdict(plugins: Plugins, withdrawals: Withdrawals, url: str, hops: str) -> Verdict:
    return WITHDRAWN if withdrawals.hides_url(url) else plugins.rules.url(url, hops)


def score(reach: int, hops: str) -> int:
    """Of two ways to one target, the one that leads further wins, and then the shorter."""
    return (reach << 16) - len(hops)


def _joined(entry: Entry, window: Window | None) -> Window | None:
    """A stream's fill takes over what its list still waits for, or what an earlier fill failed to get."""
    earlier = entry.call.window
    if window is None or (entry.queue and earlier is None):
        return None
    if earlier in (None, NO_TIME) or not (entry.queue or any(not gap.final for gap in entry.gaps)):
        return window
    assert earlier is not None
    return earlier if window == NO_TIME else (min(window[0], earlier[0]), max(window[1], earlier[1]))


def _is_outside(gap: Gap, window: Window | None) -> bool:
    return window is not None and not (window[0] - 1 <= (gap.start or 0) and (gap.end or math.inf) <= window[1] + 1)


def _is_better_way(target: PageTarget, entry: Entry) -> bool:
    old = entry.target
    assert isinstance(old, PageTarget)
    if old.guessed and not target.guessed and entry.outcome is not Outcome.CAPTURED:
        return True
    if entry.queue or (entry.refused and not entry.unfollowed):
        return score(target.reach, target.trail.hops) > score(old.reach, old.trail.hops)
    return entry.refused and not target.judged


class Frontier:
    def __init__(self, changes: Changes, plugins: Plugins, withdrawals: Withdrawals) -> None:
        self.changes = changes
        self.withdrawals = withdrawals
        self.plugins = plugins
        self._now = time.time()
        self.promoted: list[CallTarget] = []  # lists now reached by a shorter way than when they were harvested
        self.deepened: list[Entry] = []  # captured pages whose links now lead further
        self.rejudging = False  # what earlier harvests asked the platforms for is not asked for again
        self.buying = True
        self.offers: list[tuple[Target, int]] = []

    def offer(self, target: Target, votes: int = 0) -> None:
        """Queue a target unless it is seen. Takes effect at `admit`."""
        if not self.withdrawals.erased.has_target(target):
            self.offers.append((target, votes))

    def fetch(self, targets: Sequence[Target]) -> None:
        """Read their entries and queues ahead."""
        self.changes.store.expect(QUEUES, queues := [self.queue_name(target) for target in targets])
        self.changes.fetch(ENTRIES, [target.key for target in targets])
        self.changes.fetch(QUEUES, queues)

    def admit(self) -> None:
        offers, self.offers = self.offers, []
        changes = self.changes
        self.fetch([target for target, _ in offers])
        for target, votes in offers:
            entry = changes.get(ENTRIES, target.key)
            if isinstance(target, PageTarget):
                self._admit_page(entry, target)
            elif isinstance(target, ApiTarget):
                self._admit_call(entry, target, votes)

    def _admit_page(self, entry: Entry | None, target: PageTarget) -> None:
        if entry is None:
            self.enqueue(Entry(target, self.changes.harvest_id), target)
            return
        self.note_way(entry, target)
        if entry.harvest != self.changes.harvest_id and not entry.queue:
            if target.once and entry.captured and not gaps_of(entry):
                self._deepen(entry, target)
            else:
                self.enqueue(self.reopened(entry), target)
        elif _is_better_way(target, entry):
            earlier, entry = entry.target, entry if entry.queue else self.reopened(entry)
            self.enqueue(entry, target)
            self._claim(entry, earlier)
        else:
            self._claim(entry, target)
            self._deepen(entry, target)

    def note_way(self, entry: Entry, target: PageTarget) -> None:
        """An entry keeps one way. Should the page be lost, the others must hear of it too."""
        will_not_do = entry.instead and target.trail.is_posts_file
        if entry.outcome is Outcome.CAPTURED and not (entry.gaps or entry.leads_to or will_not_do):
            return
        assert isinstance(entry.target, PageTarget)
        if target.trail.is_posts_file or entry.target.trail.is_posts_file:
            entry.for_medium = True
            if will_not_do and not entry.queue and entry.no_medium not in entry.gaps:
                entry.gaps = [*entry.gaps, entry.no_medium]
            self.changes.put(ENTRIES, entry)
        if way_of(entry.target) != way_of(target):
            for each in (entry.target, target):
                if each.is_named and not each.copy_of:
                    self.changes.put(WAYS, way_of(each))

    def _admit_call(self, entry: Entry | None, target: ApiTarget, votes: int) -> None:
        harvest = self.changes.harvest_id
        nearer = entry is not None and target.trail.depth < entry.target.trail.depth
        if entry and not entry.shared and target.trail.post and target.trail.post != entry.target.trail.post:
            entry.shared = True
            self.changes.put(ENTRIES, entry)
        if entry and entry.status and nearer and isinstance(target, CallTarget) and target.account:
            self.promoted.append(target)
        if not self.buying and self.plugins.endpoint(target.ref).price:
            if entry is None:
                self.leave(Entry(target, harvest), _NOT_BOUGHT)
            return
        if entry is None:
            entry = Entry(target, harvest)
        elif self._is_bought(target, entry) and not nearer:
            entry.harvest = harvest
            self.changes.put(ENTRIES, entry)
            return
        elif nearer or self._is_wanted_again(target, entry):
            target.window = _joined(entry, target.window)
            waiting, entry = entry, self.reopened(entry, target.window)
            entry.votes = waiting.votes if waiting.queue else 0
            fill, until = waiting.call.window if waiting.queue else None, self.changes.harvest.until
            if fill and until and until < fill[1] and target.window is None:
                entry.gaps.append(Gap("unexplained", "a stream missed it, and it lies after --until", *fill))
            self._dequeue(waiting)
        else:
            if votes and entry.queue:
                entry.votes += votes
                self.changes.put(ENTRIES, entry)
            return
        entry.votes += votes
        entry.shared |= votes > 1  # those of the lookup that found it
        self.enqueue(entry, target)

    def _is_bought(self, target: ApiTarget, entry: Entry) -> bool:
        """A single post is paid for once. `audit` and `patch` ask for it again."""
        is_paid_post = target.ref.kind == "post" and self.plugins.endpoint(target.ref).price
        is_whole = entry.outcome is Outcome.CAPTURED and not entry.gaps
        return bool(is_paid_post and is_whole and self.changes.harvest.kind == "crawl")

    def _is_wanted_again(self, target: ApiTarget, entry: Entry) -> bool:
        if entry.harvest != self.changes.harvest_id and not entry.queue:
            return not self.rejudging or entry.outcome is Outcome.REFUSED
        # A harvest can be resumed for another time, or as a crawl where it was a stream.
        other_time = _joined(entry, target.window) != entry.call.window or (
            not entry.queue and entry.asked != self._window
        )
        return target.is_seed and (other_time or entry.status == Status.OUT_OF_SCOPE)

    def _claim(self, entry: Entry, target: Target) -> None:
        """A page keeps the way that leads furthest. If it is lost, that is news to whoever named it."""
        own = entry.target
        if not (isinstance(target, PageTarget) and isinstance(own, PageTarget)) or own.is_named or entry.claim:
            return
        if target.is_named and (entry.queue or entry.gaps or entry.leads_to or entry.outcome is not Outcome.CAPTURED):
            entry.claim = target.trail
            self.changes.put(ENTRIES, entry)
            if onward := self.changes.get(ENTRIES, entry.leads_to) if entry.leads_to else None:
                self._claim(onward, target)

    @property
    def _window(self) -> Window | None:
        harvest = self.changes.harvest
        return (harvest.since or 0, harvest.until or 0) if harvest.since or harvest.until else None

    def _deepen(self, entry: Entry, target: Target) -> None:
        old = entry.target
        further = isinstance(target, PageTarget) and isinstance(old, PageTarget) and target.reach > old.reach
        if further and entry.unfollowed and entry.captured and not entry.refused:
            entry.target = target
            self.changes.put(ENTRIES, entry)
            self.deepened.append(entry)

    def reopened(self, entry: Entry, window: Window | None = None) -> Entry:
        """An entry without what an earlier attempt made of it, but for the gaps that this one cannot mend.

        One that asks a list for a `window` mends only those inside it.
        """
        passing = {gap.trouble: entry.harvest for gap in gaps_of(entry) if not gap.final}
        if not isinstance(entry.target, CallTarget):
            window = None
        elif until := self.changes.harvest.until:
            window = window or (0, until)
        kept = dict.fromkeys(gap for gap in entry.gaps if gap.final or _is_outside(gap, window))
        return Entry(
            entry.target,
            self.changes.harvest_id,
            leads_to=entry.leads_to,
            record=entry.record,
            whole=entry.whole,
            captured=entry.captured,
            gaps=[replace(gap, since=gap.since or entry.harvest) if gap.final else gap for gap in kept],
            known=passing | entry.known if passing or entry.queue else {},
            claim=entry.claim if passing else None,
            failures=entry.failures,
            marks=None if isinstance(entry.target, AuditTarget) else entry.marks,
            for_medium=entry.for_medium,
            shared=entry.shared,
            handed=entry.handed,
            replaces=entry.replaces,
        )

    def entry(self, target: Target) -> Entry:
        return self.changes.get(ENTRIES, target.key) or Entry(target, self.changes.harvest_id)

    def queue_name(self, target: Target) -> str:
        if isinstance(target, WebTarget):
            return urls.host(target.url)
        ref = target.ref
        bucket = (
            self.plugins.platforms[ref.platform].queue(ref.kind, ref.value) if self.plugins.can_ask(ref) else ref.kind
        )
        return f"{ref.platform} {bucket}"

    def queue(self, name: str, platform: str = WEB) -> Queue:
        """A queue, to be changed."""
        queue = self.changes.get(QUEUES, name) or Queue(name, platform)
        if queue.harvest != self.changes.harvest_id:
            queue.harvest, queue.fetched, queue.halted, queue.page_size = self.changes.harvest_id, 0, "", 0
            queue.is_spent = False
        if queue.touched != self._now:
            # A run whose clock was ahead must not hold up those after it.
            ahead = max(0, queue.touched - self._now)
            longest = max(
                self.plugins.settings.politeness.max_wait, self.plugins.settings.politeness.max_delay, _LONGEST_PAUSE
            )
            queue.not_before, queue.touched = min(queue.not_before - ahead, self._now + longest), self._now
        self.changes.put(QUEUES, queue)
        return queue

    def halt_if_too_long(self, queue: Queue, wait: float) -> None:
        if wait > self.plugins.settings.politeness.max_wait:
            queue.halted = f"{queue.name} asked for a wait of {wait:,.0f} s, which is above politeness.max_wait"

    def enqueue(self, entry: Entry, target: Target) -> None:
        """Put an entry in its place in line: for the first time, for its next page, or for another try."""
        self._dequeue(entry)
        entry.target, entry.harvest, entry.queue = target, self.changes.harvest_id, self.queue_name(target)
        entry.tier, entry.rank = self._place(entry)
        if isinstance(target, ApiTarget) and target.paging is None:
            entry.asked = self._window
        entry.outcome, entry.verdict = Outcome.MISSING, None
        self.queue(entry.queue, target.platform).waiting[entry.tier] += 1
        self.changes.tally["queued"] += 1

    def _place(self, entry: Entry) -> tuple[int, int]:
        """The entry's tier, and its rank within that."""
        target, trail = entry.target, entry.target.trail
        if isinstance(target, RobotsTarget):
            return 0, 0
        if isinstance(target, PageTarget):
            if target.unsigned:  # before it expires
                return 0, 1
            if left_out := entry.known.get("limit"):  # or a host's limit would cost the same pages each time
                return 0, int(times.seconds(times.from_digits(left_out)))
            # A page's embeds and redirects go before the next page, so that it is captured as one moment.
            return 0, _AFTER_ALL_TIMES + 2 * trail.hops.count("L") + trail.hops.endswith("L")
        page = target.paging.page if target.paging else 0
        if not target.is_seed and self.plugins.can_ask(target.ref) and self.plugins.endpoint(target.ref).can_wait:
            page += _CAN_WAIT
        if trail.depth:
            return Tier.DISCOVERY, (min(trail.depth, 0xFFF) << 20) + page
        if page or not target.is_seed or target.ref.kind == "followers":
            return Tier.BACKFILL, page
        if isinstance(target, LookupTarget) and target.then:
            return Tier.LOOKUP, 0
        return (Tier.NEWEST, int(entry.marks.checked)) if entry.marks and entry.marks.checked else (Tier.UNSERVED, 0)

    def _dequeue(self, entry: Entry) -> None:
        if entry.queue:
            self.queue(entry.queue).waiting[entry.tier] -= 1
            self.changes.tally["queued"] -= 1
            entry.queue = ""
        self.changes.put(ENTRIES, entry)

    def finish(self, entry: Entry, status: int, note: str = "") -> None:
        """Take it out of its queue. Unless it was captured or refused, it is now missing."""
        self._dequeue(entry)
        entry.harvest, entry.status, entry.note = self.changes.harvest_id, int(status), note
        if self.plugins.settings.heritrix.action and not entry.handed and is_for_heritrix(self.plugins, entry):
            entry.handed = True
            self.changes.lines[HANDOVER].append(schedule_line(entry.target))

    def succeed(self, entry: Entry, status: int, note: str = "") -> None:
        entry.outcome, entry.captured, entry.whole = Outcome.CAPTURED, self.changes.harvest_id, None
        entry.failures = entry.failures + 1 if any(not gap.final for gap in entry.gaps) else 0
        self.finish(entry, status, note)

    def settle(self, entry: Entry, outcome: Outcome, note: str) -> None:
        """It needs no request."""
        entry.outcome = outcome
        self._without_capture(entry, 0, note)

    def leave(self, entry: Entry, gap: Gap, status: int = 0) -> None:
        """Leave a target undone, through no fault of its own. The next harvest takes it up."""
        entry.outcome, entry.gaps = Outcome.MISSING, [*entry.gaps, gap]
        self._without_capture(entry, status or entry.status, gap.detail)

    def fail(self, entry: Entry, gap: Gap, status: int) -> None:
        """Later harvests try again, ever more seldom."""
        entry.failures += 1
        self._fall_back(entry)
        self.leave(entry, gap, status)

    def refuse(self, entry: Entry, verdict: Verdict, status: int) -> None:
        entry.outcome, entry.verdict = Outcome.REFUSED, verdict
        if verdict.rule == ROBOTS_RULE:
            entry.failures += 1
            self._fall_back(entry)
        self._without_capture(entry, status, verdict.evidence)

    def _fall_back(self, entry: Entry) -> None:
        if isinstance(target := entry.target, PageTarget) and target.fallback:
            self.offer(PageTarget(target.fallback, entry.wanted_by, once=True, copy_of=target.url))

    def reject(self, entry: Entry, verdict: Verdict, what: Judged = "url") -> None:
        """Refuse it as out of scope, and count that."""
        self.changes.tally[decision(what, verdict)] += 1
        self.refuse(entry, verdict, Status.OUT_OF_SCOPE)

    def log_unfetched(self, entry: Entry, annotation: str) -> None:
        if isinstance(entry.target, WebTarget):
            self.changes.log(unfetched_line(entry.target, entry.status, annotation))

    def _without_capture(self, entry: Entry, status: int, note: str) -> None:
        self.finish(entry, status, note)
        self.changes.journal("outcome", entry=entry)
