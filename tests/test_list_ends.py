"""Where a list seems to end, or to leap back in time, though it does not."""

import json
import random
import re
import time

import pytest
from aiohttp import web
from harness import hits
from test_changing_lists import EMPTY, HANDLES, LISTS, crawl
from test_lists import SERVER, YEAR, many
from test_missing import gaps

from socialcrawl.plugin import seconds
from socialcrawl.sandbox import DAY

pytestmark = pytest.mark.slow

TAGS = ["mastodon hashtag klima", "bluesky search klima", "tumblr tag klima", "flickr tag klima"]
EMPTY_TIMELINE = {"mastodon": [], "bluesky": {"feed": []}, "tumblr": {"response": {"posts": []}}}
TIMELINES = "/statuses|getAuthorFeed|/posts"


def causes(user, *options):
    return [gap["cause"] for gap in gaps(user, *options)]


def empty_after(sandbox, pages, path, body):
    """The server answers so many calls of a list, and is then in trouble."""
    calls = []

    async def intercept(request, answer):
        if re.search(path, str(request.url)):
            calls.append(request)
            if len(calls) > pages:
                return web.json_response(body)
        return await answer()

    sandbox.intercept = intercept


def days_ago(world, days):
    return time.strftime("%Y-%m-%d", time.gmtime(world.now() - days * DAY))


@pytest.mark.parametrize("count", [1, 7, 20, 40])
@pytest.mark.parametrize("seed", TAGS[::2])
def test_a_list_that_really_ends_leaves_no_gap(user, world, seed, count):
    platform = seed.split()[0]
    many(world, world.person(platform, HANDLES[platform]), count)
    assert "no known gaps" in crawl(user, seed).out and len(user.posts()) == count


@pytest.mark.parametrize("seed", TAGS)
def test_a_list_that_has_never_shown_a_post_is_a_minor_gap_until_it_does(user, world, sandbox, seed):
    platform = seed.split()[0]
    many(world, world.person(platform, HANDLES[platform]), 5)
    empty_after(sandbox, 0, LISTS, EMPTY[platform])
    run = crawl(user, seed)
    assert run.status == 0 and "no known gaps" not in run.out and causes(user, "--all") == ["unconfirmed"]
    sandbox.intercept = None
    assert "no known gaps" in crawl(user, None).out and len(user.posts()) == 5


@pytest.mark.parametrize("seed", TAGS)
def test_a_list_that_is_empty_where_a_limit_left_off_is_a_gap_for_days(user, world, sandbox, seed):
    platform = seed.split()[0]
    many(world, world.person(platform, HANDLES[platform]), 60, DAY)
    sandbox.parts[platform].page_size = 20
    crawl(user, seed, limits__posts_per_seed=20)
    for _ in range(2):
        empty_after(sandbox, 1, LISTS, EMPTY[platform])
        assert crawl(user, None, limits__posts_per_seed="none").status == 3
        world.clock_offset += DAY
    sandbox.intercept = None
    assert crawl(user, None).status == 0 and len(user.posts()) == 60


@pytest.mark.parametrize("platform", EMPTY_TIMELINE)
@pytest.mark.parametrize("pages", [0, 1])
def test_a_timeline_that_goes_empty_above_the_start_date_is_a_gap(user, world, sandbox, platform, pages):
    many(world, world.person(platform, HANDLES[platform]), 60, DAY)
    sandbox.parts[platform].page_size = 10
    empty_after(sandbox, pages, TIMELINES, EMPTY_TIMELINE[platform])
    user.crawl(f"{platform} timeline {HANDLES[platform]}", "--since", days_ago(world, 40), expect=3)
    sandbox.intercept = None
    assert "no known gaps" in user.crawl(None).out and 40 <= len(user.posts()) <= 41


@pytest.mark.parametrize("since", [40, 100])
def test_a_timeline_that_lacks_its_cursor_is_a_gap_and_is_read_again(user, world, sandbox, since):
    async def without_cursor(request, answer):
        response = await answer()
        if "getAuthorFeed" in request.path:
            return web.json_response({"feed": json.loads(response.body)["feed"][:9]})
        return response

    many(world, world.person("bluesky", "anna.dk"), 60, DAY)
    sandbox.intercept = without_cursor
    user.crawl("bluesky timeline anna.dk", "--since", days_ago(world, since), expect=3)
    sandbox.intercept = None
    assert "no known gaps" in user.crawl(None).out and len(user.posts()) >= min(since, 60)


