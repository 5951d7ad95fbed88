"""YouTube's calls. Lists give outlines of videos, which `videos` then completes, 50 to a call."""

from collections.abc import Iterable
from typing import Annotated, Any

from msgspec import Meta, Struct

from socialcrawl.plugin import (
    Account,
    Auth,
    Clock,
    Endpoint,
    Erased,
    Page,
    Platform,
    Query,
    Quota,
    Ref,
    Reply,
    host_of,
    iso,
    json_or_none,
    pruned,
    with_query,
)

from . import addresses
from .addresses import CHANNEL_ID, CUSTOM, USER
from .errors import KEY, read_error
from .replies import Json, Reader

API = "https://youtube.googleapis.com/youtube/v3/"
_DAY, _PACIFIC = 24 * 3600, "America/Los_Angeles"
_BY_USERNAME = "username"  # the cursor of a guess's second try
_VIDEO_PARTS = "snippet,contentDetails,statistics,status,recordingDetails,liveStreamingDetails"
_BY_UNITS = ("timeline", "playlist", "playlists", "post", "thread", "account")


class YouTube(Platform):
    name = addresses.NAME
    credentials = (KEY,)
    quick_hosts = ("ytimg.com", "ggpht.com", "yt3.googleusercontent.com")
    links_are_pages = True
    has_comments = True
    files_left_out = "the video files, which its API does not give"
    quotas = (
        Quota(10_000, _DAY, _BY_UNITS, "daily_units", zone=_PACIFIC, kept=0.2),
        Quota(100, _DAY, ("search",), "daily_searches", "searches", _PACIFIC),
    )
    unknowable = (
        "YouTube: unlisted videos that no seed names, community posts, live chat and captions.",
        "YouTube: videos that its search leaves out, and new comments on videos below a channel's newest 50.",
    )
    endpoints = {
        "timeline": Endpoint(
            (1, 50), clock=Clock(), seeks=False, cap=20_000, of_account=True, ignores_after=True, by_offset=True
        ),
        "search": Endpoint((2, 50), clock=Clock()),
        "playlist": Endpoint((1, 50), by_offset=True),
        "playlists": Endpoint((1, 50), of_account=True, by_offset=True),
        "post": Endpoint(batch=50),
        "thread": Endpoint((1, 100), can_wait=True),
        "account": Endpoint(seed=False),
    }

    class Options(Struct):
        daily_units: Annotated[int, Meta(ge=1)] = 10_000
        daily_searches: Annotated[int, Meta(ge=1)] = 100

    def recognise(self, text: str) -> Ref | None:
        return addresses.recognise(text)

    def seed(self, kind: str, value: str) -> Ref:
        return addresses.seed(kind, value)

    def web_url(self, ref: Ref) -> str:
        return addresses.web_url(ref)

    def other_urls(self, url: str) -> Iterable[str]:
        return addresses.other_urls(url)

    def guess(self, ref: Ref) -> str:
        is_custom = ref.kind in ("timeline", "playlists") and ref.value.startswith(CUSTOM)
        return (
            "the API cannot look up an old-style URL, so its name is tried as a handle and a user" if is_custom else ""
        )

    def unsigned(self, url: str) -> str:
        """Only the pictures in comments expire."""
        is_own = host_of(url).endswith((".ggpht.com", ".googleusercontent.com"))
        return url.partition("?")[0] if is_own and "?" in url else ""

    def recheck(self, account: Account) -> str:
        return account.id

    def queue(self, kind: str, value: str) -> str:
        """All that shares the units stands in one line, with comments last. No batch mixes videos and comments."""
        return "search" if kind == "search" else "comments by id" if kind == "post" and ":" in value else "api"

    def authorize(self, query: Query, url: str) -> Auth:
        return Auth(params={"key": self.env[KEY].strip()})

    def request(self, query: Query) -> str:
        path, params = self._call(query)
        if self.endpoints[query.kind].sizes[1] > 1:
            params |= {"maxResults": query.size, "pageToken": query.cursor}
        return with_query(API + path, params)

    def _call(self, query: Query) -> tuple[str, dict[str, Any]]:
        value, comment = query.value, query.value.partition(":")[2]
        match query.kind:
            case "account":
                return "channels", {"part": "snippet,contentDetails,statistics,brandingSettings", **_selector(query)}
            case "timeline" | "playlist":
                playlist = value if query.kind == "playlist" else f"UU{value[2:]}"
                return "playlistItems", {"part": "snippet,contentDetails,status", "playlistId": playlist}
            case "playlists":
                return "playlists", {"part": "snippet", "channelId": value}
            case "post" if comment:
                return "comments", {"part": "snippet", "id": ",".join(each.partition(":")[2] for each in query.values)}
            case "post":
                return "videos", {"part": _VIDEO_PARTS, "id": ",".join(query.values)}
            case "thread" if comment:
                return "comments", {"part": "snippet", "parentId": comment.partition(".")[0]}
            case "thread":
                return "commentThreads", {"part": "snippet,replies", "videoId": value}
        return "search", {
            "part": "snippet",
            "q": value,
            "type": "video",
            "order": "date",
            "safeSearch": "none",
            "publishedAfter": None if query.after is None else _end_of(query.after),
            "publishedBefore": query.before and _end_of(query.before - 1),
        }

    def parse(self, query: Query, reply: Reply) -> Page:
        body = json_or_none(reply)
        if reply.status >= 300 or not isinstance(body, dict) or not str(body.get("kind")).endswith("ListResponse"):
            return read_error(query, reply, body.get("error") if isinstance(body, dict) else None)
        items = body.get("items", [])
        if query.kind == "post":
            return _asked_for(query, items)
        reader = Reader(query.values)
        page, token = reader.read(items), body.get("nextPageToken", "")
        if query.kind == "account":
            if items:
                return page
            is_first_try = query.value.startswith(CUSTOM) and not query.cursor
            return Page(cursor=_BY_USERNAME) if is_first_try else Page(missing={query.value: _not_found(query.value)})
        if query.kind == "playlist":  # asking for them puts it on record that they are missing
            page.refs = [Ref(self.name, "post", id) for id in reader.hidden]
            page.deleted = reader.hidden
        if query.cursor and not items and self.endpoints[query.kind].clock is None:
            page.doubt = "a page is empty, though the one before it said that there is more"
        # A search ends near 500 hits, so it goes on by date wherever that gets further.
        page.more = query.kind == "search" and bool(token)
        page.cursor = "" if page.more and len({post.position for post in page.posts}) > 1 else token
        return page

    def erase(self, reply: Reply, erased: Erased) -> bytes:
        def change(entry: Json) -> Json | None:
            snippet = entry.get("snippet")
            if not isinstance(snippet, dict):
                return entry
            names = {entry.get("id")} if isinstance(entry.get("id"), str) else set()
            for holder in (entry.get("id"), snippet.get("resourceId")):
                names |= {holder.get("videoId"), holder.get("channelId")} if isinstance(holder, dict) else set()
            if entry.get("kind") == "youtube#commentThread":  # its comments go one by one
                return entry
            if any(erased.post(name) or erased.account(name) for name in names):
                return None
            if erased.account(snippet.get("channelId")):  # whose list or video it is on
                kept = {name: value for name, value in snippet.items() if name != "channelTitle"}
                return None if entry.get("kind") == "youtube#playlist" else entry | {"snippet": kept}
            return entry

        return pruned(reply.body, change)


def _selector(query: Query) -> dict[str, str]:
    value = query.value
    if CHANNEL_ID.fullmatch(value):
        return {"id": value}
    by_username = value.startswith(USER) or query.cursor == _BY_USERNAME
    return {"forUsername" if by_username else "forHandle": value.rpartition("/")[2]}


def _not_found(value: str) -> str:
    if value.startswith(CUSTOM):
        return "not found under the name in its old-style URL; give the channel's @handle or its /channel/ URL"
    return "not found"


def _end_of(second: int) -> str:
    """A bound that is right whether the API takes it in or leaves it out."""
    return iso(second).replace("Z", ".999Z")


def _asked_for(query: Query, items: list[Any]) -> Page:
    """The reply passes over what is private or deleted, and does not say which."""
    page = Reader(query.values).read(items)
    held = {post.id for post in page.posts}
    absent = [value for value in query.values if value not in held]
    page.missing = dict.fromkeys(absent, "" if page.problems else "not found: it is deleted or private")
    page.deleted = [] if page.problems else absent
    return page
