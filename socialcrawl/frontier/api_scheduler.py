"""Leases API queues one call at a time: whose turn it is, how large a page, and whether it can be paid for."""

import time
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from socialcrawl.config.guard import PluginFault
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier import money
from socialcrawl.frontier.frontier import WITHDRAWN, Frontier
from socialcrawl.frontier.paging import Pager
from socialcrawl.frontier.quotas import Quotas, allowed
from socialcrawl.plugin.platform import Endpoint
from socialcrawl.schema.entry import Entry, Gap, Outcome
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.marks import Marks
from socialcrawl.schema.tables import ENTRIES, QUEUES, SEEDS, Queue
from socialcrawl.schema.target import ApiTarget, AuditTarget, CallTarget, Job, Lease, LookupTarget, Tier
from socialcrawl.store.lookup import post_by_name
from socialcrawl.util import times

ALL_QUEUES = 1 << 20
SAMPLE = 10  # posts that a discovered account is judged by
_PAID_PAGE = 100  # results; a page whose answer is lost is booked in full
_CLEAR = 500  # entries settled in one commit when none of them can be called


def pager(frontier: Frontier, entry: Entry) -> Pager:
    target, harvest = entry.call, frontier.changes.harvest
    languages = target.languages if isinstance(target, CallTarget) else ()
    # What a search passed over under one filter is not covered under another.
    if entry.marks is None or entry.marks.languages != languages:
        entry.marks = Marks(languages=languages)
    entry.gaps = list(entry.gaps)
    return Pager(
        frontier.plugins.endpoint(target.ref), entry.marks, target.window or (harvest.since, harvest.until), entry.gaps
    )


def post_limit(plugins: Plugins, target: ApiTarget) -> tuple[int, str] | None:
    """The most posts that one harvest takes from this list, and the setting that says so."""
    settings = plugins.settings
    if isinstance(target, AuditTarget):
        return None
    limits = []
    if target.ref.kind == "timeline":
        limits.append((settings.limits.posts_per_account, "limits.posts_per_account"))
    if target.is_seed:
        limits.append((settings.limits.posts_per_seed, "limits.posts_per_seed"))
    elif target.ref.kind not in ("followers", "thread"):
        limits.append((settings.discover.posts, "discover.posts"))
    return min(((limit, name) for limit, name in limits if limit is not None), default=None)


def _largest(endpoint: Endpoint) -> int:
    size = max(endpoint.batch, endpoint.sizes[1])
    return max(endpoint.sizes[0], min(size, _PAID_PAGE)) if endpoint.price else size


def _tier(queue: Queue) -> int:
    return next((tier for tier, count in enumerate(queue.waiting) if count), len(Tier))


def _stage(tier: int) -> int:
    """The tiers that serve the seeds' newest posts share the money evenly."""
    return max(tier, Tier.NEWEST)


def _leads_to_list(target: ApiTarget) -> bool:
    return isinstance(target, LookupTarget) and bool(target.then)


