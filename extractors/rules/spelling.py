"""Tells Danish from Norwegian by spelling, since the detector rates many sentences about even."""

import re

NORWEGIAN = ("no", "nn")
_WEIGHT = 4.0  # how many times likelier each telling spelling makes its language
_CLEAR = 20  # from these odds the detector needs no help
_WORDS = re.compile(r"[^\W\d_]+")

_DANISH_WORDS = frozenset(
    "af aldrig altid anden andet bag bedste blandt blev blevet blive bliver dage dig dit dreng efter end endnu fandme"
    " fik finde finder findes forkert fået gav gennem gerne gik give giver hende hendes hinanden havde have hvad"
    " hvornår igen ik ikk ind inde jer jeres kende kender kendt lave lavet lidt lige mad mand mellem mere mig mit mod"
    " måde måske nogen noget nogle nu nyt op os penge pige sgu sidste sig sige siger sit spist sådan tage tager taget"
    " tak tilbage ud ude uden uge uger vand vide vores været".split()
)
_NORWEGIAN_WORDS = frozenset(
    "aldri alltid annen annet av berre beste blant ble bli blitt bra dager deg dei dere dersom dro eg ei ein eit enda"
    " ennå ett etter finne finnes fram frå ga gi gir gjennom ha hadde hei hva hverandre hvorav inne kanskje kva meg"
    " mellom mer mot mye måte noe noen oss penger seg sier siste slik sto ta tar tilbake uke uker ut ute uten veldig"
    " vet vite vår våre vårt å".split()
)
_DANISH_PARTS = re.compile(
    r"[aeøu]j|[^sz]tion|æ[^rl]|ae|hed(?:en|er|erne)?\b|igt\b|gtig|(?<!h)øg|(?<!j)øb|ød(?:e|er|et)?\b|gø[^y]|skab|brug"
    r"|spørg|[^dgjkt ]erne\b|ernes\b|\b(?:ud|af[^fgrt]|op[^peit]|ind[^eiru])|(?<=\w\w)(?:[^t]eret|[^dlrst ]edes?)\b"
    r"|(?<=\w)c[ei]|[in]q|[au]ld(?:e|er|et|t)?\b"
)
_NORWEGIAN_PARTS = re.compile(
    r"sjon|sj[^oæ]|øy|[gk]j[eøæ]|het(?:en|er|ene)?\b|skap|bruk|ktig|spørsm|setn|ø[pkt](?:e|er|et|en|te)?\b|sess|anse\b"
    r"|(?<=\w)[aeiouyøå](?:kk|pp|tt|nn|gg|ll|dd|ss)s?\b|(?<=\w\w)[dlmnrstv]erte?\b|(?<=\w\w)[^ghnrs ]ene\b"
    r"|\b(?:opp|inn[^o]|ut[^aeiorsuy]|av[^aeio])|[a-z]ei(?:[dr]|[els]?\b)|(?:ll|nn|kk|pp|tt)[bfhmv]"
)


def weigh(prose: str, chances: dict[str, float]) -> None:
    """Moves probability between Danish and Norwegian. Their sum stays."""
    danish, norwegian = chances["da"], chances["no"] + chances["nn"]
    if not (danish < _CLEAR * norwegian and norwegian < _CLEAR * danish):
        return
    text = prose.lower()
    words = set(_WORDS.findall(text))
    for_danish = len(words & _DANISH_WORDS) + len(set(_DANISH_PARTS.findall(text)))
    for_norwegian = len(words & _NORWEGIAN_WORDS) + len(set(_NORWEGIAN_PARTS.findall(text)))
    odds = _WEIGHT ** (for_danish - for_norwegian)
    scale = (danish + norwegian) / (danish * odds + norwegian)
    chances["da"] *= odds * scale
    for code in NORWEGIAN:
        chances[code] *= scale
