"""Imports files that other tools wrote. It uses no network and no money, and twice is the same as once."""

import gzip
import shutil
import tempfile
import time
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, cast

from socialcrawl.catalog.extract import read_entry, segment_capture
from socialcrawl.catalog.intake import Intake
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import open_collection
from socialcrawl.collection.plugin_set import configured
from socialcrawl.config import registry
from socialcrawl.config.guard import PluginFault
from socialcrawl.config.plugins import Plugins
from socialcrawl.harvest import inputs, run
from socialcrawl.harvest.committer import Committer
from socialcrawl.harvest.planning import Planner
from socialcrawl.harvest.recovery import recover
from socialcrawl.plugin.importer import MAX_ENTRY
from socialcrawl.plugin.model import Page, Ref
from socialcrawl.reports.summary import Summary
from socialcrawl.schema.causes import NOT_IMPORTED
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.exchange import SEGMENT_HEADERS, Body, Exchange
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import POSTS
from socialcrawl.schema.target import CallTarget, Job, Trail
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util.diagnostics import log_to
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.files import sha256_of
from socialcrawl.util.terminal import printable

_START = 1 << 20  # bytes that a file is recognised by
_SEGMENT_BYTES = 2 << 20
_BROKEN_GZIP = (EOFError, gzip.BadGzipFile, zlib.error)
_UNREADABLE = (ValueError, *_BROKEN_GZIP)
MAX_GAPS = 1000  # of one file, in the harvest's record; all are printed


class _File(NamedTuple):
    path: Path  # as the operator wrote it
    content: Path  # a copy, if that is a pipe
    subject: str  # of its gaps; the same whenever it is imported
    importer: str


def import_files(paths: Sequence[Path], options: inputs.RunOptions, importer: str | None = None) -> Summary:
    """An import is a harvest of its own, with WARCs, a report and a record."""
    collection = Collection(options.collection)
    if collection.settings_file.exists():
        with open_collection(collection.root, options.store) as opened:
            last, plugins = latest_harvest(opened.store), inputs.plugins_as_harvested(opened, {})
        if last and not last.finished and last.kind != "import":
            raise SocialcrawlError("the collection has an unfinished harvest; finish it first")
    else:
        plugins = configured(collection, registry.default_set())
    plugins.set_up_all()
    with ExitStack() as stack:
        files = [stack.enter_context(_recognised(path, plugins, importer)) for path in paths]
        collection.create()
        log_to(collection.diagnostic_log)
        session = stack.enter_context(run.session_on(collection, plugins, options, "import"))
        with collection.setting_up():
            collection.remember({})
            inputs.note_plugins(collection, session.store, plugins, options.say)
        unread = Gap(NOT_IMPORTED, "the import was interrupted before this file's end; import it again")
        Planner(session, options.note).record_start("import", [(file.subject, unread) for file in files], None)
        recover(session)
        committer = Committer(session)
        try:
            for file in files:
                session.commit(partial(_record, file, _FileImport(committer, file).run()))
            committer.leave([])
        finally:
            committer.archive.abandon()
        return run.finished(session, options, drained=True)


def _record(file: _File, gaps: list[tuple[str, Gap]], intake: Intake) -> None:
    """The file has been read, so these are all its gaps."""
    harvest = intake.changes.edit_harvest()
    harvest.gaps = [*((subject, gap) for subject, gap in harvest.gaps if subject != file.subject), *gaps]
    harvest.scope = harvest.scope or intake.frontier.plugins.scope_digest
    if (plugin := registry.named("importer", file.importer)) and plugin.info not in harvest.plugins:
        harvest.plugins = [*harvest.plugins, plugin.info]


@contextmanager
def _recognised(path: Path, plugins: Plugins, importer: str | None) -> Iterator[_File]:
    with ExitStack() as stack:
        content, subject = path, str(path.absolute())
        try:
            with path.open("rb") as given:
                if not given.seekable():  # it is read twice
                    copy = stack.enter_context(tempfile.NamedTemporaryFile())
                    shutil.copyfileobj(given, copy)
                    copy.flush()
                    content = Path(copy.name)
                    subject = f"a pipe (sha256 {sha256_of(content)[:12]})"
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        yield _File(path, content, subject, _importer_for(path, _start_of(content), plugins, importer))


def _start_of(path: Path) -> bytes:
    start = b""
    with _opened(path) as file, suppress(*_BROKEN_GZIP):  # the import reports that when it gets there
        while len(start) < _START and (more := file.read1(_START - len(start))):
            start += more
    return start.removeprefix(BOM_UTF8)


@contextmanager
def _opened(path: Path) -> Iterator[BufferedReader | gzip.GzipFile]:
    with path.open("rb") as file:
        if file.peek(2).startswith(b"\x1f\x8b"):
            with gzip.open(file) as unpacked:
                yield unpacked
        else:
            yield file


