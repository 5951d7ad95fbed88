"""YouTube's ids, handles and URLs. Ids are case-sensitive, and names are not.

A channel is its id, its handle, `user/NAME` or `c/NAME`. A comment is `VIDEO:COMMENT`.
"""

import re
from urllib.parse import parse_qs, quote, unquote

from socialcrawl.plugin import Ref, is_readable

NAME = "youtube"
SITE = "https://www.youtube.com"
USER, CUSTOM = "user/", "c/"
CHANNEL_ID = re.compile(r"UC[\w-]{22}", re.ASCII)
_VIDEO = re.compile(r"[\w-]{11}", re.ASCII)
_POST = re.compile(r"[\w-]{11}(:[\w.-]+)?", re.ASCII)
_PLAYLIST = re.compile(r"[\w-]{12,}", re.ASCII)
_CHANNEL_NAME = re.compile(r"(?!\.+$)[^\s/?#&=@:,%\\]+")
_URL = re.compile(
    r"https?://(?:(?:www|m|music)\.)?(youtube\.com|youtube-nocookie\.com|youtu\.be)/([^?#]*)\??([^#]*)#?(.*)"
)
_OWN_PAGES = frozenset(
    "about account ads api attribution_link c channel clip creators dashboard embed error feed feeds gaming hashtag"
    " howyoutubeworks iframe_api jobs kids live live_chat logout music new oembed oops paid_memberships player_api"
    " playlist podcasts post premium redirect reporthistory results s shorts signin signup source subscribe_embed"
    " subscription_center supported_browsers t trends tv upload user v watch watch_videos youtubei yt yts".split()
)


def recognise(text: str) -> Ref | None:
    url = _URL.match(text)
    if not url:
        return None
    params = {name: values[0] for name, values in parse_qs(url[3]).items()}
    path = [unquote(part).strip() for part in url[2].split("/") if part]
    match ["v", *path] if url[1] == "youtu.be" else path:
        case ["playlist" | "watch" | "view_play_list"] | ["embed", "videoseries"] if "v" not in params:
            id = params.get("list", "")
            return Ref(NAME, "playlist", id) if _PLAYLIST.fullmatch(id) else None
        case ["watch"]:
            return _post(params["v"], params.get("lc", ""))
        case ["v" | "embed" | "shorts" | "live" | "watch", id, *_]:
            return _post(id, "") if id != "live_stream" else None
        case ["results"] if words := params.get("search_query", "").strip():
            return seed("search", " ".join(words.split()))
        case ["hashtag", tag, *_]:
            return seed("search", f"#{tag}")
        case ["channel", id, *_]:
            if id.startswith("UC") and not CHANNEL_ID.fullmatch(id):
                raise ValueError("a YouTube channel's id is UC and 22 more characters")
            return seed("timeline", id if id.startswith("UC") else CUSTOM + id)
        case ["user" | "c" as form, name, *_]:
            return seed("timeline", f"{form}/{name}")
        case [name, *_] if name.startswith("@"):
            return seed("timeline", name)
        case [name, *_] if name.lower() not in _OWN_PAGES and "." not in name and url[1] == "youtube.com":
            return seed("timeline", name if CHANNEL_ID.fullmatch(name) else CUSTOM + name)
    return None


def _post(video: str, comment: str) -> Ref | None:
    value = f"{video}:{comment}" if comment else video
    return Ref(NAME, "post", value) if _VIDEO.fullmatch(video) and _POST.fullmatch(value) else None


def _channel(value: str) -> str:
    if CHANNEL_ID.fullmatch(id := value.removeprefix("id:")):
        return id
    form = next((form for form in (USER, CUSTOM) if value.startswith(form)), "")
    name = value.removeprefix(form or "@").lower()
    if not _CHANNEL_NAME.fullmatch(name):
        raise ValueError("not a YouTube channel's handle, name or id")
    return form + name


def seed(kind: str, value: str) -> Ref:
    if not is_readable(value):
        raise ValueError(f"not a YouTube {kind}")
    if kind == "search":
        return Ref(NAME, kind, value)
    if named := recognise(value):
        value = named.value
    if kind in ("timeline", "playlists") and (not named or named.kind == "timeline"):
        return Ref(NAME, kind, _channel(value))
    wanted = "playlist" if kind == "playlist" else "post"
    if (named and named.kind != wanted) or not (_PLAYLIST if kind == "playlist" else _POST).fullmatch(value):
        raise ValueError(f"not a YouTube {kind}")
    return Ref(NAME, kind, value)


def channel_url(value: str) -> str:
    if CHANNEL_ID.fullmatch(value):
        return f"{SITE}/channel/{value}"
    return f"{SITE}/{'' if value.startswith((USER, CUSTOM)) else '@'}{quote(value)}"


def post_url(value: str) -> str:
    video, _, comment = value.partition(":")
    return f"{SITE}/watch?v={quote(video, safe='')}" + (f"&lc={quote(comment, safe='')}" if comment else "")


def web_url(ref: Ref) -> str:
    value = quote(ref.value, safe="")
    match ref.kind:
        case "timeline" | "account":
            return channel_url(ref.value)
        case "playlists":
            return f"{channel_url(ref.value)}/playlists"
        case "playlist":
            return f"{SITE}/playlist?list={value}"
        case "search" if re.fullmatch(r"#\w+", ref.value):
            return f"{SITE}/hashtag/{quote(ref.value[1:].lower())}"
        case "search":
            return f"{SITE}/results?search_query={value}"
    return post_url(ref.value)


def other_urls(url: str) -> list[str]:
    video = url.removeprefix(f"{SITE}/watch?v=")
    return [f"https://youtu.be/{video}", f"{SITE}/shorts/{video}"] if _VIDEO.fullmatch(video) else []
