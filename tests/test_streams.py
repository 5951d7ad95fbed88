"""Streams, and the account of what they missed."""

import asyncio
import json
import signal
import threading
import time
from functools import partial

import pytest
from aiohttp import web
from harness import hits, until
from library import unpacked
from socialcrawl_extractors.x.sandbox import post_id

from socialcrawl.collection.opened import open_collection
from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin import Ref, StreamSeed, iso, seconds
from socialcrawl.sandbox import DAY
from socialcrawl.schema.tables import ENTRIES

V2 = "wss://jetstream.us-east.bsky.network/xrpc/network.bsky.jetstream.subscribeEvents"
CASES = {
    "x": ("x", "anna", "x stream klima", {}),
    "x sample": ("x", "anna", "x stream sample", {}),
    "jetstream 1": ("bluesky", "anna.dk", "bluesky stream klima", {}),
    "jetstream 2": ("bluesky", "anna.dk", "bluesky search klima", {"bluesky__jetstream": V2}),
    "mastodon": ("mastodon", "anna@a.example", "mastodon stream #klima", {"mastodon__server": "a.example"}),
}


def listen(user, seeds, length, prepare=None, **settings):
    arguments = user.arguments(seeds, "--for", length, command="stream", **{"discover__hops": 0} | settings)
    run = user.start(*arguments, prepare=prepare)
    until(lambda: user.sandbox.wire.listeners or run.status is not None)
    return run


def say(user, author, text, **details):
    message = user.sandbox.world.post(author, f"{text} klima", ago=0, tags=["klima"], **details)
    user.sandbox.wire.publish("create", message)
    return message


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("fault", ["drop", "stall"])
@pytest.mark.slow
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
    listed = user.run("gaps", user.collection, expect=None).out
    user.run("rebuild", user.collection)
    assert user.run("gaps", user.collection, expect=None).out == listed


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


@pytest.mark.slow
def test_segments_reach_the_warc_within_five_seconds_and_the_next_stream_goes_on_by_cursor(user, world, sandbox):
    anna = world.person("bluesky", "anna.dk")
    run = listen(user, "@anna.dk", "1h")
    say(user, anna, "first")
    until(lambda: user.texts() == ["first"], timeout=5)
    assert "is running" in user.run("status", user.folder).out
    run.kill(signal.SIGINT)
    assert run.wait(5).status == 0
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


def without_overlap():
    """As if the breaks were minutes apart."""
    from socialcrawl.harvest.streams import checkpoint

    checkpoint._OVERLAP = 0


@pytest.mark.slow
@pytest.mark.parametrize("seed", ["x search klima", "x timeline anna", "mastodon hashtag klima@a.example"])
def test_a_rebuild_gives_the_marks_and_gaps_of_fills_that_overlap(user, world, sandbox, seed):
    platform, asked, broken_twice = seed.split()[0], [], threading.Event()
    anna = world.person(platform, "anna" if platform == "x" else "anna@a.example")
    sandbox.parts[platform].page_size = 5

    async def holding_fills(request, answer):
        if request.path.endswith(("/recent", "/tweets")) or "/timelines/" in request.path:
            asked.append(request.path)
            while not broken_twice.is_set():
                await asyncio.sleep(0.01)
        return await answer()

    def break_off():
        journal = next(user.collection.glob("records/journal/*"))
        before = journal.read_text().count('"connected"')
        sandbox.wire.publish("drop")
        until(lambda: journal.read_text().count('"connected"') > before)

    def state():
        with open_collection(user.collection) as opened:
            marks = {e.target.key: e.marks.ranges for e in opened.store.scan(ENTRIES) if e.marks and e.marks.ranges}
        return marks, user.run("gaps", user.collection, "--all", "--json", expect=None).out

    sandbox.intercept = holding_fills
    settings = {"limits__posts_per_seed": 6, "politeness__max_wait": 0.1, "mastodon__server": "a.example"}
    run = listen(user, seed, "1h", without_overlap, **settings)
    until(lambda: '"connected"' in next(user.collection.glob("records/journal/*")).read_text())
    break_off()
    until(lambda: asked)
    for number in range(30):
        world.post(anna, f"p{number} klima", ago=0, tags=["klima"])
    break_off()
    broken_twice.set()
    run.kill(signal.SIGINT)
    run.wait()
    before = state()
    user.run("rebuild", user.collection)
    assert state() == before and '"limit"' in before[1]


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


