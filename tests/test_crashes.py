"""Kills, stops and a full disk. KILLS=200 repeats the figure in docs/reliability.md."""

import asyncio
import itertools
import os
import random
import resource
import signal
import time
from functools import partial

import pytest
from aiohttp import web
from harness import hits, snapshot, until
from socialcrawl_extractors.x.sandbox import post_id
from test_stores import big_country, outcome, undisturbed
from test_streams import listen, say

from socialcrawl.collection.opened import open_collection
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import ENTRIES, POSTS

KILLS = int(os.environ.get("KILLS", "20"))


def die_at(step, torn):
    """SIGKILL at the n-th write, sync, rename or commit. A write may get out in part."""
    steps = itertools.count()

    def fatal(function, is_write=False):
        def call(*arguments, **options):
            if next(steps) == step:
                if is_write and torn:
                    function(arguments[0], arguments[1][: len(arguments[1]) * torn // 4])
                os.killpg(0, signal.SIGKILL)
            return function(*arguments, **options)

        return call

    from socialcrawl.store.sqlite import SqliteStore

    os.write = fatal(os.write, is_write=True)
    os.fsync, os.rename, os.replace, os.unlink = map(fatal, (os.fsync, os.rename, os.replace, os.unlink))
    SqliteStore.transact = fatal(SqliteStore.transact)


def killed(user, arguments, draw, steps):
    run = user.start(*arguments, prepare=partial(die_at, draw.randrange(steps), draw.randrange(4)))
    return run.wait().status == -signal.SIGKILL


def assert_no_mark_is_ahead(user, world):
    if not (user.collection / "state/store.sqlite").exists():
        return
    with open_collection(user.collection) as held:
        for person in world.people:
            entry = held.store.get(ENTRIES, f"x timeline {person.id}")
            ranges = entry.marks.ranges if entry and entry.marks else ()
            covered = [
                id for id in map(post_id, world.posts("x", person)) if any(low <= id <= high for low, high in ranges)
            ]
            assert len(held.store.get_many(POSTS, [PostKey("x", str(id)) for id in covered])) == len(covered)


def kill_crawls(user, world, sandbox, seed):
    draw, seeds = random.Random(seed), big_country(world, pages=2)
    sandbox.x.page_size = 6
    expected = undisturbed(user, seeds, web__hops=3)
    arguments, kills = user.arguments(seeds, web__hops=3, warc__max_bytes=60_000, budget__usd=40), 0
    while kills < 2:
        kills += killed(user, arguments, draw, 1400 if not kills else 500)
        assert_no_mark_is_ahead(user, world)
    user.run(*arguments)
    assert outcome(user) == expected
    user.run("verify", user.collection)
    user.check_warcs()
    harvest = user.summary()["harvest"]
    assert sandbox.x.billed <= (harvest.get("spent", 0) + harvest.get("spent_before", 0)) / 1e6 + 1e-6
    paid = [hit.url for hit in hits(sandbox, "api.x.com") if "since_id" not in hit.url]
    assert len(paid) - len(set(paid)) <= 3 * kills  # one call in flight for each of its queues


def kill_streams(user, world, sandbox, seed):
    draw, anna, said, kills = random.Random(seed), world.person("bluesky", "anna.dk"), [], 0

    def talk():
        said.append(f"p{len(said):04}")
        say(user, anna, said[-1], links=[world.page(f"https://avis.example/{said[-1]}", said[-1])])

    first = listen(user, "bluesky stream klima", "0.2s")
    talk()
    first.wait()
    arguments = user.arguments(None, "--for", "0.3s", command="stream")
    while kills < 2:
        run = user.start(*arguments, prepare=partial(die_at, draw.randrange(90), draw.randrange(4)))
        while run.status is None:
            talk()
            time.sleep(0.04)
        kills += run.status == -signal.SIGKILL
    user.run(*arguments)
    assert user.texts() == said and user.captured() == {f"https://avis.example/{text}" for text in said}
    user.run("verify", user.collection)


def kill_merges(user, world, sandbox, seed):
    draw, kills = random.Random(seed), 0
    user.crawl(big_country(world, pages=1), warc__max_bytes=150_000)
    clean, target = user.folder / "clean", user.folder / "target"
    for folder in (clean, target):
        folder.mkdir()
        (folder / "index.cdx").write_text(" CDX N b a m s k r M S V g\n")
    before = snapshot(target)
    user.run("merge", user.collection, clean)
    while kills < 2:
        if killed(user, ["merge", user.collection, target], draw, 45):
            kills += 1
            named = {line.split()[-1] for line in (target / "index.cdx").read_text().splitlines()[1:]}
            assert all((target / name).read_bytes() == (clean / name).read_bytes() for name in named)
        else:
            user.run("merge", user.collection, target, "--undo")
    user.run("merge", user.collection, target)
    assert snapshot(target) == snapshot(clean)
    user.run("merge", user.collection, target, "--undo")
    assert snapshot(target) == before


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(KILLS // 2))
def test_sigkill_at_random_points_loses_nothing(user, world, sandbox, seed):
    (kill_crawls, kill_streams, kill_crawls, kill_merges, kill_crawls)[seed % 5](user, world, sandbox, seed)


def test_a_kill_at_page_three_of_six_keeps_whole_captures_and_cuts_a_torn_one(user, world, sandbox):
    async def hang_on_the_third(request, answer):
        await asyncio.sleep(60 * (len(hits(sandbox, "/tweets")) == 3))
        return await answer()

    anna = world.person("x", "anna")
    for number in range(30):
        world.post(anna, ago=100 + number)
    sandbox.x.page_size, sandbox.intercept = 5, hang_on_the_third
    run = user.start(*user.arguments("@anna"))
    until(lambda: len(hits(sandbox, "/tweets")) == 3)
    assert "is busy: `socialcrawl crawl`" in user.crawl(None, expect=1).err
    run.kill()
    run.wait()
    (path,) = user.collection.glob("archive/*-api-*.open")
    path.write_bytes(path.read_bytes() + path.read_bytes()[:300])
    assert_no_mark_is_ahead(user, world)
    assert "for calls cut off" in user.crawl(None).out
    assert len(user.posts()) == 30 and len(hits(sandbox, "/tweets")) == 7
    user.run("verify", user.collection)


def die_before_committing_a_timeline():
    from socialcrawl.catalog.api import ApiIntake

    take = ApiIntake.take
    ApiIntake.take = lambda self, capture: (
        os.killpg(0, 9) if capture.job.target.ref.kind == "timeline" else take(self, capture)
    )


def test_a_paid_reply_that_was_synced_but_not_committed_is_not_paid_for_again(user, world, sandbox):
    world.post(world.person("x", "anna"), "kept")
    user.start(*user.arguments("@anna"), prepare=die_before_committing_a_timeline).wait()
    user.crawl(None)
    assert user.texts() == ["kept"] and len(hits(sandbox, "/tweets")) == 1
    assert user.summary()["spent_usd"] == pytest.approx(sandbox.x.billed)


@pytest.mark.parametrize(("number", "workers"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_a_signal_stops_the_crawl_within_five_seconds(user, world, sandbox, number, workers):
    async def drip(request, answer):
        if request.path != "/" and "search" not in request.path:
            return await answer()
        response = web.StreamResponse()
        await response.prepare(request)
        while await asyncio.sleep(0.1, True):
            await response.write(b" ")
        return response

    world.page("http://site.example/", "<p>")
    sandbox.intercept = drip
    run = user.start(*user.arguments("site.example\nx search a", "--workers", workers))
    until(lambda: len(hits(sandbox, "")) == 2)
    run.kill(number)
    assert run.wait(5).status == 1 and "same command to resume" in run.out
    assert not list(user.collection.glob("archive/*.open"))
    sandbox.intercept = None
    assert "Resuming" in user.crawl(None).err and "http://site.example/" in user.captured()


@pytest.mark.parametrize("size", [200_000, 1_000_000])
def test_a_full_disk_pauses_the_crawl_and_corrupts_nothing(user, world, sandbox, size):
    """The kernel's limit on file size fails writes as a full disk does, and needs no privileges."""
    from socialcrawl.sandbox import Resource

    for number in range(30):
        world.resources[f"http://site.example/{number}"] = Resource(
            random.Random(number).randbytes(100_000), "image/png"
        )
    run = user.start(
        *user.arguments("\n".join(world.resources), politeness__min_delay=0.02, politeness__max_delay=0.02)
    )
    until(lambda: sandbox.hits)
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    until(lambda: "Paused" in run.err)
    resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert run.wait().status == 0 and user.captured() == set(world.resources)
    user.run("verify", user.collection)


def test_an_empty_file_that_a_crash_left_open_is_removed(user, world):
    user.crawl(world.page("https://site.example/", "<p>"))
    (user.collection / "archive/denmark-web-20260101000000000-00000-1~host.warc.gz.open").touch()
    user.crawl(None)
    assert not list(user.collection.glob("archive/*.open"))
