"""The reads and writes of one commit, gathered so that the store sees few, large calls."""

import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from socialcrawl.schema.history import Parcel
from socialcrawl.schema.journal import event_line
from socialcrawl.schema.table import K, T, Table
from socialcrawl.schema.tables import HARVESTS, LINES, Harvest, PendingLines
from socialcrawl.store.base import Store, by_size
from socialcrawl.store.outbox import note_changed, send


def log_file(harvest: str) -> str:
    return f"harvests/{harvest}/crawl.log"


def journal_file(harvest: str) -> str:
    return f"records/journal/{harvest}.jsonl"


class Changes:
    def __init__(self, store: Store, harvest: str) -> None:
        self.store = store
        self.harvest_id = harvest
        self.tally: Counter[str] = Counter()
        self.lines: dict[str, list[str]] = defaultdict(list)
        self.parcel = Parcel("")
        self._known: dict[Table[Any, Any], dict[Any, Any]] = defaultdict(dict)
        self._changed: dict[Table[Any, Any], dict[Any, Any]] = defaultdict(dict)

    def fetch(self, table: Table[K, T], keys: Iterable[K]) -> None:
        """Read ahead, in one call."""
        known = self._known[table]
        if wanted := {key: None for key in keys if key not in known}:
            found = self.store.get_many(table, wanted)
            known.update(wanted)
            known.update((table.key(document), document) for document in found)

    def get(self, table: Table[K, T], key: K) -> T | None:
        known: dict[K, T | None] = self._known[table]
        if key not in known:
            self.fetch(table, [key])
        return known[key]

    def current(self, table: Table[K, T], documents: Iterable[T]) -> list[T]:
        """Documents read straight from the store, as this commit has left them so far."""
        known = self._known[table]
        return [known.setdefault(table.key(document), document) for document in documents]

    def put(self, table: Table[K, T], document: T) -> None:
        key = table.key(document)
        self._known[table][key] = self._changed[table][key] = document

    @property
    def harvest(self) -> Harvest:
        harvest = self.get(HARVESTS, self.harvest_id)
        assert harvest is not None
        return harvest

    def edit_harvest(self) -> Harvest:
        self.put(HARVESTS, self.harvest)
        return self.harvest

    def log(self, line: str) -> None:
        self.lines[log_file(self.harvest_id)].append(line)

    def journal(self, event: str, **details: Any) -> None:
        """Record what no WARC holds."""
        self.lines[journal_file(self.harvest_id)].append(event_line(event, **details))

    def flush(self) -> None:
        """Write the documents, so that queries by group see them."""
        for table, documents in self._changed.items():
            self.store.put(table, documents.values())
            note_changed(self.parcel, table, documents.values())
        self._changed.clear()

    def finish(self, sender: str) -> None:
        for file, lines in self.lines.items():
            key, now = uuid.uuid4().hex, time.time()
            for number, part in enumerate(by_size(lines)):  # the keys keep the parts in order
                self.put(LINES, PendingLines(f"{key}{number:05}", file, now, "".join(part)))
        self.flush()
        send(self.store, sender, self.parcel)
