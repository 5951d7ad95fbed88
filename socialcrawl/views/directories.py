"""The front page, and its directories of seeds, accounts, hashtags and sites, which are cut by the alphabet."""

import re
from functools import partial

import msgspec

from socialcrawl.catalog.addresses import with_parameter
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.tables import ENTRIES, SEEDS
from socialcrawl.schema.target import WEB
from socialcrawl.search.words import fold
from socialcrawl.views.paging import stale_nodes
from socialcrawl.views.site import Site
from socialcrawl.views.tree import Tree

SEEDS_DIRECTORY, ACCOUNTS, HASHTAGS, SITES = DIRECTORIES = ("Seeds", "Other accounts", "Hashtags", "Sites")
PAGE = 100
_LETTERS = 40
_CUTS = range(1, _LETTERS + 1)
_PADDING = "!"  # sorts before all letters
_NO_LETTER = re.compile(r"^https?://(www\.)?|[\W_]")


class Entry(msgspec.Struct, array_like=True):
    directory: str
    title: str
    url: str
    note: str = ""
    of: str = ""  # an account's marker, or else the URL

    @property
    def place(self) -> str:
        return _NO_LETTER.sub("", fold(self.title))[:_LETTERS].ljust(_LETTERS, _PADDING)


_read_entry = msgspec.msgpack.Decoder(Entry).decode


class Directories:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._db = database = site.database
        database.each("INSERT OR IGNORE INTO listings (name) VALUES (?)", ((name,) for name in DIRECTORIES))
        self._ids = dict(database.among("SELECT name, id FROM listings WHERE name IN {}", DIRECTORIES))

    def file(self, listing: int, entry: Entry | None) -> None:
        db, packed = self._db, entry and msgspec.msgpack.encode(entry)
        before = db.value("SELECT entry FROM listings WHERE id = ?", listing)
        if packed == before:
            return
        db.rows("UPDATE listings SET entry = ? WHERE id = ?", packed, listing)
        for each, change in (
            (before and _read_entry(before), "DELETE FROM listed WHERE (listing, place, member) = (?, ?, ?)"),
            (entry, "INSERT INTO listed VALUES (?, ?, ?)"),
        ):
            if each:
                place = self._ids[each.directory], each.place
                db.rows(change, *place, listing)
                db.rows("INSERT OR IGNORE INTO stale_places VALUES (?, ?)", *place)

    def file_site(self, listing: int, url: str) -> None:
        opened = self._site.opened
        entry = opened.store.get(ENTRIES, url)
        is_shown = entry and entry.captured and not entry.refused and not opened.withdrawals.hides_url(url)
        is_seed = opened.store.get(SEEDS, Ref(WEB, "page", url)) is not None
        self.file(listing, Entry(SITES, url, url, of=url) if is_shown and is_seed else None)

    def write(self, days: list[tuple[str, list[tuple[str, str]]]]) -> None:
        site, sections = self._site, []
        for name in DIRECTORIES:
            tree = Tree(self._db, [self._ids[name]], _CUTS, PAGE, _LETTERS)
            for node in stale_nodes(tree, _CUTS, partial(self._has_page, name)):
                title = f"{name}: {_label(node)}"
                site.put(
                    self._url(name, node),
                    "front.html",
                    title=title,
                    days=[],
                    sections=[("", *self._content(name, tree, node))],
                )
            sections.append((name, *self._content(name, tree, "")))
        if days or any(entries or links for _, entries, links in sections[:-1]) or site.has(site.front_url):
            site.put(site.front_url, "front.html", title=site.opened.collection.name, days=days, sections=sections)

    def _has_page(self, directory: str, node: str) -> bool:
        return self._site.has(self._url(directory, node))

    def _url(self, directory: str, node: str) -> str:
        return with_parameter(self._site.front_url + directory.split()[-1].lower(), "start", node)

    def _content(self, directory: str, tree: Tree, node: str) -> tuple[list[Entry], list[tuple[str, str]]]:
        if not tree.is_leaf(node):
            return [], [(_label(child), self._url(directory, child)) for child in tree.children(node)]
        ids = tree.members(node)
        entries = (_read_entry(entry) for (entry,) in self._db.among("SELECT entry FROM listings WHERE id IN {}", ids))
        return sorted(entries, key=lambda entry: (entry.place, entry.url)), []


def _label(node: str) -> str:
    return (node.rstrip(_PADDING).capitalize() or "Others") if node.endswith(_PADDING) else f"{node.capitalize()}…"
