"""What is particular to each platform."""

import json
import socket
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from harness import hits
from socialcrawl_extractors.bluesky import sandbox as bluesky
from socialcrawl_extractors.flickr import sandbox as flickr
from socialcrawl_extractors.mastodon import sandbox as mastodon
from socialcrawl_extractors.x import sandbox as x

from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin import Query, Reply, Unavailable
from socialcrawl.sandbox import DAY
from socialcrawl.testing.spoilers import rewrite


def test_bluesky_embeds_without_credentials(user, world):
    user.env |= {"BLUESKY_HANDLE": None, "BLUESKY_APP_PASSWORD": None}
    anna, bo = world.person("bluesky", "anna.dk"), world.person("bluesky", "bo.bsky.social")
    gallery = [f"https://cdn.bsky.app/{n}.svg" for n in range(6)]
    link = world.page("https://avis.example/en/meget/lang/adresse", "<p>")
    video = world.page(
        "https://video.bsky.app/v/playlist.m3u8",
        "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n720p/v.m3u8\n",
        "application/vnd.apple.mpegurl",
    )
    world.page(
        "https://video.bsky.app/v/720p/v.m3u8", '#EXTM3U\n#EXT-X-MAP:URI="init.mp4"\n#EXTINF:6,\n0.ts\n', "text/plain"
    )
    for name in ("init.mp4", "0.ts"):
        world.page(f"https://video.bsky.app/v/720p/{name}", name, "video/mp4")
    quoted = world.post(bo, "quoted", ago=900, links=[link])
    world.post(anna, "æøå🙂", ago=300, mentions=[bo], images=gallery, quote_of=quoted)
    world.post(anna, "video", ago=200, video=video)
    world.post(anna, repost_of=quoted)
    user.crawl("@anna.dk", discover__hops=0)
    assert user.captured() >= {
        *gallery,
        link,
        "https://video.bsky.app/v/720p/0.ts",
        "https://video.bsky.app/v/720p/init.mp4",
    }
    rows = {row["text"].split()[0]: row for row in user.posts()}
    assert (rows["æøå🙂"]["mentions"], rows["æøå🙂"]["quote_of"]) == (["bo.bsky.social"], bluesky.uri(quoted))
    assert (rows["quoted"]["author"], rows["quoted"]["repost_of"]) == ("anna.dk", bluesky.uri(quoted))


def test_bluesky_search_refreshes_its_session_and_gets_past_its_cursor(user, world, sandbox):
    async def expire(request, answer):
        if "searchPosts" in request.path and len(hits(sandbox, "searchPosts")) == 2:
            sandbox.bluesky.access = "expired"
        return await answer()

    anna = world.person("bluesky", "anna.dk")
    for number in range(450):
        world.post(anna, "klima", ago=100 + number)
    sandbox.intercept, sandbox.bluesky.search_reach = expire, 200
    user.crawl("https://bsky.app/search?q=klima", discover__hops=0)
    assert len(user.posts()) == 450
    assert (len(hits(sandbox, "createSession")), len(hits(sandbox, "refreshSession"))) == (1, 1)


@pytest.mark.parametrize("path", ["profile/anna.dk/lists/k", "profile/anna.dk/feed/k", "starter-pack/anna.dk/k"])
def test_bluesky_lists_feeds_and_starter_packs(user, world, sandbox, path):
    world.person("bluesky", "anna.dk")
    sandbox.bluesky.page_size = 2
    sandbox.bluesky.groups["k"] = [
        world.person("bluesky", f"{name}.dk", opted_out=name == "shy") for name in ("a", "b", "c", "shy")
    ]
    for person in sandbox.bluesky.groups["k"]:
        world.post(person, person.handle)
    user.crawl(f"https://bsky.app/{path}", discover__hops=0)
    assert user.texts() == ["a.dk", "b.dk", "c.dk", *["shy.dk"] * ("feed" in path)]


