"""Bluesky's handles, DIDs, record URIs and web URLs."""

import re
from urllib.parse import parse_qs, quote, unquote

from socialcrawl.plugin import Ref, is_readable

NAME = "bluesky"
COLLECTIONS = {
    "post": "app.bsky.feed.post",
    "thread": "app.bsky.feed.post",
    "list": "app.bsky.graph.list",
    "feed": "app.bsky.feed.generator",
    "starterpack": "app.bsky.graph.starterpack",
}
_KINDS = {collection: kind for kind, collection in COLLECTIONS.items() if kind != "thread"}
_URL = re.compile(r"https?://(?:www\.|staging\.)?bsky\.app/([^?#]*)\??([^#]*)")
_HANDLE_URL = re.compile(r"https?://([\w-]+\.bsky\.social)/")
_ACTOR = re.compile(r"did:[a-z]+:[\w.:%-]{1,2000}|(?:[a-z0-9][a-z0-9-]{0,62}\.)+[a-z][a-z0-9-]{0,62}", re.ASCII)
_RECORD_KEY = re.compile(r"[\w.:~-]{1,512}", re.ASCII)


def actor(text: str) -> str:
    name = unquote(text).strip().removeprefix("@")
    if not name.startswith("did:"):
        name = name.lower() if "." in name else f"{name.lower()}.bsky.social"
    if not _ACTOR.fullmatch(name):
        raise ValueError("a Bluesky account is a handle such as name.bsky.social, or a DID")
    return name


def record(kind: str, owner: str, key: str) -> Ref:
    if not _RECORD_KEY.fullmatch(key):
        raise ValueError(f"{key!r} is not the key of a Bluesky record")
    return Ref(NAME, kind, f"at://{actor(owner)}/{COLLECTIONS[kind]}/{key}")


def recognise(text: str) -> Ref | None:
    if match := _URL.match(text):
        return _from_path(match[1], match[2])
    if text.startswith("at://"):
        match text.split("/")[2:]:
            case [owner]:
                return Ref(NAME, "timeline", actor(owner))
            case [owner, collection, key] if collection in _KINDS:
                return record(_KINDS[collection], owner, key)
        raise ValueError("an at:// URI that names no account, post, list, feed or starter pack")
    if "/" in text:
        host = _HANDLE_URL.fullmatch(text)
        return host and Ref(NAME, "timeline", actor(host[1]))
    handle = text.startswith("@") and "." in text and "@" not in text[1:]
    if handle or text.startswith("did:") or (text.lower().endswith(".bsky.social") and "@" not in text):
        return Ref(NAME, "timeline", actor(text))
    return None


def _from_path(path: str, query: str) -> Ref:
    words = " ".join(parse_qs(query).get("q", [""])[0].split())
    match [part for part in path.split("/") if part]:
        case ["search"] if words and is_readable(words):
            return Ref(NAME, "search", words)
        case ["hashtag", tag] if is_readable(unquote(tag)):
            return Ref(NAME, "search", f"#{unquote(tag)}")
        case ["profile", owner, "post" | "lists" | "feed" as kind, key, *_]:
            return record(kind.removesuffix("s"), owner, key)
        case ["starter-pack" | "start", owner, key]:
            return record("starterpack", owner, key)
        case ["profile", owner, *more]:
            return Ref(NAME, "followers" if more == ["followers"] else "timeline", actor(owner))
    raise ValueError("a Bluesky address that names no account, post, list, feed, starter pack or search")


def web_url(ref: Ref) -> str:
    if ref.kind == "search":
        if re.fullmatch(r"#\w+", ref.value):
            return f"https://bsky.app/hashtag/{quote(ref.value[1:])}"
        return f"https://bsky.app/search?q={quote(ref.value, safe='')}"
    if ref.kind in COLLECTIONS:
        owner, _, key = ref.value.split("/")[2:]
        if ref.kind == "starterpack":
            return f"https://bsky.app/starter-pack/{owner}/{key}"
        return f"https://bsky.app/profile/{owner}/{ {'list': 'lists', 'thread': 'post'}.get(ref.kind, ref.kind) }/{key}"
    if ref.kind not in ("timeline", "followers"):
        return ""
    profile = f"https://bsky.app/profile/{ref.value}"
    return f"{profile}/followers" if ref.kind == "followers" else profile
