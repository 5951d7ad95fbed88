"""What the sandbox's platforms have in common."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
from aiohttp import web

from socialcrawl.sandbox.world import World

Json = dict[str, Any]


def reply(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(body=msgspec.json.encode(body), status=status, headers=headers, content_type="application/json")


def stamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Refusal(Exception):
    def __init__(self, status: int, body: Any) -> None:
        self.response = reply(body, status)


@dataclass
class Window:
    limit: int
    remaining: int
    reset: int


class Api:
    """`calls` and `seconds` set the rate limit; `page_size` shortens pages, which every platform may do."""

    platform = ""
    calls = 300
    seconds = 900
    retry_after = False

    def __init__(self, world: World) -> None:
        self.world = world
        self.page_size = 10_000
        self._windows: dict[str, Window] = {}

    def serves(self, host: str) -> bool:
        raise NotImplementedError

    async def answer(self, request: web.Request) -> web.StreamResponse:
        raise NotImplementedError

    def bucket(self, request: web.Request) -> str:
        return request.host

    def limit_headers(self, window: Window) -> dict[str, str]:
        return {}

    def too_many(self) -> Any:
        return {"error": "Too many requests"}

    async def handle(self, request: web.Request) -> web.StreamResponse:
        now, bucket = self.world.now(), self.bucket(request)
        window = self._windows.get(bucket)
        if window is None or window.reset <= now:
            window = self._windows[bucket] = Window(self.calls, self.calls, math.ceil(now + self.seconds))
        response: web.StreamResponse
        if not window.remaining:
            response = reply(
                self.too_many(), 429, {"Retry-After": str(math.ceil(window.reset - now))} if self.retry_after else None
            )
        else:
            window.remaining -= 1
            try:
                response = await self.answer(request)
            except Refusal as refusal:
                response = refusal.response
        response.headers.update(self.limit_headers(window))
        return response
