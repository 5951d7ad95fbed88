"""A page or a medium is missing for all who want it, however many they are and wherever it redirects."""

import asyncio

import pytest
from aiohttp import web
from test_missing import PAGE, PHOTO, answering, gaps, table

from socialcrawl.sandbox import Resource


def got(sandbox, url):
    return any(hit.url == url and hit.status == 200 for hit in sandbox.hits)


@pytest.mark.parametrize("how", ["crawl", "patch", "patch URL"])
def test_a_medium_whose_redirect_failed_is_asked_for_again_from_its_own_url(user, world, sandbox, how):
    world.post(world.person("x", "anna"), images=[PHOTO])
    world.resources["https://cdn.example/p?sig=old"] = Resource(status=403)
    world.redirect(PHOTO, "https://cdn.example/p?sig=old", 302)
    user.crawl("@anna", expect=3)
    world.redirect(PHOTO, world.image("https://cdn.example/p?sig=new"), 302)
    if how == "crawl":
        user.crawl(None, expect=None)
    else:
        user.run("patch", user.collection, *[PHOTO][: how == "patch URL"], *user.offline, expect=None)
    assert got(sandbox, "https://cdn.example/p?sig=new")


def test_a_maintenance_page_does_not_close_the_gap_of_the_story(user, world, sandbox):
    world.post(world.person("x", "anna"), links=[PAGE])
    world.redirect(PAGE, PAGE + "maintenance", 302)
    world.resources[PAGE + "maintenance"] = Resource(status=503)
    user.crawl("@anna", expect=3)
    world.page(PAGE, "<p>story")
    world.page(PAGE + "maintenance", "<p>We are back soon")
    user.crawl(None, expect=None)
    assert got(sandbox, PAGE)


@pytest.mark.parametrize("way", ["login", "204", "empty", "206"])
def test_a_photo_that_is_no_photo_is_a_gap(user, world, way):
    world.post(world.person("x", "anna"), images=[PHOTO])
    world.page("https://pics.example/login", "<form><input type=password></form>")
    world.resources[PHOTO] = {
        "login": Resource(status=302, headers={"Location": "/login"}),
        "204": Resource(status=204),
        "empty": Resource(b"", "image/jpeg"),
        "206": Resource(b"ab", "image/jpeg", 206, {"Content-Range": "bytes 0-1/9999"}),
    }[way]
    user.crawl("@anna", expect=None)
    assert gaps(user, "--all")


def test_every_link_behind_one_login_page_goes_to_the_browser(user, world):
    anna, login = world.person("x", "anna"), "https://www.instagram.com/accounts/login/"
    world.page(login, "<input type=password>")
    links = {world.redirect(f"https://www.instagram.com/p/{n}/", login, 302) for n in range(5)}
    for link in sorted(links):
        world.post(anna, links=[link])
    user.crawl("@anna", expect=3)
    listed = set(user.run("export", user.collection, "--format", "browsertrix").out.split())
    assert (listed, table(user)["x timeline anna"]["missing_links"]) == (links, "5")


def test_a_posts_link_stays_missing_when_the_same_url_is_removed_as_a_seed(user, world, sandbox):
    world.post(world.person("x", "anna"), links=[world.page(PAGE, "<p>")])
    answering(sandbox, 503, PAGE)
    user.crawl(f"@anna\n{PAGE}", expect=3)
    sandbox.intercept = None
    user.crawl("@anna", expect=None)
    user.run("patch", user.collection, *user.offline, expect=None)
    assert got(sandbox, PAGE)


def test_a_failed_patch_of_a_former_seed_is_not_forgotten(user, world, sandbox):
    old = world.page("https://b.example/x", "<p>")
    user.crawl(f"{world.page(PAGE, '<p>')}\n{old}")
    user.crawl(PAGE)
    answering(sandbox, 503, old)
    assert "Later harvests try again" in user.run("patch", user.collection, old, *user.offline, expect=3).out
    user.crawl(None, expect=None)
    assert gaps(user, "--all")


def test_a_photo_missing_from_two_seeds_is_missing_from_both(user, world, sandbox):
    for name in ("anna", "bo"):
        world.post(world.person("x", name), images=[PHOTO])
    answering(sandbox, 403, PHOTO)
    user.crawl("@anna\n@bo", expect=3)
    assert [row["missing_media"] for row in table(user).values()] == ["1", "1"]


def test_withdrawing_anna_does_not_lose_bos_link(user, world, sandbox):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    world.post(anna, links=[world.page(PAGE, "<p>")])
    answering(sandbox, 503, PAGE)
    user.crawl("@anna\n@bo", expect=3)
    world.post(bo, links=[PAGE], ago=1)
    user.crawl(None, expect=3)
    user.run("withdraw", user.collection, "@anna")
    sandbox.intercept = None
    user.crawl(None, expect=None)
    user.run("patch", user.collection, *user.offline, expect=None)
    assert got(sandbox, PAGE)


def test_gaps_with_a_seed_and_a_cause_gives_only_what_is_both(user, world, sandbox):
    world.post(world.person("x", "anna"), images=[PHOTO])
    world.page("https://shut.example/robots.txt", "User-agent: *\nDisallow: /", "text/plain")
    world.post(world.person("x", "bo"), images=["https://shut.example/1.svg"])
    answering(sandbox, 403, PHOTO)
    user.crawl("@anna\n@bo", expect=3)
    assert gaps(user, "@anna", "robots") == []


def test_gaps_finds_a_link_by_the_url_that_the_post_has(user, world):
    world.post(world.person("x", "anna"), links=[world.redirect(PAGE + "a", PAGE + "b")])
    user.crawl("@anna", expect=3)
    user.run("gaps", user.collection, PAGE + "a", expect=3)


