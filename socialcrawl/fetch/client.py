"""Sends one request and keeps the exchange. Redirects and retries are the frontier's work."""

import asyncio
import logging
import re
import ssl
import time
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from socialcrawl import __version__
from socialcrawl.config.settings import Settings
from socialcrawl.fetch.routes import Route, Router
from socialcrawl.fetch.wire import BodyReader, Connection, dial, read_body, read_head
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.platform import Auth
from socialcrawl.schema.exchange import Body, Exchange, FetchError, Status, parse_head
from socialcrawl.util import urls
from socialcrawl.util.open_files import most_connections

PRODUCT = "socialcrawl"
REDACTED = "REDACTED"
_KEEP_IDLE = 2.0  # seconds; servers drop idle connections from about five
_MAX_IDLE = 256
_LEGACY_SERVER_CONNECT = 0x4  # OpenSSL's option, which `ssl` names only from Python 3.12
_PROXY_ERROR = re.compile(r";\s*+error=([\w-]++)")  # in Proxy-Status (RFC 9209)


log = logging.getLogger(__name__)


class Way(NamedTuple):
    """What one request has in place of the crawl's own settings."""

    proxy: str = ""
    seconds: float = 0  # that the whole fetch may take


DIRECT = Way()


def with_params(url: str, params: Mapping[str, str]) -> str:
    return url + ("&" if "?" in url else "?") + urlencode(params) if params else url


def without_params(url: str, params: Mapping[str, str]) -> str:
    added = urlencode(params)
    return url.replace(f"&{added}", "").replace(f"?{added}&", "?").replace(f"?{added}", "") if params else url


def user_agent(settings: Settings) -> str:
    return settings.network.user_agent or f"Mozilla/5.0 (compatible; {PRODUCT}/{__version__} +{settings.contact})"


@cache
def tls_context(verify: bool) -> ssl.SSLContext:
    if verify:
        context = ssl.create_default_context()
    else:
        # Old sites are the ones most in need of archiving.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
    # Like browsers, talk to servers that lack secure renegotiation (RFC 5746).
    context.options |= _LEGACY_SERVER_CONNECT
    return context


def _refuse_proxy_error(exchange: Exchange, route: Route) -> None:
    """A proxy's own error is not the site's reply, and must not be archived as that."""
    status, headers = exchange.status, exchange.headers
    forwarded = route.proxy and exchange.url.startswith("http:")  # it cannot write into a tunnel
    admitted = forwarded and ("x-squid-error" in headers or _PROXY_ERROR.search(headers.get("proxy-status", "")))
    if status == 407 or (status >= 400 and admitted):
        exchange.head, exchange.headers = b"", {}
        who = f"the proxy {route.proxy}" if forwarded else "an unknown proxy"
        raise FetchError(Status.CONNECT, f"{who} answered {status}")


