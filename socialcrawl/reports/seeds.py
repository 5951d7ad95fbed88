"""What became of each seed."""

from collections.abc import Iterator
from dataclasses import dataclass

from socialcrawl.plugin.model import Ref
from socialcrawl.schema.keys import call_key, lookup_key
from socialcrawl.schema.tables import ENTRIES, HARVESTS, SEEDS, Entry, Seed
from socialcrawl.schema.target import WEB
from socialcrawl.store import Store
from socialcrawl.store.changes import Changes
from socialcrawl.util.batches import batched


@dataclass(slots=True)
class SeedOutcome:
    seed: Seed
    entry: Entry | None  # of its page, or of its list once a lookup has found that

    @property
    def status(self) -> int:
        return self.entry.status if self.entry else 0

    @property
    def crawled(self) -> bool:
        if self.entry is None or self.status <= 0:
            return False
        # An API says "no such account" under HTTP 200.
        return self.entry.target.platform == WEB or not any(gap.cause == "unavailable" for gap in self.entry.gaps)

    @property
    def redirect(self) -> str:
        return self.entry.leads_to if self.entry and self.entry.target.platform == WEB else ""


def entry_keys(ref: Ref) -> tuple[str, ...]:
    """Where a seed's entry may be: under its lookup if it names an account, or else under its own name."""
    if ref.platform == WEB:
        return (ref.value.partition("#")[0],)
    return lookup_key(ref), call_key(ref)


def seed_entry(reader: Changes, ref: Ref) -> Entry | None:
    entry = next(filter(None, (reader.get(ENTRIES, key) for key in entry_keys(ref))), None)
    if entry and entry.leads_to and entry.target.platform != WEB:
        return reader.get(ENTRIES, entry.leads_to)
    return entry


def seed_outcomes(store: Store, harvest: str) -> Iterator[SeedOutcome]:
    if (known := store.get(HARVESTS, harvest)) and known.kind == "import":  # it asks for no seed
        return
    for seeds in batched((seed for seed in store.scan(SEEDS) if seed.active), 1000):
        reader = Changes(store, harvest)
        reader.fetch(ENTRIES, [key for seed in seeds for key in entry_keys(seed.ref)])
        for seed in seeds:
            entry = seed_entry(reader, seed.ref)
            yield SeedOutcome(seed, entry if entry and entry.harvest == harvest else None)
