"""Which posts an export holds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, ClassVar

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.plugin.exporter import Export, Exporter
from socialcrawl.plugin.model import Ref
from socialcrawl.reports.gaps import Missing
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import ACCOUNTS, HARVESTS, POSTS, SEEDS, HeldPost
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util import times
from socialcrawl.util.errors import InputError

COMPLETE = (
    "The complete preservation copy. Its API replies and logs also hold posts that are out of scope, deleted or "
    "withdrawn. It is not an access copy."
)
_ACCESS = (
    "An access copy: in-scope material only, and no raw API replies. No harvest is complete: beyond the known gaps, "
    "platforms withhold and users delete posts in ways that cannot be seen."
)
_WRITTEN = ("posts", "URLs", "hosts", "captures", "files", "seeds")


@dataclass
class Selection:
    """Each filter that is set must hold. Within one, any of its values will do."""

    seeds: Sequence[str] = ()
    platforms: Sequence[str] = ()
    harvests: Sequence[str] = ()
    since: float | None = None
    until: float | None = None
    where: dict[str, str] = field(default_factory=dict)  # seed metadata
    deleted: bool = False  # also posts that were found deleted
    context: bool = False  # also those that only came along as a quote, an original or a parent

    @property
    def narrows_posts(self) -> bool:
        return bool(self.seeds or self.platforms or self.where or self.since or self.until)


class Selector:
    def __init__(self, opened: OpenCollection, selection: Selection) -> None:
        self.opened = opened
        self.selection = selection
        self.counts: Counter[str] = Counter()  # written, and left out by cause
        self.seeds = {self._seed(text) for text in selection.seeds}
        self.columns = list(opened.settings.get("seeds.metadata", []))
        self._where = {name.lower(): value.casefold() for name, value in selection.where.items()}
        self._since, self._until = (moment and times.iso(moment) for moment in (selection.since, selection.until))
        self._seed_of_account = lru_cache(50_000)(self._account_seed)
        self.metadata = lru_cache(50_000)(self._metadata)
        self._check()

    def _seed(self, text: str) -> Ref:
        """As the `seed` column writes it, or as a seed file may."""
        from socialcrawl.seeds.line import SeedReader

        store = self.opened.store
        try:
            ref = SeedReader(self.opened.plugins).read(text)[0]
            if store.get(SEEDS, ref):
                return ref
            problem = f"the collection has no seed {ref}"
        except ValueError as error:
            problem = str(error)
        for seed in store.scan(SEEDS):
            if str(seed.ref) == text:
                return seed.ref
        raise InputError(f"--seed {text!r}: {problem}")

    def _check(self) -> None:
        for id in self.selection.harvests:
            if not self.opened.store.get(HARVESTS, id):
                raise InputError(f"--harvest {id}: no such harvest; the ids are the folders in harvests/")
        for name in self.selection.platforms:
            if name != "web" and name not in self.opened.plugins.platforms:
                raise InputError(f"--platform {name}: choose from {', '.join(self.opened.plugins.platforms)}")
        if unknown := self._where.keys() - {name.lower() for name in self.columns}:
            raise InputError(f"--where {min(unknown)}: the seeds have no such metadata; name it with crawl --metadata")

    def _account_seed(self, key: AccountKey) -> Ref | None:
        account = self.opened.store.get(ACCOUNTS, key)
        return account.seed if account else None

    def _metadata(self, ref: Ref | None) -> dict[str, str]:
        seed = self.opened.store.get(SEEDS, ref) if ref else None
        return {name.lower(): value for name, value in seed.metadata.items()} if seed else {}

    def metadata_of(self, held: HeldPost) -> dict[str, str]:
        """That of its author's seed, or of a search that found it. An account does not pass it to those it mentions."""
        seeds = (self._seed_of_account(held.author_key), *held.lists)
        return next(filter(None, map(self.metadata, seeds)), {})

    def matches(self, held: HeldPost) -> bool:
        selection, created = self.selection, held.post.created_at
        if selection.platforms and held.platform not in selection.platforms:
            return False
        if selection.harvests and held.harvest not in selection.harvests:
            return False
        if (self._since and created < self._since) or (self._until and created >= self._until):
            return False
        if self.seeds and self.seeds.isdisjoint((held.seed, *held.lists, self._seed_of_account(held.author_key))):
            return False
        return not self._where or self.fits(self.metadata_of(held))

    def takes_seed(self, ref: Ref) -> bool:
        chosen = ref in (self.seeds or [ref]) and ref.platform in (self.selection.platforms or [ref.platform])
        return chosen and self.fits(self.metadata(ref))

    def fits(self, metadata: dict[str, str]) -> bool:
        return all(metadata.get(name, "").casefold() == value for name, value in self._where.items())

    def posts(self) -> Iterator[HeldPost]:
        selection, hides = self.selection, self.opened.withdrawals.hides
        for held in self.opened.store.scan(POSTS):
            if (held.context and not selection.context) or not self.matches(held):
                continue
            if not held.accepted:
                self.counts["out of scope"] += 1
            elif hides(held):
                self.counts["withdrawn"] += 1
            elif held.deleted and not selection.deleted:
                self.counts["found deleted"] += 1
            else:
                self.counts["posts"] += 1
                yield held

    def _gaps(self) -> dict[str, Counter[str]]:
        """What is still missing, each once: by the harvest that first met it, and by cause."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        if latest := latest_harvest(self.opened.store):
            for gap in Missing(self.opened, latest):
                counts[gap.since]["minor" if gap.minor else gap.cause] += 1
            if not latest.finished:
                counts[latest.id]["unfinished"] = 1
        return {id: found for id, found in counts.items() if id in (self.selection.harvests or [id])}

    def statement(self, format: str) -> dict[str, Any]:
        """What the export holds, and what it is known to lack."""
        opened, selection = self.opened, self.selection
        filters = asdict(selection) | {
            "seeds": sorted(map(str, self.seeds)),
            "since": self._since,
            "until": self._until,
        }
        written = {name: count for name, count in self.counts.items() if name in _WRITTEN}
        return {
            "statement": 1,
            "collection": opened.collection.name,
            "format": format,
            "filters": {name: value for name, value in filters.items() if value},
            "written": written,
            "left_out": {name: count for name, count in self.counts.items() if name not in _WRITTEN},
            "known_gaps": self._gaps(),
            "note": COMPLETE if format == "bag" else _ACCESS,
        }


class CatalogExporter(Exporter):
    """A format that needs more of the collection than `Export` offers."""

    writer: ClassVar[Callable[[Selector, Any], None]]

    def write(self, export: Export, out: IO[bytes] | Path) -> None:
        assert isinstance(export, Selector)
        type(self).writer(export, out)

    def write_folder(self, export: Export, folder: Path) -> None:
        self.write(export, folder)
