"""Orders, and the reposts of X's download: they name no original, and may give no more than a handle."""

import re
import signal
import sqlite3
import time
from contextlib import closing
from itertools import permutations, product

import pytest
from donations import lines, mastodon_export, status, toot, tweet, x_download
from donations import user as author
from harness import Archivist, until
from library import files_with, indexed, served, text_of, unpacked
from socialcrawl_extractors.x.sandbox import post_url
from test_import_formats import bring

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.words import digest
from socialcrawl.util.times import iso

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("command", ["withdraw", "erase"])
@pytest.mark.parametrize("known", ["before", "after", "never", "before the order"])
def test_a_repost_that_gives_only_a_handle_goes_with_that_account(user, known, command):
    gone = {"user_mentions": [{"screen_name": "Bo", "id_str": "-1"}]}
    files = x_download([tweet(1, "RT @Bo: borrowed", entities=gone), tweet(2, "RT @bo: too"), tweet(3, "own")])
    steps = {
        "bo": lambda: bring(user, "bo.json", lines(status(9, "his", author(6, "bo")))),
        "anna": lambda: bring(user, "anna.zip", files, "--public"),
        "order": lambda: user.run(
            command, user.collection, "@bo", "--reason", "asked", *["--yes"][: command == "erase"]
        ),
    }
    order = {"before": "bo anna order", "after": "anna bo order", "never": "anna order"}.get(known, "bo order anna")
    for step in order.split():
        if step == "order" and known != "before the order":
            assert "x.com/anna/status/2" in user.run("locate", user.collection, "@bo").out
        steps[step]()
    assert user.texts() == ["own"]
    if command == "erase":
        assert b"borrowed" not in user.everything_written()
    else:
        user.run("restore", user.collection, "@bo")
        assert user.texts().count("RT") == 2


@pytest.mark.parametrize(
    ("steps", "command"),
    [
        *product(["anna bo id", "anna bo renamed @new", "anna renamed bo @new"], ["withdraw", "erase"]),
        ("anna id bo", "withdraw"),
    ],
)
def test_it_goes_however_the_order_names_that_account(user, target, steps, command):
    files = x_download([tweet(1, "RT @Bo: borrowed"), tweet(3, "own")])
    name = "@new" if "@new" in steps else "x timeline id:6"
    for step in steps.split():
        if step == "anna":
            bring(user, "anna.zip", files, "--public")
        elif step in ("bo", "renamed"):
            later = {"created_at": "Thu Apr 23 15:56:28 +0000 2020"} if step == "renamed" else {}
            bring(user, step, lines(status(len(step) + 9, "his", author(6, "new" if later else "bo"), **later)))
        else:
            yes, is_held = ["--yes"][: command == "erase"], steps.endswith(step)
            user.run(command, user.collection, name, "--reason", "asked", *yes, expect=0 if is_held else 3)
    user.run("merge", user.collection, target, "--index-api")
    assert user.texts() == ["own"] and b"borrowed" not in unpacked(target)
    if command == "erase":
        assert b"borrowed" not in user.everything_written()
    else:
        assert "only with it" in user.run("restore", user.collection, "x post 1", expect=2).err
        user.run("restore", user.collection, name)
        assert user.texts().count("RT") == 1


@pytest.fixture
def reposted(user):
    bring(user, "anna.zip", x_download([tweet(1, "RT @Bo: borrowed"), tweet(3, "own")]), "--public")


def is_shown(user):
    replayed = any("/anna/status/1" in url for _, url in indexed(user.collection))
    assert replayed == ("RT" in user.texts())
    return replayed


def test_an_order_on_another_account_leaves_such_a_repost(user, reposted):
    bring(user, "cy.json", lines(status(9, "hers", author(7, "cy"))))
    before = {line for line in indexed(user.collection) if "/anna" in line[1]}
    user.run("withdraw", user.collection, "@cy")
    assert is_shown(user) and before <= set(indexed(user.collection))


