"""twarc's JSON Lines: read in all their forms, and written from a collection as pages of API v2."""

import re
from collections.abc import Iterator, Set
from contextlib import suppress
from itertools import groupby
from typing import IO, Any

import msgspec

from socialcrawl.plugin import Erased, Export, Exporter, Found, Importer, LeftOut, Page, iso, read_json

from .. import origin
from .addresses import NAME
from .files import entries
from .files.saved import sorted_out
from .replies import Json, article_text

_OWN = re.compile(
    rb'"(?:__twarc|id_str|user_id_str|author_id|edit_history_tweet_ids|next_cursor_str|stream_name)"\s*:'
    rb'|^\{\s*"(?:limit"\s*:\s*\{\s*"track|data"\s*:\s*\[?\s*\{\s*"id"\s*:\s*"\d+"\s*,\s*"text)"'
)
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


def _with_whole_text(entry: Json) -> Json:
    """twarc-csv skips a whole batch of posts if one has a field that it does not know."""
    kept = {key: value for key, value in entry.items() if key not in ("note_tweet", "article")}
    if note := entry.get("note_tweet"):
        kept |= {key: note[key] for key in ("text", "entities") if key in note}
    if text := article_text(entry.get("article") or {}):
        kept["text"] = text
    return kept


def _noted(body: Json, url: str, moment: float) -> Json:
    """As twarc notes its call. The time of an import is not when a post was retrieved."""
    retrieved = origin.collected_at(body) if url.startswith("urn:import:") else iso(moment)
    return {"url": url, "version": "2"} | ({"retrieved_at": retrieved.replace("Z", "+00:00")} if retrieved else {})


def cut_down(body: Json, own: Set[str], along: Set[str], url: str, moment: float) -> Json | None:
    includes, data = body.get("includes") or {}, body.get("data") or []
    every = [*(data if isinstance(data, list) else [data]), *(includes.get("tweets") or includes.get("posts") or ())]
    by_id = {
        entry["id"]: entry for entry in reversed(every) if isinstance(entry, dict) and isinstance(entry.get("id"), str)
    }
    noted = body.get("__twarc") or _noted(body, url, moment)
    if "tweet.fields" not in noted["url"]:
        by_id = {
            id: {key: value for key, value in _classic(entry).items() if key != "username"}
            for id, entry in by_id.items()
        }
    posts, others = (
        [_with_whole_text(entry) for id, entry in reversed(by_id.items()) if id in wanted] for wanted in (own, along)
    )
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
        "__twarc": noted,
    }


class TwarcExporter(Exporter):
    """The API's own pages, cut down to the selected posts."""

    name = "twarc"
    ending = "jsonl"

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
                with suppress(LeftOut, LookupError, TypeError, ValueError, AttributeError):  # counted below
                    if page := cut_down(entries.as_page(reply.json(), []), own, along, reply.url, reply.date):
                        out.write(msgspec.json.encode(page) + b"\n")
                        own -= {entry["id"] for entry in page["data"]}
            export.leave_out(len(own), "in malformed replies")


class TwarcImporter(Importer):
    name = "twarc"
    platform = NAME

    def recognises(self, name: str, start: bytes) -> bool:
        is_json = re.search(rb"(?m)^[{\[]", start) and not start.lstrip().startswith(
            (b"WARC/", b"window.", b"Grailbird")
        )
        return bool(is_json and _OWN.search(start) and b'"source_platform"' not in start)

    def entries(self, file: IO[bytes]) -> Iterator[Found]:
        return sorted_out(origin.json_entries(file))

    def read(self, entry: bytes) -> Page:
        return entries.read(read_json(entry))

    def erase(self, entry: bytes, erased: Erased) -> bytes:
        return entries.without(entry, erased)
