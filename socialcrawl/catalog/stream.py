"""Takes in a segment of a stream or an import: its posts, deletions and notices of what the platform withheld."""

from msgspec.structs import replace

from socialcrawl.catalog.discovery import Discovery
from socialcrawl.catalog.posts import Catalog
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.capture import CUT_OFF, UNEDITED, Capture
from socialcrawl.schema.entry import Entry, Gap, Outcome
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import ENTRIES, NOTICES, Notice
from socialcrawl.schema.tally import WITHHELD
from socialcrawl.schema.target import CallTarget, Trail
from socialcrawl.util import times

MAX_GAPS = 1000  # of one stream in one harvest; later ones are joined


def stream_entry(frontier: Frontier, platform: str, name: str) -> Entry:
    ref = Ref(platform, "stream", name)
    entry = frontier.entry(CallTarget(ref, Trail(ref, "I")))
    if entry.harvest != frontier.changes.harvest_id:
        entry = frontier.reopened(entry)
    entry.outcome = Outcome.CAPTURED
    frontier.changes.put(ENTRIES, entry)
    return entry


def add_gap(frontier: Frontier, entry: Entry, gap: Gap) -> None:
    if len(entry.gaps) >= MAX_GAPS and entry.gaps[-1].cause == gap.cause:
        gap = replace(gap, start=entry.gaps.pop().start)
    entry.gaps = [*entry.gaps, gap]
    frontier.changes.journal("gap", target=entry.target, gap=gap)


def take_segment(frontier: Frontier, discovery: Discovery, catalog: Catalog, capture: Capture) -> None:
    changes, job, exchange = frontier.changes, capture.job, capture.exchange
    platform, notice = job.target.platform, 0
    if capture.refusal:
        gap = Gap("refused", str(capture.refusal), exchange.started, exchange.ended, final=True)
        add_gap(frontier, stream_entry(frontier, platform, job.stream), gap)
        return
    for target, page in zip(job.calls, capture.pages, strict=True):
        catalog.add_accounts(platform, page.accounts, imported=bool(job.importer))
        fresh = catalog.add_posts([target], page, capture)
        changes.edit_harvest().posts += len(fresh)
        for held in fresh:
            catalog.consider(held)
        discovery.listed_by(target, page, exchange.url)
        for name in page.deleted:
            catalog.mark_deleted(PostKey(platform, name), times.iso(exchange.started))
        notice = max(notice, page.withheld)
    if unseen := [*(capture.edits or UNEDITED).dropped_posts.values()].count(CUT_OFF):
        detail = f"{unseen:,} posts are archived, but not shown: {CUT_OFF.evidence}"
        add_gap(
            frontier,
            stream_entry(frontier, platform, job.stream),
            Gap("stopped", detail, exchange.started, exchange.ended, final=True),
        )
    problems = [problem for page in capture.pages for problem in page.problems]
    if job.importer or not (notice or problems):  # an import reports its problems by file and line
        return
    entry = stream_entry(frontier, platform, job.stream)
    if problems and len(entry.gaps) < MAX_GAPS:
        entry.gaps = [
            *entry.gaps,
            Gap(
                "unreadable",
                f"{len(problems)} messages, such as: {problems[0]}",
                exchange.started,
                exchange.ended,
                final=True,
            ),
        ]
    # Notices count from the start of their connection, and can arrive out of order.
    known = changes.get(NOTICES, job.connection) or Notice(
        job.connection, platform, entry.target.key, changes.harvest_id, 0
    )
    if notice > known.withheld:
        changes.tally[WITHHELD.name(platform)] += notice - known.withheld
        known.withheld = notice
        changes.put(NOTICES, known)
        notices = changes.current(NOTICES, changes.store.scan(NOTICES, "harvest", changes.harvest_id))
        total = sum(
            each.withheld
            for each in {n.connection: n for n in (*notices, known)}.values()
            if each.stream == known.stream
        )
        entry.gaps = [
            *(gap for gap in entry.gaps if gap.cause != "withheld" or gap.since),
            Gap("withheld", f"{total:,} posts, by its limit notices", final=True),
        ]
