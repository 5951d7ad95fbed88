"""Reposts that give too little to tell whether an order takes them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import filterfalse, product

from socialcrawl.collection.erased import NAME
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import Subject, handle_key, subject_name, subjects_of
from socialcrawl.collection.withdrawal import Withdrawal
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.collection.words import own_words, repeated_words
from socialcrawl.plugin.model import Ref
from socialcrawl.publish.binding import handles_of, supposed, vague_reposts
from socialcrawl.publish.holdings import event_of
from socialcrawl.publish.members import Members
from socialcrawl.publish.told import Told
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POSTS, HeldPost
from socialcrawl.store.lookup import find_account

_UNMATCHED = {  # what the reposts give, and the remedy
    "account": ("only a handle", "Give its handles too, if you have not"),
    "post": ("no original", "`search` for its words, and give the reposts too"),
}


def _bare_handle(repost: HeldPost) -> AccountKey | None:
    """That of its original's author, if it gives no id."""
    author = repost.post.repost_author
    return handle_key(repost.platform, author.handle) if author and not author.id else None


def _is_open(repost: HeldPost, subjects: set[Subject]) -> bool:
    """No id that it gives is a subject's."""
    return subjects.isdisjoint((*subjects_of(repost.platform, repost.post), *repost.names))


class _ByWords:
    """The reposts that have the words of a post that is named."""

    def __init__(self, orders: Withdrawals, subjects: set[Subject]) -> None:
        self._orders, self._subjects = orders, subjects
        self.taken: dict[PostKey, HeldPost] = {}
        self.twinned: set[PostKey] = set()  # taken, though another post of the author has those words too
        self.strangers: dict[PostKey, AccountKey] = {}  # not taken, as no account is known by the handle that they give

    def look_for_reposts(self, opened: OpenCollection) -> None:
        for held in vague_reposts(opened, self._orders.by_words):
            if not (self._orders.with_its_words(held.platform, held.post) and _is_open(held, self._subjects)):
                continue
            if self._orders.orders_on_words(held.platform, held.post):
                self.taken[held.key] = held
            elif handle := _bare_handle(held):
                self.strangers[held.key] = handle

    def look_for_other_originals(self, opened: OpenCollection) -> None:
        for key, handle in list(self.strangers.items()):
            if find_account(opened.store, Ref(key.platform, "timeline", handle.id.removeprefix("@"))):
                del self.strangers[key]
        taken: dict[AccountKey, dict[str, list[HeldPost]]] = defaultdict(lambda: defaultdict(list))  # by their words
        for key, repost in self.taken.items():
            authors = (
                author for order in self._orders.orders_on_words(key.platform, repost.post) for author in order.authors
            )
            ids = {author for author in authors if not author.startswith("@")}
            for id, words in product(ids, repeated_words(key.platform, repost.post)):
                taken[AccountKey(key.platform, id)][words].append(repost)
        for author, by_words in taken.items():
            for held in (each for each in opened.store.scan(POSTS, "author", author) if each.key not in self._subjects):
                reposts = (each for words in own_words(held.platform, held.post) for each in by_words.get(words, ()))
                self.twinned.update(each.key for each in reposts if held.post.created_at <= each.post.created_at)


class _ByHandle:
    """The reposts that give only a handle which a subject has had, and all who have had that."""

    def __init__(self, orders: Withdrawals, subjects: set[Subject]) -> None:
        self._orders, self._subjects = orders, subjects
        self.taken: dict[PostKey, AccountKey] = {}
        self.holders: dict[AccountKey, set[AccountKey]] = {}

    def look_for_reposts(self, opened: OpenCollection) -> None:
        for held in vague_reposts(opened, self.holders):
            handle, is_sure = _bare_handle(held), self._orders.orders_on_words(held.platform, held.post)
            if handle and handle in self.holders and not is_sure and _is_open(held, self._subjects):
                self.taken[held.key] = handle

    def look_for_holders(self, opened: OpenCollection) -> None:
        names = [handle.id.removeprefix("@") for handle in self.holders]
        for account in opened.store.containing(ACCOUNTS, names):
            for name in handles_of(account):
                self._note_holder(account.key, name)
        for held in opened.store.containing(POSTS, names):
            self._note_holder(held.author_key, held.post.author)
            if (author := held.post.repost_author) and author.id:
                self._note_holder(AccountKey(held.platform, author.id), author.handle)

    def _note_holder(self, account: AccountKey, name: str) -> None:
        if (handle := handle_key(account.platform, name)) in self.holders:
            self.holders[handle].add(account)

    @property
    def shared(self) -> set[PostKey]:
        """Those whose handle someone has had who is no subject."""
        handles = {handle for handle, holders in self.holders.items() if holders - self._subjects} - self._subjects
        return {key for key, handle in self.taken.items() if handle in handles}


