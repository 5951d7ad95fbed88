"""A pywb collection with captures and rules of its own, and what it serves."""

import gzip
import json
import re
import subprocess
import zlib
from contextlib import suppress
from io import BytesIO

from harness import get, pywb, tool
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

THEN = "20150101000000"
PHOTO = "https://pbs.twimg.com/private.svg"


def picture(world, url, content):
    return world.page(url, f"<svg>{content}</svg>", "image/svg+xml")


class Library:
    def __init__(self, folder, urls=(), rules=""):
        """It has a capture from 2015 of each of `urls`."""
        self.home, self.root = folder / "library", folder / "library/collections/c"
        for name in ("archive", "indexes", "acl"):
            (self.root / name).mkdir(parents=True)
        with (self.root / "archive/theirs.warc.gz").open("wb") as out:
            writer = WARCWriter(out)
            for url in (*urls, "https://other.example/"):
                http = StatusAndHeaders("200 OK", [("Content-Type", "text/plain")], protocol="HTTP/1.1")
                date = {"WARC-Date": "2015-01-01T00:00:00Z"}
                body = f"theirs {url}".encode()
                writer.write_record(
                    writer.create_warc_record(url, "response", BytesIO(body), len(body), "", date, http_headers=http)
                )
        (self.root / "acl/access-rules.aclj").write_text(rules)
        self.reindex()

    def reindex(self):
        subprocess.run([tool("wb-manager", "pywb"), "reindex", "c"], cwd=self.home, check=True, capture_output=True)


def indexed(collection):
    """Each capture's time and URL."""
    lines = (line.split(" ", 2) for path in collection.glob("indexes/*.cdxj") for line in path.read_text().splitlines())
    return sorted({(time, json.loads(fields)["url"]) for _, time, fields in lines})


def served(collection, captures=()):
    """What pywb answers for all that is indexed, and for these too."""
    with pywb(collection) as replay:
        asked = {*indexed(collection), *captures}
        return {(time, url): get(f"{replay[:-4]}{time}id_/{url}", follow=False)[:2] for time, url in asked}


def text_of(answers):
    return b"\n".join(url.encode() + body for (_, url), (status, body) in answers.items() if status == 200)


def unpacked(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return b"".join(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files)


def files_with(pattern, *folders):
    """Each that has it in its name or its bytes, packed or not, with what stands around the first find."""
    found = []
    for path in (path for folder in folders for path in sorted(folder.rglob("*")) if path.is_file()):
        data = path.read_bytes()
        data += path.name.encode() + _inner(data)
        if hit := re.search(pattern, data):
            found.append((path.name, data[max(0, hit.start() - 150) : hit.end() + 60]))
    return found


def _inner(data):
    """All the gzip members and zlib streams in it, and those in them."""
    parts, end = [], 0
    for start in (hit.start() for hit in re.finditer(rb"\x1f\x8b\x08|\x78[\x01\x5e\x9c\xda]", data)):
        if start >= end:
            with suppress(zlib.error):
                unpacker = zlib.decompressobj(47)
                part = unpacker.decompress(memoryview(data)[start:])
                parts += [part, _inner(part)]
                end = len(data) - len(unpacker.unused_data) if unpacker.eof else end
    return b"\n".join(parts)
