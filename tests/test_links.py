"""The links that are found in one reply. Where a test starts Chromium, that says what is right."""

import gzip
import random
import time
import zlib
from contextlib import suppress
from importlib import import_module

import brotli
import pytest
from ada_url import join_url
from harness import browser
from rawserver import raw_server, response
from socialcrawl_extractors.web import guesses
from socialcrawl_extractors.web.css import Css
from socialcrawl_extractors.web.feeds import Feeds
from socialcrawl_extractors.web.html import Html

from socialcrawl.plugin import Reply
from socialcrawl.schema.exchange import Body, Exchange, parse_head
from socialcrawl.util import urls

SITE = "http://site.example"
SCRIPT = "Content-Type: text/javascript\r\n"


def served(body, *headers, status="200 OK"):
    body = body.encode() if isinstance(body, str) else body
    lines = [line.rstrip("\r\n") for line in headers]
    if not any(line.startswith("Content-Type") for line in lines):
        lines.append("Content-Type: text/html; charset=utf-8")
    head, _, _ = response(body, status, "@").partition(b"\r\n\r\n")
    return head.replace(b"@", "".join(f"{line}\r\n" for line in lines).encode("latin-1")) + b"\r\n\r\n" + body


def exchange_of(wire, url=f"{SITE}/dir/page"):
    head, _, body = wire.partition(b"\r\n\r\n")
    status, headers = parse_head(head)
    return Exchange(url, 0, status=status, head=head, headers=headers, body=Body(body))


def links_of(reply):
    found = (link for each in (Css(), Feeds(), Html()) if each.matches(reply) for link in each.links(reply))
    return {(link.hop, url.removeprefix(SITE)) for link in found if (url := urls.resolve(reply.url, link.url))}


def found(body, *headers):
    return " ".join(f"{hop}:{url}" for hop, url in sorted(links_of(exchange_of(served(body, *headers)).reply())))


def in_encoding(label, query):
    page = f"<img src='/å?{query}'>".encode("ascii", "xmlcharrefreplace")
    return served(page, f"Content-Type: text/html; charset={label}")


IMAGE = b"<img src=/found>"
LATIN = "Content-Type: text/html; charset=latin1"
QUERIES = {
    "shift_jis": "表ソ¥‾−①ⅰ髙ｱ〜～é",
    "euc-jp": "表¥−①髙ｱ～é丂",
    "iso-2022-jp": "表a①ｱﾞé",
    "gbk": "中€😀ä",
    "gb18030": "中€😀",
    "big5": "中═十€é",
    "euc-kr": "한똠é",
    "koi8-u": "ўї",
    "windows-1252": "å €α#å",
}
AS_CHROMIUM = {
    **{label: in_encoding(label, query) for label, query in QUERIES.items()},
    "location": served("", "Location: /bl\xe5b\xe6r?\xe5=\xc3\xa5 x", status="302 Found"),
    "folded-location": served("", "Location: /a", " b", status="302 Found"),
    "utf-16": served("<img src='/q?å'>".encode("utf-16"), LATIN),
    "meta-charset": served(b"<meta charset=koi8-r><base href='/\xe5/'><img src='?\xe5'>", "Content-Type: text/html"),
    "styles": served(b"<style>a{background:url(/1?\xe5)}</style><a>.</a><b style='background:url(/2?\xe5)'>.", LATIN),
    "srcdoc": served(b"<base href=/in/><iframe srcdoc='<img src=&quot;a?\xe5&quot;>'></iframe>", LATIN),
    "module": served(b"<script type=module>import '/m?\xe5'</script>", LATIN),
    "import-map": served(
        '<script type=importmap>{"imports": {"lib/": "/v2/"}}</script><script type=module>import "lib/a.js"</script>'
    ),
    "replace": served(b"<script>location.replace('/to?\xe5')</script>", LATIN),
    "meta-refresh": served(b'<meta http-equiv=refresh content="0;url=/it\'s?\xe5">', LATIN),
    "refresh": served("", "Content-Type: text/plain", "Refresh: 0; URL='/to\xe5'"),
    "link": served("<base href=/no/>", 'Link: <a,b>; title="x, <no>"; rel="Preload"; as=image'),
    "two-types": served(IMAGE, "Content-Type: text/plain", "Content-Type: text/html"),
    "kept-charset": served(b"<img src=/\xe5>", "Content-Type: text/html; charset=koi8-r, text/html, */*"),
    "sniffed": served(b"<p>" + IMAGE, "Content-Type: unknown/unknown"),
    "raw-deflate": served(zlib.compress(IMAGE)[2:-4], "Content-Encoding: deflate"),
    "two-codings": served(brotli.compress(gzip.compress(IMAGE)), "Content-Encoding: gzip", "Content-Encoding: br"),
    "no-checksum": served(gzip.compress(IMAGE)[:-8], "Content-Encoding: x-gzip"),
    "charset-as-coding": served(IMAGE, "Content-Encoding: UTF-8"),
}


