"""Reads an HTTP/1.1 reply off a connection, accepting what browsers accept."""

import asyncio
import re

from socialcrawl.config.settings import Network
from socialcrawl.schema.exchange import Exchange, FetchError, Status, parse_head

MAX_HEAD = 256 << 10
HEAD_END = re.compile(rb"\n\r?\n")
_CHUNK_SIZE = re.compile(rb"\s*([0-9a-fA-F]{1,16})[ \t]*(?:;[^\n]*)?\r?\n")
# OpenWayback knows a header by a part of its name, so a prefix alone does not take it out of play.
_FRAMING = re.compile(rb"(?im)^([\w-]*?)(?:(transfer-encoding)|content-length)(?=[\w-]*[ \t]*:)")
_HIGH_WATER = 1 << 20
_HEAD_START = 0.25  # seconds


class Connection(asyncio.Protocol):
    """A socket with a buffer. Reads time out when the peer goes quiet or the fetch runs too long."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.buffer = bytearray()
        self.closed = False
        self.reset = False
        self.ip = ""
        self.unverified = False
        self.timeout = 0.0
        self.deadline = 0.0
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[bool] | None = None
        self._paused = False
        self._quiet_since = 0.0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]

    def data_received(self, data: bytes) -> None:
        self.buffer += data
        self._quiet_since = 0.0
        if len(self.buffer) > _HIGH_WATER and not self._paused:
            self._paused = True
            self.transport.pause_reading()
        self._wake(True)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        self.reset = isinstance(exc, ConnectionError)
        self._wake(True)

    def _wake(self, in_time: bool) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(in_time)

    async def more(self) -> None:
        """Wait for more bytes. Raises EOFError or TimeoutError."""
        size = len(self.buffer)
        if not self.closed:
            if self._paused:
                self._paused = False
                self.transport.resume_reading()
            # A stream's reader is interrupted every few seconds, and that must not hide a stall.
            self._quiet_since = self._quiet_since or self._loop.time()
            patience = min(self._quiet_since + self.timeout, self.deadline) - self._loop.time()
            if patience <= 0:
                raise TimeoutError
            self._waiter = self._loop.create_future()
            timer = self._loop.call_later(patience, self._wake, False)
            try:
                if not await self._waiter:
                    raise TimeoutError
            finally:
                timer.cancel()
        if len(self.buffer) == size:
            raise EOFError

    def take(self, size: int) -> bytes:
        data = bytes(self.buffer if size >= len(self.buffer) else self.buffer[:size])
        del self.buffer[:size]
        return data

    async def head(self) -> bytes:
        searched = 0
        while not (end := HEAD_END.search(self.buffer, searched, MAX_HEAD)):
            if len(self.buffer) >= MAX_HEAD:
                raise FetchError(Status.DROPPED, f"the headers run past {MAX_HEAD >> 10} kB")
            searched = max(0, len(self.buffer) - 3)
            await self.more()
        return self.take(end.end())


async def dial(addresses: list[str], port: int, timeout: float) -> Connection:
    """Connect to the first address that answers. Raises OSError if none does.

    Each is tried as soon as the one before has failed or has had its head start (RFC 8305, 5).
    """

    async def attempt(address: str) -> Connection:
        async with asyncio.timeout(timeout):
            _, connection = await asyncio.get_running_loop().create_connection(Connection, address, port)
        connection.ip = address
        return connection

    def discard(task: asyncio.Task[Connection]) -> None:
        if not task.cancelled() and not task.exception():
            task.result().transport.abort()

    if len(addresses) == 1:
        return await attempt(addresses[0])
    untried = addresses[::-1]
    running: set[asyncio.Task[Connection]] = set()
    try:
        while True:
            if untried:
                running.add(asyncio.create_task(attempt(untried.pop())))
            patience = _HEAD_START if untried else None
            done, _ = await asyncio.wait(running, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                running.remove(task)
                if not task.exception() or not (running or untried):
                    return task.result()
    finally:
        for task in running:
            task.cancel()
            task.add_done_callback(discard)


class BodyReader:
    """Hands out a reply's body piece by piece, without its framing."""

    def __init__(self, connection: Connection, status: int, headers: dict[str, str], bodiless: bool) -> None:
        self._connection = connection
        self.chunked = "chunked" in headers.get("transfer-encoding", "").lower()
        length = headers.get("content-length", "").partition(",")[0].strip()
        self._left: int | None = None  # of the body or the chunk; None runs to the close
        if bodiless or status in (101, 204, 304):
            self.chunked, self._left = False, 0
        elif self.chunked:
            self._left = 0
        elif length.isdecimal() and len(length) < 20:
            self._left = int(length)

    @property
    def has_time_left(self) -> bool:
        return asyncio.get_running_loop().time() < self._connection.deadline - 0.05

    async def read(self) -> bytes:
        """The next piece; empty at the end. Raises EOFError if the body stops short."""
        connection = self._connection
        if self._left == 0 and not (self.chunked and await self._next_chunk()):
            return b""
        if not connection.buffer:
            try:
                await connection.more()
            except EOFError:
                if self._left is None and not connection.reset:
                    return b""
                raise
        data = connection.take(self._left or len(connection.buffer))
        if self._left is not None:
            self._left -= len(data)
        return data

    async def _next_chunk(self) -> bool:
        connection = self._connection
        while not (size := _CHUNK_SIZE.match(connection.buffer)):
            if b"\n" in connection.buffer.lstrip() or len(connection.buffer) > 4096:
                raise EOFError
            await connection.more()
        self._left = int(size[1], 16)
        # The last chunk's line end is left for the search for the blank line after any trailers.
        connection.take(size.end() - (self._left == 0))
        if self._left == 0:
            try:
                await connection.head()
            except (EOFError, TimeoutError, FetchError):
                connection.transport.abort()  # the body is whole all the same
        return self._left > 0


async def read_head(connection: Connection, exchange: Exchange, bodiless: bool) -> BodyReader:
    for _ in range(20):
        head = (await connection.head()).lstrip()
        status, headers = parse_head(head)
        if status >= 200 or status == 101:
            exchange.head, exchange.status, exchange.headers = head, status, headers
            return BodyReader(connection, status, headers, bodiless)
    raise FetchError(Status.DROPPED, "only interim replies")


async def read_body(reader: BodyReader, exchange: Exchange, limits: Network) -> None:
    """Whatever arrives is kept; `truncated` says why the rest did not."""
    body = exchange.body
    try:
        while data := await reader.read():
            room = limits.max_bytes - body.size
            body.write(data[:room])
            if len(data) > room:
                exchange.truncated = "length"
                break
    except TimeoutError:
        exchange.truncated, exchange.stalled = "time", reader.has_time_left
    except EOFError:
        exchange.truncated = "disconnect"
    if reader.chunked:
        exchange.head = reframed(exchange.head, body.size)


def reframed(head: bytes, size: int) -> bytes:
    """Headers that agree with a body stored without its chunks. The server's own are kept, renamed."""
    head = _FRAMING.sub(lambda name: b"X-Crawler-" + name[1] + (b"Transfer-Coding" if name[2] else b"Length"), head)
    return head.rstrip(b"\r\n") + b"\r\nContent-Length: %d\r\n\r\n" % size
