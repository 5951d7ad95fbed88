"""The photos, videos and avatars that come as files with the posts."""

import time
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from socialcrawl.catalog.versions import post_versions
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.frontier.frontier import url_verdict
from socialcrawl.maintenance.importing.folders import OpenFolder
from socialcrawl.plugin.importer import Entry
from socialcrawl.plugin.model import Page
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.exchange import CHUNK, Body, Exchange
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import ACCOUNTS, ENTRIES, POSTS, HeldPost
from socialcrawl.schema.target import Job, PageTarget
from socialcrawl.util import urls

UNWANTED = "media files that are held already, or that no post which is shown has"
# Nothing that a browser would run: anyone can edit these files.
_TYPES = {
    **{name: f"image/{name}" for name in ("png", "gif", "webp", "avif", "heic", "jpeg")},
    **{name: f"audio/{name}" for name in ("ogg", "wav", "flac", "aac")},
    **{name: f"video/{name}" for name in ("mp4", "webm")},
    "jpg": "image/jpeg",
    "m4v": "video/mp4",
    "mov": "video/quicktime",
    "mp3": "audio/mpeg",
    "m4a": "audio/mp4",
    "oga": "audio/ogg",
    "opus": "audio/ogg",
}


class MediaFile(NamedTuple):
    name: str  # in its folder
    target: PageTarget

    def capture(self, folder: OpenFolder, importer: str, spool: Path) -> Capture:
        """Raises ValueError if it cannot be read."""
        if not (media_type := _TYPES.get(PurePosixPath(self.name).suffix[1:].lower())):
            raise ValueError("it is not named as a photo, a video or a recording")
        body, url = Body(spool=spool), self.target.url
        with folder.open(self.name, unpacked=False) as file:
            while chunk := file.read(CHUNK):
                body.write(chunk)
        if not body.size:
            raise ValueError("it is empty")
        exchange = Exchange(url, time.time(), status=200, headers={"content-type": media_type}, body=body)
        return Capture(Job([self.target], url, importer=importer), exchange)


def wanted_files(opened: OpenCollection, entries: Iterable[tuple[Entry, Page]]) -> Iterator[MediaFile]:
    """Only what a post that is shown names, so that its withdrawal takes the file too. A capture is never replaced."""
    store, met = opened.store, set()
    for entry, page in entries:
        keys = [PostKey(entry.platform, post.id) for post in page.posts] if entry.files else []
        for held in filter(opened.shows, store.get_many(POSTS, keys)):
            own = _urls_of(opened, held)
            for given, name in entry.files:
                if (url := urls.clean(given)) and url in own and url not in met:
                    met.add(url)
                    target, known = PageTarget(url, held.trail.step("E"), once=True), store.get(ENTRIES, url)
                    verdict = url_verdict(opened.plugins, opened.withdrawals, url, target.trail.hops)
                    if verdict.accepted and not (known and known.captured and known.record):
                        yield MediaFile(name, target)


def _urls_of(opened: OpenCollection, held: HeldPost) -> set[str | None]:
    author = opened.store.get(ACCOUNTS, held.author_key)
    media = (medium for version in post_versions(opened.store, held) for medium in version.post.media)
    return set(
        map(urls.clean, (*(url for medium in media for url in medium.urls), author.account.avatar if author else ""))
    )