@pytest.mark.parametrize("name", ["@bo", "https://x.com/bo/*", "https://x.com/bo*"])
def test_it_comes_back_with_an_account_that_was_met_meanwhile(user, reposted, name):
    user.run("withdraw", user.collection, name)
    assert not is_shown(user)
    bring(user, "bo.json", lines(status(9, "his", author(6, "bo"))))
    assert user.texts() == ["own"]
    user.run("restore", user.collection, name)
    assert is_shown(user) and "his" in user.texts()


@pytest.mark.parametrize("orders", [*permutations(["x post 1", "@bo"])])
@pytest.mark.parametrize("restores", [*permutations(["x post 1", "@bo"])])
def test_it_stays_away_until_its_own_order_and_the_accounts_are_both_lifted(user, reposted, orders, restores):
    for name in orders:
        user.run("withdraw", user.collection, name)
    for name in restores:
        assert not is_shown(user)
        user.run("restore", user.collection, name)
    assert is_shown(user)


@pytest.mark.parametrize("id", [6, 7])
def test_it_goes_with_either_of_two_that_have_had_the_handle_and_the_command_says_so(user, id):
    bring(user, "two.json", lines(status(8, "one", author(6, "bo")), status(9, "other", author(7, "bo"))))
    bring(user, "anna.zip", x_download([tweet(1, "RT @Bo: borrowed")]), "--public")
    out = user.run("withdraw", user.collection, f"x timeline id:{id}", expect=3).out
    assert "1 reposts that give only" in out and "`x post 1`" in out
    assert not is_shown(user) and len(user.texts()) == 1


def erase(user, *names, expect=0, root=None):
    return user.run("erase", root or user.collection, *names, "--reason", "asked", "--yes", expect=expect).out


@pytest.mark.parametrize("id", [6, 7])
@pytest.mark.parametrize("withdrawn_first", [False, True])
def test_an_erasure_only_withdraws_a_repost_that_may_be_of_a_namesake(user, reposted, id, withdrawn_first):
    bring(user, "two.json", lines(status(8, "one", author(6, "bo")), status(9, "other", author(7, "bo"))))
    if withdrawn_first:
        user.run("withdraw", user.collection, f"x timeline id:{id}", expect=3)
    assert "`x post 1`" in erase(user, f"x timeline id:{id}", expect=3)
    assert not is_shown(user) and len(user.texts()) == 2
    user.run("restore", user.collection, "x post 1")
    user.run("rebuild", user.collection)
    assert is_shown(user)
    assert b"borrowed" in unpacked(user.collection)
    erase(user, "x post 1")
    assert b"borrowed" not in unpacked(user.collection)


@pytest.mark.parametrize("also", ["x post 1", "x timeline id:7"])
def test_and_erases_it_if_the_order_leaves_no_doubt(user, reposted, also):
    bring(user, "two.json", lines(status(8, "one", author(6, "bo")), status(9, "other", author(7, "bo"))))
    erase(user, "x timeline id:6", also)
    assert b"borrowed" not in user.everything_written()


def test_the_namesake_may_be_in_another_collection_of_the_set(user, pair):
    folder, one, other = pair
    bring(one, "anna.zip", x_download([tweet(1, "RT @bo: borrowed"), tweet(3, "own")]), "--public")
    bring(one, "bo.json", lines(status(8, "one", author(6, "bo"))))
    bring(other, "bo.json", lines(status(9, "other", author(7, "bo"))))
    erase(user, "x timeline id:6", expect=3, root=folder)
    assert not is_shown(one)
    user.run("restore", folder, "x post 1")
    assert is_shown(one) and other.texts() == ["other"]


@pytest.mark.parametrize("command", [["withdraw"], ["erase", "--yes"]])
def test_an_order_on_an_id_whose_handle_is_not_known_says_that_it_cannot_tell_such_reposts(user, reposted, command):
    order = *command, user.collection, "--reason", "asked"
    assert "Give its handles too" in user.run(*order, "x timeline id:6", expect=3).out
    user.run(*order, "@bo")
    assert not is_shown(user)


