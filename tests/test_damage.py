"""Damaged, incomplete and read-only folders, and stores that know less than their folder."""

import asyncio
import ctypes
import json
import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import format_1
import pymongo
import pytest
from harness import Archivist, snapshot, until
from library import indexed
from test_crashes import die_before_committing_a_timeline

from socialcrawl.collection.folder import Collection
from socialcrawl.schema.tables import LINES, PendingLines
from socialcrawl.store import StoreUnavailable, open_store
from socialcrawl.store.changes import Changes
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.warc.record_check import RecordCheck
from socialcrawl.warc.verify import verify

PAGE = "https://avis.example/a"
BOTH = ["first", "second"]


@pytest.fixture
def anna(user, world):
    """Two harvests, each of one post."""
    anna = world.person("x", "anna")
    world.post(anna, "first", links=[world.page(PAGE, "<p>havn")])
    user.crawl("@anna")
    world.post(anna, "second")
    user.crawl(None)
    return anna


def cut(path):
    os.truncate(path, path.stat().st_size // 2)


def cut_at_a_line(path):
    path.write_bytes(path.read_bytes().splitlines(keepends=True)[0])


def garble(path):
    path.write_bytes(path.read_bytes().replace(b'"event"', b"\0event\0", 1))


def test_a_damaged_record_is_reported_and_restored_from_its_copy(user, anna):
    journal, record = (min(user.collection.glob(f"records/{name}/*")) for name in ("journal", "harvests"))
    for path, spoil in [*((journal, how) for how in (cut_at_a_line, garble, os.unlink)), (record, cut)]:
        before = path.read_bytes()
        spoil(path)
        assert path.name in user.run("verify", user.collection, expect=1).out
        assert path.name in user.run("rebuild", user.collection).out and path.read_bytes() == before
    assert user.texts() == BOTH
    for path in [path for path in user.collection.glob("records/**/*") if path.is_file()]:
        path.rename(user.folder / "away")
        assert path.name in user.run("verify", user.collection, expect=1).out
        (user.folder / "away").rename(path)


def test_the_warcs_alone_give_all_posts(user, anna):
    spent = user.summary()["harvest"]
    for name in ("state", "records/journal", "records/harvests", "harvests", "indexes"):
        shutil.rmtree(user.collection / name)
    for path in user.warcs("metadata"):
        path.unlink()
    user.run("rebuild", user.collection, expect=None)
    assert user.texts() == BOTH
    user.crawl(None)
    now = user.summary()["harvest"]
    assert now["spent_before"] + now["spent"] >= spent["spent_before"] + spent["spent"]


def test_damaged_events_bring_nothing_back_in_silence(user, anna):
    events = user.collection / "records/events.jsonl"
    with events.open("ab") as out:
        out.write(b'{"v":3,"ti')  # a crash
    user.run("withdraw", user.collection, "@anna")
    user.run("verify", user.collection)
    whole = events.read_bytes()
    for spoil in (cut_at_a_line, garble, os.unlink):
        events.write_bytes(whole)
        spoil(events)
        for command in ("export", "rebuild"):
            assert "events.jsonl" in user.run(command, user.collection, expect=1).err
    assert "withdraw that anew" in user.run("rebuild", user.collection, "--accept-loss", expect=3).out
    assert "events.jsonl" in user.run("verify", user.collection).out


def test_no_revisit_names_a_lost_original(user, world):
    user.crawl(world.page(PAGE, "<p>havn"))
    user.crawl(None)
    user.warcs("web")[0].unlink()
    user.crawl(None)
    assert [record.type for record in user.records(series="web") if record.url == PAGE][::3] == ["revisit", "response"]


@pytest.mark.parametrize(("series", "spoil"), [("web", os.unlink), ("api", os.unlink), ("api", cut)])
def test_an_accepted_loss_is_on_record_and_fetched_again(user, anna, series, spoil):
    lost = user.warcs(series)[0]
    spoil(lost)
    form = "wacz" if series == "web" else "twarc"
    assert lost.name in user.run("export", user.collection, "--format", form, "-o", "out", expect=1).err
    shutil.rmtree(user.collection / "state")
    assert "--accept-loss" in user.run("rebuild", user.collection, expect=1).err
    assert lost.name in user.run("rebuild", user.collection, "--accept-loss").out
    assert lost.name in user.run("verify", user.collection).out
    for form in ("wacz", "bag"):
        assert lost.name in user.run("export", user.collection, "--format", form, "-o", form).err
    assert '"lost"' in user.run("gaps", user.collection, "--json", expect=3).out
    user.crawl(None)
    assert user.texts() == BOTH and PAGE in user.captured()
    shutil.rmtree(user.collection / "state")
    user.run("rebuild", user.collection)
    user.run("gaps", user.collection)


def test_exports_refuse_indexes_that_lack_lines(user, anna):
    cut_at_a_line(user.collection / "indexes/index.cdxj")
    assert "rebuild" in user.run("export", user.collection, "--format", "cdx", expect=1).err
    shutil.rmtree(user.collection / "indexes")
    for form in ("wacz", "bag"):
        assert "rebuild" in user.run("export", user.collection, "--format", form, "-o", form, expect=1).err


def without_privileges():
    """Root then obeys file modes, as everyone else does."""
    if os.geteuid() == 0:
        header, nothing = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, nothing) == 0


