"""The collections that are served. What is slow to read is kept for as long as its files stay the same."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

from django.conf import settings as django_settings
from django.urls import reverse
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from socialcrawl.catalog.database import Database
from socialcrawl.catalog.feed import has_posts, is_of_this_store
from socialcrawl.collection import control
from socialcrawl.collection.desk_files import DESK, digest_file
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.orders import has_harvested
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.plugins import Plugins
from socialcrawl.config.settings import About
from socialcrawl.maintenance.curating import current_plugins
from socialcrawl.maintenance.schedule import due_at
from socialcrawl.maintenance.seed_editing import Refs, refs_of
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.tables import SEEDS
from socialcrawl.seeds.own_list import OwnList, is_own_list
from socialcrawl.store import SQLITE
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web.config import Config
from socialcrawl.web.digest import Digest, order_files, orders_mark, read_digest, stamps, state_of

T = TypeVar("T")


class Unavailable(SocialcrawlError):
    """Its message may be shown to readers."""


class ServedCollection:
    def __init__(self, root: Path, name: str) -> None:
        self.name = name  # of its folder
        self.collection = Collection(root)
        self.identity = self.collection.identity
        self._kept: dict[str, tuple[object, Any]] = {}

    def kept(self, name: str, state: object, make: Callable[[], T]) -> T:
        """`state` is taken before `make` reads, so a change in between is seen the next time."""
        found = self._kept.get(name)
        if found is None or found[0] != state:
            found = self._kept[name] = state, make()
        return cast(T, found[1])

    def forget(self) -> None:
        self._kept = {}

    def url(self, page: str, **query: Any) -> str:
        return reverse(page, args=[self.name]) + (f"?{urlencode(query)}" if query else "")

    @property
    def route(self) -> str:
        """Its name in replay."""
        is_plain = self.name == self.collection.name and self.name not in ("static", "enter")
        return self.name if is_plain else f"{self.collection.name}-{hashlib.sha1(self.name.encode()).hexdigest()[:6]}"

    @property
    def plugins(self) -> Plugins:
        """With the settings of the next harvest."""
        state = stamps(self.collection.settings_file, self.collection.plugins_file)
        return self.kept("plugins", state, lambda: current_plugins(self.collection))

    @property
    def about(self) -> About:
        """It needs no plugin, so that a collection which lacks one can still be read."""
        return self.kept("about", stamps(self.collection.settings_file), self.collection.about)

    @property
    def title(self) -> str:
        try:
            return self.about.title or self.name
        except SocialcrawlError:
            return self.name

    @property
    def withdrawals(self) -> Withdrawals:
        state = stamps(*order_files(self.collection))
        found = self.kept("withdrawals", state, lambda: Withdrawals(self.collection))
        if time.time() >= found.next_end:
            found = Withdrawals(self.collection)
            self._kept["withdrawals"] = state, found
        return found

    @property
    def orders(self) -> str:
        """It changes with each order, and when an embargo ends."""
        return orders_mark(self.withdrawals)

    @property
    def erased_at(self) -> float:
        return max((float(event["at"]) for event in self.withdrawals.erased.events), default=0)

    @property
    def own_seeds(self) -> OwnList:
        path = self.collection.own_seeds
        return self.kept("own seeds", stamps(path), lambda: OwnList.read(path))

    @property
    def seed_refs(self) -> Refs:
        """Of the lines that its own list had when the settings last changed."""
        state = (plugins := self.plugins).values, stamps(self.collection.plugins_file)
        return self.kept("seed refs", state, lambda: refs_of(plugins, self.own_seeds.lines))

    @property
    def new_seeds(self) -> set[Ref]:
        """Those of its own list that no harvest had taken up at the time of the digest."""

        def find() -> set[Ref]:
            taken_up: set[Ref] = self.kept("seeds taken up", None, set)
            refs = set(filter(None, refs_of(self.plugins, self.own_seeds.lines, self.seed_refs).values())) - taken_up
            with self.opened() as opened:
                taken_up.update(seed.ref for some in batched(refs, 1000) for seed in opened.store.get_many(SEEDS, some))
            return refs - taken_up

        with suppress(SocialcrawlError):  # the alerts tell of that
            return self.kept("new seeds", (stamps(self.collection.own_seeds), self.digest and self.digest.time), find)
        return set()

    @property
    def are_ties_current(self) -> bool:
        """Until the catalog has heard of an order, a tie may rest on a withdrawn post."""
        return self.digest is not None and self.digest.orders == self.orders

    @property
    def running(self) -> str:
        return control.running_command(self.collection)

    @property
    def is_harvested(self) -> bool:
        return has_harvested(self.collection)

    @property
    def state(self) -> str:
        return state_of(self.collection, self.withdrawals)

    @property
    def digest(self) -> Digest | None:
        return self.kept("digest", stamps(digest_file(self.collection)), lambda: read_digest(self.collection))

    @property
    def is_digest_current(self) -> bool:
        with suppress(SocialcrawlError):
            return (digest := self.digest) is not None and digest.state == self.state
        return False

    @property
    def latest_harvest(self) -> str:
        return max((path.name for path in self.collection.harvests.glob("[0-9]*")), default="")

    @property
    def harvest_state(self) -> object:
        """It changes when a harvest begins or ends."""
        return (latest := self.latest_harvest), stamps(self.collection.harvest_record(latest))

    @property
    def instructions(self) -> object:
        """It changes with the settings, the seeds, the orders and the merges."""
        with suppress(SocialcrawlError):
            settings, root = self.collection.settings(), self.collection.root
            seeds = stamps(*(root / file for file in settings.get("seeds.files", ())))
            return sorted(settings.items()), seeds, self.orders, stamps(self.collection.records / "merges")
        return None

    @property
    def has_seeds(self) -> bool:
        return any(not is_own_list(file) or self.own_seeds.lines for file in self.plugins.settings.seeds.files)

    @property
    def lacks_catalog(self) -> bool:
        """It may be deleted at any time."""
        return bool(self.digest and self.digest.posts) and self.index_state == [None]

    def check_is_settled(self) -> None:
        if self.collection.erasure_plan.exists() or self.running in ("erase", "rebuild"):
            self.forget()
            raise Unavailable(_("The collection is being rebuilt. It can be read again when that is done."))

    @contextmanager
    def opened(self) -> Iterator[OpenCollection]:
        """For one request: `rebuild` and `erase` replace the store's file, so no connection may outlast it."""
        collection = self.collection
        self.check_is_settled()
        if not self.is_harvested:
            raise Unavailable(_("The collection has not been harvested yet."))
        if not (collection.state / SQLITE).exists():
            raise SocialcrawlError(f"{collection.root} has no store in its folder. Run `socialcrawl rebuild`")
        with collection.store_as_it_is(None) as store:
            opened = OpenCollection(collection, store)

            def checked() -> tuple[dict[str, Any], Plugins]:
                collection.check_store(store)
                return opened.settings, opened.plugins

            state = (
                (collection.state / SQLITE).stat().st_ino,
                stamps(collection.state / "lock", collection.settings_file),
            )
            opened.settings, opened.plugins = self.kept("opened", (state, self.running), checked)
            opened.withdrawals = self.withdrawals
            yield opened

    @property
    def next_harvest(self) -> float | None:
        """By its schedule."""
        if not ((every := self.plugins.settings.schedule.every) and self.is_harvested):
            return None

        def work_out() -> float | None:
            with self.opened() as opened:
                return due_at(opened, every)

        return self.kept("due", (every, self.state, self.running), work_out)

    @property
    def index_state(self) -> object:
        return stamps(Database(self.collection.state).folder / "search/meta.json")

    @contextmanager
    def catalog(self, opened: OpenCollection) -> Iterator[Database | None]:
        """As it is: the digest's process brings it up to date. None if the collection has no posts."""
        if self.index_state == [None] and not has_posts(opened):
            yield None
            return
        with closing(Database(self.collection.state)) as database:

            def checked_index() -> Any:
                if not ((database.folder / "search/meta.json").exists() and is_of_this_store(opened, database)):
                    raise Unavailable(_("The collection's search index is being made. Try again in a while."))
                return database.index

            state = self.index_state, (self.collection.state / SQLITE).stat().st_ino
            database.index = self.kept("index", state, checked_index)
            yield database


@dataclass
class ServedSet:
    root: Path
    config: Config
    connect_to: tuple[str, ...] = ()
    pywb: str | None = None
    unreadable: dict[str, str] = field(default_factory=dict)  # by name, why
    _known: dict[str, tuple[object, ServedCollection]] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return self.root / DESK

    @property
    def is_set(self) -> bool:
        return not (self.root / "socialcrawl.toml").exists()

    @property
    def collections(self) -> dict[str, ServedCollection]:
        """The folder is the truth, so it is listed each time."""
        found, unreadable = {}, {}
        for root in Collection.roots_in(self.root):
            state, known = stamps(root / "records/collection.json"), self._known.get(root.name)
            try:
                root.name.encode()
                found[root.name] = known if known and known[0] == state else (state, ServedCollection(root, root.name))
            except (SocialcrawlError, OSError, UnicodeError) as error:
                unreadable[root.name.encode(errors="replace").decode()] = str(error).encode(errors="replace").decode()
        self._known, self.unreadable = found, unreadable
        return {name: each for name, (_state, each) in found.items()}


def served_set() -> ServedSet:
    return cast(ServedSet, django_settings.SERVED_SET)
