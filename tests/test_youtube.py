"""YouTube, end to end."""

import csv
import io
import json
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from harness import get, hits, pywb
from socialcrawl_extractors.youtube.sandbox import comment_id, video_id, watch_url

from socialcrawl.sandbox import DAY
from socialcrawl.testing.spoilers import rewrite

pytestmark = pytest.mark.slow
ANNA, PLAYLIST = "https://www.youtube.com/@anna", "PLOU2XLYxmsIKpaV8h0"
QUICK = {"politeness__max_wait": 2, "discover__hops": 0}


@pytest.fixture
def anna(world):
    return world.person("youtube", "anna")


def videos(world, author, count, name="v", **details):
    return [world.post(author, f"{name}{n:02}", 1000 + 4000 * n, **details) for n in range(count)]


def calls(sandbox, resource=""):
    return hits(sandbox, f"/youtube/v3/{resource}")


def quality(user):
    table = user.run("export", user.collection, "--format", "seeds").out
    return {row["seed"]: row for row in csv.DictReader(io.StringIO(table))}


def on_the_next_day():
    from socialcrawl.frontier import quotas

    class Tomorrow:
        time = staticmethod(lambda: time.time() + DAY + 3600)

    quotas.time = Tomorrow


def test_a_channel_with_its_thumbnails_views_and_stated_gap(user, world, anna):
    link = world.page("https://avis.example/a", "<p>")
    video = world.post(anna, "tale\nom #klima", links=[link], tags=["Folketinget"], likes=3, point=(12.5, 55.7))
    run = user.crawl(ANNA)
    (post,) = user.posts()
    assert (post["url"], post["author"], post["lang"], post["likes"]) == (watch_url(video), "anna", "da", 3)
    assert post["hashtags"] == ["klima", "Folketinget"]
    assert {link, anna.avatar, f"https://i.ytimg.com/vi/{video_id(video)}/maxresdefault.jpg"} == user.captured()
    views = {record.url for record in user.records(series="views")}
    assert {watch_url(video), f"https://youtu.be/{video_id(video)}", ANNA} <= views
    assert user.run("export", user.collection, "--format", "videos").out == watch_url(video) + "\n"
    stated = "Not collected from youtube: the video files"
    assert stated in run.out and "no known gaps" not in run.out
    (gap,) = map(json.loads, user.run("gaps", user.collection, "--all", "--json").out.splitlines())
    assert stated in user.crawl(None).out and stated in (user.harvest / "report.html").read_text()
    user.run("rebuild", user.collection)
    assert stated in user.run("gaps", user.collection).out
    user.run("gaps", user.collection, gap["id"], "--acknowledge")
    assert stated not in user.crawl(None).out
    assert "version 2" not in user.run("history", user.collection, watch_url(video)).out


def test_pywb_replays_videos_comments_and_channels_at_their_own_urls(user, world, anna):
    first, second = videos(world, anna, 2, "film")
    comment = world.post(anna, "said", reply_to=first)
    user.crawl(ANNA)
    shown = {watch_url(second): b"film01", watch_url(first): b"film00", watch_url(comment): b"said", ANNA: b"film01"}
    with pywb(user.collection) as replay:
        for url, text in shown.items():
            status, body, _ = get(replay + url)
            assert status == 200 and text in body, url
        view = get(replay + watch_url(second))[1]
        assert b"film00" not in view and b"API gives no file" in view


def test_units_are_shown_beforehand_counted_when_calls_fail_and_reported(user, world, sandbox, anna):
    async def fail_once(request, answer):
        response = await answer()
        if len(calls(sandbox)) == 2:
            response.set_status(503)
        return response

    videos(world, anna, 3)
    plan = user.crawl(f"{ANNA}\nyoutube search klima", "--dry-run", youtube__daily_units=50).out
    assert "50 left of 50 units a day (youtube.daily_units). The first calls take 1," in plan
    assert "100 left of 100 searches a day" in plan and not sandbox.hits
    sandbox.intercept = fail_once
    took = "Took 4 of youtube's 50 units a day"
    assert took in user.crawl(ANNA, youtube__daily_units=50).out and sandbox.youtube.used["units"] == 4
    assert took in (user.harvest / "report.html").read_text().replace("&#39;", "'")
    assert "46 left of 50 units" in user.run("status", user.collection).out
    assert "496 left of 500 units" in user.crawl(None, "--dry-run", youtube__daily_units=500).out


