"""Changes the seed list that a collection keeps in its own folder."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct

from socialcrawl.collection import control
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.plugins import Plugins
from socialcrawl.maintenance.curating import current_plugins
from socialcrawl.plugin.model import Ref
from socialcrawl.seeds.cell import Cell
from socialcrawl.seeds.line import SeedReader
from socialcrawl.seeds.own_list import NAME, Line, OwnList, is_own_list
from socialcrawl.seeds.seedlist import SeedList
from socialcrawl.util.errors import InputError

Refs = Mapping[tuple[str, str], Ref | None]  # how lines were read, by their keys
_NONE: Refs = {}
MOST_SEEDS = 100_000
_MOST_LINES, _MOST_REMARKS, _MOST_PREFIXES = 1_000_000, 20_000, 5000
NAMED = 200  # in the record of one change. The next harvest's journal has all
_OF_FILES = ("seeds.columns", "seeds.metadata", "seeds.encoding", "seeds.encodings")


class ReadLine(Struct):
    place: str  # its file and line
    line: Line
    ref: Ref
    guess: str


class Reading(Struct):
    """How some files were read."""

    seeds: list[ReadLine] = []
    include: list[str] = []
    exclude: list[str] = []
    columns: list[str] = []  # that are kept
    remarks: list[str] = []  # on lines that are bad, repeated or in doubt
    problems: int = 0


def ref_of(reader: SeedReader, line: Line) -> Ref | None:
    """None if no plugin of the collection can read it any more."""
    try:
        return reader.read(line.text, reader.platforms.get(line.platform))[0]
    except ValueError:
        return None


def refs_of(plugins: Plugins, lines: Iterable[Line], known: Refs = _NONE) -> Refs:
    reader = SeedReader(plugins)
    return {line.key: known.get(line.key) or ref_of(reader, line) for line in lines}


def read_files(
    collection: Collection, files: Sequence[str], options: Mapping[str, Any], has_all_columns: bool = True
) -> Reading:
    """`options` are the settings under `seeds.` that these files are read with. Those of other files do not apply."""
    plugins = current_plugins(collection, dict.fromkeys(_OF_FILES) | dict(options))
    reading = Reading(columns=plugins.settings.seeds.metadata)

    def note(file: str, cell: Cell, ref: Ref) -> None:
        if len(reading.seeds) == MOST_SEEDS:
            raise InputError(f"{file}: more than {MOST_SEEDS:,} seeds. Give so long a list to `socialcrawl crawl`")
        platform = plugins.platforms.get(ref.platform)
        line = Line(cell.text, cell.platform or plugins.settings.seeds.platform.lower(), cell.metadata or {})
        reading.seeds.append(ReadLine(f"{file}:{cell.line}", line, ref, platform.guess(ref) if platform else ""))

    def remark(text: str) -> None:
        if len(reading.remarks) == _MOST_REMARKS:
            raise InputError(f"more than {_MOST_REMARKS:,} lines are bad or repeated; is this a seed list?")
        reading.remarks.append(text)

    erased = Withdrawals(collection).erased
    try:
        listed = SeedList(files, plugins, remark, has_all_columns, erased.has_ref, note)
    except InputError as error:
        raise InputError("\n".join([*reading.remarks[:20], str(error)])) from None
    with closing(listed):
        reading.include, reading.exclude, reading.problems = listed.include, listed.exclude, listed.problems
    if len(reading.include) + len(reading.exclude) > _MOST_PREFIXES:
        raise InputError(f"more than {_MOST_PREFIXES:,} prefixes. Give so long a list to `socialcrawl crawl`")
    return reading


def read_content(collection: Collection, name: str, content: bytes, options: Mapping[str, Any]) -> Reading:
    """Of a file that is not on disk. `name` has no slash."""
    if content.startswith(b"\x1f\x8b"):
        raise InputError(f"{name}: it is packed with gzip. Unpack it first")
    if not content.startswith(b"PK") and max(map(content.count, (b"\n", b"\r"))) > _MOST_LINES:
        raise InputError(f"{name}: more than {_MOST_LINES:,} lines. Give so long a list to `socialcrawl crawl`")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        try:
            reading = read_files(collection, [str(path)], options)
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", "")) from None
    reading.remarks = [remark.replace(f"{folder}/", "") for remark in reading.remarks]
    for seed in reading.seeds:
        seed.place = seed.place.removeprefix(f"{folder}/")
    return reading


class _Edit:
    """One change to the list, and to the settings that go with it."""

    def __init__(self, collection: Collection, known: Refs) -> None:
        self.plugins: Plugins = current_plugins(collection)
        self.list = OwnList.read(collection.own_seeds)
        refs = refs_of(self.plugins, self.list.lines, known)
        self.lines: dict[Ref | str, Line] = {refs[line.key] or line.text: line for line in self.list.lines}
        self._before = dict(self.lines)
        self.files = [file for file in self.plugins.settings.seeds.files if not is_own_list(file)]
        self.settings: dict[str, Any] = {}
        self.done: dict[str, list[str]] = {"added": [], "changed": [], "removed": []}

    def values(self) -> list[dict[str, Any]]:
        """What each seed's line was and is, so that a mistake can be undone."""
        before = {str(key): line for key, line in self._before.items() if self.lines.get(key) is not line}
        after = {str(key): line for key, line in self.lines.items() if self._before.get(key) is not line}
        names = (name for names in self.done.values() for name in names[:NAMED])
        return [{"seed": name, "old": before.get(name), "new": after.get(name)} for name in names]

    def add(self, reading: Reading) -> None:
        for seed in reading.seeds:
            if (old := self.lines.get(seed.ref)) is None:
                self.lines[seed.ref] = seed.line
                self.done["added"].append(str(seed.ref))
            elif (metadata := _updated(old.metadata, seed.line.metadata)) != old.metadata:
                self.lines[seed.ref] = Line(old.text, old.platform, metadata)
                self.done["changed"].append(str(seed.ref))
        known = set(map(str.lower, self.plugins.settings.seeds.kept_columns))
        columns = [name for name in reading.columns if name.lower() not in known]
        lists = {"scope.include": reading.include, "scope.exclude": reading.exclude, "seeds.own_metadata": columns}
        for key, more in lists.items():
            if (joined := _joined(old_values := self.plugins.values.get(key, []), more)) != old_values:
                self.settings[key] = joined

    def remove(self, names: Sequence[str]) -> None:
        by_name, reader = {str(key): key for key in self.lines}, SeedReader(self.plugins)
        for name in dict.fromkeys(names):
            key = by_name.get(name) or ref_of(reader, Line(name))
            if key is None or self.lines.pop(key, None) is None:
                elsewhere = f" If it is in {' or '.join(self.files)}, take it out there." if self.files else ""
                raise InputError(f"nothing was changed: {name!r} is not in the collection's own list.{elsewhere}")
            self.done["removed"].append(str(key))


