"""Each bundled importer: what it takes, and what must reach no output."""

import json
import lzma
import os
import subprocess
import uuid
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from donations import (
    ANNA,
    PRIVATE,
    PUBLIC,
    lines,
    mastodon_export,
    note,
    photo,
    save,
    seen,
    sfm_collection,
    sfm_warc,
    site_post,
    status,
    toot,
    tweet,
    video,
    x_download,
)
from donations import user as author
from harness import get, hits, pywb, tool, until

pytestmark = pytest.mark.slow
TIMELINE = "https://api.twitter.com/1.1/statuses/user_timeline.json?user_id=5&oauth_token=" + PRIVATE


def bring(user, name, files, *options, expect=0):
    path = user.folder / name
    path.write_bytes(files) if isinstance(files, bytes) else save(path, files)
    return user.run("import", name, "-o", user.collection, *options, expect=expect)


def by_name(user, *options):
    return {post["text"].split()[0]: post for post in user.posts(*options) if post["text"]}


def assert_nothing_private(user):
    user.run("export", user.collection, "--format", "twarc", expect=None)
    assert PRIVATE.lower().encode() not in user.everything_written().lower()
    assert not user.records("response") and not user.records("request") and not user.sandbox.hits


def gaps(user):
    return [
        json.loads(line) for line in user.run("gaps", user.collection, "--all", "--json", expect=None).out.splitlines()
    ]


def assert_twice_and_rebuilt_are_once(user, name, *options):
    before = user.posts("--include-context"), len(user.records(series="api") + user.records(series="web"))
    assert "took 0 posts\n" in user.run("import", name, "-o", user.collection, *options, expect=None).err
    user.run("rebuild", user.collection)
    assert before == (user.posts("--include-context"), len(user.records(series="api") + user.records(series="web")))
    user.run("verify", user.collection)


def test_a_stream_of_api_1(user):
    whole = {"full_text": "long &amp; whole\u2028text", "entities": {"hashtags": [{"text": "dkpol"}]}}
    whole["extended_entities"] = {"media": [photo("a")]}
    original = status(2, "original words", author(6, "bo", following=True), favorited=True)
    file = lines(
        status(1, "long &amp; wh…", truncated=True, extended_tweet=whole, geo={"coordinates": [55.6, 12.5]}),
        {"limit": {"track": 40}},
        status(3, "RT @bo: orig…", retweeted_status=original),
        status(4, PRIVATE, author(7, "cy", protected=True)),
        status(5, "quoting", quoted_status=status(4, PRIVATE, author(7, "cy", protected=True))),
        status(6, "cut short…", truncated=True) | {"id": 6.0},
        status(7, "regretted"),
        {"delete": {"status": {"id_str": "7", "user_id_str": "5"}}},
        {"delete": {"status": {"id_str": "99", "user_id_str": "5"}}},
        {"limit": {"track": 100}},
        {"disconnect": {"code": 5}},
        {"limit": {"track": 2}},
    )
    bring(user, "stream.json", file.replace(b"\\u2028", "\u2028".encode()))
    posts = by_name(user)
    assert sorted(posts) == ["cut", "long", "original", "quoting"] and user.texts("--deleted") == ["regretted"]
    assert (posts["long"]["text"], posts["long"]["hashtags"]) == ("long & whole\u2028text", ["dkpol"])
    assert (posts["long"]["latitude"], posts["long"]["created_at"]) == (55.6, "2015-04-23T15:56:28Z")
    assert posts["long"]["media"] == ["https://pbs.twimg.com/media/a.jpg?name=orig"]
    assert (posts["original"]["id"], posts["original"]["repost_of"]) == ("3", "2")
    assert not posts["long"]["captured_at"] and not posts["long"]["collected_at"] and posts["long"]["imported_at"]
    details = " ".join(gap["detail"] for gap in gaps(user))
    assert "withheld about 102 posts" in details and "only the start" in details
    assert b'"following"' not in user.everything_written() and b"favorited" not in user.everything_written()
    exported = user.run("export", user.collection, "--format", "twarc").out
    assert sorted(post["id"] for line in exported.split("\n")[:-1] for post in json.loads(line)["data"]) == list("1356")
    assert "retrieved_at" not in exported
    assert_nothing_private(user)
    assert_twice_and_rebuilt_are_once(user, "stream.json")


def test_a_protected_author_is_taken_out_of_a_page_that_holds_others(user):
    posts = [{"id": str(n), "author_id": str(n), "text": text} for n, text in enumerate(("open", PRIVATE, PRIVATE), 1)]
    posts[2] |= {"author_id": "1", "referenced_tweets": [{"type": "retweeted", "id": "2"}]}
    users = [{"id": "1", "username": "anna"}, {"id": "2", "username": "bo", "protected": True, "description": PRIVATE}]
    origin = {"url": "https://api.twitter.com/2/tweets", "retrieved_at": "2022-03-02T10:00:00+00:00"}
    run = bring(user, "page.jsonl", lines({"data": posts, "includes": {"users": users}, "__twarc": origin}))
    assert "left 2 posts that were not public" in run.err
    assert [(post["text"], post["collected_at"]) for post in user.posts()] == [("open", "2022-03-02T10:00:00Z")]
    assert_nothing_private(user)


