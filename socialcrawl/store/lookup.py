"""Finds documents from the way a person names them."""

import time

from socialcrawl.config.settings import Workers
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.entry import Entry
from socialcrawl.schema.keys import AccountKey, PostKey, lookup_key
from socialcrawl.schema.tables import (
    ACCOUNTS,
    ENTRIES,
    HARVESTS,
    POST_ALIASES,
    POSTS,
    WORKERS,
    Harvest,
    HeldAccount,
    HeldPost,
)
from socialcrawl.schema.target import CallTarget
from socialcrawl.store.base import Store
from socialcrawl.store.changes import Changes
from socialcrawl.util.errors import BusyError


def latest_harvest(store: Store) -> Harvest | None:
    found = store.first(HARVESTS, "state", "open", 1) or store.first(HARVESTS, "state", "closed", 1)
    return found[0] if found else None


def redirect_chain(store: Store, url: str) -> list[Entry]:
    """A URL's entry, and those of the redirects from it."""
    chain: dict[str, Entry] = {}
    while (url := url.partition("#")[0]) not in chain and (entry := store.get(ENTRIES, url)):
        chain[url], url = entry, entry.leads_to if entry.status > 0 else ""
    return list(chain.values())


def bound_account(store: Store | Changes, wanted: Ref) -> HeldAccount | None:
    """Once a seed's handle is resolved it stays with that account, whoever takes the name later."""
    lookup = store.get(ENTRIES, lookup_key(wanted))
    found = store.get(ENTRIES, lookup.leads_to) if lookup and lookup.target.is_seed else None
    if found and isinstance(found.target, CallTarget):
        return store.get(ACCOUNTS, AccountKey(wanted.platform, found.target.account))
    return None


def post_by_name(store: Store | Changes, name: PostKey) -> HeldPost | None:
    """By its id, or by one of its aliases."""
    if held := store.get(POSTS, name):
        return held
    alias = store.get(POST_ALIASES, name)
    return store.get(POSTS, alias.key) if alias else None


def find_post(store: Store, ref: Ref) -> HeldPost | None:
    return post_by_name(store, PostKey(ref.platform, ref.value))


def find_account(store: Store, ref: Ref) -> HeldAccount | None:
    """By id, by the handle that a seed was resolved from, by present handle, or by a former one."""
    name = ref.value.removeprefix("id:")
    if held := bound_account(store, Ref(ref.platform, "timeline", ref.value)):
        return held
    found = store.first(ACCOUNTS, "handle", AccountKey(ref.platform, name.lower()), 1)
    found = found or store.get_many(ACCOUNTS, [AccountKey(ref.platform, name)])
    if found:
        return found[0]
    renamed = store.scan(ACCOUNTS, "renamed", ref.platform)
    return next((held for held in renamed if ref.value.lower() in map(str.lower, held.former)), None)


def held_at(store: Store, url: str) -> HeldPost | HeldAccount | None:
    """For a URL that its platform does not recognise, or that another takes for its own."""
    wanted = same_url(url)
    posts = (held for held in store.containing(POSTS, [wanted]) if same_url(held.post.url) == wanted)
    accounts = (held for held in store.containing(ACCOUNTS, [wanted]) if same_url(held.account.url) == wanted)
    return next(posts, None) or next(accounts, None)


def same_url(url: str) -> str:
    """Whatever its scheme and its last slash."""
    return url.partition("://")[2].rstrip("/")


def authors_called(store: Store, ref: Ref) -> dict[AccountKey, HeldPost]:
    """All who posted under this handle or id, with their newest such post. A file may give no profile, or an old handle."""
    name = ref.value.removeprefix("id:").lower()
    newest: dict[AccountKey, HeldPost] = {}
    for held in store.containing(POSTS, [name]):
        if held.platform == ref.platform and name in (held.post.author.lower(), held.post.author_id.lower()):
            known = newest.setdefault(held.author_key, held)
            if held.post.created_at > known.post.created_at:
                newest[held.author_key] = held
    return newest


def refuse_live_workers(store: Store, how: str = "upgraded") -> None:
    """Workers on other machines hold no lock here. One that lives renews its heartbeat ten times in a lease."""
    harvest = latest_harvest(store)
    lease = harvest.settings.get("workers.lease_seconds", Workers().lease_seconds) if harvest else 0

    def heartbeats() -> dict[str, float]:
        return {w.id: w.beat for w in store.first(WORKERS, "live", "yes", 1000) if time.time() - w.beat < lease}

    if before := heartbeats():
        time.sleep(max(0, max(before.values()) + lease / 5 - time.time()))
        if live := [id for id, beat in heartbeats().items() if beat != before.get(id)]:
            raise BusyError(f"the store must be {how}, but {live[0]} still works on it: stop all workers first")
