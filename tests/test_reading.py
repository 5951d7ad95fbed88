"""Conversations, calendars, notes and citations in the views."""

import random
import re
from html import unescape

import pytest
from harness import browser, get, pywb
from selectolax.lexbor import LexborHTMLParser
from socialcrawl_extractors.x.sandbox import post_url
from test_history import anna_on, seed
from test_missing import PAGE, PHOTO, answering
from test_views import views

from socialcrawl.sandbox import DAY
from socialcrawl.sandbox.country import SEEDS, SHARES, Country
from socialcrawl.util.index_key import index_key

FRONT = "https://socialcrawl.invalid/denmark/"


def names(html):
    return [node.text().split()[0] for node in LexborHTMLParser(html).css("article .text") if node.text().strip()]


def link(html, text):
    return next((a.attributes["href"] for a in LexborHTMLParser(html).css("a") if text in a.text()), None)


def url_of(user, name):
    return user.posts("--query", name)[0]["url"]


def walk(pages, url, onward):
    while url:
        yield pages[url]
        url = link(pages[url], onward)


def reachable(pages):
    waiting, seen = [FRONT], {FRONT}
    while waiting:
        for url in map(unescape, re.findall(r'(?:href|src)="([^"]+)"', pages.get(waiting.pop(), ""))):
            if url not in seen:
                seen.add(url)
                waiting.append(url)
    return seen


def dead_links(user):
    held = {index_key(record.url) for record in user.records() if record.url.startswith("http")}
    return {url for url in reachable(views(user)) if index_key(url) not in held}


def test_a_conversation_is_shown_whole_and_in_order(user, world):
    anna = world.person("bluesky", "anna.dk")
    root, expected = world.post(anna, "root", ago=9000), ["root"]
    for number in range(110):
        parent = world.post(anna, f"a{number}", ago=8000 - number, reply_to=root)
        expected.append(parent.text)
        for depth in range(25 if number == 3 else 0):
            parent = world.post(anna, f"d{depth}", ago=500 - depth, reply_to=parent)
            expected.append(parent.text)
    user.crawl("@anna.dk")
    pages, top = views(user), url_of(user, "root")
    assert [name for html in walk(pages, top, "Later replies") for name in names(html)] == expected
    deepest = pages[url_of(user, "d24")]
    assert "Earlier posts are not shown here" in deepest and link(deepest, "whole conversation") == top
    assert "110 replies" in "".join(walk(pages, "https://bsky.app/profile/anna.dk", "Older")) and not dead_links(user)


def test_a_hole_in_a_conversation_is_noted(user, world):
    anna = world.person("bluesky", "anna.dk")
    root = world.post(anna, "root", ago=900)
    gone = world.post(world.person("bluesky", "bo.dk"), "gone", ago=800, reply_to=root, deleted=True)
    hidden = world.post(world.person("bluesky", "carl.dk"), "hidden", ago=750, reply_to=root)
    world.post(anna, "orphan", ago=700, reply_to=gone)
    world.post(anna, "answer", ago=600, reply_to=hidden)
    user.crawl("@anna.dk", expect=None)
    user.run("withdraw", user.collection, "@carl.dk")
    html = views(user)[url_of(user, "root")]
    assert names(html) == ["root", "answer", "orphan"] and "not in the archive" in html and "has been withdrawn" in html


@pytest.mark.parametrize("number", range(2))
@pytest.mark.slow
def test_lists_hold_every_post_once_however_they_grow_and_shrink(user, world, number):
    draw, anna, bo = random.Random(number), world.person("bluesky", "anna.dk"), world.person("bluesky", "bo.dk")
    for harvest in range(3):
        for _ in range(110):
            ago = draw.choice(
                [draw.uniform(0, 900 * DAY), 40 * DAY + draw.uniform(0, 7200), 70 * DAY + draw.random() * 30]
            )
            world.post(draw.choice([anna, anna, bo]), f"p{len(world.messages)}", ago + 100, tags=["t"])
        user.crawl("@anna.dk\n@bo.dk")
        if harvest == 1:
            user.run("withdraw", user.collection, "@bo.dk")
        pages, shown = views(user), user.texts()
        for start in ("https://bsky.app/profile/anna.dk", link(pages[url_of(user, shown[0])], "#t")):
            listed = [name for html in walk(pages, start, "Older") for name in names(html)]
            assert sorted(listed) == (shown if "anna" not in start else user.texts("--account", "anna.dk"))
        by_day = [name for url in reachable(pages) if url.startswith(f"{FRONT}days") for name in names(pages[url])]
        assert sorted(by_day) == shown and not dead_links(user)
        assert {name for html in pages.values() for name in names(html)} == set(shown)
    written = len(user.records(series="views"))
    user.run("rebuild", user.collection)
    assert len(user.records(series="views")) == written


