"""A stream may run for weeks, so it makes way for a crawl or a patch and goes on afterwards, or says why not."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from socialcrawl.collection.folder import Collection
from socialcrawl.harvest.presence import Presence
from socialcrawl.schema.tables import WORKERS
from socialcrawl.store import Store
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util.errors import BusyError
from socialcrawl.util.signs import is_shown, shown

_WANTED, _REFUSED = "turn-wanted", "turn-refused"


@contextmanager
def taking_turn(collection: Collection, command: str, say: Callable[[str], None]) -> Iterator[None]:
    """Wait for a running stream to close, and keep it from starting again. Raises BusyError if it will not."""
    with shown(collection.state / _WANTED):
        if collection.running_stream():
            say(f"A stream is running: asking it to make way for this {command}")
        while holder := collection.running_stream():
            if is_shown(refusal := collection.state / _REFUSED):
                raise BusyError(
                    f"the collection {collection.root} is busy: {holder}, and does not make way: {refusal.read_text()}."
                    f" End it, run the {command} and start it again, or give the stream a collection of its own"
                )
            time.sleep(0.1)
        yield


def check_no_stream(collection: Collection, store: Store, patience: float, command: str) -> None:
    """A run that joined a stream's harvest would take it over and end the stream. Signs do not reach other folders."""
    harvest = latest_harvest(store)
    if not (harvest and harvest.streamer and (worker := store.get(WORKERS, harvest.streamer))):
        return
    with closing(Presence(collection.state)) as presence:
        if presence.sees_working(worker, patience):
            raise BusyError(
                f"the collection's store is busy: a stream is running as {worker.id} (host and process), or was in the"
                f" last {patience:g} s. End it before this {command}. It can make way only for a crawl or a patch in its own folder"
            )


@contextmanager
def refusing_turns(collection: Collection, why: str) -> Iterator[None]:
    with shown(collection.state / _REFUSED, why):
        yield


def turn_is_wanted(collection: Collection) -> bool:
    return is_shown(collection.state / _WANTED)
