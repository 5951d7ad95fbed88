"""What an order can name, whom it binds and for how long, and how it is shown."""

import os
import time
from functools import partial, reduce
from importlib import import_module

import pytest
from harness import Archivist, free_port, get, hits, listening, snapshot, tool, until
from library import PHOTO, files_with, indexed, picture, served, text_of, unpacked
from test_history_cases import exported

from socialcrawl.collection.folder import Collection
from socialcrawl.publish.enforcing import order_waits
from socialcrawl.util import times

slow = pytest.mark.slow


def urls_in(collection):
    return {url for _, url in indexed(collection) if url.startswith("http") and not url.endswith("robots.txt")}


def test_a_dry_run_lists_copies_and_versions_and_changes_nothing(user, world, secret, target):
    world.edit(world.messages[0], "SECRET edited")
    user.crawl(None)
    user.run("merge", user.collection, target)
    user.run("export", user.collection, "--format", "csv", "-o", "old.csv")
    before = [snapshot(folder) for folder in (target, user.collection / "indexes", user.collection / "records")]
    out = user.run("withdraw", user.collection, secret, "--dry-run").out
    assert all(part in out for part in ("2 versions", PHOTO, f"The merged target {target} has", "old.csv"))
    assert [snapshot(folder) for folder in (target, user.collection / "indexes", user.collection / "records")] == before


@slow
def test_an_embargo_ends_by_itself(user, secret, target):
    user.run("merge", user.collection, target)
    assert "has passed" in user.run("withdraw", user.collection, secret, "--until", "2020-01-01", expect=2).err
    end = int(time.time()) + 8
    user.run("withdraw", user.collection, secret, "--until", times.iso(end))
    assert b"SECRET" not in unpacked(target) and f"until {times.iso(end)}" in user.why(secret)
    until(lambda: time.time() > end)
    assert "SECRET" in user.texts() and "embargo" in user.run("status", user.collection, expect=None).out
    user.run("run-due", user.collection)
    assert b"SECRET photo" in unpacked(target) and "No order stands" in user.run("locate", user.collection).out


@slow
@pytest.mark.parametrize(
    ("what", "gone"),
    [
        ("avis.example", {0, 1, 2, 3}),
        ("http://(example,avis,", {0, 1, 2, 3}),
        ("https://avis.example/news/*", {1, 2}),
        ("https://avis.example/", {0}),
    ],
)
def test_a_host_or_a_prefix_takes_what_is_under_it_and_no_more(user, world, what, gone):
    paths = ("avis.example/", "avis.example/news/1", "www.avis.example/news/2", "blog.avis.example/", "avisen.example/")
    pages = [world.page(f"https://{path}", f"<p>{number}") for number, path in enumerate(paths)]
    user.crawl("\n".join(pages))
    user.run("withdraw", user.collection, what)
    user.sandbox.hits.clear()
    user.crawl(None)
    kept = {page for number, page in enumerate(pages) if number not in gone}
    assert urls_in(user.collection) & set(pages) == kept == {hit.url for hit in hits(user.sandbox, "example")}
    user.run("restore", user.collection, what)
    assert urls_in(user.collection) >= set(pages)


def test_a_file_of_subjects_is_taken_whole_or_not_at_all(user, secret):
    (file := user.folder / "order.csv").write_text(f"Court order 7\n\nurl;note\n{secret};x\nx search klima;y\n")
    assert "order.csv:5:" in user.run("withdraw", user.collection, file, expect=2).err and "SECRET" in user.texts()
    for text in ("anna\nprivat\n", "@anna\n-avis.example\n"):
        (user.folder / "order.txt").write_text(text)
        assert "order.txt:2:" in user.run("withdraw", user.collection, "order.txt", expect=2).err
    assert "No such file" in user.run("withdraw", user.collection, "order.docx", expect=2).err
    file.write_text(f"url;note\n{secret};x\n;\nhttps://x.com/BO;y\n")
    user.run("withdraw", user.collection, file)
    assert user.texts() == []


@slow
@pytest.mark.parametrize("command", [("withdraw",), ("erase", "--reason", "r", "--yes")], ids=lambda words: words[0])
def test_what_is_not_held_yet_is_kept_out(user, world, command):
    bo, anna = world.person("x", "bo"), world.person("x", "anna")
    world.post(bo, "first", 900)
    user.crawl("@bo")
    user.run(command[0], user.collection, "@Anna", *command[1:])
    world.post(bo, "comment", 50, quote_of=world.post(anna, "SECRET", 100), mentions=[anna])
    user.crawl(None)
    assert user.texts() == ["comment", "first"] and not hits(user.sandbox, f"/users/{anna.id}/")
    assert b"SECRET" not in exported(user, "wacz") + exported(user, "twarc")
    assert command[0] == "withdraw" or files_with(b"SECRET", user.collection) == []


