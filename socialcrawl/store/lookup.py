"""Finds documents from the way a person names them."""

from socialcrawl.plugin.model import Ref
from socialcrawl.schema.tables import (
    ACCOUNTS,
    ENTRIES,
    HARVESTS,
    POST_ALIASES,
    POSTS,
    Entry,
    Harvest,
    HeldAccount,
    HeldPost,
)
from socialcrawl.store.base import Store
from socialcrawl.store.changes import Changes


def latest_harvest(store: Store) -> Harvest | None:
    found = store.first(HARVESTS, "state", "open", 1) or store.first(HARVESTS, "state", "closed", 1)
    return found[0] if found else None


def redirect_chain(store: Store, url: str) -> list[Entry]:
    """A URL's entry, and those of the redirects from it."""
    chain: dict[str, Entry] = {}
    while (url := url.partition("#")[0]) not in chain and (entry := store.get(ENTRIES, url)):
        chain[url], url = entry, entry.leads_to if entry.status > 0 else ""
    return list(chain.values())


def bound_account(store: Store | Changes, lookup_key: str) -> HeldAccount | None:
    """Once a seed's handle is resolved it stays with that account, whoever takes the name later."""
    lookup = store.get(ENTRIES, lookup_key)
    found = store.get(ENTRIES, lookup.leads_to) if lookup and lookup.target.is_seed else None
    return store.get(ACCOUNTS, f"{found.target.platform} {found.target.account}") if found else None


def post_by_name(store: Store | Changes, name: str) -> HeldPost | None:
    """`name` is `PLATFORM ID` or `PLATFORM LOCATOR`."""
    if held := store.get(POSTS, name):
        return held
    alias = store.get(POST_ALIASES, name)
    return store.get(POSTS, alias.key) if alias else None


def find_post(store: Store, ref: Ref) -> HeldPost | None:
    return post_by_name(store, f"{ref.platform} {ref.value}")


def find_account(store: Store, ref: Ref) -> HeldAccount | None:
    """By id, by the handle that a seed was resolved from, by present handle, or by a former one."""
    name = f"{ref.platform} {ref.value.removeprefix('id:')}"
    if held := bound_account(store, f"{ref.platform} account {ref.value} timeline"):
        return held
    found = store.first(ACCOUNTS, "handle", name.lower(), 1) or store.get_many(ACCOUNTS, [name])
    if found:
        return found[0]
    renamed = store.scan(ACCOUNTS, "renamed", ref.platform)
    return next((held for held in renamed if ref.value.lower() in map(str.lower, held.former)), None)
