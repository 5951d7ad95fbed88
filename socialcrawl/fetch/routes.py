"""Where a URL may be dialled: the address guard, --connect-to and proxies."""

import asyncio
import base64
import ipaddress
import re
import socket
import urllib.request
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import zip_longest
from urllib.parse import unquote, urlsplit

from socialcrawl.schema.exchange import FetchError, Status
from socialcrawl.util.errors import InputError

_CONNECT_TO = re.compile(r"(\[[^\]]+\]|[^:]*):(\d{0,5}):(\[[^\]]+\]|[^:]*):(\d{0,5})")
_WRAPS_IPV4 = [ipaddress.ip_network(network) for network in ("64:ff9b::/96", "::/96", "::ffff:0:0/96")]
_LOCAL_NAT64 = ipaddress.ip_network("64:ff9b:1::/48")


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        if ip.is_site_local or ip in _LOCAL_NAT64:
            return False
        wrapped = any(ip in network for network in _WRAPS_IPV4)
        ip = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if wrapped else ip.sixtofour or ip
    return ip.is_global and not ip.is_multicast


def parse_connect_to(rules: Iterable[str]) -> list[tuple[str, ...]]:
    parsed = []
    for rule in rules:
        match = _CONNECT_TO.fullmatch(rule)
        if not match or int(match[4] or 0) > 65535:
            raise InputError(f"--connect-to {rule}: write HOST:PORT:HOST:PORT; an empty first host matches all")
        parsed.append(tuple(part.strip("[]").lower() for part in match.groups()))
    return parsed


def _interleaved(addresses: list[str]) -> list[str]:
    """IPv6 and IPv4 in turn, since often all of one kind are out of reach (RFC 8305, 4)."""
    preferred = [address for address in addresses if (":" in address) == (":" in addresses[0])]
    others = [address for address in addresses if address not in preferred]
    return [address for pair in zip_longest(preferred, others) for address in pair if address]


@dataclass(slots=True)
class Route:
    addresses: list[str]
    port: int
    proxy: str = ""  # its host and port, if the addresses are a proxy's
    proxy_authorization: str = ""


class Router:
    def __init__(self, connect_to: Iterable[str], allow_private: bool) -> None:
        self._rules = parse_connect_to(connect_to)
        self._allow_private = allow_private
        self._proxies = urllib.request.getproxies_environment()
        self._resolvers = ThreadPoolExecutor(64, "dns")

    async def route(self, scheme: str, host: str, port: int, proxy: str = "") -> Route:
        """The addresses to dial. They are the ones that were checked, so a name cannot change its answer between."""
        chosen = False
        for from_host, from_port, to_host, to_port in self._rules:
            if from_host in ("", host) and from_port in ("", str(port)):
                host, port, chosen = to_host or host, int(to_port or port), bool(to_host)
                break
        if chosen and not proxy:
            return Route(await self._resolve(host), port)
        if not proxy and not urllib.request.proxy_bypass_environment(f"{host}:{port}", self._proxies):  # type: ignore[attr-defined]
            proxy = self._proxies.get(scheme) or self._proxies.get("all", "")
        if not proxy:
            return Route(await self._permitted(host), port)
        try:
            if not chosen:
                await self._permitted(host)
        except FetchError as error:
            # Behind a proxy, public names often resolve only there. A name without a dot is never public.
            if error.status != Status.DNS or not ("." in host or self._allow_private):
                raise
        parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        if parts.scheme != "http":
            raise FetchError(Status.CONNECT, f"only http:// proxies work, not {parts.scheme}://")
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}" if parts.username else ""
        authorization = login and "Basic " + base64.b64encode(login.encode()).decode()
        name = parts.netloc.rpartition("@")[2]
        try:
            return Route(await self._resolve(parts.hostname or ""), parts.port or 80, name, authorization)
        except FetchError as error:  # as a DNS failure, it would say that the site's domain is gone
            raise FetchError(Status.CONNECT, f"the proxy {error}") from None

    async def _permitted(self, host: str) -> list[str]:
        addresses = await self._resolve(host)
        permitted = addresses if self._allow_private else [address for address in addresses if is_public(address)]
        if not permitted:
            raise FetchError(
                Status.BLOCKED, f"{addresses[0]} is a private address; network.allow_private=true allows it"
            )
        return permitted

    async def _resolve(self, host: str) -> list[str]:
        try:
            return [str(ipaddress.ip_address(host))]
        except ValueError:
            pass
        try:
            # As bytes, since Python's own IDNA codec refuses some names that resolve.
            found = await asyncio.get_running_loop().run_in_executor(
                self._resolvers, socket.getaddrinfo, host.encode(), None, socket.AF_UNSPEC, socket.SOCK_STREAM
            )
        except OSError as error:
            raise FetchError(Status.DNS, f"{host} does not resolve: {error.strerror}") from None
        return _interleaved(list(dict.fromkeys(str(entry[4][0]) for entry in found)))

    def close(self) -> None:
        self._resolvers.shutdown(wait=False, cancel_futures=True)