@pytest.mark.slow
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


def facet(**feature):
    return {"facets": [{"features": [feature]}]}


def jetstream(*queries):
    seeds = [StreamSeed(Ref("bluesky", "search", query)) for query in queries]
    return Plugins({}).platforms["bluesky"].streams(seeds)[0]


def commit(record):
    made = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": "3k", "record": record}
    return json.dumps({"did": "did:plc:a", "time_us": 1, "commit": made}).encode()


@pytest.mark.parametrize(
    ("query", "kept", "dropped"),
    [
        ("valg -sport", {"text": "Valg!"}, {"text": "valg og sport"}),
        ('valg -"i dag"', {"text": "dag i valg"}, {"text": "valg i\ndag"}),
        ('"ja OR nej"', {"text": "ja or nej"}, {"text": "ja"}),
        ("#valg", {"tags": ["Valg"]}, {"text": "valg"}),
        ("valg", {"embed": {"media": {"images": [{"alt": "et valg"}]}}}, {"text": "valget"}),
        ("valg", {"text": "valg", "facets": 3, "langs": "da"}, {"text": 3}),
        ("cafe", {"text": "Café"}, {"text": "cafeteria"}),
        ("選挙", {"text": "今日は選挙です"}, {"text": "今日"}),
        ("domain:dr.dk", facet(uri="https://www.dr.dk/a"), facet(uri="https://andr.dk/dr.dk")),
        ("https://dr.dk/a", {"embed": {"external": {"uri": "https://dr.dk/a/"}}}, facet(uri="https://dr.dk/ab")),
        ("mentions:did:plc:b", facet(did="did:plc:b"), facet(did="did:plc:c")),
        ("did:plc:a lang:da", {"langs": ["da-DK"]}, {"langs": ["sv"]}),
        ("* until:2020-01-02", {"createdAt": "2020-01-01T12:00:00Z"}, {"createdAt": "2020-01-02T00:00:00Z"}),
    ],
)
def test_jetstream_is_sifted_as_the_search_would(query, kept, dropped):
    stream = jetstream(query)
    assert [stream.sift(commit(record)).seed for record in (kept, dropped)] == [0, None]


@pytest.mark.parametrize("query", ["from:me", "(a | b) c", "valg*", "has:image", "-from:a.dk", '"a', "since:x", "a OR"])
def test_a_query_that_a_record_cannot_answer_is_refused(query):
    assert list(jetstream("valg", query).refusals()) == [1]


def test_handles_in_queries_are_resolved_and_a_refusal_costs_one_seed(user, world, sandbox):
    anna, bo = world.person("bluesky", "anna.dk"), world.person("bluesky", "bo.dk")
    queries = ("from:anna.dk klima", "mentions:anna.dk", "from:nobody.dk", "has:image")
    run = listen(user, "\n".join(f"bluesky search {query}" for query in queries), "0.5s")
    say(user, anna, "hers")
    say(user, bo, "his")
    say(user, bo, "to", mentions=[anna])
    assert run.wait().status == 3 and user.texts() == ["hers", "to"]
    assert {gap["seed"] for gap in user.gaps()} == {f"bluesky search {query}" for query in queries[2:]}


