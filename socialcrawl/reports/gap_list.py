"""`socialcrawl gaps`: lists what is missing, and records what the curator acknowledges."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.reports.gap_names import GapName
from socialcrawl.reports.gaps import Missing, NamedGap
from socialcrawl.reports.wording import minor_line, stated_line
from socialcrawl.schema.causes import CAUSES, NO_FILES
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util.errors import InputError

EVERYTHING = "all"


class GapList:
    def __init__(self, opened: OpenCollection, names: Sequence[str], everything: bool) -> None:
        """`names` are ids, URLs or seeds, and causes that narrow those.

        Minor and acknowledged gaps are only counted, unless `everything`.
        """
        self._opened = opened
        self._harvest = latest_harvest(opened.store)
        self.gaps: list[NamedGap] = []
        self._minor: Counter[str] = Counter()
        self._acknowledged = 0
        self._stated: list[str] = []
        causes = {name for name in names if name in CAUSES}
        named = [GapName(opened, name) for name in names if name not in (*causes, EVERYTHING)]
        met: set[GapName] = set()
        for gap in Missing(opened, self._harvest) if self._harvest else ():
            matches = {name for name in named if name.matches(gap)}
            met |= matches
            if (named and not matches) or (causes and gap.cause not in causes):
                continue
            if everything or gap.is_open or any(name.is_the_name_of(gap) for name in matches):
                self.gaps.append(gap)
            elif gap.acknowledged:
                self._acknowledged += 1
            elif gap.cause == NO_FILES:
                self._stated.append(str(gap))
            else:
                self._minor[gap.kind] += 1
        self._is_narrowed = bool(named or causes)
        self._unmatched = [name.text for name in named if name not in met]
        if unknown := [name.text for name in named if name not in met and not name.is_held]:
            raise InputError(f"{', '.join(map(repr, unknown))}: no gap, cause, seed or URL of the collection")
        self.gaps.sort(key=lambda gap: gap.since, reverse=True)
        self.gaps.sort(key=lambda gap: (bool(gap.acknowledged), gap.weight))

    @property
    def exit_status(self) -> int:
        unfinished = self._harvest and not self._harvest.finished
        return 3 if unfinished or any(gap.is_open for gap in self.gaps) else 0

    def lines(self) -> Iterator[str]:
        for _, group in groupby(self.gaps, lambda gap: (bool(gap.acknowledged), gap.weight)):
            gaps = list(group)
            first, cause = gaps[0], CAUSES[gaps[0].cause]
            state = "Acknowledged: " if first.acknowledged else "Minor: " if first.minor else ""
            yield f"{state}{cause.title} ({len(gaps):,}). {'' if first.acknowledged else cause.advice}".rstrip()
            for gap in gaps:
                note = f"; acknowledged {gap.acknowledged}" if gap.acknowledged else ""
                yield f"  {gap.id}  {gap}; since {gap.since[:4]}-{gap.since[4:6]}-{gap.since[6:8]}{note}"
        yield from map(stated_line, self._stated)
        if self._minor:
            yield f"{minor_line(dict(self._minor.most_common()))}. --all lists them."
        if self._acknowledged:
            yield f"Acknowledged gaps: {self._acknowledged:,}. --all lists them."
        if self._harvest and not self._harvest.finished:
            yield f"Harvest {self._harvest.id} is not finished. What it has yet to fetch is missing too."
        elif not (self.gaps or self._minor or self._acknowledged or self._stated):
            yield "No gap matches." if self._is_narrowed else "No known gaps." if self._harvest else "No harvest yet."

    def record(self, event: str, reason: str) -> list[NamedGap]:
        """Acknowledge them, or reopen them. Gives those that this changed."""
        if self._unmatched or (self._is_narrowed and not self.gaps):
            raise InputError(f"no gap matches {', '.join(map(repr, self._unmatched)) or 'that'}; nothing was recorded")
        changed = [gap for gap in self.gaps if bool(gap.acknowledged) == (event == "reopen")]
        if changed:
            subjects = {gap.id: f"{gap.subject}: {gap.detail}" for gap in changed}
            self._opened.collection.record(event, gaps=subjects, reason=reason)
        return changed
