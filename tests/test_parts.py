"""Pure parts: tables of cases, and properties on generated input."""

import contextlib
import socket
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from socialcrawl_extractors.web.css import Css
from socialcrawl_extractors.web.feeds import Feeds
from socialcrawl_extractors.web.html import Html
from socialcrawl_extractors.web.playlists import Playlists

from socialcrawl.config.plugins import Plugins
from socialcrawl.fetch.routes import is_public
from socialcrawl.frontier.robots import Pauses
from socialcrawl.plugin import Reply, Unreadable
from socialcrawl.plugin.scope import Prefixes
from socialcrawl.schema.crawl_log import token
from socialcrawl.schema.marks import Marks
from socialcrawl.util import urls


@pytest.mark.parametrize("through_uvloop", [False, True])
def test_the_suite_fails_on_a_lookup_outside_loopback(loopback_only, through_uvloop):
    import uvloop

    with contextlib.closing(uvloop.new_event_loop()) as loop, pytest.raises(OSError, match="may not reach"):
        # With this flag no name server is asked, even if the guard is broken.
        (loop if through_uvloop else socket).getaddrinfo("host.invalid", 80, flags=socket.AI_NUMERICHOST)
    assert loopback_only.read_text() == "host.invalid\n"
    loopback_only.unlink()


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.0.1",
        "169.254.169.254",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "fe80::1%eth0",
        "fc00::1",
        "fec0::1",
        "ff02::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:7f00:1::",
        "::127.0.0.1",
    ],
)
def test_private_addresses(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", ["130.226.229.1", "2001:878::1", "::ffff:130.226.229.1", "64:ff9b::82e2:e501"])
def test_public_addresses(address):
    assert is_public(address)


@pytest.mark.parametrize(
    ("prefix", "inside", "outside"),
    [
        ("http://(dk,", "https://www.KB.dk/a", "http://dk.example/"),
        ("uk", "http://bl.uk/", "http://bl.ukx/"),
        ("http://kb.dk", "http://a.kb.dk/", "http://kbx.dk/"),
        ("http://kb.dk/", "https://kb.dk/a", "http://a.kb.dk/"),
        ("kb.dk/a/b", "http://kb.dk/a/c", "http://kb.dk/b"),
        ("ølejr.dk", "http://xn--lejr-fra.dk/", "http://olejr.dk/"),
    ],
)
def test_surt_prefixes(prefix, inside, outside):
    prefixes = Prefixes([prefix, "http://(aa,", prefix + "zz/"])
    assert prefixes.match(inside) and not prefixes.match(outside)


@pytest.mark.parametrize(
    ("host", "duration", "pause"),
    [("a.dk", 0.1, 3), ("a.dk", 2, 10), ("a.dk", 60, 30), ("pbs.twimg.com", 2, 0.25), ("at.co", 0, 3)],
)
def test_default_pauses(host, duration, pause):
    assert Pauses(Plugins({})).after(host, duration) == pause


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60))), st.integers(0, 30))
def test_holes_are_exactly_what_is_not_covered(ranges, since):
    marks, found, before = Marks(), [], None
    for low, high in ranges:
        marks.cover(low, high)
    while hole := marks.hole(before, since):
        before = 0 if hole[0] is None else hole[0] + 1
        found += range(before, 70 if hole[1] is None else hole[1])
    assert sorted(found) == [n for n in range(since, 70) if not any(low <= n <= high for low, high in ranges)]


URLISH = st.lists(
    st.one_of(
        st.sampled_from(["http://", "https:", "/", "..", "@", "#!", "#", "?", ":", "[", "]", "%", "a.dk", "\\", "\n"]),
        st.text(max_size=3),
    )
).map("".join)


@given(URLISH)
def test_a_resolved_url_is_safe_to_write_and_stays_the_same(href):
    url = urls.resolve("https://a.dk/b/c?d", href)
    if url is not None:
        assert url.isascii() and url.isprintable() and " " not in url and "@" not in urls.origin(url)
        assert urls.clean(url) == url and urls.host(url) and urls.scope_surt(url).startswith("http://(")
        assert " " not in urls.index_key(url)


@given(st.text())
def test_outside_text_stays_one_log_column(text):
    assert len(token(text).split()) == 1 and token(text).isascii()


MARKUP = st.lists(
    st.one_of(
        st.sampled_from(
            [
                "<a href=",
                '<img srcset="',
                "<style>",
                "url(",
                "\\",
                "'",
                '"',
                ">",
                "<!--",
                "/*",
                "@import ",
                "<base href=",
                "<rss><item><link>",
                "<urlset><url><loc>",
                "</loc>",
                "&#",
                "<![CDATA[",
                "<meta http-equiv=refresh content=",
                "image-set(",
                "<meta charset=utf-16>",
                "\\d800 ",
            ]
        ).map(str.encode),
        st.binary(max_size=4),
    )
).map(b"".join)


@given(MARKUP, st.sampled_from(["text/html", "text/css", "text/xml", "text/html; charset=nonsense", ""]))
def test_web_extractors_survive_any_markup(body, content_type):
    reply = Reply("http://a.dk/", 200, {"content-type": content_type}, body)
    for extractor in (Html(), Css(), Feeds(), Playlists()):
        if extractor.matches(reply):
            with suppress(Unreadable):
                assert all(isinstance(link.url, str) and link.hop in "LERMX" for link in extractor.links(reply))
            assert all(isinstance(part, str) for part in extractor.prose(reply))


@given(st.text(st.characters(categories=["Cs", "Ll", "Po", "So"])))
def test_half_an_emoji_does_not_cost_the_page(text):
    import json

    read = Reply("", 200, {}, json.dumps([text]).encode()).json()[0]
    assert read == text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    with contextlib.suppress(UnicodeEncodeError):
        assert read.encode() == text.encode()
