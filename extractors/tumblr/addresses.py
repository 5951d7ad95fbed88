"""Tumblr's blog names, tags and URLs."""

import re
from urllib.parse import quote, unquote_plus

from socialcrawl.plugin import Ref, is_readable

NAME = "tumblr"
_URL = re.compile(r"https?://(?:([a-z0-9-]+)\.)?tumblr\.com/([^?#]*)")
_BLOG = re.compile(r"t:[\w-]+|[a-z0-9-]+(\.[a-z0-9-]+)*")
_OWN_HOSTS = {"api", "assets", "static", "media", "embed", "help", "secure", "at", "a", "vt", "vtt", "ve", "va"}
_OWN_PAGES = {
    "about", "account", "apps", "auth", "blog", "communities", "customize", "dashboard", "developers", "docs", "edit",
    "explore", "follow", "following", "help", "impixu", "inbox", "jobs", "like", "liked", "likes", "login", "new",
    "oauth", "oembed", "policy", "press", "privacy", "reblog", "register", "search", "settings", "share", "support",
    "svc", "tagged", "theme", "themes", "widgets",
}  # fmt: skip
# Files, players and frames, which a blog's posts do not stand in for.
_FILE_FOLDERS = {
    "api", "assets", "audio_file", "embed", "images", "photo", "private", "tumblr_files", "video", "video_file",
}  # fmt: skip
_FILE = re.compile(r"\.[A-Za-z]\w{1,4}$")


def recognise(text: str) -> Ref | None:
    url = _URL.match(text)
    if not url or url[1] in _OWN_HOSTS:
        return None
    parts = [part for part in url[2].split("/") if part]
    if url[1] not in (None, "www"):
        match parts:
            case ["post" | "image", id, *_]:
                return Ref(NAME, "post", f"{url[1]}/{id}") if id.isdecimal() else None
        return None if _is_file(parts) else seed("timeline", url[1])
    match parts:
        case ["blog", "view", *rest] | ["dashboard", "blog", *rest] | ["blog", *rest]:
            parts = rest
    match parts:
        case ["tagged", tag, *_]:
            return seed("hashtag", unquote_plus(tag))
        case [blog] if blog not in _OWN_PAGES:
            return seed("timeline", blog)
        case [blog, *rest] if blog not in _OWN_PAGES and blog not in _FILE_FOLDERS and _BLOG.fullmatch(blog.lower()):
            if rest[0].isdecimal():
                return Ref(NAME, "post", f"{seed('timeline', blog).value}/{rest[0]}")
            return None if _is_file(rest) else seed("timeline", blog)
    return None


def _is_file(parts: list[str]) -> bool:
    if not parts or parts[0] in ("tagged", "search"):
        return False
    return (len(parts) > 1 and parts[0] in _FILE_FOLDERS) or bool(_FILE.search(parts[-1]))


def seed(kind: str, value: str) -> Ref:
    if kind == "hashtag":
        tag = value.removeprefix("#").strip().lower()
        if not tag or not is_readable(tag):
            raise ValueError("the tag is empty or unreadable")
        return Ref(NAME, kind, tag)
    named = recognise(value) if "/" in value else None
    if named and named.kind == kind:
        return named
    blog = value if value.startswith("t:") else value.lower().removeprefix("@").removesuffix(".tumblr.com")
    if kind == "post" or not _BLOG.fullmatch(blog):
        raise ValueError("write the post's URL" if kind == "post" else "a Tumblr blog is a name or a host")
    return Ref(NAME, kind, blog)


def web_url(ref: Ref) -> str:
    root = "https://www.tumblr.com/tagged/" if ref.kind == "hashtag" else "https://www.tumblr.com/"
    return root + quote(ref.value)
