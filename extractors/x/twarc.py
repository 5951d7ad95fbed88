"""twarc's JSON Lines, a page of API v2 a line: read from its files, and written from a collection."""

from collections.abc import Set
from contextlib import suppress
from itertools import groupby
from typing import IO, Any

import msgspec

from socialcrawl.plugin import Erased, Export, Exporter, Importer, Page, iso, read_json

from .addresses import NAME
from .erasing import erase
from .replies import Json, read_posts

_CLASSIC = {
    "note_post": "note_tweet",
    "referenced_posts": "referenced_tweets",
    "edit_history_post_ids": "edit_history_tweet_ids",
    "repost_count": "retweet_count",
    "pinned_post_id": "pinned_tweet_id",
    "most_recent_post_id": "most_recent_tweet_id",
}


def _classic(value: Any) -> Any:
    return {_CLASSIC.get(key, key): _classic(item) for key, item in value.items()} if isinstance(value, dict) else value


def cut_down(body: Json, own: Set[str], along: Set[str], url: str, moment: float) -> Json | None:
    includes, data = body.get("includes") or {}, body.get("data") or []
    every = [*(data if isinstance(data, list) else [data]), *(includes.get("tweets") or includes.get("posts") or ())]
    entries = {
        entry["id"]: entry for entry in reversed(every) if isinstance(entry, dict) and isinstance(entry.get("id"), str)
    }
    origin = body.get("__twarc") or {"url": url, "version": "2", "retrieved_at": iso(moment).replace("Z", "+00:00")}
    if "tweet.fields" not in origin["url"]:
        entries = {
            id: {key: value for key, value in _classic(entry).items() if key != "username"}
            for id, entry in entries.items()
        }
    posts, others = ([entry for id, entry in reversed(entries.items()) if id in wanted] for wanted in (own, along))
    if not posts:
        return None
    attached = [entry.get("attachments") or {} for entry in (*posts, *others)]
    needed = {
        "users": ("id", {entry.get("author_id") for entry in (*posts, *others)}),
        "media": ("media_key", {key for found in attached for key in found.get("media_keys", ())}),
        "polls": ("id", {id for found in attached for id in found.get("poll_ids", ())}),
        "places": ("id", {(entry.get("geo") or {}).get("place_id") for entry in (*posts, *others)}),
    }
    kept = {
        name: [item for item in includes.get(name, ()) if item.get(key) in ids] for name, (key, ids) in needed.items()
    }
    return {
        "data": posts,
        "includes": {name: items for name, items in (kept | {"tweets": others}).items() if items},
        "__twarc": origin,
    }


class TwarcExporter(Exporter):
    """The API's own pages, cut down to the selected posts."""

    name = "twarc"

    def write(self, export: Export, out: IO[bytes]) -> None:
        for (platform, _), group in groupby(export.posts(), lambda exported: (exported.platform, exported.record)):
            posts = list(group)
            if platform != NAME:
                export.leave_out(len(posts), "of platforms that twarc does not read")
                continue
            own = {exported.post.latest_id for exported in posts}
            referenced = (id for e in posts for id in (e.post.reply_to, e.post.quote_of, e.post.repost_of) if id)
            along = export.shown(NAME, referenced)
            for reply in export.replies(posts[0]):
                with suppress(LookupError, TypeError, ValueError, AttributeError):  # counted below
                    if page := cut_down(reply.json(), own, along, reply.url, reply.date):
                        out.write(msgspec.json.encode(page) + b"\n")
                        own -= {entry["id"] for entry in page["data"]}
            export.leave_out(len(own), "in malformed replies")


class TwarcImporter(Importer):
    name = "twarc"
    platform = NAME

    def recognises(self, name: str, start: bytes) -> bool:
        return start.lstrip().startswith(b"{") and b'"data"' in start and b'"__twarc"' in start

    def read(self, entry: bytes) -> Page:
        body = read_json(entry)
        if not isinstance(body, dict) or not body.keys() & {"data", "meta", "errors"}:
            raise ValueError("not a page of API v2; flattened and v1.1 lines are not read")
        data = body.get("data") or []
        entries = [entry for entry in (data if isinstance(data, list) else [data]) if isinstance(entry, dict)]
        if entries and not any("text" in entry for entry in entries):
            raise ValueError("a page of users or counts, not of posts")
        page = read_posts(body)
        # A collector who followed a protected account got its posts.
        protected = {account.id for account in page.accounts if account.protected}
        for post in (*page.posts, *page.context):
            post.public = post.author_id not in protected
        return page

    def erase(self, entry: bytes, erased: Erased) -> bytes:
        return erase(entry, erased)
