"""The Refresh and Link headers, which pages also give as elements."""

import re
from collections.abc import Iterator
from functools import lru_cache

EMBED_RELS = {
    *("stylesheet", "icon", "apple-touch-icon", "apple-touch-icon-precomposed", "mask-icon"),
    *("preload", "modulepreload", "manifest"),
}
_HOST_RELS = {"dns-prefetch", "preconnect"}
_REFRESH = re.compile(r"(?is)\s*+(?=[\d.])(\d*+)[\d.]*+(?![^\s;,])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(.*)", re.ASCII)
_QUOTED = r'"(?:[^"\\]|\\.)*+"?'
_LINK = re.compile(rf'<([^<>]*+)>((?:[^,"]++|{_QUOTED})*+)')
_PARAMETER = re.compile(rf";\s*+([\w*-]++)\s*+=\s*+({_QUOTED}|[^;]*+)")


def refresh(value: str) -> tuple[float, str] | None:
    """The delay and the URL, by HTML's "shared declarative refresh steps". The URL is empty for a reload."""
    match = _REFRESH.match(value)
    if not match:
        return None
    url = match[2]
    return float(match[1] or 0), url[1:].partition(url[0])[0] if url.startswith(("'", '"')) else url


def link_header(value: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each URL with its parameters (RFC 8288)."""
    for url, parameters in _LINK.findall(value):
        yield url, {name.lower(): given.strip('" \t') for name, given in reversed(_PARAMETER.findall(parameters))}


@lru_cache(256)
def hop_of(rel: str) -> str | None:
    """None for a link that only names a host to connect to."""
    kinds = set(rel.lower().split())
    return "E" if kinds & EMBED_RELS else None if kinds & _HOST_RELS else "L"
