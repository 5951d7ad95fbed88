"""The main job on X: seeds to API calls to usernames and links."""

import json
import time
from email.utils import formatdate
from urllib.parse import parse_qs, urlsplit

import pytest
from aiohttp import web
from harness import hits
from socialcrawl_extractors.x.sandbox import post_id, post_url

from socialcrawl.sandbox import DAY


def params(hit):
    return {name: values[0] for name, values in parse_qs(urlsplit(hit.url).query).items()}


def talkative(world, handle, count):
    person = world.person("x", handle)
    for number in range(count):
        world.post(person, f"{handle}{number}", ago=1000 + number)
    return person


def test_search_leads_to_timelines_links_and_media(user, world):
    anna, bo, carl, dora = (world.person("x", name) for name in ("anna", "bo", "carl", "dora"))
    article = world.page("https://avis.example/a", '<img src="/a.svg">')
    photo = world.image("https://pbs.twimg.com/1.svg")
    found = world.post(anna, "found", tags=["dkpol"], mentions=[bo], links=[article], images=[photo])
    world.post(anna, "older", ago=30 * DAY)
    world.post(bo, "mentioned", mentions=[carl])
    world.post(carl, "two-hops-away")
    world.post(dora, "stranger")
    user.crawl("https://twitter.com/#!/search/%23dkpol")

    assert user.texts() == ["found", "mentioned", "older"]
    assert user.captured() >= {world.shorten(article), article, "https://avis.example/a.svg", photo, anna.avatar}
    assert not [url for url in user.captured() if "twitter.com" in url]
    row = next(row for row in user.posts() if row["id"] == str(post_id(found)))
    assert (row["author"], row["mentions"], row["links"][0], row["seed"]) == (
        "anna",
        ["bo"],
        article,
        "x search #dkpol",
    )
    raw = next(r for r in user.records() if (r.file, r.offset) == (row["warc_file"], row["warc_offset"]))
    assert json.loads(raw.payload)["data"][0]["id"] == row["id"]
    trail = [line.split()[0] for line in user.why(article).splitlines()]
    assert trail == ["seed", "API", "post", "link", "redirect", "fetched", "in"]


@pytest.mark.parametrize("names", ["classic", "2026", "auto"])
def test_long_posts_quotes_and_reposts_give_all_their_entities(user, world, sandbox, names):
    sandbox.x.classic_names = names == "classic"
    anna, bo, far = (world.person("x", name) for name in ("anna", "bo", "far"))
    links = [world.page(f"https://avis.example/{n}", f"<p>{n}") for n in range(3)]
    photo = "https://pbs.twimg.com/quoted.svg"
    world.post(anna, "long " + "ord " * 90, links=[links[0]], mentions=[far])
    world.post(anna, "quoting", quote_of=world.post(bo, "quoted", ago=500, links=[links[1]], images=[photo]))
    world.post(anna, repost_of=world.post(bo, "reposted " + "ord " * 31, ago=400, links=[links[2]]))
    user.crawl("@anna", x__field_names=names, discover__hops=0)

    rows = {row["text"].split()[0]: row for row in user.posts()}
    assert rows.keys() == {"long", "quoting", "reposted"}
    assert (rows["long"]["links"], rows["long"]["mentions"]) == ([links[0]], ["far"])
    assert (rows["reposted"]["author"], rows["reposted"]["links"]) == ("anna", [links[2]])
    assert user.captured() >= {*links, photo}
    assert all(hit.status < 400 for hit in hits(sandbox, "t.co"))  # no cut-off stub was queued


def test_a_shared_two_step_short_link_is_fetched_once(user, world, sandbox):
    anna = world.person("x", "anna")
    step = world.redirect("https://bit.ly/1", world.page("https://avis.example/", "<p>"))
    world.post(anna, "bare")
    for number in range(500):
        world.post(anna, "sharing", ago=200 + number, links=[step])
    user.crawl("@anna", budget__usd=100)
    assert [len(hits(sandbox, host)) for host in ("t.co/", "bit.ly/", "avis.example/")] == [1, 1, 1]
    assert len(user.posts()) == 501


def test_a_forbidden_shortener_does_not_cost_the_page(user, world):
    world.page("https://t.co/robots.txt", "User-agent: *\nDisallow: /", "text/plain")
    page = world.page("https://avis.example/", "<p>")
    world.post(world.person("x", "anna"), links=[page])
    user.crawl("@anna")
    assert page in user.captured() and user.logged(world.shorten(page))[1] == "-9998"


def test_closed_accounts_are_named_with_their_reasons(user, world):
    for name, state in (("ok", "active"), ("banned", "suspended"), ("private", "protected")):
        world.post(world.person("x", name, state=state), name)
    run = user.crawl("@nobody\n@ok\n@banned\n@private", expect=3)
    assert user.texts() == ["ok"]
    for line in ("timeline nobody: not found", "timeline banned: suspended", "timeline private: protected"):
        assert line in run.out
    report = (user.harvest / "reports/seeds-report.txt").read_text()
    assert (report.count(" CRAWLED "), report.count(" NOTCRAWLED ")) == (1, 3)


