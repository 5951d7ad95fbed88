"""The contract of a scope rule."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from msgspec import Struct

from socialcrawl.plugin.model import Account, Post
from socialcrawl.plugin.reply import Reply
from socialcrawl.plugin.scope import Scope


class Verdict(Struct, frozen=True, array_like=True, gc=False):
    accepted: bool
    evidence: str
    rule: str = ""  # filled in by the chain

    def __str__(self) -> str:
        return f"{'accepted' if self.accepted else 'rejected'} by rule {self.rule}: {self.evidence}"


def accept(evidence: str) -> Verdict:
    return Verdict(True, evidence)


def reject(evidence: str) -> Verdict:
    return Verdict(False, evidence)


@dataclass(slots=True)
class Author:
    """What is known of the account behind a post."""

    platform: str
    profile: Account | None
    is_seed: bool = False
    texts: Sequence[str] = ()  # some of its posts
    label: str = ""  # the language label most common on those
    verdict: Verdict | None = None
    domain_handle: bool = False  # its handle ends in a domain name
    notes: dict[str, Any] = field(default_factory=dict)  # for rules to keep what they worked out about it


@dataclass(slots=True)
class WebPage:
    """A linked page, fetched but not yet stored."""

    reply: Reply
    prose: Callable[[], tuple[str, str]]  # its text, and the language that it claims


class Rule:
    """Each method answers accept, reject, or None for no opinion. The last opinion wins."""

    name: ClassVar[str]
    order: ClassVar[int] = 500  # bundled rules lie below this, except traps and exclusions
    Options: ClassVar[type[Struct] | None] = None  # its section of socialcrawl.toml

    def __init__(self, options: Any, scope: Scope) -> None:
        self.options = options
        self.scope = scope

    @property
    def applies(self) -> bool:
        """False takes the rule out of the chain, for settings that give it nothing to do."""
        return True

    def post(self, post: Post, author: Author) -> Verdict | None:
        return None

    def account(self, author: Author, posts: Sequence[Post]) -> Verdict | None:
        """A discovered account, with its first page of posts."""
        return None

    def url(self, url: str, hops: str) -> Verdict | None:
        """A URL, before it is queued."""
        return None

    def page(self, page: WebPage) -> Verdict | None:
        return None