def test_an_embargo_names_no_end_that_another_order_outlasts(user, reposted):
    user.run("withdraw", user.collection, "@bo")
    bring(user, "bo.json", lines(status(9, "his", author(6, "bo"))))
    for name in ("@bo", "x post 9"):
        assert "stays withdrawn" in user.run("withdraw", user.collection, name, "--until", "2999-01-01").out


@pytest.mark.parametrize("held", [6, 7], ids=["held under another", "not held"])
def test_a_handle_that_one_collection_learns_after_the_order_binds_the_set(user, pair, held):
    folder, one, other = pair
    bring(one, "cy.json", lines(status(8, "hers", author(held, "cy"))))
    bring(other, "anna.zip", x_download([tweet(1, "RT @bo: borrowed"), tweet(3, "own")]), "--public")
    user.run("withdraw", folder, "x timeline id:6", expect=0 if held == 6 else 3)
    bring(one, "bo.json", lines(status(9, "his", author(6, "bo"))))
    assert other.texts() == ["own"] and "yet to take effect" in user.run("status", other.collection, expect=3).out
    user.run("run-due", folder)
    assert not is_shown(other)
    user.run("status", folder)


def test_and_where_only_another_collection_of_the_set_knows_the_handle(user, pair):
    folder, one, other = pair
    bring(one, "bo.json", lines(status(9, "his", author(6, "bo"))))
    bring(other, "anna.zip", x_download([tweet(1, "RT @bo: borrowed"), tweet(3, "own")]), "--public")
    user.run("withdraw", folder, "x timeline id:6")
    bring(other, "later.zip", x_download([tweet(2, "RT @bo: borrowed too")]), "--public")
    assert other.texts() == ["own"] and b"borrowed" not in text_of(served(other.collection))


def posts_by(user, *posts):
    """Each is a text, an account's id, its handle and a year."""
    made = (status(year, text, author(id, name), date=f"{year}-01-01T10:00:00") for text, id, name, year in posts)
    bring(user, f"{posts[0][3]}.json", lines(*made))


@pytest.fixture
def pair(user, sandbox):
    (user.folder / "set").mkdir()
    with Archivist(user.folder, sandbox, "set/a") as one, Archivist(user.folder, sandbox, "set/b") as other:
        yield user.folder / "set", one, other


LONG = "borrowed " + "words " * 30
WITH_ID = {"entities": {"user_mentions": [{"screen_name": "bo", "id_str": "6", "indices": ["3", "6"]}]}}


@pytest.mark.parametrize("command", [["withdraw"], ["erase", "--yes"]])
@pytest.mark.parametrize(
    ("text", "repeated", "more", "later"),
    [
        pytest.param("borrowed", "borrowed", {}, False, id="whole"),
        pytest.param(LONG, LONG[:131] + "…", WITH_ID, False, id="cut"),
        pytest.param(LONG, "@cy @di " + LONG[:66] + "…", {}, False, id="a reply that is cut early"),
        pytest.param(LONG[:113] + "… https://t.co/more", LONG[:131] + "…", {}, False, id="the post is cut earlier"),
        pytest.param("borrowed https://t.co/quoted", "borrowed", {}, False, id="a quote"),
        pytest.param("borrowed", "borrowed", {}, True, id="imported later"),
    ],
)
def test_a_repost_goes_with_the_post_whose_words_it_repeats(user, target, command, text, repeated, more, later):
    files = x_download([tweet(1, f"RT @bo: {repeated}", **more), tweet(2, "RT @bo: another"), tweet(3, "own")])
    posts_by(user, (text, 6, "bo", 2015))
    for is_import in (not later, later):
        if is_import:
            bring(user, "anna.zip", files, "--public")
        else:
            user.run(*command, user.collection, "x post 2015", "--reason", "asked")
    user.run("merge", user.collection, target, "--index-api")
    assert sorted(row["id"] for row in user.posts()) == ["2", "3"] and b"borrowed" not in unpacked(target)
    if command == ["withdraw"]:
        assert "only with it" in user.run("restore", user.collection, "x post 1", expect=2).err
        user.run("restore", user.collection, "x post 2015")
        assert is_shown(user) and len(user.posts()) == 4
    else:
        assert b"borrowed" not in unpacked(user.collection)


