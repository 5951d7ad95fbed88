"""Makes a platform's call: logs in if needed, signs it, and keeps its secrets out of the exchange."""

import gzip
import time
from collections.abc import Iterable
from urllib.parse import quote, unquote

from socialcrawl.fetch.client import Client
from socialcrawl.fetch.wire import reframed
from socialcrawl.plugin.platform import Auth, Failure, Platform, Query, Temporary
from socialcrawl.schema.exchange import Body, Exchange, Status, parse_head

_SHORTEST_SECRET = 8  # blanking anything shorter would damage innocent text


async def call(client: Client, platform: Platform, query: Query, url: str) -> tuple[Exchange, Failure | None]:
    try:
        await log_in(client, platform, query)
        auth = platform.authorize(query, url)
    except Failure as failure:
        failure.args = (blanked(str(failure).encode(), platform.secrets()).decode(),)
        return Exchange(url, time.time(), cause=str(failure)), failure
    except Exception as error:  # its message may hold a secret
        cause = f"the {platform.name} extractor failed to sign the call: {type(error).__name__}"
        return Exchange(url, time.time(), status=Status.FAULT, cause=cause), None
    exchange = await client.fetch(url, auth)
    blank_echoes(exchange, list(platform.secrets()))
    return exchange, None


async def log_in(client: Client, platform: Platform, query: Query) -> None:
    for _ in range(2):  # a refresh, and a full login if that fails
        login = platform.login(query)
        if login is None:
            return
        exchange = await client.fetch(login.url, Auth(login.headers), body=login.body)
        if exchange.status <= 0:
            raise Temporary(f"login: {exchange.cause}")
        platform.logged_in(exchange.reply())


def blanked(data: bytes, secrets: Iterable[str]) -> bytes:
    for secret in secrets:
        if len(secret) >= _SHORTEST_SECRET:
            for spelling in {secret, quote(secret, safe=""), unquote(secret), secret.replace("/", r"\/")}:
                data = data.replace(spelling.encode(), b"*" * len(spelling.encode()))
    return data


def blank_echoes(exchange: Exchange, secrets: list[str]) -> None:
    """Error messages and paging links sometimes repeat the key."""
    if not exchange.head or not any(secrets):
        return
    reply = exchange.reply()
    head, body = blanked(exchange.head, secrets), blanked(reply.body, secrets)
    if head == exchange.head and body == reply.body:
        return
    if body != reply.body:
        compressed = reply.body is not reply.payload
        exchange.body = Body(gzip.compress(body) if compressed else body)
        head = reframed(head, exchange.body.size) if compressed else head
    exchange.head, exchange.headers = head, parse_head(head)[1]
    exchange.redacted.append("secret-in-reply")
