"""A post's text, with its links, names and hashtags clickable."""

import re
from collections.abc import Mapping
from html import escape
from typing import NamedTuple

from markupsafe import Markup

# A URL, one that is shown without its scheme, a name or a hashtag.
_TOKEN = re.compile(r"(https?://[^\s<>]+|(?<![\w/.@-])[\w-]+(?:\.[\w-]+)+[^\s<>]*|(?<![\w/])[@#]\w+(?:[.@-]\w+)*)")
_SCHEME = re.compile(r"^(https?://)?(www\.)?")


class Anchor(NamedTuple):
    url: str  # empty if there is nothing to link to
    label: str
    missing: str = ""  # why not
    title: str = ""
    is_hidden: bool = False  # it leads to the post's own picture, or to the post inside it


def readable(time: str) -> str:
    return f"{time[:10]} {time[11:16]} UTC" if time else "no date"


def short_form(url: str) -> str:
    label = _SCHEME.sub("", url)
    return label if len(label) < 50 else label[:47] + "…"


def _anchor_for(word: str, anchors: Mapping[str, Anchor]) -> tuple[str, Anchor | None]:
    """Also the part of the word that it stands for."""
    for bare in (word, word.rstrip(".,;:!?)\"'")):
        if found := anchors.get(bare.lower()):
            return bare, found
    start = _SCHEME.sub("", bare.lower().rstrip("…"))
    is_cut = word.endswith(("...", "…"))
    for url, anchor in anchors.items() if "." in start and word[0] not in "@#" else ():
        whole = _SCHEME.sub("", url)
        if url[0] not in "@#" and (whole.startswith(start) if is_cut else whole.rstrip("/") == start.rstrip("/")):
            return word if is_cut else bare, anchor
    return word, None


def linked(text: str, anchors: Mapping[str, Anchor]) -> tuple[Markup, list[Anchor]]:
    """`anchors` are by a word of the text, in lower case. Also gives those that must be shown below the text."""
    parts, shown = [], set()
    for number, word in enumerate(_TOKEN.split(text) if anchors else [text]):
        bare, anchor = _anchor_for(word, anchors) if number % 2 else (word, None)
        if anchor is None:
            parts.append(escape(word))
        elif not anchor.is_hidden:
            shown.add(anchor)
            label = f"<bdi>{escape(bare if bare[0] in '@#' else anchor.label)}</bdi>"
            parts += (f'<a href="{escape(anchor.url)}">{label}</a>' if anchor.url else label, escape(word[len(bare) :]))
    below = [
        anchor._replace(label="") if anchor in shown and not anchor.missing else anchor
        for anchor in dict.fromkeys(anchors.values())
        if not anchor.is_hidden and (anchor not in shown or anchor.missing or anchor.title)
    ]
    return Markup("".join(parts).strip()), below