def test_a_count_that_stays_short_is_chased_ever_more_seldom_and_a_recount_that_helps_costs_no_wait(
    user, world, sandbox
):
    def reads_all():
        sandbox.hits.clear()
        crawl(user, None)
        return len(hits(sandbox, "/statuses")) >= 10

    anna, sandbox.mastodon.page_size = world.person("mastodon", "anna@a.example"), 5
    many(world, anna, 50, 3 * DAY)
    crawl(user, "@anna@a.example", history__days=0)
    for number in range(4):
        world.post(anna, "imported", ago=(100 + number) * DAY)
        assert reads_all() and user.texts().count("imported") == number + 1
    many(world, anna, 30, visibility="private")
    days = []
    for _ in range(6):
        days.append(reads_all())
        world.clock_offset += 1.01 * DAY
    assert days == [True, True, True, False, True, False]


def test_the_wait_between_recounts_ends_once_the_count_agrees(user, world, sandbox):
    anna, sandbox.mastodon.page_size = world.person("mastodon", "anna@a.example"), 5
    many(world, anna, 20, 3 * DAY)
    world.post(anna, "oldest", ago=200 * DAY)
    crawl(user, "@anna@a.example", history__days=0)
    private = []
    for _ in range(2):
        private.append(world.post(anna, "private", visibility="private"))
        crawl(user, None)
    for message in private:
        message.deleted = True
    crawl(user, None)
    world.post(anna, "imported", ago=100 * DAY)
    crawl(user, None)
    assert "imported" in user.texts()


def test_a_recount_that_was_cut_off_does_not_excuse_the_next_post_that_is_slipped_in(user, world, sandbox):
    anna, sandbox.mastodon.page_size = world.person("mastodon", "anna@a.example"), 5
    many(world, anna, 50, 3 * DAY)
    crawl(user, "@anna@a.example", history__days=0)
    world.post(anna, "imported", ago=100 * DAY)

    async def failing_at_the_end(request, answer):
        response = await answer()
        is_recount = len(hits(sandbox, "/statuses")) > 8
        return web.Response(status=503) if is_recount and response.body == b"[]" else response

    sandbox.hits.clear()
    sandbox.intercept = failing_at_the_end
    crawl(user, None, network__retry_delay=0.005)
    assert "imported" in user.texts() and causes(user) == ["failed"]
    sandbox.intercept = None
    world.post(anna, "slipped", ago=50 * DAY)
    crawl(user, None)
    assert "slipped" in user.texts()


def test_followers_that_are_counted_but_not_listed_are_a_gap(user, world, sandbox):
    anna = world.person("mastodon", "anna@a.example")
    anna.followers = [world.person("mastodon", f"f{number}@a.example") for number in range(12)]
    empty_after(sandbox, 0, "/followers", [])
    assert "0 of about 12 followers" in user.crawl("mastodon followers anna@a.example", expect=3).out
    sandbox.intercept = None
    user.crawl(None, discover__hops=0)
    assert not gaps(user, "--all")


def tag(world, sandbox, dates):
    """Posts a minute apart, the newest first. A date that is given is so many seconds back."""
    sandbox.tumblr.ids_hold_time, anna = True, world.person("tumblr", "anna")
    return [
        world.post(anna, f"p{n}", 100 + 60 * n, tags=["klima"], dated=back and world.now() - back)
        for n, back in enumerate(dates)
    ]


def lost_outside_gaps(user, posts):
    held, listed = set(user.texts()), gaps(user)
    spans = [(seconds(gap["start"]) - 1, seconds(gap["end"]) + 1) for gap in listed]
    lost = (post for post in posts if post.text not in held)
    return [p.text for p in lost if not any(a <= t <= b for a, b in spans for t in (p.time, p.dated or p.time))]


def test_a_few_posts_dated_back_by_hours_at_the_end_of_a_page_skip_nothing(user, world, sandbox):
    tag(world, sandbox, [None] * 14 + [3600 + n for n in range(6)] + [None] * 60)
    assert crawl(user, "tumblr tag klima").status == 0 and len(user.posts()) == 80


@pytest.mark.parametrize("newer", [0, 20])
def test_a_page_of_old_dates_hides_the_posts_behind_it_and_that_is_a_gap(user, world, sandbox, newer):
    posts = tag(world, sandbox, [None] * newer + [8 * YEAR + n for n in range(45)] + [None] * 10)
    assert crawl(user, "tumblr tag klima").status == 3 and causes(user) == ["crowded"]
    assert len(user.posts()) == newer + 45 and not lost_outside_gaps(user, posts)
    assert crawl(user, None).status == 0 and causes(user) == ["crowded"]


