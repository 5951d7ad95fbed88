"""Asks the platforms again for what was collected, and compares."""

import hashlib
import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec import Struct

from socialcrawl.catalog.intake import Intake
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier import money
from socialcrawl.harvest.session import Session
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.tables import AUDITED, ENTRIES, NOTICES, POSTS, HeldPost
from socialcrawl.schema.target import AuditTarget, Target, Trail
from socialcrawl.store import Store
from socialcrawl.util import times
from socialcrawl.util.batches import batched

_Z = 1.96  # 95%


@dataclass
class Survey:
    """One platform's part of the collection."""

    collected: int = 0
    searchable: int = 0  # of those, the ones that a search or a stream of words found
    withheld: int = 0
    sample: list[tuple[bytes, str, Ref]] = field(default_factory=list)  # a heap of lot, value and seed
    searches: dict[Ref, tuple[float, float, Ref]] = field(default_factory=dict)  # first and last post, and the seed
    skipped: str = ""  # why the searches are not repeated


def _searches(plugins: Plugins, held: HeldPost) -> Iterator[tuple[Ref, Ref]]:
    platform = plugins.platforms[held.platform]
    for seed in held.lists:
        ref = platform.fill(seed)
        if ref and platform.endpoints[ref.kind].clock and not platform.endpoints[ref.kind].of_account:
            yield ref, seed


class Audit:
    def __init__(self, opened: OpenCollection, plugins: Plugins, sample: int | None, lot: str) -> None:
        """`sample` is for each platform; None takes all. The same `lot` draws the same sample."""
        self._plugins = plugins
        self.surveys: dict[str, Survey] = defaultdict(Survey)
        for held in opened.store.scan(POSTS):
            platform = plugins.platforms.get(held.platform)
            if held.context or platform is None or "post" not in platform.endpoints:
                continue
            survey, post = self.surveys[held.platform], held.post
            survey.collected += 1
            if platform.can_look_up(post) and not platform.missing_credentials("post", post.locator or post.id):
                drawn = hashlib.sha1(f"{lot} {held.key}".encode()).digest()[:8], post.locator or post.id, held.seed
                (heapq.heappush if sample is None or len(survey.sample) < sample else heapq.heappushpop)(
                    survey.sample, drawn
                )
            searches = list(_searches(plugins, held)) if post.created_at else []
            survey.searchable += bool(searches)
            for ref, seed in searches:
                moment = times.seconds(post.created_at)
                first, last, _ = survey.searches.get(ref, (moment, moment, seed))
                survey.searches[ref] = min(first, moment), max(last, moment), seed
        for notice in opened.store.scan(NOTICES):
            if plugins.can_ask(Ref(notice.platform, "post", "")):
                self.surveys[notice.platform].withheld += notice.withheld
        self.price = self._fit_budget()

    def _fit_budget(self) -> int:
        """The likely price. A search that the budget would cut short tells nothing, so it is left out."""
        total = 0
        for name, survey in self.surveys.items():
            platform = self._plugins.platforms[name]
            total += len(survey.sample) * money.micro(platform.endpoints["post"].bare_price)
            if missing := next(
                filter(None, (platform.missing_credentials(ref.kind, ref.value) for ref in survey.searches)), ""
            ):
                survey.skipped = f"set {missing}"
            each = max((platform.endpoints[ref.kind].bare_price for ref in survey.searches), default=0)
            search = (survey.searchable + survey.withheld) * money.micro(each)
            if search and total + search > money.micro(self._plugins.settings.budget.usd):
                survey.skipped = f"it would cost about {money.dollars(search)}, which is beyond budget.usd"
            total += 0 if survey.skipped else search
        return total

    def queue(self, session: Session) -> None:
        def offer(targets: Sequence[Target], intake: Intake) -> None:
            for target in targets:
                intake.frontier.offer(target)

        for name, survey in self.surveys.items():
            targets = [AuditTarget(Ref(name, "post", value), Trail(seed, "I")) for _, value, seed in survey.sample]
            for ref, (first, last, seed) in {} if survey.skipped else survey.searches.items():
                targets.append(AuditTarget(ref, Trail(seed, "II"), window=(first, last + 0.9999)))
            for batch in batched(targets, 2000):
                session.commit(partial(offer, batch))

    def findings(self, store: Store, harvest: str) -> list["Finding"]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for batch in batched(store.scan(AUDITED, "harvest", harvest), 1000):
            held = {post.key: post for post in store.get_many(POSTS, [audited.post for audited in batch])}
            for audited in batch:
                count, post = counts[audited.post.platform], held.get(audited.post)
                searchable = post is not None and not post.context and any(_searches(self._plugins, post))
                count.update({audited.state: 1, "found": audited.found, "overlap": audited.found and searchable})
                count[f"searchable {audited.state}"] += searchable
        broken = {
            entry.target.platform for entry in store.scan(ENTRIES, "gaps", harvest) if entry.target.ref.kind != "post"
        }
        return [_finding(name, survey, counts[name], name in broken) for name, survey in sorted(self.surveys.items())]


