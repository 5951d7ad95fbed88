"""Moves index lines out of the collection's own replay, and back.

A line is written to its new place before it is taken from the old, so a kill is mended by doing it again.
"""

import hashlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from socialcrawl.catalog.gate import Gate, Withdrawn
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.publish.belongings import key_starts_under
from socialcrawl.publish.deleted_views import DeletedViews
from socialcrawl.publish.whole_copies import make_whole
from socialcrawl.schema.tables import FILES
from socialcrawl.util import urls
from socialcrawl.util.files import blocks_of_lines, replacing
from socialcrawl.warc import index, own_index
from socialcrawl.warc.cdx import IndexLine, index_files
from socialcrawl.warc.own_index import parse

_OWN_VIEWS = "own-views.sha256"


@dataclass
class Sifted:
    problems: list[str] = field(default_factory=list)
    unindexed: set[str] = field(default_factory=set)  # WARCs that show what is withdrawn, and have no such line here
    twins: dict[str, str] = field(default_factory=dict)  # URLs that stay, each with a withdrawn one of equal content


def _lines(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines(keepends=True) if path.exists() else []


def key_starts(withdrawals: Withdrawals) -> list[str]:
    """How the index keys begin of the URLs that are withdrawn."""
    under = (start for prefix in withdrawals.prefixes for start in key_starts_under(prefix))
    return [*(f"{urls.index_key(url)} " for url in withdrawals.urls), *under]


def is_withdrawn_by_url(gate: Gate, line: IndexLine) -> bool:
    return (gate.is_web(line) or gate.withdrawals.hides_url(line.url)) and gate.is_withdrawn(line)


def judge(
    gate: Gate, paths: list[Path], twins: dict[str, str], new: Container[Path] = (), deleted: Collection[str] = ()
) -> dict[Path, set[bytes]]:
    """The lines to withhold, by their file. Each line of those that are `new` is looked at.

    `deleted` has the digests of views that go under no order.
    """
    found, starts = defaultdict(set), ["urn:", *key_starts(gate.withdrawals)]
    for path in paths:  # pages first, as their revisits follow them
        found[path] = {line for line in own_index.starting([path], starts) if is_withdrawn_by_url(gate, parse(line))}
        gate.note(map(parse, found[path]))
    digests = {*gate.digests, *gate.originals, *deleted}
    for path in paths:
        for line in _lines(path) if path in new else own_index.lines_with(path, digests, gate.whole_files):
            each = parse(line)
            if gate.withholds(each) or each.digest in deleted:
                found[path].add(line)
            is_twin = each.digest in gate.originals and gate.is_web(each) and str(each.status).startswith("2")
            if is_twin and not gate.is_withdrawn(each):
                twins[each.url] = gate.originals[each.digest].url
    return found


def _remove(path: Path, lines: set[bytes]) -> None:
    ordered = sorted(lines)
    with replacing(path) as out:
        for block in blocks_of_lines(path):
            first, last = block[: block.find(b"\n")], block[block.rfind(b"\n", 0, -1) + 1 :]
            if (place := bisect_left(ordered, first)) < len(ordered) and ordered[place] <= last:
                block = b"".join(line for line in block.splitlines(keepends=True) if line not in lines)
            out.write(block)


class Sifter:
    def __init__(self, opened: OpenCollection, withdrawn: Withdrawn, deleted: DeletedViews, everything: bool) -> None:
        """Unless it is to judge `everything`, it judges only the lines of the WARCs that were closed since last time."""
        self._opened = opened
        self._collection = collection = opened.collection
        self._deleted, self._everything = deleted, everything
        self._new = index_files(collection.unjudged)
        self._shown = index_files(collection.indexes) if everything else []
        self._withheld_file = collection.withheld / index.COMPACTED
        self._before = set(_lines(self._withheld_file))
        self._gate = Gate(opened, withdrawn, None if everything else [index.warc_name(path) for path in self._new])
        self._result = Sifted()

    def sift(self) -> Sifted:
        gate, expected = self._gate, dict(self._gate.digests)
        before = map(parse, self._before)
        gate.note(line for line in before if not self._everything or is_withdrawn_by_url(gate, line))
        by_file = judge(gate, [*self._shown, *self._new], self._result.twins, self._new, self._deleted.digests)
        withheld = {line for lines in by_file.values() for line in lines}
        withheld |= {line for line in self._before if not self._everything or self._stays(parse(line))}
        found = list(map(parse, withheld))
        if self._everything:
            self._deleted.withdrawn = self._deleted.digests & {line.digest for line in found if gate.withholds(line)}
            self._deleted.save(self._collection)
        self._result.problems += make_whole(self._opened, filter(gate.is_bereft, found), gate.originals)
        lacking = {expected[digest] for digest in expected.keys() - {line.digest for line in found}}
        self._result.unindexed = {file.name for file in self._opened.store.get_many(FILES, lacking) if file.sha256}
        self._move(by_file, withheld)
        return self._result

    def _stays(self, withheld: IndexLine) -> bool:
        return withheld.digest in self._deleted.digests or self._gate.withholds(withheld)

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


def sift(opened: OpenCollection, everything: bool, wait: bool = True, deleted: DeletedViews | None = None) -> Sifted:
    """It may `wait` for the catalog."""
    withdrawn, note = Withdrawn(opened, wait=wait), opened.collection.withheld / _OWN_VIEWS
    # Once another post takes up a hashtag, say, its views are no longer the subject's.
    own = hashlib.sha256(repr([sorted(map(str, each)) for each in withdrawn.own]).encode()).hexdigest()
    has_changed = note.read_text() != own if note.exists() else any(withdrawn.own)
    deleted = deleted or DeletedViews.read(opened.collection)
    result = Sifter(opened, withdrawn, deleted, everything or has_changed or not deleted.is_sifted).sift()
    deleted.is_sifted = True
    deleted.save(opened.collection)
    if index_files(opened.collection.unjudged):  # the revisits that it has made whole
        Sifter(opened, withdrawn, deleted, everything=False).sift()
    if has_changed:
        with replacing(note) as out:
            out.write(own.encode())
    return result