def test_twarcs_flattened_files_give_the_posts_of_their_pages(user, sandbox, corpus):
    pages = [corpus / f"api/x/v2/twarc_{name}.jsonl" for name in ("brexit", "geo_tweets", "media_tweet", "quoted_edit")]
    (user.folder / "pages").write_bytes(b"\n".join(path.read_bytes().strip() for path in pages))
    flatten = [tool("twarc2", "twarc"), "--bearer-token", "-", "flatten", "pages", "flat"]
    subprocess.run(flatten, cwd=user.folder, check=True, capture_output=True)
    found = []
    for name in ("pages", "flat"):
        user.collection = user.folder / f"of-{name}"
        user.run("import", name, "-o", user.collection, "--set", "warc.views=false")
        own = ("seed", "harvest", "warc_file", "warc_offset", "imported_at")
        found.append({post["id"]: {k: v for k, v in post.items() if k not in own} for post in user.posts()})
    assert len(found[0]) == 104 and found[0] == found[1]


def test_every_sample_gives_its_count(user, corpus):
    index = json.loads((corpus / "api/index.json").read_text())
    counts = {
        f"api/{each['file']}": each["posts"] for each in index if each["file"].startswith(("x/v1.1", "x/v2/twarc"))
    }
    counts |= {"imports/x-download": 109, "imports/x-download/tweet.js": 109, "imports/mastodon-export": 18}
    counts |= {"imports/zeeschuimer/twitter.ndjson": 104, "imports/zeeschuimer/tiktok.ndjson": 96}
    for start in ("0f81e11d", "3f31860b", "test_use"):
        warc = next(corpus.glob(f"collections/sfm/{start}*")).relative_to(corpus)
        counts[warc] = sum(each["posts"] for each in index if each["file"].startswith(f"x/sfm/{start}"))
    counts["api/x/v1.1/bear_lines.json"] -= 1  # one of its 72 lines repeats another
    assert len(counts) > 35
    for number, (name, count) in enumerate(counts.items()):
        user.collection = user.folder / str(number)
        status = 3 if "with_error" in str(name) else 0
        user.run("import", corpus / name, "-o", user.collection, "--public", "--set", "warc.views=false", expect=status)
        assert user.summary()["tally"].get("posts", 0) == count, name


DOWNLOAD = x_download(
    [
        tweet(1, "photo", extended_entities={"media": [photo("a")]}),
        tweet(2, "@bo thread that starts the same way, first &amp; cut…", in_reply_to_status_id_str="1"),
        tweet(3, "thread that starts the same way, second and cut"),
        tweet(4, f"{PRIVATE} to my Circle alone, and cut", "2022-09-01T10:00:00", entities={"media": [photo("c")]}),
        tweet(5, "first wording", edit_info={"initial": {"editTweetIds": ["5", "6"]}}),
        tweet(6, "second wording", edit_info={"edit": {"editControlInitial": {"editTweetIds": ["5", "6"]}}}),
        tweet(7, "RT @bo: borrowed", entities={"user_mentions": [{"screen_name": "bo", "id_str": "6"}]}),
        tweet(
            8,
            "film",
            extended_entities={
                "media": [
                    photo("still", type="video")
                    | {
                        "video_info": {
                            "variants": [
                                {
                                    "bitrate": rate,
                                    "content_type": "video/mp4",
                                    "url": f"https://video.twimg.com/{rate}.mp4?tag=1",
                                }
                                for rate in ("800", "2000")
                            ]
                        }
                    }
                ]
            },
        ),
        tweet(9, "forged", extended_entities={"media": [photo("b", media_url_https="https://avis.example/b.jpg")]}),
    ],
    [
        note("thread that starts the same way, second and cut no more"),
        note("thread that starts the same way, first & cut no more"),
        note(f"{PRIVATE} to my Circle alone, and cut no more", "2022-09-01T10:00:00"),
        note(f"{PRIVATE} of a post that is not there"),
    ],
    {"1-a.jpg": b"the photo", "4-c.jpg": PRIVATE.encode(), "8-800.mp4": b"the film", "9-b.jpg": PRIVATE.encode()},
)


