"""A BagIt bag (RFC 8493): the complete preservation copy, or an access copy of a selection."""

import hashlib
import json
import shutil
import tempfile
import time
from pathlib import Path
from xml.sax.saxutils import escape

from socialcrawl import __version__
from socialcrawl.collection.custody import bring_back
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.orders import ERASURE_DUE, erasures_due
from socialcrawl.export.captures import check_indexes, indexed, without_originals
from socialcrawl.export.rows import Jsonl
from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.export.source import ExportSource
from socialcrawl.export.wacz import refuse_without_originals, write_wacz
from socialcrawl.schema.exchange import CHUNK
from socialcrawl.schema.tables import HARVESTS
from socialcrawl.util import times
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import sha256_of
from socialcrawl.warc.record_check import RecordCheck, recorded_checksums

_SERIES = ("api", "web", "views", "metadata", "copies")


def write_bag(selector: Selector, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".bag-") as draft:
        bag = Path(draft) / "bag"
        (bag / "data").mkdir(parents=True)
        fill = _fill_with_selection if selector.selection.is_partial else _fill_with_everything
        _write_tags(selector, bag, fill(selector, bag / "data"))
        bag.rename(path)


def _fill_with_selection(selector: Selector, data: Path) -> dict[Path, str]:
    """An API reply cannot be cut to some of its posts, so they go in as rows and as views."""
    package, rows = data / f"{selector.opened.collection.name}.wacz", data / "posts.jsonl"
    with package.open("wb") as out:
        write_wacz(selector, out)
    with rows.open("wb") as out:  # with a selector of its own, since each pass over the posts counts them
        Jsonl().write(ExportSource(selector.opened, selector.selection), out)
    return {path: sha256_of(path) for path in (package, rows)}


def _fill_with_everything(selector: Selector, data: Path) -> dict[Path, str]:
    collection = selector.opened.collection
    with collection.held_still("export"):
        if any(collection.archive.glob("*.open")):
            raise SocialcrawlError("a harvest was cut off; run the crawl again first, so that its WARCs are closed")
        if away := collection.warcs.away():
            raise SocialcrawlError(bring_back(away))
        if erasures_due(collection):
            raise SocialcrawlError(f"{ERASURE_DUE}. Until then a complete bag would hold its subject")
        if flaws := RecordCheck(collection.root).flaws():
            raise SocialcrawlError(flaws[0].text)
        check_indexes(selector, _SERIES)
        lacking = without_originals(lambda: indexed(selector, _SERIES))
        refuse_without_originals(selector, list(lacking.values()))
        return _copy(collection, data)


def _copy(collection: Collection, data: Path) -> dict[Path, str]:
    """Gives each copy's checksum."""
    expected, copies = recorded_checksums(collection.root), {}
    folders = (
        collection.root / name for name in ("archive", "indexes", "harvests", "records", "withheld", "set-aside", "acl")
    )
    files = [
        collection.settings_file,
        *filter(Path.exists, [collection.own_seeds]),
        *(path for folder in folders for path in sorted(folder.rglob("[!.]*")) if path.is_file()),
    ]
    places = {source: source.relative_to(collection.root) for source in files}
    places |= {source: Path("archive", source.name) for source in collection.warcs.at_hand()}
    for source, place in places.items():
        copy = data / place
        copy.parent.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with source.open("rb") as file, copy.open("wb") as out:
            while chunk := file.read(CHUNK):
                digest.update(chunk)
                out.write(chunk)
        shutil.copystat(source, copy)
        copies[copy] = digest.hexdigest()
        if expected.pop(source.name, "") not in ("", copies[copy]):
            raise SocialcrawlError(f"{source}: its SHA-256 is not the one recorded when it was closed")
    if expected:
        raise SocialcrawlError(f"{min(expected)}: the records list it, but it is not there")
    return copies


def _write_tags(selector: Selector, bag: Path, files: dict[Path, str]) -> None:
    collection, size = selector.opened.collection, sum(path.stat().st_size for path in files)
    selector.counts["files"] = len(files)
    statement = selector.statement("bag")
    info = {
        "Bagging-Date": times.iso(time.time())[:10],
        "Bag-Software-Agent": f"socialcrawl {__version__}",
        "External-Identifier": collection.name,
        "External-Description": statement["note"],
        "Payload-Oxum": f"{size}.{len(files)}",
    }
    tags = {
        "bagit.txt": "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n",
        "bag-info.txt": "".join(f"{key}: {value}\n" for key, value in info.items()),
        "manifest-sha256.txt": "".join(f"{digest}  {path.relative_to(bag)}\n" for path, digest in files.items()),
        "dublin-core.xml": _dublin_core(selector, statement["note"]),
        "statement.json": json.dumps(statement, indent=2),
    }
    tags["tagmanifest-sha256.txt"] = "".join(
        f"{hashlib.sha256(text.encode()).hexdigest()}  {name}\n" for name, text in tags.items()
    )
    for name, text in tags.items():
        (bag / name).write_bytes(text.encode())


def _dublin_core(selector: Selector, note: str) -> str:
    opened = selector.opened
    settings, name = opened.plugins.settings, opened.collection.name
    dates = sorted(times.iso(harvest.started)[:10] for harvest in opened.store.scan(HARVESTS))
    terms = [
        ("title", name),
        ("identifier", name),
        ("creator", settings.warc.operator or settings.contact),
        ("description", f"Social media and linked pages, harvested with socialcrawl. {note}"),
        ("date", f"{dates[0]}/{dates[-1]}" if dates else ""),
        ("type", "Collection"),
        ("format", "application/warc"),
        *(("language", code) for code in settings.scope.lang),
        *(("coverage", code) for code in settings.scope.country),
    ]
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<oai_dc:dc xmlns:oai_dc="http://www.openarchives.org/OAI/2.0/oai_dc/"'
        ' xmlns:dc="http://purl.org/dc/elements/1.1/">\n'
        + "".join(f"  <dc:{term}>{escape(value)}</dc:{term}>\n" for term, value in terms)
        + "</oai_dc:dc>\n"
    )


class Bag(CatalogExporter):
    name = "bag"
    writes_folder = True
    writer = write_bag