@pytest.mark.parametrize("old", [False, True])
def test_a_read_only_collection_can_be_read(user, world, old):
    if old:
        format_1.unpack(user.folder)
    else:
        user.crawl(world.page(format_1.SITE, "<p>havn"))
    before = snapshot(user.collection)
    for path in (user.collection, *user.collection.rglob("*")):
        path.chmod(0o555)

    def run(command, *more):
        return user.start(command, user.collection, *more, prepare=without_privileges).wait()

    for words in (["status"], ["why", format_1.SITE], ["gaps"], ["verify"], ["export"]):
        done = run(*words)
        assert done.status in (0, 3), done.out + done.err
    assert "not on record" in done.err
    for form in ("wacz",) if old else ("wacz", "bag"):
        assert (done := run("export", "--format", form, "-o", form)).status == 0, done.err
    assert run("rebuild").status == 1 and snapshot(user.collection) == before


def test_bad_input_is_named(user, world):
    user.crawl(world.page(PAGE, "<p>"))
    assert "not UTF-8" in user.crawl(None, "--note", "bl\udce5", expect=2).err
    assert "regular expression" in user.crawl(None, scope__exclude_regex="a{99999999999999999999}", expect=2).err
    (user.folder / "x.wacz").write_bytes(b"PK")
    assert "unzip" in user.run("verify", "x.wacz", expect=2).err
    for text, cause in (('format = "1"', "whole number"), ("[warc", "line 1|end of document"), ("warc = 1", "warc")):
        (user.collection / "socialcrawl.toml").write_text(text)
        said = user.run("verify", user.collection, expect=2).err
        assert "socialcrawl.toml" in said and any(part in said for part in cause.split("|"))


def test_a_store_that_knows_less_than_the_folder_is_refused(user, world, sandbox):
    world.post(world.person("x", "anna"), "first")
    user.crawl("@anna")
    state = user.collection / "state"
    stale = shutil.copytree(state, user.folder / "stale")
    user.crawl(None)
    spent, billed = user.summary()["harvest"], sandbox.x.billed
    shutil.rmtree(state)
    assert "rebuild" in user.crawl(None, expect=2).err and not (state / "store.sqlite").exists()
    shutil.copytree(stale, state, dirs_exist_ok=True)
    assert "rebuild" in user.crawl(None, expect=2).err
    for command in ("patch", "audit"):
        assert "rebuild" in user.run(command, user.collection, *user.offline, expect=2).err
    assert sandbox.x.billed == billed
    user.run("rebuild", user.collection)
    user.crawl(None)
    assert user.summary()["harvest"]["spent_before"] == spent["spent_before"] + spent.get("spent", 0)


def test_a_commits_lines_are_kept_in_small_documents_and_in_order(tmp_path):
    lines = [f"{number:999}\n" for number in range(5000)]
    with open_store(tmp_path) as store:
        changes = Changes(store, "1")
        changes.lines["log"] = lines
        store.transact(lambda: changes.finish("sender"))
        texts = [chunk.text for chunk in store.scan(LINES, "file", "log")]
    assert "".join(texts) == "".join(lines) and max(map(len, texts)) < 2 << 20


