"""HTML: links, and everything that a page needs to replay."""

import re
from collections.abc import Iterable

from socialcrawl.plugin import Extractor, Link, Reply

from . import plain_sites
from .links import Links, compiled

_TYPES = ("text/html", "application/xhtml+xml", "image/svg+xml")
_UNKNOWN_TYPES = ("", "unknown/unknown", "application/unknown")
# MIME Sniffing's signatures.
_LOOKS_LIKE_HTML = re.compile(
    rb"(?i)\s*+<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p)[\s>])"
)
_SCRIPT_TYPE = re.compile(r"(?:java|ecma|j|live)script")
_VAGUE_TYPES = (*_UNKNOWN_TYPES, "text/plain", "application/octet-stream")
_PROSE = compiled(
    {
        "claimed": "html::attr(lang)",
        "paragraphs": "h1::text, p::text, p *:not(script):not(style)::text",
        "all": "*:not(script):not(style):not(noscript):not(option)::text",
    }
)


def _is_page(reply: Reply) -> bool:
    return reply.media_type in _TYPES or (
        reply.media_type in _UNKNOWN_TYPES and bool(_LOOKS_LIKE_HTML.match(reply.body[:512]))
    )


def _is_named(reply: Reply, *extensions: str) -> bool:
    return reply.media_type in _VAGUE_TYPES and reply.url.partition("?")[0].lower().endswith(extensions)


def _is_script(reply: Reply) -> bool:
    return bool(_SCRIPT_TYPE.search(reply.media_type)) or _is_named(reply, ".js", ".mjs")


def _is_json(reply: Reply) -> bool:
    is_json = reply.media_type.endswith(("/json", "+json")) or _is_named(reply, ".json", ".webmanifest")
    return is_json and b"jsonfeed.org" not in reply.body[:1024]


class Html(Extractor):
    """It also reads scripts, JSON and headers. A collection keeps its set of extractors, so a new one would miss it."""

    name = "html"
    profile_urls = plain_sites.PROFILES
    login_hosts = plain_sites.LOGIN_HOSTS

    def matches(self, reply: Reply) -> bool:
        return (
            _is_page(reply) or _is_script(reply) or _is_json(reply) or bool({"link", "refresh"} & reply.headers.keys())
        )

    def links(self, reply: Reply) -> Iterable[Link]:
        links = Links(reply.url, reply.guesses)
        if _is_page(reply):
            links.read_page(reply)
        elif _is_script(reply):
            links.read_script(reply)
        elif _is_json(reply):
            links.read_json(reply)
        links.read_headers(reply)
        return links.all()

    def prose(self, reply: Reply) -> tuple[str, str]:
        if not _is_page(reply):
            return "", ""
        page = _PROSE.extract(reply.body, reply.encoding).to_dict()
        claimed = "".join(page["claimed"][:1]) or reply.headers.get("content-language", "")
        # Menus and cookie notices are often in another language than the text.
        paragraphs, everything = (" ".join(" ".join(page[part])[:200_000].split()) for part in ("paragraphs", "all"))
        return paragraphs if len(paragraphs) > 400 else everything, claimed

    def is_login_shell(self, reply: Reply) -> bool:
        return _is_page(reply) and plain_sites.is_shell(reply)
