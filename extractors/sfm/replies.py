"""Takes the posts out of SFM's WARCs. Requests, headers and keys in URLs are its credentials, and stay behind."""

import re
from collections.abc import Callable, Iterator
from io import BufferedReader
from types import SimpleNamespace
from typing import IO, Any, cast
from urllib.parse import parse_qsl, urlencode, urlsplit

from warcio.archiveiterator import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed

from socialcrawl.plugin import MALFORMED, MAX_ENTRY, Entry, Found, LeftOut, Ref, Unread, read_json

from .. import origin
from ..x.files.saved import sorted_out

Json = dict[str, Any]
SeedFinder = Callable[[str, dict[str, str]], Ref | None]  # given a call's path and parameters
HOSTS = {
    **dict.fromkeys(("api.twitter.com", "stream.twitter.com", "api.x.com"), "x"),
    "api.tumblr.com": "tumblr",
    "api.flickr.com": "flickr",
}
_TOOL = "Social Feed Manager"
_ASKS = ("q", "query", "track", "follow", "locations", "geocode", "user_id", "screen_name", "method", "photo_id")
_STREAM = re.compile(r"/statuses/(?:filter|sample)\.json|/tweets/(?:search|sample)/stream")
_X_POSTS = re.compile(
    r"/1\.1/(?:search/tweets|statuses/(?:user_timeline|lookup|show))\.json|/2/(?:tweets|users/\d+/(?:tweets|mentions))"
)
_OF_THE_COLLECTOR = ("liked", "followed", "liked_timestamp", "can_send_in_message", "isfavorite", "permissions")
_NO_POSTS = "replies that hold no posts, such as errors and lookups"


def found_in(file: IO[bytes], name: str, seed_of: SeedFinder) -> Iterator[Found]:
    """`name` is the WARC's within its folder."""
    others: dict[str, int] = {}
    number = 0
    to_the_cut = SimpleNamespace(
        read=cast(BufferedReader, file).read1
    )  # `read` would lose what came just before damage
    try:
        for number, record in enumerate(ArchiveIterator(to_the_cut), 1):
            place = f"{name}, record {number}".lstrip(", ")
            url = urlsplit(record.rec_headers.get("WARC-Target-URI") or "")
            if record.rec_type == "continuation":
                yield Unread("it continues a stream's record, and such records are not read", part=place)
            elif record.rec_type == "response" and (host := url.hostname or "") not in HOSTS:
                others[host] = others.get(host, 0) + 1
            elif record.rec_type == "response":
                yield from _Reply(record, place, seed_of).found()
            while record.raw_stream.read(1 << 20):
                pass
            if getattr(record.raw_stream, "limit", 0):
                yield Unread("the file ends within this record", part=place)
    except (ArchiveLoadFailed, ValueError) as error:  # the first would quote the line, which may hold a key
        cause = "what follows is no WARC record" if isinstance(error, ArchiveLoadFailed) else error
        yield Unread(f"the rest of the file was not read: {cause}", part=f"{name}, record {number}".lstrip(", "))
    for host, count in others.items():
        yield Unread(f"{count:,} replies are from {host}, and only X's, Tumblr's and Flickr's are read", part=name)


class _Reply:
    def __init__(self, record: Any, place: str, seed_of: SeedFinder) -> None:
        url = urlsplit(record.rec_headers["WARC-Target-URI"])
        asked = {name: value for name, value in parse_qsl(url.query) if name in _ASKS}
        self._record, self._place, self._path = record, place, url.path
        self._platform, self._seed = HOSTS[url.hostname], seed_of(url.path, asked)
        self._url = f"https://{url.hostname}{url.path}?{urlencode(asked)}".rstrip("?")

    def found(self) -> Iterator[Found]:
        headers = self._record.http_headers
        is_stream = bool(_STREAM.search(self._path)) and "/rules" not in self._path
        has_posts = self._platform != "x" or is_stream or (_X_POSTS.match(self._path) and "/stream" not in self._path)
        if not (headers and headers.get_statuscode() == "200" and has_posts):
            yield LeftOut(_NO_POSTS)
            return
        content = self._record.content_stream()
        if is_stream:
            lines = (
                Entry(entry.data, part=f"{self._place}, line {entry.line}") for entry in origin.json_entries(content)
            )
            for found in sorted_out(lines):
                yield from self._marked(found) if isinstance(found, Entry) else [found]
        else:
            whole = Entry(content.read(MAX_ENTRY + 1), part=self._place)
            for found in sorted_out([whole]) if self._platform == "x" else [whole]:
                yield from self._marked(found) if isinstance(found, Entry) else [found]

    def _marked(self, entry: Entry) -> Iterator[Found]:
        try:
            values = self._posts(read_json(entry.data))
        except MALFORMED as error:
            yield Unread(origin.why_unread(error), part=entry.part)
            return
        for value in values:
            data = origin.marked(value, _TOOL, self._record.rec_headers.get("WARC-Date"), url=self._url)
            yield Entry(data, part=entry.part, platform=self._platform, seed=self._seed)
        if not values:
            yield LeftOut(_NO_POSTS)

    def _posts(self, body: Any) -> list[Json]:
        """Flickr's lists lack dates and texts, so SFM asks for each photo by itself."""
        if self._platform == "x":
            return [{"statuses": body} if isinstance(body, list) else dict(body)]
        posts = [body["photo"]] if "photo" in body else (body.get("response") or {}).get("posts") or ()
        return [{key: value for key, value in post.items() if key not in _OF_THE_COLLECTOR} for post in posts]
