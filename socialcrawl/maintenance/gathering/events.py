"""Unites the folders' records/events.jsonl, so that an order given on any machine holds."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import msgspec

from socialcrawl.collection import orders
from socialcrawl.collection.erased import NAME, Erased, Erasure
from socialcrawl.collection.orders import ORDERS, SET_ORDER, Event
from socialcrawl.collection.withdrawals import GATHERED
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
    folders: set[Folder] = field(default_factory=set)  # that have it


class UnitedEvents:
    def __init__(self, folders: list[Folder], takes_unerased: bool) -> None:
        self._folders = folders
        self.unerased: Counter[Folder] = Counter()  # events that an erasure has not seen, and that may name its subject
        known: dict[Hashable, _Line] = {}
        logs: dict[Folder, list[_Line]] = {folder: [] for folder in folders}
        # An erasure rewrites lines, and it is that wording which must be kept.
        for folder in sorted(folders, key=lambda folder: bool(folder.lacks)):
            for key, line in _lines(folder):
                if key not in known and self._admits(folder, line, takes_unerased or folder is folders[0]):
                    known[key] = line
                    logs[folder].append(line)
                known.get(key, line).folders.add(folder)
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
        """A restore, or the end of an embargo, lifts only the orders that its machine knew of."""
        lines = self._lines
        restores = [line for line in lines if line.event.get("event") == "restore" and line.event["subject"] != NAME]
        # Backwards, so that those which move keep their order.
        for order in [line for line in reversed(lines) if line.event.get("event") == "withdraw"]:
            same = (each for each in restores if each.event["subject"] == order.event["subject"])
            later = [each for each in same if lines.index(each) > lines.index(order)]
            if later and not any(each.folders & order.folders for each in later):
                lines.remove(order)
                lines.insert(lines.index(later[-1]) + 1, order)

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
