"""The names and URLs of Facebook's Pages and Instagram's accounts. What the API cannot be asked for is a web page."""

import re
from urllib.parse import parse_qs, unquote

from socialcrawl.plugin import Ref

FACEBOOK, INSTAGRAM = "facebook", "instagram"
_FACEBOOK_URL = re.compile(
    r"https?://(?:(?:www|m|mbasic|mobile|web|business|touch|[a-z]{2}-[a-z]{2})\.)?(?:facebook|fb)\.com/([^#]*)#?(.*)"
)
_INSTAGRAM_URL = re.compile(r"https?://(?:www\.|m\.)?(?:instagram\.com|instagr\.am)/([^?#]*)")
_SHIM = re.compile(r"https?://(?:l|lm|www|m)\.(?:facebook|instagram)\.com/(?:l\.php)?\?([^#]*)")
_NUMBER = re.compile("[0-9]+")
_POST_ID = re.compile("[0-9]+_[0-9]+")
_TITLED_ID = re.compile(".*-([0-9]{9,})")
_PAGE_NAME = re.compile(r"\w[\w.-]*")
_USER_NAME = re.compile(r"(?!\.+$)[a-z0-9._]{1,30}")  # it stands in a field expression
_FACEBOOKS_OWN = frozenset(
    "about ads album bookmarks business careers checkpoint dialog directory donate editphoto events friends fundraisers"
    " games gaming groups hashtag help home legal l live login marketplace media messages notes notifications p pages"
    " people pg photo photos places plugins policies policy privacy profile public recover reel reels search security"
    " settings share sharer stories story terms tr video videos watch".split()
)
_SINGLE_THINGS = ("posts", "photos", "videos", "reels", "events", "notes", "albums")  # when an id follows
_INSTAGRAMS_OWN = frozenset(
    "about accounts api ar challenge developer direct directory emails explore graphql legal p press privacy reel reels"
    " s share static stories terms tv web".split()
)


def _split(address: str) -> tuple[list[str], dict[str, str]]:
    path, _, query = address.partition("?")
    parts = [unquote(part).strip() for part in path.split("/") if part]
    return parts, {name: values[0] for name, values in parse_qs(query).items()}


def on_facebook(text: str) -> Ref | None:
    url = _FACEBOOK_URL.match(text)
    if not url:
        return None
    # Until 2012 the page that was shown stood after the #, and the one that the reader had come from before it.
    path, params = _split(url[2].lstrip("!") if url[2].startswith(("!/", "/")) else url[1])
    match path:
        case ["story.php" | "permalink.php"]:
            return _post(params.get("id", ""), params.get("story_fbid", ""))
        case ["profile.php"]:
            return _by_id(params.get("id", ""))
        case ["pages" | "people" | "p", *rest]:
            return next(filter(None, map(_by_id, reversed(rest))), None)
        case [page, "posts", id, *_]:
            return _post(page, id)
        case [_, kind, _, *_] if kind in _SINGLE_THINGS:
            return None
        case ["pg", name, *_] | [name, *_]:
            if re.fullmatch(r"v\d+\.\d+|.*\.(php|txt|ico|xml|html)", name) or name.lower() in _FACEBOOKS_OWN:
                return None
            return Ref(FACEBOOK, "post", name) if _POST_ID.fullmatch(name) else facebook_seed("timeline", name)
    return None


def facebook_post_number(text: str) -> str:
    """From a URL that names the Page and does not give its id."""
    url = _FACEBOOK_URL.match(text)
    path = _split(url[1])[0] if url else []
    is_single = len(path) > 1 and not {*_SINGLE_THINGS, "reel"}.isdisjoint(path[:2]) and path[0] != "events"
    return path[-1] if is_single and _NUMBER.fullmatch(path[-1]) else ""


def instagram_code(text: str) -> str:
    url = _INSTAGRAM_URL.match(text)
    match _split(url[1])[0] if url else []:
        case ["p" | "reel" | "reels" | "tv", code, *_] | [_, "p" | "reel" | "tv", code, *_]:
            return code
    return ""


def _post(page: str, id: str) -> Ref | None:
    """The API wants both numbers."""
    return Ref(FACEBOOK, "post", f"{page}_{id}") if _POST_ID.fullmatch(f"{page}_{id}") else None


def _by_id(part: str) -> Ref | None:
    titled = _TITLED_ID.fullmatch(part)
    id = titled[1] if titled else part
    return Ref(FACEBOOK, "timeline", id) if _NUMBER.fullmatch(id) else None


def facebook_seed(kind: str, value: str) -> Ref:
    named = on_facebook(value)
    if named and named.kind == kind:
        return named
    if kind == "post":
        if not _POST_ID.fullmatch(value):
            raise ValueError("a Facebook post is named by two numbers, PAGE_POST")
        return Ref(FACEBOOK, kind, value)
    name = value.removeprefix("id:").removeprefix("@").lower()
    if by_id := _by_id(name):
        return by_id
    if not _PAGE_NAME.fullmatch(name) or name == "me":  # which is the token's owner
        raise ValueError("not a Facebook Page's name or id")
    return Ref(FACEBOOK, kind, name)


def on_instagram(text: str) -> Ref | None:
    url = _INSTAGRAM_URL.match(text)
    match _split(url[1])[0] if url else []:
        case [_, "p" | "reel" | "tv", _, *_]:
            return None
        case ["_u", name, *_] | [name, *_]:
            if name.lower() not in _INSTAGRAMS_OWN and not name.endswith((".txt", ".ico", ".js", ".xml")):
                return instagram_seed(name)
    return None


def instagram_seed(value: str) -> Ref:
    if named := on_instagram(value):
        return named
    return Ref(INSTAGRAM, "timeline", user_name(value.removeprefix("@")))


def user_name(text: str) -> str:
    if not _USER_NAME.fullmatch(name := text.lower()):
        raise ValueError("an Instagram name has at most 30 letters, digits, dots and underscores")
    return name


def unshimmed(url: str) -> str:
    """The link that one of Meta's own redirects stands for."""
    shim = _SHIM.match(url)
    return parse_qs(shim[1]).get("u", [url])[0] if shim else url
