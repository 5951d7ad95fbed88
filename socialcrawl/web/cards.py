"""Posts as the reading room shows them: the views' cards, with links that lead to its own pages."""

from collections.abc import Sequence
from contextlib import closing

from django.urls import reverse
from django.utils.http import urlencode

from socialcrawl.catalog.addresses import Addresses
from socialcrawl.catalog.database import Database
from socialcrawl.catalog.filing import Filer, account_listing, mention_key
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.plugin.model import Mention, Ref
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import HeldAccount, HeldPost
from socialcrawl.util import times
from socialcrawl.views.cards import Card, Cards
from socialcrawl.web.served import ServedCollection


class DeskAddresses(Addresses):
    def __init__(self, served: ServedCollection, opened: OpenCollection, database: Database) -> None:
        super().__init__(opened)
        self._name, self._database = served.name, database
        self._paths = {page: served.url(page) for page in ("post", "account", "replay", "medium")}
        self._search = reverse("search")

    def _page(self, page: str, **query: str) -> str:
        return f"{self._paths[page]}?{urlencode(query)}"

    def of_post(self, held: HeldPost) -> str:
        return self._page("post", id=str(held.key))

    def of_key(self, key: AccountKey) -> str:
        """Empty for a bystander, who has no page."""
        has_posts = self._database.value("SELECT count FROM listings WHERE name = ?", account_listing(key))
        return self._page("account", id=str(key)) if has_posts else ""

    def of_account(self, known: HeldAccount) -> str:
        return self._page("account", id=str(known.key))

    def of_author(self, held: HeldPost) -> str:
        return self._page("account", id=str(held.author_key))

    def of_mention(self, held: HeldPost, mention: Mention) -> str:
        return self.of_key(mention_key(held.platform, mention))

    def of_hashtag(self, held: HeldPost, tag: str) -> str:
        return f"{self._search}?{urlencode({'collection': self._name, 'hashtag': tag})}"

    def _of_list(self, ref: Ref) -> str:
        return f"{self._search}?{urlencode({'collection': self._name, 'seed': str(ref)})}"

    def of_linked_page(self, held: HeldPost, url: str) -> str:
        return self._page("replay", time=times.digits14(held.seen) if held.seen else "", url=url)

    def of_medium(self, held: HeldPost, url: str) -> str:
        return self._page("medium", post=str(held.key), url=url)


def cards_of(
    served: ServedCollection, opened: OpenCollection, database: Database, posts: Sequence[HeldPost]
) -> list[Card]:
    """The posts are filed anew, since the catalog may have yet to hear of a withdrawal."""
    filer = Filer(opened, posts)
    with closing(Cards(opened, database, DeskAddresses(served, opened, database), "the archive")) as cards:
        return [
            cards.card(held, filer.file(held).filing) if opened.views(held) else Card(cards.why_not_shown(held))
            for held in posts
        ]