def test_mastodon_one_post_through_two_servers_is_one_post(user, world):
    anna, bo = world.person("mastodon", "anna@a.example"), world.person("mastodon", "bo@b.example")
    link = world.page("https://avis.example/?a=1&b=2", "<p>")
    message = world.post(anna, "hej & <farvel>", tags=["dkpol"], mentions=[bo], links=[link])
    user.crawl("https://b.example/tags/dkpol\nmastodon local a.example\nmastodon hashtag #DKpol@a.example")
    (row,) = user.posts()
    assert (row["url"], row["author"], row["links"], row["mentions"]) == (
        mastodon.post_url(message),
        "anna@a.example",
        [link],
        ["bo@b.example"],
    )
    assert row["text"] == f"hej & <farvel> @bo #dkpol {link}"


def test_mastodon_token_goes_only_where_it_is_needed_and_private_posts_stay_out(user, world, sandbox):
    anna, bo = world.person("mastodon", "anna@a.example"), world.person("mastodon", "bo@b.example")
    sandbox.mastodon.closed = {"a.example", "b.example"}
    for number, visibility in enumerate(("public", "unlisted", "private", "direct")):
        link = world.page(f"https://avis.example/{visibility}", "<p>")
        world.post(
            anna, visibility, ago=100 + number, visibility=visibility, links=[link], mentions=[bo] * (number > 1)
        )
    run = user.crawl("mastodon local a.example\nmastodon local b.example", mastodon__server="a.example", expect=3)
    assert user.texts() == ["public", "unlisted"] and len(hits(sandbox, "avis.example")) == 2
    assert {urlsplit(hit.url)[1:3] for hit in sandbox.hits if "Authorization" in hit.headers} == {
        ("a.example", "/api/v1/timelines/public")
    }
    assert "b.example wants a login" in run.out and not hits(sandbox, "acct=bo")


def test_a_url_that_only_looks_like_mastodon_is_a_web_page(user, world, sandbox):
    pages = [
        world.page(url, "<p>")
        for url in ("https://medium.com/@name", "https://blog.example/@name", "https://blog.example/tags/x/")
    ]
    linked = [world.page(url, "<p>") for url in ("https://other.example/@name/123", "https://other.example/tags/y")]
    world.post(world.person("x", "anna"), links=linked)
    user.crawl("\n".join([*pages, "@anna"]), discover__hops=0)
    assert user.captured() >= {*pages, *linked} and not hits(sandbox, "medium.com/api")


def test_mastodon_account_whose_server_runs_on_another_domain(user, world):
    world.post(world.person("mastodon", "anna@social.kb.example"), "found")
    path = "/.well-known/webfinger?resource=acct%3Aanna%40kb.example"
    world.redirect(f"https://kb.example{path}", f"https://social.kb.example{path}")
    user.crawl("@anna@kb.example")
    assert user.texts() == ["found"]


def test_mastodon_next_link_cannot_lead_to_another_host(user, world, sandbox):
    async def misdirect(request, answer):
        response = await answer()
        if "Link" in response.headers:
            response.headers["Link"] = response.headers["Link"].replace("a.example", "elsewhere.example")
        return response

    anna = world.person("mastodon", "anna@a.example")
    for number in range(45):
        world.post(anna, ago=100 + number)
    sandbox.intercept = misdirect
    user.crawl("@anna@a.example")
    assert len(user.posts()) == 45 and not hits(sandbox, "elsewhere")


def test_a_redirect_never_takes_a_token_along(user, sandbox):
    async def redirect(request, answer):
        return web.Response(status=307, headers={"Location": f"https://elsewhere.example{request.path_qs}"})

    sandbox.intercept = redirect
    user.crawl("x search a\ntumblr tag a\nflickr tag a", expect=3)
    assert not hits(sandbox, "elsewhere") and b"sandbox-" not in user.everything_written()


@pytest.mark.parametrize("legacy", [True, False])
def test_tumblr_in_both_formats_with_many_posts_in_one_second(user, world, sandbox, legacy):
    sandbox.tumblr.legacy = legacy
    anna, link = world.person("tumblr", "anna"), world.page("https://avis.example/", "<p>")
    world.post(anna, "linked", links=[link], images=["https://64.media.tumblr.com/1.svg"])
    for _ in range(50):
        world.post(anna, "imported").time = 1_500_000_000
    world.post(anna, "oldest").time = 1_400_000_000
    user.crawl("https://anna.tumblr.com")
    assert len(user.posts()) == 52 and user.captured() >= {link, "https://64.media.tumblr.com/1.svg"}


