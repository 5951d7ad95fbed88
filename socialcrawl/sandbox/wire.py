"""The sandbox's live streams. They deliver what `Wire.publish` is given, from any thread."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from aiohttp import web
from socialcrawl_extractors.bluesky.sandbox import api as bluesky
from socialcrawl_extractors.mastodon.sandbox import api as mastodon
from socialcrawl_extractors.x.sandbox import api as x
from socialcrawl_extractors.x.sandbox.objects import Renderer

from socialcrawl.sandbox.part import Json, Refusal, reply, stamp
from socialcrawl.sandbox.world import Message, World

POSTS = "app.bsky.feed.post"


@dataclass
class Event:
    kind: str  # create, update, delete; raw, with its platform and text; drop and stall, which end connections
    message: Message | None = None
    platform: str = ""
    raw: str = ""
    time_us: int = 0


class Wire:
    def __init__(self, world: World, x_api: x.XSandbox) -> None:
        self.events: list[Event] = []
        self.rules: list[Json] = []  # X's
        self.listeners = 0
        self.down = False  # refuse new connections
        self.oldest = 0  # the first event that a cursor still reaches
        self._world = world
        self._x = x_api

    def publish(self, kind: str, message: Message | None = None, platform: str = "", raw: str = "") -> None:
        if message and kind == "delete":
            message.deleted = True
        moment = max(int(time.time() * 1e6), self.events[-1].time_us + 1 if self.events else 0)
        self.events.append(Event(kind, message, message.author.platform if message else platform, raw, moment))

    async def handle(self, request: web.Request) -> web.StreamResponse | None:
        """None if the request is not for a stream."""
        serve: Callable[[web.Request], object] | None = None
        if request.path.endswith("/stream/rules"):
            return reply(self._rules(await request.json() if request.method == "POST" else {}))
        if request.path.endswith("/stream"):
            serve = self._x_stream
        elif request.host.startswith("jetstream"):
            serve = self._jetstream
        elif "/v1/streaming/" in request.path:
            serve = self._mastodon_stream
        if serve is None:
            return None
        try:
            return reply({"error": "Unavailable"}, 503) if self.down else await serve(request)  # type: ignore[misc]
        except Refusal as refusal:
            return refusal.response
        except ConnectionError:
            return web.Response()

    async def _follow(self, platform: str, start: int) -> AsyncIterator[tuple[int, Event | None]]:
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

    def _rules(self, change: Json) -> Json:
        self.rules = [rule for rule in self.rules if rule["id"] not in change.get("delete", {}).get("ids", ())]
        self.rules += [rule | {"id": str(time.time_ns() + n)} for n, rule in enumerate(change.get("add", ()))]
        return ({"data": self.rules} if self.rules else {}) | {"meta": {"sent": stamp(self._world.now())}}

    async def _x_stream(self, request: web.Request) -> web.StreamResponse:
        self._x.admit(request)
        if "search" in request.path and not self.rules:
            raise Refusal(409, {"title": "ConnectionException", "detail": "The stream has no rules."})
        response, renderer, start = web.StreamResponse(), Renderer(self._world, request.query), len(self.events)
        await response.prepare(request)
        async for _, event in self._follow("x", start):
            line = event.raw if event else ""
            if event and event.message:
                rules = [
                    {"id": r["id"], "tag": r.get("tag")} for r in self.rules if x.matches(event.message, r["value"])
                ]
                if event.kind == "delete" or not (rules or "sample" in request.path):
                    continue
                page = renderer.page([event.message])
                extra = {} if "sample" in request.path else {"matching_rules": rules}
                line = json.dumps(self._x.bill(page | {"data": page["data"][0]} | extra))
            await response.write(line.encode() + b"\r\n")
        return response

    async def _jetstream(self, request: web.Request) -> web.StreamResponse:
        second = "/xrpc/" in request.path
        if second and "wantedCollections" in request.query:
            raise Refusal(400, {"error": "InvalidRequest"})
        start = len(self.events)
        if cursor := int(request.query.get("cursor", 0)):
            start = cursor - 1 if second else next((n for n, e in enumerate(self.events) if e.time_us >= cursor), start)
            if second and start < self.oldest:
                raise Refusal(400, {"error": "CursorTooOld"})
        socket = web.WebSocketResponse(compress=False, timeout=0.1)
        await socket.prepare(request)
        async for number, event in self._follow("bluesky", max(start, self.oldest)):
            await (socket.send_str(event.raw or _commit(number, event, second)) if event else socket.ping())
        return socket

    async def _mastodon_stream(self, request: web.Request) -> web.StreamResponse:
        if request.headers.get("Authorization") != f"Bearer {mastodon.TOKEN}":
            raise Refusal(401, {"error": "Missing access token"})
        response, start = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), len(self.events)
        await response.prepare(request)
        server, tag = request.host, request.query.get("tag")
        async for _, event in self._follow("mastodon", start):
            message = event and event.message
            if not event or not message:
                await response.write(b":thump\n")
            elif message.matches(f"#{tag}") if tag else mastodon.home(message.author) == server:
                status = mastodon.status(message, server)
                name = {"create": "update", "update": "status.update"}.get(event.kind, event.kind)
                await response.write(
                    f"event: {name}\ndata: {status['id'] if name == 'delete' else json.dumps(status)}\n\n".encode()
                )
        return response


def _commit(number: int, event: Event, second: bool) -> str:
    assert event.message is not None
    commit: Json = {"rev": "3k", "operation": event.kind, "collection": POSTS, "rkey": f"3k{event.message.serial}"}
    if event.kind != "delete":
        commit |= {"record": bluesky.record(event.message), "cid": bluesky.CID}
    did = event.message.author.id
    if not second:
        return json.dumps({"did": did, "time_us": event.time_us, "kind": "commit", "commit": commit})
    payload = {
        "$type": "network.bsky.jetstream.subscribeEvents#commit",
        "seq": number,
        "did": did,
        "time": stamp(event.time_us / 1e6),
    }
    return json.dumps({"$type": "message", "payload": payload | commit})
