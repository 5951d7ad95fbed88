"""Follows one stream: connects, writes segments, reconnects, and owns up to the time that it was away."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from socialcrawl.catalog.intake import Intake
from socialcrawl.config.guard import PluginFault
from socialcrawl.config.guarded_platform import GuardedPlatform, GuardedStream
from socialcrawl.fetch.client import Client
from socialcrawl.fetch.wire import read_body
from socialcrawl.frontier import money
from socialcrawl.harvest.feeder import Feeder
from socialcrawl.harvest.streams import framing
from socialcrawl.harvest.streams.checkpoint import StreamCheckpoint
from socialcrawl.harvest.streams.segment import Segment
from socialcrawl.harvest.streams.tab import BudgetSpent, Rest, Tab
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.platform import Failure, Query, RateLimited, Stopped, Temporary, TooOld
from socialcrawl.plugin.reply import Reply
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.exchange import Exchange, FetchError

R = TypeVar("R")
Scrape = Callable[[Capture], Awaitable[Capture]]  # gives a segment as the pipelines leave it
SEGMENT_SECONDS = 3
_SLOW = 1.5  # seconds
_STEADY = 30  # seconds of connection after which back-off starts again from the shortest
_QUIET = 0.5  # seconds without a message after which no more are expected
_CAUGHT_UP = 0.05  # seconds of waiting for a message that show that none is buffered
_MAX_DRAIN = 6  # seconds


async def to_the_end(work: Coroutine[Any, Any, object]) -> None:
    """Holds a cancellation back until `work` is done."""
    task, cancelled = asyncio.create_task(work), False
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            cancelled = True
    task.result()
    if cancelled:
        raise asyncio.CancelledError


class StreamFollower:
    def __init__(
        self, feeder: Feeder, client: Client, scrape: Scrape, platform: GuardedPlatform, stream: GuardedStream
    ) -> None:
        self._feeder = feeder
        self._session = feeder.committer.session
        self._settings = self._session.plugins.settings
        self._client = client
        self._scrape = scrape
        self._platform = platform
        self._stream = stream
        self._checkpoint = StreamCheckpoint(platform, stream)
        self._query = Query("stream", (stream.name,))
        self._tag = f"socialcrawl-{self._session.collection.identity}"
        self._recent: dict[str, None] = {}  # posts that may not be committed yet
        self._writing: asyncio.Future[None] | None = None
        self._patience = min(stream.silence, self._settings.streams.stall_seconds)
        self._torn_down = False
        self._is_silenced = False  # nothing more is sent on its connection
        self._why = Gap("disconnected", "the stream could not be reached")

    async def _commit(self, work: Callable[[Intake], R]) -> R:
        return await self._feeder.on_store_thread(partial(self._session.commit, work))

    async def load(self) -> None:
        await self._commit(self._checkpoint.load)

    async def run(self) -> None:
        """Until it is cancelled, or cannot go on."""
        checkpoint, stream, attempt, ready = self._checkpoint, self._stream, 0, False
        try:
            while True:
                status, began = 0, time.time()
                try:
                    if not ready:
                        await self._converse(stream.converse("setup", self._tag))
                        refusals, ready = stream.refusals(), True
                        for number, reason in refusals.items():
                            self._session.say(f"{stream.seeds[number].ref} is not streamed: {reason}")
                        await self._commit(partial(checkpoint.refuse, refusals))
                        if refusals and len(refusals) == len(stream.seeds):
                            return
                    status = await self._listen()
                except TooOld:
                    checkpoint.state.cursor = ""
                except RateLimited:
                    status = 429
                except (Temporary, FetchError) as error:
                    status = error.status if isinstance(error, FetchError) else 500
                attempt = 0 if time.time() - began > _STEADY and status == 0 else attempt
                wait = min(stream.backoff(min(attempt, 20), status), self._settings.politeness.max_wait)
                self._session.say(f"{checkpoint.key}: disconnected; trying again in {wait:g} s")
                attempt += 1
                await asyncio.sleep(wait)
        except BudgetSpent as error:
            self._stopped(Gap("budget", str(error)))
        except Failure as failure:
            self._stopped(Gap("plugin" if isinstance(failure, PluginFault) else "stopped", str(failure)))
        except Exception as error:
            self._stopped(Gap("plugin", self._platform.faults.describe(checkpoint.key, "listening", error)))
        finally:
            await to_the_end(self._tear_down())

    def _stopped(self, why: Gap) -> None:
        self._why = why
        self._session.say(f"{self._checkpoint.key} has stopped: {why.detail}")

    async def end(self) -> None:
        """Once all streams are over: one that stopped early was missed until then."""
        await self._commit(partial(self._checkpoint.end, self._why))

    async def _tear_down(self) -> bool:
        """Gives whether the platform was just told to stop sending."""
        with suppress(Failure, TimeoutError):
            async with asyncio.timeout(1.5):
                try:
                    told = not self._torn_down and await self._converse(self._stream.converse("teardown", self._tag))
                    self._is_silenced = told
                except Stopped:  # it did what it could, and more may be sent all the same
                    told = True
                self._torn_down = True
                return told
        return False

    async def _converse(self, calls: Generator[Call, Reply, None]) -> bool:
        """Gives whether there was any call."""
        call = None
        with suppress(StopIteration):
            call = next(calls)
            while True:
                auth = self._platform.authorize(self._query, call.url)
                exchange = await self._client.fetch(call, auth)
                if exchange.status <= 0:
                    raise Temporary(exchange.cause)
                call = calls.send(exchange.reply())
        return call is not None

    async def _listen(self) -> int:
        """One connection. Gives the status that refused it, or 0 if it ran and broke."""
        stream, checkpoint = self._stream, self._checkpoint
        opening = Exchange(stream.url(checkpoint.state.cursor), time.time())
        tab = Tab(stream.price, self._settings.budget)
        begin = partial(self._new_segment, opening, uuid.uuid4().hex)
        segment = begin()
        headers = {"Accept-Encoding": "identity"} | (framing.upgrade_headers() if stream.websocket else {})
        connection, messages, ending = None, None, False
        try:
            await self._reserve(segment, tab)
            auth = self._platform.authorize(self._query, opening.url)
            connection, _, reader = await self._client.open(opening, Call(opening.url, headers=headers), auth)
            if opening.status != (101 if stream.websocket else 200):
                await read_body(reader, opening, self._settings.network)
                stream.refused(opening.reply())
                return opening.status
            connection.timeout, connection.deadline = self._patience, float("inf")
            events = "event-stream" in opening.headers.get("content-type", "")
            messages = (
                framing.Frames(connection)
                if stream.websocket
                else (framing.Events if events else framing.LineReader)(reader)
            )
            await self._commit(checkpoint.connected)
            while await self._fill(segment, messages, tab):
                full, segment = segment, begin()
                await self._write(full)
                await self._reserve(segment, tab)
            return 0
        except (BudgetSpent, asyncio.CancelledError):
            ending = True
            raise
        finally:

            async def hang_up(segment: Segment) -> None:
                is_refused = opening.status >= 300 or not opening.sent
                rest = Rest.NONE if is_refused else Rest.LIKELY if messages else Rest.UNLIKELY
                if messages and ending and stream.price:
                    segment, rest = await self._drain(segment, begin, messages, tab)
                if connection:
                    connection.transport.abort()
                unread = tab.in_doubt() if rest is Rest.LIKELY else 0
                await self._write(segment)
                await self._written()
                await self._commit(partial(tab.close, unread, rest))

            checkpoint.listening = checkpoint.listening and asyncio.current_task().cancelling() > 0  # type: ignore[union-attr]
            await to_the_end(hang_up(segment))

    def _new_segment(self, opening: Exchange, connection: str) -> Segment:
        return Segment(self._stream, self._checkpoint, opening, connection, self._session.opened)

    async def _reserve(self, segment: Segment, tab: Tab) -> None:
        if self._stream.price:
            await self._written()  # so that the last segment is settled
            segment.allowance = await self._commit(partial(tab.reserve, segment.job))
            tab.is_open = True

    async def _fill(self, segment: Segment, messages: framing.Messages, tab: Tab) -> bool:
        """Gives False if the connection broke or stalled."""
        window = asyncio.timeout(SEGMENT_SECONDS)
        try:
            async with window:
                while not segment.is_full:
                    tab.arrived(segment.add(await messages.read(), self._recent))
                    await asyncio.sleep(0)  # a busy stream must leave the link crawl its turn
        except (EOFError, TimeoutError):
            return window.expired()
        return True

    async def _drain(
        self, segment: Segment, begin: Callable[[], Segment], messages: framing.Messages, tab: Tab
    ) -> tuple[Segment, Rest]:
        """Have the platform stop, and read what it has billed. Gives the last segment.

        Only a keep-alive after the last message shows that there is no more: it cannot overtake what was sent before.
        """
        await self._commit(partial(tab.overdraw, segment.job, tab.in_doubt()))
        self._checkpoint.silenced = time.time()
        told = await self._tear_down()
        began = last = written = time.time()
        segment.allowance, kept_alive = float("inf"), False
        while last < began + _MAX_DRAIN:
            window = asyncio.timeout(_CAUGHT_UP)
            try:
                async with window:
                    batch = await messages.read()
            except (EOFError, TimeoutError):
                # What goes on sending costs more the longer we listen, so then only the backlog is read.
                if not (window.expired() and told and last < began + 2 * _QUIET):
                    break
                if kept_alive and self._is_silenced:
                    return segment, Rest.NONE
            else:
                if batch:
                    tab.arrived(segment.add(batch, self._recent))
                    last = time.time()
                is_between = isinstance(messages, framing.LineReader) and not messages.is_midway
                kept_alive = is_between and time.time() - last > _QUIET
            if (quiet := time.time() - last) > self._patience:
                break
            if quiet > _QUIET and (self._session.stopping.is_set() or not self._is_silenced):
                return segment, Rest.UNLIKELY
            if segment.is_full or (quiet > _QUIET and written < last + _QUIET):
                full, segment, written = segment, begin(), time.time()
                await self._write(full)
                await self._commit(partial(tab.overdraw, segment.job, tab.in_doubt()))
        return segment, Rest.LIKELY

    async def _written(self) -> None:
        if self._writing:
            await asyncio.shield(self._writing)

    async def _write(self, segment: Segment) -> None:
        """One segment is written while the next fills. Waiting here slows the reading, so memory stays flat."""
        earlier = self._writing
        self._writing = asyncio.create_task(self._archive(segment, earlier))
        if earlier:
            await asyncio.shield(earlier)

    async def _archive(self, segment: Segment, earlier: "asyncio.Future[None] | None") -> None:
        if earlier:
            await earlier
        session = self._session
        capture = await self._feeder.on_store_thread(lambda: segment.capture(session.store, session.plugins))
        await self._feeder.on_store_thread(partial(self._store, segment, capture and await self._scraped(capture)))

    async def _scraped(self, capture: Capture) -> Capture:
        """The messages cannot be had again, so they do not wait for a slow pipeline to be on disk."""
        scraping = asyncio.ensure_future(self._scrape(capture))
        await asyncio.wait([scraping], timeout=_SLOW)
        if not scraping.done():
            raw = Capture(replace(capture.job, role="aside", ticket=""), capture.exchange)
            await self._feeder.on_store_thread(partial(self._feeder.committer.take_now, raw))
            self._session.say(f"{self._checkpoint.key}: your Scrapy components are slower than the stream")
        return await scraping

    def _store(self, segment: Segment, capture: Capture | None) -> None:
        session = self._session
        if capture:
            self._feeder.committer.take_now(capture)
        elif segment.job.ticket:
            session.commit(lambda intake: money.settle(intake.changes, segment.job, segment.job.surplus))
        # Only now, so that the cursor is never ahead of the data.
        session.commit(partial(self._checkpoint.heard, segment.cursor, segment.heard, reached=segment.reached))
