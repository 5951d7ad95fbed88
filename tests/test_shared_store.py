"""What a harvest costs a real MongoDB, in round trips and in the size of its transactions."""

import random
import uuid
from collections import Counter
from functools import partial

import pymongo
import pytest
from mongo import commits_in, read_trips, record_trips

from socialcrawl.schema.tables import HARVESTS, LINES, QUEUES, PendingLines, Queue
from socialcrawl.store import open_store
from socialcrawl.store.changes import log_file

pytestmark = pytest.mark.slow


def commits_of(user, url, seeds, **settings):
    trips = user.folder / uuid.uuid4().hex
    arguments = user.arguments(seeds, "--store", url, "--workers", 1, **settings)
    assert user.start(*arguments, prepare=partial(record_trips, trips)).wait(300).status == 0
    return commits_in(read_trips(trips))


def test_a_commit_takes_no_round_trip_for_each_host(user, world, mongo_url):
    for host in range(60):
        world.page(f"http://h{host}.example/", "<img src=a>")
        world.page(f"http://h{host}.example/a", "<p>")
    commits = commits_of(user, mongo_url, "\n".join(f"h{host}.example" for host in range(60)))
    assert len(user.captured()) == 120 and max(map(len, commits)) <= 25
    writes = [Counter(trip.table for trip in commit if trip.name == "update") for commit in commits]
    assert max(count for each in writes for count in each.values()) == 1


def test_the_pages_of_a_free_platform_do_not_each_write_the_harvest(user, world, sandbox, mongo_url):
    for account in range(12):
        world.post(world.person("bluesky", f"p{account}.bsky.social"), f"post {account}", 900)
    seeds = "\n".join(f"https://bsky.app/profile/p{account}.bsky.social" for account in range(12))
    commits = commits_of(user, mongo_url, seeds, workers__lease_seconds=3000)
    tables = [{trip.table for trip in commit if trip.written} for commit in commits]
    with_posts = [each for each in tables if "posts" in each]
    assert len(with_posts) >= 12 and sum("harvests" in each for each in with_posts) <= 2
    assert (user.summary()["harvest"]["posts"], user.summary()["harvest"]["first_seen"]) == (12, 12)


def test_closing_does_not_drop_a_whole_log_in_one_transaction(user, world, mongo_url):
    from socialcrawl.harvest.planning import open_harvest

    world.page("http://site.example/", "<p>")
    line = "2027-01-01T00:00:00.000Z   200 1 http://site.example/{} - - text/html #001 - - - -\n"
    with open_store(user.folder, mongo_url) as store:
        log = log_file(open_harvest(store)[0].id)
        store.put(LINES, [PendingLines(str(n), log, n // 3, line.format(n)) for n in range(450)])
        commits = commits_of(user, mongo_url, "site.example")
        assert max(sum(trip.deleted for trip in commit) for commit in commits) <= 200
        assert len(user.log()) > 450 and not list(store.scan(LINES)) and next(store.scan(HARVESTS)).finished


def test_a_transaction_answers_as_sqlite_does(tmp_path, mongo_url):
    """Whatever it has read ahead, remembered or not yet sent."""

    def work(store, seed):
        draw, answers = random.Random(seed), []
        for _ in range(60):
            names, state = list(map(str, draw.sample(range(30), 3))), draw.choice(["ready", "leased"])
            limit, until = draw.randint(1, 12), draw.choice([None, None, 0.5])
            match draw.randrange(12):
                case 0 | 1 | 2:
                    owner = draw.choice(["", "me"])
                    store.put(QUEUES, [Queue(n, "web", [draw.randrange(3)], draw.random(), owner=owner) for n in names])
                case 3:
                    store.delete(QUEUES, names)
                case 4:
                    store.expect(QUEUES, names)
                    store.expect_first(QUEUES, "state", [state], limit)
                case 5 | 6:
                    answers.append(sorted(store.get_many(QUEUES, names), key=QUEUES.key))
                case 7 if seed % 2:
                    answers.append((store.count(QUEUES, "state", state, 99), list(store.scan(QUEUES, "state", state))))
                case _:
                    answers.append(store.first(QUEUES, "state", state, limit, until))
        return answers

    with open_store(tmp_path, mongo_url) as shared, open_store(tmp_path) as local:
        for seed in range(30):
            assert shared.transact(partial(work, shared, seed)) == local.transact(partial(work, local, seed))


def test_what_is_read_ahead_may_be_larger_than_a_document(tmp_path, mongo_url):
    large = [Queue(str(n), "web", [1], halted="x" * 60_000) for n in range(300)]

    def work():
        store.expect(QUEUES, map(QUEUES.key, large))
        store.expect(HARVESTS, ["other"])
        store.expect(LINES, [f"{n:>9000}" for n in range(2000)])
        return store.get(HARVESTS, "absent"), store.get_many(QUEUES, list(map(QUEUES.key, large)))

    with open_store(tmp_path, mongo_url) as store:
        store.put(QUEUES, large)
        assert store.transact(work) == (None, large)


def test_reading_ahead_goes_by_the_indexes(tmp_path, mongo_url):
    def work():
        store.expect_first(QUEUES, "state", ["ready", "leased"], 2)
        store.expect(QUEUES, ["7"])
        return store.get(HARVESTS, "absent"), store.first(QUEUES, "state", "ready", 2), store.get(QUEUES, "7")

    def examined():
        return client.admin.command("serverStatus")["metrics"]["queryExecutor"]["scannedObjects"]

    with open_store(tmp_path, mongo_url) as store, pymongo.MongoClient(mongo_url) as client:
        store.put(QUEUES, queues := [Queue(str(n), "web", [1], n) for n in range(300)])
        before = examined()
        assert store.transact(work) == (None, queues[:2], queues[7]) and 3 <= examined() - before < 20
