"""Reads a query: words, "phrases", prefixes*, AND, OR, NOT and brackets."""

import re
from typing import NamedTuple

from socialcrawl.search.words import words
from socialcrawl.util.errors import InputError

MAX_LENGTH = 10_000
MAX_DEPTH = 30
MAX_PREFIX = 100
_QUOTES = '"“”„«»'  # as word processors and phones write them
_TOKEN = re.compile(rf"[()]|-(?=[^\s)])|[{_QUOTES}][^{_QUOTES}]*[{_QUOTES}]?\*?|[^\s(){_QUOTES}]+")
_FILTER = re.compile(r"(?i)(from|to|since|until|lang|site|url|platform|account|hashtag|filter|is|has):[^/]")


class Phrase(NamedTuple):
    """One word, or several in a row."""

    words: list[str]
    is_prefix: bool = False  # the last is


class Group(NamedTuple):
    operator: str  # AND, OR or NOT
    parts: "list[Node]"


Node = Phrase | Group


def parse(text: str) -> Node | None:
    """None for an empty query, which all posts match."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"the query is longer than {MAX_LENGTH:,} characters")
    return _Parser(text).whole() if text.strip() else None


class _Parser:
    """NOT binds closest, then AND, then OR."""

    def __init__(self, text: str) -> None:
        self._tokens = list(_TOKEN.finditer(text))[::-1]
        self._last = self._tokens[-1]

    @property
    def _next(self) -> str:
        return self._tokens[-1][0] if self._tokens else ""

    def _take(self) -> str:
        self._last = self._tokens.pop()
        return self._last[0]

    def _error(self, cause: str) -> InputError:
        return InputError(f"the query, at character {self._last.start() + 1}: {cause}")

    def whole(self) -> Node:
        node = self._any(0)
        if self._tokens:
            raise self._error(f"{self._take()} closes no bracket")
        return node

    def _any(self, depth: int) -> Node:
        parts = [self._all(depth)]
        while self._next == "OR":
            self._take()
            parts.append(self._all(depth))
        return Group("OR", parts) if len(parts) > 1 else parts[0]

    def _all(self, depth: int) -> Node:
        parts = [self._one(depth)]
        while self._next not in ("", "OR", ")"):
            if self._next == "AND":
                self._take()
            parts.append(self._one(depth))
        return Group("AND", parts) if len(parts) > 1 else parts[0]

    def _one(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise self._error(f"more than {MAX_DEPTH} brackets and NOTs lie inside each other")
        if not self._tokens:
            raise self._error(f"a word must follow {self._last[0]}")
        token = self._take()
        if token in ("AND", "OR", ")"):
            raise self._error(f"a word must come before {token}")
        if token == "NOT" or (token == "-" and self._tokens and self._tokens[-1].start() == self._last.end()):
            return Group("NOT", [self._one(depth + 1)])
        if token != "(":
            return self._phrase(token)
        opening, inner = self._last, self._any(depth + 1)
        if not self._tokens:
            self._last = opening
            raise self._error("this bracket is not closed")
        self._take()
        return inner

    def _phrase(self, token: str) -> Phrase:
        text = token.removesuffix("*")
        if token[0] in _QUOTES:
            if len(text) < 2 or text[-1] not in _QUOTES:
                raise self._error("this quotation mark is not closed")
            text = text[1:-1]
        elif found := _FILTER.match(token):
            raise self._error(
                f"{found[1]}: is no part of a query. Filters are options: see --help, or put it in quotes"
            )
        if "*" in text.removesuffix("*"):
            raise self._error("* can stand only at the end of a word or phrase")
        if not (found_words := words(text)):
            raise self._error(f"{token} holds no letter, digit or emoji")
        is_prefix = token.endswith("*") or text.endswith("*")
        if is_prefix and max(map(len, found_words)) > MAX_PREFIX:
            raise self._error(f"a word before * may have {MAX_PREFIX} characters")
        return Phrase(found_words, is_prefix)
