"""Asks another collection's index, in files or on a CDX server, whether it holds a payload."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from socialcrawl.util import urls
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.files import lines_starting
from socialcrawl.util.logins import is_server, without_login
from socialcrawl.warc.cdx import CDX11, IndexFormat, IndexLine, bare, index_files
from socialcrawl.warc.cdx_server import ask_server


class ExternalIndex:
    def __init__(self, sources: Iterable[str]) -> None:
        self.servers = [without_login(source) for source in sources if is_server(source)]
        self._files: list[tuple[Path, IndexFormat]] = []
        for path in (Path(source) for source in sources if not is_server(source)):
            found = [path] if path.is_file() else index_files(path / "indexes") or index_files(path)
            if not found:
                raise InputError(f"{path}: no .cdx or .cdxj index is there")
            self._files += [(file, IndexFormat.of(file)) for file in found]
        self.original = lru_cache(10_000)(self._original)

    def _original(self, url: str, digest: str, exactly: bool = False) -> IndexLine | None:
        """An earlier capture with this payload, of this URL or, unless `exactly`, of another with the same key."""
        same = (found for found in self._captures(url) if bare(found.digest) == bare(digest))
        return next((found for found in same if not found.is_revisit and (found.url == url or not exactly)), None)

    def _captures(self, url: str) -> Iterator[IndexLine]:
        """A bad line is passed over: storing a payload again is the safe side."""
        key = urls.index_key(url)
        for path, form in self._files:
            with path.open("rb") as file:
                yield from form.readable(lines_starting(file, f"{form.key(url, key)} ".encode()))
        for server in self.servers:
            answer = ask_server(f"{server}{'&' if '?' in server else '?'}url={quote(url, safe='')}")
            lines = [] if answer.status == 404 else answer.body.splitlines()
            try:
                yield from _format_of(lines[-1]).readable(lines) if lines else ()
            except ValueError as error:
                raise SocialcrawlError(f"{server} does not answer as a CDX server: {error}") from None


def _format_of(line: bytes) -> IndexFormat:
    """OutbackCDX may add three columns to the usual eleven."""
    return IndexFormat(CDX11) if len(line.split()) == 14 and b" {" not in line else IndexFormat.guess(b"", line)
