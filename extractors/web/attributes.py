"""URLs in the attributes that only scripts read: `data-*` and event handlers."""

import html
import re
from collections.abc import Iterator

from .css import css_urls
from .guesses import guessed_urls, is_file, likely_url

# Selectors cannot match part of a name, so these search the markup. Only a value with a dot or a slash is of use.
_VALUE = rb"""\s*+=\s*+(?:"([^"./]*+[./][^"]*+)"|'([^'./]*+[./][^']*+)'|([^\s"'>./=]*+[./][^\s>]*+))"""
_PATTERNS = (rb"data-(?<=\sdata-)([\w-]++)" + _VALUE, rb"on(?<=\son)([a-zA-Z]{3,24}+)" + _VALUE)
_LOWER_CASE, _ANY_CASE = ([re.compile(pattern, flags) for pattern in _PATTERNS] for flags in (0, re.IGNORECASE))
_LAZY = re.compile(r"lazy(?:-?load)?|(?:lazy|full|original)-?src|src-(?:small|medium|large|retina)")
_LAZY_SET = re.compile(r"(?:.*src|bg|original)-?set")
_OF_MEDIA = re.compile(r"src|lazy|bg|background|image|img|poster|thumb")
_CAPITALS = re.compile(rb"<(?:HTML|HEAD|BODY|A |IMG)")
_REFERENCE = re.compile(r"&#?\w{1,32};")  # one without its semicolon is mostly a query's parameter
_CANDIDATE = re.compile(r"[\s,]*+(\S++)(?:(?<=,)|[^,]*+)", re.ASCII)


def srcset_urls(text: str) -> Iterator[str]:
    return (match[1].rstrip(",") for match in _CANDIDATE.finditer(text.rstrip(" \t\r\n\f\v,")))


def _values(pattern: re.Pattern[bytes], markup: bytes) -> Iterator[tuple[str, str]]:
    for name, *spellings in dict.fromkeys(pattern.findall(markup)):
        value = b"".join(spellings).decode(errors="replace").replace("&quot;", '"').strip()
        yield name.decode().lower(), _REFERENCE.sub(_character, value) if "&" in value else value


def _character(reference: re.Match[str]) -> str:
    return html.unescape(reference[0])


def _patterns(markup: bytes) -> list[re.Pattern[bytes]]:
    """To ignore case is several times slower, so it is done only for a page that has tags in capitals."""
    return _ANY_CASE if _CAPITALS.search(markup, 0, 1024) else _LOWER_CASE


def handlers(markup: bytes) -> Iterator[str]:
    return (code for _, code in _values(_patterns(markup)[1], markup))


def data_urls(markup: bytes) -> Iterator[tuple[str, bool]]:
    """Each URL, and whether the attribute is one that lazy loaders are known to load."""
    for name, value in _values(_patterns(markup)[0], markup):
        if value.startswith(("{", "[")):
            yield from ((url, False) for url in guessed_urls(value) if is_file(url))
        elif "url(" in value:
            yield from ((url, False) for url in css_urls(value))
        elif _LAZY_SET.fullmatch(name):
            yield from ((url, True) for url in srcset_urls(value) if likely_url(url))
        elif (url := likely_url(value)) and (is_file(url) or _OF_MEDIA.search(name)):
            yield url, bool(_LAZY.fullmatch(name))