@slow
def test_exports_lose_the_link_by_which_a_quote_names_a_withdrawn_author(user, secret):
    user.run("withdraw", user.collection, "@anna")
    for format in ("jsonl", "csv", "twarc", "graphml", "accounts", "wacz"):
        assert b"anna" not in exported(user, format).lower(), format


@slow
def test_an_imported_quote_does_not_name_a_withdrawn_author(user, sandbox, secret):
    user.run("export", user.collection, "--format", "twarc", "-o", "t.jsonl")
    other = Archivist(user.folder, sandbox, "other")
    other.run("import", "t.jsonl", "-o", other.collection)
    other.run("withdraw", other.collection, "@anna")
    assert b"anna" not in exported(other, "wacz")


@slow
def test_an_order_on_a_set_binds_every_member_now_and_later(user, world, sandbox):
    world.post(world.person("x", "bo"), "comment", quote_of=world.post(world.person("x", "anna"), "SECRET", 900))
    (root := user.folder / "set").mkdir()
    one, broken, two, later = (Archivist(user.folder, sandbox, f"set/{name}") for name in ("a", "b", "c", "d"))
    for member, seeds in ((one, "@anna"), (broken, "@anna"), (two, "@bo")):
        member.crawl(seeds)
    (broken.collection / "state").rename(user.folder / "state")
    assert "b: Could not do it here" in user.run("withdraw", root, "@anna", expect=3).out
    later.crawl("@anna\n@bo", expect=None)
    assert one.texts() == [] and two.texts() == later.texts() == ["comment"]
    assert b"SECRET" not in exported(two, "wacz") + exported(later, "wacz")
    broken.run("rebuild", broken.collection)
    assert broken.texts() == []
    user.run("restore", root, "@anna")
    assert one.texts() == broken.texts() == ["SECRET"]


def test_why_status_and_locate_show_an_order(user, secret, target):
    user.run("merge", user.collection, target)
    user.run("export", user.collection, "--format", "wacz", "-o", "old.wacz")
    statement = user.run("locate", user.collection, "@anna").out
    assert all(part in statement for part in ("replayed here", "SHA-256", str(target), "old.wacz", "Not covered"))
    assert {line.rpartition("; ")[2] for line in statement.splitlines() if "api.x.com" in line} == {"indexed here"}
    user.run("withdraw", user.collection, "@anna", "--reason", "case 7")
    for out in (user.why(secret), user.why(PHOTO), user.run("status", user.collection).out):
        assert "Withdrawn: account x " in out and "case 7" in out
    statement = user.run("locate", user.collection, "@anna").out
    assert "indexed here" not in statement and "replayed here" not in statement and "has 0 captures" in statement


@slow
def test_an_order_stops_a_running_crawl_from_asking(user, world):
    world.page("https://slow.example/", "".join(f"<a href=/{n}>x</a>" for n in range(400)))
    for number in range(400):
        world.page(f"https://slow.example/{number}", "<p>SECRET")
    pause = {"politeness__min_delay": 0.1, "politeness__max_delay": 0.1}
    run = user.start(*user.arguments("https://slow.example/", web__hops=1, **pause))
    until(lambda: len(hits(user.sandbox, "slow.example")) > 5)
    user.run("withdraw", user.collection, "slow.example")
    assert run.wait().status == 0 and len(hits(user.sandbox, "slow.example")) < 300
    assert urls_in(user.collection) == set()


def stall_in(module, function, sign):
    """It stands still there for as long as the sign that it puts up is left."""
    *owners, function = function.split(".")
    real = getattr(module := reduce(getattr, owners, import_module(module)), function)

    def stalled(*arguments, **options):
        if not sign.with_suffix(".once").exists():
            sign.with_suffix(".once").touch()
            sign.touch()
            until(lambda: not sign.exists(), 60)
        return real(*arguments, **options)

    setattr(module, function, stalled)


