"""Text, links and images of the HTML that some platforms keep posts in."""

import html
import re
import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from lxml import etree

_BLOCKS = ("p", "li", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "div")
_NOT_LINKS = frozenset(("mention", "hashtag", "tumblr_blog"))  # classes
_END_TAGS = 1000  # in one parse: libxml2 looks for each among all open elements
_LAST = f"§{uuid.uuid4().hex}"  # put after the source, to see that the parser got there
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
# The parser reports no end tag that lacks its start, which would run two lines together.
_BLOCK_END = re.compile(rf"(?i)<(?=/(?:br|{'|'.join(_BLOCKS)})>)")
# HTML takes `</3`, `<?` and CDATA for comments, and would drop them.
_NO_TAG = re.compile(r"(?i)<(?=[/?!])(?!!--|(?:/[a-z]|\?xml|!doctype|!\[if|!\[endif)[^<>]*>)")
_UNCLOSED = re.compile(r"""<(?!(?:[^<>=]|=\s*"[^<"]*"|=\s*'[^<']*'|=(?!\s*["']))*+>)""")


@dataclass
class Markup:
    text: str
    links: list[str]
    images: list[str]
    videos: list[str]


def read_markup(source: str) -> Markup:
    """Only tags and comments are left out of the text. What is not quite either stays, as do scripts and styles."""
    source = _UNREADABLE.sub("\ufffd", source)
    if "<" not in source:
        with suppress(ValueError):  # a character's number may have too many digits
            return Markup(html.unescape(source), [], [], [])
    parts = [
        _reader.read(part) or _reader.read(_mended(part)) or Markup(part, [], [], [])
        for part in _parts(_BLOCK_END.sub("\n<", _NO_TAG.sub("&lt;", source)))
    ]
    return Markup(
        "".join([part.text for part in parts]).strip(),
        _web_urls([part.links for part in parts]),
        _web_urls([part.images for part in parts]),
        _web_urls([part.videos for part in parts]),
    )


def _parts(source: str) -> Iterator[str]:
    pieces = source.split("</")
    for start in range(0, len(pieces), _END_TAGS):
        part = "</".join(pieces[start : start + _END_TAGS])
        yield "</" + part if start else part


def _mended(source: str) -> str:
    """Make text of each `<` that opens a tag, a quotation or a comment with no end."""
    closed, end, rest = source.rpartition("-->")
    return _UNCLOSED.sub("&lt;", closed + end + rest.replace("<!--", "&lt;!--"))


def _web_urls(lists: list[list[str]]) -> list[str]:
    return list({url: None for urls in lists for url in urls if url.startswith("http")})


class _Events:
    """lxml's parser target. With no tree there is no limit to the depth."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.text: list[str] = []
        self.links: list[str] = []
        self.images: list[str] = []
        self.videos: list[str] = []
        self.swallowed = False  # a stray `<` made a tag of the text after it

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if "<" in tag or (attributes and "<" in "".join(attributes)):
            self.swallowed = True
        if tag == "a":
            classes, relations = attributes.get("class", "").split(), attributes.get("rel", "").lower().split()
            if _NOT_LINKS.isdisjoint(classes) and "tag" not in relations:
                self.links.append(attributes.get("href", ""))
        elif tag == "br":
            self.text.append("\n")
        elif tag == "img":
            self.images.append(attributes.get("src", ""))
        elif tag in ("video", "source"):
            self.videos.append(attributes.get("src", ""))

    def end(self, tag: str) -> None:
        if tag in _BLOCKS and self.text and not self.text[-1].endswith("\n"):  # its end tag was left out
            self.text.append("\n")

    def data(self, text: str) -> None:
        self.text.append(text)

    def close(self) -> None:
        pass


class _Reader(threading.local):
    """A parser costs more to make than a post to read, and threads cannot share one."""

    def __init__(self) -> None:
        self._events = _Events()
        self._parser = etree.HTMLParser(target=self._events, encoding="utf-8", huge_tree=True)  # type: ignore[call-overload]

    def read(self, source: str) -> Markup | None:
        """None if text went missing in something that was never closed."""
        events = self._events
        try:
            etree.fromstring(f"<body>{source}{_LAST}".encode(), self._parser)
            text, whole, _ = "".join(events.text).rpartition(_LAST)
            return Markup(text, events.links, events.images, events.videos) if whole and not events.swallowed else None
        finally:
            events.clear()


_reader = _Reader()
