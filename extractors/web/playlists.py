"""HLS playlists, in which platforms serve video."""

import re
from collections.abc import Iterable

from socialcrawl.plugin import Extractor, Link, Reply


class Playlists(Extractor):
    name = "playlists"

    def matches(self, reply: Reply) -> bool:
        return reply.body.startswith(b"#EXTM3U") and b"#EXT-X-" in reply.body[:4096]

    def links(self, reply: Reply) -> Iterable[Link]:
        for line in map(str.strip, reply.text.splitlines()):
            for url in re.findall(r'URI="([^"]+)"', line) if line.startswith("#") else filter(None, [line]):
                yield Link(url, "E", "playlist")
