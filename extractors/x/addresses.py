"""X's URLs and names, in all their spellings."""

import re
from urllib.parse import parse_qs, quote, unquote, unquote_plus

from socialcrawl.plugin import Ref, is_readable

NAME = "x"
_URL = re.compile(r"https?://(?:(?:www|mobile|m|search)\.)?(?:twitter|x)\.com\.?/(.*)", re.DOTALL)
_HANDLE = re.compile(r"[A-Za-z0-9_]{1,15}")
_ID = re.compile(r"[0-9]{1,19}")
_WORD = re.compile(r"@?\w+")
_HASHBANG = re.compile(r"^(?:\?[^#]*)?(?:#|%23)(?:!|%21)?/*")
_MAX_QUERY = 4096
_OWN_PAGES = {
    "about", "account", "compose", "download", "en", "explore", "hashtag", "help", "home", "i", "intent", "login",
    "logout", "messages", "notifications", "privacy", "search", "settings", "share", "signup", "tos", "widgets",
}  # fmt: skip


def account(kind: str, text: str) -> Ref:
    name = text.strip().removeprefix("@")
    if not (_HANDLE.fullmatch(name) or (name.startswith("id:") and _ID.fullmatch(name[3:]))):
        raise ValueError("an X handle is 1 to 15 letters, digits or underscores")
    return Ref(NAME, kind, name.lower())


def post(kind: str, id: str) -> Ref:
    if not _ID.fullmatch(id):
        raise ValueError("an X post id is up to 19 digits")
    return Ref(NAME, kind, id)


def search(kind: str, text: str) -> Ref:
    query = " ".join(text.split())
    if not query or len(query) > _MAX_QUERY or not is_readable(query):
        raise ValueError(f"an X search is 1 to {_MAX_QUERY} characters")
    return Ref(NAME, kind, query)


def recognise(text: str) -> Ref | None:
    if match := _URL.match(text):
        return _from_path(match[1])
    if text.isascii() and text.isdigit():
        if len(text) <= 15:
            raise ValueError(
                f"a number could be several things; write `x post {text}`, `x timeline id:{text}` or @{text}"
            )
        return post("post", text)
    return account("timeline", text) if _WORD.fullmatch(text) else None


def _from_path(rest: str) -> Ref:
    rest = _HASHBANG.sub("", rest).partition("#")[0]
    path, _, query = rest.partition("?")
    parts = [part for part in path.split("/") if part]
    params = {name: values[0] for name, values in parse_qs(query).items()} if query else {}
    match [part.lower() for part in parts]:
        case ["search" | "search.json" | "search.atom", *_] if "q" in params:
            return search("search", params["q"])
        case ["search", *_, _]:
            return search("search", unquote_plus(parts[-1]))
        case ["hashtag", _]:
            return search("search", "#" + unquote(parts[1]))
        case ["i", "web", "status", id, *_] | [_, "status" | "statuses", id, *_] | ["statuses", id]:
            return post("post", id)
        case [name, "article", id, *_] if name != "i":  # under /i/ the id is the article's own, not its post's
            return post("post", id)
        case ["i", "user", id]:
            return account("timeline", f"id:{id}")
        case ["i", "lists", id] if _ID.fullmatch(id):
            return search("search", f"list:{id}")
        case ["intent", "user" | "follow"] if "screen_name" in params:
            return account("timeline", params["screen_name"])
        case ["intent", "user" | "follow"] if "user_id" in params:
            return account("timeline", f"id:{params['user_id']}")
        case [*_, "login"] if "redirect_after_login" in params:
            return _from_path(params["redirect_after_login"].lstrip("/"))
        case [name, *more] if name not in _OWN_PAGES:
            return account("followers" if more == ["followers"] else "timeline", unquote(name).rpartition("@")[2])
    raise ValueError("an X address that names no account, post or search")


def post_url(author: str, id: str) -> str:
    return f"https://x.com/{author or 'i'}/status/{id}"


def web_url(ref: Ref) -> str:
    if ref.kind in ("search", "archive"):
        if re.fullmatch(r"#\w+", ref.value):
            return f"https://x.com/hashtag/{quote(ref.value[1:])}"
        return f"https://x.com/search?q={quote(ref.value, safe='')}"
    if ref.kind in ("post", "thread"):
        return post_url("", ref.value)
    if ref.kind not in ("timeline", "followers"):
        return ""
    profile = f"https://x.com/{ref.value.replace('id:', 'i/user/')}"
    return f"{profile}/followers" if ref.kind == "followers" else profile