@slow
def test_an_order_does_not_wait_for_a_harvest_to_write_its_views(user, world, secret, target):
    user.run("merge", user.collection, target)
    world.post(world.people[0], "SECRET too", 5)
    stall = partial(stall_in, "socialcrawl.views.builder", "build_views", sign := user.folder / "stalled")
    crawl = user.start(*user.arguments(None), prepare=stall)
    until(sign.exists)
    order = user.start("withdraw", user.collection, "@anna")
    until(lambda: "Replay follows" in order.err)
    assert b"SECRET" not in unpacked(target) and not {url for url in urls_in(user.collection) if "anna" in url}
    sign.unlink()
    assert (crawl.wait().status, order.wait().status) == (0, 0)
    assert not {url for url in urls_in(user.collection) if "anna" in url} and "https://x.com/bo" in urls_in(target)
    user.run("verify", user.collection)


def stall_with_backlog(*where):
    import_module("socialcrawl.catalog.feed")._FEW = 0
    stall_in(*where)


@slow
@pytest.mark.parametrize("slow_step", ["catalog.parcels Feed.take_some", "views.builder build_views"])
def test_nor_for_the_catalog_to_take_in_a_running_crawl_nor_for_another_order(user, world, secret, target, slow_step):
    user.run("merge", user.collection, target)
    for number in range(3):
        world.post(world.people[0], f"SECRET {number}", 5)
    closing, filing = user.folder / "closing", user.folder / "filing"
    crawl = user.start(*user.arguments(None), prepare=partial(stall_in, "socialcrawl.harvest.closing", "bind", closing))
    until(closing.exists)
    module, name = slow_step.split()
    stall = partial(stall_with_backlog, f"socialcrawl.{module}", name, filing)
    first = user.start("withdraw", user.collection, "@anna", prepare=stall)
    until(filing.exists)
    assert "Replay follows" in first.err and b"SECRET" not in unpacked(target)
    second = user.start("withdraw", user.collection, "@bo")
    until(lambda: "Replay follows" in second.err)
    assert b"comment" not in unpacked(target)
    filing.unlink()
    assert (first.wait().status, second.wait().status) == (0, 0)
    closing.unlink()
    assert crawl.wait().status == 0 and b"SECRET" not in unpacked(target) + text_of(served(user.collection))
    user.run("verify", user.collection)


@slow
def test_a_rebuild_waits_for_an_order_that_outlasts_a_crawl(user, world, secret):
    world.post(world.people[0], "SECRET too", 5)
    closing, viewing = user.folder / "closing", user.folder / "viewing"
    crawl = user.start(*user.arguments(None), prepare=partial(stall_in, "socialcrawl.harvest.closing", "bind", closing))
    until(closing.exists)
    stall = partial(stall_with_backlog, "socialcrawl.publish.withdraw", "refresh_views", viewing)
    order = user.start("withdraw", user.collection, "@anna", prepare=stall)
    until(viewing.exists)
    closing.unlink()
    crawl.wait()
    rebuild = user.start("rebuild", user.collection)
    time.sleep(3)
    assert rebuild.status is None
    viewing.unlink()
    assert (order.wait().status, rebuild.wait().status) == (0, 0)


@slow
def test_a_page_leaves_replay_before_all_other_pages_are_read_for_its_media(user, world, target):
    picture(world, "https://avis.example/own.svg", "OWN")
    page = world.page("https://avis.example/a", "<p>LIBEL<img src=own.svg>")
    user.crawl("\n".join([page, world.page("https://avis.example/b", "<p>other")]))
    user.run("merge", user.collection, target)
    stall = partial(stall_in, "socialcrawl.publish.belongings", "Belongings._media_on", sign := user.folder / "stalled")
    order = user.start("withdraw", user.collection, page, prepare=stall)
    until(sign.exists)
    assert b"LIBEL" not in unpacked(target)
    sign.unlink()
    assert order.wait().status == 0 and b"OWN" not in unpacked(target) and b"other" in unpacked(target)


@slow
def test_a_merge_makes_way_for_an_order(user, secret, target):
    stall = partial(stall_in, "socialcrawl.publish.merge", "write_access_copy", sign := user.folder / "stalled")
    merge = user.start("merge", user.collection, target, prepare=stall)
    until(sign.exists)
    order = user.start("withdraw", user.collection, secret)
    until(lambda: order_waits(Collection(user.collection)))
    sign.unlink()
    assert (order.wait().status, merge.wait().status) == (0, 0)
    assert b"SECRET" not in unpacked(target) and "https://x.com/bo" in urls_in(target)
    user.run("verify", target)


@slow
def test_an_account_goes_with_the_pages_below_its_profile(user, world):
    world.post(world.person("tumblr", "anna"), "a")
    own, other = (world.page(f"https://www.tumblr.com/{name}/likes", "<p>likes") for name in ("anna", "annabel"))
    user.crawl(f"tumblr timeline anna\nweb page {own}\nweb page {other}")
    user.run("withdraw", user.collection, "tumblr timeline anna")
    assert urls_in(user.collection) & {own, other} == {other}


