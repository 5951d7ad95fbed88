"""What is written: WARC, CDXJ, crawl.log and reports."""

import gzip
import hashlib
import io
import json
import random
import re
import subprocess
import sys
from pathlib import Path

from cdxj_indexer.main import CDXJIndexer
from harness import get, pywb
from rawserver import chunked, raw_server

from socialcrawl.sandbox import Resource
from socialcrawl.sandbox.country import SEEDS, Country


def test_the_reply_is_kept_as_it_was_received(user):
    reply = b"HTTP/1.1 200 Fint\r\nSet-Cookie: a=1\r\nx-lower: \xe6\r\nSet-Cookie: b=2\r\nContent-Length: 2\r\n\r\nok"
    with raw_server({"/s?q=a%20b&c": reply}) as (port, requests):
        user.connect_to = [f"::127.0.0.1:{port}"]
        user.crawl("http://site.example/s?q=a%20b&c", politeness__robots="ignore")
    info, response, request, metadata = user.records(series="web")
    assert (response.block, request.block) == (reply, requests[0])
    assert response.headers["WARC-IP-Address"] == "127.0.0.1" and info.headers["WARC-Filename"] == info.file
    assert {r.headers["WARC-Concurrent-To"] for r in (request, metadata)} == {response.headers["WARC-Record-ID"]}
    assert gzip.decompress(user.warcs("web")[0].read_bytes()).count(b"WARC/1.1\r\n") == 4


def test_chunks_go_and_gzip_stays_and_the_digest_ignores_chunk_sizes(user):
    body, headers = gzip.compress(b"<img src=pic>" * 50), "Content-Type: text/html\r\nContent-Encoding: gzip\r\n"
    for size in (7, 30):
        with raw_server({"/a": chunked(body, size, headers)}) as (port, _):
            user.connect_to = [f"::127.0.0.1:{port}"]
            user.crawl("site.example/a")
    first, second = (
        record
        for record in user.records(series="web")
        if record.type in ("response", "revisit") and record.url[-2] == "/"
    )
    assert (first.payload, second.type, second.payload) == (body, "revisit", b"")
    assert b"\nX-Crawler-Transfer-Coding: chunked" in first.head and b"\nTransfer-Encoding" not in first.head
    assert first.head.endswith(b"Content-Length: %d" % len(body))
    assert second.headers["WARC-Refers-To"] == first.headers["WARC-Record-ID"]
    assert "http://site.example/pic" in user.captured()
    user.check_warcs()


def test_files_roll_and_each_opens_with_its_warcinfo(user, world):
    for number in range(20):
        world.resources[f"http://site.example/{number}"] = Resource(random.Random(number).randbytes(3000), "image/png")
    user.crawl("\n".join(world.resources), warc__max_bytes=10_000)
    starts = [record for record in user.records(series="web") if record.offset == 0]
    assert len(starts) >= 6 and all(r.type == "warcinfo" and r.headers["WARC-Filename"] == r.file for r in starts)
    assert len(user.captured()) == 20 and all(path.stat().st_size < 16_000 for path in user.warcs("web"))
    recorded = {file["name"]: file["sha256"] for file in user.summary()["warcs"]}
    assert recorded == {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in user.warcs()}


def test_a_whole_harvest_satisfies_other_tools(user, world):
    Country(world)
    for _ in range(2):
        user.crawl(SEEDS)
    subprocess.run([Path(sys.executable).parent / "warcio", "check", *user.warcs()], check=True)
    theirs = io.StringIO()
    CDXJIndexer(theirs, [str(path) for path in user.warcs()], sort=True).process_all()
    assert (user.collection / "indexes/index.cdxj").read_text() == theirs.getvalue()
    assert [path.name for path in (user.collection / "indexes").iterdir()] == ["index.cdxj"]
    assert "duplicate:digest" in user.logged("https://avisen.example/")[11]

    article = next(
        m.links[0] for m in world.messages if m.links and "artikel" in m.links[0] and m.links[0] in user.captured()
    )
    with pywb(user.collection) as replay:
        status, body, url = get(replay + world.shorten(article))
        assert status == 200 and url.endswith(article) and b"<h1>" in body
        assert b"<h1>" in get(replay + "https://avisen.example/")[1]  # a revisit of the first harvest's


def test_metadata_records_hold_the_trail(user, world):
    page = world.page("https://avis.example/", "<img src=a.png><a href=//away.example/>")
    world.post(world.person("x", "anna"), "klima", links=[page])
    user.crawl("x search klima OR grøn\r")
    block = next(record.block for record in user.records("metadata", "web") if record.url == page).decode()
    for line in (
        f"via: {world.shorten(page)}",
        "hopsFromSeed: ILR",
        "sourceTag: x%20search%20klima%20OR%20gr%C3%B8n",
        "outlink: https://avis.example/a.png E */@src",
        "outlink: https://away.example/ L a/@href",
    ):
        assert line + "\r\n" in block


LINE = re.compile(
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z [ \d-]{5} [ \d-]{10} \S+ [A-Z-]+ \S+ \S+ #\d{3} (\d{17}\+\d+|-) "
    r"(sha1:[A-Z2-7]{32}|-) \S+ \S+"
)


def test_the_pattern_for_log_lines_fits_heritrix(corpus):
    lines = (corpus / "logs/heritrix3-2015-crawl.log").read_text().splitlines()
    assert sum(bool(LINE.fullmatch(line)) for line in lines) > 0.95 * len(lines)


def test_log_and_reports_have_heritrixs_columns(user, world):
    world.page("http://site.example/robots.txt", "User-agent: *\nDisallow: /no", "text/plain")
    world.page("http://site.example/", "<img src=a><img src=b><img src=no>")
    for name in "ab":
        world.page(f"http://site.example/{name}", "12345", "image/x y")
    user.crawl("site.example", warc__dedupe_across_urls=True)
    assert all(LINE.fullmatch(line) for line in (user.harvest / "crawl.log").read_text().splitlines())

    def report(name):
        return (user.harvest / f"reports/{name}-report.txt").read_text().splitlines()

    assert report("hosts")[1:] == ["4 71 site.example 1 0 3 66 1 5 0 0"]
    assert report("mimetype") == [
        "[#urls] [#bytes] [mime-types]",
        "2 10 image/x%20y",
        "1 34 text/html",
        "1 27 text/plain",
    ]
    assert report("responsecode") == ["[#urls] [rescode]", "4 200"]
    assert report("source") == ["[source] [host] [#urls]", "http://site.example/ site.example 4"]
    assert report("seeds") == ["[code] [status] [seed] [redirect]", "200 CRAWLED http://site.example/"]
    assert {"seeds crawled: 1", "URIs processed: 5", "URI disregards: 1", "duplicate-by-hash URIs: 1"} <= {
        *report("crawl")
    }
    assert json.loads((user.harvest / "harvest.json").read_text())["format"] == 1