@pytest.mark.parametrize("name", ["anna.zip", "anna"])
def test_xs_download(user, name):
    assert "--public" in bring(user, name, DOWNLOAD, expect=2).err and not user.collection.exists()
    listed = user.run("import", name, "-o", user.collection, "--public", "--dry-run").out
    assert (
        "would take 8 posts" in listed and "3 media files" in listed and "would leave 1 posts from May 2022" in listed
    )
    assert "would not read data/direct-messages.js" in listed and "data/direct_messages_media/ (1 files)" in listed
    assert not user.collection.exists()

    assert "took 8 posts" in user.run("import", name, "-o", user.collection, "--public").err
    posts = {post["id"]: post for post in user.posts()}
    assert posts["2"]["text"].endswith("first & cut no more") and posts["3"]["text"].endswith("second and cut no more")
    assert (posts["5"]["text"], posts["5"]["versions"], posts["1"]["likes"]) == ("second wording", 2, 3)
    assert (posts["1"]["created_at"], posts["1"]["collected_at"]) == ("2021-03-01T10:00:00Z", "2024-11-24T09:00:00Z")
    files = {record.url: record for record in user.records("resource", "web")}
    assert {record.block for record in files.values()} == {b"the photo", b"the film", b"the face"}
    assert files["https://video.twimg.com/800.mp4?tag=1"].headers["Socialcrawl-Imported-By"] == "x-download"
    with pywb(user.collection) as replay:
        view = get(f"{replay}https://x.com/anna/status/1")[1].decode()
        assert "pbs.twimg.com/media/a.jpg" in view and "Imported 20" in view and "Captured 20" not in view
        assert get(f"{replay}https://pbs.twimg.com/media/a.jpg")[:2] == (200, b"the photo")
    assert_nothing_private(user)
    assert_twice_and_rebuilt_are_once(user, name, "--public")

    user.run("withdraw", user.collection, "x timeline id:6")
    assert "RT" not in user.texts()
    user.run("import", name, "-o", user.collection, "--public", "--also", "circles")
    assert by_name(user)[PRIVATE]["text"].endswith("no more")


def test_a_download_that_lacks_posts_or_its_author_says_so(user):
    files = x_download([tweet(1, "only")], count=5)
    assert "counts 5 posts, and its files hold 1" in bring(user, "short.zip", files, "--public", expect=3).out
    lone = {"tweets.js": files["data/tweets.js"], "other/account.js": files["data/account.js"]}
    save(user.folder / "lone", lone)
    assert "account.js must be beside" in user.run("import", "lone/tweets.js", "-o", "c", "--public", expect=3).out


EXPORT = mastodon_export(
    [
        toot(1, "open", file="/media_attachments/files/1/original/a.png", summary="politics"),
        toot(2, "unlisted", to=[f"{ANNA}/followers"], cc=["as:Public"], inReplyTo=f"{ANNA}/statuses/1"),
        toot(3, PRIVATE, to=[f"{ANNA}/followers"], file="media_attachments/files/3/original/b.png"),
        toot(4, PRIVATE, to=["https://other.example/users/bo"]),
        toot(5, PRIVATE, localOnly=True),
        toot(6, "") | {"type": "Announce", "object": "https://other.example/users/bo/statuses/9"},
        toot(7, "") | {"type": "Announce", "to": [PUBLIC], "object": toot(3, PRIVATE, to=[])["object"]},
        toot(8, "sneaky", file="media_attachments/../likes.json"),
        toot(
            9,
            "poll",
            oneOf=[{"name": "ja", "replies": {"totalItems": 4}}, {"name": "nej", "replies": {"totalItems": 1}}],
        ),
    ],
    {
        "media_attachments/files/1/original/a.png": b"the ferry",
        "media_attachments/files/3/original/b.png": PRIVATE.encode(),
    },
)


@pytest.mark.parametrize("name", ["archive.zip", "archive.tar.gz", "archive"])
def test_mastodons_export(user, name):
    assert "left 4 posts that went only to" in bring(user, name, EXPORT).err
    posts = by_name(user)
    assert sorted(posts) == ["open", "poll", "sneaky", "unlisted"] and len(user.posts()) == 5
    assert (posts["open"]["warning"], posts["open"]["lang"], posts["poll"]["poll_votes"]) == ("politics", "da", [4, 1])
    assert posts["unlisted"]["reply_to"] == posts["open"]["id"] and posts["open"]["author"] == "anna@social.example"
    assert {record.block for record in user.records("resource", "web")} == {b"the ferry", b"the face"}
    assert_nothing_private(user)
    assert_twice_and_rebuilt_are_once(user, name)


