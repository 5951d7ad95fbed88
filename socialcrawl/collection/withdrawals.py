"""What has been withdrawn from access. The truth is in records/, so it survives a rebuild."""

from typing import NamedTuple

from msgspec import Struct

from socialcrawl.collection.folder import Collection
from socialcrawl.plugin.model import Post
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import HeldPost

FOREVER = "9999"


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


class Withdrawal(Struct):
    subject: Subject
    urls: list[str] = []  # pages and media that go with it
    versions: list[str] = []  # the ids that a post has had through its edits
    blocked: dict[str, str] = {}  # raw replies and views that show it: the time before which they are excluded


class Restore(NamedTuple):
    subject: Subject
    withdrawn_at: float


class Withdrawals:
    def __init__(self, collection: Collection, as_of: float = float("inf")) -> None:
        self.standing: dict[Subject, Withdrawal] = {}
        self.unapplied: set[Subject] = set()  # withdrawn or restored since views and rules were last made
        self.restores: list[Restore] = []
        withdrawn_at: dict[Subject, float] = {}
        for event in collection.events("withdraw", "restore", "applied"):
            if event["at"] > as_of:
                break
            subject = read_subject(event["subject"])
            if event["event"] == "applied":
                self.unapplied.discard(subject)
                if withdrawal := self.standing.get(subject):
                    for url, before in event["blocked"].items():
                        withdrawal.blocked[url] = max(before, withdrawal.blocked.get(url, ""))
                continue
            self.unapplied.add(subject)
            self.standing.pop(subject, None)
            if event["event"] == "withdraw":
                self.standing[subject] = Withdrawal(subject, event["urls"], event.get("versions", []))
                withdrawn_at.setdefault(subject, event["at"])
            else:
                self.restores.append(Restore(subject, withdrawn_at.pop(subject, event["at"])))
        self.urls = {url for withdrawal in self.standing.values() for url in withdrawal.urls}
        posts = ((key, each) for key, each in self.standing.items() if isinstance(key, PostKey))
        self._hidden = {*self.standing, *(PostKey(key.platform, id) for key, each in posts for id in each.versions)}

    def __contains__(self, subject: Subject) -> bool:
        return subject in self.standing

    @property
    def blocked(self) -> dict[str, str]:
        rules = (rule for withdrawal in self.standing.values() for rule in withdrawal.blocked.items())
        return dict(sorted(rules)) | dict.fromkeys(self.urls, FOREVER)

    def hides(self, held: HeldPost) -> bool:
        return self.hides_post(held.platform, held.post)

    def hides_post(self, platform: str, post: Post) -> bool:
        return bool(self.standing) and not self._hidden.isdisjoint(subjects_of(platform, post))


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
