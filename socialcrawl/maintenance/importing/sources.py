"""Works out what each argument is, and which importer reads it. Nothing is written, so a mistake leaves no trace."""

import re
import shutil
import tempfile
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path
from typing import IO, cast

from socialcrawl.config import registry
from socialcrawl.config.guard import Guarded
from socialcrawl.config.plugins import Plugins
from socialcrawl.maintenance.importing.folders import Directory, OpenFolder, Subfolder, checked, is_package, package
from socialcrawl.maintenance.importing.unread_forms import advice_on_file, advice_on_members
from socialcrawl.plugin.importer import FolderImporter
from socialcrawl.util.errors import InputError
from socialcrawl.util.files import sha256_of

_START = 1 << 20  # bytes that a file is recognised by
_OF_ANOTHER = re.compile(r"(?i)\.(?:jsonl|ndjson|zip|tar|tgz)(?:\.gz)?$")


class Unrecognised(InputError):
    pass


@dataclass
class ImportOptions:
    importer: str = ""
    public: bool = False  # the donor says that the account was public
    also: frozenset[str] = frozenset()


@dataclass
class Source:
    """A file, or a folder that one importer reads as a whole."""

    path: Path  # as the operator wrote it
    subject: str  # of its gaps; the same whenever it is imported
    importer: str  # empty for what is left of a folder that was searched
    content: Path | None = None  # a copy, if `path` is a pipe
    folder: OpenFolder | None = None
    member: str = ""  # of `folder`, if only that is meant
    unrecognised: list[str] = field(default_factory=list)  # those of its files
    others: list[str] = field(default_factory=list)  # what lies in it, and may have to be imported by itself
    _raw: IO[bytes] | None = field(default=None, init=False)

    def open(self) -> IO[bytes]:
        if self.folder:
            return self.folder.open(self.member)
        assert self.content is not None
        self._raw = self.content.open("rb")
        return checked(self._raw)

    @property
    def share_read(self) -> float | None:
        if self.content and self._raw and not self._raw.closed:
            return self._raw.tell() / max(1, self.content.stat().st_size)
        return None

    @property
    def shortfall(self) -> str:
        """It names no file: a name may tell of a private message."""
        count = len(self.unrecognised)
        parts = f"{count:,} files in it are not recognised; --dry-run lists them", self.advice
        return "; ".join(filter(None, parts)) if count else ""

    @property
    def advice(self) -> str:
        return "" if isinstance(self.folder, Directory) else advice_on_members(self.unrecognised)

    def start(self) -> bytes:
        start = b""
        with suppress(ValueError), self.open() as file:  # the import reports damage when it gets there
            while len(start) < _START and (more := file.read1(_START - len(start))):  # type: ignore[attr-defined]
                start += more
        return start.removeprefix(BOM_UTF8)


