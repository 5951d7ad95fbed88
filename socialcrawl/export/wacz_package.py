"""Zips a folder of WARCs as a WACZ, laid out for the way ReplayWeb.page reads one."""

import gzip
import hashlib
import json
import re
import shutil
import sqlite3
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import IO, Any

import msgspec

from socialcrawl import __version__
from socialcrawl.collection.folder import Collection
from socialcrawl.export.wacz_search import SearchablePage, search_url, write_search
from socialcrawl.schema.exchange import CHUNK
from socialcrawl.util import times, urls
from socialcrawl.util.batches import batched
from socialcrawl.util.files import sha256_of
from socialcrawl.warc.cdx import index_files, read_index

# ReplayWeb.page stores every line of index.idx before its first page, and every line of each block that it needs.
BLOCK_LINES = 500
SEARCHED_BYTES = 1 << 20  # it searches this much of extraPages.jsonl, counted as it lies in the ZIP
_BLOCKS, _BLOCK_LIST = "indexes/index.cdx.gz", "indexes/index.idx"
_PAGES, _EXTRA_PAGES = "pages/pages.jsonl", "pages/extraPages.jsonl"
_STATEMENT = "extra/statement.json"
_LEVEL = 9
_PIECE = 1 << 14  # ReplayWeb.page inflates this much at a time, and drops a piece that is cut short
_WWW = re.compile(r"^(https?://)www\d*\.")


def write_package(
    package: Collection,
    entry_points: Mapping[str, str],
    pages: Iterable[SearchablePage],
    statement: Callable[[int], Mapping[str, Any]],
    out: IO[bytes],
) -> None:
    """`entry_points` gives titles by URL. `pages` are for the search, and come with the most wanted first.

    A URL that the package lacks is left out, and one that comes twice is listed once. `statement` is called once the
    pages are read, with the number of them that lie beyond ReplayWeb.page's search. If any do, the package gets a
    search page of its own.
    """
    root = package.root
    for folder in ("pages", "extra"):
        (root / folder).mkdir()
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE lines (url, time, line)")
        _load_index(db, indexes := index_files(package.indexes))
        db.execute("CREATE INDEX by_url ON lines (url, time)")
        listed = _write_pages(db, root / _EXTRA_PAGES, {"id": "extra-pages", "title": "Text", "hasText": True}, pages)
        searched = _searched_pages(root / _EXTRA_PAGES)
        starts = [(url, title, "") for url, title in entry_points.items()]
        if searched < listed:
            write_search(package, _read_pages(root / _EXTRA_PAGES))
            _load_index(db, set(index_files(package.indexes)) - set(indexes))
            title = f"Search all {listed:,} posts and linked pages. The search box above covers only {searched:,}"
            starts.insert(0, (search_url(package), title, ""))
        _write_pages(db, root / _PAGES, {"id": "pages", "title": "Entry points"}, starts)
        _write_index(db, root)
    (root / _STATEMENT).write_text(json.dumps(statement(listed - searched), indent=2))
    warcs = [f"archive/{path.name}" for path in sorted(package.archive.iterdir())]
    _zip(package, [*warcs, _BLOCKS, _BLOCK_LIST, _PAGES, _EXTRA_PAGES, _STATEMENT], out)


def replay_key(url: str) -> str:
    """The key by which ReplayWeb.page picks a block: warcio.js's getSurt.

    Unlike pywb's it keeps a final slash, escapes and session ids. A line under pywb's key can lie in another block.
    """
    clean = urls.clean(_WWW.sub(r"\1", url).lower())
    if clean is None:
        return url.replace(" ", "%20")
    host = urls.host(clean)
    rest = clean.partition("#")[0].split("//", 1)[1].removeprefix(host)
    port, _, rest = rest.partition("/")
    path, _, query = rest.partition("?")
    return f"{','.join(host.split('.')[::-1])}{port})/{path}{query and '?'}{'&'.join(sorted(query.split('&')))}"


