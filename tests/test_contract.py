"""What every platform's extractor must do, against the sandbox."""

import itertools
import json
import random
import re
from dataclasses import dataclass

import pytest
from aiohttp import web
from harness import hits

from socialcrawl.sandbox import DAY


@dataclass
class Platform:
    name: str
    spelling: str
    feed: str  # marks the calls for a timeline
    variable: str

    def __call__(self, world, name, posts=0, **details):
        person = world.person(self.name, self.spelling.format(name), **details)
        for number in range(posts):
            world.post(person, f"{name}{number:02}", ago=1000 + 10 * number, images=["https://pics.example/1.svg"])
        return person

    def seed(self, name):
        return f"{self.name} timeline {self.spelling.format(name)}"

    def emptied(self, response):
        """The same reply, with its cursor but without its posts."""
        body = json.loads(response.body)
        if self.name == "mastodon":
            return web.json_response([], headers={"Link": response.headers["Link"]})
        if self.name == "flickr":
            return web.json_response(body | {"photos": body["photos"] | {"photo": []}})
        if self.name == "x":
            return web.json_response({"meta": {"result_count": 0, "next_token": body["meta"]["next_token"]}})
        return web.json_response(body | {"feed": []})


PLATFORMS = [
    Platform("x", "{}", "/tweets?", "X_BEARER_TOKEN"),
    Platform("bluesky", "{}.bsky.social", "getAuthorFeed", "BLUESKY_APP_PASSWORD"),
    Platform("mastodon", "{}@social.example", "/statuses?", "MASTODON_TOKEN"),
    Platform("tumblr", "{}", "/posts?", "TUMBLR_API_KEY"),
    Platform("flickr", "{}", "photos.search", "FLICKR_API_KEY"),
]


@pytest.fixture(params=PLATFORMS, ids=lambda platform: platform.name)
def platform(request, sandbox):
    getattr(sandbox, request.param.name).page_size = 5
    return request.param


def names(name, numbers):
    return [f"{name}{number:02}" for number in numbers]


def test_paging_and_a_second_harvest_of_only_what_is_new(user, world, sandbox, platform):
    anna = platform(world, "anna", 23)
    user.crawl(platform.seed("anna"))
    assert user.texts() == names("anna", range(23)) and len(hits(sandbox, platform.feed)) >= 5
    assert {row["author"] for row in user.posts()} == {anna.handle} and "https://pics.example/1.svg" in user.captured()

    sandbox.hits.clear()
    world.post(anna, "new", ago=100)
    user.crawl(None)
    assert user.texts() == [*names("anna", range(23)), "new"]
    assert len(hits(sandbox, platform.feed)) <= 2 and user.summary()["tally"]["posts"] == 1


def test_an_empty_page_with_a_cursor_is_not_the_end(user, world, sandbox, platform):
    async def second_page_empty(request, answer):
        response = await answer()
        second = platform.feed in str(request.url) and len(hits(sandbox, platform.feed)) == 2
        if second and platform.name == "tumblr":  # it has no cursors; its pages can only come short
            body = json.loads(response.body)
            body["response"]["posts"] = body["response"]["posts"][-1:]
            return web.json_response(body)
        return platform.emptied(response) if second else response

    platform(world, "anna", 23)
    sandbox.intercept = second_page_empty
    user.crawl(platform.seed("anna"))
    assert set(user.texts()) >= {*names("anna", range(5)), *names("anna", range(10, 23))}


def test_a_cursor_that_repeats_ends_with_a_gap_that_the_next_harvest_fills(user, world, sandbox, platform):
    first = []

    async def always_the_first_page(request, answer):
        response = await answer()
        if platform.feed not in str(request.url):
            return response
        first.append(response)
        return web.Response(
            body=first[0].body, headers={k: v for k, v in first[0].headers.items() if k != "Content-Length"}
        )

    platform(world, "anna", 12)
    sandbox.intercept = always_the_first_page
    user.crawl(platform.seed("anna"), expect=3)
    assert len(first) <= 5 and [gap["cause"] for gap in user.gaps()] == ["paging"]
    sandbox.intercept = None
    user.crawl(None)
    assert user.texts() == names("anna", range(12))


