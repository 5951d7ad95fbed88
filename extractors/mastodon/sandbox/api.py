"""Mastodon servers: one for each host that a made-up account lives on. They all know each other's posts."""

import zlib
from html import escape

from aiohttp import web

from socialcrawl.sandbox.part import Api, Json, Refusal, Window, reply, stamp
from socialcrawl.sandbox.world import Message, Person, World

TOKEN = "sandbox-mastodon-token"


def home(person: Person) -> str:
    return person.handle.partition("@")[2]


def status_id(message: Message, server: str) -> int:
    """Each server has its own id for a post."""
    return (int(message.time * 1000) << 16) + (message.serial + zlib.crc32(server.encode())) % 65536


def post_url(message: Message) -> str:
    return f"{_profile_url(message.author)}/{status_id(message, home(message.author))}"


def _profile_url(person: Person) -> str:
    return f"https://{home(person)}/@{person.handle.partition('@')[0]}"


def account(person: Person, server: str) -> Json:
    name, local = person.handle.partition("@")[0], home(person) == server
    return {
        "id": person.id if local else f"9{person.id}",
        "username": name,
        "acct": name if local else person.handle,
        "url": _profile_url(person),
        "display_name": person.name,
        "note": f"<p>{escape(person.description)}</p>",
        "avatar": person.avatar,
        "fields": [],
    } | ({"noindex": person.opted_out} if local else {})


def status(message: Message, server: str) -> Json:
    words = [escape(message.text)]
    words += [
        f'<a href="{_profile_url(p)}" class="u-url mention">@<span>{p.handle.partition("@")[0]}</span></a>'
        for p in message.mentions
    ]
    words += [
        f'<a href="https://{server}/tags/{tag}" class="mention hashtag" rel="tag">#<span>{tag}</span></a>'
        for tag in message.tags
    ]
    words += [
        f'<a href="{escape(url)}"><span class="invisible">{url[:8]}</span><span>{escape(url[8:])}</span></a>'
        for url in message.links
    ]
    media = [("image", url) for url in message.images] + [("video", message.video)] * bool(message.video)
    return {
        "id": str(status_id(message, server)),
        "uri": "/statuses/".join(post_url(message).replace("/@", "/users/").rsplit("/", 1)),
        "url": post_url(message),
        "created_at": stamp(message.time),
        "account": account(message.author, server),
        "content": f"<p>{' '.join(words)}</p>",
        "visibility": message.visibility,
        "language": None if message.label == "und" else message.label,
        "in_reply_to_id": message.reply_to and str(status_id(message.reply_to, server)),
        "replies_count": len(message.replies),
        "mentions": [account(person, server) for person in message.mentions],
        "tags": [{"name": tag, "url": f"https://{server}/tags/{tag}"} for tag in message.tags],
        "media_attachments": [{"id": "1", "type": kind, "url": url} for kind, url in media],
        "reblog": message.repost_of and status(message.repost_of, server),
        "quote": message.quote_of and {"state": "accepted", "quoted_status": status(message.quote_of, server)},
    }


class MastodonSandbox(Api):
    platform = "mastodon"
    seconds = 300

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.closed: set[str] = set()  # servers whose timelines need a login

    def serves(self, host: str) -> bool:
        return any(person.platform == "mastodon" and home(person) == host for person in self.world.people)

    def limit_headers(self, window: Window) -> dict[str, str]:
        return {
            "X-RateLimit-Limit": str(window.limit),
            "X-RateLimit-Remaining": str(window.remaining),
            "X-RateLimit-Reset": stamp(window.reset),
        }

    async def answer(self, request: web.Request) -> web.StreamResponse:
        server, query = request.host, request.query
        signed_in = request.headers.get("Authorization") == f"Bearer {TOKEN}"
        path = request.path.strip("/").split("/")
        if not signed_in and ("Authorization" in request.headers or (server in self.closed and "timelines" in path)):
            raise Refusal(
                401 if "Authorization" in request.headers else 422,
                {"error": "This method requires an authenticated user"},
            )

        def shown(messages: list[Message]) -> list[Message]:
            return [m for m in messages if m.visible and (signed_in or m.visibility in ("public", "unlisted"))]

        match path[2:] if path[0] == "api" else None:
            case ["instance"]:
                return reply({"uri": server, "domain": server, "version": "4.5.0", "api_versions": {"mastodon": 7}})
            case ["accounts", "lookup"]:
                return reply(
                    account(
                        self._person(query["acct"] if "@" in query["acct"] else f"{query['acct']}@{server}"), server
                    )
                )
            case ["accounts", id, "statuses"]:
                return self._page(request, shown(self.world.posts("mastodon", self._person(id))))
            case ["accounts", id, "followers"]:
                followers, start = self._person(id).followers, int(query.get("max_id", 0))
                end = start + min(int(query.get("limit", 40)), 80, self.page_size)
                return reply(
                    [account(person, server) for person in followers[start:end]],
                    headers=_next(request, end) if end < len(followers) else None,
                )
            case ["timelines", "tag", tag]:
                return self._page(request, shown(self.world.search("mastodon", f"#{tag}")))
            case ["timelines", "public"]:
                return self._page(
                    request,
                    shown([m for m in self.world.posts("mastodon") if home(m.author) == server and not m.repost_of]),
                )
            case ["search"]:
                found = self._select(request, self.world.search("mastodon", query["q"]) if signed_in else [])
                return reply({"accounts": [], "hashtags": [], "statuses": [status(m, server) for m in found]})
            case ["statuses", id, *context]:
                message = next(
                    (m for m in shown(self.world.posts("mastodon")) if str(status_id(m, server)) == id), None
                )
                if message is None:
                    raise Refusal(404, {"error": "Record not found"})
                if not context:
                    return reply(status(message, server))
                family = {
                    "ancestors": shown(message.ancestors())[:40],
                    "descendants": shown(message.descendants())[:60],
                }
                return reply({name: [status(m, server) for m in found] for name, found in family.items()})
        return web.Response(status=404, text="Not found")

    def _person(self, name: str) -> Person:
        person = self.world.find("mastodon", name)
        if person is None or person.state == "suspended":
            raise Refusal(410 if person else 404, {"error": "Record not found"})
        return person

    def _select(self, request: web.Request, messages: list[Message]) -> list[Message]:
        query = request.query
        above, below = int(query.get("since_id", 0)), int(query.get("max_id", 1 << 63))
        found = [m for m in messages if above < status_id(m, request.host) < below]
        return found[: min(int(query.get("limit", 20)), 40, self.page_size)]

    def _page(self, request: web.Request, messages: list[Message]) -> web.Response:
        page = self._select(request, messages)
        link = _next(request, status_id(page[-1], request.host)) if page else None
        return reply([status(message, request.host) for message in page], headers=link)


def _next(request: web.Request, cursor: int) -> dict[str, str]:
    url = request.url.with_query({"limit": request.query.get("limit", 20), "max_id": cursor})
    return {"Link": f'<{url}>; rel="next"'}
