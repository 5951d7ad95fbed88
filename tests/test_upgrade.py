"""A collection that the first release left in mid-harvest, in today's hands. Only commands touch it."""

import csv
import io
import json
import re
import sqlite3
import zipfile
from functools import partial

import format_1 as made
import pytest
from harness import hits, snapshot
from library import files_with, indexed, served, text_of, unpacked
from outside import install_plugin
from test_crashes import die_at

from socialcrawl.export.rows import COLUMNS

WITHDRAWN_IMAGE = "https://media.sandbox.example/withdrawn.svg"
EVERYTHING = ("--include-deleted", "--include-context")


@pytest.fixture
def story(user, world):
    made.unpack(user.folder)
    return made.Story.until_the_kill(world)


def expected(user, name):
    return [json.loads(line) for line in (user.folder / f"expected/{name}.jsonl").read_text().splitlines()]


def as_then(posts, without=()):
    """Without the columns that came later."""
    later = (*COLUMNS[COLUMNS.index("warc_offset") + 1 :], *without)
    return [{key: value for key, value in post.items() if key not in later} for post in posts]


def by_id(posts, without=()):
    found = {(post["platform"], post["id"]): post for post in as_then(posts, without)}
    assert len(found) == len(posts)
    return found


def names(posts):
    return {post["text"].split()[0] for post in posts}


def crawl(user, *options):
    """With the remembered seeds and settings. One seed always fails, hence the status."""
    user.sandbox.hits.clear()
    return user.run("crawl", "-o", user.collection, *user.offline, *options, expect=3)


def assert_resumes(user, *store):
    [interrupted] = {path.name for path in user.collection.glob("harvests/*") if not (path / "harvest.json").exists()}
    written = {path.with_suffix(""): path.read_bytes() for path in user.collection.glob("archive/*.open")}
    crawl(user, *store)
    assert user.harvest.name == interrupted and (user.harvest / "harvest.json").exists()
    assert len(written) == 2 and all(path.read_bytes() == data for path, data in written.items())

    posts, before = user.posts(*store), by_id(expected(user, "before"))
    place = ("warc_file", "warc_offset")  # new WARCs have new names
    assert by_id(posts, place) == by_id(expected(user, "resumed"), place)
    assert {id: post for id, post in by_id(posts).items() if id in before} == before

    # The two captures that were written but not committed are taken from the WARCs.
    [recovered] = (post for post in posts if post["text"].startswith("later-uncommitted"))
    assert user.collection / "archive" / recovered["warc_file"] in written
    asked = {hit.url for hit in user.sandbox.hits}
    assert not {made.SITE, made.MOVED, made.PRIVATE, made.ARTICLE} & asked
    assert not hits(user.sandbox, f"/users/{recovered['author_id']}/tweets")
    assert {made.NEW_SITE + "robots.txt", made.NEW_SITE, made.LATER_ARTICLE} <= asked
    user.check_warcs()


def assert_fetches_only_what_is_new(user, story, *store):
    before, page = by_id(user.posts(*store)), story.newest()
    crawl(user, *store)
    after = by_id(user.posts(*store))
    assert {id: after[id] for id in before} == before
    assert names(after[id] for id in after.keys() - before.keys()) == {"newest-x", "newest-bluesky", "newest-mastodon"}
    asked = {hit.url for hit in user.sandbox.hits}
    assert {page, made.SITE} <= asked and not {made.ARTICLE, made.LATER_ARTICLE, made.PRIVATE} & asked
    assert not hits(user.sandbox, "media.sandbox.example") and not hits(user.sandbox, f"/users/{story.bo.id}/")
    paid = hits(user.sandbox, f"/users/{story.anna.id}/tweets")
    assert paid and all("since_id=" in call.url for call in paid)


def test_it_opens(user, story):
    status = user.run("status", user.collection).out
    assert "interrupted" in status and "frida@other.example" in status
    for url, words in {
        made.ARTICLE: ["seeds.csv:", "its author is a seed", "[200]"],
        made.MOVED: ["[301]", made.SITE + "moved"],
        made.PRIVATE: ["robots.txt forbids"],
        made.BROKEN: ["503"],
        made.NEW_SITE: ["waiting"],
        made.GERMAN: ["rejected by rule language"],
        story.x_url("x-swedish"): ["x search #dkpol", "rejected by rule language"],
        made.WITHDRAWN_ACCOUNT: ["withdrawn"],
    }.items():
        answer = user.why(url)
        assert all(word in answer for word in words), answer
    user.run("verify", user.collection, user.folder / "library")


