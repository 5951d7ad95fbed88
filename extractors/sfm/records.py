"""A collection's seeds and harvest history. Its credentials and its staff's accounts lie beside them, and are never read."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from typing import Any, cast

from socialcrawl.plugin import MALFORMED, Folder, Found, Listing, Ref, Unread, read_json

from ..x import addresses

Json = dict[str, Any]
_ACCOUNTS = {"twitter_user_timeline": "x", "flickr_user": "flickr", "tumblr_blog_posts": "tumblr"}
_IN_A_PATH = re.compile(r"/2/users/(\d+)/|/v2/blog/([^/.]+)")
_WHOLE = ("completed success", "running", "requested", "paused")


def _query(token: str) -> str:
    """That of a search or a filter is JSON inside a string. Older ones are plain."""
    with suppress(ValueError):
        if isinstance(parts := read_json(token.encode()), dict):
            token = str(parts.get("query") or parts.get("rule") or parts.get("track") or "")
    return " ".join(token.split())


class Records:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._unread: list[Unread] = []
        about = next(iter(self._rows("collection")), {})
        self._title = " ".join(str(about.get("name") or "without a name").split())
        self._description = " ".join(str(about.get("description") or "").split())
        self._type = str(about.get("harvest_type")).removesuffix("_2")
        self._seeds = [(self._ref(row), row) for row in self._rows("seeds")]
        names = (
            (ref, str(name).lower()) for ref, row in self._seeds if ref for name in (row.get("uid"), ref.value) if name
        )
        self._by_name = {name: ref for ref, name in names}
        self._by_name |= {str(row.get("token")).lstrip("@").lower(): ref for ref, row in self._seeds if ref}

    def _rows(self, name: str) -> list[Json]:
        path = f"records/{name}.json"
        try:
            return (
                [dict(row["fields"]) for row in read_json(self._folder.read(path))] if self._folder.size(path) else []
            )
        except MALFORMED as error:
            self._unread.append(Unread(f"it cannot be read ({error})", part=path))
            return []

    def _ref(self, row: Json) -> Ref | None:
        token, id = str(row.get("token") or ""), str(row.get("uid") or "")
        with suppress(ValueError):
            if (platform := _ACCOUNTS.get(self._type)) == "x":  # a handle may be another's by now
                return addresses.account("timeline", f"id:{id}" if id else token)
            if platform and len((id or token).split()) == 1:
                return Ref(platform, "timeline", id or token)
            if self._type.startswith("twitter_"):
                return addresses.search("stream" if "filter" in self._type else "search", _query(token))
        return None

    def seed_of(self, path: str, asked: dict[str, str]) -> Ref | None:
        in_path = found[1] or found[2] if (found := _IN_A_PATH.match(path)) else ""
        names = (" ".join(name.split()).lower() for name in (in_path, *asked.values()))
        known = {ref for ref, _ in self._seeds if ref}
        return next(filter(None, map(self._by_name.get, names)), known.pop() if len(known) == 1 else None)

    def found(self, warcs: list[str]) -> Iterator[Found]:
        heading = f"# Social Feed Manager's collection {self._title}" + (
            f": {self._description}" if self._description else ""
        )
        seeds = {_seed_line(ref, row): ref for ref, row in self._seeds}
        yield Listing("seeds", [heading, *seeds], len(self._seeds), seeds)
        harvests = sorted(
            self._rows("harvests"), key=lambda row: str(row.get("date_started") or row.get("date_requested"))
        )
        yield Listing("harvests", [heading, "# id, start, end, status", *map(_harvest_line, harvests)], len(harvests))
        failed = [row for row in harvests if row.get("status") not in _WHOLE]
        for status, count in Counter(str(row.get("status"))[:40] for row in failed).items():
            yield Unread(
                f"{count:,} of its {len(harvests):,} harvests ended as {status!r}", part=self._title, minor=True
            )
        yield from self._check(warcs)
        yield from self._unread

    def _check(self, warcs: list[str]) -> Iterator[Unread]:
        """Their paths are those of the old server, so they are matched by name."""
        here = {path.rpartition("/")[2]: path for path in warcs}
        for row in self._rows("warcs"):
            name = str(row.get("path")).rpartition("/")[2]
            if name not in here:
                yield Unread("records/warcs.json lists this WARC, and it is not in the folder", part=name)
            elif row.get("sha1") and self._sha1(here[name]) != row["sha1"]:
                yield Unread("it is not as records/warcs.json says: its SHA-1 differs", part=here[name])

    def _sha1(self, path: str) -> str:
        with suppress(ValueError), self._folder.open(path, unpacked=False) as file:
            return hashlib.file_digest(cast(BufferedReader, file), "sha1").hexdigest()
        return ""


def _seed_line(ref: Ref | None, row: Json) -> str:
    if ref is None:
        return f"# has no form here: {' '.join(str(row.get('token') or row.get('uid')).split())}"
    return str(ref) if row.get("is_active", True) else f"# inactive: {ref}"


def _harvest_line(row: Json) -> str:
    """Not its messages, which may quote a call with its key."""
    return ", ".join(
        " ".join(str(row.get(name) or "-").split()) for name in ("harvest_id", "date_started", "date_ended", "status")
    )
