"""Tumblr's blog names, tags and URLs."""

import re
from urllib.parse import quote, unquote_plus

from socialcrawl.plugin import Ref, is_readable

NAME = "tumblr"
_URL = re.compile(r"https?://(?:([a-z0-9-]+)\.)?tumblr\.com/([^?#]*)")
_BLOG = re.compile(r"t:[\w-]+|[a-z0-9-]+(\.[a-z0-9-]+)*")
_OWN_HOSTS = {"api", "assets", "static", "media", "embed", "help", "secure", "at", "a", "vt", "vtt", "ve", "va"}
_OWN_PAGES = {
    "about", "apps", "blog", "dashboard", "docs", "explore", "help", "jobs", "login", "oauth", "policy", "register",
    "search", "settings", "share", "support", "tagged", "themes", "widgets",
}  # fmt: skip


def recognise(text: str) -> Ref | None:
    url = _URL.match(text)
    if not url or url[1] in _OWN_HOSTS:
        return None
    parts = [part for part in url[2].split("/") if part]
    if url[1] not in (None, "www"):
        match parts:
            case [] | ["archive"]:
                return seed("timeline", url[1])
            case ["post", id, *_] if id.isdecimal():
                return Ref(NAME, "post", f"{url[1]}/{id}")
        return None
    match parts[2:] if parts[:2] == ["blog", "view"] else parts[1:] if parts[:1] == ["blog"] else parts:
        case ["tagged", tag, *_]:
            return seed("hashtag", unquote_plus(tag))
        case [blog] if blog not in _OWN_PAGES:
            return seed("timeline", blog)
        case [blog, id, *_] if id.isdecimal():
            return Ref(NAME, "post", f"{seed('timeline', blog).value}/{id}")
    return None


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