def test_it_exports_what_it_did(user, story):
    before = expected(user, "before")
    assert as_then(user.posts()) == before and as_then(user.posts(*EVERYTHING)) == expected(user, "before-all")
    assert as_then(user.posts("--where", "party=Red")) == [post for post in before if post["party"] == "Red"] != []

    def export(format):
        user.run("export", user.collection, "--format", format, "-o", f"out.{format}")
        return (user.folder / f"out.{format}").read_bytes()

    assert [row["url"] for row in csv.DictReader(io.StringIO(export("csv").decode("utf-8-sig")))] == [
        post["url"] for post in before
    ]
    assert export("ids").decode().split() == [post["id"] for post in before]
    for format, held in {
        "xlsx": "stream-missed",
        "twarc": "x-quote",
        "graphml": "eva",
        "hosts": "avis.example",
        "heritrix": made.ARTICLE,
        "heritrix-seeds": made.ARTICLE,
        "cdx": made.ARTICLE,
        "wacz": made.ARTICLE,
    }.items():
        data = export(format)
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as package:
                data = b"".join(map(package.read, package.namelist()))
        assert held.encode() in data and b"withdrawn-" not in data and WITHDRAWN_IMAGE.encode() not in data, format
    assert "disconnected" in (user.folder / "out.csv.statement.json").read_text()  # the stream's gap


@pytest.mark.slow
def test_it_gets_history_and_search_from_its_warcs(user, story):
    def known():
        rows = sorted(user.posts(*EVERYTHING), key=lambda post: post["id"])
        urls = [post["url"] for post in rows if post["text"].startswith(("deleted", "x-media", "mastodon-media"))]
        return rows, [
            user.run("history", user.collection, what, "--json").out for what in (*urls, f"@{story.anna.handle}")
        ]

    assert '"text":"x-media' in user.run("search", user.collection, "--json", "--media", "--platform", "x").out
    assert "withdrawn" not in user.run("search", user.collection, "--limit", 99, *EVERYTHING).out
    (deleted,) = user.posts("--deleted")
    assert "found deleted" in user.run("history", user.collection, deleted["url"]).out and not user.posts("--edited")
    crawl(user)
    before = known()
    user.run("rebuild", user.collection)
    assert known() == before


def test_it_continues(user, story):
    import bagit

    assert_resumes(user)
    assert_fetches_only_what_is_new(user, story)
    user.run("verify", user.collection)
    user.run("export", user.collection, "--format", "bag", "-o", "bag")  # refused while a WARC is open
    bagit.Bag(str(user.folder / "bag")).validate()


@pytest.mark.slow
def test_withdrawals_hold_until_they_are_restored(user, story):
    library = user.folder / "library"
    assert (
        b"withdrawn-post" in unpacked(library) and "0.1.0 left access rules" in user.run("status", user.collection).out
    )
    crawl(user)
    assert not any(name.startswith("withdrawn") for name in names(user.posts(*EVERYTHING)))
    assert not hits(user.sandbox, f"/users/{story.bo.id}/")
    assert not [*user.collection.glob("acl/*"), *library.glob("acl/*"), *library.glob("archive/*-api-*")]
    for text in (unpacked(library), text_of(served(user.collection))):
        assert not re.search(rb"withdrawn-\w+", text)
    assert made.WITHDRAWN_ACCOUNT.encode() not in text_of(served(library))
    user.run("restore", user.collection, story.x_url("withdrawn-post"))
    assert [name for name in user.texts() if name.startswith("withdrawn")] == ["withdrawn-post"]
    # It reaches the target only by way of the merge's record.
    in_library = {url for _, url in indexed(library)}
    assert WITHDRAWN_IMAGE in in_library and made.WITHDRAWN_ACCOUNT not in in_library


