"""Which call answers which target. Each server is a queue, and the token goes only to its own."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from msgspec import Struct

from socialcrawl.plugin import (
    Account,
    Auth,
    Clock,
    Endpoint,
    Erased,
    Mention,
    NotFound,
    NotThisPlatform,
    Page,
    Platform,
    Post,
    Query,
    Ref,
    Refused,
    Reply,
    Stream,
    StreamSeed,
    Temporary,
    Unavailable,
    check_status,
    read_each,
    with_query,
)

from . import addresses
from .addresses import server_of
from .erasing import erase
from .replies import IDS, Reader, is_public
from .streams import MastodonStream, read_message

TOKEN = "MASTODON_TOKEN"
_ASK_HOME = "webfinger"  # a lookup's cursor; any other is the server that holds the account
_AGAIN = "again"  # in a cursor: its page starts with a post that has been seen
_NEXT = re.compile(r'<([^<>]*)>\s*;\s*rel="?next')
_ANONYMOUS_THREAD = 60
_NOT_PUBLIC = re.compile(rb'visibility\\?":\s*\\?"(?!public|unlisted)|local_only\\?":\s*true')


class Mastodon(Platform):
    name = addresses.NAME
    also_called = ("fediverse",)
    credentials = (TOKEN,)
    unknowable = ("Posts that a Mastodon server never received from other servers.",)
    has_opt_out = domain_handles = federated = True
    endpoints = {
        "timeline": Endpoint((1, 40), clock=IDS, seeks=False, of_account=True, ignores_after=True),
        "hashtag": Endpoint((5, 40), clock=IDS, seeks=False, backdated=True),
        "local": Endpoint((5, 40), clock=IDS, seeks=False, backdated=True),
        "search": Endpoint((2, 40), clock=Clock(IDS.ticks), hides_pages=True),
        "followers": Endpoint((1, 80), of_account=True),
        "post": Endpoint(),
        "thread": Endpoint(),
        "stream": Endpoint(),
        "account": Endpoint(seed=False),
    }

    class Options(Struct):
        server: str = ""

        def __post_init__(self) -> None:
            self.server = self.server and addresses.server_name(self.server)

    def __init__(self, options: Options, env: Mapping[str, str]) -> None:
        super().__init__(options, env)
        self._need_token = {"search", "stream", "thread"}  # grows as the server refuses anonymous calls

    def recognise(self, text: str) -> Ref | None:
        return addresses.recognise(text)

    def seed(self, kind: str, value: str) -> Ref:
        if kind in ("search", "hashtag"):
            return addresses.on_server(kind, value, self.options.server)
        if kind == "stream":
            return Ref(
                self.name, kind, self.seed("hashtag" if value.startswith("#") or "@" in value else "local", value).value
            )
        if kind == "local":
            return Ref(self.name, kind, addresses.server_name(value))
        named = addresses.recognise(value) if "/" in value else None
        if self.endpoints[kind].of_account:
            return addresses.account(kind, named.value if named else value, self.options.server)
        if named is None or named.kind != "post":
            raise ValueError("write the post's URL")
        return Ref(self.name, kind, named.value)

    def hashtag(self, tag: str, seen_in: Post | None = None) -> Ref:
        server = seen_in.locator.partition("/")[0] if seen_in else self.options.server
        return addresses.on_server("hashtag", tag, server)

    def web_url(self, ref: Ref) -> str:
        return addresses.web_url(ref)

    def mention_url(self, mention: Mention, post: Post) -> str:
        server = post.locator.partition("/")[0]
        return f"https://{server}/@{quote(mention.handle.removesuffix('@' + server), safe='@:')}"

    def streams(self, seeds: Sequence[StreamSeed]) -> Iterable[Stream]:
        timelines = ((seed, self.fill(seed.ref)) for seed in seeds)
        return [
            MastodonStream(seed, ref, server_of(ref.kind, ref.value))
            for seed, ref in timelines
            if ref.kind in ("hashtag", "local")
        ]

    def read_message(self, url: str, message: bytes) -> Page:
        return read_message(url, message)

    def fill(self, ref: Ref) -> Ref:
        return Ref(self.name, "hashtag" if "@" in ref.value else "local", ref.value) if ref.kind == "stream" else ref

    def recheck(self, account: Account) -> str:
        return account.id

    def redact(self, reply: Reply) -> bytes:
        """A token also gets what only its owner may see. None of that is archived."""
        if not self.env.get(TOKEN) or not _NOT_PUBLIC.search(reply.body):
            return reply.body
        try:
            body = reply.json()
        except (ValueError, RecursionError):
            return b""
        public = _without_private(body)
        return reply.body if public == body else json.dumps(public, ensure_ascii=False).encode()

    def queue(self, kind: str, value: str) -> str:
        return server_of(kind, value)

    def _has_token_for(self, server: str) -> bool:
        return bool(self.env.get(TOKEN)) and server == self.options.server

    def missing_credentials(self, kind: str, value: str) -> str:
        server = server_of(kind, value)
        return (
            f"{TOKEN}, and mastodon.server={server}"
            if kind in ("search", "stream") and not self._has_token_for(server)
            else ""
        )

    def authorize(self, query: Query, url: str) -> Auth:
        host = urlsplit(url).netloc
        if query.kind == "stream":  # it may be served from a subdomain; the call that asks for which needs no token
            host = (
                self.options.server if "/streaming/" in url and f".{host}".endswith(f".{self.options.server}") else "-"
            )
        needed = query.kind in self._need_token and self._has_token_for(host)
        return Auth({"Authorization": f"Bearer {self.env[TOKEN].strip()}"} if needed else {})

    def request(self, query: Query) -> str:
        server, words = server_of(query.kind, query.value), query.value.rpartition("@")[0]
        id = quote(query.value.partition("/")[2], safe="")
        paging: dict[str, Any] = {"limit": query.size, "max_id": query.cursor.partition(" ")[0]}
        # No lower bound is sent: only a post from below the mark shows that nothing lies between.
        if query.kind == "search" and query.before and not query.cursor:
            paging["max_id"] = -(-query.before // IDS.ticks) * IDS.ticks  # the server rounds it down to a second
        if query.kind == "account":
            if query.cursor == _ASK_HOME:
                return with_query(f"https://{server}/.well-known/webfinger", {"resource": f"acct:{query.value}"})
            return with_query(f"https://{query.cursor or server}/api/v1/accounts/lookup", {"acct": words})
        calls: dict[str, tuple[str, dict[str, Any]]] = {
            "timeline": (f"v1/accounts/{id}/statuses", paging),
            "followers": (f"v1/accounts/{id}/followers", paging),
            "hashtag": (f"v1/timelines/tag/{quote(words, safe='')}", paging),
            "local": ("v1/timelines/public", {"local": "true"} | paging),
            "search": ("v2/search", {"q": words, "type": "statuses", "offset": query.offset or None} | paging),
            "post": (f"v1/statuses/{id}", {}),
            "thread": (f"v1/statuses/{id}/context", {}),
        }
        path, params = calls[query.kind]
        return with_query(f"https://{server}/api/{path}", params)

    def resume_at(self, reply: Reply) -> float | None:
        return reply.spent_until("x-ratelimit")

    def erase(self, reply: Reply, erased: Erased) -> bytes:
        return erase(reply.body, erased)

    def parse(self, query: Query, reply: Reply) -> Page:
        server = urlsplit(reply.url).netloc
        try:
            body = reply.json()
        except (ValueError, RecursionError):
            body = None
        if query.cursor == _ASK_HOME and query.kind == "account":
            return _home_of(server, reply, body)
        if query.kind in ("timeline", "followers", "hashtag", "local"):
            understood = isinstance(body, list)
        else:
            understood = isinstance(body, dict) and bool(body.keys() & {"acct", "account", "ancestors", "statuses"})
        if reply.status >= 300 or not understood:
            return self._refused(query, reply, body)
        reader = Reader(server)
        page = reader.page
        match query.kind:
            case "account":
                account = reader.account(body)
                if account.relay:
                    raise Unavailable(f"{server} answers with an account of another server")
                if query.cursor:  # WebFinger has vouched for the seed's own domain
                    account.handle, account.guessed_handle = (
                        f"{body['username']}@{server_of('account', query.value)}",
                        False,
                    )
                if body.get("suspended"):
                    return Page(missing={query.value: "suspended"})
                page.members = [account.id]
            case "followers":
                page.members = [account.id for account in read_each(body, reader.account, page.problems)]
            case "post":
                reader.posts([body])
            case "thread":
                self._read_thread(query, reader, body)
            case "search":
                _read_search(query, reader, body["statuses"])
            case _:
                reader.posts(body)
                page.cursor = _last_id(page)  # a page without a link is no proof of the end
        if link := _NEXT.search(reply.headers.get("link", "")):
            # Only the cursor is taken from the link, so that a server cannot send us elsewhere.
            page.cursor = parse_qs(link[1].partition("?")[2]).get("max_id", [""])[0]
        if query.kind in ("timeline", "hashtag", "local"):
            _check_the_end(query, page)
        return page

    def _read_thread(self, query: Query, reader: Reader, body: dict[str, Any]) -> None:
        page = reader.page
        reader.posts(body["ancestors"] + body["descendants"])
        for post in page.posts:
            if post.reply_to:  # the root's own call gives the whole of it
                post.thread = ""
        page.refs = [Ref(self.name, "post", query.value)]  # a context leaves out the post itself
        # The server cuts first, and then takes out what is private.
        if len(body["descendants"]) > _ANONYMOUS_THREAD // 2 and not self._has_token_for(reader.server):
            page.doubt = (
                f"without {TOKEN} and mastodon.server={reader.server}, the server gives only {_ANONYMOUS_THREAD}"
            )

    def _refused(self, query: Query, reply: Reply, body: Any) -> Page:
        server = urlsplit(reply.url).netloc
        error = body.get("error") if isinstance(body, dict) else None
        if reply.status == 429 or reply.status >= 500:
            check_status(reply)
        if not isinstance(error, str):
            if reply.status < 300 and (query.kind in ("timeline", "followers", "thread") or "json" in reply.media_type):
                raise Temporary("the reply is not a page of the API")
            if query.kind == "account" and not query.cursor:
                return Page(cursor=_ASK_HOME)
            raise NotThisPlatform(f"{server} does not answer as a Mastodon server")
        if reply.status in (401, 403, 422):
            if not self._has_token_for(server):
                raise Refused(f"{server} wants a login for this; set {TOKEN}, and mastodon.server={server}")
            if query.kind in self._need_token:
                raise Refused(f"{server} refused the token ({error}); check {TOKEN}")
            self._need_token.add(query.kind)
            raise Temporary(f"{server} wants a login for this")
        if reply.status == 404:
            raise NotFound
        raise Unavailable("suspended or deleted") if reply.status == 410 else Refused(f"HTTP {reply.status}: {error}")


def _without_private(value: Any) -> Any:
    """A status that is not public keeps only what paging needs."""
    if isinstance(value, list):
        return [*map(_without_private, value)]
    if not isinstance(value, dict):
        return value
    if "visibility" in value and not is_public(value):
        return {"id": value.get("id"), "created_at": value.get("created_at"), "visibility": "private"}
    if isinstance(payload := value.get("payload"), str) and payload.startswith("{"):  # a stream's event
        return value | {"payload": json.dumps(_without_private(json.loads(payload)))}
    return {name: _without_private(part) for name, part in value.items()}


def _id(post: Post) -> str:
    return post.locator.partition("/")[2]


def _last_id(page: Page) -> str:
    return _id(page.posts[-1]) if page.posts else ""


def _check_the_end(query: Query, page: Page) -> None:
    """A server in trouble answers as at the end of a list. So after an empty page, the last post is asked for again.

    For that, a cursor carries a second id: that of the post before the last.
    """
    step_back = query.cursor.partition(" ")[2]
    if len(page.posts) > 1 and page.cursor:
        page.cursor += f" {_id(page.posts[-2])}"
    elif step_back and not (page.posts or page.problems or page.cursor):
        if step_back == _AGAIN:
            page.doubt = "a page is empty where a post is known to be"
        else:
            page.cursor = f"{step_back} {_AGAIN}"


def _read_search(query: Query, reader: Reader, statuses: list[Any]) -> None:
    """Mastodon pages it by the second. Servers with ids of another kind get their last id back."""
    page = reader.page
    reader.posts(statuses)
    page.more = bool(statuses)
    if page.posts and str(page.posts[-1].position) != _last_id(page):
        page.cursor = _last_id(page)
    for post in page.posts:
        post.position = post.position and post.position - post.position % IDS.ticks
    if not (statuses or query.before or query.cursor):
        page.doubt = f"there are no hits, or the search of {reader.server} is down or switched off"


def _home_of(server: str, reply: Reply, body: Any) -> Page:
    """An account's name may use one domain while its server runs on another."""
    links = body.get("links", ()) if isinstance(body, dict) else ()
    found = reply.headers.get("location") or next((link["href"] for link in links if link.get("rel") == "self"), "")
    if found.startswith("https://") and (home := addresses.server_name(found)) != server:
        return Page(cursor=home)
    raise NotThisPlatform(f"{server} does not answer as a Mastodon server")