@pytest.mark.parametrize("whose", ["ours", "theirs"])
def test_a_spent_quota_is_a_gap_that_the_next_day_fills(user, world, sandbox, anna, whose):
    videos(world, anna, 40)
    sandbox.youtube.page_size = 5
    sandbox.youtube.daily_units = 6
    user.crawl(ANNA, expect=3, youtube__daily_units=6 if whose == "ours" else "none", **QUICK)
    assert {gap["cause"] for gap in user.gaps()} == {"quota"} and 0 < len(user.texts()) < 40
    assert len(calls(sandbox)) == (6 if whose == "ours" else 7)
    sandbox.youtube.daily_units = 100
    if whose == "ours":
        user.crawl(None, expect=3)
        assert len(calls(sandbox)) == 6
    run = user.start(*user.arguments(None, youtube__daily_units=25), prepare=on_the_next_day).wait()
    assert run.status == 0 and len(user.texts()) == 40, run.out
    assert all(post["lang"] == "da" for post in user.posts())


def test_deletions_between_two_harvests_do_not_shift_videos_out_of_reach(user, world, sandbox, anna):
    uploads = videos(world, anna, 30)
    sandbox.youtube.page_size = 5
    user.crawl(ANNA, expect=3, limits__posts_per_seed=15)
    for video in uploads[1:4]:
        video.deleted = True
    user.crawl(None, limits__posts_per_seed="none", history__days=0)
    assert len(user.texts()) == 30


@pytest.mark.parametrize("whose", ["ours", "theirs"])
def test_spent_searches_do_not_stop_channels(user, world, sandbox, anna, whose):
    videos(world, anna, 12)
    videos(world, world.person("youtube", "bo"), 12, "s", tags=["klima"])
    sandbox.youtube.page_size, sandbox.youtube.daily_searches = 5, 1
    user.crawl(f"youtube search klima\n{ANNA}", expect=3, youtube__daily_searches=1 if whose == "ours" else 9, **QUICK)
    assert [(gap["subject"], gap["cause"]) for gap in user.gaps()] == [("youtube search klima", "quota")]
    assert len(user.texts()) == 17


def test_comments_come_last_and_leave_units_for_the_next_harvest(user, world, sandbox, anna):
    for video in videos(world, anna, 20):
        world.post(anna, "said", 10, reply_to=video)
    sandbox.youtube.page_size = 5
    user.crawl(ANNA, expect=3, youtube__daily_units=20, **QUICK)
    assert len(calls(sandbox)) == 16 and len(set(user.texts()) - {"said"}) == 20
    assert all(gap["kind"] == "thread" and "kept for the seeds' lists" in gap["detail"] for gap in user.gaps())
    world.post(anna, "new", 100)
    user.crawl(None, expect=3)
    assert "new" in user.texts()


def test_comments_with_all_their_replies_and_later_ones(user, world, sandbox, anna):
    bo = world.person("youtube", "bo")
    video, closed = videos(world, anna, 2)
    comments = [world.post(bo, f"c{n}", 900 - n, reply_to=video) for n in range(7)]
    replies = [world.post(anna, f"r{n:02}", 500 - n, reply_to=comments[0]) for n in range(12)]
    world.post(bo, "unseen", reply_to=closed)
    sandbox.youtube.without_comments.add(closed)
    sandbox.youtube.page_size = 5
    assert "minor" not in user.crawl(ANNA, **QUICK).out
    posts = {post["text"]: post for post in user.posts()}
    assert len(posts) == 21 and posts["r11"]["reply_to"] == posts["c0"]["id"] and posts["c0"]["author"] == "bo"
    assert posts["r11"]["url"] == watch_url(replies[11]) and quality(user)["youtube timeline anna"]["detail"] == ""
    world.post(bo, "later", 5, reply_to=comments[0])
    world.edit(comments[1], "changed")
    user.crawl(None)
    assert {"later", "changed"} <= set(user.texts())
    sandbox.hits.clear()
    user.crawl(None, history__days=0)
    assert not calls(sandbox, "comment")
    sandbox.youtube.without_comments.add(video)
    user.crawl(f"youtube thread {video_id(video)}", expect=3)
    assert "its comments are switched off" in user.gaps()[0]["detail"]


