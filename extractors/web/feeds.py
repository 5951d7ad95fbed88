"""RSS, Atom, JSON Feed and sitemaps."""

import io
import re
from collections.abc import Generator, Iterable
from contextlib import suppress
from typing import Any

from socialcrawl.plugin import Extractor, Link, Reply, Unreadable, read_json

_TYPES = ("text/xml", "application/xml", "application/rss+xml", "application/atom+xml")
_ROOTS = ("rss", "feed", "RDF", "urlset", "sitemapindex")
_ROOT = re.compile(rf"<(?:\w+:)?(?:{'|'.join(_ROOTS)})[\s>]".encode())
_START = re.compile(rf"\{{|<\?xml|{_ROOT.pattern.decode()}")
_GZIP = b"\x1f\x8b"
# The parser would drop the rest of a URL from an ampersand that is not escaped.
_STRAY = r"&(?!#?\w{1,32};)"
_CDATA_OR_STRAY = re.compile(rf"(<!\[CDATA\[.*?(?:\]\]>|\Z))|{_STRAY}", re.DOTALL)


def _document(reply: Reply) -> Reply:
    """Sitemaps are often served as .gz files."""
    packed = reply.body.startswith(_GZIP) and re.search(r"(?i)sitemap|\.xml\.gz", reply.url)
    return Reply(reply.url, reply.status, {"content-encoding": "gzip"}, reply.body) if packed else reply


class Feeds(Extractor):
    name = "feeds"

    def matches(self, reply: Reply) -> bool:
        if reply.media_type.startswith("image/"):
            return False
        document = _document(reply)
        start = document.body[:1024].replace(b"\0", b"")  # as in UTF-16
        if b"<html" in start:
            return False
        if document is not reply and document.unreadable:
            return True
        return bool(_ROOT.search(start)) or (b"jsonfeed.org" in start and "json" in reply.media_type)

    def links(self, reply: Reply) -> Iterable[Link]:
        document = _document(reply)
        text = document.text.lstrip()
        whole = yield from (_json_links if text.startswith("{") else _xml_links)(text)
        if document is not reply and document.unreadable:
            raise Unreadable(document.unreadable)
        # A page or a script that only mentions such a tag has lost nothing.
        is_feed = document is not reply or reply.media_type in _TYPES or _START.match(text)
        if not whole and is_feed:
            raise Unreadable("the feed or sitemap breaks off part way")


def _json_links(text: str) -> Generator[Link, None, bool]:
    """Returns whether it was read to its end."""
    feed: Any = {}
    end = len(text)
    for _ in range(10):  # back to the end of the last whole item, which may hold objects of its own
        with suppress(ValueError):
            feed = read_json((text if end == len(text) else text[: end + 1] + "]}").encode())
            break
        end = text.rfind("}", 0, max(end, 0))
    for item in feed.get("items") or ():
        if isinstance(item, dict) and isinstance(item.get("url"), str):
            yield Link(item["url"], "M", "item/url")
    return end == len(text)


def _xml_links(text: str) -> Generator[Link, None, bool]:
    """Returns whether it was read to its end."""
    from lxml import etree

    if re.search(_STRAY, text):
        text = _CDATA_OR_STRAY.sub(lambda match: match[1] or "&amp;", text)
    # Half a URL must not be taken for a whole one.
    last_end = text.find(">", max(text.rfind("</"), text.rfind("/>"), 0))
    document = (text[: last_end + 1] if last_end >= 0 else text[: text.rfind("<")]).encode()
    whole = False
    events = etree.iterparse(
        io.BytesIO(document),
        tag=(
            "{*}loc",
            "{*}link",
            "{*}enclosure",
            "{*}guid",
            "{*}url",
            "{*}item",
            "{*}entry",
            *(f"{{*}}{root}" for root in _ROOTS),
        ),
        encoding="utf-8",
        resolve_entities=False,
        no_network=True,
        recover=True,
    )
    try:
        for _, element in events:
            parent = element.getparent()
            name, within = (str(part.tag).rpartition("}")[2] if part is not None else "" for part in (element, parent))
            url = (element.get("href") or element.get("url") or element.text or "").strip()
            if name in _ROOTS:
                whole = True
            elif name == "loc":
                # A sitemap that an index lists is read again in every harvest; the pages in it are not.
                yield Link(url, "M", "sitemap" if within == "sitemap" else "url/loc")
            elif within in ("item", "entry") and url and element.get("rel") in (None, "alternate", "enclosure"):
                if name != "guid" or (url.startswith("http") and element.get("isPermaLink") != "false"):
                    yield Link(url, "M", f"{within}/{name}")
            elif name in ("url", "item", "entry"):
                element.clear()
    except etree.XMLSyntaxError:
        return False  # what came before the fault has been given
    return whole and not any(error.type_name == "ERR_TAG_NOT_FINISHED" for error in events.error_log)
