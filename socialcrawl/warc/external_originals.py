"""Finds payloads that the library's own collection already holds."""

import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

from socialcrawl.config.settings import Warc
from socialcrawl.schema.exchange import Exchange
from socialcrawl.schema.tables import Original
from socialcrawl.util import times
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.warc.external_index import ExternalIndex

_REST = 60  # seconds that a failing index is left alone


class ExternalOriginals:
    def __init__(self, settings: Warc, say: Callable[[str], None]) -> None:
        self._external = ExternalIndex(settings.dedupe_against)
        self._exactly = not settings.dedupe_across_urls
        self._say = say
        self._failed = 0.0

    def originals(self, wanted: Mapping[str, Exchange]) -> list[Original]:
        """`wanted` maps a payload's key to the exchange that brought it."""
        if not self._external.servers:
            return list(filter(None, map(self._original, wanted, wanted.values())))
        with ThreadPoolExecutor(8) as pool:
            return list(filter(None, pool.map(self._original, wanted, wanted.values())))

    def _original(self, key: str, exchange: Exchange) -> Original | None:
        if time.time() - self._failed < _REST:
            return None
        try:
            found = self._external.original(exchange.url, exchange.body.digest, self._exactly)
        except (SocialcrawlError, OSError) as error:
            self._failed = time.time()
            self._say(f"{error}. Payloads are stored whole meanwhile.")
            return None
        return (
            Original(key, found.url, times.from_digits(found.time), "", None)
            if found and found.url.isprintable()
            else None
        )
