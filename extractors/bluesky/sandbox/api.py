"""Bluesky's AppView and a PDS, as the lexicons describe them."""

import base64
import json
from collections.abc import Mapping
from typing import TypeVar

from aiohttp import web

from socialcrawl.sandbox.part import Api, Json, Refusal, Window, reply, stamp
from socialcrawl.sandbox.world import Message, Person, World
from socialcrawl.util.times import seconds

T = TypeVar("T")
HANDLE, PASSWORD = "archive.bsky.social", "sand-boxa-pppa-ssword"
CID = "bafyreie5737gdxlw5i64vzichcalba3z2v5n6icifvx5xytvske7mr3hpm"
EMBED, FEED = "app.bsky.embed.", "app.bsky.feed.defs#"


def refusal(error: str, message: str, status: int = 400) -> Refusal:
    return Refusal(status, {"error": error, "message": message})


def uri(message: Message) -> str:
    return f"at://{message.author.id}/app.bsky.feed.post/3k{message.serial}"


def profile(person: Person) -> Json:
    label = {"src": person.id, "uri": f"at://{person.id}", "val": "!no-unauthenticated", "cts": stamp(0)}
    basics = {"did": person.id, "handle": person.handle, "displayName": person.name, "avatar": person.avatar}
    return basics | {"labels": [label] * person.opted_out}


def record(message: Message) -> Json:
    text, facets = message.text, []
    words = [(f"@{person.handle}", "mention", {"did": person.id}) for person in message.mentions]
    words += [(f"#{tag}", "tag", {"tag": tag}) for tag in message.tags]
    words += [(url.partition("//")[2][:20] + "...", "link", {"uri": url}) for url in message.links]
    for word, kind, details in words:
        text += f" {word}"
        span = {"byteStart": len(text.encode()) - len(word.encode()), "byteEnd": len(text.encode())}
        facets.append({"index": span, "features": [{"$type": f"app.bsky.richtext.facet#{kind}", **details}]})
    made: Json = {"$type": "app.bsky.feed.post", "text": text, "createdAt": stamp(message.time), "facets": facets}
    if message.label != "und":
        made["langs"] = [message.label]
    if message.reply_to:
        made["reply"] = {
            "root": {"uri": uri(message.root), "cid": CID},
            "parent": {"uri": uri(message.reply_to), "cid": CID},
        }
    return made


def _embed(message: Message) -> Json | None:
    media: Json | None = None
    if len(message.images) > 4:
        shape = {"$type": f"{EMBED}gallery#viewImage", "alt": "", "aspectRatio": {"width": 16, "height": 9}}
        media = {
            "$type": f"{EMBED}gallery#view",
            "items": [shape | {"fullsize": url, "thumbnail": url} for url in message.images],
        }
    elif message.images:
        media = {
            "$type": f"{EMBED}images#view",
            "images": [{"fullsize": url, "thumb": url, "alt": ""} for url in message.images],
        }
    elif message.video:
        media = {"$type": f"{EMBED}video#view", "cid": CID, "playlist": message.video}
    elif message.links:
        media = {
            "$type": f"{EMBED}external#view",
            "external": {"uri": message.links[0], "title": "", "description": ""},
        }
    if not (quoted := message.quote_of):
        return media
    inner = {"$type": f"{EMBED}record#viewNotFound", "uri": uri(quoted), "notFound": True}
    if quoted.visible:
        inner = _basics(quoted) | {
            "$type": f"{EMBED}record#viewRecord",
            "value": record(quoted),
            "embeds": [*filter(None, [_embed(quoted)])],
        }
    quote = {"$type": f"{EMBED}record#view", "record": inner}
    return {"$type": f"{EMBED}recordWithMedia#view", "record": quote, "media": media} if media else quote


def _basics(message: Message) -> Json:
    return {"uri": uri(message), "cid": CID, "author": profile(message.author), "indexedAt": stamp(message.time)}


def view(message: Message) -> Json:
    embed = _embed(message)
    return (
        _basics(message)
        | {"record": record(message), "replyCount": len(message.replies)}
        | ({"embed": embed} if embed else {})
    )


def _feed_item(message: Message) -> Json:
    if not message.repost_of:
        return {"post": view(message)}
    reason = {"$type": f"{FEED}reasonRepost", "by": profile(message.author), "indexedAt": stamp(message.time)}
    return {"post": view(message.repost_of), "reason": reason}


def _thread(message: Message, depth: int, height: int) -> Json:
    if not message.visible:
        return {"$type": f"{FEED}notFoundPost", "uri": uri(message), "notFound": True}
    node: Json = {"$type": f"{FEED}threadViewPost", "post": view(message)}
    if height and message.reply_to:
        node["parent"] = _thread(message.reply_to, 0, height - 1)
    if depth:
        node["replies"] = [_thread(answer, depth - 1, 0) for answer in message.replies]
    return node


class BlueskySandbox(Api):
    platform = "bluesky"
    calls, seconds = 3000, 300

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.groups: dict[str, list[Person]] = {}  # lists, feeds and starter packs, by record key
        self.access = self.refresh = ""
        self.sessions = 0
        self.search_reach = 10_000  # hits that a search's cursor gets to

    def serves(self, host: str) -> bool:
        return host in ("public.api.bsky.app", "bsky.social")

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
                return profile(self._person(query["actor"]))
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
                return {"feed": [*map(_feed_item, page)]} | ({"cursor": stamp(page[-1].time)} if page else {})
            case "searchPosts":
                since, until = seconds(query.get("since", "1970-01-02")), seconds(query.get("until", "2999-01-01"))
                found = [m for m in self.world.search("bluesky", query["q"]) if since <= seconds(stamp(m.time)) < until]
                page, more = self._slice(query, found[: self.search_reach])
                return {"posts": [*map(view, page)], **more}
            case "getPostThread":
                message = self.world.by_serial(int(query["uri"].rpartition("/3k")[2]))
                if message is None or not message.visible:
                    raise refusal("NotFound", "Post not found")
                return {
                    "thread": _thread(message, min(int(query.get("depth", 6)), 10), int(query.get("parentHeight", 80)))
                }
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
        return {"feed": [*map(_feed_item, page)], **more}
