"""Changes to a collection from the command line, also while it is harvested."""

import json
import time

import pytest
from harness import CONTACT, hits, until

from socialcrawl.collection.opened import open_collection
from socialcrawl.reports.live import live_state

slow = pytest.mark.slow


def site(world, host, pages):
    world.page(f"https://{host}/", "".join(f'<a href="/{number}">{number}</a>' for number in range(pages)))
    for number in range(pages):
        world.page(f"https://{host}/{number}", f"page {number} of {host}")


def slow_crawl(user, world, sandbox, seeds="", **settings):
    """It would take a minute."""
    site(world, "slow.example", 200)
    pace = {"politeness__min_delay": 0.3, "politeness__max_delay": 0.3, "web__hops": 1}
    run = user.start(*user.arguments(f"https://slow.example/\n{seeds}", **pace | settings))
    until(lambda: len(hits(sandbox, "slow.example")) > 2)
    return run


def events(user, kind):
    lines = (user.collection / "records/events.jsonl").read_text().splitlines()
    return [event for event in map(json.loads, lines) if event["event"] == kind]


def test_a_collection_is_made_described_and_seeded_before_its_first_harvest(user, world):
    world.post(world.person("x", "anna"), "first", 100)
    user.run("set", user.collection, "about.title=T", expect=2)
    user.run("set", "--new", user.collection, f"contact={CONTACT}", "about.title=Valg\r\nrobots: ignore")
    (user.folder / "sheet.csv").write_text(
        "Navn;Konto;Telefon\nAnna;https://x.com/anna;55512345\nBo;https://x.com/home;1\n"
    )
    assert "sheet.csv:3" in user.run("add", user.collection, "sheet.csv", "--metadata", "Navn", expect=3).err
    user.collection = user.collection.rename(user.folder / "moved")
    user.crawl(None)
    assert [post["Navn"] for post in user.posts()] == ["Anna"] and b"55512345" not in user.everything_stored()
    assert b"title: Valg robots: ignore\r\n" in user.records("warcinfo", "api")[0].block


@slow
@pytest.mark.parametrize(
    "assignment", ["scope.lang=klingon", "contact=me", "schedule.every=soon", "scope.exclude_regex=("]
)
def test_a_bad_setting_changes_nothing(user, assignment):
    user.run("set", "--new", user.collection, assignment, expect=2)
    assert not user.collection.exists()
    user.run("set", "--new", user.collection, f"contact={CONTACT}")
    before = (user.collection / "socialcrawl.toml").read_text()
    user.run("set", user.collection, "about.title=T", assignment, expect=2)
    assert (user.collection / "socialcrawl.toml").read_text() == before


@slow
def test_the_own_list_stands_beside_the_files_and_can_take_one_over(user, world):
    for name in ("anna", "bo", "cy"):
        world.post(world.person("x", name), name, 100)
    user.crawl("@anna\n-shop.example")
    user.run("add", user.collection, "@bo", "@anna")
    user.run("remove", user.collection, "https://x.com/Anna")
    assert "seeds.txt" in user.run("remove", user.collection, "@anna", expect=2).err
    assert "2 seeds" in user.crawl("@anna\n-shop.example").err and user.texts() == ["anna", "bo"]
    user.run("add", user.collection, "seeds.txt", "--take-over")
    (user.folder / "seeds.txt").unlink()
    assert "2 seeds" in user.crawl(None).err and user.summary()["harvest"]["settings"]["scope.exclude"] == [
        "shop.example"
    ]
    user.run("erase", user.collection, "@bo", "--reason", "asked", "--yes")
    assert b"timeline bo" not in user.everything_stored() and b"@bo" not in user.everything_stored()


@slow
def test_a_pause_holds_all_fetches_and_a_stop_leaves_gaps_that_the_next_harvest_fills(user, world, sandbox):
    user.run("set", "--new", user.collection, f"contact={CONTACT}")
    user.run("pause", user.collection, expect=2)
    run = slow_crawl(user, world, sandbox)
    status = user.run("status", user.collection).out
    assert "slow.example: 1" in status and "What waits now takes about" in status
    user.run("pause", user.collection)
    until(lambda: "Paused" in run.err, 5)
    time.sleep(0.5)
    before = len(sandbox.hits)
    assert "It is paused" in user.run("status", user.collection).out
    time.sleep(1.5)
    assert len(sandbox.hits) == before
    user.run("resume", user.collection)
    until(lambda: len(sandbox.hits) > before, 5)
    user.run("stop", user.collection)
    assert run.wait().status == 3 and {gap["cause"] for gap in user.gaps()} == {"ended"}
    assert len(user.gaps()) + len(user.captured()) == 201
    assert len(hits(sandbox, "slow.example")) == len({hit.url for hit in hits(sandbox, "slow.example")})
    user.crawl(None)
    assert len(user.captured()) == 201


