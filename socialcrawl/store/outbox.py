"""Tells the catalog what each commit has changed."""

import time
import uuid
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from socialcrawl.schema.history import OUTBOX, SENDERS, Parcel, Sender
from socialcrawl.schema.table import Table
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, POSTS, SEEDS
from socialcrawl.schema.target import PageTarget, RobotsTarget
from socialcrawl.store.base import Store, by_size
from socialcrawl.util import times
from socialcrawl.util.batches import batched

_KEYS = 2000  # of one kind in a parcel


def new_sender() -> str:
    """Senders sort by when they began."""
    return f"{times.digits17(time.time())}-{uuid.uuid4().hex[:8]}"


def note_changed(parcel: Parcel, table: Table[Any, Any], documents: Iterable[Any]) -> None:
    if table is POSTS:
        parcel.posts += (held.key for held in documents)
    elif table is ACCOUNTS:
        parcel.accounts += (held.key for held in documents)
    elif table is SEEDS:
        parcel.seeds += (seed.ref for seed in documents if seed.metadata or seed.earlier)
    elif table is ENTRIES:
        done = [entry.target for entry in documents if not (entry.queue or isinstance(entry.target, RobotsTarget))]
        parcel.entries += (target.key for target in done)
        parcel.sites += (target.url for target in done if isinstance(target, PageTarget) and not target.trail.hops)


def send(store: Store, sender_id: str, whole: Parcel) -> None:
    """Inside the commit that it tells of."""
    if whole == Parcel(whole.key):
        return
    sender, parcels = store.get(SENDERS, sender_id) or Sender(sender_id), list(_parts(whole))
    for parcel in parcels:
        parcel.key = sender.parcel_key(sender.sent)
        sender.sent += 1
    store.put(OUTBOX, parcels)
    store.put(SENDERS, [sender])


def _parts(whole: Parcel) -> Iterator[Parcel]:
    """No document may grow with the commit."""
    lists: dict[str, Iterator[list[Any]]] = {
        "posts": batched(dict.fromkeys(whole.posts), _KEYS),
        "accounts": batched(dict.fromkeys(whole.accounts), _KEYS),
        "seeds": batched(whole.seeds, _KEYS),
        "entries": by_size(dict.fromkeys(whole.entries)),
        "sites": by_size(whole.sites),
        "sightings": batched(whole.sightings, 50),
    }
    while parts := {name: part for name, rest in lists.items() if (part := next(rest, None))}:
        yield Parcel("", **parts)


def send_all(store: Store) -> None:
    """For a store that was filled without the outbox."""
    sender = new_sender()
    tables: list[Table[Any, Any]] = [POSTS, ENTRIES]
    for table in tables:
        for documents in batched(store.scan(table), _KEYS):
            note_changed(parcel := Parcel(""), table, documents)
            parcel.entries = []  # each post is read with its entries
            store.transact(partial(send, store, sender, parcel))
