"""Posts over time, with the times of which posts are known to be missing."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise

from socialcrawl.web.digest import BEFORE, FOUND_DELETED, SINCE, Span
from socialcrawl.web.missing import bounds, cause_title

HOUR, DAY = 3600, 86400
HOURLY_BELOW = 3 * DAY
_MOST_BARS = 72
_HEIGHT = 100
_LENGTHS = {"hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 30.4 * DAY, "year": 365 * DAY}
_LABELS = {"hour": "%Y-%m-%d %H:00", "month": "%Y-%m", "year": "%Y"}


@dataclass(slots=True)
class Bar:
    label: str
    first_day: str
    last_day: str
    count: int = 0
    missing: list[str] = field(default_factory=list)  # the causes, each with its number of gaps
    url: str = ""


@dataclass
class Chart:
    unit: str
    bars: list[Bar]
    peak: int

    @property
    def has_gaps(self) -> bool:
        return any(bar.missing for bar in self.bars)

    # SVG paths, in which a bar is 1 wide and the highest reaches from 100 up to 0.

    @property
    def posts_path(self) -> str:
        heights = (max(_HEIGHT * bar.count / self.peak, 1) if bar.count else 0 for bar in self.bars)
        return "".join(f"M{x}.1 {_HEIGHT}v-{height:.1f}h.8V{_HEIGHT}z" for x, height in enumerate(heights) if height)

    @property
    def missing_path(self) -> str:
        return "".join(f"M{x} -8h1V{_HEIGHT}h-1z" for x, bar in enumerate(self.bars) if bar.missing)

    @property
    def mark_path(self) -> str:
        return "".join(f"M{x} -8h1v4h-1z" for x, bar in enumerate(self.bars) if bar.missing)


def _start_of(moment: float, unit: str) -> datetime:
    start = datetime.fromtimestamp(moment // HOUR * HOUR, UTC)
    if unit != "hour":
        start = start.replace(hour=0) - timedelta(start.weekday() if unit == "week" else 0)
    return start.replace(day=1, month=start.month if unit == "month" else 1) if unit in ("month", "year") else start


def chart_of(
    periods: Mapping[int, int], step: int, spans: Iterable[Span], since: float | None, until: float | None
) -> Chart:
    """`periods` are counts by their start, and are `step` long. The chart reaches to the dates that were asked for."""
    first, last = min(periods) if since is None else since, max(periods) if until is None else until - 1
    units = (unit for unit, length in _LENGTHS.items() if length >= step and (last - first) / length < _MOST_BARS)
    starts = [_start_of(first, unit := next(units, "year"))]
    while starts[-1].timestamp() <= last:
        starts.append(_start_of(starts[-1].timestamp() + _LENGTHS[unit] * 1.03, unit))
    edges = [start.timestamp() for start in starts]
    bars = [
        Bar(start.strftime(_LABELS.get(unit, "%Y-%m-%d")), str(start.date()), str((end - timedelta(seconds=1)).date()))
        for start, end in pairwise(starts)
    ]
    for moment, count in periods.items():
        bars[min(max(bisect_right(edges, moment) - 1, 0), len(bars) - 1)].count += count
    steps: dict[str, list[int]] = defaultdict(lambda: [0] * (len(edges) + 1))  # by how many each cause's gaps change
    for span in spans:
        start, end = bounds(span)
        steps[span.cause][max(bisect_right(edges, start) - 1, 0)] += span.count
        steps[span.cause][bisect_left(edges, end)] -= span.count
    for cause, changes in steps.items():
        title = cause_title(cause)
        for bar, count in zip(bars, accumulate(changes), strict=False):
            if count > 0:
                bar.missing.append(title if cause in (BEFORE, SINCE, FOUND_DELETED) else f"{title} ({count:,})")
    return Chart(unit, bars, max(bar.count for bar in bars))
