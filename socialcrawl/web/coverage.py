"""The times for which seeds have not been harvested. No gap names them if nothing was asked for."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.stream import StreamSeed
from socialcrawl.reports.seeds import SeedOutcome, seed_outcome
from socialcrawl.schema.tables import SEEDS, STREAMS, Harvest, Seed
from socialcrawl.store.changes import Changes
from socialcrawl.util.batches import batched
from socialcrawl.web.digest import REMOVED, UNHARVESTED, Digest, Span

Period = tuple[float, float]
_SLACK = 300  # seconds. A list is read up to a moment ago, and clocks differ


class Coverage:
    def __init__(self, opened: OpenCollection, harvests: Sequence[Harvest]) -> None:
        self._opened, self._plugins = opened, opened.plugins
        self._crawls = [each for each in harvests if each.kind == "crawl"]
        self._ends = {each.id: min(each.started, each.until or each.started) for each in harvests}
        self._start_dates = sorted({each.since for each in self._crawls if each.since})
        heard = max((state.heard for state in opened.store.scan(STREAMS)), default=0)
        streams = (each for each in harvests if each.kind == "stream")
        self._streams = [(each.started, each.finished or max(heard, each.started)) for each in streams]

    def add_to(self, digest: Digest) -> None:
        ends = [self._ends[each.id] for each in self._crawls if each.finished]
        starts = [*(each.since or 0 for each in self._crawls), *(start for start, _end in self._streams)]
        digest.covered_until = max([*ends, *(end for _start, end in self._streams)], default=None)
        digest.covered_from = min(starts, default=0) or None
        if digest.covered_until is None:
            return
        whole = digest.covered_from or -math.inf, digest.covered_until
        spans: Counter[tuple[str, float | None, float | None]] = Counter()
        outcomes, never = list(self._outcomes()), Counter[str]()
        streamed = self._streamed(outcomes)
        for outcome in outcomes:
            seed = outcome.seed
            if periods := [*self._read(outcome), *(self._streams if seed.ref in streamed else ())]:
                spans.update(self._holes(seed, periods, whole))
            elif seed.active and outcome.state == "not harvested":
                never[seed.ref.platform] += 1
                spans[UNHARVESTED, None, None] += 1
        digest.spans += [Span(*key, count) for key, count in spans.items()]
        digest.never_harvested = never

    def _outcomes(self) -> Iterator[SeedOutcome]:
        """Of the seeds that list posts, also those that have been removed."""
        plugins, store = self._plugins, self._opened.store
        seeds = (seed for seed in store.scan(SEEDS) if seed.ref.kind != "post" and plugins.can_ask(seed.ref))
        for batch in batched(seeds, 1000):
            reader = Changes(store, "")
            for seed in batch:
                listed = plugins.platforms[seed.ref.platform].fill(seed.ref) if seed.ref.kind == "stream" else None
                outcome = seed_outcome(reader, Seed(listed or seed.ref))
                outcome.seed = seed
                yield outcome

    def _streamed(self, outcomes: list[SeedOutcome]) -> set[Ref]:
        by_platform: dict[str, list[StreamSeed]] = defaultdict(list)
        for outcome in outcomes if self._streams else ():
            ref, account = outcome.seed.ref, outcome.account
            if account or ref.kind != "timeline":
                by_platform[ref.platform].append(StreamSeed(ref, account.account.id if account else ""))
        streams = (each for name, own in by_platform.items() for each in self._plugins.platforms[name].streams(own))
        return {seed.ref for stream in streams for seed in stream.seeds}

    def _read(self, outcome: SeedOutcome) -> list[Period]:
        """What its list was read for. Why a list was not read to its end is for its gaps to tell."""
        last = outcome.chain[-1] if outcome.chain else None
        ref = getattr(last.target, "ref", None) if last else None
        if not (last and last.marks and ref and (clock := self._plugins.endpoint(ref).clock)):
            end = self._ends.get(outcome.last_success) if self._crawls and not outcome.account else None
            return [(-math.inf, end)] if end else []
        marks = last.marks
        periods = [(clock.time(low), clock.time(high + 1)) for low, high in marks.ranges]
        if not periods:
            return [(-math.inf, marks.checked)] if marks.checked else []
        dates = [] if marks.ended else [date for date in self._start_dates if abs(date - periods[0][0]) < _SLACK]
        return [(dates[0] if dates else -math.inf, periods[0][1]), *periods[1:], (periods[-1][1], marks.checked)]

    def _holes(
        self, seed: Seed, periods: list[Period], whole: Period
    ) -> Iterator[tuple[str, float | None, float | None]]:
        """Within `whole`, since what lies outside it is marked for all seeds."""
        periods = sorted(periods)
        (reached, _end), (first, last) = periods[0], whole
        if reached > first + _SLACK:
            yield UNHARVESTED, None, reached
        for start, end in periods:
            if start > reached + _SLACK:
                yield UNHARVESTED, _to_the_minute(reached), _to_the_minute(start)
            reached = max(reached, end)
        if last > reached + _SLACK:
            yield UNHARVESTED if seed.active else REMOVED, _to_the_minute(reached), None


def _to_the_minute(moment: float) -> float:
    """So that seeds share their spans."""
    return moment // 60 * 60
