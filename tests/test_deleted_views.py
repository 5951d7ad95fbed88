"""A post that was found deleted is in no view, at any timestamp, unless the views are to show it."""

from functools import partial

import pytest
from library import Library, indexed, served, text_of, unpacked
from outbackcdx import outbackcdx
from socialcrawl_extractors.x.sandbox import post_url
from test_crashes import die_at

from socialcrawl.sandbox import DAY

pytestmark = pytest.mark.slow


@pytest.fixture
def regret(user, world):
    post = world.post(world.person("x", "anna"), "REGRET #valg", 900)
    world.post(world.people[0], "kept", 800)
    world.post(world.person("x", "bo"), "comment", 500, quote_of=post)
    user.crawl("@anna\n@bo")
    return post


def audit(user, post, deleted=True, **options):
    post.deleted = deleted
    return user.start("audit", user.collection, "--all", *user.offline, **options).wait()


def in_views(collection):
    """What pywb serves, but for the API's replies."""
    return text_of({key: answer for key, answer in served(collection).items() if "api." not in key[1]})


def test_it_leaves_our_replay_at_once_and_a_library_at_the_next_merge(user, regret, tmp_path):
    library = Library(tmp_path, ["https://x.com/anna"])
    user.run("merge", user.collection, library.root)
    before = served(library.root)
    audit(user, regret)
    assert b"REGRET" not in (own := in_views(user.collection)) and b"kept" in own and b"found deleted" in own
    user.run("status", user.collection)
    assert served(library.root) == before  # or it would have no timeline at all
    user.run("merge", user.collection, library.root)
    library.reindex()
    text = text_of(served(library.root, before))
    assert b"REGRET" not in text and all(word in text for word in (b"kept", b"comment", b"theirs https://x.com/anna"))
    user.run("rebuild", user.collection)
    user.crawl(None)
    assert b"REGRET" not in in_views(user.collection) and b"REGRET" not in unpacked(library.root)
    user.run("verify", user.collection)

    user.crawl(None, history__show_deleted="true")
    user.run("merge", user.collection, library.root)
    assert before.items() <= served(library.root).items()
    user.run("verify", user.collection)


def test_no_page_of_a_long_list_keeps_it(user, world, target):
    anna = world.person("x", "anna")
    posts = [
        world.post(anna, f"REGRET{number} #valg" if number < 2 else "kept #valg", 40 * DAY * number + 60)
        for number in range(51)
    ]
    user.crawl("@anna")
    posts[1].deleted = True
    audit(user, posts[0])
    user.run("merge", user.collection, target)
    assert b"REGRET" not in unpacked(target) and b"kept" in unpacked(target)
    user.run("verify", target)


def test_it_returns_with_the_post(user, regret):
    before = set(indexed(user.collection))
    audit(user, regret)
    assert not before <= set(indexed(user.collection))
    audit(user, regret, deleted=False)
    assert before <= set(indexed(user.collection))


def test_an_order_does_not_wait_for_a_merge_and_its_end_does_not_bring_it_back(user, regret, target):
    user.run("merge", user.collection, target)
    audit(user, regret)
    user.run("withdraw", user.collection, post_url(regret))
    assert b"REGRET" not in unpacked(target)
    user.run("restore", user.collection, post_url(regret))
    assert b"REGRET" not in unpacked(target) and b"REGRET" not in in_views(user.collection)
    user.run("verify", user.collection)


def test_erasing_another_neither_erases_those_views_nor_opens_them(user, regret, target):
    user.run("merge", user.collection, target)
    audit(user, regret)
    user.run("merge", user.collection, target)
    user.run("erase", user.collection, "@bo", "--reason", "case", "--yes")
    assert b"REGRET" not in unpacked(target) and b"REGRET" not in in_views(user.collection)
    assert any(b"REGRET" in record.block for record in user.records(series="views"))
    user.run("verify", user.collection)


def test_an_undo_takes_them_out_of_outbackcdx(user, regret, target):
    with outbackcdx() as server:
        user.run("merge", user.collection, server.url, "--folder", target)
        audit(user, regret)
        user.run("merge", user.collection, server.url, "--folder", target, "--undo")
        assert not server.records()


@pytest.mark.parametrize("step", range(8, 50, 8))
def test_a_killed_merge_is_finished_by_the_next(user, regret, target, step):
    user.run("merge", user.collection, target)
    audit(user, regret)
    user.start("merge", user.collection, target, prepare=partial(die_at, step, step % 4)).wait()
    user.run("merge", user.collection, target)
    assert b"REGRET" not in unpacked(target) and b"kept" in unpacked(target)
    user.run("verify", target)


@pytest.mark.parametrize("edited", ["post", "reply"])
def test_an_address_from_before_an_edit_does_not_keep_it(user, world, target, edited):
    post = world.post(world.person("x", "anna"), "REGRET one", 900)
    reply = world.post(world.person("x", "bo"), "kept one", 800, reply_to=post)
    user.crawl("@anna\n@bo")
    world.edit(post, "REGRET two") if edited == "post" else world.edit(reply, "kept two")
    user.crawl(None)
    audit(user, post)
    user.run("merge", user.collection, target)
    assert b"REGRET" not in unpacked(target) and b"kept one" in unpacked(target)
    assert b"REGRET" not in in_views(user.collection)


