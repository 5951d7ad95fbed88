"""Where a merge goes: a folder for the WARCs, and an index in a file or on an OutbackCDX server."""

import fcntl
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import IO

from socialcrawl.publish.outback import Outback
from socialcrawl.schema.records import MergeRecord
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.files import blocks_of_lines, copy_access, lines_matching, replacing
from socialcrawl.util.logins import is_server, without_login
from socialcrawl.util.sql import sorted_on_disk
from socialcrawl.warc.cdx import CDX11, IndexFormat, IndexLine, index_files, read_index
from socialcrawl.warc.external_index import ExternalIndex
from socialcrawl.warc.index import COMPACTED, later_tiers

_AT_ONCE = 20_000  # of our lines
_BLOCK = 1 << 18
_OFFSETS, _NUMBERS = re.compile(rb'"offset": ?"?(\d+)'), re.compile(rb" (\d+)(?=\s)")
Sieve = Callable[[bytes], bytes]  # gives the lines of a block that stay


def _keep_all(block: bytes) -> bytes:
    return block


def _without(lines: Iterable[IndexLine], form: IndexFormat) -> Sieve:
    """They are known by their WARC and offset."""
    places = {(line.filename, str(line.offset)) for line in lines}
    offsets, numbers = {offset.encode() for _, offset in places}, _NUMBERS if form.legend else _OFFSETS

    def is_gone(line: bytes) -> bool:
        return any((each.filename.rpartition("/")[2], str(each.offset)) in places for each in form.readable([line]))

    def sieve(block: bytes) -> bytes:
        gone = set(filter(is_gone, lines_matching(block, numbers, offsets)))
        return b"".join(filterfalse(gone.__contains__, BytesIO(block))) if gone else block

    return sieve


