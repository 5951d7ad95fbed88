"""Language codes."""

import re
from functools import cache, lru_cache
from importlib.resources import files

_OLD_CODES = {"iw": "he", "in": "id", "ji": "yi", "fil": "tl", "cmn": "zh"}


@cache
def _two_letter_codes() -> dict[str, str]:
    lines = (files(__package__) / "languages.txt").read_text("utf-8").splitlines()
    return dict(map(str.split, lines))


@lru_cache(maxsize=1000)
def language_code(tag: str) -> str:
    """The shortest ISO 639 code of a code or a BCP 47 tag. Empty for one that names no language."""
    code = re.split(r"[-_]", tag.strip().lower())[0]
    code = _OLD_CODES.get(code) or _two_letter_codes().get(code, code)
    return (
        code if re.fullmatch(r"[a-z]{2,3}", code) and not re.fullmatch(r"und|zxx|mul|mis|art|q[a-t][a-z]", code) else ""
    )