class Otherwise(dict):
    def get(self, path, default):
        return super().get(path, response(b""))  # at a 404, Chromium would go on to a page of its own


def test_what_chromium_asks_for_is_found_byte_for_byte():
    replies = {f"/{name}": wire for name, wire in AS_CHROMIUM.items()}
    with raw_server(Otherwise(replies)) as (port, requests), browser() as (page, _):
        devtools = page.context.new_cdp_session(page)  # `goto` fails if the page before is still moving on
        for path, wire in replies.items():
            exchange = exchange_of(wire, SITE + path)
            ours = {url for _, url in links_of(exchange.reply())} or {(exchange.redirect or "").removeprefix(SITE)}
            requests.clear()
            asked, deadline = set(), time.time() + 5
            devtools.send("Page.navigate", {"url": f"http://127.0.0.1:{port}{path}"})
            while len(asked) < len(ours) and time.time() < deadline:
                page.wait_for_timeout(10)
                asked = {request.split()[1].decode() for request in requests} - {path, "/favicon.ico"}
            assert ours == asked, path


def refresh(content):
    return f'<meta http-equiv=refresh content="{content}">'


PAGES = {
    refresh("2; url=/a"): "R:/a",
    refresh("600; url=/a"): "X:/a",
    refresh("0"): "",
    refresh("0; url=page#top"): "",
    refresh("url=/a"): "",
    f"<noscript>{refresh('0;/a')}</noscript>": "X:/a",
    f'<iframe srcdoc="{refresh("0;/a").replace(chr(34), "&quot;")}"></iframe>': "X:/a",
    f"<noscript>{refresh('0;/a')}</noscript><script>window.opener = null; location.replace('\\/a')</script>": "R:/a",
    "<script>top.location.href = '/a'</script>": "R:/a",
    "<script>if (small) location = 'm'</script>": "X:/dir/m",
    "<script>function go() { location.assign('/aa') }</script>": "X:/aa",
    "<script>var location = 'Oslo'; shop.location = 'Oslo' // location = 'x'</script>": "",
    "<script type=text/plain>location = '/aa'</script>": "X:/aa",
    "<a onClick=\"window.open('/pop.html')\" href=\"javascript:show('b.jpg')\">": "X:/dir/b.jpg X:/pop.html",
    "<HTML><P ONCLICK='location=&quot;/aa&quot;'>": "X:/aa",
    "<img data-lazy=a.jpg data-lazy-srcset='b.jpg 2x' data-bg='url(c.png)'>": "E:/dir/a.jpg E:/dir/b.jpg X:/dir/c.png",
    '<p data-lazy=true data-zoom=/a.jpg data-url=/share data-v=\'{"a":"\\/b.mp4"}\'>': "X:/a.jpg X:/b.mp4",
    '<script type=application/ld+json>{"@context":"https://schema.org","url":"/aa","logo":"/b.png"}</script>': "X:/b.png",
    "<a href=/next></a><img src=/a.png><script>x = ['/next', '/a.png']</script>": "E:/a.png L:/next",
    '<script type=importmap>{"imports":{"a":"/a.js"},"scopes":{"/":{"a":"/b.js"}}}</script>': "E:/a.js E:/b.js",
}
SCRIPTS = {
    "import a from'./a';export*from\"../b\";import('./c');import 'bare'": "E:/b E:/dir/a E:/dir/c",
    "r = /['\"]/; // import './no'\n s = \"import './no'\"; import './a'; import('./no' + x)": "E:/dir/a",
    "/* it's */ get('/api/items'); i.src = `img/a b.png`; f('/user/' + id)": "X:/api/items X:/dir/img/a%20b.png",
    r'"https:\u002F\u002Fcdn.example\/a?b=1\u0026c"; "<img src=\"/b.gif\">"': "X:/b.gif X:https://cdn.example/a?b=1&c",
    "'www.b.example/a.js', 'http%3A%2F%2Fc.example%2Fa'": "X:http://c.example/a X:http://www.b.example/a.js",
    "'text/html','1.2.3','div.menu','a/b','.png','/','http://www.w3.org/2000/svg',`/a/${b}.js`,{'a/b.js':1}": "",
}


@pytest.mark.parametrize("page", PAGES)
def test_pages(page):
    assert found(page) == PAGES[page]


