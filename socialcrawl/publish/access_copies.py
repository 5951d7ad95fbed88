"""Keeps our WARCs and index lines in a merged target free of what is withheld. It touches nothing else there."""

import shutil
from collections import defaultdict
from collections.abc import Collection as Among
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.publish.merge_records import by_target, merge_records, save
from socialcrawl.publish.targets import MergeTarget
from socialcrawl.schema.exchange import CHUNK
from socialcrawl.schema.records import MergeRecord
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import copy_access, replacing, sha256_of
from socialcrawl.warc import own_index
from socialcrawl.warc.blanks import blank, capture_length
from socialcrawl.warc.cdx import IndexLine, index_files, read_index
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.names import is_private
from socialcrawl.warc.record_check import recorded_checksums

Withheld = dict[str, dict[int, IndexLine]]  # by WARC and offset


def withheld_in(collection: Collection) -> Withheld:
    found: Withheld = defaultdict(dict)
    for line in own_index.withheld(collection):
        found[line.filename][int(line.offset)] = line
    return found


def shown_lines(collection: Collection, names: Among[str]) -> Iterator[IndexLine]:
    paths = index_files(collection.indexes) if names else ()
    return (line for path in paths for _, _, line in read_index(path) if line.filename in names)


def _copy_part(path: Path, offset: int, length: int, out: IO[bytes]) -> None:
    with path.open("rb") as source:
        source.seek(offset)
        for start in range(0, length, CHUNK):
            out.write(source.read(min(CHUNK, length - start)))


def write_access_copy(
    collection: Collection, source: Path, path: Path, withheld: Among[int], returned: Among[int] = ()
) -> None:
    """Put a copy of `source` at `path`, with blanks at the offsets that are `withheld`, and none at those `returned`."""
    own, aside = collection.archive / path.name, collection.set_aside / path.name
    with replacing(path) as out:
        shutil.copyfile(source, out.name)
        if source == path:
            copy_access(path, Path(out.name))
        for offset in (offset for offset in returned if not capture_length(source, offset)):
            out.seek(offset)
            if own.exists():
                _copy_part(own, offset, capture_length(own, offset), out)
            elif (kept := aside / str(offset)).exists():
                _copy_part(kept, 0, kept.stat().st_size, out)
            else:
                raise SocialcrawlError(
                    f"what is restored is only in {path.name}; bring it back to {collection.archive}"
                )
        end = 0
        for offset in sorted(withheld):
            if offset >= end and (length := capture_length(source, offset)):
                if not own.exists():  # this may be the only copy
                    with replacing(aside / str(offset)) as kept_out:
                        _copy_part(source, offset, length, kept_out)
                out.seek(offset)
                out.writelines(blank(length))
                end = offset + length


def rules_file(collection: Collection, folder: Path) -> Path:
    """0.1.0 withdrew by pywb's access rules."""
    return folder / f"socialcrawl-{collection.identity}.aclj"


def _differs(withheld: Among[int], blanks: list[int], is_lost: bool) -> bool:
    return not set(withheld) <= set(blanks) if is_lost else set(withheld) != set(blanks)


