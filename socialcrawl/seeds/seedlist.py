"""All the seeds of a command's files, each once, with every problem found on the way."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import msgspec

from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin.model import Ref
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.tables import Seed
from socialcrawl.schema.target import WEB
from socialcrawl.seeds.cell import Cell
from socialcrawl.seeds.decoding import codec_name
from socialcrawl.seeds.line import SeedReader
from socialcrawl.seeds.own_list import is_own_list
from socialcrawl.seeds.repeats import Repeats, place
from socialcrawl.seeds.sources import cells
from socialcrawl.seeds.table import TableReader
from socialcrawl.util import urls
from socialcrawl.util.errors import InputError

MAX_GAPS = 1000  # bad lines named in a harvest's record; all are printed
_FILE = 1 << 40
NO_EXCLUSION = (
    "an exclusion keeps out pages and files, and no account's posts. Remove the seed, or withdraw the account"
)
ERASED = "what it names has been erased, and is not harvested"


class SeedList:
    """The seeds wait in a temporary file, since a list can have millions."""

    def __init__(
        self,
        files: Iterable[str],
        plugins: Plugins,
        say: Callable[[str], None],
        complete: bool = True,
        erased: Callable[[Ref], bool] = lambda _: False,
        note: Callable[[str, Cell, Ref], None] | None = None,
    ) -> None:
        """`note` is told of each seed, with its file and its cell."""
        self._note = note
        self._is_erased = erased
        self.counts: Counter[str] = Counter()  # by platform
        self.include: list[str] = []
        self.exclude: list[str] = []
        self.gaps: list[tuple[str, Gap]] = []
        self.complete = complete  # every file that the collection has seeds from was read
        self.problems = self.duplicates = 0
        self._say = say
        self._plain_sites = plugins.profile_urls
        self._reader = SeedReader(plugins)
        self._lines: dict[int, int] = {}  # a seed's hash: its line, plus _FILE times its file's number
        self._files: list[str] = []  # a workbook's sheets count as files
        self._repeats: dict[int, Repeats] = {}  # by the seed's hash
        self._other_links: dict[int, dict[str, None]] = {}  # and so are these
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self.plain: Counter[str] = Counter()  # accounts on sites that have no extractor
        tables = TableReader(self._reader.platforms, plugins.profile_urls, plugins.settings.seeds)
        for file in files:
            codec = codec_name(plugins.settings.seeds.encoding_of(os.path.abspath(file)))
            before = len(self._lines) + self.duplicates + len(self.include) + len(self.exclude)
            for cell in cells(file, tables, codec):
                self._add(file, cell)
            if before == len(self._lines) + self.duplicates + len(self.include) + len(self.exclude) and not is_own_list(
                file
            ):
                raise InputError(f"{file}: no usable seed")
        self._say_repeats()
        if self._lines and complete:  # a named column may be in the file that is gone
            tables.check_names()

    def _add(self, file: str, cell: Cell) -> None:
        file = f"{file}[{cell.sheet}]" if cell.sheet else file
        if cell.warning:
            self._say(_located(file, cell, cell.warning))
            return
        try:
            if cell.problem:
                raise ValueError(cell.problem)
            if cell.text[0] in "+-":
                self._add_prefix(cell.text)
                return
            ref, link = self._reader.read(cell.text, self._reader.platforms.get(cell.platform))
        except ValueError as error:
            self.problems += 1
            self._say(_located(file, cell, str(error)))
            if len(self.gaps) < MAX_GAPS:
                self.gaps.append((file, Gap("bad seed", _with_text(cell, str(error)), line=cell.line)))
            return
        if self._is_erased(ref):
            self._say(
                f"{file}:{cell.line}: {ERASED}. Remove the line, or name by its id an account that has taken over the handle"
            )
            return
        key = hash(str(ref))
        if key in self._lines:
            self.duplicates += 1
            if link and ref.platform != WEB:
                self._other_links.setdefault(key, {})[link] = None
            if repeats := self._repeats.get(key):
                repeats.add(file, cell.line)
            else:
                self._repeats[key] = Repeats(file, Cell(cell.line, cell.text))
            return
        if not self._files or self._files[-1] != file:
            self._files.append(file)
        self._lines[key] = cell.line + _FILE * (len(self._files) - 1)
        self.counts[ref.platform] += 1
        if self._note:
            self._note(file, cell, ref)
        if ref.platform == WEB and (site := _site_name(ref.value)) in self._plain_sites:
            self.plain[site] += 1
        self._spool.write(msgspec.json.encode(Seed(ref, file, cell.line, link, cell.metadata or {})) + b"\n")

    def _say_repeats(self) -> None:
        for key, repeats in self._repeats.items():
            number, line = divmod(self._lines[key], _FILE)
            first = place(self._files[number], line, repeats.file)
            self._say(_located(repeats.file, repeats.cell, f"the same seed as line {first}{repeats.others()}"))
        self._repeats.clear()

    def _add_prefix(self, text: str) -> None:
        prefix = text[1:].strip()
        if text[0] == "-" and prefix.startswith("@"):
            raise ValueError(f"write {prefix} to harvest it. If the dash is no bullet: {NO_EXCLUSION}")
        if text.startswith("- "):
            raise ValueError(f"a bullet or an exclusion? Write {prefix} to harvest it, or -{prefix} to exclude it")
        if not prefix or " " in prefix or not any(map(str.isalpha, prefix)) or urls.surt_prefix(prefix) is None:
            raise ValueError("after + or - comes a SURT prefix, a host or a URL")
        (self.include if text[0] == "+" else self.exclude).append(prefix)

    def account(self) -> str:
        """What was read, in brief."""
        parts = [
            f"{len(self):,} seeds ({', '.join(f'{n:,} {name}' for name, n in self.counts.most_common()) or 'none'})"
        ]
        others = {
            "scope prefixes": len(self.include) + len(self.exclude),
            "duplicates": self.duplicates,
            "bad lines": self.problems,
        }
        line = ", ".join([*parts, *(f"{n:,} {what}" for what, n in others.items() if n)])
        sites = ", ".join(f"{n:,} {site}" for site, n in self.plain.most_common())
        return f"{line}\nOn platforms with no extractor, crawled as plain pages: {sites}" if sites else line

    def __len__(self) -> int:
        return len(self._lines)

    def __contains__(self, ref: Ref) -> bool:
        return hash(str(ref)) in self._lines

    def __iter__(self) -> Iterator[Seed]:
        self._spool.seek(0)
        for seed in map(msgspec.json.Decoder(Seed).decode, self._spool):
            if self._other_links and (links := self._other_links.get(hash(str(seed.ref)))):
                seed.other_links = [link for link in links if link != seed.link]
            yield seed

    def close(self) -> None:
        self._spool.close()


def _located(file: str, cell: Cell, message: str) -> str:
    return f"{file}:{cell.line}: {_with_text(cell, message)}"


def _with_text(cell: Cell, message: str) -> str:
    return f"{cell.text[:200]!r}: {message}" if cell.text else message


def _site_name(url: str) -> str:
    labels = urls.host(url).split(".")
    return labels[-2] if len(labels) > 1 else ""
