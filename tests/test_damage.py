"""Damaged, incomplete and read-only folders, and stores that know less than their folder."""

import ctypes
import os
import shutil

import format_1
import pytest
from harness import Archivist, snapshot

from socialcrawl.schema.tables import LINES, PendingLines
from socialcrawl.store import StoreUnavailable, open_store
from socialcrawl.store.changes import Changes
from socialcrawl.util.errors import SocialcrawlError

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
    run = user.start(*user.arguments(f"{sitemap}\n-https://avis.example/no/", "--store", mongo_url)).wait(200)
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
