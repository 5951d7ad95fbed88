"""One contract for both stores, and several workers on one harvest."""

import asyncio
import itertools
import re
import select
import signal
import socket
import socketserver
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress

import pytest
from harness import Archivist, until

from socialcrawl.sandbox.country import SEEDS, Country
from socialcrawl.schema.tables import QUEUES, Queue
from socialcrawl.store import open_store


@pytest.fixture(params=["sqlite", pytest.param("mongo", marks=pytest.mark.slow)])
def url(request):
    return request.getfixturevalue("mongo_url") if request.param == "mongo" else None


@pytest.fixture
def store(url, tmp_path):
    with open_store(tmp_path, url) as opened:
        yield opened


def queue(name, not_before=0, waiting=1):
    return Queue(name, "web", [waiting], not_before)


def test_documents_by_key_and_by_group_in_order(store):
    odd = ["$where", "a.b", "ø'\"", "A", "a", "x" * 5000]
    store.transact(
        lambda: store.put(QUEUES, [queue(name, -n) for n, name in enumerate(odd)] + [queue("idle", waiting=0)])
    )
    assert sorted(found.name for found in store.get_many(QUEUES, [*odd, "absent"])) == sorted(odd)
    assert [found.name for found in store.first(QUEUES, "state", "ready", 2)] == odd[:-3:-1]
    assert len(store.among(QUEUES, "state", ["ready", "leased"])) == 6
    assert len(store.first(QUEUES, "state", "ready", 9, until=-3)) == 3
    assert (store.count(QUEUES, "state", "ready", 4), store.count(QUEUES, "state", "ready", 99)) == (4, 6)
    store.transact(lambda: (store.put(QUEUES, [queue("a", waiting=0)]), store.delete(QUEUES, ["A"])))
    assert len(list(store.scan(QUEUES, "state", "ready"))) == 4 and store.get(QUEUES, "A") is None


def test_a_scan_sees_each_document_once_while_they_are_rewritten(store):
    store.transact(lambda: store.put(QUEUES, [queue(str(n), n % 3) for n in range(1300)]))
    for arguments in ((), ("state", "ready")):
        seen = []
        for found in store.scan(QUEUES, *arguments):
            seen.append(found.name)
            if len(seen) % 400 == 0:
                store.transact(lambda found=found: store.put(QUEUES, [found]))
        assert sorted(seen) == sorted(map(str, range(1300)))


def test_a_commit_is_all_or_nothing_and_sees_its_own_writes(store):
    def work():
        store.put(QUEUES, [queue("a")])
        assert store.first(QUEUES, "state", "ready", 1)
        raise KeyError

    with pytest.raises(KeyError):
        store.transact(work)
    assert store.get(QUEUES, "a") is None


