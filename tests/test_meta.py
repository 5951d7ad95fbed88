"""Facebook and Instagram end to end, and what they share with YouTube."""

import gzip
import json
import re
import signal
from urllib.parse import quote

import pytest
from aiohttp import web
from donations import save, tweet, x_download
from harness import hits, until
from socialcrawl_extractors.meta.sandbox import APP_SECRET, OWN_ID, TOKEN, facebook, instagram

from socialcrawl.sandbox import DAY
from socialcrawl.testing.spoilers import rewrite

pytestmark = pytest.mark.slow
OWN = {"instagram__account_id": OWN_ID}
both = pytest.mark.parametrize("platform", ["facebook", "instagram"])
POST_URLS = {"facebook": facebook.post_url, "instagram": instagram.post_url}
PROFILES = ("https://www.youtube.com/@anna", "https://www.facebook.com/anna", "https://www.instagram.com/anna/")


def files(sandbox, platform, *names):
    return [f"https://{sandbox.parts[platform].cdn}/v/t51/{name}" for name in names]


def held_files(user):
    """Once for each capture."""
    records = (each for each in user.records(series="web") if each.type in ("response", "revisit"))
    return sorted(each.url.partition("?")[0] for each in records if b" 200 " in each.head and "oe=" in each.url)


def test_without_credentials_seeds_name_what_to_set(user, sandbox):
    user.env |= {"YOUTUBE_API_KEY": None, "META_ACCESS_TOKEN": None}
    user.crawl("\n".join(PROFILES), expect=3)
    assert {gap["seed"]: gap["detail"].partition(" (")[0] for gap in user.gaps()} == {
        "youtube timeline anna": "set YOUTUBE_API_KEY",
        "facebook timeline anna": "set META_ACCESS_TOKEN",
        "instagram timeline anna": "set META_ACCESS_TOKEN and instagram.account_id",
    }
    assert not sandbox.hits
    assert sorted(user.run("export", user.collection, "--format", "browsertrix").out.split()) == [*PROFILES[1:]]


@pytest.mark.parametrize("credentials", [True, False])
def test_a_link_to_one_of_their_pages_is_captured_as_a_page(user, world, sandbox, credentials):
    posts = ("https://www.youtube.com/watch?v=Ks-_Mh1QhMc", "https://www.facebook.com/19/posts/20/")
    links = [world.page(url, "<p>A page that says a good deal") for url in (*PROFILES, *posts)]
    frame = world.page("https://www.youtube.com/embed/Ks-_Mh1QhMc", "<p>A player that says a good deal")
    page = world.page("https://avis.example/", f'<iframe src="{frame}"></iframe>')
    world.post(world.person("bluesky", "bo.bsky.social"), "see", links=links)
    user.env |= {} if credentials else {"YOUTUBE_API_KEY": None, "META_ACCESS_TOKEN": None}
    user.crawl(f"@bo.bsky.social\n{page}", **OWN)
    assert not any(name in user.run("gaps", user.collection, "--all").out for name in ("youtube", "facebook", "insta"))
    assert {*links, frame} <= user.captured() and not hits(sandbox, "googleapis") + hits(sandbox, "//graph.")
    assert "200" in user.why(links[1]) and links[1] in user.run("export", user.collection, "--format", "heritrix").out
    user.run("erase", user.collection, links[1], "--reason", "asked", "--yes")
    user.crawl(None, web__recapture=True)
    assert links[1] not in user.captured() and links[0] in user.captured()


@pytest.mark.parametrize("command", ["withdraw", "erase"])
def test_a_later_link_does_not_bring_back_the_page_of_what_was_taken_down(user, world, command):
    anna = world.person("facebook", "anna")
    post = world.post(anna, "a")
    user.crawl(PROFILES[1])
    user.run(command, user.collection, PROFILES[1], *(("--reason", "asked", "--yes") if command == "erase" else ()))
    urls = ("https://m.facebook.com/Anna?ref=hl", f"{facebook.post_url(post)}?ref=hl", "https://m.facebook.com/bo")
    world.post(world.person("x", "bo"), "see", links=[world.page(url, "<p>It says a good deal") for url in urls])
    user.crawl("@bo", "--add")
    assert user.captured() & set(urls) == {urls[2]}