def test_a_search_passes_its_cap_and_its_hits_are_made_whole(user, world, sandbox, anna):
    link = world.page("https://avis.example/" + "long" * 40, "<p>")
    world.post(anna, "Bo's <&>\nklima", 500, links=[link], sensitive=True)
    videos(world, anna, 30, tags=["klima"])
    sandbox.youtube.page_size, sandbox.youtube.most_hits = 5, 10
    for seeds in ("https://www.youtube.com/results?search_query=klima", None):
        user.crawl(seeds, **QUICK)
        assert len(user.texts()) == 31 and f"Bo's <&>\nklima {link}" in [post["text"] for post in user.posts()]
    assert [url for url in user.captured() if "avis" in url] == [link] and not user.posts("--edited")


def test_a_hit_is_judged_by_its_whole_form(user, world, anna):
    world.post(anna, "here", tags=["klima"], point=(12.57, 55.68), label="en")
    world.post(world.person("youtube", "bob"), "there", tags=["klima"], point=(-74, 40.7), label="en")
    user.crawl("youtube search klima", "--country", "DK", **QUICK)
    assert user.texts() == ["here"]


def test_playlists_are_read_whole_and_what_they_hide_is_a_gap(user, world, sandbox, anna):
    old, private, gone, new = videos(world, world.person("youtube", "bo"), 4)[::-1]
    private.visibility, gone.deleted = "private", True
    sandbox.youtube.playlists[PLAYLIST] = anna, [old, private, gone]
    sandbox.youtube.page_size = 2
    user.crawl("youtube playlists anna", expect=3, **QUICK)
    assert {gap["subject"] for gap in user.gaps()} == {f"youtube post {video_id(each)}" for each in (private, gone)}
    sandbox.youtube.playlists[PLAYLIST][1].append(new)
    user.crawl(None, expect=3)
    assert sorted((post["text"], post["author_id"]) for post in user.posts()) == [
        (each.text, each.author.id) for each in (new, old)
    ]


def test_a_video_that_is_made_public_late_is_found_by_the_count(user, world, sandbox, anna):
    uploads = videos(world, anna, 60)
    uploads[55].visibility = "private"
    uploads[9].dated = world.now() - 400 * DAY
    sandbox.youtube.page_size = 10
    user.crawl(ANNA, **QUICK)
    uploads[55].visibility, uploads[55].dated = "public", world.now()
    user.crawl(None)
    assert len(user.texts()) == 60


def with_a_low_cap():
    from msgspec.structs import replace
    from socialcrawl_extractors.youtube import YouTube

    YouTube.endpoints["timeline"] = replace(YouTube.endpoints["timeline"], cap=20)


def test_uploads_beyond_the_cap_are_a_gap_once(user, world, sandbox, anna):
    videos(world, anna, 30)
    sandbox.youtube.most_uploads = 20
    assert user.start(*user.arguments(ANNA), prepare=with_a_low_cap).wait().status == 3
    assert [gap["cause"] for gap in user.gaps()] == ["cap"]
    assert user.start(*user.arguments(None), prepare=with_a_low_cap).wait().status == 0


