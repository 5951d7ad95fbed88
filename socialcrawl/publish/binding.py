"""Finds the posts and accounts that fall under an order on a prefix, on a name that was not held, or by a handle."""

from collections.abc import Iterable, Iterator

from socialcrawl.collection import orders
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import Subject, handle_key, names_of, subject_name
from socialcrawl.collection.withdrawals import Withdrawals, up_to_date
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import ACCOUNTS, POSTS, HeldAccount, HeldPost
from socialcrawl.store import Store
from socialcrawl.store.lookup import find_account, latest_harvest
from socialcrawl.util import urls

SET_ERASURE = "an erasure in the set"


def bind(opened: OpenCollection) -> Withdrawals:
    """Each gets an order of its own, which ends with the one that it is under. So a rename does not free an account."""
    opened.withdrawals = up_to_date(opened.collection)
    for find in _STEPS:
        if events := find(opened.store, opened.withdrawals):
            orders.record(opened.collection, events)
            opened.withdrawals = Withdrawals(opened.collection)
    return opened.withdrawals


def supposed(store: Store, given: list[orders.Event]) -> list[orders.Event]:
    """The orders, and all that `bind` would add to them."""
    for find in _STEPS:
        given = [*given, *find(store, Withdrawals(None, supposing=given))]
    return given


def handles_of(held: HeldAccount) -> set[str]:
    return {name.lower() for name in (held.account.handle, *held.former) if name}


def _further_handles(store: Store, state: Withdrawals) -> list[orders.Event]:
    accounts = store.get_many(ACCOUNTS, [key for key in state.standing if isinstance(key, AccountKey)])
    return [
        {"event": "withdraw", "subject": subject_name(held.key), "further_handles": sorted(further)}
        for held in accounts
        if (further := handles_of(held).difference(state.standing[held.key].handles))
    ]


def _reposts(store: Store, state: Withdrawals) -> list[orders.Event]:
    """Orders on those that give only a handle of a withdrawn account."""
    if not state.by_handle:
        return []
    is_new = any(order.subject in state.unapplied for order in state.by_handle.values())
    return [
        {"event": "withdraw", "subject": subject_name(held.key), "under": order.under or subject_name(order.subject)}
        for held in (store.scan(POSTS) if is_new else _latest_posts(store))
        if (order := state.order_on_reposted(held.platform, held.post)) and held.key not in state.standing
    ]


def _latest_posts(store: Store) -> Iterable[HeldPost]:
    harvest = latest_harvest(store)
    return store.scan(POSTS, "changed", harvest.id if harvest else "")


def _members(store: Store, state: Withdrawals) -> list[orders.Event]:
    """Their orders. Only after a new order is the whole collection looked through."""
    if not (state.names or state.prefixes or state.has_new_erasure):
        return []
    posts: Iterable[HeldPost]
    accounts: Iterable[HeldAccount]
    if state.unapplied or state.has_new_erasure:
        posts, accounts = store.scan(POSTS), store.scan(ACCOUNTS)
    else:
        posts = _latest_posts(store)
        handles = (Ref(key.platform, "timeline", key.id[1:]) for key in state.names if isinstance(key, AccountKey))
        accounts = filter(None, (find_account(store, ref) for ref in handles))
    found: dict[Subject, str] = {held.key: under for held in accounts if (under := _order_on_account(state, held))}
    on_posts = {key: under for held in posts for key, under in _orders_on_post(store, state, held)}
    return [
        {"event": "withdraw", "subject": subject_name(subject), "under": under}
        for subject, under in {**on_posts, **found}.items()
        if subject not in state.standing
    ]


def _over(state: Withdrawals, address: str) -> str:
    order = state.order_over(url) if (url := urls.clean(address)) else None
    return subject_name(order) if order else ""


def _order_on_account(state: Withdrawals, held: HeldAccount) -> str:
    if state.erased.takes_account(held.platform, held.account):
        return SET_ERASURE
    names = (handle_key(held.platform, name) for name in (held.account.handle, held.account.id, *held.former))
    return next((subject_name(name) for name in names if name in state.names), "") or _over(state, held.account.url)


def _orders_on_post(store: Store, state: Withdrawals, held: HeldPost) -> Iterator[tuple[Subject, str]]:
    post = held.post
    if not state.hides(held) or held.author_key in state.standing:
        return
    author = store.get(ACCOUNTS, held.author_key)
    own = {*held.names, *(handle_key(held.platform, name) for name in (post.author, post.author_id))}
    if author and (under := _order_on_account(state, author)):
        yield held.author_key, under
    elif name := next((name for name in names_of(held.platform, post) if name in own and name in state.names), None):
        yield held.author_key if isinstance(name, AccountKey) else held.key, subject_name(name)
    elif state.erased.takes_post(held.platform, post):
        yield held.key, SET_ERASURE
    elif under := _over(state, post.url):
        yield held.key, under


_STEPS = (_members, _further_handles, _reposts)  # each goes by what those before it have found
