"""Lets a stop cut off the operator's spider middleware and pipelines, which may be waiting for anything."""

import asyncio
from typing import Any

from socialcrawl.engine.attempt import Cancelled


class Scrapes:
    """Each wait for such a component goes in a `with` on this."""

    def __init__(self) -> None:
        self._waiting: set[asyncio.Task[Any] | None] = set()
        self.stopped = False

    def __enter__(self) -> None:
        if self.stopped:
            raise Cancelled
        self._waiting.add(asyncio.current_task())

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._waiting.discard(asyncio.current_task())
        if isinstance(error, asyncio.CancelledError):
            raise Cancelled from error

    def cancel(self) -> None:
        self.stopped = True
        for task in filter(None, self._waiting):
            task.cancel()
