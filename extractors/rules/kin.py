"""Languages that the detector confuses, and where each is at home."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from socialcrawl.plugin import language_code

NEAR = 8  # a near language is still in the running if the detector's choice is at most this many times likelier
TOSS_UP = 2  # the same, for twins that nothing else tells apart
_LATIN_SERBIAN = 0.13  # makes up for the detector's leaning away from it, which grows with the root of the length
_CYRILLIC = re.compile("[\u0400-\u04ff]")

# What a code covers, in the detector's codes. It calls Bokmål `no`.
_COVERS = {
    "no": "no nn", "nb": "no", "sh": "sr hr bs cnr", "ar": "ar ary arz", "zh": "zh wuu yue", "ku": "ku sdh",
    "lv": "lv ltg", "uz": "uz uzs",
}  # fmt: skip


class Group(NamedTuple):
    homes: dict[str, tuple[str, ...]]  # the countries where each language is the likely one
    twins: bool = False  # the text says too little to rule any of them out
    cyrillic: bool | None = None


GROUPS = (
    Group({"sr": ("RS", "ME", "XK"), "hr": ("HR",), "bs": ("BA",), "cnr": ("ME",)}, twins=True, cyrillic=False),
    Group({"sr": ("RS", "ME", "XK", "BA"), "bs": (), "cnr": ("ME",)}, twins=True, cyrillic=True),
    Group({"ms": ("MY", "BN", "SG"), "id": ("ID",)}, twins=True),
    Group({"sr": ("RS", "ME", "BA"), "mk": ("MK",)}),
    Group({"cs": ("CZ",), "sk": ("SK",)}),
    Group({"tr": ("TR",), "tk": ("TM",)}),
    Group({"an": (), "es": ()}),
    Group({"no": (), "nn": ()}),
    Group({"xh": (), "zu": ()}),
)


class Kin(NamedTuple):
    """The close languages that a text may be in."""

    chances: dict[str, float]
    groups: list[Group]

    def __str__(self) -> str:
        return "/".join(self.chances)

    def at_home(self, country: str) -> set[str]:
        return {code for group in self.groups for code, homes in group.homes.items() if country in homes}

    def likeliest(self) -> set[str]:
        best = max(self.chances.values())
        return {code for code, chance in self.chances.items() if chance * TOSS_UP >= best}


@lru_cache(maxsize=1000)
def covered(tag: str) -> frozenset[str]:
    """The detector's codes for a language code or tag. Empty for one that names no language."""
    code = language_code(tag)
    return frozenset(_COVERS.get(code, code).split())


def kin_of(prose: str, best: str, chances: Mapping[str, float]) -> Kin | None:
    """`best` is the detector's choice."""
    cyrillic = bool(_CYRILLIC.search(prose)) and 3 * len(_CYRILLIC.findall(prose)) > len(prose)
    groups = [group for group in GROUPS if best in group.homes and group.cyrillic in (None, cyrillic)]
    found = {
        code: chances[best if code == "cnr" else code]  # the detector has no Montenegrin
        for group in groups
        for code in group.homes
        if group.twins or chances[code] * NEAR >= chances[best]
    }
    if "sr" in found and not cyrillic:
        found["sr"] *= math.exp(_LATIN_SERBIAN * math.sqrt(len(prose)))
    return Kin(found, groups) if found else None
