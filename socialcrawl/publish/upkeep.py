"""Keeps each merged target free of what is withheld. It goes by what is there, and touches only what is ours."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.publish.access_copies import (
    Withheld,
    are_blank,
    lines_at,
    refuse_our_own,
    shown_lines,
    withheld_in,
    write_access_copy,
)
from socialcrawl.publish.deleted_views import DeletedViews
from socialcrawl.publish.merge_records import by_place, merge_records, save
from socialcrawl.publish.stand_ins import awaited
from socialcrawl.publish.targets import MergeTarget
from socialcrawl.schema.records import MergeRecord
from socialcrawl.store import SQLITE
from socialcrawl.store.old_store import OldStore
from socialcrawl.util.errors import NotAtHand, SocialcrawlError
from socialcrawl.util.files import sha256_of
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.names import is_private
from socialcrawl.warc.record_check import recorded_checksums
from socialcrawl.warc.replacements import Replacement, edition_of, replacements

_FAILURES = (OSError, SocialcrawlError)


def rules_file(collection: Collection, folder: Path) -> Path:
    """0.1.0 withdrew by pywb's access rules."""
    return folder / f"socialcrawl-{collection.identity}.aclj"


class Upkeep:
    """Of one folder and index. Each step is on record before it is taken, and can be repeated."""

    def __init__(self, collection: Collection, records: list[MergeRecord], withheld: Withheld, new: list[str]) -> None:
        self._collection, self._records, self._withheld = collection, records, withheld
        self._last = last = records[-1]
        self.name, self._folder = last.target, Path(last.folder)
        self._owners = {name: each for each in records[::-1] for name in (*each.copied, *each.indexed, *each.found)}
        indexed = {name for record in records for name in record.indexed}
        copied = (name for record in records for name in record.copied)
        self._private = [name for name in copied if is_private(name) and name not in indexed]
        lacking = [name for name in dict.fromkeys(new) if self._is_lacking(name)] if last.state != "undoing" else []
        self._new = [name for name in lacking if collection.warcs.path(name).exists()]
        self.awaited = sorted((collection.warcs.away().keys() & lacking) - self._lost) if lacking else []
        self._copied: dict[str, bool] = {}  # those of them that are now there, and whether an earlier try had begun
        kept = [name for name in self._owners if name not in (*self._private, *self._new)]
        erased = replacements(collection.root)
        self._outdated = {name: erased[name] for name in kept if name in erased and self._is_outdated(erased[name])}
        self._stale = [name for name in kept if name in self._outdated or self._is_stale(name)]

    def _is_outdated(self, replacement: Replacement) -> bool:
        with suppress(OSError):
            return edition_of(self._folder / replacement.name) < replacement.edition
        return self._owners[replacement.name].state == "done"

    def _is_lacking(self, name: str) -> bool:
        return name not in self._owners or name in self._owners[name].changing or not (self._folder / name).exists()

    def _is_stale(self, name: str) -> bool:
        record, wanted = self._owners[name], self._withheld[name].keys()
        blanks = set(record.withheld.get(name, ()))
        if name in record.changing or wanted - blanks or (blanks - wanted and name not in self._lost):
            return True
        return bool(wanted) and record.state == "done" and not are_blank(self._folder / name, wanted)

    @cached_property
    def _lost(self) -> set[str]:
        """We have no lines for these, so their blanks stay."""
        return set(Losses(self._collection.root).warcs)

    @property
    def has_leftovers(self) -> bool:
        """Of 0.1.0."""
        return bool(self._private or any(record.acl for record in self._records))

    @property
    def is_due(self) -> bool:
        return bool(self._new or self._stale or self.has_leftovers)

    def do(self) -> None:
        target = MergeTarget.on_record(self._last, self._collection.name)
        self._refuse_an_empty_mount_point(target)
        with target.locked(wait=True):
            for draft in self._folder.glob(".*.part"):  # of a merge that was killed
                if any(draft.name.startswith(f".{name}.") for name in self._owners):
                    draft.unlink()
            failures = []
            for step in (self._copy_new, self._renew, self._replace, self._take_back_private):
                try:
                    step(target)
                except _FAILURES as error:  # the rest may still be done
                    failures.append(error)
            if failures:
                raise failures[0]
            self._take_back_rules()

    def _refuse_an_empty_mount_point(self, target: MergeTarget) -> None:
        names = [name for name, record in self._owners.items() if record.state == "done" and not is_private(name)]
        if names and not any((self._folder / name).exists() for name in names):
            raise SocialcrawlError(f"none of our WARCs is in {self._folder}")
        if names and target.index and not target.index.exists() and not target.indexes_beside:
            raise SocialcrawlError(f"{target.index} is not there")

    def _save(self, names: list[str]) -> None:
        for record in self._records:
            if any(self._owners[name] is record for name in names):
                save(self._collection, record)

    def _begin(self, names: list[str]) -> None:
        for name in names:
            record = self._owners[name]
            record.withheld[name] = sorted({*record.withheld.get(name, ()), *self._withheld[name]})
            record.changing = sorted({*record.changing, name})
        self._save(names)

    def _end(self, returned: dict[str, set[int]]) -> None:
        for name, offsets in returned.items():
            record = self._owners[name]
            record.changing.remove(name)
            if left := sorted(set(record.withheld.pop(name)) - offsets):
                record.withheld[name] = left
        self._save(list(returned))

    def _copy_new(self, _: MergeTarget) -> None:
        """The views and whole copies that take the place of what goes. `_replace` adds their lines."""
        names, collection = self._new, self._collection
        begun = {name for name in names if name in self._owners or (self._folder / name).exists()}
        for name in names:
            if (record := self._owners.setdefault(name, self._last)) is self._last and name not in record.found:
                record.copied, record.indexed = sorted({*record.copied, name}), sorted({*record.indexed, name})
        self._begin(names)
        for name in names:
            write_access_copy(collection, collection.warcs.path(name), self._folder / name, self._withheld[name])
        self._copied = {name: name in begun for name in names}

    def _renew(self, target: MergeTarget) -> None:
        """Copies anew the WARCs that an erasure has replaced. `_replace` then gives their lines back, as if restored."""
        shown = {(line.filename, int(line.offset)) for line in shown_lines(self._collection, self._outdated)}
        for name, replacement in list(self._outdated.items()):
            record, path, own = self._owners[name], self._folder / name, self._collection.warcs.path(name)
            if not own.exists() or edition_of(own) != replacement.edition:
                raise NotAtHand(f"{path} holds what was erased, and {own} is not there to take its place")
            changed = {*record.withheld.get(name, ()), *replacement.offsets}
            record.withheld[name] = sorted(offset for offset in changed if (name, offset) in shown)
            target.remove([*lines_at(path, changed), *self._withheld[name].values()])
            self._begin([name])
            write_access_copy(self._collection, own, path, self._withheld[name])
            del self._outdated[name]

    def _replace(self, target: MergeTarget) -> None:
        names, owners = [name for name in self._stale if name not in self._outdated], self._owners
        freed = {name: set(owners[name].withheld.get(name, ())) - self._withheld[name].keys() for name in names}
        # Only a line that our own replay shows is proof that its record may return.
        shown = shown_lines(self._collection, {name for name in names if freed[name]})
        back = [line for line in shown if int(line.offset) in freed[line.filename]]
        new, begun = list(shown_lines(self._collection, self._copied)), list(filter(self._copied.get, self._copied))
        gone = [*back, *(line for name in (*names, *begun) for line in self._withheld[name].values())]
        gone += (line for line in new if self._copied[line.filename])
        self._begin(names)
        done = {name: set(owners[name].withheld[name]) - self._withheld[name].keys() for name in self._copied}
        failures = []
        with ThreadPoolExecutor(1) as beside:  # both mostly wait for the disk
            removal = beside.submit(target.remove, gone, new, owners)
            for name in names:
                returned = {int(line.offset) for line in back if line.filename == name}
                try:
                    self._rewrite(name, returned)
                    done[name] = returned
                except _FAILURES as error:
                    failures.append(error)
        removal.result()
        target.add([line for line in back if line.filename in done and self._is_replayed(line.filename)], owners)
        self._end(done)
        if failures:
            raise failures[0]

    def _is_replayed(self, name: str) -> bool:
        """Not so while its merge is cut off: one line would then pass for all of its WARC's."""
        done = (record for record in self._records if record.state == "done")
        return any(name in record.indexed or (name in record.found and not is_private(name)) for record in done)

    def _rewrite(self, name: str, returned: set[int]) -> None:
        path = self._folder / name
        if path.exists():
            write_access_copy(self._collection, path, path, self._withheld[name], returned)
        elif self._owners[name].state == "done":  # or else it has yet to be copied, or has been taken back
            raise SocialcrawlError(f"{path} is not there, and wherever it now is, it may hold what is withdrawn")

    def _take_back_private(self, _: MergeTarget) -> None:
        """0.1.0 copied API replies and logs along, and a reindex would serve them."""
        checksums = recorded_checksums(self._collection.root) if self._private else {}
        for name in self._private:
            path, own = self._folder / name, self._collection.warcs.path(name)
            if path.exists() and not own.exists():
                write_access_copy(self._collection, path, own, ())
            elif path.exists() and sha256_of(own) != (checksums.get(name) or sha256_of(path)):
                raise SocialcrawlError(f"{path} is left there, since {own} is damaged")
            refuse_our_own(self._collection, path)
            path.unlink(missing_ok=True)
            self._owners[name].copied.remove(name)
        self._save(self._private)

    def _take_back_rules(self) -> None:
        for record in self._records:
            if record.acl:
                rules_file(self._collection, Path(record.acl)).unlink(missing_ok=True)
                record.acl = ""
                save(self._collection, record)


