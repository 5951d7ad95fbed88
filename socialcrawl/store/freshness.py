"""Whether a store knows all that a collection's folder holds."""

import re
from contextlib import suppress
from pathlib import Path

import msgspec

from socialcrawl.schema.tables import FILES, HARVESTS, LOCKS, Harvest
from socialcrawl.store.base import Store
from socialcrawl.store.lost_warcs import lost_warcs

REFILLING = "refilling"  # the lock that stands while a rebuild fills a shared store
_HARVEST_ID = re.compile(r"\d{14}")
_CAPTURES = re.compile(r"-(?:api|web)-\d{17}-\d+-\d+~")


class _Record(msgspec.Struct):
    harvest: Harvest


def harvests_in(root: Path) -> list[str]:
    patterns = ("harvests/*", "records/harvests/*.json", "records/journal/*.jsonl")
    return sorted(
        {path.stem for pattern in patterns for path in root.glob(pattern) if _HARVEST_ID.fullmatch(path.stem)}
    )


def is_named_for(collection: str, warc: str) -> bool:
    """Another collection's WARCs may have been merged into this one."""
    return re.match(rf"{re.escape(collection)}-[a-z]+-\d{{17}}-", warc) is not None


def unknown_to(store: Store, root: Path, own_name: str) -> str:
    """Names the first thing that it lacks. The folder is read first, since a running harvest commits before it writes."""
    ids = harvests_in(root)
    sizes = {path.name: path.stat().st_size for path in root.glob("archive/*.warc.gz") if _CAPTURES.search(path.name)}
    harvests = {harvest.id: harvest for harvest in store.get_many(HARVESTS, ids)}
    for id in ids:
        if id not in harvests:
            return f"harvest {id}"
        if not harvests[id].finished:
            with suppress(FileNotFoundError, ValueError):
                record = msgspec.json.decode((root / f"records/harvests/{id}.json").read_bytes(), type=_Record)
                now = store.get(HARVESTS, id)
                if now and record.harvest.spent > now.spent:
                    return f"the end of harvest {id}"
    lengths = {file.name: file.length for file in store.get_many(FILES, sizes)}
    own = (name for name in sorted(sizes) if name in lengths or is_named_for(own_name, name))
    return next((f"all of {name}" for name in own if sizes[name] > lengths.get(name, 0)), "")


def why_unfit(store: Store, root: Path) -> str:
    """Why a shared store must be rebuilt before it is used. Empty if it need not."""
    if store.get(LOCKS, REFILLING):
        return "a rebuild of the store is running, or was cut off"
    lost = lost_warcs(root)
    held = [file.name for file in store.get_many(FILES, lost) if file.length > lost[file.name].kept]
    return f"the store still counts on {min(held)}, which is on record as lost" if held else ""
