"""Stylesheets: imports, fonts and images."""

import re
from collections.abc import Iterable, Iterator

from socialcrawl.plugin import Extractor, Link, Reply

from .queries import with_query_in

_STRING = r"""(?:"((?:[^"\\\n]|\\.){0,8192}+)"|'((?:[^'\\\n]|\\.){0,8192}+)')"""
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_ARGUMENT = rf"""\(\s*+(?:{_STRING}|((?:[^\s"'()\\]|\\[0-9a-fA-F]{{1,6}}+\s?|\\.){{1,8192}}+)\s*+\))"""
# Each starts with a literal, which lets the search skip ahead.
_URL = re.compile(r"\((?<=(?i:url)\()" + _ARGUMENT.removeprefix(r"\("))
_IMPORT = re.compile(rf"@(?i:import)\s*+(?:{_STRING}|(?i:url){_ARGUMENT})")
_IMAGE_SET = re.compile(r"image-set\(([^;{}]{0,8192})")
_OPTION = re.compile(rf"(?:^|,)\s*+{_STRING}")
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|(.))", re.DOTALL)


def _character(escape: re.Match[str]) -> str:
    if escape[2]:
        return escape[2]
    code = int(escape[1], 16)
    return chr(code) if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF else "\ufffd"


def css_urls(text: str, encoding: str = "UTF-8") -> Iterator[str]:
    if "(" not in text and "@" not in text:
        return
    text = _COMMENT.sub("", text)
    imports = dict.fromkeys(_IMPORT.findall(text))
    options = (option for images in _IMAGE_SET.findall(text) for option in _OPTION.findall(images))
    imported = set(map("".join, imports))
    for url in dict.fromkeys(map("".join, (*imports, *_URL.findall(text), *options))):
        if url and not url.startswith(("#", "data:")):
            plain = _ESCAPE.sub(_character, url) if "\\" in url else url
            yield plain if url in imported else with_query_in(encoding, plain)  # Chromium sends an import's in UTF-8


class Css(Extractor):
    name = "css"

    def matches(self, reply: Reply) -> bool:
        return reply.media_type == "text/css"

    def links(self, reply: Reply) -> Iterable[Link]:
        return (Link(url, "E", "=EMBED_MISC") for url in css_urls(reply.text, reply.encoding))