def test_a_collection_without_these_plugins_keeps_their_seeds_as_pages(user, world, sandbox):
    page = world.page(PROFILES[1], "<p>A page that says a good deal")
    user.crawl(page, "--without-plugin", "facebook")
    user.crawl(None)
    assert page in user.captured() and not hits(sandbox, "//graph.")


def test_no_spelling_of_a_token_reaches_the_archive(user, world, sandbox):
    async def leak(request, answer):
        response = await answer()
        if "graph." in request.host:
            spellings = [TOKEN, quote(TOKEN), quote(quote(TOKEN)), quote(TOKEN).lower(), TOKEN.replace("-", "%2D")]
            others = {"access_token": "EAAGpagesOwnToken", "u": quote("https://a/?access_token=EAAGpagesOwnToken&b=c")}
            rewrite(response, lambda body: body | {"said": spellings} | others)
            response.body = response.body.replace(b"%", rb"\u0025")
            response.enable_compression()
        return response

    anna = world.person("facebook", "anna")
    for number in range(7):
        world.post(anna, f"p{number}", 100 + number)
    sandbox.facebook.page_size, sandbox.facebook.wants_proof = 5, True
    assert "set META_APP_SECRET" in user.crawl(PROFILES[1], expect=3).out
    user.env["META_APP_SECRET"], sandbox.intercept = APP_SECRET, leak
    user.crawl(None)
    proof = hits(sandbox, "appsecret_proof=")[0].url.partition("appsecret_proof=")[2][:64]
    payloads = [each.payload for each in user.records("response", "api")]
    replies = b"".join(gzip.decompress(each) if each.startswith(b"\x1f\x8b") else each for each in payloads)
    assert len(user.texts()) == 7 and b"posts?" in replies and b"access_token=REDACTED" in replies
    for secret in ("meta-access-token", "2Dtoken", APP_SECRET, proof, "pagesOwnToken"):
        assert secret.encode() not in replies + user.everything_written()


@both
def test_a_personal_profile_and_a_missing_permission_say_what_is_needed(user, world, sandbox, platform):
    world.person(platform, "private", state="protected")
    world.post(world.person(platform, "anna"), "a")
    user.crawl(f"{platform} timeline private\n{platform} timeline anna", expect=3, **OWN)
    (gap,) = user.gaps()
    assert "personal" in gap["detail"] and "logged-in browser" in gap["detail"] and user.texts() == ["a"]
    sandbox.parts[platform].is_reviewed = False
    user.crawl(None, expect=3)
    assert [gap["cause"] for gap in user.gaps()] == ["permission"] * 2
    assert all("pages_read_engagement" in gap["detail"] for gap in user.gaps())
    assert user.texts() == ["a"], "it is not taken for deleted"


def test_the_version_and_the_own_account_are_settings(user, world, sandbox):
    world.post(world.person("instagram", "anna"), "a")
    assert "instagram.account_id is not" in user.crawl(PROFILES[2], expect=3, instagram__account_id=1).out
    assert "set instagram.api_version" in user.crawl(None, expect=3, instagram__api_version="v10.0", **OWN).out
    user.crawl(None, expect=2, instagram__api_version="v26.0/../x")
    user.crawl(None, instagram__api_version="v26.0")
    assert hits(sandbox, f"/v26.0/{OWN_ID}?") and user.texts() == ["a"]


@both
def test_a_new_signature_is_no_edit_and_no_new_file(user, world, sandbox, platform):
    avatar, video, *photos = wanted = files(sandbox, platform, "a.jpg", "b.mp4", "c.jpg", "d.jpg")
    anna = world.person(platform, "anna", picture=avatar)
    post = world.post(anna, "album", images=photos, video=video)
    for seeds in (f"{platform} timeline anna", None):
        assert "no known gaps" in user.crawl(seeds, web__recapture=True, **OWN).out
    assert [url for url in held_files(user) if "cover" not in url] == wanted
    for name in (f"{platform} timeline anna", user.posts()[0]["url"]):
        assert "version 2" not in user.run("history", user.collection, name).out
    world.edit(post, "changed")
    user.crawl(None)
    assert user.texts() == ["changed"] and [url for url in held_files(user) if "cover" not in url] == wanted


