"""Streams, and the account of what they missed."""

import json
import signal
import time

import pytest
from harness import hits, until
from socialcrawl_extractors.x.sandbox import post_id

from socialcrawl.config.plugins import Plugins

V2 = "wss://jetstream.us-east.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents"
CASES = {
    "x": ("x", "anna", "x stream klima", {}),
    "x sample": ("x", "anna", "x stream sample", {}),
    "jetstream 1": ("bluesky", "anna.dk", "bluesky stream klima", {}),
    "jetstream 2": ("bluesky", "anna.dk", "bluesky search klima", {"bluesky__jetstream": V2}),
    "mastodon": ("mastodon", "anna@a.example", "mastodon stream #klima", {"mastodon__server": "a.example"}),
}


def listen(user, seeds, length, **settings):
    run = user.start(*user.arguments(seeds, "--for", length, command="stream", **{"discover__hops": 0} | settings))
    until(lambda: user.sandbox.wire.listeners or run.status is not None)
    return run


def say(user, author, text, **details):
    message = user.sandbox.world.post(author, f"{text} klima", ago=0, tags=["klima"], **details)
    user.sandbox.wire.publish("create", message)
    return message


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("fault", ["drop", "stall"])
def test_a_stream_survives_a_break_and_says_what_it_missed(user, world, sandbox, case, fault):
    platform, handle, seed, settings = CASES[case]
    anna, link = world.person(platform, handle), world.page("https://avis.example/", "<p>")
    run = listen(user, seed, "1.8s", streams__stall_seconds=0.5, politeness__max_wait=0.2, **settings)
    say(user, anna, "before", links=[link])
    sandbox.wire.publish(fault)
    say(user, anna, "meanwhile")
    until(lambda: len(hits(sandbox, "subscribe") + hits(sandbox, "/stream?") + hits(sandbox, "/streaming/")) > 1)
    time.sleep(0.1)
    say(user, anna, "after")
    run.wait()
    assert user.texts() == ["after", "before", *["meanwhile"] * (case != "x sample")] and link in user.captured()
    assert [gap["cause"] for gap in user.gaps()] == ["disconnected"] * (platform != "bluesky")
    assert run.status == (0 if platform == "bluesky" else 3) and b"sandbox-" not in user.everything_written()
    user.run("verify", user.collection)


@pytest.mark.parametrize("case", ["jetstream 1", "jetstream 2", "mastodon"])
def test_filtering_deletions_and_edits(user, world, sandbox, case):
    platform, handle, seed, settings = CASES[case]
    anna, wire = world.person(platform, handle), sandbox.wire
    run = listen(user, seed, "0.6s", **settings)
    bystander = world.post(anna, "klimaet bystander", ago=0)
    for kind in ("create", "delete"):
        wire.publish(kind, bystander)
    wire.publish("delete", say(user, anna, "regretted"))
    edited = say(user, anna, "draft")
    time.sleep(0.1)
    edited.text = "final klima"
    wire.publish("update", edited)
    run.wait()
    assert (user.texts(), user.texts("--include-deleted")) == (["final"], ["final", "regretted"])
    raw = b"".join(record.block for record in user.records("resource", "api"))
    assert b"draft" in raw and b"bystander" not in raw and raw.count(b"delete") == 1
    journal = next(user.collection.glob("records/journal/*")).read_text()
    assert '"event":"edit"' in journal and '"event":"deleted"' in journal


def test_segments_reach_the_warc_within_five_seconds_and_a_stop_is_resumable(user, world, sandbox):
    anna = world.person("bluesky", "anna.dk")
    run = listen(user, "@anna.dk", "1h")
    say(user, anna, "first")
    until(lambda: user.texts() == ["first"], timeout=5)
    assert "is running" in user.run("status", user.folder).out
    run.kill(signal.SIGINT)
    assert run.wait(5).status == 1
    say(user, anna, "away")
    listen(user, None, "0.3s").wait()
    assert user.texts() == ["away", "first"] and not hits(sandbox, "getAuthorFeed")


def test_a_cursor_that_is_too_old_is_a_gap_filled_by_search(user, world, sandbox):
    anna = world.person("bluesky", "anna.dk")
    run = listen(user, "bluesky stream klima", "0.3s", bluesky__jetstream=V2)
    say(user, anna, "first")
    run.wait()
    say(user, anna, "away")
    sandbox.wire.oldest = 2
    assert listen(user, None, "0.6s", politeness__max_wait=0.1).wait().status == 3
    assert user.texts() == ["away", "first"] and [gap["cause"] for gap in user.gaps()] == ["disconnected"]


