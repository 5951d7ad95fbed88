"""The paused requests of one tab."""

import asyncio
import math
import time
from base64 import b64decode, b64encode
from contextlib import suppress
from typing import Any

from playwright.async_api import CDPSession

from socialcrawl.browser.messages import PAGE, Answer, Request, Serve

_LONG_POLL = 10  # seconds after which a request no longer keeps a page from being quiet
_STAY = Answer(204, [], b"")  # a browser keeps the page that it has


class Traffic:
    def __init__(self, session: CDPSession, serve: Serve) -> None:
        self._session, self._serve = session, serve
        self._pending: dict[asyncio.Task[None], float] = {}  # each with its start
        self._main_frame = ""
        self.count = 0
        self.navigations: list[str] = []
        self.error: BaseException | None = None  # of `serve`

    def take(self, event: dict[str, Any]) -> None:
        self.count += 1
        self._pending[task := asyncio.create_task(self._answer(event))] = time.monotonic()
        task.add_done_callback(self._done)

    def _done(self, task: asyncio.Task[None]) -> None:
        del self._pending[task]
        self.error = self.error or (None if task.cancelled() else task.exception())

    async def _answer(self, event: dict[str, Any]) -> None:
        given, kind = event["request"], event["resourceType"]
        parts = [b64decode(part.get("bytes", "")) for part in given.get("postDataEntries", ())]
        request = Request(given["url"], given["method"], given["headers"], b"".join(parts) if parts else None, kind)
        answer: Answer | None = None
        try:
            if kind == "Document" and event["frameId"] == self._main_frame and "redirectedRequestId" not in event:
                self.navigations += [request.url] if request.method == "GET" else []
                answer = _STAY
            elif kind != "Document" or request.method == "GET":  # any other is a form
                request = request if self._main_frame else request._replace(kind=PAGE)
                self._main_frame = self._main_frame or event["frameId"]
                answer = await self._serve(request)
        finally:
            await (self._fulfil(event, answer) if answer else self.refuse(self._session, event))

    async def _fulfil(self, event: dict[str, Any], answer: Answer) -> None:
        reply = {
            "requestId": event["requestId"],
            "responseCode": answer.status,
            "responsePhrase": "-",
            "responseHeaders": [{"name": name, "value": value} for name, value in answer.headers],
            "body": b64encode(answer.body).decode(),
        }
        try:
            await self._session.send("Fetch.fulfillRequest", reply)
        except Exception:  # a header that it does not take, a page that has lost interest, or a driver that has died
            await self.refuse(self._session, event)

    @staticmethod
    async def refuse(session: CDPSession, event: dict[str, Any]) -> None:
        with suppress(Exception):
            await session.send("Fetch.failRequest", {"requestId": event["requestId"], "errorReason": "BlockedByClient"})

    @property
    def is_waiting(self) -> bool:
        return bool(self._pending)

    async def until_answered(self, however_slow: bool = False) -> None:
        patience = math.inf if however_slow else _LONG_POLL
        while recent := [task for task, start in self._pending.items() if time.monotonic() - start < patience]:
            await asyncio.wait(recent, timeout=1)

    async def stop(self) -> None:
        for task in self._pending:
            task.cancel()
        if self._pending:
            await asyncio.wait(self._pending, timeout=5)
