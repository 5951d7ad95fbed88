"""A harvest's summary in words. The terminal and report.html both show these."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from socialcrawl.frontier.money import dollars, is_bound, micro, spent_in_all
from socialcrawl.reports.gaps import NamedGap
from socialcrawl.reports.summary import Summary
from socialcrawl.schema.causes import CAUSES, NO_FILES
from socialcrawl.schema.tally import FURTHER_RENAMED, GUESSED, JUDGED, QUOTA, REJECTED, RENAMED

_PLURALS = {"medium": "media", "collection": "others"}


class Section(NamedTuple):
    """The gaps of one cause."""

    title: str
    advice: str
    gaps: list[NamedGap]
    more: int


def sections(summary: Summary, new: bool) -> list[Section]:
    harvest, found = summary.harvest, []
    named = [gap for gap in summary.gaps if (gap.since == harvest.id) == new]
    for name in dict.fromkeys(gap.cause for gap in named):
        fresh, gaps = summary.new_counts.get(name, 0), [gap for gap in named if gap.cause == name]
        total = fresh if new else summary.gap_counts[name] - fresh
        found.append(Section(f"{CAUSES[name].title} ({total:,})", CAUSES[name].advice, gaps, total - len(gaps)))
    return found


def figures(summary: Summary) -> Iterator[str]:
    harvest, count = summary.harvest, Counter(summary.tally)
    yield (
        f"{count['posts']:,} posts from {count['calls']:,} API calls, {count['urls']:,} URLs,"
        f" {sum(file.length for file in summary.warcs) / 1e6:,.1f} MB in {len(summary.warcs)} WARC files"
    )
    unbilled = harvest.settings.get("budget.unbilled_usd", 0)
    is_total_bound = summary.is_total_bound and is_bound(harvest)
    if harvest.spent_before + harvest.spent or not is_total_bound:
        cut_off = (
            f", of which {dollars(harvest.unanswered)} for calls cut off or unanswered" if harvest.unanswered else ""
        )
        total = ("" if is_total_bound else "about ") + dollars(spent_in_all(unbilled, harvest))
        yield f"Spent {summary.spent_is} {dollars(harvest.spent)}{cut_off}; {total} in all harvests"
    if not is_bound(harvest):
        yield "The bill may be higher: a paid stream has not been read to its end, and what is sent is billed even if it never arrives"
    if (doubtful := harvest.unanswered_before + harvest.unanswered - micro(unbilled)) > 0:
        yield f"{dollars(doubtful)} of the total may never have been billed. If the platform's bill shows that, add it to budget.unbilled_usd"
    for quota, units in QUOTA.members(count).items():
        yield f"Took {units:,} of {quota}"
    for what, plural in JUDGED.items():
        if rejected := REJECTED[what].members(count):
            by_rule = ", ".join(f"{n:,} by {rule}" for rule, n in rejected.items())
            yield f"{plural[0].upper()}{plural[1:]} left out: {by_rule}"
    if count["robots"]:
        yield f"{count['robots']:,} URLs are forbidden by robots.txt"
    if count["deleted"]:
        yield f"{count['deleted']:,} posts were found deleted"
    for rename in RENAMED.members(count):
        yield f"Renamed: {rename}"
    if count[FURTHER_RENAMED]:
        yield f"Renamed: {count[FURTHER_RENAMED]:,} more seeds. `check` lists them all"
    for platform, seeds in GUESSED.members(count).items():
        yield f"{seeds:,} {platform} seeds were matched to an account by a guess. Check them in `export --format seeds`"


def stated_line(gap: str) -> str:
    return f"Not collected from {gap}. {CAUSES[NO_FILES].advice}"


def minor_line(counts: dict[str, int]) -> str:
    kinds = (f"{n:,} {kind if n == 1 else _PLURALS.get(kind, kind + 's')}" for kind, n in counts.items())
    return f"Minor gaps, such as dead links and counts that are a little short: {', '.join(kinds)}"


def other_gaps(summary: Summary) -> Iterator[str]:
    yield from map(stated_line, summary.stated)
    if summary.minor_counts:
        yield minor_line(summary.minor_counts)
    if summary.acknowledged:
        yield f"Acknowledged gaps: {summary.acknowledged:,}"
    if summary.untouched:
        yield f"Gaps that earlier harvests reported: {summary.untouched:,}"


def gap_lines(summary: Summary) -> Iterator[str]:
    for heading, new in (("New gaps:", True), ("Gaps that were known before:", False)):
        found = sections(summary, new)
        if found:
            yield heading
        for section in found:
            yield f"  {section.title}. {section.advice}"
            yield from (f"    {gap}" for gap in section.gaps)
            if section.more:
                yield f"    and {section.more:,} more"
    yield from other_gaps(summary)
    if summary.gap_counts or summary.untouched:
        yield "`socialcrawl gaps COLLECTION` lists them all, and takes your acknowledgements."


def summary_lines(summary: Summary) -> Iterator[str]:
    yield f"Harvest {summary.harvest.id} {summary.status}."
    yield from (f"  {line}" for line in figures(summary))
    yield from gap_lines(summary)
    if summary.suggested:
        yield "Suggested seeds, from hashtags that recur:"
        yield from (f"  {found.ref} ({found.posts:,} posts)" for found in summary.suggested[:5])
    if not summary.harvest.finished:
        advice = "" if summary.running else " Run the same command to resume."
        yield f"{summary.tally.get('queued', 0):,} targets are waiting.{advice}"