@both
@pytest.mark.parametrize("command", ["crawl", "patch"])
def test_a_file_that_failed_is_asked_for_under_a_fresh_signature(user, world, sandbox, platform, command):
    async def refuse(request, answer):
        return web.Response(status=403) if "lost" in request.path else await answer()

    anna, (lost, avatar) = world.person(platform, "anna"), files(sandbox, platform, "lost.jpg", "lost-avatar.jpg")
    anna.picture = avatar
    for day in range(12):
        world.post(anna, f"p{day}", (10 + 5 * day) * DAY, images=[lost] if day == 8 else [])
    sandbox.parts[platform].page_size, sandbox.intercept = 5, refuse
    ids = []
    for seeds in (f"{platform} timeline anna", None):
        user.crawl(seeds, expect=3, **OWN)
        ids += [gap["id"] for gap in user.gaps() if gap["subject"].startswith(lost)]
        world.clock_offset += 5 * DAY
    assert len(ids) == 2 and ids[0] == ids[1], "it is one gap, whatever its signature"
    sandbox.intercept = None
    user.run(*(user.arguments(None) if command == "crawl" else ["patch", user.collection, *user.offline]))
    assert {lost, avatar} <= set(held_files(user))
    (url,) = next(post["media"] for post in user.posts() if post["text"] == "p8")
    assert user.logged(url)[1] == "200" and not user.posts("--edited")
    assert any(url.replace("&", "&amp;").encode() in view.block for view in user.records("resource", "views"))
    before = user.posts()
    user.run("rebuild", user.collection)
    assert user.posts() == before and lost not in user.run("gaps", user.collection, "--all").out


def test_a_list_that_is_wanted_for_its_own_gap_and_for_a_file_is_queued_once(user, world, sandbox):
    anna = world.person("instagram", "anna")
    for number in range(8):
        world.post(anna, f"p{number}", 100 + number)
    sandbox.instagram.lifetime, sandbox.instagram.page_size = -10, 2
    user.crawl(PROFILES[2], expect=3, limits__posts_per_seed=5, **OWN)
    sandbox.instagram.lifetime = DAY
    run = user.start("patch", user.collection, "--set", "limits.posts_per_seed=none", *user.offline)
    until(lambda: run.status is not None, timeout=20)
    assert run.status == 0 and len(held_files(user)) == 8


@both
def test_a_harvest_that_stood_still_until_its_urls_expired(user, world, sandbox, platform):
    anna, wanted = world.person(platform, "anna"), files(sandbox, platform, *(f"{n}.jpg" for n in range(6)))
    posts = [world.post(anna, f"p{n}", (10 + n) * DAY, images=[url]) for n, url in enumerate(wanted)]
    slow = {"politeness__max_delay": 5, "politeness__quick_delay": 5}
    run = user.start(*user.arguments(f"{platform} timeline anna", **OWN, **slow))
    until(lambda: hits(sandbox, "/v/t51/") or any(hit.url.endswith("robots.txt") for hit in sandbox.hits))
    run.kill(signal.SIGINT)
    run.wait()
    world.clock_offset += 5 * DAY
    posts[5].deleted = True
    user.crawl(None, expect=3)
    user.crawl(None, expect=3)
    assert held_files(user) == wanted[:5]
    assert [(gap["kind"], gap["subject"].partition("?")[0]) for gap in user.gaps()] == [("medium", wanted[5])]


