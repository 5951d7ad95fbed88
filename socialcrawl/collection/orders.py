"""The orders that bind a collection: those in its own records/, and those of its set that it has yet to take over."""

import json
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from socialcrawl.collection.folder import Collection
from socialcrawl.store.event_log import EventLog
from socialcrawl.store.freshness import harvests_in
from socialcrawl.util.errors import SocialcrawlError

Event = dict[str, Any]
ORDERS = ("withdraw", "restore", "erase")
SET_ORDER = "set_order"  # the field by which an event is known again in each collection of a set
ERASURE_DUE = "An erasure has yet to be carried out here; `run-due` or the same `erase` does it"
_ERASURE_FILE = "erasing-{}.json"
_STAMPS = ("v", "time", "at", "event")


def set_log(folder: Path) -> EventLog:
    return EventLog(folder / ".orders")


def set_erasure_file(folder: Path, id: str) -> Path:
    return set_log(folder).path.parent / _ERASURE_FILE.format(id)


def set_erasure_files(folder: Path) -> list[Path]:
    pattern = set_erasure_file(folder, "*")
    return sorted(pattern.parent.glob(pattern.name))


def own_erasure_file(collection: Collection, id: str) -> Path:
    """Of one that it has been given by itself, and has yet to begin."""
    return collection.root / _ERASURE_FILE.format(id)


def erasures_due(collection: Collection) -> list[Path]:
    """Those that it or its set has been given, and that it has yet to carry out."""
    paths = [*set_erasure_files(collection.root.parent), *sorted(collection.root.glob(_ERASURE_FILE.format("*")))]
    if not (paths and has_harvested(collection)):
        return []
    done = {_ERASURE_FILE.format(event["id"]) for event in collection.events("erase") if "id" in event}
    return [path for path in paths if path.name not in done]


def erasures_waiting(folder: Path) -> dict[Path, str]:
    """Those that wait for a collection which is no longer in the set, each with what to say of it."""
    waiting = {}
    for path in set_erasure_files(folder):
        with suppress(ValueError, LookupError):  # `erase` says that it is damaged
            names = json.loads(path.read_bytes())["collections"]
            if away := [name for name in names if not (folder / name / "socialcrawl.toml").exists()]:
                waiting[path] = (
                    f"An erasure in the set waits for {', '.join(away)}, which is not there. Bring that back; or, if it"
                    f" was removed or renamed, delete {path}, which names the subject"
                )
    return waiting


def has_harvested(collection: Collection) -> bool:
    return bool(harvests_in(collection.root)) or any(collection.archive.glob("*"))


def record_in_set(folder: Path, events: Iterable[Event]) -> list[Event]:
    """Gives them as they are on record."""
    log, recorded = set_log(folder), [event | {SET_ORDER: uuid.uuid4().hex} for event in events]
    log.path.parent.mkdir(exist_ok=True)
    _append(log, recorded)
    return recorded


def record(collection: Collection, events: Iterable[Event]) -> None:
    _append(collection.event_log, events)


def _append(log: EventLog, events: Iterable[Event]) -> None:
    details = [(event["event"], {key: event[key] for key in event if key not in _STAMPS}) for event in events]
    if details:
        log.append_all(details, witness=any(kind != "restore" for kind, _ in details))


def not_taken_over(collection: Collection, own: list[Event]) -> list[Event]:
    log = set_log(collection.root.parent)
    if not log.path.parent.is_dir():
        return []
    if damage := log.damage():
        raise SocialcrawlError(f"{damage}, so what is withdrawn from the set is not known. Restore it from a copy")
    known = {event.get(SET_ORDER) for event in own}
    return [event for event in log if event["event"] in ORDERS and event[SET_ORDER] not in known]
