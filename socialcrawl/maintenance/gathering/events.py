"""Unites the folders' records/events.jsonl, so that an order given on any machine holds."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import msgspec

from socialcrawl.collection import orders
from socialcrawl.collection.erased import NAME, Erased, Erasure
from socialcrawl.collection.orders import ORDERS, SET_ORDER, Event
from socialcrawl.collection.withdrawals import FURTHER, GATHERED
from socialcrawl.config.plugins import Plugins
from socialcrawl.maintenance.erasure.lines import UNTOUCHED, Lines
from socialcrawl.maintenance.erasure.plan import Plan
from socialcrawl.maintenance.erasure.scrubber import Scrubber
from socialcrawl.maintenance.gathering.folders import Folder
from socialcrawl.schema.journal import event_line, operator, read_event
from socialcrawl.store.lost_warcs import LOSS

_NAMELESS = (*UNTOUCHED, GATHERED, LOSS, "paired", "create", "pause", "resume", "stop")


@dataclass(eq=False)
class _Line:
    text: bytes
    event: Event  # empty for a damaged line whose loss was accepted
    at: float
    places: dict[Folder, int] = field(default_factory=dict)  # in the logs that have it

    def knew_of(self, order: "_Line") -> bool:
        """One log alone cannot tell, as it may have been gathered since."""
        return all(order.places.get(folder, place) < place for folder, place in self.places.items())

    def would_end(self, order: "_Line") -> bool:
        """As a restore, or as an embargo with the same reason and an earlier date."""
        own, other = self.event, order.event
        if own["event"] == "restore":
            return True
        is_correction = own.get("reason") and own["reason"] == other.get("reason")
        return bool(is_correction and own.get("until") and own["until"] < (other.get("until") or 0))


class UnitedEvents:
    def __init__(self, folders: list[Folder], takes_unerased: bool) -> None:
        self._folders = folders
        self.unerased: Counter[Folder] = Counter()  # events that an erasure has not seen, and that may name its subject
        known: dict[Hashable, _Line] = {}
        logs: dict[Folder, list[_Line]] = {folder: [] for folder in folders}
        # An erasure rewrites lines, and it is that wording which must be kept.
        for folder in sorted(folders, key=lambda folder: bool(folder.lacks)):
            for place, (key, line) in enumerate(_lines(folder)):
                if key not in known and self._admits(folder, line, takes_unerased or folder is folders[0]):
                    known[key] = line
                    logs[folder].append(line)
                known.get(key, line).places[folder] = place
        self._lines = list(heapq.merge(*logs.values(), key=lambda line: line.at))
        self._keep_unseen_withdrawals()
        own = {key for key, _ in _lines(folders[0], with_set=False)}
        self.new = [line.event.get("event") for key, line in known.items() if key not in own]

    def _admits(self, folder: Folder, line: _Line, takes_unerased: bool) -> bool:
        kind = line.event.get("event")
        if not folder.lacks or kind in _NAMELESS:
            return True
        if kind in ORDERS:
            line.text = self._without_erased(line.text)
            return True
        if kind == "enforced":  # the gathered collection enforces all orders anew
            return False
        self.unerased[folder] += 1
        return takes_unerased

    def _without_erased(self, order: bytes) -> bytes:
        plan, events = Plan(), (event for folder in self._folders for event in folder.erasures.values())
        plan.erased = Erased(msgspec.convert(event, Erasure) for event in events)
        return Lines(Scrubber(plan, Plugins({})), plan).event(order)

    def _keep_unseen_withdrawals(self) -> None:
        """What lifts or shortens an order does so only if its machine knew of it. Otherwise the order moves past it."""
        lines, about = self._lines, defaultdict(list)
        for line in lines:
            if line.event.get("event") in ("withdraw", "restore") and line.event["subject"] != NAME:
                for name in filter(None, (line.event["subject"], line.event.get("under"))):
                    about[name].append(line)
        for name, same in about.items():
            given = [line for line in same if line.event["subject"] == name and FURTHER not in line.event]
            if len(given) < 2:
                continue
            # Backwards, so that those which move keep their order.
            for order in [line for line in reversed(given) if line.event["event"] == "withdraw"]:
                later = same[same.index(order) + 1 :]
                ends = [line for line in later if line in given and line.would_end(order)]
                if ends and not any(line.knew_of(order) for line in ends):
                    found = (line for line in later[: later.index(ends[-1])] if line not in given)
                    moved = [order, *(line for line in found if line.knew_of(order))]
                    lines[:] = [line for line in lines if line not in moved]
                    lines[(after := lines.index(ends[-1]) + 1) : after] = moved
                    places = {line: place for place, line in enumerate(lines)}
                    for each in about.values():
                        each.sort(key=places.__getitem__)

    def write(self, unerased: set[str]) -> None:
        """In one step with the event that has every order enforced anew, and these erasures asked for again."""
        roots = [str(folder.root) for folder in self._folders[1:]]
        last = event_line(GATHERED, operator=operator(), folders=roots, unerased=sorted(unerased)).encode()
        lines = [*(line.text for line in self._lines), last.rstrip(b"\n")]
        self._folders[0].collection.event_log.replace(lambda _: lines)


def _lines(folder: Folder, with_set: bool = True) -> Iterator[tuple[Hashable, _Line]]:
    """Each with what it is known by in a copy of the folder, even after an erasure."""
    log, at = folder.collection.event_log, 0.0
    texts = log.lines()
    if with_set:
        texts += map(msgspec.json.encode, orders.not_taken_over(folder.collection, list(log)))
    seen: Counter[Hashable] = Counter()
    for text in texts:
        event = read_event(text, log.path) or {}
        at = event.get("at", at)
        key = (event.get(SET_ORDER) or at, event["event"]) if event else text
        seen[key] += 1
        yield (key, seen[key]), _Line(text, event, at)
