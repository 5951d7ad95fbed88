"""Tests seeds and linked URLs, keeps the history, and lists what needs a curator's eye."""

import hashlib
import heapq
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from socialcrawl.collection import orders
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection, open_collection
from socialcrawl.collection.plugin_set import plugins_of, write_plugins
from socialcrawl.engine import process
from socialcrawl.frontier.heritrix import is_for_heritrix
from socialcrawl.harvest.inputs import RunOptions
from socialcrawl.publish.holdings import event_of
from socialcrawl.reports.gaps import Missing
from socialcrawl.reports.seeds import seed_entry
from socialcrawl.schema.exchange import Status
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.records import Check, Probe
from socialcrawl.schema.tables import ENTRIES, POSTS, SEEDS
from socialcrawl.schema.target import WEB
from socialcrawl.store.changes import Changes
from socialcrawl.store.lookup import bound_account, latest_harvest, redirect_chain
from socialcrawl.util import times

DAY = 24 * 3600
GOAL = 0.05
SILENT_DAYS = 90
_FAULTS = "Not checked, as a plugin or component failed; see logs/diagnostic.log"
_DAMAGE = "Earlier checks that are left out"
_HISTORY = 60  # checks that are looked back on


@dataclass
class _Probed:
    probes: dict[str, Probe] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # these two say nothing about the site
    faults: list[str] = field(default_factory=list)


@dataclass
class Outcome:
    findings: dict[str, list[str]]  # worst first
    tested: int
    unreachable: int

    @property
    def is_alarming(self) -> bool:
        worst = [*list(self.findings.values())[:2], self.findings[_FAULTS], self.findings[_DAMAGE]]
        return self.unreachable > GOAL * self.tested or any(worst)

    def lines(self) -> Iterator[str]:
        for heading, found in self.findings.items():
            yield from [f"{heading} ({len(found):,}):", *(f"  {line}" for line in found)] if found else ()
        share = self.unreachable / (self.tested or 1)
        yield f"Unreachable: {self.unreachable:,} of {self.tested:,} URLs, {share:.1%}; {'above' if share > GOAL else 'within'} the goal of {GOAL:.0%}"


def check(root: Path, store: str | None, links: int, connect_to: Sequence[str]) -> Outcome:
    with open_collection(root, store) as opened, opened.collection.locked_unless_streaming("check"):
        collection = opened.collection
        seeds = [seed.ref.value for seed in opened.store.scan(SEEDS) if seed.active and seed.ref.platform == WEB]
        linked = (
            entry.target.ref.value
            for entry in opened.store.scan(ENTRIES)
            if entry.captured and is_for_heritrix(opened.plugins, entry)
        )
        # By hash, so that each check takes much the same links and they get a history.
        sample = heapq.nsmallest(links, linked, key=lambda url: hashlib.sha1(url.encode()).digest())
        known = _acknowledged(opened)
        wanted = [url for url in dict.fromkeys((*seeds, *sample)) if not opened.withdrawals.hides_url(url)]
        asked = [url for url in wanted if url not in known]
        probed = _probe(opened, asked, connect_to) if asked else _Probed()
        probed.skipped += [f"{url}: its gap is acknowledged" for url in wanted if url in known]
        latest = Check(1, time.time(), probed.probes)
        path = collection.records / "checks" / f"{times.digits17(latest.time)}.json"
        collection.keep(path, msgspec.json.encode(latest))
        inventory = collection.inventory
        found, flaws = inventory.read(inventory.paths("checks/*.json")[-_HISTORY:])
        history = sorted((msgspec.json.decode(data, type=Check) for data in found), key=lambda done: done.time)
        findings = _of_urls(history, set(seeds))
        accounts = _of_accounts(opened)
        findings["Duplicate seeds"] += accounts.pop("Duplicate seeds")
        order = (
            "Down for 3 days or more",
            "Reachable less than half the time",
            "Moved for good",
            *accounts,
            "Duplicate seeds",
        )
        merged = findings | accounts
        ordered = {heading: merged.pop(heading) for heading in order} | merged
        ordered |= {_FAULTS: probed.faults, _DAMAGE: [flaw.text for flaw in flaws], "Not checked": probed.skipped}
    return Outcome(ordered, len(latest.probes), sum(not probe.reachable for probe in latest.probes.values()))


def _acknowledged(opened: OpenCollection) -> set[str]:
    """Harvests go on trying these, and they must not raise the alarm here."""
    latest = latest_harvest(opened.store)
    gaps = (gap for gap in Missing(opened, latest) if gap.acknowledged) if latest else ()
    return {gap.seed if gap.kind == "seed" else gap.subject for gap in gaps}


def _pass_on_orders(opened: OpenCollection, scratch: Collection) -> None:
    """A redirect may lead to what is withdrawn or erased."""
    state = opened.withdrawals
    orders.record(scratch, [*map(event_of, state.standing.values()), *state.erased.events])


