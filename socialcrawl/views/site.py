"""What all kinds of view share: the catalog, the cards, and the way that a page is written."""

from collections.abc import Iterable
from typing import Any

from socialcrawl.catalog.addresses import Addresses
from socialcrawl.catalog.database import Database
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.tables import ENTRIES, URL_ALIASES, alias_group
from socialcrawl.store import Store
from socialcrawl.util.pages import render
from socialcrawl.views.cards import Cards
from socialcrawl.views.writer import ViewWriter


class Site:
    def __init__(self, opened: OpenCollection, database: Database, writer: ViewWriter, is_package: bool) -> None:
        self.opened = opened
        self.database = database
        self.writer = writer
        self.addresses = Addresses(opened)
        self.cards = Cards(opened, database, self.addresses, "this package" if is_package else "the archive")
        self.front_url = opened.collection.front_url

    def has(self, url: str) -> bool:
        return self.writer.get(url) is not None

    def put(self, url: str, template: str, aliases: Iterable[str] = (), **values: Any) -> None:
        html = render(
            "socialcrawl.views",
            template,
            front=self.front_url,
            collection=self.opened.collection.name,
            holder=self.cards.holder,
            **values,
        )
        self.writer.put(url, html, aliases)

    def put_note(self, url: str, title: str, note: str, onward: str = "", of: str = "") -> None:
        self.put(url, "note.html", title=title, note=note, onward=onward, of=of)

    def spellings(self, refs: Iterable[Ref]) -> dict[str, list[str]]:
        """The URLs by which these have been named, by `alias_group`."""
        found: dict[str, list[str]] = {}
        for alias in self.opened.store.among(URL_ALIASES, "ref", set(map(alias_group, refs))):
            found.setdefault(alias_group(alias.ref), []).append(alias.url)
        return found

    def aliases(self, platform: str, url: str, seen: Iterable[str]) -> list[str]:
        plugin = self.opened.plugins.platforms.get(platform)
        return [*(plugin.other_urls(url) if plugin else ()), *filter(self.is_free, sorted(seen))]

    def is_free(self, url: str) -> bool:
        return is_free(self.opened.store, url)


def is_free(store: Store, url: str) -> bool:
    """No page was captured at this URL."""
    entry = store.get(ENTRIES, url)
    return not (entry and entry.record)
