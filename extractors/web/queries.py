"""A URL's query is sent in the encoding of the document that holds it, and the rest in UTF-8."""

import re
import unicodedata
from functools import cache
from itertools import groupby, product
from urllib.parse import quote

from frostwork.encoding import decode

_SENT_AS_UTF_8 = ("UTF-8", "UTF-16LE", "UTF-16BE", "replacement")
_PARTS = re.compile(r"([^?#]*+\?)([^#]*+)(.*)", re.DOTALL)
_KEPT = bytes(range(0x21, 0x7F)).replace(b"#", b"")
# The first bytes of the pairs that each encoder writes. The decoders take more.
_LEADS = {
    "Shift_JIS": [*range(0x81, 0xA0), *range(0xE0, 0xED), *range(0xFA, 0xFD)],
    "EUC-JP": [0x8E, *range(0xA1, 0xFF)],
    "Big5": list(range(0xA1, 0xFF)),
    **{name: list(range(0x81, 0xFF)) for name in ("EUC-KR", "GBK", "gb18030")},
}
_LAST_IN_BIG5 = "\u2550\u255e\u2561\u256a\u5341\u5345"  # of the two codes that these have


def with_query_in(encoding: str, href: str) -> str:
    """The URL Standard's "percent-encode after encoding", for the query."""
    if href.isascii() or encoding in _SENT_AS_UTF_8 or not (parts := _PARTS.match(href.strip(" \t\r\n\f"))):
        return href
    query = re.sub("[\t\r\n]", "", parts[2])
    data = _iso_2022_jp(query) if encoding == "ISO-2022-JP" else b"".join(_code(encoding, char) for char in query)
    return parts[1] + quote(data, _KEPT) + parts[3]


@cache
def _codes(encoding: str) -> dict[str, bytes]:
    """The Encoding Standard's encoder, from its decoder. Python's codecs differ from both."""
    pairs = product(_LEADS.get(encoding, ()), range(0x40, 0xFF))
    codes: dict[str, bytes] = {}
    for code in map(bytes, (*product(range(256)), *pairs)):
        char = decode(code, encoding)
        is_later_choice = (encoding == "Big5" and char in _LAST_IN_BIG5) or (encoding == "gb18030" and char == "€")
        if len(char) == 1 and char != "\ufffd" and (char not in codes or is_later_choice):
            codes[char] = code
    if encoding in ("Shift_JIS", "EUC-JP"):
        codes |= {"¥": b"\\", "\u203e": b"~", "\u2212": codes["\uff0d"]}
    return codes


def _code(encoding: str, char: str) -> bytes:
    code = _codes(encoding).get(char) or (encoding == "gb18030" and char.encode(encoding, "ignore"))
    return code or b"%%26%%23%d%%3B" % ord(char)


def _iso_2022_jp(query: str) -> bytes:
    """EUC-JP's pairs without their top bits, between escapes. It has only full-width katakana."""
    wide = re.sub("[\uff61-\uff9f]", lambda match: unicodedata.normalize("NFKC", match[0]), query)
    codes = (_code("EUC-JP", char) for char in wide.replace("\u3099", "\u309b").replace("\u309a", "\u309c"))
    runs = ((is_ascii, b"".join(run)) for is_ascii, run in groupby(codes, bytes.isascii))
    return b"".join(run if is_ascii else b"\x1b$B%s\x1b(B" % bytes(b & 0x7F for b in run) for is_ascii, run in runs)