def test_a_rate_limit_is_waited_out(user, world, sandbox, platform):
    api = getattr(sandbox, platform.name)
    api.calls, api.seconds = 2 if platform.name == "x" else 4, 1
    world.clock_offset = 2 * 3600
    platform(world, "anna", 15)
    user.crawl(platform.seed("anna"))
    calls = hits(sandbox, platform.feed)
    assert user.texts() == names("anna", range(15))
    assert 0.9 < calls[-1].time - calls[0].time < 8 and sum(hit.status == 429 for hit in calls) <= 1


def test_a_gone_account_is_reported_and_the_rest_go_on(user, world, platform):
    platform(world, "anna", 1)
    run = user.crawl(f"{platform.seed('nobody')}\n{platform.seed('anna')}", expect=3)
    assert f"{platform.seed('nobody')}: not found" in run.out and user.texts() == ["anna00"]


def test_a_renamed_account_is_followed_and_its_old_name_is_not(user, world, platform):
    anna = platform(world, "anna", 1)
    user.crawl(platform.seed("anna"))
    anna.handle = platform.spelling.format("annab")
    world.post(anna, "renamed", ago=100)
    world.post(platform(world, "anna"), "impostor", ago=100)
    run = user.crawl(None)
    assert user.texts() == ["anna00", "renamed"]
    if platform.name != "mastodon":  # where a name is the account's identity
        assert f"is now @{anna.handle}" in run.out
        assert '"event":"rename"' in (user.collection / f"records/journal/{user.harvest.name}.jsonl").read_text()


def test_since_and_until_and_then_the_rest(user, world, platform):
    from socialcrawl.util.times import iso

    anna = platform(world, "anna")
    for day in range(16):
        world.post(anna, f"anna{day:02}", ago=(day + 0.5) * DAY)
    user.crawl(platform.seed("anna"), "--since", iso(world.now() - 13 * DAY), "--until", iso(world.now() - 7 * DAY))
    assert user.texts() == names("anna", range(7, 13))
    user.crawl(None)
    assert user.texts() == names("anna", range(16))


def test_a_limit_leaves_a_hole_for_the_next_harvest(user, world, platform):
    platform(world, "anna", 14)
    assert "limits.posts_per_seed" in user.crawl(platform.seed("anna"), limits__posts_per_seed=5, expect=3).out
    assert user.texts() == names("anna", range(5))
    user.crawl(None, limits__posts_per_seed="none")
    assert user.texts() == names("anna", range(14))


@pytest.mark.parametrize("wrong", [None, 7, {"a": []}])
def test_a_malformed_post_costs_only_itself(user, world, sandbox, platform, wrong):
    def spoiled(value):
        if isinstance(value, list):
            return [*map(spoiled, value)]
        if not isinstance(value, dict):
            return value
        if "anna01" in json.dumps(value) and "anna00" not in json.dumps(value):
            return dict.fromkeys(value, wrong)
        return {key: spoiled(item) for key, item in value.items()} | {"a_field_from_the_future": {"x": [1]}}

    async def spoil(request, answer):
        response = await answer()
        if platform.feed in str(request.url):
            response.body = json.dumps(spoiled(json.loads(response.body))).encode()
        return response

    platform(world, "anna", 3)
    sandbox.intercept = spoil
    user.crawl(platform.seed("anna"), expect=3)
    assert user.texts() == ["anna00", "anna02"] and {gap["cause"] for gap in user.gaps()} == {"unreadable"}


@pytest.mark.parametrize("fault", ["html", "cut", "storm"])
def test_broken_replies_are_archived_and_tried_again(user, world, sandbox, platform, fault):
    async def break_twice(request, answer):
        response = await answer()
        if platform.feed not in str(request.url) or len(hits(sandbox, platform.feed)) > 2:
            return response
        if fault == "cut":
            return web.Response(body=response.body[:-9], content_type="application/json")
        return web.Response(text="<h1>Oops</h1>", status=502 if fault == "storm" else 200, content_type="text/html")

    platform(world, "anna", 3)
    sandbox.intercept = break_twice
    user.crawl(platform.seed("anna"))
    assert user.texts() == names("anna", range(3))
    assert sum(platform.feed in record.url for record in user.records("request")) == len(hits(sandbox, platform.feed))


