"""Checks WARC and ARC files, and that indexes, revisits and checksums agree with them."""

import sqlite3
import zipfile
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from socialcrawl.collection.custody import Custody
from socialcrawl.collection.desk_files import files_below
from socialcrawl.util.errors import InputError
from socialcrawl.warc.cdx import bare, index_files, read_index
from socialcrawl.warc.external_index import ExternalIndex
from socialcrawl.warc.file_check import Row, checked_files
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.record_check import RecordCheck
from socialcrawl.warc.record_check import recorded_checksums as recorded_checksums

ARCHIVES = (".warc", ".warc.gz", ".arc", ".arc.gz")
_INDEXED = ("response", "revisit", "resource")


@dataclass
class Findings:
    files: int = 0
    records: int = 0
    damage: list[str] = field(default_factory=list)  # what cannot be read, or is not what was written
    invalid: list[str] = field(default_factory=list)  # single records that fail a check
    dangling: list[str] = field(default_factory=list)  # index lines and revisits that lead nowhere
    notes: list[str] = field(default_factory=list)
    checked: set[Path] = field(default_factory=set)

    @property
    def problems(self) -> list[str]:
        return [*self.damage, *self.invalid, *self.dangling]


class Verifier:
    """What the files hold goes into a temporary database, so that their size does not matter."""

    def __init__(self) -> None:
        self.findings = Findings()
        self._db = sqlite3.connect("")
        self._db.execute(
            "CREATE TABLE records (file, offset, type, digest, url, PRIMARY KEY (file, offset)) WITHOUT ROWID"
        )
        self._read: set[str] = set()

    def check_files(
        self,
        paths: Sequence[Path],
        checksums: Mapping[str, str],
        access_copies: Container[Path] = (),
        between: Callable[[], None] = lambda: None,
    ) -> None:
        """`between` is called after each file, and may raise."""
        sums = ["" if path.resolve() in access_copies else checksums.get(path.name, "") for path in paths]
        findings = self.findings
        with closing(checked_files(paths, sums, self._add_records)) as results:
            for file in results:
                between()
                findings.files += 1
                findings.records += file.records
                findings.invalid += file.invalid
                if file.damage:
                    findings.damage.append(file.damage)
                else:
                    self._read.add(file.path.name)

    def _add_records(self, rows: list[Row]) -> None:
        self._db.executemany("INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?)", rows)

    def check_indexes(self, indexes: Iterable[Path], present: set[str], complete: bool) -> None:
        """`complete` asks that every capture of the files that were read is in an index."""
        dangling = self.findings.dangling
        self._db.execute("CREATE TABLE lines (place, file, offset, digest)")
        for path in indexes:
            self._db.executemany("INSERT INTO lines VALUES (?, ?, ?, ?)", self._index_rows(path, present))
        wrong = (
            "SELECT place, lines.file, lines.offset FROM lines LEFT JOIN records USING (file, offset) WHERE type IS NULL"
            " OR (records.digest != lines.digest AND length(records.digest) = length(lines.digest))"
        )
        dangling += [
            f"{place}: no such capture is in {file} at offset {at}" for place, file, at in self._db.execute(wrong)
        ]
        if complete:
            lacking = f"SELECT file, offset FROM records WHERE type IN {_INDEXED} EXCEPT SELECT file, offset FROM lines"
            dangling += [
                f"{file} at offset {at}: no index has it"
                for file, at in self._db.execute(lacking)
                if file in self._read
            ]

    def _index_rows(self, path: Path, present: set[str]) -> Iterator[tuple[str, str, int, str]]:
        dangling, last, absent = self.findings.dangling, b"", set()
        try:
            for number, line, capture in read_index(path):
                if line < last:
                    dangling.append(f"{path}:{number}: the index is not sorted, so replay misses URLs")
                last, file = line, capture.filename.rpartition("/")[2]
                if file not in present and file not in absent:
                    absent.add(file)
                    dangling.append(f"{path}:{number}: {file} is not there")
                elif file in self._read:
                    offset = int(capture.offset) if str(capture.offset).isdecimal() else -1
                    yield f"{path}:{number}", file, offset, bare(capture.digest)
        except InputError as error:
            dangling.append(str(error))

    def orphans(self) -> Iterator[tuple[str, int, str, str]]:
        """File, offset, URL and digest of each revisit whose original is in none of the files."""
        self._db.execute("CREATE INDEX IF NOT EXISTS originals ON records (digest) WHERE type != 'revisit'")
        # An ARC record gives no digest, so there the URL must do.
        return self._db.execute(
            "SELECT file, offset, url, digest FROM records AS revisit WHERE type = 'revisit' AND digest != ''"
            " AND digest != '3I42H3S6NNFQ2MSVX7XZKYAYSCX5QBYJ'"
            " AND NOT EXISTS (SELECT 1 FROM records WHERE type != 'revisit' AND digest = revisit.digest)"
            " AND url NOT IN (SELECT url FROM records WHERE type = 'response' AND digest = '')"
        )

    def close(self) -> None:
        self._db.close()