@pytest.mark.parametrize("settings", [{}, {"bluesky__jetstream": V2}])
def test_a_seeds_reposts_and_its_closing_are_kept(user, world, sandbox, settings):
    anna, bo, cai, dan = (world.person("bluesky", f"{name}.dk") for name in ("anna", "bo", "cai", "dan"))
    run = listen(user, "@anna.dk\n@cai.dk\n@dan.dk", "0.6s", **settings)
    say(user, anna, "", repost_of=world.post(bo, "original"))
    sandbox.wire.publish("delete", say(user, anna, "", repost_of=world.post(bo, "regretted")))
    say(user, cai, "gone")
    for person, state in ((cai, "deleted"), (dan, "deactivated"), (anna, "deactivated"), (anna, "active")):
        sandbox.wire.change_account(person, state)
    assert run.wait().status == 3 and hits(sandbox, "ids=did")
    assert {gap["seed"][17:]: gap["detail"].split()[-1] for gap in user.gaps()} == {
        "cai.dk": "deleted",
        "dan.dk": "deactivated",
    }
    assert "original" in [row["text"] for row in user.posts()] and not any(
        "gone" in row["text"] for row in user.posts()
    )
    (streamed,) = (row["id"] for row in user.posts() if "feed.repost" in row["id"])
    user.crawl(None, expect=None)
    assert [(row["id"], row["text"]) for row in user.posts() if "feed.repost" in row["id"]] == [(streamed, "original")]


def test_a_rule_that_x_refuses_costs_only_its_seed(user, world, sandbox):
    anna = world.person("x", "anna")
    run = listen(user, "x search list:123\nx stream klima\nx stream -sport", "0.4s")
    say(user, anna, "kept")
    assert run.wait().status == 3 and user.texts() == ["kept"] and "invalid operator 'list'" in run.out
    assert sorted(gap["seed"] for gap in user.gaps()) == ["x search list:123", "x stream -sport"]
    assert "also where it fills a stream" in user.run("status", user.collection).out


@pytest.mark.parametrize("seed", ["x stream klima", "x stream sample"])
def test_a_burst_beyond_the_budget_is_archived_and_counted(user, world, sandbox, seed):
    anna = world.person("x", "anna")
    run = listen(user, seed, "1h", budget__total_usd=1, warc__views=False)
    for number in range(600):
        say(user, anna, f"p{number}")
    assert run.wait().status == 3 and user.summary()["spent_usd"] >= sandbox.x.billed - 1e-9 > 1
    assert seed.endswith("sample") or len(user.posts()) == round((sandbox.x.billed - 0.01) / 0.005)


def test_a_stream_that_stops_early_is_missed_until_the_others_end(user):
    assert listen(user, "x stream klima\nbluesky stream klima", "2.5s", budget__usd=0.1).wait().status == 3
    (gap,) = (gap for gap in user.gaps() if gap["kind"] == "stream")
    assert gap["cause"] == "budget" and seconds(gap["end"]) - seconds(gap["start"]) >= 2


def test_what_a_broken_connection_may_have_cost_is_booked_as_unanswered(user, sandbox):
    run = listen(user, "x stream klima", "0.5s")
    sandbox.wire.publish("drop")
    assert "for calls cut off or unanswered" in run.wait().out


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["cut", "stop", "kill"])
def test_a_burst_that_never_arrived_is_not_called_at_most(user, world, sandbox, ending):
    anna = world.person("x", "anna")
    run = listen(user, "x stream klima", "1h", budget__usd=0.5, streams__stall_seconds=3 if ending == "cut" else 30)
    sandbox.wire.publish("mute", platform="x")
    for number in range(300):
        say(user, anna, f"p{number}")
    until(lambda: sandbox.x.billed > 1.5)
    assert "at most" not in user.run("status", user.collection).out.split("Posts by")[0]
    until(lambda: ending != "cut" or "disconnected" in run.err)
    run.kill(signal.SIGKILL if ending == "kill" else signal.SIGINT)
    if ending == "stop":
        until(lambda: not sandbox.x.rules)
        run.kill(signal.SIGINT)
    run.wait()
    if ending == "kill":
        user.run("rebuild", user.collection)
        run = user.crawl(None, expect=None)
    assert "Spent about" in run.out and "The bill may be higher" in run.out
    assert "spent at most" not in (user.harvest / "report.html").read_text().lower()
    later = user.crawl(None, expect=None).out
    assert "Spent at most" in later and "; about $" in later


def test_a_stream_that_was_read_to_its_end_has_a_bound(user, world, sandbox):
    run = listen(user, "x stream klima", "1h")
    say(user, world.person("x", "anna"), "only")
    until(lambda: sandbox.x.billed)
    run.kill(signal.SIGINT)
    assert "Spent at most $0.02; $0.02 in all" in run.wait().out and sandbox.x.billed <= 0.02