def test_zeeschuimer(user):
    hidden = site_post(3, PRIVATE, "cy", 7, protected=True)
    wrapped = {"result": {"__typename": "TweetWithVisibilityResults", "tweet": site_post(5, "original", "bo", 6)}}
    file = lines(
        seen(site_post(1, "lo…", note_tweet={"note_tweet_results": {"result": {"text": "long &amp; whole"}}})),
        seen(site_post(2, "quoting", quoted_status_result={"result": hidden})),
        seen(hidden),
        seen(site_post(7, PRIVATE, exclusiveTweetInfo={"creator": 1})),
        seen(site_post(4, "RT @bo: or", legacy={"retweeted_status_result": wrapped})),
        seen(site_post(6, PRIVATE, trusted_friends_info_result={"owner": 1})),
        seen(video(11, "dance #havn"), "tiktok.com"),
        seen(video(11, "dance #havn"), "tiktok.com"),
        seen(video(12, PRIVATE, {"privateAccount": True}), "tiktok.com"),
        seen(video(13, PRIVATE, forFriend=True), "tiktok.com"),
        seen({"id": "x", "caption": PRIVATE}, "instagram.com"),
    )
    assert "1 items are of instagram.com" in bring(user, "seen.ndjson", file, expect=3).out
    posts = by_name(user)
    assert sorted(posts) == ["dance", "long", "original", "quoting"] and posts["long"]["text"] == "long &amp; whole"
    assert {post["collected_at"] for post in posts.values()} == {"2023-10-12T11:37:56Z"}
    assert user.texts("--platform", "tiktok", "--query", "havn") == ["dance"]
    assert not any(word in user.everything_written() for word in (b'"following"', b"favorited", b"bookmarked"))
    url = "https://www.tiktok.com/@anna/video/11"
    assert url in {record.url for record in user.records("resource", "views")} and "imported" in user.why(url)
    assert_nothing_private(user)
    assert_twice_and_rebuilt_are_once(user, "seen.ndjson")
    user.run("erase", user.collection, "https://www.tiktok.com/@anna", "--reason", "asked", "--yes")
    assert b"dance" not in user.everything_stored() and len(user.posts()) == 3


def test_a_tiktok_seed_is_still_a_page(user):
    (user.folder / "seeds.csv").write_text("Name,TikTok\nAnna,@anna\nBo,https://www.tiktok.com/@bo\n")
    listed = user.run("seeds", "seeds.csv").out
    assert "https://www.tiktok.com/@anna" in listed and "https://www.tiktok.com/@bo" in listed


def test_a_set_of_social_feed_manager(user):
    tumblr = {"id": 4, "blog_name": "blog", "post_url": "https://blog.tumblr.com/post/4", "timestamp": 1400000000}
    flickr = {"id": "5", "secret": "s", "server": "1", "owner": {"nsid": "1@N1"}, "dateuploaded": "1400000000"}
    timelines = {
        "a.warc.gz": sfm_warc(
            ("https://api.twitter.com/1.1/users/lookup.json?screen_name=anna", [author()]),
            (TIMELINE, [status(1, "timeline"), status(9, PRIVATE, author(7, "cy", protected=True))]),
            (TIMELINE, {"errors": [{"message": PRIVATE}]}, 429),
            ("https://api.twitter.com/oauth2/token", {"access_token": PRIVATE}),
        ),
        "lost.warc.gz": b"",
    }
    others = sfm_warc(
        ("https://api.twitter.com/1.1/search/tweets.json?q=%23valg", {"statuses": [status(2, "searched")]}),
        ("https://stream.twitter.com/1.1/statuses/filter.json", lines(status(3, "streamed"), {"limit": {"track": 5}})),
        (
            f"https://api.tumblr.com/v2/blog/blog/posts?api_key={PRIVATE}",
            {"response": {"posts": [tumblr | {"body": "blogged"}]}},
        ),
        (
            f"https://api.flickr.com/services/rest/?api_key={PRIVATE}",
            {"photo": flickr | {"title": {"_content": "shot"}}},
        ),
    )
    seeds = [{"token": "anna", "uid": "5", "is_active": True}, {"token": "bo", "uid": "", "is_active": False}]
    searches = [{"token": json.dumps({"query": "#valg", "geocode": ""})}, {"token": "older"}]
    files = sfm_collection(
        "set/one", "twitter_user_timeline", seeds, timelines, ("completed success", "completed failure")
    )
    files |= sfm_collection("set/two", "twitter_search", searches, {"b.warc.gz": others})
    del files["set/one/2016/04/16/15/lost.warc.gz"]

    run = bring(user, "collection_set", files, expect=3)
    assert "lost.warc.gz: records/warcs.json lists this WARC" in run.out and "1 of its 2 harvests ended" in run.err
    posts = by_name(user)
    assert sorted(posts) == ["blogged", "searched", "shot", "streamed", "timeline"]
    assert {post["collected_at"] for post in posts.values()} == {"2016-04-16T15:56:02Z"}
    assert (posts["timeline"]["seed"], posts["searched"]["seed"]) == ("x timeline id:5", "x search #valg")
    assert user.texts("--seed", "x search #valg") == ["searched"]
    listed = user.run("seeds", user.harvest / "reports/imported-seeds.txt").out
    assert "x timeline id:5" in listed and "x search older" in listed and " bo" not in listed
    kept = b"".join(record.block for record in user.records("resource", "metadata"))
    assert b"h1, 2016-04-11T10:00:00Z, -, completed failure" in kept and b"# inactive: x timeline bo" in kept
    assert_nothing_private(user)
    assert_twice_and_rebuilt_are_once(user, "collection_set")