def test_an_erasure_leaves_the_reposts_of_other_posts_with_such_words(user):
    twin = LONG[:100] + "but another end " * 9
    posts_by(
        user,
        ("Good morning", 6, "bo", 2014),
        ("Good morning", 6, "bo", 2018),
        (LONG, 6, "bo", 2015),
        (twin, 6, "bo", 2016),
    )
    reposts = [
        tweet(1, "RT @bo: Good morning"),
        tweet(2, "RT @bo: Good morning", date="2014-06-01T10:00:00"),
        tweet(3, f"RT @bo: {twin[:131]}…"),
    ]
    bring(user, "anna.zip", x_download(reposts), "--public")
    out = erase(user, "x post 2018", "x post 2015", expect=3)
    assert "`x post 1`" in out and sorted(row["id"] for row in user.posts()) == ["2", "2014", "2016", "3"]
    user.run("restore", user.collection, "x post 1")
    assert is_shown(user)


def test_a_repost_under_a_handle_that_is_not_known_goes_by_its_id_or_is_named(user):
    posts_by(user, ("borrowed", 6, "bo", 2015), ("borrowed", 7, "cy", 2016))
    reposts = [tweet(1, "RT @old: borrowed", **WITH_ID), tweet(2, "RT @old: borrowed"), tweet(3, "RT @cy: borrowed")]
    bring(user, "anna.zip", x_download(reposts), "--public")
    out = user.run("withdraw", user.collection, "x post 2015", expect=3).out
    assert re.findall(r"`x post (\d)`", out) == ["2"] and sorted(row["id"] for row in user.posts()) == [
        "2",
        "2016",
        "3",
    ]


def test_also_if_that_post_is_met_later_in_another_collection(user, pair):
    folder, one, other = pair
    posts_by(one, ("hers", 7, "cy", 2014))
    bring(other, "anna.zip", x_download([tweet(1, "RT @bo: borrowed"), tweet(3, "own")]), "--public")
    assert "give no original" in user.run("withdraw", folder, "x post 2015", expect=3).out
    posts_by(one, ("borrowed", 6, "bo", 2015))
    user.run("run-due", folder)
    assert not is_shown(other)


@pytest.mark.parametrize("namesake", [False, True])
def test_a_prefix_takes_the_reposts_of_an_earlier_handle_as_its_account_does(user, reposted, namesake):
    posts_by(user, ("renamed", 6, "new", 2018), *[("seven", 7, "bo", 2020)][:namesake])
    posts_by(user, ("six", 6, "bo", 2015))
    user.run("withdraw", user.collection, "https://x.com/new*", expect=3 * namesake)
    assert not is_shown(user)
    assert ("/anna/status/1" in erase(user, "https://x.com/new*", expect=3 * namesake)) != namesake
    assert (b"borrowed" in unpacked(user.collection)) == namesake


def test_a_repost_that_is_imported_after_the_erasure_is_left_out_whoever_has_the_handle_now(user):
    posts_by(user, ("renamed", 6, "new", 2018), ("seven", 7, "bo", 2020))
    posts_by(user, ("six", 6, "bo", 2015))
    erase(user, "@new")
    bring(user, "anna.zip", x_download([tweet(1, "RT @bo: borrowed"), tweet(3, "own")]), "--public")
    assert b"borrowed" not in unpacked(user.collection) and "seven" in user.texts()


def test_a_repost_in_doubt_keeps_its_own_order_and_is_named_by_each_command(user, reposted):
    posts_by(user, ("six", 6, "bo", 2015), ("seven", 7, "bo", 2020))
    for command in (["locate"], ["withdraw", "--dry-run"]):
        assert "`x post 1`" in user.run(*command, user.collection, "x timeline id:6", expect=3).out
    user.run("withdraw", user.collection, "x post 1", "--reason", "case 99")
    assert "earlier order of its own" in erase(user, "x timeline id:6", expect=3)
    assert "case 99" in user.run("locate", user.collection).out


