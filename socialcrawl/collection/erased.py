"""What has been erased. Only digests are kept: they tell whether a name is one of them, and give none away."""

import hashlib
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from socialcrawl.collection.subjects import (
    PageKey,
    PrefixKey,
    Subject,
    handle_key,
    names_of,
    subject_name,
    subjects_of,
    surts_of,
)
from socialcrawl.collection.words import repeated_words, reposted_author
from socialcrawl.plugin.model import Account, Post, Ref
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.target import WEB, CallTarget, Target
from socialcrawl.util.urls import clean, page_identity

NAME = "~erased~"  # stands in a record for a handle or an id. No platform allows it
URL = "https://erased.invalid/"
_ANY = "*"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _of_subject(subject: Subject) -> str:
    return _digest(f"page {page_identity(subject.url)}" if isinstance(subject, PageKey) else subject_name(subject))


class Erasure(Struct, omit_defaults=True):
    """One, as it is on record."""

    subjects: list[str] = []
    # Its handles and URLs, which are no longer asked for. Someone who takes over a handle is not erased with it.
    names: list[str] = []
    prefix_lengths: list[int] = []
    platforms: list[str] = []  # whose replies may hold it; "*" for any
    reposted: list[str] = []  # all its handles, and its words, by which a repost may be known
    spared: list[str] = []  # reposts that were held, and may be of another's all the same

    @classmethod
    def of(
        cls,
        subjects: Iterable[Subject],
        names: Iterable[AccountKey],
        urls: Iterable[str],
        reposted: Iterable[str],
        spared: Iterable[PostKey],
    ) -> "Erasure":
        subjects = list(subjects)
        return cls(
            sorted(set(map(_of_subject, subjects))),
            sorted({*map(_of_subject, names), *map(_digest, urls)}),
            sorted({len(each.surt) for each in subjects if isinstance(each, PrefixKey)}),
            sorted({each.platform if isinstance(each, PostKey | AccountKey) else _ANY for each in subjects}),
            sorted(map(_digest, reposted)),
            sorted(map(_of_subject, spared)),
        )


class Erased:
    def __init__(self, erasures: Iterable[Erasure] = ()) -> None:
        self._subjects: set[str] = set()
        self._names: set[str] = set()
        self._prefix_lengths: set[int] = set()
        self._platforms: set[str] = set()
        self._reposted: set[str] = set()
        self._spared: set[str] = set()
        self.events: list[dict[str, Any]] = []
        for erasure in erasures:
            self.add(erasure)

    def add(self, erasure: Erasure) -> None:
        self._subjects.update(erasure.subjects)
        self._names.update(erasure.names)
        self._prefix_lengths.update(erasure.prefix_lengths)
        self._platforms.update(erasure.platforms)
        self._reposted.update(erasure.reposted)
        self._spared.update(erasure.spared)

    def __bool__(self) -> bool:
        return bool(self._subjects)

    def __contains__(self, subject: Subject) -> bool:
        return bool(self._subjects) and _of_subject(subject) in self._subjects

    def that_took(self, subjects: Iterable[Subject]) -> list[dict[str, Any]]:
        """The events of those erasures."""
        subjects = list(subjects)
        digests = {*map(_of_subject, subjects), *(_digest(each.url) for each in subjects if isinstance(each, PageKey))}
        return [event for event in self.events if digests & {*event["subjects"], *event.get("names", ())}]

    def covers(self, url: str) -> bool:
        """A page or a prefix that was erased takes in this clean URL."""
        if not (self._subjects and url):
            return False
        return PageKey(url) in self or any(map(self.covers_surt, surts_of(url) if self._prefix_lengths else ()))

    def covers_surt(self, surt: str) -> bool:
        return any(PrefixKey(surt[:length]) in self for length in self._prefix_lengths)

    def concerns(self, platform: str) -> bool:
        return platform in self._platforms or _ANY in self._platforms

    def has_url(self, url: str) -> bool:
        return bool(self._subjects) and (url == URL or _digest(url) in self._names or self.covers(url))

    def has_account(self, platform: str, name: str) -> bool:
        """By its id, its handle, or the value that asks for its timeline."""
        name = name.removeprefix("id:")
        if not self._subjects or not name:
            return False
        handle = handle_key(platform, name)
        return (
            name == NAME or AccountKey(platform, name) in self or handle in self or _of_subject(handle) in self._names
        )

    def has_post(self, platform: str, name: str) -> bool:
        return name == NAME or PostKey(platform, name) in self

    def takes_post(self, platform: str, post: Post) -> bool:
        if not self._subjects:
            return False
        names = (*subjects_of(platform, post), *names_of(platform, post))
        return (
            any(name in self for name in names) or self._covers_address(post.url) or self._takes_repost(platform, post)
        )

    def _takes_repost(self, platform: str, post: Post) -> bool:
        if not (author := post.repost_author) or _of_subject(PostKey(platform, post.id)) in self._spared:
            return False
        if any(
            _digest(f"{reposted_author(post)} {words}") in self._reposted for words in repeated_words(platform, post)
        ):
            return True
        is_known = _digest(str(handle_key(platform, author.handle))) in self._reposted
        return not author.id and (is_known or self.has_account(platform, author.handle))

    def takes_account(self, platform: str, account: Account) -> bool:
        names = (
            AccountKey(platform, account.id),
            *(handle_key(platform, name) for name in (account.handle, account.id)),
        )
        return bool(self._subjects) and (any(name in self for name in names) or self._covers_address(account.url))

    def _covers_address(self, address: str) -> bool:
        url = clean(address)
        return url is not None and self.covers(url)

    def has_ref(self, ref: Ref) -> bool:
        """Whether a seed or a call asks for nothing but what was erased."""
        if ref.platform == WEB:
            return self.has_url(ref.value)
        if ref.kind in ("account", "timeline", "followers"):
            return self.has_account(ref.platform, ref.value)
        return ref.kind in ("post", "media", "video") and self.has_post(ref.platform, ref.value)

    def has_target(self, target: Target) -> bool:
        if self and isinstance(target, CallTarget) and target.account:  # its handle may be another's by now
            return target.account == NAME or AccountKey(target.platform, target.account) in self
        return bool(self) and self.has_ref(target.ref)
