"""Reposts that give too little to tell whether an order takes them."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import Subject, handle_key, subject_name
from socialcrawl.collection.withdrawals import Withdrawal, Withdrawals
from socialcrawl.collection.words import repeated_words
from socialcrawl.plugin.model import Post
from socialcrawl.publish.binding import handles_of, supposed
from socialcrawl.publish.holdings import event_of
from socialcrawl.publish.members import Members
from socialcrawl.publish.told import Told
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POSTS


class Doubts:
    """The reposts that give only a handle of the subject, where another account has had that too."""

    def __init__(self, given: list[Withdrawal]) -> None:
        self._given = given
        self._words = {words for order in given for words in order.words}
        self._subjects: set[Subject] = set()
        self._reposts: dict[PostKey, AccountKey] = {}
        self.holders: dict[AccountKey, set[AccountKey]] = defaultdict(set)  # of each handle of the subject
        self.ordered: set[PostKey] = set()  # reposts that have an order of their own

    def look_through(self, members: Members) -> Iterator[Told]:
        if not all(isinstance(order.subject, PostKey) for order in self._given):
            yield from members.each(self._note_subjects)
        if self.holders:
            yield from members.each(self._look_in)

    def _note_subjects(self, opened: OpenCollection) -> None:
        state = Withdrawals(None, supposing=supposed(opened, list(map(event_of, self._given))))
        self._subjects.update(subject for subject, order in state.standing.items() if not order.is_repost)
        self.holders.update((handle, set()) for handle in state.by_handle)

    def _look_in(self, opened: OpenCollection) -> None:
        for account in opened.store.scan(ACCOUNTS):
            for name in handles_of(account):
                self._note_holder(account.key, name)
        for held in opened.store.scan(POSTS):
            self._note_holder(held.author_key, held.post.author)
            if (author := held.post.repost_author) and author.id:
                self._note_holder(AccountKey(held.platform, author.id), author.handle)
            elif author and self._subjects.isdisjoint((*held.names, held.author_key)):
                is_told = repeated_words(held.platform, held.post) in self._words
                self._reposts |= {} if is_told else {held.key: handle_key(held.platform, author.handle)}
        standing = opened.withdrawals.standing
        self.ordered.update(key for key in self._reposts if key in standing and not standing[key].under)

    def _note_holder(self, account: AccountKey, name: str) -> None:
        if (handle := handle_key(account.platform, name)) in self.holders:
            self.holders[handle].add(account)

    @property
    def reposts(self) -> list[PostKey]:
        shared = {handle for handle, holders in self.holders.items() if holders - self._subjects} - self._subjects
        return sorted((key for key, handle in self._reposts.items() if handle in shared), key=str)

    def told(self, fate: str) -> Iterator[Told]:
        for key in self.reposts:
            yield in_doubt(key, "It stays under an earlier order of its own." if key in self.ordered else fate)


def in_doubt(key: PostKey, fate: str) -> Told:
    doubt = f"Could not tell whose words `{key.platform} post {key.id}` repeats"
    return Told(f"{doubt}, since another account has had the handle too. {fate}", undone=True)


def unmatched(given: list[Withdrawal], opened: OpenCollection) -> Iterator[Told]:
    """Of a subject that is not held, there may be no handle or words to know its reposts by."""
    state, counts = opened.withdrawals, Counter[Subject]()
    unheld = (order.subject for order in given if order.unheld and not order.handles)
    keys = [key for key in unheld if isinstance(key, PostKey | AccountKey)]
    keys = [key for key in keys if not any(event.get("reposted") for event in state.erased.that_took([key]))]
    for held in opened.store.scan(POSTS) if keys else ():
        if held.post.repost_author and not state.hides(held):
            counts.update(key for key in keys if key.platform == held.platform and _may_repeat(key, held.post))
    for key, count in counts.items():
        lacking, remedy = (
            ("only a handle", "Give its handles too, if you have not")
            if isinstance(key, AccountKey)
            else ("no original", "`search` for its words, and give the reposts too")
        )
        yield Told(
            f"Could not tell if any of {count:,} reposts that give {lacking} repeat {subject_name(key)},"
            f" since that is not held. {remedy}.",
            undone=True,
        )


def _may_repeat(key: PostKey | AccountKey, post: Post) -> bool:
    return not post.repost_of if isinstance(key, PostKey) else not (post.repost_author and post.repost_author.id)
