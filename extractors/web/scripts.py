"""What JavaScript is certain to load or to go to, as far as that shows without running it."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from socialcrawl.plugin import read_json

from .guesses import guessed_urls, is_file, unescaped

_LITERAL = r"""\s*+["'`]((?:[^"'`\\\n$]|\\.|\$(?!\{)){1,2048}+)["'`]"""
# Each starts with a literal, which lets the search skip ahead.
_IMPORTS = (
    re.compile(rf"import(?<![\w$.]import)(?:{_LITERAL}|\s*+\({_LITERAL}\s*+[,)])"),
    re.compile(rf"from(?<![\w$.]from){_LITERAL}"),
)
_LOCATION = re.compile(
    rf"location(?<![\w$]location)(?:(?:\.href)?\s*+=|\.(?:replace|assign)\s*+\(){_LITERAL}(?!\s*+[+.])"
)
_NOT_THE_WINDOWS = re.compile(r"(?:\b(?:var|let|const)\s|(?<!window)(?<!document)(?<!top)(?<!self)(?<!parent)\.)\Z")
# Comments, strings and regular expressions. None needs its end, so no search fails late and starts again.
_NOT_CODE = re.compile(
    r"""//.*+|<!--.*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?"""
    r"""|"(?:[^"\\\n]++|\\[\s\S])*+"?|'(?:[^'\\\n]++|\\[\s\S])*+'?|`(?:[^`\\]++|\\[\s\S])*+`?"""
    r"""|/(?:(?<=[(,=:\[!&|?;]/)|(?<=[(,=:&|?] /)|(?<=return/)|(?<=return /))"""
    r"""(?:[^/\\\n\[]++|\\.|\[(?:[^\]\\\n]++|\\.)*+\]?)*+/?"""
)
_CONDITION = re.compile(r"\b(?:if|else|for|while)\b|\?|&&|\|\||=>")
_URL_STARTS = ("/", "./", "../", "http://", "https://")
_MOST_REMEMBERED = 50_000  # scripts and their URLs
T = TypeVar("T")


def _in_code(script: str, matches: Iterable[re.Match[str]]) -> Iterator[re.Match[str]]:
    skipped, start, end = _NOT_CODE.finditer(script), 0, 0
    for match in sorted(matches, key=re.Match.start):
        while end <= match.start():
            start, end = found.span() if (found := next(skipped, None)) else (len(script), len(script))
        if match.start() < start:
            yield match


def import_map(text: str) -> list[tuple[str, str]]:
    """Each name with its URL, of every scope."""
    try:
        whole = read_json(text.encode())
        maps = [whole.get("imports", {}), *whole.get("scopes", {}).values()]
        return [(name, url) for names in maps for name, url in names.items() if isinstance(url, str)]
    except (ValueError, AttributeError, RecursionError):
        return []  # a browser passes over it too


def imports(script: str, mapped: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Each module's name and URL. `mapped` is the page's import map; a bare name that is not in it has no URL."""
    if "port" not in script:  # of import or export
        return
    for match in _in_code(script, (match for pattern in _IMPORTS for match in pattern.finditer(script))):
        name = unescaped(match[match.lastindex or 1])
        folders = (name[: slash.end()] for slash in re.finditer("/", name)) if mapped else ()
        if name in mapped:
            yield name, mapped[name]
        elif folder := max((folder for folder in folders if folder in mapped), default=""):
            yield name, mapped[folder] + name[len(folder) :]
        else:
            yield name, name if name.startswith(_URL_STARTS) else ""


def destinations(script: str) -> Iterator[tuple[str, bool]]:
    """Each URL that it may send the reader to, and whether it does so whenever it runs."""
    if "location" not in script:
        return
    ours = (
        match
        for match in _LOCATION.finditer(script)
        if not _NOT_THE_WINDOWS.search(script, max(match.start() - 6, 0), match.start())
    )
    for number, match in enumerate(_in_code(script, ours)):
        # After one that is conditional, the next may never be reached.
        yield unescaped(match[1]), number == 0 and _always_reached(script[: match.start()])


def _always_reached(before: str) -> bool:
    code = _NOT_CODE.sub("", before)
    statement = code[max(code.rfind(";"), code.rfind("}")) + 1 :]
    at_top = code.count("{") == code.count("}") and code.count("(") == code.count(")")
    return at_top and not _CONDITION.search(statement)


def _guesses(script: str) -> Iterator[str]:
    # JSON-LD describes the page for search engines. The pages that it names are no part of it.
    return filter(is_file, guessed_urls(script)) if '"@context"' in script[:200] else guessed_urls(script)


class _Remembered(Generic[T]):
    """A site's pages repeat their scripts. Those are known by their hash, since some are very long."""

    def __init__(self, read: Callable[[str], Iterable[T]]) -> None:
        self._read = read
        self._known: dict[int, tuple[T, ...]] = {}
        self._size = 0

    def __call__(self, script: str) -> tuple[T, ...]:
        if (found := self._known.get(hash(script))) is None:
            if self._size > _MOST_REMEMBERED:
                self._known, self._size = {}, 0
            found = self._known[hash(script)] = tuple(self._read(script))
            self._size += 1 + len(found)
        return found


guesses_in = _Remembered(_guesses)
destinations_in = _Remembered(destinations)
imports_in = _Remembered(lambda script: imports(script, {}))