def test_namesakes_that_are_known_only_from_reposts_stop_an_erasure_by_handle(user):
    other = {"entities": {"user_mentions": [{"screen_name": "bo", "id_str": "7", "indices": ["3", "6"]}]}}
    bring(
        user, "a.zip", x_download([tweet(1, "RT @bo: six", **WITH_ID), tweet(2, "RT @bo: seven", **other)]), "--public"
    )
    erase(user, "@bo", expect=2)
    assert len(user.posts()) == 2


def test_an_erasure_by_id_does_not_take_a_namesake_that_is_withdrawn_by_the_handle(user, reposted):
    user.run("withdraw", user.collection, "@bo")
    posts_by(user, ("six", 6, "bo", 2015))
    posts_by(user, ("seven", 7, "bo", 2020))
    erase(user, "x timeline id:6", expect=3)
    assert not user.texts()[1:]
    user.run("restore", user.collection, "x timeline id:7")
    assert "seven" in user.texts()


@pytest.mark.parametrize("trouble", ["a WARC is away", "killed"])
@pytest.mark.parametrize("finisher", ["erase", "run-due"])
def test_a_sets_erasure_is_kept_at_where_only_another_collection_knew_the_handle(user, pair, trouble, finisher):
    folder, one, other = pair
    posts_by(one, ("six", 6, "bo", 2015))
    bring(other, "anna.zip", x_download([tweet(1, "RT @bo: borrowed"), tweet(3, "own")]), "--public")
    if trouble == "killed":
        run = user.start("erase", folder, "x timeline id:6", "--reason", "asked", "--yes")
        until((one.collection / "erasing.json").exists)
        run.kill(signal.SIGKILL)
        run.wait()
    else:
        away = (warc := other.warcs("api")[0]).rename(user.folder / "away")
        erase(user, "x timeline id:6", expect=3, root=folder)
        assert "b: It has been erased" not in erase(user, "x timeline id:6", expect=3, root=folder)
        away.rename(warc)
    assert "yet to be carried out" in user.run("status", other.collection, expect=3).out
    if finisher == "erase":
        erase(user, "x timeline id:6", root=folder)
    else:
        user.run("run-due", folder)
    assert b"borrowed" not in unpacked(folder) and b"@bo" not in unpacked(folder / ".orders")
    user.run("status", folder)


def test_it_waits_for_a_collection_that_is_taken_out_of_the_set_meanwhile(user, pair):
    folder, one, other = pair
    posts_by(one, ("six", 6, "bo", 2015))
    bring(other, "anna.zip", x_download([tweet(1, "RT @bo: borrowed"), tweet(3, "own")]), "--public")
    away = (warc := other.warcs("api")[0]).rename(user.folder / "away")
    erase(user, "x timeline id:6", expect=3, root=folder)
    away.rename(warc)
    stated = user.run("locate", folder, "x timeline id:6", expect=3).out
    assert "b: Erased" not in stated and "b: Nothing of it" not in stated
    assert "erasure to finish" in user.run("restore", other.collection, "x timeline id:6", expect=2).err
    user.run("verify", folder, expect=1)
    other.collection.rename(user.folder / "out")
    assert "waits for b" in erase(user, "x timeline id:6", expect=3, root=folder)
    assert "waits for b" in user.run("status", folder, expect=3).out
    (user.folder / "out").rename(other.collection)
    user.run("run-due", folder)
    assert b"borrowed" not in unpacked(folder) and not list(folder.glob(".orders/erasing-*"))


BORROWED = x_download([tweet(1, "RT @bo: borrowed"), tweet(3, "own")])


@pytest.mark.parametrize("name", ["x timeline id:6", "x post 2015"])
@pytest.mark.parametrize("way", ["imported", "harvested"])
def test_an_erasure_learns_the_handle_or_the_words_when_its_subject_is_met(user, world, name, way):
    posts_by(user, ("hers", 7, "cy", 2014))
    if way == "harvested":
        bo = world.person("x", "bo")
        post = world.post(bo, "borrowed", 90, tags=["t"])
        name = post_url(post) if "post" in name else f"x timeline id:{bo.id}"
    erase(user, name)
    if way == "harvested":
        user.crawl("x search #t")
    else:
        posts_by(user, ("borrowed", 6, "bo", 2015))
    words = post.text + " #t" if way == "harvested" else "borrowed"
    told = bring(user, "anna.zip", x_download([tweet(1, f"RT @bo: {words}"), tweet(2, "RT @di: own")]), "--public").err
    assert b"borrowed" not in unpacked(user.collection) and "Could not tell" not in told
    user.run("status", user.collection)


