"""A collection's folder: its layout, its remembered settings and its lock."""

import fcntl
import json
import os
import re
import socket
import time
import tomllib
import uuid
from collections.abc import Container, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from socialcrawl.schema.journal import event_line, operator, read_journal
from socialcrawl.store import SQLITE, Store, open_store
from socialcrawl.store.lookup import refuse_live_workers
from socialcrawl.store.migrations import CURRENT
from socialcrawl.util import times
from socialcrawl.util.errors import BusyError, InputError
from socialcrawl.util.files import replacing
from socialcrawl.util.terminal import say

FORMAT = 1


class Collection:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).resolve()
        self.settings_file = self.root / "socialcrawl.toml"
        self.archive = self.root / "archive"
        self.indexes = self.root / "indexes"
        self.harvests = self.root / "harvests"
        self.records = self.root / "records"
        self.state = self.root / "state"
        self.plugins_file = self.records / "plugins.json"
        self.diagnostic_log = self.root / "logs" / "diagnostic.log"
        # pywb takes only such names, and they are safe in a WARC header.
        self.name = re.sub(r"[^A-Za-z0-9_-]+", "-", self.root.name).strip("-") or "collection"
        self._about = self.records / "collection.json"
        if self._about.is_file():  # moving the folder must not move the front page
            self.name = json.loads(self._about.read_bytes())["name"]

    @classmethod
    def existing(cls, root: Path | str) -> "Collection":
        collection = cls(root)
        if not collection.settings_file.is_file():
            raise InputError(f"{root} is not a collection: it has no socialcrawl.toml")
        return collection

    @classmethod
    def all_in(cls, root: Path) -> list["Collection"]:
        """A collection, or those of a set."""
        members = [] if (root / "socialcrawl.toml").exists() else sorted(root.glob("*/socialcrawl.toml"))
        return [cls(path.parent) for path in members] or [cls.existing(root)]

    def localised(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Settings that name our own copy of a file, wherever the folder now is."""
        copy = self.records / "areas" / Path(values.get("scope.polygon", "")).name
        return dict(values) | ({"scope.polygon": str(copy)} if copy.is_file() else {})

    def is_busy(self) -> bool:
        try:
            with (self.state / "lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def running_stream(self) -> str:
        """What the lock says of the stream that holds it, if one does."""
        holder = (self.state / "lock").read_text() if self.is_busy() else ""
        return holder if holder.startswith("`socialcrawl stream`") else ""

    def locked_unless_streaming(self, command: str) -> AbstractContextManager[None]:
        """For a command that a stream, which may run for weeks, need not keep out."""
        return nullcontext() if self.running_stream() else self.locked(command)

    def create(self) -> None:
        for folder in (self.archive, self.indexes, self.harvests, self.records, self.state):
            folder.mkdir(parents=True, exist_ok=True)
        with self.setting_up():
            self._describe()

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """Commands that share a store may start in one folder at the same moment."""
        self.state.mkdir(parents=True, exist_ok=True)
        with (self.state / "setup.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _describe(self) -> None:
        if not self._about.exists():
            about = {
                "format": FORMAT,
                "name": self.name,
                "id": uuid.uuid4().hex[:12],
                "created": times.iso(time.time()),
            }
            with replacing(self._about) as out:
                out.write(json.dumps(about, indent=2).encode() + b"\n")

    @property
    def identity(self) -> str:
        """Tells this collection from others of its name, wherever it is moved."""
        return str(json.loads(self._about.read_bytes())["id"])

    @property
    def front_url(self) -> str:
        return f"https://socialcrawl.invalid/{self.name.lower()}/"

    @property
    def events_file(self) -> Path:
        return self.records / "events.jsonl"

    def harvest_record(self, id: str) -> Path:
        """It is there once the harvest has closed."""
        return self.records / "harvests" / f"{id}.json"

    def owns(self, path: Path) -> bool:
        path = path.resolve()
        folders = (self.archive, self.indexes, self.harvests, self.records, self.state, self.diagnostic_log.parent)
        return path == self.settings_file or any(folder in path.parents for folder in folders)

    def record(self, event: str, **details: Any) -> None:
        """Note in records/ something that happens outside a harvest."""
        with self.events_file.open("a+b", buffering=0) as out:
            fcntl.flock(out, fcntl.LOCK_EX)
            size = out.seek(0, os.SEEK_END)
            torn = size and os.pread(out.fileno(), 1, size - 1) != b"\n"
            line = event_line(event, operator=operator(), **details).encode()
            out.write(b"\n" + line if torn else line)
            os.fsync(out.fileno())

    def events(self, *kinds: str) -> Iterator[dict[str, Any]]:
        return (event for event in read_journal(self.events_file) if event["event"] in kinds)

    def store(self, url: str | None = None) -> Store:
        """It is migrated if an earlier release wrote it. That needs the collection's lock, so open it before locking."""
        return open_store(self.state, url, f"socialcrawl-{self.name}"[:63], self._migrating)

    @contextmanager
    def store_if_any(self, url: str | None) -> Iterator[Store | None]:
        if url or (self.state / SQLITE).exists():
            with self.store(url) as store:
                yield store
        else:
            yield None

    @contextmanager
    def _migrating(self, store: Store) -> Iterator[None]:
        with self.setting_up():  # a second command waits here for the first one's migration
            if store.version() == CURRENT:
                yield
                return
            with self.locked("upgrade"):
                if store.shared:
                    refuse_live_workers(store)
                say(f"Upgrading the store of {self.root} to format {CURRENT.format}")
                yield

    def settings(self, without: Container[str] = ()) -> dict[str, Any]:
        """The remembered settings, by dotted key. The sections `without` are not read."""
        from socialcrawl.config import registry
        from socialcrawl.config.settings import flatten

        if not self.settings_file.exists():
            return {}
        try:
            text = self.settings_file.read_text("utf-8-sig")
            values = dict(flatten({name: part for name, part in tomllib.loads(text).items() if name not in without}))
        except ValueError as error:
            raise InputError(f"{self.settings_file}: {error}") from None
        if values.pop("format", FORMAT) != FORMAT:
            raise InputError(f"{self.root} was written by a newer socialcrawl; upgrade to open it")
        for key, value in values.items():
            try:
                values[key] = registry.schema().check(key, value)
            except ValueError as error:
                found = re.search(rf"(?m)^[^#\n]*\b{re.escape(key.rpartition('.')[2])}\W*=", text)
                line = text.count("\n", 0, found.start()) + 1 if found else 1
                raise InputError(f"{self.settings_file}:{line}: {error}") from None
        return values

    def remember(self, changes: Mapping[str, Any]) -> None:
        """Change settings, keeping the operator's comments. None restores the default."""
        import tomlkit

        text = self.settings_file.read_text("utf-8-sig") if self.settings_file.exists() else f"format = {FORMAT}\n"
        document: Any = tomlkit.parse(text)
        for key, value in changes.items():
            section, _, name = key.rpartition(".")
            if section and section not in document:
                document[section] = tomlkit.table()
            table = document[section] if section else document
            if value is None:
                table.pop(name, None)
            else:
                table[name] = value
        with replacing(self.settings_file) as out:
            out.write(tomlkit.dumps(document).encode())

    def forget_section(self, name: str) -> None:
        self.remember({name: None})

    @contextmanager
    def locked(self, command: str, shared: bool = False) -> Iterator[None]:
        """Keep other writers out, except other `shared` ones. The lock dies with its process."""
        self.state.mkdir(exist_ok=True)
        with open(self.state / "lock", "a+") as lock:
            try:
                fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.seek(0)
                raise BusyError(f"the collection {self.root} is busy: {lock.read()}") from None
            lock.truncate(0)
            lock.write(f"`socialcrawl {command}` is running as process {os.getpid()} on {socket.gethostname()}")
            lock.flush()
            yield
