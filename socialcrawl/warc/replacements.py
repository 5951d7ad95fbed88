"""The WARCs that an erasure has replaced. Each keeps its name and its length, and every other record its offset."""

from collections import defaultdict
from pathlib import Path

import msgspec

from socialcrawl.collection.custody import OFFLOAD
from socialcrawl.store.event_log import EventLog

REPLACED, COPY_REPLACED = "replaced", "copy replaced"
_MTIME = slice(4, 8)  # of a gzip member's header


class Replacement(msgspec.Struct):
    name: str
    folder: str
    old: str  # SHA-256
    new: str
    length: int
    edition: int
    offsets: list[int]  # of the indexed records that were blanked or changed


def replacements(root: Path) -> dict[str, Replacement]:
    """The latest of each WARC, with the offsets of all."""
    found: dict[str, Replacement] = {}
    for event in EventLog(root / "records"):
        if event["event"] == REPLACED:
            latest = msgspec.convert(event, Replacement)
            latest.offsets = sorted({*latest.offsets, *(found[latest.name].offsets if latest.name in found else ())})
            found[latest.name] = latest
    return found


def old_copies(root: Path) -> list[Path]:
    """Where WARCs were offloaded to before they were replaced, and where that has not been done yet."""
    given: dict[str, set[Path]] = defaultdict(set)
    old: set[Path] = set()
    for event in EventLog(root / "records"):
        if event["event"] == OFFLOAD:
            for name in event["warcs"]:
                given[name].add(path := Path(event["folder"], name))
                old.discard(path)
        elif event["event"] in (REPLACED, COPY_REPLACED):
            old |= given[event["name"]] if event["event"] == REPLACED else set()
            old.discard(Path(event["folder"], event["name"]))
    return sorted(old)


def edition_of(path: Path) -> int:
    """When the file was last replaced, or 0. It stands in the first gzip header, so any copy tells it at a glance."""
    with path.open("rb") as file:
        return int.from_bytes(file.read(_MTIME.stop)[_MTIME], "little")


def set_edition(path: Path, edition: int) -> None:
    with path.open("r+b") as file:
        file.seek(_MTIME.start)
        file.write(edition.to_bytes(4, "little"))
