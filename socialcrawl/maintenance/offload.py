"""Moves closed WARCs to other storage. One goes from archive/ only once its copy has been read back and is on record."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from socialcrawl.catalog.appearances import list_older_files
from socialcrawl.collection.custody import OFFLOAD
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.publish.enforcing import merging_turn
from socialcrawl.publish.merge_records import merge_records
from socialcrawl.schema.tables import FILES, WarcFile
from socialcrawl.util.batches import batched
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.files import copy_access, forget_cached, replacing, sha256_of, sync_folder
from socialcrawl.views.refresh import refresh_views
from socialcrawl.warc.cdx import index_files
from socialcrawl.warc.replacements import edition_of, replacements

_AT_ONCE = 20  # files in one event


@dataclass
class Offloaded:
    count: int
    size: int
    left: int  # that are still open, or on another machine


def offload(opened: OpenCollection, folder: Path) -> Offloaded:
    """WARCs that are in `folder` already, since it has moved or they were moved by hand, are checked and put on record."""
    collection, folder = opened.collection, folder.resolve()
    _refuse_unfit(collection, folder)
    with merging_turn(collection, "offload"):
        _read_what_is_unread(opened)
        known, replaced = collection.warcs.offloaded, replacements(collection.root)
        files = [
            file
            for file in opened.store.scan(FILES)
            if file.sha256 and ((collection.archive / file.name).exists() or _has_come(folder, file.name, known))
        ]
        for batch in batched(files, _AT_ONCE):
            for file in batch:
                if file.name in replaced:
                    _remove_older_edition(collection.archive / file.name, folder / file.name, file)
                _copy(collection.archive / file.name, folder / file.name, file)
            collection.record(OFFLOAD, folder=str(folder), warcs={file.name: file.sha256 for file in batch})
            for file in batch:
                (collection.archive / file.name).unlink(missing_ok=True)
            sync_folder(collection.archive)
    return Offloaded(len(files), sum(file.length for file in files), len(list(collection.archive.glob("*.warc.gz*"))))


def _has_come(folder: Path, name: str, known: dict[str, Path]) -> bool:
    return known.get(name) != folder and (folder / name).exists()


def _read_what_is_unread(opened: OpenCollection) -> None:
    """History, search and withdrawal must not need these WARCs later."""
    refresh_views(opened)
    list_older_files(opened, opened.collection.warcs.folders())


def _refuse_unfit(collection: Collection, folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder. Make it first, so that an unmounted disk is not taken for it")
    if collection.root in (folder, *folder.parents) or folder.samefile(collection.archive):
        raise InputError(f"{folder} lies inside the collection")
    targets = {Path(record.folder) for record in merge_records(collection)[0]}
    above = (folder, *folder.parents)  # pywb indexes the folders below an archive too
    is_replayed = any(each.name == "archive" and (each.parent / "indexes").is_dir() for each in above)
    if is_replayed or index_files(folder) or (folder / "indexes").is_dir() or targets.intersection(above):
        raise InputError(
            f"{folder} is replayed or indexed, and these WARCs hold raw API replies and all that is withdrawn."
            " `merge` gives such a folder its copies"
        )


def _remove_older_edition(source: Path, path: Path, file: WarcFile) -> None:
    """One that was out of reach of an erasure."""
    if source.exists() and path.exists() and edition_of(path) < edition_of(source) and sha256_of(source) == file.sha256:
        path.unlink()


def _copy(source: Path, path: Path, file: WarcFile) -> None:
    is_new = not path.exists()
    if path.is_symlink():
        raise SocialcrawlError(f"{path} is a link, and so no copy")
    if is_new:
        with replacing(path) as out:
            shutil.copyfile(source, out.name)
            copy_access(source, Path(out.name))
    forget_cached(path)
    if sha256_of(path) == file.sha256:
        return
    if is_new:
        path.unlink()
    if not source.exists() or sha256_of(source) == file.sha256:
        raise SocialcrawlError(f"{path} {'did not read back whole' if is_new else 'exists with other content'}")
    raise SocialcrawlError(f"{source} is not as it was written, and stays here. `socialcrawl verify` says where")
