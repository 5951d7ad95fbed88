"""A merge: verify, note the intent, copy the WARCs, and only then change the index."""

import fcntl
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from socialcrawl.collection.access import copy_rules, remove_rules
from socialcrawl.collection.folder import Collection
from socialcrawl.publish.outback import Outback
from socialcrawl.publish.targets import MergeTarget
from socialcrawl.schema.records import MergeRecord
from socialcrawl.store.inventory import Flaw
from socialcrawl.util import times
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.files import replacing, sha256_of, write_json
from socialcrawl.warc.cdx import IndexLine, index_files, read_index
from socialcrawl.warc.external_index import ExternalIndex
from socialcrawl.warc.index import later_tiers
from socialcrawl.warc.names import is_private
from socialcrawl.warc.record_check import recorded_checksums
from socialcrawl.warc.verify import Verifier

FORMAT = 1
MAX_INVALID = 0.05


def merge_records(collection: Collection) -> tuple[list[MergeRecord], list[Flaw]]:
    """Those that stand, oldest first, and what is wrong with their files. A damaged one is read from its copy."""
    inventory = collection.inventory
    found, flaws = inventory.read(inventory.paths("merges/*.json"))
    records = (msgspec.json.decode(data, type=MergeRecord) for data in found)
    return [record for record in records if record.state != "undone"], flaws


