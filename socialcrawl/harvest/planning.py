"""Opens or resumes a harvest, and queues its seeds and what earlier harvests left."""

import time
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from socialcrawl import __version__
from socialcrawl.catalog.intake import Intake
from socialcrawl.collection.control import FETCHING
from socialcrawl.frontier import backoff
from socialcrawl.harvest.mending import mend
from socialcrawl.harvest.restoring import follow_up_restores
from socialcrawl.harvest.retrying import can_be_mended, comes_with_its_seed, try_again
from socialcrawl.harvest.session import BATCH, Session
from socialcrawl.plugin.model import Ref
from socialcrawl.reports.gaps import harvest_gaps
from socialcrawl.reports.seeds import seed_outcome
from socialcrawl.schema.causes import CAUSES, NOT_FOLLOWED, OF_IMPORTS
from socialcrawl.schema.entry import Entry, Gap, gaps_of
from socialcrawl.schema.journal import operator
from socialcrawl.schema.tables import (
    ACCOUNTS,
    ENTRIES,
    HARVESTS,
    LOCKS,
    POSTS,
    QUEUES,
    SEEDS,
    STANDING,
    Harvest,
    HeldAccount,
    HeldPost,
    Lock,
    Queue,
    Seed,
)
from socialcrawl.schema.target import NO_TIME, WEB, PageTarget
from socialcrawl.seeds.seedlist import SeedList
from socialcrawl.store import Store
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util import times
from socialcrawl.util.batches import batched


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
        harvest = Harvest(times.digits14(now), now, time.time(), mended=last is None or last.mended)
        if last:
            harvest.previous = last.id
            harvest.settings, harvest.scope, harvest.restores = last.settings, last.scope, last.restores
            harvest.plugins, harvest.components = last.plugins, last.components
            harvest.spent_before = last.spent_before + last.spent
            harvest.unanswered_before = last.unanswered_before + last.unanswered
            harvest.silent, harvest.without_files = last.silent, last.without_files
            harvest.gaps = [(subject, replace(gap, since=gap.since or last.id)) for subject, gap in last.gaps]
            harvest.known = {gap.id: gap.since for gap in harvest_gaps(store, last)}
        store.put(HARVESTS, [harvest])
        return harvest, False

    return store.transact(work)