@both
def test_a_video_without_a_file_is_stated_and_exported(user, world, sandbox, platform):
    anna, sandbox.facebook.gives_videos = world.person(platform, "anna"), False
    world.post(anna, "photo")
    video = world.post(anna, "music", video=files(sandbox, platform, "a.mp4")[0], licence="a song")
    assert f"Not collected from {platform}: the files" in user.crawl(f"{platform} timeline anna", **OWN).out
    assert user.run("export", user.collection, "--format", "videos").out.split() == [POST_URLS[platform](video)]


def test_links_lose_their_shim_and_mentioned_pages_are_followed(user, world, sandbox):
    async def older(request, answer):
        response = await answer()
        response.body = response.body.replace(b"unshimmed_url", b"other") if "graph." in request.host else response.body
        return response

    links = [world.page(f"https://avis.example/{name}", "<p>") for name in ("a?b=c&d=%C3%B8", "e")]
    bo, gone = world.person("facebook", "bo"), world.person("facebook", "gone", state="gone")
    world.post(bo, "theirs")
    post = world.post(world.person("facebook", "anna"), "ours", links=links, link_title="Nyt", mentions=[bo, gone])
    sandbox.intercept = older
    user.crawl(PROFILES[1])
    assert set(links) <= user.captured() and not hits(sandbox, "l.facebook") and user.texts() == ["ours", "theirs"]
    assert {PROFILES[1], facebook.post_url(post)} <= {record.url for record in user.records(series="views")}
    post.deleted = True
    user.crawl(None)
    assert user.texts() == ["theirs"]


def test_a_page_with_more_posts_than_the_ranking_gives_is_a_gap_once(user, world):
    anna = world.person("facebook", "anna")
    for number in range(1300):
        world.post(anna, f"p{number}", 100 + number)
    assert "only about 600 posts of a year" in user.crawl(PROFILES[1], expect=3, warc__views=False).out
    assert [gap["cause"] for gap in user.gaps()] == ["cap"]
    user.crawl(None, history__days=0)


def test_whoever_takes_an_instagram_name_is_not_collected(user, world):
    anna = world.person("instagram", "anna")
    world.post(anna, "hers", 900)
    user.crawl(PROFILES[2], **OWN)
    anna.handle = "annab"
    world.post(world.person("instagram", "anna"), "impostor")
    assert "has passed to another account" in user.crawl(None, expect=3).out
    world.post(anna, "renamed")
    user.crawl("instagram timeline annab")
    assert user.texts() == ["hers", "renamed"]


def test_a_long_wait_that_the_headers_ask_for_is_left_to_the_next_harvest(user, world, sandbox):
    async def throttle(request, answer):
        usage = {"19": [{"type": "pages", "call_count": 100, "estimated_time_to_regain_access": 45}]}
        error = {"error": {"code": 80001, "message": "There have been too many calls to this Page account."}}
        return web.json_response(error, status=400, headers={"X-Business-Use-Case-Usage": json.dumps(usage)})

    world.post(world.person("facebook", "anna"), "a")
    sandbox.intercept = throttle
    assert "asked for a wait of 2,701 s" in user.crawl(PROFILES[1], expect=3).out and len(sandbox.hits) == 1
    sandbox.intercept = None
    user.crawl(None)
    assert user.texts() == ["a"]


@both
@pytest.mark.parametrize("what", ["post", "account"])
def test_erasure_takes_one_out_of_the_replies_with_its_files(user, world, sandbox, platform, what):
    anna = world.person(platform, "anna", description="SECRET" if what == "account" else "")
    post = world.post(anna, "SECRET", 500, images=files(sandbox, platform, "SECRET.jpg"))
    world.post(anna, "hers", 400)
    world.post(world.person(platform, "bo"), "kept")
    user.crawl(f"{platform} timeline anna\n{platform} timeline bo", **OWN)
    name = POST_URLS[platform](post) if what == "post" else f"https://www.{platform}.com/anna"
    user.run("erase", user.collection, name, "--reason", "asked", "--yes")
    for _ in range(2):
        assert b"SECRET" not in b"".join(record.block + record.url.encode() for record in user.records())
        assert user.texts() == (["hers", "kept"] if what == "post" else ["kept"])
        assert what != "post" or any(b'"hers"' in record.payload for record in user.records("response", "api"))
        user.crawl(None)