def test_old_dates_that_arrive_after_a_harvest_are_all_read(user, world, sandbox):
    [first, *_] = tag(world, sandbox, [None] * 5)
    crawl(user, "tumblr tag klima")
    world.clock_offset += 600
    for number in range(30):
        world.post(first.author, "imported", 10 + number, tags=["klima"], dated=world.now() - YEAR - number)
    crawl(user, None)
    assert user.texts().count("imported") == 30


@pytest.mark.parametrize("number", range(25))
def test_whatever_the_dates_a_tags_post_is_held_or_inside_a_gap(user, world, sandbox, number):
    draw, dates = random.Random(number), []
    while len(dates) < 90:
        back = draw.choice([None, None, 3 * 3600, 5 * DAY, 8 * YEAR])
        dates += [back and back * draw.uniform(1, 1.5) for _ in range(draw.choice([1, 3, 6, 19, 22]))]
    posts = tag(world, sandbox, dates)
    crawl(user, "tumblr tag klima")
    assert not lost_outside_gaps(user, posts)


X_EMPTY = {"meta": {"result_count": 0}}


@pytest.mark.parametrize("seed", ["x search klima", "x archive klima", "@anna"])
def test_empty_pages_end_no_paid_list(user, world, sandbox, seed):
    many(world, world.person("x", "anna"), 40, 3600)
    sandbox.x.page_size = 10
    empty_after(sandbox, 1, "/tweets", X_EMPTY)
    user.crawl(seed, "--since", days_ago(world, 5), expect=None, discover__hops=0)
    assert len(user.posts()) == 10 and causes(user, "--all") == ["empty"]
    sandbox.intercept = None
    assert "no known gaps" in crawl(user, None).out and len(user.posts()) == 40


@pytest.mark.parametrize("seed", [*TAGS, "x archive klima"])
def test_days_of_empty_pages_prove_nothing_of_a_list_that_has_shown_no_post(user, world, sandbox, seed):
    platform = seed.split()[0]
    for number in range(30):
        world.post(
            world.person(platform, HANDLES[platform].replace("anna", f"a{number}")),
            "klima",
            (5 + number) * DAY,
            tags=["klima"],
        )
    sandbox.parts[platform].page_size, until = 10, ("--until", days_ago(world, 2))
    empty_after(sandbox, 0, LISTS + "|/tweets", EMPTY.get(platform, X_EMPTY))
    for _ in range(3):
        user.crawl(seed, *until, **SERVER)
        assert causes(user, "--all") == ["unconfirmed"]
        world.clock_offset += DAY
    sandbox.intercept = None
    assert "no known gaps" in user.crawl(seed, *until).out and len(user.posts()) == 30


@pytest.mark.parametrize("seed", ["flickr tag klima", "flickr user anna", "tumblr blog anna"])
def test_a_short_page_that_says_it_is_the_last_is_not_believed(user, world, sandbox, seed):
    async def cut_the_second(request, answer):
        response = await answer()
        if len(hits(sandbox, "photos.search") + hits(sandbox, "/posts?")) != 2 or (
            b"timestamp" not in response.body and b"dateupload" not in response.body
        ):
            return response
        body = json.loads(response.body)
        if "photos" in body:
            body["photos"] |= {"pages": 1, "total": 4, "photo": body["photos"]["photo"][:4]}
        else:
            body["response"] |= {"_links": None, "posts": body["response"]["posts"][:4]}
        return web.json_response(body)

    platform = seed.split()[0]
    many(world, world.person(platform, "anna"), 40, 3600)
    sandbox.parts[platform].page_size, sandbox.intercept = 10, cut_the_second
    user.crawl(
        seed, "--since", days_ago(world, 5), "--until", time.strftime("%FT%R", time.gmtime(world.now() - 200)), **SERVER
    )
    assert len(user.posts()) == 40


@pytest.mark.parametrize(("seed", "count"), [("bluesky timeline anna.dk", 104), ("bluesky timeline bo.dk", 40)])
def test_a_timeline_that_is_short_of_its_count_keeps_its_end_open(user, world, sandbox, seed, count):
    async def empty_below(request, answer):
        response = await answer()
        is_last = "cursor" in request.query and b'"p%d klima' % (count - 1) in response.body
        return web.json_response({"feed": []}) if is_last else response

    anna, sandbox.bluesky.page_size = world.person("bluesky", "anna.dk"), 20
    many(world, anna, count, DAY)
    world.post(world.person("bluesky", "bo.dk"), "hej", mentions=[anna])
    sandbox.intercept = empty_below
    for _ in range(3):
        user.crawl(seed)
        assert causes(user, "--all") == ["count"]
        world.clock_offset += DAY
    sandbox.intercept = None
    user.run("patch", user.collection, *user.offline)
    assert f"p{count - 1}" in user.texts() and not gaps(user, "--all")


