"""Importing, with the bundled reader of twarc's files."""

import contextlib
import gzip
import json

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
    assert [record.type for record in user.records(stream="api")] == ["warcinfo", "resource", "metadata"]
    assert "imported  from saved.gz" in user.why(posts[0]["url"])
    assert posts[0]["url"] in {record.url for record in user.records("resource", "views")}
    assert user.run("export", user.collection, "--format", "twarc").out == saved.read_text()

    user.run("withdraw", user.collection, posts[0]["url"])
    assert "urn:import:twarc" in next(user.collection.glob("acl/*")).read_text()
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
    saved.write_text("\r\n".join([first[:-20], "", json.dumps({"id": "1", "text": "flat"}), protected, first]))
    run = user.run("import", saved, "-o", user.collection, expect=3)
    assert [gap["subject"] for gap in user.gaps()] == [f"{saved}:1", f"{saved}:3"] and "flattened" in run.out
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
    assert {post["id"] for post in user.posts()} == expected


@pytest.mark.parametrize("spelling", ["2022-03-01 10:00:00Z", "2022-03-01T15:30:00+05:30", "2022-03-01T10:00:00.250Z"])
def test_a_time_means_the_same_however_it_is_spelt(user, saved, spelling):
    page = json.loads(saved.read_text().splitlines()[0])
    page["data"][0]["created_at"] = spelling
    del page["data"][1]["text"]  # which must not cost the page
    saved.write_text(json.dumps(page))
    user.run("import", saved, "-o", user.collection, expect=None)
    assert [post["created_at"] for post in user.posts() if post["text"]] == ["2022-03-01T10:00:00Z"]
