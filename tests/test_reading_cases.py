"""Views after renames, edits, deletions and changes of scope, and in packages."""

import io
import re
import time
import zipfile
from html import unescape

import format_1 as made
import pytest
from aiohttp import web
from harness import browser, free_port, get, listening, pywb, tool, until
from selectolax.lexbor import LexborHTMLParser
from socialcrawl_extractors.x.sandbox import post_url
from test_reading import FRONT, dead_links, url_of
from warcio.archiveiterator import ArchiveIterator

from socialcrawl.sandbox import DAY
from socialcrawl.util.index_key import index_key

pytestmark = pytest.mark.slow
EN = "valg The council decided tonight to enlarge the harbour, but nobody knows why."
DA = "valg Byrådet har i aften besluttet at udvide havnen, men ingen ved hvorfor."
THREE = [("x", "anna", "bo"), ("bluesky", "anna.dk", "bo.dk"), ("mastodon", "anna@a.example", "bo@b.example")]


def latest(user):
    """What replay gives at each URL, aliases included."""
    records = [record for record in user.records(series="views") if record.url]
    bodies = {
        record.headers["WARC-Payload-Digest"]: record.block.decode() for record in records if record.type == "resource"
    }
    newest = {
        index_key(record.url): record for record in sorted(records, key=lambda record: record.headers["WARC-Date"])
    }
    return {record.url: bodies[record.headers["WARC-Payload-Digest"]] for record in newest.values()}


def text(html):
    main = LexborHTMLParser(html).css_first("main")
    return " ".join(main.text(separator=" ").split()) if main else ""


def showing(pages, word):
    return sorted(url for url, html in pages.items() if word in text(html))


def rewritten_by_rebuild(user):
    before = latest(user)
    user.run("rebuild", user.collection)
    return [url for url, html in latest(user).items() if html != before.get(url)]


def wacz(user, *options):
    """Its views, and the text that can be searched."""
    user.run("export", user.collection, "--format", "wacz", "-o", "out.wacz", *options)
    with zipfile.ZipFile(user.folder / "out.wacz") as package:
        warcs = b"".join(package.read(name) for name in package.namelist() if "-views-" in name)
        records = (record for record in ArchiveIterator(io.BytesIO(warcs)) if record.rec_type == "resource")
        pages = {record.rec_headers["WARC-Target-URI"]: record.raw_stream.read().decode() for record in records}
        return pages, package.read("pages/extraPages.jsonl").decode()


def deleted_and_reposted(user, world, platform, a, b):
    anna, bo = world.person(platform, a), world.person(platform, b)
    original = world.post(bo, "regret", ago=900)
    repost = world.post(anna, "", ago=800, repost_of=original)
    world.post(anna, "stay", ago=700)
    world.post(bo, "other", ago=600)
    user.crawl(f"@{a}\n@{b}")
    original.deleted = repost.deleted = True
    user.crawl(None, history__paid="true", expect=None)
    (gone,) = [post for post in user.posts("--deleted") if post["author"] == b]
    return gone


@pytest.mark.parametrize(("platform", "a", "b"), THREE)
def test_a_wacz_leaves_out_a_deleted_post_that_was_reposted(user, world, platform, a, b):
    deleted_and_reposted(user, world, platform, a, b)
    pages, searchable = wacz(user)
    assert not showing(pages, "regret") and "regret" not in searchable


def test_the_reposter_is_not_cited_as_the_author_at_the_originals_url(user, world):
    gone = deleted_and_reposted(user, world, *THREE[1])
    assert "Cite as @anna.dk" not in text(wacz(user)[0].get(gone["url"], ""))


