"""Packages in the real ReplayWeb.page."""

import random
import zipfile

import pytest
from replayweb import NOT_FOUND, replayweb
from test_wacz import DATE, folder_of, listed, noise, record, unsearched, zipped

from socialcrawl.export import wacz_package, wacz_search
from socialcrawl.search.words import words

pytestmark = pytest.mark.slow


@pytest.fixture
def wacz(user, world, tmp_path):
    anna = world.person("x", "anna")
    world.post(anna, "Havnen udvides på Ærø", images=["https://pbs.twimg.com/1.svg"])
    world.post(anna, "Broen lukker")
    user.crawl("@anna")
    user.run("export", user.collection, "--format", "wacz", "-o", tmp_path / "out.wacz")
    return tmp_path / "out.wacz"


def test_a_view_replays_with_its_image(wacz):
    with replayweb(wacz) as replay:
        for width in (1280, 390):
            frame = replay.open("https://x.com/anna", width)
            assert "Havnen udvides" in frame.inner_text("body") and width - 40 < frame.evaluate("innerWidth") <= width
            frame.wait_for_function("document.querySelector('img[src$=\"1.svg\"]').naturalWidth > 0")
        assert all(url.startswith((replay.origin, "data:", f"blob:{replay.origin}")) for url in replay.asked)


def test_a_view_is_found_by_other_spellings_and_a_linked_page_by_its_text(user, world):
    world.post(
        world.person("x", "Anna"),
        "Broen lukker",
        tags=["havnen"],
        links=[world.page("https://avis.example/", "<p>Færgen")],
    )
    user.crawl("https://mobile.twitter.com/ANNA\ntwitter.com/search/%23havnen")
    user.run("export", user.collection, "--format", "wacz", "-o", "out.wacz")
    with replayweb(user.folder / "out.wacz") as replay:
        for url in ("www.twitter.com/Anna", "x.com/anna", "mobile.twitter.com/ANNA", "twitter.com/search/%23havnen"):
            assert "Broen lukker" in replay.open(f"https://{url}").inner_text("body"), url
        assert replay.search("færgen") == ["https://avis.example/"]


def test_the_url_of_an_x_post_shows_neither_a_later_page_nor_a_version(user, world):
    anna = world.person("x", "anna")
    root = world.edit(world.post(anna, "first", 9000), "second", 8900)
    for number in range(101):
        world.post(anna, f"svar{number}.", 8000 - number, reply_to=root)
    user.crawl("@anna")
    user.run("export", user.collection, "--format", "wacz", "-o", "out.wacz")
    with replayweb(user.folder / "out.wacz") as replay:
        frame = replay.open(user.posts("--query", "second")[0]["url"])
        assert "svar0." in frame.inner_text("body")
        frame.get_by_text("Later replies").click()
        frame.get_by_text("svar100.").wait_for()


def test_the_search_finds_a_post(wacz):
    with replayweb(wacz) as replay:
        assert replay.search("ingenting") == []
        (url,) = replay.search("ærø")
        assert "/anna/status/" in url
        replay.page.click("wr-page-entry a")
        assert "Havnen udvides" in replay.frame().inner_text("body")


def test_the_search_ends_where_the_statement_says(tmp_path):
    urls = [f"https://avis.example/{n}" for n in range(6000)]
    path = zipped(folder_of(tmp_path, [], urls), noise(urls))
    last = len(urls) - unsearched(path) - 1
    with replayweb(path) as replay:
        assert replay.search(f"ord{last}") == [urls[last]]
        assert replay.search(f"ord{last + 1}") == []


def test_a_large_package_opens_with_a_search_that_reaches_every_page(tmp_path):
    urls = [f"https://avis.example/{n}" for n in range(30_000)]
    package = folder_of(tmp_path, urls[-1:], urls[:-1])
    path = zipped(package, ((url, f"<b>{url}", text) for url, _, text in noise(urls)))
    (start,) = listed(path, "pages/pages.jsonl")
    assert start["title"].endswith(
        f"30,000 posts and linked pages. The search box above covers only {30_000 - unsearched(path):,}"
    )
    with replayweb(path) as replay:
        search = replay.search_page(start["url"])
        assert search("ORD29999") == ([f"<b>{urls[-1]}"], "1 found")
        assert replay.served("archive/made-search.warc.gz") < 200_000
        assert search("ord2*", presses=1)[1] == "11,111 found"
        assert search("ord1 OR ord2") == ([], "OR, NOT, - and brackets do not work on this page.")
        assert search("o*d") == ([], "* can stand only at the end of a word or phrase.")
        search("ord29999")
        replay.frame().click("li a")
        replay.frame().get_by_text(f"Captured as {urls[-1]}").wait_for()
        replay.frame().evaluate("history.back()")
        replay.frame().get_by_text("1 found").wait_for()


