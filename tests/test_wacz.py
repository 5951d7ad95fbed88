"""The layout of a WACZ. test_replayweb.py opens packages in ReplayWeb.page itself."""

import gzip
import json
import random
import tracemalloc
import zipfile
import zlib

import pytest

from socialcrawl.collection.folder import Collection
from socialcrawl.export import wacz_package, wacz_search
from socialcrawl.export.wacz_package import replay_key, write_package
from socialcrawl.schema.entry import Location
from socialcrawl.warc import index

DATE = "2026-01-01T00:00:00Z"


def record(url, kind="resource", fields="Content-Type: text/html", body=None):
    body = (f"<meta charset=utf-8><p>Captured as {url}" if body is None else body).encode()
    head = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Record-ID: <urn:x:{zlib.crc32(url.encode())}>\r\nWARC-Date: {DATE}\r\n"
        f"WARC-Target-URI: {url}\r\n{fields}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return gzip.compress(head.encode() + body + b"\r\n\r\n")


def folder_of(folder, urls, filler=(), records=None):
    """A page at each of `urls` unless `records` has one, and for each of `filler` an index line only."""
    package, draw, lines = Collection(folder / "made"), random.Random(1), []
    package.create()
    opened = {url: gzip.decompress(made) for url, made in (records or {}).items()}
    kinds = {url: ("warc/revisit", None) for url in opened if b"Type: revisit" in opened[url]}
    kinds |= {url: ("text/html", 301) for url in opened if b"HTTP/1.1 301" in opened[url]}
    with (package.archive / "made.warc.gz").open("wb") as out:
        places = [(url, out.tell(), out.write((records or {}).get(url) or record(url))) for url in urls]
    for url, offset, length in (*places, *((url, 0, 1) for url in filler)):
        digest, place = f"sha1:{draw.getrandbits(128):032X}", Location("made.warc.gz", offset)
        mime, status = kinds.get(url, ("text/html", None))
        lines.append(index.index_line(url, DATE, mime, status, digest, place, length).encode())
    index.publish(package.indexes, "made.warc.gz", lines)
    return package


def zipped(package, pages=(), starts=None):
    path = package.root.with_suffix(".wacz")
    with path.open("wb") as out:
        write_package(package, starts or {}, pages, lambda unsearched: {"unsearched": unsearched}, out)
    return path


def listed(path, name):
    with zipfile.ZipFile(path) as package:
        return [json.loads(line) for line in package.read(name).splitlines()[1:]]


def unsearched(path):
    with zipfile.ZipFile(path) as package:
        return json.loads(package.read("extra/statement.json"))["unsearched"]


def noise(urls):
    """Pages that are found by `ord<number>`, with text that hardly compresses."""
    draw = random.Random(1)
    return ((url, "", f"ord{n} {draw.randbytes(200).hex()}") for n, url in enumerate(urls))


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www2.Avis.dk/A/?b=2&a=1", "dk,avis)/a/?a=1&b=2"),
        ("http://avis.dk:8080/%C3%A5/%7Ea?", "dk,avis:8080)/%c3%a5/%7ea"),
        ("https://avis.dk:443", "dk,avis)/"),
        ("urn:Text:a b", "urn:Text:a%20b"),
        ("http://[", "http://["),
    ],
)
def test_keys_are_those_of_replayweb(url, key):
    assert replay_key(url) == key


def test_each_block_of_the_index_can_be_read_alone(tmp_path):
    urls = [f"https://avis.example/{n}/" for n in range(1200)]
    with zipfile.ZipFile(zipped(folder_of(tmp_path, [], urls))) as package:
        assert package.getinfo("indexes/index.cdx.gz").compress_type == zipfile.ZIP_STORED
        blocks, (meta, *listing) = package.read("indexes/index.cdx.gz"), package.read("indexes/index.idx").splitlines()
    assert meta.startswith(b"!meta 0 {") and len(listing) == 3
    lines = []
    for key, time, place in (line.split(b" ", 2) for line in listing):
        place = json.loads(place)
        block = gzip.decompress(blocks[place["offset"] :][: place["length"]])
        assert block.startswith(b"%s %s {" % (key, time))
        lines += block.decode().splitlines()
    assert [line.split()[0] for line in lines] == sorted(map(replay_key, urls))


def test_pages_are_listed_once_and_only_if_they_are_there(tmp_path):
    url, lacking = "https://avis.example/", "https://avis.example/lacking"
    pages = [(lacking, "No", "no"), (url, "Avisen", "på\ngaden"), (url, "Again", "again")]
    path = zipped(folder_of(tmp_path, [url]), pages, {url: "Start", lacking: "No"})
    assert listed(path, "pages/pages.jsonl") == [{"url": url, "ts": DATE, "title": "Start"}]
    assert listed(path, "pages/extraPages.jsonl") == [{"url": url, "ts": DATE, "title": "Avisen", "text": "på\ngaden"}]
    assert unsearched(path) == 0


@pytest.mark.slow
def test_memory_does_not_grow_with_the_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(wacz_package, "CHUNK", 1 << 16)
    monkeypatch.setattr(wacz_search, "_CHARACTERS_IN_A_BATCH", 80_000)
    urls = [f"https://avis.example/{n}" for n in range(12_000)]
    package = folder_of(tmp_path, [], urls)
    list(map(replay_key, urls))  # fills the bounded cache of parsed URLs
    tracemalloc.start()
    try:
        path = zipped(package, noise(urls))
        assert tracemalloc.get_traced_memory()[1] < 4_000_000  # the text alone is 5 MB
    finally:
        tracemalloc.stop()
    assert 6000 < unsearched(path) < 9000


def test_an_export_lists_the_text_of_its_posts(user, world, tmp_path):
    world.post(world.person("x", "anna"), "Havnen udvides")
    world.post(world.person("x", "bo"), "Broen lukker")
    user.crawl("@anna\n@bo")
    run = user.run("export", user.collection, "--format", "wacz", "--seed", "@anna", "-o", tmp_path / "a.wacz")
    assert "Exported 1 posts" in run.out + run.err
    (page,) = listed(tmp_path / "a.wacz", "pages/extraPages.jsonl")
    assert page["title"].startswith("anna: Havnen udvides (X, 2") and page["text"] == "Havnen udvides"
