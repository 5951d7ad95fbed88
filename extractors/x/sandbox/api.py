"""X's API v2, as its documentation describes it."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from functools import partial

from aiohttp import web

from socialcrawl.plugin import seconds
from socialcrawl.sandbox import (
    DAY,
    DemoShare,
    Handler,
    Json,
    Message,
    Part,
    Person,
    Refusal,
    Window,
    Wire,
    World,
    reply,
)

from .objects import Renderer, post_id, user
from .query import matches
from .stream import change_rules, deliver

TOKEN = "sandbox-x-bearer-token"
_PROBLEMS = "https://api.x.com/2/problems/"


def invalid(name: str, value: str, message: str) -> Refusal:
    error = {"parameters": {name: [value]}, "message": message}
    detail = "One or more parameters to your request was invalid."
    return Refusal(
        400, {"errors": [error], "title": "Invalid Request", "detail": detail, "type": _PROBLEMS + "invalid-request"}
    )


def absent(value: str, resource: str, state: str) -> Json:
    title, detail, kind = {
        "suspended": ("Forbidden", f"User has been suspended: [{value}].", "resource-not-found"),
        "protected": (
            "Authorization Error",
            "Sorry, you are not authorized to see this.",
            "not-authorized-for-resource",
        ),
    }.get(state, ("Not Found Error", f"Could not find {resource}: [{value}].", "resource-not-found"))
    return {
        "value": value,
        "resource_id": value,
        "resource_type": resource,
        "title": title,
        "detail": detail,
        "type": _PROBLEMS + kind,
    }


class XSandbox(Part):
    name = "x"
    hosts = ("api.x.com", "api.twitter.com")
    environment = {"X_BEARER_TOKEN": TOKEN}
    shortener = "t.co"
    edits_get_new_ids = True
    demo = DemoShare(
        seeds=("https://twitter.com/search/%23havnen", "@borgmester_bo", "https://twitter.com/#!/klima_karen"),
        handle=lambda name: name,
        locations=True,
        streams=1,
        notices=('{"limit": {"track": 4}}',),
    )
    order = 10
    calls = 10_000

    def __init__(self, world: World, wire: Wire) -> None:
        super().__init__(world, wire)
        self.billed = 0.0  # USD, counting the objects in `includes`
        self.credit = float("inf")
        self.capped = False
        self.spend_cap = float("inf")
        self.largest_page = 500  # archive searches for more get a 503
        self.charged: set[tuple[int, float, str, bool]] = set()
        self._results: dict[str, list[Message]] = {}
        self.classic_names = True  # whether they are still accepted
        self.rules: list[Json] = []  # of the filtered stream

    def bucket(self, request: web.Request) -> str:
        return re.sub(r"\d{2,}", "", request.path)

    def limit_headers(self, window: Window) -> dict[str, str]:
        return {f"x-rate-limit-{name}": str(value) for name, value in vars(window).items()}

    def too_many(self) -> Json:
        return {"title": "Too Many Requests", "detail": "Too Many Requests", "type": "about:blank", "status": 429}

    def admit(self, request: web.Request) -> None:
        authorization = request.headers.get("Authorization", "")
        if authorization != f"Bearer {TOKEN}" and "oauth_signature=" not in authorization:
            raise Refusal(
                401, {"title": "Unauthorized", "type": "about:blank", "status": 401, "detail": "Unauthorized"}
            )
        if self.billed >= self.credit:
            raise Refusal(
                402, {"title": "CreditsDepleted", "detail": "No credits are left.", "type": _PROBLEMS + "credits"}
            )
        if self.billed >= self.spend_cap:
            raise Refusal(403, {"title": "SpendCapReached", "status": 403, "type": _PROBLEMS + "spend-cap-reached"})
        if self.capped:
            raise Refusal(429, {"title": "UsageCapExceeded", "period": "Monthly", "type": _PROBLEMS + "usage-capped"})
        if "tweet.fields" in request.query and not self.classic_names:
            raise invalid("tweet.fields", "", "The query parameter [tweet.fields] is not one of the known ones")

    async def handle(self, request: web.Request) -> web.StreamResponse:
        if request.path.endswith("/stream/rules"):
            return await change_rules(self, request)
        return await super().handle(request)

    def stream(self, request: web.Request) -> Handler | None:
        return partial(deliver, self) if request.path.endswith("/stream") else None

    async def answer(self, request: web.Request) -> web.StreamResponse:
        self.admit(request)
        query = request.query
        match request.path.split("/")[2:]:
            case ["tweets", "search", "recent" | "all" as reach]:
                body = self._search(query, reach)
            case ["users", id, "tweets" | "followers" as what]:
                body = self._of_account(query, id, what)
            case ["users", "by"] | ["users"]:
                body = self._users((query.get("usernames") or query["ids"]).split(","))
            case ["tweets"]:
                body = self._posts(query)
            case _:
                raise Refusal(404, {"title": "Not Found", "type": "about:blank", "status": 404})
        return reply(self.bill(body, request.path.endswith("/followers")))

    def bill(self, body: Json, followers: bool = False) -> Json:
        """Each object once in a UTC day."""
        data = body.get("data", [])
        objects = data if isinstance(data, list) else [data]
        for name in ("tweets", "posts", "users"):
            objects = objects + body.get("includes", {}).get(name, [])
        day = int(self.world.now() // DAY)
        new = {(day, 0.005 if "text" in entry else 0.010, entry["id"], followers) for entry in objects} - self.charged
        self.billed += sum(price for _, price, _, _ in new)
        self.charged |= new
        return body

    def _size(self, query: Mapping[str, str], least: int, most: int) -> int:
        size = query.get("max_results", "10")
        if not least <= int(size) <= most:
            raise invalid("max_results", size, f"`max_results` must be between {least} and {most}")
        return min(int(size), self.page_size)

    def _search(self, query: Mapping[str, str], reach: str) -> Json:
        start = self.world.now() - (7 if reach == "recent" else 30) * DAY
        for name in ("since_id", "until_id"):
            if reach == "recent" and name in query and (int(query[name]) >> 22) / 1000 + 1288834974.657 < start:
                raise invalid(name, query[name], f"'{name}' must be the id of a post from the last 7 days")
        if reach == "all" and int(query.get("max_results", 10)) > self.largest_page:
            raise Refusal(503, {"title": "Service Unavailable", "type": "about:blank", "status": 503})
        start = seconds(query["start_time"]) if "start_time" in query else start
        end = seconds(query["end_time"]) if "end_time" in query else float("inf")
        if not query.get("next_token") or query["query"] not in self._results:  # later pages come from a snapshot
            found = (m for m in self.world.posts("x") if start <= m.time < end and m.searchable and not m.repost_of)
            self._results[query["query"]] = [message for message in found if matches(message, query["query"])]
        return self._page(
            query, self._results[query["query"]], self._size(query, 10, 100 if reach == "recent" else 500)
        )

    def _of_account(self, query: Mapping[str, str], id: str, what: str) -> Json:
        person = self.world.find("x", id)
        if person is None or person.state != "active":
            return {"errors": [absent(id, "user", person.state if person else "gone")]}
        if what == "tweets":
            return self._page(query, self.world.posts("x", person)[:3200], self._size(query, 5, 100))
        start = int(query.get("pagination_token", "F0")[1:])
        end = start + self._size(query, 1, 1000)
        users = [user(follower, self.world) for follower in person.followers[start:end]]
        more = {"next_token": f"F{end}"} if end < len(person.followers) else {}
        return ({"data": users} if users else {}) | {"meta": {"result_count": len(users), **more}}

    def _page(self, query: Mapping[str, str], messages: list[Message], size: int) -> Json:
        token = query.get("next_token") or query.get("pagination_token") or f"t{1 << 63:x}"
        if not re.fullmatch("t[0-9a-f]+", token):
            raise invalid("pagination_token", token, "The pagination token is not valid")
        above, below = int(query.get("since_id", 0)), min(int(query.get("until_id", 1 << 63)), int(token[1:], 16))
        first = bisect_right(messages, -below, key=lambda message: -post_id(message))
        found = [message for message in messages[first : first + size + 1] if post_id(message) > above]
        page = found[:size]
        meta: Json = {"result_count": len(page)}
        if page:
            meta |= {"newest_id": str(post_id(page[0])), "oldest_id": str(post_id(page[-1]))}
        if len(found) > size:
            meta["next_token"] = f"t{post_id(page[-1]):x}"
        return Renderer(self.world, query).page(page) | {"meta": meta}

    def _users(self, names: list[str]) -> Json:
        people: dict[str, Person | None] = {name: self.world.find("x", name) for name in names}
        found = {name: person for name, person in people.items() if person and person.state != "suspended"}
        errors = [
            absent(name, "user", person.state if person else "gone")
            for name, person in people.items()
            if name not in found
        ]
        return {
            key: value
            for key, value in (("data", [user(person, self.world) for person in found.values()]), ("errors", errors))
            if value
        }

    def _posts(self, query: Mapping[str, str]) -> Json:
        ids = query["ids"].split(",")
        if len(ids) > 100:
            raise invalid("ids", query["ids"], "At most 100 ids")
        found = {
            id: message
            for id in ids
            if (message := self.world.by_serial(int(id) & 0x3FFFFF))
            and self.world.stands(message)
            and str(post_id(message)) == id
        }
        errors = [absent(id, "tweet", "gone") for id in ids if id not in found]
        return Renderer(self.world, query).page(list(found.values())) | ({"errors": errors} if errors else {})
