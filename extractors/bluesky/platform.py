"""Which call answers which target, and the login that search needs."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct

from socialcrawl.plugin import (
    Account,
    Auth,
    Clock,
    Endpoint,
    Erased,
    Login,
    NotFound,
    Page,
    Platform,
    Post,
    Query,
    QueueStopped,
    Ref,
    Reply,
    Stream,
    StreamSeed,
    Temporary,
    Unavailable,
    check_status,
    json_or_none,
    read_each,
    with_query,
)

from . import addresses, jetstream
from .erasing import erase
from .replies import Json, Reader

PUBLIC = "https://public.api.bsky.app"
HANDLE, PASSWORD = "BLUESKY_HANDLE", "BLUESKY_APP_PASSWORD"
MILLISECONDS = Clock(1000)
# The method, the parameter that takes the value, and the key of the reply that holds the results.
_CALLS = {
    "account": ("app.bsky.actor.getProfile", "actor", "did"),
    "timeline": ("app.bsky.feed.getAuthorFeed", "actor", "feed"),
    "search": ("app.bsky.feed.searchPosts", "q", "posts"),
    "post": ("app.bsky.feed.getPostThread", "uri", "thread"),
    "thread": ("app.bsky.feed.getPostThread", "uri", "thread"),
    "followers": ("app.bsky.graph.getFollowers", "actor", "followers"),
    "list": ("app.bsky.graph.getList", "list", "items"),
    "feed": ("app.bsky.feed.getFeed", "feed", "feed"),
    "starterpack": ("app.bsky.graph.getStarterPack", "starterPack", "starterPack"),
}
_ABSENT = {"AccountTakedown": "suspended", "AccountDeactivated": "deactivated"}


def _time(position: int) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=position)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _by_handle(query: Query) -> bool:
    """These methods want a DID in the URI. It is resolved first, and then rides in front of the cursor."""
    return query.kind in ("list", "feed", "starterpack") and not query.value.startswith("at://did:")


class Bluesky(Platform):
    name = addresses.NAME
    also_called = ("bsky", "blue sky")
    credentials = (PASSWORD,)
    hosts = ("bsky.app", "bsky.social")
    quick_hosts = ("cdn.bsky.app", "video.bsky.app", "video.cdn.bsky.app", "bsky.social", "host.bsky.network")
    has_opt_out = domain_handles = undated_edits = True
    counts_reposts = False
    endpoints = {
        "timeline": Endpoint((1, 100), clock=MILLISECONDS, seeks=False, of_account=True, ignores_after=True),
        "search": Endpoint((1, 100), clock=MILLISECONDS),
        "followers": Endpoint((1, 100), of_account=True),
        "post": Endpoint(),
        "thread": Endpoint(),
        "list": Endpoint((1, 100)),
        "feed": Endpoint((1, 100)),
        "starterpack": Endpoint(),
        "stream": Endpoint(),
        "account": Endpoint(seed=False),
    }

    class Options(Struct):
        service: str = "https://bsky.social"
        jetstream: str = "wss://jetstream1.us-east.bsky.network/subscribe"

        def __post_init__(self) -> None:
            self.service = self.service.rstrip("/")
            if not self.jetstream.startswith(("wss://", "ws://")):
                raise ValueError("jetstream must be a wss:// URL")
            if not self.service.startswith("https://"):
                raise ValueError("service must be an https URL, since the password goes there")

    def __init__(self, options: Options, env: Mapping[str, str]) -> None:
        super().__init__(options, env)
        self._access = self._refresh = ""

    def recognise(self, text: str) -> Ref | None:
        return addresses.recognise(text)

    def seed(self, kind: str, value: str) -> Ref:
        if kind in ("search", "stream"):
            return Ref(self.name, kind, value)
        named = addresses.recognise(value) if "/" in value else None
        if self.endpoints[kind].of_account:
            return Ref(self.name, kind, addresses.actor(named.value if named else value))
        if named is None or addresses.COLLECTIONS.get(named.kind) != addresses.COLLECTIONS[kind]:
            raise ValueError(f"write the {kind}'s URL or its at:// URI")
        return Ref(self.name, kind, named.value)

    def web_url(self, ref: Ref) -> str:
        return addresses.web_url(ref)

    def streams(self, seeds: Sequence[StreamSeed]) -> Iterable[Stream]:
        own = [seed for seed in seeds if seed.ref.kind in ("stream", "search", "timeline")]
        resolver = f"{PUBLIC}/xrpc/com.atproto.identity.resolveHandle"
        return [jetstream.Jetstream(self.options.jetstream, own, resolver)] if own else []

    def read_message(self, url: str, message: bytes) -> Page:
        return jetstream.read_message(message)

    def fill(self, ref: Ref) -> Ref | None:
        if ref.kind != "stream":
            return ref
        # Its search knows neither OR nor a query without words.
        plain = " OR " not in ref.value and any(not word.startswith(("lang:", "*")) for word in ref.value.split())
        return Ref(self.name, "search", ref.value) if plain else None

    def recheck(self, account: Account) -> str:
        return account.id

    def can_look_up(self, post: Post) -> bool:
        return not post.repost_of

    def queue(self, kind: str, value: str) -> str:
        return "search" if kind == "search" else "public"

    def missing_credentials(self, kind: str, value: str) -> str:
        return " and ".join(name for name in (HANDLE, PASSWORD) if kind == "search" and not self.env.get(name))

    def secrets(self) -> Iterable[str]:
        return (*super().secrets(), self._access, self._refresh)

    def login(self, query: Query) -> Login | None:
        if query.kind != "search" or self._access:
            return None
        url = f"{self.options.service}/xrpc/com.atproto.server."
        if self._refresh:
            return Login(url + "refreshSession", {"Authorization": f"Bearer {self._refresh}"})
        body = {"identifier": self.env[HANDLE].strip().removeprefix("@"), "password": self.env[PASSWORD].strip()}
        return Login(url + "createSession", {"Content-Type": "application/json"}, json.dumps(body).encode())

    def logged_in(self, reply: Reply) -> None:
        if reply.status in (400, 401, 403):
            if not self._refresh:
                raise QueueStopped(f"Bluesky refused the login; check {HANDLE} and {PASSWORD}, then run again")
            self._refresh = ""
            return
        check_status(reply, "login")
        session = json_or_none(reply)
        self._access, self._refresh = session["accessJwt"], session["refreshJwt"]

    def authorize(self, query: Query, url: str) -> Auth:
        return Auth({"Authorization": f"Bearer {self._access}"} if query.kind == "search" else {})

    def request(self, query: Query) -> str:
        value, cursor = query.value, query.cursor
        if _by_handle(query):
            handle = value.split("/")[2]
            if not cursor:
                return with_query(f"{PUBLIC}/xrpc/com.atproto.identity.resolveHandle", {"handle": handle})
            did, _, cursor = cursor.partition(" ")
            value = value.replace(handle, did, 1)
        method, name, _ = _CALLS[query.kind]
        params: dict[str, Any] = {name: value, "cursor": cursor}
        if self.endpoints[query.kind].sizes[1] > 1:
            params["limit"] = query.size
        if query.kind == "search":
            params |= {"sort": "latest", "since": query.after and _time(query.after + 1)}
            params["until"] = query.before and _time(query.before)
        elif query.kind in ("post", "thread"):
            params |= dict.fromkeys(("depth", "parentHeight"), 100 if query.kind == "thread" else 0)
        return with_query(f"{self.options.service if query.kind == 'search' else PUBLIC}/xrpc/{method}", params)

    def resume_at(self, reply: Reply) -> float | None:
        return reply.spent_until("ratelimit")

    def erase(self, reply: Reply, erased: Erased) -> bytes:
        return erase(reply.body, erased)

    def parse(self, query: Query, reply: Reply) -> Page:
        body = json_or_none(reply)
        if reply.status >= 300:
            self._refused(query, reply, body if isinstance(body, dict) else {})
        resolving = _by_handle(query) and not query.cursor
        key = "did" if resolving else _CALLS[query.kind][2]
        if not isinstance(body, dict) or key not in body:
            raise Temporary("the reply is not a page of the API")
        if resolving:
            return Page(cursor=body["did"] + " ")
        page = self._read(query, body, body[key])
        if query.kind == "search":  # its cursor may end before the hits do, and hidden posts make a page short
            page.more = bool(body[key])
        if cursor := body.get("cursor"):
            page.cursor = f"{query.cursor.partition(' ')[0]} {cursor}" if _by_handle(query) else cursor
        return page

    def _read(self, query: Query, body: Json, results: Any) -> Page:
        reader = Reader()
        page = reader.page
        match query.kind:
            case "account":
                page.members = [reader.account(body).id]
            case "timeline" | "feed":
                page.posts = read_each(results, reader.feed_item, page.problems)
            case "search":
                page.posts = read_each(results, reader.post, page.problems)
            case "post" | "thread":
                reader.thread(results)
                if "post" not in results and not page.posts:  # an erased post keeps its replies
                    raise Unavailable("blocked") if results.get("blocked") else NotFound()
            case "followers":
                page.members = [account.id for account in read_each(results, reader.account, page.problems)]
            case "list":
                members = read_each(results, lambda item: reader.account(item["subject"]), page.problems)
                page.refs = [Ref(self.name, "timeline", account.id) for account in members]
            case "starterpack":
                page.refs = [Ref(self.name, "list", results["list"]["uri"])] if results.get("list") else []
        return page

    def _refused(self, query: Query, reply: Reply, body: Json) -> None:
        error, message = str(body.get("error", "")), str(body.get("message", ""))
        if query.kind == "search" and (error in ("ExpiredToken", "InvalidToken") or reply.status == 401):
            self._access = ""
            raise Temporary("the session has expired")
        if reply.status in (400, 404) and error in _ABSENT:
            raise Unavailable(_ABSENT[error])
        if reply.status in (400, 404) and (error == "NotFound" or "not found" in message.lower()):
            raise NotFound
        check_status(reply, message or error)
