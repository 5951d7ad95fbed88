"""What only lists or names a withdrawn subject goes too, under any spelling, and what others have a share in stays."""

import gzip

import pytest
from aiohttp import web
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
    order(user, command, what)
    assert b"/libel" not in shown(user.collection, captures) + shown(target, captures)
    assert b"other.example" in front_page(user) and b"https://other.example/</bdi>" in unpacked(target)
    assert b"/libel" not in b"".join(gzip.decompress(path.read_bytes()) for path in target.glob("archive/*-views-*"))
    if command == "withdraw":
        user.run("restore", user.collection, what)
        assert set(captures) <= set(indexed(target)) and b"/libel" in front_page(user)


def order(user, command, what, expect=0):
    return user.run(command, user.collection, what, "--reason", "r", *["--yes"] * (command == "erase"), expect=expect)


@pytest.mark.parametrize("command", ["withdraw", "erase"])
@pytest.mark.parametrize("since", ["edited", "deleted", "withdrawn"])
def test_views_stay_of_a_hashtag_that_another_once_used(user, world, target, command, since):
    anna, bo = (world.person("mastodon", f"{name}@social.example") for name in ("anna", "bo"))
    post = world.post(bo, "theirs", 900, tags=["shared"])
    user.crawl("@anna@social.example\n@bo@social.example")
    user.run("merge", user.collection, target)
    before, url = set(indexed(target)), user.posts()[0]["url"]
    if since == "edited":
        world.edit(post, "second").tags = []
    elif since == "deleted":
        post.deleted = True
    user.run("audit", user.collection, "--all", *user.offline)
    world.post(anna, "gone", 0, tags=["shared"])
    user.crawl(None)
    user.run("merge", user.collection, target)
    own = next(row["url"] for row in user.posts() if row["text"].startswith("gone"))
    if since == "withdrawn":
        order(user, "withdraw", url)
    order(user, command, own)
    if since == "withdrawn":
        assert b"shared" not in shown(user.collection)
        user.run("restore", user.collection, url)
    if since == "deleted":  # the views that showed the post have made way for ones without it
        assert "https://social.example/tags/shared" in {url for _, url in indexed(target)}
    else:
        assert before <= set(indexed(target))
    assert b"gone" not in unpacked(target)


@pytest.mark.parametrize("command", ["withdraw", "erase"])
@pytest.mark.parametrize("way", ["mention", "link"])
def test_the_empty_view_goes_of_an_account_that_only_the_subject_named(user, world, target, command, way):
    anna, bo, victim, known = (world.person("x", name) for name in ("anna", "bo", "victim", "known"))
    for number in range(80):  # so that the timeline's first page, which says whom it talks with, lacks the post
        world.post(anna, "newer", 100 + 100 * number)
    details = {"mentions": [victim, known]} if way == "mention" else {"links": ["https://x.com/victim"]}
    post = world.post(anna, "gone", 900_000, **details)
    world.post(bo, "kept", 500, mentions=[known])
    user.crawl("@anna\n@bo", discover__hops=int(way == "link"))
    user.run("merge", user.collection, target)
    assert "https://x.com/victim" in {url for _, url in indexed(target)}
    order(user, command, post_url(post))
    assert b"victim" not in shown(target) and b"@known on x" in shown(target)
    world.post(bo, "later", 0, mentions=[victim])
    user.crawl(None)
    user.run("merge", user.collection, target)
    assert "https://x.com/victim" in {url for _, url in indexed(target)}


def test_a_list_under_a_withdrawn_host_leaves_the_front_page(user, world):
    for handle in ("anna@social.example", "bo@other.example"):
        world.post(world.person("mastodon", handle), "words", 900, tags=["valg"])
    world.post(world.person("x", "cy"), "kept", 500)
    user.crawl("mastodon hashtag valg@social.example\n@cy")
    assert b"social.example" in front_page(user)
    order(user, "withdraw", "social.example")
    fronts = [body for _, body in served(user.collection).values() if b"No harvest is" in body]
    assert fronts and b"social.example" not in b"".join(fronts)
    user.run("restore", user.collection, "social.example")
    assert b"social.example/tags/valg" in front_page(user)


def test_the_first_step_of_a_lookup_goes_with_its_account(user, world):
    for name in ("zorro", "bo"):
        world.post(world.person("flickr", name), "words", 900)
    user.crawl("flickr timeline zorro\nflickr timeline bo")
    order(user, "withdraw", "flickr timeline zorro")
    lookups = [url for _, url in indexed(user.collection) if "lookupUser" in url]
    assert lookups and "zorro" not in str(indexed(user.collection))


@pytest.mark.parametrize("command", ["withdraw", "erase"])
@pytest.mark.parametrize(
    ("held", "given"),
    [("s%C3%A6d", "s%c3%a6d"), ("s%c3%a6d", "sæd"), ("%7Eanna?q=%c3%a6", "~anna?q=æ"), ("%7Eanna/1", "~ann*")],
)
def test_a_page_goes_however_its_escapes_are_spelt(user, world, sandbox, target, command, held, given):
    async def answer(request, _):
        return web.Response(text="<p>LIBEL" * ("robots" not in request.path), content_type="text/html")

    sandbox.intercept = answer
    user.crawl(f"https://d.example/{held}")
    user.run("merge", user.collection, target)
    assert b"LIBEL" in unpacked(target)
    assert "Nothing is held" not in order(user, command, f"https://d.example/{given}").out
    assert b"LIBEL" not in unpacked(target)


@pytest.mark.parametrize("command", ["withdraw", "erase"])
def test_a_page_that_replay_shows_at_the_given_address_is_named(user, world, command):
    pages = [world.page(f"https://d.example/{path}", f"<p>{path}") for path in ("Libel", "Code", "code")]
    user.crawl("\n".join(pages))
    assert f"Replay also shows {pages[0]}" in order(user, command, pages[0].lower(), expect=3).out
    assert f"Replay also shows {pages[1]}" in order(user, command, pages[2]).out
    assert {url for _, url in indexed(user.collection)}.intersection(pages) == set(pages[:2])
