"""A merge: verify, note the intent, copy the WARCs, and only then change the index."""

import os
import time
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from socialcrawl.collection.custody import bring_back
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.publish.access_copies import refuse_our_own, shown_lines, withheld_in, write_access_copy
from socialcrawl.publish.enforcing import order_waits
from socialcrawl.publish.merge_records import FORMAT, merge_records, save, warcs_of
from socialcrawl.publish.outback import Outback
from socialcrawl.publish.stand_ins import views_lacking
from socialcrawl.publish.targets import MergeTarget
from socialcrawl.publish.upkeep import rules_file
from socialcrawl.schema.records import MergeRecord
from socialcrawl.util import times
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.files import sha256_of
from socialcrawl.warc import own_index
from socialcrawl.warc.cdx import index_files
from socialcrawl.warc.names import is_private
from socialcrawl.warc.reader import harvest_of
from socialcrawl.warc.record_check import recorded_checksums
from socialcrawl.warc.replacements import edition_of
from socialcrawl.warc.verify import Verifier

MAX_INVALID = 0.05


@dataclass
class Plan:
    copy: list[str]
    index: list[str]
    size: int
    warnings: list[str]
    found: list[str]  # WARCs of ours that are there, and on no record of this folder and index
    private: int  # WARCs that are left out


class OrderWaits(Exception):
    """The merge has stopped between two WARCs, to begin again once a withdrawal has been carried out."""


