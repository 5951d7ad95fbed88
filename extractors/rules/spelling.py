"""Tells Danish, Norwegian and Swedish apart word by word, since the detector rates many sentences about even."""

import math
import re
from collections import defaultdict
from functools import cache, lru_cache

from .data import lines
from .rarity import rarities

SCANDINAVIAN = {"da": 0, "no": 1, "nn": 1, "sv": 2}  # the detector's codes, and their places among the rarities
# Weights are natural logarithms of odds.
_PER_RARITY = 0.06  # less than a rarity's 0.1, since the detector has seen the same letters
_PATTERN = 1.2
_NAME = 0.4  # the share of its weight that a capitalised word keeps, since names cross borders
_START = (-0.3, 0.0, 0.0)  # Bokmål shares its probability with Nynorsk, which hands close calls to Danish
_CLEAR = 20  # from these odds the detector needs no help
_WORDS = re.compile(r"[^\W\d_]+")


@cache
def _patterns() -> list[re.Pattern[str]]:
    columns: dict[int, list[str]] = defaultdict(list)
    for languages, *parts in map(str.split, lines("spellings.txt")):
        for language in languages.split(","):
            columns[SCANDINAVIAN[language]] += parts
    return [re.compile("|".join(parts)) for _, parts in sorted(columns.items())]


@lru_cache(maxsize=20_000)
def _weights(word: str) -> tuple[float, ...]:
    return tuple(
        _PATTERN * bool(pattern.search(word)) - _PER_RARITY * rarity
        for pattern, rarity in zip(_patterns(), rarities(word), strict=True)
    )


def weigh(prose: str, chances: dict[str, float]) -> None:
    """Moves probability among the three languages. Their sum stays."""
    _, second, first = sorted((chances["da"], chances["no"] + chances["nn"], chances["sv"]))
    if first >= _CLEAR * second:
        return
    words = _WORDS.findall(prose)
    danish, norwegian, swedish = _START
    for word in dict.fromkeys(words):
        share = _NAME if word.istitle() and word != words[0] else 1
        da, no, sv = _weights(word.lower())
        danish, norwegian, swedish = danish + share * da, norwegian + share * no, swedish + share * sv
    sums = danish, norwegian, swedish
    weighed = {code: chances[code] * math.exp(sums[column] - max(sums)) for code, column in SCANDINAVIAN.items()}
    if total := sum(weighed.values()):
        scale = sum(chances[code] for code in weighed) / total
        chances.update((code, chance * scale) for code, chance in weighed.items())
