"""What a harvest came to. It is stored as harvest.json."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from operator import attrgetter

from msgspec import Struct

from socialcrawl import __version__
from socialcrawl.catalog.hashtags import Suggestion
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier.money import is_bound
from socialcrawl.reports.gaps import Missing, NamedGap, tally
from socialcrawl.schema.causes import NO_FILES
from socialcrawl.schema.tables import FILES, HARVESTS, Harvest, WarcFile

FORMAT = 1
NAMED = 20  # new gaps of one cause that the summary names
NAMED_STANDING = 3
_UNKNOWABLE = (
    "Posts that were deleted or hidden before they were asked for.",
    "Posts that a platform's search leaves out or indexes late, and those older than it reaches.",
    "Posts that lie behind a whole page of hidden ones, or behind an end that a server confirms by mistake on two days.",
    "Replies to a post that came after the last harvest that met it in a list.",
    "Accounts and pages that no seed leads to, and what pages load only at a click, or by scripts that were not run.",
)


class SeedRow(Struct):
    seed: str
    outcome: str
    posts: int
    detail: str
    name: str = ""
    count: str = ""  # such as "112 of about 120 posts"

    def __str__(self) -> str:
        name = f"{self.name}, {self.seed}" if self.name else self.seed
        return f"{name}: {self.outcome}, {self.posts:,} new posts" + "".join(
            f". {x}" for x in (self.count, self.detail) if x
        )


class Summary(Struct):
    format: int
    software: str
    harvest: Harvest
    spent_usd: float
    tally: dict[str, int]
    gap_counts: dict[str, int]  # by cause, of those that are neither minor nor acknowledged
    gaps: list[NamedGap]  # the worst of each cause, new and standing; gaps.jsonl has all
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
    new_counts: dict[str, int] = {}  # the part of `gap_counts` that this harvest was the first to meet
    minor_counts: dict[str, int] = {}  # by what is missing
    acknowledged: int = 0
    stated: list[str] = []  # gaps that are known beforehand
    untouched: int = 0  # open gaps that earlier harvests reported, and that this one could do nothing about
    has_earlier_gaps: bool = False  # the same, of any weight
    findings: list[str] = []  # of an audit
    is_total_bound: bool = True  # no harvest so far can have been billed more than it booked

    @property
    def status(self) -> str:
        if not self.harvest.finished:
            return "is running" if self.running else "interrupted"
        if self.gap_counts:
            return "finished with gaps"
        if self.untouched:
            return "finished with no new gaps"
        lesser = {"minor": self.minor_counts, "stated": self.stated, "acknowledged": self.acknowledged}
        if kinds := [kind for kind, some in lesser.items() if some]:
            return f"finished with only {' and '.join(kinds)} gaps"
        return "finished with no new gaps" if self.has_earlier_gaps else "finished with no known gaps"

    @property
    def spent_is(self) -> str:
        return "at most" if is_bound(self.harvest) else "about"

    @property
    def exit_status(self) -> int:
        return 1 if not self.harvest.finished else 3 if self.gap_counts else 0


def unknowable(plugins: Plugins, platforms: Container[str]) -> list[str]:
    """For any harvest, and then what these platforms say of themselves."""
    asked = (platform for name, platform in plugins.platforms.items() if name in platforms)
    return [*_UNKNOWABLE, *(line for platform in asked for line in platform.unknowable)]


def summarise(
    opened: OpenCollection, id: str, finished: float | None = None, gaps: Iterable[NamedGap] | None = None
) -> Summary:
    store = opened.store
    harvest = store.get(HARVESTS, id)
    assert harvest is not None
    harvest.finished = harvest.finished or finished
    files, software = list(store.scan(FILES, "harvest", id)), f"socialcrawl/{__version__}"
    summary = Summary(FORMAT, software, harvest, harvest.spent / 1e6, dict(tally(store, id)), {}, [], files)
    summary.is_total_bound = all(is_bound(each) for each in store.scan(HARVESTS) if each.id <= id)
    count_gaps(summary, Missing(opened, harvest) if gaps is None else gaps)
    return summary


def concerns(harvest: Harvest, gap: NamedGap) -> bool:
    """A harvest answers for what it met. A crawl or a stream also does for all that can still be had."""
    return gap.harvest == harvest.id or (harvest.kind in ("crawl", "stream") and not gap.final)


def count_gaps(summary: Summary, gaps: Iterable[NamedGap]) -> None:
    harvest = summary.harvest
    counts: Counter[tuple[str, bool]] = Counter()
    minor: Counter[str] = Counter()
    worst: dict[tuple[str, bool], list[NamedGap]] = defaultdict(list)
    summary.acknowledged = summary.untouched = 0
    summary.stated, summary.has_earlier_gaps = [], False
    for gap in gaps:
        if not concerns(harvest, gap):
            summary.untouched += gap.is_open
            summary.has_earlier_gaps = True
        elif gap.acknowledged:
            summary.acknowledged += 1
        elif gap.cause == NO_FILES:
            summary.stated.append(str(gap))
        elif gap.minor:
            minor[gap.kind] += 1
        else:
            group = gap.cause, gap.since == harvest.id
            counts[group] += 1
            insort(worst[group], gap, key=attrgetter("weight"))
            del worst[group][NAMED if group[1] else NAMED_STANDING :]
    groups = sorted(worst, key=lambda group: (not group[1], worst[group][0].weight))
    summary.gaps = [gap for group in groups for gap in worst[group]]
    summary.new_counts = {cause: counts[cause, new] for cause, new in groups if new}
    summary.gap_counts = {cause: counts[cause, True] + counts[cause, False] for cause, _ in groups}
    summary.minor_counts = dict(minor.most_common())
