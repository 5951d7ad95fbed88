"""What an order can be about, and how records and views name it."""

import hashlib

from msgspec import Struct

from socialcrawl.plugin.model import Post
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.util import urls


class PageKey(Struct, frozen=True):
    url: str

    def __str__(self) -> str:
        return self.url


class PrefixKey(Struct, frozen=True):
    """All that has its address under a SURT prefix, such as a host."""

    surt: str

    def __str__(self) -> str:
        return self.surt

    @property
    def url(self) -> str:
        """Empty unless it names one host."""
        labels, end, path = self.surt.partition("(")[2].partition(",)")
        return f"https://{'.'.join(labels.split(',')[::-1])}{path}" if end else ""

    def covers(self, url: str) -> bool:
        return any(surt.startswith(self.surt) for surt in surts_of(url))


Subject = PostKey | AccountKey | PageKey | PrefixKey
_KINDS = {PostKey: "post", AccountKey: "account", PageKey: "page", PrefixKey: "prefix"}


def subject_name(subject: Subject) -> str:
    """As records/events.jsonl and the commands' messages write it."""
    return f"{_KINDS[type(subject)]} {subject}"


def read_subject(name: str) -> Subject:
    kind, _, key = name.partition(" ")
    if kind in ("page", "prefix"):
        return PageKey(key) if kind == "page" else PrefixKey(key)
    return (PostKey if kind == "post" else AccountKey).read(key)


def marker(subject: Subject) -> str:
    """How a view, and the list of appearances, say whom they show."""
    return hashlib.sha1(str(subject).encode()).hexdigest()[:12]


def handle_key(platform: str, handle: str) -> AccountKey:
    """Stands for an account whose id is not known."""
    return AccountKey(platform, f"@{handle.lower()}")


def surts_of(url: str) -> tuple[str, ...]:
    """With and without `www.`, so that a prefix takes both."""
    surt = urls.scope_surt(urls.same_escapes(url))
    return (surt, surt.replace(",www,", ",", 1)) if urls.host(url).startswith("www.") else (surt,)


def subjects_of(platform: str, post: Post) -> list[Subject]:
    """Those whose withdrawal hides the post. A repost carries its original's text."""
    subjects: list[Subject] = [PostKey(platform, post.id), AccountKey(platform, post.author_id)]
    if post.edit_of:  # each version has an id
        subjects += (PostKey(platform, id) for id in post.aliases)
    if post.repost_of:
        subjects.append(PostKey(platform, post.repost_of))
    if post.repost_author and post.repost_author.id:
        subjects.append(AccountKey(platform, post.repost_author.id))
    return subjects + included_subjects(platform, post) if post.includes else subjects


def included_subjects(platform: str, post: Post) -> list[Subject]:
    authors = (AccountKey(platform, each.author_id) for each in post.includes if each.author_id)
    return [*(PostKey(platform, each.id) for each in post.includes), *authors]


def names_of(platform: str, post: Post) -> list[Subject]:
    """What an order may have called the post or its author before either was held."""
    handles = (post.author, post.author_id, post.repost_author.handle if post.repost_author else "")
    return [
        *(PostKey(platform, name) for name in (post.id, post.locator, *post.aliases) if name),
        *(handle_key(platform, handle) for handle in handles if handle),
    ]
