"""The processes that file posts and make views on other cores only save time: the result is the same without them."""

import gzip
import os
import re
import sqlite3
import time
import zipfile
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from harness import Archivist, until
from library import indexed, unpacked
from socialcrawl_extractors.x.sandbox import post_url

from socialcrawl.catalog import background
from socialcrawl.schema.tables import FILES
from socialcrawl.views import helpers

pytestmark = pytest.mark.slow
COUNT = 2600
SETTINGS = {"discover__hops": 0, "budget__usd": 1000}


@pytest.fixture
def posts(world):
    people = [world.person("x", f"p{number}") for number in range(40)]
    made = []
    for number in range(COUNT):
        details = {"reply_to": made[number // 2]} if number % 9 == 1 else {}
        mentions = [world.person("x", f"named{number}")] if number % 500 == 0 else []
        made.append(
            world.post(people[number % 39], f"w{number}q", 9000 - number, tags=["t"], mentions=mentions, **details)
        )
    return made


def with_cores(count, then=lambda site, started: None):
    """`then` is called once the helpers of the views have started."""
    background.spare_cores = helpers.spare_cores = lambda: count
    helpers._POSTS_A_HELPER, start = 1000, helpers.Helpers.__init__

    def starting(self, site, *others):
        start(self, site, *others)
        then(site, [helper for helper, _ in self._started])

    helpers.Helpers.__init__ = starting


def await_them(_site, started):
    assert started and [helper.status() for helper in started] == [0] * len(started)


def kill_it(site, started, is_committed):
    def has_begun():
        if is_committed:
            return any("-views-" in file.name for file in site.opened.store.scan(FILES))
        return any(site.opened.collection.archive.glob("*-views-*"))

    while not has_begun():
        time.sleep(0.002)
    started[0].close()
    assert started[0].status() < 0


def views(user):
    """Without what differs from one harvest to the next: times of capture, and places in WARCs."""
    changing = re.compile(rb"(?s)<details><summary>Captured.*?</details>")
    found = {record.url: changing.sub(b"", record.block) for record in user.records("resource", "views")}
    return found, {url for _, url in indexed(user.collection) if not url.startswith("metadata:")}


def harvest(user, prepare):
    run = user.start(*user.arguments("x search #t\n-t.co\n-media.sandbox.example", **SETTINGS), prepare=prepare)
    assert run.wait(200).status == 0, run.err


@pytest.mark.parametrize(
    ("cores", "then"),
    [(2, await_them), (1, partial(kill_it, is_committed=True)), (1, partial(kill_it, is_committed=False))],
    ids=["two", "killed after a commit", "killed before one"],
)
def test_the_views_are_those_that_one_process_makes(user, sandbox, posts, cores, then):
    harvest(user, partial(with_cores, cores, then))
    (folder := user.folder / "alone").mkdir()
    with Archivist(folder, sandbox) as alone:
        harvest(alone, partial(with_cores, 0))
        assert len(alone.warcs("views")) == 1 and "https://x.com/named500" in views(alone)[0]
        assert views(user) == views(alone)
    assert not list(user.collection.glob("archive/*.open"))
    assert {path.name for path in user.warcs()} == {file["name"] for file in user.summary()["warcs"]}
    user.run("verify", user.collection)
    assert len(user.posts("--query", "w2599q OR w0q")) == 2


def test_helpers_show_nothing_that_is_withdrawn_and_serve_a_rebuild_and_a_package(user, posts):
    user.crawl("x search #nothing", **SETTINGS)
    user.run("withdraw", user.collection, post_url(posts[7]))
    harvest(user, partial(with_cores, 1, await_them))
    written = unpacked(user.collection / "archive").count(b"w7q"), user.warcs("views")
    assert not [body for body in views(user)[0].values() if b"w7q" in body] and written[0] == 1  # the API's reply
    assert user.start("rebuild", user.collection, prepare=partial(with_cores, 1, await_them)).wait(200).status == 0
    assert user.warcs("views") == written[1]
    user.run("restore", user.collection, post_url(posts[7]))
    export = user.start(
        "export", user.collection, "--format", "wacz", "-o", "all.wacz", prepare=partial(with_cores, 1, await_them)
    )
    assert export.wait(200).status == 0, export.err
    with zipfile.ZipFile(user.folder / "all.wacz") as package:
        packed = b"".join(
            gzip.decompress(package.read(name)) for name in package.namelist() if name.endswith("warc.gz")
        )
    assert set(re.findall(rb'<p class="text[^>]*>w(\d+)q', packed)) == {b"%d" % number for number in range(COUNT)}
    assert packed.count(b"Source and citation") == COUNT


def helpers_of(parent):
    commands = (
        path for path in Path("/proc").glob("[0-9]*/cmdline") if b"socialcrawl.catalog.background" in read(path)
    )
    return [
        path for path in commands if read(path.with_name("stat")).rpartition(b")")[2].split()[1:2] == [b"%d" % parent]
    ]


def read(path):
    try:
        return path.read_bytes()
    except OSError:
        return b""


def filed(user):
    if not (path := user.collection / "state/catalog/catalog.sqlite").exists():
        return 0
    with closing(sqlite3.connect(path)) as database:
        has_table = database.execute("SELECT 1 FROM sqlite_master WHERE name = 'posts'").fetchall()
        return database.execute("SELECT count(*) FROM posts").fetchone()[0] if has_table else 0


def test_posts_are_filed_while_the_crawl_goes_on_and_the_helper_ends_with_it(user, world, posts):
    world.page("https://slow.example/", "".join(f'<a href="/{n}">{n}</a>' for n in range(300)))
    pace = {"politeness__min_delay": 0.5, "politeness__max_delay": 0.5, "web__hops": 1, "warc__views": "false"}
    seeds = "x search #t\nhttps://slow.example/\n-t.co\n-media.sandbox.example"
    run = user.start(*user.arguments(seeds, **SETTINGS | pace), prepare=partial(with_cores, 1))
    until(lambda: filed(user) >= 2000, 100)
    [helper] = helpers_of(run.process.pid)
    os.kill(run.process.pid, 9)  # and not its group
    until(lambda: not read(helper), 10)
    user.crawl(None, expect=None, scope__exclude="slow.example")
    assert filed(user) == len(user.posts("--query", "t")) == COUNT