@pytest.mark.parametrize("cut", [20, 900])
def test_a_cut_warc_keeps_what_is_before_the_cut_and_is_a_gap(user, cut):
    warc = sfm_warc((TIMELINE, [status(1, "first")]), (TIMELINE, [status(2, "second")]))
    assert "cut short" in bring(user, "cut.warc.gz", warc[:-cut], expect=3).out
    assert "first" in user.texts()
    assert_nothing_private(user)


def test_imported_posts_and_files_are_merged_withdrawn_and_erased(user, target):
    quoted = status(21, "SECRET words", author(6, "bo", description="SECRET bio"))
    mention = {"user_mentions": [{"id_str": "6", "screen_name": "bo", "name": "SECRET name"}]}
    bring(
        user, "old.json", lines(quoted, status(22, "comment", quoted_status=quoted), status(23, "hi", entities=mention))
    )
    bring(user, "anna.zip", DOWNLOAD, "--public")
    user.run("merge", user.collection, target)
    with pywb(target) as replay:
        assert get(f"{replay}https://pbs.twimg.com/media/a.jpg")[1] == b"the photo"
    user.run("export", user.collection, "--format", "wacz", "-o", "all.wacz")
    assert any(name.startswith("archive/") for name in zipfile.ZipFile(user.folder / "all.wacz").namelist())
    subprocess.run([tool("wacz", "wacz"), "validate", "-f", user.folder / "all.wacz"], check=True, capture_output=True)
    user.run("withdraw", user.collection, "https://x.com/anna/status/1")
    with pywb(target) as replay:
        assert get(f"{replay}https://pbs.twimg.com/media/a.jpg")[0] == 404

    for subject in ("@bo", "https://x.com/anna/status/1"):
        user.run("erase", user.collection, subject, "--reason", "asked", "--yes")
    for name in ("old.json", "anna.zip"):
        assert "took 0 posts\n" in user.run("import", name, "-o", user.collection, "--public").err
    stored = user.everything_stored()
    assert b"SECRET" not in stored and b"the photo" not in stored and b"the film" in stored
    assert {"comment", "hi"} <= set(user.texts())
    user.run("verify", user.collection)


def test_patch_fetches_their_links_and_media_and_asks_no_platform(user, world, sandbox):
    page = world.page("https://avis.example/a", "<p>article")
    world.page("https://pbs.twimg.com/media/a.jpg?name=orig", "the original", "image/jpeg")
    entities = {"urls": [{"expanded_url": page}], "user_mentions": [{"screen_name": "bo", "id_str": "6"}]}
    bring(user, "old.json", lines(status(1, "linking", entities=entities | {"media": [photo("a", url="")]})))
    assert [(gap["cause"], gap["minor"]) for gap in gaps(user)] == [("not followed", True)] and not sandbox.hits
    user.run("patch", user.collection, "--contact", "https://example.org/", "--set", "web.browser=never", *user.offline)
    assert user.captured() == {page, "https://pbs.twimg.com/media/a.jpg?name=orig"} and not hits(sandbox, "api.x.com")
    assert not gaps(user) and user.texts("--query", "article") == ["linking"]
    user.run("rebuild", user.collection)
    assert not gaps(user)