@pytest.mark.parametrize("script", SCRIPTS)
def test_scripts(script):
    assert found(script, SCRIPT) == SCRIPTS[script]


def test_guesses_in_a_script_are_relative_to_its_page_and_modules_to_itself():
    script = b"import './m.js'; load('/a.png')"
    reply = Reply("http://cdn.example/js/app.js", 200, {}, script, via=f"{SITE}/")
    assert links_of(reply) == {("E", "http://cdn.example/js/m.js"), ("X", "/a.png")}


def test_guesses_are_limited():
    data = "".join(f'"/page{n}", "http://b.example/{n}", "/f{n}.png", ' for n in range(2000))
    most = guesses.MAX_FILES + guesses.MAX_OWN_PAGES + guesses.MAX_OTHER_PAGES
    assert len(found(data, "Content-Type: application/json").split()) == most


def test_a_stylesheet_names_its_own_encoding():
    sheet = b'@charset "koi8-r"; @import "/i?\xe5"; b { background: url(/\xe5?\xe5), url(/\\0000e5 .png) }'
    assert found(sheet, "Content-Type: text/css") == "E:/%C3%A5.png E:/%D0%95?%E5 E:/i?%D0%95"


def test_undeclared_utf_8_is_also_asked_for_as_chromium_reads_it():
    assert found("<img src=/å>", "Content-Type: text/html") == "E:/%C3%A5 X:/%C3%83%C2%A5"


def zstd(data):
    with suppress(ImportError):
        return import_module("compression.zstd").compress(data)
    return import_module("backports.zstd").compress(data)


PACKERS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, 0, 1),
    "zstd": zstd,
}


def packed(coding, payload, media_type="text/html", **more):
    return Reply(f"{SITE}/", 200, {"content-encoding": coding, "content-type": media_type}, payload, **more)


@pytest.mark.parametrize("coding", PACKERS)
def test_a_packed_body_is_whole_or_says_why_not(coding):
    draw = random.Random(1)
    for _ in range(30):
        text = draw.randbytes(draw.randrange(100, 40_000)).hex().encode()
        payload = PACKERS[coding](text)
        whole, cut = packed(coding, payload), packed(coding, payload[: draw.randrange(1, len(payload) - 9)])
        assert (whole.body, whole.unreadable) == (text, "")
        assert text.startswith(cut.body) and "broken" in cut.unreadable
        assert isinstance(packed(coding, draw.randbytes(50)).unreadable, str)
    assert "32 MB" in packed(coding, PACKERS[coding](b" " * (33 << 20))).unreadable


def test_only_a_body_that_may_hide_links_is_unreadable():
    assert "'compress' is unknown" in packed("compress", b"\x1f\x9d\x90<").unreadable
    assert "32 MB" in packed("", b"<p>", partial=True).unreadable
    for reply in (
        packed("gzip", b""),
        packed("none", b"text"),
        packed("odd", b"<p>"),
        packed("odd", b"\x89PNG", "image/png"),
        packed("", b"PK\3\4", "application/zip", partial=True),
    ):
        assert not reply.unreadable


FEEDS = [
    "<urlset>" + "".join(f"<url><loc>/page/{n}?a&amp;b</loc></url>" for n in range(3)) + "</urlset>",
    "<rss><channel>" + "".join(f"<item><link>/page/{n}?a&b</link></item>" for n in range(3)) + "</channel></rss>",
    '<feed xmlns="x:">' + "".join(f'<entry><link href="/page/{n}?a&amp;b"/></entry>' for n in range(3)) + "</feed>",
    '{"version":"jsonfeed.org","items":[' + ",".join(f'{{"url":"/page/{n}?a&b"}}' for n in range(3)) + "]}",
]


def read_feed(body, url=f"{SITE}/feed"):
    reply, listed = Reply(url, 200, {"content-type": "application/json" if body[0] == 0x7B else "text/xml"}, body), []
    assert Feeds().matches(reply)
    try:
        listed.extend(link.url for link in Feeds().links(reply))
    except ValueError as error:
        return listed, type(error).__name__
    return listed, ""


@pytest.mark.parametrize("feed", FEEDS)
def test_a_feed_that_is_cut_anywhere_gives_what_it_has_and_says_so(feed):
    every = [f"/page/{n}?a&b" for n in range(3)]
    assert read_feed(feed.encode()) == (every, "")
    for end in range(26, len(feed)):
        listed, error = read_feed(feed[:end].encode())
        assert error == "Unreadable" and listed == every[: len(listed)], feed[:end]
        assert len(listed) >= feed[:end].count("/page/") - 1, feed[:end]