@dataclass
class MergeTarget:
    name: str  # as the records know it
    folder: Path
    index: Path | None  # None for a server
    other_indexes: list[Path]
    keys: str = ""  # the style of our keys, if it is not left to a sample of the index

    @classmethod
    def find(cls, target: str, own_name: str, folder: Path | None, index: Path | None) -> "MergeTarget":
        folder, index = (path and path.resolve() for path in (folder, index))
        if is_server(target):
            if folder is None or not folder.is_dir():
                raise InputError("OutbackCDX holds no WARCs: name an existing folder for them with --folder")
            return cls(without_login(target).rstrip("/"), folder, None, [])
        root = Path(target).resolve()
        if not root.is_dir():
            raise InputError(f"{target}: no such folder")
        if (root / "collections").is_dir() and not (root / "archive").is_dir():
            raise InputError(f"{target} holds pywb's collections; name one, such as {target}/collections/NAME")
        if (root / "archive").is_dir() and (root / "indexes").is_dir():
            # pywb reads every index in its folder, so where there is no one main index ours stands beside the others.
            found = index_files(root / "indexes")
            main = found if len(found) == 1 else [path for path in found if path.stem == "index"]
            if later_tiers(root / "indexes"):  # a collection of ours, whose first tier may be empty just now
                main = [root / "indexes" / COMPACTED]
            index = index or (
                main[0] if main else root / "indexes" / ("index.cdxj" if not found else f"{own_name}.cdxj")
            )
            return cls(str(root), folder or root / "archive", index, [p for p in found if p != index])
        found = [path for place in (root, *filter(Path.is_dir, root.iterdir())) for path in index_files(place)]
        if index is None and len(found) > 1:
            raise InputError(f"{target} has several indexes; choose with --index: {', '.join(map(str, found[:5]))}")
        index = index or (found[0] if found else root / "index.cdxj")
        return cls(str(root), folder or root, index, [path for path in found if path != index])

    @classmethod
    def on_record(cls, record: MergeRecord, own_name: str) -> "MergeTarget":
        found = cls.find(record.target, own_name, Path(record.folder), Path(record.index) if record.index else None)
        if found.index and not found.index.exists() and found.indexes_beside:  # a reindex has given it another name
            found.index = found.indexes_beside[0]
            found.other_indexes.remove(found.index)
        return replace(found, keys=record.keys)

    @property
    def indexes_beside(self) -> list[Path]:
        return [path for path in self.other_indexes if self.index and path.parent == self.index.parent]

    @contextmanager
    def locked(self, wait: bool = False) -> Iterator[None]:
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise SocialcrawlError(f"another merge into {self.name} is running") from None
            yield
        finally:
            os.close(descriptor)

    @property
    def indexes(self) -> list[Path]:
        return [path for path in (self.index, *self.other_indexes) if path and path.exists()]

    @property
    def external_index(self) -> ExternalIndex:
        return ExternalIndex([self.name] if self.index is None else list(map(str, self.indexes)))

    @property
    def format(self) -> IndexFormat:
        form = self._found_format()
        return replace(form, keys=self.keys or form.keys)

    def choose_keys(self, named: str | None, recorded: str) -> list[str]:
        """Settle `keys`: as the operator says, else as on record, else as a sample shows. Gives warnings."""
        if self.index is None:
            if named:
                raise InputError("OutbackCDX makes its own keys; leave out --keys")
            return []
        form = self._found_format()
        self.keys = named or recorded or form.keys
        if form.keys_known and form.keys != self.keys:
            return [f"{self.index} has keys in the style {form.keys}, but ours get {self.keys}; --keys changes that"]
        if not (named or recorded or form.keys_known) and (form.legend or form.keys != "surt"):
            advice = "name another with --keys, such as openwayback for OpenWayback's default"
            return [f"{self.index} does not show the style of its keys, so ours get {self.keys}; {advice}"]
        return []

    def _found_format(self) -> IndexFormat:
        assert self.index is not None
        if self.index.exists():
            return IndexFormat.of(self.index)
        form = IndexFormat.guess(b"", b"", self.index.suffix == ".cdx")
        form.header = f" CDX {' '.join(CDX11)}\n".encode() if form.legend else b""
        if self.other_indexes:  # pywb finds a revisit's original by the digest as it is spelled
            other = IndexFormat.of(self.other_indexes[0])
            form.labelled, form.keys, form.keys_known = other.labelled, other.keys, other.keys_known
        return form

    def already_indexed(self, names: Iterable[str]) -> set[str]:
        """Which of these WARCs the indexes name. It also checks that ours is sorted."""
        wanted, found = {name.encode() for name in names}, set()
        start = os.path.commonprefix(list(wanted)) or b".warc.gz"
        for path in self.indexes:
            form = IndexFormat.of(path)
            with path.open("rb") as file:
                for block in _blocks(file, form, path if path == self.index else None):
                    if start in b"".join(block):
                        found |= {form.parse(line).filename.rpartition("/")[2] for line in block if start in line}
        return {name for name in found if name.encode() in wanted}

    def names_any(self, names: list[str]) -> bool:
        assert self.index is not None
        return any(name.encode() in block for block in blocks_of_lines(self.index) for name in names)

    def add(self, lines: Iterable[IndexLine], ours: Container[str], sieve: Sieve = _keep_all) -> list[str]:
        """Gives warnings. On a server, the lines of the WARCs in `ours` may give way."""
        if self.index is None:
            return list(Outback(self.name, self.folder, ours).add(lines).warnings())
        ordered = sorted_on_disk(map(self.format.line, lines))  # in the target's form they may sort differently
        if first := next(ordered, None):
            self.add_lines(chain([first], ordered), sieve)
        return []

    def remove(self, lines: Sequence[IndexLine], new: Sequence[IndexLine] = (), ours: Container[str] = ()) -> None:
        """From every index that the target has, as a reindex may have moved them and spelt them otherwise.

        It then adds the `new` ones, as `add` does. The index that gets them is rewritten only once.
        """
        if self.index is None:
            Outback(self.name, self.folder).remove(lines)
        sieves = {path: _without(lines, IndexFormat.of(path)) for path in self.indexes} if lines else {}
        own = sieves.pop(self.index, _keep_all) if new and self.index else _keep_all
        for path, sieve in sieves.items():
            if any(sieve(block) != block for block in blocks_of_lines(path)):
                with replace(self, index=path)._rewriting() as (blocks, out):
                    out.write(IndexFormat.of(path).header)
                    out.writelines(map(sieve, blocks))
        if new:
            self.add(new, ours, own)

    def add_lines(self, lines: Iterator[bytes], sieve: Sieve = _keep_all) -> None:
        """Merge sorted lines into the index, in one step."""
        assert self.index is not None
        form, waiting = self.format, list(islice(lines, _AT_ONCE))
        with self._rewriting() as (blocks, out):
            out.write(form.header)
            for block in filter(None, map(sieve, blocks)):
                if not block.endswith(b"\n"):
                    block += form.newline.encode()
                last = block[block.rfind(b"\n", 0, -1) + 1 :]
                if waiting and waiting[0] <= last:
                    theirs = BytesIO(block).readlines()
                    while waiting and waiting[-1] <= last:
                        cut = bisect_right(theirs, waiting[-1])
                        out.writelines(sorted(theirs[:cut] + waiting))
                        theirs, waiting = theirs[cut:], list(islice(lines, _AT_ONCE))
                    cut = bisect_right(waiting, last)
                    block = b"".join(sorted(theirs + waiting[:cut]))
                    del waiting[:cut]
                out.write(block)
            out.writelines(waiting)
            out.writelines(lines)

    def remove_files(self, names: set[str], final_newline: bool) -> None:
        """Take out the lines of these WARCs."""
        assert self.index is not None
        form, start = self.format, os.path.commonprefix(list(names)).encode()
        with self._rewriting() as (blocks, out):
            out.write(form.header)
            for block in blocks:
                kept = (line for line in BytesIO(block) if start not in line or form.parse(line).filename not in names)
                out.write(b"".join(kept) if start in block else block)
            if not final_newline and out.tell():
                out.truncate(out.tell() - len(form.newline))

    def is_empty(self) -> bool:
        assert self.index is not None
        return next(read_index(self.index), None) is None

    @contextmanager
    def _rewriting(self) -> Iterator[tuple[Iterator[bytes], IO[bytes]]]:
        assert self.index is not None
        path = self.index.resolve()
        if not path.exists():
            with replacing(path) as out:
                yield iter(()), out
            return
        before = path.stat()
        with replacing(path) as out:
            yield blocks_of_lines(path, len(self.format.header)), out
            copy_access(path, Path(out.name))
            if (now := path.stat()).st_mtime_ns != before.st_mtime_ns or now.st_size != before.st_size:
                raise SocialcrawlError(f"{path} was changed by another program meanwhile; run the command again")


def _blocks(file: IO[bytes], form: IndexFormat, must_be_sorted: Path | None = None) -> Iterator[list[bytes]]:
    file.seek(len(form.header))
    last, count = b"", form.header.count(10)
    while block := file.readlines(_BLOCK):
        if must_be_sorted and (block[0] < last or block != sorted(block)):
            line = count + next(n for n, (a, b) in enumerate(zip([last, *block], block, strict=False), 1) if b < a)
            raise SocialcrawlError(f"{must_be_sorted}:{line}: the index is not sorted; mend it with LC_ALL=C sort")
        last, count = block[-1], count + len(block)
        yield block
