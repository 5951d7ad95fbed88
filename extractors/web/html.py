"""HTML: links, and everything that a page needs to replay."""

import re
from collections.abc import Iterable, Iterator

import frostwork

from socialcrawl.plugin import Extractor, Link, Reply, resolve

from .css import css_urls
from .plain_sites import PROFILES

_TYPES = ("text/html", "application/xhtml+xml", "image/svg+xml")
_EMBED_RELS = ("stylesheet", "icon", "apple-touch-icon", "mask-icon", "preload", "modulepreload", "manifest")
_SOURCES = ("src", "poster", "background", "data-src", "data-lazy-src", "data-original")
_SOURCE_SETS = ("srcset", "imagesrcset", "data-srcset", "data-lazy-srcset")


def _attribute(name: str, *elements: str) -> str:
    return ", ".join(f"{element}::attr({name})" for element in elements)


# By the context that the metadata record shows. One pass and no tree, so deep markup costs no more than flat.
_EMBEDS = {
    **{f"*/@{name}": _attribute(name, f"[{name}]") for name in _SOURCES},
    "link/@href": _attribute("href", *(f"link[rel~={rel} i]" for rel in _EMBED_RELS)),
    "object/@data": _attribute("data", "object"),
    "svg/@href": _attribute("href", "image", "use"),
    "svg/@xlink:href": _attribute(r"xlink\:href", "image", "use"),
    "meta/@content": _attribute("content", 'meta[property="og:image"]', 'meta[name="twitter:image"]'),
}
_QUERIES = {
    **_EMBEDS,
    **{name: _attribute(name, f"[{name}]") for name in _SOURCE_SETS},
    "styles": _attribute("style", '[style*="url(" i]'),
    "sheets": "style::text",
    "anchors": _attribute("href", "a", "area"),
    "relations": _attribute("href", "link:not([rel~=dns-prefetch i]):not([rel~=preconnect i])"),
    "base": _attribute("href", "base"),
    "refresh": _attribute("content", "meta[http-equiv=refresh i]"),
    "robots": _attribute("content", "meta[name=robots i]"),
    "fragment": _attribute("content", "meta[name=fragment i]"),
}
_PROSE = {
    "claimed": _attribute("lang", "html"),
    "paragraphs": "h1::text, p::text, p *:not(script):not(style)::text",
    "all": "*:not(script):not(style):not(noscript):not(option)::text",
}
_REFRESH = re.compile(r"""(?i)\s*[\d.]*\s*[;,]?\s*(?:url\s*=\s*)?["']?([^"']*)""")
_CANDIDATE = re.compile(r"[\s,]*+(\S++)(?:(?<=,)|[^,]*+)")
_CHARSET = re.compile(r"""(?i)charset\s*=\s*["']?([\w-]+)""")
_LOOKS_LIKE_HTML = re.compile(rb"(?i)\s*(<!--|<!doctype html|<html|<head|<body)")


def srcset_urls(text: str) -> Iterator[str]:
    return (match[1].rstrip(",") for match in _CANDIDATE.finditer(text.rstrip(" \t\r\n,")))


def _compiled(queries: dict[str, str]) -> frostwork.Page:
    page = frostwork.Page()
    for name, query in queries.items():
        page.field_all(name, query)
    return page


_LINKS_PAGE, _PROSE_PAGE = _compiled(_QUERIES), _compiled(_PROSE)


def _select(reply: Reply, page: frostwork.Page) -> dict[str, list[str]]:
    charset = _CHARSET.search(reply.headers.get("content-type", ""))
    return page.extract(reply.body, charset and frostwork.resolve_label(charset[1])).to_dict()


class Html(Extractor):
    name = "html"
    profile_urls = PROFILES

    def matches(self, reply: Reply) -> bool:
        return reply.media_type in _TYPES or (not reply.media_type and bool(_LOOKS_LIKE_HTML.match(reply.body[:512])))

    def links(self, reply: Reply) -> Iterable[Link]:
        page = _select(reply, _LINKS_PAGE)
        nofollow = bool(re.search(r"(?i)\b(nofollow|none)\b", " ".join(page["robots"])))
        groups: list[tuple[Iterable[str], str, str]] = [
            (page["anchors"], "L", "a/@href"),
            (page["relations"], "L", "link/@href"),
            *((page[context], "E", context) for context in _EMBEDS),
            *((srcset_urls(value), "E", f"*/@{name}") for name in _SOURCE_SETS for value in page[name]),
            *((css_urls(style), "E", "style") for style in {*page["styles"], *page["sheets"]}),
            ((match[1] for match in map(_REFRESH.match, page["refresh"][:1]) if match), "R", "meta/@content"),
        ]
        if "!" in page["fragment"] and "_escaped_fragment_" not in reply.url:
            groups.append(([reply.url + "#!"], "R", "meta/@content"))
        base = next((resolve(reply.url, href) for href in page["base"]), None)
        # By href, since pages repeat their links and resolving is the dear part. Embeds win over links.
        found = {href: (hop, context) for hrefs, hop, context in groups for href in hrefs}
        return [
            Link((base and resolve(base, href)) or href, hop, context, nofollow)
            for href, (hop, context) in found.items()
            if href and (href[0] != "#" or href.startswith("#!"))
        ]

    def prose(self, reply: Reply) -> tuple[str, str]:
        page = _select(reply, _PROSE_PAGE)
        claimed = "".join(page["claimed"][:1]) or reply.headers.get("content-language", "")
        # Menus and cookie notices are often in another language than the text.
        paragraphs, everything = (" ".join(" ".join(page[part])[:200_000].split()) for part in ("paragraphs", "all"))
        return paragraphs if len(paragraphs) > 400 else everything, claimed
