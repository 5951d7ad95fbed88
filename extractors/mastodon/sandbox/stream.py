"""A Mastodon server's hashtag and local streams, as server-sent events."""

import json

from aiohttp import web

from socialcrawl.sandbox import (
    Wire,
    World,
)

from .objects import home, status


async def deliver(world: World, wire: Wire, request: web.Request) -> web.StreamResponse:
    response, start = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), len(wire.events)
    await response.prepare(request)
    server, tag = request.host, request.query.get("tag")
    async for _, event in wire.follow("mastodon", start):
        message = event and event.message
        if not event or not message:
            await response.write(b":thump\n")
        elif message.matches(f"#{tag}") if tag else home(message.author) == server:
            shown = status(message, server, world)
            name = {"create": "update", "update": "status.update"}.get(event.kind, event.kind)
            data = shown["id"] if name == "delete" else json.dumps(shown)
            await response.write(f"event: {name}\ndata: {data}\n\n".encode())
    return response