@pytest.mark.parametrize("name", ["x timeline id:6", "x post 2015"])
@pytest.mark.parametrize("decision", ["erase", "restore"])
def test_a_repost_that_came_before_that_is_withdrawn_until_the_operator_decides(user, pair, name, decision):
    folder, one, other = pair
    posts_by(one, ("hers", 7, "cy", 2014))
    erase(user, name, root=folder)
    assert "Could not tell if any of 1 reposts" in bring(other, "anna.zip", BORROWED, "--public").err
    posts_by(one, ("borrowed", 6, "bo", 2015))
    assert other.texts() == ["own"]
    user.run("run-due", folder, expect=None)
    assert not is_shown(other) and "`x post 1`" in user.run("status", folder, expect=3).out
    assert "`x post 1`" in erase(user, name, root=folder, expect=3)
    user.run("rebuild", other.collection)
    user.run(decision, folder, "x post 1", "--reason", "r", *["--yes"][: decision == "erase"])
    assert is_shown(other) == (b"borrowed" in unpacked(folder)) == (decision == "restore")
    user.run("status", folder)


@pytest.mark.parametrize("name", ["x timeline id:6", "x post 2015"])
def test_an_import_names_the_withdrawals_that_its_reposts_may_fall_under(user, name):
    posts_by(user, ("hers", 7, "cy", 2014))
    user.run("withdraw", user.collection, name)
    assert f"{re.split('[ :]', name)[-1]}, since that is not held" in bring(user, "anna.zip", BORROWED, "--public").err


@pytest.mark.parametrize("command", ["withdraw", "erase", "withdraw first"])
@pytest.mark.parametrize("prefix", ["https://x.com/new*", "https://x.com/bo/status/20*"])
def test_a_prefix_takes_what_another_collection_of_the_set_knows_to_be_under_it(user, pair, command, prefix):
    folder, other, one = pair  # so the one that knows comes last
    bring(other, "anna.zip", BORROWED, "--public")
    posts_by(other, ("earlier", 6, "first", 1999))
    if command == "withdraw first":
        user.run("withdraw", folder, prefix)
    posts_by(one, ("renamed", 6, "new", 2018))
    posts_by(one, ("borrowed", 6, "bo", 2015))
    if command == "withdraw first":
        user.run("run-due", folder)
    else:
        assert "x.com/anna/status/1" in user.run("locate", folder, prefix).out
        user.run(command, folder, prefix, "--reason", "asked", *["--yes"][: command == "erase"])
    assert not is_shown(other) and ("earlier" in other.texts()) == ("status" in prefix)
    user.run("status", folder)
    if command == "erase":
        assert b"borrowed" not in unpacked(folder)
    else:
        user.run("restore", folder, prefix)
        assert is_shown(other) and "earlier" in other.texts()


@pytest.mark.parametrize("names", [*permutations(["https://x.com/new*", "x timeline id:6"])])
@pytest.mark.parametrize("restores", [*permutations(["https://x.com/new*", "x timeline id:6"])])
def test_that_and_an_order_of_its_own_each_outlast_the_other(user, pair, names, restores):
    folder, one, other = pair
    posts_by(one, ("renamed", 6, "new", 2018))
    posts_by(other, ("earlier", 6, "first", 1999), ("hers", 7, "cy", 2014))
    for name in names:
        user.run("withdraw", folder if "*" in name else other.collection, name)
    for name in restores:
        assert other.texts() == ["hers"] and b"earlier" not in text_of(served(other.collection))
        user.run("restore", folder if "*" in name else other.collection, name)
    assert len(other.texts()) == 2