def test_only_our_own_rules_are_touched(user, world, sandbox):
    theirs = {"id": "1", "value": "fodbold", "tag": "another project"}
    sandbox.x.rules = [theirs]
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    run = listen(user, "x search klima\n@bo", "0.5s")
    assert [rule["value"] for rule in sandbox.x.rules] == ["fodbold", "klima", f"from:{bo.id}"]
    for person, text in ((anna, "fodbold"), (bo, "hej"), (anna, "klima")):
        sandbox.wire.publish("create", world.post(person, text, ago=0))
    run.wait()
    assert {row["text"]: row["seed"] for row in user.posts()} == {"hej": "x timeline bo", "klima": "x search klima"}
    assert sandbox.x.rules == [theirs] and user.summary()["spent_usd"] >= sandbox.x.billed


def test_the_budget_holds(user, world, sandbox):
    anna = world.person("x", "anna")
    run = listen(user, "x stream klima", "1h", budget__usd=2)
    while run.status is None:
        say(user, anna, "post")
        time.sleep(0.01)
    assert run.wait().status == 3 and 1 < sandbox.x.billed <= 2 and "budget.usd" in run.out


def test_limit_notices_count_up_within_a_connection_and_add_up_across_them(user, sandbox):
    run = listen(user, "x stream klima", "1.2s")
    for total in (3, 10, 7):
        sandbox.wire.publish("raw", platform="x", raw=json.dumps({"limit": {"track": total}}))
    sandbox.wire.publish("drop")
    until(lambda: len(hits(sandbox, "/stream?")) > 1 and sandbox.wire.listeners)
    sandbox.wire.publish("raw", platform="x", raw='{"limit": {"track": 5}}')
    assert "15 posts, by its limit notices" in run.wait().out


def test_recorded_stream_messages_are_read(corpus):
    platforms = Plugins({}).platforms
    lines = (corpus / "api/bluesky/jetstream_expected_v1.jsonl").read_bytes().splitlines()
    assert sum(len(platforms["bluesky"].read_message("", line).posts) for line in lines) == 17
    notice, deletion = ((corpus / f"api/x/v1.1/hbc_{name}.json").read_bytes() for name in ("limit", "status-deletion"))
    assert platforms["x"].read_message("", notice).withheld and platforms["x"].read_message("", deletion).deleted


def experiment(user, world, sandbox, streamed, notices, withheld, deleted, searchable):
    anna = world.person("x", "anna")
    posts = [world.post(anna, "klima", ago=4000 - number / 20) for number in range(streamed)]
    run = listen(user, "x stream klima", "1h", budget__usd=10_000, warc__views=False)
    for number, message in enumerate(posts):
        sandbox.wire.publish("create", message)
        if (sent := (number + 1) * notices // streamed) > number * notices // streamed:
            sandbox.wire.publish("raw", platform="x", raw=json.dumps({"limit": {"track": withheld * sent // notices}}))
    until(lambda: f"{withheld:,} posts" in user.run("status", user.collection).out, timeout=300)
    run.kill(signal.SIGTERM)
    run.wait()
    user.start(*user.arguments(None, "--for", "0.01s", command="stream")).wait()
    for number, message in enumerate(posts):
        message.deleted, message.searchable = number < deleted, deleted <= number < deleted + searchable
    user.run("audit", user.collection, "--all", *user.offline)
    (finding,) = json.loads((user.harvest / "audit.json").read_text())["findings"]
    return {name: value["value"] if isinstance(value, dict) else value for name, value in finding.items()}, posts


@pytest.mark.slow
def test_summers_2019_experiment(user, world, sandbox):
    found, _ = experiment(user, world, sandbox, 43_448, 838, 12_262, 1_286, 35_861)
    names = ("collected", "expected", "available", "deleted", "found_by_search", "unexplained")
    assert [found[name] for name in names] == [43_448, 55_710, 42_162, 1_286, 35_861, 6_301]


def test_an_audit_marks_deleted_posts_and_a_sample_gets_intervals(user, world, sandbox):
    found, posts = experiment(user, world, sandbox, 300, 6, 80, 30, 200)
    assert [found[name] for name in ("expected", "deleted", "overlap", "unexplained")] == [380, 30, 200, 70]
    assert {row["id"] for row in user.posts()} == {str(post_id(message)) for message in posts[30:]}

    billed = sandbox.x.billed
    assert "cost about $2.40" in user.run("audit", user.collection, "--sample", 100, "--dry-run").err
    assert sandbox.x.billed == billed
    out = user.run("audit", user.collection, "--sample", 100, "--set", "budget.usd=1", *user.offline).out
    assert "about " in out and "not repeated" in out and sandbox.x.billed - billed <= 0.5 + 1e-9


def test_intervals_cover_the_truth_about_95_times_in_100():
    import random

    from socialcrawl.maintenance.audit import estimate

    draw, population = random.Random(1), [True] * 150 + [False] * 2850
    intervals = [estimate(sum(draw.sample(population, 400)), 400, 3000) for _ in range(1000)]
    assert 930 <= sum(found.low <= 150 <= found.high for found in intervals) <= 980
