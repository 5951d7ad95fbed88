"""Getting through to a server, and reading its robots.txt for the right name."""

import asyncio
import random
import socket
import ssl
import time
from contextlib import ExitStack, closing, suppress

import pytest
import trustme
from harness import free_port
from rawserver import raw_server, response

from socialcrawl.config.settings import Network, Settings
from socialcrawl.fetch.client import Client, Way, tls_context
from socialcrawl.fetch.routes import Router
from socialcrawl.frontier import robots
from socialcrawl.plugin import Call
from socialcrawl.schema.exchange import Body, Exchange, FetchError, Status


def fetch(url, proxy="", timeout=5):
    async def run():
        with closing(Client(Settings(network=Network(allow_private=True, timeout=timeout)))) as client:
            return await client.fetch(Call(url), way=Way(proxy))

    return asyncio.run(run())


@pytest.mark.parametrize("verify", [True, False])
def test_a_server_without_secure_renegotiation_is_accepted(verify):
    authority, ours, theirs = trustme.CA(), tls_context.__wrapped__(verify), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.configure_trust(ours)
    authority.issue_cert("a.example").configure_cert(theirs)
    theirs.maximum_version = ssl.TLSVersion.TLSv1_2
    up, down, edited = ssl.MemoryBIO(), ssl.MemoryBIO(), ssl.MemoryBIO()
    client, server = ours.wrap_bio(edited, up, server_hostname="a.example"), theirs.wrap_bio(up, down, True)
    for side in (client, server):
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    # OpenSSL always sends the extension, so it is cut out of the ServerHello, and the three lengths are mended.
    flight, extension = down.read(), b"\xff\x01\x00\x01\x00"
    hello = bytearray(flight.replace(extension, b"", 1))
    for at in (3, 7, 47 + hello[43]):
        hello[at : at + 2] = (int.from_bytes(hello[at : at + 2]) - len(extension)).to_bytes(2)
    edited.write(hello)
    with pytest.raises(ssl.SSLWantReadError):  # it has sent its key, and waits for the server to finish
        client.do_handshake()


def test_every_address_is_tried_without_waiting_for_the_dead(monkeypatch):
    async def resolve(_, host):
        return [*(f"127.0.0.{number}" for number in range(2, 8)), "127.0.0.1"]

    monkeypatch.setattr(Router, "_resolve", resolve)
    with raw_server({"/": response(b"live")}) as (port, _), ExitStack() as stack:
        for number in range(2, 8):
            server = stack.enter_context(socket.socket())
            server.bind((f"127.0.0.{number}", port))
            if number < 5:  # with its queue full it answers nothing; the others refuse
                server.listen(0)
                stack.enter_context(socket.create_connection(server.getsockname()))
        exchange = fetch(f"http://site.example:{port}/")
        assert (exchange.status, exchange.ip) == (200, "127.0.0.1") and exchange.duration < 4
    assert fetch(f"http://site.example:{port}/").status == Status.CONNECT


@pytest.mark.parametrize(
    ("url", "reply"),
    [
        ("http://localhost/", response(b"", "407 Who")),
        ("http://localhost/", response(b"", "503 No", "X-Squid-Error: ERR_DNS_FAIL 0\r\n")),
        ("http://localhost/", response(b"", "502 No", "Proxy-Status: gate; error=connection_refused\r\n")),
        ("https://localhost/", response(b"", "407 Who")),
        ("https://localhost/", b""),
    ],
)
def test_a_proxys_error_is_not_the_sites_reply(url, reply):
    with raw_server({url: reply, "localhost:443": reply}) as (port, _):
        exchange = fetch(url, f"kb:hunter2@127.0.0.1:{port}")
    assert (exchange.status, exchange.head) == (Status.CONNECT, b"")
    assert exchange.cause.startswith(f"the proxy 127.0.0.1:{port} ")


def test_a_sites_error_passes_through_a_proxy():
    with raw_server({}) as (port, _):
        assert fetch("http://localhost/", f"127.0.0.1:{port}").status == 404


def test_a_proxy_out_of_reach_is_named(monkeypatch):
    async def resolve(_, host):
        raise FetchError(Status.DNS, f"{host} does not resolve")

    assert "the proxy 127.0.0.1" in fetch("http://localhost/", f"127.0.0.1:{free_port()}").cause
    monkeypatch.setattr(Router, "_resolve", resolve)
    exchange = fetch("http://site.example/", "gate.example:3128")
    assert (exchange.status, exchange.cause) == (Status.CONNECT, "the proxy gate.example does not resolve")


def is_ours(name, user_agent):
    text = f"User-agent: *\nAllow: /\n\nUser-agent: {name}\nDisallow: /\nCrawl-delay: 7"
    settings = Settings(network=Network(user_agent=user_agent))
    forbidden = not robots.allows(text, "http://site.example/a", settings)
    assert robots.crawl_delay(text, settings) == 7 * forbidden
    return forbidden


@pytest.mark.parametrize(
    ("user_agent", "token"),
    [
        ("", "socialcrawl"),
        ("KB-Bot/2.0 (+https://social.example/crawl)", "kb-bot"),
        ("Mozilla/5.0 (compatible; archive.org_bot +http://social.example/)", "archive.org_bot"),
        ("Mozilla/5.0 (X11; Linux) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/99 Safari/537.36 Arkiv/1", "arkiv"),
        ("Mozilla/5.0 (X11; Linux x86_64; rv:99.0) Gecko/20100101 Firefox/99.0 crawl@social.example", "socialcrawl"),
    ],
)
def test_only_the_whole_product_token_names_us(user_agent, token):
    assert all(is_ours(name, user_agent) for name in (token, token.upper(), f"{token}/0.1.0", f"{token} # you"))
    others = ("social", "crawl", "mozilla", "compatible", "linux", "bot", "", token[:-1], f"{token}-news")
    assert not any(is_ours(name, user_agent) for name in others)


def test_our_groups_are_combined():
    text = "User-agent: socialcrawl/1\nDisallow: /a\nUser-agent: x\nDisallow: /c\nUser-agent: SocialCrawl\nDisallow: /b"
    assert [robots.allows(text, f"http://a.example/{path}", Settings()) for path in "abc"] == [False, False, True]


def test_any_name_is_ours_only_if_it_starts_with_the_token():
    draw = random.Random(1)
    for _ in range(500):
        name = "".join(draw.choices(["social", "crawl", "socialcrawl", "/", "-", " ", "1", "(", "@"], k=3))
        assert name.strip().startswith("socialcrawl") or not is_ours(name, "")
        assert robots.product_token(name)


def test_a_robots_txt_that_cannot_be_unpacked_is_no_permission():
    exchange = Exchange("http://a.example/robots.txt", time.time(), status=200, body=Body(b"\x1f\x8b broken"))
    exchange.headers["content-encoding"] = "gzip"
    assert robots.read("http://a.example", "1", exchange, 0).status == Status.NO_ROBOTS
