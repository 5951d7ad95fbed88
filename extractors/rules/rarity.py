"""How much rarer a word is in Danish, Bokmål and Swedish than in the one of them where it is commonest."""

import math
from functools import cache

_LANGUAGES = ("da", "nb", "sv")
_FLOOR = 1e-6  # wordfreq's Danish list ends here
_COMMON = 2e-6
_MOST = 40  # so that no one word decides
_FOLDED = 0.03  # the share of writers who do without æ, ø and å
_FOLDS = [str.maketrans({"æ": "ae", "ø": o, "å": a, "ä": "a", "ö": "o"}) for o, a in (("o", "a"), ("oe", "aa"))]


@cache
def _shares(language: str) -> dict[str, float]:
    from wordfreq import get_frequency_dict  # slow to load, and only a close call needs it

    listed = get_frequency_dict(language, "small")
    shares = dict(listed)
    for word, share in listed.items():
        if not word.isascii():
            for folded in {word.translate(fold) for fold in _FOLDS} - {word}:
                shares[folded] = shares.get(folded, 0) + share * _FOLDED
    return shares


def rarities(word: str) -> list[int]:
    """In tenths of a power of e."""
    shares = [_shares(language).get(word, 0) for language in _LANGUAGES]
    if max(shares) < _COMMON:
        return [0] * len(shares)
    return [min(_MOST, round(10 * math.log((max(shares) + _FLOOR) / (share + _FLOOR)))) for share in shares]
