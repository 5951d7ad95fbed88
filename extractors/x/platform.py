"""Which call answers which target, and what X's errors mean."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import quote

from msgspec import Struct

from socialcrawl.plugin import (
    Account,
    Auth,
    Clock,
    Endpoint,
    Erased,
    Mention,
    Page,
    Platform,
    Post,
    Query,
    QueueStopped,
    Ref,
    Refused,
    Reply,
    Stopped,
    Stream,
    StreamSeed,
    Temporary,
    TooOld,
    check_status,
    iso,
    json_or_none,
    seconds,
    with_query,
)

from . import addresses
from .erasing import erase
from .replies import (
    NOT_FOUND,
    POST_PRICE,
    USER_PRICE,
    WORST_POST_PRICE,
    Json,
    absence,
    error_type,
    read_accounts,
    read_posts,
)
from .streams import API, SAMPLE, XStream, read_message

BEARER = "X_BEARER_TOKEN"
OAUTH1 = ("X_API_KEY", "X_API_SECRET", "X_ACCESS_TOKEN", "X_ACCESS_TOKEN_SECRET")
IDS = Clock(1000 << 22, 1288834974.657, unique=True)
_OWN_CODES = {"he": "iw", "id": "in", "nb": "no", "nn": "no"}
WEEK = 7 * 24 * 3600

_USER_FIELDS = (
    "created_at,description,entities,location,name,profile_image_url,protected,public_metrics,url,username,withheld"
)
_POST_FIELDS = "article,attachments,conversation_id,created_at,edit_controls,entities,geo,lang,possibly_sensitive,public_metrics,withheld"
_EXPANSIONS = (
    "author_id,article.cover_media,article.media_entities,attachments.media_keys,attachments.poll_ids,geo.place_id"
)
_RELATED = {
    "user.fields": _USER_FIELDS,
    "media.fields": "alt_text,duration_ms,height,preview_image_url,type,url,variants,width",
    "place.fields": "country,country_code,full_name,geo,name,place_type",
    "poll.fields": "end_datetime,options,voting_status",
}
# Mentioned accounts are not expanded: their number has no bound, so the price would have none.
FIELDS = {
    "classic": {
        "tweet.fields": f"{_POST_FIELDS},author_id,in_reply_to_user_id,note_tweet,referenced_tweets",
        "expansions": f"{_EXPANSIONS},referenced_tweets.id,referenced_tweets.id.author_id,"
        "referenced_tweets.id.attachments.media_keys",
        **_RELATED,
    },
    "2026": {
        "post.fields": f"{_POST_FIELDS},note_post",
        "expansions": f"{_EXPANSIONS},referenced_posts,username",
        **_RELATED,
    },
}
# Even so a reply has each post's text, so it must tell whose that is. With no users expanded, these cost nothing more.
_BARE_FIELDS = {
    "classic": {"tweet.fields": "author_id,created_at,entities,referenced_tweets"},
    "2026": {"post.fields": "author_id,created_at,entities,referenced_posts"},
}
_WORST = WORST_POST_PRICE
_WORST_ON_TIMELINE = _WORST - USER_PRICE * 4 / 5  # one author serves a page of at least five


class X(Platform):
    name = addresses.NAME
    also_called = ("twitter", "x/twitter", "twitter/x")
    credentials = (BEARER, *OAUTH1)
    takes_bare_handles = reposts_by_words = True
    unknowable = (
        "X's ordinary search reaches back only 7 days.",
        "Reposts that match a search of X: it has left them out since 2026-05-04, also where it fills a stream's break.",
    )
    hosts = ("x.com", "twitter.com")
    quick_hosts = ("t.co", "twimg.com")
    endpoints = {
        "search": Endpoint((10, 100), price=_WORST, bare_price=POST_PRICE, clock=IDS, window=WEEK, filters=True),
        "archive": Endpoint((10, 500), price=_WORST, bare_price=POST_PRICE, clock=Clock(), pause=1, filters=True),
        "timeline": Endpoint((5, 100), price=_WORST_ON_TIMELINE, clock=IDS, cap=3200, of_account=True),
        "followers": Endpoint((1, 1000), price=USER_PRICE, of_account=True),
        "thread": Endpoint((10, 100), price=_WORST, bare_price=POST_PRICE, clock=IDS, window=WEEK),
        "post": Endpoint(batch=100, price=_WORST, bare_price=POST_PRICE),
        "stream": Endpoint(),
        "media": Endpoint(batch=100, price=_WORST, bare_price=POST_PRICE, seed=False),
        "account": Endpoint(batch=100, price=USER_PRICE, seed=False),
    }

    class Options(Struct):
        field_names: Literal["auto", "classic", "2026"] = "auto"

    def __init__(self, options: Options, env: Mapping[str, str]) -> None:
        super().__init__(options, env)
        self.names = "classic" if options.field_names == "auto" else options.field_names

    def recognise(self, text: str) -> Ref | None:
        return addresses.recognise(text)

    def seed(self, kind: str, value: str) -> Ref:
        if kind in ("search", "archive", "stream"):
            return addresses.search(kind, value)
        named = addresses.recognise(value) if "/" in value else None
        read = addresses.account if self.endpoints[kind].of_account else addresses.post
        return read(kind, named.value if named else value)

    def web_url(self, ref: Ref) -> str:
        return addresses.web_url(ref)

    def mention_url(self, mention: Mention, post: Post) -> str:
        return f"https://x.com/{quote(mention.handle) or 'i/user/' + quote(mention.id)}"

    def other_urls(self, url: str) -> Iterable[str]:
        return [url.replace("https://x.com/", "https://twitter.com/", 1)]

    def streams(self, seeds: Sequence[StreamSeed]) -> Iterable[Stream]:
        def check(reply: Reply) -> None:
            if reply.status >= 300:
                body = json_or_none(reply)
                self.refused(Query("stream", ("",)), reply, body if isinstance(body, dict) else {})

        sample = [seed for seed in seeds if (seed.ref.kind, seed.ref.value) == ("stream", SAMPLE)]
        ruled = [seed for seed in seeds if seed.ref.kind in ("stream", "search", "timeline") and seed not in sample]
        # The streams have kept the classic names.
        return [
            XStream(name, own, FIELDS["classic"], check) for name, own in ((SAMPLE, sample), ("filter", ruled)) if own
        ]

    def read_message(self, url: str, message: bytes) -> Page:
        return read_message(message)

    def fill(self, ref: Ref) -> Ref | None:
        return ref if ref.kind != "stream" else None if ref.value == SAMPLE else Ref(self.name, "search", ref.value)

    def recheck(self, account: Account) -> str:
        return f"id:{account.id}"

    def queue(self, kind: str, value: str) -> str:
        if kind == "account" and value.startswith("id:"):
            return "account by id"
        return {"thread": "search", "media": "post"}.get(kind, kind)

    def missing_credentials(self, kind: str, value: str) -> str:
        if self.env.get(BEARER) or (kind not in ("archive", "stream") and all(map(self.env.get, OAUTH1))):
            return ""
        return BEARER if kind in ("archive", "stream") else f"{BEARER} (or all of {', '.join(OAUTH1)})"

    def authorize(self, query: Query, url: str) -> Auth:
        if token := self.env.get(BEARER, "").strip():
            return Auth({"Authorization": f"Bearer {token}"})
        from tweepy import OAuth1UserHandler

        signer = OAuth1UserHandler(*(self.env[name].strip() for name in OAUTH1)).apply_auth().client
        _, headers, _ = signer.sign(url)
        return Auth({"Authorization": headers["Authorization"]})

    def request(self, query: Query) -> str:
        path, params = self._call(query)
        fields = {"user.fields": _USER_FIELDS} if query.kind in ("account", "followers") else FIELDS[self.names]
        if query.bare:
            fields = _BARE_FIELDS[self.names]
        return with_query(f"{API}/{path}", params | fields)

    def _call(self, query: Query) -> tuple[str, dict[str, Any]]:
        values = ",".join(query.values)
        if query.kind == "account":
            by_id = values.startswith("id:")
            return ("users", {"ids": values.replace("id:", "")}) if by_id else ("users/by", {"usernames": values})
        if query.kind in ("post", "media"):
            return "tweets", {"ids": values}
        if query.languages:
            values = f"({values}) ({' OR '.join(f'lang:{_OWN_CODES.get(code, code)}' for code in query.languages)})"
        size = {"max_results": query.size}
        if query.kind == "followers":
            return f"users/{quote(values, safe='')}/followers", size | {"pagination_token": query.cursor}
        if query.kind == "archive":
            # Without a start it would cover only 30 days. Early ids tell no time, so this list goes by seconds.
            start = max((query.after or 0) + 1, seconds("2006-03-21"))
            span = {"start_time": iso(start), "end_time": query.before and iso(query.before)}
            return "tweets/search/all", {"query": values, **size, **span, "next_token": query.cursor}
        bounds = size | {"since_id": query.after, "until_id": query.before}
        if query.kind == "timeline":
            return f"users/{quote(values, safe='')}/tweets", bounds | {"pagination_token": query.cursor}
        terms = f"conversation_id:{values}" if query.kind == "thread" else values
        return "tweets/search/recent", {"query": terms, **bounds, "next_token": query.cursor}

    def resume_at(self, reply: Reply) -> float | None:
        return reply.spent_until("x-rate-limit")

    def erase(self, reply: Reply, erased: Erased) -> bytes:
        return erase(reply.body, erased)

    def parse(self, query: Query, reply: Reply) -> Page:
        body = json_or_none(reply)
        if reply.status >= 300:
            self.refused(query, reply, body if isinstance(body, dict) else {})
        if not isinstance(body, dict) or not body.keys() & {"data", "meta", "errors"}:
            raise Temporary("the reply is not a page of the API")
        if query.kind in ("account", "followers"):
            page = read_accounts(body, query.kind == "followers")
        else:
            page = read_posts(body, query.value if query.kind == "timeline" else "")
        page.cursor = (body.get("meta") or {}).get("next_token") or ""
        errors = [error for error in body.get("errors") or () if isinstance(error, dict)]
        if self.endpoints[query.kind].batch > 1:
            reasons = {str(e.get("value") or e.get("resource_id")).lower(): absence(e) for e in errors}
            found = {name for a in page.accounts for name in (a.id, a.handle.lower())} | {
                post.id for post in page.posts
            }
            absent = ((value, name) for value in query.values if (name := value.removeprefix("id:")) not in found)
            page.missing = {value: reasons.get(name, "") for value, name in absent}
            if query.kind == "post":
                page.deleted = [value for value, reason in page.missing.items() if reason == NOT_FOUND]
        elif errors and "data" not in body and "meta" not in body:
            page.missing = {query.value: absence(errors[0])}
        if query.kind == "thread" and query.value.isdecimal():
            page.began, page.refs = IDS.time(int(query.value)), [Ref(self.name, "post", query.value)]
        if query.kind == "archive":
            for post in page.posts:
                post.position = None
                with suppress(ValueError):
                    post.position = int(seconds(post.edited_at or post.created_at))
        if query.kind == "media":
            page.refs = [Ref("web", "page", media.url) for post in page.posts for media in post.media]
            page.missing |= {post.id: "" for post in page.posts if post.needs}
            for post in page.posts:
                post.needs = []
            page.posts, page.context = [], page.posts
        return page

    def refused(self, query: Query, reply: Reply, body: Json) -> None:
        kind = error_type(body)
        errors = [error for error in body.get("errors") or () if isinstance(error, dict)]
        if reply.status == 402 or kind in ("credits", "credits-depleted"):
            raise Stopped("X has no credit left on this account; buy more in its developer console, then run again")
        if kind == "usage-capped":
            raise Stopped("X's monthly cap is reached; run again when the billing month turns, or raise the cap")
        if kind == "spend-cap-reached":
            raise Stopped(
                "X's spending cap for this account is reached; raise it in its developer console, then run again"
            )
        if reply.status == 401:
            raise Stopped(f"X refused the credentials; check {BEARER} or the OAuth 1.0a values, then run again")
        if reply.status == 403 and kind in ("client-forbidden", "unsupported-authentication"):
            raise QueueStopped(f"X does not allow this app this call; check its access level ({body.get('detail')})")
        named = {name for error in errors for name in error.get("parameters") or ()}
        if reply.status == 400 and named & {"tweet.fields", "expansions"} and self.options.field_names == "auto":
            self.names = "2026"
            if "tweet.fields" in reply.url:
                raise Temporary("X refused the classic field names")
        if reply.status == 400 and named & {"since_id", "until_id"} and self.endpoints[query.kind].window:
            raise TooOld
        reason = str((errors[0].get("message") if errors else "") or body.get("detail") or "")
        if reply.status in (404, 410):  # X says under HTTP 200 what is not there
            raise Refused(f"HTTP {reply.status}: {reason}")
        check_status(reply, reason)
