"""Follows one stream: connects, writes segments, reconnects, and owns up to the time that it was away."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from functools import partial
from typing import TypeVar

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
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.platform import Failure, Query, Temporary, TooOld
from socialcrawl.plugin.reply import Reply
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.exchange import Exchange, FetchError

R = TypeVar("R")
Scrape = Callable[[Capture], Awaitable[Capture]]  # gives a segment as the pipelines leave it
SEGMENT_SECONDS = 3
_SLOW = 1.5  # seconds
_STEADY = 30  # seconds of connection after which back-off starts again from the shortest


class BudgetSpent(Exception):
    pass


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

    async def _commit(self, work: Callable[[Intake], R]) -> R:
        return await self._feeder.on_store_thread(partial(self._session.commit, work))

    async def run(self) -> None:
        """Until it is cancelled, or cannot go on."""
        checkpoint, stream, attempt, ready = self._checkpoint, self._stream, 0, False
        await self._commit(checkpoint.load)
        last = Gap("disconnected", "the stream could not be reached")
        try:
            while True:
                status, began = 0, time.time()
                try:
                    if not ready:
                        await self._converse(stream.converse("setup", self._tag))
                        ready = True
                    status = await self._listen()
                except TooOld:
                    checkpoint.state.cursor = ""
                except (Temporary, FetchError) as error:
                    status = error.status if isinstance(error, FetchError) else 500
                attempt = 0 if time.time() - began > _STEADY and status == 0 else attempt
                wait = min(stream.backoff(min(attempt, 20), status), self._settings.politeness.max_wait)
                self._session.say(f"{checkpoint.key}: disconnected; trying again in {wait:g} s")
                attempt += 1
                await asyncio.sleep(wait)
        except BudgetSpent as error:
            last = Gap("budget", str(error))
        except Failure as failure:
            last = Gap("plugin" if isinstance(failure, PluginFault) else "stopped", str(failure))
        except Exception as error:
            last = Gap("plugin", self._platform.faults.describe(checkpoint.key, "listening", error))
        finally:
            with suppress(Failure, TimeoutError):
                async with asyncio.timeout(1.5):
                    await self._converse(stream.converse("teardown", self._tag))
            await self._commit(partial(checkpoint.end, last))

    async def _converse(self, calls: Generator[Call, Reply, None]) -> None:
        with suppress(StopIteration):
            call = next(calls)
            while True:
                auth = self._platform.authorize(self._query, call.url)
                exchange = await self._client.fetch(call, auth)
                if exchange.status <= 0:
                    raise Temporary(exchange.cause)
                call = calls.send(exchange.reply())

    async def _listen(self) -> int:
        """One connection. Gives the status that refused it, or 0 if it ran and broke."""
        stream, checkpoint = self._stream, self._checkpoint
        opening = Exchange(stream.url(checkpoint.state.cursor), time.time())
        segment = await self._new_segment(opening, uuid.uuid4().hex)
        headers = {"Accept-Encoding": "identity"} | (framing.upgrade_headers() if stream.websocket else {})
        connection = None
        try:
            auth = self._platform.authorize(self._query, opening.url)
            connection, _, reader = await self._client.open(opening, Call(opening.url, headers=headers), auth)
            if opening.status != (101 if stream.websocket else 200):
                await read_body(reader, opening, self._settings.network)
                stream.refused(opening.reply())
                return opening.status
            connection.timeout, connection.deadline = (
                min(stream.silence, self._settings.streams.stall_seconds),
                float("inf"),
            )
            events = "event-stream" in opening.headers.get("content-type", "")
            messages = (
                framing.Frames(connection)
                if stream.websocket
                else (framing.Events if events else framing.LineReader)(reader)
            )
            await self._commit(checkpoint.connected)
            while True:
                if not await self._fill(segment, messages):
                    return 0
                full, segment = segment, Segment(stream, checkpoint, opening, segment.connection)
                await self._write(full)
                segment = await self._new_segment(opening, segment.connection)
        finally:
            if connection:
                connection.transport.abort()
            checkpoint.listening = checkpoint.listening and asyncio.current_task().cancelling() > 0  # type: ignore[union-attr]
            await self._write(segment)
            await self._written()

    async def _new_segment(self, opening: Exchange, connection: str) -> Segment:
        segment = Segment(self._stream, self._checkpoint, opening, connection)
        if self._stream.price:
            await self._written()  # so that the last segment is settled
            if spent := await self._commit(partial(segment.reserve, self._settings.budget)):
                raise BudgetSpent(spent)
        return segment

    async def _fill(self, segment: Segment, messages: framing.Messages) -> bool:
        """Gives False if the connection broke or stalled."""
        window = asyncio.timeout(SEGMENT_SECONDS)
        try:
            async with window:
                while not segment.is_full:
                    segment.add(await messages.read(), self._recent)
                    await asyncio.sleep(0)  # a busy stream must leave the link crawl its turn
        except (EOFError, TimeoutError):
            return window.expired()
        return True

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
        session.commit(partial(self._checkpoint.heard, segment.cursor, segment.heard))