def _updated(old: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    """A column is the same in any case."""
    spellings = {name.lower(): name for name in old}
    return old | {spellings.get(name.lower(), name): value for name, value in new.items()}


def _joined(old: Sequence[str], new: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*old, *new]))


@contextmanager
def _editing(collection: Collection, note: str, say: Callable[[str], None], known: Refs = _NONE) -> Iterator[_Edit]:
    """Lines that are `known` are not read again, which is most of the work."""
    with collection.setting_up():
        yield (edit := _Edit(collection, known))
        if len(edit.lines) > MOST_SEEDS:
            raise InputError(f"the list would have more than {MOST_SEEDS:,} seeds. Give more to `socialcrawl crawl`")
        counts = {name: len(seeds) for name, seeds in edit.done.items()}
        if not (any(counts.values()) or edit.settings):
            say("Nothing has changed: the list has them all.")
            return
        old, named = collection.settings(), {name: seeds[:NAMED] for name, seeds in edit.done.items()}
        events = [("setting", {"key": key, "old": old.get(key), "new": new}) for key, new in edit.settings.items()]
        events += [("seeds", named | {"counts": counts, "seeds": edit.values()})] if any(counts.values()) else []
        collection.event_log.append_all((kind, details | {"note": note}) for kind, details in events)
        edit.list.lines = list(edit.lines.values())
        edit.list.write(collection.own_seeds)
        # A seed belongs to the first file that has it. With the own list last, `remove` cannot end another file's.
        if edit.settings or edit.plugins.settings.seeds.files != [*edit.files, str(collection.own_seeds)]:
            collection.remember(edit.settings | {"seeds.files": [*edit.files, NAME]})
    say(f"Seeds: {', '.join(f'{count:,} {name}' for name, count in counts.items() if count) or 'none added'}.")
    if changed := [key for key in edit.settings if key.startswith("scope.")]:
        say(f"The prefixes are now in {' and '.join(changed)}.")
    if (command := control.running_command(collection)) in control.FETCHING:
        say("The running crawl takes that up." if command == "crawl" else f"The running {command} keeps its seeds.")


def add_seeds(
    collection: Collection, reading: Reading, note: str, say: Callable[[str], None], known: Refs = _NONE
) -> None:
    with _editing(collection, note, say, known) as edit:
        edit.add(reading)


def remove_seeds(
    collection: Collection, names: Sequence[str], note: str, say: Callable[[str], None], known: Refs = _NONE
) -> None:
    with _editing(collection, note, say, known) as edit:
        edit.remove(names)


def replace_seed(
    collection: Collection, name: str, line: Line, note: str, say: Callable[[str], None], known: Refs = _NONE
) -> None:
    with _editing(collection, note, say, known) as edit:
        reader, keys = SeedReader(edit.plugins), list(edit.lines)
        try:
            ref = reader.read(line.text, reader.platforms.get(line.platform))[0]
        except ValueError as error:
            raise InputError(f"{line.text!r}: {error}") from None
        if Withdrawals(collection).erased.has_ref(ref):
            raise InputError(f"{line.text!r}: what it names has been erased")
        if str(ref) != name and ref in edit.lines:
            raise InputError(f"the list has {ref} already")
        if edit.lines.get(ref) == line:
            return
        edit.remove([name])
        edit.lines = {key if key in edit.lines else ref: edit.lines.get(key, line) for key in keys}
        if str(ref) == name:
            edit.done["removed"], edit.done["changed"] = [], [name]
        else:
            edit.done["added"] = [str(ref)]


def take_over(collection: Collection, file: str, note: str, say: Callable[[str], None]) -> None:
    """The seeds of one of the collection's files go into its own list, and that file is no longer read."""
    with _editing(collection, note, say) as edit:
        if file not in edit.files:
            raise InputError(f"the collection does not read {file}")
        seeds = edit.plugins.settings.seeds
        options = {key: edit.plugins.values.get(key) for key in _OF_FILES}
        reading = read_files(collection, [file], options, has_all_columns=False)
        if reading.problems:
            raise InputError("\n".join(["nothing was changed. Mend these lines first:", *reading.remarks[:20]]))
        edit.add(reading)
        edit.list.columns = _joined(edit.list.columns, [*seeds.columns, *seeds.metadata])
        edit.files.remove(file)
        edit.settings["seeds.files"] = [*edit.files, NAME]
    say(f"{file} is no longer read.")
