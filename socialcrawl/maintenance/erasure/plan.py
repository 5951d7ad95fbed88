"""What one collection is to erase. It is the last place that names the subject, and goes when all else is done."""

import re
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from socialcrawl.catalog.versions import profile_versions
from socialcrawl.collection.erased import Erased, Erasure
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import PageKey, Subject, handle_key, read_subject, subject_name
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.collection.words import said_by
from socialcrawl.plugin.model import Ref
from socialcrawl.publish.belongings import Belongings
from socialcrawl.publish.binding import vague_reposts
from socialcrawl.publish.holdings import Holdings
from socialcrawl.schema.entry import Location
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import SEEDS
from socialcrawl.store.lookup import bound_account, find_account
from socialcrawl.util import urls
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import write_json

FORMAT = 1
T = TypeVar("T")


class NewPayload(msgspec.Struct, array_like=True):
    """What a reply will have, and so each of its revisits."""

    place: Location
    digest: str
    size: int
    coding: str = ""


class Plan(msgspec.Struct, dict=True):
    format: int = FORMAT
    id: str = ""
    reason: str = ""
    began: float = 0
    subjects: set[str] = set()  # with each name of each post
    handles: set[AccountKey] = set()  # and other values that have asked for an account
    urls: set[str] = set()
    reposted: set[str] = set()  # handles and words
    spared: set[PostKey] = set()
    unmet: set[str] = set()  # subjects of which no handle or words are known
    kept_orders: set[str] = set()  # those on a handle of the subject that may mean another account too
    hashtag_views: set[str] = set()  # the URLs, in lower case, of those that list no other posts
    named_accounts: set[AccountKey] = set()  # that have a view only since the subject named them
    exports: list[str] = []
    # From a first reading of the WARCs, so that a revisit is known after its original has gone.
    views: set[str] = set()  # digests
    replies: dict[str, NewPayload] = {}  # by record id

    @property
    def erasure(self) -> Erasure:
        subjects, unmet = map(read_subject, self.subjects), map(read_subject, self.unmet)
        return Erasure.of(subjects, self.handles, self.urls, self.reposted, self.spared, unmet)

    @cached_property
    def erased(self) -> Erased:
        return Erased([self.erasure])

    @property
    def names(self) -> set[PostKey | AccountKey]:
        """By which a platform may have been asked for it."""
        keys = (
            key for key in (*map(read_subject, self.subjects), *self.handles) if isinstance(key, PostKey | AccountKey)
        )
        return {type(key)(key.platform, key.id.removeprefix("@")) for key in keys}

    @cached_property
    def _words(self) -> set[bytes]:
        """The end of an id that is a URI, and a handle without its server."""
        parts = (re.split("[/:]", key.id)[-1].partition("@")[0] for key in self.names)
        return {part.lower().encode() for part in parts}

    def may_be_named_in(self, data: bytes) -> bool:
        return not self._words.isdisjoint(re.findall(rb"[\w~-]+(?:\.[\w~-]+)*", data.lower()))

    def save(self, collection: Collection) -> None:
        write_json(collection.erasure_plan, self)

    def add(self, other: "Plan") -> None:
        """What another collection of the set knows of the subject."""
        self.subjects |= other.subjects
        self.handles |= other.handles
        self.reposted |= other.reposted
        self.spared |= other.spared
        self.unmet |= other.unmet
        self.kept_orders |= other.kept_orders


def load(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=kind)
    except ValueError as error:
        raise SocialcrawlError(f"{path} is damaged ({error}); restore it from a copy") from None


def plan_for(opened: OpenCollection, holdings: Holdings) -> Plan:
    orders, plan = holdings.orders, Plan()
    subjects: set[Subject] = {*orders.standing, *orders.on_platforms}
    accounts = (each for each in orders.standing.values() if isinstance(each.subject, AccountKey))
    subjects -= {read_subject(each.under) for each in accounts if each.is_under_its_name}
    for held in holdings.posts:
        subjects.update(held.names)
    plan.subjects, plan.urls = set(map(subject_name, subjects)), set(orders.urls)
    with closing(Belongings(opened)) as belongings:
        for subject in (each for each in orders.standing if not isinstance(each, PageKey)):
            own = [
                held for held in holdings.posts if subject in (held.key, held.author_key) and not held.post.repost_of
            ]
            plan.urls |= belongings.addresses(subject, own)
    for key in (each for each in orders.standing if isinstance(each, AccountKey)):
        plan.handles.update(handle_key(key.platform, name) for name in _handles_of(opened, key, holdings))
    plan.urls.update(filter(None, (urls.clean(held.post.id) for held in holdings.posts)))
    _plan_reposts(opened, orders, plan)
    state = opened.withdrawals
    with_others = (name for name, keys in state.holders().items() if not subjects.issuperset(keys))
    waiting = (subject_name(name) for name in state.names if isinstance(name, AccountKey))
    plan.kept_orders = {*waiting, *with_others} - plan.subjects
    return plan


def _plan_reposts(opened: OpenCollection, orders: Withdrawals, plan: Plan) -> None:
    """Those that are held go by their ids. This is for the ones that are imported later."""
    plan.reposted = set(map(str, orders.by_handle))
    for key, order in orders.standing.items():
        plan.spared.update(map(PostKey.read, order.spared))
        if isinstance(key, PostKey | AccountKey):
            platform = opened.plugins.platforms.get(key.platform)
            if platform is None or platform.reposts_by_words:
                if orders.on_platforms.isdisjoint(AccountKey(key.platform, id) for id in order.authors):
                    plan.reposted |= said_by(order.authors, set(order.lasting_words))
                plan.unmet.update([subject_name(key)] if order.is_unmet else ())
    erased = Erased([plan.erasure])  # it compares less of the words than an order does
    alike = (held for held in vague_reposts(opened) if erased.has_words_of(held.platform, held.post))
    plan.spared.update(held.key for held in alike if not orders.hides(held))


def _handles_of(opened: OpenCollection, key: AccountKey, holdings: Holdings) -> Iterator[str]:
    """Less those that another account now has."""
    store, platform = opened.store, opened.plugins.platforms.get(key.platform)
    names = {held.post.author for held in holdings.posts if held.author_key == key}
    names.update(holdings.orders.standing[key].handles)
    for held in (each for each in holdings.accounts if each.key == key):
        names.update(held.former, (ref.value for ref in (held.seed, *(ref for _, ref in held.earlier_seeds)) if ref))
        for account in (held.account, *(profile.account for profile in profile_versions(store, key))):
            names.update((account.handle, account.locator, platform.recheck(account) if platform else ""))
    seeds = (seed.ref for seed in store.scan(SEEDS) if (seed.ref.platform, seed.ref.kind) == (key.platform, "timeline"))
    names.update(ref.value for ref in seeds if (bound := bound_account(store, ref)) and bound.key == key)
    for name in filter(None, names):
        owner = find_account(store, Ref(key.platform, "timeline", name))
        if owner is None or owner.key == key:
            yield name.removeprefix("id:")