def test_a_channel_from_an_old_style_url_is_marked_as_a_guess(user, world, sandbox, anna):
    sandbox.youtube.usernames |= {"bodil": world.person("youtube", "bo"), "carl": world.person("youtube", "calle")}
    seeds = "youtube.com/Anna\nhttps://www.youtube.com/c/Bodil/videos\nyoutube.com/user/carl\nyoutube.com/c/nobody"
    run = user.crawl(seeds, expect=3)
    assert (
        "2 youtube seeds were matched to an account by a guess" in run.out and "give the channel's @handle" in run.out
    )
    assert user.run("seeds", "seeds.txt").out.count("a guess") == 3
    user.crawl(None, expect=3)
    guessed = {seed for seed, row in quality(user).items() if "a guess" in row["detail"]}
    assert guessed == {"youtube timeline c/anna", "youtube timeline c/bodil"}
    assert (user.harvest / "report.html").read_text().count("a guess") == 2
    assert f"Check that it is Anna, https://www.youtube.com/channel/{anna.id}" in user.why("youtube.com/Anna")
    assert "a guess" not in user.why("youtube.com/user/carl")


def test_edits_and_deletions_are_found_by_a_harvest_and_by_an_audit(user, world, anna):
    edited, deleted = videos(world, anna, 2)
    comment = world.post(anna, "said", 100, reply_to=edited)
    user.crawl(ANNA)
    world.edit(edited, "retitled")
    deleted.deleted = True
    user.crawl(None)
    assert user.texts() == ["retitled", "said"]
    assert "version 2" in user.run("history", user.collection, watch_url(edited)).out
    comment.deleted = True
    user.run("audit", user.collection, *user.offline)
    assert user.texts() == ["retitled"]


@pytest.mark.parametrize("what", ["video", "comment", "account"])
def test_erasure_takes_one_out_of_every_reply_and_leaves_the_rest(user, world, sandbox, anna, what):
    bo = world.person("youtube", "bo", name="SECRET name" if what == "account" else "Bo")
    kept = world.post(anna, "kept", 900, tags=["klima"])
    video = world.post(bo, "video" if what == "comment" else "SECRET", 800, tags=["klima"])
    comment = world.post(bo, "comment" if what == "video" else "SECRET", 700, reply_to=kept)
    world.post(anna, "answer", 600, reply_to=comment)
    sandbox.youtube.playlists[PLAYLIST] = bo, [kept, video]
    user.crawl(f"youtube search klima\nyoutube playlist {PLAYLIST}\n{ANNA}\nyoutube.com/@bo")
    name = {"video": watch_url(video), "comment": watch_url(comment), "account": f"youtube timeline {bo.id}"}[what]
    user.run("erase", user.collection, name, "--reason", "asked", "--yes")
    for _ in range(2):
        replies = b"".join(record.payload for record in user.records("response", "api"))
        assert b"SECRET" not in b"".join(record.block for record in user.records())
        assert replies.count(b'"kept"') >= 4 and b'"answer"' in replies
        assert {"kept", "answer"} <= set(user.texts())
        user.crawl(None)


def test_single_videos_and_comments_are_seeds(user, world, anna):
    one, two = videos(world, anna, 2)
    comment = world.post(anna, "said", reply_to=two)
    wrong_case = watch_url(one).replace("Vid", "vid")
    user.crawl(f"youtu.be/{video_id(one)}\n{watch_url(comment)}\n{wrong_case}", expect=3, **QUICK)
    assert user.texts() == ["said", "v00"] and comment_id(comment) in user.why(watch_url(comment))
    assert [gap["detail"] for gap in user.gaps()] == ["not found: it is deleted or private"]


