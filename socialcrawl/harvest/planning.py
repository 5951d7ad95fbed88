"""Opens or resumes a harvest, and queues its seeds and what earlier harvests left."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from socialcrawl import __version__
from socialcrawl.catalog.intake import Intake
from socialcrawl.harvest.session import Session
from socialcrawl.schema.journal import operator
from socialcrawl.schema.tables import (
    ACCOUNTS,
    ENTRIES,
    HARVESTS,
    LOCKS,
    NOT_IMPORTED,
    POSTS,
    SEEDS,
    Entry,
    Gap,
    Harvest,
    HeldAccount,
    Lock,
    Seed,
)
from socialcrawl.schema.target import WEB, ApiTarget, PageTarget
from socialcrawl.seeds.seedlist import SeedList
from socialcrawl.store import Store
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util import times
from socialcrawl.util.batches import batched

T = TypeVar("T")
_NO_TIME = (1.0, 1.0)
_BATCH = 2000


def open_harvest(store: Store) -> tuple[Harvest, bool]:
    """The interrupted harvest or a new one, and whether it is resumed."""

    def work() -> tuple[Harvest, bool]:
        # Machines that start together all write this one document, so only one of them opens the harvest.
        store.put(LOCKS, [Lock("opening", time.time())])
        last = latest_harvest(store)
        if last and not last.finished:
            return last, True
        # Ids sort by time, so two harvests cannot start in the same second.
        now = max(time.time(), int(last.started) + 1 if last else 0)
        harvest = Harvest(times.digits14(now), now)
        if last:
            harvest.settings, harvest.scope = last.settings, last.scope
            harvest.plugins, harvest.components = last.plugins, last.components
            harvest.spent_before = last.spent_before + last.spent
        store.put(HARVESTS, [harvest])
        return harvest, False

    return store.transact(work)


class Planner:
    def __init__(self, session: Session, note: str = "") -> None:
        self._session = session
        self._store = session.store
        self._who = {"operator": session.plugins.settings.warc.operator or operator(), "note": note}

    def _in_batches(self, items: Iterable[T], step: Callable[[Sequence[T], Intake], None]) -> None:
        for batch in batched(items, _BATCH):
            self._session.commit(partial(step, batch))

    def record_start(
        self,
        kind: str,
        gaps: list[tuple[str, Gap]],
        components: Sequence[str] | None,
        since: float | None = None,
        until: float | None = None,
    ) -> None:
        def work(intake: Intake) -> list[str]:
            changes, values = intake.changes, self._session.plugins.values
            harvest = changes.edit_harvest()
            for key in sorted({*harvest.settings, *values}):
                if harvest.settings.get(key) != values.get(key):
                    changes.journal("setting", key=key, old=harvest.settings.get(key), new=values.get(key), **self._who)
            unread = [gap for gap in harvest.gaps if gap[1].cause == NOT_IMPORTED and gap not in gaps]
            harvest.settings, harvest.gaps, harvest.halted, harvest.closer = values, unread + gaps, {}, ""
            harvest.since, harvest.until = since or harvest.since, until or harvest.until
            harvest.kind, harvest.streaming = kind, kind == "stream"
            now = harvest.components if components is None else list(components)  # an import does not use Scrapy
            gone = [name for name in harvest.components if name not in now]
            harvest.plugins, harvest.components = list(self._session.plugins.used), now
            changes.journal("start", version=__version__, harvest=harvest, **self._who)
            return gone

        if gone := self._session.commit(work):
            self._session.say(f"The last run had Scrapy components that this one lacks: {', '.join(gone)}")

    def record_seeds(self, seeds: SeedList, complete: bool) -> int:
        """Bring the store's seeds in line with the files. Gives how many were removed. None are, unless all files were read."""
        self._in_batches(seeds, self._update_seeds)
        removed = 0
        gone = (seed for seed in self._store.scan(SEEDS) if seed.active and seed.ref not in seeds)
        for batch in batched((replace(seed, active=False) for seed in gone if complete), _BATCH):
            self._session.commit(partial(self._update_seeds, batch))
            removed += len(batch)
        return removed

    def _update_seeds(self, seeds: Sequence[Seed], intake: Intake) -> None:
        changes = intake.changes
        changes.fetch(SEEDS, [seed.ref for seed in seeds])
        changed = []
        for seed in seeds:
            old = changes.get(SEEDS, seed.ref)
            if old != seed:
                changes.put(SEEDS, seed)
                if old is None or replace(old, line=seed.line) != seed:
                    changed.append(seed)
        if changed:
            changes.journal("seeds", seeds=changed, **self._who)

    def queue_work(self) -> bool:
        """Gives whether the scope had changed."""
        self._session.commit(lambda intake: intake.changes.journal("planned"))
        self._queue_leftovers()
        self._queue_seeds()
        return self._rejudge()

    def _queue_seeds(self) -> None:
        def work(seeds: Sequence[Seed], intake: Intake) -> None:
            harvest, platforms = intake.changes.harvest, self._session.plugins.platforms
            for seed in seeds:
                ref = seed.ref
                if ref.platform == WEB:
                    intake.discovery.seed(seed)
                elif not self._session.plugins.can_ask(ref):
                    continue
                elif harvest.streaming:
                    if ref.kind == "timeline":  # an empty window resolves the account, and asks for no posts
                        intake.discovery.seed(seed, window=_NO_TIME)
                elif ref.kind != "stream":
                    intake.discovery.seed(seed)
                elif listed := platforms[ref.platform].fill(ref):
                    intake.discovery.seed(Seed(listed), ref)

        self._in_batches((seed for seed in self._store.scan(SEEDS) if seed.active), work)

    def _queue_leftovers(self) -> None:
        def work(entries: Sequence[Entry], intake: Intake) -> None:
            for entry in intake.changes.current(ENTRIES, entries):
                # What failed in this same harvest has had its tries.
                if entry.carry and (entry.harvest != self._session.harvest or not entry.failures):
                    self._again(entry, intake)

        self._in_batches(self._store.scan(ENTRIES, "later", "carry"), work)

    def _again(self, entry: Entry, intake: Intake) -> None:
        plugins, target = self._session.plugins, replace(entry.target, tries=0)
        seed = intake.changes.get(SEEDS, target.trail.seed)
        known = target.platform == WEB or plugins.can_ask(target.ref)
        only_resolves = isinstance(target, ApiTarget) and target.window == _NO_TIME
        if not known or only_resolves or (seed and not seed.active and target.is_seed):
            entry.carry = False
            intake.changes.put(ENTRIES, entry)
            return
        if isinstance(target, PageTarget):
            intake.discovery.page(replace(target, once=False), again=True)
            return
        assert isinstance(target, ApiTarget)  # robots.txt is asked for when a page needs it
        target.waits = 0
        if plugins.endpoint(target.ref).clock:
            target.paging = None  # the marks say where to go on, after the new posts
        fresh = intake.frontier.reopened(entry)
        fresh.votes = entry.votes
        intake.frontier.queue(intake.frontier.queue_name(target), target.platform).halted = ""
        intake.frontier.enqueue(fresh, target)

    def _rejudge(self) -> bool:
        """If the scope has changed, judge all that is held again. Gives whether it had."""
        session = self._session
        digest = session.plugins.scope_digest
        old = session.commit(lambda intake: intake.changes.harvest.scope)
        if old == digest:
            return False

        def accounts(held: Sequence[HeldAccount], intake: Intake) -> None:
            for account in held:
                intake.catalog.judge_account(account.key, [])

        def refusals(entries: Sequence[Entry], intake: Intake) -> None:
            for entry in intake.changes.current(ENTRIES, entries):
                # Accounts come back by way of the posts that mention them.
                if isinstance(entry.target, PageTarget):
                    self._again(entry, intake)
                else:
                    entry.harvest = ""
                    intake.changes.put(ENTRIES, entry)

        def note(intake: Intake) -> None:
            intake.changes.edit_harvest().scope = digest

        if old:
            self._in_batches(self._store.scan(ENTRIES, "later", "refused"), refusals)
            self._in_batches((held for held in self._store.scan(ACCOUNTS) if held.verdict), accounts)
            self._in_batches(self._store.scan(POSTS), lambda posts, intake: intake.catalog.reconsider(posts))
        session.commit(note)
        return bool(old)
