"""Importing, with the bundled reader of twarc's files."""

import codecs
import contextlib
import gzip
import json
import os

import pytest
from harness import hits

from socialcrawl.testing import Archivist


@pytest.fixture
def saved(user, world, sandbox):
    """A file in twarc's form, with a page of two posts and a page of one."""
    anna = world.person("x", "anna")
    for number in range(3):
        world.post(anna, f"post{number}", ago=200 + number, links=[world.page("https://avis.example/", "<p>")])
    sandbox.x.page_size, source = 2, Archivist(user.folder, sandbox, "source")
    source.crawl("@anna")
    source.run("export", source.collection, "--format", "twarc", "-o", "saved.jsonl")
    sandbox.hits.clear()
    return user.folder / "saved.jsonl"


def test_imported_posts_are_held_like_others_and_twice_is_once(user, sandbox, saved):
    packed = saved.with_suffix(".gz")
    packed.write_bytes(gzip.compress(saved.read_bytes()))
    assert "3 posts from 0 API calls" in user.run("import", packed, "-o", user.collection).out
    posts = user.posts()
    assert "0 posts" in user.run("import", saved, "-o", user.collection).out
    assert user.posts() == posts and not sandbox.hits and user.summary()["spent_usd"] == 0
    assert [record.type for record in user.records(series="api")] == ["warcinfo", "resource", "metadata"]
    assert "imported  from saved.gz" in user.why(posts[0]["url"])
    assert posts[0]["url"] in {record.url for record in user.records("resource", "views")}
    assert user.run("export", user.collection, "--format", "twarc").out == saved.read_text()

    user.run("withdraw", user.collection, posts[0]["url"])
    assert "urn:import:twarc" in (user.collection / "withheld/index.cdxj").read_text()
    user.run("rebuild", user.collection)
    assert user.posts() == posts[1:] and "Last import" in user.run("status", user.collection).out
    user.run("verify", user.collection)


def test_a_file_never_replaces_a_capture_and_a_capture_replaces_a_files_post(user, sandbox, saved):
    saved.write_text(saved.read_text().replace('"post', '"forged').replace('"Anna"', '"Forged"'))
    user.crawl("x search post0", discover__hops=0)
    user.run("import", saved, "-o", user.collection)
    assert user.texts() == ["forged1", "forged2", "post0"]
    sandbox.hits.clear()
    user.crawl("x search post0", scope__max_hops=9, discover__hops=0)  # judged again, but still not followed
    assert not hits(sandbox, "/users/")
    user.crawl("@anna")
    assert user.texts() == ["post0", "post1", "post2"]
    user.run("rebuild", user.collection)
    assert user.texts() == ["post0", "post1", "post2"]


def test_a_bad_line_costs_that_line_and_a_protected_account_stays_out(user, saved):
    first, second = saved.read_text().splitlines()
    protected = second.replace('"protected":false', '"protected":true')
    saved.write_text("\r\n".join([first[:-20], "", json.dumps({"what": 1}), protected, first]))
    run = user.run("import", saved, "-o", user.collection, expect=3)
    assert [gap["subject"] for gap in user.gaps()] == [f"{saved}:1", f"{saved}:3"] and "no page of posts" in run.out
    assert user.texts() == ["post0", "post1"] and b"post2" not in user.everything_written()


def test_a_file_that_cannot_be_imported_leaves_no_trace(user, saved):
    (user.folder / "other.csv").write_text("a,b\n")
    assert "other.csv:1: no importer recognises it" in user.run("import", saved, "other.csv", "-o", "c", expect=2).err
    assert "absent: No such file" in user.run("import", "absent", "-o", "c", expect=2).err
    assert not (user.folder / "c").exists()


def test_twarcs_own_files(user, corpus):
    files = sorted(corpus.glob("api/x/v2/twarc_*"))
    assert files
    user.run("import", *files, "--importer", "twarc", "-o", user.collection, expect=3)
    expected = set()
    for line in (line for path in files for line in path.read_bytes().split(b"\n")):
        with contextlib.suppress(ValueError):
            data = json.loads(line).get("data", [])
            expected |= {item["id"] for item in (data if isinstance(data, list) else [data]) if "text" in item}
    edits = {post["url"].rpartition("/")[2] for post in user.posts("--edited")}
    assert edits and {post["id"] for post in user.posts()} | edits == expected


@pytest.mark.parametrize("spelling", ["2022-03-01 10:00:00Z", "2022-03-01T15:30:00+05:30", "2022-03-01T10:00:00.250Z"])
def test_a_time_means_the_same_however_it_is_spelt(user, saved, spelling):
    page = json.loads(saved.read_text().splitlines()[0])
    page["data"][0]["created_at"] = spelling
    del page["data"][1]["text"]  # which must not cost the page
    saved.write_text(json.dumps(page))
    user.run("import", saved, "-o", user.collection, expect=None)
    assert [post["created_at"] for post in user.posts() if post["text"]] == ["2022-03-01T10:00:00Z"]


def page_of(id, author_id, handle=None):
    post = {"id": str(id), "text": f"old{id}", "author_id": str(author_id), "created_at": "2022-03-01T10:00:00.000Z"}
    users = [{"id": str(author_id), "username": handle, "name": handle}] if handle else []
    origin = {"url": "https://api.twitter.com/2/tweets/search/all?tweet.fields=", "version": "2"}
    return json.dumps({"data": [post], "includes": {"users": users}, "__twarc": origin}).encode() + b"\n"


