"""A collection's latest harvest, in the terminal."""

from collections.abc import Iterator

import msgspec

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.frontier.quotas import balance, budgets
from socialcrawl.reports.gaps import Missing
from socialcrawl.reports.heritrix import LogTotals
from socialcrawl.reports.live import live_lines, live_state
from socialcrawl.reports.overview import add_overview, status_lines
from socialcrawl.reports.summary import Summary, count_gaps, summarise
from socialcrawl.schema.tables import HARVESTS
from socialcrawl.store.changes import Changes, log_file
from socialcrawl.store.lookup import latest_harvest


def status_of(opened: OpenCollection) -> Iterator[str]:
    collection, harvest = opened.collection, latest_harvest(opened.store)
    latest = harvest
    if harvest and harvest.finished and harvest.kind in ("audit", "import", "patch"):
        yield f"Last {harvest.kind}: harvests/{harvest.id}/{'audit.json' if harvest.kind == 'audit' else 'report.html'}"
        closed = list(opened.store.scan(HARVESTS, "state", "closed"))
        harvest = next(
            (found for kinds in (("crawl", "stream"), ("import", "patch")) for found in closed if found.kind in kinds),
            None,
        )
    if harvest is None or latest is None:
        yield "No harvest yet."
        return
    record, log = collection.harvest_record(harvest.id), collection.root / log_file(harvest.id)
    if harvest.finished and record.exists():
        summary = msgspec.json.decode(record.read_bytes(), type=Summary)
        count_gaps(summary, Missing(opened, latest))  # some may have been mended or acknowledged since
    else:
        summary = summarise(opened, harvest.id)
        summary.running = collection.is_busy()
        add_overview(summary, opened, LogTotals(log) if log.exists() else None)
    yield from status_lines(summary)
    if live := live_state(opened):
        yield from live_lines(live)
    for platform in opened.plugins.platforms.values():
        taken = budgets(Changes(opened.store, ""), platform)
        yield from (balance(platform, quota, used) for quota, used in taken if used)
