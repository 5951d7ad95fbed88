"""Our index key against `surt`, which pywb looks URLs up with. KEYS=1000000 draws more URLs."""

import gzip
import html
import os
import random
import re
import socket
import time
import zipfile
from contextlib import suppress

import pytest
from surt import surt

from socialcrawl.util.index_key import index_key
from socialcrawl.util.urls import MAX_URL, clean

KEYS = int(os.environ.get("KEYS", "10000"))
ID24, ID32 = "abcdefghijklmnopqrstuvwX", "0123456789abcdef0123456789ABCDEF"


@pytest.fixture(autouse=True)
def no_resolver(monkeypatch):
    """The oracle hands hosts of digits and dots to the resolver, which would ask DNS about 1.2.3.999."""

    def numeric(host):
        with suppress(OSError):
            if host == host.strip():  # inet_aton overlooks white space, and the resolver does not
                return host, [], [socket.inet_ntoa(socket.inet_aton(os.fsdecode(host)))]
        raise socket.gaierror(socket.EAI_NONAME, "not known")

    monkeypatch.setattr(socket, "gethostbyname_ex", numeric)
    monkeypatch.setattr(socket, "gethostbyname", lambda host: numeric(host)[2][0])


def oracle(url):
    try:
        key = surt(url)
    except (ValueError, AttributeError):  # pywb refuses to look these up
        key = url
    return key.replace(" ", "%20")


def differences(urls):
    found = [(url, ours, theirs) for url in urls if (ours := index_key(url)) != (theirs := oracle(url))]
    return sorted(found, key=lambda difference: len(difference[0]))[:10]


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www.KB.dk/Path/?b=2&A=1#top", "dk,kb)/path?a=1&b=2"),
        ("http://www2.www.a.dk:80", "dk,a,www)/"),
        ("https://user:secret@a.dk:80/?", "dk,a:80)/"),
        ("http://www.ølejr.dk/ø?ø=Ø", "dk,xn--lejr-fra)/%c3%b8?%c3%b8=%c3%98"),
        ("http://a.dk/%%32%35%2541 %7e%23", "dk,a)/%25a%20~%23"),
        ("http://a.dk/../a//b/./c/%2e%2E/", "dk,a)/../a/b"),
        ("http://a.dk/?a-b=1&a=%26c&a&", "dk,a)/?&a&a=&a-b=1&c"),
        (f"http://a.dk/?a=1&PHPSESSID={ID32}", "dk,a)/?&a=1"),
        (f"http://a.dk/a;jsessionid={ID32}", f"dk,a)/a;jsessionid={ID32.lower()}"),
        ("http://a.dk/?cfid=1&cftoken=2&a", "dk,a)/?a"),
        (f"http://a.dk/(S({ID24}))/a.aspx", "dk,a)/a.aspx"),
        ("http://2130706433/", "1,0,0,127)/"),
        ("http://0177.1/", "1,0,0,127)/"),
        ("http://0x7f.1/", "1,0x7f)/"),
        ("http://127.0.0.999/", "999,0,0,127)/"),
        ("http://[2001:DB8::1]:81/a", "2001:db8::1:81)/a"),
        ("http:/a.dk/x", "dk,a)/x"),
        ("http://https://a.dk:443", "dk,a)/"),
        ("a.dk/x", "dk,a)/x"),
        ("metadata://socialcrawl/crawl/logs/crawl.log?jobid=2&harvestid=A", "socialcrawl)/crawl/logs/crawl.log?harvestid=a&jobid=2"),
        ("urn:view:https://www.A.dk/B/?b=1&a=2#x", "urn:view:https://www.a.dk/b?a=2&b=1"),
        ("urn:import:Files/../a b.js", "urn:import:files/../a%20b.js"),
        ("dns:WWW.a.dk", "dns:www.a.dk"),
        ("filedesc://A b.arc", "filedesc://A%20b.arc"),
        ("http://a.dk:port/A b", "http://a.dk:port/A%20b"),
        ("", "-"),
    ],
)  # fmt: skip
def test_keys(url, key):
    assert index_key(url) == key == oracle(url)


