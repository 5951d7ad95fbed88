"""X's filtered and sampled streams, and the rules of the filtered one."""

import json
import time
from typing import TYPE_CHECKING

from aiohttp import web

from socialcrawl.sandbox import (
    Refusal,
    reply,
    stamp,
)

from .objects import Renderer
from .query import matches

if TYPE_CHECKING:
    from .api import XSandbox


async def change_rules(api: "XSandbox", request: web.Request) -> web.StreamResponse:
    change = await request.json() if request.method == "POST" else {}
    api.rules = [rule for rule in api.rules if rule["id"] not in change.get("delete", {}).get("ids", ())]
    api.rules += [rule | {"id": str(time.time_ns() + n)} for n, rule in enumerate(change.get("add", ()))]
    return reply(({"data": api.rules} if api.rules else {}) | {"meta": {"sent": stamp(api.world.now())}})


async def deliver(api: "XSandbox", request: web.Request) -> web.StreamResponse:
    api.admit(request)
    if "search" in request.path and not api.rules:
        raise Refusal(409, {"title": "ConnectionException", "detail": "The stream has no rules."})
    response, renderer, start = web.StreamResponse(), Renderer(api.world, request.query), len(api.wire.events)
    await response.prepare(request)
    async for _, event in api.wire.follow(api.name, start):
        line = event.raw if event else ""
        if event and event.message:
            rules = [{"id": r["id"], "tag": r.get("tag")} for r in api.rules if matches(event.message, r["value"])]
            if event.kind == "delete" or not (rules or "sample" in request.path):
                continue
            page = renderer.page([event.message])
            extra = {} if "sample" in request.path else {"matching_rules": rules}
            line = json.dumps(api.bill(page | {"data": page["data"][0]} | extra))
        await response.write(line.encode() + b"\r\n")
    return response
