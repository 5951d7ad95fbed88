"""The styles of an index's first column, and how to tell which one an index has."""

import re
from collections import Counter
from collections.abc import Iterable

from socialcrawl.util.index_key import index_key
from socialcrawl.util.openwayback_key import openwayback_key

_NOT_WEB = re.compile(r"(?!https?://)[a-z][a-z+-]*:")  # such as dns:, which is spelled the same in every style


def key_in(style: str, url: str, surt_key: str) -> str:
    if style == "openwayback":
        return openwayback_key(url)
    if style != "host":
        return url.replace(" ", "%20") if style == "url" else surt_key
    host, closed, rest = surt_key.partition(")")
    name, colon, port = host.partition(":")
    return ".".join(name.split(",")[::-1]) + colon + port + rest if closed else surt_key


def possible_styles(sample: Iterable[tuple[str, str]]) -> list[str]:
    """Those that best fit these keys and URLs, the likeliest first. Several if the sample cannot tell them apart."""
    votes = Counter(dict.fromkeys(("surt", "openwayback", "host", "url"), 0))
    for key, url in sample:
        if _NOT_WEB.match(url):
            continue
        if re.match(r"\w+://", key):
            votes["url"] += 1
        elif re.match(r"[^/]*\)", key):
            votes["surt"] += 1
        else:
            surt_key, by_host = index_key(url), ("openwayback", "host")
            fitting = [style for style in by_host if "://" in url and key_in(style, url, surt_key) == key]
            votes.update(fitting or by_host)
    return [style for style, count in votes.items() if count == max(votes.values())]
