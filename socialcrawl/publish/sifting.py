"""Moves index lines out of the collection's own replay, and back.

A line is written to its new place before it is taken from the old, so a kill is mended by doing it again.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from socialcrawl.catalog.gate import Gate
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.publish.whole_copies import make_whole
from socialcrawl.schema.tables import FILES
from socialcrawl.util import urls
from socialcrawl.util.files import replacing
from socialcrawl.warc import index, own_index
from socialcrawl.warc.cdx import index_files
from socialcrawl.warc.own_index import parse

_BLOCK = 1 << 18
_DIGESTS = re.compile(rb'"digest": "([^"]+)"')
_FILES = re.compile(rb'"filename": "([^"]+)"')


@dataclass
class Sifted:
    problems: list[str] = field(default_factory=list)
    unindexed: set[str] = field(default_factory=set)  # WARCs that show what is withdrawn, and have no such line here
    twins: dict[str, str] = field(default_factory=dict)  # URLs that stay, each with a withdrawn one of equal content


def _lines(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines(keepends=True) if path.exists() else []


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(_BLOCK) + file.readline():
            yield block


def _suspects(path: Path, gate: Gate) -> Iterator[bytes]:
    """The lines that lie near one that the gate knows by its digest or its WARC."""
    digests = {digest.encode() for digest in (*gate.digests, *gate.originals)}
    files = {name.encode() for name in gate.whole_files}
    is_few = all("-metadata-" in name for name in gate.whole_files)
    for block in _blocks(path) if digests or files else ():
        has_file = b"metadata://" in block if is_few else not files.isdisjoint(_FILES.findall(block))
        if has_file or not digests.isdisjoint(_DIGESTS.findall(block)):
            yield from block.splitlines(keepends=True)


def _remove(path: Path, lines: set[bytes]) -> None:
    ordered = sorted(lines)
    with replacing(path) as out:
        for block in _blocks(path):
            first, last = block[: block.find(b"\n")], block[block.rfind(b"\n", 0, -1) + 1 :]
            if (place := bisect_left(ordered, first)) < len(ordered) and ordered[place] <= last:
                block = b"".join(line for line in block.splitlines(keepends=True) if line not in lines)
            out.write(block)


class Sifter:
    def __init__(self, opened: OpenCollection, everything: bool) -> None:
        """Unless it is to judge `everything`, it judges only the lines of the WARCs that were closed since last time."""
        self._opened = opened
        self._collection = collection = opened.collection
        self._everything = everything
        self._new = index_files(collection.unjudged)
        self._shown = index_files(collection.indexes) if everything else []
        self._withheld_file = collection.withheld / index.COMPACTED
        self._before = set(_lines(self._withheld_file))
        self._gate = Gate(opened, None if everything else [index.warc_name(path) for path in self._new])
        self._result = Sifted()

    def sift(self) -> Sifted:
        gate, expected = self._gate, dict(self._gate.digests)
        by_file = self._judge()
        withheld = {line for lines in by_file.values() for line in lines}
        withheld |= {line for line in self._before if not self._everything or gate.withholds(parse(line))}
        found = list(map(parse, withheld))
        self._result.problems += make_whole(self._opened, filter(gate.is_bereft, found), gate.originals)
        lacking = {expected[digest] for digest in expected.keys() - {line.digest for line in found}}
        self._result.unindexed = {file.name for file in self._opened.store.get_many(FILES, lacking) if file.sha256}
        self._move(by_file, withheld)
        return self._result

    def _judge(self) -> dict[Path, set[bytes]]:
        """The lines to withhold, by the file that they are in. Pages come first, as their revisits follow them."""
        gate, found = self._gate, defaultdict(set)
        keys = [urls.index_key(url) for url in self._opened.withdrawals.urls]
        for path in (*self._shown, *self._new):
            named = own_index.starting([path], ["urn:", *(f"{key} " for key in keys)])
            found[path] = {line for line in named if gate.is_web(each := parse(line)) and gate.is_withdrawn(each)}
            gate.note(map(parse, found[path]))
        before = map(parse, self._before)
        gate.note(line for line in before if not self._everything or (gate.is_web(line) and gate.is_withdrawn(line)))
        for path in (*self._shown, *self._new):
            for line in _lines(path) if path in self._new else _suspects(path, gate):
                each = parse(line)
                if gate.withholds(each):
                    found[path].add(line)
                is_twin = each.digest in gate.originals and gate.is_web(each) and str(each.status).startswith("2")
                if is_twin and not gate.is_withdrawn(each):
                    self._result.twins[each.url] = gate.originals[each.digest].url
        return found

    def _save(self, lines: set[bytes]) -> None:
        with replacing(self._withheld_file) as out:
            out.writelines(sorted(lines))

    def _show(self, warc: str, lines: Iterable[bytes]) -> None:
        indexes = self._collection.indexes
        index.publish(indexes, warc, [*_lines(indexes / index.index_name(warc)), *lines])

    def _move(self, by_file: dict[Path, set[bytes]], withheld: set[bytes]) -> None:
        self._save(self._before | withheld)
        for path in self._shown:
            if by_file[path]:
                _remove(path, by_file[path])
        released = defaultdict(list)
        for line in self._before - withheld:
            released[parse(line).filename].append(line)
        for warc, lines in released.items():
            self._show(warc, lines)
        if released:
            self._save(withheld)
        for path in self._new:
            self._show(index.warc_name(path), (line for line in _lines(path) if line not in withheld))
            path.unlink()
        if not self._opened.store.shared:
            index.compact(self._collection.indexes, {*released, *map(index.warc_name, self._new)})


def sift(opened: OpenCollection, everything: bool) -> Sifted:
    result = Sifter(opened, everything).sift()
    if index_files(opened.collection.unjudged):  # the revisits that it has made whole
        Sifter(opened, everything=False).sift()
    return result