def test_a_handle_that_is_met_in_one_collection_takes_that_account_in_the_others(user, pair):
    folder, one, other = pair
    posts_by(other, ("earlier", 6, "first", 1999), ("hers", 7, "cy", 2014))
    user.run("withdraw", folder, "@new")
    posts_by(one, ("renamed", 6, "new", 2018))
    assert other.texts() == ["hers"]
    user.run("restore", folder, "@new")
    assert len(other.texts()) == 2


@pytest.mark.parametrize("name", ["x timeline id:6", "x post 2015", "https://x.com/new*"])
def test_a_repost_in_doubt_can_be_restored_alone_and_another_order_still_takes_it(user, reposted, name):
    posts_by(user, ("borrowed", 6, "bo", 2015), ("borrowed", 6, "new", 2018), ("seven", 7, "bo", 2020))
    if "*" in name:  # or the words would leave no doubt
        bring(user, "more.zip", x_download([tweet(4, "RT @bo: other words")]), "--public")
    repost = "x post 4" if "*" in name else "x post 1"
    assert f"`{repost}`" in user.run("withdraw", user.collection, name, expect=3).out
    user.run("restore", user.collection, repost)
    user.run("rebuild", user.collection)
    shown = f"https://x.com/anna/status/{repost[-1]}"
    assert shown in {row["url"] for row in user.posts()} & {url for _, url in indexed(user.collection)}
    user.run("withdraw", user.collection, "x timeline id:7", expect=3)
    assert shown not in {row["url"] for row in user.posts()}


def test_a_prefix_over_a_handle_does_not_erase_a_repost_that_it_says_it_only_withdraws(user, reposted):
    posts_by(user, ("six", 6, "bo", 2015), ("renamed", 7, "new", 2018))
    posts_by(user, ("seven", 7, "bo", 2012))
    assert "`x post 1`" in erase(user, "https://x.com/bo*", expect=3)
    assert b"borrowed" in unpacked(user.collection) and not is_shown(user)


def test_an_id_is_not_taken_for_a_handle_of_digits(user):
    posts_by(user, ("borrowed", 16, "bo", 2015), ("borrowed", 16, "bo", 2016), ("digits", 7, "6", 2017))
    mention = {"entities": {"user_mentions": [{"screen_name": "bo", "id_str": "16", "indices": ["3", "6"]}]}}
    bring(user, "anna.zip", x_download([tweet(1, "RT @bo: borrowed", **mention)]), "--public")
    assert "`x post 1`" in erase(user, "x post 2015", "x timeline id:7", expect=3)
    assert "/anna/status/1" in str(unpacked(user.collection / "withheld"))


def kept_digests(user):
    return {each for event in Collection(user.collection).events("erase") for each in event.get("reposted", ())}


def test_what_remains_of_an_erased_text_confirms_no_short_start_of_it(user):
    text = "".join(f"word{number:03} " for number in range(20)).strip()
    posts_by(user, (text, 6, "bo", 2015))
    erase(user, "x post 2015")
    kept, files = kept_digests(user), unpacked(user.collection)

    def is_confirmed(start):
        guesses = {digest(f"x {form} {start}") for form in ("whole", "post", "repost")}
        return any(digest(f"6 {guess}") in kept or guess.encode() in files for guess in guesses)

    assert [length for length in range(len(text) + 1) if is_confirmed(text[:length])] == [56, 104, len(text)]


def test_nothing_remains_of_it_on_a_platform_that_has_no_such_reposts(user):
    bring(user, "anna.zip", mastodon_export([toot(1, LONG), toot(2, "own")]), "--public")
    erase(user, "https://social.example/@anna/1")
    assert user.texts() == ["own"] and not kept_digests(user)


def test_an_erasure_leaves_a_held_repost_that_differs_only_beyond_what_it_keeps(user):
    posts_by(user, (LONG, 6, "bo", 2015))
    bring(user, "anna.zip", x_download([tweet(1, f"RT @bo: {LONG[:108]}but another end here…")]), "--public")
    erase(user, "x post 2015")
    assert is_shown(user)


