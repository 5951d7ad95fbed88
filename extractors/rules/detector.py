"""Language codes, and how likely a text is to be in the wanted languages."""

import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from socialcrawl.plugin import language_code

_NOT_PROSE = re.compile(r"https?://\S+|www\.\S+|\S+\.\w{2,4}/\S*|[@#$][\w.@-]+|^RT\b")
_MAX_TEXT = 1500


class Reading(NamedTuple):
    wanted: float  # the probability of any wanted language
    best_wanted: str
    rivals: dict[str, float]  # the likeliest others, best first
    letters: int


class Detector:
    def __init__(self, tags: Iterable[str]) -> None:
        """Raises ValueError for a language that no detector at hand knows."""
        self.wanted: set[str] = set()
        for tag in tags:
            if not (code := language_code(tag)):
                raise ValueError(f"--lang {tag}: write an ISO 639 code or a BCP 47 tag, such as da, fao or nb-NO")
            # py3langid calls Bokmål `no`.
            self.wanted |= {"no": {"no", "nb", "nn"}, "nb": {"nb", "no"}}.get(code, {code})
        self._rare = self.wanted - {"nb", *self._model.labels} if self.wanted else set()
        if self._rare:
            self._check_second_detector()
        self.read = lru_cache(maxsize=4096)(self._read)

    @cached_property
    def _model(self) -> Any:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

        return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)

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
        prose = " ".join(_NOT_PROSE.sub(" ", text[:_MAX_TEXT]).split())
        letters = sum(map(str.isalpha, prose))
        if not prose.isascii():  # a Chinese character says as much as a word
            letters += 3 * sum(char >= "\u2e80" and char.isalpha() for char in prose)
        if not letters:
            return Reading(0, "", {}, 0)
        if self._rare and (code := self._second_opinion(prose)) in self._rare:
            return Reading(1, code, {}, letters)
        ranked = self._model.rank(prose)
        wanted = [(code, chance) for code, chance in ranked if code in self.wanted]
        rivals = {code: chance for code, chance in ranked[: 8 + len(self.wanted)] if code not in self.wanted}
        return Reading(sum(chance for _, chance in wanted), wanted[0][0] if wanted else "", rivals, letters)

    @staticmethod
    def _second_opinion(prose: str) -> str:
        import pycld2

        readable = "".join(filter(str.isprintable, prose))
        return str(pycld2.detect(readable, isPlainText=True, bestEffort=True)[2][0][1])