def _probe(opened: OpenCollection, wanted: list[str], connect_to: Sequence[str]) -> _Probed:
    """A crawl into a folder that is thrown away, so that politeness and the guards are the crawl's own."""
    current = opened.settings | opened.collection.settings()
    kept = {key: value for key, value in current.items() if key.startswith(("contact", "politeness.", "network."))}
    kept |= {key: value for key, value in opened.settings.items() if key.startswith("scope.exclude")}
    kept |= {key: value for key, value in current.items() if key in opened.plugins.option_names}
    kept |= {
        "web.embed_hops": 0,
        "discover.hops": 0,
        "budget.usd": 0,
        "network.max_bytes": 2 << 20,
        "warc.views": False,
    }
    with tempfile.TemporaryDirectory(dir=opened.collection.state) as folder:
        (seeds := Path(folder) / "seeds.txt").write_text("".join(f"web page {url}\n" for url in wanted))
        options = RunOptions(Path(folder) / "check", [str(seeds)], kept, connect_to, say=lambda _: None)
        write_plugins(Collection(options.collection), plugins_of(opened.collection, opened.store))
        _pass_on_orders(opened, Collection(options.collection))
        (logs := opened.collection.diagnostic_log.parent).mkdir(exist_ok=True)
        (options.collection / logs.name).symlink_to(logs.absolute())  # tracebacks must outlast the folder
        summary = process.crawl(options, 1)
        if not summary.harvest.finished:
            raise KeyboardInterrupt
        with open_collection(Path(folder) / "check") as scratch:
            with (scratch.collection.harvests / summary.harvest.id / "crawl.log").open() as log:
                logged = {columns[3]: columns for columns in map(str.split, log)}
            probed = _Probed()
            for url in wanted:
                chain = redirect_chain(scratch.store, url)
                if not chain or chain[-1].status in (0, Status.ROBOTS, Status.OUT_OF_SCOPE):
                    probed.skipped.append(f"{url}: {(chain and chain[-1].verdict) or 'it was not asked for'}")
                elif faults := [gap.detail for gap in chain[-1].gaps if gap.cause == "plugin" and chain[-1].status < 0]:
                    probed.faults.append(f"{url}: {faults[0]}")
                else:
                    final = chain[-1].target.ref.value
                    moved = len(chain) > 1 and all(entry.status in (301, 308) for entry in chain[:-1])
                    probed.probes[url] = Probe(
                        chain[-1].status, final, logged[final][9] if logged[final][2] != "0" else "-", moved
                    )
    return probed


def _of_urls(history: list[Check], seeds: set[str]) -> dict[str, list[str]]:
    down, flaky, moved, failing = [], [], [], []
    by_final: dict[str, list[str]] = defaultdict(list)
    by_digest: dict[str, set[str]] = defaultdict(set)
    now = history[-1]
    for url, probe in now.probes.items():
        tried = [(done.time, done.probes[url].reachable) for done in history if url in done.probes]
        last_up = max((moment for moment, up in tried if up), default=0)
        since = min((moment for moment, _ in tried if moment > last_up), default=now.time)
        ups = sum(up for _, up in tried)
        if now.time - since >= 3 * DAY:
            down.append(f"{url}: {probe.status} since {times.iso(since)[:10]}")
        elif len(tried) > 1 and 2 * ups < len(tried):
            flaky.append(f"{url}: reached in {ups} of {len(tried)} checks")
        elif not probe.reachable:
            failing.append(f"{url}: {probe.status}")
        if probe.reachable:
            if probe.moved:
                moved.append(f"{url} is now {probe.final}")
            by_final[probe.final] += [url] if url in seeds else []
            by_digest[probe.digest].add(probe.final)
    return {
        "Down for 3 days or more": down,
        "Reachable less than half the time": flaky,
        "Moved for good": moved,
        "Duplicate seeds": [" = ".join(same) for same in by_final.values() if len(same) > 1],
        "Different URLs with the same content": [
            " = ".join(sorted(same)) for digest, same in by_digest.items() if len(same) > 1 and digest != "-"
        ],
        "Unreachable just now": failing,
    }


def _of_accounts(opened: OpenCollection) -> dict[str, list[str]]:
    """From what the harvests saw, since asking again would cost money."""
    store, gone, renamed, silent = opened.store, [], [], []
    by_account: dict[AccountKey, list[str]] = defaultdict(list)
    for ref in (seed.ref for seed in store.scan(SEEDS) if seed.active and seed.ref.kind == "timeline"):
        entry = seed_entry(Changes(store, ""), ref)
        gone += [f"{ref}: {gap.detail}" for gap in (entry.gaps if entry else ()) if gap.cause == "unavailable"]
        if held := bound_account(store, ref):
            by_account[held.key].append(str(ref))
            if ref.value in map(str.lower, held.former):
                renamed.append(f"{ref} is now @{held.account.handle}")
            last = max((post.post.created_at for post in store.scan(POSTS, "author", held.key)), default="")
            if entry and entry.marks and last < times.iso(entry.marks.checked - SILENT_DAYS * DAY):
                silent.append(f"{ref}: {'last post ' + last[:10] if last else 'no posts'}")
    return {
        "Accounts that are gone or closed": gone,
        "Renamed accounts": renamed,
        f"Accounts silent for {SILENT_DAYS} days": silent,
        "Duplicate seeds": [" = ".join(same) for same in by_account.values() if len(same) > 1],
    }
