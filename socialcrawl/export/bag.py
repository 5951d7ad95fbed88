"""A BagIt bag (RFC 8493): the complete preservation copy."""

import hashlib
import json
import shutil
import tempfile
import time
from pathlib import Path
from xml.sax.saxutils import escape

from socialcrawl import __version__
from socialcrawl.export.captures import check_indexes, indexed, without_originals
from socialcrawl.export.selection import COMPLETE, CatalogExporter, Selector
from socialcrawl.export.wacz import refuse_without_originals
from socialcrawl.schema.exchange import CHUNK
from socialcrawl.schema.tables import HARVESTS
from socialcrawl.util import times
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.warc.record_check import RecordCheck, recorded_checksums

_SERIES = ("api", "web", "views", "metadata")


def write_bag(selector: Selector, path: Path) -> None:
    collection, selection = selector.opened.collection, selector.selection
    if selection.narrows_posts or selection.harvests:
        raise InputError("a bag is the complete preservation copy and takes no filters; export WACZ for a part")
    with (
        collection.held_still("export"),
        tempfile.TemporaryDirectory(dir=path.resolve().parent, prefix=".bag-") as draft,
    ):
        if any(collection.archive.glob("*.open")):
            raise SocialcrawlError("a harvest was cut off; run the crawl again first, so that its WARCs are closed")
        if flaws := RecordCheck(collection.root).flaws():
            raise SocialcrawlError(flaws[0].text)
        check_indexes(selector, _SERIES)
        lacking = without_originals(lambda: indexed(selector, _SERIES))
        refuse_without_originals(selector, list(lacking.values()))
        bag = Path(draft) / "bag"
        _fill(selector, bag)
        bag.rename(path)


def _fill(selector: Selector, bag: Path) -> None:
    collection = selector.opened.collection
    expected, manifest, size = recorded_checksums(collection.root), [], 0
    folders = (collection.root / name for name in ("archive", "indexes", "harvests", "records", "acl"))
    files = [
        collection.settings_file,
        *(path for folder in folders for path in sorted(folder.rglob("[!.]*")) if path.is_file()),
    ]
    for source in files:
        name = f"data/{source.relative_to(collection.root)}"
        (bag / name).parent.mkdir(parents=True, exist_ok=True)
        digest = hashlib.sha256()
        with source.open("rb") as file, (bag / name).open("wb") as out:
            while chunk := file.read(CHUNK):
                digest.update(chunk)
                size += out.write(chunk)
        shutil.copystat(source, bag / name)
        if expected.pop(source.name, "") not in ("", digest.hexdigest()):
            raise SocialcrawlError(f"{source}: its SHA-256 is not the one recorded when it was closed")
        manifest.append(f"{digest.hexdigest()}  {name}\n")
    if expected:
        raise SocialcrawlError(f"{min(expected)}: the records list it, but it is not there")
    selector.counts["files"] = len(files)
    info = {
        "Bagging-Date": times.iso(time.time())[:10],
        "Bag-Software-Agent": f"socialcrawl {__version__}",
        "External-Identifier": collection.name,
        "External-Description": COMPLETE,
        "Payload-Oxum": f"{size}.{len(files)}",
    }
    tags = {
        "bagit.txt": "BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n",
        "bag-info.txt": "".join(f"{key}: {value}\n" for key, value in info.items()),
        "manifest-sha256.txt": "".join(manifest),
        "dublin-core.xml": _dublin_core(selector),
        "statement.json": json.dumps(selector.statement("bag"), indent=2),
    }
    tags["tagmanifest-sha256.txt"] = "".join(
        f"{hashlib.sha256(text.encode()).hexdigest()}  {name}\n" for name, text in tags.items()
    )
    for name, text in tags.items():
        (bag / name).write_bytes(text.encode())


def _dublin_core(selector: Selector) -> str:
    opened = selector.opened
    settings, name = opened.plugins.settings, opened.collection.name
    dates = sorted(times.iso(harvest.started)[:10] for harvest in opened.store.scan(HARVESTS))
    terms = [
        ("title", name),
        ("identifier", name),
        ("creator", settings.warc.operator or settings.contact),
        ("description", f"Social media and linked pages, harvested with socialcrawl. {COMPLETE}"),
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