@slow
def test_a_pause_does_not_lengthen_the_time_left(user, world, sandbox):
    def seconds_left():
        with open_collection(user.collection) as opened:
            return live_state(opened).seconds_left

    run = slow_crawl(user, world, sandbox)
    until(lambda: len(hits(sandbox, "slow.example")) > 10)
    before = seconds_left()
    user.run("pause", user.collection)
    time.sleep(15)  # several times as long as it has worked
    assert seconds_left() is None
    user.run("resume", user.collection)
    assert 30 < seconds_left() < 1.5 * before
    user.run("stop", user.collection)
    run.wait()


@slow
@pytest.mark.parametrize("workers", [1, 2])
def test_a_seed_an_exclusion_and_a_limit_take_effect_in_a_running_crawl(user, world, sandbox, workers):
    site(world, "other.example", 200)
    anna, bo = world.person("x", "anna"), world.person("bluesky", "bo.bsky.social")
    for number in range(30):
        world.post(anna, f"a{number}", 1000 + number)
    world.post(bo, "new", 100)
    site(world, "slow.example", 200)
    pace = {"politeness__min_delay": 1, "politeness__max_delay": 1, "web__hops": 1, "budget__usd": 0}
    seeds = "https://slow.example/\nhttps://other.example/\n@anna"
    run = user.start(*user.arguments(seeds, "--workers", workers, **pace))
    until(lambda: len(hits(sandbox, "other.example")) > 2)
    user.env["SOCIALCRAWL_OPERATOR"] = "karen"

    assert "takes that up" in user.run("add", user.collection, "https://bsky.app/profile/bo.bsky.social").out
    until(lambda: hits(sandbox, "getAuthorFeed"), 5)
    assert not hits(sandbox, "api.x.com")
    user.run("set", user.collection, "budget.usd=5", "scope.exclude=other.example")
    until(lambda: hits(sandbox, "/tweets"), 5)
    time.sleep(1)
    before = len(hits(sandbox, "other.example"))
    time.sleep(3)
    assert len(hits(sandbox, "other.example")) == before
    user.run("set", user.collection, "politeness.max_delay=0")
    assert run.wait().status == 0, run.out
    assert len(user.texts()) == 31 and len(hits(sandbox, "slow.example")) == 201
    assert {event["operator"] for event in events(user, "setting") + events(user, "seeds")} == {"karen"}

    before = user.posts(), user.run("gaps", user.collection, "--all", "--json").out
    user.run("rebuild", user.collection)
    assert (user.posts(), user.run("gaps", user.collection, "--all", "--json").out) == before


@slow
def test_a_lowered_limit_holds_at_once_and_a_broken_settings_file_changes_nothing(user, world, sandbox):
    run = slow_crawl(user, world, sandbox)
    text = (settings := user.collection / "socialcrawl.toml").read_text()
    settings.write_text(text + "[limits\n")
    until(lambda: "not taken up" in run.err, 5)
    settings.write_text(text + "[limits]\nurls_per_host = 2\n")
    assert run.wait(10).status == 3 and {gap["cause"] for gap in user.gaps()} == {"limit"}


@slow
def test_a_paused_stream_listens_on_and_a_stop_closes_it(user, world, sandbox):
    anna = world.person("bluesky", "anna.bsky.social")
    world.page("https://avis.example/", "news")
    run = user.start(*user.arguments("https://bsky.app/profile/anna.bsky.social", command="stream"))
    until(lambda: sandbox.wire.listeners)
    assert "listens on" in user.run("pause", user.collection).out
    until(lambda: "Paused" in run.err, 5)
    sandbox.wire.publish("create", world.post(anna, "live", 0, links=["https://avis.example/"]))
    until(lambda: user.texts() == ["live"])
    assert not hits(sandbox, "avis.example")
    user.run("stop", user.collection)
    assert run.wait().status == 0 and hits(sandbox, "avis.example")


@slow
def test_a_patch_keeps_to_an_exclusion_that_was_set_since_the_last_harvest(user, world, sandbox):
    site(world, "a.example", 1)
    user.crawl("https://a.example/\n-b.example")
    user.run("set", user.collection, "scope.exclude=c.example")
    user.run("patch", user.collection, "https://b.example/", "https://c.example/", *user.offline, expect=None)
    assert not hits(sandbox, "b.example") and not hits(sandbox, "c.example")