@both
def test_an_erased_account_leaves_no_name_and_no_url_of_a_file_that_had_failed(user, world, sandbox, platform):
    async def failing(request, answer):
        return web.Response(status=503) if "SECRET.jpg" in request.path else await answer()

    world.post(world.person(platform, "secretname"), "words", images=files(sandbox, platform, "SECRET.jpg"))
    sandbox.intercept = failing
    user.crawl(f"{platform} timeline secretname", expect=3, **OWN)
    sandbox.intercept = None
    world.clock_offset += 700
    user.crawl(None)
    user.run("erase", user.collection, f"{platform} timeline secretname", "--reason", "asked", "--yes")
    stored = user.everything_stored()
    assert b"secretname" not in stored and b"SECRET" not in stored


@both
def test_a_post_is_taken_down_by_any_spelling_with_its_pages_in_all(user, world, platform):
    post = world.post(world.person(platform, "anna"), "words")
    own = POST_URLS[platform](post)
    name = own.rstrip("/").rpartition("/")[2]
    spellings = {
        "facebook": [f"https://www.facebook.com/anna/posts/{name}", f"https://m.facebook.com/anna/videos/{name}/?a=1"],
        "instagram": [f"https://www.instagram.com/reel/{name}/", f"{own}?igsh=abc", own.replace("/p/", "/anna/p/")],
    }[platform]
    links = [world.page(url, "<p>SECRET page that says a good deal") for url in spellings]
    world.post(world.person("bluesky", "bo.bsky.social"), "see", links=links)
    user.crawl(f"{platform} timeline anna\n@bo.bsky.social", **OWN)
    assert set(links) <= user.captured()
    user.run("erase", user.collection, spellings[0], "--reason", "asked", "--yes")
    user.crawl(None, web__recapture=True)
    assert user.texts() == ["see"] and b"SECRET" not in user.everything_written()


def test_the_posts_of_a_page_that_may_no_longer_be_read_are_not_deleted(user, world, sandbox):
    async def refusing(request, answer):
        error = {
            "code": 100,
            "error_subcode": 33,
            "message": "does not exist, cannot be loaded due to missing permissions",
        }
        return web.json_response({"error": error}, status=400) if request.host.startswith("graph.") else await answer()

    world.post(world.person("facebook", "anna"), "a", DAY)
    user.crawl(PROFILES[1])
    sandbox.intercept = refusing
    assert "Page Public Content Access" in user.crawl(None, expect=3).out and user.texts() == ["a"]


@pytest.mark.slow
def test_an_audit_asks_for_the_page_before_it_calls_a_post_deleted(user, world):
    anna, bo = (world.person("facebook", name) for name in ("anna", "bo"))
    world.post(anna, "unreadable", ago=900)
    world.post(bo, "kept", ago=900)
    gone = world.post(bo, "gone", ago=800)
    user.crawl("facebook timeline anna\nfacebook timeline bo")
    anna.state, gone.deleted = "suspended", True
    out = user.run("audit", user.collection, "--all", *user.offline).out
    assert sorted(user.texts()) == ["kept", "unreadable"]
    assert re.findall(r"(?:available|deleted|suspended) +(\d)", out) == ["1", "1", "1"]


def test_the_three_platforms_and_an_import_on_mongodb(user, world, mongo_url):
    store = "--store", mongo_url
    for platform in ("youtube", "facebook", "instagram"):
        world.post(world.person(platform, "anna"), platform, 1000)
    user.crawl("\n".join(PROFILES), *store, **OWN)
    files = x_download([tweet(1, "RT @bo: borrowed"), tweet(3, "own")])
    for _ in range(2):
        user.run("import", save(user.folder / "anna.zip", files), "-o", user.collection, "--public", *store)
    assert sorted(user.texts(*store)) == ["RT", "facebook", "instagram", "own", "youtube"]
    user.run("withdraw", user.collection, "@bo", PROFILES[1], *store)
    assert sorted(user.texts(*store)) == ["instagram", "own", "youtube"]
