"""What has been withdrawn from access. The truth is in records/, so it survives a rebuild."""

from msgspec import Struct, convert

from socialcrawl.collection import Collection
from socialcrawl.store.tables import HeldPost


class Withdrawal(Struct, omit_defaults=True):
    subject: str  # `post KEY`, `account KEY` or `page URL`
    time: str = ""
    reason: str = ""
    urls: list[str] = []  # pages and media that go with it


class Withdrawals:
    def __init__(self, collection: Collection) -> None:
        self.standing: dict[str, Withdrawal] = {}
        for event in collection.events("withdraw", "restore"):
            if event["event"] == "withdraw":
                self.standing[event["subject"]] = convert(event, Withdrawal)
            else:
                self.standing.pop(event["subject"], None)
        self.posts, self.accounts = (
            {subject.removeprefix(kind) for subject in self.standing if subject.startswith(kind)}
            for kind in ("post ", "account ")
        )
        self.urls = {url for withdrawal in self.standing.values() for url in withdrawal.urls}

    def hides(self, held: HeldPost) -> bool:
        if not self.standing:
            return False
        post, platform = held.post, held.platform
        if held.key in self.posts or held.author_key in self.accounts:
            return True
        # A repost carries its original's text, and names that author first.
        author = f"{platform} {post.mentions[0].id}" if post.mentions else ""
        return bool(post.repost_of) and (f"{platform} {post.repost_of}" in self.posts or author in self.accounts)