class Merge:
    def __init__(self, collection: Collection, target: MergeTarget) -> None:
        if collection.root in (target.folder, *target.folder.parents):
            raise InputError("the target lies inside the collection")
        if any(target.folder in (folder, *folder.parents) for folder in collection.warcs.offloaded.values()):
            raise InputError("WARCs were offloaded there, and they hold raw API replies and all that is withdrawn")
        self._collection = collection
        self.target = target
        records, flaws = merge_records(collection)
        if flaws:
            raise SocialcrawlError("\n".join(flaw.text for flaw in flaws))
        self._records = [record for record in records if record.target == target.name]
        self._withheld = withheld_in(collection)

    def plan(self, index_api: bool, keys: str | None = None) -> Plan:
        """Raises if anything is wrong. It changes nothing."""
        collection, target = self._collection, self.target
        if self._records and self._records[-1].state == "undoing":
            raise SocialcrawlError("an undo was interrupted; finish it with --undo first")
        last = next((record for record in self._records[::-1] if record.index == str(target.index)), None)
        if last and last.state == "started" and keys and last.keys not in ("", keys):
            raise InputError(f"a merge with --keys {last.keys} was interrupted; finish it, or --undo it, first")
        doubts = target.choose_keys(keys, last.keys if last else "")
        if target.index is None:
            Outback(target.name, target.folder).check()
        held = [path.name for path in collection.warcs.at_hand()]
        names = [name for name in held if index_api or not is_private(name)]
        checksums = recorded_checksums(collection.root)
        here = [
            each for each in self._records if (each.folder, each.index) == (str(target.folder), str(target.index or ""))
        ]
        known = {name for record in here for name in (*record.copied, *record.found)}
        there = {name for name in held if self._is_there(name, checksums, name in known)}
        copy = [name for name in names if name not in there]
        indexed = {name for record in self._records if record.state == "done" for name in record.indexed}
        if target.index:  # of a WARC that is withheld whole, it has no line
            present = target.already_indexed(names)
            withheld = {name for name in indexed - present if self._withheld[name]}
            indexed = present | withheld - {line.filename for line in shown_lines(collection, withheld)}
        index = [name for name in names if name not in indexed]
        replayed = {line.filename for line in shown_lines(collection, set(index))}
        replayed.update(name for name in index if self._withheld[name])
        wanted = (name for name in checksums if index_api or not is_private(name))
        lost = [name for name in wanted if name not in names and not (target.folder / name).exists()]
        if away := {name: folder for name, folder in collection.warcs.away().items() if name in lost}:
            raise SocialcrawlError(f"nothing was merged. {bring_back(away)}")
        warnings = self._verify(sorted({*copy, *(name for name in index if name in replayed)}), checksums, lost)
        index = [name for name in index if name in replayed]
        warnings += doubts if index else []
        size = sum(collection.warcs.path(name).stat().st_size for name in copy)
        return Plan(copy, index, size, warnings, sorted(there - known), len(held) - len(names))

    def _is_there(self, name: str, checksums: dict[str, str], by_us: bool) -> bool:
        ours, theirs = self._collection.warcs.path(name), self.target.folder / name
        if not theirs.exists():
            return False
        may_differ = bool(self._withheld[name]) or edition_of(theirs) < edition_of(ours)
        is_access_copy = may_differ and harvest_of(theirs) == harvest_of(ours) != ""
        if ours.stat().st_size == theirs.stat().st_size and (
            by_us or is_access_copy or sha256_of(theirs) == (checksums.get(name) or sha256_of(ours))
        ):
            return True
        raise SocialcrawlError(f"{theirs} exists with other content, and a merge never overwrites")

    def _verify(self, names: list[str], checksums: dict[str, str], lost: list[str]) -> list[str]:
        collection, target = self._collection, self.target
        with closing(Verifier()) as verifier:
            findings = verifier.findings
            verifier.check_files(list(map(collection.warcs.path, names)), checksums, between=self._make_way)
            problems = findings.damage + [f"{name}: the records list it, but it is not there" for name in lost]
            if len(findings.invalid) > MAX_INVALID * findings.records:
                problems += [
                    f"{len(findings.invalid)} of {findings.records} records fail validation",
                    *findings.invalid,
                ]
            if names and not problems:
                own_indexes = own_index.all_files(collection)
                present = {path.name for folder in (collection.archive, target.folder) for path in folder.iterdir()}
                present.update(filter(is_private, checksums), collection.warcs.offloaded)
                verifier.check_indexes(own_indexes, present, complete=True)
                problems += findings.dangling
                theirs = target.external_index
                for file, offset, url, digest in verifier.orphans():
                    if offset not in self._withheld[file] and not theirs.original(url, digest):
                        problems.append(
                            f"{file} at offset {offset}: the original of this revisit would not be in the target"
                        )
        if problems:
            more = [f"and {len(problems) - 20:,} more"] if len(problems) > 20 else []
            raise SocialcrawlError("\n".join(["nothing was merged:", *problems[:20], *more]))
        return findings.invalid

    def _make_way(self) -> None:
        if order_waits(self._collection):
            raise OrderWaits

    def _save(self, record: MergeRecord, state: str) -> None:
        record.state = state
        save(self._collection, record)

    def apply(self, plan: Plan) -> list[str]:
        """Gives warnings."""
        collection, target = self._collection, self.target
        if self._records and self._records[-1].state == "started":
            record = self._records[-1]  # one merge, however often it was interrupted
        elif plan.copy or plan.index or plan.found:
            folder, index = str(target.folder), str(target.index or "")
            record = MergeRecord(FORMAT, times.digits17(time.time()), target.name, folder, index, "", [], [])
            record.made_index = target.index is not None and not target.index.exists()
            record.final_newline = _ends_in_newline(target.index)
        else:
            return []
        record.keys = target.keys
        record.copied, record.indexed = sorted({*record.copied, *plan.copy}), sorted({*record.indexed, *plan.index})
        record.found = sorted({*record.found, *plan.found})
        record.withheld |= {name: sorted(self._withheld[name]) for name in plan.copy if self._withheld[name]}
        self._save(record, "started")
        for name in plan.copy:
            self._make_way()
            write_access_copy(collection, collection.warcs.path(name), target.folder / name, self._withheld[name])
        warnings = target.add(shown_lines(collection, set(plan.index)), set(record.indexed))
        self._save(record, "done")
        return warnings

    def undo(self, dry_run: bool) -> MergeRecord:
        if not self._records:
            raise InputError(f"no merge into {self.target.name} is on record")
        record, target = self._records[-1], self.target
        self._refuse_to_delete_an_only_copy(record)
        if dry_run:
            return record
        self._save(record, "undoing")
        target.index = Path(record.index) if record.index else None
        if target.index is None:
            withheld = (line for name in record.indexed for line in self._withheld[name].values())
            Outback(target.name, target.folder).remove(
                chain(shown_lines(self._collection, set(record.indexed)), withheld)
            )
        elif record.indexed:
            # A reindex may have moved the lines, and so may the harvests of a collection of ours.
            earlier = {each.index for each in self._records[:-1] if set(each.indexed) & set(record.indexed)}
            for path in index_files(target.index.parent):
                other = replace(target, index=path, other_indexes=[])
                if str(path) not in (record.index, *earlier) and other.names_any(record.indexed):
                    other.remove_files(set(record.indexed), final_newline=True)
            if target.index.exists():
                target.remove_files(set(record.indexed), record.final_newline or not _ends_in_newline(target.index))
                if record.made_index and target.is_empty():
                    target.index.unlink()
        for name in record.copied:
            for path in (Path(record.folder) / name, *Path(record.folder).glob(f".{name}.*.part")):
                path.unlink(missing_ok=True)
        if len(self._records) == 1 and record.acl:
            rules_file(self._collection, Path(record.acl)).unlink(missing_ok=True)
        self._save(record, "undone")
        return record

    def left_without_views(self) -> list[str]:
        """The URLs whose newest views, once the last merge is undone, are blanks."""
        earlier = self._records[:-1]
        places = ((name, offset) for record in earlier for name, each in record.withheld.items() for offset in each)
        blanks = (self._withheld[name][offset] for name, offset in places if offset in self._withheld[name])
        held = warcs_of(earlier).union(Withdrawals(self._collection).files)
        return sorted(line.url for line in views_lacking(self._collection, blanks, held) if not line.is_revisit)

    def _refuse_to_delete_an_only_copy(self, record: MergeRecord) -> None:
        checksums = recorded_checksums(self._collection.root)
        for name in (name for name in record.copied if (Path(record.folder) / name).exists()):
            own = self._collection.warcs.path(name)
            refuse_our_own(self._collection, Path(record.folder) / name)
            if not own.exists() or (name in checksums and sha256_of(own) != checksums[name]):
                raise SocialcrawlError(
                    f"nothing was taken back: {Path(record.folder) / name} may be the only whole copy, since {own} is"
                    f" {'damaged' if own.exists() else 'missing'}. Restore that first"
                )


def _ends_in_newline(path: Path | None) -> bool:
    if path is None or not path.exists() or not path.stat().st_size:
        return True
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n"
