"""RSS, Atom, JSON Feed and sitemaps."""

import io
import re
from collections.abc import Iterable, Iterator

from socialcrawl.plugin import Extractor, Link, Reply, inflate

_ROOT = re.compile(rb"<(?:\w+:)?(?:rss|feed|RDF|urlset|sitemapindex)[\s>]")
_GZIP = b"\x1f\x8b"


def _document(reply: Reply) -> bytes:
    """Sitemaps are often served as .gz files."""
    packed = reply.body.startswith(_GZIP) and re.search(r"(?i)sitemap|\.xml\.gz", reply.url)
    return inflate(reply.body) if packed else reply.body


class Feeds(Extractor):
    name = "feeds"

    def matches(self, reply: Reply) -> bool:
        if reply.media_type.startswith("image/"):
            return False
        start = _document(reply)[:1024]
        if b"<html" in start:
            return False
        return bool(_ROOT.search(start)) or (b"jsonfeed.org" in start and "json" in reply.media_type)

    def links(self, reply: Reply) -> Iterable[Link]:
        if "json" in reply.media_type:
            return [Link(item["url"], "M", "item/url") for item in reply.json().get("items", []) if "url" in item]
        return _xml_links(_document(reply).lstrip())


def _xml_links(document: bytes) -> Iterator[Link]:
    from lxml import etree

    events = etree.iterparse(
        io.BytesIO(document),
        tag=("{*}loc", "{*}link", "{*}enclosure", "{*}guid", "{*}url", "{*}item", "{*}entry"),
        resolve_entities=False,
        no_network=True,
        recover=True,
    )
    try:
        for _, element in events:
            parent = element.getparent()
            name, within = (str(part.tag).rpartition("}")[2] if part is not None else "" for part in (element, parent))
            url = (element.get("href") or element.get("url") or element.text or "").strip()
            if name == "loc":
                # A sitemap that an index lists is read again in every harvest; the pages in it are not.
                yield Link(url, "M", "sitemap" if within == "sitemap" else "url/loc")
            elif within in ("item", "entry") and url and element.get("rel") in (None, "alternate", "enclosure"):
                if name != "guid" or (url.startswith("http") and element.get("isPermaLink") != "false"):
                    yield Link(url, "M", f"{within}/{name}")
            elif name in ("url", "item", "entry"):
                element.clear()
    except etree.XMLSyntaxError:
        return  # what came before the fault has been given
