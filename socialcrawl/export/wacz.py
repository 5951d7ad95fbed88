"""WACZ: an access copy. Its views are made anew, so that they show the selected posts and no others."""

import hashlib
import json
import shutil
import tempfile
import time
import zipfile
from pathlib import Path
from typing import IO

from socialcrawl import __version__
from socialcrawl.collection.folder import Collection
from socialcrawl.export.captures import Reach, check_indexes, indexed, without_originals
from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.export.wacz_views import write_views
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import CHUNK
from socialcrawl.util import times
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import sha256_of
from socialcrawl.warc import index, records
from socialcrawl.warc.cdx import IndexFormat, IndexLine, bare, read_index
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.reader import check_record


def write_wacz(selector: Selector, out: IO[bytes]) -> None:
    opened = selector.opened
    check_indexes(selector, ("web",))
    with tempfile.TemporaryDirectory() as folder:
        package = Collection(Path(folder) / opened.collection.name)
        package.create()
        reach = Reach(selector)
        reach.add_seeds()
        names = write_views(selector, reach, package)
        names.append(_copy_captures(selector, reach, package))
        index.compact(package.indexes, names)
        _zip(selector, package, reach.seeds, out)


def _copy_captures(selector: Selector, reach: Reach, package: Collection) -> str:
    """Copy the response records as they are, each revisit with its original. Gives the new file's name."""
    archive = selector.opened.collection.archive
    # Pages that the selected posts link to may have been captured by an earlier harvest.
    chosen = [capture for capture in indexed(selector, ("web",), every_harvest=True) if capture.url in reach.urls]
    lacking = without_originals(lambda: chosen)
    withdrawn = selector.opened.withdrawals.urls
    for found in indexed(selector, ("web",), every_harvest=True) if lacking else ():
        if not found.is_revisit and found.url not in withdrawn and bare(found.digest) in lacking:
            del lacking[bare(found.digest)]
            chosen.append(found)
    refuse_without_originals(selector, list(lacking.values()))
    if lacking:
        whole = [capture for capture in chosen if bare(capture.digest) not in lacking]
        selector.counts["revisits of lost captures"], chosen = len(chosen) - len(whole), whole
    name, form, lines = f"{package.name}-web.warc.gz", IndexFormat(), []
    with (package.archive / name).open("wb") as out:
        out.writelines(
            records.warcinfo(name, time.time(), {"software": f"socialcrawl/{__version__}", "isPartOf": package.name})
        )
        for capture in sorted(chosen, key=lambda found: (found.filename, int(found.offset))):
            check_record(archive, Location(capture.filename, int(capture.offset)))
            with (archive / capture.filename).open("rb") as source:
                source.seek(int(capture.offset))
                capture.filename, capture.offset = name, str(out.tell())
                for start in range(0, int(capture.length), CHUNK):
                    out.write(source.read(min(CHUNK, int(capture.length) - start)))
            lines.append(form.line(capture))
    index.publish(package.indexes, name, lines)
    selector.counts["captures"] = len(lines)
    return name


def refuse_without_originals(selector: Selector, revisits: list[IndexLine]) -> None:
    """Unless their loss is on record."""
    losses = Losses(selector.opened.collection.root)
    if revisits := [revisit for revisit in revisits if not losses.explain_revisits_in(revisit.filename)]:
        first = revisits[0]
        raise SocialcrawlError(
            f"{len(revisits):,} revisits have originals that the package cannot hold, such as {first.url}"
            f" ({first.filename} at offset {first.offset}). They are in another collection, or withdrawn."
        )


def _zip(selector: Selector, package: Collection, seeds: list[str], out: IO[bytes]) -> None:
    whole = package.indexes / index.COMPACTED
    starts = {package.front_url: package.name, **{url: url for url in seeds}}
    pages = {capture.url: capture.time for _, _, capture in read_index(whole) if capture.url in starts}
    listing = [{"format": "json-pages-1.0", "id": "pages", "title": "Entry points"}]
    listing += [
        {"id": str(n), "url": url, "ts": times.from_digits(pages[url]), "title": starts[url]}
        for n, url in enumerate(starts)
        if url in pages
    ]
    (package.root / "pages.jsonl").write_text("".join(json.dumps(page) + "\n" for page in listing))
    (package.root / "statement.json").write_text(json.dumps(selector.statement("wacz"), indent=2))
    members = {f"archive/{path.name}": path for path in sorted(package.archive.iterdir())}
    members |= {"indexes/index.cdx": whole, "pages/pages.jsonl": package.root / "pages.jsonl"}
    members["extra/statement.json"] = package.root / "statement.json"
    resources = [
        {
            "name": name.rpartition("/")[2].lower().replace("~", "-"),
            "path": name,
            "hash": f"sha256:{sha256_of(path)}",
            "bytes": path.stat().st_size,
        }
        for name, path in members.items()
    ]
    about = {
        "profile": "data-package",
        "wacz_version": "1.1.1",
        "title": package.name,
        "created": times.iso(time.time()),
    }
    manifest = json.dumps(about | {"software": f"socialcrawl {__version__}", "resources": resources}, indent=2).encode()
    with zipfile.ZipFile(out, "w") as archive:
        for name, path in members.items():
            with path.open("rb") as source, archive.open(zipfile.ZipInfo.from_file(path, name), "w") as member:
                shutil.copyfileobj(source, member, CHUNK)
        archive.writestr("datapackage.json", manifest)
        digest = {"path": "datapackage.json", "hash": f"sha256:{hashlib.sha256(manifest).hexdigest()}"}
        archive.writestr("datapackage-digest.json", json.dumps(digest))


class Wacz(CatalogExporter):
    name = "wacz"
    binary = True
    writer = write_wacz
