"""The Graph API's habits: field expressions, errors under HTTP 400, usage headers, and media URLs that expire."""

import hashlib
import hmac
import itertools
import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from aiohttp import web

from socialcrawl.sandbox import DAY, Json, Message, Part, Person, Refusal, Window, Wire, World

GRAPH = "graph.facebook.com"
TOKEN = "1234567890|sandbox-meta-access-token"
APP_SECRET = "sandbox-meta-app-secret"
_FIELD = re.compile(r"(\w+)((?:\.\w+\([^()]*\))*)")


def refusal(code: int, message: str, subcode: int = 0) -> Refusal:
    error = {"message": message, "type": "OAuthException", "code": code, "fbtrace_id": "AQt_hJ68vFybS4"}
    return Refusal(400, {"error": error | ({"error_subcode": subcode} if subcode else {})})


def date(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S+0000", time.gmtime(moment))


def cursor_of(message: Message) -> str:
    return f"QVFI{int(message.time * 1000):015}{message.serial:07}ZD"


@dataclass
class Field:
    modifiers: dict[str, str] = field(default_factory=dict)
    inner: dict[str, "Field"] = field(default_factory=dict)


def read_fields(text: str, at: int = 0) -> tuple[dict[str, Field], int]:
    fields = {}
    while match := _FIELD.match(text, at):
        fields[match[1]] = found = Field(dict(re.findall(r"\.(\w+)\(([^()]*)\)", match[2])))
        at = match.end()
        if text.startswith("{", at):
            found.inner, at = read_fields(text, at + 1)
            at += 1
        if not text.startswith(",", at):
            return fields, at
        at += 1
    raise refusal(2500, f"Syntax error at character {at}")


def only(value: Any, fields: Mapping[str, Field]) -> Any:
    """What was asked for. An edge has its objects under `data`."""
    if not (fields and isinstance(value, dict)):
        return value
    if isinstance(value.get("data"), list):
        return value | {"data": [only(each, fields) for each in value["data"]]}
    asked = {"id": Field(), **fields}
    return {
        name: only(value[name], each.inner) for name, each in asked.items() if value.get(name) not in (None, "", [])
    }


class GraphPart(Part):
    """The URLs of a message's files are signed if they are on the part's `cdn`."""

    cdn: ClassVar[str]
    environment = {"META_ACCESS_TOKEN": TOKEN}
    calls, seconds = 100_000, 3600
    lifetime = 4 * DAY  # of a signature
    wants_proof = False
    is_reviewed = True  # the app has the permissions for others' accounts

    def __init__(self, world: World, wire: Wire) -> None:
        super().__init__(world, wire)
        self._signatures = itertools.count()

    def secrets(self) -> list[str]:
        return [TOKEN.partition("|")[2], APP_SECRET]  # in a URL the bar is escaped

    def limit_headers(self, window: Window) -> dict[str, str]:
        used = 100 - 100 * window.remaining // window.limit
        return {"X-App-Usage": json.dumps({"call_count": used, "total_cputime": 1, "total_time": 1})}

    def too_many(self) -> Json:
        return {"error": {"message": "(#4) Application request limit reached", "code": 4, "is_transient": True}}

    def signed(self, url: str) -> str:
        if not url.startswith(f"https://{self.cdn}/"):
            return url
        return f"{url}?_nc_ohc={next(self._signatures)}&oh=92a00d7b&oe={int(self.world.now() + self.lifetime):X}"

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if request.host == self.cdn:
            if request.path == "/robots.txt":
                return web.Response(status=404)
            if int(request.query.get("oe", "0"), 16) < self.world.now():
                return web.Response(status=403, text="URL signature expired")
            return web.Response(body=request.path.encode(), content_type="image/jpeg")
        response = await super().handle(request)
        if response.status == 429:
            response.set_status(403)
        if isinstance(response, web.Response) and isinstance(response.body, bytes):
            response.body = response.body.replace(b"/", rb"\/").replace(b"%", rb"\u0025")
        return response

    def admit(self, request: web.Request) -> tuple[list[str], dict[str, Field]]:
        """The path below the version, and the fields."""
        version, *path = request.path.strip("/").split("/")
        if request.query.get("access_token") != TOKEN:
            raise refusal(190, "Invalid OAuth access token - Cannot parse access token")
        proof = hmac.new(APP_SECRET.encode(), TOKEN.encode(), hashlib.sha256).hexdigest()
        if request.query.get("appsecret_proof", "" if self.wants_proof else proof) != proof:
            raise refusal(100, "(#100) Pages Public Content Access requires either app secret proof or an app token")
        if float(version.removeprefix("v")) < 20:
            raise refusal(2635, "(#2635) You are calling a deprecated version of the API.")
        text = request.query.get("fields", "id")
        fields, end = read_fields(text)
        if end != len(text):
            raise refusal(2500, f"Syntax error at character {end}")
        return path, fields

    def page_of(self, posts: list[Message], after: str, limit: str) -> tuple[list[Message], bool]:
        """With whether more follow."""
        if int(limit) > 100:
            raise refusal(100, "(#100) The 'limit' parameter should not exceed 100")
        rest, size = [post for post in posts if not after or cursor_of(post) < after], min(int(limit), self.page_size)
        return rest[:size], len(rest) > size

    def own_posts(self, person: Person) -> list[Message]:
        return [post for post in self.world.posts(self.name, person) if not post.reply_to]