class ApiScheduler:
    def __init__(self, frontier: Frontier, worker: str) -> None:
        self._frontier = frontier
        self._changes = frontier.changes
        self._plugins = frontier.plugins
        self._worker = worker
        self._limits = self._plugins.settings.limits
        self._limited = self._limits.posts is not None or self._limits.accounts is not None
        self._now = time.time()
        self.settled = False  # some entry left its queue without a call
        self.queues = self._changes.current(QUEUES, self._changes.store.first(QUEUES, "state", "api", ALL_QUEUES))
        paid = {name for name, platform in self._plugins.platforms.items() if platform.charges}
        self._paid = [queue for queue in self.queues if queue.platform in paid]
        self._paid_names = {queue.name for queue in self._paid}
        self._standing: _Standing | None = None

    def lease(self, count: int) -> list[Lease]:
        leases: list[Lease] = []
        free = (queue for queue in self.queues if not queue.owner and queue.not_before <= self._now)
        self._changes.store.expect_first(ENTRIES, "queue", islice((queue.name for queue in free), count), 1)
        for queue in sorted(self.queues, key=_tier):
            if len(leases) >= count:
                break
            stopped = self._halt(queue)
            due = stopped or (queue.not_before <= self._now and self._has_turn(queue))
            if not queue.owner and any(queue.waiting) and due and (job := self._job(queue)):
                queue = self._frontier.queue(queue.name)
                queue.owner, queue.epoch = self._worker, queue.epoch + 1
                leases.append(Lease(queue.name, queue.epoch, [job]))
        return leases

    def _halt(self, queue: Queue) -> str:
        own = queue.halted if queue.harvest == self._changes.harvest_id else ""
        return self._changes.harvest.halted.get(queue.platform) or own

    def _has_turn(self, queue: Queue) -> bool:
        """Queues that share money or a limit go tier by tier. One that waits out a rate limit holds none up."""
        tier = _tier(queue)
        if queue.owner or tier == len(Tier):
            return False
        if not (self._limited or queue.name in self._paid_names):
            return True
        if self._standing is None:
            rivals = self.queues if self._limited else self._paid
            active = (rival for rival in rivals if rival.owner or rival.not_before <= self._now)
            self._standing = _Standing(min(map(_tier, active), default=tier), min(map(_tier, rivals)))
        if self._limited and tier == Tier.DISCOVERY:  # all mentions are counted before the most mentioned are chosen
            return self._standing.lowest == tier and (
                not self._limit_may_bite or self._head_order(queue) <= self._best_head
            )
        return self._standing.tier >= tier

    @cached_property
    def _limit_may_bite(self) -> bool:
        limits, harvest = self._limits, self._changes.harvest
        waiting = sum(queue.waiting[Tier.DISCOVERY] for queue in self.queues)
        posts = waiting * self._plugins.settings.discover.posts
        too_many = limits.accounts is not None and harvest.accounts + waiting > limits.accounts
        return too_many or (limits.posts is not None and harvest.posts + posts > limits.posts)

    @cached_property
    def _best_head(self) -> float:
        return min(map(self._head_order, self.queues))

    def _head(self, queue: Queue, count: int) -> list[Entry]:
        entries = self._changes.current(ENTRIES, self._changes.store.first(ENTRIES, "queue", queue.name, count))
        return [entry for entry in entries if entry.queue]

    def _head_order(self, queue: Queue) -> float:
        return min((entry.order for entry in self._head(queue, 1)), default=float("inf"))

    def _job(self, queue: Queue) -> Job | None:
        for entry in self._head(queue, 1):
            try:
                return self._call(queue, entry)
            except _Settled:
                self.settled, self._standing = True, None
        # A limit or a missing credential that settled the first entry usually holds for those behind it too.
        tier = _tier(queue)
        for entry in self._head(queue, _CLEAR):
            if entry.tier != tier or not (self._halt(queue) or self._has_turn(queue)):
                break
            try:
                return self._call(queue, entry)
            except _Settled:
                self._standing = None if _tier(queue) != tier else self._standing
        return None

    def _call(self, queue: Queue, entry: Entry) -> Job | None:
        """The entry's next call, or None if it must wait. Raises _Settled if it left the queue instead."""
        target = entry.call
        if not self._plugins.can_ask(target.ref):
            self._frontier.leave(
                entry, Gap("plugin", f"no plugin of the collection asks for {target.platform} {target.ref.kind}")
            )
            raise _Settled
        platform = self._plugins.platforms[target.platform]
        endpoint = platform.endpoints[target.ref.kind]
        if isinstance(target, AuditTarget) and not target.recheck:
            endpoint = replace(endpoint, price=endpoint.bare_price)
        self._check(queue, entry)
        paging = target.paging
        if paging is None:
            limit = post_limit(self._plugins, target)
            paging = pager(self._frontier, entry).first(limit and limit[0])
        if paging is None:
            self._frontier.settle(entry, Outcome.CAPTURED, "already covered")
            raise _Settled
        quotas = Quotas(self._changes, platform, target.ref.kind, queue.name)
        can_wait = bool(target.trail.depth) or (endpoint.can_wait and not target.is_seed)
        if used_up := quotas.used_up(can_wait):
            until, quota = used_up
            if until - self._now > self._plugins.settings.politeness.max_wait:
                kept = f", of which {quota.kept:.0%} are kept for the seeds' lists" if can_wait and quota.kept else ""
                detail = f"{platform.name} allows {allowed(platform, quota)}{kept}"
                raise self._leave(entry, "quota", f"{detail}; there is room again at {times.iso(until)}")
            self._frontier.queue(queue.name).not_before = until
            return None
        if endpoint.price and self._changes.harvest.silent.get(target.platform) and self._is_probing(target.platform):
            return None
        target = replace(target, paging=paging)
        size = self._affordable(entry, endpoint, self._wanted(queue, target, endpoint))
        if not size:
            return None
        if endpoint.batch > 1:
            batch = self._head(queue, size)
            kind = type(target), target.ref.kind, entry.tier
            alike = [e.target for e in batch if (type(e.target), e.target.ref.kind, e.tier) == kind]
            size = len(alike) or 1
            job = Job(alike or [target], "", size)
        else:
            job = Job([target], "", size)
        try:
            job.call = platform.request(job.query)
        except PluginFault as fault:
            raise self._leave(entry, "plugin", str(fault)) from None
        job.url = job.call.url
        quotas.take()
        if endpoint.price:
            money.reserve(self._changes, job, size * money.micro(endpoint.price))
        if self._is_new_account(entry):
            self._changes.edit_harvest().accounts += 1
        entry.target = target
        self._changes.put(ENTRIES, entry)
        return job

    @staticmethod
    def _is_new_account(entry: Entry) -> bool:
        target = entry.call
        return target.ref.kind == "timeline" and target.trail.depth > 0 and target.paging is None

    def _check(self, queue: Queue, entry: Entry) -> None:
        target, harvest, limits = entry.call, self._changes.harvest, self._limits
        seed = self._changes.get(SEEDS, target.trail.seed)
        if seed and not seed.is_wanted and target.is_seed and harvest.kind not in ("audit", "patch"):
            self._frontier.settle(entry, Outcome.REFUSED, "the seed was removed")
            raise _Settled
        if self._is_withdrawn(target):
            self._frontier.reject(entry, WITHDRAWN, "account" if target.ref.kind != "post" else "url")
            raise _Settled
        if missing := self._plugins.platforms[target.platform].missing_credentials(target.ref.kind, target.ref.value):
            raise self._leave(entry, "credentials", f"set {missing}")
        if reason := self._halt(queue):
            raise self._leave(entry, "quota" if queue.is_spent and reason == queue.halted else "stopped", reason)
        if limits.posts is not None and harvest.posts >= limits.posts:
            raise self._leave(entry, "limit", f"limits.posts = {limits.posts} was reached")
        discovered = self._is_new_account(entry) or (_leads_to_list(target) and target.trail.depth)
        if discovered and limits.accounts is not None and harvest.accounts >= limits.accounts:
            raise self._leave(entry, "limit", f"limits.accounts = {limits.accounts} was reached")

    def _is_withdrawn(self, target: ApiTarget) -> bool:
        """The order may have come while the call waited, or between two pages."""
        if not (self._frontier.withdrawals and isinstance(target, CallTarget)):
            return False
        withdrawals, post = self._frontier.withdrawals, PostKey(target.platform, target.value)
        if target.ref.kind == "post":
            held = post_by_name(self._changes, post)
            return withdrawals.hides(held) if held else post in withdrawals
        return AccountKey(target.platform, target.account) in withdrawals

    def _leave(self, entry: Entry, cause: str, detail: str) -> "_Settled":
        paging = pager(self._frontier, entry)
        self._frontier.leave(entry, paging.gap(cause, detail, entry.call.paging or paging.first(None)))
        return _Settled()

    def _is_probing(self, platform: str) -> bool:
        return any(queue.owner for queue in self._paid if queue.platform == platform)

    def _wanted(self, queue: Queue, target: ApiTarget, endpoint: Endpoint) -> int:
        least, size = endpoint.sizes[0], _largest(endpoint)
        if endpoint.price and self._changes.harvest.silent.get(target.platform):
            return least  # until one is answered, as each may be billed in full
        if target.paging and target.paging.widest:
            return size
        if queue.page_size and queue.harvest == self._changes.harvest_id:
            size = max(least, min(size, queue.page_size))
        if endpoint.batch > 1:
            return size
        paging = target.paging
        assert paging is not None
        if paging.limit is not None:
            size = min(size, paging.limit - paging.taken)
        if self._limits.posts is not None:
            size = min(size, self._limits.posts - self._changes.harvest.posts)
        if (
            target.ref.kind == "timeline"
            and target.trail.depth
            and not paging.page
            and self._plugins.rules.judges_accounts
        ):
            size = min(size, SAMPLE)
        return max(size, least)

    def _affordable(self, entry: Entry, endpoint: Endpoint, wanted: int) -> int:
        """The page size that the money allows; 0 to wait until calls ahead have settled."""
        if not endpoint.price:
            return wanted
        left, setting = money.remaining(self._plugins.settings.budget, self._changes.harvest)
        stage = _stage(entry.tier)
        kept = sum(self._claim(queue, stage) for queue in self._paid)
        if self._changes.harvest.streaming and not _leads_to_list(entry.call):  # what is live cannot be asked for later
            kept += money.allowance(self._plugins.settings.budget, self._changes.harvest) // 2
        # A lookup is worth paying for only if the smallest page of what it leads to can follow.
        unit = money.micro(endpoint.price) + self._price_of_list(entry.call, 0)
        most = (left - kept) // unit
        if most < endpoint.sizes[0]:
            if kept or any(queue.owner for queue in self._paid):
                return 0
            need = money.dollars(unit * endpoint.sizes[0])
            raise self._leave(
                entry, "budget", f"the next call could cost {need}, which is more than is left of {setting}"
            )
        if endpoint.batch > 1:
            return min(wanted, most)
        peers = sum(n for queue in self._paid for tier, n in enumerate(queue.waiting) if _stage(tier) == stage)
        return min(wanted, max(endpoint.sizes[0], most // peers))

    def _claim(self, queue: Queue, stage: int) -> int:
        """Money kept back for a queue's earlier turns."""
        count = sum(n for tier, n in enumerate(queue.waiting) if _stage(tier) < stage)
        for entry in self._head(queue, 1) if count else ():
            if not self._plugins.can_ask(entry.target.ref):
                break
            endpoint = self._plugins.endpoint(entry.target.ref)
            return count * (
                money.micro(endpoint.price) * min(endpoint.sizes[1], _PAID_PAGE) + self._price_of_list(entry.call, 1)
            )
        return 0

    def _price_of_list(self, target: ApiTarget, bound: int) -> int:
        """The price of the smallest (0) or largest (1) page that a lookup leads to."""
        if not isinstance(target, LookupTarget) or not target.then:
            return 0
        endpoint = self._plugins.endpoint(target.wanted)
        return money.micro(endpoint.price) * endpoint.sizes[bound]


class _Standing(NamedTuple):
    """Where the queues that share money or a limit stand."""

    tier: int  # the first that has a call due or under way
    lowest: int  # the first that has any


class _Settled(Exception):
    """The entry left its queue without a call."""