def test_a_citation_keeps_its_version_when_a_reply_is_withdrawn(user, world):
    post = world.post(world.person("mastodon", "anna@a.example"), "original", ago=900)
    world.post(world.person("mastodon", "bo@a.example"), "rude", ago=800, reply_to=post)
    user.crawl("@anna@a.example\n@bo@a.example")
    stamp, url = re.search(r"at (\d{14})/(\S+)", text(latest(user)[url_of(user, "original")])).groups()
    time.sleep(2)
    world.edit(post, "rewritten", 1)
    user.crawl(None)
    user.run("withdraw", user.collection, "@bo@a.example")
    with pywb(user.collection) as replay:
        html = get(replay.replace("mp_", f"{stamp}mp_") + url)[1].decode()
    assert LexborHTMLParser(html).css_first(".focus article .text").text() == "original"


def test_out_of_scope_posts_leave_the_timeline_at_an_old_handle(user, world):
    anna = world.person("x", "anna")
    world.post(anna, EN, ago=900, label="en")
    user.crawl("x search valg")
    anna.handle = "anne"
    world.post(anna, DA, ago=0)
    world.clock_offset += 60
    user.crawl(None)
    user.crawl(None, "--lang", "da", expect=None)
    assert not user.posts("--query", "harbour")
    assert not showing(latest(user), "harbour")


@pytest.mark.parametrize(("platform", "a", "b"), THREE[:2])
def test_the_seeds_old_url_follows_a_rename(user, world, platform, a, b):
    anna = world.person(platform, a)
    world.post(anna, "before", ago=900)
    user.crawl(f"@{a}")
    (old,) = [url for url in showing(latest(user), "1 post in this") if "twitter" not in url]
    anna.handle = a.replace("anna", "anne")
    world.post(anna, "afterwards", ago=5)
    user.crawl(None, expect=None)
    html = latest(user)[old]
    assert "afterwards" in html or old.replace("anna", "anne") in unescape(html)


