"""Judges a post's record by a query, as Bluesky's search does (the `search` package of bluesky-social/indigo)."""

import re
import time
import unicodedata
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from socialcrawl.plugin import seconds

from . import addresses
from .replies import Json, sort_time

EVERYTHING = "*"
_TOKEN = re.compile(r'(?:"[^"]*"|\S)+')
_OPERATOR = re.compile(r"([A-Za-z_]+):(.+)")
_ACCENTS = re.compile("[\u0300-\u036f\ufe0f]")
_PLAIN_LETTERS = (("æ", "ae"), ("ø", "o"), ("œ", "oe"), ("ð", "d"), ("đ", "d"), ("ł", "l"), ("\u2019", "'"))
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"  # scripts with no gap between words
_LETTER = rf"[^\W{_UNSPACED}]"


def _folded(text: str) -> str:
    """The search ignores case and accents."""
    if text.isascii():
        return text.lower()
    text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    for letter, plain in _PLAIN_LETTERS:
        text = text.replace(letter, plain)
    return text


def _under(value: Any, *path: str) -> list[str]:
    """The strings at a path, through any lists. Anyone can write any record, so no shape is taken for granted."""
    if isinstance(value, list):
        return [found for item in value for found in _under(item, *path)]
    if not path:
        return [value] if isinstance(value, str) else []
    return _under(value[path[0]], *path[1:]) if isinstance(value, dict) and path[0] in value else []


def _bare(url: str) -> str:
    return re.sub(r"^(?:https?://)?(?:www\.)?", "", url.lower()).partition("#")[0].rstrip("/")


class Candidate:
    """A post. Each part of it is read only if a query asks for it."""

    def __init__(self, author: str, record: Json) -> None:
        self.author = author
        self.record = record

    def _embedded(self, *path: str) -> list[str]:
        embed = self.record.get("embed")
        return _under(embed, *path) + _under(embed, "media", *path) if embed else []

    def _features(self, name: str) -> list[str]:
        return _under(self.record, "facets", "features", name)

    @cached_property
    def text(self) -> str:
        pictures = self._embedded("images", "alt") + self._embedded("items", "alt")
        return _folded("\n".join(_under(self.record, "text") + pictures))

    @cached_property
    def tags(self) -> set[str]:
        return {tag.lower() for tag in self._features("tag") + _under(self.record, "tags")}

    @cached_property
    def mentions(self) -> list[str]:
        return self._features("did")

    @cached_property
    def links(self) -> list[str]:
        return [_bare(url) for url in self._features("uri") + self._embedded("external", "uri")]

    @cached_property
    def hosts(self) -> list[str]:
        return ["." + re.split("[/:?]", link)[0] for link in self.links]

    @cached_property
    def languages(self) -> set[str]:
        return {label.lower().partition("-")[0] for label in _under(self.record, "langs")}


Test = Callable[[Candidate], bool]


def _words(term: str) -> Test:
    """A word, or a phrase whatever stands between its words."""
    term = _folded(term)
    words = re.findall(r"[#@]?\w+(?:['.]\w+)*|[^\x00-\x7f\w\s\u2000-\u206f]", term)
    if not words:
        raise ValueError(f"`{term}` holds no word")
    start, end = (bool(re.match(_LETTER, letter)) for letter in (words[0][0], words[-1][-1]))
    pattern = f"(?<!{_LETTER})" * start + r"\W*".join(map(re.escape, words)) + f"(?!{_LETTER})" * end
    first, search = words[0], re.compile(pattern).search
    return lambda post: first in post.text and search(post.text) is not None


class Matcher:
    """Terms that must all hold, in alternatives joined by OR. Raises ValueError for what a record cannot tell."""

    def __init__(self, query: str, dids: Mapping[str, str]) -> None:
        """`dids` must have each of `handles` before anything is matched."""
        self.handles: list[str] = []
        self._dids = dids
        self._alternatives: list[list[Test]] = [[]]
        query = re.sub("[\u201c-\u201e]", '"', query)
        if query.count('"') % 2:
            raise ValueError("a quotation mark is not closed")
        for term in _TOKEN.findall(query):
            if term == "OR":
                self._alternatives.append([])
            else:
                self._alternatives[-1].append(self._test(term))
        if not all(self._alternatives):
            raise ValueError("`OR` needs a term on each side")

    def match(self, post: Candidate) -> bool:
        for tests in self._alternatives:  # plain loops, since every post on the network passes here
            for test in tests:
                if not test(post):
                    break
            else:
                return True
        return False

    def _test(self, term: str) -> Test:
        if term == EVERYTHING:
            return lambda post: True
        if term.startswith("-") and len(term) > 1:
            if term[1] == "@" or _OPERATOR.match(term[1:]):
                raise ValueError(f"`{term}`: only words, phrases and tags can be left out")
            unwanted = self._test(term[1:])
            return lambda post: not unwanted(post)
        if term.startswith('"'):
            return _words(term.strip('"'))
        if operator := _OPERATOR.fullmatch(term):
            return self._operator(operator[1], operator[2])
        if re.search(r"[|()*]", term):
            raise ValueError(f"`{term}`: brackets, | and wildcards cannot be matched; join alternatives with OR")
        if term.startswith("@") and "." in term:
            return self._operator("mentions", term)
        written = _words(term)
        if term.startswith("#"):
            tag = term[1:].lower()
            return lambda post: tag in post.tags or written(post)
        return written

    def _operator(self, name: str, value: str) -> Test:
        match name:
            case "did":
                return self._operator("from", f"did:{value}")
            case "from" | "to" | "mentions":
                if "." not in value and not value.startswith("did:"):
                    raise ValueError(f"`{name}:{value}` needs a whole handle or a DID")
                actor, dids = addresses.actor(value), self._dids
                self.handles += [] if actor.startswith("did:") else [actor]
                if name == "from":
                    return lambda post: post.author == dids.get(actor, actor)
                return lambda post: dids.get(actor, actor) in post.mentions
            case "lang":
                language = value.lower().partition("-")[0]
                return lambda post: language in post.languages
            case "domain":
                domain = "." + _bare(value)
                return lambda post: any(host.endswith(domain) for host in post.hosts)
            case "http" | "https":
                url = _bare(f"{name}:{value}")
                return lambda post: any(url in (link, link.partition("?")[0].rstrip("/")) for link in post.links)
            case "since" | "until":
                try:
                    bound = seconds(value)
                except ValueError:
                    raise ValueError(f"`{name}:{value}` needs a date such as 2026-03-24") from None
                return lambda post: (sort_time(post.record, time.time()) >= bound) == (name == "since")
        raise ValueError(f"`{name}:` is no operator that can be judged from a post; quote it if it is text")
