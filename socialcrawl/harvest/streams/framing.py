"""Cuts a connection's bytes into messages: lines, server-sent events, or WebSocket frames."""

import base64
import json
import os
from typing import Protocol

from websockets.frames import Frame, Opcode
from websockets.protocol import Protocol as WebSocketProtocol
from websockets.protocol import Side, State

from socialcrawl.fetch.wire import BodyReader, Connection

MAX_MESSAGE = 8 << 20


class Messages(Protocol):
    async def read(self) -> list[bytes]:
        """Those that have arrived, each on one line; maybe none. Raises EOFError or TimeoutError."""


class LineReader:
    def __init__(self, reader: BodyReader) -> None:
        self._reader = reader
        self._rest = b""

    @property
    def is_midway(self) -> bool:
        """A part of a message has arrived."""
        return bool(self._rest)

    async def lines(self) -> list[bytes]:
        data = await self._reader.read()
        if not data or len(self._rest) > MAX_MESSAGE:
            raise EOFError
        *whole, self._rest = (self._rest + data).split(b"\n")
        return [line.rstrip(b"\r") for line in whole]

    async def read(self) -> list[bytes]:
        return [line for line in await self.lines() if line]


class Events(LineReader):
    """Each event becomes {"event": ..., "payload": ...}, with its data unchanged as a JSON string."""

    def __init__(self, reader: BodyReader) -> None:
        super().__init__(reader)
        self._event, self._data = b"", bytearray()

    @property
    def is_midway(self) -> bool:
        return bool(self._rest or self._event or self._data)

    async def read(self) -> list[bytes]:
        messages = []
        for line in await self.lines():
            name, _, value = line.partition(b":")
            if name == b"event":
                self._event = value.strip()
            elif name == b"data":
                self._data += value.removeprefix(b" ") + b"\n"
                if len(self._data) > MAX_MESSAGE:
                    raise EOFError
            elif not line and self._data:
                event, payload = (part.decode(errors="replace") for part in (self._event, self._data[:-1]))
                messages.append(json.dumps({"event": event, "payload": payload}, ensure_ascii=False).encode())
                self._event, self._data = b"", bytearray()
        return messages


def upgrade_headers() -> dict[str, str]:
    key = base64.b64encode(os.urandom(16)).decode()
    return {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13", "Sec-WebSocket-Key": key}


class Frames:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._protocol = WebSocketProtocol(Side.CLIENT, state=State.OPEN, max_size=MAX_MESSAGE)
        self._parts: list[bytes] = []

    async def read(self) -> list[bytes]:
        connection, protocol = self._connection, self._protocol
        if protocol.state is not State.OPEN:
            raise EOFError
        if not connection.buffer:
            await connection.more()
        protocol.receive_data(connection.take(1 << 18))
        messages = []
        for frame in protocol.events_received():
            if isinstance(frame, Frame) and frame.opcode <= Opcode.BINARY:
                self._parts.append(bytes(frame.data))
                if frame.fin:
                    # In JSON a line break can only be white space.
                    messages.append(b"".join(self._parts).replace(b"\n", b" "))
                    self._parts.clear()
        for answer in filter(None, protocol.data_to_send()):  # to pings
            connection.transport.write(answer)
        return messages
