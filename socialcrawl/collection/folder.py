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
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from socialcrawl.collection.custody import Custody
from socialcrawl.seeds import own_list
from socialcrawl.store import SQLITE, Store, open_read_only, open_store
from socialcrawl.store.event_log import EventLog
from socialcrawl.store.freshness import harvests_in, unknown_to, why_unfit
from socialcrawl.store.inventory import Inventory, content, unreadable
from socialcrawl.store.lookup import refuse_live_workers
from socialcrawl.store.migrations import CURRENT
from socialcrawl.util import times
from socialcrawl.util.errors import BusyError, InputError, SocialcrawlError
from socialcrawl.util.files import is_writable, replacing
from socialcrawl.util.logins import without_login
from socialcrawl.util.terminal import say

if TYPE_CHECKING:
    from socialcrawl.config.settings import About

FORMAT = 1
JOINED = "joined"
HALF_ERASED = "`socialcrawl erase` was cut off. Give it again, or `run-due` finishes it"


def read_settings(path: Path) -> tuple[str, dict[str, Any]]:
    """The text of a socialcrawl.toml, and its sections, unchecked."""
    try:
        text = path.read_text("utf-8-sig")
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    format = document.pop("format", FORMAT)
    if type(format) is not int or format < 1:
        raise InputError(f"{path}: format must be a whole number without quotes, as in `format = {FORMAT}`")
    if format > FORMAT:
        raise InputError(f"{path.parent} was written by a newer socialcrawl; upgrade to open it")
    return text, document