def test_no_update_is_lost_between_workers(store, url, tmp_path):
    def count():
        with open_store(tmp_path, url) as own:
            for _ in range(10):
                own.transact(lambda: own.put(QUEUES, [queue("a", own.get(QUEUES, "a").not_before + 1)]))

    store.transact(lambda: store.put(QUEUES, [queue("a")]))
    threads = [threading.Thread(target=count) for _ in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert store.get(QUEUES, "a").not_before == 30


def big_country(world, pages=5):
    Country(world)
    for host, page in itertools.product(range(12), range(pages)):
        world.page(
            f"http://h{host}.example/{page}",
            f"<a href={(page + 1) % pages}>{host}</a><a href=//h{(host + 1) % 12}.example/0>",
        )
    return SEEDS + "".join(f"h{host}.example/0\n" for host in range(12))


def outcome(user, *options):
    return {row["id"] for row in user.posts(*options)}, user.captured()


def undisturbed(user, seeds, **settings):
    alone = Archivist(user.folder, user.sandbox, "alone")
    alone.crawl(seeds, "--workers", 1, **settings)
    user.sandbox.hits.clear()
    user.sandbox.x.billed, user.sandbox.x.charged = 0, set()
    return outcome(alone)


def assert_polite(sandbox, pause):
    times = defaultdict(list)
    for hit in sandbox.hits:
        times[hit.headers["Host"]].append(hit.time)
    gaps = [b - a for host, found in times.items() if host[0] == "h" for a, b in itertools.pairwise(found)]
    assert len(gaps) > 50 and min(gaps) >= pause


def test_three_workers_do_the_work_of_one_once_and_politely(user, world, sandbox, url):
    seeds, shared = big_country(world), ["--store", url] if url else []
    expected = undisturbed(user, seeds, web__hops=9)
    user.start(
        *user.arguments(
            seeds, "--workers", 3, *shared, web__hops=9, politeness__min_delay=0.05, politeness__max_delay=0.05
        )
    ).wait(400)
    assert outcome(user, *shared) == expected and len(user.warcs("web")) > 1
    asked = Counter(hit.url for hit in sandbox.hits if "robots" not in hit.url)
    # The empty page at the end of a free list is asked for up to three times.
    assert all(
        count == 1 or (count <= 3 and re.search("until=|max_id=|before=|cursor=", url)) for url, count in asked.items()
    )
    assert_polite(sandbox, 0.05)
    assert user.summary()["spent_usd"] == pytest.approx(sandbox.x.billed)
    user.run("verify", user.collection)


def test_a_worker_that_lost_its_lease_cannot_commit(user, world, sandbox, tmp_path):
    from socialcrawl.schema.tables import ENTRIES

    async def take_the_lease_away(request, answer):
        if request.path == "/" and len(sandbox.hits) == 2:
            with open_store(user.collection / "state") as store:

                def steal():
                    held = store.get(QUEUES, "site.example")
                    held.owner, held.epoch = "", held.epoch + 1
                    store.put(QUEUES, [held])

                store.transact(steal)
            await asyncio.sleep(0.6)
            world.page("http://site.example/", "<img src=late>")
        return await answer()

    world.page("http://site.example/", "<img src=timely>")
    world.page("http://slow.example/", "<p>")
    sandbox.intercept = take_the_lease_away
    user.crawl("site.example")
    with open_store(user.collection / "state") as store:
        assert store.get(ENTRIES, "http://site.example/timely") and not store.get(ENTRIES, "http://site.example/late")


@pytest.mark.slow
def test_three_machines_one_killed_and_one_frozen(user, world, sandbox, mongo_url):
    seeds = big_country(world, pages=25)
    expected = undisturbed(user, seeds, web__hops=30)
    machines = [Archivist(user.folder, sandbox, name) for name in ("killed", "frozen", "steady")]
    settings = {
        "web__hops": 30,
        "workers__lease_seconds": 20,
        "politeness__min_delay": 0.3,
        "politeness__max_delay": 0.3,
    }
    arguments = [machine.arguments(seeds, "--store", mongo_url, "--workers", 1, **settings) for machine in machines]
    killed, frozen, steady = (machine.start(*words) for machine, words in zip(machines, arguments, strict=True))
    try:
        until(lambda: all(any(machine.collection.glob("archive/*-web-*")) for machine in machines), timeout=200)
        killed.kill()
        frozen.kill(signal.SIGSTOP)
        time.sleep(30)
        frozen.kill(signal.SIGCONT)
        assert steady.wait(600).status == frozen.wait(600).status == 0
    finally:
        [machine.stop_all() for machine in machines]

    closer = next(machine for machine in machines if any(machine.collection.glob("records/harvests/*")))
    assert outcome(closer, "--store", mongo_url)[0] == expected[0]
    user.run("gather", user.collection, *(machine.collection for machine in machines))
    user.run("verify", user.collection)
    assert outcome(user) == expected
    assert sandbox.x.billed <= user.summary()["spent_usd"] + 1e-6


@pytest.mark.slow
def test_losing_the_database_for_a_minute_loses_nothing(user, world, sandbox, mongod, mongo_url):
    down = threading.Event()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", mongod)) as server, suppress(OSError):
                while not down.is_set():
                    for ready in select.select([self.request, server], [], [], 0.05)[0]:
                        if not (data := ready.recv(1 << 16)):
                            return
                        (server if ready is self.request else self.request).sendall(data)

    seeds = big_country(world)
    expected = undisturbed(user, seeds, web__hops=9)
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        run = user.start(
            *user.arguments(seeds, "--store", mongo_url.replace(str(mongod), str(relay.server_address[1])), web__hops=9)
        )
        until(lambda: len(sandbox.hits) > 60, timeout=200)
        down.set()
        time.sleep(60)
        down.clear()
        assert run.wait(400).status == 0 and "Paused: MongoDB cannot be reached" in run.err
        relay.shutdown()
    assert outcome(user, "--store", mongo_url) == expected
    user.run("verify", user.collection)


def test_a_key_may_hold_a_nul(store):
    names = ["a", "a\0b", "a\0c", "a\\u0000"]
    store.transact(lambda: store.put(QUEUES, map(queue, names)))
    assert sorted(found.name for found in store.get_many(QUEUES, names[1:])) == names[1:]
    store.transact(lambda: store.delete(QUEUES, ["a\0b"]))
    assert sorted(found.name for found in store.scan(QUEUES)) == [names[0], *names[2:]]


@pytest.mark.slow
def test_a_commit_that_mongodb_cuts_off_in_the_middle_of_a_read_is_made_again(tmp_path, mongo_url):
    from pymongo.errors import OperationFailure

    failures = [OperationFailure("the transaction exceeded its lifetime", 290)]  # it comes with no label

    def work():
        if failures:
            raise failures.pop()
        return "done"

    with open_store(tmp_path, mongo_url) as store:
        assert store.transact(work) == "done"


def test_a_scan_for_texts_finds_each_document_that_has_one(store):
    names = ["Anna_B", 'say "hi"', "back\\slash", "100%", "ÆRØ", "a.b+(c", "x" * 70_000 + "large", "other"]
    store.transact(lambda: store.put(QUEUES, list(map(queue, names))))
    for name, group in itertools.product(names[:-1], [(), ("state", "ready")]):
        found = [each.name for each in store.containing(QUEUES, [name[-8:].lower(), "absent"], *group)]
        assert name in found and ("other" in found) == (not name.isascii())
    assert not list(store.containing(QUEUES, []))
