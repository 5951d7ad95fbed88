"""Pauses, resumes and stops the harvest that runs in a collection's folder. It looks for these signs in state/."""

import os
import re
import socket
from contextlib import suppress

from socialcrawl.collection.folder import Collection
from socialcrawl.util.errors import InputError

FETCHING = ("crawl", "stream", "patch")
_PAUSED, _STOP = "paused", "stop-wanted"
_HOLDER = re.compile(r"`socialcrawl (\S+)` is running as process (\d+) on (.*)")


def running_command(collection: Collection) -> str:
    """The one that holds the collection's lock, if any."""
    try:
        holder = _HOLDER.fullmatch((collection.state / "lock").read_text())
        if holder and holder[3] == socket.gethostname():
            with suppress(PermissionError):
                os.kill(int(holder[2]), 0)  # to try the lock would now and then keep out a command that is starting
    except (FileNotFoundError, ProcessLookupError):
        return ""
    return holder[1] if holder and collection.is_busy() else ""


def is_paused(collection: Collection) -> bool:
    return (collection.state / _PAUSED).exists()


def is_stop_wanted(collection: Collection) -> bool:
    return (collection.state / _STOP).exists()


def clear_signs(collection: Collection) -> None:
    for name in (_PAUSED, _STOP):
        (collection.state / name).unlink(missing_ok=True)


def _steered(collection: Collection, event: str) -> str:
    command = running_command(collection)
    if command not in FETCHING:
        raise InputError(f"no harvest of {collection.name} is running")
    if is_stop_wanted(collection):
        raise InputError("the harvest is already being stopped")
    collection.record(event)
    return command


def pause(collection: Collection) -> str:
    command = _steered(collection, "pause")
    (collection.state / _PAUSED).touch()
    if command == "stream":
        return "Paused the fetching of links and lists. The stream listens on, and a paid one is billed, until it is stopped."
    return "Paused. Fetches that are under way finish, and no new one starts."


def resume(collection: Collection) -> str:
    if not (is_paused(collection) and running_command(collection) in FETCHING):
        raise InputError(f"no harvest of {collection.name} is paused. `crawl` takes up one that was interrupted")
    _steered(collection, "resume")
    clear_signs(collection)
    return "Resumed."


def stop(collection: Collection) -> str:
    _steered(collection, "stop")
    (collection.state / _STOP).touch()
    (collection.state / _PAUSED).unlink(missing_ok=True)
    return "The harvest is closing. What still waits becomes a gap, which the next harvest takes up."


ACTIONS = {"pause": pause, "resume": resume, "stop": stop}
