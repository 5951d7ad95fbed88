"""All that a collection lacks. Every summary, report, export and exit status takes its gaps from here."""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import PurePath

from msgspec import Struct
from msgspec.structs import replace

from socialcrawl.collection.acknowledgements import acknowledgements
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import subject_name
from socialcrawl.frontier.money import dollars, micro
from socialcrawl.frontier.ways import Wish, wishes
from socialcrawl.plugin.model import Ref
from socialcrawl.reports.seeds import seed_outcome, seed_outcomes
from socialcrawl.schema.causes import NO_FILES, NO_MEDIUM, NOT_IMPORTED, RANKS
from socialcrawl.schema.entry import Entry, Gap, gaps_of, is_minor
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, HARVESTS, POSTS, SEEDS, STANDING, WORKERS, Harvest
from socialcrawl.schema.tally import FAULTS
from socialcrawl.schema.target import WEB, AuditTarget, LookupTarget, PageTarget, Trail
from socialcrawl.store import Store
from socialcrawl.store.changes import Changes
from socialcrawl.util import times

GAP_ID = re.compile("[0-9a-f]{10}")
# What can be missing, by how much it weighs.
_KINDS = ("collection", "seed", "stream", "medium", "thread", "link", "post", "account", "page", "embed")
_NOT_ASKED = Gap("unexplained", "the harvest did not ask for it")
_PASSED_OVER = Gap("unexplained", "what harvests passed over while it was withdrawn has yet to be fetched")
_NOT_MENDED = Gap("unexplained", "version 0.1.0 harvested it, and may have missed more than is listed here")


class NamedGap(Struct, omit_defaults=True):
    subject: str
    seed: str
    cause: str
    detail: str
    start: str = ""
    end: str = ""
    carried: bool = False  # later harvests try again
    id: str = ""
    kind: str = ""
    name: str = ""  # of the seed
    post: str = ""  # the URL of the post whose medium or link it is
    via: str = ""  # the page that a lost link or embed is on
    target: str = ""  # what failed: a call, or the URL at the end of any redirects
    since: str = ""  # the harvest that first met it
    harvest: str = ""  # the last that did
    final: bool = False  # no harvest can mend it
    minor: bool = False
    price: str = ""  # of trying again
    acknowledged: str = ""  # when, by whom and why

    @property
    def is_open(self) -> bool:
        return not (self.minor or self.acknowledged)

    @property
    def weight(self) -> tuple[bool, int, int]:
        """The worst sort first."""
        return self.minor, _KINDS.index(self.kind) if self.kind else 0, RANKS.get(self.cause, 0)

    def __str__(self) -> str:
        subject = f"{self.name}, {self.subject}" if self.name and self.subject == self.seed else self.subject
        span = f" ({self.start or 'the beginning'} to {self.end or 'now'})" if self.start or self.end else ""
        owner = f"; {self.kind} of {self.post}" if self.post else ""
        if self.seed and self.subject != self.seed:
            owner += f"; from {self.name or self.seed}"
        return f"{subject}: {self.detail}{span}{owner}" + (f"; trying again costs {self.price}" if self.price else "")


def gap_id(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:10]


def _named(subject: str, seed: str, gap: Gap) -> NamedGap:
    start, end = ("" if moment is None else times.iso(moment) for moment in (gap.start, gap.end))
    subject = f"{subject}:{gap.line}" if gap.line else subject
    return NamedGap(subject, seed, gap.cause, gap.detail, start, end, final=gap.final or gap.cause == NOT_IMPORTED)


def tally(store: Store, id: str) -> Counter[str]:
    total: Counter[str] = Counter()
    for worker in store.scan(WORKERS, "harvest", id):
        total.update(worker.tally)
    return total


def harvest_gaps(store: Store, harvest: Harvest) -> Iterator[NamedGap]:
    """Those that belong to no target."""
    faults = (("plugins", Gap("plugin", fault)) for fault in FAULTS.members(tally(store, harvest.id)))
    for subject, gap in (*harvest.gaps, *faults):
        found = _named(subject, "", gap)
        # A bad line stays the same one when rows are added above it, or its file is named another way.
        same = PurePath(subject).name if gap.cause == "bad seed" else found.subject
        found.id, found.kind = gap_id(same, gap.cause, gap.detail), "collection"
        found.since, found.minor = harvest.known.get(found.id, harvest.id), gap.minor
        found.harvest = gap.since or harvest.id
        yield found