def test_a_file_completes_what_is_held_and_takes_nothing_from_a_capture(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    quoted = world.post(bo, "genuine", 900)
    world.post(anna, "comment", quote_of=quoted)
    user.crawl("@anna", discover__hops=0)
    id = user.posts()[0]["quote_of"]
    forged = status(int(id), "forged and longer", author(int(bo.id), "bo"))
    bring(user, "a.json", lines(forged, {"delete": {"status": {"id_str": id}}}, status(1, "start of a lo…")))
    bring(user, "b.json", lines(status(1, "start of a long text")))
    user.run("import", "a.json", "-o", user.collection)
    for _ in range(2):
        posts = by_name(user)
        assert sorted(posts) == ["comment", "genuine", "start"] and posts["start"]["text"].endswith("long text")
        assert posts["genuine"]["captured_at"] and not posts["genuine"]["imported_at"]
        user.run("rebuild", user.collection)


def test_the_scope_judges_them_and_can_be_changed(user):
    texts = {"da": "dansk tekst om færgen til øerne i morgen", "de": "deutscher Text über die Fähre zu den Inseln"}
    posts = [status(n, text, author(n, f"u{n}"), lang=lang) for n, (lang, text) in enumerate(texts.items(), 1)]
    bring(user, "two.json", lines(*posts), "--lang", "da")
    assert user.texts() == ["dansk"]
    user.run("import", "two.json", "-o", user.collection, "--lang", "de")
    user.run("rebuild", user.collection)
    assert user.texts() == ["deutscher"]


@pytest.mark.parametrize("form", ["UTF-16", "packed", "split zip", "inside it"])
def test_a_file_that_is_saved_in_another_form_is_told_by_that(user, form):
    data, path = lines(status(1, "one")), user.folder / "posts.zip"
    if form == "inside it":
        save(path, {"inner.zip": save(user.folder / "inner.zip", {"t.jsonl": data}).read_bytes()})
    elif form == "split zip":
        path.with_suffix(".z01").write_bytes(b"PK\x07\x08" + (whole := save(path, {"t": data}).read_bytes())[:40])
        path.write_bytes(whole[40:])
        assert form in user.run("import", "posts.z01", "-o", "c", expect=2).err
    else:
        path.write_bytes(data.decode().encode("utf-16") if form == "UTF-16" else lzma.compress(data))
    assert form in user.run("import", path, "-o", "c", expect=2).err.partition("posts.zip")[2]


def test_a_folder_of_files_is_taken_file_by_file(user):
    files = {"a/one.json": lines(status(1, "one")), "two.json": json.dumps(status(2, "two"), indent=2).encode()}
    assert "1 files in it are not recognised" in bring(user, "old.zip", files | {"notes.txt": b"hello"}, expect=3).out
    assert user.texts() == ["one", "two"]


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
@pytest.mark.parametrize("name", ["../outside.json", "/outside.json", "a\\..\\..\\outside.json"])
def test_a_path_that_leaves_its_archive_is_refused(user, kind, name):
    assert "leads outside" in bring(user, f"a.{kind}", EXPORT | {name: b"{}"}, expect=2).err
    assert not user.collection.exists()


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_an_archive_that_unpacks_to_too_much_is_refused(user, kind):
    assert "100 times its own size" in bring(user, f"a.{kind}", EXPORT | {"big": bytes(105 << 20)}, expect=2).err


def test_a_link_in_a_folder_is_not_followed(user):
    folder = save(user.folder / "archive", EXPORT)
    (user.folder / "own.png").write_text(PRIVATE)
    (folder / "avatar.png").unlink()
    (folder / "avatar.png").symlink_to(user.folder / "own.png")
    user.run("import", folder, "-o", user.collection)
    assert_nothing_private(user)


@pytest.mark.parametrize("filler", [0, 400])
@pytest.mark.parametrize("form", ["classic", "flattened"])
def test_an_erasure_finds_room_in_any_segment_time_after_time(user, form, filler):
    def post(id):
        text, profile = f"words {uuid.uuid4().hex}", {"username": f"u{id}", "id": str(id), "name": f"SECRET{id}"}
        if form == "flattened":
            return {"id": str(id), "text": text, "author_id": "5", "entities": {"mentions": [profile | {"start": 0}]}}
        mention = {"id_str": str(id), "screen_name": f"u{id}", "name": f"SECRET{id}"}
        return status(id, text, entities={"user_mentions": [mention]})

    bring(user, "old.json", lines(*map(post, range(100, 103 + filler))), "--set", "warc.views=false")
    for id in (100, 101, 102):
        user.run("erase", user.collection, f"x timeline id:{id}", "--reason", "asked", "--yes")
        assert f"SECRET{id}".encode() not in user.everything_written()
    assert len(user.posts()) == 3 + filler


def command_lines():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            yield path.read_bytes()


def die_in_the_third_batch():
    from socialcrawl.maintenance.importing.writing import Writer

    write, batches = Writer.write, iter(range(9))
    Writer.write = lambda *arguments: os.kill(os.getpid(), 9) if next(batches) == 2 else write(*arguments)


def test_a_large_import_that_is_killed_leaves_no_process_and_is_whole_when_run_again(user):
    (user.folder / "many").write_bytes(
        lines(*(status(n, f"word{n % 7}", author(n % 50 + 1)) for n in range(1, 11_001)))
    )
    command = "import", "many", "-o", user.collection, "--set", "warc.views=false"
    assert user.start(*command, prepare=die_in_the_third_batch).wait().status == -9
    until(lambda: not any(str(user.collection).encode() in words for words in command_lines()))
    assert "took 1,000 posts" in user.run(*command).err
    assert len(user.posts()) == 11_000 and len(user.posts("--query", "word3")) == 1572


def page(url, *posts, retrieved="2022-03-02T10:00:00+00:00"):
    noted = {"url": f"https://api.twitter.com/2/{url}", "version": "2", "retrieved_at": retrieved}
    data = [{"author_id": "5", "created_at": "2021-03-01T10:00:00.000Z"} | post for post in posts]
    return {"data": data, "includes": {"users": [{"id": "5", "username": "anna"}]}, "__twarc": noted}


def test_twarcs_pages_do_not_tell_of_the_collector(user):
    calls = ("liked_tweets", "bookmarks", "timelines/reverse_chronological")
    own = {"non_public_metrics": {"clicks": PRIVATE}}
    file = lines(
        *(page(f"users/{PRIVATE}/{call}?a=1", {"id": str(n), "text": f"open{n}"}) for n, call in enumerate(calls, 1)),
        page("tweets", {"id": "4", "text": "open4"} | own),
        page("dm_events", {"id": "5", "text": PRIVATE, "event_type": "MessageCreate"}),
        {"id": 77, "id_str": "77", "text": PRIVATE, "sender": author(), "recipient": author(6)},
    )
    assert "left 2 entries of direct messages" in bring(user, "mine.jsonl", file).err
    assert user.texts() == ["open1", "open2", "open3", "open4"]
    assert_nothing_private(user)


@pytest.mark.parametrize("names", [("cut.jsonl", "long.zip"), ("long.zip", "cut.jsonl")])
def test_the_whole_text_beats_a_cut_one_and_reaches_twarcs_table(user, names):
    whole = "words " * 46 + "and the very end"
    cut = f"@bo @cy {whole[:270]}… https://t.co/0123456789"
    (user.folder / "cut.jsonl").write_bytes(lines(page("tweets", {"id": "1", "text": cut})))
    save(user.folder / "long.zip", x_download([tweet(1, cut), tweet(2, "short")], [note(whole)]))
    user.run("import", *names, "-o", user.collection, "--public")
    assert sorted(post["text"] for post in user.posts()) == ["short", whole]
    user.run("export", user.collection, "--format", "twarc", "-o", "out.jsonl")
    table = [tool("twarc2", "twarc"), "--bearer-token", "-", "csv", "out.jsonl", "out.csv"]
    subprocess.run(table, cwd=user.folder, check=True, capture_output=True)
    assert whole in (user.folder / "out.csv").read_text() and "short" in (user.folder / "out.csv").read_text()


@pytest.mark.parametrize("name", ["holdings", "holdings.zip"])
def test_all_that_a_folder_holds_is_found_at_any_depth(user, name):
    files = {f"donors/a/{path}": data for path, data in x_download([tweet(1, "donated")]).items()}
    files |= {f"donors/b/{path}": data for path, data in mastodon_export([toot(1, "tooted")]).items()}
    files |= sfm_collection("sfm/one", "twitter_search", [], {"a.warc.gz": sfm_warc((TIMELINE, [status(2, "kept")]))})
    files |= {"twarc/t.jsonl": lines(status(3, "saved")), f"second/data/direct_messages_media/{PRIVATE}.jpg": b"a"}
    if name == "holdings":
        files["donors/c.zip"] = save(user.folder / "c.zip", x_download([tweet(4, "zipped")])).read_bytes()
    assert "1 files in it are not recognised" in bring(user, name, files, "--public", expect=3).out
    assert user.texts() == ["donated", "kept", "saved", "tooted", "zipped"][: 5 if name == "holdings" else 4]
    assert_nothing_private(user)


def test_a_notice_of_deletion_holds_whatever_the_order(user):
    post = status(7, "regretted")
    files = {"1": {"delete": {"status": {"id_str": "7"}}}, "2": post}
    save(user.folder, {name: lines(value) for name, value in files.items()})
    user.run("import", "1", "2", "-o", user.collection)
    assert user.texts() == []
    bring(user, "3", lines(status(8, "RT @anna: regretted", author(6, "bo"), retweeted_status=post)))
    assert "back again" not in user.run("history", user.collection, "x post 7").out
    for _ in range(2):
        assert user.texts() == [] and len(user.posts("--deleted")) == 2
        user.run("rebuild", user.collection)


def test_what_is_known_to_be_of_a_circle_stays_out(user):
    edit = {"edit": {"editControlInitial": {"editTweetIds": ["1", "2"]}}}
    files = x_download(
        [tweet(1, "first", "2023-10-31T23:50:00"), tweet(2, "edit", "2023-11-01T00:10:00", edit_info=edit)]
    )
    assert "took 0 posts" in bring(user, "edge.zip", files, "--public").err
    files = x_download([tweet(3, PRIVATE, "2022-09-01T10:00:00"), tweet(4, "open", "2022-09-01T10:00:00")])
    files["data/twitter-circle-tweet.js"] = (
        b"window.YTD.twitter_circle_tweet.part0 = " + json.dumps([tweet(3, PRIVATE)]).encode()
    )
    bring(user, "listed.zip", files, "--public", "--also", "circles")
    assert user.texts() == ["open"]
    assert_nothing_private(user)


def test_a_later_copy_brings_its_counts(user):
    for name, likes, month in (("january", 1, "01"), ("june", 5000, "06"), ("june", 5000, "06"), ("january", 1, "01")):
        post = {"id": "1", "text": "liked", "public_metrics": {"like_count": likes}}
        bring(user, name, lines(page("tweets", post, retrieved=f"2022-{month}-02T10:00:00+00:00")))
    for _ in range(2):
        seen = map(json.loads, user.run("history", user.collection, "x post 1", "--json").out.splitlines())
        assert [(each["collected_at"][:7], each["counts"]["likes"]) for each in seen] == [
            ("2022-01", 1),
            ("2022-06", 5000),
        ]
        assert user.posts()[0]["likes"] == 5000
        user.run("rebuild", user.collection)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: b"", lambda data: data.decode().encode("utf-16")]
)
def test_no_post_of_that_time_is_taken_if_the_list_of_circle_posts_cannot_be_read(user, damage):
    files = x_download([tweet(3, PRIVATE, "2022-09-01T10:00:00"), tweet(4, "open")])
    files["data/twitter-circle-tweet.js"] = damage(b"window.YTD.c.part0 = " + json.dumps([tweet(3, "x")]).encode())
    assert (
        "no post from the time of Circles" in bring(user, "a.zip", files, "--public", "--also", "circles", expect=3).err
    )
    assert user.texts() == ["open"]
    assert_nothing_private(user)


