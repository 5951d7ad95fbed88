"""A hostile web. What a browser would accept is archived; the rest costs one URL."""

import socket
import struct
import time
import zlib
from contextlib import suppress

import brotli
import pytest
from harness import hits
from rawserver import raw_server, response

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
BODY = b"<img src=/found>"


def endless(connection):
    connection.sendall(HEAD + b"\r\n")
    while True:
        connection.sendall(b"x" * 65536)


def dripping(connection):
    connection.sendall(HEAD + b"\r\n")
    while True:
        connection.sendall(b"x")
        time.sleep(0.05)


def reset(connection):
    connection.sendall(HEAD + b"\r\n" + BODY)
    time.sleep(0.05)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def bomb():
    packer = zlib.compressobj(wbits=31)
    return packer.compress(BODY) + b"".join(packer.compress(bytes(1 << 20)) for _ in range(200)) + packer.flush()


ENTITIES = b"".join(b'<!ENTITY a%d "%s">' % (n + 1, b"&a%d;" % n * 10) for n in range(12))
XML = b'<!DOCTYPE rss [<!ENTITY a0 "x"><!ENTITY f SYSTEM "file:///etc/passwd">%s]>' % ENTITIES
ACCEPTED = {
    "bare line feeds": b"HTTP/1.0 200\nContent-Type:text/html\n\n" + BODY,
    "odd header lines": HEAD + b"no colon\r\n folded\r\nBad Name: \x00\xff\r\n: empty\r\n\r\n" + BODY,
    "doubled length": HEAD + b"Content-Length: 16\r\nContent-Length: 16\r\n\r\n" + BODY,
    "length that is no number": HEAD + b"Content-Length: -1\xb2\r\n\r\n" + BODY,
    "length and chunks": HEAD
    + b"Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n10;x=y\r\n"
    + BODY
    + b"\r\n0\r\nA: b\r\n\r\n",
    "surplus bytes": HEAD + b"Content-Length: 16\r\n\r\n" + BODY + b"HTTP/1.1 500 No\r\n\r\n",
    "interim replies": b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + HEAD + b"\r\n" + BODY,
    "large header": HEAD + b"X: " + b"y" * 200_000 + b"\r\n\r\n" + BODY,
    "deep markup": response(b"<div>" * 200_000 + BODY),
    "other schemes": response(b'<img src="file:///etc/passwd"><img src="javascript:x()"><img src="ftp://a/">' + BODY),
    "bomb": lambda connection: connection.sendall(
        response(bomb(), headers="Content-Type: text/html\r\nContent-Encoding: gzip\r\n")
    ),
    "brotli unasked": lambda connection: connection.sendall(
        response(brotli.compress(BODY), headers="Content-Type: text/html\r\nContent-Encoding: br\r\n")
    ),
    "xml entities": response(
        XML + b"<rss><item><link>/found</link></item><item><link>/&f;&a12;</link></item></rss>", headers=""
    ),
}
# The status in crawl.log, and WARC-Truncated.
REFUSED = {
    "endless": (endless, "200", "length"),
    "dripping": (dripping, "200", "time"),
    "reset": (reset, "200", "disconnect"),
    "short body": (HEAD + b"Content-Length: 99\r\n\r\nshort", "200", "disconnect"),
    "broken chunk": (HEAD + b"Transfer-Encoding: chunked\r\n\r\n2\r\nok\r\nzz\r\n", "200", "disconnect"),
    "silent": (lambda connection: time.sleep(3), "-4", None),
    "empty": (b"", "-404", None),
    "not HTTP": (b"SSH-2.0\r\n\r\n", "-3", None),
    "huge header": (HEAD + b"X: " + b"y" * 2_000_000, "-3", None),
}
LIMITS = {
    "network__max_bytes": 3_000_000,
    "network__max_seconds": 0.6,
    "network__tries": 1,
    "politeness__robots": "ignore",
}


def crawl_raw(user, replies, seeds="site.example/bad\nsite.example/good", expect=0, **settings):
    with raw_server(replies | {"/good": response(b"good")}) as (port, requests):
        user.connect_to = [f"::127.0.0.1:{port}"]
        user.crawl(seeds, expect=expect, **LIMITS | settings)
    assert user.logged("http://site.example/good")[1] == "200"
    user.run("verify", user.collection)
    user.check_warcs()
    return [request.split()[1].decode() for request in requests]


@pytest.mark.parametrize("case", ACCEPTED)
def test_what_a_browser_accepts_is_archived_and_followed(user, case):
    unread = case == "bomb"  # only its start is read for links
    paths = crawl_raw(user, {"/bad": ACCEPTED[case], "/": response(b"")}, expect=3 * unread, network__max_seconds=20)
    assert set(paths) - {"/"} == {"/bad", "/good", "/found"}
    assert not [record for record in user.records("response") if "WARC-Truncated" in record.headers]