@pytest.mark.slow
@pytest.mark.parametrize(("what", "mark"), [("site.example", b"site.example"), ("@dorte@social.example", b"vejr")])
def test_its_front_pages_go_with_a_site_or_a_hashtag_that_they_list(user, story, what, mark):
    def front_pages():
        answers = served(user.collection).values()
        return [body for status, body in answers if status == 200 and b"No harvest is complete" in body]

    assert mark in b"".join(front_pages())
    user.run("withdraw", user.collection, what, expect=None)
    assert (left := front_pages()) and mark not in b"".join(left)


@pytest.mark.parametrize("step", range(4, 200, 28))
@pytest.mark.slow
def test_no_withdrawn_capture_is_open_while_the_old_rules_are_taken_back(user, story, step):
    library = user.folder / "library"
    user.run("status", user.collection)
    user.start("merge", user.collection, library, prepare=partial(die_at, step, 0)).wait()
    assert list(library.glob("acl/*")) or b"withdrawn-post" not in unpacked(library)
    assert list(user.collection.glob("acl/*")) or WITHDRAWN_IMAGE not in {url for _, url in indexed(user.collection)}
    user.run("merge", user.collection, library)
    assert b"withdrawn-post" not in unpacked(library) and not list(library.glob("acl/*"))
    user.run("verify", library)


@pytest.mark.slow
def test_the_merge_is_on_record(user, story):
    library = user.folder / "library"
    assert "already has everything" in user.run("merge", user.collection, library).out
    index, before = library / "indexes/index.cdxj", snapshot(library)
    crawl(user)
    user.run("merge", user.collection, library)
    lines = index.read_bytes().splitlines()
    assert set(before["indexes/index.cdxj"].splitlines()) < set(lines) and lines == sorted(set(lines))
    assert made.NEW_SITE in index.read_text()
    user.run("verify", library)
    user.run("merge", user.collection, library, "--undo")
    assert index.read_bytes() == before["indexes/index.cdxj"]
    user.run("merge", user.collection, library, "--undo")  # the old release's merge
    assert snapshot(library) == {}


def test_it_rebuilds_after_it_is_resumed(user, story):
    crawl(user)
    before = by_id(user.posts(*EVERYTHING))
    user.run("rebuild", user.collection)
    assert by_id(user.posts(*EVERYTHING)) == before
    assert_fetches_only_what_is_new(user, story)


@pytest.mark.slow
def test_it_rebuilds_with_no_store(user, story):
    for path in user.collection.glob("state/store.sqlite*"):
        path.unlink()
    user.run("rebuild", user.collection)
    recovered = [post for post in expected(user, "resumed") if post["text"].startswith("later-uncommitted")]
    assert by_id(user.posts(*EVERYTHING)) == by_id(expected(user, "before-all") + recovered)
    user.run("verify", user.collection)


@pytest.mark.slow
def test_it_continues_on_mongodb(user, story, mongo_url):
    made.move_to_mongo(user.collection, mongo_url)
    store = ("--store", mongo_url)
    assert by_id(user.posts(*store, *EVERYTHING)) == by_id(expected(user, "before-all"))
    assert_resumes(user, *store)
    assert_fetches_only_what_is_new(user, story, *store)
    assert not (user.collection / "state/store.sqlite").exists()


def die_in_commit(number):
    """SIGKILL inside the n-th commit of a migration, whose batches are made small."""
    import os

    from socialcrawl.store import base

    base._MIGRATION_BATCH, migrate_batch, commits = 7, base.Store._migrate_batch, iter(range(1000))

    def fatal(store):
        more = migrate_batch(store)
        if next(commits) == number:
            os.killpg(0, 9)
        return more

    base.Store._migrate_batch = fatal


def kill_migrations(user, *store):
    """Each run commits one batch, and is killed in the next."""
    kills = 0
    while user.start("status", user.collection, *store, prepare=partial(die_in_commit, 1)).wait().status == -9:
        kills += 1
    return kills


@pytest.mark.slow
def test_a_migration_that_is_killed_at_every_commit_ends_the_same(user, story):
    assert kill_migrations(user) > 15
    assert by_id(user.posts()) == by_id(expected(user, "before"))
    assert_resumes(user)


