"""A reply cut down to some of its posts, in the form that twarc writes."""

from collections.abc import Set
from typing import Any

from socialcrawl.plugin import iso

from .replies import Json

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
    if "tweet.fields" not in url:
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
        "__twarc": {"url": url, "version": "2", "retrieved_at": iso(moment).replace("Z", "+00:00")},
    }
