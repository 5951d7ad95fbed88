"""Between our exchanges and Scrapy's requests, responses and errors."""

import base64
import ipaddress
from functools import lru_cache
from urllib.parse import quote

from scrapy import Request, exceptions
from scrapy.http import Response
from scrapy.responsetypes import responsetypes

from socialcrawl.config.guarded_platform import as_call
from socialcrawl.fetch.client import Way
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.platform import Auth
from socialcrawl.schema.exchange import Exchange, Status, header_lines

_ERRORS: dict[Status, type[Exception]] = {
    Status.DNS: exceptions.CannotResolveHostError,
    Status.CONNECT: exceptions.DownloadConnectionRefusedError,
    Status.TIMEOUT: exceptions.DownloadTimeoutError,
    Status.DROPPED: exceptions.DownloadFailedError,
}
_SECRET_HEADERS = ("authorization", "proxy-authorization")


def call_of(request: Request, url: str, signed: Auth) -> tuple[Call, Auth]:
    """The request's plain part, and the secrets that must stay out of the WARC."""
    if not request.headers and not request.body and request.method == "GET":
        return Call(url), signed
    headers = {name.decode(): b", ".join(values).decode() for name, values in request.headers.items() if values}
    secret = {name: value for name, value in headers.items() if name.lower() == "authorization"}
    hidden = {*_SECRET_HEADERS, *map(str.lower, signed.headers)}
    plain = {name: value for name, value in headers.items() if name.lower() not in hidden}
    if "authorization" in map(str.lower, signed.headers):
        secret = {}
    return as_call(Call(url, request.body or None, request.method, plain)), Auth(secret | signed.headers, signed.params)


def way_of(request: Request) -> Way:
    """From the meta keys `proxy` and `download_timeout`, as Scrapy's own handlers read them."""
    proxy = request.meta.get("proxy") or ""
    login = request.headers.get("Proxy-Authorization") if proxy else None
    if login and login.startswith(b"Basic "):
        user, _, password = base64.b64decode(login[6:]).partition(b":")
        proxy = f"http://{quote(user, safe='')}:{quote(password, safe='')}@{proxy.rpartition('/')[2]}"
    return Way(proxy, request.meta.get("download_timeout") or 0)


def response_of(exchange: Exchange) -> Response:
    """Its body is unpacked, as after Scrapy's compression middleware. Raises as Scrapy does if no reply came."""
    if exchange.status <= 0:
        raise _ERRORS.get(Status(exchange.status), exceptions.DownloadFailedError)(exchange.cause)
    reply = exchange.reply()
    headers = header_lines(exchange.head)
    if reply.body is not reply.payload:
        headers = [(name, value) for name, value in headers if name.lower() != b"content-encoding"]
    flags = ["dataloss"] if exchange.truncated else []
    if len(reply.payload) < exchange.body.size:
        flags.append("spooled")
    kind = responsetypes.from_mimetype(reply.media_type) if reply.media_type else responsetypes.from_body(reply.body)
    address = _address(exchange.ip) if exchange.ip else None
    return kind(exchange.url, exchange.status, headers, reply.body, flags, ip_address=address, protocol="HTTP/1.1")


_address = lru_cache(1024)(ipaddress.ip_address)


def exchange_of(response: Response, url: str, started: float) -> Exchange:
    """For a response that our client did not receive."""
    headers = (
        (name.decode("latin-1"), value.decode("latin-1"))
        for name, values in response.headers.items()
        for value in values
    )
    exchange = Exchange.without_wire_bytes(url, started, response.status, headers, response.body)
    if {"dataloss", "partial", "download_stopped"} & set(response.flags):
        exchange.truncated = "unspecified"
    return exchange


def differs(response: Response, exchange: Exchange) -> bool:
    """In anything that the extractors go by."""
    if (response.status, response.body) != (exchange.status, exchange.reply().body):
        return True
    given = {name: (response.headers.getlist(name) or [b""])[0] for name in ("content-type", "location")}
    return any(value.decode("latin-1").strip() != exchange.headers.get(name, "") for name, value in given.items())


def status_of(error: BaseException) -> Status | None:
    """For the errors of a download handler that mean that the network failed."""
    for status, kind in _ERRORS.items():
        if isinstance(error, kind):
            return status
    if isinstance(error, TimeoutError):
        return Status.TIMEOUT
    return Status.DROPPED if isinstance(error, ConnectionError | exceptions.ResponseDataLossError) else None
