"""Links, hashtags and handles in text that a platform gives without entities."""

import re

from socialcrawl.plugin import PostLink

_LINK = re.compile(r"(?i)(?<![\w@.])(?:https?://|www\.)[\w\[][^\s<>\"“”«»]*")
_TAG = re.compile(r"(?<![\w&#/])#(\w+)")
_HANDLE = re.compile(r"(?<![\w@/.])@(\w(?:[\w.-]*\w)?)")
_BRACKETS = {")": "(", "]": "["}


def _without_punctuation(url: str) -> str:
    """A closing bracket is the link's own only if the link opened it."""
    spare = {closing: url.count(closing) - url.count(opening) for closing, opening in _BRACKETS.items()}
    end = len(url)
    while (last := url[end - 1]) in ".,;:!?'’…*" or spare.get(last, 0) > 0:
        spare[last], end = spare.get(last, 0) - 1, end - 1
    return url[:end]


def links_in(text: str) -> list[PostLink]:
    found = dict.fromkeys(map(_without_punctuation, _LINK.findall(text)))
    return [PostLink(f"http://{url}" if url[0] in "wW" else url) for url in found]


def tags_in(text: str) -> list[str]:
    return [tag for tag in dict.fromkeys(_TAG.findall(_LINK.sub(" ", text))) if not tag.isdecimal()]


def handles_in(text: str) -> list[str]:
    return list(dict.fromkeys(_HANDLE.findall(_LINK.sub(" ", text))))