class Missing:
    """The gaps as they stand in the collection's latest harvest."""

    def __init__(self, opened: OpenCollection, harvest: Harvest) -> None:
        self._opened = opened
        self._store = opened.store
        self._harvest = harvest
        self._seed_name = lru_cache(10_000)(self._find_seed_name)
        self._post = lru_cache(1000)(self._find_post)

    def __iter__(self) -> Iterator[NamedGap]:
        acknowledged = acknowledgements(self._opened.collection)
        for gap in self._gaps():
            gap.acknowledged = str(acknowledged.get(gap.id, ""))
            yield gap

    def _gaps(self) -> Iterator[NamedGap]:
        store, harvest = self._store, self._harvest
        yield from harvest_gaps(store, harvest)
        if not harvest.mended:
            found = _named("the collection", "", _NOT_MENDED)
            found.id, found.kind, found.since = gap_id("0.1.0"), "collection", self._last_full.id
            yield found
        yield from self._files_left_out()
        yield from self._dropped_seeds()
        yield from self._restored()
        told: set[str] = set()
        last = self._last_full
        crawl = last.id if last.kind == "crawl" and (last.finished or last.closer) else ""
        for outcome in seed_outcomes(store):
            ref = outcome.seed.ref
            if outcome.last_asked < crawl and ref.kind != "stream":
                found = _named(str(ref), str(ref), _NOT_ASKED)
                found.id, found.kind, found.since, found.harvest = gap_id(ref, outcome.last_asked), "seed", crawl, crawl
                yield found
            for entry in filter(gaps_of, outcome.chain):
                told.add(entry.target.key)
                yield from self._of_entry(entry, ref, outcome.name, is_seed=True)
        for group in (STANDING, harvest.id):
            for entry in store.scan(ENTRIES, "gaps", group):
                target, is_told = entry.target, entry.target.key in told
                is_linked = isinstance(target, PageTarget) or target.ref.kind == "post"
                found_wishes = wishes(store, entry, self._opened.still_wants_page) if is_linked else []
                yield from self._of_wishes(entry, [wish for wish in found_wishes if wish.trail.post or not is_told])
                if not (found_wishes or is_told or isinstance(target, PageTarget)) and self._is_wanted(entry):
                    yield from self._of_entry(entry, *self._owner(target.trail), is_seed=False)

    @cached_property
    def _last_full(self) -> Harvest:
        """The latest harvest of the whole seed list."""
        harvests = (harvest for harvest in self._store.scan(HARVESTS) if harvest.kind in ("crawl", "stream"))
        return max(harvests, key=lambda harvest: harvest.id, default=self._harvest)

    def _files_left_out(self) -> Iterator[NamedGap]:
        """One for each platform. It is known beforehand, so it is stated each time and is never news."""
        for name in self._harvest.without_files:
            platform = self._opened.plugins.platforms.get(name)
            detail = (platform and platform.files_left_out) or "its API gives no file of some videos or photos"
            found = _named(name, "", Gap(NO_FILES, detail, final=True))
            found.id, found.kind, found.minor = gap_id(name, NO_FILES), "collection", True
            found.since = min(each.id for each in self._store.scan(HARVESTS) if name in each.without_files)
            found.harvest = self._harvest.id
            yield found

    def _dropped_seeds(self) -> Iterator[NamedGap]:
        dropped = Counter((seed.dropped, seed.file) for seed in self._store.scan(SEEDS) if seed.dropped)
        for (harvest, file), count in dropped.items():
            found = _named(file, "", Gap("dropped", f"{count:,} of its seeds are no longer harvested"))
            found.id, found.kind, found.since, found.harvest = gap_id(harvest, file), "collection", harvest, harvest
            yield found

    def _restored(self) -> Iterator[NamedGap]:
        restores = self._opened.withdrawals.restores[self._harvest.restores :]
        for subject, withdrawn_at in restores:
            if (self._harvest.finished or math.inf) > withdrawn_at:
                found = _named(subject_name(subject), "", _PASSED_OVER)
                found.id, found.kind = gap_id(subject, withdrawn_at), "collection"
                found.since = found.harvest = self._harvest.id
                yield found

    def _is_wanted(self, entry: Entry) -> bool:
        is_audited = isinstance(entry.target, AuditTarget)
        return entry.is_live or is_audited or self._opened.still_wants_call(entry)

    def _of_wishes(self, entry: Entry, found: list[Wish]) -> Iterator[NamedGap]:
        """Once for each URL that was asked for, and each seed that lacks it."""
        opened, told = self._opened, set()
        for start, trail, is_named in found:
            owner, url = self._owner(trail), start.target.key
            if (owner, url) not in told and not any(map(opened.withdrawals.hides_url, (url, entry.target.key))):
                told.add((owner, url))
                for gap in self._of_entry(replace(entry, claim=trail if is_named else None), *owner, False, start):
                    gap.via = trail.via if gap.kind in ("page", "embed") else ""
                    yield gap

    def _find_post(self, key: PostKey) -> tuple[str, Ref | None] | None:
        """Its URL, and its author's seed. None if it is not shown."""
        held = self._store.get(POSTS, key)
        if held is None or not self._opened.shows(held):
            return None
        author = self._store.get(ACCOUNTS, held.author_key)
        return held.post.url, author.seed if author else None

    def _find_seed_name(self, ref: Ref) -> str:
        seed = self._store.get(SEEDS, ref)
        return seed_outcome(Changes(self._store, ""), seed).name if seed else ""

    def _owner(self, trail: Trail) -> tuple[Ref, str]:
        post = self._post(trail.post) if trail.post else None
        seed = (post and post[1]) or trail.seed
        return seed, self._seed_name(seed)

    def _of_entry(
        self, entry: Entry, seed: Ref, name: str, is_seed: bool, start: Entry | None = None
    ) -> Iterator[NamedGap]:
        """`start` is the page whose redirects led to it."""
        target, trail, start = entry.target, entry.wanted_by, start or entry
        # A seed's timeline is called for by id, but the curator knows it by the seed's name.
        kind = target.wanted.kind if isinstance(target, LookupTarget) else target.ref.kind
        own = start.target.platform != WEB and (
            is_seed or (target.is_seed and (seed.platform, seed.kind) == (target.platform, kind))
        )
        post = self._post(trail.post) if trail.post and trail.part_of_post and not is_seed else None
        for gap in dict.fromkeys(gaps_of(entry)):
            if entry.is_live and not gap.final and entry.harvest != self._last_full.id:
                continue  # the lists that fill it have outcomes of their own
            if gap.cause == NO_MEDIUM and (is_seed or not trail.is_posts_file):
                continue
            found = _named(str(seed if own else start.target.ref), str(seed), gap)
            if start.target.key != target.key:
                found.detail += f", at {target.key}"
            found.kind = "seed" if is_seed else _kind(entry, kind)
            found.name, found.post, found.target = name, post[0] if post else "", target.key
            is_event = gap.final or entry.is_live  # it befell a stretch of time, and the next one is news again
            known = {} if is_event else entry.known | start.known
            found.since = gap.since or known.get(gap.trouble, entry.harvest)
            found.harvest = gap.since or entry.harvest
            owner = seed if is_seed or start.target.platform == WEB else None
            unsigned = start.target.unsigned if isinstance(start.target, PageTarget) else ""
            found.id = gap_id(unsigned or start.target.key, owner, gap.trouble, found.since, is_event and gap.start)
            found.minor = gap.minor or (not is_seed and is_minor(entry, gap))
            found.carried = not (gap.final or gap.on_request or entry.is_live)
            found.price = self._price(entry) if gap.on_request else ""
            yield found

    def _price(self, entry: Entry) -> str:
        target, plugins = entry.target, self._opened.plugins
        ref = target.wanted if isinstance(target, LookupTarget) else target.ref
        if target.platform == WEB or not plugins.can_ask(ref) or not (endpoint := plugins.endpoint(ref)).price:
            return ""
        if endpoint.sizes[1] == 1:
            return f"at most {dollars(micro(endpoint.price))}"
        return f"at most {dollars(100 * micro(endpoint.price))} for every 100 results"


def _kind(entry: Entry, asked: str) -> str:
    target, trail = entry.target, entry.wanted_by
    if entry.is_live:
        return "stream"
    if trail.part_of_post:
        return trail.part_of_post
    if target.is_seed or trail.is_web_seed:
        return "seed"
    if isinstance(target, PageTarget):
        return "embed" if trail.hops.rstrip("R").endswith(("E", "X")) else "page"
    return "account" if asked in ("timeline", "followers", "account") else "thread" if asked == "thread" else "post"
