"""`socialcrawl gather`, on the folders of two machines that shared a real MongoDB."""

import asyncio
import fcntl
import shutil
import signal
import time
from functools import partial

import pytest
from harness import Archivist, snapshot, until
from library import files_with
from socialcrawl_extractors.x.sandbox import post_url
from test_crashes import die_at

pytestmark = pytest.mark.slow
SEEDS = "@anna\n@bo\nsite.example"
ANNA = rb"anna|users/7001|x(?: |%20)timeline(?: |%20)(?:id:)?7001"
PAGES = {f"http://site.example/{name}" for name in ("", "last")}


@pytest.fixture
def posts(world):
    return {name: post_url(world.post(world.person("x", name), f"by-{name}", 900)) for name in ("anna", "bo")}


@pytest.fixture
def machines(tmp_path, sandbox, world, posts, mongo_url):
    """The first dies with its WARCs open, and the second finishes the harvest."""
    world.page("http://site.example/", "<img src=last>")
    world.page("http://site.example/last", "<p>")
    for name in "ab":
        (tmp_path / name).mkdir()
    with Archivist(tmp_path / "a", sandbox) as dead, Archivist(tmp_path / "b", sandbox) as closer:

        async def hold_the_last(request, answer):
            await asyncio.sleep(20 * (request.path == "/last"))
            return await answer()

        sandbox.intercept = hold_the_last
        run = dead.start(*dead.arguments(SEEDS, "--store", mongo_url, workers__lease_seconds=5))
        until(lambda: any(hit.url.endswith("/last") for hit in sandbox.hits), timeout=200)
        run.kill()
        sandbox.intercept = None
        closer.start(*closer.arguments(SEEDS, "--store", mongo_url, workers__lease_seconds=5)).wait(200)
        with next(dead.collection.glob("archive/*-web-*.open")).open("ab") as warc:
            warc.write(b"\x1f\x8b\x08torn")
        yield dead, closer


def gather(user, *sources, expect=0):
    return user.run("gather", user.collection, *(getattr(each, "collection", each) for each in sources), expect=expect)


def assert_whole(user, texts=("by-anna", "by-bo")):
    assert user.texts() == list(texts) and user.captured() >= PAGES
    user.run("verify", user.collection)


def kept(user):
    return {name: data for name, data in snapshot(user.collection).items() if not name.startswith(("state", "logs"))}


def test_the_folders_become_one_collection_and_stay_as_they_were(user, machines):
    dead, closer = machines
    before = [snapshot(machine.collection) for machine in machines]
    out = gather(user, closer, expect=3).out
    assert all(f"{path.stem} is in none of the folders" in out for path in dead.collection.glob("archive/*-web-*"))
    assert "not rebuilt" in out and not (user.collection / "state/store.sqlite").exists()
    assert "without 7 bytes of a torn end" in gather(user, dead).out
    assert_whole(user)
    first = kept(user)
    out = gather(user, *machines).out
    assert "Gathered 0 WARCs (0.0 MB), 0 other files and 0 events" in out and "Rebuilt" not in out
    assert kept(user) == first and [snapshot(machine.collection) for machine in machines] == before

    alone = Archivist(user.folder, user.sandbox, "alone")
    assert "Lacking: the journal and log of harvest" in gather(alone, dead, expect=3).out
    gather(closer, dead)  # into a machine's own folder
    assert_whole(closer)


def test_what_is_damaged_foreign_or_in_use_is_not_taken(user, machines, tmp_path):
    dead, closer = machines
    (tmp_path / "c").mkdir()
    with Archivist(tmp_path / "c", user.sandbox) as namesake:
        namesake.crawl("@anna")
    assert "is not of the same collection" in gather(user, *machines, namesake, expect=2).err
    assert "is not of the same collection" in gather(namesake, *machines, expect=2).err
    assert "neither empty nor a collection" in user.run("gather", tmp_path / "c", dead.collection, expect=2).err
    for held in (closer.collection / "state/lock", next(dead.collection.glob("archive/*.open"))):
        with held.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            assert "still works in" in gather(user, *machines, expect=None).err
    assert not user.collection.exists()

    backup, warc = shutil.copytree(closer.collection, tmp_path / "backup"), closer.warcs("web")[0]
    warc.write_bytes(warc.read_bytes()[:-1] + b"!")
    assert f"Lacking: {warc} is not as it was written" in gather(user, *machines, expect=3).out
    assert not (user.collection / "archive" / warc.name).exists()
    (log := user.harvest / "crawl.log").write_text("another\n")
    assert f"differs from {log}, which stays" in gather(user, backup, expect=3).out and log.read_text() == "another\n"
    log.unlink()
    assert "none of the folders has harvests/" in gather(user, dead, expect=None).out
    gather(user, *machines, backup)
    assert_whole(user)

    (backup / "records/events.jsonl").write_text("")
    assert "what is withdrawn there is not known" in gather(user, backup, expect=1).err