class Collection:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).resolve()
        self.settings_file = self.root / "socialcrawl.toml"
        self.own_seeds = self.root / own_list.NAME
        self.archive = self.root / "archive"
        self.indexes = self.root / "indexes"
        self.withheld = self.root / "withheld"  # the index lines that a withdrawal has taken out of `indexes`
        self.unjudged = self.withheld / "new"  # those of new WARCs wait here while anything is withdrawn
        self.index_folders = (self.indexes, self.withheld, self.unjudged)
        self.set_aside = self.root / "set-aside"  # records that were blanked in a target, and may have no other copy
        self.warcs = Custody(self.root)
        self.damaged = self.root / "damaged"
        self.erasure_plan = self.root / "erasing.json"  # is there only while an erasure is half done
        self.harvests = self.root / "harvests"
        self.records = self.root / "records"
        self.state = self.root / "state"
        self.plugins_file = self.records / "plugins.json"
        self.diagnostic_log = self.root / "logs" / "diagnostic.log"
        # pywb takes only such names, and they are safe in a WARC header.
        self.name = re.sub(r"[^A-Za-z0-9_-]+", "-", self.root.name).strip("-") or "collection"
        self._about = self.records / "collection.json"
        if self._about.is_file():  # moving the folder must not move the front page
            self.name = self._described("name")
        self.event_log = EventLog(self.records)

    def _described(self, key: str) -> str:
        """From its copy if need be, so that `rebuild` can start and restore it."""
        try:
            copies, _ = self.inventory.read([self._about]) if unreadable(self._about) else ([], [])
            return str(json.loads(copies[0] if copies else self._about.read_bytes())[key])
        except FileNotFoundError:
            raise SocialcrawlError(f"{self._about} is missing; `socialcrawl rebuild` makes it anew") from None
        except (ValueError, LookupError, TypeError):
            raise SocialcrawlError(
                f"{self._about} is damaged. Restore it from a copy, or remove it and run `socialcrawl rebuild`"
            ) from None

    @classmethod
    def existing(cls, root: Path | str) -> "Collection":
        collection = cls(root)
        if not collection.settings_file.is_file():
            raise InputError(f"{root} is not a collection: it has no socialcrawl.toml")
        return collection

    @classmethod
    def all_in(cls, root: Path) -> list["Collection"]:
        """A collection, or those of a set."""
        return [cls.existing(each) for each in cls.roots_in(root) or [root]]

    @staticmethod
    def roots_in(path: Path) -> list[Path]:
        is_collection = (path / "socialcrawl.toml").exists()
        return [path] if is_collection else [each.parent for each in sorted(path.glob("*/socialcrawl.toml"))]

    def localised(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Settings that name our own copy of a file, wherever the folder now is."""
        copy = self.records / "areas" / Path(values.get("scope.polygon", "")).name
        found = dict(values) | ({"scope.polygon": str(copy)} if copy.is_file() else {})
        if files := values.get("seeds.files"):
            found["seeds.files"] = [str(self.own_seeds) if own_list.is_own_list(file) else file for file in files]
        return found

    def is_busy(self) -> bool:
        try:
            with (self.state / "lock").open() as lock:
                # Runs that share a store show only to the second, which NFS refuses on a file opened for reading.
                for kind in (fcntl.LOCK_SH, fcntl.LOCK_EX):
                    fcntl.flock(lock, kind | fcntl.LOCK_NB)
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
        if self._about.exists():
            return
        if copies := self.inventory.read([self._about])[0]:
            self.keep(self._about, copies[0])
            self.name = self._described("name")
        else:
            # If the description was lost, the access rules still carry the id.
            known = [path.stem.removeprefix("socialcrawl-") for path in self.root.glob("acl/socialcrawl-*.aclj")]
            about = {
                "format": FORMAT,
                "name": self.name,
                "id": known[0] if known else uuid.uuid4().hex[:12],
                "created": times.iso(time.time()),
            }
            self.keep(self._about, json.dumps(about, indent=2).encode() + b"\n")

    @property
    def inventory(self) -> Inventory:
        return Inventory(self.records)

    @contextmanager
    def filing(self, path: Path) -> Iterator[None]:
        """Around the writing of a whole file in records/, so that damage to it is noticed."""
        self.records.mkdir(parents=True, exist_ok=True)
        inventory = self.inventory
        if flaw := inventory.flaw(path):
            say(f"Warning: {flaw.problem}; it is now written anew")
        inventory.announce(path)
        yield
        inventory.enter([path])
        self.take_stock()

    def take_stock(self) -> None:
        inventory = self.inventory
        inventory.take_stock()
        if not self.events_damage():  # a new checksum would hide what only acl/ tells of
            inventory.log.pair()

    def keep(self, path: Path, data: bytes) -> None:
        """Write a whole file in records/."""
        inventory = self.inventory
        if content(path) != data or path not in inventory or inventory.flaw(path):
            with self.filing(path), replacing(path) as out:
                out.write(data)

    @property
    def identity(self) -> str:
        """Tells this collection from others of its name, wherever it is moved."""
        return self._described("id")

    @property
    def created(self) -> str:
        return self._described("created")

    def about(self) -> "About":
        from socialcrawl.config.settings import About, Schema

        section = read_settings(self.settings_file)[1].get("about", {})
        try:
            return About(**{name: Schema({}).check(f"about.{name}", value) for name, value in dict(section).items()})
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.settings_file}: {error}") from None

    @property
    def front_url(self) -> str:
        return f"https://socialcrawl.invalid/{self.name.lower()}/"

    @property
    def events_file(self) -> Path:
        return self.event_log.path

    def harvest_record(self, id: str) -> Path:
        """It is there once the harvest has closed."""
        return self.records / "harvests" / f"{id}.json"

    def owns(self, path: Path) -> bool:
        path = path.resolve()
        kept = (self.archive, self.harvests, self.records, self.set_aside, self.diagnostic_log.parent)
        folders = (*kept, *self.index_folders, self.state)
        return path in (self.settings_file, self.own_seeds) or any(folder in path.parents for folder in folders)

    def record(self, event: str, **details: Any) -> None:
        """Note in records/ something that happens outside a harvest."""
        self.event_log.append(event, details, witness=event == "withdraw")

    def note_joining(self, harvest: str, opened: float) -> None:
        """All that ties this folder to the other machines' if none of its work is ever committed."""
        if harvest not in self.joined():
            self.record(JOINED, harvest=harvest, opened=opened)

    def joined(self) -> dict[str, float]:
        """When each harvest was opened that it took part in through a shared store."""
        return {event["harvest"]: event["opened"] for event in self.events(JOINED)}

    def events(self, *kinds: str) -> Iterator[dict[str, Any]]:
        """Refuses if any may be missing, since that could be a withdrawal."""
        if damage := self.events_damage():
            raise SocialcrawlError(
                f"{damage}, so what is withdrawn is not known. Restore it from a copy; or run"
                " `socialcrawl rebuild --accept-loss`, and withdraw again what it had withdrawn"
            )
        return (event for event in self.event_log if event["event"] in kinds)

    def events_damage(self) -> str:
        log = self.event_log
        if damage := log.damage():
            return damage
        # Earlier releases kept no checksum, but their access rules show that there was a withdrawal.
        has_rules = not log.check_file.exists() and any(self.root.glob("acl/socialcrawl-*.aclj"))
        if has_rules and not any(event["event"] == "withdraw" for event in log):
            return f"{log.path} lacks the withdrawals that acl/ has rules for"
        return ""

    def store(self, url: str | None = None) -> Store:
        """For a harvest. An earlier release's is migrated, which needs the collection's lock: open it before locking."""
        if not url and not (self.state / SQLITE).exists() and (ids := harvests_in(self.root)):
            raise self._not_known(f"harvest {ids[0]}")  # an empty store, once made, would pass for the collection's
        with ExitStack() as on_error:
            store = on_error.enter_context(self._open(url))
            self.check_store(store)
            on_error.pop_all()
        return store

    def check_store(self, store: Store) -> None:
        """Refuse a store that knows less than the folder: a harvest would start afresh, and an export leave things out."""
        if store.shared and (cause := why_unfit(store, self.root)):
            raise InputError(f"{cause}. Stop all workers, and run `socialcrawl rebuild --store URL`")
        if unknown := unknown_to(store, self.root, self.name):
            raise self._not_known(unknown)

    def _not_known(self, what: str) -> InputError:
        return InputError(
            f"the store does not know {what} of {self.root}, nor what it cost. Pass the --store that it was"
            " harvested with, or run `socialcrawl rebuild` and go on without --store"
        )

    def store_as_it_is(self, url: str | None) -> Store:
        """For commands that fetch nothing. The folder may be read-only."""
        if url or (is_writable(self.state) and is_writable(self.state / SQLITE)):
            return self._open(url)
        return open_read_only(self.state)

    def _open(self, url: str | None) -> Store:
        return open_store(self.state, url, f"socialcrawl-{self.name}"[:63], self._migrating)

    @contextmanager
    def store_if_any(self, url: str | None) -> Iterator[Store | None]:
        if url or (self.state / SQLITE).exists():
            with self.store_as_it_is(url) as store:
                yield store
        else:
            yield None

    @contextmanager
    def _migrating(self, store: Store) -> Iterator[None]:
        if store.shared and not is_writable(self.state if self.state.exists() else self.root):
            refuse_live_workers(store)
            yield
            return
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
        text, document = read_settings(self.settings_file)
        try:
            values = dict(flatten({name: part for name, part in document.items() if name not in without}))
        except ValueError as error:
            raise InputError(f"{self.settings_file}: {error}") from None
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
        sources = document.get("warc", {}).get("dedupe_against")
        if isinstance(sources, list) and (shown := list(map(without_login, sources))) != sources:
            document["warc"]["dedupe_against"] = shown  # WARCs and bags get a copy of this file
        with replacing(self.settings_file) as out:
            out.write(tomlkit.dumps(document).encode())

    def forget_section(self, name: str) -> None:
        self.remember({name: None})

    @contextmanager
    def files_held(self, wait: bool = True) -> Iterator[None]:
        """For all that changes the indexes, or needs them and the closed WARCs unchanged. Raises BlockingIOError."""
        self.state.mkdir(exist_ok=True)
        with (self.state / "files.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield

    @contextmanager
    def held_still(self, command: str) -> Iterator[None]:
        """As `locked`, for a command that only reads, and so must also work where no lock can be written."""
        with ExitStack() as stack:
            if is_writable(self.state if self.state.exists() else self.root):
                stack.enter_context(self.locked(command))
            else:
                with suppress(FileNotFoundError):
                    lock = stack.enter_context((self.state / "lock").open())
                    try:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        raise BusyError(f"the collection {self.root} is busy: {lock.read()}") from None
            yield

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
            if command != "erase" and self.erasure_plan.exists():
                raise BusyError(f"the collection {self.root} is half erased: {HALF_ERASED}")
            lock.truncate(0)
            lock.write(f"`socialcrawl {command}` is running as process {os.getpid()} on {socket.gethostname()}")
            lock.flush()
            yield