def _load_index(db: sqlite3.Connection, indexes: Iterable[Path]) -> None:
    """SQLite sorts on disk, so the size of the index does not matter."""
    rows = (
        (capture.url, capture.time, replay_key(capture.lookup_url).encode() + line[line.index(b" ") :])
        for path in indexes
        for _, line, capture in read_index(path)
    )
    db.executemany("INSERT INTO lines VALUES (?, ?, ?)", rows)


def _write_index(db: sqlite3.Connection, root: Path) -> None:
    """Blocks of lines, each a gzip member, and a list of the key that each starts with."""
    with (root / _BLOCKS).open("wb") as blocks, (root / _BLOCK_LIST).open("wb") as listing:
        listing.write(b"!meta 0 " + _line({"format": "cdxj-gzip-1.0", "filename": Path(_BLOCKS).name}))
        for lines in batched((row[0] for row in db.execute("SELECT line FROM lines ORDER BY line")), BLOCK_LINES):
            block = gzip.compress(b"".join(lines), 6, mtime=0)
            place = {"offset": blocks.tell(), "length": len(block), "digest": _digest(block)}
            listing.write(b" ".join([*lines[0].split(b" ", 2)[:2], _line(place)]))
            blocks.write(block)


def _write_pages(db: sqlite3.Connection, path: Path, header: dict[str, Any], pages: Iterable[SearchablePage]) -> int:
    """Each page points to its latest capture. Gives their number."""
    db.execute("DROP TABLE IF EXISTS listed")
    db.execute("CREATE TABLE listed (url PRIMARY KEY) WITHOUT ROWID")
    count = 0
    with path.open("wb") as out:
        out.write(_line({"format": "json-pages-1.0"} | header))
        for url, title, text in pages:
            (latest,) = db.execute("SELECT max(time) FROM lines WHERE url = ?", [url]).fetchone()
            if latest and db.execute("INSERT OR IGNORE INTO listed VALUES (?)", [url]).rowcount:
                page = {"url": url, "ts": times.from_digits(latest), "title": title, "text": text}
                out.write(_line({name: value for name, value in page.items() if value}))
                count += 1
    return count


def _read_pages(path: Path) -> Iterator[SearchablePage]:
    with path.open("rb") as lines:
        for page in map(msgspec.json.decode, islice(lines, 1, None)):
            yield page["url"], page.get("title", ""), page.get("text", "")


def _searched_pages(path: Path) -> int:
    """How many pages are whole in the first SEARCHED_BYTES, once the file is deflated as the ZIP has it."""
    deflate, inflate = zlib.compressobj(_LEVEL, wbits=-15), zlib.decompressobj(-15)
    room, size = SEARCHED_BYTES, 0
    with path.open("rb") as file:
        while room and not inflate.eof:
            chunk = file.read(CHUNK)
            packed = (deflate.compress(chunk) if chunk else deflate.flush())[:room]
            room, size = room - len(packed), size + len(inflate.decompress(packed))
        file.seek(0)
        pieces = size // _PIECE + inflate.eof
        return sum(file.read(_PIECE).count(b"\n") for _ in range(pieces)) - 1


def _zip(package: Collection, members: list[str], out: IO[bytes]) -> None:
    resources = [
        {
            "name": name.rpartition("/")[2].lower().replace("~", "-"),
            "path": name,
            "hash": f"sha256:{sha256_of(package.root / name)}",
            "bytes": (package.root / name).stat().st_size,
        }
        for name in members
    ]
    about = {
        "profile": "data-package",
        "wacz_version": "1.1.1",
        "title": package.name,
        "created": times.iso(time.time()),
    }
    manifest = json.dumps(about | {"software": f"socialcrawl {__version__}", "resources": resources}, indent=2).encode()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=_LEVEL) as archive:
        for name in members:
            path = package.root / name
            if path.suffix != ".gz":
                archive.write(path, name)
                continue
            # It is read by offset, so it is stored as it is.
            with path.open("rb") as source, archive.open(zipfile.ZipInfo.from_file(path, name), "w") as member:
                shutil.copyfileobj(source, member, CHUNK)
        archive.writestr("datapackage.json", manifest)
        archive.writestr("datapackage-digest.json", _line({"path": "datapackage.json", "hash": _digest(manifest)}))


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"