def test_a_reply_that_is_cut_after_many_names_is_left_out_after_the_erasure(user):
    posts_by(user, (LONG, 6, "bo", 2015))
    erase(user, "x post 2015")
    bring(
        user, "anna.zip", x_download([tweet(1, f"RT @bo: {'@someone ' * 11}{LONG[:32]}…"), tweet(3, "own")]), "--public"
    )
    assert b"borrowed" not in unpacked(user.collection)


def test_a_catalog_of_format_2_still_lists_such_reposts(user, reposted):
    with closing(sqlite3.connect(user.collection / "state/catalog/catalog.sqlite")) as db:
        db.executescript("DELETE FROM needs WHERE name = 'vague repost'; PRAGMA user_version=2")
    user.run("withdraw", user.collection, "https://x.com/bo/*")
    assert not is_shown(user)


@pytest.mark.parametrize("more", [{}, WITH_ID])
def test_an_erased_prefix_keeps_out_later_reposts_of_a_handle_under_it(user, more):
    posts_by(user, ("hers", 7, "cy", 2014))
    erase(user, "https://x.com/bo/*")
    files = x_download([tweet(1, "RT @bo: borrowed", **more), tweet(3, "own")])
    assert "would take 1 posts" in bring(user, "anna.zip", files, "--public", "--dry-run").out
    bring(user, "anna.zip", files, "--public")
    assert b"borrowed" not in unpacked(user.collection)


def test_an_order_on_a_handle_that_is_not_held_takes_a_repost_that_gives_an_id_too(user):
    bring(user, "anna.zip", x_download([tweet(1, "RT @Bo: borrowed", **WITH_ID), tweet(3, "own")]), "--public")
    user.run("withdraw", user.collection, "@bo")
    assert not is_shown(user)


@pytest.fixture
def renamed(pair):
    """Only the second collection knows the account as @new."""
    posts_by(pair[1], ("earlier", 6, "first", 1999), ("hers", 7, "cy", 2014))
    posts_by(pair[2], ("renamed", 6, "new", 2018))
    return pair


@pytest.mark.parametrize("ends", ["restore", "embargo"])
def test_what_a_set_has_under_two_prefixes_stays_away_when_one_ends(user, renamed, ends):
    folder, one, _ = renamed
    if ends == "restore":
        user.run("withdraw", folder, "https://x.com/ne*", "https://x.com/new*")
        user.run("restore", folder, "https://x.com/ne*")
    else:
        user.run("withdraw", folder, "https://x.com/new*")
        user.run("withdraw", folder, "https://x.com/ne*", "--until", iso(end := time.time() + 5))
        until(lambda: time.time() > end)
        user.run("run-due", folder)
    assert one.texts() == ["hers"] and b"earlier" not in text_of(served(one.collection))
    user.run("status", folder)
    user.run("restore", folder, "https://x.com/new*")
    assert len(one.texts()) == 2


@pytest.mark.parametrize("name", ["https://x.com/new*", "https://x.com/n*"])
def test_an_erasure_in_one_collection_takes_what_the_set_has_found_under_its_prefix(user, renamed, name):
    folder, one, _ = renamed
    user.run("withdraw", folder, "https://x.com/new*")
    erase(one, name)
    assert not files_with(rb'text": ?"earlier|first"|x,\)/n|x.com/new', one.collection) and one.texts() == ["hers"]


def test_a_repost_that_was_restored_stays_so_when_the_order_is_given_again_or_becomes_an_erasure(user, reposted):
    posts_by(user, ("six", 6, "bo", 2015), ("seven", 7, "bo", 2020))
    user.run("withdraw", user.collection, "x timeline id:6", expect=3)
    user.run("restore", user.collection, "x post 1")
    user.run("withdraw", user.collection, "x timeline id:6")
    assert is_shown(user)
    erase(user, "x timeline id:6")
    assert is_shown(user)


def test_no_words_remain_of_a_post_that_is_erased_with_its_account(user):
    posts_by(user, (LONG, 6, "bo", 2015))
    erase(user, "x post 2015", "@bo")
    assert kept_digests(user) == {digest("x @bo")}
