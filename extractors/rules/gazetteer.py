"""Reads a free-text location, offline. Where a name is ambiguous it says nothing rather than guess."""

import gzip
import re
import unicodedata
from bisect import bisect_left
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from .data import pairs

COUNTRY_WEIGHT = 100_000_000
_LEAD = 3  # how many times larger than its rivals a place must be to own a name
_SMALL = 3000  # inhabitants below which a name alone is too likely to mean something else
_LETTERS = str.maketrans({"ø": "o", "æ": "ae", "ð": "d", "þ": "th", "ł": "l", "đ": "d", "ı": "i"})
_FLAG = re.compile("[\U0001f1e6-\U0001f1ff]{2}")
_SEPARATORS = re.compile(r"([,(])|[/|;&+•·→>)\n]|\s[-–—]\s|\s(?:and|og|och|und|via)\s")
_FILLERS = frozenset(
    "in i from fra near ved naer pa at based living lives live bor born somewhere the of greater central north"
    " south east west nord syd ost vest city area region kommune by c k n s v o m nv sv so no".split()
)
_WORD_CODES = frozenset("am an as at be by do go he hi id if in is it me my no oh ok or so to tv we".split())


class Place(NamedTuple):
    kind: str  # town, region, state, country; k for a country's code and a for a state's
    country: str
    weight: int
    point: tuple[float, float] | None = None


def folded(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.casefold()).translate(_LETTERS)
    return " ".join(
        re.findall(r"[^\W\d_]+", "".join(char for char in letters if not unicodedata.category(char).startswith("M")))
    )


@cache
def _lines() -> list[bytes]:
    return gzip.decompress((files(__package__) / "data/places.tsv.gz").read_bytes()).split(b"\n")


@cache
def _aliases() -> dict[str, str]:
    return {folded(name): folded(meaning) for name, meaning in pairs("aliases.txt").items()}


def readings(name: str) -> list[Place]:
    """Every place that a folded name may mean."""
    if name in _aliases():
        meant = readings(_aliases()[name])
        return [place._replace(kind="c", weight=COUNTRY_WEIGHT) if place.kind == "k" else place for place in meant]
    lines, key = _lines(), name.encode() + b"\t"
    at = bisect_left(lines, key)
    if not name or at == len(lines) or not lines[at].startswith(key):
        return []
    rows = (reading.split() for reading in lines[at][len(key) :].decode().split(";"))
    return [Place(row[0], row[1], int(row[2]), (float(row[3]), float(row[4])) if row[3:] else None) for row in rows]


def _names(part: str) -> list[str]:
    """The names in one part of a location. Nothing, unless all its other words are mere filling."""
    words = folded(part).split()
    found: list[str] = []
    while words:
        size = next((n for n in range(min(len(words), 5), 0, -1) if readings(" ".join(words[:n]))), 0)
        name = " ".join(words[: size or 1])
        if size and found and name not in _FILLERS and all(place.kind == "t" for place in readings(name)):
            return []  # Denmark Hill
        if size and (name not in _FILLERS or name.upper() == part.strip()):
            found.append(name)
        elif name not in _FILLERS:
            return []
        del words[: size or 1]
    return found


def _alone(name: str, written: str) -> Place | None:
    places = readings(name)
    if not any(place.weight for place in places):  # a code
        meant = name not in _WORD_CODES or name.upper() in written
        return places[0] if meant and len({place.country for place in places}) == 1 else None
    best = max(places, key=lambda place: place.weight)
    rival = max((place.weight for place in places if place.country != best.country), default=0)
    if best.weight < max(_LEAD * rival, _SMALL if len(name) < 7 else 0):
        return None
    # A region that is named after its town is taken as the town, which has coordinates.
    town = next((place for place in places if place.point and place.country == best.country), None)
    return town if town and best.kind == "r" else best


def _qualified(name: str, qualifier: str, written: str) -> Place | None:
    """One place from a name and the country or state after it, as in "Denmark, Wisconsin"."""
    areas = [area for area in readings(qualifier) if area.kind != "t"]
    if qualifier in _WORD_CODES and qualifier.upper() not in written:
        return None
    inside = [
        place for place in readings(name) if place.weight and any(place.country == area.country for area in areas)
    ]
    if inside:
        return max(inside, key=lambda place: (place.kind == "t", place.weight))
    states = [area for area in areas if area.kind in "sa"]
    # A state swallows a town too small for the table. A city's name there is a second place: "Aarhus, New York".
    is_city = any(place.kind == "t" and place.weight > 100_000 for place in readings(qualifier))
    return states[0] if states and not is_city and not any(area.kind in "ck" for area in areas) else None


@lru_cache(maxsize=20_000)
def locate(text: str) -> tuple[Place, ...]:
    """The places that a location names. People list several."""
    text = text[:200]
    places = [Place("c", "".join(chr(ord(half) - 0x1F1A5) for half in flag), 0) for flag in _FLAG.findall(text)]
    runs: list[list[str]] = [[]]  # names that may qualify each other
    for number, piece in enumerate(_SEPARATORS.split(text)):
        if number % 2 == 0:
            runs[-1] += _names(piece)
        elif not piece:
            runs.append([])
    for names in runs:
        while names:
            joined = _qualified(names[0], names[1], text) if names[1:] else None
            places += filter(None, [joined or _alone(names[0], text)])
            del names[: 2 if joined else 1]
    return tuple(places)