def test_other_feeds():
    assert found("tag = '<rss>'", SCRIPT) == ""
    assert read_feed(FEEDS[0].encode("utf-16"))[1] == read_feed(b"<urlset />")[1] == ""
    assert read_feed(FEEDS[1].encode() + b"<!-- cached --><b>Warning</b>")[1] == ""
    assert read_feed(gzip.compress(FEEDS[0].encode())[:12], f"{SITE}/a.xml.gz") == ([], "Unreadable")


PIECES = [
    *"<script> </script> <a <iframe srcdoc= <script|type=importmap> |data-a= |onclick= import from location= ( ) {".split(),
    *"} [ / // /* \\ \\u \\ud800 \\u{110000} ' \" ` . ? # , ; = < > & &#x110000; http:// a.js å % + 0 url( rel=".split(),
    *(
        " ",
        "\n",
        "\0",
        "&#" + "1" * 30 + ";",
        "charset=",
        "text/html",
        "<rss>",
        "\\110000 ",
        "<![CDATA[",
        "location='a'",
    ),
]


def read_every_way(text):
    line = text.replace("\n", "").encode().decode("latin-1")
    for media_type in ("text/html; charset=big5", "text/javascript", "text/css", line):
        reply = Reply(f"{SITE}/", 200, {"content-type": media_type, "link": line, "refresh": line}, text.encode())
        try:
            assert all(hop in "LERXM" for hop, _ in links_of(reply))
        except ValueError as error:
            assert type(error).__name__ == "Unreadable"


def test_any_text_can_be_read():
    draw = random.Random(1)
    for _ in range(1500):
        read_every_way("".join(draw.choices(PIECES, k=draw.randrange(14))).replace("|", " "))


def test_no_repeated_text_takes_long():
    draw = random.Random(2)
    for piece in (*PIECES, *("".join(draw.choices(PIECES, k=3)) for _ in range(30))):
        began = time.process_time()
        read_every_way("<script>" + piece.replace("|", " ") * (20_000 // len(piece)) + ";import './a';location='b'")
        assert time.process_time() - began < 1, piece


def test_many_frames_and_odd_spaces_take_no_longer():
    frames = "".join(f"<iframe srcdoc='<a href={n}>'></iframe>" for n in range(3000))
    began = time.process_time()
    assert len(found(frames + "<img srcset='a 1x," + "\f" * 100_000 + "'>").split()) == 3001
    assert time.process_time() - began < 2


def test_the_short_way_to_resolve_agrees_with_the_parser():
    draw = random.Random(1)
    pieces = [*"/ / / . .. %2e %2E a b.c 1 0x1 xn-- - _ ? % : :80 @ A ' \\ ^ | ~ ; = & (".split(), " "]
    for _ in range(20_000):
        href = draw.choice(["/", "http://", "https://a.", "http://a.dk/"]) + "".join(draw.choices(pieces, k=4))
        try:
            expected = join_url(SITE, href)
        except ValueError:
            expected = None
        assert urls.resolve(f"{SITE}/", href) == expected or "@" in href, href


POST = "<p>Vi ses til vælgermøde på biblioteket.</p>"
FORM = "<form><label>Email</label><input type=password><button>Log in</button></form>"
FOOTER = "<footer><a>About</a> <a>Privacy and terms of use</a> English (UK)</footer>"


@pytest.mark.parametrize(
    ("url", "page", "is_shell"),
    [
        ("www.instagram.com/a/", f"<title>Instagram</title><div id=root></div><script>{'x' * 999}</script>", True),
        ("www.tiktok.com/@a", f"<noscript>Turn scripts on to go on</noscript>{FOOTER}<script src=a></script>", True),
        ("m.facebook.com/a", f"<h2>Connect with the people you know.</h2>{FORM}{FOOTER}", True),
        ("www.facebook.com/a", "<h1>Facebook</h1><div>You must log in to continue.</div>", True),
        ("www.linkedin.com/authwall?to=a", POST, True),
        ("www.youtube.com/@a", "<ytd-app></ytd-app><script src=a></script>", True),
        ("www.facebook.com/a", f"{FORM}<article>{POST}</article>", False),
        ("www.facebook.com/loginfans", f"{POST}<script src=a></script>", False),
        ("www.facebook.com/a", FORM + POST * 9, False),
        ("notfacebook.com/login", FORM, False),
    ],
)
def test_login_shells(url, page, is_shell):
    assert Html().is_login_shell(exchange_of(served(page), f"https://{url}").reply()) == is_shell
    assert "facebook.com" in Html.login_hosts and not Css.login_hosts
