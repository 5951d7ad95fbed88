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
