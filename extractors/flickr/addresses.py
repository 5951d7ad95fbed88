"""Flickr's user names, tags, boxes and URLs."""

import re
from urllib.parse import parse_qs, quote, unquote

from socialcrawl.plugin import Ref, is_readable

NAME = "flickr"
_URL = re.compile(r"https?://(?:www\.|m\.|secure\.)?flickr\.com/([^?#]*)\??([^#]*)")
_OWN_PAGES = {"friends", "me", "organize", "tags", "upload"}
USER_ID = re.compile(r"\d+@N\d+")


def recognise(text: str) -> Ref | None:
    url = _URL.match(text)
    if not url:
        return None
    params = {name: values[0] for name, values in parse_qs(url[2]).items()}
    match [unquote(part) for part in url[1].split("/") if part]:
        case ["photos", "tags", tag, *_]:
            return seed("hashtag", tag)
        case ["search"] if words := params.get("text") or params.get("q"):
            return seed("search", " ".join(words.split()))
        case ["search"] if "tags" in params:
            return seed("hashtag", params["tags"])
        case ["photos", _, id, *more] if id.isdecimal():
            return None if "play" in more else Ref(NAME, "post", id)  # /play/ leads to the video's file
        case ["photos" | "people", user, *more] if user not in _OWN_PAGES:
            is_file = more and more[0] != "tags" and "." in more[-1]
            return None if is_file else seed("timeline", user)
    return None


def seed(kind: str, value: str) -> Ref:
    named = recognise(value) if "/" in value else None
    if named and named.kind == kind:
        return named
    if not is_readable(value) or (kind != "search" and "/" in value) or (kind == "post" and not value.isdecimal()):
        raise ValueError(f"not a Flickr {kind}")
    if kind == "box":
        value = _box(value)
    elif kind != "search":
        value = value.upper() if USER_ID.fullmatch(value.upper()) else value.lstrip("#@").lower()
    return Ref(NAME, kind, value)


def web_url(ref: Ref) -> str:
    paths = {
        "timeline": "photos/{}/",
        "hashtag": "photos/tags/{}",
        "search": "search/?text={}",
        "box": "search/?bbox={}",
    }
    return "https://www.flickr.com/" + paths.get(ref.kind, "photo.gne?id={}").format(quote(ref.value, safe="@,"))


def _box(text: str) -> str:
    try:
        west, south, east, north = map(float, text.replace(",", " ").split())
    except ValueError:
        raise ValueError("a box is four numbers: west,south,east,north") from None
    if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
        raise ValueError("a box is west,south,east,north in degrees, with west below east and south below north")
    return f"{west},{south},{east},{north}"
