"""What became of each seed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.causes import NO_MEDIUM
from socialcrawl.schema.entry import Entry, Outcome, gaps_of, is_minor
from socialcrawl.schema.exchange import Status
from socialcrawl.schema.keys import AccountKey, call_key, lookup_key
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, SEEDS, STANDING, HeldAccount, Seed
from socialcrawl.schema.target import WEB, CallTarget
from socialcrawl.store import Store
from socialcrawl.store.changes import Changes
from socialcrawl.util.batches import batched

_NAME_COLUMNS = ("name", "navn", "nom", "nombre", "nome", "naam", "namn", "nimi", "title")


@dataclass(slots=True)
class SeedOutcome:
    seed: Seed
    chain: list[Entry]  # its page and where that redirects, or its lookup and the list that this found
    account: HeldAccount | None
    lacks_members: bool = False  # it lists accounts, and one of their timelines has a gap

    @property
    def name(self) -> str:
        """What the curator calls it."""
        named = (value for column, value in self.seed.metadata.items() if column.lower() in _NAME_COLUMNS)
        return next(named, self.account.account.name if self.account else "")

    @property
    def last_asked(self) -> str:
        return max((harvest for entry in self.chain for harvest in (entry.harvest, entry.captured)), default="")

    @property
    def last_success(self) -> str:
        return self.chain[-1].captured if self.chain else ""

    @property
    def state(self) -> str:
        if not self.chain:
            return "not harvested"
        last = self.chain[-1]
        causes = {gap.cause for entry in self.chain for gap in gaps_of(entry) if not is_minor(entry, gap)}
        if NO_MEDIUM in causes:  # that is news to the post whose photo leads here
            causes.remove(NO_MEDIUM)
            if not causes:
                return "harvested"
        if last.queue:
            return "waiting"
        if last.outcome is Outcome.REFUSED:
            return "refused"
        if "shell" in causes:
            return "shell only"
        if last.outcome is Outcome.CAPTURED:
            return "partial" if causes or self.lacks_members else "harvested"
        got_some = isinstance(last.target, CallTarget) and last.marks and last.marks.posts
        if got_some and "unavailable" not in causes:
            return "partial"
        was_asked = last.status and last.status != Status.QUOTA
        return "failed" if was_asked else "not harvested"

    @property
    def status(self) -> int:
        return self.chain[0 if self.seed.ref.platform == WEB else -1].status if self.chain else 0

    @property
    def redirect(self) -> str:
        return self.chain[0].leads_to if self.chain and self.seed.ref.platform == WEB else ""


def guess_note(plugins: Plugins, seed: Ref, account: HeldAccount | None) -> str:
    """Empty unless the seed was matched to this account by a guess."""
    why = account and plugins.can_ask(seed) and plugins.platforms[seed.platform].guess(seed)
    if not (why and account):
        return ""
    return f"a guess: {why}. Check that it is {account.account.name or account.account.handle}, {account.account.url}"


def entry_keys(ref: Ref) -> tuple[str, ...]:
    """Where a seed's entry may be: under its lookup if it names an account, or else under its own name."""
    if ref.platform == WEB:
        return (ref.value.partition("#")[0],)
    return lookup_key(ref), call_key(ref)


def _first_entry(reader: Changes, ref: Ref) -> Entry | None:
    return next(filter(None, (reader.get(ENTRIES, key) for key in entry_keys(ref))), None)


def seed_entry(reader: Changes, ref: Ref) -> Entry | None:
    """Of its page, or of its list once a lookup has found that."""
    entry = _first_entry(reader, ref)
    if entry and entry.leads_to and entry.target.platform != WEB and not gaps_of(entry):
        return reader.get(ENTRIES, entry.leads_to)
    return entry


def seed_outcome(reader: Changes, seed: Seed) -> SeedOutcome:
    chain: dict[str, Entry] = {}
    entry, account = _first_entry(reader, seed.ref), None
    while entry and entry.target.key not in chain:
        chain[entry.target.key] = entry
        onward = reader.get(ENTRIES, entry.leads_to.partition("#")[0]) if entry.leads_to else None
        for target in (each.target for each in (entry, onward) if each):
            if isinstance(target, CallTarget) and target.account:
                account = reader.get(ACCOUNTS, AccountKey(target.platform, target.account))
        entry = onward if entry.outcome is Outcome.CAPTURED else None
    return SeedOutcome(seed, list(chain.values()), account)


def seed_outcomes(store: Store) -> Iterator[SeedOutcome]:
    """Of the active seeds, as their latest attempts left them."""
    lacking = cache(partial(_seeds_with_gaps, store))
    for seeds in batched((seed for seed in store.scan(SEEDS) if seed.active), 1000):
        reader = Changes(store, "")
        reader.fetch(ENTRIES, [key for seed in seeds for key in entry_keys(seed.ref)])
        for seed in seeds:
            outcome = seed_outcome(reader, seed)
            outcome.lacks_members = seed.ref.platform != WEB and not outcome.account and seed.ref in lacking()
            yield outcome


def _seeds_with_gaps(store: Store) -> set[Ref]:
    calls = (entry for entry in store.scan(ENTRIES, "gaps", STANDING) if entry.target.platform != WEB)
    own = (entry for entry in calls if entry.target.is_seed and not entry.is_live)
    return {entry.target.trail.seed for entry in own if not all(is_minor(entry, gap) for gap in gaps_of(entry))}
