"""Scope by language. Labels are often wrong or absent, so they only tip our own detection."""

from collections.abc import Sequence
from typing import Any

from socialcrawl.plugin import Author, Post, Rule, Scope, Verdict, WebPage, accept, language_code, reject

from .detector import Detector

LABEL_WEIGHT = 1.5  # how many times likelier a label makes its language
MIN_LETTERS = 10
MIN_PAGE_LETTERS = 80
LONG = 40  # letters from which the detector's best guess is taken, however close the next is
SURE = 0.5  # the probability that makes a shorter text ours
OUTCLASSED = 2  # a shorter text is not ours if another language is this many times likelier
ACCOUNT_SHARE = 0.2  # of an account's posts; bilingual accounts are ours too
UNDETERMINED = "no language can be determined"
KEPT_ANYWAY = "scope.keep_linked_pages is set"


class LanguageRule(Rule):
    name = "language"
    order = 200

    def __init__(self, options: Any, scope: Scope) -> None:
        super().__init__(options, scope)
        self._detector = Detector(scope.lang)

    @property
    def applies(self) -> bool:
        return self.scope.national

    def _labels(self, label: str) -> set[str]:
        codes = {"no" if code == "nb" else code for code in map(language_code, label.split(","))}
        return codes - {"", "en"}  # `en` is many clients' default, and so says nothing

    def _by_text(self, text: str, label: str, least: int = MIN_LETTERS) -> Verdict | None:
        """None if the text is too short or too mixed to say."""
        reading = self._detector.read(text)
        if reading.letters < least:
            return None
        labels = self._labels(label)
        wanted = reading.wanted * (LABEL_WEIGHT if labels & self._detector.wanted else 1)
        weighed = ((chance * (LABEL_WEIGHT if code in labels else 1), code) for code, chance in reading.rivals.items())
        rival, code = max(weighed, default=(0, ""))
        said = f", labelled {label}" if label else ""
        if wanted >= rival and (reading.letters >= LONG or wanted >= SURE):
            return accept(f"detected {reading.best_wanted} ({reading.wanted:.0%}){said}")
        if wanted < rival and (reading.letters >= LONG or rival >= OUTCLASSED * wanted):
            return reject(f"detected {code} ({reading.rivals[code]:.0%}){said}")
        return None

    def post(self, post: Post, author: Author) -> Verdict | None:
        if not self.scope.lang:
            return None
        return self._by_text(post.text, post.lang) or self._by_author(author) or self._by_label(post.lang)

    def _by_author(self, author: Author) -> Verdict | None:
        if "language" not in author.notes:
            author.notes["language"] = author.verdict or self._by_texts(
                author, [(text, author.label) for text in author.texts]
            )
        verdict = author.notes["language"]
        return verdict and Verdict(verdict.accepted, f"too short to judge; its author: {verdict.evidence}")

    def _by_texts(self, author: Author, texts: list[tuple[str, str]]) -> Verdict | None:
        about = author.profile.description if author.profile else ""
        verdicts = list(filter(None, (self._by_text(*text) for text in (*texts, (about, "")))))
        if not verdicts:
            return self._by_text(" ".join(text for text, _ in texts), author.label, LONG)
        ours = sum(verdict.accepted for verdict in verdicts)
        evidence = f"{ours} of {len(verdicts)} texts are in {', '.join(self.scope.lang)}"
        return Verdict(ours >= ACCOUNT_SHARE * len(verdicts), evidence)

    def _by_label(self, label: str) -> Verdict:
        labels = self._labels(label)
        if not labels:
            return accept(UNDETERMINED)
        return Verdict(bool(labels & self._detector.wanted), f"too short to judge, and labelled {label}")

    def account(self, author: Author, posts: Sequence[Post]) -> Verdict | None:
        if not self.scope.lang:
            return None
        own = [post for post in posts if not post.repost_of] or posts
        return self._by_texts(author, [(post.text, post.lang) for post in own]) or self._by_label(author.label)

    def page(self, page: WebPage) -> Verdict | None:
        text, claimed = page.prose()
        # A bilingual page is ours if its start or its middle is.
        parts = (text, text[len(text) // 2 :]) if len(text) > 3000 else (text,)
        verdicts = list(filter(None, (self._by_text(part[:1500], claimed[:35], MIN_PAGE_LETTERS) for part in parts)))
        verdict = max(verdicts, key=lambda verdict: verdict.accepted, default=accept(UNDETERMINED))
        if not verdict.accepted and self.scope.keep_linked_pages:
            return accept(f"{KEPT_ANYWAY}; {verdict.evidence}")
        return verdict
