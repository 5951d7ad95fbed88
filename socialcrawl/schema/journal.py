"""The journals in records/: a JSON object a line, each an event."""

import getpass
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import msgspec

from socialcrawl.schema import upgrade
from socialcrawl.util import times
from socialcrawl.util.errors import InputError

FORMAT = 3
OPERATOR = "SOCIALCRAWL_OPERATOR"
acting_user = ContextVar("acting_user", default="")
_START = b'{"v":'


def operator(default: str = "") -> str:
    """The user of the web application, or else `default`, or else the system's user."""
    with suppress(OSError, KeyError):
        return acting_user.get() or os.environ.get(OPERATOR) or default or getpass.getuser()
    return "unknown"


def event_line(event: str, **details: Any) -> str:
    now = time.time()
    return (
        msgspec.json.encode({"v": FORMAT, "time": times.iso(now), "at": now, "event": event, **details}).decode() + "\n"
    )


def read_event(line: bytes, path: Path) -> dict[str, Any] | None:
    """None for a line that is no event."""
    try:
        event: dict[str, Any] = msgspec.json.decode(line)
        if event["v"] > FORMAT:
            raise InputError(f"{path} was written by a newer socialcrawl; upgrade to read it")
        if not (isinstance(event["at"], int | float) and isinstance(event["event"], str)):
            return None
        return upgrade.event(event) if event["v"] < FORMAT else event
    except (ValueError, LookupError, TypeError):
        return None


def journal_lines(path: Path) -> Iterator[tuple[bytes, dict[str, Any] | None]]:
    """A harvest's lines, each with its event, or None if it is damaged. What a crash tore is left out."""
    with suppress(FileNotFoundError), path.open("rb") as lines:
        for line in lines:
            event = read_event(line, path)
            if event is None and line.startswith(b"{") and (start := line.rfind(_START)) > 0:
                line = line[start:]  # the next run wrote on after a torn line
                event = read_event(line, path)
            if event or line.endswith(b"\n"):
                yield line.rstrip(b"\n") + b"\n", event
