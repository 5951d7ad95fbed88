"""A list counts as covered only on evidence."""

import json
import time

import pytest
from aiohttp import web
from harness import hits

from socialcrawl.sandbox import DAY

YEAR = 365 * DAY
SERVER = {"mastodon__server": "a.example", "discover__hops": 0}


def many(world, author, count, step=60, **details):
    return [world.post(author, f"p{n} klima", ago=5000 + step * n, tags=["klima"], **details) for n in range(count)]


@pytest.mark.parametrize("dated", [[4], [19], [17, 18, 19, 37]])
def test_back_dated_posts_do_not_make_a_tag_skip_years(user, world, dated):
    posts = many(world, world.person("tumblr", "anna"), 60)
    for number in dated:
        posts[number].dated = world.now() - 8 * YEAR - number
    user.crawl("tumblr tag klima", discover__hops=0)
    assert len(user.posts()) == 60


def test_a_search_that_goes_empty_is_a_gap_and_is_made_up_for(user, world, sandbox):
    async def down_after_a_page(request, answer):
        sandbox.mastodon.search_is_down = len(hits(sandbox, "v2/search")) > 1
        return await answer()

    many(world, world.person("mastodon", "anna@a.example"), 120, step=0.3)
    sandbox.intercept = down_after_a_page
    user.crawl("mastodon search klima", expect=3, **SERVER)
    assert len(user.posts()) == 40 and [gap["cause"] for gap in user.gaps()] == ["empty"]
    sandbox.intercept = None
    assert "search of a.example is down or switched off" in user.crawl(None, expect=3).out
    sandbox.mastodon.search_is_down = False
    user.crawl(None)
    assert len(user.posts()) == 120


def test_a_list_that_ends_in_an_empty_page_is_asked_again_by_the_next_harvest(user, world, sandbox):
    async def empty(request, answer):
        return web.json_response([]) if "max_id" in request.query else await answer()

    many(world, world.person("mastodon", "anna@a.example"), 50, step=4000)
    sandbox.intercept = empty
    user.crawl("mastodon hashtag klima", expect=3, **SERVER)
    sandbox.intercept = None
    user.crawl(None)
    assert len(user.posts()) == 50


@pytest.mark.parametrize(
    ("platform", "handle", "seed"),
    [("mastodon", "anna@a.example", "mastodon hashtag klima"), ("bluesky", "anna.dk", "bluesky search klima")],
)
def test_late_posts_come_within_an_hour_at_once_and_within_two_days_by_the_next_day(
    user, world, sandbox, platform, handle, seed
):
    anna = world.person(platform, handle)
    sandbox.parts[platform].page_size = 5
    many(world, anna, 40, step=5000)
    user.crawl(seed, **SERVER)
    world.post(anna, "minutes klima", ago=5600, tags=["klima"])
    world.post(anna, "day klima", ago=1.5 * DAY, tags=["klima"])
    user.crawl(None)
    assert user.texts()[0] == "minutes"
    world.clock_offset = DAY
    user.crawl(None)
    assert user.texts()[:2] == ["day", "minutes"]


@pytest.mark.parametrize(("platform", "handle"), [("bluesky", "anna.dk"), ("tumblr", "anna"), ("flickr", "anna")])
def test_posts_that_are_imported_under_old_dates_are_found_by_the_count(user, world, sandbox, platform, handle):
    anna = world.person(platform, handle)
    sandbox.parts[platform].page_size = 20
    posts = many(world, anna, 45, step=DAY)
    if platform == "bluesky":
        world.post(anna, repost_of=posts[0])
    user.crawl(f"{platform} timeline {handle}")
    for number in range(5):
        world.post(anna, "imported", ago=(10.5 + number) * DAY)
    user.crawl(None)
    assert user.texts().count("imported") == 5
    assert user.summary()["seeds"][0]["count"] == "50 of about 50 posts"


def test_a_count_that_private_posts_explain_is_minor_and_is_not_chased_daily(user, world, sandbox):
    anna = world.person("mastodon", "anna@a.example")
    many(world, anna, 112, step=DAY)
    many(world, anna, 8, visibility="private")
    assert "only minor gaps" in user.crawl("@anna@a.example").out
    assert "112 of about 120 posts" in user.run("status", user.collection).out
    for _ in range(2):
        world.post(anna, visibility="private")
        sandbox.hits.clear()
        user.crawl(None)
    assert len(hits(sandbox, "/statuses")) <= 2


def test_a_short_page_of_a_search_is_not_its_end(user, world, sandbox):
    posts = many(world, world.person("bluesky", "anna.dk"), 500)
    posts[150].hidden, sandbox.bluesky.search_reach = True, 200
    user.crawl("bluesky search klima", discover__hops=0)
    assert len(user.posts()) == 499


@pytest.mark.parametrize("hidden", [range(50, 150), range(100)])
def test_whole_pages_of_hidden_hits_are_not_the_end_of_a_search(user, world, hidden):
    posts = sorted(many(world, world.person("mastodon", "anna@a.example"), 200), key=lambda post: -post.time)
    for number in hidden:
        posts[number].hidden = True
    user.crawl("mastodon search klima@a.example", **SERVER)
    assert len(user.posts()) == 100
    assert "its hits are hidden" in user.run("gaps", user.collection, "--all").out
    posts[90].hidden = False
    user.crawl(None)
    assert len(user.posts()) == 101


