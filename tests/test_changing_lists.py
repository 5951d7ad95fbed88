"""Lists that grow, shrink or break off between harvests."""

import re
import shutil
import time

import pytest
from aiohttp import web
from socialcrawl_extractors.x.sandbox import post_id
from test_lists import SERVER, many
from test_missing import gaps, table
from test_streams import listen, say

from socialcrawl.sandbox import DAY
from socialcrawl.warc.losses import Losses

pytestmark = pytest.mark.slow

HANDLES = {"x": "anna", "bluesky": "anna.dk", "mastodon": "anna@a.example", "tumblr": "anna", "flickr": "anna"}
LISTS = "tagged|timelines|searchPosts|photos.search"
EMPTY = {
    "mastodon": [],
    "bluesky": {"posts": []},
    "tumblr": {"response": []},
    "flickr": {"stat": "ok", "photos": {"page": 1, "pages": 0, "photo": []}},
}


def crawl(user, seeds, **settings):
    return user.crawl(seeds, expect=None, **SERVER | settings)


def acknowledge(user):
    user.run("gaps", user.collection, "all", "--acknowledge")


@pytest.mark.parametrize("seed", ["x search klima", "x archive klima", "@anna"])
def test_one_empty_page_of_x_does_not_end_its_list(user, world, sandbox, seed):
    many(world, world.person("x", "anna"), 250)
    done = []

    async def once(request, answer):
        if "_token" in request.query_string and not done:
            done.append(1)
            return web.json_response({"meta": {"result_count": 0}})
        return await answer()

    sandbox.intercept = once
    crawl(user, seed)
    assert len(user.posts()) == 250


def test_post_ids_are_bought_once_so_a_small_budget_gets_through_them(user, world, sandbox):
    posts = many(world, world.person("x", "anna"), 100)
    crawl(user, "\n".join(f"x post {post_id(p)}" for p in posts), budget__usd=0.25)
    for _ in range(3):
        world.clock_offset += DAY
        crawl(user, None)
    assert len(user.posts()) == 100 and sandbox.x.billed < 0.6


def test_an_acknowledged_break_does_not_cover_the_next(user, world, sandbox):
    anna = world.person("mastodon", "anna@a.example")
    listen(user, "mastodon stream #klima", "0.5s", **SERVER).wait()
    assert listen(user, None, "0.5s").wait().status == 3  # the restart, which was filled
    acknowledge(user)
    sandbox.wire.down = True
    run = user.start(*user.arguments(None, "--for", "1.5s", command="stream"))
    say(user, anna, "lost")
    run.wait()
    assert run.status == 3  # it never connected at all


def test_an_acknowledged_count_does_not_cover_a_far_greater_loss(user, world, sandbox):
    anna = world.person("x", "anna")
    many(world, anna, 20)
    crawl(user, "@anna")
    for n in range(10):
        world.post(anna, "late", ago=9000 + n)
    world.post(anna, "new", ago=1000)
    assert crawl(user, None).status == 3
    acknowledge(user)  # 21 of 31
    for n in range(200):
        world.post(anna, "late", ago=10000 + n)
    world.post(anna, "new", ago=500)
    run = crawl(user, None)
    assert run.status == 3  # 22 of 232


@pytest.mark.parametrize("platform", ["bluesky", "mastodon"])
def test_replies_that_come_after_the_first_harvest_are_fetched(user, world, platform):
    anna, bo = (
        world.person(platform, HANDLES[platform]),
        world.person(platform, HANDLES[platform].replace("anna", "bo")),
    )
    root = world.post(anna, "root", ago=600)
    world.post(bo, "first", ago=500, reply_to=root)
    crawl(user, f"{platform} timeline {HANDLES[platform]}")
    for n in range(30):
        world.post(bo, "reply", ago=n + 1, reply_to=root)
    crawl(user, None)
    world.clock_offset = DAY
    crawl(user, None)
    assert len(user.posts()) == 32


