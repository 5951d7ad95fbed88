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

from .objects import CID, record, uri

POSTS, REPOSTS = "app.bsky.feed.post", "app.bsky.feed.repost"


async def deliver(wire: Wire, request: web.Request) -> web.StreamResponse:
    second = "/xrpc/" in request.path
    if second and {"wantedCollections", "wantedDids"} & set(request.query):
        raise Refusal(400, {"error": "InvalidRequest"})
    start = len(wire.events)
    if cursor := int(request.query.get("cursor", 0)):
        by_seq = second and cursor < 1e15
        start = cursor - 1 if by_seq else next((n for n, e in enumerate(wire.events) if e.time_us >= cursor), start)
        if by_seq and start < wire.oldest:
            raise Refusal(400, {"error": "CursorTooOld"})
    socket = web.WebSocketResponse(compress=False, timeout=0.1)
    await socket.prepare(request)
    names = ("collections", "dids") if second else ("wantedCollections", "wantedDids")
    collections, dids = (request.query.getall(name, []) for name in names)
    async for number, event in wire.follow("bluesky", max(start, wire.oldest)):
        if event is None:
            await socket.ping()
        elif event.kind == "raw":
            await socket.send_str(event.raw)
        else:
            did, kind, details = _account(number, event) if event.person else _commit(event)
            # Only commits are filtered by collection.
            wanted = kind != "commit" or not collections or details["collection"] in collections
            if wanted and (not dids or did in dids):
                await socket.send_str(json.dumps(_frame(number, event, did, kind, details, second)))
    return socket


def _account(number: int, event: Event) -> tuple[str, str, Json]:
    assert event.person is not None
    did, state = event.person.id, {"active": True} if event.raw == "active" else {"active": False, "status": event.raw}
    return did, "account", {"did": did, "seq": number, "time": stamp(event.time_us / 1e6), **state}


def _commit(event: Event) -> tuple[str, str, Json]:
    message = event.message
    assert message is not None
    collection, made = POSTS, record(message)
    if message.repost_of:
        subject = {"uri": uri(message.repost_of), "cid": CID}
        collection, made = REPOSTS, {"$type": REPOSTS, "createdAt": stamp(message.time), "subject": subject}
    commit: Json = {"rev": "3k", "operation": event.kind, "collection": collection, "rkey": f"3k{message.serial}"}
    return message.author.id, "commit", commit if event.kind == "delete" else commit | {"record": made, "cid": CID}


def _frame(number: int, event: Event, did: str, kind: str, details: Json, second: bool) -> Json:
    if not second:
        return {"did": did, "time_us": event.time_us, "kind": kind, kind: details}
    payload = {
        "$type": f"network.bsky.jetstream.subscribeEvents#{kind}",
        "seq": number,
        "did": did,
        "time": stamp(event.time_us / 1e6),
    }
    return {"$type": "message", "payload": payload | (details if kind == "commit" else {kind: details})}
