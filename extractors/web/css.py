"""Stylesheets: imports, fonts and images."""

import re
from collections.abc import Iterable, Iterator

from socialcrawl.plugin import Extractor, Link, Reply

_STRING = r"""(?:"((?:[^"\\\n]|\\.){0,8192}+)"|'((?:[^'\\\n]|\\.){0,8192}+)')"""
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
# Each starts with a literal, which lets the search skip ahead.
_URL = re.compile(rf"""\((?<=(?i:url)\()\s*+(?:{_STRING}|((?:[^\s"'()\\]|\\.){{1,8192}}+)\s*+\))""")
_IMPORT = re.compile(rf"@(?i:import)\s*+{_STRING}")
_IMAGE_SET = re.compile(r"image-set\(([^;{}]{0,8192})")
_OPTION = re.compile(rf"(?:^|,)\s*+{_STRING}")
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,5})\s?|(.))", re.DOTALL)


def css_urls(text: str) -> Iterator[str]:
    text = _COMMENT.sub("", text)
    options = (option for images in _IMAGE_SET.findall(text) for option in _OPTION.findall(images))
    for spellings in (*_IMPORT.findall(text), *_URL.findall(text), *options):
        url = "".join(spellings)
        if url and not url.startswith(("#", "data:")):
            yield _ESCAPE.sub(lambda escape: escape[2] or chr(int(escape[1], 16)), url) if "\\" in url else url


class Css(Extractor):
    name = "css"

    def matches(self, reply: Reply) -> bool:
        return reply.media_type == "text/css"

    def links(self, reply: Reply) -> Iterable[Link]:
        return (Link(url, "E", "=EMBED_MISC") for url in css_urls(reply.text))
