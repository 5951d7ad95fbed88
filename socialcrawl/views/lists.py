"""The views of timelines, searches, hashtags and days, cut by the calendar."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from urllib.parse import quote

from markupsafe import Markup

from socialcrawl.catalog import calendar
from socialcrawl.catalog.addresses import ACCOUNT, page_url, with_parameter
from socialcrawl.collection.subjects import marker
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import SEEDS, HeldPost
from socialcrawl.views.cards import LinkedAccounts
from socialcrawl.views.directories import ACCOUNTS, HASHTAGS, SEEDS_DIRECTORY, Directories, Entry
from socialcrawl.views.paging import linked_children, stale_nodes
from socialcrawl.views.site import Site
from socialcrawl.views.talks import talks_of
from socialcrawl.views.tree import Tree

PAGE = 50
_NEWEST = 20  # the least that a list's own URL shows, if it has so many
_MOVED = "The account that had this address has a new one. If another has taken it since, none of its posts is held."
_COUNTED = 100  # a longer list's count is rounded down, so that its first page need not change with each post


@dataclass(frozen=True, slots=True)
class Listing:
    """A row of the catalog's `listings`."""

    id: int
    name: str
    owner: str | None
    count: int
    example: HeldPost

    @property
    def ref(self) -> Ref | None:
        """Of a search or another list that was harvested."""
        return next((ref for ref in self.example.lists if f"list {ref}" == self.name), None)

    @property
    def tag(self) -> str:
        return self.name.split(" ", 3)[3]


@dataclass
class List:
    """What one URL shows."""

    url: str
    title: str
    listings: list[Listing] = field(default_factory=list)
    account: AccountKey | None = None
    base: str = ""  # the URL that those of its periods are made from


def isolated(text: str) -> str:
    """A right-to-left name must not turn the words around it."""
    return text if text.isascii() or max(text) < "\u0590" else f"\u2068{text}\u2069"


def _counted(number: int, is_exact: bool) -> str:
    if number < _COUNTED and is_exact:
        return "1 post" if number == 1 else f"{number} posts"
    step = 10 ** max(len(str(number)) - 2, 0)
    return f"At least {number // step * step:,} posts"


