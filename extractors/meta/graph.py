"""What Facebook and Instagram share: the token, errors, rate limits and signed media URLs."""

import hashlib
import hmac
import json
import re
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from typing import Annotated, Any, ClassVar
from urllib.parse import parse_qs

from msgspec import Meta, Struct

from socialcrawl.plugin import (
    Auth,
    NotFound,
    NotPermitted,
    Page,
    Platform,
    Query,
    RateLimited,
    Reply,
    Stopped,
    Temporary,
    check_status,
    host_of,
    json_or_none,
    with_query,
)

from ..values import count

Json = dict[str, Any]
TOKEN, APP_SECRET = "META_ACCESS_TOKEN", "META_APP_SECRET"
MEDIA_HOSTS = ("fbcdn.net", "cdninstagram.com", "fbsbx.com")
_RATE_LIMITS = {4, 17, 32, 341, 613, 80001, 80002}
_NEARLY_SPENT = 90  # per cent
_SHORTEST_SECRET = 8
# Also tokens that are not ours, such as a Page's own. A URL may stand in another, and JSON may escape its signs.
_ANY_TOKEN = re.compile(
    rb"""(?i)((?:access_token|appsecret_proof)(?:=|(?:%|\\u0025)(?:25)*3D|\\u003d|\\?"\s*:\s*\\?"))"""
    rb"(?:[\w|.~-]|(?:%|\\u0025)(?!(?:25)*26)|\\u007c)+"
)


class GraphOptions(Struct):
    api_version: Annotated[str, Meta(pattern=r"\Av\d+\.\d+\Z")] = "v25.0"
    rest_seconds: Annotated[float, Meta(ge=0, le=3600)] = 300


def _spellings(secret: str) -> bytes:
    """A pattern for it, with each of its signs escaped for a URL or for JSON, or not."""

    def sign(byte: int) -> bytes:
        plain = re.escape(bytes([byte]))
        escaped = rb"(?:\\?%s|(?:%%|\\u0025)(?:25)*(?i:%02x)|\\u00(?i:%02x))" % (plain, byte, byte)
        return plain if plain.isalnum() else escaped

    return b"".join(map(sign, secret.encode()))


class Graph(Platform):
    credentials = (TOKEN, APP_SECRET)
    quick_hosts = MEDIA_HOSTS
    links_are_pages = True
    not_found: ClassVar[str]  # what else it may mean that an account is not found
    needed: ClassVar[str]  # the permissions

    @abstractmethod
    def call(self, query: Query) -> tuple[str, dict[str, Any]]:
        """The path below the version, and the parameters."""

    @abstractmethod
    def read(self, query: Query, body: Json) -> Page:
        """A reply that is no error."""

    def _variable(self, name: str) -> str:
        return self.env.get(name, "").strip()

    def _proof(self) -> str:
        secret, token = self._variable(APP_SECRET).encode(), self._variable(TOKEN).encode()
        return hmac.new(secret, token, hashlib.sha256).hexdigest() if secret else ""

    def missing_credentials(self, kind: str, value: str) -> str:
        return "" if self._variable(TOKEN) else TOKEN

    def authorize(self, query: Query, url: str) -> Auth:
        params = {"access_token": self._variable(TOKEN), "appsecret_proof": self._proof()}
        return Auth(params={name: value for name, value in params.items() if value})

    def secrets(self) -> Iterable[str]:
        """An app's token is its id and its secret, with a bar between them."""
        token = self._variable(TOKEN)
        return [token, token.partition("|")[2], self._variable(APP_SECRET), self._proof()]

    def redact(self, reply: Reply) -> bytes:
        body = _ANY_TOKEN.sub(rb"\1REDACTED", reply.body)
        for secret in self.secrets():
            if len(secret) >= _SHORTEST_SECRET:
                body = re.sub(_spellings(secret), b"REDACTED", body)
        return body

    def unsigned(self, url: str) -> str:
        """The host and the folders change too. The picture of a link is known by the URL that it is a copy of."""
        path, _, query = url.partition("?")
        if not (query and f".{host_of(url)}".endswith(tuple(f".{host}" for host in MEDIA_HOSTS))):
            return ""
        params = parse_qs(query)
        return " ".join([path.rpartition("/")[2], *params.get("url", ()), *params.get("media_id", ())]).strip()

    def queue(self, kind: str, value: str) -> str:
        return "api"

    def request(self, query: Query) -> str:
        path, params = self.call(query)
        return with_query(f"https://graph.facebook.com/{self.options.api_version}/{path}", params)

    def resume_at(self, reply: Reply) -> float | None:
        """The headers tell how much of a rolling hour's allowance is used. An error without a time backs off."""
        usages: list[Any] = []
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            usages += (json.loads(reply.headers.get(name, "{}")) for name in ("x-app-usage", "x-page-usage"))
            by_business = json.loads(reply.headers.get("x-business-use-case-usage", "{}"))
            usages += (usage for listed in by_business.values() for usage in listed)

        def most(*names: str) -> float:
            values = (usage.get(name) for usage in usages if isinstance(usage, dict) for name in names)
            return max((value for value in values if isinstance(value, int | float) and value < 1e6), default=0)

        if minutes := most("estimated_time_to_regain_access"):
            return reply.date + 60 * minutes
        is_nearly_spent = most("call_count", "total_time", "total_cputime") >= _NEARLY_SPENT
        return reply.date + self.options.rest_seconds if is_nearly_spent and reply.status < 300 else None

    def parse(self, query: Query, reply: Reply) -> Page:
        body = json_or_none(reply)
        if isinstance(body, dict) and isinstance(body.get("error"), dict):
            self._raise(query, reply, body["error"])
        check_status(reply)
        if not isinstance(body, dict):
            raise Temporary("the reply is not a page of the API")
        return self.read(query, body)

    def _raise(self, query: Query, reply: Reply, error: Json) -> None:
        """Nearly all come as HTTP 400, and the code 100 stands for many things."""
        code, subcode = count(error.get("code")) or 0, count(error.get("error_subcode"))
        message = str(error.get("message", ""))[:300]
        if code in (102, 190):
            raise Stopped(f"Meta refused the token, which may have expired; renew {TOKEN}, then run again")
        if code == 100 and re.search("(?i)app ?secret.proof", message):
            raise Stopped(f"Meta wants proof of the app's secret; set {APP_SECRET} to it, then run again")
        if code in (12, 2635):
            raise Stopped(f"Meta has retired this call; set {self.name}.api_version to a newer one ({message})")
        if code in _RATE_LIMITS:
            raise RateLimited(message)
        if code in (1, 2) or error.get("is_transient") is True:
            raise Temporary(f"Meta's error {code}: {message}")
        self.raise_own(code, subcode, message)
        if code in (110, 803) or (code, subcode) == (100, 33):
            self.raise_not_found(query)
        if code == 10 or 200 <= code < 300 or (code == 100 and "permission" in message):
            raise NotPermitted(f"the token may not read it, if it exists: {self.needed}")
        check_status(reply, f"Meta's error {code}: {message}")
        raise Temporary(f"Meta's error {code}: {message}")

    def raise_not_found(self, query: Query) -> None:
        raise NotFound if query.kind == "post" else NotFound(f"not found, or {self.not_found}")

    def raise_own(self, code: int, subcode: int | None, message: str) -> None:
        """For the errors that mean something else on this platform."""