@pytest.mark.slow
def test_mongodb_takes_large_documents_and_a_refusal_is_not_retried(tmp_path, mongo_url):
    with open_store(tmp_path, mongo_url) as store:
        large = PendingLines("a", "log", 0, "line\n" * (5 << 20))
        store.transact(lambda: store.put(LINES, [large]))
        assert store.get(LINES, "a") == large
        with pytest.raises(SocialcrawlError) as refusal:
            store.transact(lambda: store.put(LINES, [PendingLines("b", "log", 0, os.urandom(20 << 20).hex())]))
        assert not isinstance(refusal.value, StoreUnavailable)


@pytest.mark.slow
def test_a_large_excluded_sitemap_finishes_on_mongodb(user, world, mongo_url):
    # Long URLs fill more than a document's 16 MB, in a time that an emulated server can bear.
    urls = "".join(f"<url><loc>https://avis.example/no/{number}{'a' * 2000}</loc></url>" for number in range(9000))
    sitemap = world.page("https://avis.example/sitemap.xml", f"<urlset>{urls}</urlset>", "application/xml")
    run = user.start(*user.arguments(f"{sitemap}\n-https://avis.example/no/", "--store", mongo_url))
    with pymongo.MongoClient(mongo_url) as client:  # the short limit that suits killed workers is too short for this
        before = client.admin.command("setParameter", transactionLifetimeLimitSeconds=600)["was"]
        run.wait(900)
        client.admin.command("setParameter", transactionLifetimeLimitSeconds=before)
    assert run.status == 0, run.err


@pytest.mark.slow
def test_machines_that_share_a_store(user, world, sandbox, mongo_url):
    other, shared = Archivist(user.folder, sandbox, "other"), ("--store", mongo_url)
    for machine in (user, other):
        machine.crawl(world.page(PAGE, "<p>havn"), *shared)
    assert PAGE in [record.url for record in other.records("revisit", "web")]
    assert "--store" in user.crawl(None, expect=2).err
    user.warcs("web")[0].unlink()
    user.crawl(None, *shared)
    assert PAGE in [record.url for record in user.records("response", "web")]


def test_a_store_older_than_its_folder_does_not_say_no_known_gaps(user, world):
    anna = world.person("x", "anna")
    world.post(anna, "first")
    user.crawl("@anna")
    shutil.copytree(user.collection / "state", user.folder / "backup")
    world.post(anna, "second", ago=1)
    user.crawl(None)
    shutil.rmtree(user.collection / "state")
    shutil.copytree(user.folder / "backup", user.collection / "state")
    for command, *options in (["gaps"], ["status"], ["export", "--format", "ids"]):
        assert "the store does not know" in user.run(command, user.collection, *options, expect=2).err


def test_verify_passes_after_a_loss_is_accepted(user, world):
    world.post(world.person("x", "anna"), links=[world.page(PAGE, "<p>")])
    user.crawl("@anna")
    [warc], records = user.warcs("web"), user.records(series="web")
    last = [record for record in records if record.type == "metadata"][-1]
    warc.chmod(0o644)
    os.truncate(warc, last.offset + 20)
    user.run("rebuild", user.collection, "--accept-loss")
    user.crawl(None)
    user.run("rebuild", user.collection)
    user.run("verify", user.collection, expect=0)


def emptied(path):
    path.write_bytes(b"")


def without_its_last_line(path):
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))


def with_another_digit(path):
    """It is still JSON."""
    start, digit, rest = re.fullmatch(rb"(?s)(.*)(\d)(.*)", path.read_bytes()).groups()
    path.write_bytes(start + (b"2" if digit == b"1" else b"1") + rest)


def with_a_bad_byte(path):
    path.write_bytes(path.read_bytes().replace(b":", b"\xff", 1))


def records_of(user):
    return sorted(path for path in user.collection.glob("records/**/[!.]*") if path.is_file())


@pytest.fixture
def library(user):
    for name in ("archive", "indexes"):
        (user.folder / "library" / name).mkdir(parents=True)
    return user.folder / "library"