@slow
def test_verify_checks_the_targets(user, secret, target):
    user.run("merge", user.collection, target)
    user.run("withdraw", user.collection, secret)
    user.run("verify", user.collection, target)
    for lose in (next(target.glob("archive/*-web-*")).unlink, partial((target / "indexes/index.cdxj").write_text, "")):
        lose()
        assert "`merge` puts it back" in user.run("verify", user.collection, expect=1).out
        user.run("merge", user.collection, target)
        user.run("verify", user.collection)
    os.truncate(damaged := max(target.glob("archive/*-views-*")), 600)
    assert str(damaged) in user.run("verify", user.collection, expect=1).out


@pytest.fixture
def tape(user):
    (folder := user.folder / "tape").mkdir()
    return folder


@slow
def test_work_goes_on_while_offloaded_warcs_are_away(user, world, secret, target, tape):
    user.run("merge", user.collection, target)
    before = snapshot(user.collection / "archive")
    user.run("offload", user.collection, tape)
    assert snapshot(tape) == before and user.warcs() == []
    user.run("verify", user.collection)
    assert b"SECRET photo" in exported(user, "wacz")
    away = tape.rename(user.folder / "away")
    world.post(world.people[1], "later", 5)
    user.crawl(None)
    assert "SECRET" in user.run("search", user.collection, "secret").out
    user.run("withdraw", user.collection, secret)
    assert b"SECRET" not in unpacked(target) and user.texts() == ["comment", "later"]
    for command in (("rebuild",), ("export", "--format", "wacz", "-o", "a.wacz")):
        assert (
            str(tape / min(before)).rpartition("/")[0]
            in user.run(command[0], user.collection, *command[1:], expect=1).err
        )
    assert str(tape) in user.run("locate", user.collection, secret).out
    away.rename(tape)
    user.run("rebuild", user.collection)
    user.run("verify", user.collection)


@slow
def test_offload_deletes_nothing_that_is_not_whole_there(user, secret, target, tape):
    before = snapshot(user.collection / "archive")
    assert "replayed or indexed" in user.run("offload", user.collection, target / "archive", expect=2).err
    (tape / min(before)).write_bytes(b"another file")
    assert "other content" in user.run("offload", user.collection, tape, expect=1).err
    assert snapshot(user.collection / "archive") == before


@slow
def test_replay_reads_offloaded_warcs(user, secret, tape):
    user.run("offload", user.collection, tape)
    run = user.start("replay", user.collection, "--pywb", tool("wayback", "pywb"), "--port", port := free_port())
    until(lambda: listening(port) or run.status is not None)
    assert b"SECRET" in get(f"http://127.0.0.1:{port}/denmark/mp_/{secret}")[1]


@slow
@pytest.mark.parametrize("asked", [False, True])
def test_replay_serves_replies_and_logs_only_if_asked_and_follows_the_warcs(user, world, secret, tape, asked):
    program, port = tool("wayback", "pywb"), free_port()
    run = user.start("replay", user.collection, "--pywb", program, "--port", port, *["--index-api"] * asked)
    until(lambda: listening(port) or run.status is not None)

    def status(url):
        return get(f"http://127.0.0.1:{port}/denmark/id_/{url}")[0]

    for start in ("https://api.x.com/", "metadata:"):
        assert status(min(url for _, url in indexed(user.collection) if url.startswith(start))) == (
            200 if asked else 503
        )
    user.run("offload", user.collection, tape)
    user.crawl(page := world.page("https://avis.example/new", "<p>new"))
    until(lambda: status(secret) == status(page) == 200)


@pytest.mark.slow
def test_offload_refuses_a_folder_below_one_that_is_replayed(user, secret, target):
    (below := target / "archive/2027").mkdir()  # `wb-manager reindex` reads the folders below archive/ too
    assert "replayed or indexed" in user.run("offload", user.collection, below, expect=2).err
    assert not list(below.iterdir())


@pytest.mark.slow
def test_a_large_account_leaves_replay_before_others_views_are_made(user, world):
    anna = world.person("x", "anna")
    for number in range(210):
        world.post(anna, "SECRET", 900 + number)
    user.crawl("@anna")
    assert "Replay follows" in user.run("withdraw", user.collection, "@anna").err
    assert not [url for _, url in indexed(user.collection) if "x.com/anna" in url]
