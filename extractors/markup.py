"""Text, links and images of the HTML that some platforms keep posts in."""

import html
import re
from dataclasses import dataclass

import frostwork

_BREAK = re.compile(r"(?i)<br\b[^<>]*>|</(?:p|li|h\d|blockquote|div)>")
_TAG = re.compile(r"</?[a-zA-Z!][^<>]*>")
_QUERIES = (
    "a:not(.mention):not(.hashtag):not([rel~=tag]):not(.tumblr_blog)::attr(href)",
    "img::attr(src)",
    "video::attr(src), source::attr(src)",
)


@dataclass
class Markup:
    text: str
    links: list[str]
    images: list[str]
    videos: list[str]


def read_markup(source: str) -> Markup:
    if "<" not in source:
        return Markup(html.unescape(source), [], [], [])
    text = html.unescape(_TAG.sub("", _BREAK.sub("\n", source))).strip()
    found = (
        [url for url in dict.fromkeys(urls) if url.startswith("http")] for urls in frostwork.extract(source, _QUERIES)
    )
    return Markup(text, *found)
