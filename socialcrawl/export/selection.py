"""Which posts an export holds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, ClassVar

from socialcrawl.catalog.backfill import backfill
from socialcrawl.catalog.filing import metadata_of
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import subject_name
from socialcrawl.plugin.exporter import Export, Exporter
from socialcrawl.plugin.model import Ref
from socialcrawl.reports.gaps import Missing
from socialcrawl.schema.causes import NO_FILES
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import HARVESTS, POSTS, SEEDS, HeldPost
from socialcrawl.store import Store
from socialcrawl.store.changes import Changes
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util import times
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import InputError

if TYPE_CHECKING:
    from socialcrawl.catalog.database import Database
    from socialcrawl.search.index import Condition

_COMPLETE = (
    "The complete preservation copy. Its API replies and logs also hold posts that are out of scope, deleted or "
    "withdrawn. It is not an access copy."
)
_ACCESS = (
    "An access copy: in-scope material only, and no raw API replies. No harvest is complete: beyond the known gaps, "
    "platforms withhold and users delete posts in ways that cannot be seen."
)
_WRITTEN = ("posts", "URLs", "hosts", "captures", "files", "seeds", "accounts")
_KEPT_READS = 50_000
BEHIND = "A harvest is filling the catalog. Its latest posts are left out until it has."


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
    query: str = ""
    accounts: Sequence[str] = ()
    hashtags: Sequence[str] = ()
    mentions: Sequence[str] = ()
    hosts: Sequence[str] = ()  # that the post links to
    languages: Sequence[str] = ()
    media: bool = False  # these three keep to posts that have any, were edited, and were found deleted
    edited: bool = False
    only_deleted: bool = False
    skip_pages: bool = False  # the query is not looked for in linked pages
    for_reader: bool = False  # without the seeds' columns, which are the curators' own
    earlier_versions: bool = False  # it is also looked for in what a post said before it was edited

    @property
    def asks_of_posts(self) -> bool:
        """It has a filter that no web seed can meet."""
        values = self.accounts, self.hashtags, self.mentions, self.hosts, self.languages
        return any((self.query.strip(), *values, self.media, self.edited, self.only_deleted))

    @property
    def narrows_posts(self) -> bool:
        return bool(self.seeds or self.platforms or self.where or self._has_dates or self.asks_of_posts)

    @property
    def chooses_by_posts(self) -> bool:
        """A seed or an account is then selected only by way of its posts."""
        return bool(self.asks_of_posts or self._has_dates or self.harvests)

    @property
    def is_partial(self) -> bool:
        return self.narrows_posts or bool(self.harvests)

    @property
    def _has_dates(self) -> bool:
        return self.since is not None or self.until is not None

    @property
    def takes_deleted(self) -> bool:
        return self.deleted or self.only_deleted


def posts_by_number(store: Store, database: "Database", ids: Sequence[int]) -> list[HeldPost]:
    keys = dict(database.among("SELECT id, key FROM posts WHERE id IN {}", ids))
    posts = {str(held.key): held for held in store.get_many(POSTS, [PostKey.read(key) for key in keys.values()])}
    return [posts[keys[id]] for id in ids if keys.get(id) in posts]


class Selector:
    def __init__(self, opened: OpenCollection, selection: Selection) -> None:
        self.opened = opened
        self.selection = selection
        self.counts: Counter[str] = Counter()  # written, and left out by cause
        self.seeds = {self._seed(text) for text in selection.seeds}
        self.columns = [] if selection.for_reader else opened.plugins.settings.seeds.kept_columns
        self._where = {name.lower(): value.casefold() for name, value in selection.where.items()}
        self._since, self._until = (
            None if moment is None else times.iso(moment) for moment in (selection.since, selection.until)
        )
        self._reader, self._reads = Changes(opened.store, ""), 0
        self.is_behind = False  # a harvest is filling the catalog, which lacks its latest posts
        self.metadata = lru_cache(50_000)(self._metadata)
        self._check()
        backfill(opened)
        if selection.asks_of_posts:
            _ = self.condition  # a malformed query is refused before anything is written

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

    def _metadata(self, ref: Ref | None) -> dict[str, str]:
        seed = self.opened.store.get(SEEDS, ref) if ref else None
        return {name.lower(): value for name, value in seed.metadata.items()} if seed else {}

    def metadata_of(self, held: HeldPost) -> dict[str, str]:
        self._reads += 1
        if not self._reads % _KEPT_READS:  # it keeps all that it has read
            self._reader = Changes(self.opened.store, "")
        return metadata_of(self._reader, held)

    @cached_property
    def condition(self) -> "Condition":
        """What the search index is asked. Posts that may not be shown match it too."""
        from socialcrawl.export.conditions import condition_for

        return condition_for(self.opened, self.selection, self.seeds)

    def has_any(self, posts: Sequence[HeldPost]) -> bool:
        """Whether one of these matches, be it shown or not."""
        from socialcrawl.catalog.documents import label
        from socialcrawl.catalog.feed import reading

        names = [label("of", subject_name(held.key)) for held in posts]
        with reading(self.opened, wait=True) as database:
            condition = replace(self.condition, labels=[*self.condition.labels, names], without=())
            return database.index.newest(condition, 0, 0)[0] > 0

    def _matching(self) -> Iterator[HeldPost]:
        store = self.opened.store
        if not self.selection.is_partial:
            yield from (held for held in store.scan(POSTS) if self.selection.context or not held.context)
            return
        from socialcrawl.catalog.feed import is_behind, reading

        with reading(self.opened) as database:
            self.is_behind = is_behind(self.opened, database)
            for ids in database.index.every(self.condition):
                for batch in batched(ids, 1000):
                    yield from posts_by_number(store, database, batch)

    def takes_seed(self, ref: Ref) -> bool:
        chosen = ref in (self.seeds or [ref]) and ref.platform in (self.selection.platforms or [ref.platform])
        return chosen and self.fits(self.metadata(ref))

    def fits(self, metadata: dict[str, str]) -> bool:
        return all(metadata.get(name, "").casefold() == value for name, value in self._where.items())

    def posts(self) -> Iterator[HeldPost]:
        selection, hides = self.selection, self.opened.withdrawals.hides
        for held in self._matching():
            if not held.accepted:
                self.counts["out of scope"] += 1
            elif hides(held):
                self.counts["withdrawn"] += 1
            elif held.deleted and not selection.takes_deleted:
                self.counts["found deleted"] += 1
            else:
                self.counts["posts"] += 1
                yield held

    def _gaps(self) -> dict[str, Counter[str]]:
        """What is still missing, each once: by the harvest that first met it, and by cause."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        if latest := latest_harvest(self.opened.store):
            for gap in Missing(self.opened, latest):
                counts[gap.since]["minor" if gap.minor and gap.cause != NO_FILES else gap.cause] += 1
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
        # A count of these would tell a reader whether they have the words that were asked for.
        untold = ("out of scope", "withdrawn", "found deleted") if selection.for_reader else ()
        return {
            "statement": 1,
            "collection": opened.collection.name,
            "format": format,
            "filters": {name: value for name, value in filters.items() if value},
            "written": written,
            "left_out": {name: count for name, count in self.counts.items() if name not in (*_WRITTEN, *untold)},
            **({"left_out_uncounted": untold} if untold else {}),
            "known_gaps": self._gaps(),
            "note": _COMPLETE if format == "bag" and not selection.is_partial else _ACCESS,
        } | ({"behind": BEHIND} if self.is_behind else {})


class CatalogExporter(Exporter):
    """A format that needs more of the collection than `Export` offers."""

    writer: ClassVar[Callable[[Selector, Any], None]]

    def write(self, export: Export, out: IO[bytes] | Path) -> None:
        assert isinstance(export, Selector)
        type(self).writer(export, out)

    def write_folder(self, export: Export, folder: Path) -> None:
        self.write(export, folder)
