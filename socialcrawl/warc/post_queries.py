"""How replay tells one POST to a URL from another: by a query that is made of its body.

It follows the IIPC's guideline on non-GET requests in CDX, as pywb and ReplayWeb.page read that.
"""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes
from string import punctuation
from typing import Any
from urllib.parse import quote, unquote_plus, urlencode

from socialcrawl.plugin.call import Call

_METHOD = "__wb_method="
_MAX_QUERY = 4096


def post_query(call: Call) -> str:
    """Empty for a GET."""
    if call.verb == "GET":
        return ""
    kind = next((value for name, value in call.headers.items() if name.lower() == "content-type"), "application/json")
    query = _of_body(kind, call.body)[:_MAX_QUERY] if call.body and call.verb in ("POST", "PUT") else ""
    return f"{_METHOD}{call.verb}&{query}" if query else _METHOD + call.verb


def lookup_url(url: str, query: str) -> str:
    """It has no blank, so that it can stand in a log or a line of links."""
    return f"{url}{'&' if '?' in url else '?'}{quote(query, safe=punctuation)}" if query else url


def index_fields(query: str) -> tuple[str, str]:
    """`method` and `requestBody`."""
    method, _, body = query.removeprefix(_METHOD).partition("&")
    return method, body


def query_of_fields(method: str, body: str) -> str:
    return "&".join(filter(None, (method and _METHOD + method, body)))


def _of_body(kind: str, body: bytes) -> str:
    with suppress(ValueError, RecursionError):
        if kind.startswith("application/x-www-form-urlencoded"):
            return unquote_plus(body.decode())
        if kind.startswith("multipart/") and (parts := _parts(kind, body)):
            return urlencode(parts)
        if kind.startswith(("application/json", "text/plain")):
            return urlencode(list(_numbered(_leaves("", json.loads(body)))))
    return "" if kind.startswith("application/json") else f"__wb_post_data={b64encode(body).decode()}"


def _parts(kind: str, body: bytes) -> list[tuple[Any, Any]]:
    parts = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body).walk()
    named = ((part.get_param("name", header="content-disposition"), part) for part in parts)
    return [(name, part.get_payload(decode=True)) for name, part in named if name]


def _leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _leaves(key, item)
    elif name:
        is_whole = isinstance(value, float) and value.is_integer()  # JavaScript writes it without a fraction
        yield name, value if isinstance(value, str) else json.dumps(int(value) if is_whole else value)


def _numbered(pairs: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    seen: Counter[str] = Counter()
    for name, value in pairs:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}.{seen[name]}_", value
