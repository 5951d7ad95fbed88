"""The times for which seeds have not been harvested. No gap names them if nothing was asked for."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.stream import StreamSeed
from socialcrawl.reports.seeds import SeedOutcome, seed_outcome
from socialcrawl.schema.tables import SEEDS, STREAMS, Harvest, Seed
from socialcrawl.schema.target import CallTarget
from socialcrawl.store.changes import Changes
from socialcrawl.util.batches import batched
from socialcrawl.web.changes import journal_events
from socialcrawl.web.digest import REMOVED, UNHARVESTED, Digest, Span

Period = tuple[float, float]
_SLACK = 300  # seconds. A list is read up to a moment ago, and clocks differ


def lists_posts(plugins: Plugins, ref: Ref) -> bool:
    return ref.kind != "post" and plugins.can_ask(ref)


class Coverage:
    def __init__(self, opened: OpenCollection, harvests: Sequence[Harvest]) -> None:
        self._opened, self._plugins = opened, opened.plugins
        self._crawls = sorted((each for each in harvests if each.kind == "crawl"), key=lambda each: each.id)
        self._ends = {each.id: min(each.started, each.until or each.started) for each in harvests}
        self._heard = max((state.heard for state in opened.store.scan(STREAMS)), default=0)
        self._streams = [each for each in harvests if each.kind == "stream"]
        self._turns: dict[Ref, list[tuple[str, bool]]] = defaultdict(list)  # the harvests that took a seed in or out
        for id in sorted(self._ends):
            events = (event for event in journal_events(opened.collection, id) if event["event"] == "seeds")
            for seed in (seed for event in events for seed in msgspec.convert(event["seeds"], list[Seed])):
                self._turns[seed.ref].append((id, seed.active))

    def _with_seed(self, harvests: list[Harvest], ref: Ref) -> Iterator[Harvest]:
        """All of them, if no journal tells of it."""
        turns = self._turns.get(ref, [("", True)])[::-1]
        return (each for each in harvests if next((is_in for id, is_in in turns if id <= each.id), False))

    def _listened(self, streams: Iterable[Harvest]) -> list[Period]:
        return [(each.started, each.finished or max(self._heard, each.started)) for each in streams]

    def add_to(self, digest: Digest) -> None:
        ends = [self._ends[each.id] for each in self._crawls if each.finished]
        listened = self._listened(self._streams)
        starts = [*(each.since or 0 for each in self._crawls), *(start for start, _end in listened)]
        digest.covered_until = max([*ends, *(end for _start, end in listened)], default=None)
        digest.covered_from = min(starts, default=0) or None
        if digest.covered_until is None:
            return
        whole = digest.covered_from or -math.inf, digest.covered_until
        spans: Counter[tuple[str, float | None, float | None]] = Counter()
        outcomes, never = list(self._outcomes()), Counter[str]()
        streamed = self._streamed(outcomes)
        for outcome in outcomes:
            seed = outcome.seed
            listened = self._listened(self._with_seed(self._streams, seed.ref)) if seed.ref in streamed else []
            if periods := [*self._read(outcome), *listened]:
                spans.update(self._holes(seed, periods, whole))
            elif seed.active and outcome.state == "not harvested":
                never[seed.ref.platform] += 1
                spans[UNHARVESTED, None, None] += 1
        digest.spans += [Span(*key, count) for key, count in spans.items()]
        digest.never_harvested = never

    def _outcomes(self) -> Iterator[SeedOutcome]:
        """Of the seeds that list posts, also those that have been removed."""
        plugins, store = self._plugins, self._opened.store
        seeds = (seed for seed in store.scan(SEEDS) if lists_posts(plugins, seed.ref))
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

    def _asked(self, outcome: SeedOutcome, reach: float | None) -> list[Period]:
        """What the crawls that had the seed asked for, up to the last that got it. `reach` is the API's, in seconds."""
        crawls = (each for each in self._with_seed(self._crawls, outcome.seed.ref) if each.id <= outcome.last_success)
        return [
            (max(each.since or -math.inf, each.started - (reach or math.inf)), self._ends[each.id]) for each in crawls
        ]

    def _read(self, outcome: SeedOutcome) -> list[Period]:
        """What its list was read for. The marks grow only by posts, so what was asked for counts outside them."""
        last = outcome.chain[-1] if outcome.chain else None
        if not (last and isinstance(last.target, CallTarget)):
            return []
        endpoint, marks = self._plugins.endpoint(last.target.ref), last.marks
        asked = self._asked(outcome, endpoint.window)
        if not (marks and marks.ranges and (clock := endpoint.clock)):
            return asked
        periods = [(clock.time(low), clock.time(high + 1)) for low, high in marks.ranges]
        first, top = periods[0][0], periods[-1][1]
        if endpoint.window and asked:  # the marks take in what is too old to be asked for
            oldest = min(asked)[0]
            periods = [(max(start, oldest), end) for start, end in periods if end > oldest]
        periods += [(-math.inf, first)] if marks.ended and not endpoint.window else []
        periods += [(start, min(end, first)) for start, end in asked if start < first]
        periods += asked[-1:]  # the crawl that last got it has asked for the holes between them too
        return periods + [(max(start, top), end) for start, end in asked if end > top]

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
