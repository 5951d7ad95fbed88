"""Mastodon's names and URLs. Every value names its server: `name@server`, `tag@server`, `server/id`."""

import re
from urllib.parse import quote, unquote

from socialcrawl.plugin import Ref, is_readable, resolve

NAME = "mastodon"
_USER = r"\w+(?:[.-]+\w+)*"
_URL = re.compile(r"https?://([^/?#]+)/(?:web/|deck/)?((?:@|users/|tags/|public/|notice/|statuses/)[^?#]*)")
_PROFILE = re.compile(rf"(?:@|users/)({_USER})(?:@([^/]+))?(?:/(.*))?")
_FEED = re.compile(r"\.(rss|atom)$")
# Other sites keep articles under /@name/, so only what is known to be a tab or a post is taken for one.
_TAB = re.compile(
    r"|follow(ers|ing)|with_replies|media|featured|likes|favou?rites|pins|statuses|outbox|feed"
    r"|(tagged|collections)/[^/]+"
)
_ULID = r"[0-7][0-9A-HJKMNP-TV-Z]{25}"  # GoToSocial's ids
_FLAKE = r"(?=.*[a-z])(?=.+[A-Z])[0-9A-Za-z]{16,20}"  # Pleroma's and Akkoma's
_POST = re.compile(rf"(?:statuses/([\w-]+)|posts/({_ULID}|{_FLAKE})|(\d+|{_ULID}|(?=.*\d){_FLAKE}))", re.ASCII)
_POST_ALONE = re.compile(rf"statuses/(\d+|{_ULID}|{_FLAKE})|notice/({_FLAKE})", re.ASCII)
_POST_TAB = re.compile(r"(?<=\w)/(embed|activity|replies|reblogs|favou?rites|quotes)$")
_ACCOUNT = re.compile(rf"@?({_USER})@([^@/\s]+)")
_HASHTAG = re.compile(r"#(?:\w|[^\s!-~])+")  # \w alone lacks half-spaces and the vowel signs of many scripts
# They have /@name pages too, and would be asked in vain for each one.
_LOOKALIKES = re.compile(
    r"(^|\.)(medium|facebook|instagram|youtube|tiktok|threads|substack|unsplash|linktr|vk|flipboard)\.(com|net|ee)$"
)


def server_name(text: str) -> str:
    url = resolve("https://invalid/", text if "://" in text else f"https://{text}")
    host = url.split("/")[2] if url else ""
    if "." not in host and not host.startswith("localhost"):
        raise ValueError(f"{text!r} is not a server's name")
    return host


def server_of(kind: str, value: str) -> str:
    return value.rpartition("@")[2] if kind in ("hashtag", "search") or "/" not in value else value.partition("/")[0]


def account(kind: str, text: str, server: str = "") -> Ref:
    match = _ACCOUNT.fullmatch(text) or _ACCOUNT.fullmatch(f"{text}@{server}")
    if not match:
        raise ValueError("a Mastodon account is @name@server")
    return Ref(NAME, kind, f"{match[1].lower()}@{server_name(match[2])}")


def on_server(kind: str, text: str, default: str) -> Ref:
    """A search or a hashtag, with the server after a last @ or from the settings."""
    words, at, server = text.rpartition("@")
    if not at or "." not in server or " " in server or words.startswith(("from:", "@")):
        words, server = text, default
    if not server:
        raise ValueError("name the server, as in #dkpol@mastodon.social, or set mastodon.server")
    words = words.strip()
    if kind == "hashtag" or _HASHTAG.fullmatch(words):
        kind, words = "hashtag", words.removeprefix("#").lower()
        if not re.fullmatch(r"[^\s/#?@]+", words) or not is_readable(words):
            raise ValueError("a hashtag is one word")
    return Ref(NAME, kind, f"{words}@{server_name(server)}")


def recognise(text: str) -> Ref | None:
    if text.startswith("@"):
        return account("timeline", text) if "@" in text[1:] else None
    url = _URL.match(text)
    if not url or _LOOKALIKES.search(url[1]):
        return None
    server, path = url[1], url[2].removesuffix("/")
    if path == "public/local":
        return Ref(NAME, "local", server)
    if tag := re.fullmatch(r"tags/([^/]+)", path):
        return on_server("hashtag", unquote(tag[1]), server)
    profile = _PROFILE.fullmatch(_FEED.sub("", path))
    if not profile:
        return _post(server, _POST_ALONE, path)
    user, home, rest = profile.groups("")
    if _TAB.fullmatch(rest):
        return account("followers" if rest == "followers" else "timeline", f"{user}@{home or server}")
    return _post(server, _POST, rest)


def _post(server: str, form: re.Pattern[str], path: str) -> Ref | None:
    match = form.fullmatch(_POST_TAB.sub("", path))
    return match and Ref(NAME, "post", f"{server}/{''.join(match.groups(''))}")


def web_url(ref: Ref) -> str:
    root, name = f"https://{server_of(ref.kind, ref.value)}", quote(ref.value.rpartition("@")[0], safe="")
    paths = {
        "timeline": f"@{name}",
        "followers": f"@{name}/followers",
        "hashtag": f"tags/{name}",
        "search": f"search?q={name}",
        "local": "public/local",
    }
    return f"{root}/{paths.get(ref.kind) or 'web/statuses/' + ref.value.rpartition('/')[2]}"
