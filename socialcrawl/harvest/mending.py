"""Once, for a collection that 0.1.0 harvested: takes back what that version took for done without evidence."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from socialcrawl.catalog.backfill import backfill
from socialcrawl.catalog.intake import Intake
from socialcrawl.harvest.session import Session
from socialcrawl.schema.entry import Entry, Gap, Outcome
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, HARVESTS, POSTS
from socialcrawl.schema.target import ApiTarget, AuditTarget, CallTarget
from socialcrawl.store import Store
from socialcrawl.store.lookup import latest_harvest, redirect_chain
from socialcrawl.util import times
from socialcrawl.util.batches import batched

_BATCH = 2000
_UNPROVED = Gap("unexplained", "version 0.1.0 read it, and may have passed over posts")


def forgotten_start(store: Store | None) -> dict[str, str]:
    """The setting for a --since that 0.1.0 did not remember. Without it, the next harvest would buy all history."""
    last = latest_harvest(store) if store else None
    if store is None or last is None or last.mended:
        return {}
    crawls = (harvest for harvest in store.scan(HARVESTS) if harvest.kind == "crawl")
    since = max(crawls, key=lambda harvest: harvest.id, default=last).since
    return {"limits.since": times.iso(since)} if since else {}


def mend(session: Session) -> None:
    """It can be cut off and run again. The posts are then judged and followed anew."""
    store = session.store
    for entries in batched(store.scan(ENTRIES), _BATCH):
        session.commit(partial(_doubt, entries))
    backfill(session.opened)  # which reads each post again, with the originals and media that were not asked for
    reposts = Counter(held.author_key for held in store.scan(POSTS) if held.post.repost_of)
    for counts in batched(reposts.items(), _BATCH):
        session.commit(partial(_count_reposts, counts))


def _doubt(entries: Sequence[Entry], intake: Intake) -> None:
    changes, plugins = intake.changes, intake.frontier.plugins
    for entry in changes.current(ENTRIES, entries):
        target, is_done = entry.target, entry.outcome is Outcome.CAPTURED and not entry.queue
        if isinstance(target, AuditTarget) or entry.is_live:
            continue
        if not isinstance(target, ApiTarget):
            chain = redirect_chain(changes.store, target.key) if is_done and 300 <= entry.status < 400 else []
            if chain and chain[-1].leads_to in {each.target.key for each in chain}:  # it may only have wanted a cookie
                entry.outcome, entry.gaps = Outcome.MISSING, [Gap("failed", "it redirects in a loop")]
            elif not entry.failures:
                continue
        elif not plugins.can_ask(target.ref) or _is_paid(intake, target):
            continue
        else:
            # Reading it all again finds a cap anew, if there still is one.
            entry.gaps, entry.marks = [replace(gap, on_request=False) for gap in entry.gaps if gap.cause != "cap"], None
            is_list = plugins.endpoint(target.ref).clock or target.ref.kind == "thread"
            if entry.queue and is_list:
                target.paging = None
            elif is_done and is_list and isinstance(target, CallTarget) and not target.trail.depth:
                entry.outcome, entry.gaps = Outcome.MISSING, [*entry.gaps, _UNPROVED]
        entry.failures = 0
        changes.put(ENTRIES, entry)


def _is_paid(intake: Intake, target: ApiTarget) -> bool:
    return bool(intake.frontier.plugins.endpoint(target.ref).price)


def _count_reposts(counts: Sequence[tuple[AccountKey, int]], intake: Intake) -> None:
    for key, count in counts:
        if held := intake.changes.get(ACCOUNTS, key):
            held.reposts = count
            intake.changes.put(ACCOUNTS, held)