def _passed_on(collection: Collection, records: list[MergeRecord], names: set[str]) -> Iterator[str]:
    """A target that is a collection itself may have merged these WARCs onward."""
    known = {record.target for record in records}
    for root in sorted(Path(name) for name in known if (Path(name) / "socialcrawl.toml").is_file()):
        for record in merge_records(Collection(root))[0]:
            if record.target not in known and names.intersection(record.copied):
                known.add(record.target)
                yield f"{root} has merged our WARCs onward into {record.target}. Merge {collection.root} into that too."


def rebuilt_with_ours(collection: Collection) -> list[str]:
    """The targets that are collections, and whose own stores have taken in our WARCs."""
    names, roots = (
        recorded_checksums(collection.root).keys(),
        {record.target for record in merge_records(collection)[0]},
    )
    return sorted(root for root in roots if names & OldStore(Path(root) / "state" / SQLITE).file_lengths().keys())


def _withheld_from(records: list[MergeRecord], withheld: Withheld, deleted: set[str]) -> Withheld:
    """A view that only shows a deleted post stays in a target until a merge brings the one that takes its place."""
    found: Withheld = defaultdict(dict)
    for name, lines in withheld.items():
        blanks = {offset for record in records for offset in record.withheld.get(name, ())}
        found[name] = {at: line for at, line in lines.items() if line.digest not in deleted or at in blanks}
    return found


