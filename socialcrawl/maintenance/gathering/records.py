"""Brings all that is neither a WARC nor an event, and that no rebuild can make."""

from collections.abc import Iterator
from pathlib import Path

from socialcrawl.maintenance.gathering.copying import Outcome, copy_checked
from socialcrawl.maintenance.gathering.folders import Folder
from socialcrawl.schema.records import KINDS
from socialcrawl.store.event_log import EVENTS, INVENTORY
from socialcrawl.util.files import sha256_of

_DESCRIPTION, _SETTINGS = Path("records/collection.json"), Path("socialcrawl.toml")
_OWN_LOGS = tuple(f"records/{name}.*" for name in (EVENTS, INVENTORY))
_NAMELESS = ("socialcrawl.toml", "records/*.json", "records/areas/*", "records/warcs/*", "records/merges/*")
_FINAL = ("harvests/*/*", "harvests/*/*/*", "records/harvests/*", "records/journal/*", "records/warcs/*")


def _files(folder: Folder) -> Iterator[Path]:
    collection = folder.collection
    below = (collection.records, collection.harvests, collection.damaged, collection.set_aside)
    for path in (collection.settings_file, collection.own_seeds, *(p for each in below for p in each.rglob("[!.]*"))):
        if path.is_file() and not _matches(name := path.relative_to(folder.root), _OWN_LOGS):
            yield name


def _matches(name: Path, patterns: tuple[str, ...]) -> bool:
    return any(("/" / name).match(f"/{pattern}") for pattern in patterns)


def has_unerased(folders: list[Folder]) -> set[Folder]:
    """Those with a file that an erasure has not seen."""
    seen = {name for folder in folders if not folder.lacks for name in (*_files(folder), *folder.warcs)}
    named = {each: (name for name in _files(each) if not _matches(name, _NAMELESS)) for each in folders if each.lacks}
    return {folder for folder, names in named.items() if not seen.issuperset((*names, *folder.warcs))}


def describe(folders: list[Folder]) -> None:
    """A new folder gets its name and id first, so that a run that is cut off leaves a folder of this collection."""
    target, source = folders[0].collection, folders[1]
    if not (target.root / _DESCRIPTION).exists():
        copies, _ = source.collection.inventory.read([source.root / _DESCRIPTION])
        target.keep(target.root / _DESCRIPTION, copies[0])
    if not target.settings_file.exists():
        _copy(source.root / _SETTINGS, target.settings_file)


def bring_records(folders: list[Folder], outcome: Outcome, takes_unerased: bool) -> None:
    """Where they differ, the first folder's stays."""
    target, flawed = folders[0].collection, {}
    for folder in folders[1:]:
        inventory = folder.collection.inventory
        for name in sorted(set(_files(folder)) - {_DESCRIPTION}):
            source, path = folder.root / name, target.root / name
            is_record = source in inventory or any(name.match(f"records/{pattern}") for pattern in KINDS)
            flaw = inventory.flaw(source) if is_record else None
            if path.exists():
                if not (folder.lacks or flaw) and sha256_of(source) != sha256_of(path):
                    tell = outcome.lack if _matches(name, _FINAL) else outcome.note
                    tell(f"{source} differs from {path}, which stays")
            elif folder.lacks and not (takes_unerased or _matches(name, _NAMELESS)):
                outcome.unerased[folder] += 1
            elif flaw and not flaw.copy:
                flawed[path] = flaw.problem
            else:
                outcome.others += 1
                if flaw and flaw.copy:
                    target.keep(path, flaw.copy)
                    outcome.note(f"{flaw.problem}; it was taken from its copy")
                elif is_record:
                    with target.filing(path):
                        _copy(source, path)
                else:
                    _copy(source, path)
        flaws = filter(None, (inventory.flaw(path) for path in inventory.paths() if not path.exists()))
        flawed |= {target.root / flaw.path.relative_to(folder.root): flaw.problem for flaw in flaws}
    outcome.lack(*(problem for path, problem in flawed.items() if not path.exists()))


def _copy(source: Path, path: Path) -> None:
    copy_checked(source, path, sha256_of(source), source.stat().st_size)
