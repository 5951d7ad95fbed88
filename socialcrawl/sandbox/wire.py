"""The events that the parts' live streams deliver. `Wire.publish` adds one, from any thread."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from aiohttp import web

from socialcrawl.sandbox.replies import Handler, Refusal, reply
from socialcrawl.sandbox.world import Message, Person


@dataclass
class Event:
    # create, update, delete; account, with its state as `raw`; raw, with its platform and text; drop and stall, which
    # end connections; mute, with its platform, after which nothing of a paid stream arrives
    kind: str
    message: Message | None = None
    platform: str = ""
    raw: str = ""
    time_us: int = 0
    person: Person | None = None


class Wire:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.listeners = 0
        self.down = False  # refuse new connections
        self.oldest = 0  # the first event that a cursor still reaches

    def publish(
        self, kind: str, message: Message | None = None, platform: str = "", raw: str = "", person: Person | None = None
    ) -> None:
        if message and kind == "delete":
            message.deleted = True
        moment = max(int(time.time() * 1e6), self.events[-1].time_us + 1 if self.events else 0)
        self.events.append(Event(kind, message, message.author.platform if message else platform, raw, moment, person))

    def change_account(self, person: Person, state: str) -> None:
        """`state` is active, or the platform's own word for why not."""
        person.state = {"active": "active", "deleted": "gone"}.get(state, "suspended")
        self.publish("account", platform=person.platform, raw=state, person=person)

    async def serve(self, stream: Handler, request: web.Request) -> web.StreamResponse:
        try:
            return reply({"error": "Unavailable"}, 503) if self.down else await stream(request)
        except Refusal as refusal:
            return refusal.response
        except ConnectionError:
            return web.Response()

    async def follow(self, platform: str, start: int) -> AsyncIterator[tuple[int, Event | None]]:
        """Events from `start` on, each with its number. None is a quiet moment, for a heartbeat."""
        self.listeners += 1
        live, quiet = len(self.events), 0
        try:
            while True:
                if start == len(self.events):
                    await asyncio.sleep(0.01)
                    if (quiet := quiet + 1) % 20 == 0:
                        yield start, None
                    continue
                event, start = self.events[start], start + 1
                if event.kind in ("drop", "stall"):
                    if start > live:
                        await asyncio.sleep(3600 if event.kind == "stall" else 0)
                        return
                elif event.platform == platform:
                    yield start, event
        finally:
            self.listeners -= 1
