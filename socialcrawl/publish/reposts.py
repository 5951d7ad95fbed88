"""Reposts that give only their author's handle, where that does not tell whether an order takes them."""

from collections import Counter
from collections.abc import Iterator

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import handle_key
from socialcrawl.collection.withdrawals import Withdrawal
from socialcrawl.publish.binding import handles_of
from socialcrawl.publish.told import Told
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POSTS


class Doubts:
    """The reposts of a subject's handle that another account has had too. Let it look in every collection first."""

    def __init__(self, given: list[Withdrawal]) -> None:
        self._subjects = {order.subject for order in given}
        accounts = ((order.subject, order.handles) for order in given if isinstance(order.subject, AccountKey))
        self._handles = {handle_key(key.platform, name) for key, names in accounts for name in names} - self._subjects
        self._shared: set[AccountKey] = set()
        self._reposts: dict[PostKey, AccountKey] = {}

    def look_in(self, opened: OpenCollection) -> None:
        if not self._handles:
            return
        for account in opened.store.scan(ACCOUNTS):
            for name in handles_of(account):
                self._note_holder(account.key, name)
        for held in opened.store.scan(POSTS):
            self._note_holder(held.author_key, held.post.author)
            if (author := held.post.repost_author) and author.id:
                self._note_holder(AccountKey(held.platform, author.id), author.handle)
            elif author and self._subjects.isdisjoint((*held.names, held.author_key)):
                self._reposts[held.key] = handle_key(held.platform, author.handle)

    def _note_holder(self, account: AccountKey, name: str) -> None:
        if (handle := handle_key(account.platform, name)) in self._handles and account not in self._subjects:
            self._shared.add(handle)

    @property
    def reposts(self) -> list[PostKey]:
        return sorted((key for key, handle in self._reposts.items() if handle in self._shared), key=str)

    def told(self, fate: str) -> Iterator[Told]:
        for key in self.reposts:
            doubt = f"Could not tell whose words `{key.platform} post {key.id}` repeats"
            yield Told(f"{doubt}, since another account has had the handle too. {fate}", undone=True)


def of_unknown_handles(given: list[Withdrawal], opened: OpenCollection) -> Iterator[Told]:
    """An account that is known only by its id may be the author of any of them."""
    keys = [order.subject for order in given if isinstance(order.subject, AccountKey) and not order.handles]
    posts = opened.store.scan(POSTS) if keys else ()
    reposts = (held for held in posts if held.post.repost_author and not held.post.repost_author.id)
    counts = Counter(held.platform for held in reposts if not opened.withdrawals.hides(held))
    for key in (key for key in keys if counts[key.platform]):
        yield Told(
            f"Could not tell if any of {counts[key.platform]:,} reposts that give only a handle repeat the words of"
            f" account {key}, since no handle of it is known. Give its handles too, if you have not.",
            undone=True,
        )