def test_an_old_x_thread_gives_its_root_and_a_gap(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    root = world.post(anna, "root", ago=20 * DAY)
    for n in range(30):
        world.post(bo, "reply", ago=19 * DAY - n, reply_to=root)
    crawl(user, f"x thread {post_id(root)}")
    assert user.texts() == ["root"] and "expired" in [gap["cause"] for gap in gaps(user)]


def test_a_seed_that_one_stream_left_out_is_filled_by_the_next(user, world, sandbox):
    platform = "bluesky"
    name = HANDLES[platform].replace("anna", "bo")
    world.person(platform, HANDLES[platform])
    bo = world.person(platform, name)

    async def fail(request, answer):
        return web.Response(status=500) if name in re.split("[=&,]|%2C", request.query_string) else await answer()

    listen(user, f"{platform} timeline {HANDLES[platform]}", "0.3s").wait()
    sandbox.intercept = fail
    run = listen(user, f"{platform} timeline {HANDLES[platform]}\n{platform} timeline {name}", "1.5s")
    say(user, bo, "missed")
    time.sleep(0.2)
    say(user, world.find(platform, HANDLES[platform]), "heard")
    assert run.wait().status == 3
    sandbox.intercept = None
    listen(user, None, "1s").wait()
    assert "missed" in user.texts()


@pytest.mark.parametrize("platform", ["bluesky", "tumblr", "flickr"])
def test_deletions_do_not_hide_imported_posts(user, world, sandbox, platform):
    anna = world.person(platform, HANDLES[platform])
    sandbox.parts[platform].page_size = 20
    posts = many(world, anna, 60, DAY)
    crawl(user, f"{platform} timeline {HANDLES[platform]}")
    for post in posts[:20]:
        post.deleted = True
    for n in range(15):
        world.post(anna, "imported", ago=50.5 * DAY + n)
    crawl(user, None)
    world.clock_offset = 40 * DAY
    crawl(user, None)
    assert user.texts().count("imported") == 15


@pytest.mark.parametrize("seed", ["flickr tag klima", "tumblr tag klima", "mastodon hashtag klima"])
def test_empty_pages_in_two_harvests_of_one_day_end_no_list(user, world, sandbox, seed):
    platform = seed.split()[0]
    many(world, world.person(platform, HANDLES[platform]), 60, 7200)
    sandbox.parts[platform].page_size = 20
    calls = []

    async def one_page_a_harvest(request, answer):
        if re.search(LISTS, str(request.url)):
            calls.append(1)
            if len(calls) > 1:
                return web.json_response(EMPTY[platform])
        return await answer()

    sandbox.intercept = one_page_a_harvest
    crawl(user, seed)
    calls.clear()
    crawl(user, None)
    assert gaps(user)
    sandbox.intercept = None
    crawl(user, None)
    assert len(user.posts()) == 60


@pytest.mark.parametrize(
    "seed", ["mastodon hashtag klima", "bluesky search klima", "tumblr tag klima", "flickr tag klima"]
)
def test_an_empty_first_page_where_posts_are_known_is_a_gap(user, world, sandbox, seed):
    platform = seed.split()[0]
    anna = world.person(platform, HANDLES[platform])
    many(world, anna, 5)
    crawl(user, seed)
    world.post(anna, "new klima", tags=["klima"])

    async def empty(request, answer):
        return web.json_response(EMPTY[platform]) if re.search(LISTS, str(request.url)) else await answer()

    sandbox.intercept = empty
    assert crawl(user, None).status == 3


def test_a_limit_on_a_feed_moves_on(user, world, sandbox):
    anna = world.person("bluesky", "anna.dk")
    many(world, anna, 250)
    sandbox.bluesky.groups["f"] = [anna]
    crawl(user, "https://bsky.app/profile/anna.dk/feed/f", limits__posts_per_seed=100)
    for _ in range(3):
        crawl(user, None)
    assert len(user.posts()) == 250


def test_a_list_of_accounts_answers_for_its_members(user, world, sandbox):
    anna = world.person("bluesky", "anna.dk")
    many(world, anna, 5)
    sandbox.bluesky.groups["f"] = [anna]

    async def fail(request, answer):
        return web.Response(status=500) if "getAuthorFeed" in request.path else await answer()

    sandbox.intercept = fail
    crawl(user, "https://bsky.app/profile/anna.dk/lists/f")
    state = next(iter(table(user).values()))["state"]
    sandbox.intercept = None
    crawl(user, None)
    assert (state, next(iter(table(user).values()))["posts"]) == ("partial", "5")


def test_a_patch_of_the_seed_buys_a_short_timeline_again(user, world):
    anna = world.person("x", "anna")
    many(world, anna, 5)
    crawl(user, "@anna")
    many(world, anna, 20, step=1)
    world.post(anna, "new", ago=100)
    assert crawl(user, None).status == 3
    user.run("patch", user.collection, "@anna", *user.offline)
    assert len(user.posts()) == 26


def test_a_correction_above_what_is_booked_is_refused(user, world):
    assert "more than the $0.00 booked" in user.crawl("@anna", budget__unbilled_usd=5, expect=2).err


def test_a_search_that_is_down_leaves_its_older_posts_a_gap_too(user, world, sandbox):
    anna = world.person("mastodon", "anna@a.example")
    for number in range(30):
        world.post(anna, f"p{number} vejr", ago=100 + 600 * number)
    crawl(user, "mastodon search vejr@a.example", limits__posts_per_seed=6)
    sandbox.mastodon.search_is_down = True
    crawl(user, None, limits__posts_per_seed="none")
    assert any("start" not in gap for gap in gaps(user))
    world.clock_offset += 2 * DAY
    crawl(user, None)
    sandbox.mastodon.search_is_down = False
    crawl(user, None)
    assert len(user.posts()) == 30


def test_old_dates_that_crowd_out_a_second_are_a_gap(user, world, sandbox):
    anna, sandbox.tumblr.page_size = world.person("tumblr", "anna"), 5
    moment = int(world.now()) - 5000
    for number, ago in enumerate((9000, 0, 0)):
        world.post(anna, f"p{number}", tags=["klima"]).time = moment - ago + number / 10
    for number in range(4):
        world.post(anna, f"old{number}", 400 - 20 * number, tags=["klima"], dated=moment - (500 + number) * DAY)
        world.post(anna, f"new{number}", 410 - 20 * number, tags=["klima"])
    crawl(user, "tumblr hashtag klima")
    assert len(user.posts()) == 10 and "crowded" in {gap["cause"] for gap in gaps(user)}


@pytest.mark.parametrize("years", [0.01, 8])
def test_a_run_of_old_dates_at_the_end_of_a_page_skips_nothing(user, world, years):
    anna = world.person("tumblr", "anna")
    for number in range(60):
        dated = world.now() - years * 365 * DAY - number if 10 <= number < 22 else None
        world.post(anna, f"p{number}", 100 + 60 * number, tags=["klima"], dated=dated)
    crawl(user, "tumblr hashtag klima")
    assert len(user.posts()) == 60


def test_a_rebuild_counts_a_post_once_however_many_lists_gave_it(user, world):
    """How often a post is met depends on the order of the calls, which machines that share a store do not keep."""
    many(world, world.person("bluesky", "anna.dk"), 5)
    crawl(user, "bluesky search klima\nbluesky hashtag klima\nbluesky timeline anna.dk")
    shutil.rmtree(user.collection / "state")
    for warc in user.warcs("api"):
        warc.unlink()
    user.run("rebuild", user.collection, "--accept-loss", expect=None)
    assert sum(loss.posts for loss in Losses(user.collection).all) == 5
