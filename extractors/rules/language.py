"""Scope by language. Labels are often wrong or absent, so they decide only what our own detection cannot."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain
from typing import Any

from socialcrawl.plugin import Author, Post, Rule, Scope, Verdict, WebPage, accept, host_of, reject

from .detector import Detector
from .kin import Kin, covered
from .place import places_of_post, places_of_profile

LABEL_WEIGHT = 1.5  # how many times likelier a label makes its language
MIN_LETTERS = 10
MIN_PAGE_LETTERS = 80
LONG = 40  # letters from which the detector's best guess is taken, however close the next is
SURE = 0.5  # the probability that makes a shorter text ours
OUTCLASSED = 2  # a shorter text is not ours if another language is this many times likelier
ACCOUNT_SHARE = 0.2  # of an account's posts; bilingual accounts are ours too
UNDETERMINED = "no language can be determined"
KEPT_ANYWAY = "scope.keep_linked_pages is set"
_LOOKALIKES = {"da": ("Norwegian", ("no", "nn")), "no": ("Danish", ("da",)), "nn": ("Danish", ("da",))}

_Clue = tuple[str, Iterable[str]]  # what it is, and the languages that it points to
_Clues = Callable[[Kin], Iterable[_Clue]]


@lru_cache(maxsize=1000)
def _labels(label: str) -> frozenset[str]:
    codes = frozenset(code for tag in label.split(",") for code in covered(tag))
    return codes - {"en"}  # `en` is many clients' default, and so says nothing


def _by_domain(name: str, kin: Kin) -> list[_Clue]:
    ending = name.rpartition(".")[2]
    return [(f"the domain is .{ending}", kin.at_home(ending.upper()))]


class LanguageRule(Rule):
    name = "language"
    order = 200

    def __init__(self, options: Any, scope: Scope) -> None:
        super().__init__(options, scope)
        self._detector = Detector(scope.lang)

    @property
    def applies(self) -> bool:
        return bool(self.scope.lang)

    def _by_text(self, text: str, label: str, clues: _Clues, least: int = MIN_LETTERS) -> Verdict | None:
        """None if the text is too short or too mixed to say."""
        reading = self._detector.read(text)
        if reading.letters < least:
            return None
        kin = reading.kin
        sure_of_kin = kin and (reading.letters >= LONG or sum(kin.chances.values()) >= SURE)
        if kin and sure_of_kin and (verdict := self._among_kin(kin, label, clues)):
            return verdict
        labels = _labels(label)
        wanted = reading.wanted * (LABEL_WEIGHT if labels & self._detector.wanted else 1)
        weighed = ((chance * (LABEL_WEIGHT if code in labels else 1), code) for code, chance in reading.rivals.items())
        rival, code = max(weighed, default=(0, ""))
        said = f", labelled {label}" if label else ""
        if wanted >= rival and (reading.letters >= LONG or wanted >= SURE):
            return accept(f"detected {reading.best_wanted} ({reading.wanted:.0%}){said}")
        if wanted < rival and (reading.letters >= LONG or rival >= OUTCLASSED * wanted):
            return reject(f"detected {code} ({reading.rivals[code]:.0%}){said}")
        return None

    def _among_kin(self, kin: Kin, label: str, clues: _Clues) -> Verdict | None:
        """Each clue narrows the languages, until all or none of them are ours. None leaves it to the detector."""
        left, wanted = set(kin.chances), self._detector.wanted
        if left <= wanted or left.isdisjoint(wanted):
            return None
        for clue, codes in chain([(f"labelled {label}", _labels(label))], clues(kin)):
            left = left.intersection(codes) or left
            if left <= wanted or left.isdisjoint(wanted):
                return Verdict(left <= wanted, f"detected {kin}; {clue}")
        if not any(group.twins for group in kin.groups):
            return None
        likeliest = left & kin.likeliest() or left
        return Verdict(bool(likeliest & wanted), f"detected {kin}; by the text alone {'/'.join(sorted(likeliest))}")

    def _clues(self, author: Author, post: Post | None, kin: Kin) -> Iterator[_Clue]:
        yield f"its author's posts are labelled {author.label}", _labels(author.label)
        for what, country, _ in chain(places_of_profile(author), places_of_post(post) if post else ()):
            yield f"{what} is in {country}", kin.at_home(country)
        if author.profile and author.domain_handle:
            yield from _by_domain(author.profile.handle, kin)
        if usual := self._detector.read(" ".join(author.texts)).kin:
            yield f"its author writes {'/'.join(sorted(usual.likeliest()))}", usual.likeliest()

    def post(self, post: Post, author: Author) -> Verdict | None:
        return (
            self._by_text(post.text, post.lang, partial(self._clues, author, post))
            or self._by_author(author)
            or self._by_label(post.lang)
            or self._by_leaning(post.text)
        )

    def _by_leaning(self, text: str) -> Verdict:
        """The last resort. Short Danish and Norwegian sentences pass for each other, so doubt is not enough there."""
        reading = self._detector.read(text)
        if reading.best_wanted in _LOOKALIKES and reading.letters >= MIN_LETTERS:
            name, codes = _LOOKALIKES[reading.best_wanted]
            chance = sum(reading.rivals.get(code, 0) for code in codes)
            if chance > reading.wanted and chance + reading.wanted >= SURE:
                return reject(f"too short to be sure, but likelier {name} ({chance:.0%})")
        return accept(UNDETERMINED)

    def _by_author(self, author: Author) -> Verdict | None:
        if "language" not in author.notes:
            author.notes["language"] = author.verdict or self._by_texts(
                author, [(text, author.label) for text in author.texts]
            )
        verdict = author.notes["language"]
        return verdict and Verdict(verdict.accepted, f"too short to judge; its author: {verdict.evidence}")

    def _by_texts(self, author: Author, texts: list[tuple[str, str]]) -> Verdict | None:
        about = author.profile.description if author.profile else ""
        clues = partial(self._clues, author, None)
        verdicts = list(filter(None, (self._by_text(*text, clues) for text in (*texts, (about, "")))))
        if not verdicts:
            return self._by_text(" ".join(text for text, _ in texts), author.label, clues, LONG)
        ours = sum(verdict.accepted for verdict in verdicts)
        evidence = f"{ours} of {len(verdicts)} texts are in {', '.join(self.scope.lang)}"
        return Verdict(ours >= ACCOUNT_SHARE * len(verdicts), evidence)

    def _by_label(self, label: str) -> Verdict | None:
        labels = _labels(label)
        if not labels:
            return None
        return Verdict(bool(labels & self._detector.wanted), f"too short to judge, and labelled {label}")

    def account(self, author: Author, posts: Sequence[Post]) -> Verdict | None:
        own = [post for post in posts if not post.repost_of] or posts
        texts = [(post.text, post.lang) for post in own]
        return self._by_texts(author, texts) or self._by_label(author.label) or accept(UNDETERMINED)

    def page(self, page: WebPage) -> Verdict | None:
        text, claimed = page.prose()
        # A bilingual page is ours if its start or its middle is.
        parts = (text, text[len(text) // 2 :]) if len(text) > 3000 else (text,)
        clues = partial(_by_domain, host_of(page.reply.url))
        verdicts = filter(None, (self._by_text(part[:1500], claimed[:35], clues, MIN_PAGE_LETTERS) for part in parts))
        verdict = max(verdicts, key=lambda verdict: verdict.accepted, default=accept(UNDETERMINED))
        if not verdict.accepted and self.scope.keep_linked_pages:
            return accept(f"{KEPT_ANYWAY}; {verdict.evidence}")
        return verdict