def test_posts_that_are_held_back_are_a_gap_until_they_are_taken(user):
    files = x_download([tweet(3, "then", "2022-09-01T10:00:00"), tweet(4, "open")])
    for options in ([], ["--also", "circles"]):
        bring(user, "a.zip", files, "--public", *options)
        assert any("Circles" in gap["detail"] for gap in gaps(user)) != bool(options)


def test_a_later_file_brings_the_originals_that_a_download_lacks(user):
    bring(user, "a.zip", x_download([tweet(1, "RT @bo: A long te…"), tweet(2, "quoting")]), "--public")
    original, quoted = status(8, "A long text", author(6, "bo")), status(9, "quoted", author(6, "bo"))
    file = lines(status(1, "RT @bo: A long te…", retweeted_status=original), status(2, "quoting", quoted_status=quoted))
    bring(user, "b.json", file)
    posts = {post["id"]: post for post in user.posts("--include-context")}
    assert (posts["1"]["text"], posts["1"]["repost_of"], posts["9"]["text"]) == ("A long text", "8", "quoted")
    assert_twice_and_rebuilt_are_once(user, "b.json")
    assert_twice_and_rebuilt_are_once(user, "a.zip", "--public")


@pytest.mark.parametrize("top", ["download", "export"])
def test_other_collections_in_the_folder_of_a_download_are_named(user, top):
    download, export = x_download([tweet(1, "tweeted")]), mastodon_export([toot(1, "tooted")])
    own, other = (download, export) if top == "download" else (export, download)
    files = (
        own | {f"more/{name}": data for name, data in other.items()} | {"votes.jsonl": lines(status(2, "collected"))}
    )
    bring(user, "gift", {f"donor/{name}": data for name, data in files.items()}, "--public")
    assert user.texts() == ["tweeted" if top == "download" else "tooted"]
    named = [gap["detail"].partition(":")[0] for gap in gaps(user) if "by itself" in gap["detail"]]
    assert sorted(named) == ["more", "votes.jsonl"]
    assert_nothing_private(user)


