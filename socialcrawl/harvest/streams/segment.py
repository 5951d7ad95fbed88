"""A few seconds of a stream's raw messages, on their way to one WARC record."""

import time
from dataclasses import replace

from socialcrawl.catalog.extract import extract
from socialcrawl.catalog.intake import Intake
from socialcrawl.config.guard import PluginFault
from socialcrawl.config.guarded_platform import GuardedStream
from socialcrawl.config.plugins import Plugins
from socialcrawl.config.settings import Budget
from socialcrawl.frontier import money
from socialcrawl.harvest.streams.checkpoint import StreamCheckpoint
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.exchange import SEGMENT_HEADERS, Body, Exchange
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import POST_ALIASES, POSTS
from socialcrawl.schema.target import Job
from socialcrawl.store import Store
from socialcrawl.util.diagnostics import blanked

MAX_BYTES = 2 << 20
MAX_PAID = 1000  # messages that one reservation covers
MARGIN = 20  # messages that may still arrive while we hang up
_RECENT = 100_000


class Segment:
    def __init__(self, stream: GuardedStream, checkpoint: StreamCheckpoint, opening: Exchange, connection: str) -> None:
        self._stream = stream
        self._checkpoint = checkpoint
        self._opening = opening
        self.connection = connection
        self.job = Job([], opening.url, connection=connection)
        self.cursor = ""
        self.heard = 0.0
        self._started = time.time()
        self._messages: list[tuple[bytes, int, str]] = []  # each with its seed, and the post that must be held
        self._redactions: list[str] = []
        self._size = self._paid = 0
        self._allowance = float("inf")

    @property
    def is_full(self) -> bool:
        return self._size >= MAX_BYTES or self._paid >= self._allowance

    def reserve(self, budget: Budget, intake: Intake) -> str:
        """Gives why the stream must stop, if the money has run out."""
        left, setting = money.remaining(budget, intake.changes.harvest)
        price = money.micro(self._stream.price)
        margin = min(MARGIN, money.micro(budget.usd) // price // 4)
        self._allowance = min(MAX_PAID, (left // price - margin) // 4)
        if self._allowance < 1:
            return f"{setting} was reached"
        money.reserve(intake.changes, self.job, int(self._allowance + margin) * price)
        return ""

    def add(self, messages: list[bytes], recent: dict[str, None]) -> None:
        sift = self._stream.sift
        self.heard = time.time()
        for message in messages:
            try:
                found = sift(message)
            except PluginFault:  # it may be of value, and the extractor will say what is wrong with it
                self._messages.append((message, 0, ""))
                self._size += len(message)
                continue
            self.cursor = found.cursor or self.cursor
            self._paid += found.paid
            if found.seed is None:
                self.job.surplus += found.paid and money.micro(self._stream.price)
            else:
                self._messages.append((message, found.seed, "" if found.deletes in recent else found.deletes))
                self._size += len(message)
                if found.post:
                    recent[found.post] = None
        if len(recent) > 2 * _RECENT:
            for name in list(recent)[:_RECENT]:
                del recent[name]

    def _redacted(self, messages: list[tuple[bytes, int]]) -> list[tuple[bytes, int]]:
        """One that cannot be redacted is not archived, and the harvest reports that."""
        platform, kept = self._checkpoint.platform, []
        for message, seed in messages:
            try:
                allowed = platform.redact(self._opening.message_reply(message)).replace(b"\n", b" ")
            except PluginFault as fault:
                platform.faults.pass_over(platform.name, "redact", f"{fault}; stream messages were not archived")
                self.job.surplus += money.micro(self._stream.price)
                continue
            if allowed != message:
                self._redactions = [f"reply-by-{platform.name}"]
            kept.append((allowed, seed))
        return kept

    def capture(self, store: Store, plugins: Plugins) -> Capture | None:
        platform = self._checkpoint.platform
        asked = {PostKey(platform.name, name) for _, _, name in self._messages if name}
        held = {
            *(post.key for post in store.get_many(POSTS, asked)),
            *(alias.name for alias in store.get_many(POST_ALIASES, asked)),
        }
        kept = [
            (message, seed)
            for message, seed, name in self._messages
            if not name or PostKey(platform.name, name) in held
        ]
        if platform.redacts:
            kept = self._redacted(kept)
        if not kept:
            return None
        seeds = {seed: number for number, seed in enumerate(dict.fromkeys(seed for _, seed in kept))}
        self.job.targets = [self._checkpoint.target(seed) for seed in seeds]
        self.job.senders = [seeds[seed] for _, seed in kept] if len(seeds) > 1 else []
        self.job.stream = self._stream.name
        body = blanked(b"".join(message + b"\n" for message, _ in kept), platform.secrets())
        exchange = replace(
            self._opening,
            started=self._started,
            duration=time.time() - self._started,
            notes=["segment"],
            cached_reply=None,
            redacted=[*self._opening.redacted, *self._redactions],
        )
        exchange.status, exchange.head, exchange.headers, exchange.body = 200, b"", dict(SEGMENT_HEADERS), Body(body)
        return extract(plugins, self.job, exchange)