def test_the_search_page_agrees_with_a_plain_scan(tmp_path, monkeypatch):
    monkeypatch.setattr(wacz_package, "SEARCHED_BYTES", 100)
    for name, value in (("SHARD_BYTES", 60), ("PAGES_IN_A_FILE", 3), ("_CHARACTERS_IN_A_BATCH", 300)):
        monkeypatch.setattr(wacz_search, name, value)
    draw, urls = random.Random(1), [f"https://avis.example/{n}" for n in range(200)]
    spelt = "havn Havnen får far fa\u030ar Straße STRASSE Αθήνα ΑΘΗΝΑ İzmir ızmir ﬁn 東京都庁 東京 京都 🚢 𠮷野 covid-19 Lego™ مَرحبا ｈａｖｎ"
    vocabulary = spelt.split()
    texts = {url: " ".join(draw.choices(vocabulary, k=3)) for url in urls}
    package = folder_of(tmp_path, [], urls)
    path = zipped(package, ((url, url, text) for url, text in texts.items()))
    asked = [*vocabulary, "a", "ω", "hav*", "f*", "東*", *(" ".join(draw.sample(vocabulary, 2)) for _ in range(6))]
    with replayweb(path, 390) as replay:
        search = replay.search_page(wacz_search.search_url(package))
        for query, is_phrase in [*((each, False) for each in asked), *((each, True) for each in asked[-6:])]:
            parts = [query] if is_phrase else query.split()
            wanted = [" " + " ".join(words(part)) + ("" if part.endswith("*") else " ") for part in parts]
            hits = [url for url in urls if all(part in f" {' '.join(words(texts[url]))} " for part in wanted)]
            assert search(f'"{query}"' if is_phrase else query) == (hits, f"{len(hits)} found"), query


def test_a_page_needs_little_of_a_large_index(tmp_path):
    url, filler = "https://avis.example/5/", (f"https://avis.example/{n}" for n in range(200_000))
    path = zipped(folder_of(tmp_path, [url], filler))
    with replayweb(path) as replay, zipfile.ZipFile(path) as package:
        assert replay.open(url).inner_text("body") == f"Captured as {url}"
        assert 0 < replay.served("indexes/index.cdx.gz") < package.getinfo("indexes/index.cdx.gz").file_size / 50
        assert replay.served() < path.stat().st_size / 20


def test_urls_are_found_where_pywb_would_file_them_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr(wacz_package, "BLOCK_LINES", 2)
    urls = [f"https://avis.example/{path}" for path in ("a/", "%7Eb", "a//b", f"c?sid={'0' * 32}")]
    filler = [f"https://avis.example/{start}{n}" for start in ("a-", "a/a", "b", "c?a") for n in range(20)]
    for number, url in enumerate(urls):  # a package each, since blocks that have been read are kept
        with replayweb(zipped(folder_of(tmp_path / str(number), [url], filler))) as replay:
            assert replay.open(url).inner_text("body") == f"Captured as {url}"


# As docs/export.md says: captured, asked for, whether it replays when typed in, and when a page links to it.
SPELLINGS = [
    ("https://a.example/x", "http://a.example/x", True, True),
    ("http://b.example/x", "https://b.example/x", False, False),
    ("https://c.example/x", "https://www.c.example/x", False, False),
    ("https://www.d.example/x", "https://d.example/x", False, False),
    ("https://e.example/Anna", "https://e.example/anna", False, False),
    ("https://f.example/x", "https://F.example/x", True, True),
    ("https://g.example/x", "https://g.example/x/", False, False),
    ("https://h.example/x/", "https://h.example/x", False, False),
    ("https://i.example/", "https://i.example", True, True),
    ("https://j.example/%C3%A5", "https://j.example/å", True, True),
    ("https://k.example/%C3%A5", "https://k.example/%c3%a5", False, False),
    ("https://l.example/@anna", "https://l.example/%40anna", False, False),
    ("https://m.example/x?a=1&b=2", "https://m.example/x?b=2&a=1", False, True),
    ("https://n.example/x", "https://n.example/x?utm_source=a", False, False),
    ("https://o.example/x?q=anna", "https://o.example/x?q=bo", False, True),
]


def test_which_other_spellings_replay(tmp_path):
    start, links = "https://start.example/", "".join(f'<p><a href="{row[1]}">link</a>' for row in SPELLINGS)
    records = {start: record(start, body=f"<meta charset=utf-8>{links}")}
    path, found = zipped(folder_of(tmp_path, [start, *(row[0] for row in SPELLINGS)], records=records)), []
    with replayweb(path) as replay:
        for number, (captured, asked, _, _) in enumerate(SPELLINGS):
            typed, frame = replay.open(asked).inner_text("body"), replay.open(start)
            with frame.expect_navigation():
                frame.locator("a").nth(number).click()
            texts = (typed, frame.inner_text("body"))
            assert all(text == f"Captured as {captured}" or NOT_FOUND in text for text in texts)
            found.append((captured, asked, *(NOT_FOUND not in text for text in texts)))
    assert [row for row in found if row not in SPELLINGS] == []


def test_another_spelling_needs_a_record_of_its_own(tmp_path):
    url, moved, again, line_only = (f"https://avis.example/{name}" for name in ("Anna", "anna", "Anna/", "ANNA"))
    http = "Content-Type: application/http; msgtype=response"
    refers = f"{http}\r\nWARC-Refers-To-Target-URI: {url}\r\nWARC-Refers-To-Date: {DATE}"
    records = {
        moved: record(moved, "response", http, f"HTTP/1.1 301 Moved\r\nLocation: {url}\r\n\r\n"),
        again: record(again, "revisit", refers, ""),
        line_only: record(url),
    }
    with replayweb(zipped(folder_of(tmp_path, [url, *records], records=records))) as replay:
        assert replay.open(moved).inner_text("body") == replay.open(again).inner_text("body") == f"Captured as {url}"
        assert NOT_FOUND in replay.open(line_only).inner_text("body")