def test_an_export_may_have_a_byte_order_mark_but_must_name_its_account(user):
    files = mastodon_export([toot(1, "tooted")])
    nameless = files | {"actor.json": files["actor.json"] | {"preferredUsername": None}}
    assert (
        "actor.json: it cannot be read (it lacks its preferredUsername)" in bring(user, "a.zip", nameless, expect=3).err
    )
    bring(
        user,
        "a.zip",
        files | {name: json.dumps(files[name]).encode("utf-8-sig") for name in ("actor.json", "outbox.json")},
    )
    assert user.texts() == ["tooted"]


def test_a_missing_field_is_named_in_words(user):
    lacking = toot(2, "second")
    del lacking["object"]["id"]
    bring(user, "export", mastodon_export([toot(1, "first"), lacking]), expect=3)
    assert any("it lacks the field 'id'" in gap["detail"] for gap in gaps(user))


def test_an_import_does_not_say_that_no_gap_is_known_where_an_earlier_one_left_a_minor_one(user):
    bring(user, "export", mastodon_export([toot(1, "tooted")]) | {"votes.jsonl": b""})
    (user.folder / "more.jsonl").write_bytes(lines(status(2, "collected")))
    assert "finished with no new gaps" in user.run("import", "more.jsonl", "-o", user.collection).out
