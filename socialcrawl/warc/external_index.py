"""Asks another collection's index, in files or on a CDX server, whether it holds a payload."""

import urllib.error
import urllib.request
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from socialcrawl.util import urls
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.files import lines_starting
from socialcrawl.warc.cdx import IndexFormat, IndexLine, bare, index_files


def is_server(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def ask_server(url: str, data: bytes | None = None, timeout: float = 10) -> bytes:
    """The operator named this server, so the address guard does not apply. An unknown URL or index gives nothing."""
    try:
        with urllib.request.urlopen(url, data, timeout) as response:
            return bytes(response.read())
    except OSError as error:
        if data is None and isinstance(error, urllib.error.HTTPError) and error.code == 404:
            return b""
        raise SocialcrawlError(f"the CDX server at {url.partition('?')[0]} failed: {error}") from None


class ExternalIndex:
    def __init__(self, sources: Iterable[str]) -> None:
        self.servers = [source for source in sources if is_server(source)]
        self._files: list[tuple[Path, IndexFormat]] = []
        for path in (Path(source) for source in sources if not is_server(source)):
            found = [path] if path.is_file() else index_files(path / "indexes") or index_files(path)
            if not found:
                raise InputError(f"{path}: no .cdx or .cdxj index is there")
            self._files += [(file, IndexFormat.of(file)) for file in found]
        self.original = lru_cache(10_000)(self._original)

    def _original(self, url: str, digest: str) -> IndexLine | None:
        """An earlier capture of this URL with this payload."""
        same = (found for found in self._captures(url) if bare(found.digest) == bare(digest))
        return next((found for found in same if not found.is_revisit), None)

    def _captures(self, url: str) -> Iterator[IndexLine]:
        key = urls.index_key(url)
        for path, form in self._files:
            with path.open("rb") as file:
                yield from _parsed(form, lines_starting(file, f"{form.key(url, key)} ".encode()))
        for server in self.servers:
            lines = ask_server(f"{server}{'&' if '?' in server else '?'}url={quote(url, safe='')}").splitlines()
            try:
                yield from _parsed(IndexFormat.guess(b"", lines[-1]), lines) if lines else ()
            except ValueError as error:
                raise SocialcrawlError(f"{server} does not answer as a CDX server: {error}") from None


def _parsed(form: IndexFormat, lines: Iterable[bytes]) -> Iterator[IndexLine]:
    for line in lines:
        try:
            yield form.parse(line)
        except ValueError:  # storing a payload again is the safe side
            continue
