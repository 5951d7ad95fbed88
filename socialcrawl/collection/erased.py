"""What has been erased. Only digests are kept: they tell whether a name is one of them, and give none away."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import msgspec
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
from socialcrawl.collection.words import digest, repeated_words, reposted_author, said_by
from socialcrawl.plugin.model import Account, Post, Ref
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.target import WEB, CallTarget, Target
from socialcrawl.util.urls import clean, page_identity

NAME = "~erased~"  # stands in a record for a handle or an id. No platform allows it
URL = "https://erased.invalid/"
_ANY = "*"


def _of_subject(subject: Subject) -> str:
    return digest(f"page {page_identity(subject.url)}" if isinstance(subject, PageKey) else subject_name(subject))


class Erasure(Struct, omit_defaults=True):
    """One, as it is on record."""

    subjects: list[str] = []
    # Its handles and URLs, which are no longer asked for. Someone who takes over a handle is not erased with it.
    names: list[str] = []
    prefix_lengths: list[int] = []
    platforms: list[str] = []  # whose replies may hold it; "*" for any
    reposted: list[str] = []  # all its handles, and its words, by which a repost may be known
    spared: list[str] = []  # reposts that were held, and may be of another's all the same
    unmet: dict[str, str] = {}  # subjects of which no handle or words were known, each as "KIND PLATFORM"
    met: list[str] = []  # those of an earlier erasure whose handle or words this one adds

    @classmethod
    def of(
        cls,
        subjects: Iterable[Subject] = (),
        names: Iterable[AccountKey] = (),
        urls: Iterable[str] = (),
        reposted: Iterable[str] = (),
        spared: Iterable[Subject] = (),
        unmet: Iterable[Subject] = (),
    ) -> "Erasure":
        subjects = list(subjects)
        return cls(
            sorted(set(map(_of_subject, subjects))),
            sorted({*map(_of_subject, names), *map(digest, urls)}),
            sorted({len(each.surt) for each in subjects if isinstance(each, PrefixKey)}),
            sorted({each.platform if isinstance(each, PostKey | AccountKey) else _ANY for each in subjects}),
            sorted(map(digest, reposted)),
            sorted(map(_of_subject, spared)),
            {_of_subject(each): " ".join(subject_name(each).split()[:2]) for each in unmet},
        )

    @property
    def event(self) -> dict[str, Any]:
        return {"event": "erase", **msgspec.to_builtins(self)}


class Erased:
    def __init__(self, erasures: Iterable[Erasure] = ()) -> None:
        self._subjects: set[str] = set()
        self._names: set[str] = set()
        self._prefix_lengths: set[int] = set()
        self._platforms: set[str] = set()
        self._reposted: set[str] = set()
        self._spared: set[str] = set()
        self.unmet: dict[str, str] = {}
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
        known = {*erasure.met, *erasure.subjects}
        self.unmet = {name: kind for name, kind in self.unmet.items() if name not in known} | erasure.unmet

    def __bool__(self) -> bool:
        return bool(self._subjects)

    def __contains__(self, subject: Subject) -> bool:
        return bool(self._subjects) and _of_subject(subject) in self._subjects

    def that_took(self, subjects: Iterable[Subject]) -> list[dict[str, Any]]:
        """The events of those erasures."""
        subjects = list(subjects)
        digests = {*map(_of_subject, subjects), *(digest(each.url) for each in subjects if isinstance(each, PageKey))}
        return self._with_any(digests)

    def repeated_by(self, event: dict[str, Any]) -> list[dict[str, Any]]:
        """The events of the erasures that had one of its subjects."""
        return self._with_any(set(event.get("subjects", ())))

    def _with_any(self, digests: set[str]) -> list[dict[str, Any]]:
        return [event for event in self.events if digests & {*event["subjects"], *event.get("names", ())}]

    def is_unmet(self, subject: Subject) -> bool:
        return _of_subject(subject) in self.unmet

    def add_reposted(self, subject: Subject, names: Iterable[str]) -> Erasure | None:
        """Gives what is to go on record, if any of these handles and words of the subject is new."""
        if not (new := sorted(set(map(digest, names)) - self._reposted)):
            return None
        self.add(more := Erasure(reposted=new, met=[_of_subject(subject)]))
        return more

    def first_of(self, keys: Iterable[Subject], address: str) -> Subject | None:
        """The one of these that was erased, or else the page or prefix that takes in the address."""
        url = clean(address) if _ANY in self._platforms else None
        return next(filter(self.__contains__, chain(keys, self._over(url) if url else ())), None)

    def _over(self, url: str) -> Iterator[Subject]:
        yield PageKey(url)
        for surt in surts_of(url) if self._prefix_lengths else ():
            yield from (PrefixKey(surt[:length]) for length in self._prefix_lengths)

    def covers(self, url: str) -> bool:
        """A page or a prefix that was erased takes in this clean URL."""
        return bool(self._subjects and url) and any(each in self for each in self._over(url))

    def covers_surt(self, surt: str) -> bool:
        return any(PrefixKey(surt[:length]) in self for length in self._prefix_lengths)

    def takes_in(self, subject: Subject) -> bool:
        """A page or a prefix, be it by way of its host."""
        if isinstance(subject, PrefixKey):
            return self.covers_surt(subject.surt)
        return isinstance(subject, PageKey) and self.has_url(subject.url)

    def concerns(self, platform: str) -> bool:
        return platform in self._platforms or _ANY in self._platforms

    def has_url(self, url: str) -> bool:
        return bool(self._subjects) and (url == URL or digest(url) in self._names or self.covers(url))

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
        return bool(self._subjects) and (self.names_post(platform, post) or self._takes_repost(platform, post))

    def names_post(self, platform: str, post: Post) -> bool:
        """It goes by what the order has named, and not by a handle or words that may be another's too."""
        return self.first_of((*subjects_of(platform, post), *names_of(platform, post)), post.url) is not None

    def _takes_repost(self, platform: str, post: Post) -> bool:
        if not (author := post.repost_author) or _of_subject(PostKey(platform, post.id)) in self._spared:
            return False
        is_known = digest(str(AccountKey(platform, reposted_author(post)))) in self._reposted
        is_asked_for = not author.id and self.has_account(platform, author.handle)
        return is_known or is_asked_for or self.has_words_of(platform, post)

    def has_words_of(self, platform: str, repost: Post) -> bool:
        said = said_by([reposted_author(repost)], repeated_words(platform, repost, lasting=True))
        return not self._reposted.isdisjoint(map(digest, said))

    def takes_account(self, platform: str, account: Account) -> bool:
        names = (
            AccountKey(platform, account.id),
            *(handle_key(platform, name) for name in (account.handle, account.id)),
        )
        return self.first_of(names, account.url) is not None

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