@pytest.mark.parametrize("seed", ["bluesky search klima", "flickr tag klima"])
def test_deleting_the_newest_hit_raises_no_alarm(user, world, seed):
    platform = seed.split()[0]
    newest, *_ = many(world, world.person(platform, HANDLES[platform]), 3, 5 * DAY)
    crawl(user, seed)
    newest.deleted = True
    assert "no known gaps" in crawl(user, None).out


def test_time_that_a_search_without_hits_has_covered_is_not_lost_as_it_ages(user, world):
    user.crawl("x search klima", "--since", days_ago(world, 2))
    for _ in range(3):
        world.clock_offset += 3 * DAY
        assert "no known gaps" in user.crawl(None).out
    world.clock_offset += 9 * DAY
    user.crawl(None, expect=3)


def test_a_count_that_grows_while_the_list_is_empty_is_news_under_a_start_date(user, world, sandbox):
    anna = world.person("flickr", "anna")
    world.post(anna, "old", 50 * DAY)
    user.crawl("flickr user anna", "--since", days_ago(world, 5))
    many(world, anna, 20)
    empty_after(sandbox, 0, LISTS, EMPTY["flickr"])
    for _ in range(2):
        user.crawl(None, expect=3)
    sandbox.intercept = None
    assert "no known gaps" in user.crawl(None).out


@pytest.mark.parametrize("times", [1, 2])
def test_a_list_without_dates_is_asked_twice_too(user, world, sandbox, times):
    async def empty_at_first(request, answer):
        is_empty = "getFeed" in request.path and len(hits(sandbox, "getFeed")) <= times
        return web.json_response({"feed": []}) if is_empty else await answer()

    anna = world.person("bluesky", "anna.dk")
    many(world, anna, 5)
    sandbox.bluesky.groups["f"], sandbox.intercept = [anna], empty_at_first
    crawl(user, "https://bsky.app/profile/anna.dk/feed/f")
    assert (len(user.posts()), causes(user, "--all")) == ((5, []) if times == 1 else (0, ["unconfirmed"]))


@pytest.mark.parametrize(("count", "back_dated"), [(3, 2), (45, 15)])
def test_old_dates_that_leave_room_on_a_page_are_no_gap(user, world, sandbox, count, back_dated):
    tag(world, sandbox, [YEAR + 600 * n if n < back_dated else None for n in range(count)])
    assert "no known gaps" in crawl(user, "tumblr tag klima").out and len(user.posts()) == count


def test_a_paid_timeline_that_is_empty_from_its_start_is_a_gap_also_for_a_discovered_account(user, world, sandbox):
    async def empty(request, answer):
        return web.json_response(X_EMPTY) if f"/{bo.id}/tweets" in request.path else await answer()

    bo = world.person("x", "bo")
    many(world, bo, 30)
    world.post(world.person("x", "anna"), "hej", mentions=[bo])
    sandbox.intercept = empty
    user.crawl("@anna")
    assert len(causes(user, "--all")) == 1
    sandbox.intercept = None
    user.run("patch", user.collection, *user.offline)
    assert len(user.posts()) == 31


def test_a_short_last_page_ends_a_timeline_that_has_no_count(user, world):
    many(world, world.person("bluesky", "anna.dk"), 4)
    assert "no known gaps" in user.crawl("bluesky search klima").out


def test_a_late_post_that_back_dated_ones_hide_is_inside_a_gap(user, world, sandbox):
    anna, sandbox.tumblr.page_size, sandbox.tumblr.ids_hold_time = world.person("tumblr", "anna"), 5, True
    for ago in (99 * DAY, *range(9000, 1000, -1000)):
        world.post(anna, "early", ago=ago, tags=["klima"])
    crawl(user, "tumblr tag klima")
    late = world.post(anna, "late", ago=2500, tags=["klima"])
    for number in range(5):
        world.post(anna, "old", ago=100 - number, tags=["klima"], dated=world.now() - (50 + number) * DAY)
    crawl(user, None)
    assert "late" not in user.texts()
    assert any(seconds(gap["start"]) <= late.time <= seconds(gap["end"]) for gap in gaps(user, "--all"))


def test_a_late_post_below_the_end_of_a_search_does_not_hang_on_an_empty_page(user, world, sandbox):
    anna = world.person("bluesky", "anna.dk")
    for ago in (300, 200):
        world.post(anna, "early klima", ago)
    crawl(user, "bluesky search klima", discover__hops=0)
    world.post(anna, "late klima", 900)
    empty_after(sandbox, 1, "searchPosts", {"posts": []})
    crawl(user, None)
    assert "late" in user.texts()