@pytest.mark.parametrize("seed", ["x stream sample", "x stream klima"])
def test_a_stream_that_cannot_be_silenced_has_no_bound(user, sandbox, seed):
    sandbox.x.rules = [{"id": "1", "value": "fodbold", "tag": "another project"}]
    assert "Spent about" in listen(user, seed, "1s").wait().out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_stream_in_order(user, world, sandbox, number):
    anna, slow = world.person("bluesky", "anna.dk"), world.page("https://slow.example/page", "<p>")

    async def never(request, answer):
        if request.path == "/page":
            await asyncio.sleep(60)
        return await answer()

    sandbox.intercept = never
    run = listen(user, "bluesky search klima", "1h")
    say(user, anna, "last", links=[slow])
    time.sleep(0.2)
    run.kill(number)
    until(lambda: user.texts() == ["last"])
    run.kill(number)
    assert run.wait(8).status == 3 and [(gap["subject"][-25:], gap["cause"]) for gap in user.gaps()] == [
        (slow, "ended")
    ]
    assert user.warcs("views") and (user.harvest / "report.html").exists()
    sandbox.intercept = None
    user.crawl(None)
    assert slow in user.captured() and hits(sandbox, "searchPosts")


def test_a_crawl_after_a_kill_asks_for_every_seed_and_reports_the_rest(user, world, sandbox):
    anna, bo = world.person("x", "anna"), world.person("bluesky", "bo.dk")
    run = listen(user, "x search klima\nx stream sample\n@bo.dk", "1h")
    until(
        lambda: (
            "".join(path.read_text() for path in user.collection.glob("records/journal/*")).count('"connected"') == 3
        )
    )
    run.kill()
    run.wait()
    world.post(anna, "searched klima")
    world.post(bo, "listed")
    user.crawl(None, expect=3)
    assert user.texts() == ["listed", "searched"]
    assert [(gap["subject"], gap["final"]) for gap in user.gaps()] == [("x stream sample", True)]


def test_a_long_stream_publishes_and_lets_others_work(user, world, sandbox):
    anna, bo = world.person("bluesky", "anna.dk"), world.person("bluesky", "bo.dk")
    run = listen(user, "@anna.dk\n@bo.dk", "1h", streams__publish_seconds=0.3)
    say(user, anna, "first")
    say(user, bo, "private")
    until(lambda: user.warcs("views") and "2 posts" in (user.harvest / "report.html").read_text())
    (target := user.folder / "target").mkdir()
    user.run("merge", user.collection, target)
    user.run("gaps", user.collection, expect=3)
    user.run("check", user.collection, *user.offline)
    user.run("withdraw", user.collection, "@bo.dk", "--reason", "asked")
    assert b"first" in unpacked(target) and b"private" not in unpacked(target)
    time.sleep(0.3)
    say(user, anna, "second")
    say(user, bo, "unwanted")
    time.sleep(0.2)
    run.kill(signal.SIGTERM)
    assert run.wait().status == 0 and user.texts() == ["first", "second"]
    assert b"unwanted" not in user.everything_written()
    user.run("merge", user.collection, target)
    user.run("rebuild", user.collection)
    user.run("verify", user.collection)


def with_large_warcs():
    from socialcrawl.warc.verify import Verifier

    check = Verifier.check_files
    Verifier.check_files = lambda *arguments: time.sleep(5) or check(*arguments)


@pytest.mark.slow
def test_a_stream_does_not_change_the_indexes_under_verify(user, world):
    anna = world.person("bluesky", "anna.dk")
    listen(user, "@anna.dk", "1h", streams__publish_seconds=0.3)
    say(user, anna, "first")
    until(lambda: user.warcs("views"))
    verify = user.start("verify", user.collection, prepare=with_large_warcs)
    say(user, anna, "second")
    assert verify.wait().status == 0, verify.out


