"""What a harvest came to. It is stored as harvest.json, and printed when a run ends."""

from collections import Counter
from collections.abc import Container, Iterator

from msgspec import Struct

from socialcrawl import __version__
from socialcrawl.catalog.hashtags import Suggestion
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier.money import dollars
from socialcrawl.schema.tables import ENTRIES, FILES, HARVESTS, NOT_IMPORTED, WORKERS, Gap, Harvest, WarcFile
from socialcrawl.schema.tally import FAULTS, JUDGED, REJECTED, RENAMED
from socialcrawl.schema.target import WEB, LookupTarget
from socialcrawl.store import Store
from socialcrawl.util import times

FORMAT = 1
NAMED = 20  # gaps of one cause that the summary names
CAUSES = {
    "bad seed": "Lines that could not be read as seeds",
    "credentials": "Credentials are missing",
    "stopped": "The platform stopped answering",
    "budget": "The budget ran out",
    "quota": "A platform's quota was used up",
    "limit": "A limit was reached",
    "unavailable": "Seeds that are gone or closed",
    "refused": "Seeds that were refused",
    "expired": "Too old for the API",
    "cap": "Further back than the API reaches",
    "filtered": "Searches that the platform filtered",
    "disconnected": "Time without a stream",
    "withheld": "Withheld by the platform",
    "no stream": "Seeds that cannot be streamed",
    "paging": "Paging broke off",
    "unreadable": "Entries that could not be read",
    NOT_IMPORTED: "What could not be imported",
    "plugin": "A plugin failed",
    "private": "Private addresses",
    "host": "Hosts that asked for a long wait",
    "failed": "Fetches that failed",
    "truncated": "Captures that were cut short",
}
_UNKNOWABLE = (
    "Posts that were deleted or hidden before they were asked for.",
    "Posts that a platform's search leaves out or indexes late, and those older than it reaches.",
    "Accounts and pages that no seed leads to, and what pages load only by script.",
)


class NamedGap(Struct, omit_defaults=True):
    subject: str
    seed: str
    cause: str
    detail: str
    start: str = ""
    end: str = ""
    carried: bool = False  # the next harvest takes it up

    def __str__(self) -> str:
        span = f" ({self.start or 'the beginning'} to {self.end or 'now'})" if self.start or self.end else ""
        return f"{self.subject}: {self.detail}{span}"


class SeedRow(Struct):
    seed: str
    outcome: str
    posts: int
    detail: str


class Summary(Struct):
    format: int
    software: str
    harvest: Harvest
    spent_usd: float
    tally: dict[str, int]
    gap_counts: dict[str, int]  # by cause
    gaps: list[NamedGap]  # the first of each cause; gaps.jsonl has all
    warcs: list[WarcFile]
    suggested: list[Suggestion] = []
    seeds: list[SeedRow] = []  # the first, those with trouble before the rest
    seed_count: int = 0
    languages: dict[str, int] = {}
    hosts: dict[str, int] = {}
    bars: list[int] = []  # posts in each `step` of seconds from `first_bar`
    step: int = 0
    first_bar: float = 0
    running: bool = False
    unknowable: list[str] = []  # what the harvest may lack without knowing

    @property
    def status(self) -> str:
        if not self.harvest.finished:
            return "is running" if self.running else "interrupted"
        return "finished with gaps" if self.gap_counts else "finished with no known gaps"

    @property
    def exit_status(self) -> int:
        return 1 if not self.harvest.finished else 3 if self.gap_counts else 0


def named(subject: str, seed: str, gap: Gap, carried: bool = False) -> NamedGap:
    start, end = ("" if moment is None else times.iso(moment) for moment in (gap.start, gap.end))
    subject = f"{subject}:{gap.line}" if gap.line else subject
    return NamedGap(subject, seed, gap.cause, gap.detail, start, end, carried)


def unknowable(plugins: Plugins, platforms: Container[str]) -> list[str]:
    """For any harvest, and then what these platforms say of themselves."""
    asked = (platform for name, platform in plugins.platforms.items() if name in platforms)
    return [*_UNKNOWABLE, *(line for platform in asked for line in platform.unknowable)]