class Doubts:
    """The reposts that may repeat the subject, or else another's."""

    def __init__(self, given: list[Withdrawal]) -> None:
        self._events = list(map(event_of, given))
        self._orders = Withdrawals(None, supposing=self._events)
        self._subjects: set[Subject] = set(self._orders.standing)
        self._by_words, self._by_handle = (
            _ByWords(self._orders, self._subjects),
            _ByHandle(self._orders, self._subjects),
        )
        self.holders = self._by_handle.holders  # of each handle of the subject
        self.ordered: set[Subject] = set()  # what has an order of its own

    def look_through(self, members: Members) -> Iterator[Told]:
        by_words, by_handle = self._by_words, self._by_handle
        if not all(isinstance(subject, PostKey) for subject in self._subjects):
            yield from members.each(self._note_subjects)
        if self._orders.by_words:
            yield from members.each(by_words.look_for_reposts)
        if by_words.taken or by_words.strangers:
            yield from members.each(by_words.look_for_other_originals)
        if self.holders:
            yield from members.each(by_handle.look_for_reposts)
        if by_handle.taken or not self._subjects.isdisjoint(self.holders):
            yield from members.each(by_handle.look_for_holders)
        if self.reposts or by_words.strangers:
            yield from members.each(self._note_ordered)

    def _note_subjects(self, opened: OpenCollection) -> None:
        state = Withdrawals(None, supposing=supposed(opened, self._events))
        self._subjects.update(subject for subject, order in state.standing.items() if not order.is_repost)
        self.holders.update((handle, set()) for handle in state.by_handle)

    def _note_ordered(self, opened: OpenCollection) -> None:
        self.ordered.update(subject for subject, order in opened.withdrawals.standing.items() if not order.under)

    @property
    def reposts(self) -> list[PostKey]:
        """Those that the order takes, though it cannot be sure, and that the operator has not restored."""
        twinned = (key for key in self._by_words.twinned if _bare_handle(self._by_words.taken[key]) not in self.holders)
        given = [order for order in self._orders.standing.values() if not order.under]
        doubtful = {*twinned, *self._by_handle.shared}
        return sorted((key for key in doubtful if not all(str(key) in order.spared for order in given)), key=str)

    def told(self, fate: str) -> Iterator[Told]:
        for key in self.reposts:
            yield in_doubt(key, "It stays under an earlier order of its own." if key in self.ordered else fate)
        for key, handle in sorted(self._by_words.strangers.items(), key=str):
            if key not in self.ordered and handle not in self.holders:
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
    erased = opened.withdrawals.erased
    keys = (order.subject for order in given if order.is_unmet)
    return _could_not_tell(opened, [subject_name(key) for key in keys if key not in erased or erased.is_unmet(key)])


def unmatched_by_any(opened: OpenCollection) -> Iterator[Told]:
    """The same for all orders so far, once more reposts have come."""
    state = opened.withdrawals
    names = sorted(subject_name(name) for name in state.names if state.standing[name].is_unmet)
    erased = (f"{kind} {NAME}" for kind in sorted(set(state.erased.unmet.values())))
    return _could_not_tell(opened, [*names, *erased])


def _could_not_tell(opened: OpenCollection, names: list[str]) -> Iterator[Told]:
    counts = Counter[tuple[str, str]]()
    for held in filterfalse(opened.withdrawals.hides, vague_reposts(opened) if names else ()):
        counts["post", held.platform] += not held.post.repost_of
        counts["account", held.platform] += _bare_handle(held) is not None
    for name in names:
        kind, platform, _ = name.split(" ", 2)
        if count := counts[kind, platform]:
            lacking, remedy = _UNMATCHED[kind]
            doubt = f"Could not tell if any of {count:,} reposts that give {lacking} repeat {name}"
            yield Told(f"{doubt}, since that is not held. {remedy}.", undone=True)
