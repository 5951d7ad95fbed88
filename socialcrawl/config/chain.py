"""Asks the rules. The last opinion wins, as in Heritrix."""

from collections.abc import Callable, Sequence

from socialcrawl.plugin.model import Post
from socialcrawl.plugin.rule import Author, Rule, Verdict, WebPage

UNOPPOSED = Verdict(True, "no rule has an opinion", "default")
_Opinions = list[tuple[str, Callable[..., Verdict | None]]]


class Chain:
    def __init__(self, rules: Sequence[Rule]) -> None:
        last_first = sorted(rules, key=lambda rule: (rule.order, rule.name), reverse=True)

        def asked(method: str) -> _Opinions:
            return [
                (rule.name, getattr(rule, method))
                for rule in last_first
                if getattr(type(rule), method) is not getattr(Rule, method)
            ]

        self._posts, self._accounts, self._urls, self._pages = map(asked, ("post", "account", "url", "page"))
        self.judges_accounts = bool(self._accounts)
        self.judges_posts = bool(self._posts)
        self.judges_pages = bool(self._pages)
        self.faults: dict[str, str] = {}

    def post(self, post: Post, author: Author) -> Verdict:
        return self._decide(self._posts, post, author)

    def account(self, author: Author, posts: Sequence[Post]) -> Verdict:
        return self._decide(self._accounts, author, posts)

    def url(self, url: str, hops: str) -> Verdict:
        return self._decide(self._urls, url, hops)

    def page(self, page: WebPage) -> Verdict:
        return self._decide(self._pages, page)

    def _decide(self, rules: _Opinions, *subject: object) -> Verdict:
        for name, ask in rules:
            try:
                verdict = ask(*subject)
            except Exception as error:  # a broken rule has no opinion, and the summary names it
                self.faults[name] = repr(error)
                continue
            if verdict is not None:
                return Verdict(verdict.accepted, verdict.evidence, name)
        return UNOPPOSED