def test_calls_and_the_sandbox_keep_to_the_discovery_document(user, world, sandbox, anna, corpus):
    async def keep(request, answer):
        response = await answer()
        if "/youtube/v3/" in request.path and response.status == 200:
            rewrite(response, lambda body: bodies.append((request.path, body)) or body)
        return response

    spec, bodies = json.loads((corpus / "api/specs/discovery-youtube.v3.json").read_text()), []
    methods = {f"/{m['path']}": m for each in spec["resources"].values() if (m := each.get("methods", {}).get("list"))}
    uploads = videos(world, anna, 7, tags=["klima"], point=(12.5, 55.7))
    comment = world.post(anna, "c", 100, reply_to=uploads[0], images=["https://pics.example/a.svg"])
    for number in range(7):
        world.post(anna, "r", 50 + number, reply_to=comment)
    sandbox.youtube.playlists[PLAYLIST], sandbox.youtube.usernames["old"] = (anna, uploads), anna
    sandbox.youtube.page_size, sandbox.intercept = 5, keep
    user.crawl(f"youtube.com/c/old\nyoutube playlists anna\nyoutube search klima\n{watch_url(comment)}")
    user.crawl(None)

    def check(value, schema, where):
        schema = spec["schemas"].get(schema.get("$ref"), schema)
        kinds = {"object": dict, "array": list, "string": str, "integer": int, "number": float, "boolean": bool}
        assert isinstance(value, kinds[schema["type"]]), where
        assert "enum" not in schema or value in schema["enum"], where
        for name, item in value.items() if isinstance(value, dict) else ():
            check(item, schema["properties"][name], f"{where}.{name}")
        for item in value if isinstance(value, list) else ():
            check(item, schema["items"], where)

    used = set()
    for hit in calls(sandbox):
        url = urlsplit(hit.url)
        method, params = methods[url.path], {name: value for name, (value,) in parse_qs(url.query).items()}
        assert hit.url.startswith(spec["rootUrl"]) and hit.method == method["httpMethod"]
        known = spec["parameters"] | method["parameters"]
        assert {name for name, each in known.items() if each.get("required")} <= params.keys() <= known.keys()
        for name, value in params.items():
            rule = known[name]
            assert value in rule.get("enum", [value]) and (rule.get("repeated") or "," not in value)
            assert rule["type"] != "integer" or int(rule["minimum"]) <= int(value) <= int(rule["maximum"])
            assert rule.get("format") != "google-datetime" or time.strptime(value, "%Y-%m-%dT%H:%M:%S.%fZ")
            used.add(name)
        item = spec["schemas"][method["response"]["$ref"]]["properties"]["items"]["items"]["$ref"]
        assert set(params["part"].split(",")) <= spec["schemas"][item]["properties"].keys()
    for path, body in bodies:
        check(body, methods[path]["response"], path)
    assert len({path for path, _ in bodies}) == 7
    assert {"forHandle", "forUsername", "parentId", "pageToken", "publishedAfter", "publishedBefore"} <= used


def test_a_hit_that_the_quota_leaves_an_outline_is_a_gap_and_is_judged_later(user, world, sandbox, anna):
    sandbox.youtube.page_size = 2
    for number in range(6):
        world.post(anna, f"v{number} havn", DAY * (number + 3), point=(12.57, 55.68))
    user.crawl("youtube search havn", scope__radius="55.68,12.57,30", youtube__daily_units=1, expect=3, **QUICK)
    assert "quota" in {gap["cause"] for gap in user.gaps()} and len(user.texts()) < 6
    user.crawl(None, youtube__daily_units=1000)
    assert len(user.texts()) == 6


def test_a_hit_is_judged_by_the_country_of_its_channel(user, world):
    for name, country in (("anna", "DK"), ("bob", "US")):
        world.post(world.person("youtube", name, location=country), f"{name} havn", DAY)
    user.crawl("youtube search havn", "--country", "DK", **QUICK)
    for _ in range(2):
        assert user.texts() == ["anna"]
        user.run("rebuild", user.collection)


def test_a_rebuild_keeps_the_count_of_the_days_units(user, world, sandbox, anna):
    sandbox.youtube.page_size = 2
    videos(world, anna, 20)
    user.crawl(ANNA, youtube__daily_units=7, expect=3, **QUICK)
    user.run("rebuild", user.collection)
    user.crawl(None, expect=3)
    assert sandbox.youtube.used["units"] == 7


def test_a_playlist_tells_that_a_held_video_has_gone(user, world, sandbox, anna):
    gone, kept = world.post(anna, "gone", 90 * DAY), world.post(anna, "kept", 91 * DAY)
    sandbox.youtube.playlists[PLAYLIST] = anna, [gone, kept]
    user.crawl(f"youtube playlist {PLAYLIST}", **QUICK)
    gone.deleted = True
    user.crawl(None)
    assert (user.texts(), user.texts("--deleted")) == (["kept"], ["gone"])