def care_for(user, world, library):
    """Leaves a record of every kind."""
    area = {"type": "Polygon", "coordinates": [[[8, 54], [13, 54], [13, 58], [8, 54]]]}
    (user.folder / "area.geojson").write_text(json.dumps(area))
    world.post(world.person("x", "anna"), "first", links=[world.page(PAGE, "<p>havn")])
    user.crawl("@anna", scope__polygon="area.geojson")
    user.run("merge", user.collection, library)
    user.run("check", user.collection, *user.offline)
    user.run("withdraw", user.collection, "@anna")


@pytest.mark.slow
def test_damage_to_any_record_is_named_with_a_way_on(user, world, library):
    care_for(user, world, library)
    user.collection = user.collection.rename(user.folder / "moved")
    assert {path.parent.name for path in records_of(user)} >= {"areas", "checks", "merges", "warcs"}
    missed = []
    for path in records_of(user):
        whole = path.read_bytes()
        for spoil in (os.unlink, emptied, cut, without_its_last_line, with_another_digit, with_a_bad_byte):
            spoil(path)
            said = [line for line in verify([user.collection]).problems if path.name in line and "rebuild" in line]
            has_lines = spoil is not os.unlink and whole.count(b"\n") > 1 and ".check." not in path.name
            if not any(re.search(rf"{path.name}:\d+: ", line) or not has_lines for line in said):
                missed.append((path.parent.name, path.name, spoil.__name__))
            path.write_bytes(whole)
    assert missed == [] and verify([user.collection]).problems == []


@pytest.mark.slow
def test_rebuild_restores_records_or_puts_their_loss_on_record(user, world, library):
    care_for(user, world, library)
    kinds = ("merges/*", "warcs/*", "harvests/*", "prefixes.json", "plugins.json", "collection.json")
    before = {path: path.read_bytes() for kind in kinds for path in user.collection.glob(f"records/{kind}")}
    for spoil in (os.unlink, with_another_digit):
        for path in before:
            spoil(path)
        out = user.run("rebuild", user.collection).out
        assert all(path.name in out and path.read_bytes() == data for path, data in before.items())
    for pattern in ("checks/*", "inventory.jsonl"):
        [path] = user.collection.glob(f"records/{pattern}")
        cut(path)
        assert path.name in user.run("rebuild", user.collection, expect=3).out
        assert path.name in user.run("rebuild", user.collection, "--accept-loss").out
        assert path.name in user.run("verify", user.collection).out
    cut(path)
    user.run("verify", user.collection, expect=1)  # one accepted loss does not cover the next


@pytest.mark.parametrize("old", [False, True])
def test_a_withdrawal_reaches_the_target_of_a_lost_merge_record(user, world, library, old):
    if old:
        format_1.unpack(user.folder)
        user.run("verify", user.collection)
        user.run("withdraw", user.collection, "https://x.com/anna")
    else:
        user.crawl(world.page(format_1.SITE, "<p>havn"))
        user.run("merge", user.collection, library)
    [record] = user.collection.glob("records/merges/*")
    record.unlink()
    assert record.name in user.run("withdraw", user.collection, format_1.SITE).err
    assert record.exists() and record.name not in user.run("verify", user.collection).out
    assert format_1.SITE not in {url for _, url in indexed(library)}


@pytest.mark.slow
def test_check_names_an_earlier_check_that_is_lost(user, world):
    user.crawl(world.page(PAGE, "<p>havn"))
    user.run("check", user.collection, *user.offline)
    [record] = user.collection.glob("records/checks/*")
    cut(record)
    assert record.name in user.run("check", user.collection, *user.offline, expect=3).out


@pytest.mark.parametrize("name", ["events", "inventory"])
def test_a_log_that_is_gone_with_its_checksum_is_missed(user, world, name):
    user.crawl(world.page(PAGE, "<p>havn"))
    for path in user.collection.glob(f"records/{name}.*"):
        path.unlink()
    user.crawl(None, expect=None)
    assert f"{name}.jsonl" in user.run("verify", user.collection, expect=1).out


@pytest.mark.slow
def test_an_open_harvests_journal_is_held_against_the_store(user):
    format_1.unpack(user.folder)
    journal = max(user.collection.glob("records/journal/*"))
    whole = journal.read_bytes()
    journal.write_bytes(whole.replace(b'"at":1', b'"at":2', 1))
    assert f"{journal.name}:1: " in user.run("verify", user.collection, expect=1).out
    journal.write_bytes(whole)
    without_its_last_line(journal)  # as a kill may leave it
    assert journal.name in user.run("verify", user.collection).out
    user.run("rebuild", user.collection)
    assert journal.read_bytes() == whole