def due_and_unknown(collection: Collection, merged: MergeTarget | None = None) -> tuple[list[Upkeep], list[str]]:
    """The upkeep that is due, and the places that it cannot know. `merged` has just been given all that is new."""
    records, flaws = merge_records(collection)
    withdrawals, withheld = Withdrawals(collection), withheld_in(collection) if records else {}
    unknown = [flaw.path for flaw in flaws if not flaw.copy]
    lost = (collection.root / name for name in sorted(Losses(collection.root).records))
    unknown += (path for path in lost if path.parent.name == "merges" and not path.exists())
    problems = [
        *(flaw.text for flaw in flaws),
        *(f"Could not tell the target of merge {path.stem}." for path in unknown),
    ]
    deleted = DeletedViews.read(collection).under_no_order
    if ordered := {name for name, lines in _withheld_from([], withheld, deleted).items() if lines}:
        problems += _passed_on(collection, records, ordered)
    upkeeps = []
    for own in by_place(records):
        is_merged = merged is not None and (own[-1].target, own[-1].folder) == (merged.name, str(merged.folder))
        wanted = withheld if is_merged else _withheld_from(own, withheld, deleted)
        upkeeps.append(Upkeep(collection, own, wanted, withdrawals.files))
    return [upkeep for upkeep in upkeeps if upkeep.is_due or upkeep.awaited], problems if withdrawals.orders else []


def reach_targets(collection: Collection, merged: MergeTarget | None = None) -> list[str]:
    """Gives what could not be done. The caller holds the collection's files, and has sifted its index."""
    due, problems = due_and_unknown(collection, merged)
    problems += awaited(collection, (name for upkeep in due for name in upkeep.awaited))
    for upkeep in (each for each in due if each.is_due):
        try:
            upkeep.do()
        except NotAtHand as error:
            problems.append(f"Could not finish in the target {upkeep.name}: {error}")
        except _FAILURES as error:
            problems.append(
                f"Could not reach the target {upkeep.name}: {error}. If it has moved, merge into its new place, and"
                " into the old with --forget."
            )
    return problems
