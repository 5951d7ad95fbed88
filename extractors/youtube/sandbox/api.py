"""The Data API's lists, with their two daily quotas, their caps, and page tokens that are only offsets."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from aiohttp import web

from socialcrawl.sandbox import Json, Message, Part, Person, Refusal, Wire, World, reply

from . import objects
from .objects import THUMBNAILS, comment_id, comments_on, video_id

KEY = "sandbox-youtube-api-key"
Params = Mapping[str, str]


def error(status: int, reason: str, message: str = "") -> Json:
    cause = {"domain": "youtube", "reason": reason, "message": message or reason}
    return {"error": {"code": status, "message": message or reason, "errors": [cause]}}


def _refusal(status: int, reason: str, message: str = "") -> Refusal:
    return Refusal(status, error(status, reason, message))


class YouTubeSandbox(Part):
    """A message's `dated` is the date of a video that stands elsewhere in its list, as a premiere does."""

    name = "youtube"
    hosts = ("youtube.googleapis.com", THUMBNAILS)
    environment = {"YOUTUBE_API_KEY": KEY}
    order = 60
    calls, seconds = 100_000, 60
    daily_units, daily_searches = 10_000, 100
    most_uploads, most_hits = 20_000, 500

    def __init__(self, world: World, wire: Wire) -> None:
        super().__init__(world, wire)
        self.used: Counter[str] = Counter()  # units and searches. Clear it to begin a new day
        self.usernames: dict[str, Person] = {}  # from before there were handles
        self.playlists: dict[str, tuple[Person, list[Message]]] = {}  # each with its owner
        self.without_comments: set[Message] = set()

    @staticmethod
    def person_id(serial: int) -> str:
        return f"UC_Chan-{serial:016}"

    def too_many(self) -> Json:
        return error(429, "rateLimitExceeded", "Quota exceeded for quota metric 'Queries per minute'")

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if request.host != THUMBNAILS:
            return await super().handle(request)
        is_picture = request.path.startswith("/vi/")
        return web.Response(status=200 if is_picture else 404, body=request.path.encode(), content_type="image/jpeg")

    async def answer(self, request: web.Request) -> web.StreamResponse:
        query, resource = request.query, request.path.removeprefix("/youtube/v3/")
        if query.get("key") != KEY:
            body = error(400, "badRequest", "API key not valid. Please pass a valid API key.")
            body["error"]["details"] = [{"reason": "API_KEY_INVALID"}]
            raise Refusal(400, body)
        self._charge(resource)
        lists: dict[str, tuple[str, Callable[[Params], Json]]] = {
            "channels": ("channel", self._channels),
            "playlistItems": ("playlistItem", self._playlist_items),
            "playlists": ("playlist", self._playlists),
            "videos": ("video", self._videos),
            "search": ("search", self._search),
            "commentThreads": ("commentThread", self._threads),
            "comments": ("comment", self._comments),
        }
        if resource not in lists or "part" not in query:
            raise _refusal(400, "required")
        kind, make = lists[resource]
        body, parts = make(query), {"kind", "id", *query["part"].split(",")}
        if "items" in body:
            body["items"] = [{name: part for name, part in item.items() if name in parts} for item in body["items"]]
        return reply({"kind": f"youtube#{kind}ListResponse"} | body)

    def _charge(self, resource: str) -> None:
        quota, most = ("searches", self.daily_searches) if resource == "search" else ("units", self.daily_units)
        if self.used[quota] < most:
            self.used[quota] += 1
        elif resource == "search":
            raise _refusal(429, "rateLimitExceeded", "Quota exceeded for limit 'Search Queries per day'")
        else:
            raise _refusal(
                403, "quotaExceeded", "The request cannot be completed because you have exceeded your quota."
            )

    def _page(self, query: Params, found: Sequence[Any], make: Callable[[Any], Json], most: int = 50) -> Json:
        size = int(query.get("maxResults", 5 if most == 50 else 20))
        token = query.get("pageToken", "CA0")
        if not 0 < size <= most or not token.removeprefix("CA").isdecimal():
            raise _refusal(400, "invalidParameter")
        start = int(token.removeprefix("CA"))
        end = start + min(size, self.page_size)
        page = {
            "pageInfo": {"totalResults": len(found), "resultsPerPage": size},
            "items": [*map(make, found[start:end])],
        }
        return page | ({"nextPageToken": f"CA{end}"} if end < len(found) else {})

    def _person(self, id: str) -> Person | None:
        return next((each for each in self.world.people if each.id == id and each.state == "active"), None)

    def _uploads(self, person: Person) -> list[Message]:
        return [
            each for each in self.world.posts(self.name, person) if not each.reply_to and each.visibility == "public"
        ]

    def _by_id(self, query: Params, name: str, id_of: Callable[[Message], str], comments: bool) -> list[Message]:
        ids = query[name].split(",")
        if len(ids) > 50:
            raise _refusal(400, "invalidFilters")
        shown = (each for each in self.world.posts(self.name) if each.visibility != "private" and each.root.visible)
        return [each for each in shown if bool(each.reply_to) == comments and id_of(each) in ids]

    def _channels(self, query: Params) -> Json:
        if "forHandle" in query:
            person = self.world.find(self.name, query["forHandle"].removeprefix("@"))
        else:
            person = self._person(query["id"]) if "id" in query else self.usernames.get(query["forUsername"].lower())
        if person is None or person.state != "active":
            return {"pageInfo": {"totalResults": 0, "resultsPerPage": 5}}
        return {"items": [objects.channel(person, len(self._uploads(person)))]}

    def _playlist_items(self, query: Params) -> Json:
        id = query["playlistId"]
        if id in self.playlists:
            owner, listed = self.playlists[id]
            return self._page(query, listed, lambda each: objects.playlist_item(each, id, owner, self.world.now()))
        person = self._person(f"UC{id[2:]}") if id.startswith("UU") else None
        if not (person and (uploads := self._uploads(person)[: self.most_uploads])):
            raise _refusal(404, "playlistNotFound")
        return self._page(query, uploads, lambda each: objects.playlist_item(each, id, each.author, each.time))

    def _playlists(self, query: Params) -> Json:
        ids = [id for id, (owner, _) in self.playlists.items() if owner.id == query["channelId"]]
        snippet = {"channelId": query["channelId"], "title": "A playlist"}
        return self._page(query, ids, lambda id: {"kind": "youtube#playlist", "id": id, "snippet": snippet})

    def _videos(self, query: Params) -> Json:
        found = self._by_id(query, "id", video_id, comments=False)
        return {"items": [objects.video(each, each not in self.without_comments) for each in found]}

    def _search(self, query: Params) -> Json:
        after, before = (
            datetime.fromisoformat(query.get(name, default)).timestamp()
            for name, default in (
                ("publishedAfter", "1970-01-01T00:00:00Z"),
                ("publishedBefore", "2999-01-01T00:00:00Z"),
            )
        )
        found = [
            each
            for each in self.world.search(self.name, query["q"])
            if not each.reply_to
            and each.visibility == "public"
            and after <= int(each.time) <= before
            and (query.get("safeSearch") == "none" or not each.sensitive)
        ]
        if query.get("order") != "date":
            found.sort(key=lambda each: each.text)
        page = self._page(query, found[: self.most_hits], objects.hit)
        return page | {"pageInfo": page["pageInfo"] | {"totalResults": 1_000_000}}

    def _threads(self, query: Params) -> Json:
        found = self._by_id(query, "videoId", video_id, comments=False)
        if not found:
            raise _refusal(404, "videoNotFound")
        if found[0] in self.without_comments:
            raise _refusal(403, "commentsDisabled")
        return self._page(query, comments_on(found[0])[::-1], objects.thread, 100)

    def _comments(self, query: Params) -> Json:
        if "id" in query:
            return {"items": [objects.comment(each, False) for each in self._by_id(query, "id", comment_id, True)]}
        replies = [each for parent in self._by_id(query, "parentId", comment_id, True) for each in comments_on(parent)]
        return self._page(query, replies, lambda each: objects.comment(each, False), 100)
