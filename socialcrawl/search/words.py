"""What counts as the same word."""

import re
import unicodedata
from functools import cache

from tantivy import TextAnalyzer, TextAnalyzerBuilder, Tokenizer

# Scripts without spaces, and Korean with its attached particles. Each character is indexed, and a word is a phrase.
_UNSPACED = (
    "".join(
        rf"\p{{Script={script}}}"
        for script in ("Han", "Hiragana", "Katakana", "Hangul", "Thai", "Lao", "Khmer", "Myanmar", "Tibetan")
    )
    + "ー"
)
# Rust and JavaScript read it alike.
WORD = rf"[[{_UNSPACED}]&&[\p{{L}}\p{{N}}]]\p{{M}}*|[[\p{{L}}\p{{N}}]--[{_UNSPACED}]][[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]*|\p{{Extended_Pictographic}}"
# Soft hyphens, joiners and direction marks; Hebrew and Arabic vowel signs; the Arabic filler; emoji styles.
_UNWRITTEN = re.compile("[\xad\u200c-\u200f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u0652\u0670\u0640\ufe0e\ufe0f]")
# Greek capitals lose their accents, and Turkish has two letters for I.
_BY_CASE = dict(zip("άέήίόύώı", "αεηιουωi", strict=True)) | {"i\u0307": "i", "ι\u0308\u0301": "ϊ", "υ\u0308\u0301": "ϋ"}
_SIGNS = re.compile("[™℠]")  # NFKC would join their letters to the word
_FOLDABLE = range(0x20000)  # the later planes have no case
_CASED = re.compile("|".join(_BY_CASE))


def fold(text: str) -> str:
    """Case goes, and accents stay."""
    if text.isascii():
        return text.lower()
    folded = _UNWRITTEN.sub("", unicodedata.normalize("NFKC", _SIGNS.sub(" ", text)).casefold())
    return _CASED.sub(lambda found: _BY_CASE[found[0]], folded)


def folding_tables() -> tuple[dict[str, str], dict[str, str]]:
    """What `fold` makes of single characters, and of runs of them, for a search that runs in a browser."""
    letters = {letter: folded for letter in map(chr, _FOLDABLE) if (folded := fold(letter)) != letter}
    return letters, {run: plain for run, plain in _BY_CASE.items() if len(run) > 1}


@cache
def analyzer() -> TextAnalyzer:
    """Cuts folded text into words."""
    return TextAnalyzerBuilder(Tokenizer.regex(WORD)).build()


def words(text: str) -> list[str]:
    return analyzer().analyze(fold(text))