def test_a_lookup_that_answers_only_errors_is_archived(user):
    user.crawl("@nobody", expect=3)
    assert [list(json.loads(record.payload)) for record in user.records("response", "api")] == [["errors"]]


def test_rate_limit_is_waited_out_by_the_servers_clock_while_the_web_goes_on(user, world, sandbox):
    world.clock_offset = -3 * 3600
    sandbox.x.calls, sandbox.x.seconds, sandbox.x.page_size = 1, 1, 1
    anna, page = world.person("x", "anna"), world.page("https://avis.example/", "<p>")
    world.post(anna, "first", links=[page])
    world.post(anna, "second", ago=300)
    run = user.crawl("@anna")
    first, second = hits(sandbox, "/tweets")
    assert (first.status, second.status) == (200, 200) and 1 <= second.time - first.time < 6
    assert first.time < hits(sandbox, page)[0].time < second.time
    assert "x timeline: waiting" in run.err


@pytest.mark.parametrize("header", ["x-rate-limit-reset", "Retry-After"])
def test_a_wait_above_max_wait_is_left_to_the_next_harvest(user, world, sandbox, header):
    async def refuse(request, answer):
        value = 3000 if header == "Retry-After" else int(time.time()) + 10**8
        headers = {header: str(value), "Date": formatdate(usegmt=True)}
        return web.json_response({"title": "Too Many Requests"}, status=429, headers=headers)

    talkative(world, "anna", 1)
    sandbox.intercept = refuse
    assert "above politeness.max_wait" in user.crawl("@anna", expect=3, politeness__max_wait=0.2).out
    assert len(sandbox.hits) == 1
    sandbox.intercept = None
    user.crawl(None)
    assert user.texts() == ["anna0"]


@pytest.mark.parametrize(
    ("attribute", "value", "advice"),
    [
        ("credit", 0.04, "buy more"),
        ("capped", True, "billing month"),
        ("token", "a-wrong-token", "check X_BEARER_TOKEN"),
    ],
)
def test_a_stopped_platform_resumes_in_the_next_run(user, world, sandbox, attribute, value, advice):
    sandbox.x.page_size = 5
    talkative(world, "anna", 12)
    page = world.page("https://avis.example/", "<p>")
    if attribute == "token":
        user.env["X_BEARER_TOKEN"] = value
    else:
        setattr(sandbox.x, attribute, value)
    assert advice in user.crawl(f"@anna\n{page}", expect=3).out
    assert page in user.captured() and len([hit for hit in hits(sandbox, "api.x") if hit.status != 200]) == 1

    user.env, sandbox.x.credit, sandbox.x.capped = dict(sandbox.environment), 100, False
    user.crawl(None)
    assert len(user.posts()) == 12


@pytest.mark.slow
def test_900_accounts_take_turns_before_any_gets_its_history(user, world, sandbox):
    for number in range(900):
        talkative(world, f"p{number}_", 12)
    run = user.crawl("\n".join(f"@p{number}_" for number in range(900)), budget__usd=45, expect=3)
    calls = hits(sandbox, "/tweets?")
    assert len({urlsplit(hit.url).path for hit in calls[:900]}) == 900
    assert 44.5 < sandbox.x.billed <= 45
    assert user.summary()["spent_usd"] == pytest.approx(sandbox.x.billed)
    assert f"Spent at most ${sandbox.x.billed:.2f}"[:-1] in run.out


def test_those_that_a_small_budget_left_out_go_first_next_time(user, world, sandbox):
    people = [talkative(world, f"p{number}_", 8) for number in range(30)]
    seeds = "\n".join(f"@{person.handle}" for person in people)
    user.crawl(seeds, budget__usd=1, expect=3)
    assert 10 < len({row["author"] for row in user.posts()}) < 30 and sandbox.x.billed <= 1
    for person in people:
        world.post(person, "new", ago=1)
    user.crawl(seeds, budget__usd=1, expect=None)
    assert len({row["author"] for row in user.posts()}) == 30 and sandbox.x.billed <= 2

    user.crawl(seeds, budget__usd=25)
    assert len(user.posts()) == 30 * 9
    served = [
        post["id"]
        for r in user.records("response", "api")
        if "/tweets" in r.url
        for post in json.loads(r.payload).get("data", [])
    ]
    assert len(served) == len(set(served))  # nothing was paid for twice


def test_the_budget_holds_when_every_post_brings_two_others(user, world, sandbox):
    for number in range(60):
        a, b, c = (world.person("x", f"{letter}{number}") for letter in "abc")
        world.post(a, "klima", ago=100 + number, quote_of=world.post(b, ago=900), reply_to=world.post(c, ago=900))
    user.crawl("x search klima", budget__usd=1, expect=3)
    assert 0.8 < sandbox.x.billed <= 1 + 1e-9


def test_the_total_budget_spans_harvests(user, world, sandbox):
    talkative(world, "anna", 400)
    for _ in range(3):
        run = user.crawl("@anna", budget__usd=0.7, budget__total_usd=1, expect=3)
    assert 0.8 < sandbox.x.billed <= 1 and "budget.total_usd" in run.out