def test_a_machine_that_died_before_its_first_commit_belongs_under_any_folder_name(user, world, mongo_url):
    world.page("http://site.example/", "<p>")
    with Archivist(user.folder, user.sandbox, "dead") as dead, Archivist(user.folder, user.sandbox, "closer") as closer:

        async def hold(request, answer):
            await asyncio.sleep(20)
            return await answer()

        user.sandbox.intercept = hold
        run = dead.start(*dead.arguments("site.example", "--store", mongo_url, workers__lease_seconds=5))
        until(lambda: user.sandbox.hits, timeout=200)
        run.kill()
        user.sandbox.intercept = None
        closer.start(*closer.arguments("site.example", "--store", mongo_url, workers__lease_seconds=5)).wait(200)
    gather(user, dead, closer)
    assert "http://site.example/" in user.captured()


def test_a_withdrawal_on_one_machine_holds_through_every_kill(user, machines, posts, mongo_url):
    dead, closer = machines
    for machine, command, name in (
        (dead, "withdraw", "anna"),
        (closer, "withdraw", "anna"),
        (closer, "restore", "anna"),
    ):
        assert machine.run(command, machine.collection, posts[name], "--store", mongo_url, expect=None).status in (0, 3)
    for step in range(0, 1000, 7):
        shutil.rmtree(user.collection, ignore_errors=True)
        run = user.start(
            "gather", user.collection, dead.collection, closer.collection, prepare=partial(die_at, step, 2)
        )
        if run.wait().status != -signal.SIGKILL:
            break
        gather(user, closer, dead)
        assert_whole(user, ["by-bo"])
        assert not files_with(posts["anna"].encode(), user.collection / "indexes")
    assert run.status == 0 and step > 50 and "of which 3 are orders" in run.out
    user.run("restore", user.collection, posts["anna"])
    gather(user, *machines)
    assert_whole(user)


def test_an_erasure_is_not_undone(user, machines, mongo_url):
    dead, closer = machines
    erase = ("@anna", "--reason", "case 7", "--yes")
    dead.run("withdraw", dead.collection, "@anna", "--store", mongo_url, expect=None)
    gather(user, *machines)
    user.run("erase", user.collection, *erase)
    again = Archivist(user.folder, user.sandbox, "again")
    for target, sources in ((user, machines), (again, (*machines, user))):
        gather(target, *sources)
        assert_whole(target, ["by-bo"])
        assert not files_with(ANNA, target.collection)
    assert "has not had an erasure" in gather(closer, user, expect=2).err

    closer.start(*closer.arguments(None, "--store", mongo_url)).wait(200)  # it has not heard of the erasure
    assert "an erasure has not seen them" in gather(user, closer, expect=3).out
    assert not files_with(ANNA, user.collection)
    assert (
        "give that `erase` again" in user.run("gather", user.collection, closer.collection, "--unerased", expect=3).out
    )
    user.run("erase", user.collection, *erase)
    gather(user, *machines)
    assert_whole(user, ["by-bo"])
    assert not files_with(ANNA, user.collection)

    again.run("erase", again.collection, "@bo", *erase[1:])
    assert "different erasures" in gather(user, again, expect=2).err


def test_an_order_is_lifted_only_by_one_that_knew_of_it(user, machines, posts, mongo_url):
    dead, closer = machines
    for machine, command, name, *terms in (
        (dead, "withdraw", "anna"),
        (closer, "withdraw", "anna"),
        (closer, "restore", "anna"),
        (dead, "withdraw", "bo", "--reason", "case 7", "--until", "2040-01-01"),
        (closer, "withdraw", "bo", "--reason", "case 7", "--until", "2035-01-01"),
    ):
        machine.run(command, machine.collection, posts[name], *terms, "--store", mongo_url, expect=None)
    gather(user, *machines)
    again = Archivist(user.folder, user.sandbox, "again")
    gather(again, *machines, user)
    gather(dead, user)
    for each in (user, again, dead):
        assert each.texts() == [] and "until 2040-01-01" in each.run("status", each.collection, expect=None).out
    user.run("withdraw", user.collection, posts["bo"], "--reason", "case 7", "--until", "2030-01-01")
    gather(again, user, closer)
    assert "until 2030-01-01" in again.run("status", again.collection, expect=None).out


def harvest_on(machine, mongo_url):
    machine.start(*machine.arguments(SEEDS, "--store", mongo_url)).wait(200)


def test_a_harvest_that_only_another_machine_took_part_in_is_missed(user, machines, world, mongo_url, tmp_path):
    (tmp_path / "c").mkdir()
    with Archivist(tmp_path / "c", user.sandbox) as late:
        harvest_on(late, mongo_url)
    out = gather(user, late, expect=3).out
    assert f"Lacking: the journal and log of harvest {machines[1].harvest.name}" in out and "not rebuilt" in out
    gather(user, *machines)
    assert_whole(user)


def test_harvests_since_the_last_gathering_are_united(user, machines, world, mongo_url):
    dead, closer = machines
    gather(user, *machines)
    gather(closer, dead)
    texts, anna = ["by-anna", "by-bo"], world.people[0]
    for text in ("later", "latest"):
        world.post(anna, text, 5)
        texts.append(text)
        if text == "later":
            user.crawl(SEEDS)
            time.sleep(2)  # a harvest's id is its second
        harvest_on(closer, mongo_url)
        gather(user, *machines)
        assert_whole(user, texts)
    user.run("rebuild", user.collection)
    assert "Rebuilt" in gather(closer, dead).out  # its own SQLite store has not heard of those harvests
    assert_whole(closer, texts)
