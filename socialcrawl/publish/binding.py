"""Finds the posts and accounts that fall under an order on a prefix, on a name that was not held, or by a handle."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from socialcrawl.catalog.feed import has_backlog, has_posts, reading
from socialcrawl.catalog.filing import VAGUE
from socialcrawl.catalog.versions import post_versions
from socialcrawl.collection import orders
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import (
    PageKey,
    Subject,
    handle_key,
    names_of,
    read_subject,
    subject_name,
    surts_of,
)
from socialcrawl.collection.withdrawals import FURTHER, Withdrawals, record_for, up_to_date
from socialcrawl.collection.words import author_names, is_vague, own_words
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POSTS, HeldAccount, HeldPost
from socialcrawl.store import Store
from socialcrawl.store.lookup import find_account, latest_harvest
from socialcrawl.util import urls
from socialcrawl.util.batches import batched

_REPOSTS = ["repost_author"]  # a key that only the stored JSON of a repost has
EARLIER_ERASURE = "an earlier erasure"  # of its set, or one that has since learnt a handle or words


def bind(opened: OpenCollection) -> Withdrawals:
    """Each gets an order of its own, which ends with the one that it is under. So a rename does not free an account."""
    collection = opened.collection
    opened.withdrawals = state = up_to_date(collection)
    if events := _additions(opened, lambda more: Withdrawals(collection, supposing=more) if more else state):
        from_set = {subject_name(each.subject) for each in state.standing.values() if each.set_order}
        from_set |= {
            event["subject"] for event in events if event.get("under") in from_set and "is_repost" not in event
        }
        own = (event for event in events if event["subject"] not in from_set)
        record_for(collection, own, [event for event in events if event["subject"] in from_set])
        opened.withdrawals = Withdrawals(collection)
    return opened.withdrawals


def supposed(opened: OpenCollection, given: list[orders.Event]) -> list[orders.Event]:
    """The orders, and all that `bind` would add to them."""
    return given + _additions(opened, lambda more: Withdrawals(None, supposing=given + more))


def _additions(opened: OpenCollection, supposing: Callable[[list[orders.Event]], Withdrawals]) -> list[orders.Event]:
    events = orders_under(opened.store, state := supposing([])) + _confirmed(opened.store, state)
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
    handles = (name for author in store.get_many(ACCOUNTS, [held.author_key]) for name in handles_of(author))
    return {
        "words": {words for post in versions for words in own_words(key.platform, post)},
        "lasting_words": {words for post in versions for words in own_words(key.platform, post, lasting=True)},
        "authors": author_names(held.post, handles),
        "posted": {post.created_at for post in versions},
    }


def vague_reposts(opened: OpenCollection, names: Iterable[str | AccountKey] = (VAGUE,)) -> Iterator[HeldPost]:
    """At least those that repeat any of these words, or give only one of these handles."""
    posts: Iterable[HeldPost] = ()
    if has_backlog(opened):
        posts = opened.store.containing(POSTS, _REPOSTS)
    elif has_posts(opened):
        with reading(opened, wait=True) as catalog:
            keys = catalog.posts_needing(name if isinstance(name, str) else subject_name(name) for name in names)
        posts = (held for batch in batched(keys, 1000) for held in opened.store.get_many(POSTS, batch))
    return (held for held in posts if is_vague(held.post))


def _further(store: Store, state: Withdrawals) -> list[orders.Event]:
    """Handles and words that an order's subject has turned out to have."""
    harvest = _open_harvest(store)
    accounts = [key for key in state.standing if isinstance(key, AccountKey)]
    found: dict[Subject, dict[str, set[str]]] = {
        held.key: {"handles": handles_of(held)} for held in store.get_many(ACCOUNTS, accounts)
    }
    new = {
        key for key in state.unapplied if (order := state.standing.get(key)) and not (order.words or order.is_repost)
    }
    if harvest:
        posts = store.get_many(POSTS, [key for key in state.standing if isinstance(key, PostKey)])
        new.update(accounts, (held.key for held in posts if held.changed == harvest))
    found.update((key, repost_names(store, key)) for key in sorted(new, key=str))
    events = []
    for key, fields in found.items():
        order = state.standing[key]
        further = {field: more for field, names in fields.items() if (more := sorted(names - {*getattr(order, field)}))}
        if further:
            events.append({"event": "withdraw", "subject": subject_name(order.subject), FURTHER: further})
    return events


def _reposts(opened: OpenCollection, state: Withdrawals, further: list[orders.Event]) -> list[orders.Event]:
    """Orders on those that are known to carry withdrawn words only by these, or by their author's handle."""
    if not (state.by_handle or state.by_words or state.prefixes):
        return []
    store, harvest = opened.store, _open_harvest(opened.store)
    if state.unapplied or further:
        posts = vague_reposts(opened, [VAGUE] if state.prefixes or state.names else [*state.by_words, *state.by_handle])
    else:
        posts = store.containing(POSTS, _REPOSTS if harvest else (), "changed", harvest)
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
    return subject_name(prefix) if prefix and not state.spares(state.standing[prefix], held.key) else ""


