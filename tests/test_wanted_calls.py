"""What a post leads to on a platform is missing for every post that leads there."""

from urllib.parse import unquote

import pytest
from aiohttp import web
from socialcrawl_extractors.x.sandbox import post_id
from test_missing import PHOTO, gaps, table

from socialcrawl.sandbox import Resource


def url_of(message, host="x.com"):
    return f"https://{host}/{message.author.handle}/status/{post_id(message)}"


def failing(sandbox, part):
    async def intercept(request, answer):
        return web.Response(status=503) if str(part) in unquote(str(request.url)) else await answer()

    sandbox.intercept = intercept


@pytest.fixture
def linked(world, sandbox):
    """Anna and Bo link to Carl's post, each in a spelling of their own, and it cannot be had."""
    message = world.post(world.person("x", "carl"), "linked")
    for name, host in (("anna", "x.com"), ("bo", "twitter.com")):
        world.post(world.person("x", name), name, links=[url_of(message, host)])
    failing(sandbox, post_id(message))
    return message


def test_a_lost_link_to_a_post_is_missing_from_each_post_that_has_it(user, linked):
    user.crawl("@anna\n@bo", expect=3)
    urls = {post["text"].split()[0]: post["url"] for post in user.posts()}
    assert {(gap["subject"], gap["kind"], gap["post"]) for gap in gaps(user)} == {
        (url_of(linked), "link", urls["anna"]),
        (url_of(linked, "twitter.com"), "link", urls["bo"]),
    }
    assert [row["missing_links"] for row in table(user).values()] == ["1", "1"]


@pytest.mark.parametrize("withdrawn", ["@anna", "@bo"])
def test_a_linked_post_is_still_wanted_when_one_linker_is_withdrawn(user, sandbox, linked, withdrawn):
    user.crawl("@anna\n@bo", expect=3)
    user.run("withdraw", user.collection, withdrawn)
    assert len(gaps(user)) == 1
    sandbox.intercept = None
    user.crawl(None)
    assert "linked" in user.texts()


@pytest.mark.parametrize("withdrawn", ["anna", "bo"])
@pytest.mark.parametrize("platform", ["x", "bluesky"])
def test_a_mentioned_account_is_still_wanted_when_one_who_mentions_it_is_withdrawn(
    user, world, sandbox, platform, withdrawn
):
    ending = ".example" if platform == "bluesky" else ""
    carl = world.person(platform, "carl" + ending)
    world.post(carl, "carls")
    for name in ("anna", "bo"):
        world.post(world.person(platform, name + ending), name, mentions=[carl])
    failing(sandbox, f"getAuthorFeed?actor={carl.id}" if ending else f"/users/{carl.id}/tweets")
    user.crawl(f"{platform} timeline anna{ending}\n{platform} timeline bo{ending}", expect=3)
    user.run("withdraw", user.collection, f"{platform} timeline {withdrawn}{ending}")
    assert [gap["kind"] for gap in gaps(user)] == ["account"]
    sandbox.intercept = None
    user.crawl(None)
    assert "carls" in user.texts()


def test_a_withdrawn_account_is_not_tried_again(user, world, sandbox):
    carl = world.person("x", "carl")
    world.post(world.person("x", "anna"), mentions=[carl], quote_of=world.post(carl))
    failing(sandbox, f"/users/{carl.id}/tweets")
    user.crawl("@anna", expect=3)
    user.run("withdraw", user.collection, "@carl")
    sandbox.hits.clear()
    user.crawl(None)
    assert not [hit.url for hit in sandbox.hits if carl.id in hit.url]


def test_a_photo_that_redirects_to_a_post_is_lost(user, world):
    anna = world.person("x", "anna")
    world.post(anna, images=[PHOTO])
    world.redirect(PHOTO, url_of(world.post(anna)), 302)
    user.crawl("@anna", expect=3)
    assert [(gap["subject"], gap["cause"]) for gap in gaps(user)] == [(PHOTO, "no medium")]


def test_a_link_that_failed_as_a_page_is_asked_of_the_api_once_there_are_credentials(user, world):
    link = url_of(world.post(world.person("x", "carl"), "linked"))
    world.resources[link] = Resource(status=503)
    world.post(world.person("bluesky", "anna.example"), "annas", links=[link])
    token, user.env["X_BEARER_TOKEN"] = user.env["X_BEARER_TOKEN"], None
    user.crawl("bluesky timeline anna.example", expect=3)
    user.env["X_BEARER_TOKEN"] = token
    user.crawl(None)
    assert "linked" in user.texts() and not gaps(user)


def test_every_spelling_of_a_page_that_only_looks_like_a_platform_is_fetched(user, world):
    anna = world.person("x", "anna")
    links = [world.page(f"https://blog.example/@ida{ending}", "<p>") for ending in ("", "/", "?from=x")]
    for link in links:
        world.post(anna, links=[link])
    user.crawl("@anna")
    assert user.captured() >= set(links)


def test_such_a_page_stays_a_gap_when_a_later_page_of_posts_links_to_it_again(user, world):
    anna, link = world.person("x", "anna"), "https://blog.example/@ida"
    world.resources[link] = Resource(status=403)
    for number in range(300):
        world.post(anna, ago=200 + number, links=[link])
    world.post(anna, links=[world.redirect("https://short.example/a", link)])
    user.crawl("@anna", expect=3, politeness__max_delay=0.1)
    assert {gap["subject"] for gap in gaps(user)} == {link, "https://short.example/a"}