def test_flickr_gets_past_4000_hits_and_12_hours(user, world, sandbox):
    anna = world.person("flickr", "anna", name="Anna A")
    for number in range(4300):
        world.post(anna, ago=DAY + number // 3, point=(12.5, 55.7), images=["https://live.staticflickr.com/1.svg"])
    video = "https://www.flickr.com/photos/anna/1/play/720p/a/"
    world.post(anna, "film", video=world.page(video, "film", "video/mp4"), tags=["film"])
    seeds = "flickr box 8,54,13,58\nflickr tag film\nflickr user Anna A"
    user.crawl(seeds, limits__posts_per_account=2, politeness__ignore_robots_on="flickr.com", expect=3)
    assert len(user.posts()) == 4301 and video in user.captured()
    assert [gap["detail"] for gap in user.gaps()] == ["limits.posts_per_account = 2 was reached"]


RECORDED = {
    "getAuthorFeed": "timeline", "searchPosts": "search", "feed.getFeed": "feed", "getPostThread?": "post",
    "thread_view": "post", "getFollowers": "followers", "accounts/lookup": "account", "/followers": "followers",
    "/statuses?": "timeline", "/context": "thread", "v1/statuses/": "post", "timelines/tag": "hashtag",
    "timelines/public": "local", "v2/search": "search", "v2/blog": "timeline", "people.getInfo": "account",
    "findByUsername": "account", "getPublicPhotos": "timeline", "photos.getInfo": "post", "photos.getSizes": "video",
    "getsizes": "video", "2/users/by?": "account",
}  # fmt: skip


def test_every_recorded_reply_parses_with_its_post_count(corpus):
    plugins, read = Plugins({}), 0
    for row in json.loads((corpus / "api/index.json").read_text()):
        name = row["file"].partition("/")[0]
        kind = next((kind for mark, kind in RECORDED.items() if mark in row["file"]), None)
        kind = kind or next((kind for mark, kind in RECORDED.items() if mark in row["endpoint"]), None)
        if (
            not kind
            or not row["file"].endswith(".json")
            or "/v1.1/" in row["file"]
            or "/1.1/" in row["endpoint"]
            or name == "specs"
        ):
            continue
        headers = {key: value for key, value in (row.get("headers") or {}).items() if key != "content-encoding"}
        url = row["endpoint"] if "://" in row["endpoint"] else "https://unrecorded.example/"
        reply = Reply(url, row.get("status") or 200, headers, (corpus / "api" / row["file"]).read_bytes())
        try:
            page = plugins.platforms[name].parse(Query(kind, ("at://did:plc:a/b/c",), 50, cursor="1"), reply)
        except Unavailable:
            assert row["posts"] == 0 and (reply.status == 404 or b'"fail"' in reply.body), row["file"]
        else:
            assert (len(page.posts), page.problems) == (row["posts"], []), row["file"]
        read += 1
    assert read >= 60


@pytest.fixture
def dial_the_sandbox(sandbox, monkeypatch):
    """Real clients have no --connect-to, so their name lookups are answered here."""
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, port, *rest, **more: resolve("127.0.0.1", sandbox.tls_port, *rest, **more)
    )
    for name in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
        monkeypatch.setenv(name, str(sandbox.ca_file))


def chatter(world, platform, spelling):
    anna, bo = (world.person(platform, spelling.format(name)) for name in ("anna", "bo"))
    anna.followers = [bo]
    root = world.post(bo, "root", ago=900, images=["https://pics.example/1.svg"])
    world.post(bo, "answer", ago=800, reply_to=root)
    for number in range(25):
        world.post(
            anna, f"klima {number}", ago=100 + number, mentions=[bo], links=["https://avis.example/"], quote_of=root
        )
    return anna, root