def test_an_old_post_that_joins_a_long_list_changes_one_of_its_pages(user, world):
    anna = world.person("bluesky", "anna.dk")
    for number in range(400):
        world.post(anna, f"p{number}", ago=100 + number * DAY / 4)
    user.crawl("@anna.dk")
    written = len(user.records("resource", "views"))
    world.post(anna, "late", ago=50.1 * DAY)
    user.crawl(None)
    new = [record.url for record in user.records("resource", "views")[written:]]
    assert len([url for url in new if "/account/bluesky/" in url]) == 1 and len(new) == 3, new


def test_all_accounts_are_on_the_front_page_or_behind_it(user, world):
    for number in range(130):
        world.post(world.person("x", f"p{number}", name=f"{'AÅБ'[number % 3]}{number}"), "valg")
    user.crawl("x search valg", discover__hops=0)
    assert {f"https://x.com/p{number}" for number in range(130)} <= {
        url
        for page, html in views(user).items()
        if page.startswith(FRONT + "accounts")
        for url in re.findall('href="(.*?)"', html)
    } and not dead_links(user)


def test_what_was_not_captured_has_a_note_until_it_is(user, world, sandbox):
    anna, carl = world.person("x", "anna"), world.person("x", "carl")
    links = [world.page(PAGE, "<p>"), post_url(world.post(carl, "gone", deleted=True)), "https://x.com/nobody"]
    world.post(anna, "p", images=[PHOTO], alt="A boat", links=links, mentions=[carl])
    answering(sandbox, 403, PHOTO, PAGE)
    user.crawl("@anna", expect=3)
    html = views(user)["https://x.com/anna"]
    assert "A photo was not captured: HTTP 403. Its alt text: <bdi>A boat" in html and html.count('class="lost"') == 4
    assert not dead_links(user)
    sandbox.intercept = None
    user.run("patch", user.collection, *user.offline, expect=None)
    html = views(user)["https://x.com/anna"]
    assert f'src="{PHOTO}"' in html and f'href="{PAGE}"' in html and html.count("not in the archive") == 2


def test_a_flickr_video_plays(user, world):
    video = world.page("https://www.flickr.com/photos/anna/1/play/hd/2/", "film", "video/mp4")
    world.post(world.person("flickr", "anna"), "p", video=video)
    user.crawl("flickr timeline anna", expect=None, politeness__ignore_robots_on="flickr.com")
    assert f'<video controls preload="metadata" src="{video}"' in views(user)[url_of(user, "p")]


def test_polls_warnings_and_links_are_shown_as_on_the_platform(user, world):
    anna = world.person("mastodon", "anna@a.example")
    world.post(anna, "warned", warning="Politics <b>", images=[PHOTO], poll={"Yes": 1200, "No": 3})
    world.post(anna, "sensitive", sensitive=True, images=[PHOTO], alt="A wound")
    world.post(world.person("bluesky", "bo.dk"), "linked", links=[world.page(PAGE + "a/long/path/to/a/story", "<p>")])
    user.crawl("@anna@a.example\n@bo.dk")
    warned, sensitive, linked = (
        LexborHTMLParser(views(user)[url_of(user, name)]) for name in ("warned", "sensitive", "linked")
    )
    hidden = warned.css_first("article details:not([open])")
    assert hidden.css("img") and all(text in hidden.text() for text in ("Politics <b>", "warned", "Yes1,200"))
    assert "A wound" in sensitive.css_first("article details:not([open]) figure").text()
    assert linked.css_first("article").text().count("avis.example") == 1