def test_a_mistyped_name_does_not_pass_for_one_without_gaps(user, world):
    world.post(world.person("x", "anna"))
    user.crawl("@anna")
    assert "No gap matches" in user.run("gaps", user.collection, "@anna", "robots").out
    for name in ("@ana", "robot"):
        assert name in user.run("gaps", user.collection, name, expect=2).err


def test_a_login_page_that_was_captured_as_a_link_is_still_no_photo(user, world):
    anna, login = world.person("x", "anna"), world.page("https://pics.example/login", "<form>")
    world.post(anna, links=[login])
    user.crawl("@anna")
    world.post(anna, ago=1, images=[PHOTO])
    world.redirect(PHOTO, login, 302)
    user.crawl(None, expect=3)
    assert [(gap["subject"], gap["kind"]) for gap in gaps(user)] == [(PHOTO, "medium")]


def test_an_acknowledgement_holds_when_the_redirect_leads_somewhere_new(user, world):
    world.post(world.person("x", "anna"), images=[PHOTO])
    for number, status in enumerate((3, 0, 0)):
        world.redirect(PHOTO, f"https://cdn.example/p?sig={number}", 302)
        user.crawl("@anna", expect=status)
        if status:
            user.run("gaps", user.collection, "--acknowledge", "all")
    assert [gap["detail"] for gap in gaps(user, "--all")] == ["HTTP 404, at https://cdn.example/p?sig=2"]


def test_a_lost_copy_is_not_missed_once_the_original_is_held(user, world, sandbox):
    copy = "https://pbs.twimg.com/media/a.jpg"
    original = world.image(f"{copy}?name=orig")
    world.post(world.person("x", "anna"), images=[copy])
    answering(sandbox, 403, copy, original)
    user.crawl("@anna", expect=3)
    answering(sandbox, 403, copy)
    user.crawl(None)
    assert not gaps(user, "--all")


def test_seeds_beyond_a_hosts_limit_take_turns(user, world):
    pages = [world.page(f"{PAGE}{number}", f"<p>{number}") for number in range(6)]
    for _ in range(3):
        user.crawl("\n".join(pages), limits__urls_per_host=2, expect=3)
    assert user.captured() == set(pages) and "failed" not in {row["state"] for row in table(user).values()}


def test_a_photo_that_redirects_to_a_seed_is_lost_and_the_seed_is_not(user, world):
    world.post(world.person("x", "anna"), images=[PHOTO])
    world.redirect(PHOTO, world.page(PAGE, "<p>"), 302)
    found = []
    for _ in range(3):
        user.crawl(f"@anna\n{PAGE}", expect=3)
        found.append([(gap["subject"], gap["id"]) for gap in gaps(user)])
        assert table(user)[PAGE]["state"] == "harvested"
    assert found == [[(PHOTO, found[0][0][1])]] * 3


def test_a_lost_seed_is_also_missing_from_the_post_that_links_to_it(user, world, sandbox):
    world.post(world.person("x", "anna"), links=[world.page(PAGE, "<p>")])
    answering(sandbox, 503, PAGE)
    user.crawl(f"@anna\n{PAGE}", expect=3)
    assert [(gap["kind"], gap["seed"]) for gap in gaps(user)] == [("seed", PAGE), ("link", "x timeline anna")]


@pytest.mark.parametrize("command", ["crawl", "patch"])
def test_what_a_withdrawal_kept_out_is_fetched_after_restore(user, world, sandbox, command):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    world.post(anna, "valg first")
    user.crawl(f"x search valg\n{world.page(PAGE, '<p>')}", discover__hops=0)
    for name in ("@anna", PAGE):
        user.run("withdraw", user.collection, name)
    link, other = world.page("https://b.example/", "<p>"), PHOTO + "?2"
    world.post(anna, "valg second", ago=20, images=[PHOTO], links=[link])
    world.post(bo, "valg third", ago=20, links=[PAGE], quote_of=world.post(anna, images=[other]))
    sandbox.hits.clear()
    user.crawl("x search valg")
    assert not any(got(sandbox, url) for url in (PHOTO, link, other, PAGE))
    for name in ("@anna", PAGE):
        user.run("restore", user.collection, name)
    assert "while it was withdrawn" in user.run("gaps", user.collection, expect=3).out
    user.run(command, *["-o"][: command == "crawl"], user.collection, *user.offline)
    assert all(got(sandbox, url) for url in (PHOTO, link, other, PAGE))
    user.run("rebuild", user.collection)
    assert not gaps(user, "--all")


def test_a_withdrawal_with_no_harvest_in_it_leaves_no_gap(user, world):
    world.post(world.person("x", "anna"), images=[PHOTO])
    user.crawl("@anna")
    for command in ("withdraw", "restore"):
        user.run(command, user.collection, "@anna")
    user.run("gaps", user.collection)


def test_a_stalled_page_is_still_tried_again_after_a_rebuild(user, world, sandbox):
    async def stall(request, answer):
        if str(request.url) != PAGE:
            return await answer()
        response = web.StreamResponse(headers={"Content-Length": "99"})
        await response.prepare(request)
        await response.write(b"half")
        await asyncio.sleep(5)
        return response

    world.post(world.person("x", "anna"), links=[world.page(PAGE, "<p>")])
    sandbox.intercept = stall
    user.crawl("@anna", expect=3, network__timeout=0.3, network__tries=1)
    user.run("rebuild", user.collection)
    sandbox.intercept = None
    user.crawl(None)