def _importer_for(path: Path, start: bytes, plugins: Plugins, wanted: str | None) -> str:
    names = [plugin.info.name for plugin in registry.of_kinds("importer") if not plugin.problem or wanted]
    if wanted and wanted not in names:
        raise InputError(f"unknown importer {wanted}; choose from {', '.join(names)}")
    takers = (
        [wanted]
        if wanted
        else [
            name
            for name in names
            if plugins.importer(name).call_or(False, "recognises", lambda p: p.recognises(path.name, start))
        ]
    )
    if len(takers) != 1:
        trouble = f"{' and '.join(takers)} both recognise it" if takers else "no importer recognises it"
        raise InputError(f"{path}:1: {trouble}; name one with --importer ({', '.join(names)})")
    platform = plugins.importer(takers[0]).call("platform", lambda plugin: plugin.platform)
    if platform not in plugins.platforms:
        raise InputError(f"{path}: its posts are of {platform}, a platform that the collection does not use")
    return takers[0]


class _FileImport:
    def __init__(self, committer: Committer, file: _File) -> None:
        self._committer = committer
        self._session = committer.session
        self._file = file
        self._importer = self._session.plugins.importer(file.importer)
        self._platform = self._importer.call("platform", lambda plugin: plugin.platform)
        self._gaps: list[tuple[str, Gap]] = []
        self._problems = 0
        self._line = 0

    def run(self) -> list[tuple[str, Gap]]:
        """Gives what could not be read."""
        self._session.say(f"Reading {self._file.path} as {self._file.importer}")
        pending: list[tuple[bytes, Page]] = []
        size = 0
        for line, entry in self._entries():
            self._line = line
            if page := self._read(entry):
                pending.append((entry, page))
                size += len(entry)
            if size >= _SEGMENT_BYTES:
                self._store(pending)
                pending, size = [], 0
        self._store(pending)
        if self._problems > MAX_GAPS:
            self._gaps.append(
                (self._file.subject, Gap(NOT_IMPORTED, f"{self._problems - MAX_GAPS:,} more entries, as printed"))
            )
        return self._gaps

    def _entries(self) -> Iterator[tuple[int, bytes]]:
        with _opened(self._file.content) as file:
            try:
                entries = self._importer.call(
                    "entries", lambda plugin: iter(plugin.entries(cast(IO[bytes], file))), _UNREADABLE
                )
                while entry := self._importer.call("entries", lambda _: _next_entry(entries), _UNREADABLE):
                    yield entry
            except (PluginFault, *_UNREADABLE) as error:
                self._problem(f"the rest of the file was not read: {error}")

    def _read(self, entry: bytes) -> Page | None:
        try:
            if len(entry) > MAX_ENTRY:
                raise ValueError(f"the entry is longer than {MAX_ENTRY >> 20} MB")
            page = read_entry(self._session.plugins, self._file.importer, entry)
        except (ValueError, PluginFault) as error:
            self._problem(str(error))
            return None
        for problem in page.problems:
            self._problem(problem)
        return page

    def _problem(self, cause: str) -> None:
        self._session.say(f"{self._file.path}:{self._line}: {cause}")
        self._problems += 1
        if self._problems <= MAX_GAPS:
            self._gaps.append((self._file.subject, Gap(NOT_IMPORTED, cause, line=self._line)))

    def _store(self, pending: list[tuple[bytes, Page]]) -> None:
        """Only entries with a public post that is not held yet are archived."""
        keys = {PostKey(self._platform, post.id) for _, page in pending for post in page.posts}
        store = self._session.store
        held = {found.post.id for found in store.get_many(POSTS, keys) if not (found.context and found.imported)}
        new = [(entry, page) for entry, page in pending if any(p.public and p.id not in held for p in page.posts)]
        if not new:
            return
        body = Body(b"".join(entry + b"\n" for entry, _ in new))
        url = f"urn:import:{self._file.importer}:{body.digest.removeprefix('sha1:')}"
        source = Ref(self._platform, "import", printable(self._file.path.name))
        job = Job([CallTarget(source, Trail(source, "I"))], url, importer=self._file.importer)
        exchange = Exchange(url, time.time(), status=200, headers=dict(SEGMENT_HEADERS), body=body)
        self._committer.take_now(segment_capture(job, exchange, [[page for _, page in new]]))


def _next_entry(entries: Iterator[tuple[int, bytes]]) -> tuple[int, bytes] | None:
    for line, entry in islice(entries, 1):
        if b"\n" in entry:
            raise TypeError("an entry holds a line break")
        return int(line), bytes(entry)
    return None
