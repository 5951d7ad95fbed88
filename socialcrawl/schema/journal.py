"""The journals in records/: a JSON object a line, each an event."""

import getpass
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from socialcrawl.schema import upgrade
from socialcrawl.util import times
from socialcrawl.util.errors import InputError

FORMAT = 3


def operator() -> str:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return "unknown"


def event_line(event: str, **details: Any) -> str:
    now = time.time()
    return (
        msgspec.json.encode({"v": FORMAT, "time": times.iso(now), "at": now, "event": event, **details}).decode() + "\n"
    )


def read_journal(path: Path) -> Iterator[dict[str, Any]]:
    with suppress(FileNotFoundError), path.open("rb") as lines:
        for line in lines:
            try:
                event = msgspec.json.decode(line)
            except ValueError:  # torn by a crash, and so never acted on
                continue
            if event["v"] > FORMAT:
                raise InputError(f"{path} was written by a newer socialcrawl; upgrade to read it")
            yield upgrade.event(event) if event["v"] < FORMAT else event
