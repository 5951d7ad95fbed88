"""The rules that accept by where something comes from: the national domain, and the seeds."""

from collections.abc import Sequence
from typing import Any

from socialcrawl.plugin import Author, Post, Prefixes, Rule, Scope, Verdict, WebPage, accept, host_of


class DomainRule(Rule):
    name = "domain"
    order = 350

    def __init__(self, options: Any, scope: Scope) -> None:
        super().__init__(options, scope)
        self._domains = scope.domains
        self._prefixes = Prefixes(scope.include)

    @property
    def applies(self) -> bool:
        return self.scope.national

    def post(self, post: Post, author: Author) -> Verdict | None:
        return self._handle(post.author) if author.domain_handle else None

    def account(self, author: Author, posts: Sequence[Post]) -> Verdict | None:
        return self._handle(author.profile.handle) if author.profile and author.domain_handle else None

    def _handle(self, handle: str) -> Verdict | None:
        return (
            accept(f"the handle {handle} is on the national domain") if handle.lower().endswith(self._domains) else None
        )

    def page(self, page: WebPage) -> Verdict | None:
        url = page.reply.url
        if host_of(url).endswith(self._domains):
            return accept("on the national domain")
        if prefix := self._prefixes.match(url):
            return accept(f"under the prefix {prefix}")
        return None


class SeedsRule(Rule):
    name = "seeds"
    order = 400

    @property
    def applies(self) -> bool:
        return self.scope.national and not self.scope.judge_seeds

    def post(self, post: Post, author: Author) -> Verdict | None:
        # Another server's word that a seed wrote something is not enough.
        return accept("its author is a seed") if author.is_seed and not post.relay else None
