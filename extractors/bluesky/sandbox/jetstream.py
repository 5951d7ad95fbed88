"""Jetstream, in its first and second versions."""

import json

from aiohttp import web

from socialcrawl.sandbox import (
    Event,
    Json,
    Refusal,
    Wire,
    stamp,
)

from .objects import CID, record

POSTS = "app.bsky.feed.post"


async def deliver(wire: Wire, request: web.Request) -> web.StreamResponse:
    second = "/xrpc/" in request.path
    if second and "wantedCollections" in request.query:
        raise Refusal(400, {"error": "InvalidRequest"})
    start = len(wire.events)
    if cursor := int(request.query.get("cursor", 0)):
        start = cursor - 1 if second else next((n for n, e in enumerate(wire.events) if e.time_us >= cursor), start)
        if second and start < wire.oldest:
            raise Refusal(400, {"error": "CursorTooOld"})
    socket = web.WebSocketResponse(compress=False, timeout=0.1)
    await socket.prepare(request)
    async for number, event in wire.follow("bluesky", max(start, wire.oldest)):
        await (socket.send_str(event.raw or _commit(number, event, second)) if event else socket.ping())
    return socket


def _commit(number: int, event: Event, second: bool) -> str:
    assert event.message is not None
    commit: Json = {"rev": "3k", "operation": event.kind, "collection": POSTS, "rkey": f"3k{event.message.serial}"}
    if event.kind != "delete":
        commit |= {"record": record(event.message), "cid": CID}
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