def test_a_mention_of_a_handles_new_owner_does_not_show_the_old_owners_posts(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    world.post(anna, "byfirst", ago=900)
    world.post(bo, "hello", ago=800)
    user.crawl("@anna\n@bo")
    anna.handle = "anne"
    world.post(anna, "renamed", ago=5)
    world.post(bo, "tonew", ago=4, mentions=[world.person("x", "anna", name="Another")])
    user.crawl(None, expect=None)
    pages = latest(user)
    link = LexborHTMLParser(pages[url_of(user, "tonew")]).css_first(".text a").attributes["href"]
    assert "byfirst" not in pages[link]


def test_out_of_scope_versions_leave_the_urls_of_earlier_x_edits(user, world):
    post = world.post(world.person("x", "anna"), EN + " one", ago=900, label="en")
    user.crawl("x search valg")
    for word in ("two", "three"):
        post = world.edit(post, f"{EN} {word}", 0)
        world.clock_offset += 60
        user.crawl(None)
    user.crawl(None, "--lang", "da", expect=None)
    assert not user.posts()
    assert not showing(latest(user), "harbour")


def test_an_avatar_is_linked_once_it_is_captured(user, world, sandbox):
    anna = world.person("x", "anna")
    world.post(anna, "p")

    async def refuse(request, answer):
        return web.Response(status=404) if str(request.url) == anna.avatar else await answer()

    sandbox.intercept = refuse
    user.crawl("@anna", expect=None)
    assert anna.avatar not in "".join(latest(user).values())
    sandbox.intercept = None
    user.run("patch", user.collection, *user.offline)
    assert all(anna.avatar in latest(user)[url] for url in ("https://x.com/anna", url_of(user, "p")))


def new_profile(user, world):
    anna = world.person("bluesky", "anna.dk")
    world.post(anna, "one", ago=30 * DAY)
    user.crawl("@anna.dk")
    anna.name, anna.picture = "Newname", world.image("https://media.sandbox.example/new.svg")
    user.crawl(None)


def test_a_new_avatar_leaves_no_dead_link(user, world):
    new_profile(user, world)
    assert not dead_links(user)


def test_a_new_name_and_avatar_leave_nothing_for_rebuild(user, world):
    new_profile(user, world)
    assert not rewritten_by_rebuild(user)


def test_mentions_and_talks_follow_a_rename(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    world.post(anna, "a", ago=900, mentions=[carl := world.person("x", "carl")])
    world.post(carl, "c", ago=850)
    world.post(bo, "b", ago=800, mentions=[anna])
    user.crawl("@anna\n@bo\n@carl")
    anna.handle = "anne"
    world.post(anna, "renamed", ago=5)
    user.crawl(None, expect=None)
    assert not rewritten_by_rebuild(user)


@pytest.mark.parametrize(("platform", "a", "b"), THREE[1:])
def test_a_reposted_quote_shows_that_it_quotes(user, world, platform, a, b):
    anna, bo = world.person(platform, a), world.person(platform, b)
    quote = world.post(bo, "Scandalous", ago=800, quote_of=world.post(bo, "deepest", ago=900))
    world.post(anna, "", ago=700, repost_of=quote)
    user.crawl(f"@{a}\n@{b}")
    (html,) = [html for html in latest(user).values() if f"Anna (@{a})" in text(html)[:40]]
    card = LexborHTMLParser(html).css_first("article")
    assert "Scandalous" in card.text()
    assert url_of(user, "deepest") in card.html or re.search("deepest|quot", card.text())


def test_a_wacz_does_not_call_a_captured_post_not_captured(user, world):
    anna = world.person("x", "anna")
    world.post(anna, "chosen", ago=800, links=[post_url(world.post(anna, "other", ago=900))])
    user.crawl("@anna")
    assert "other" in user.texts()
    assert not showing(wacz(user, "--query", "chosen")[0], "was not captured")


def test_a_wacz_does_not_list_a_quoted_post_as_selected(user, world):
    anna, bo = world.person("bluesky", "anna.dk"), world.person("bluesky", "bo.dk")
    world.post(anna, "chosen", ago=600, quote_of=world.post(bo, "unselected", ago=5 * DAY, tags=["u"]))
    user.crawl("@anna.dk\n@bo.dk")
    front = text(wacz(user, "--account", "anna.dk")[0][FRONT])
    assert "#u" not in front


def test_an_earlier_versions_page_keeps_a_later_warning_shut(user, world):
    post = world.post(world.person("mastodon", "anna@a.example"), "mild", ago=800)
    user.crawl("@anna@a.example")
    world.edit(post, "gory addition", 5).warning = "Violence"
    user.crawl(None)
    for url, html in latest(user).items():
        page = LexborHTMLParser(html)
        for folded in page.css("details"):
            folded.decompose()
        assert "gory" not in page.text(), url


def test_after_an_upgrade_rebuild_writes_no_view(user, world):
    made.unpack(user.folder)
    made.Story.until_the_kill(world)
    user.run("crawl", "-o", user.collection, *user.offline, expect=3)
    assert not rewritten_by_rebuild(user)


def test_the_pages_of_a_day_that_has_shrunk_to_one_keep_their_links_up_to_date(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    midnight = world.now() % 86400 + 2 * 86400  # seconds ago
    for hour in (1, 7, 13, 19):
        for minute in range(10):
            world.post(anna, "p", midnight - hour * 3600 - minute * 60)
    for minute in range(15):
        world.post(bo, "q", midnight - 2 * 3600 - minute * 60)
    user.crawl("@anna\n@bo")
    user.run("withdraw", user.collection, "@bo")
    before = user.warcs("views")
    user.run("rebuild", user.collection)
    assert user.warcs("views") == before


def test_a_hashbang_seed_leads_to_its_latest_view(user, world):
    anna, seeds = world.person("x", "anna"), ["https://twitter.com/#!/anna", "https://twitter.com/?lang=da#!/anna"]
    for text, ago in (("first", 900), ("second", 5)):
        world.post(anna, text, ago)
        user.crawl("\n".join(seeds))
    with pywb(user.collection) as replay, browser() as (page, _):
        for seed in seeds:
            page.goto(replay.replace("mp_", "") + seed)
            page.frame_locator("iframe").get_by_text("second").wait_for()


@pytest.mark.slow
def test_so_it_does_in_our_own_replay(user, world):
    for name in ("anna", "bo"):
        world.post(world.person("x", name), f"words of {name}")
    user.crawl("https://twitter.com/#!/anna\nhttps://twitter.com/#!/bo")
    user.start("replay", user.collection, "--pywb", tool("wayback", "pywb"), "--port", port := free_port())
    until(lambda: listening(port))
    with browser() as (page, _):
        page.goto(f"http://127.0.0.1:{port}/{user.collection.name}/https://twitter.com/#!/bo")
        page.frame_locator("iframe").get_by_text("words of bo").wait_for(timeout=20_000)
        page.locator("nav.top-navbar").wait_for()  # pywb's banner


def test_a_citation_opens_the_page_that_it_stands_on(user, world, sandbox):
    world.post(world.person("x", "anna"), "p", images=[photo := "https://pics.example/a.svg"])

    async def refuse(request, answer):
        return web.Response(status=403) if str(request.url) == photo else await answer()

    sandbox.intercept = refuse
    user.crawl("@anna", expect=3)
    sandbox.intercept = None
    user.crawl(None)
    page = latest(user)[url_of(user, "p")]
    stamp, url = re.search(r"at (\d{14})/(\S+)", text(page)).groups()
    with pywb(user.collection) as replay:
        assert photo in page and get(replay.replace("mp_", f"{stamp}id_") + url)[1].decode() == page
    written = len(user.records("resource", "views"))
    user.run("rebuild", user.collection)
    assert len(user.records("resource", "views")) == written


def test_an_earlier_version_keeps_the_name_of_its_time(user, world):
    bo = world.person("mastodon", "bo@a.example", name="Green")
    post = world.post(bo, "first", 900)
    user.crawl("@bo@a.example")
    bo.name = "Blue"
    world.edit(post, "second")
    user.crawl(None)
    pages = [text(page) for url, page in latest(user).items() if "version=" in url and "keeps to one" in page]
    assert sorted(("Green" in page, "Blue" in page) for page in pages) == [(False, True), (True, False)]


def test_a_package_opens_a_page_where_it_was_still_there(user, world):
    page, bang = world.page("https://avis.example/a", "<p>article"), "https://app.example/#!/side"
    for url in ("https://app.example/", "https://app.example/?_escaped_fragment_=/side"):
        world.page(url, "<p>app")
    user.crawl(f"{page}\n{bang}")
    del world.resources[page]
    user.crawl(None, expect=3)
    user.run("export", user.collection, "--format", "wacz", "-o", "c.wacz")
    with zipfile.ZipFile(user.folder / "c.wacz") as package:
        records = ArchiveIterator(io.BytesIO(package.read("archive/denmark-web.warc.gz")))
        statuses = [r.http_headers.get_statuscode() for r in records if r.rec_headers["WARC-Target-URI"] == page]
        assert statuses == ["200"] and b"_escaped_fragment_=/side" in package.read("pages/pages.jsonl")


def test_a_post_that_was_found_deleted_leaves_the_views_unless_they_are_to_show_it(user, world):
    anna = world.person("x", "anna")
    gone = world.post(anna, "REGRET", 900)
    world.post(world.person("x", "bo"), "comment", 500, quote_of=gone)
    user.crawl("@anna\n@bo")
    url, gone.deleted = url_of(user, "REGRET"), True
    user.run("audit", user.collection, "--all", *user.offline, expect=None)
    assert "REGRET" not in "".join(latest(user).values()) and "found deleted" in latest(user)[url]
    assert "REGRET" in user.run("search", user.collection, "REGRET", "--deleted").out
    user.crawl(None, history__show_deleted="true", expect=None)
    assert all("REGRET" in latest(user)[each] for each in (url, "https://x.com/anna", "https://x.com/bo"))
    assert "found deleted" in latest(user)["https://x.com/anna"]
