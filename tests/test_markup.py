"""The HTML that posts are kept in."""

import html
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from socialcrawl_extractors.markup import Markup, read_markup

TEXTS = {
    "no markup": (" a &amp; b\r\n", " a & b\r\n"),
    "lines": ("<p>a<br>b<BR />c</p><p></p><ul><li>d</li></ul><h2>e</h2>f", "a\nb\nc\n\nd\ne\nf"),
    "end tags left out": ("<p>a<p>b<ul><li>c<li>d</ul>e", "a\nb\nc\nd\ne"),
    "start tags left out": ("a</p>b</br>c</div>d", "a\nb\nc\nd"),
    "space between tags": ("<b>a</b> <i>b</i><span>c</span>", "a bc"),
    "references": ("<p>&lt;b&gt; &amp;amp; &aring;&#x1F600; &zilch; AT&T", "<b> &amp; å😀 &zilch; AT&T"),
    "endless reference": ("a&#" + "1" * 5000 + ";b", "a\ufffdb"),
    "NUL": ("<p>a\0b</p>c", "a\ufffdb\nc"),
    "controls": ("<p>a\x01\x0b\x1b\x7f\x85\uffffb\r\nc", "a\x01\x0b\x1b\x7f\x85\uffffb\nc"),
    "lone surrogate": ("<p>a\ud83db", "a\ufffdb"),
    "declarations": ('<?xml version="1.0" encoding="latin-1"?><!DOCTYPE html><meta charset="koi8-r">ø', "ø"),
    "hearts": ("<p>I <3 you </3 a < b > c <", "I <3 you </3 a < b > c <"),
    "not a tag": ("<p>if x<y then z</p><p>so</p>", "if x<y then z\nso"),
    "not an end tag": ("<p>a </b c</p>d", "a </b c\nd"),
    "cut in a tag": ("<b>a</b> <b and so on", "a <b and so on"),
    "open quotation": ('<b>a</b> <a href="x>b</a> c', 'a <a href="x>b c'),
    "comment": ("a<!-- <b>hidden</b> > -->b<![if x]>c<![endif]>", "abc"),
    "open comment": ("a<!-- b > <i>c</i>", "a<!-- b > c"),
    "not comments": ("<?php a ?> <![CDATA[b]]> <!c>", "<?php a ?> <![CDATA[b]]> <!c>"),
    "script and style": ("a <script>1<2</script> <style>b{}</style> c", "a 1<2 b{} c"),
    "open script": ("a <script>b", "a b"),
    "brackets in attributes": ("<a title='1 > 0' data-x=\"<b>\">a</a>", "a"),
    "after the end": ("<html><head><title>a</title></head><body> b</body> c</html> <b>d</b> <i>e</i>", "a b c d e"),
    "frames": ("<frameset>a</frameset>b", "ab"),
    "only a tag": ("<p>", ""),
}


@pytest.mark.parametrize("case", TEXTS)
def test_text(case):
    source, text = TEXTS[case]
    assert read_markup(source).text == text


def test_links_and_media():
    source = """
        <a href="https://a.example/?a=1&amp;b=2&copy=3" title="a > b"></a><A HREF=http://b.example/></A>
        <a href="http://b.example/"></a><a href="/here"></a><a href="javascript:x"></a><a name=x></a><a href></a>
        <a class="u-url mention" href="https://no.example/1"></a><a class=hashtag href="https://no.example/2"></a>
        <a rel="nofollow tag" href="https://no.example/3"></a><a class=tumblr_blog href="https://no.example/4"></a>
        <a class="mentioned" rel="tags" href="https://c.example/"></a><!-- <a href="https://no.example/5"> -->
        <img src="https://a.example/1.png"><img src="data:,"><video src="https://a.example/1.mp4">
        </html><source src="https://a.example/2.mp4">"""
    assert read_markup(source) == Markup(
        "",
        ["https://a.example/?a=1&b=2&copy=3", "http://b.example/", "https://c.example/"],
        ["https://a.example/1.png"],
        ["https://a.example/1.mp4", "https://a.example/2.mp4"],
    )


LARGE = {
    "deep": lambda: ("<b>x" * 50_000, "x" * 50_000),
    "deep, with the wrong end tags": lambda: ("<b>" * 100_000 + "x</i>" * 100_000, "x" * 100_000),
    "many paragraphs": lambda: ("<p>a<b>b</b></p>" * 3000, "ab\n" * 3000),
    "long text": lambda: ("<b>" + "x" * 11_000_000, "x" * 11_000_000),
    "long attribute": lambda: (f'<img src="data:,{"x" * 11_000_000}">', ""),
    "never closed": lambda: ("x<a " * 50_000, "x<a " * 50_000),
}


@pytest.mark.parametrize("case", LARGE)
def test_size_loses_nothing(case):
    (source, text), began = LARGE[case](), time.process_time()
    found = read_markup(source + '<a href="https://a.example/">end</a>')
    whole = found.text == text + "end"  # a diff of these would take minutes
    assert whole and found.links == ["https://a.example/"] and time.process_time() - began < 5


WHOLE = [
    *"<p> </p> <b> </b> <div> </div> <br> <li> <table> <td> </table> <select> <svg> <head> <body> </body> </html>".split(),
    *"<script> </script> <style> <title> <textarea> <plaintext> <frameset> <template> <!doctype> <!--c-->".split(),
    *("<a href='http://a.example/' title='>'>", '<?xml version="1.0" encoding="utf-16"?>', "<meta charset=utf-16>"),
]
STRAY = ["<3", "</3", "< ", "<x ", "</x ", "<?", "<!", "<![CDATA[", "&", "&#", "\0", "\x01", "\ud800", "\r", "ø"]
UNENDED = ["", "<!-- ", '<a b="', "<a b='", "<a "]


def test_any_markup_keeps_its_words_in_order():
    draw = random.Random(1)
    for _ in range(3000):
        pieces = [*draw.choices(WHOLE + STRAY, k=draw.randrange(12)), draw.choice(UNENDED)]
        source = "".join(f"{piece} w{number}w " for number, piece in enumerate(pieces))
        text = read_markup(source).text
        places = [text.find(f"w{number}w") for number in range(len(pieces))]
        assert -1 not in places and places == sorted(places), (source, text)
        text.encode()


def test_any_escaped_text_comes_back_in_any_thread():
    draw = random.Random(2)
    texts = ["".join(draw.choices("ab <>&;#'\"\n\tø😀\u2028\ufeff\x1b", k=40)) for _ in range(1000)]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda text: read_markup(f"<p>{html.escape(text)}</p>").text, texts)
        assert list(found) == [text.strip() for text in texts]
