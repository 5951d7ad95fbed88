"""Who changed a collection's seeds and settings, and who ran what, as records/ has it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from socialcrawl.collection.folder import Collection
from socialcrawl.maintenance.seed_editing import NAMED
from socialcrawl.schema.journal import read_event
from socialcrawl.schema.tables import Seed
from socialcrawl.seeds.own_list import is_own_list
from socialcrawl.store.changes import journal_file
from socialcrawl.web.digest import Change

_SHOWN = ("key", "old", "new", "added", "changed", "removed", "counts", "seeds", "job")
_KINDS = ("create", "seeds", "setting", "job", "dismiss", "pause", "resume", "stop", "acknowledge", "reopen", "export")


def _change(event: dict[str, Any], details: dict[str, Any]) -> Change:
    note = "" if event["event"] == "export" else event.get("note") or event.get("reason", "")
    return Change(event["time"], event.get("operator", ""), event["event"], note, details)


def recorded_changes(collection: Collection) -> list[Change]:
    """Those outside a harvest."""
    events = collection.events(*_KINDS)
    return [_change(event, {name: event[name] for name in _SHOWN if name in event}) for event in events]


def journal_changes(collection: Collection, harvests: Sequence[str]) -> Iterator[Change]:
    """What harvests found changed in the seed files and the settings, unless that is on record by itself."""
    latest: dict[str, list[tuple[float, Any]]] = {}
    for event in collection.events("setting"):
        latest.setdefault(event["key"], []).append((event["at"], event["new"]))
    for event in (event for id in harvests for event in journal_events(collection, id)):
        if event["event"] == "setting":
            earlier = [new for at, new in latest.get(event["key"], ()) if at <= event["at"]]
            if earlier[-1:] != [event["new"]] and event["key"] != "seeds.files":
                yield _change(event, {name: event[name] for name in ("key", "old", "new")})
        elif seeds := [seed for seed in msgspec.convert(event["seeds"], list[Seed]) if not is_own_list(seed.file)]:
            found = {
                "read": [str(s.ref) for s in seeds if s.active],
                "removed": [str(s.ref) for s in seeds if not s.active],
            }
            counts = {name: len(refs) for name, refs in found.items()}
            yield _change(event, {name: refs[:NAMED] for name, refs in found.items()} | {"counts": counts})


def journal_events(collection: Collection, id: str) -> Iterator[dict[str, Any]]:
    path = collection.root / journal_file(id)
    with suppress(FileNotFoundError), path.open("rb") as lines:
        wanted = (line for line in lines if b'"event":"se' in line[:120])
        events = filter(None, (read_event(line, path) for line in wanted))
        yield from (event for event in events if event["event"] in ("seeds", "setting"))
