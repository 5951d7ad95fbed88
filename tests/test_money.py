"""What is spent, and what is said to be."""

import re
import shutil
import time

import pytest
from aiohttp import web
from harness import hits
from test_lists import many

from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier.money import dollars
from socialcrawl.plugin import Quota, iso
from socialcrawl.sandbox import DAY


def talker(world, name, count, step=60, **details):
    person = world.person("x", name)
    for number in range(count):
        world.post(person, f"{name}{number}", ago=200 + step * number, **details)
    return person


@pytest.mark.slow
def test_the_start_date_is_remembered_until_it_is_lifted(user, world):
    talker(world, "anna", 30, DAY)
    user.crawl("@anna", "--since", iso(world.now() - 13.5 * DAY), schedule__every="1s", budget__total_usd=9)
    time.sleep(1)
    user.run("run-due", user.collection, *user.offline)
    assert len(list(user.collection.glob("harvests/*"))) == 2 and len(user.posts()) == 14
    user.crawl(None, "--since", "none")
    assert len(user.posts()) == 30


@pytest.mark.parametrize("options", [(), ("--lang", "da")])
def test_a_change_of_scope_buys_nothing_again(user, world, sandbox, options):
    others = [talker(world, f"p{number}_", 130) for number in range(3)]
    for number in range(12):
        world.post(others[0], "this is written in the English language, as anyone can see", ago=number, label="en")
    world.post(world.person("x", "anna"), mentions=others)
    user.crawl("@anna", *options)
    world.clock_offset, billed = DAY, sandbox.x.billed
    assert "scope has changed" in user.crawl("@anna\n-ads.example").err and sandbox.x.billed == billed


def test_calls_without_an_answer_stop_the_platform_and_are_booked_apart(user, world, sandbox):
    async def drop(request, answer):
        if "/tweets" in request.path:
            request.transport.abort()
            return web.Response()
        return await answer()

    seeds = "\n".join(f"@{talker(world, f'p{number}_', 3).handle}" for number in range(4))
    sandbox.intercept = drop
    for _ in range(2):
        out = user.crawl(seeds, expect=3, budget__total_usd=50).out
    sizes = [int(hit.url.split("max_results=")[1].split("&")[0]) for hit in hits(sandbox, "/tweets")]
    assert sizes == [100, *[5] * 8] and "$5.18 of the total may never have been billed" in out
    sandbox.intercept = None
    out = user.crawl(None, budget__unbilled_usd=5.18).out
    assert len(user.posts()) == 12 and f"${sandbox.x.billed:.2f} in all harvests" in out


def test_a_spending_cap_stops_the_platform_and_no_unknown_error_is_a_verdict(user, world, sandbox):
    async def odd(request, answer):
        return web.json_response({"title": "Nobody has seen this before"}, status=403)

    talker(world, "anna", 3), talker(world, "bo", 3)
    user.crawl("@anna\n@bo")
    sandbox.x.spend_cap = 0
    assert "spending cap" in user.crawl(None, expect=3).out and {gap["cause"] for gap in user.gaps()} == {"stopped"}
    sandbox.intercept = odd
    user.crawl(None, expect=3)
    assert {gap["cause"] for gap in user.gaps()} == {"failed"}
    assert "protected or suspended" not in user.run("audit", user.collection, "--all", *user.offline, expect=3).out


def test_an_object_is_counted_once_a_day(user, world, sandbox):
    world.clock_offset = DAY / 2 - time.time() % DAY + DAY  # noon, as nothing is taken for granted at midnight
    talker(world, "anna", 100, tags=["klima"])
    sandbox.x.page_size = 5
    assert "Spent at most $0.51;" in user.crawl("@anna").out
    assert "Spent at most $0.00;" in user.crawl("@anna\nx search klima", discover__hops=0).out
    world.clock_offset += DAY
    assert "Spent at most $0.51;" in user.crawl("@anna\nx search klima\nx search #klima").out
    assert sandbox.x.billed == pytest.approx(1.02)


