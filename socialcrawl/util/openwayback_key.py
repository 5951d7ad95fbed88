"""The key that OpenWayback's default, the AggressiveUrlCanonicalizer, looks a URL up by: `kb.dk/path/?b=2&a=1`.

Its oddities are kept, because a capture under any other key is never replayed.
"""

import re
from urllib.parse import quote, unquote_plus

_URL = re.compile(r"(https?)://([^/?#]*?)\.?(:\d+)?(?![^/?#])([^?#]*)(\?[^#]*)?")
# Logins, www and session ids. In this order, the last of each goes.
_DROPPED = [
    (sign, re.compile(pattern))
    for sign, pattern in (
        ("@", r"https?://([^/]+@)"),
        ("/www", r"https?://(www\d*\.)[^/]*/."),
        ("phpsessid=", r".+(phpsessid=[0-9a-z]{32}&?)"),
        ("jsessionid=", r".*(jsessionid=[0-9a-z]{32}&?)"),
        ("aspsessionid", r".+(aspsessionid[a-z]{8}=[a-z]{24}&?)"),
        (".aspx", r".*/(\([0-9a-z]{24}\)/)[^?]+\.aspx"),
        (".aspx", r".*/(\((?:[a-z]\([0-9a-z]{24}\))+\)/)[^?]+\.aspx"),
        ("sid=", r".+(sid=[0-9a-z]{32}&?)"),
        ("cftoken=", r".+(cfid=[^&]+&cftoken=[^&]+(?:&jsessionid=[^&]+)?&?)"),
    )
]
_IN_PATH = "/!$%&'()*+,:;=@|"
_IN_QUERY = _IN_PATH + "?[]^{}"
_BLANK = "".join(map(chr, range(33)))


def openwayback_key(url: str) -> str:
    """What is not an http(s) URL is its own key."""
    parts = _URL.match(_tidied(url.lower()))
    if not parts:
        return url.replace(" ", "%20")
    scheme, host, port, path, query = parts.groups("")
    host = re.sub(r"^www\d*\.", "", host) + ("" if port == (":80" if scheme == "http" else ":443") else port)
    # It unescapes the URL and reads it anew, so an escaped ? or # then counts as one.
    rest = unquote_plus(_resolved(path.replace("\\", "/")) + query).replace("\xa0", " ").rstrip(_BLANK)
    path, _, query = re.sub("[\t\r\n]", "", rest).partition("#")[0].partition("?")
    path = re.sub("//+", "/", quote(_resolved(path.replace("\\", "/")), _IN_PATH).replace("%20", "+"))
    return quote(host, _IN_QUERY) + path + (f"?{quote(query, _IN_QUERY)}" if query else "")


def _tidied(url: str) -> str:
    for sign, dropped in _DROPPED:
        if sign in url and (found := dropped.match(url)):
            url = url[: found.start(1)] + url[found.end(1) :]
    page, question, query = url.rpartition("?")
    if not question:
        return url
    query = query[1:] if query.startswith("&") else query.removesuffix("&")
    return f"{page}?{query}" if query else page


def _resolved(path: str) -> str:
    kept: list[str] = []
    segments = path.split("/")[1:]
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    return "/" + "/".join(kept + [""] * (segments[-1:] in (["."], [".."])))