@pytest.mark.slow
def test_a_migration_on_mongodb_that_is_killed_at_every_commit_ends_the_same(user, story, mongo_url):
    import pymongo

    made.move_to_mongo(user.collection, mongo_url)
    with pymongo.MongoClient(mongo_url) as client:
        kills = 0
        while (
            user.start("status", user.collection, "--store", mongo_url, prepare=partial(die_in_commit, 1)).wait().status
        ):
            kills += 1
            client.admin.command("killAllSessions", [])  # or its locks would be held until the server gave up on it
    assert kills > 15
    assert_resumes(user, "--store", mongo_url)


@pytest.mark.slow
def test_a_store_is_not_migrated_under_a_running_harvest(user, story):
    import fcntl

    with (user.collection / "state/lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert "is busy" in user.run("status", user.collection, expect=1).err
    assert "Upgrading the store" in user.run("status", user.collection).err


@pytest.mark.slow
def test_an_old_collection_does_not_take_up_a_rule_that_it_never_used(user, story):
    install_plugin(
        user, "rule", "none", "class Plugin(Rule):\n    name = 'none'\n    def post(self, *_): return reject('no')"
    )
    assert_resumes(user)
    recorded = (user.collection / "records/plugins.json").read_text()
    assert "none" not in recorded and "flickr" in recorded
    assert "facebook" not in recorded, "its seeds there were pages, and stay so"


def as_if_it_had_used(user, table, old, new):
    with sqlite3.connect(user.collection / "state/store.sqlite") as store:
        assert store.execute(
            f"UPDATE {table} SET doc = replace(doc, ?, ?) WHERE instr(doc, ?)", [old, new, old]
        ).rowcount
    store.close()


@pytest.mark.slow
def test_an_old_collection_does_not_harvest_without_a_rule_that_it_used(user, story):
    as_if_it_had_used(user, "harvests", '"scope":"', '"scope":"0')
    assert "rule" in user.run("crawl", "-o", user.collection, *user.offline, expect=1).err
    assert by_id(user.posts()) == by_id(expected(user, "before"))
    user.run("plugins", user.collection, "--remove", "unknown")
    crawl(user)


@pytest.mark.slow
def test_an_old_collection_does_not_harvest_without_a_platform_that_it_used(user, story):
    as_if_it_had_used(user, "seeds", '"mastodon"', '"notes"')
    assert "--remove notes" in user.run("crawl", "-o", user.collection, *user.offline, expect=1).err


@pytest.mark.slow
def test_an_old_harvest_is_rebuilt_with_a_platform_that_has_since_been_removed(user, story):
    crawl(user)
    before = by_id(user.posts(*EVERYTHING))
    user.run("plugins", user.collection, "--remove", "mastodon")
    user.run("rebuild", user.collection)
    assert by_id(user.posts(*EVERYTHING)) == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("what", "marks"),
    [
        ("@carl.bsky.social", rb"carl\.bsky|bluesky-(media|quote|reply)"),
        ("@anna", rb"\banna\b|x-(media|quote|reply)|withdrawn-post"),
        ("@dorte@social.example", rb"dorte|stream-(before|after)"),
        ("site.example", rb"site\.example/(logo|private)"),
    ],
)
def test_it_can_be_erased_from(user, story, what, marks):
    others = {post["id"] for post in user.posts() if not re.search(marks, json.dumps(post).encode())}
    assert len(files_with(marks, user.collection)) > 3
    user.run("erase", user.collection, what, "--reason", "r", "--yes", expect=None)
    assert files_with(marks, user.collection, user.folder / "library") == []
    assert others <= {post["id"] for post in user.posts()}
    crawl(user)
    assert files_with(marks, user.collection) == []
    user.run("verify", user.collection, user.folder / "library")


@pytest.mark.slow
def test_a_private_warc_that_only_the_target_has_comes_home_before_it_is_taken_back(user):
    made.unpack(user.folder)
    library = user.folder / "library"
    theirs = min(library.glob("archive/*-api-*"))
    own, before = user.collection / "archive" / theirs.name, theirs.read_bytes()
    own.unlink()
    user.run("merge", user.collection, library, expect=None)
    assert not theirs.exists() and own.read_bytes() == before
