"""Works out which post, account or pages the operator means, the same in every collection of a set."""

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.withdrawals import Subject
from socialcrawl.plugin.model import Ref
from socialcrawl.publish.belongings import Belongings
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, POSTS, HeldAccount, HeldPost
from socialcrawl.schema.target import WEB
from socialcrawl.store.lookup import authors_called, find_account, find_post, held_at
from socialcrawl.util.errors import InputError
from socialcrawl.views.addresses import read_viewed


class Named:
    """Let it look in every collection first: a handle that one knows gives the id by which the others do."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._posts: set[PostKey] = set()
        self._claims: dict[AccountKey, tuple[bool, str]] = {}  # whether it is the seed, and when it last posted

    def _read(self, opened: OpenCollection) -> tuple[Ref, str]:
        try:
            ref, link = read_viewed(opened.plugins, self.text)
        except ValueError as error:
            raise InputError(f"{self.text!r}: {error}") from None
        return ref, ref.value if ref.platform == WEB else link

    def look_in(self, opened: OpenCollection) -> None:
        store, (ref, url) = opened.store, self._read(opened)
        held: HeldPost | HeldAccount | None = None
        if ref.kind == "post":
            held = find_post(store, ref)
        elif ref.kind == "timeline":
            held = find_account(store, ref)
            for key, post in authors_called(store, ref).items():
                self._claim(key, False, post.post.created_at)
        if url and not held:
            held = held_at(store, url)
        if isinstance(held, HeldPost):
            self._posts.add(held.key)
        elif held:
            self._claim(held.key, held.seed is not None, "")

    def _claim(self, key: AccountKey, is_seed: bool, posted: str) -> None:
        was_seed, before = self._claims.get(key, (False, ""))
        self._claims[key] = was_seed or is_seed, max(before, posted)

    @property
    def _accounts(self) -> list[AccountKey]:
        """The one that is meant comes first, as in the views."""
        return sorted(self._claims, key=self._claims.__getitem__, reverse=True)

    def subjects(self, opened: OpenCollection) -> list[Subject]:
        """The posts and the account that this collection holds."""
        posts = [held.key for held in opened.store.get_many(POSTS, self._posts)]
        return [*posts, *(key for key in self._accounts[:1] if _holds(opened, key))]

    def namesakes(self, opened: OpenCollection) -> list[AccountKey]:
        return [key for key in self._accounts[1:] if _holds(opened, key)]

    def page(self, opened: OpenCollection) -> str:
        """The URL, if a page was captured under any spelling of it."""
        url = self._read(opened)[1]
        entry = opened.store.get(ENTRIES, url.partition("#")[0]) if url else None
        is_held = (entry and entry.record) or (url and Belongings(opened).captured_as(url))
        return url.partition("#")[0] if is_held else ""


def _holds(opened: OpenCollection, key: AccountKey) -> bool:
    return bool(opened.store.get(ACCOUNTS, key) or opened.store.first(POSTS, "author", key, 1))