def test_a_pipe_is_read_whole(user):
    os.mkfifo(pipe := user.folder / "pipe")
    run = user.start("import", pipe, "-o", user.collection)
    pipe.write_bytes(b"".join(page_of(n, 5, "bo") for n in range(1, 4)))
    assert run.wait().status == 0 and user.texts() == ["old1", "old2", "old3"]


def test_a_byte_order_mark_costs_nothing_and_a_cut_gzip_only_its_end(user):
    (user.folder / "marked").write_bytes(codecs.BOM_UTF8 + page_of(1, 5, "bo"))
    user.run("import", "marked", "-o", user.collection)
    (user.folder / "cut").write_bytes(gzip.compress(page_of(2, 5, "bo") + page_of(3, 5, "bo"), 0)[:-40])
    assert "the rest of the file was not read" in user.run("import", "cut", "-o", user.collection, expect=3).out
    assert user.texts() == ["old1", "old2"]


def test_a_date_that_cannot_be_read_is_a_gap(user):
    (user.folder / "odd").write_bytes(page_of(1, 5, "bo").replace(b"2022-03-01T10:00:00.000Z", b"last Tuesday"))
    assert "last Tuesday" in user.run("import", "odd", "-o", user.collection, expect=3).out
    assert user.texts() == ["old1"]


def die_in_second_file():
    from socialcrawl.maintenance.importing.writing import Writer

    write, files = Writer.write, iter(range(9))
    Writer.write = lambda *arguments: os.killpg(0, 9) if next(files) else write(*arguments)


@pytest.mark.parametrize("then", ["crawl", "another", "again"])
def test_an_interrupted_import_is_a_gap_until_it_is_run_again(user, world, then):
    for number, name in enumerate("abc", 1):
        (user.folder / name).write_bytes(page_of(number, 5, "bo") + (b"{\n" if name == "a" else b""))
    assert user.start("import", "a", "b", "-o", user.collection, prepare=die_in_second_file).wait().status == -9
    if then == "crawl":
        user.crawl(world.page("https://avis.example/", "<p>"), expect=3)
    else:
        user.run("import", "c" if then == "another" else "./b", "-o", user.collection, expect=3)
    unread = [] if then == "again" else ["b"]
    assert sorted(gap["subject"].rpartition("/")[2] for gap in user.gaps()) == ["a:2", *unread]


def test_authors_that_a_file_barely_names_can_be_withdrawn(user, world):
    anna = world.person("x", "anna")
    world.post(anna, "new")
    user.crawl("@anna")
    (user.folder / "f").write_bytes(page_of(1, 5) + page_of(2, anna.id, "anna_old"))
    user.run("import", "f", "-o", user.collection)
    assert "imported" in user.why("x timeline 5")
    user.run("withdraw", user.collection, "x timeline 5")
    assert user.texts() == ["new", "old2"]
    user.run("withdraw", user.collection, "@anna_old")
    assert user.texts() == []


@pytest.mark.parametrize("import_first", [False, True])
def test_two_accounts_that_had_one_handle_are_kept_apart(user, world, import_first):
    world.post(world.person("x", "anna"), "new")
    (user.folder / "f").write_bytes(page_of(1, 55, "anna"))
    steps = [lambda: user.crawl("@anna"), lambda: user.run("import", "f", "-o", user.collection)]
    for step in steps[::-1] if import_first else steps:
        step()
    views = {record.url: record.block for record in user.records("resource", "views")}
    assert b"new" in views["https://x.com/anna"] and b"old1" not in views["https://x.com/anna"]
    assert b"old1" in views["https://x.com/anna?account=55"]
    assert "id:55" in user.run("withdraw", user.collection, "@anna", expect=3).out and user.texts() == ["old1"]
    user.run("withdraw", user.collection, "x timeline id:55")
    assert user.texts() == []


def test_the_url_of_a_namesakes_view_names_the_namesake(user, world):
    world.post(world.person("x", "anna"), "new")
    user.crawl("@anna")
    (user.folder / "f").write_bytes(page_of(1, 55, "anna"))
    user.run("import", "f", "-o", user.collection)
    url = "https://x.com/anna?account=55"
    assert "imported" in user.why(url)
    user.run("withdraw", user.collection, url)
    assert user.texts() == ["new"]


def test_a_namesakes_view_is_emptied_when_the_namesake_leaves_the_scope(user, world):
    world.post(world.person("x", "anna"), "new")
    user.crawl("@anna")
    (user.folder / "f").write_bytes(page_of(1, 55, "anna"))
    user.run("import", "f", "-o", user.collection)
    user.crawl(None, "--country", "FO")
    views = {record.url: record.block for record in user.records("resource", "views")}
    assert user.texts() == ["new"] and b"old1" not in views["https://x.com/anna?account=55"]


def test_a_handle_means_one_account_in_all_collections_of_a_set(user, world, sandbox):
    anna = world.person("x", "anna")
    world.post(anna, "new")
    user.crawl("@anna")
    anna.handle = "anna2"
    later, imported = (Archivist(user.folder, sandbox, name) for name in ("later", "imported"))
    later.crawl("@anna2")
    (user.folder / "f").write_bytes(page_of(1, 55, "anna2"))
    imported.run("import", "f", "-o", imported.collection)
    assert "id:55" in user.run("withdraw", user.folder, "https://x.com/anna2", expect=3).out
    assert (user.texts(), later.texts(), imported.texts()) == ([], [], ["old1"])
    user.run("restore", user.folder, "@anna2")
    assert (user.texts(), later.texts()) == (["new"], ["new"])
