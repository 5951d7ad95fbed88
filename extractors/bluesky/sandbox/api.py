"""Bluesky's AppView and a PDS, as the lexicons describe them."""

import base64
import json
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TypeVar

from aiohttp import web

from socialcrawl.plugin import seconds
from socialcrawl.sandbox import (
    DemoShare,
    Handler,
    Json,
    Part,
    Person,
    Refusal,
    Window,
    Wire,
    World,
    reply,
    stamp,
)

from .jetstream import deliver
from .objects import CID, feed_item, profile, thread, view

T = TypeVar("T")
HANDLE, PASSWORD = "archive.bsky.social", "sand-boxa-pppa-ssword"


def refusal(error: str, message: str, status: int = 400) -> Refusal:
    return Refusal(status, {"error": error, "message": message})


def _is_jetstream(host: str) -> bool:
    return host.startswith("jetstream")


class BlueskySandbox(Part):
    name = "bluesky"
    hosts = ("public.api.bsky.app", "bsky.social")
    environment = {"BLUESKY_HANDLE": HANDLE, "BLUESKY_APP_PASSWORD": PASSWORD}
    demo = DemoShare(
        seeds=("@borgmesterbo.bsky.social", "bluesky search #havnen"),
        handle=lambda name: f"{name.replace('_', '')}.bsky.social",
        streams=1,
    )
    order = 20
    calls, seconds = 3000, 300

    def __init__(self, world: World, wire: Wire) -> None:
        super().__init__(world, wire)
        self.groups: dict[str, list[Person]] = {}  # lists, feeds and starter packs, by record key
        self.access = self.refresh = ""
        self.sessions = 0
        self.search_reach = 10_000  # hits that a search's cursor gets to

    @staticmethod
    def person_id(serial: int) -> str:
        return f"did:plc:{serial:a>24}".translate(str.maketrans("0189", "wxyz"))

    def serves(self, host: str) -> bool:
        return host in self.hosts or _is_jetstream(host)

    def stream(self, request: web.Request) -> Handler | None:
        return partial(deliver, self.wire) if _is_jetstream(request.host) else None

    def secrets(self) -> Iterable[str]:
        return filter(None, (PASSWORD, self.access, self.refresh))

    def limit_headers(self, window: Window) -> dict[str, str]:
        return {f"ratelimit-{name}": str(value) for name, value in vars(window).items()}

    async def answer(self, request: web.Request) -> web.StreamResponse:
        method, bearer = (
            request.path.rpartition(".")[2],
            request.headers.get("Authorization", "").removeprefix("Bearer "),
        )
        if method == "createSession":
            return reply(self._session(await request.json() == {"identifier": HANDLE, "password": PASSWORD}))
        if method == "refreshSession":
            return reply(self._session(bearer == self.refresh))
        if method == "searchPosts":
            if not bearer:
                return web.Response(status=403, text="<h1>403 Forbidden</h1>", content_type="text/html")
            if bearer != self.access:
                raise refusal("ExpiredToken", "Token has expired")
        return reply(self._query(method, request.query))

    def _session(self, known: bool) -> Json:
        if not known:
            raise refusal("AuthenticationRequired", "Invalid identifier or password", 401)
        self.sessions += 1
        claims = {"sub": "did:plc:archive", "exp": int(self.world.now()) + 7200}
        parts = (
            base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
            for part in ({"alg": "none"}, claims)
        )
        start = ".".join(parts)
        self.access, self.refresh = f"{start}.access{self.sessions:06}", f"{start}.refresh{self.sessions:05}"
        return {"accessJwt": self.access, "refreshJwt": self.refresh, "handle": HANDLE, "did": "did:plc:archive"}

    def _person(self, name: str) -> Person:
        person = self.world.find("bluesky", name)
        if person is None:
            raise refusal("InvalidRequest", "Profile not found")
        if person.state == "suspended":
            raise refusal("AccountTakedown", "Account has been suspended")
        return person

    def _limit(self, query: Mapping[str, str]) -> int:
        if not 1 <= (limit := int(query.get("limit", 50))) <= 100:
            raise refusal("InvalidRequest", "limit must be between 1 and 100")
        return min(limit, self.page_size)

    def _slice(self, query: Mapping[str, str], items: list[T]) -> tuple[list[T], Json]:
        start = int(query.get("cursor", 0))
        end = start + self._limit(query)
        return items[start:end], {"cursor": str(end)} if end < len(items) else {}

    def _query(self, method: str, query: Mapping[str, str]) -> Json:
        match method:
            case "resolveHandle":
                return {"did": self._person(query["handle"]).id}
            case "getProfile":
                person = self._person(query["actor"])
                posts = self.world.count(person, reposts=False)
                return profile(person) | {"postsCount": posts, "followersCount": len(person.followers)}
            case "getFollowers":
                person = self._person(query["actor"])
                people, more = self._slice(query, person.followers)
                return {"subject": profile(person), "followers": [*map(profile, people)], **more}
            case "getAuthorFeed":
                older = [
                    m
                    for m in self.world.posts("bluesky", self._person(query["actor"]))
                    if stamp(m.time) < query.get("cursor", "9")
                ]
                page = older[: self._limit(query)]
                feed = [feed_item(message, self.world) for message in page]
                return {"feed": feed} | ({"cursor": stamp(page[-1].time)} if page else {})
            case "searchPosts":
                since, until = seconds(query.get("since", "1970-01-02")), seconds(query.get("until", "2999-01-01"))
                found = [m for m in self.world.search("bluesky", query["q"]) if since <= seconds(stamp(m.time)) < until]
                page, more = self._slice(query, found[: self.search_reach])
                return {"posts": [view(message, self.world) for message in page if not message.hidden], **more}
            case "getPostThread":
                message = self.world.by_serial(int(query["uri"].rpartition("/3k")[2]))
                if message is None or not message.visible:
                    raise refusal("NotFound", "Post not found")
                depth, height = min(int(query.get("depth", 6)), 10), int(query.get("parentHeight", 80))
                return {"thread": thread(message, self.world, depth, height)}
        return self._group(method, query)

    def _group(self, method: str, query: Mapping[str, str]) -> Json:
        address = query.get("list") or query.get("feed") or query.get("starterPack") or ""
        key = address.rpartition("/")[2]
        if not address.startswith("at://did:") or key not in self.groups:
            raise refusal("InvalidRequest", "Record not found")
        owner = self._person(address.split("/")[2])
        about = {"cid": CID, "creator": profile(owner), "indexedAt": stamp(0)}
        listing = {
            "uri": f"at://{owner.id}/app.bsky.graph.list/{key}",
            "name": key,
            "purpose": "app.bsky.graph.defs#curatelist",
        }
        if method == "getStarterPack":
            return {"starterPack": about | {"uri": address, "record": {}, "list": listing | {"cid": CID}}}
        if method == "getList":
            people, more = self._slice(query, self.groups[key])
            return {"list": listing | about, "items": [{"uri": address, "subject": profile(p)} for p in people], **more}
        page, more = self._slice(query, [m for person in self.groups[key] for m in self.world.posts("bluesky", person)])
        return {"feed": [feed_item(message, self.world) for message in page], **more}
