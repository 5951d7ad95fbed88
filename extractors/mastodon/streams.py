"""Mastodon's streaming API, as server-sent events."""

from collections.abc import Generator
from urllib.parse import parse_qs, urlsplit

from socialcrawl.plugin import (
    Call,
    Page,
    Ref,
    Reply,
    Sifted,
    Stopped,
    Stream,
    StreamSeed,
    json_or_none,
    read_json,
    with_query,
)

from .addresses import server_name
from .replies import Reader


def read_message(url: str, message: bytes) -> Page:
    event = read_json(message)
    reader = Reader(parse_qs(urlsplit(url).query)["server"][0])
    if event["event"] == "delete":
        return Page(deleted=[f"{reader.server}/{event['payload']}"])
    if event["event"] in ("update", "status.update"):
        reader.posts([read_json(event["payload"].encode())])
    return reader.page


class MastodonStream(Stream):
    heartbeat = 15  # a comment
    silence = 45

    def __init__(self, seed: StreamSeed, timeline: Ref, server: str) -> None:
        super().__init__(timeline.value, [seed])
        self._timeline = timeline
        self._server = self.host = server

    def setup(self, tag: str) -> Generator[Call, Reply, None]:
        """Streams may be served by another host. The token follows only within the server's own domain."""
        reply = yield Call(f"https://{self._server}/api/v2/instance")
        about = json_or_none(reply) if reply.status == 200 else {}
        address = about.get("configuration", {}).get("urls", {}).get("streaming") or self._server
        self.host = server_name(address.replace("wss://", "https://"))
        if not f".{self.host}".endswith(f".{self._server}"):
            raise Stopped(f"{self._server} streams from {self.host}, and the token is not sent outside its domain")

    def url(self, cursor: str) -> str:
        path = "public/local" if self._timeline.kind == "local" else "hashtag"
        tag = self._timeline.value.rpartition("@")[0]
        # The server ignores `server`. It keeps in the WARC whose ids these are.
        return with_query(f"https://{self.host}/api/v1/streaming/{path}", {"tag": tag, "server": self._server})

    def sift(self, message: bytes) -> Sifted:
        event = read_json(message)
        if event["event"] == "delete":
            return Sifted(0, deletes=f"{self._server}/{event['payload']}")
        if event["event"] not in ("update", "status.update"):
            return Sifted()
        return Sifted(0, post=f"{self._server}/{read_json(event['payload'].encode())['id']}")

    def refused(self, reply: Reply) -> None:
        if reply.status in (400, 401, 403, 404):
            raise Stopped(f"{self._server} refused the stream (HTTP {reply.status}); check MASTODON_TOKEN")
