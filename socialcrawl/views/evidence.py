"""When and from where a post was captured, its versions, and how to cite one."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

from socialcrawl.catalog.addresses import VERSION, below_post, page_url, post_url
from socialcrawl.catalog.versions import wording
from socialcrawl.schema.history import PostVersion
from socialcrawl.schema.tables import HeldPost
from socialcrawl.schema.target import IMPORTED
from socialcrawl.util import times, urls
from socialcrawl.util.differences import differences
from socialcrawl.views.text import readable


class Edition(NamedTuple):
    """One version, as a view tells of it."""

    number: int  # from 1
    version: PostVersion
    url: str  # of a view that shows this version for good
    source: str
    changes: list[tuple[str, str]]  # from the one before

    @property
    def name(self) -> str:
        """It stays the same whatever other versions are found."""
        return self.url.rpartition("=")[2]

    @property
    def address(self) -> str:
        """On the platform."""
        return page_url(self.version.post.relay or self.version.post.url)

    @property
    def host(self) -> str:
        return self.source.partition("/")[0]

    @property
    def posted(self) -> str:
        return readable(self.version.post.created_at)

    @property
    def edited(self) -> str:
        return readable(self.version.post.edited_at)

    @property
    def is_imported(self) -> bool:
        return self.version.via.startswith(IMPORTED)

    @property
    def collected(self) -> str:
        return readable(self.version.post.collected_at)

    @property
    def captured(self) -> str:
        return _second(self.version.seen)


def editions(held: HeldPost, versions: list[PostVersion]) -> list[Edition]:
    found, names = [], _names(versions)
    for number, version in enumerate(versions):
        post = version.post
        url = below_post(page_url(post.relay or post.url) or post_url(held), VERSION, names[version.number])
        changes = list(differences(wording(versions[number - 1].post), wording(version.post))) if number else []
        found.append(Edition(number + 1, version, url, _source(version.via), changes))
    return found


def _names(versions: list[PostVersion]) -> dict[int, str]:
    """By their numbers. Of those with one text, the first that was met keeps the name that it was cited by."""
    names: dict[int, str] = {}
    for version in sorted(versions, key=lambda version: version.number):
        post = version.post
        name = hashlib.sha1(f"{post.edited_at} {post.warning} {post.text}".encode()).hexdigest()[:8]
        names[version.number] = f"{name}-{version.number}" if name in names.values() else name
    return names


@lru_cache(100)
def _second(moment: float) -> str:
    return times.iso(moment)[:19].replace("T", " ") + " UTC"


@lru_cache(100)
def _source(via: str) -> str:
    """Without the query, which may be long and may name others."""
    if via.startswith(IMPORTED):
        return f"a file, read as {via.removeprefix(IMPORTED).partition(':')[0]}"
    return (urls.clean(via.replace("wss://", "https://", 1)) or "").partition("://")[2].partition("?")[0]