@pytest.mark.parametrize("order", [["withdraw"], ["erase", "--yes"]])
def test_an_order_on_it_leaves_a_library_its_shared_pages(user, world, tmp_path, order):
    post = world.post(anna := world.person("x", "anna"), "REGRET #valg", 900, tags=["valg"])
    world.post(anna, "kept", 800)
    world.post(world.person("x", "bo"), "bystander #valg", 700, tags=["valg"])
    user.crawl("@anna\n@bo")
    user.run("merge", user.collection, (library := Library(tmp_path)).root)
    number = post_url(post).rpartition("/")[2]
    before = {url for (_, url), (status, _) in served(library.root).items() if status == 200 and number not in url}
    world.post(world.person("x", "cy"), "UNMERGED", 100)
    user.crawl("@anna\n@bo\n@cy")
    audit(user, post)
    user.run(*order, user.collection, post_url(post), "--reason", "case")
    after = served(library.root)
    assert before <= {url for (_, url), (status, _) in after.items() if status == 200}
    assert any(b"bystander" in body for (_, url), (_, body) in after.items() if url == "https://x.com/hashtag/valg")
    assert b"REGRET" not in unpacked(library.root)
    assert "https://x.com/cy" not in {url for _, url in after}
    user.run("verify", user.collection)
    user.run("merge", user.collection, library.root)
    user.run("verify", library.root)


def test_a_page_whose_newest_view_is_on_tape_is_kept_at(user, world, target):
    post = world.post(world.person("x", "anna"), "SECRET #valg", 900, tags=["valg"])
    world.post(world.person("x", "bo"), "bystander #valg", 700, tags=["valg"])
    user.crawl("@anna\n@bo")
    user.run("merge", user.collection, target)
    audit(user, post)
    (tape := user.folder / "tape").mkdir()
    user.run("offload", user.collection, tape)
    newest, away = max(tape.glob("*-views-*")), tape.rename(user.folder / "away")
    assert newest.name in user.run("withdraw", user.collection, post_url(post), expect=3).out
    assert b"SECRET" not in unpacked(target)
    for command, status in (("status", 3), ("verify", 1), ("run-due", 3)):
        assert newest.name in user.run(command, user.collection, expect=status).out
    away.rename(tape)
    user.run("run-due", user.collection)
    user.run("status", user.collection)
    pages = {url: body for (_, url), (status, body) in served(target).items() if status == 200}
    assert b"bystander" in pages["https://x.com/hashtag/valg"] and b"SECRET" not in unpacked(target)


def test_new_views_that_went_to_tape_before_they_reached_a_target_are_kept_at(user, world, target):
    world.post(world.person("x", "anna"), "SECRET #valg", 900, tags=["valg"])
    world.post(world.person("x", "bo"), "bystander #valg", 700, tags=["valg"])
    user.crawl("@anna\n@bo")
    user.run("merge", user.collection, target)
    gone = target.rename(user.folder / "gone")
    user.run("withdraw", user.collection, "@anna", expect=3)
    (tape := user.folder / "tape").mkdir()
    user.run("offload", user.collection, tape)
    newest, away = max(tape.glob("*-views-*")), tape.rename(user.folder / "away")
    gone.rename(target)
    for command, status in (("run-due", 3), ("status", 3), ("verify", 1)):
        said = user.run(command, user.collection, expect=status).out
        assert str(newest) in said and "--forget" not in said
    assert b"SECRET" not in unpacked(target)
    away.rename(tape)
    user.run("run-due", user.collection)
    assert "https://x.com/hashtag/valg" in {url for _, url in indexed(target)}
    user.run("status", user.collection)


def test_an_undo_names_the_pages_that_it_leaves_without_their_view(user, regret, target):
    user.run("merge", user.collection, target)
    audit(user, regret)
    user.run("merge", user.collection, target)
    for options in (["--dry-run"], []):
        assert "https://x.com/anna\n" in user.run("merge", user.collection, target, "--undo", *options).out
    assert b"REGRET" not in unpacked(target)
    user.run("merge", user.collection, target)
    assert "https://x.com/anna" in {url for _, url in indexed(target)}


def test_a_target_that_is_away_is_not_laid_to_an_earlier_version(user, regret, target):
    user.run("merge", user.collection, target)
    audit(user, regret)
    user.run("merge", user.collection, target)
    target.rename(target.with_name("away"))
    said = user.run("status", user.collection).out
    assert "0.1.0" not in said and f"The target {target} is away" in said


def test_locate_says_that_it_was_found_deleted(user, regret):
    audit(user, regret)
    said = user.run("locate", user.collection, post_url(regret)).out
    line = next(line for line in said.splitlines() if "Post: https://x.com/anna/" in line)
    assert "found deleted" in line and "found by search" not in line