@pytest.mark.parametrize("command", ["crawl", "patch", "run-due"])
def test_a_stream_makes_way_and_goes_on(user, world, sandbox, command):
    anna, page = world.person("bluesky", "anna.dk"), world.page("https://avis.example/", "<p>")
    world.post(anna, "old")
    run = listen(user, "@anna.dk", "1h", schedule__every="1d")
    words = {"crawl": ("-o", user.collection), "patch": (user.collection, page), "run-due": (user.collection,)}
    other = user.start(command, *words[command], *user.offline)
    until(lambda: "Ending" in run.err and (time.sleep(0.3) or True))
    say(user, anna, "meanwhile")
    assert other.wait().status == 0, other.err
    until(lambda: len(hits(sandbox, "subscribe")) == 2)
    say(user, anna, "after")
    time.sleep(0.3)
    run.kill(signal.SIGINT)
    assert run.wait().status == 0 and user.texts() == ["after", "meanwhile", *["old"] * (command != "patch")]
    assert (page in user.captured()) == (command == "patch")


@pytest.mark.slow
def test_a_stream_on_a_shared_store_makes_way_in_its_folder(user, world, sandbox, mongo_url):
    anna, store = world.person("bluesky", "anna.dk"), ("--store", mongo_url)
    world.post(anna, "old")
    run = user.start(*user.arguments("@anna.dk", *store, command="stream", discover__hops=0))
    until(lambda: sandbox.wire.listeners)
    assert "is running" in user.run("status", user.collection, *store).out
    user.crawl(None, *store)
    until(lambda: len(hits(sandbox, "subscribe")) == 2 or run.status is not None)
    say(user, anna, "after")
    until(lambda: user.texts(*store) == ["after", "old"] or run.status is not None)
    assert run.status is None


@pytest.mark.slow
def test_no_command_ends_a_stream_by_joining_its_harvest(user, world, sandbox, mongo_url):
    anna, store = world.person("x", "anna"), ("--store", mongo_url)
    run = user.start(*user.arguments("x stream klima", *store, command="stream", discover__hops=0))
    until(lambda: sandbox.wire.listeners)
    assert "is paid for" in user.crawl(None, *store, expect=1).err
    (target := user.folder / "target").mkdir()
    elsewhere = user.folder / "elsewhere" / user.collection.name
    for command in ("crawl", "stream"):
        words = [
            elsewhere if word in (user.collection, str(user.collection)) else word
            for word in user.arguments("@anna", *store, command=command)
        ]
        assert "a stream is running" in user.run(*words, expect=1).err
    say(user, anna, "kept")
    until(lambda: user.texts(*store) == ["kept"])
    assert "is busy" not in user.run("merge", user.collection, target, expect=None).err
    run.kill()
    run.wait()
    user.crawl(None, *store, expect=None)
    assert user.summary()["harvest"]["finished"]


def test_a_paid_stream_says_why_it_does_not_make_way(user):
    listen(user, "x stream klima", "1h", schedule__every="1d", budget__total_usd=9)
    assert "is paid for" in user.crawl(None, expect=1).err
    due = user.run("run-due", user.collection, *user.offline, expect=None)
    assert due.status and "does not make way" in due.out


@pytest.mark.parametrize("window", [("--until", "2020-01-01"), ("--since", "2099-01-01")])
def test_a_crawls_dates_do_not_cost_a_stream_its_posts(user, world, sandbox, window):
    anna = world.person("bluesky", "anna.dk")

    async def killing(request, answer):
        crawl.kill()
        return await answer()

    sandbox.intercept = killing
    crawl = user.start(*user.arguments("@anna.dk", *window))
    crawl.wait()
    sandbox.intercept = None
    run = listen(user, None, "0.4s")
    say(user, anna, "live")
    run.wait()
    assert user.texts() == ["live"]
    user.run("rebuild", user.collection)
    assert user.texts() == ["live"]


