"""A harvest at a glance, for report.html and for `status`."""

from collections import Counter
from collections.abc import Iterator

from socialcrawl.catalog.counts import counted_posts
from socialcrawl.catalog.hashtags import Hashtags, harvested_posts
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.plugin.model import Ref
from socialcrawl.reports.heritrix import LogTotals, most_first
from socialcrawl.reports.seeds import SeedOutcome, guess_note, seed_outcomes
from socialcrawl.reports.summary import SeedRow, Summary, unknowable
from socialcrawl.reports.wording import summary_lines
from socialcrawl.schema.entry import gaps_of
from socialcrawl.schema.tally import ACCEPTED, JUDGED, REJECTED
from socialcrawl.util import times

MAX_SEEDS = 1000
BARS = 60
_MAX_MINUTES = 20_000
_STEPS = {
    60: "minute",
    600: "10 minutes",
    3600: "hour",
    6 * 3600: "6 hours",
    86400: "day",
    7 * 86400: "week",
    30 * 86400: "30 days",
    365 * 86400: "365 days",
}


def add_overview(summary: Summary, opened: OpenCollection, totals: LogTotals | None) -> None:
    id, hashtags = summary.harvest.id, Hashtags()
    minutes: Counter[str] = Counter()
    languages: Counter[str] = Counter()
    by_seed: Counter[Ref] = Counter()
    platforms: set[str] = set()
    for held in harvested_posts(opened.store, id):
        if held.harvest == id:
            hashtags.add(held)
            # So many different minutes span two weeks, and then no bar is shorter than an hour.
            minutes[held.post.created_at[: 16 if len(minutes) < _MAX_MINUTES else 13]] += 1
            languages[held.post.lang.partition(",")[0] or "none"] += 1
            by_seed[held.seed] += 1
            platforms.add(held.platform)
    summary.suggested = [found for found, _ in hashtags.suggestions(opened.store, opened.plugins, 25)]
    summary.languages = dict(languages.most_common(12))
    summary.hosts = (
        {host: counts.urls for host, counts in most_first(totals.hosts)[:15] if counts.urls} if totals else {}
    )
    _add_bars(summary, {times.seconds(minute): count for minute, count in minutes.items() if minute})
    troubled: list[SeedRow] = []
    sound: list[SeedRow] = []
    for outcome in seed_outcomes(opened.store) if summary.harvest.kind in ("crawl", "stream") else ():
        guess = guess_note(opened.plugins, outcome.seed.ref, outcome.account)
        told = (gap.detail for entry in outcome.chain for gap in gaps_of(entry) if gap.cause != "count")
        details = "; ".join(dict.fromkeys(filter(None, (*told, guess))))
        rows = sound if outcome.state == "harvested" and not guess else troubled
        if len(rows) < MAX_SEEDS:
            ref, count = outcome.seed.ref, count_of(opened, outcome)
            rows.append(
                SeedRow(str(ref), outcome.state, by_seed[ref], details or outcome.redirect, outcome.name, count)
            )
        summary.seed_count += 1
        platforms.add(outcome.seed.ref.platform)
    summary.unknowable = unknowable(opened.plugins, platforms)
    summary.seeds = [*troubled, *sound][:MAX_SEEDS]


def count_of(opened: OpenCollection, outcome: SeedOutcome) -> str:
    held, ref = outcome.account, outcome.seed.ref
    if ref.kind != "timeline" or held is None or held.account.post_count is None or not opened.plugins.can_ask(ref):
        return ""
    return f"{counted_posts(opened.store, opened.plugins, held):,} of about {held.account.post_count:,} posts"


def _add_bars(summary: Summary, counts: dict[float, int]) -> None:
    moments = [*counts, *(times.seconds(bound) for gap in summary.gaps for bound in (gap.start, gap.end) if bound)]
    if counts:
        span = max(moments) - min(moments)
        summary.step = step = next((step for step in _STEPS if span / step < BARS), max(_STEPS))
        summary.first_bar = min(moments) // step * step
        summary.bars = [0] * (int((max(moments) - summary.first_bar) // step) + 1)
        for moment, count in counts.items():
            summary.bars[int((moment - summary.first_bar) // step)] += count


def bar_rows(summary: Summary) -> list[tuple[str, int]]:
    """The chart as a table."""
    starts = (summary.first_bar + number * summary.step for number in range(len(summary.bars)))
    length = 10 if summary.step >= 86400 else 16
    return [(times.iso(at)[:length].replace("T", " "), n) for at, n in zip(starts, summary.bars, strict=True) if n]


def step_name(summary: Summary) -> str:
    return _STEPS.get(summary.step, "")


def shaded(summary: Summary) -> list[tuple[float, float, str]]:
    """Each gap that lies in time, with its start and end counted in bars."""
    spans = []
    for gap in summary.gaps if summary.bars else ():
        if gap.start or gap.end:
            start, end = (
                (times.seconds(bound) - summary.first_bar) / summary.step if bound else None
                for bound in (gap.start, gap.end)
            )
            spans.append((start or 0, len(summary.bars) if end is None else end, str(gap)))
    return spans


def decisions(summary: Summary) -> list[tuple[str, str, int, int]]:
    """What was judged, the rule, and how many it accepted and rejected."""
    rows = []
    for what, plural in JUDGED.items():
        accepted, rejected = ACCEPTED[what].members(summary.tally), REJECTED[what].members(summary.tally)
        rows += [
            (plural, rule, accepted.get(rule, 0), rejected.get(rule, 0))
            for rule in sorted({*accepted, *rejected} - {"default"})
        ]
    return rows


def status_lines(summary: Summary) -> Iterator[str]:
    yield from summary_lines(summary)
    if summary.bars:
        peak = max(summary.bars)
        gaps = {bar for start, end, _ in shaded(summary) for bar in range(int(start), int(end) + 1)}
        yield f"Posts by {step_name(summary)} from {times.iso(summary.first_bar)[:16]}, at most {peak:,}:"
        yield "  " + "".join(" ▁▂▃▄▅▆▇█"[-(-8 * count // peak)] for count in summary.bars)
        if gaps:
            yield "  " + "".join("░" if bar in gaps else " " for bar in range(len(summary.bars))) + " gaps"
    for heading, counts in (("Languages, as labelled", summary.languages), ("Top hosts", summary.hosts)):
        if counts:
            yield f"{heading}: " + ", ".join(f"{name} {count:,}" for name, count in list(counts.items())[:8])
    yield from (
        f"Rule {rule} on {what}: {accepted:,} accepted, {rejected:,} rejected"
        for what, rule, accepted, rejected in decisions(summary)
    )
    yield f"Seeds ({summary.seed_count:,}), each with the new posts that it led to:"
    yield from (f"  {row}" for row in summary.seeds[:20])
    yield "What cannot be known:"
    yield from (f"  {line}" for line in summary.unknowable)
