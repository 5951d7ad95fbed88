"""Discovery along the social graph."""

import pytest
from harness import ROOT, hits
from socialcrawl_extractors.bluesky import sandbox as bluesky
from socialcrawl_extractors.mastodon import sandbox as mastodon
from socialcrawl_extractors.x import sandbox as x_objects

URL_ALIASES = {"x": "{}", "bluesky": "{}.bsky.social", "mastodon": "{}@a.example"}


def people(world, platform, *names, **details):
    return [world.person(platform, URL_ALIASES[platform].format(name), **details) for name in names]


@pytest.mark.parametrize("platform", URL_ALIASES)
def test_followers_on_request(user, world, sandbox, platform):
    anna, *anna.followers = people(world, platform, "anna", "a", "b", "c")
    for person in anna.followers:
        world.post(person, "follower")
    getattr(sandbox, platform).page_size = 2
    user.crawl(f"@{anna.handle}")
    assert user.texts() == []
    user.crawl(None, discover__followers=True)
    assert user.texts() == ["follower"] * 3


@pytest.mark.parametrize(
    ("platform", "setting"), [("bluesky", "free"), ("mastodon", "free"), ("x", "free"), ("x", "always")]
)
def test_threads_stay_whole_where_that_is_free(user, world, platform, setting):
    anna, bo = people(world, platform, "anna", "bo")
    root = last = world.post(bo, "root", ago=900)
    world.post(anna, "own", ago=800, reply_to=root)
    for number in range(13):  # deeper than one call to Bluesky goes
        last = world.post(bo, "sibling", ago=700 - number, reply_to=last)
    user.crawl(f"@{anna.handle}", discover__hops=0, discover__threads=setting)
    assert user.texts() == (["own"] if (platform, setting) == ("x", "free") else ["own", "root", *["sibling"] * 13])


def test_links_to_posts_and_profiles_become_api_calls(user, world, sandbox):
    (anna,), (tweeter,), (skeeter, profile), (tooter,) = (
        people(world, platform, *names)
        for platform, *names in (("x", "anna"), ("x", "t"), ("bluesky", "s", "p"), ("mastodon", "m"))
    )
    world.post(profile, "profile")
    skeet = world.post(skeeter, "skeet")
    blog, album = (world.post(world.person(platform, "b"), platform) for platform in ("tumblr", "flickr"))
    links = [
        x_objects.post_url(world.post(tweeter, "tweet")),
        f"https://bsky.app/profile/{skeeter.handle}/post/{bluesky.uri(skeet).rpartition('/')[2]}",
        f"https://bsky.app/profile/{profile.handle}",
        mastodon.post_url(world.post(tooter, "toot")),
        f"https://b.tumblr.com/post/{700_000_000_000_000_000 + blog.serial}/slug",
        f"https://www.flickr.com/photos/b/{50_000_000 + album.serial}/",
    ]
    world.post(tweeter, "not-linked", ago=500)
    world.post(anna, "anna", links=links)
    user.crawl("@anna")
    assert user.texts() == ["anna", "flickr", "profile", "skeet", "toot", "tumblr", "tweet"]
    assert not {hit.url for hit in sandbox.hits} & set(links)


@pytest.mark.parametrize("platform", ["bluesky", "mastodon"])
def test_opted_out_accounts_are_not_discovered_unless_asked(user, world, platform):
    anna, shy = people(world, platform, "anna", "shy", opted_out=True)
    world.post(anna, "seed", mentions=[shy])
    world.post(shy, "shy")
    user.crawl(f"@{anna.handle}")
    assert user.texts() == ["seed"] and "opted out" in user.why(f"@{shy.handle}")
    user.crawl(None, discover__opted_out=True)
    assert user.texts() == ["seed", "shy"]


@pytest.mark.parametrize("platform", URL_ALIASES)
def test_when_a_limit_bites_the_most_mentioned_go_first(user, world, sandbox, platform):
    anna, *others = people(world, platform, "anna", "once", "twice", "thrice")
    getattr(sandbox, platform).page_size = 1
    for count, person in enumerate(others, 1):
        world.post(person, person.name.lower())
        for number in range(count):
            world.post(anna, "anna", ago=100 * count + number, mentions=[person])
    run = user.crawl(f"@{anna.handle}", limits__accounts=2, expect=3)
    assert set(user.texts()) == {"anna", "twice", "thrice"} and "limits.accounts = 2" in run.out
    user.crawl(None)
    assert "once" in user.texts()


def test_a_limit_on_the_whole_harvest(user, world):
    for person in people(world, "bluesky", "a", "b", "c"):
        for number in range(8):
            world.post(person, "post", ago=100 + number)
    user.crawl("@a.bsky.social\n@b.bsky.social\n@c.bsky.social", limits__posts=10, expect=3)
    assert len(user.posts()) == 10


@pytest.mark.parametrize("platform", URL_ALIASES)
def test_recurring_hashtags_are_suggested_and_harvested_on_request(user, world, platform):
    anna, bo, stranger = people(world, platform, "anna", "bo", "stranger")
    for number, person in enumerate((anna, anna, bo)):
        world.post(person, "seed", ago=100 + number, tags=["Klima", f"once{number}"])
    world.post(stranger, "stranger", tags=["klima"])
    run = user.crawl(f"@{anna.handle}\n@{bo.handle}")
    assert "klima" in run.out and "once" not in run.out and "stranger" not in user.texts()
    user.collection = user.folder / "second"
    user.crawl(f"@{anna.handle}\n@{bo.handle}", discover__hashtags=3)
    assert "stranger" in user.texts()


def test_dry_run_shows_calls_credentials_and_cost_and_touches_nothing(user, world, sandbox):
    user.env["TUMBLR_API_KEY"] = None
    seeds = "@anna\n@bo\nx search klima\ntumblr tag a\n@a.bsky.social\nkb.dk"
    out = user.crawl(seeds, "--dry-run", budget__usd=3).out
    for part in (
        "users/by?usernames=anna,bo",
        "search/recent?query=klima",
        "getProfile",
        "GET http://kb.dk/",
        "set TUMBLR_API_KEY",
        "at most $3.00",
    ):
        assert part in out
    assert not sandbox.hits and not user.collection.exists() and "sandbox-" not in out

    message = world.post(world.person("x", "anna"), "klima")
    user.crawl("@anna")
    assert f"since_id={x_objects.post_id(message)}" in user.crawl(None, "--dry-run").out


def test_the_readmes_seed_list_needs_no_credentials(user, world, sandbox):
    user.env = {"SSL_CERT_FILE": user.env["SSL_CERT_FILE"]}
    world.post(world.person("bluesky", "bsky.app"), "skeet")
    world.post(world.person("mastodon", "Mastodon@mastodon.social"), "toot", tags=["webarchiving"])
    world.page("http://www.kb.dk/", "<p>")
    user.crawl((ROOT / "seeds/no-credentials.txt").read_text())
    assert user.texts() == ["skeet", "toot"] and hits(sandbox, "tags/webarchiving") == []
    assert "bad lines" not in user.run("seeds", ROOT / "seeds/all-platforms.txt").err