class ListViews:
    def __init__(self, site: Site, directories: Directories) -> None:
        self._site = site
        self._db = site.database
        self._directories = directories

    def listings(self, where: str, keys: list[int] | list[str]) -> list[Listing]:
        rows = self._db.among(f"SELECT id, name, owner, count, post FROM listings WHERE {where} IN {{}}", keys)
        examples = {each.id: each.held for each in self._site.cards.stored({row[4] for row in rows if row[4]})}
        return [
            Listing(id, name, owner, size, examples[post]) for id, name, owner, size, post in rows if post in examples
        ]

    def url_of(self, listing: Listing) -> str:
        addresses = self._site.addresses
        if listing.example.platform not in self._site.opened.plugins.platforms:  # it keeps the URL that it has
            url = self._db.value("SELECT url FROM listings WHERE id = ?", listing.id)
            if view := url and self._site.writer.get(url):
                return str(view.url)
        if listing.owner:
            return addresses.of_author(listing.example)
        if listing.name.startswith("tag "):
            return addresses.of_hashtag(listing.example, listing.tag)
        return addresses.of_list(listing.ref) if listing.ref else ""

    def write(self, listings: list[Listing]) -> None:
        """All that have one URL."""
        by_owner: dict[str | None, list[Listing]] = defaultdict(list)
        for listing in sorted(listings, key=lambda listing: (not listing.name.startswith("list "), listing.name)):
            by_owner[listing.owner].append(listing)
        groups = list(by_owner.values())
        if len(groups) > 1:  # handles are reused, and the others get a URL beside the first's
            groups.sort(key=self._claim, reverse=True)
        for number, group in enumerate(groups):
            first, url = group[0], self.url_of(group[0])
            if first.owner:
                key, post = AccountKey.read(first.owner), first.example.post
                beside = with_parameter(url, ACCOUNT, key.id)
                # Its periods keep their URLs through a rename.
                base = self._site.front_url + "/".join(quote(part, safe=":@") for part in first.name.split(" "))
                view = List(beside if number else url, self._title(key, post.author or key.id), group, key, base)
                if not number and len(groups) > 1 and self._site.has(beside):
                    self._site.put_note(
                        beside, view.title if first.count else "Not shown", "This timeline has moved.", url, marker(key)
                    )
            else:
                name = isolated(first.ref.value) if first.ref else f"#{first.tag}"
                view = List(url, f"{name} on {first.example.platform.title()}", group, None, url)
            if first.owner or not number:
                self._list(view)

    def write_moved(self, old: str, listing: Listing) -> None:
        """Nothing is listed any more at the URL that an account had."""
        site, new = self._site, self.url_of(listing)
        if listing.owner and new and (view := site.writer.get(old)):
            site.put_note(view.url, "Moved", _MOVED, new, marker(AccountKey.read(listing.owner)))
            self._blank_numbered_pages(List(view.url, "Moved"))

    def _claim(self, group: list[Listing]) -> tuple[bool, bool, str]:
        """A seed keeps the URL, or else whoever posted last."""
        first = group[0]
        known = self._site.addresses.account(AccountKey.read(first.owner)) if first.owner else None
        newest = self._db.value("SELECT max(place) FROM listed WHERE listing = ?", first.id)
        return bool(newest), bool(known and known.seed), newest or ""

    def _title(self, key: AccountKey, handle: str) -> str:
        if key in self._site.opened.withdrawals:
            return "Not shown"
        known = self._site.addresses.account(key)
        name = f"{isolated(known.account.name)} (@{known.account.handle})" if known else f"@{handle}"
        return f"{name.lstrip()} on {key.platform.title()}"

    def write_linked_accounts(self, linked: LinkedAccounts) -> None:
        """A link to an account must lead somewhere, even if none of its posts is held."""
        site = self._site
        for url, (key, handle) in linked.items():
            if url and not site.has(url) and key.platform in site.opened.plugins.platforms:
                self._list(List(url, self._title(key, handle), [], key, url), even_if_empty=True)

    def _tree(self, ids: list[int], least: int = 0) -> Tree:
        return Tree(self._db, ids, calendar.CUTS, PAGE, calendar.MINUTE, least)

    def _list(self, view: List, even_if_empty: bool = False) -> None:
        site, tree = self._site, self._tree([listing.id for listing in view.listings])
        few = tree.members("", _COUNTED)
        most = max([len(few), *(listing.count for listing in view.listings)])
        total, is_there = _counted(most, len(few) < _COUNTED), site.has(view.url)
        self._file(view, total if few else "")
        if not (few or is_there or even_if_empty):
            return
        if is_there or len(few) > PAGE:
            self._periods(view, tree)
            self._blank_numbered_pages(view)
        shown, older = (few, None) if len(few) <= PAGE else self._newest(tree)
        known = site.addresses.account(view.account) if view.account and few else None
        site.put(
            view.url, "list.html", self._aliases(view), title=view.title, of=self._markers(view, bool(shown)), trail=[],
            about="\n".join(filter(None, (known.account.description, known.account.location))) if known else "",
            count=f"{total} in this collection" if few else "This collection shows no posts here.",
            talks=talks_of(site, view.account, view.listings[0].example) if view.account and few else [],
            periods=self._links(view, tree.children("")) if len(few) > PAGE else [],
            posts=self._cards(shown), newer="", older=older and self._period_url(view, older),
        )  # fmt: skip

    def _markers(self, view: List, has_posts: bool = False) -> str:
        """A list's page goes with the posts on it. One that has none is named by its URL, as in a directory."""
        if view.account:
            return marker(view.account)
        return "" if has_posts else view.url

    def _file(self, view: List, total: str) -> None:
        """In a directory of the front page."""
        store = self._site.opened.store
        known = self._site.addresses.account(view.account) if view.account else None
        is_seed = known.seed if known else any(each.ref and store.get(SEEDS, each.ref) for each in view.listings)
        directory = SEEDS_DIRECTORY if is_seed else ACCOUNTS if view.account else HASHTAGS
        for number, listing in enumerate(view.listings):
            is_filed = total and not number and not self._site.opened.withdrawals.hides_url(view.url)
            self._directories.file(
                listing.id, Entry(directory, view.title, view.url, total, self._markers(view)) if is_filed else None
            )

    def _newest(self, tree: Tree) -> tuple[list[int], str | None]:
        """The posts of its last periods, and the period before those."""
        shown: list[int] = []
        node = tree.last()
        while node and len(shown) < _NEWEST:
            shown, node = tree.members(node) + shown, tree.before(node)
        return shown, node

    def _cards(self, ids: list[int]) -> Markup:
        return Markup("").join(self._site.cards.with_replies(ids[::-1]).values()) if ids else Markup()

    def _period_url(self, view: List, node: str) -> str:
        return with_parameter(view.base, "period", calendar.parameter(node))

    def _links(self, view: List, nodes: Iterator[str]) -> list[tuple[str, str]]:
        return [(calendar.label(node), self._period_url(view, node)) for node in nodes][::-1]

    def _periods(self, view: List, tree: Tree) -> None:
        site = self._site
        for node in stale_nodes(tree, calendar.MAIN_CUTS, lambda node: site.has(self._period_url(view, node))):
            is_leaf = tree.is_leaf(node)
            members = tree.members(node) if is_leaf else []
            periods = [] if is_leaf else self._links(view, linked_children(tree, node, calendar.MAIN_CUTS))
            newer, older = (tree.after(node), tree.before(node)) if members else (None, None)
            wider = (node[:cut] for cut in calendar.MAIN_CUTS if cut < len(node) and (members or periods))
            site.put(
                self._period_url(view, node), "list.html", title=calendar.label(node), of=self._markers(view, bool(members)),
                trail=[(view.title, view.url), *self._links(view, wider)[::-1]], about="", talks=[],
                count="" if members or periods else "This collection shows no posts here.",
                periods=periods, posts=self._cards(members),
                newer=newer and self._period_url(view, newer), older=older and self._period_url(view, older),
            )  # fmt: skip

    def _blank_numbered_pages(self, view: List) -> None:
        """Those of 0.1.0 would go on showing what has left the list."""
        for number in count(1):
            if not self._site.has(url := with_parameter(view.url, "page", number)):
                return
            self._site.put_note(url, view.title, "This list is now cut by the calendar.", view.url, self._markers(view))

    def write_days(self, id: int) -> list[tuple[str, list[tuple[str, str]]]]:
        """Gives each year with the links to its months."""
        site, tree = self._site, self._tree([id], least=calendar.DAY)
        view = List(site.front_url, "All platforms, by day", base=f"{site.front_url}days")
        self._periods(view, tree)
        years = list(tree.children(""))[::-1]
        months = (self._links(view, linked_children(tree, year, calendar.MAIN_CUTS))[::-1] for year in years)
        return [(calendar.label(year), links) for year, links in zip(years, months, strict=True)]

    def _aliases(self, view: List) -> list[str]:
        site, url = self._site, view.url
        try:
            ref = site.opened.plugins.recognise(url)
        except ValueError:
            ref = None
        known = site.addresses.account(view.account) if view.account else None
        if ref is None or f"?{ACCOUNT}=" in url or (known and page_url(known.account.url) != url):
            return []
        refs = [ref, *filter(None, (listing.ref for listing in view.listings))]
        refs += [Ref(ref.platform, "timeline", known.account.id)] if known else []
        return site.aliases(ref.platform, url, (url for seen in site.spellings(refs).values() for url in seen))
