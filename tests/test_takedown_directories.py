"""A withdrawn subject's own hashtags and addresses leave the lists and directories that led to it."""

import gzip

import pytest
from library import indexed, picture, served, text_of, unpacked
from socialcrawl_extractors.x.sandbox import post_url

pytestmark = pytest.mark.slow
HANDLES = {"x": "{}", "bluesky": "{}.bsky.social", "mastodon": "{}@social.example"}


def shown(collection, captures=()):
    return text_of(served(collection, captures)).lower()


def front_page(user):
    """As a reader gets it now."""
    return max((time, body) for (time, _), (_, body) in served(user.collection).items() if b"No harvest is" in body)[1]


@pytest.mark.parametrize(("platform", "count"), [("x", 60), ("bluesky", 1), ("mastodon", 1)])
def test_a_hashtag_that_only_the_subject_used_goes_and_a_shared_one_stays(user, world, target, platform, count):
    anna, bo = (world.person(platform, HANDLES[platform].format(name)) for name in ("anna", "bo"))
    for number in range(count):  # a long list has pages for its periods
        world.post(anna, "gone", 900 + 50_000 * number, tags=["OwnTag", "sharedtag"])
    world.post(bo, "kept", 500, tags=["sharedtag"])
    seeds = [f"{platform} timeline {person.handle}" for person in (anna, bo)]
    user.crawl("\n".join(seeds))
    user.run("merge", user.collection, target)
    captures = indexed(target)
    assert "owntag" in user.run("withdraw", user.collection, seeds[0], "--dry-run").out.lower()
    user.run("withdraw", user.collection, seeds[0])
    for step in ("withdraw", "harvest", "rebuild"):
        if step == "harvest":
            world.post(bo, "later", 5)
            user.crawl(None)
        elif step == "rebuild":
            user.run("rebuild", user.collection)
        user.run("merge", user.collection, target)
        assert b"owntag" not in shown(user.collection, captures) + unpacked(target).lower(), step
        assert b"#sharedtag" in front_page(user) and [url for _, url in indexed(target) if "sharedtag" in url]
    user.run("export", user.collection, "--format", "cdx", "-o", "all.cdx")
    assert "owntag" not in (user.folder / "all.cdx").read_text().lower()
    user.run("restore", user.collection, seeds[0])
    assert set(captures) <= set(indexed(target)) and b"#owntag" in front_page(user)


def test_the_hashtag_of_an_earlier_version_goes(user, world):
    anna = world.person("mastodon", "anna@social.example")
    post = world.post(anna, "first", 900, tags=["owntag"])
    world.post(anna, "kept", 800)
    user.crawl("@anna@social.example")
    url = next(row["url"] for row in user.posts() if row["text"].startswith("first"))
    world.edit(post, "second").tags = []
    user.run("audit", user.collection, "--all", *user.offline)
    assert "second" in user.texts()
    user.run("withdraw", user.collection, url)
    assert b"owntag" not in shown(user.collection) and b"kept" in shown(user.collection)


def test_a_hashtag_is_shown_again_once_another_uses_it(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    for number in range(120):  # so that the directory has a page for each letter
        world.post(bo, "other", 2000 + number, tags=[f"{'ab'[number % 2]}{number}"])
    post = world.post(anna, "gone", 900, tags=["owntag"])
    user.crawl("@anna\n@bo")
    user.run("withdraw", user.collection, post_url(post))
    assert b"owntag" not in shown(user.collection)
    world.post(bo, "later", 5, tags=["owntag"])
    user.crawl(None)
    answers = served(user.collection)
    assert [url for (_, url), (_, body) in answers.items() if "start=o" in url and b"#owntag" in body]
    assert [url for (_, url), (_, body) in answers.items() if "owntag" in url and b"later" in body]
    assert b"gone" not in text_of(answers)


def test_a_hashtag_that_is_a_seed_keeps_its_view(user, world):
    post = world.post(world.person("x", "anna"), "gone", 900, tags=["election"])
    user.crawl("x search #election")
    user.run("withdraw", user.collection, post_url(post))
    assert b"shows no posts here" in shown(user.collection) and b"#election" in shown(user.collection)


@pytest.mark.parametrize("command", ["withdraw", "erase"])
@pytest.mark.parametrize("what", ["http://www.avis.example/libel?a=1&b=2", "avis.example", "https://avis.example/lib*"])
def test_a_seeds_address_leaves_every_directory_of_sites(user, world, target, command, what):
    world.post(world.person("x", "bo"), "kept", 500, images=[picture(world, "https://p.example/1.svg", "photo")])
    pages = [world.page(url, "<p>text") for url in ("https://avis.example/libel?a=1&b=2", "https://other.example/")]
    user.crawl("\n".join(["@bo", *pages]))
    user.run("merge", user.collection, target)
    assert b"/libel" in front_page(user)
    captures = indexed(target)
    user.run(command, user.collection, what, "--reason", "r", *["--yes"] * (command == "erase"))
    assert b"/libel" not in shown(user.collection, captures) + shown(target, captures)
    assert b"other.example" in front_page(user) and b"https://other.example/</bdi>" in unpacked(target)
    assert b"/libel" not in b"".join(gzip.decompress(path.read_bytes()) for path in target.glob("archive/*-views-*"))
    if command == "withdraw":
        user.run("restore", user.collection, what)
        assert set(captures) <= set(indexed(target)) and b"/libel" in front_page(user)