def test_talks_go_both_ways_and_are_labelled(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    first = world.post(anna, "a", ago=900, mentions=[bo])
    for ago in (800, 700):
        world.post(bo, "b", ago, reply_to=first, mentions=[anna])
    user.crawl("@anna\n@bo")
    talks = " ".join(LexborHTMLParser(views(user)["https://x.com/anna"]).css_first("dl").text(separator=" ").split())
    assert talks == "From this account to @bo 1 mention To this account from @bo 2 replies"


def test_a_citation_goes_on_showing_its_version(user, world):
    def cited():
        text = LexborHTMLParser(views(user)[user.posts()[0]["url"]]).text()
        assert "from api.x.com" in text
        return re.search(r"at (\d{14})/(\S+)", text).groups()

    post = world.post(world.person("x", "anna"), "first", ago=900)
    user.crawl("@anna")
    citations = {"first": cited()}
    for text, ago in (("second", 500), ("third", 100)):
        post = world.edit(post, text, ago)
        user.crawl(None)
        citations[text] = cited()
    with pywb(user.collection) as replay:
        for text, (time, url) in citations.items():
            assert names(get(replay.replace("mp_", f"{time}mp_") + url)[1].decode()) == [text]


def test_seeds_as_they_were_written_lead_to_their_views(user, world):
    world.post(world.person("x", "anna"), "p", tags=["havnen"])
    user.crawl("x search #havnen\n@anna\ntwitter.com/search/%23havnen\ntwitter.com/#!/anna")
    with pywb(user.collection) as replay:
        for url in ("https://twitter.com/search/%23havnen", "https://twitter.com/?_escaped_fragment_=/anna"):
            assert names(get(replay + url)[1].decode()) == ["p"]


@pytest.mark.slow
def test_a_browser_that_is_given_a_hashbang_seed_gets_to_its_view(user, world):
    for name in ("anna", "bo"):
        world.post(world.person("x", name), f"by-{name}")
    user.crawl("twitter.com/#!/anna\n@bo\nhttp://www.twitter.com/#!/bo")
    with pywb(user.collection) as replay, browser() as (page, _):
        page.goto(replay.replace("mp_", "") + "https://twitter.com/#!/bo")
        page.frame_locator("iframe").get_by_text("by-bo").wait_for()
    user.run("withdraw", user.collection, "@bo")
    assert re.findall(r'<li id="(.*?)"', views(user)["https://twitter.com/"]) == ["!/anna"]


@pytest.mark.slow
def test_a_post_says_when_it_was_captured_however_late_its_view_is_made(user, world):
    anna = world.person("x", "anna")
    post = world.post(anna, "first", ago=900)
    user.crawl("@anna")
    date = next(record.headers["WARC-Date"] for record in user.records("response", "api") if b"first" in record.payload)
    world.post(anna, "answer", ago=5, reply_to=post)
    user.crawl(None)
    html = views(user)[url_of(user, "first")]
    assert names(html) == ["first", "answer"]
    assert f"Captured {date[:19].replace('T', ' ')} UTC from api.x.com" in LexborHTMLParser(html).text()


@pytest.mark.slow
def test_a_video_that_was_not_captured_has_a_note_and_no_player(user, world, sandbox):
    video = world.page("https://v.example/1.mp4", "film", "video/mp4")
    world.post(world.person("x", "anna"), "p", video=video)
    answering(sandbox, 403, video)
    user.crawl("@anna", expect=3)
    html = views(user)["https://x.com/anna"]
    assert "A video was not captured: HTTP 403" in html and "<video" not in html


@pytest.mark.slow
def test_a_mention_of_an_account_that_was_not_captured_leads_to_a_note(user, world):
    world.post(world.person("x", "anna"), "p", mentions=[world.person("x", "carl")])
    user.crawl("@anna", discover__hops=0)
    pages = views(user)
    assert "This collection shows no posts here" in pages[link(pages[url_of(user, "p")], "@carl")]


@pytest.mark.slow
def test_a_post_in_a_list_has_a_link_with_a_label(user, world):
    world.post(world.person("x", "anna"), "p")
    user.crawl("@anna")
    assert link(views(user)["https://x.com/anna"], "Open post") == url_of(user, "p")


@pytest.mark.slow
def test_a_day_has_the_posts_of_all_platforms(user, world):
    noon, platforms = world.now() % DAY + DAY / 2, ["x", "bluesky", "mastodon"]  # seconds ago
    for number, platform in enumerate(platforms):
        world.post(anna_on(world, platform), platform, ago=noon + number)
    user.crawl("\n".join(map(seed, platforms)))
    pages = views(user)
    days = [names(pages[url]) for url in reachable(pages) if url.startswith(f"{FRONT}days")]
    assert list(filter(None, days)) == [platforms]


@pytest.mark.slow
def test_the_demo_shows_a_long_thread_an_edit_a_poll_a_video_and_a_missing_photo(user, world):
    made = Country(world).add_showpieces()
    options = [word for share in SHARES.values() for setting in share.settings for word in ("--set", setting)]
    user.crawl(SEEDS, "--lang", "da,fo", "--country", "DK,FO", *options, expect=None)
    world.edit(made["edit"], made["edit"].text.replace("lukke", "udvide"))
    user.crawl(None, expect=None)
    pages = views(user)
    shown = {name: pages[url_of(user, f'"{post.text}"')] for name, post in made.items()}
    assert len(names(shown["thread"])) == 46 and "<del>lukke</del><ins>udvide</ins>" in shown["edit"]
    assert "412" in shown["poll"] and "<video" in shown["video"] and "A photo was not captured" in shown["photo"]
