"""URLs as a browser resolves them, and the keys that archives file them under."""

import re
from functools import lru_cache
from urllib.parse import quote

from ada_url import join_url, normalize_url

from socialcrawl.util.index_key import index_key as index_key

MAX_URL = 8192
# A URL that the parser would give back unchanged. Most are, and this test costs far less than parsing.
_PLAIN = re.compile(r"https?://(?:[a-z0-9-]++\.)++[a-z][a-z0-9-]*+/[!$-&(-;=?-Z_a-z~]*+")
_TRACKING = re.compile(r"(?i)(utm_\w+|mtm_\w+|pk_\w+|fbclid|gclid|msclkid|igsh|igshid|mc_cid|mc_eid|ref_src)(=|$)")
_ESCAPED = "_escaped_fragment_="
_ESCAPE = re.compile("%([0-9a-fA-F]{2})")
_DELIMITERS = "/?#&=+%"
_USER_INFO = re.compile(r"(?<=://)[^/]*@")


def resolve(base: str, href: str) -> str | None:
    """The http(s) URL that `href` names, or None. A fragment is kept only if it is a route."""
    # Pages repeat each other's links, so these are cached by as little of the base as they depend on.
    if href[:1] == "/":
        return _resolve(base[: base.index("/", 8)], href)
    return _resolve("" if href.startswith(("http://", "https://")) else base, href)


def clean(url: str) -> str | None:
    """`resolve` for a URL that must be absolute."""
    return _resolve("", url)


@lru_cache(maxsize=50_000)
def _resolve(base: str, href: str) -> str | None:
    if len(href) > MAX_URL:
        return None
    whole = base + href if href.startswith("/") and not href.startswith("//") else href
    is_simple = "/." not in whole and "/%2" not in whole and "xn--" not in whole
    if is_simple and len(whole) <= MAX_URL and _PLAIN.fullmatch(whole):
        return whole
    try:
        url = join_url(base, href) if base else normalize_url(href)
    except ValueError:
        return None
    if not url.startswith(("http://", "https://")) or len(url) > MAX_URL:
        return None
    if "@" in url and (match := _USER_INFO.match(url, url.index("://") + 3)):
        url = url[: match.start()] + url[match.end() :]  # a password must not reach the logs
    page, _, fragment = url.partition("#")
    return url if fragment.startswith("!") or (fragment.startswith("/") and fragment != "/") else page


def has_route(url: str) -> bool:
    """A fragment by which a page's scripts choose what to show, such as `#!anna` or `#/article/1`."""
    return "#!" in url or "#/" in url


def origin(url: str) -> str:
    """`scheme://host[:port]` of a clean URL."""
    return url[: url.index("/", 8)]


def host(url: str) -> str:
    """The host of a clean URL, without its port."""
    authority = url.split("/", 3)[2]
    return authority if authority.endswith("]") else authority.rsplit(":", 1)[0]


def site(url: str) -> str:
    return url.split("/", 3)[2].removeprefix("www.")


def within(name: str, domain: str) -> bool:
    return name == domain or name.endswith("." + domain)


def same_escapes(url: str) -> str:
    """Servers take `%c3%a6` for `%C3%A6`, and `%7E` for `~`."""

    def spelt(escape: re.Match[str]) -> str:
        letter = chr(int(escape[1], 16))
        return letter if "!" <= letter <= "~" and letter not in _DELIMITERS else escape[0].upper()

    return _ESCAPE.sub(spelt, url) if "%" in url else url


def page_identity(url: str) -> str:
    """The same for the spellings of one page: whatever its scheme, `www.`, escapes, last slash and tracking parameters."""
    page, _, query = same_escapes(url).partition("://")[2].partition("#")[0].removeprefix("www.").partition("?")
    kept = sorted(part for part in query.split("&") if part and not _TRACKING.match(part))
    return page.rstrip("/") + (f"/?{'&'.join(kept)}" if kept else "")


def escaped_fragment(url: str) -> str:
    """The form in which servers offered `#!` pages to crawlers. Any other route keeps its `#` in it."""
    page, _, route = url.partition("#")
    state = route[1:] if route.startswith("!") else f"#{route}"
    return f"{page}{'&' if '?' in page else '?'}{_ESCAPED}{quote(state, safe='/=:,;@!$()*?%')}"


def with_route(url: str) -> str:
    """The address that `escaped_fragment` was given, if it has made this one."""
    page, _, state = url.partition(_ESCAPED)
    state = state.replace("%26", "&").replace("%2B", "+")
    return url if not state else f"{page[:-1]}#{state[3:] if state.startswith('%23/') else '!' + state}"


def scope_surt(url: str) -> str:
    """Heritrix's form for scope: `http://(dk,kb,www,)/path`."""
    _, _, authority, path = url.lower().split("/", 3)
    name = host(url)
    labels = name if name.startswith("[") or name.replace(".", "").isdigit() else ",".join(name.split(".")[::-1]) + ","
    return f"http://({labels}{authority[len(name) :]})/{path}"


def surt_prefix(text: str) -> str | None:
    """The prefix that a `+` or `-` line of a seed file stands for."""
    if "(" in text:
        return "http://(" + text.lower().partition("(")[2]
    url = clean(text if "://" in text else f"http://{text}")
    if url is None:
        return None
    prefix = scope_surt(url)
    # With no path at all the prefix stays open, and so covers subdomains.
    return prefix[: prefix.rindex("/") + 1] if "/" in text.split("://")[-1] else prefix.removesuffix(")/")
