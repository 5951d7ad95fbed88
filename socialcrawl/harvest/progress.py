"""A live line in a terminal; plain lines otherwise."""

import sys
import time
from collections.abc import Callable

from socialcrawl.frontier.money import dollars
from socialcrawl.harvest.committer import Cycle
from socialcrawl.util.terminal import printable

_EVERY = 10  # seconds between plain lines


class StatusLine:
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._shown = time.time()
        self._status = None
        if sys.stderr.isatty():
            from rich.console import Console

            self._status = Console(stderr=True).status("Starting")
            self._status.start()

    def show(self, line: str) -> None:
        if time.time() - self._shown < (0.1 if self._status else _EVERY):
            return
        self._shown = time.time()
        if self._status:
            from rich.text import Text

            self._status.update(Text(printable(line)))
        else:
            self._say(line)

    def close(self) -> None:
        if self._status:
            self._status.stop()


class Progress(StatusLine):
    """Of a crawl."""

    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__(say)
        self._announced: dict[str, float] = {}

    def update(self, cycle: Cycle) -> None:
        now = time.time()
        waits = {name: until for name, until in cycle.waits.items() if until - now > 1}
        for name, until in waits.items():
            if self._announced.get(name) != until:
                self._say(f"{name}: waiting {until - now:.0f} s for the rate limit or a retry; other queues go on")
        self._announced = waits
        tally = cycle.tally
        line = f"{tally['posts']:,} posts, {tally['urls']:,} URLs, {tally['queued']:,} queued"
        line += f", {dollars(cycle.spent)} spent or reserved"
        self.show(line + "".join(f", {name} waits {until - now:.0f} s" for name, until in list(waits.items())[:3]))