STARTS = ["http://", "https://"] * 8 + [
    *"HTTP:// http: http:/ http:/// http://https:// // ftp:// dns: dns:// file:/// mailto: filedesc:".split(),
    *("metadata://socialcrawl/crawl/", "urn:view:https://", "urn:import:", " http://", ""),
]
NAMES = [*"www. www2. WWW. www a kb .dk .dk . .. - _ ø ß İ 。 \xad א xn-- %41 %2e %c3%b8 %ff %25 %20".split(), "a" * 62]
NUMBERS = "0 1 7 08 010 127 255 256 0377 65535 65536 16777216 4294967297 0x7f".split()
AUTHORITY = [*"@:[].", "u:p@", "[::1]", "[2001:DB8::1]", "[::ffff:1.2.3.4]", "%25Eth0", "a.dk", "80"]
PORTS = [""] * 12 + ":80 :443 :8080 : :0 :080 :65535 :65536 :x".split()
TEXT = [
    *'////..??&&==%#;+:@,~()aAZ125 \t\n\0\x7f\\"<|ø€😀\xa0',
    *"/../ /./ %2f %2E %25 %3F %26 %3d %23 %20 %0a %C3%B8 %ff %3 www index.html".split(),
]
FOLDERS = [f"/(S({ID24}))", f"/(a({ID24})F({ID24}))", f"/({ID24})", *"/ /a /a.aspx /.ASPX .aspx %3f x".split()]
ARGUMENTS = [
    *(f"{name}={ID32}" for name in ("jsessionid", "PHPSESSID", "sid")),
    *(f"ASPSESSIONIDabcdefgh={ID24}", "cfid=1&cftoken=2", *"& & & & CFID= &cftoken= a = 1 %26".split()),
]


def any_url(draw):
    def some(pieces, most):
        return "".join(draw.choices(pieces, k=draw.randint(0, most)))

    number = ".".join(draw.choices(NUMBERS, k=draw.randint(1, 5)))
    host = draw.choice(["www.kb.dk", some(NAMES, 5), some(NAMES, 3) + ".dk", number, some(AUTHORITY, 4)])
    rest = draw.choice([some(TEXT, 8), "/" + some(TEXT, 12), some(FOLDERS, 7), "/?" + some(ARGUMENTS, 8)])
    return draw.choice(STARTS) + host + draw.choice(PORTS) + rest


def test_any_url_has_the_oracles_key():
    draw = random.Random(1)
    urls = [any_url(draw) for _ in range(KEYS)]
    assert not differences({*urls, *filter(None, map(clean, urls))})


def urls_in(path):
    data = path.read_bytes()
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            data = b" ".join(map(archive.read, archive.namelist()))
    elif path.suffix == ".gz":
        data = gzip.decompress(data)
    text = data.decode(errors="replace").replace("\\/", "/")
    found = re.findall(r"""\b(?:https?://|ftp://|metadata://|dns:|urn:|mailto:|filedesc:)[^\s"<>\\]+""", text)
    links = re.findall(r"""(?:href|src)=["'](/[^"']*)""", text)
    return {*found, *map(html.unescape, found), *(f"https://a.example{html.unescape(link)}" for link in links)}


def test_real_urls_have_the_oracles_keys(corpus):
    urls = {url for path in corpus.rglob("*") if path.is_file() for url in urls_in(path)}
    assert len(urls) > 20_000
    assert not differences({*urls, *filter(None, map(clean, urls))})


@pytest.mark.parametrize(
    ("start", "repeated", "end"),
    [
        ("http://a.dk/%", "25", ""),
        ("http://a.dk/", "a/", "?"),
        ("http://a.dk/", "../", ""),
        ("http://a.dk", f"/({ID24})", "%3f.aspx"),
        ("http://a.dk/?", "cfid=", "&&cftoken="),
        ("http://a.dk/?", "sid=", ""),
        ("http://", "a.", "1"),
        ("http://", "1", ""),
        ("http://", "ø.", "dk"),
        ("http://", "\u0301\u0316", ""),
        ("", "http://", ""),
    ],
)
def test_time_is_linear(start, repeated, end):
    def cost(length):
        url, began = start + repeated * (length // len(repeated)) + end, time.process_time()
        index_key(url)
        return time.process_time() - began

    short, long = (min(cost(length) for _ in range(3)) for length in (MAX_URL // 4, MAX_URL * 4))
    assert long < 64 * short + 0.002  # linear is 16 times as much, quadratic 256
