"""Reads the folders, and refuses those that must not be gathered. Nothing here writes."""

import fcntl
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from socialcrawl.collection.folder import HALF_ERASED, Collection
from socialcrawl.collection.orders import ERASURE_DUE, Event, erasures_due, has_harvested
from socialcrawl.store.freshness import harvests_in
from socialcrawl.util.errors import BusyError, InputError, SocialcrawlError
from socialcrawl.warc.record_check import harvest_record, recorded_warcs
from socialcrawl.warc.writer import OPEN


class Folder:
    """As it was before anything was gathered."""

    def __init__(self, collection: Collection) -> None:
        self.collection, self.root = collection, collection.root
        if damage := collection.events_damage():
            raise SocialcrawlError(f"{damage}, so what is withdrawn there is not known. Restore it from a copy")
        self.erasures: dict[str, Event] = {event["id"]: event for event in collection.events("erase") if "id" in event}
        self.lacks: set[str] = set()  # the erasures of other folders that it has not had
        self.harvests = set(harvests_in(self.root))
        self.warcs = {path.name.removesuffix(OPEN): path for path in collection.archive.glob(f"*.warc.gz{OPEN}")}
        self.warcs |= {path.name: path for path in collection.warcs.at_hand()}

    @cached_property
    def recorded(self) -> set[str]:
        return set(recorded_warcs(self.root))

    @cached_property
    def opened(self) -> dict[str, float]:
        """When each of its harvests was, as far as it knows. Two collections may begin one in the same second."""
        records = filter(None, (harvest_record(self.root, id) for id in self.harvests))
        return self.collection.joined() | {record.harvest.id: record.harvest.opened for record in records}


def survey(target: Collection, roots: Sequence[Path], is_vouched: bool) -> list[Folder]:
    """The target first. Then those that have had every erasure, and of these the ones with the latest harvest."""
    sources = [Collection.existing(root) for root in dict.fromkeys(root.resolve() for root in roots)]
    sources = [source for source in sources if source.root != target.root]
    if not sources:
        raise InputError("name at least one folder other than the collection itself")
    for source in sources:
        _refuse_unfit(target, source)
    own, *others = folders = [Folder(each) for each in (target, *sources)]
    erasures = {id for folder in folders for id in folder.erasures}
    for folder in folders:
        folder.lacks = erasures - folder.erasures.keys()
    others.sort(key=lambda folder: (not folder.lacks, max(folder.harvests, default="")), reverse=True)
    _refuse_strangers([own, *others] if _is_described(target) else others, is_vouched)
    if all(folder.lacks for folder in folders):
        places = " and ".join(str(folder.root) for folder in folders if folder.erasures)
        raise InputError(
            f"{places} have had different erasures, so each may hold what the other erased."
            " Gather with only one of them, and give the other's erasures again"
        )
    if own.lacks and has_harvested(target):
        raise InputError(f"{target.root} has not had an erasure that {others[0].root} has: gather into a new folder")
    return [own, *others]


def _is_described(collection: Collection) -> bool:
    return (collection.records / "collection.json").exists()


def _refuse_unfit(target: Collection, source: Collection) -> None:
    if source.root in target.root.parents or target.root in source.root.parents:
        raise InputError(f"one of {source.root} and {target.root} lies inside the other")
    if source.is_busy() or any(map(_is_being_written, source.archive.glob(f"*{OPEN}"))):
        raise BusyError(f"a command still works in {source.root}: stop it first")
    if source.erasure_plan.exists():
        raise BusyError(f"{source.root} is half erased: {HALF_ERASED}")
    if erasures_due(source):
        raise BusyError(f"{source.root}: {ERASURE_DUE}")


def _is_being_written(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _refuse_strangers(folders: list[Folder], is_vouched: bool) -> None:
    """Each machine makes up its own id for the collection, so it is their harvests that tie folders together."""
    kin, rest = folders[:1], folders[1:]
    while found := [folder for folder in rest if any(_are_kin(folder, each, is_vouched) for each in kin)]:
        kin, rest = kin + found, [folder for folder in rest if folder not in found]
    if rest:
        may_be = not is_vouched and _are_kin(rest[0], kin[0], is_vouched=True)
        raise InputError(
            f"{rest[0].root} is not of the same collection as {kin[0].root}: no record shows a harvest in common"
            + (". If they did share a store, add --same-collection" if may_be else "")
        )


def _are_kin(one: Folder, other: Folder, is_vouched: bool) -> bool:
    if one.collection.identity == other.collection.identity:
        return True
    common = one.harvests & other.harvests
    moments = [(one.opened[id], other.opened[id]) for id in one.opened.keys() & other.opened.keys()]
    if any(own != others for own, others in moments):
        return False
    if any(own for own, _ in moments):  # 0.1.0 did not note it
        return True
    if common and (one.recorded & other.warcs.keys() or other.recorded & one.warcs.keys()):
        return True
    is_namesake = one.collection.name == other.collection.name
    return (is_namesake and bool(common)) or (is_vouched and (is_namesake or bool(common)))