@pytest.mark.slow
def test_a_kill_while_records_are_written_raises_no_alarm(user, world, library):
    """Each command leaves a copy of the folder as it is before and after every rename in records/."""
    start = user.start
    user.start = lambda *words: start(*words, prepare=Photographer(user.collection))
    care_for(user, world, library)
    user.run("merge", user.collection, library, "--undo")
    user.crawl("@anna\n-https://other.example/")
    moments = [path for path in user.folder.glob("moments/*") if any(path.glob("archive/*.gz"))]
    assert len(moments) > 10
    for moment in user.folder.glob("moments/*"):
        assert [flaw.text for flaw in RecordCheck(moment).flaws()] == []


class Photographer:
    def __init__(self, collection):
        self.collection = collection

    def __call__(self):
        rename = Path.replace

        def replace(draft, path):
            self.copy(path)
            rename(draft, path)
            self.copy(path)

        Path.replace = replace

    def copy(self, path):
        if self.collection / "records" in Path(path).parents and (self.collection / "socialcrawl.toml").exists():
            folder = self.collection.parent / "moments" / os.urandom(8).hex()
            shutil.copytree(self.collection, folder, ignore=shutil.ignore_patterns("state"))


@pytest.mark.slow
@pytest.mark.parametrize(("series", "spoil"), [("web", os.unlink), ("api", cut)])
def test_an_accepted_loss_mends_a_shared_store(user, world, sandbox, mongo_url, series, spoil):
    other, shared = Archivist(user.folder, sandbox, "other"), ("--store", mongo_url)
    anna = world.person("x", "anna")
    world.post(anna, "first", links=[world.page(PAGE, "<p>havn")])
    user.crawl("@anna", *shared)
    spent = user.summary()["harvest"]["spent"]
    spoil(lost := user.warcs(series)[0])
    user.run("rebuild", user.collection, "--accept-loss")
    assert "rebuild --store" in user.crawl(None, *shared, expect=2).err
    assert lost.name in user.run("rebuild", user.collection, "--accept-loss", *shared).out
    assert '"lost"' in user.run("gaps", user.collection, "--json", *shared, expect=3).out
    world.post(anna, "second")
    other.crawl("@anna", *shared)
    assert other.texts(*shared) == BOTH and other.summary()["harvest"]["spent_before"] == spent
    assert series == "api" or PAGE in [record.url for record in other.records("response", "web")]
    assert "--gathered" in user.run("rebuild", user.collection, "--accept-loss", *shared, expect=1).err
    for name in ("archive", "indexes", "harvests", "records/journal", "records/harvests"):
        shutil.copytree(other.collection / name, user.collection / name, dirs_exist_ok=True)
    user.run("rebuild", user.collection, *shared)
    user.run("verify", user.collection)
    user.run("gaps", user.collection, *shared)


@pytest.mark.slow
def test_a_shared_store_is_rebuilt_without_a_machine_only_once_it_is_stopped_and_given_up(
    user, world, sandbox, mongo_url
):
    async def hold(request, answer):
        while request.path == "/slow" and not released:
            await asyncio.sleep(0.1)
        return await answer()

    other, shared = Archivist(user.folder, sandbox, "other"), ("--store", mongo_url)
    seed, released, sandbox.intercept = world.page("https://avis.example/slow", "<p>langsom"), False, hold
    user.crawl(world.page(PAGE, "<p>havn"), *shared)
    run = other.start(*other.arguments(f"{PAGE}\n{seed}", *shared, network__timeout=300, workers__lease_seconds=30))
    until(lambda: any(hit.url == seed for hit in sandbox.hits), timeout=200)
    arguments = ("rebuild", user.collection, "--accept-loss", *shared)
    assert "worker" in user.run(*arguments, "--gathered", expect=1).err
    released = True
    assert run.wait(300).status == 0
    assert "--gathered" in user.run(*arguments, expect=1).err
    assert other.warcs("web")[0].name in user.run(*arguments, "--gathered").out
    user.crawl(f"{PAGE}\n{seed}", *shared)
    assert seed in [record.url for record in user.records("response", "web")]