def all_gaps(store: Store, id: str) -> Iterator[NamedGap]:
    harvest = store.get(HARVESTS, id)
    assert harvest is not None
    yield from (named(subject, "", gap) for subject, gap in harvest.gaps)
    yield from (NamedGap("plugins", "", "plugin", fault) for fault in FAULTS.members(tally(store, id)))
    for entry in store.scan(ENTRIES, "gaps", id):
        target = entry.target
        seed = target.trail.seed
        # A seed's timeline is called for by id, but the curator knows it by the seed's name.
        kind = target.wanted.kind if isinstance(target, LookupTarget) else target.ref.kind
        own = target.platform != WEB and target.is_seed and (seed.platform, seed.kind) == (target.platform, kind)
        for gap in entry.gaps:
            yield named(str(seed if own else target.ref), str(seed), gap, entry.carry)


def tally(store: Store, id: str) -> Counter[str]:
    total: Counter[str] = Counter()
    for worker in store.scan(WORKERS, "harvest", id):
        total.update(worker.tally)
    return total


def summarise(store: Store, id: str, finished: float | None = None) -> Summary:
    harvest = store.get(HARVESTS, id)
    assert harvest is not None
    harvest.finished = harvest.finished or finished
    counts: Counter[str] = Counter()
    gaps = []
    for gap in all_gaps(store, id):
        counts[gap.cause] += 1
        if counts[gap.cause] <= NAMED:
            gaps.append(gap)
    files = list(store.scan(FILES, "harvest", id))
    software = f"socialcrawl/{__version__}"
    return Summary(FORMAT, software, harvest, harvest.spent / 1e6, dict(tally(store, id)), dict(counts), gaps, files)


def summary_lines(summary: Summary) -> Iterator[str]:
    harvest, count = summary.harvest, Counter(summary.tally)
    yield f"Harvest {harvest.id} {summary.status}."
    yield (
        f"  {count['posts']:,} posts from {count['calls']:,} API calls, {count['urls']:,} URLs,"
        f" {sum(file.length for file in summary.warcs) / 1e6:,.1f} MB in {len(summary.warcs)} WARC files"
    )
    unsettled = f", of which {dollars(count['unsettled'])} for calls cut off" if count["unsettled"] else ""
    if total := harvest.spent_before + harvest.spent:
        yield f"  Spent at most {dollars(harvest.spent)}{unsettled}; {dollars(total)} in all harvests"
    for what, plural in JUDGED.items():
        if rejected := REJECTED[what].members(count):
            yield f"  {plural[0].upper()}{plural[1:]} left out: " + ", ".join(
                f"{n:,} by {rule}" for rule, n in rejected.items()
            )
    if count["robots"]:
        yield f"  {count['robots']:,} URLs are forbidden by robots.txt"
    if count["unavailable"]:
        yield f"  {count['unavailable']:,} discovered accounts and posts are gone or closed"
    if count["deleted"]:
        yield f"  {count['deleted']:,} posts were found deleted"
    for rename in RENAMED.members(count):
        yield f"  Renamed: {rename}"
    if summary.suggested:
        yield "Suggested seeds, from hashtags that recur:"
        yield from (f"  {found.ref} ({found.posts:,} posts)" for found in summary.suggested[:5])
    yield from gap_lines(summary)
    if not harvest.finished:
        advice = "" if summary.running else " Run the same command to resume."
        yield f"{count['queued']:,} targets are waiting.{advice}"
    elif any(gap.carried for gap in summary.gaps):
        yield "Run the same command again to take up what is left."


def gap_lines(summary: Summary) -> Iterator[str]:
    for cause, total in summary.gap_counts.items():
        yield f"{CAUSES.get(cause, cause)} ({total:,}):"
        yield from (f"  {gap}" for gap in summary.gaps if gap.cause == cause)
        if cause == "plugin":
            yield "  The tracebacks are in logs/diagnostic.log."
        if total > NAMED:
            yield f"  and {total - NAMED:,} more, in harvests/{summary.harvest.id}/gaps.jsonl"
