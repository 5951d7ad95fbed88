"""Serves a World on loopback, over HTTP and TLS, for every host name."""

import asyncio
import ssl
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from email.utils import formatdate
from functools import cache
from pathlib import Path
from typing import Any, Self

import trustme
from aiohttp import web

from socialcrawl.sandbox.part import Part
from socialcrawl.sandbox.registry import find_parts, why_missing
from socialcrawl.sandbox.wire import Wire
from socialcrawl.sandbox.world import World

Answer = Callable[[], Awaitable[web.StreamResponse]]
Intercept = Callable[[web.Request, Answer], Awaitable[web.StreamResponse]]


@dataclass
class Hit:
    time: float
    url: str
    headers: dict[str, str]
    status: int = 0
    method: str = "GET"


class Sandbox:
    """Use it in a `with`. Give a crawl `connect_to` and `environment`; `hits` is the servers' log.

    `intercept`, if set, is given each request and a function that makes the usual answer.
    `parts` are added to the installed ones. Each part is an attribute, under its name.
    """

    def __init__(self, world: World | None = None, parts: Iterable[type[Part]] = ()) -> None:
        self.world = world or World()
        self.world.parts = find_parts([*self.world.parts.values(), *parts])
        self.wire = Wire()
        self.parts = {name: part(self.world, self.wire) for name, part in self.world.parts.items()}
        self.hits: list[Hit] = []
        self.intercept: Intercept | None = None
        self._authority = trustme.CA()
        self._folder = tempfile.TemporaryDirectory()
        self.ca_file = Path(self._folder.name) / "ca.pem"
        self._authority.cert_pem.write_to_path(self.ca_file)
        self._context = cache(self._tls_context)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("parts", ()):
            raise AttributeError(why_missing(name))
        return self.parts[name]

    @property
    def connect_to(self) -> list[str]:
        return [f":443:127.0.0.1:{self.tls_port}", f"::127.0.0.1:{self.port}"]

    @property
    def environment(self) -> dict[str, str]:
        credentials = {name: value for part in self.parts.values() for name, value in part.environment.items()}
        return {"SSL_CERT_FILE": str(self.ca_file)} | credentials

    def _tls_context(self, name: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert(name).configure_cert(context)
        return context

    def _choose_certificate(self, connection: ssl.SSLObject, name: str | None, _: object) -> None:
        if name and "_" not in name:
            connection.context = self._context(name)

    async def _start(self) -> None:
        application = web.Application()
        application.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        tls = self._context("sandbox.example")
        tls.sni_callback = self._choose_certificate
        for context in (None, tls):
            await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=context, backlog=1024).start()
        self.port, self.tls_port = (address[1] for address in self._runner.addresses)

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        url = f"{request.scheme}://{request.host}{request.raw_path}"
        hit = Hit(time.time(), url, dict(request.headers), method=request.method)
        self.hits.append(hit)

        async def answer() -> web.StreamResponse:
            if resource := self.world.resources.get(hit.url):
                headers = {"Content-Type": resource.content_type, **resource.headers}
                return web.Response(body=resource.body, status=resource.status, headers=headers)
            for part in self.parts.values():
                if request.path == "/robots.txt" and (rules := part.robots_txt(request.host)):
                    return web.Response(text=rules)
                if part.takes(request):
                    return await part.handle(request)
            return web.Response(status=404, text="Not found")

        response = await (self.intercept(request, answer) if self.intercept else answer())
        response.headers.setdefault("Date", formatdate(self.world.now(), usegmt=True))
        hit.status = response.status
        return response

    def __enter__(self) -> Self:
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._folder.cleanup()
