"""A process that takes some work off this one, and ends when this one does.

It is started anew and not forked, since a connection to SQLite must not cross a fork.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any


def spare_cores() -> int:
    return len(os.sched_getaffinity(0)) - 1


class HelperProcess:
    """Runs a module that calls `serve`. The `task` goes through a pipe, since it may hold a password."""

    def __init__(self, module: str, task: object, out: IO[bytes] | None = None, shared: Sequence[int] = ()) -> None:
        """It writes its output to `out`, and has the `shared` file descriptors open."""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=out or subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=shared,
        )
        self._send(pickle.dumps(task))

    def _send(self, data: bytes) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # its exit status tells of that
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def ask_to_finish(self) -> None:
        self._send(b"\n")

    def status(self, wait: float | None = None) -> int | None:
        """None if it still runs after so many seconds."""
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(wait)
        return None

    def close(self) -> None:
        """Ends it at once."""
        self._process.kill()
        self._process.communicate()


def serve(work: Callable[[Any, threading.Event], None]) -> None:
    """`work` gets the task, and an event that is set once it is asked to finish. It must be safe to cut off."""
    given = os.fdopen(os.dup(0), "rb")  # not sys.stdin, which the interpreter closes at its end
    task, is_to_finish = pickle.load(given), threading.Event()

    def watch_parent() -> None:
        while given.read(1):
            is_to_finish.set()
        os._exit(1)

    gc.set_threshold(200_000)
    threading.Thread(target=watch_parent, daemon=True).start()
    work(task, is_to_finish)
    sys.stdout.flush()
    os._exit(0)
