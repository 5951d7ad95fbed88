"""The WARCs that are on record as lost."""

from pathlib import Path

import msgspec

from socialcrawl.store.event_log import EventLog

LOSS = "loss"


class LostWarc(msgspec.Struct):
    name: str
    harvest: str = ""
    kept: int = 0  # bytes at its start that were whole, and now go by its name
    sha256: str = ""  # of those


def lost_warcs(root: Path) -> dict[str, LostWarc]:
    """By name, less those that have since been restored."""
    listed = [warc for event in EventLog(root / "records") if event["event"] == LOSS for warc in event.get("warcs", ())]
    return {warc.name: warc for warc in msgspec.convert(listed, list[LostWarc]) if not _is_back(root, warc)}


def _is_back(root: Path, warc: LostWarc) -> bool:
    path = root / "archive" / warc.name
    return path.exists() and path.stat().st_size > warc.kept