def _open_harvest(store: Store) -> str:
    """The posts of a finished one were looked through when it closed."""
    harvest = latest_harvest(store)
    return harvest.id if harvest and not harvest.finished else ""


def _text_in(subject: Subject) -> str:
    """Text that the stored JSON of each post and account under it contains. If it is empty, all are read."""
    if isinstance(subject, PostKey | AccountKey):
        return subject.id.removeprefix("@")
    surt = surts_of(subject.url)[-1] if isinstance(subject, PageKey) else subject.surt
    host, _, path = surt.partition("(")[2].partition(")")
    labels = (label for label in re.findall(r"([a-z0-9-]+),", host) if not label.startswith(("xn--", "www")))
    path = re.split(r"[^\w/@.-]", path)[0].rstrip("/")  # the rest may be escaped in another way
    return path or max(labels, key=len, default="")


def orders_under(store: Store, state: Withdrawals) -> list[orders.Event]:
    """For what falls under a prefix or a name. Only after a new order or a restore is the whole collection searched."""
    if not (state.names or state.prefixes or state.has_new_erasure):
        return []
    wide = {*state.names, *state.prefixes}
    new = {_text_in(each) for each in state.unapplied if each in wide or each not in state.standing}
    if state.has_new_erasure:  # it has only digests
        new = {""}
    harvest = latest_harvest(store)
    latest = store.containing(POSTS, set(map(_text_in, wide)), "changed", harvest.id if harvest else "")
    handles = (Ref(key.platform, "timeline", key.id[1:]) for key in state.names if isinstance(key, AccountKey))
    posts = chain(store.containing(POSTS, new), latest)
    accounts = chain(store.containing(ACCOUNTS, new), filter(None, (find_account(store, ref) for ref in handles)))
    found: dict[Subject, tuple[str, str]] = {
        key: rest for held in posts for key, rest in _orders_on_post(store, state, held)
    }
    found |= {held.key: (under, held.account.url) for held in accounts if (under := _order_on_account(state, held))}
    return [
        {"event": "withdraw", "subject": subject_name(subject), "under": under, "address": address}
        | ({"is_guess": True} if _is_guess(store, subject, under) else {})
        for subject, (under, address) in found.items()
        if subject not in state.standing
    ]


def _is_guess(store: Store, key: Subject, under: str) -> bool:
    """Only a file shows the account with the handle of that order. It may be old, so the order waits for others too."""
    if not (isinstance(key, AccountKey) and under.startswith("account ")):
        return False
    names = {key.id, *(held.account.handle for held in store.get_many(ACCOUNTS, [key]) if held.seed)}
    names.update(held.post.author for held in store.scan(POSTS, "author", key) if not held.is_from_file)
    return read_subject(under) not in {handle_key(key.platform, name) for name in names}


def _confirmed(store: Store, state: Withdrawals) -> list[orders.Event]:
    guesses = (order for order in state.standing.values() if order.is_guess)
    return [
        {"event": "withdraw", "subject": subject_name(order.subject), FURTHER: {}, "is_confirmed": True}
        for order in guesses
        if not _is_guess(store, order.subject, order.under)
    ]


def _over(state: Withdrawals, address: str) -> str:
    order = state.order_over(url) if (url := urls.clean(address)) else None
    return subject_name(order) if order else ""


def _order_on_account(state: Withdrawals, held: HeldAccount) -> str:
    if state.erased.takes_account(held.platform, held.account):
        return EARLIER_ERASURE
    names = (handle_key(held.platform, name) for name in (*sorted(handles_of(held)), held.account.id))
    return subject_name(name) if (name := state.name_over(names, held.key)) else _over(state, held.account.url)


def _orders_on_post(store: Store, state: Withdrawals, held: HeldPost) -> Iterator[tuple[Subject, tuple[str, str]]]:
    """It or its author, with the order that it is under and its address."""
    post = held.post
    if not state.hides(held) or held.author_key in state.standing:
        return
    author = store.get(ACCOUNTS, held.author_key)
    own = {*held.names, *(handle_key(held.platform, name) for name in (post.author, post.author_id))}
    if author and (under := _order_on_account(state, author)):
        yield held.author_key, (under, author.account.url)
    elif name := state.name_over(filter(own.__contains__, names_of(held.platform, post)), held.author_key):
        subject, address = (held.author_key, "") if isinstance(name, AccountKey) else (held.key, post.url)
        yield subject, (subject_name(name), address)
    elif state.erased.takes_post(held.platform, post):
        yield held.key, (EARLIER_ERASURE, post.url)
    elif under := _over(state, post.url):
        yield held.key, (under, post.url)