def test_tumblrs_own_word_on_its_limit_is_waited_out(user, world, sandbox):
    async def one_call_left(request, answer):
        if len(sandbox.hits) == 1:
            sandbox.tumblr.open_window(request, calls=1, seconds=1)
        return await answer()

    world.post(world.person("tumblr", "anna"))
    sandbox.intercept = one_call_left
    user.crawl("tumblr blog anna")
    first, second = hits(sandbox, "api.tumblr.com")[:2]
    assert second.time - first.time > 0.9 and second.status == 200


@pytest.mark.parametrize(("platform", "most"), [("tumblr", 50), ("flickr", 30)])
def test_calls_are_spread_over_a_quotas_span(user, world, sandbox, platform, most):
    seeds = "\n".join(f"{platform} hashtag t{number}" for number in range(200))
    user.crawl(seeds, expect=3, politeness__max_wait=2)
    assert len(hits(sandbox, "://api.")) == most and {gap["cause"] for gap in user.gaps()} == {"quota"}


@pytest.mark.slow
def test_a_limit_on_posts_costs_nothing_with_many_servers(user, world):
    people = [world.person("mastodon", f"p@s{number}.example") for number in range(200)]
    for person in people:
        world.post(person, "hej")
    world.post(world.person("mastodon", "anna@a.example"), mentions=people)
    user.crawl("@anna@a.example", limits__posts=10_000)  # a run that takes a minute fails
    assert len(user.posts()) == 201


def test_sums_are_in_whole_cents():
    assert [dollars(amount) for amount in (1_375_000, 435_000, 1_234_000_000)] == ["$1.38", "$0.44", "$1234.00"]


@pytest.mark.slow
def test_a_budget_that_is_not_used_up_says_why_it_stops_a_crawl(user, world):
    talker(world, "anna", 400)
    user.crawl("@anna", budget__usd=0.6, expect=3)
    [gap] = user.gaps()
    assert re.search(r"next call could cost \$0\.\d\d, which is more than is left of budget.usd = 0.6", gap["detail"])


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["spending cap", "unknown error under 200"])
def test_an_audit_that_gets_no_answer_gives_no_verdict(user, world, sandbox, trouble):
    async def odd(request, answer):
        ids = request.query.get("ids", "").split(",")
        return web.json_response({"errors": [{"value": id, "type": "https://a.example/new"} for id in ids]})

    talker(world, "anna", 3)
    user.crawl("@anna")
    if trouble == "spending cap":
        sandbox.x.spend_cap = 0
    else:
        sandbox.intercept = odd
    out = user.run("audit", user.collection, "--all", *user.offline, expect=3).out
    assert "protected or suspended" not in out and len(user.posts()) == 3


def test_the_stated_quotas_are_kept():
    platforms = Plugins({}).platforms
    assert {Quota(1000, 3600), Quota(5000, DAY)} <= set(platforms["tumblr"].quotas)
    assert Quota(3600, 3600) in platforms["flickr"].quotas


@pytest.mark.slow
def test_tumblrs_word_on_its_daily_limit_stops_the_calls(user, world, sandbox):
    async def last_of_the_day(request, answer):
        response = await answer()
        response.headers.update({"X-Ratelimit-Perday-Remaining": "0", "X-Ratelimit-Perday-Reset": "40000"})
        return response

    many(world, world.person("tumblr", "anna"), 60)
    sandbox.intercept = last_of_the_day
    user.crawl("tumblr blog anna", expect=3, politeness__max_wait=0.2)
    assert len(hits(sandbox, "api.tumblr.com")) == 1


@pytest.mark.slow
def test_a_restored_bag_is_rebuilt_first_and_keeps_its_budget(user, world, sandbox):
    talker(world, "anna", 400)
    user.crawl("@anna", budget__total_usd=1, expect=3)
    user.run("export", user.collection, "--format", "bag", "-o", "bag")
    shutil.rmtree(user.collection)
    shutil.copytree(user.folder / "bag/data", user.collection)
    assert "rebuild" in user.crawl(None, expect=2).err
    user.run("rebuild", user.collection)
    user.crawl(None, expect=3)
    assert sandbox.x.billed <= 1
