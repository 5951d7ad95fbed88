"""Of each line, only the post and the time are kept: the rest tells of the collector, and can hold their tokens."""

from collections import Counter
from collections.abc import Iterator
from typing import IO

from socialcrawl.plugin import MALFORMED, Entry, Erased, Found, Importer, LeftOut, Page, Unread, iso, read_json

from .. import origin, tiktok
from ..x.addresses import NAME as X
from ..x.files import entries
from .fields import Json, named, only
from .x import PRIVATE, status_of

_TOOL = "Zeeschuimer"
_SITES = {"twitter.com": X, "x.com": X, "tiktok.com": tiktok.NAME}
_VIDEO = named(
    "id desc createTime textLanguage locationCreated",
    author=named("id uniqueId nickname signature avatarLarger"),
    authorStats=named("followerCount followingCount videoCount"),
    stats=named("diggCount commentCount shareCount playCount"),
    video=named("cover playAddr duration"),
    imagePost=named("", images=named("", imageURL=named("urlList"))),
    music=named("id title authorName"),
    textExtra=named("hashtagName userId userUniqueId"),
    challenges=named("title"),
    stickersOnItem=named("stickerText"),
)


def _video_of(item: Json) -> Json:
    if not isinstance(author := item.get("author"), dict):
        raise ValueError("its author is not in it, so nothing says that it was public")
    if any(map(author.get, ("privateAccount", "secret"))) or any(map(item.get, ("secret", "privateItem", "forFriend"))):
        raise LeftOut(PRIVATE)
    return dict(only(item, _VIDEO))


def _time(stamp: float | None) -> str:
    """It writes milliseconds. So small a number has been turned into seconds by another tool."""
    return iso(stamp if stamp < 1e11 else stamp / 1000) if stamp else ""


class Zeeschuimer(Importer):
    name = "zeeschuimer"
    platform = X

    def recognises(self, name: str, start: bytes) -> bool:
        return b'"source_platform"' in start and b'"timestamp_collected"' in start and not start.startswith(b"WARC/")

    def entries(self, file: IO[bytes]) -> Iterator[Found]:
        others: Counter[str] = Counter()
        for entry in origin.json_entries(file):
            try:
                line = read_json(entry.data.replace(b"\0", b""))
                if not isinstance(line, dict):
                    raise ValueError("it is no item; Zeeschuimer writes one object a line")
                about, item = (line["__import_meta"], line) if "__import_meta" in line else (line, line["data"])
                if not (platform := _SITES.get(site := about["source_platform"])):
                    others[str(site)[:40]] += 1
                    continue
                collected = _time(about.get("timestamp_collected"))
                kept = status_of(item) if platform == X else _video_of(item)
                yield Entry(origin.marked(kept, _TOOL, collected), entry.line, platform=platform)
            except LeftOut as left:
                yield left
            except MALFORMED as error:
                yield Unread(origin.why_unread(error), entry.line)
        for site, count in others.items():
            yield Unread(f"{count:,} items are of {site}, and only those of X and TikTok are read")

    def read(self, entry: bytes) -> Page:
        item = read_json(entry)
        if "createTime" not in item:
            return entries.read(item)
        page = tiktok.read_video(item)
        page.posts[0].collected_at = origin.collected_at(item)
        return page

    def erase(self, entry: bytes, erased: Erased) -> bytes:
        """A video's entry holds nothing else, and goes whole."""
        return entry if "createTime" in read_json(entry) else entries.without(entry, erased)