class Client:
    def __init__(self, settings: Settings, connect_to: Iterable[str] = (), spool: Path | None = None) -> None:
        self._limits = settings.network
        self._router = Router(connect_to, settings.network.allow_private)
        self._headers = {"User-Agent": user_agent(settings), "Accept": "*/*", "Accept-Encoding": "gzip"}
        self._spool = spool
        self._most_idle = min(_MAX_IDLE, most_connections())
        self._idle: dict[str, tuple[Connection, Route, asyncio.TimerHandle]] = {}

    async def fetch(self, call: Call, auth: Auth | None = None, way: Way = DIRECT) -> Exchange:
        """An API call passes `auth`, if only an empty one: it verifies TLS and is never sent twice."""
        exchange = Exchange(call.url, time.time(), body=Body(spool=self._spool))
        try:
            connection, route, reader = await self.open(exchange, call, auth, way)
            try:
                await read_body(reader, exchange, self._limits)
            except BaseException:
                connection.transport.abort()
                raise
            if way.proxy:
                connection.transport.abort()  # the next request may be meant for another proxy, or none
            else:
                self._park(exchange, connection, route)
        except FetchError as error:
            exchange.status, exchange.cause = error.status, str(error)
        exchange.duration = time.time() - exchange.started
        log.debug("%s %s: %s %s", call.verb, call.url, exchange.status, exchange.cause)
        return exchange

    async def open(
        self, exchange: Exchange, call: Call, auth: Auth | None, way: Way = DIRECT
    ) -> tuple[Connection, Route, BodyReader]:
        """Send the request and read the reply's headers. Raises FetchError."""
        origin = urls.origin(exchange.url)
        # A request that changes something must not be sent twice, which a connection that is reused may need.
        reusable = not way.proxy and (auth is not None or call.verb in ("GET", "HEAD"))
        parked = self._unpark(origin, verified=auth is not None) if reusable else None
        connection, route = parked or await self.connect(origin, auth is not None, way.proxy)
        self._start_clock(connection, way.seconds)
        exchange.ip = "" if route.proxy else connection.ip
        try:
            connection.transport.write(self._request(exchange, route, call, auth or Auth()))
            exchange.sent = True
            reader = await read_head(connection, exchange, bodiless=call.verb == "HEAD")
            _refuse_proxy_error(exchange, route)
        except BaseException as error:
            connection.transport.abort()
            if isinstance(error, TimeoutError):
                raise FetchError(Status.TIMEOUT, "no reply in time") from None
            if not isinstance(error, EOFError):
                raise
            if connection.buffer:
                raise FetchError(Status.DROPPED, "the connection closed within the headers") from None
            if parked and auth is None:  # the server closed it as we reused it
                return await self.open(exchange, call, auth, way)
            raise FetchError(Status.EMPTY, "the connection closed without a reply") from None
        exchange.bad_certificate = connection.unverified
        return connection, route, reader

    def _request(self, exchange: Exchange, route: Route, call: Call, auth: Auth) -> bytes:
        """The bytes to send. The exchange gets them too, with the secrets blanked."""
        url = exchange.url
        origin = urls.origin(url)
        plain, body = {"Host": origin.partition("://")[2], **self._headers}, call.body
        if body is not None:
            plain["Content-Type"] = "application/json"
        if call.headers or auth.headers:
            given = {"content-length", "transfer-encoding", *map(str.lower, auth.headers)}
            own = {name: value for name, value in call.headers.items() if name.lower() not in given}
            given.update(map(str.lower, own))
            plain = {name: value for name, value in plain.items() if name.lower() not in given} | own
        if body is not None or call.verb in ("POST", "PUT", "PATCH"):
            plain["Content-Length"] = str(len(body or b""))
        secret = dict(auth.headers)
        via_proxy = route.proxy and url.startswith("http:")
        if via_proxy and route.proxy_authorization:
            secret["Proxy-Authorization"] = route.proxy_authorization

        def render(params: Mapping[str, str], secret: Mapping[str, str]) -> bytes:
            path = with_params(url if via_proxy else url[len(origin) :], params)
            lines = [f"{call.verb} {path} HTTP/1.1"]
            lines += [f"{name}: {value}" for name, value in (plain | dict(secret)).items()]
            if not "".join(lines).isprintable():
                raise FetchError(Status.UNUSABLE, "a header or credential holds a control character")
            return "\r\n".join(lines).encode() + b"\r\n\r\n" + (body or b"")

        exchange.redacted = [*auth.params, *secret]
        exchange.request = render(dict.fromkeys(auth.params, REDACTED), dict.fromkeys(secret, REDACTED))
        return render(auth.params, secret) if exchange.redacted else exchange.request

    async def connect(self, origin: str, verify: bool, proxy: str = "") -> tuple[Connection, Route]:
        scheme, _, authority = origin.partition("://")
        host = urls.host(origin + "/")
        port = int(authority[len(host) + 1 :] or (443 if scheme == "https" else 80))
        route = await self._router.route(scheme, host.strip("[]"), port, proxy)
        if scheme == "http":
            return await self._dial(route), route
        try:
            return await self._secure(route, host, port, True), route
        except FetchError as error:
            if verify or not isinstance(error.__cause__, ssl.SSLError | ConnectionResetError | ValueError):
                raise
        return await self._secure(route, host, port, False), route

    async def _dial(self, route: Route) -> Connection:
        try:
            return await dial(route.addresses, route.port, self._limits.timeout)
        except OSError as error:
            to = route.proxy and f" to the proxy {route.proxy}"
            raise FetchError(Status.CONNECT, f"could not connect{to}: {error.strerror or 'timed out'}") from None

    async def _secure(self, route: Route, host: str, port: int, verify: bool) -> Connection:
        connection = await self._dial(route)
        try:
            if route.proxy:
                await self._tunnel(connection, route, f"{host}:{port}")
            connection.transport = await asyncio.get_running_loop().start_tls(  # type: ignore[assignment]
                connection.transport,
                connection,
                tls_context(verify),
                server_hostname=host.strip("[]").rstrip("."),
                ssl_handshake_timeout=self._limits.timeout,
            )
        except BaseException as error:
            connection.transport.abort()
            if isinstance(error, OSError | EOFError | ValueError):
                raise FetchError(Status.CONNECT, f"TLS failed: {error or 'connection closed'}") from error
            raise
        connection.unverified = not verify
        return connection

    async def _tunnel(self, connection: Connection, route: Route, authority: str) -> None:
        login = route.proxy_authorization and f"Proxy-Authorization: {route.proxy_authorization}\r\n"
        self._start_clock(connection)
        connection.transport.write(f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}\r\n{login}\r\n".encode())
        try:
            status, _ = parse_head(await connection.head())
        except (EOFError, TimeoutError, FetchError):
            raise FetchError(Status.CONNECT, f"the proxy {route.proxy} gave no answer to CONNECT") from None
        if status != 200:
            raise FetchError(Status.CONNECT, f"the proxy {route.proxy} answered {status}")

    def _start_clock(self, connection: Connection, seconds: float = 0) -> None:
        connection.timeout = self._limits.timeout
        connection.deadline = asyncio.get_running_loop().time() + (seconds or self._limits.max_seconds)

    def _park(self, exchange: Exchange, connection: Connection, route: Route) -> None:
        origin = urls.origin(exchange.url)
        reusable = exchange.head.startswith(b"HTTP/1.1") and exchange.headers.get("connection", "").lower() != "close"
        if not reusable or exchange.truncated or origin in self._idle or len(self._idle) >= self._most_idle:
            connection.transport.abort()
        else:
            self._idle[origin] = (
                connection,
                route,
                asyncio.get_running_loop().call_later(_KEEP_IDLE, self._drop, origin),
            )

    def _unpark(self, origin: str, verified: bool) -> tuple[Connection, Route] | None:
        if origin not in self._idle:
            return None
        connection, route, timer = self._idle.pop(origin)
        timer.cancel()
        # Bytes that nobody asked for would be taken for the next reply.
        if connection.buffer or connection.transport.is_closing() or (verified and connection.unverified):
            connection.transport.abort()
            return None
        return connection, route

    def _drop(self, origin: str) -> None:
        connection, _, timer = self._idle.pop(origin)
        timer.cancel()
        connection.transport.abort()

    def close(self) -> None:
        for origin in list(self._idle):
            self._drop(origin)
        self._router.close()