class Estimate(Struct):
    """Of a count among all that was collected, with its 95% confidence interval."""

    value: int
    low: int
    high: int

    def __str__(self) -> str:
        return f"{self.value:,}" if self.low == self.high else f"about {self.value:,} ({self.low:,} to {self.high:,})"


def estimate(hits: int, sample: int, population: int) -> Estimate:
    """Wilson's interval, narrowed by the share of the population that was seen."""
    if sample >= population:
        return Estimate(hits, hits, hits)
    share, size = hits / sample, sample * (population - 1) / (population - sample)
    middle = (share + _Z**2 / (2 * size)) / (1 + _Z**2 / size)
    spread = _Z * math.sqrt(share * (1 - share) / size + _Z**2 / (4 * size**2)) / (1 + _Z**2 / size)
    low, high = math.floor((middle - spread) * population), math.ceil((middle + spread) * population)
    return Estimate(round(share * population), max(low, hits), min(high, population - sample + hits))


class Finding(Struct):
    platform: str
    collected: int
    withheld: int
    expected: int
    checked: int
    available: Estimate | None = None
    deleted: Estimate | None = None
    closed: Estimate | None = None  # the account is now protected or suspended
    found_by_search: int | None = None
    overlap: int | None = None
    unexplained: Estimate | None = None  # still available, less found by search
    note: str = ""

    def lines(self) -> Iterator[str]:
        rows = {
            "collected": self.collected,
            "withheld by the platform": self.withheld,
            "expected": self.expected,
            "asked for again": self.checked,
            "still available": self.available,
            "deleted": self.deleted,
            "protected or suspended": self.closed,
            "found by search": self.found_by_search,
            "both collected and found": self.overlap,
            "unexplained": self.unexplained and f"{self.unexplained}: still available, less found by search",
        }
        yield self.platform
        yield from (
            f"  {name:<26}{f'{value:,}' if isinstance(value, int) else value}"
            for name, value in rows.items()
            if value is not None
        )
        if self.note:
            yield f"  {self.note}"


def _finding(name: str, survey: Survey, count: Counter[str], broken: bool) -> Finding:
    states = ("available", "deleted", "closed")
    checked = sum(count[state] for state in states)
    finding = Finding(name, survey.collected, survey.withheld, survey.collected + survey.withheld, checked)
    if checked:
        finding.available, finding.deleted, finding.closed = (
            estimate(count[state], checked, survey.collected) for state in states
        )
    if survey.skipped and survey.searches:
        finding.note = f"The search was not repeated: {survey.skipped}."
    elif survey.searches:
        finding.found_by_search, finding.overlap = count["found"], count["overlap"]
        seen = sum(count[f"searchable {state}"] for state in states)
        if broken:
            finding.note = "The search did not cover the whole range, so it cannot be compared."
        elif seen:
            alive = estimate(count["searchable available"], seen, survey.searchable)
            finding.unexplained = Estimate(*(bound - count["found"] for bound in (alive.value, alive.low, alive.high)))
    return finding
