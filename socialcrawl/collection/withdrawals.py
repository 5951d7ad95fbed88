"""What has been withdrawn from access. The truth is in records/, so it survives a rebuild."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from socialcrawl.collection import orders
from socialcrawl.collection.erased import NAME, Erased, Erasure
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.orders import Event
from socialcrawl.collection.subjects import (
    PageKey,
    PrefixKey,
    Subject,
    handle_key,
    names_of,
    read_subject,
    subject_name,
    subjects_of,
    surts_of,
)
from socialcrawl.collection.withdrawal import Withdrawal
from socialcrawl.collection.words import repeated_words, reposted_author
from socialcrawl.plugin.model import Account, Mention, Post
from socialcrawl.plugin.scope import Prefixes
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import HeldPost
from socialcrawl.util import urls

EMBARGO_ENDED = "the embargo ended"
FURTHER = "further"  # the field of an event that only adds names to an order
GATHERED = "gathered"


class Restore(NamedTuple):
    subject: Subject
    withdrawn_at: float


class Withdrawals:
    def __init__(
        self, collection: Collection | None, as_of: float | None = None, supposing: Iterable[Event] = ()
    ) -> None:
        """A preview is made `supposing` that further orders were given, or with no `collection` only those."""
        self.standing: dict[Subject, Withdrawal] = {}
        self.restores: list[Restore] = []
        self.erased = Erased()
        self.has_new_erasure = False  # of its set, which this collection may hold something of
        self.to_repeat: set[str] = set()  # the ids of erasures since which `gather` has brought unerased files
        self.enforced = 0  # how many of the orders have taken effect here
        self.files: list[str] = []  # WARCs that were written for orders, and go to the targets with them
        self.awaited: list[str] = []  # WARCs that were not at hand, and have views that should have gone with them
        self.are_by_rules = True  # all are of 0.1.0, and it has written access rules for them
        self._orders: list[tuple[list[Subject], float]] = []
        self._withdrawn_at: dict[Subject, float] = {}
        self._once_under: dict[Subject, str] = {}  # those that met an order on their name, and now have their own
        self._found_in_set: dict[Subject, dict[str, Withdrawal]] = {}  # each by the order that it falls under
        self._ended: set[str] = set()  # the names of orders that were restored, and not given again
        own = list(collection.events(*orders.ORDERS, "enforced", "applied", GATHERED)) if collection else []
        self.unrecorded = orders.not_taken_over(collection, own) if collection else []  # they hold all the same
        for event in (*own, *self.unrecorded):
            if as_of is None or event["at"] <= as_of or event["event"] == "erase":
                self._take(event)
        now = time.time() if as_of is None else as_of
        for ended in [each for each in self.standing.values() if each.until and each.until <= now]:
            event = {"event": "restore", "at": now, "subject": subject_name(ended.subject), "reason": EMBARGO_ENDED}
            self.unrecorded.append(event)
            self._take(event)
        for event in supposing:
            self._take({"at": now} | event)
        self._index()

    def _take(self, event: Event) -> None:
        if event["event"] == "applied":
            self.are_by_rules = True
        elif event["event"] == "enforced":
            self.enforced = max(self.enforced, event["orders"])
            self.files += event["files"]
            self.awaited = event.get("awaited", self.awaited)
            self.has_new_erasure = False
            self._take_urls({read_subject(name): found for name, found in event["urls"].items()})
        elif event["event"] == GATHERED:  # each machine has counted only its own orders
            self.enforced = 0
            self.to_repeat.update(event["unerased"])
        elif event["event"] == "erase":
            if self.to_repeat and "id" in event:
                self.to_repeat -= {earlier.get("id") for earlier in self.erased.repeated_by(event)}
            self.erased.add(msgspec.convert(event, Erasure))
            self.erased.events += [event] if "subjects" in event else []  # others only add to one
            self.has_new_erasure |= not event.get("is_carried_out")
        elif FURTHER in event:
            self._add_to_order(event)
        else:
            self.are_by_rules = False
            change = self._withdraw if event["event"] == "withdraw" else self._restore
            self._orders.append(([] if event["subject"] == NAME else change(event), event["at"]))

    def _add_to_order(self, event: Event) -> None:
        if order := self.standing.get(read_subject(event["subject"])):
            order.add_names(event[FURTHER])
            for subject in self._found_in_set.keys() & map(AccountKey.read, event[FURTHER].get("spared", ())):
                self._found_in_set[subject].pop(event["subject"], None)
            order.is_guess &= not event.get("is_confirmed")
        if orders.SET_ORDER in event:  # so it may be news from another collection, which has yet to take effect here
            self._orders.append(([order.subject] if order else [], event["at"]))

    def _withdraw(self, event: Event) -> list[Subject]:
        subject = read_subject(event["subject"])
        new = Withdrawal(subject, **{key: event[key] for key in Withdrawal.__struct_fields__[1:] if key in event})
        if new.under and new.set_order:
            if new.under in self._ended:  # an embargo that had ended here before the news came
                return []
            self._found_in_set.setdefault(subject, {})[new.under] = new
        if new.under and subject in self.standing:
            self.standing[subject].add_names(msgspec.structs.asdict(new))
            return [subject]
        if before := self.standing.pop(subject, None):
            new.take_over(before)
            if before.is_under_its_name and not before.is_guess:
                self._once_under[subject] = before.under
        self.standing[subject] = new
        self._ended.discard(event["subject"])
        self._withdrawn_at.setdefault(subject, event["at"])
        return [subject]

    def _restore(self, event: Event) -> list[Subject]:
        members = (each.subject for each in self.standing.values() if each.under == event["subject"])
        subjects = [each for each in (read_subject(event["subject"]), *members) if each in self.standing]
        self._ended.add(event["subject"])
        self._leave_order(event["subject"])
        for subject in subjects:
            lifted = self.standing.pop(subject)
            self._once_under = {
                key: name for key, name in self._once_under.items() if subject not in (key, read_subject(name))
            }
            self.restores.append(Restore(subject, self._withdrawn_at.pop(subject, event["at"])))
            if other := next(iter(self._found_in_set.get(subject, {}).values()), None):
                other.add_names(msgspec.structs.asdict(lifted))
                other.urls, other.elsewhere = lifted.urls, lifted.elsewhere
                self.standing[subject], self._withdrawn_at[subject] = other, self.restores.pop().withdrawn_at
        return subjects

    def _leave_order(self, name: str) -> None:
        """What the set has found under an order that ends passes to another prefix over it."""
        prefixes = [each for each in self.standing if isinstance(each, PrefixKey) and subject_name(each) != name]
        for found in self._found_in_set.values():
            if (member := found.pop(name, None)) and (other := next(filter(member.lies_under, prefixes), None)):
                found[subject_name(other)] = msgspec.structs.replace(member, under=subject_name(other))

    def _index(self) -> None:
        self.orders, waiting = len(self._orders), self._orders[self.enforced :]
        self.unapplied = {subject for subjects, _ in waiting for subject in subjects}
        self.unapplied_orders = {subject_name(subjects[0]) for subjects, _ in waiting if subjects}
        self.unapplied_since = min((at for _, at in waiting), default=None)
        self.next_end = min((each.until for each in self.standing.values() if each.until), default=float("inf"))
        self.set_urls({})
        self.pages = {urls.page_identity(each.url): each for each in self.standing if isinstance(each, PageKey)}
        self.prefixes = [subject for subject in self.standing if isinstance(subject, PrefixKey)]
        self._prefixes = Prefixes(map(str, self.prefixes))
        self.on_platforms = {subject for subject in self.standing if isinstance(subject, PostKey | AccountKey)}
        posts = ((key, each) for key, each in self.standing.items() if isinstance(key, PostKey))
        self.on_platforms.update(PostKey(key.platform, id) for key, each in posts for id in each.versions)
        self.by_handle: dict[AccountKey, list[Withdrawal]] = {}
        self.by_words: dict[str, list[Withdrawal]] = {}
        for key, each in self.standing.items():
            for handle in (handle_key(key.platform, name) for name in each.handles if isinstance(key, AccountKey)):
                self.by_handle.setdefault(handle, []).append(each)
            for words in each.words:
                self.by_words.setdefault(words, []).append(each)
        bound = {each.under for each in self.standing.values() if each.is_under_its_name and not each.is_guess}
        bound.update(self._once_under.values())
        unheld = (subject for subject, each in self.standing.items() if each.unheld)
        self.names = {subject for subject in unheld if subject_name(subject) not in bound}  # that have yet to be met

    def _take_urls(self, found: Mapping[Subject, list[str]]) -> None:
        for subject in found.keys() & self.standing.keys():
            self.standing[subject].urls = found[subject]

    def set_urls(self, found: Mapping[Subject, list[str]]) -> None:
        self._take_urls(found)
        self.urls = {url for withdrawal in self.standing.values() for url in withdrawal.urls}

    def urls_of(self, subject: Subject) -> list[str]:
        return self.standing[subject].urls if subject in self.standing else []

    def __bool__(self) -> bool:
        return bool(self.standing or self.erased)

    def __contains__(self, subject: Subject) -> bool:
        return subject in self.standing or subject in self.erased

    def prefix_over(self, url: str) -> PrefixKey | None:
        found = filter(None, map(self._prefixes.over, surts_of(url))) if self._prefixes and "://" in url else ()
        return next(map(PrefixKey, found), None)

    def order_over(self, url: str) -> PageKey | PrefixKey | None:
        """That on a page, in any spelling, or on a prefix."""
        page = self.pages.get(urls.page_identity(url)) if self.pages else None
        return page or self.prefix_over(url)

    def hides_url(self, url: str) -> bool:
        if not self:
            return False
        is_web = url.startswith(("http://", "https://")) and "/" in url[8:]
        return url in self.urls or (is_web and (self.order_over(url) is not None or self.erased.has_url(url)))

    def _covers(self, address: str) -> bool:
        url = urls.clean(address) if self.pages or self.prefixes else None
        return url is not None and self.order_over(url) is not None

    def hides(self, held: HeldPost) -> bool:
        return self.hides_post(held.platform, held.post)

    def hides_post(self, platform: str, post: Post) -> bool:
        if not self:
            return False
        if not self.on_platforms.isdisjoint(subjects_of(platform, post)) or self._covers(post.url):
            return True
        is_named = self.names and self.name_over(names_of(platform, post), AccountKey(platform, post.author_id))
        return (
            bool(is_named)
            or self.order_on_reposted(platform, post) is not None
            or self.erased.takes_post(platform, post)
        )

    def name_over(self, names: Iterable[Subject], account: AccountKey) -> Subject | None:
        """The first of these that has yet to be met, and whose order does not spare the account."""
        return next(
            (name for name in names if name in self.names and str(account) not in self.standing[name].spared), None
        )

    def holders(self) -> dict[str, list[AccountKey]]:
        """For each order on a handle, the accounts that it has taken since they have had that."""
        found = defaultdict(list)
        for key, order in self.standing.items():
            if isinstance(key, AccountKey) and order.is_under_its_name:
                found[order.under].append(key)
        return found

    def order_on_reposted(self, platform: str, post: Post) -> Withdrawal | None:
        """For a repost that gives only its author's handle or its original's words, or an order that gives a handle."""
        if not (author := post.repost_author):
            return None
        by_handle = self.by_handle.get(handle_key(platform, author.handle), ())
        found = [each for each in by_handle if not author.id or each.subject in self.names]
        found += self.orders_on_words(platform, post)
        return next((each for each in found if not self.spares(each, PostKey(platform, post.id))), None)

    def spares(self, order: Withdrawal, repost: PostKey) -> bool:
        over = self.standing.get(read_subject(order.under), order) if order.under else order
        return str(repost) in (*order.spared, *over.spared)

    def with_its_words(self, platform: str, repost: Post) -> list[Withdrawal]:
        """The orders on earlier posts that have them, whoever their author is."""
        words = sorted(repeated_words(platform, repost)) if self.by_words else ()
        return [order for each in words for order in self.by_words.get(each, ()) if order.is_older_than(repost)]

    def orders_on_words(self, platform: str, repost: Post) -> list[Withdrawal]:
        return [each for each in self.with_its_words(platform, repost) if reposted_author(repost) in each.authors]

    def hides_account(self, platform: str, account: Account) -> bool:
        if not self:
            return False
        key, names = (
            AccountKey(platform, account.id),
            (handle_key(platform, name) for name in (account.handle, account.id)),
        )
        is_ordered = key in self.standing or bool(self.name_over(names, key)) or self._covers(account.url)
        return is_ordered or self.erased.takes_account(platform, account)

    def hides_mention(self, platform: str, mention: Mention) -> bool:
        if not self:
            return False
        is_named = bool(self.name_over([handle_key(platform, mention.handle)], AccountKey(platform, mention.id)))
        is_erased = self.erased.has_account(platform, mention.id or mention.handle)
        is_erased |= handle_key(platform, mention.handle) in self.erased  # before it was held, so no id is known
        return AccountKey(platform, mention.id) in self.standing or is_named or is_erased


def record_for(collection: Collection, own: Iterable[Event], of_set: list[Event]) -> None:
    """What a collection has found out about its set's orders binds the others too."""
    orders.record(collection, [*own, *(orders.record_in_set(collection.root.parent, of_set) if of_set else ())])


def up_to_date(collection: Collection) -> Withdrawals:
    """Puts on record the orders that its set has been given, and the embargoes that have ended."""
    if Withdrawals(collection).unrecorded:
        with collection.setting_up():
            orders.record(collection, Withdrawals(collection).unrecorded)
    return Withdrawals(collection)
