"""What has been withdrawn from access. The truth is in records/, so it survives a rebuild."""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from socialcrawl.collection.folder import Collection
from socialcrawl.plugin.model import Post
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import HeldPost
from socialcrawl.util.urls import page_identity


class PageKey(Struct, frozen=True):
    url: str

    def __str__(self) -> str:
        return self.url


Subject = PostKey | AccountKey | PageKey
_KINDS = {PostKey: "post", AccountKey: "account", PageKey: "page"}


def subject_name(subject: Subject) -> str:
    """As records/events.jsonl and the commands' messages write it."""
    return f"{_KINDS[type(subject)]} {subject}"


def read_subject(name: str) -> Subject:
    kind, _, key = name.partition(" ")
    if kind == "page":
        return PageKey(key)
    return (PostKey if kind == "post" else AccountKey).read(key)


def marker(subject: Subject) -> str:
    """How a view, and the list of appearances, say whom they show."""
    return hashlib.sha1(str(subject).encode()).hexdigest()[:12]


class Withdrawal(Struct):
    subject: Subject
    urls: list[str] = []  # pages and media that go with it
    versions: list[str] = []  # the ids that a post has had through its edits


class Restore(NamedTuple):
    subject: Subject
    withdrawn_at: float


class Withdrawals:
    def __init__(self, collection: Collection, as_of: float = float("inf")) -> None:
        self.standing: dict[Subject, Withdrawal] = {}
        self.restores: list[Restore] = []
        self.enforced = 0  # how many of the orders have taken effect here
        self.files: list[str] = []  # WARCs that were written for orders, and go to the targets with them
        self.are_by_rules = True  # all are of 0.1.0, and it has written access rules for them
        orders: list[tuple[Subject, float]] = []
        withdrawn_at: dict[Subject, float] = {}
        for event in collection.events("withdraw", "restore", "enforced", "applied"):
            if event["at"] > as_of:
                break
            if event["event"] == "applied":
                self.are_by_rules = True
                continue
            if event["event"] == "enforced":
                self.enforced = max(self.enforced, event["orders"])
                self.files += event["files"]
                self._take_urls({read_subject(name): found for name, found in event["urls"].items()})
                continue
            self.are_by_rules = False
            orders.append((subject := read_subject(event["subject"]), event["at"]))
            before = self.standing.pop(subject, Withdrawal(subject))
            if event["event"] == "withdraw":
                found = sorted({*before.urls, *event["urls"]})
                self.standing[subject] = Withdrawal(subject, found, event.get("versions", []))
                withdrawn_at.setdefault(subject, event["at"])
            else:
                self.restores.append(Restore(subject, withdrawn_at.pop(subject, event["at"])))
        self.orders = len(orders)
        self.unapplied = {subject for subject, _ in orders[self.enforced :]}
        self.unapplied_since = min((at for _, at in orders[self.enforced :]), default=None)
        self.set_urls({})
        self._pages = {page_identity(subject.url) for subject in self.standing if isinstance(subject, PageKey)}
        posts = ((key, each) for key, each in self.standing.items() if isinstance(key, PostKey))
        self.on_platforms = {subject for subject in self.standing if not isinstance(subject, PageKey)}
        self.on_platforms.update(PostKey(key.platform, id) for key, each in posts for id in each.versions)

    def _take_urls(self, found: Mapping[Subject, list[str]]) -> None:
        for subject in found.keys() & self.standing.keys():
            self.standing[subject].urls = found[subject]

    def set_urls(self, found: Mapping[Subject, list[str]]) -> None:
        self._take_urls(found)
        self.urls = {url for withdrawal in self.standing.values() for url in withdrawal.urls}

    def urls_of(self, subject: Subject) -> list[str]:
        return self.standing[subject].urls if subject in self.standing else []

    def __contains__(self, subject: Subject) -> bool:
        return subject in self.standing

    def hides_url(self, url: str) -> bool:
        """Also a spelling of a withdrawn page that has not been met before."""
        return url in self.urls or (bool(self._pages) and page_identity(url) in self._pages)

    def hides(self, held: HeldPost) -> bool:
        return self.hides_post(held.platform, held.post)

    def hides_post(self, platform: str, post: Post) -> bool:
        return bool(self.standing) and not self.on_platforms.isdisjoint(subjects_of(platform, post))


def subjects_of(platform: str, post: Post) -> list[Subject]:
    """Those whose withdrawal hides the post. A repost carries its original's text."""
    subjects: list[Subject] = [PostKey(platform, post.id), AccountKey(platform, post.author_id)]
    if post.edit_of:  # each version has an id
        subjects += (PostKey(platform, id) for id in post.aliases)
    if post.repost_of:
        subjects.append(PostKey(platform, post.repost_of))
    if post.repost_author:
        subjects.append(AccountKey(platform, post.repost_author.id))
    return subjects + included_subjects(platform, post) if post.includes else subjects


def included_subjects(platform: str, post: Post) -> list[Subject]:
    authors = (AccountKey(platform, each.author_id) for each in post.includes if each.author_id)
    return [*(PostKey(platform, each.id) for each in post.includes), *authors]
