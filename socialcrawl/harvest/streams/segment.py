"""A few seconds of a stream's raw messages, on their way to one WARC record."""

import time
from dataclasses import replace

from socialcrawl.catalog.extract import extract
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.config.guard import PluginFault
from socialcrawl.config.guarded_platform import GuardedStream
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier import money
from socialcrawl.harvest.streams.checkpoint import StreamCheckpoint
from socialcrawl.plugin.stream import Sifted
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.exchange import SEGMENT_HEADERS, Body, Exchange
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POST_ALIASES, POSTS
from socialcrawl.schema.target import Job
from socialcrawl.store import Store
from socialcrawl.util.diagnostics import blanked

MAX_BYTES = 2 << 20
_RECENT = 100_000


class Segment:
    def __init__(
        self,
        stream: GuardedStream,
        checkpoint: StreamCheckpoint,
        opening: Exchange,
        connection: str,
        opened: OpenCollection,
    ) -> None:
        self._stream = stream
        self._checkpoint = checkpoint
        self._opening = opening
        self.connection = connection
        self.job = Job([], opening.url, connection=connection)
        self.cursor = ""
        self.heard = self.reached = 0.0
        self._started = time.time()
        # Each with its seed, and the post and the account that must be held.
        self._messages: list[tuple[bytes, int, str, str]] = []
        self._authors: set[str] = set()
        self._opened = opened
        self._redactions: list[str] = []
        self._size = self._paid = 0
        self.allowance = float("inf")  # of paid messages

    @property
    def is_full(self) -> bool:
        return self._size >= MAX_BYTES or self._paid >= self.allowance

    def add(self, messages: list[bytes], recent: dict[str, None]) -> int:
        """Gives how many of them are paid for."""
        sift, before = self._stream.sift, self._paid
        self.heard = time.time()
        for message in messages:
            try:
                found = sift(message)
            except PluginFault:  # it may be of value, and the extractor will say what is wrong with it
                found = Sifted(0, paid=bool(self._stream.price))
            if found.cursor:
                self.cursor, self.reached = found.cursor, found.sent or self.heard
            self._paid += found.paid
            if found.seed is None or ((found.post or found.paid) and self._is_withdrawn(found.seed)):
                self.job.surplus += found.paid and money.micro(self._stream.price)
                continue
            deletes = "" if found.deletes in recent else found.deletes
            self._messages.append((message, found.seed, deletes, "" if found.about in self._authors else found.about))
            self._size += len(message)
            self._authors.add(found.author)
            if found.post:
                recent[found.post] = None
        if len(recent) > 2 * _RECENT:
            for name in list(recent)[:_RECENT]:
                del recent[name]
        return self._paid - before

    def _is_withdrawn(self, seed: int) -> bool:
        """Since the stream began."""
        return AccountKey(self._checkpoint.platform.name, self._stream.seeds[seed].account) in self._opened.withdrawals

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
        asked = {PostKey(platform.name, name) for _, _, name, _ in self._messages if name}
        held = {
            *(post.key for post in store.get_many(POSTS, asked)),
            *(alias.name for alias in store.get_many(POST_ALIASES, asked)),
        }
        kept = [
            (message, seed)
            for message, seed, name, account in self._messages
            if (not name or PostKey(platform.name, name) in held)
            and (not account or _is_held(store, AccountKey(platform.name, account)))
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
        capture = extract(plugins, self.job, exchange)
        # A message that cannot be read is billed all the same.
        unread = money.micro(self._stream.price) * sum(len(page.problems) for page in capture.pages)
        capture.job.surplus += unread
        capture.cost += unread
        return capture


def _is_held(store: Store, account: AccountKey) -> bool:
    return bool(store.get(ACCOUNTS, account) or store.first(POSTS, "author", account, 1))
