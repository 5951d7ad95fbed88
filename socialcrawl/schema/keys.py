"""The keys of posts, accounts and entries. The store files a document under `str(key)`."""

import hashlib
from typing import Self

from msgspec import Struct

from socialcrawl.plugin.model import Ref


class _OnPlatform(Struct, frozen=True, array_like=True, order=True, gc=False):
    platform: str
    id: str

    def __str__(self) -> str:
        return f"{self.platform} {self.id}"

    @classmethod
    def read(cls, text: str) -> Self:
        """For the places that hold only the text: records/events.jsonl, and a store that is being replaced."""
        return cls(*text.split(" ", 1))


class PostKey(_OnPlatform, frozen=True):
    """Among the post aliases, `id` may also be a locator or another name of the post."""


class AccountKey(_OnPlatform, frozen=True):
    pass


class AuditKey(Struct, frozen=True):
    harvest: str
    post: PostKey

    def __str__(self) -> str:
        return f"{self.harvest} {self.post}"


def call_key(ref: Ref) -> str:
    """The key of the entry that calls for `ref`. That of a web page is its URL."""
    return str(ref)


def lookup_key(ref: Ref) -> str:
    """The key of the entry that looks up the account whose timeline or followers `ref` names."""
    return f"{ref.platform} account {ref.value} {ref.kind}"


def payload_key(series: str, digest: str, url: str = "") -> str:
    """Each series of WARCs has originals of its own, since a merge may index only one of them.

    Without `url` it is the key of an original for all URLs, as 0.1.0 and warc.dedupe_across_urls file them.
    """
    if url:
        return f"{series} {digest} {hashlib.blake2b(url.encode(), digest_size=10).hexdigest()}"
    return f"{series} {digest}"