def test_recorded_stream_messages_are_read(corpus):
    platforms = Plugins({}).platforms
    lines = (corpus / "api/bluesky/jetstream_expected_v1.jsonl").read_bytes().splitlines()
    posts = [post for line in lines for post in platforms["bluesky"].read_message("", line).posts]
    made = [json.loads(line).get("commit", {}) for line in lines]
    reposts = sum(commit.get("record", {}).get("$type") == "app.bsky.feed.repost" for commit in made)
    assert (len(posts), sum(bool(post.repost_of) for post in posts)) == (17 + reposts, reposts)
    notice, deletion = ((corpus / f"api/x/v1.1/hbc_{name}.json").read_bytes() for name in ("limit", "status-deletion"))
    assert platforms["x"].read_message("", notice).withheld and platforms["x"].read_message("", deletion).deleted


def experiment(user, world, sandbox, streamed, notices, withheld, deleted, searchable):
    anna = world.person("x", "anna")
    posts = [world.post(anna, "klima", ago=4000 - number / 20) for number in range(streamed)]
    world.count = lambda *_, **__: streamed  # or the sandbox counts all her posts for each one that it sends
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


def with_short_times():
    from socialcrawl_extractors.mastodon import streams as mastodon
    from socialcrawl_extractors.x import streams as x

    from socialcrawl.harvest.streams import checkpoint

    checkpoint._OVERLAP = 0.1
    for stream in (each for module in (mastodon, x) for each in vars(module).values() if hasattr(each, "silence")):
        stream.heartbeat = 0.5


@pytest.mark.slow
@pytest.mark.parametrize("case", ["x", "mastodon"])
def test_a_stream_that_has_stalled_unnoticed_when_it_ends_is_not_taken_for_heard(user, world, sandbox, case):
    platform, handle, seed, settings = CASES[case]
    anna = world.person(platform, handle)
    run = listen(user, seed, "4s", with_short_times, streams__stall_seconds=5, **settings)
    say(user, anna, "before")
    sandbox.wire.publish("stall")
    time.sleep(1.2)
    say(user, anna, "meanwhile")
    assert run.wait().status == 3 and [gap["cause"] for gap in user.gaps()] == ["disconnected"]
    assert user.texts() == ["before", "meanwhile"]


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["x", "bluesky"])
@pytest.mark.parametrize("is_crawled", [False, True], ids=["alone", "after a crawl of earlier days"])
def test_a_break_at_the_end_is_its_seeds_gap_until_that_time_is_had(user, world, sandbox, platform, is_crawled):
    anna = world.person(platform, CASES["x" if platform == "x" else "jetstream 1"][1])
    world.post(anna, "old", ago=4 * DAY)

    async def unavailable(request, answer):
        return web.Response(status=503)

    run = listen(user, f"@{anna.handle}", "1.5s", politeness__max_wait=0.2)
    sandbox.intercept = unavailable
    sandbox.wire.publish("drop")
    say(user, anna, "lost")
    assert run.wait().status == 3 and user.summary()["seeds"][0]["outcome"] != "harvested"
    sandbox.intercept = None
    if is_crawled:
        user.crawl(None, "--until", iso(time.time() - 2 * DAY), expect=None)
    assert anna.handle in user.run("gaps", user.collection, f"@{anna.handle}", expect=3).out
    user.run("patch", user.collection, *user.offline, expect=None)
    assert "lost" in user.texts()


def hours_later(hours):
    real = time.time
    time.time = lambda: real() + hours * 3600


@pytest.mark.slow
def test_a_replay_that_has_not_caught_up_leaves_the_cursor_as_old_as_it_is(user, world, sandbox):
    anna, wire = world.person("bluesky", "anna.dk"), sandbox.wire
    run = listen(user, "bluesky stream klima", "1s")
    say(user, anna, "first")
    run.wait()
    world.post(anna, "meanwhile klima", ago=-2 * 3600)  # the stream never gets as far as this
    listen(user, None, "1s", partial(hours_later, 24)).wait()
    wire.oldest = len(wire.events)
    listen(user, None, "1s", partial(hours_later, 48)).wait()
    assert user.texts() == ["first", "meanwhile"]


@pytest.mark.slow
def test_a_stream_does_not_call_a_budget_reached_that_is_not(user):
    out = listen(user, "x stream klima", "1s", budget__usd=0.1).wait().out
    assert "budget.usd = 0.1" in out and "= 0.1 was reached" not in out, out
