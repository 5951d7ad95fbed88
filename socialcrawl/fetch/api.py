"""Signs a platform's call, after a login if it needs one, and keeps out of the exchange what must not be archived."""

import gzip
import re

from socialcrawl.config.guard import PluginFault
from socialcrawl.config.guarded_platform import GuardedPlatform
from socialcrawl.fetch.client import DIRECT, Client, Way
from socialcrawl.fetch.wire import reframed
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.platform import Auth, Query, Temporary
from socialcrawl.plugin.reply import MAX_DECODED
from socialcrawl.schema.exchange import Body, Exchange, Status, parse_head
from socialcrawl.util.diagnostics import blanked

_ENCODING = re.compile(rb"(?im)(?<=^content-encoding: )[^\r\n]+")


async def credentials_for(client: Client, platform: GuardedPlatform, query: Query, url: str, way: Way = DIRECT) -> Auth:
    """Raises a Failure."""
    for _ in range(2):  # a refresh, and a full login if that fails
        login = platform.login(query)
        if login is None:
            break
        exchange = await client.fetch(Call(login.url, login.body), Auth(login.headers), way)
        if exchange.status <= 0:
            raise Temporary(f"login: {exchange.cause}")
        platform.logged_in(exchange.reply())
    return platform.authorize(query, url)


def redact(exchange: Exchange, platform: GuardedPlatform) -> None:
    """Let the platform redact the body, and blank its secrets: error messages and paging links may repeat them."""
    secrets = platform.secrets()
    if (request := blanked(exchange.request, secrets)) != exchange.request:
        exchange.request = request
        exchange.redacted.append("secret-in-request")
    if not exchange.head or not (secrets or platform.redacts):
        return
    reply = exchange.reply()
    try:
        if platform.redacts and exchange.body.size > MAX_DECODED:
            raise PluginFault(
                f"the reply is above {MAX_DECODED >> 20} MB, which is more than {platform.name} can redact"
            )
        allowed = platform.redact(reply)
    except PluginFault as fault:  # what it would have taken out is unknown, so none of it is kept
        exchange.status, exchange.cause = Status.FAULT, f"{fault}; the reply was not archived"
        exchange.head, exchange.headers, exchange.body, exchange.cached_reply = b"", {}, Body(), None
        return
    head, body = blanked(exchange.head, secrets), blanked(allowed, secrets)
    if allowed != reply.body:
        exchange.redacted.append(f"reply-by-{platform.name}")
    if head != exchange.head or body != allowed:
        exchange.redacted.append("secret-in-reply")
    if body != reply.body:
        size, encoded = exchange.body.size, reply.body is not reply.payload
        exchange.body = Body(gzip.compress(body) if encoded else body)
        head = _ENCODING.sub(b"gzip", head) if encoded else head
        head = reframed(head, exchange.body.size) if exchange.body.size != size else head
    if exchange.redacted:
        exchange.head, exchange.headers, exchange.cached_reply = head, parse_head(head)[1], None