class Recogniser:
    def __init__(self, plugins: Plugins, options: ImportOptions, stack: ExitStack) -> None:
        self._plugins, self._options, self._stack = plugins, options, stack
        wanted = options.importer
        self._names = [plugin.info.name for plugin in registry.of_kinds("importer") if not plugin.problem or wanted]
        if wanted and wanted not in self._names:
            raise InputError(f"unknown importer {wanted}; choose from {', '.join(self._names)}")
        self._candidates = [wanted] if wanted else self._names

    def sources(self, paths: Sequence[Path]) -> list[Source]:
        found = list({source.subject: source for path in paths for source in self._sources_of(path)}.values())
        known: set[str] = set()
        for source in found:
            if source.importer:
                known.update(self._check(source))
        for name in self._options.also - known:
            choice = f"choose from {', '.join(sorted(known))}" if known else "nothing in these files is held back"
            raise InputError(f"--also {name}: {choice}")
        return found

    def _of_folders(self, name: str) -> Guarded[FolderImporter] | None:
        importer = self._plugins.importer(name)
        is_one = importer.call("name", lambda plugin: isinstance(plugin, FolderImporter))
        return cast(Guarded[FolderImporter], importer) if is_one else None

    def _check(self, source: Source) -> list[str]:
        """Gives the names of what its importer holds back."""
        platform = self._plugins.importer(source.importer).call("platform", lambda plugin: plugin.platform)
        if platform not in self._plugins.platforms:
            raise InputError(f"{source.path}: {unused_platform(platform)}")
        if not (importer := self._of_folders(source.importer)):
            return []
        if importer.call("needs_public", lambda plugin: plugin.needs_public) and not self._options.public:
            raise InputError(
                f"{source.path}: it does not say whether the account was public. Ask the donor, and add --public if it was"
            )
        return importer.call("holds_back", lambda plugin: list(plugin.holds_back))

    def _sources_of(self, path: Path) -> Iterator[Source]:
        if path.is_dir():
            yield from self._in_folder(Source(path, str(path.resolve()), "", folder=Directory(path)))
            return
        source = self._file(path)
        assert source.content is not None
        start = source.start()
        if (advice := advice_on_file(path, start)) and not self._takers(path.name, start):
            raise Unrecognised(f"{path}: {advice}")
        if folder := package(path, source.content, start, self._stack):
            yield from self._in_folder(Source(path, source.subject, "", folder=folder))
            return
        source.importer = self._options.importer or self._one_of(path, self._takers(path.name, start), ":1")
        yield self._with_its_folder(source, start)

    def _file(self, path: Path) -> Source:
        try:
            with path.open("rb") as given:
                if given.seekable():
                    return Source(path, str(path.absolute()), "", path)
                # A pipe cannot be read twice.
                copy = self._stack.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
                shutil.copyfileobj(given, copy)
                copy.flush()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        return Source(path, f"a pipe (sha256 {sha256_of(Path(copy.name))[:12]})", "", Path(copy.name))

    def _needs_its_folder(self, importer: str, name: str, start: bytes) -> bool:
        plugin = self._of_folders(importer)
        return bool(plugin and plugin.call("stands_for_folder", lambda each: each.stands_for_folder(name, start)))

    def _with_its_folder(self, source: Source, start: bytes) -> Source:
        if not self._needs_its_folder(source.importer, source.path.name, start):
            return source
        parent = source.path.resolve().parent
        return Source(parent, str(parent), source.importer, folder=Directory(parent, source.path.resolve().name))

    def _takers(self, name: str, start: bytes) -> list[str]:
        importers = map(self._plugins.importer, self._candidates)
        return [
            each.name for each in importers if each.call_or(False, "recognises", lambda p: p.recognises(name, start))
        ]

    def _one_of(self, path: Path, takers: list[str], line: str = "") -> str:
        if len(takers) == 1:
            return takers[0]
        if self._options.importer:
            raise Unrecognised(f"{path}: {self._options.importer} recognises nothing in it")
        trouble = f"{' and '.join(takers)} both recognise it" if takers else "no importer recognises it"
        error = InputError if takers else Unrecognised
        raise error(f"{path}{line}: {trouble}; name one with --importer ({', '.join(self._names)})")

    def _folder_importer(self, path: Path, folder: OpenFolder) -> str:
        importers = filter(None, map(self._of_folders, self._candidates))
        takers = [
            each.name
            for each in importers
            if each.call_or(False, "recognises_folder", lambda plugin: plugin.recognises_folder(folder))
        ]
        return self._one_of(path, takers) if takers else ""

    def _in_folder(self, whole: Source) -> list[Source]:
        """One that no importer knows as a whole is searched for folders and files that one does."""
        folder = whole.folder
        assert folder is not None
        if importer := self._folder_importer(whole.path, folder):
            return [self._noting_others(replace(whole, importer=importer))]
        found: list[Source] = []
        is_taken: dict[str, bool] = {}

        def taken(parent: str) -> bool:
            if parent not in is_taken:
                below, path = Subfolder(folder, f"{parent}/"), whole.path / parent
                importer = self._folder_importer(path, below)
                if importer:
                    found.append(self._noting_others(Source(path, f"{whole.subject}/{parent}", importer, folder=below)))
                is_taken[parent] = bool(importer)
            return is_taken[parent]

        for name in folder.find("**/*"):
            if not any(map(taken, accumulate(name.split("/")[:-1], "{}/{}".format))):
                found += self._member(whole, name)
        if not found and whole.advice:
            raise Unrecognised(f"{whole.path}: {whole.advice}")
        if not found:
            self._one_of(whole.path, [])
        return [*found, whole]

    def _noting_others(self, source: Source) -> Source:
        """What may be for another importer, in a folder that one knows. Its files may be private, so they go by name."""
        folder = source.folder
        assert folder is not None
        names = folder.find("**/*")
        source.others = list(filter(_OF_ANOTHER.search, names))
        for parent in sorted({name.rpartition("/")[0] for name in names} - {""}):
            importer = self._folder_importer(source.path / parent, Subfolder(folder, f"{parent}/"))
            if importer not in ("", source.importer) and not any(
                parent.startswith(f"{each}/") for each in source.others
            ):
                source.others.append(parent)
        return source

    def _member(self, whole: Source, name: str) -> list[Source]:
        source = Source(whole.path / name, f"{whole.subject}/{name}", "", folder=whole.folder, member=name)
        start = source.start()
        if isinstance(whole.folder, Directory) and is_package(start):
            with suppress(Unrecognised):
                return list(self._sources_of(source.path.resolve()))
        takers = self._takers(source.path.name, start)
        if takers := [each for each in takers if not self._needs_its_folder(each, source.path.name, start)]:
            return [replace(source, importer=self._one_of(source.path, takers, ":1"))]
        whole.unrecognised.append(name)
        return []


def unused_platform(platform: str) -> str:
    return (
        f"its posts are of {platform}, a platform that the collection does not use;"
        f" `socialcrawl plugins COLLECTION --add {platform}` changes that"
    )
