"""Reposts that give too little to tell whether an order takes them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import Subject, handle_key, subject_name, subjects_of
from socialcrawl.collection.withdrawals import Withdrawal, Withdrawals
from socialcrawl.collection.words import own_words, repeated_words, reposted_author
from socialcrawl.plugin.model import Post, Ref
from socialcrawl.publish.binding import handles_of, repeating, supposed
from socialcrawl.publish.holdings import event_of
from socialcrawl.publish.members import Members
from socialcrawl.publish.told import Told
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POSTS, HeldPost
from socialcrawl.store.lookup import find_account


class Doubts:
    """The reposts that may repeat the subject, or else another's."""

    def __init__(self, given: list[Withdrawal]) -> None:
        self._given = given
        self._orders = Withdrawals(None, supposing=map(event_of, given))
        self._subjects: set[Subject] = set(self._orders.standing)
        self._by_handle: dict[PostKey, AccountKey] = {}
        self._by_words: dict[PostKey, HeldPost] = {}
        self._twinned: set[PostKey] = set()  # another post of the author has those words too
        self._strangers: set[PostKey] = set()  # it gives a handle that no account is known by
        self.holders: dict[AccountKey, set[AccountKey]] = defaultdict(set)  # of each handle of the subject
        self.ordered: set[PostKey] = set()  # reposts that have an order of their own

    def look_through(self, members: Members) -> Iterator[Told]:
        if not all(isinstance(order.subject, PostKey) for order in self._given):
            yield from members.each(self._note_subjects)
        if self._orders.by_words:
            yield from members.each(self._look_for_words)
        if self._by_words:
            yield from members.each(self._look_for_other_originals)
        if self.holders:
            yield from members.each(self._look_for_handles)
        if self._by_handle or not self._subjects.isdisjoint(self.holders):
            yield from members.each(self._look_for_holders)

    def _note_subjects(self, opened: OpenCollection) -> None:
        state = Withdrawals(None, supposing=supposed(opened, list(map(event_of, self._given))))
        self._subjects.update(subject for subject, order in state.standing.items() if not order.is_repost)
        self.holders.update((handle, set()) for handle in state.by_handle)

    def _is_open(self, opened: OpenCollection, held: HeldPost) -> bool:
        """Whether the order leaves open if this repost goes."""
        if (order := opened.withdrawals.standing.get(held.key)) and not order.under:
            self.ordered.add(held.key)
        return self._subjects.isdisjoint((*subjects_of(held.platform, held.post), *held.names))

    def _look_for_words(self, opened: OpenCollection) -> None:
        for held in opened.store.get_many(POSTS, repeating(opened, self._orders.by_words)):
            if self._is_open(opened, held):
                self._by_words[held.key] = held
                if reposted_author(held.post).startswith("@") and self._has_words_but_not_author(held):
                    self._strangers.add(held.key)

    def _has_words_but_not_author(self, held: HeldPost) -> bool:
        repost = held.platform, held.post
        return bool(self._orders.with_its_words(*repost)) and not self._orders.order_on_words(*repost)

    def _look_for_other_originals(self, opened: OpenCollection) -> None:
        taken: dict[AccountKey, dict[str, list[HeldPost]]] = defaultdict(lambda: defaultdict(list))  # by their words
        for key, repost in self._by_words.items():
            if order := self._orders.order_on_words(key.platform, repost.post):
                ids = (id for id in order.authors if not id.startswith("@"))
                for id, words in product(ids, repeated_words(key.platform, repost.post)):
                    taken[AccountKey(key.platform, id)][words].append(repost)
            elif find_account(opened.store, Ref(key.platform, "timeline", reposted_author(repost.post)[1:])):
                self._strangers.discard(key)
        for author, by_words in taken.items():
            for held in (each for each in opened.store.scan(POSTS, "author", author) if each.key not in self._subjects):
                reposts = (each for words in own_words(held.platform, held.post) for each in by_words.get(words, ()))
                self._twinned.update(each.key for each in reposts if held.post.created_at <= each.post.created_at)

    def _look_for_handles(self, opened: OpenCollection) -> None:
        for held in opened.store.get_many(POSTS, repeating(opened, handles=self.holders)):
            author, is_sure = held.post.repost_author, self._orders.order_on_words(held.platform, held.post)
            if author and not author.id and not is_sure and self._is_open(opened, held):
                self._by_handle[held.key] = handle_key(held.platform, author.handle)

    def _look_for_holders(self, opened: OpenCollection) -> None:
        for account in opened.store.scan(ACCOUNTS):
            for name in handles_of(account):
                self._note_holder(account.key, name)
        for held in opened.store.scan(POSTS):
            self._note_holder(held.author_key, held.post.author)
            if (author := held.post.repost_author) and author.id:
                self._note_holder(AccountKey(held.platform, author.id), author.handle)

    def _note_holder(self, account: AccountKey, name: str) -> None:
        if (handle := handle_key(account.platform, name)) in self.holders:
            self.holders[handle].add(account)

    def _is_by_a_subject(self, repost: HeldPost) -> bool:
        return handle_key(repost.platform, reposted_author(repost.post)[1:]) in self.holders

    @property
    def reposts(self) -> list[PostKey]:
        """Those that the order takes, though it cannot be sure."""
        shared = {handle for handle, holders in self.holders.items() if holders - self._subjects} - self._subjects
        twinned = (key for key in self._twinned if not self._is_by_a_subject(self._by_words[key]))
        return sorted({*twinned, *(key for key, handle in self._by_handle.items() if handle in shared)}, key=str)

    @property
    def spared(self) -> list[PostKey]:
        """From an erasure: those, and the ones that only happen to have its words."""
        others = (each for each in self._by_words.values() if not self._orders.order_on_words(each.platform, each.post))
        return [*self.reposts, *(each.key for each in others if not self._is_by_a_subject(each))]

    def told(self, fate: str) -> Iterator[Told]:
        for key in self.reposts:
            yield in_doubt(key, "It stays under an earlier order of its own." if key in self.ordered else fate)
        for key in sorted(self._strangers - self.ordered, key=str):
            if not self._is_by_a_subject(self._by_words[key]):
                yield Told(
                    f"Could not tell if `{key.platform} post {key.id}` repeats it: that has its words, under a handle"
                    " that is not known. It stays unless you give it too.",
                    undone=True,
                )


def in_doubt(key: PostKey, fate: str) -> Told:
    doubt = f"Could not tell what `{key.platform} post {key.id}` repeats"
    return Told(f"{doubt}, since another account has had the handle, or another post the words. {fate}", undone=True)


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
