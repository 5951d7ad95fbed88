"""Strings that are likely to be URLs.

Heritrix takes nearly any string with a dot or a slash. Here a relative one must start with a slash or have a known
extension, which leaves out media types, dates, selectors and property names.
"""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

# For one document. A guessed page costs more than a guessed file, since it brings its own embeds.
MAX_FILES = 500
MAX_OWN_PAGES = 25
MAX_OTHER_PAGES = 10  # most are advertisements
_FILES = frozenset(
    "avif bmp gif ico jpeg jpg png svg webp css js cjs mjs json wasm xml eot otf ttf woff woff2 flv m3u8 m4a m4v mov"
    " mp3 mp4 mpd oga ogg ogv srt swf vtt wav webm pdf csv geojson".split()
)
_KNOWN = _FILES | {"htm", "html", "shtml", "php", "asp", "aspx", "ashx", "jsp", "cfm", "cgi"}
_EVENTS = ("gtm.js",)  # of Google Tag Manager, on a great many pages
_ABSOLUTE = re.compile(r"(?i)(?:https?:)?//([\w-]++(?:\.[\w-]++)++)(?::\d++)?(?=/[^#]|\?)")
_WITHOUT_SCHEME = re.compile(r"(?:www\.[\w.-]++|(?![_.-])[\w.-]++(?<=\.com|\.net|\.org))/")
_ROOTED = re.compile(r"/(?!\d++/)[\w@%~][\w%~.-]")
_RELATIVE = re.compile(r"(?:\.\.?/)*+[^\W_][^:?#,=(]*+(?![^?#])")
# Code, or a place for a value to be filled in.
_CODE = re.compile(r"""[<>{}|^*\\"\x00-\x1f]|\$\w|%[sd](?!\w)|%7[bB]\w|%3[eE]%3[cC]|/:\w|[/_=]\[[^\W\d]|\(\.""")
_NAMESPACES = re.compile(r"(?:www\.)?(?:w3\.org|schema\.org|ogp\.me|purl\.org|ns\.adobe\.com|xmlns\.com)")
# Any quote may open a string, so that neither a comment nor a quote within a string puts the search out of step.
_STRING = re.compile(
    r"""["'`]([^\s"'`<>/.\\(){},;=+]*+[/.\\][^"'`<>{\n]{2,2048}+)(?=["'`](\s?\+|:(?:[\d{(]|function|true|!0)|))"""
)
_ESCAPE = re.compile(r"\\++(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|u\{([0-9a-fA-F]{1,5})\}|([nrt])|(.?))")


def unescaped(string: str) -> str:
    """The value of a string literal, also of one within another."""
    if "\\" not in string or "\\" not in (string := string.replace("\\/", "/")):
        return string

    def value(escape: re.Match[str]) -> str:
        code = escape[1] or escape[2] or escape[3]
        return chr(int(code, 16)) if code else "\n" if escape[4] else escape[5]

    return _ESCAPE.sub(value, string).encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins pairs


def _extension(url: str) -> str:
    stem, _, extension = url.partition("?")[0].partition("#")[0].rpartition(".")
    return extension.lower() if stem and stem[-1] not in "/." else ""


def is_file(url: str) -> bool:
    return _extension(url) in _FILES


def likely_url(string: str) -> str | None:
    """The string as a URL, if it looks like one."""
    if string.startswith(("http%3", "https%3")):
        string = unquote(string)
    likely: object
    if "/" not in string:
        likely = _extension(string) in _KNOWN and _RELATIVE.match(string) and string not in _EVENTS
    elif absolute := _ABSOLUTE.match(string):
        likely = not _NAMESPACES.fullmatch(absolute[1])
    elif _WITHOUT_SCHEME.match(string):
        return likely_url("//" + string) if _ABSOLUTE.match("//" + string) else None
    else:
        likely = _ROOTED.match(string) or (_extension(string) in _KNOWN and _RELATIVE.match(string))
    if not likely or _CODE.search(string) or (string[0] == "." and "node_modules/" in string):
        return None
    if " " in string and not (is_file(string) and "/" in string.partition(" ")[0] and ", " not in string):
        return None
    # A page's URL that ends so is only the start of one.
    return None if string[-1] in "=?&-_.,:" and not is_file(string) else string.replace("&amp;", "&")


def guessed_urls(script: str) -> Iterator[str]:
    """From JavaScript or JSON."""
    for string, after in dict.fromkeys(_STRING.findall(script)):
        # Keys such as "modules/menu.js" name what a bundle holds already.
        if after.startswith(":") and not string.startswith(("/", "\\/", "http")):
            continue
        value = unescaped(string) if "\\" in string else string
        for part in value.split('"')[1::2] if '"' in value else (value,):
            if (url := likely_url(part)) and (not after.endswith("+") or is_file(url)):
                yield url


def limited(urls: Iterable[str], origin: str) -> Iterator[str]:
    room = {"file": MAX_FILES, "own": MAX_OWN_PAGES, "other": MAX_OTHER_PAGES}
    for url in urls:
        kind = "file" if is_file(url) else "own" if url.startswith(f"{origin}/") else "other"
        if room[kind]:
            room[kind] -= 1
            yield url
