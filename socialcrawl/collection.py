"""A collection's folder: its layout, its remembered settings and its lock."""

import fcntl
import os
import re
import socket
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit

from socialcrawl import registry
from socialcrawl.errors import InputError, SocialcrawlError
from socialcrawl.files import replacing
from socialcrawl.settings import flatten
from socialcrawl.store import Store, open_store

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
        # pywb takes only such names, and they are safe in a WARC header.
        self.name = re.sub(r"[^A-Za-z0-9_-]+", "-", self.root.name).strip("-") or "collection"

    @classmethod
    def existing(cls, root: Path | str) -> "Collection":
        collection = cls(root)
        if not collection.settings_file.is_file():
            raise InputError(f"{root} is not a collection: it has no socialcrawl.toml")
        return collection

    def create(self) -> None:
        for folder in (self.archive, self.indexes, self.harvests, self.records, self.state):
            folder.mkdir(parents=True, exist_ok=True)

    def store(self, url: str | None = None) -> Store:
        return open_store(self.state, url)

    def settings(self) -> dict[str, Any]:
        """The remembered settings, by dotted key."""
        if not self.settings_file.exists():
            return {}
        try:
            text = self.settings_file.read_text("utf-8-sig")
            values = dict(flatten(tomllib.loads(text)))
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

    @contextmanager
    def locked(self, command: str, shared: bool = False) -> Iterator[None]:
        """Keep other writers out, except other `shared` ones. The lock dies with its process."""
        self.state.mkdir(exist_ok=True)
        with open(self.state / "lock", "a+") as lock:
            try:
                fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
            except BlockingIOError:
                lock.seek(0)
                raise SocialcrawlError(f"the collection {self.root} is busy: {lock.read()}") from None
            lock.truncate(0)
            lock.write(f"`socialcrawl {command}` is running as process {os.getpid()} on {socket.gethostname()}")
            lock.flush()
            yield
