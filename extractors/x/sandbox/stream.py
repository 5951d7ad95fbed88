"""X's filtered and sampled streams, and the rules of the filtered one."""

import json
import re
import time
from typing import TYPE_CHECKING

from aiohttp import web

from socialcrawl.sandbox import (
    Json,
    Refusal,
    reply,
    stamp,
)

from .objects import Renderer
from .query import matches

if TYPE_CHECKING:
    from .api import XSandbox


def _fault(value: str) -> Json | None:
    if operator := re.search(r"\b(list|min_faves|min_likes):", value):
        detail = f"Reference to invalid operator '{operator[1]}' (at position {operator.start() + 1})."
    elif all(term.startswith("-") for term in value.split()):
        detail = "Rules must contain a non-negation term (at position 1)."
    elif len(value) > 1024:
        detail = "Rule length exceeds the max allowable."
    else:
        return None
    kind = "https://api.twitter.com/2/problems/invalid-rules"
    return {"value": value, "details": [detail], "title": "UnprocessableEntity", "type": kind}


async def change_rules(api: "XSandbox", request: web.Request) -> web.StreamResponse:
    change = await request.json() if request.method == "POST" else {}
    api.rules = [rule for rule in api.rules if rule["id"] not in change.get("delete", {}).get("ids", ())]
    if errors := [error for rule in change.get("add", ()) if (error := _fault(rule["value"]))]:
        count = len(change["add"])  # the valid ones are not made either
        summary = {"created": 0, "not_created": count, "valid": count - len(errors), "invalid": len(errors)}
        return reply({"errors": errors, "meta": {"sent": stamp(api.world.now()), "summary": summary}})
    api.rules += [rule | {"id": str(time.time_ns() + n)} for n, rule in enumerate(change.get("add", ()))]
    return reply(({"data": api.rules} if api.rules else {}) | {"meta": {"sent": stamp(api.world.now())}})


async def deliver(api: "XSandbox", request: web.Request) -> web.StreamResponse:
    api.admit(request)
    if "search" in request.path and not api.rules:
        raise Refusal(409, {"title": "ConnectionException", "detail": "The stream has no rules."})
    response, renderer, start = web.StreamResponse(), Renderer(api.world, request.query), len(api.wire.events)
    await response.prepare(request)
    arrives = True
    async for _, event in api.wire.follow(api.name, start):
        line = event.raw if event and event.kind == "raw" else ""
        if event and event.message:
            rules = [{"id": r["id"], "tag": r.get("tag")} for r in api.rules if matches(event.message, r["value"])]
            if event.kind == "delete" or not (rules or "sample" in request.path):
                continue
            page = renderer.page([event.message])
            extra = {} if "sample" in request.path else {"matching_rules": rules}
            line = json.dumps(api.bill(page | {"data": page["data"][0]} | extra))
        arrives &= not (event and event.kind == "mute")  # from here on, all is billed and lost on the way
        if arrives:
            await response.write(line.encode() + b"\r\n")
    return response
