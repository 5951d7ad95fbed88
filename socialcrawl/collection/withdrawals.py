"""What has been withdrawn from access. The truth is in records/, so it survives a rebuild."""

from msgspec import Struct, convert

from socialcrawl.collection.folder import Collection
from socialcrawl.schema.tables import HeldPost

FOREVER = "9999"


class Withdrawal(Struct, omit_defaults=True):
    subject: str  # `post KEY`, `account KEY` or `page URL`
    time: str = ""
    reason: str = ""
    urls: list[str] = []  # pages and media that go with it
    blocked: dict[str, str] = {}  # raw replies and views that show it: the time before which they are excluded


class Withdrawals:
    def __init__(self, collection: Collection, as_of: float = float("inf")) -> None:
        self.standing: dict[str, Withdrawal] = {}
        self.unapplied: set[str] = set()  # withdrawn or restored since views and rules were last made
        for event in collection.events("withdraw", "restore", "applied"):
            if event["at"] > as_of:
                break
            subject = event["subject"]
            if event["event"] == "applied":
                self.unapplied.discard(subject)
                for url, before in event["blocked"].items() if subject in self.standing else ():
                    blocked = self.standing[subject].blocked
                    blocked[url] = max(before, blocked.get(url, ""))
                continue
            self.unapplied.add(subject)
            self.standing.pop(subject, None)
            if event["event"] == "withdraw":
                self.standing[subject] = convert(event, Withdrawal)
        self.posts, self.accounts = (
            {subject.removeprefix(kind) for subject in self.standing if subject.startswith(kind)}
            for kind in ("post ", "account ")
        )
        self.urls = {url for withdrawal in self.standing.values() for url in withdrawal.urls}

    @property
    def blocked(self) -> dict[str, str]:
        rules = (rule for withdrawal in self.standing.values() for rule in withdrawal.blocked.items())
        return dict(sorted(rules)) | dict.fromkeys(self.urls, FOREVER)

    def hides(self, held: HeldPost) -> bool:
        if not self.standing:
            return False
        post, platform = held.post, held.platform
        if held.key in self.posts or held.author_key in self.accounts:
            return True
        # A repost carries its original's text, and names that author first.
        author = f"{platform} {post.mentions[0].id}" if post.mentions else ""
        return bool(post.repost_of) and (f"{platform} {post.repost_of}" in self.posts or author in self.accounts)