class Planner:
    def __init__(self, session: Session, note: str = "", is_anonymous: bool = False) -> None:
        self._session = session
        self._store = session.store
        self._who = {"operator": "" if is_anonymous else operator(session.plugins.settings.warc.operator), "note": note}

    def record_start(
        self,
        kind: str,
        gaps: list[tuple[str, Gap]],
        components: Sequence[str] | None,
        since: float | None = None,
        until: float | None = None,
    ) -> None:
        def work(intake: Intake) -> list[str]:
            changes, harvest = intake.changes, self._with_settings(intake)
            reads_seeds = kind in ("crawl", "stream")  # and so finds again what is wrong with them
            kept = [gap for gap in harvest.gaps if gap not in gaps and (gap[1].cause in OF_IMPORTS or not reads_seeds)]
            harvest.gaps, harvest.halted, harvest.closer = kept + gaps, {}, ""
            harvest.since, harvest.until = since, until or harvest.until
            harvest.silent = dict.fromkeys(harvest.silent, 1)  # it starts with the cheapest call
            harvest.kind, harvest.streaming = kind, kind == "stream"
            harvest.streamer = self._session.presence.id if harvest.streaming else ""
            now = harvest.components if components is None else list(components)  # an import does not use Scrapy
            gone = [name for name in harvest.components if name not in now]
            harvest.plugins, harvest.components = list(self._session.plugins.used), now
            changes.journal("start", version=__version__, harvest=harvest, **self._who)
            return gone

        if gone := self._session.commit(work):
            self._session.say(f"The last run had Scrapy components that this one lacks: {', '.join(gone)}")

    def _with_settings(self, intake: Intake) -> Harvest:
        harvest, values = intake.changes.edit_harvest(), self._session.plugins.values
        for key in sorted({*harvest.settings, *values}):
            if (old := harvest.settings.get(key)) != (new := values.get(key)):
                intake.changes.journal("setting", key=key, old=old, new=new, **self._who)
        harvest.settings = values
        return harvest

    def record_settings(self) -> None:
        """Those that have changed while it runs. A rebuild takes a harvest's settings from its latest start."""

        def work(intake: Intake) -> None:
            intake.changes.journal("start", version=__version__, harvest=self._with_settings(intake), **self._who)

        self._session.commit(work)

    def record_seeds(self, seeds: SeedList, is_gap: bool) -> int:
        """Bring the store's seeds in line with the files. Gives how many were removed. None are, unless all files were read."""
        self.add_seeds(seeds)
        removed, dropped = 0, self._session.harvest if is_gap else ""
        gone = (seed for seed in self._store.scan(SEEDS) if seed.active and seed.ref not in seeds)
        for batch in batched((replace(seed, active=False, dropped=dropped) for seed in gone if seeds.complete), BATCH):
            self._session.commit(partial(self._update_seeds, batch))
            removed += len(batch)
        return removed

    def add_seeds(self, seeds: Iterable[Seed]) -> None:
        self._session.in_batches(seeds, self._update_seeds)

    def _update_seeds(self, seeds: Sequence[Seed], intake: Intake) -> None:
        changes = intake.changes
        changes.fetch(SEEDS, [seed.ref for seed in seeds])
        changed = []
        for seed in seeds:
            old = changes.get(SEEDS, seed.ref)
            if old != (new := seed.after(old, changes.harvest_id)):
                changes.put(SEEDS, new)
                if old is None or replace(old, line=seed.line) != new:
                    changed.append(seed)
        if changed:
            changes.journal("seeds", seeds=changed, **self._who)

    def queue_work(self) -> bool:
        """Gives whether the scope had changed."""
        self._session.commit(lambda intake: intake.changes.journal("planned"))
        self._clamp_waits()
        self._mend()
        self._queue_leftovers()
        self._queue_seeds(self._store.scan(SEEDS))
        follow_up_restores(self._session)
        return self._rejudge()

    def queue_more(self, seeds: Sequence[Ref], is_limit_changed: bool) -> None:
        """In a running crawl: new seeds, and what the earlier limit or budget has left."""
        details = {"seeds": seeds, "is_limit_changed": is_limit_changed}
        self._session.commit(lambda intake: intake.changes.journal("steered", **details))
        self._queue_seeds(self._store.get_many(SEEDS, seeds))

        def work(entries: Sequence[Entry], intake: Intake) -> None:
            for entry in intake.changes.current(ENTRIES, entries):
                if any(gap.cause in ("limit", "budget") and not gap.final for gap in gaps_of(entry)):
                    try_again(self._session.opened, entry, intake)

        left = self._store.scan(ENTRIES, "gaps", STANDING) if is_limit_changed else ()
        self._session.in_batches((entry for entry in left if entry.harvest == self._session.harvest), work)

    def _clamp_waits(self) -> None:
        def touch(queues: Sequence[Queue], intake: Intake) -> None:
            for queue in queues:
                intake.frontier.queue(queue.name)

        now = time.time()
        waiting = (queue for state in ("api", "ready") for queue in self._store.scan(QUEUES, "state", state))
        self._session.in_batches([queue for queue in waiting if queue.not_before > now], touch)

    def _mend(self) -> None:
        def note(intake: Intake) -> None:
            intake.changes.edit_harvest().mended = True

        if not self._session.commit(lambda intake: intake.changes.harvest.mended):
            self._session.say("Going through what version 0.1.0 harvested, to ask again for what it may have missed")
            mend(self._session)
            self._judge_all(buying=False)
            self._session.commit(note)

    def _queue_seeds(self, listed: Iterable[Seed]) -> None:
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
                        intake.discovery.seed(seed, window=NO_TIME)
                elif ref.kind != "stream":
                    intake.discovery.seed(seed)
                elif listed := platforms[ref.platform].fill(ref):
                    intake.discovery.seed(Seed(listed), ref)

        self._session.in_batches((seed for seed in listed if seed.active), work)

    def _queue_leftovers(self) -> None:
        now = self._session.harvest
        started = {harvest.id: harvest.started for harvest in self._store.scan(HARVESTS) if harvest.kind in FETCHING}
        order = sorted(started)

        def is_due(entry: Entry, intake: Intake) -> bool:
            if entry.harvest == now:  # what failed in this same harvest has had its tries
                return any(CAUSES[gap.cause].ours and not (gap.final or gap.on_request) for gap in gaps_of(entry))
            if comes_with_its_seed(entry, intake):
                return False
            passed = started[now] - started.get(entry.harvest, 0)
            return backoff.is_due(entry, len(order) - bisect_right(order, entry.harvest), passed)

        def work(entries: Sequence[Entry], intake: Intake) -> None:
            for entry in intake.changes.current(ENTRIES, entries):
                if not entry.queue and is_due(entry, intake):
                    try_again(self._session.opened, entry, intake)

        self._session.in_batches(self._store.scan(ENTRIES, "gaps", STANDING), work)

    def queue_patch(self, seeds: Iterable[Seed] | None, keys: Sequence[str] = ()) -> None:
        """Queue these seeds and entries once, or with no `seeds` all that is missing and can still be had."""

        def named(batch: Sequence[Seed], intake: Intake) -> None:
            intake.changes.journal("patch", seeds=list(batch), **self._who)
            for seed in batch:
                if (former := intake.changes.get(SEEDS, seed.ref)) and not former.is_wanted:
                    intake.changes.put(SEEDS, replace(former, patched=True))
                    intake.changes.flush()
                missing = [entry for entry in seed_outcome(intake.changes, seed).chain if can_be_mended(entry)]
                for entry in missing:
                    if entry.marks and any(gap.cause == "count" for gap in entry.gaps):
                        entry.marks.forget_ranges()
                        intake.changes.put(ENTRIES, entry)
                if missing and (seed.ref.platform == WEB or not missing[0].target.is_seed):
                    try_again(self._session.opened, missing[0], intake)  # it keeps its way from the seed
                else:
                    intake.discovery.seed(seed)

        def missing(entries: Sequence[Entry], intake: Intake) -> None:
            for entry in filter(can_be_mended, intake.changes.current(ENTRIES, entries)):
                try_again(self._session.opened, entry, intake)

        def listed(batch: Sequence[str], intake: Intake) -> None:
            intake.changes.journal("patch", seeds=[], keys=batch, **self._who)
            missing(self._store.get_many(ENTRIES, batch), intake)

        self._clamp_waits()
        self._mend()
        if seeds is None:
            self._session.commit(lambda intake: intake.changes.journal("patch", seeds=None, **self._who))
            self._session.in_batches(self._store.scan(ENTRIES, "gaps", STANDING), missing)
            follow_up_restores(self._session)
            self._queue_imported()
        else:
            self._session.in_batches(seeds, named)
            self._session.in_batches(keys, listed)

    def _queue_imported(self) -> None:
        """The links and media of imported posts. From here on, each has an outcome of its own."""

        def follow(posts: Sequence[HeldPost], intake: Intake) -> None:
            intake.changes.fetch(ACCOUNTS, [held.author_key for held in posts])
            for held in posts:
                intake.discovery.imported_post(held)

        def note(intake: Intake) -> None:
            harvest = intake.changes.edit_harvest()
            harvest.gaps = [(subject, gap) for subject, gap in harvest.gaps if gap.cause != NOT_FOLLOWED]

        if any(harvest.kind == "import" for harvest in self._store.scan(HARVESTS)):
            imported = (held for held in self._store.scan(POSTS) if held.imported and not held.context)
            self._session.in_batches((held for held in imported if held.accepted), follow)
            self._session.commit(note)

    def _rejudge(self) -> bool:
        """If the scope has changed, judge all that is held again. Gives whether it had."""
        session = self._session
        digest = session.plugins.scope_digest
        old = session.commit(lambda intake: intake.changes.harvest.scope)
        if old == digest:
            return False

        def note(intake: Intake) -> None:
            intake.changes.edit_harvest().scope = digest

        if old:
            self._judge_all(buying=True)
        session.commit(note)
        return bool(old)

    def _judge_all(self, buying: bool) -> None:
        """What is now in scope is followed. Unless `buying`, a paid call becomes a gap that names its price."""

        def refusals(entries: Sequence[Entry], intake: Intake) -> None:
            for entry in intake.changes.current(ENTRIES, entries):
                # Accounts come back by way of the posts that mention them.
                if isinstance(entry.target, PageTarget):
                    try_again(self._session.opened, entry, intake)
                elif buying and not entry.target.is_seed:
                    entry.harvest = ""
                    intake.changes.put(ENTRIES, entry)

        def accounts(held: Sequence[HeldAccount], intake: Intake) -> None:
            intake.frontier.rejudging, intake.frontier.buying = True, buying
            for account in held:
                intake.catalog.judge_account(account.key, [])

        def posts(held: Sequence[HeldPost], intake: Intake) -> None:
            intake.frontier.rejudging, intake.frontier.buying = True, buying
            intake.catalog.reconsider(held)

        self._session.in_batches(self._store.scan(ENTRIES, "later", "refused"), refusals)
        self._session.in_batches((held for held in self._store.scan(ACCOUNTS) if held.verdict), accounts)
        self._session.in_batches(self._store.scan(POSTS), posts)