def die_while_it_is_filled():
    from socialcrawl.store.mongo import MongoStore

    put = MongoStore.put
    MongoStore.put = lambda store, table, rows: os._exit(9) if table.name == "files" else put(store, table, rows)


@pytest.mark.slow
def test_a_shared_store_that_is_half_rebuilt_is_refused(user, world, mongo_url):
    shared = ("--store", mongo_url)
    user.crawl(world.page(PAGE, "<p>havn"), *shared)
    user.warcs("web")[0].unlink()
    assert "--accept-loss" in user.run("rebuild", user.collection, *shared, expect=1).err
    user.start("rebuild", user.collection, "--accept-loss", *shared, prepare=die_while_it_is_filled).wait()
    assert "cut off" in user.crawl(None, *shared, expect=2).err
    user.run("rebuild", user.collection, *shared)
    user.crawl(None, *shared)
    assert PAGE in [record.url for record in user.records("response", "web")]


@pytest.mark.slow
def test_an_open_harvest_goes_on_after_its_shared_store_is_rebuilt(user, world, mongo_url):
    shared = ("--store", mongo_url)
    world.post(world.person("x", "anna"), "first")
    user.start(*user.arguments("@anna", *shared), prepare=die_before_committing_a_timeline).wait()
    assert "Mended" not in user.run("rebuild", user.collection, *shared).out
    assert not any(user.collection.glob("records/journal/*"))
    assert "Resuming" in user.crawl(None, *shared).err and user.texts(*shared) == ["first"]
    user.run("verify", user.collection)


def test_verify_goes_on_past_a_damaged_description(user, world):
    user.crawl(world.page(PAGE, "<p>havn"))
    cut(user.collection / "records/collection.json")
    assert "collection.json:" in user.run("verify", user.collection, expect=1).out
    assert "restored from its copy" in user.run("rebuild", user.collection).out


def test_events_that_are_restored_from_before_a_withdrawal_do_not_lift_it(user, world):
    world.post(world.person("x", "anna"), "hej")
    user.crawl("@anna")
    pair = [user.collection / "records" / name for name in ("events.jsonl", "events.check.json")]
    [post], backup = user.posts(), [path.read_bytes() for path in pair]
    user.run("withdraw", user.collection, post["url"])
    for path, data in zip(pair, backup, strict=True):
        path.write_bytes(data)
    for command in ("verify", "export", "rebuild"):
        run = user.run(command, user.collection, expect=1)
        assert "older than" in run.out + run.err
    assert "withdraw that anew" in user.run("rebuild", user.collection, "--accept-loss", expect=None).out
    user.run("verify", user.collection)


def test_a_lost_area_is_restored(user, world):
    (user.folder / "area.json").write_text('{"type": "Polygon", "coordinates": [[[8, 54], [13, 54], [13, 58]]]}')
    user.crawl(world.page(PAGE, "<p>havn"), "--polygon", "area.json")
    shutil.rmtree(user.collection / "records/areas")
    assert "restored from its copy" in user.run("rebuild", user.collection).out
    user.run("verify", user.collection)


@pytest.mark.slow
def test_a_cut_warc_is_named_by_the_wacz_export(user, world):
    user.crawl(world.page(PAGE, "<p>havn"))
    cut(warc := user.warcs("web")[0])
    err = user.run("export", user.collection, "--format", "wacz", "-o", "out.wacz", expect=1).err
    assert warc.name in err and "Traceback" not in err


def test_a_large_record_that_is_rewritten_does_not_fill_the_inventory(tmp_path):
    collection, stop = Collection(tmp_path), threading.Event()
    collection.keep(small := collection.records / "prefixes.json", b'{"format": 1}')
    large = collection.records / "warcs/1.json"

    def watch():
        return next(filter(None, (collection.inventory.log.damage() for _ in iter(stop.is_set, True))), "")

    with ThreadPoolExecutor(1) as beside:
        watched = beside.submit(watch)
        try:
            for number in range(30):
                collection.keep(large, last := json.dumps({"format": 1, "warcs": [], "n": f"{number:050000}"}).encode())
        finally:
            stop.set()
    assert not watched.result() and collection.inventory.log.path.stat().st_size < 6 * len(last)
    large.unlink(), small.unlink()
    assert collection.inventory.read([large, small])[0] == [last, b'{"format": 1}']
