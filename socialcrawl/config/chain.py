"""Asks the rules. The last opinion wins, as in Heritrix."""

from collections.abc import Callable, Sequence

from socialcrawl.config.guard import Guarded, copied
from socialcrawl.plugin.model import Post
from socialcrawl.plugin.rule import Author, Rule, Verdict, WebPage

UNOPPOSED = Verdict(True, "no rule has an opinion", "default")


class Chain:
    def __init__(self, rules: Sequence[Guarded[Rule]]) -> None:
        """`rules` are in rising order."""
        last_first = [rule for rule in reversed(rules) if rule.call("applies", lambda plugin: bool(plugin.applies))]

        def having(method: str) -> list[Guarded[Rule]]:
            inherited = getattr(Rule, method)
            return [r for r in last_first if r.call(method, lambda rule: getattr(type(rule), method) is not inherited)]

        self._posts, self._accounts, self._urls, self._pages = map(having, ("post", "account", "url", "page"))
        self.judges_accounts = bool(self._accounts)
        self.judges_posts = bool(self._posts)
        self.judges_pages = bool(self._pages)

    def post(self, post: Post, author: Author) -> Verdict:
        return _decide(self._posts, "post", lambda rule: _opinion(rule.post(copied(post), author)), post.url)

    def account(self, author: Author, posts: Sequence[Post]) -> Verdict:
        return _decide(
            self._accounts, "account", lambda rule: _opinion(rule.account(author, [*map(copied, posts)])), ""
        )

    def url(self, url: str, hops: str) -> Verdict:
        return _decide(self._urls, "url", lambda rule: _opinion(rule.url(url, hops)), url)

    def page(self, page: WebPage) -> Verdict:
        return _decide(self._pages, "page", lambda rule: _opinion(rule.page(page)), page.reply.url)


def _opinion(verdict: Verdict | None) -> Verdict | None:
    if verdict is None:
        return None
    return Verdict(bool(verdict.accepted), verdict.evidence.encode(errors="backslashreplace").decode())


def _decide(rules: list[Guarded[Rule]], method: str, ask: Callable[[Rule], Verdict | None], subject: str) -> Verdict:
    for rule in rules:
        if verdict := rule.call_or(None, method, ask, (), subject):  # a broken rule has no opinion
            return Verdict(verdict.accepted, verdict.evidence, rule.name)
    return UNOPPOSED
