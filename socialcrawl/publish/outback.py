"""Our lines on an OutbackCDX server.

By default the server holds one record for a key and second: a POST replaces it and /delete drops it, whoever's it is.
It also makes the keys itself, by rules that its operator can change. So it is asked about each line first.
"""

import re
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from socialcrawl.schema.crawl_log import token
from socialcrawl.schema.entry import Location
from socialcrawl.util.batches import batched
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.warc.cdx import CDX11, IndexFormat, IndexLine
from socialcrawl.warc.cdx_server import ask_server
from socialcrawl.warc.reader import UnreadableWarc, record_field

_FORM = IndexFormat(CDX11, labelled=False)
_AT_ONCE = 1000
_THREADS = 8
_NAMED = 10


class _Slot(NamedTuple):
    key: str  # the server's
    held: list[IndexLine]  # several only from index version 4 on


@dataclass
class LeftOut:
    """The captures that `add` could not index."""

    for_theirs: list[IndexLine] = field(default_factory=list)
    for_ours: set[tuple[str, int]] = field(default_factory=set)  # by file and offset

    def warnings(self) -> Iterator[str]:
        rule = "OutbackCDX gets one line for a URL and second"
        if self.for_ours:
            yield f"{rule}: {len(self.for_ours):,} captures gave way to another of ours, as a redirect does to its page"
        if self.for_theirs:
            named = ", ".join(f"{line.time}/{line.url}" for line in self.for_theirs[:_NAMED])
            yield f"{rule}: it already had one for {len(self.for_theirs):,} captures, which were left out, such as {named}"


class Outback:
    def __init__(self, url: str, folder: Path, ours: Container[str] = ()) -> None:
        """`folder` holds the WARCs. `add` may replace the lines of those named in `ours`, and no others."""
        self._url, self._folder, self._ours = url, folder, ours

    def check(self) -> None:
        """Raises unless OutbackCDX answers at this very address. It changes nothing."""
        self._slot(IndexLine(url="http://socialcrawl.invalid/", time="20000101000000"))

    def add(self, lines: Iterable[IndexLine]) -> LeftOut:
        """Index each line, unless its key and second hold a line of the library's or a better one of ours."""
        left_out = LeftOut()
        for batch in batched(lines, _AT_ONCE):
            if self._slot(batch[0]) is None:  # only a collection that exists tells its keys
                self._post("", "Added", [])
            rivals: dict[tuple[str, str], tuple[list[IndexLine], list[IndexLine]]] = {}
            for line, slot in zip(batch, self._slots(batch), strict=True):
                key, held = slot or (line.key, [])
                rivals.setdefault((key, line.time), ([], held))[0].append(line)
            new, replaced = [], []
            for group, held in rivals.values():
                best = group[0] if len(group) == 1 else max(group, key=lambda line: (self._worth(line), _place(line)))
                others = [line for line in held if _place(line) != _place(best)]
                ours = [line for line in others if _place(line)[0] in self._ours]
                beaten = [line for line in ours if self._displaces(best, line)]
                if len(others) < len(held):  # it is there already
                    replaced += beaten
                elif len(beaten) == len(others):
                    new.append(best)
                    replaced += beaten
                elif len(ours) < len(others):
                    left_out.for_theirs.append(best)
                else:
                    left_out.for_ours.add(_place(best))
                left_out.for_ours |= {*map(_place, (*group, *beaten))} - {_place(best)}
            if new:
                self._post("", "Added", new)
            self.remove(replaced)  # from index version 4 on, a POST leaves them standing
        return left_out

    def remove(self, lines: Iterable[IndexLine]) -> None:
        """Delete each line that the server holds with that file and offset."""
        for batch in batched(lines, _AT_ONCE):
            if not (standing := self._standing(batch)):
                continue
            self._post("/delete", "Deleted", standing)
            if left := self._standing(standing):  # its answer counts the lines that it read, not those that it found
                raise SocialcrawlError(f"{self._url} still holds {left[0].time}/{left[0].url} after deleting it")

    def _standing(self, lines: list[IndexLine]) -> list[IndexLine]:
        return [
            replace(line, filename=held.filename)
            for line, slot in zip(lines, self._slots(lines), strict=True)
            for held in (slot.held if slot else ())
            if _place(held) == _place(line)
        ]

    def _displaces(self, new: IndexLine, old: IndexLine) -> bool:
        """Of equals, the later record wins, being nearer the end of a chain of redirects. So does a new line for a URL."""
        gain = self._worth(new) - self._worth(old)
        return gain > 0 or (gain == 0 and (token(new.url) == token(old.url) or _place(new) > _place(old)))

    def _worth(self, line: IndexLine) -> int:
        """A whole 2xx, then a revisit of one, then one that was cut short, then the rest. A view has no status."""
        if str(line.status)[:1] not in ("2", "0", ""):
            return 0
        if line.is_revisit:
            return 2
        with suppress(UnreadableWarc):
            if record_field(self._folder, Location(*_place(line)), "WARC-Truncated"):
                return 1
        return 3

    def _slots(self, lines: list[IndexLine]) -> list[_Slot | None]:
        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(self._slot, lines))

    def _slot(self, line: IndexLine) -> _Slot | None:
        """What the server holds for this line's key and second. None if the collection does not exist."""
        # Without the last two, a final * would be a wildcard, and the server might hide a record that we would replace.
        query = f"url={quote(token(line.url), safe='')}&from={line.time}&to={line.time}"
        answer = ask_server(f"{self._url}?{query}&matchType=exact&omitSelfRedirects=false", timeout=60)
        if answer.status == 404 and re.fullmatch(rb"Collection \S+ does not exist\s*", answer.body):
            return None
        if answer.status == 200 and (key := answer.headers.get("outbackcdx-urlkey")):
            with suppress(ValueError):  # it reports a failure halfway in a last line of prose
                held = map(_FORM.parse, answer.body.splitlines())
                return _Slot(key, [found for found in held if found.time == line.time])
        raise SocialcrawlError(f"{self._url} does not answer as OutbackCDX does: HTTP {answer.status} for {line.url}")

    def _post(self, path: str, verb: str, lines: list[IndexLine]) -> None:
        # It keeps only ASCII, and would read a request method out of a key.
        body = b"".join(_FORM.line(replace(line, url=token(line.url), key="-")) for line in lines)
        count = len(lines)
        said = ask_server(self._url + path, body, timeout=600).body.strip().decode(errors="replace")
        if said != f"{verb} {count} records":
            raise SocialcrawlError(f"{self._url}{path} was sent {count:,} lines, but answered {redacted(said)[:100]!r}")


def _place(line: IndexLine) -> tuple[str, int]:
    """Which record it names. A library that indexes our WARCs itself may put a path before their names."""
    return line.filename.rpartition("/")[2], int(line.offset) if str(line.offset).isdigit() else -1