@pytest.mark.parametrize(("days_away", "status"), [(2, 0), (10, 3)])
def test_a_mark_too_old_is_a_gap_only_if_time_went_unwatched(user, world, days_away, status):
    anna = world.person("x", "anna")
    world.post(anna, "before klima", ago=6 * DAY)
    user.crawl("x search klima", discover__hops=0)
    world.clock_offset = days_away * DAY
    world.post(anna, "after klima")
    run = user.crawl(None, expect=status)
    assert user.texts() == ["after", "before"]
    assert ("Too old for the API" in run.out) == bool(status)
    user.crawl(None)


def test_a_hole_that_expired_is_reported_once(user, world):
    anna = world.person("x", "anna")
    for number in range(200):
        world.post(anna, "klima", ago=DAY + number)
    user.crawl("x search klima", discover__hops=0, budget__usd=0.5, expect=3)
    world.clock_offset = 6.5 * DAY
    user.crawl(None, budget__usd=25, expect=3)
    assert {gap["cause"] for gap in user.gaps()} == {"expired"}
    user.crawl(None)


def test_the_timeline_cap_is_a_gap(user, world):
    talkative(world, "anna", 3210)
    assert "only the newest 3,200" in user.crawl("@anna", budget__usd=100, expect=3).out
    assert len(user.posts()) == 3200


def test_a_removed_seed_goes_inactive_and_keeps_its_history(user, world):
    anna, bo = talkative(world, "anna", 1), talkative(world, "bo", 1)
    user.crawl("@anna\n@bo")
    world.post(anna, "anna-new")
    world.post(bo, "bo-new")
    (user.folder / "seeds.txt").write_text("@anna\n")
    user.crawl(None)
    assert user.texts() == ["anna-new", "anna0", "bo0"]
    assert "inactive" in user.why("@bo")


def test_an_account_that_becomes_a_seed_leads_further(user, world):
    anna, bo, carl = (world.person("x", name) for name in ("anna", "bo", "carl"))
    world.post(anna, "anna", mentions=[bo])
    world.post(bo, "bo", mentions=[carl])
    world.post(carl, "carl")
    user.crawl("@anna")
    assert user.texts() == ["anna", "bo"]
    user.crawl("@anna\n@bo")
    assert user.texts() == ["anna", "bo", "carl"]


def test_a_discovered_account_gives_only_its_newest_posts(user, world):
    world.post(world.person("x", "anna"), "anna", mentions=[talkative(world, "bo", 40)])
    user.crawl("@anna", discover__posts=7)
    assert user.texts() == ["anna", *(f"bo{n}" for n in range(7))]


def test_failing_links_are_no_plain_success_and_are_tried_again(user, world):
    page = world.page("https://down.example/", "<p>")
    world.post(world.person("x", "anna"), links=[page])
    user.connect_to.insert(0, "down.example::127.0.0.1:1")
    assert "Fetches that failed (1)" in user.crawl("@anna", expect=3).out
    del user.connect_to[0]
    user.crawl(None)
    assert page in user.captured()


def test_post_ids_followers_threads_and_the_archive(user, world, sandbox):
    anna, fan, bo = (world.person("x", name) for name in ("anna", "fan", "bo"))
    anna.followers = [fan]
    world.post(fan, "follower")
    root = world.post(bo, "root", ago=500)
    world.post(bo, "reply", reply_to=root)
    ancient = world.post(bo, "ancient kommunalvalg", ago=900 * DAY)
    single = [world.post(bo, f"id{n}", ago=40 * DAY + n) for n in range(150)]
    seeds = ["x followers anna", f"x thread {post_url(root)}", "x archive kommunalvalg"]
    user.crawl("\n".join([*seeds, *(str(post_id(message)) for message in single)]), discover__posts=1, budget__usd=60)
    assert set(user.texts()) == {"follower", "root", "reply", ancient.text.split()[0], *(m.text for m in single)}
    assert sorted(len(params(hit)["ids"].split(",")) for hit in hits(sandbox, "/2/tweets?")) == [50, 100]


def test_oauth1_signs_the_very_url_that_is_sent(user, world, sandbox):
    from oauthlib.common import Request
    from oauthlib.oauth1.rfc5849 import signature

    talkative(world, "anna", 1)
    keys = ["X_API_KEY", "X_API_SECRET", "X_ACCESS_TOKEN", "X_ACCESS_TOKEN_SECRET"]
    user.env |= {"X_BEARER_TOKEN": None, **{key: f"value-of-{key}" for key in keys}}
    user.crawl("x search anna0 OR #æø")
    for hit in hits(sandbox, "api.x.com"):
        request = Request(hit.url)
        signed = signature.collect_parameters(
            urlsplit(hit.url).query, headers=hit.headers, exclude_oauth_signature=False
        )
        request.signature = dict(signed)["oauth_signature"]
        request.params = [pair for pair in signed if pair[0] != "oauth_signature"]
        assert signature.verify_hmac_sha1(request, "value-of-X_API_SECRET", "value-of-X_ACCESS_TOKEN_SECRET")
    assert user.texts() == ["anna0"] and b"value-of-X" not in user.everything_written()
