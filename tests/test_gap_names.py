"""`gaps` and `patch` know a gap by every name that they accept."""

import pytest
from test_missing import PAGE, PHOTO, answering, gaps
from test_wanted_calls import post_id, url_of
from test_wanted_pages import got


@pytest.fixture
def lost(user, world, sandbox):
    """A post's photo, and the page that its link redirects to."""
    link = world.redirect(PAGE + "a", world.page(PAGE + "b", "<p>"))
    message = world.post(world.person("x", "anna"), images=[PHOTO], links=[link])
    answering(sandbox, 403, PHOTO, PAGE + "b")
    user.crawl("@anna", expect=3)
    sandbox.intercept = None
    return message


def test_each_name_finds_its_gaps(user, world, lost):
    link = PAGE + "a"
    expected = {
        url_of(lost, "twitter.com"): {PHOTO, link},
        f"x post {post_id(lost)}": {PHOTO, link},
        f"x timeline id:{lost.author.id}": {PHOTO, link},
        "https://twitter.com/ANNA": {PHOTO, link},
        world.shorten(link): {link},
        PAGE + "b": {link},
    }
    assert {name: {gap["subject"] for gap in gaps(user, name)} for name in expected} == expected


def test_a_page_and_a_stranger_find_what_they_lack(user, world, sandbox):
    carl = world.person("x", "carl")
    world.post(carl, images=[PHOTO])
    world.post(world.person("x", "anna"), mentions=[carl], links=[world.page(PAGE, "<img src=a.gif>")])
    answering(sandbox, 403, PHOTO)
    user.crawl("@anna")
    for name, subject in (("@carl", PHOTO), (PAGE, PAGE + "a.gif")):
        assert [gap["subject"] for gap in gaps(user, name, "--all")] == [subject]


def test_patch_takes_a_gaps_id(user, sandbox, lost):
    (gap,) = gaps(user, PHOTO)
    sandbox.hits.clear()
    user.run("patch", user.collection, gap["id"], *user.offline)
    assert [hit.url for hit in sandbox.hits if "robots" not in hit.url] == [PHOTO]
    user.run("rebuild", user.collection)
    assert [gap["subject"] for gap in gaps(user)] == [PAGE + "a"]


@pytest.mark.parametrize("names", [["failed"], ["all"], ["@anna", "failed"]])
def test_patch_takes_a_cause(user, sandbox, lost, names):
    user.run("patch", user.collection, *names, *user.offline)
    assert got(sandbox, PHOTO) and got(sandbox, PAGE + "b")


@pytest.mark.parametrize("name", ["0123456789", "abcdef0123", "robots"])
def test_patch_takes_no_id_or_cause_for_a_handle(user, sandbox, lost, name):
    sandbox.hits.clear()
    assert name in user.run("patch", user.collection, name, *user.offline, expect=2).err
    assert not sandbox.hits