class _Upkeep:
    """Of one target. Each step is on record before it is taken, and can be repeated."""

    def __init__(self, collection: Collection, records: list[MergeRecord], withheld: Withheld, new: list[str]) -> None:
        self._collection, self._records, self._withheld = collection, records, withheld
        self._last = last = records[-1]
        self._owners = {name: record for record in records[::-1] for name in (*record.copied, *record.indexed)}
        self._indexed = {name for record in records for name in record.indexed}
        self._private = [
            name for record in records for name in record.copied if is_private(name) and name not in self._indexed
        ]
        self._new = [name for name in new if name not in self._owners or name in last.changing]
        self._new = [name for name in self._new if (collection.archive / name).exists() and last.state != "undoing"]
        lost = Losses(collection.root).warcs  # we have no lines for these, so their blanks stay
        self._stale = [
            name
            for name, record in self._owners.items()
            if name not in (*self._private, *self._new)
            and (name in record.changing or _differs(withheld[name], record.withheld.get(name, []), name in lost))
        ]

    @property
    def is_due(self) -> bool:
        return bool(self._private or self._new or self._stale or any(record.acl for record in self._records))

    def do(self) -> None:
        target = MergeTarget.on_record(self._last, self._collection.name)
        with target.locked(wait=True):
            failures = []
            for step in (self._add_new, self._replace, self._take_back_private):
                try:
                    step(target)
                except (OSError, SocialcrawlError) as error:  # the rest may still be done
                    failures.append(error)
            if failures:
                raise failures[0]
            self._take_back_rules()

    def _path(self, name: str) -> Path:
        return Path(self._owners[name].folder) / name

    def _save(self, names: Among[str]) -> None:
        for record in self._records:
            if any(self._owners[name] is record for name in names):
                save(self._collection, record)

    def _add_new(self, target: MergeTarget) -> None:
        """The views and whole copies that take the place of what goes."""
        record, names = self._last, self._new
        if not names:
            return
        self._owners |= dict.fromkeys(names, record)
        record.copied, record.indexed, record.changing = (
            sorted({*known, *names}) for known in (record.copied, record.indexed, record.changing)
        )
        record.withheld |= {name: sorted(self._withheld[name]) for name in names if self._withheld[name]}
        self._save(names)
        for name in names:
            write_access_copy(self._collection, self._collection.archive / name, self._path(name), self._withheld[name])
        lines = list(shown_lines(self._collection, names))
        target.remove([*lines, *(line for name in names for line in self._withheld[name].values())])
        target.add(lines, {*self._indexed, *names})
        record.changing = [name for name in record.changing if name not in names]
        self._save(names)

    def _replace(self, target: MergeTarget) -> None:
        names, owners = self._stale, self._owners
        before = {name: set(owners[name].withheld.get(name, ())) for name in names}
        # Only a line that our own replay shows is proof that its record may return.
        fewer = {name for name in names if before[name] - self._withheld[name].keys()}
        back = [line for line in shown_lines(self._collection, fewer) if int(line.offset) in before[line.filename]]
        for name in names:
            owners[name].withheld[name] = sorted({*before[name], *self._withheld[name]})
            owners[name].changing = sorted({*owners[name].changing, name})
        self._save(names)
        target.remove([*back, *(line for name in names for line in self._withheld[name].values())])
        done, failures = [], []
        for name in names:
            returned = {int(line.offset) for line in back if line.filename == name}
            try:
                self._rewrite(name, returned)
                done.append(name)
            except (OSError, SocialcrawlError) as error:
                failures.append(error)
        back = [line for line in back if line.filename in done]
        # Of a merge that was cut off, one line would pass for all of its WARC's.
        indexed = {name for record in self._records if record.state == "done" for name in record.indexed}
        target.add([line for line in back if line.filename in indexed], indexed)
        for name in done:
            record = owners[name]
            record.changing.remove(name)
            returned = {int(line.offset) for line in back if line.filename == name}
            if left := sorted(set(record.withheld.pop(name)) - returned):
                record.withheld[name] = left
        self._save(done)
        if failures:
            raise failures[0]

    def _rewrite(self, name: str, returned: set[int]) -> None:
        path = self._path(name)
        if path.exists():
            write_access_copy(self._collection, path, path, self._withheld[name], returned)
        elif self._owners[name].state == "done":  # or else it has yet to be copied, or has been taken back
            raise SocialcrawlError(f"{path} is not there, and wherever it now is, it holds what is withdrawn")

    def _take_back_private(self, _: MergeTarget) -> None:
        """0.1.0 copied API replies and logs along, and a reindex would serve them."""
        checksums = recorded_checksums(self._collection.root) if self._private else {}
        for name in self._private:
            path, own = self._path(name), self._collection.archive / name
            if path.exists() and not own.exists():
                write_access_copy(self._collection, path, own, ())
            elif path.exists() and sha256_of(own) != (checksums.get(name) or sha256_of(path)):
                raise SocialcrawlError(f"{path} is left there, since {own} is damaged")
            path.unlink(missing_ok=True)
            self._owners[name].copied.remove(name)
        self._save(self._private)

    def _take_back_rules(self) -> None:
        for record in self._records:
            if record.acl:
                with suppress(NotADirectoryError):
                    rules_file(self._collection, Path(record.acl)).unlink(missing_ok=True)
                record.acl = ""
                save(self._collection, record)


def _upkeeps(collection: Collection) -> tuple[dict[str, _Upkeep], list[str]]:
    """Those that are due, and what keeps other targets from being known."""
    records, flaws = merge_records(collection)
    withdrawals = Withdrawals(collection)
    unknown = [flaw.path for flaw in flaws if not flaw.copy]
    lost = (collection.root / name for name in sorted(Losses(collection.root).records))
    unknown += (path for path in lost if path.parent.name == "merges" and not path.exists())
    problems = [
        *(flaw.text for flaw in flaws),
        *(f"Could not tell the target of merge {path.stem}." for path in unknown),
    ]
    withheld = withheld_in(collection) if records else {}
    upkeeps = {name: _Upkeep(collection, own, withheld, withdrawals.files) for name, own in by_target(records).items()}
    due = {name: upkeep for name, upkeep in upkeeps.items() if upkeep.is_due}
    return due, problems if withdrawals.standing or withdrawals.restores else []


def targets_behind(collection: Collection) -> list[str]:
    return list(_upkeeps(collection)[0])


def reach_targets(collection: Collection) -> list[str]:
    """Gives what could not be done. The caller holds the collection's files, and has sifted its index."""
    due, problems = _upkeeps(collection)
    for name, upkeep in due.items():
        try:
            upkeep.do()
        except (OSError, SocialcrawlError) as error:
            problems.append(f"Could not reach the target {name}: {error}.")
    return problems
