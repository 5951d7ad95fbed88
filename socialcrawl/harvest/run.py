"""One run of `crawl`: from its arguments to an open harvest, and from there to its summary."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from socialcrawl import urls
from socialcrawl.collection import Collection
from socialcrawl.errors import InputError
from socialcrawl.fetch.routes import parse_connect_to
from socialcrawl.harvest.closing import claim_closing, close_harvest
from socialcrawl.harvest.planning import Planner, open_harvest, with_prefixes
from socialcrawl.harvest.recovery import recover
from socialcrawl.harvest.session import Session
from socialcrawl.registry import Plugins
from socialcrawl.reports.summary import Summary, summarise
from socialcrawl.seeds.seedlist import SeedList
from socialcrawl.seeds.sources import STDIN
from socialcrawl.store.changes import journal_file, log_file
from socialcrawl.store.tables import WORKERS
from socialcrawl.terminal import say
from socialcrawl.warc.library import Library, is_server


@dataclass
class Request:
    """What the operator asked for."""

    collection: Path
    seeds: Sequence[str] = ()
    settings: dict[str, Any] = field(default_factory=dict)  # to be remembered; None restores a default
    connect_to: Sequence[str] = ()
    store: str | None = None
    since: float | None = None
    until: float | None = None
    strict: bool = False
    note: str = ""
    say: Callable[[str], None] = say


@contextmanager
def prepared(request: Request) -> Iterator[tuple[Collection, Plugins, SeedList]]:
    """Check all input. Nothing is written, so a mistake leaves no trace."""
    collection = Collection(request.collection)
    if collection.root.exists() and not collection.root.is_dir():
        raise InputError(f"{request.collection} is a file, not a folder")
    parse_connect_to(request.connect_to)
    if request.since and request.until and request.since >= request.until:
        raise InputError("--since must lie before --until")
    if request.seeds:
        request.settings["seeds.files"] = [
            name if name == STDIN else str(Path(name).absolute()) for name in request.seeds
        ]
    for key in ("scope.polygon", "heritrix.action"):
        if path := request.settings.get(key):
            request.settings[key] = str(Path(path).absolute())
    if sources := request.settings.get("warc.dedupe_against"):
        request.settings["warc.dedupe_against"] = [
            name if is_server(name) else str(Path(name).absolute()) for name in sources
        ]
    values = {key: value for key, value in (collection.settings() | request.settings).items() if value is not None}
    if not values.get("seeds.files"):
        raise InputError("name a seed file; later runs remember it")
    files = request.seeds or [name for name in values["seeds.files"] if name != STDIN]
    with closing(SeedList(files, Plugins(values), request.say)) as seeds:
        if request.strict and seeds.problems:
            raise InputError(f"{seeds.problems} bad lines, and --strict is set")
        if files and not seeds and (request.seeds or STDIN not in values["seeds.files"]):
            raise InputError("the files hold scope prefixes but no seed")
        plugins = Plugins(with_prefixes(values, seeds))
        plugins.rules  # noqa: B018 - a rule that cannot be set up must say so now
        Library(plugins.settings.warc.dedupe_against)
        if (action := plugins.settings.heritrix.action) and not Path(action).is_dir():
            raise InputError(f"--heritrix-action {action}: no such folder")
        yield collection, plugins, seeds


def check_contact(contact: str) -> None:
    if not contact:
        raise InputError("--contact URL is required once per collection: it tells site owners who is crawling")
    if not urls.clean(contact) or not contact.isascii() or not contact.isprintable() or " " in contact:
        raise InputError(f"--contact {contact!r} is not an http or https URL in plain ASCII")


@contextmanager
def started(request: Request, command: str = "crawl") -> Iterator[Session]:
    """Lock the collection, mend what a crash left, and queue the work."""
    with ExitStack() as stack:
        with prepared(request) as (collection, plugins, seeds):
            check_contact(plugins.settings.contact)
            collection.create()
            stack.enter_context(collection.locked(command, shared=bool(request.store)))
            collection.remember(request.settings)
            store = collection.store(request.store)
            harvest, resumed = open_harvest(store)
            for file in (log_file(harvest.id), journal_file(harvest.id)):
                (collection.root / file).parent.mkdir(exist_ok=True)
            session = Session(collection, store, plugins, harvest.id, request.say)
            stack.callback(lambda: session.store.close())
            stack.callback(session.close)
            request.say(f"{'Resuming' if resumed else 'Starting'} harvest {harvest.id} of {collection.root}")
            request.say(seeds.account())
            planner = Planner(session, request.note)
            planner.record_start(seeds, request.since, request.until)
            recover(session)
            piped = not request.seeds and STDIN in plugins.settings.seeds.files
            if removed := planner.record_seeds(seeds, keep=[STDIN] if piped else []):
                request.say(f"{removed:,} seeds are no longer listed: they are now inactive, and keep their history")
        planner.queue_leftovers()
        planner.queue_seeds()
        if planner.rejudge():
            request.say("The scope has changed: posts and refusals were judged again")
        yield session


def finished(session: Session, request: Request, drained: bool) -> Summary:
    """Close the harvest if its work is done."""
    if drained:
        _await_others(session)
        if claim_closing(session):
            return session.patiently(lambda: close_harvest(session, compact=not request.store))
    return summarise(session.store, session.harvest, finished=time.time() if drained else None)


def _await_others(session: Session) -> None:
    """Other machines must have closed their WARCs before the harvest's record can list them."""
    patience = session.plugins.settings.workers.lease_seconds
    while not session.stopping.is_set():
        workers = session.patiently(lambda: session.store.first(WORKERS, "live", "yes", 1000))
        if not any(time.time() - w.beat < patience and not session.presence.has_died(w.id) for w in workers):
            return
        time.sleep(0.1)