def search_seed(platform):
    return f"{platform.name} search {'anna' if platform.name != 'tumblr' else '#anna'}"


def test_no_secret_in_any_output_even_if_the_server_echoes_it(user, world, sandbox, platform):
    async def echo(request, answer):
        response = await answer()
        said = request.headers.get("Authorization", "") + str(request.url)
        response.headers["X-Echo"] = said
        if response.content_type == "application/json" and response.body.startswith(b"{") and "Session" not in said:
            response.body = json.dumps(json.loads(response.body) | {"echo": said}).encode()
            response.enable_compression()
        return response

    world.post(platform(world, "anna"), "anna", tags=["anna"], images=["https://pics.example/1.svg"])
    sandbox.intercept = echo
    user.crawl(search_seed(platform), mastodon__server="social.example")
    assert user.texts() == ["anna"]
    secrets = [sandbox.environment[platform.variable], *filter(None, (sandbox.bluesky.access, sandbox.bluesky.refresh))]
    written = user.everything_written()
    assert not [secret for secret in secrets if secret.encode() in written] and b"createSession" not in written
    assert any("Socialcrawl-Redacted" in record.headers for record in user.records("request", "api"))
    for hit in sandbox.hits:
        if any(secret in hit.url + str(hit.headers) for secret in secrets):
            assert re.match(r"https://(api\.(x|tumblr|flickr)\.com|bsky\.social|social\.example)/", hit.url)
    user.check_warcs()


@pytest.mark.parametrize("value", [None, "a-wrong-secret"])
def test_missing_or_wrong_credentials_name_the_variable_and_the_rest_runs(user, world, platform, value):
    platform(world, "anna")
    user.env[platform.variable] = value
    page = world.page("https://avis.example/", "<p>")
    run = user.crawl(f"{search_seed(platform)}\n{page}", mastodon__server="social.example", expect=3)
    assert platform.variable in run.out and page in user.captured()


ODD = [None, "", 0, -1, 1e300, 2**70, True, [], {}, [None], "x", "-1", "9" * 40, "a b\r\nc\x00", "http://[", "//", "@"]
ODD += [
    "0000-00-00T00:00:00Z",
    "9999-12-31T23:59:59-23:59",
    "1969-01-01",
    "javascript:x",
    "https://ø.example/#!",
    "\u202e",
]


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 4))])
def test_any_value_anywhere_in_a_reply_leaves_a_sound_collection(user, world, sandbox, platform, seed):
    def spoiled(value, draw):
        if draw.random() < 0.04:
            return draw.choice(ODD)
        if isinstance(value, dict):
            return {key: spoiled(item, draw) for key, item in value.items()}
        return [spoiled(item, draw) for item in value] if isinstance(value, list) else value

    async def spoil(request, answer):
        response = await answer()
        if platform.feed in str(request.url):
            response.body = json.dumps(spoiled(json.loads(response.body), random.Random(next(replies)))).encode()
        return response

    replies, people = itertools.count(1000 * seed), [platform(world, f"p{n}") for n in range(12)]
    for person in people:
        first = world.post(person, "a", 900, tags=["t"], mentions=people[:1], links=["https://avis.example/"])
        world.post(person, "b", 800, reply_to=first, images=["https://pics.example/1.svg"], point=(12.5, 55.7))
        world.post(person, "c", 700, quote_of=first)
        world.post(person, "d", 600, repost_of=first)
    sandbox.intercept = spoil
    seeds = "\n".join(platform.seed(f"p{n}") for n in range(12))
    assert user.start(
        *user.arguments(seeds, "--country", "DK", scope__judge_seeds=seed % 2 == 1, scope__keep_unplaced=True)
    ).wait().status in (
        0,
        3,
    )
    for form in ("jsonl", "csv", "xlsx", "graphml", "twarc", "hosts"):
        user.run("export", user.collection, "--format", form, "-o", "out")
    user.run("verify", user.collection)
    assert user.run("status", user.collection).out and user.posts()
