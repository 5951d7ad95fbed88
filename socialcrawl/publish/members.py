"""Takes one step after another in a collection, or in each collection of a set."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from socialcrawl.collection import orders
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection, open_collection
from socialcrawl.collection.orders import Event
from socialcrawl.config.plugins import Plugins
from socialcrawl.publish.naming import BadName, Naming
from socialcrawl.publish.told import Told
from socialcrawl.util.errors import SocialcrawlError


class Members:
    def __init__(self, root: Path, store: str | None) -> None:
        self.root, self.store = root.resolve(), store
        self.all = Collection.all_in(root)
        self.is_set = not (root / "socialcrawl.toml").exists()
        self.unharvested = [each for each in self.all if self.is_set and not (store or orders.has_harvested(each))]
        self.working = [each for each in self.all if each not in self.unharvested]
        self.failed: list[Collection] = []

    def each(self, step: Callable[[OpenCollection], Iterable[Told] | None]) -> Iterator[Told]:
        """A collection that fails is left out from then on. It must not shield the rest."""

        def opening(collection: Collection) -> Iterator[Told]:
            with open_collection(collection.root, self.store) as opened:
                yield from step(opened) or ()

        return self.each_folder(opening)

    def each_folder(self, step: Callable[[Collection], Iterable[Told]]) -> Iterator[Told]:
        for collection in list(self.working):
            try:
                yield from (Told(f"{collection.name}: {text}", undone) for text, undone in step(collection))
            except (SocialcrawlError, OSError) as error:
                if not self.is_set or isinstance(error, BadName):
                    raise
                yield Told(f"{collection.name}: Could not do it here: {error}", undone=True)
                self.working.remove(collection)
                self.failed.append(collection)

    @contextmanager
    def without(self, collections: list[Collection]) -> Iterator[None]:
        self.working = [each for each in self.working if each not in collections]
        yield
        self.working = [each for each in self.all if each in (*self.working, *collections)]

    def look_for(self, naming: Naming) -> Iterator[Told]:
        yield from self.each(naming.look_in)
        yield from self.each(naming.note_under_orders)
        if self.is_set:
            yield from self.each(naming.note_under_prefixes)
            yield from self.each(naming.note_files)
        yield from self.each(naming.note_repost_names)
        if not self.working:
            naming.read(Plugins({}))

    def on_record(self, events: list[Event]) -> list[Event]:
        """A set keeps its orders for the collections that come later."""
        return orders.record_in_set(self.root, events) if self.is_set else events
