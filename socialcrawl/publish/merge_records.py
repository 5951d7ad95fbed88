"""What records/ says of the merges."""

from collections import defaultdict
from pathlib import Path

import msgspec

from socialcrawl.collection.folder import Collection
from socialcrawl.schema.records import MergeRecord
from socialcrawl.store.inventory import Flaw
from socialcrawl.util.errors import InputError
from socialcrawl.util.files import write_json
from socialcrawl.util.logins import is_server, without_login

FORMAT = 2


def merge_records(collection: Collection) -> tuple[list[MergeRecord], list[Flaw]]:
    """Those that stand, oldest first, and what is wrong with their files. A damaged one is read from its copy."""
    records, flaws = _all(collection)
    return [record for record in records if record.state not in ("undone", "forgotten")], flaws


def _all(collection: Collection) -> tuple[list[MergeRecord], list[Flaw]]:
    inventory = collection.inventory
    found, flaws = inventory.read(inventory.paths("merges/*.json"))
    return [msgspec.json.decode(data, type=MergeRecord) for data in found], flaws


def forgotten_targets(collection: Collection, names: set[str]) -> list[str]:
    """Those that were given any of these WARCs."""
    records = (record for record in _all(collection)[0] if record.state == "forgotten")
    return sorted({record.target for record in records if not names.isdisjoint((*record.copied, *record.found))})


def by_place(records: list[MergeRecord]) -> list[list[MergeRecord]]:
    """One target may have been given several folders or indexes."""
    found = defaultdict(list)
    for record in records:
        found[record.target, record.folder, record.index].append(record)
    return list(found.values())


def warcs_of(records: list[MergeRecord]) -> set[str]:
    return {name for record in records for name in (*record.copied, *record.indexed, *record.found)}


def target_name(target: str) -> str:
    """As it is on record."""
    return without_login(target).rstrip("/") if is_server(target) else str(Path(target).resolve())


def forget(collection: Collection, target: str) -> int:
    """Gives how many merges into it were on record."""
    name = target_name(target)
    records = [record for record in merge_records(collection)[0] if record.target == name]
    if not records:
        raise InputError(f"no merge into {name} is on record")
    for record in records:
        record.state = "forgotten"
        save(collection, record)
    return len(records)


def save(collection: Collection, record: MergeRecord) -> None:
    with collection.filing(path := collection.records / "merges" / f"{record.id}.json"):
        write_json(path, record)


def warc_folders(collection: Collection) -> list[Path]:
    """Wherever a copy of one of our WARCs may be, our own archive first."""
    return list(
        dict.fromkeys([*collection.warcs.folders(), *(Path(record.folder) for record in merge_records(collection)[0])])
    )


def folder_with(collection: Collection, folders: list[Path], name: str) -> Path:
    """If it is in none, the one that it belongs in."""
    return next((folder for folder in folders if (folder / name).exists()), None) or collection.warcs.folder_of(name)