@pytest.mark.parametrize("case", REFUSED)
def test_the_rest_costs_one_url_and_says_what_happened(user, case):
    reply, status, truncated = REFUSED[case]
    crawl_raw(user, {"/bad": reply}, expect=3)
    assert user.logged("http://site.example/bad")[1] == status
    assert [r.headers["WARC-Truncated"] for r in user.records("response") if r.url.endswith("bad")] == [
        truncated
    ] * bool(truncated)
    assert [gap["subject"] for gap in user.gaps()] == ["http://site.example/bad"]


def test_broken_tls(user):
    crawl_raw(user, {}, "https://site.example/bad\nsite.example/good", expect=3)
    assert user.logged("https://site.example/bad")[1] == "-2"


class Anything(dict):
    def __init__(self, answer):
        self.answer = answer

    def __or__(self, more):
        self.update(more)
        return self

    def get(self, path, default):
        return super().get(path) or self.answer(path)


TRAPS = {
    "endless redirects": (lambda path: response(b"", "302 Found", f"Location: {path}x\r\n"), 22, 3),
    "repeating path": (lambda path: response(b"<a href=a/b/>"), 6, 0),
    "frames in frames": (lambda path: response(f"<iframe src={path}x>".encode()), 8, 0),
    "hashbang frames": (lambda path: response(f"<iframe src={path[:40]}{len(path)}#!x>".encode()), 80, 0),
    "calendar": (
        lambda path: response(f"<a href=/{len(path) + int(path[1:] if path[1:].isdigit() else 0)}>".encode()),
        33,
        0,
    ),
}


@pytest.mark.parametrize("case", TRAPS)
def test_traps_end(user, case):
    answer, most, status = TRAPS[case]
    assert 3 < len(crawl_raw(user, Anything(answer), expect=status, web__hops=30)) <= most


def test_100000_links_on_a_page_keep_the_embeds_and_never_starve_the_api(user, world, sandbox):
    world.page("http://site.example/", "".join(f"<a href=/{n}>" for n in range(100_000)) + "<img src=/last>")
    anna, sandbox.x.page_size = world.person("x", "anna"), 5
    for number in range(50):
        world.post(anna, ago=100 + number)
    settings = {"politeness__min_delay": 0.05, "politeness__max_delay": 0.05, "limits__urls_per_host": 40}
    user.crawl("site.example\n@anna", web__hops=1, expect=3, **settings)
    assert "dol:94001" in user.logged("http://site.example/")[11] and "http://site.example/last" in user.captured()
    assert len(user.posts()) == 50 and hits(sandbox, "api.x")[-1].time < hits(sandbox, "site.example")[-1].time


def test_slow_hosts_that_fill_every_connection_do_not_hold_up_the_api(user, world, sandbox):
    world.post(world.person("x", "anna"), "quick")
    with raw_server({"/": dripping}) as (port, _):
        user.connect_to.insert(0, f":80:127.0.0.1:{port}")
        user.crawl("a.example\nb.example\n@anna", expect=3, **LIMITS | {"network__connections": 1})
    assert ["api.x.com" in columns[3] for columns in user.log()][:2] == [True, True]


def test_a_truncated_capture_is_never_an_original(user):
    whole = response(b"same")
    crawl_raw(
        user,
        {"/bad": whole.replace(b"Length: 4", b"Length: 9"), "/whole": whole},
        "site.example/bad\nsite.example/whole\nsite.example/good",
        3,
        warc__dedupe_across_urls=True,
    )
    assert not user.records("revisit")


@pytest.mark.slow
def test_a_2_gb_video_streams_to_the_warc_in_under_300_mb(user):
    import os
    import random
    from pathlib import Path

    def video(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\nContent-Length: %d\r\n\r\n" % (2 << 30))
        piece = random.Random(1).randbytes(1 << 20)
        for _ in range(2048):
            connection.sendall(piece)

    with raw_server({"/": video}) as (port, _):
        user.connect_to = [f"::127.0.0.1:{port}"]
        run, peak = user.start(*user.arguments("site.example")), 0
        while run.status is None:
            with suppress(OSError, IndexError):
                peak = int(Path(f"/proc/{run.process.pid}/status").read_text().split("VmHWM:")[1].split()[0])
            time.sleep(0.05)
    print(f"peak {peak >> 10} MB")
    assert run.status == 0 and 0 < peak < 300_000 and user.logged("http://site.example/")[2] == str(2 << 30)
    user.run("verify", user.collection)
    [os.unlink(path) for path in user.warcs()]


@pytest.mark.slow
@pytest.mark.parametrize(("case", "note"), [("endless", "lenTrunc"), ("dripping", "timeTrunc")])
def test_a_body_that_we_cut_is_logged_in_heritrixs_words(user, case, note):
    crawl_raw(user, {"/bad": REFUSED[case][0]}, expect=3)
    assert note in user.logged("http://site.example/bad")[11].split(",")