@pytest.mark.parametrize("token", [False, True])
def test_a_long_thread_is_whole_with_the_token_and_a_gap_without(user, world, token):
    anna, bo = (world.person("mastodon", f"{name}@a.example") for name in ("anna", "bo"))
    root = world.post(anna, "root", ago=9000)
    world.post(bo, "hemmelig", reply_to=root, visibility="private")
    for number in range(99):
        world.post(bo, "reply", ago=number + 200, reply_to=root)
    if not token:
        user.env["MASTODON_TOKEN"] = None
    out = user.crawl("@anna@a.example", expect=0 if token else 3, **SERVER).out
    assert user.texts().count("reply") == (99 if token else 59) and b"hemmelig" not in user.everything_written()
    assert token or "59 of about 99 replies" in out


def test_ids_that_are_not_numbers(user, world, sandbox):
    anna = world.person("mastodon", "anna@gts.example")
    many(world, anna, 50)
    user.crawl(
        "mastodon hashtag klima@gts.example\n@anna@gts.example\nmastodon search klima", mastodon__server="gts.example"
    )
    world.post(world.person("mastodon", "bo@gts.example"), "new", tags=["klima"])
    user.crawl(None, discover__hops=0)
    assert len(user.posts()) == 51 and not hits(sandbox, "since_id")


def test_a_blog_with_sixty_posts_in_one_second(user, world, sandbox):
    anna = world.person("tumblr", "anna")
    for number, post in enumerate(many(world, anna, 120)):
        post.dated = int(world.now() - DAY) if 30 <= number < 90 else None
    user.crawl("tumblr blog anna", "--until", time.strftime("%Y-%m-%dT%H:%M", time.gmtime(world.now() - 200)))
    assert len(user.posts()) == 120 and len(hits(sandbox, "/posts?")) <= 7


def test_an_account_that_is_suspended_or_has_moved_is_a_gap_also_later(user, world):
    anna, bo, new = (world.person("mastodon", name) for name in ("anna@a.example", "bo@a.example", "bo@b.example"))
    anna.state = "suspended"
    assert "anna@a.example: suspended" in user.crawl("@anna@a.example\n@bo@a.example", expect=3).out
    bo.moved_to = new
    assert "bo@a.example: it has moved to @bo@b.example" in user.crawl(None, expect=3).out


def test_users_are_told_that_search_has_no_reposts(user):
    user.crawl("x search klima")
    assert "2026-05-04" in user.run("status", user.collection).out
    assert "2026-05-04" in (user.harvest / "report.html").read_text()


def test_pages_that_are_too_large_for_the_server_get_smaller(user, world, sandbox):
    many(world, world.person("x", "anna"), 40)
    sandbox.x.largest_page = 30
    user.crawl("x archive klima", discover__hops=0, politeness__max_wait=0.01)
    assert len(user.posts()) == 40


def test_mastodons_other_habits(user, world, sandbox):
    async def as_misskey_and_hometown(request, answer):
        response = await answer()
        if "/timelines/" in request.path and (statuses := json.loads(response.body)):
            for first in statuses[:-1]:
                first["account"]["acct"] = "ida@uni.test"
                first["content"] = '<a href="https://social.uni.test/tags/Klima" rel="nofollow">#Klima</a>'
                first["card"] = {"url": page, "image": card}
            statuses[-1]["local_only"] = True
            response.body = json.dumps(statuses).encode()
        return response

    page, card = world.page("https://avis.example/", "<p>"), world.image("https://files.a.example/card.svg")
    photo = "https://files.uni.test/1.svg"
    world.post(world.person("mastodon", "ida@social.uni.test"), "x", tags=["klima"], images=[photo])
    world.post(world.person("mastodon", "bo@a.example"), "local", ago=900, tags=["klima"])
    sandbox.intercept = as_misskey_and_hometown
    user.crawl("mastodon hashtag klima@a.example", discover__hops=0)
    [post] = user.posts()
    assert (post["author"], post["links"], post["media"]) == ("ida@uni.test", [page], [photo, card])
    assert {photo, card} <= user.captured() and not hits(sandbox, "media_proxy")


@pytest.mark.slow
def test_a_server_that_never_had_a_search_is_a_gap(user, world, sandbox):
    many(world, world.person("mastodon", "anna@a.example"), 5)
    sandbox.mastodon.search_is_down = True
    assert "search of a.example is down or switched off" in user.crawl("mastodon search klima", expect=3, **SERVER).out


@pytest.mark.slow
def test_posts_that_are_imported_below_the_oldest_are_found_by_the_count(user, world):
    anna = world.person("bluesky", "anna.dk")
    many(world, anna, 120)
    user.crawl("@anna.dk")
    for number in range(5):
        world.post(anna, "imported", ago=12 * YEAR + number)
    user.crawl(None)
    assert user.texts().count("imported") == 5


@pytest.mark.slow
def test_an_account_that_had_moved_before_its_first_lookup_is_a_gap(user, world):
    bo = world.person("mastodon", "bo@a.example")
    bo.moved_to = world.person("mastodon", "bo@b.example")
    assert "bo@a.example: it has moved to @bo@b.example" in user.crawl("@bo@a.example", expect=3).out
