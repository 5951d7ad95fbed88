"""Finds the posts and accounts that fall under an order on a prefix, on a name that was not held, or by a handle."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from socialcrawl.catalog.feed import has_posts, reading
from socialcrawl.catalog.versions import post_versions
from socialcrawl.collection import orders
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import PrefixKey, Subject, handle_key, names_of, read_subject, subject_name
from socialcrawl.collection.withdrawals import FURTHER, Withdrawals, up_to_date
from socialcrawl.collection.words import own_words
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POSTS, HeldAccount, HeldPost
from socialcrawl.store import Store
from socialcrawl.store.lookup import find_account, latest_harvest
from socialcrawl.util import urls

SET_ERASURE = "an erasure in the set"


def bind(opened: OpenCollection) -> Withdrawals:
    """Each gets an order of its own, which ends with the one that it is under. So a rename does not free an account."""
    collection = opened.collection
    opened.withdrawals = state = up_to_date(collection)
    if events := _additions(opened, lambda more: Withdrawals(collection, supposing=more) if more else state):
        from_set = {subject_name(each.subject) for each in state.standing.values() if each.set_order}
        shared = [event for event in events if FURTHER in event and event["subject"] in from_set]
        own = [event for event in events if event not in shared]
        orders.record(collection, [*own, *(orders.record_in_set(collection.root.parent, shared) if shared else ())])
        opened.withdrawals = Withdrawals(collection)
    return opened.withdrawals


def supposed(opened: OpenCollection, given: list[orders.Event]) -> list[orders.Event]:
    """The orders, and all that `bind` would add to them."""
    return given + _additions(opened, lambda more: Withdrawals(None, supposing=given + more))


def _additions(opened: OpenCollection, supposing: Callable[[list[orders.Event]], Withdrawals]) -> list[orders.Event]:
    events = _members(opened.store, supposing([]))
    events += (further := _further(opened.store, supposing(events)))
    return events + _reposts(opened, supposing(events), further)


def handles_of(held: HeldAccount) -> set[str]:
    return {name.lower() for name in (held.account.handle, *held.former) if name}


def repost_names(store: Store, key: Subject) -> dict[str, set[str]]:
    """What a repost may give of an account or a post, under the fields of its order."""
    if isinstance(key, AccountKey):  # an imported post may show a handle that the profile has never had
        posted = {held.post.author.lower() for held in store.scan(POSTS, "author", key)} - {""}
        return {"handles": posted.union(*map(handles_of, store.get_many(ACCOUNTS, [key])))}
    if not (isinstance(key, PostKey) and (held := store.get(POSTS, key))):
        return {}
    versions = [version.post for version in post_versions(store, held)]
    handles = {held.post.author.lower()}.union(*map(handles_of, store.get_many(ACCOUNTS, [held.author_key])))
    return {
        "words": {words for post in versions for words in own_words(key.platform, post)},
        "authors": {held.post.author_id, *(f"@{handle}" for handle in handles)},
        "posted": {post.created_at for post in versions},
    }


def repeating(opened: OpenCollection, words: Iterable[str] = (), handles: Iterable[AccountKey] = ()) -> list[PostKey]:
    """The reposts that repeat any of these words or give only one of these handles, and some that only mention one."""
    if not has_posts(opened):
        return []
    with reading(opened) as catalog:
        return catalog.posts_needing([*words, *map(subject_name, handles)])


def _further(store: Store, state: Withdrawals) -> list[orders.Event]:
    """Handles and words that an order's subject has turned out to have."""
    accounts = {key for key in state.standing if isinstance(key, AccountKey)}
    handles = defaultdict(set, {held.key: handles_of(held) for held in store.get_many(ACCOUNTS, accounts)})
    new = {
        key for key in state.unapplied if (order := state.standing.get(key)) and not (order.words or order.is_repost)
    }
    for held in _new_posts(store) if state.on_platforms else ():
        if held.author_key in accounts and held.post.author:
            handles[held.author_key].add(held.post.author.lower())
        elif held.key in state.standing:
            new.add(held.key)
    found: dict[Subject, dict[str, set[str]]] = {key: {"handles": names} for key, names in handles.items()}
    found.update((key, repost_names(store, key)) for key in sorted(new, key=str))
    events = []
    for key, fields in found.items():
        order = state.standing[key]
        order = state.standing.get(read_subject(order.under), order) if order.is_under_its_name else order
        further = {field: more for field, names in fields.items() if (more := sorted(names - {*getattr(order, field)}))}
        if further:
            events.append({"event": "withdraw", "subject": subject_name(order.subject), FURTHER: further})
    return events


def _reposts(opened: OpenCollection, state: Withdrawals, further: list[orders.Event]) -> list[orders.Event]:
    """Orders on those that are known to carry withdrawn words only by these, or by their author's handle."""
    if not (state.by_handle or state.by_words or state.prefixes):
        return []
    store = opened.store
    posts: Iterable[HeldPost]
    has_new_account = any("handles" in event[FURTHER] for event in further) or any(
        isinstance(subject, AccountKey | PrefixKey) for subject in state.unapplied
    )
    if has_new_account and (state.prefixes or state.names):
        posts = store.scan(POSTS)
    else:  # one may have had an order of its own until now
        keys = [subject for subject in state.unapplied if isinstance(subject, PostKey)]
        keys += repeating(opened, state.by_words, state.by_handle) if state.unapplied or further else ()
        posts = chain(store.get_many(POSTS, keys), _new_posts(store))
    found = {held.key: under for held in posts if (under := _order_on_reposted(opened, state, held))}
    return [
        {"event": "withdraw", "subject": subject_name(key), "under": under, "is_repost": True}
        for key, under in found.items()
        if key not in state.standing
    ]


def _order_on_reposted(opened: OpenCollection, state: Withdrawals, held: HeldPost) -> str:
    post, platform = held.post, opened.plugins.platforms.get(held.platform)
    if post.repost_of or not post.repost_author:  # it goes with its original
        return ""
    if order := state.order_on_reposted(held.platform, post):
        return order.under or subject_name(order.subject)
    profile = platform.mention_url(post.repost_author, post) if platform and state.prefixes else ""
    prefix = state.prefix_over(f"{profile}/") if profile else None
    return subject_name(prefix) if prefix else ""


def _latest_posts(store: Store) -> Iterable[HeldPost]:
    harvest = latest_harvest(store)
    return store.scan(POSTS, "changed", harvest.id if harvest else "")


def _new_posts(store: Store) -> Iterable[HeldPost]:
    """Those of a finished harvest were looked through when it closed."""
    harvest = latest_harvest(store)
    return _latest_posts(store) if harvest and not harvest.finished else ()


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
    names = (handle_key(held.platform, name) for name in (*sorted(handles_of(held)), held.account.id))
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