def test_tweepy_pages_through_the_sandbox(world, dial_the_sandbox):
    import tweepy

    anna, _ = chatter(world, "x", "{}")
    client = tweepy.Client(x.TOKEN)
    assert client.get_users(usernames=["anna"]).data[0].id == int(anna.id)
    for method, argument in ((client.search_recent_tweets, "klima"), (client.get_users_tweets, anna.id)):
        posts = tweepy.Paginator(method, argument, max_results=10, tweet_fields=["created_at", "entities"]).flatten()
        assert [post.entities["mentions"][0]["username"] for post in posts if post.created_at] == ["bo"] * 25


def test_the_atproto_sdk_reads_the_sandbox(world, sandbox, dial_the_sandbox):
    from atproto import Client

    anna, root = chatter(world, "bluesky", "{}.dk")
    world.person("bluesky", bluesky.HANDLE)
    sandbox.bluesky.groups["k"] = [anna]
    client = Client()
    client.login(bluesky.HANDLE, bluesky.PASSWORD)
    first = client.get_author_feed("anna.dk", limit=20)
    assert len(first.feed) + len(client.get_author_feed("anna.dk", cursor=first.cursor).feed) == 25
    assert first.feed[0].post.embed.record.record.value.text == "root"
    assert len(client.app.bsky.feed.search_posts({"q": "klima"}).posts) == 25
    assert client.get_post_thread(bluesky.uri(root)).thread.replies[0].post.record.text == "answer"
    assert client.get_followers("anna.dk").followers[0].handle == "bo.dk"
    pack = client.app.bsky.graph.get_starter_pack({"starter_pack": f"at://{anna.id}/app.bsky.graph.starterpack/k"})
    assert client.app.bsky.graph.get_list({"list": pack.starter_pack.list.uri}).items[0].subject.did == anna.id


def test_mastodon_py_reads_the_sandbox(world, dial_the_sandbox):
    from mastodon import Mastodon

    _, root = chatter(world, "mastodon", "{}@a.example")
    client = Mastodon(api_base_url="https://a.example", access_token=mastodon.TOKEN)
    account = client.account_lookup("anna")
    assert len(client.fetch_remaining(client.account_statuses(account, limit=10))) == 25
    assert client.account_followers(account)[0].acct == "bo"
    assert "answer" in client.status_context(mastodon.status_id(root, "a.example")).descendants[0].content


def rewritten(sandbox, path, change):
    async def intercept(request, answer):
        response = await answer()
        return rewrite(response, change) if path in str(request.url) else response

    sandbox.intercept = intercept


def test_a_legacy_tumblr_video_comes_with_its_still(user, world, sandbox):
    def as_video(body):
        for post in body["response"].get("posts", ()):
            post |= {"type": "video", "video_url": video, "thumbnail_url": still}
        return body

    video, still = (world.image(f"https://64.media.tumblr.com/{name}") for name in ("v.mp4", "still.jpg"))
    sandbox.tumblr.legacy = True
    world.post(world.person("tumblr", "anna"))
    rewritten(sandbox, "/posts", as_video)
    user.crawl("tumblr blog anna")
    assert {video, still} <= user.captured()


def test_a_flickr_post_and_an_x_avatar_come_as_originals(user, world, sandbox):
    def with_secret(body):
        if "photo" in body:
            body["photo"] |= {"server": "7", "originalsecret": "abc", "originalformat": "png"}
        return json.loads(json.dumps(body).replace(anna.avatar, avatar.replace(".jpg", "_normal.jpg")))

    avatar = world.image("https://pbs.twimg.com/profile_images/1/anna.jpg")
    anna = world.person("x", "anna")
    world.post(anna)
    id = flickr.photo(world.post(world.person("flickr", "bo")))["id"]
    photo = world.image(f"https://live.staticflickr.com/7/{id}_abc_o.png")
    rewritten(sandbox, "https://api.", with_secret)
    user.crawl(f"@anna\nflickr post {id}", discover__hops=0)
    assert {photo, avatar} <= user.captured()
