"""Turns the posts of API v1.1, and of the forms that derive from it, into a page of API v2."""

import re
from typing import Any

from socialcrawl.plugin import iso, read_each, seconds

from ...values import count
from ..replies import Json

_MONTHS = {name: f"{n:02}" for n, name in enumerate("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(), 1)}
_TIME = re.compile(r"\w{3} (\w{3}) (\d\d) (\d\d:\d\d:\d\d) ([+-]\d{4}) (\d{4})")
_COUNTS = {"retweet_count": "retweet_count", "favorite_count": "like_count"}
_COUNTS |= {"reply_count": "reply_count", "quote_count": "quote_count"}
_USER_COUNTS = {
    "followers_count": "followers_count",
    "friends_count": "following_count",
    "statuses_count": "tweet_count",
}


def is_status(value: Any) -> bool:
    """A user has `id_str` too."""
    return isinstance(value, dict) and "user" in value and ("text" in value or "full_text" in value)


def id_of(value: Json, name: str = "id") -> str:
    """The number may have been rounded by JavaScript, so the string comes first."""
    id = value.get(f"{name}_str") or value.get(name)
    if isinstance(id, float):
        raise ValueError(f"its {name} has been rounded")
    return str(id or "")


def time_of(text: str) -> str:
    """As it stands, if it cannot be read: the core then says so."""
    if (found := _TIME.fullmatch(text)) and found[1] in _MONTHS:
        text = f"{found[5]}-{_MONTHS[found[1]]}-{found[2]}T{found[3]}{found[4]}"
    try:
        return iso(seconds(text.replace(" +", "+")))
    except ValueError:
        return text


def is_cut_short(status: Json) -> bool:
    status = status.get("retweeted_status") or status
    return status.get("truncated") is True and not ("extended_tweet" in status or "full_text" in status)


def _counts(value: Json, names: dict[str, str]) -> Json:
    return {new: number for old, new in names.items() if (number := count(value.get(old))) is not None}


def _withheld(value: Json) -> Json:
    countries = value.get("withheld_in_countries")
    return {"withheld": {"country_codes": countries}} if countries and isinstance(countries, list) else {}


def _entities(entities: Json) -> Json:
    links = (*(entities.get("urls") or ()), *(entities.get("media") or ())[:1])
    urls = [{"url": link.get("url"), "expanded_url": link.get("expanded_url")} for link in links]
    for url, link in zip(urls, links, strict=True):
        if unwound := link.get("unwound"):
            url |= {"unwound_url": unwound.get("url"), "title": unwound.get("title")}
    # A download has -1 for an account that is gone.
    mentions = [
        {"username": each["screen_name"], "id": id_of(each) if id_of(each).isdecimal() else ""}
        for each in entities.get("user_mentions") or ()
    ]
    return {
        "urls": urls,
        "mentions": mentions,
        "hashtags": [{"tag": t["text"]} for t in entities.get("hashtags") or ()],
    }


def _medium(item: Json) -> Json:
    still, info = item.get("media_url_https") or item["media_url"], item.get("video_info") or {}
    variants = [
        {"bit_rate": int(each.get("bitrate") or 0), "content_type": each.get("content_type"), "url": each["url"]}
        for each in info.get("variants") or ()
    ]
    found = {"media_key": id_of(item) or still, "type": item.get("type"), "alt_text": item.get("ext_alt_text")}
    return found | ({"preview_image_url": still, "variants": variants} if variants else {"url": still})


def media_of(status: Json) -> list[Json]:
    """`entities` calls a video a photo, and has only the first."""
    whole = status.get("extended_tweet") or status
    return list((whole.get("extended_entities") or whole.get("entities") or {}).get("media") or ())


class _PageMaker:
    def __init__(self) -> None:
        self.includes: dict[str, dict[str, Json]] = {
            name: {} for name in ("tweets", "users", "media", "places", "polls")
        }

    def tweet(self, status: Json) -> Json:
        whole, user = status.get("extended_tweet") or status, status["user"]
        tweet = {
            "id": id_of(status),
            "author_id": id_of(user),
            "text": whole["full_text"] if "full_text" in whole else whole["text"],
            "created_at": time_of(status.get("created_at") or ""),
            "lang": status.get("lang"),
            "conversation_id": id_of(status, "conversation_id"),
            "entities": _entities(whole.get("entities") or {}),
            "public_metrics": _counts(status, _COUNTS),
            "possibly_sensitive": bool(status.get("possibly_sensitive")),
            "edit_history_tweet_ids": [str(id) for id in (status.get("edit_history") or {}).get("edit_tweet_ids", ())],
            "referenced_tweets": self._references(status),
            "attachments": self._attachments(status),
            "geo": self._geo(status),
            "article": status.get("article"),
            **_withheld(status),
        }
        if note := status.get("note_tweet"):
            tweet["note_tweet"] = {"text": note["text"], "entities": _entities(note.get("entities") or {})}
        if "screen_name" in user:
            self._add_user(user)
        return {key: value for key, value in tweet.items() if value or key in ("id", "text")}

    def _references(self, status: Json) -> list[Json]:
        ids = {"replied_to": id_of(status, "in_reply_to_status_id"), "quoted": id_of(status, "quoted_status_id")}
        for kind in ("quoted", "retweeted"):
            if other := status.get(f"{kind}_status"):
                ids[kind] = id_of(other)
                if is_status(other):
                    self.includes["tweets"][ids[kind]] = self.tweet(other)
        return [{"type": kind, "id": id} for kind, id in ids.items() if id]

    def _attachments(self, status: Json) -> Json:
        media = {medium["media_key"]: medium for medium in map(_medium, media_of(status))}
        self.includes["media"] |= media
        found: Json = {"media_keys": list(media)} if media else {}
        if poll := status.get("poll"):
            self.includes["polls"][id_of(status)] = poll | {"id": id_of(status)}
            found["poll_ids"] = [id_of(status)]
        return found

    def _geo(self, status: Json) -> Json:
        geo: Json = {}
        if place := status.get("place"):
            geo["place_id"] = id = str(place.get("id") or place.get("full_name"))
            self.includes["places"][id] = {"id": id} | {key: place.get(key) for key in ("full_name", "country_code")}
        point, older = ((status.get(key) or {}).get("coordinates") for key in ("coordinates", "geo"))
        if point := point or (older and older[::-1]):
            geo["coordinates"] = {"type": "Point", "coordinates": [float(part) for part in point]}
        return geo

    def _add_user(self, user: Json) -> None:
        profile = {
            "id": id_of(user),
            "username": user["screen_name"],
            "profile_image_url": user.get("profile_image_url_https") or user.get("profile_image_url"),
            "protected": bool(user.get("protected")),
            "public_metrics": _counts(user, _USER_COUNTS),
            **{key: user[key] for key in ("name", "description", "location") if user.get(key)},
            **_withheld(user),
        }
        self.includes["users"][id_of(user)] = profile


def page_of(statuses: list[Json], problems: list[str]) -> Json:
    maker = _PageMaker()
    data = read_each(statuses, maker.tweet, problems)
    return {"data": data, "includes": {name: [*items.values()] for name, items in maker.includes.items() if items}}
