"""Mastodon servers: one for each host that a made-up account lives on. They all know each other's posts."""

from aiohttp import web

from socialcrawl.sandbox import DemoShare, Handler, Message, Part, Person, Refusal, Window, Wire, World, reply, stamp

from .objects import account, home, number_of, shown_id, status, status_id
from .stream import deliver

TOKEN = "sandbox-mastodon-token"
_SECOND = 1000 << 16


class MastodonSandbox(Part):
    name = "mastodon"
    environment = {"MASTODON_TOKEN": TOKEN}
    demo = DemoShare(
        seeds=("https://social.example/tags/havnen", "@borgmesterbo@social.example"),
        settings=("mastodon.server=social.example",),
        handle=lambda name: f"{name.replace('_', '')}@social.example",
        showpieces=True,
        streams=1,
    )
    order = 30
    seconds = 300

    def __init__(self, world: World, wire: Wire) -> None:
        super().__init__(world, wire)
        self.closed: set[str] = set()  # servers whose timelines need a login
        self.search_is_down = False  # it then finds nothing, as on a server that has none
        world.on_edit.append(self._announce_edit)

    def _announce_edit(self, message: Message) -> None:
        if message.author.platform == self.name and message.visibility == "public":
            self.wire.publish("update", message)

    def serves(self, host: str) -> bool:
        return any(person.platform == "mastodon" and home(person) == host for person in self.world.people)

    def robots_txt(self, host: str) -> str:
        return "User-agent: *\nDisallow: /media_proxy/\nDisallow: /interact/\n" if self.serves(host) else ""

    def limit_headers(self, window: Window) -> dict[str, str]:
        return {
            "X-RateLimit-Limit": str(window.limit),
            "X-RateLimit-Remaining": str(window.remaining),
            "X-RateLimit-Reset": stamp(window.reset),
        }

    def stream(self, request: web.Request) -> Handler | None:
        return self._stream if "/v1/streaming/" in request.path else None

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        if not _signed_in(request):
            raise Refusal(401, {"error": "Missing access token"})
        return await deliver(self.world, self.wire, request)

    async def answer(self, request: web.Request) -> web.StreamResponse:
        server, query = request.host, request.query
        signed_in = _signed_in(request)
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
                person = self._person(query["acct"] if "@" in query["acct"] else f"{query['acct']}@{server}")
                return reply(account(person, server) | {"statuses_count": self.world.count(person)})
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
                hits = self.world.search("mastodon", query["q"]) if signed_in and not self.search_is_down else []
                # It turns max_id into a time in whole seconds, and filters after it has cut the page.
                found = [m for m in self._select(request, hits, _SECOND) if not m.hidden]
                return reply(
                    {"accounts": [], "hashtags": [], "statuses": [status(m, server, self.world) for m in found]}
                )
            case ["statuses", id, *context]:
                message = next((m for m in shown(self.world.posts("mastodon")) if shown_id(m, server) == id), None)
                if message is None:
                    raise Refusal(404, {"error": "Record not found"})
                if not context:
                    return reply(status(message, server, self.world))
                above, below = (4096, 4096) if signed_in else (40, 60)
                family = {
                    "ancestors": shown(message.ancestors()[-above:]),
                    "descendants": [m for m in shown(message.descendants()[:below]) if not m.hidden],
                }
                return reply({name: [status(m, server, self.world) for m in found] for name, found in family.items()})
        return web.Response(status=404, text="Not found")

    def _person(self, name: str) -> Person:
        person = self.world.find("mastodon", name)
        if person is None:
            raise Refusal(404, {"error": "Record not found"})
        return person

    def _select(self, request: web.Request, messages: list[Message], unit: int = 1) -> list[Message]:
        query = request.query
        above, below = number_of(query.get("since_id", "0")), number_of(query.get("max_id", str(1 << 63)))
        below -= 0 if request.host.startswith("gts.") else below % unit
        found = [m for m in messages if above < status_id(m, request.host) < below]
        limit = min(int(query.get("limit", 20)), 40)
        size = min(limit, self.page_size)
        start = int(query.get("offset", 0)) * size // limit if "search" in request.path else 0  # small pages, in scale
        return found[start : start + size]

    def _page(self, request: web.Request, messages: list[Message]) -> web.Response:
        page = self._select(request, messages)
        link = _next(request, shown_id(page[-1], request.host)) if page else None
        return reply([status(message, request.host, self.world) for message in page], headers=link)


def _signed_in(request: web.Request) -> bool:
    return request.headers.get("Authorization") == f"Bearer {TOKEN}"


def _next(request: web.Request, cursor: int | str) -> dict[str, str]:
    url = request.url.with_query({"limit": request.query.get("limit", 20), "max_id": cursor})
    return {"Link": f'<{url}>; rel="next"'}