@contextmanager
def files_held(collection: Collection, wait: bool = True) -> Iterator[None]:
    """A stream takes turns with `merge` and `verify` at the closed WARCs and their indexes. Raises BlockingIOError."""
    with (collection.state / "files.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


@dataclass
class Plan:
    copy: list[str]
    index: list[str]
    size: int
    warnings: list[str]


class Merge:
    def __init__(self, collection: Collection, target: MergeTarget) -> None:
        if collection.root in (target.folder, *target.folder.parents):
            raise InputError("the target lies inside the collection")
        self._collection = collection
        self._target = target
        records, flaws = merge_records(collection)
        if flaws:
            raise SocialcrawlError("\n".join(flaw.text for flaw in flaws))
        self._records = [record for record in records if record.target == target.name]

    @contextmanager
    def locked(self) -> Iterator[None]:
        descriptor = os.open(self._target.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise SocialcrawlError(f"another merge into {self._target.name} is running") from None
            with files_held(self._collection):
                yield
        finally:
            os.close(descriptor)

    def plan(self, index_api: bool, keys: str | None = None) -> Plan:
        """Raises if anything is wrong. It changes nothing."""
        collection, target = self._collection, self._target
        if self._records and self._records[-1].state == "undoing":
            raise SocialcrawlError("an undo was interrupted; finish it with --undo first")
        last = next((record for record in self._records[::-1] if record.index == str(target.index)), None)
        if last and last.state == "started" and keys and last.keys not in ("", keys):
            raise InputError(f"a merge with --keys {last.keys} was interrupted; finish it, or --undo it, first")
        doubts = target.choose_keys(keys, last.keys if last else "")
        if target.index is None:
            Outback(target.name, target.folder).check()
        names = sorted(path.name for path in collection.archive.glob("*.warc.gz"))
        checksums = recorded_checksums(collection.root)
        copied = {name for record in self._records for name in record.copied}
        copy = [name for name in names if not self._is_there(name, checksums, name in copied)]
        if target.index:
            indexed = target.already_indexed(names)
        else:
            indexed = {name for record in self._records if record.state == "done" for name in record.indexed}
        index = [name for name in names if name not in indexed and (index_api or not is_private(name))]
        replayed = {capture.filename for capture in self._captures()} if index else set()
        lost = [name for name in checksums if name not in names and not (target.folder / name).exists()]
        warnings = self._verify(sorted({*copy, *(name for name in index if name in replayed)}), checksums, lost)
        index = [name for name in index if name in replayed]
        warnings += doubts if index else []
        return Plan(copy, index, sum((collection.archive / name).stat().st_size for name in copy), warnings)

    def _is_there(self, name: str, checksums: dict[str, str], by_us: bool) -> bool:
        ours, theirs = self._collection.archive / name, self._target.folder / name
        if not theirs.exists():
            return False
        if ours.stat().st_size == theirs.stat().st_size and (
            by_us or sha256_of(theirs) == (checksums.get(name) or sha256_of(ours))
        ):
            return True
        raise SocialcrawlError(f"{theirs} exists with other content, and a merge never overwrites")

    def _verify(self, names: list[str], checksums: dict[str, str], lost: list[str]) -> list[str]:
        collection, target = self._collection, self._target
        with closing(Verifier()) as verifier:
            findings = verifier.findings
            verifier.check_files([collection.archive / name for name in names], checksums)
            problems = findings.damage + [f"{name}: the records list it, but it is not there" for name in lost]
            if len(findings.invalid) > MAX_INVALID * findings.records:
                problems += [
                    f"{len(findings.invalid)} of {findings.records} records fail validation",
                    *findings.invalid,
                ]
            if names and not problems:
                own_indexes = index_files(collection.indexes)
                present = {path.name for folder in (collection.archive, target.folder) for path in folder.iterdir()}
                verifier.check_indexes(own_indexes, present, complete=True)
                problems += findings.dangling
                theirs, ours = target.external_index, ExternalIndex(list(map(str, own_indexes)))
                for file, offset, url, digest in verifier.orphans():
                    # An original that stays out of the target's index is enough for a revisit that does too.
                    kept = ours.original(url, digest) if is_private(file) else None
                    if not (kept and (target.folder / kept.filename).exists()) and not theirs.original(url, digest):
                        problems.append(
                            f"{file} at offset {offset}: the original of this revisit would not be in the target"
                        )
        if problems:
            more = [f"and {len(problems) - 20:,} more"] if len(problems) > 20 else []
            raise SocialcrawlError("\n".join(["nothing was merged:", *problems[:20], *more]))
        return findings.invalid

    def _captures(self) -> Iterator[IndexLine]:
        return (capture for path in index_files(self._collection.indexes) for _, _, capture in read_index(path))

    @contextmanager
    def _lines(self, names: list[str]) -> Iterator[sqlite3.Connection]:
        """Our index lines in the target's form, which may sort differently."""
        form = self._target.format
        with closing(sqlite3.connect("")) as db:
            db.execute("CREATE TABLE lines (line PRIMARY KEY, file) WITHOUT ROWID")
            rows = ((form.line(found), found.filename) for found in self._captures_in(names))
            db.executemany("INSERT OR IGNORE INTO lines VALUES (?, ?)", rows)
            yield db

    def _captures_in(self, names: list[str]) -> Iterator[IndexLine]:
        wanted = set(names)
        return (found for found in self._captures() if found.filename in wanted)

    def _save(self, record: MergeRecord, state: str) -> None:
        record.state = state
        with self._collection.filing(path := self._collection.records / "merges" / f"{record.id}.json"):
            write_json(path, record)

    def apply(self, plan: Plan) -> list[str]:
        """Gives warnings."""
        target, warnings = self._target, []
        if self._records and self._records[-1].state == "started":
            record = self._records[-1]  # one merge, however often it was interrupted
        elif plan.copy or plan.index:
            folder, index, acl = (str(path or "") for path in (target.folder, target.index, target.acl))
            record = MergeRecord(FORMAT, times.digits17(time.time()), target.name, folder, index, acl, [], [])
            record.made_index = target.index is not None and not target.index.exists()
            record.final_newline = _ends_in_newline(target.index)
        else:
            return []
        record.keys = target.keys
        record.copied, record.indexed = sorted({*record.copied, *plan.copy}), sorted({*record.indexed, *plan.index})
        self._save(record, "started")
        for name in plan.copy:
            with replacing(target.folder / name) as out:
                shutil.copyfile(self._collection.archive / name, out.name)
        if target.acl:  # in place before anything can be replayed
            copy_rules(self._collection, target.acl)
        if plan.index and target.index is None:
            server = Outback(target.name, target.folder, ours=set(record.indexed))
            warnings = list(server.add(self._captures_in(plan.index)).warnings())
        elif plan.index:
            with self._lines(plan.index) as db:
                target.add_lines(row[0] for row in db.execute("SELECT line FROM lines ORDER BY line"))
        self._save(record, "done")
        return warnings

    def undo(self, dry_run: bool) -> MergeRecord:
        if not self._records:
            raise InputError(f"no merge into {self._target.name} is on record")
        record, target = self._records[-1], self._target
        if dry_run:
            return record
        self._save(record, "undoing")
        target.index = Path(record.index) if record.index else None
        if target.index is None:
            Outback(target.name, target.folder).remove(self._captures_in(record.indexed))
        elif record.indexed:
            # In a collection of ours, its own harvests may have moved the lines on.
            for tier in later_tiers(target.index.parent):
                replace(target, index=tier).remove_files(set(record.indexed), final_newline=True)
            if target.index.exists():
                target.remove_files(set(record.indexed), record.final_newline or not _ends_in_newline(target.index))
                if record.made_index and target.is_empty():
                    target.index.unlink()
        for name in record.copied:
            for path in (Path(record.folder) / name, *Path(record.folder).glob(f".{name}.*.part")):
                path.unlink(missing_ok=True)
        if len(self._records) == 1 and record.acl:
            remove_rules(self._collection, Path(record.acl))
        self._save(record, "undone")
        return record


def _ends_in_newline(path: Path | None) -> bool:
    if path is None or not path.exists() or not path.stat().st_size:
        return True
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read() == b"\n"
