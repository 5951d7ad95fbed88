"""Language codes, and how likely a text is to be in the wanted languages."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple

from .kin import GROUPS, Kin, covered, kin_of
from .spelling import SCANDINAVIAN, weigh

_NOT_PROSE = re.compile(r"https?://\S+|www\.\S+|\S+\.\w{2,4}/\S*|[@#$][\w.@-]+|^RT\b")
_MAY_NOT_BE_PROSE = re.compile(r"[/@#$]|www\.|RT")  # far cheaper, and most texts have none
_WIDE = re.compile("[\u2e80-\U0010ffff]")
_MAX_TEXT = 1500
_NEGLIGIBLE = 0.005


class Reading(NamedTuple):
    wanted: float  # the probability of any wanted language
    best_wanted: str
    rivals: dict[str, float]  # the likeliest others
    letters: int
    kin: Kin | None = None


@cache
def _model() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


class Detector:
    def __init__(self, tags: Iterable[str]) -> None:
        """Raises ValueError for a language that no detector at hand knows."""
        self.wanted: set[str] = set()
        for tag in tags:
            if not covered(tag):
                raise ValueError(f"--lang {tag}: write an ISO 639 code or a BCP 47 tag, such as da, fao or nb-NO")
            self.wanted |= covered(tag)
        self._kin = {code for group in GROUPS if self.wanted & group.homes.keys() for code in group.homes}
        self._by_spelling = not self.wanted.isdisjoint(SCANDINAVIAN)
        self._rare = self.wanted - {*self._kin, *_model().labels} if self.wanted else set()
        if self._rare:
            self._check_second_detector()
        self.read = lru_cache(maxsize=4096)(self._read)

    def _check_second_detector(self) -> None:
        names = ", ".join(sorted(self._rare))
        try:
            import pycld2
        except ImportError:
            raise ValueError(
                f"--lang {names}: the built-in detector does not know it, and its posts would be lost. "
                "Check the code (Danish is da, Swedish sv), or add a detector for more languages: pip install pycld2"
            ) from None
        known = {code for name, code in pycld2.LANGUAGES if name in pycld2.DETECTED_LANGUAGES}
        if unknown := self._rare - known:
            raise ValueError(f"--lang {', '.join(sorted(unknown))}: no detector knows it, so its posts would be lost")

    def _read(self, text: str) -> Reading:
        text = text[:_MAX_TEXT]
        prose = " ".join((_NOT_PROSE.sub(" ", text) if _MAY_NOT_BE_PROSE.search(text) else text).split())
        letters = sum(map(str.isalpha, prose))
        letters += 3 * sum(map(str.isalpha, _WIDE.findall(prose)))  # a Chinese character says as much as a word
        if not letters:
            return Reading(0, "", {}, 0)
        if self._rare and (code := self._second_opinion(prose)) in self._rare:
            return Reading(1, code, {}, letters)
        ranked = _model().rank(prose)
        top, best = ranked[: 8 + len(self.wanted)], ranked[0][0]
        chances = defaultdict(float, top if top[-1][1] < _NEGLIGIBLE else ranked)
        if self._by_spelling and best in SCANDINAVIAN:
            weigh(prose, chances)
            best = max(SCANDINAVIAN, key=chances.__getitem__)
        wanted = {code: chances[code] for code in sorted(self.wanted) if code in chances}
        rivals = {code: chances[code] for code, _ in top if code not in self.wanted}
        kin = kin_of(prose, best, chances) if best in self._kin else None
        return Reading(sum(wanted.values()), max(wanted, key=wanted.__getitem__, default=""), rivals, letters, kin)

    @staticmethod
    def _second_opinion(prose: str) -> str:
        import pycld2

        readable = "".join(filter(str.isprintable, prose))
        return str(pycld2.detect(readable, isPlainText=True, bestEffort=True)[2][0][1])