def verify(paths: Sequence[Path], against: Sequence[str] = (), access_copies: Container[Path] = ()) -> Findings:
    """Each path is a WARC or ARC file, or a folder of them with its indexes. `against` may hold revisits' originals."""
    files, indexes = [], []
    checksums: dict[str, str] = {}
    paths = [path / "data" if (path / "bagit.txt").is_file() else path for path in paths]
    roots = [path for path in paths if (path / "socialcrawl.toml").is_file() or (path / "records/journal").is_dir()]
    for path in paths:
        if path.is_dir():
            files += sorted(found for found in files_below(path) if found.name.endswith(ARCHIVES) and found.is_file())
            indexes += index_files(path / "indexes") or [*index_files(path), *index_files(path / "cdx")]
            indexes += (*index_files(path / "withheld"), *index_files(path / "withheld/new")) if path in roots else ()
            checksums |= recorded_checksums(path)
        elif path.is_file():
            if not path.name.endswith(ARCHIVES) and (path.suffix == ".wacz" or zipfile.is_zipfile(path)):
                raise InputError(f"{path} is a WACZ or ZIP file, not a WARC: unzip it, and verify the folder")
            (indexes if path.suffix in (".cdx", ".cdxj") else files).append(path)
        else:
            raise InputError(f"{path}: no such file or folder")
    away = {name: folder for root in roots for name, folder in Custody(root).away().items()}
    files += sorted({found for root in roots for found in Custody(root).at_hand()} - set(files))
    mounted = {file.parent for file in files}
    offline = {name: folder for name, folder in away.items() if folder not in mounted}
    losses = [Losses(root) for root in roots]
    if not (files or checksums or any(found.all for found in losses)):
        raise InputError(f"no WARC or ARC file is in {', '.join(map(str, paths))}")
    present, external = {file.name for file in files} | offline.keys(), ExternalIndex(against)
    with closing(Verifier()) as verifier:
        findings = verifier.findings
        verifier.check_files(files, checksums, access_copies)
        findings.checked = {file.resolve() for file in files}
        findings.damage += [f"{name}: the records list it, but it is not there" for name in checksums.keys() - present]
        verifier.check_indexes(indexes, present, complete=bool(checksums) and len(paths) == 1)
        lines = (line for path in (indexes if offline else ()) for _, _, line in read_index(path))
        unread = {bare(line.digest) for line in lines if line.filename in offline and not line.is_revisit}
        orphans = [
            (file, at)
            for file, at, url, digest in verifier.orphans()
            if digest not in unread and not external.original(url, digest)
        ]
    findings.notes += [
        f"Not checked: {count:,} WARCs that were offloaded to {folder}, since none of them is there now"
        for folder, count in Counter(offline.values()).items()
    ]
    for check in map(RecordCheck, roots):
        findings.damage += [flaw.text for flaw in check.flaws()]
        findings.notes += [
            f"{path} lacks lines that the store has, as after a kill; the next crawl or rebuild adds them"
            for path in check.lagging
        ]
    findings.notes += [f"Lost: {line}" for found in losses for line in found.lines()]
    if bereft := {(file, at) for file, at in orphans if any(found.explain_revisits_in(file) for found in losses)}:
        findings.notes.append(f"Lost: the originals of {len(bereft):,} revisits")
        orphans = [orphan for orphan in orphans if orphan not in bereft]
    if any(path.is_dir() for path in paths) or against:
        findings.dangling += [
            f"{file} at offset {at}: the original of this revisit is not there" for file, at in orphans
        ]
    elif orphans:
        findings.notes.append(
            f"{len(orphans):,} revisits have their originals in other files; verify the folder to check them"
        )
    findings.notes += [
        f"{found} is still open; the next crawl closes it" for path in paths for found in path.glob("archive/*.open")
    ]
    return findings
