"""One pywb for each collection that is being replayed. It starts at the first request, and ends when none comes."""

import secrets
import subprocess
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from select import select
from typing import Any

from django.utils.translation import gettext as _

from socialcrawl.publish.replay import find_pywb, started
from socialcrawl.warc.names import is_private, series_of_file
from socialcrawl.web.served import ServedCollection, Unavailable, served_set

_SCRIPT = Path(__file__).with_name("scripts") / "guarded_pywb.py"
_IDLE = 1800  # seconds
_START = 30  # seconds


def _is_left_out(warc: str) -> bool:
    """The reading room shows the posts itself, and follows a deletion sooner than views do."""
    return is_private(warc) or series_of_file(warc) == "views"


class Pywb:
    def __init__(self, served: ServedCollection, program: str) -> None:
        self.secret, self.used = secrets.token_hex(16), time.time()
        command = [str(Path(program).resolve().with_name("python3")), str(_SCRIPT)]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with ExitStack() as stack:
            self.process = stack.enter_context(started(served.collection, served.route, command, _is_left_out, **pipes))
            assert self.process.stdin and self.process.stdout
            self.process.stdin.write(f"{self.secret}\n".encode())
            self.process.stdin.flush()
            has_answered = select([self.process.stdout], [], [], _START)[0]
            if not (has_answered and (line := self.process.stdout.readline().strip()).isdigit()):
                raise Unavailable(_("pywb did not start. An administrator can try `socialcrawl replay` to see why."))
            self.port, self.close = int(line), stack.pop_all().close


_running: dict[ServedCollection, Pywb] = {}
_lock = threading.Lock()


def program() -> str:
    if found := find_pywb(served_set().pywb):
        return found
    raise Unavailable(
        _("Replay needs pywb. An administrator can install it with `socialcrawl replay COLLECTION --set-up`.")
    )


def pywb_for(served: ServedCollection) -> Pywb:
    with _lock:
        if served in _running and _running[served].process.poll() is not None:
            _running.pop(served).close()
        if served not in _running:
            _running[served] = Pywb(served, program())
        _running[served].used = time.time()
        return _running[served]


def is_running(served: ServedCollection) -> bool:
    return served in _running


def close_idle(seconds: float = _IDLE) -> None:
    with _lock:
        for served in [each for each, pywb in _running.items() if time.time() - pywb.used >= seconds]:
            _running.pop(served).close()
