"""What is erased is in no file, and all else stays as it was."""

import gzip
import json
import random
import re
import shutil
from functools import partial
from importlib import import_module
from urllib.parse import quote

import brotli
import bson
import pytest
from harness import Archivist, get, hits, pywb, snapshot, until
from library import files_with, indexed, picture, served, text_of, unpacked
from outbackcdx import outbackcdx
from test_crashes import die_at
from test_history_cases import exported
from test_missing import at_a_terminal
from test_streams import listen, say

from socialcrawl.plugin import Platform
from socialcrawl.util.files import sha256_of

slow = pytest.mark.slow
ZORRO = rb"SECRET|(?i:zorro)"
HANDLES = {
    "x": "{}",
    "bluesky": "{}.bsky.social",
    "mastodon": "{}@social.example",
    "tumblr": "{}",
    "flickr": "{}",
}


def erase(user, *what, expect=0, root=None):
    return user.run("erase", root or user.collection, *what, "--reason", "case 7", "--yes", expect=expect)


def rows(user):
    """Less what tells of the erased."""
    changing = ("seed", "links", "short_links", "quote_of", "reply_to", "mentions")
    posts = (row for row in user.posts() if not row["repost_of"])
    return {row["text"].split()[0]: {k: v for k, v in row.items() if k not in changing} for row in posts}


def is_sound(user):
    user.run("verify", user.collection)
    user.check_warcs()
    before = rows(user)
    shutil.rmtree(user.collection / "state")
    assert "Gap" not in user.run("rebuild", user.collection).out
    user.run("verify", user.collection)
    return rows(user) == before


@pytest.fixture(params=sorted(HANDLES))
def town(request, user, world):
    """Zorro's posts stand among others' in timelines, a hashtag and a thread. Gives the seeds."""
    platform = request.param
    zorro, bo = (world.person(platform, HANDLES[platform].format(name)) for name in ("zorro", "bo"))
    zorro.name, zorro.description = "SECRETname", "SECRETbio"
    zorro.picture = picture(world, "https://p.example/face.svg", "SECRETface")
    first = world.post(bo, "first", 1000, tags=["t"])
    post = world.post(
        zorro, "SECRETtext", 900, tags=["t", "zorrotag"], images=["https://p.example/own.svg"], alt="SECRETalt"
    )
    picture(world, post.images[0], "SECRETphoto")
    world.post(bo, "last", 100, tags=["t"], images=["https://p.example/bo.svg"])
    if platform in ("x", "bluesky", "mastodon"):
        world.post(zorro, "SECRETreply", 800, reply_to=first)
        world.post(bo, "answer", 700, reply_to=post)
        world.post(bo, "quote", 600, quote_of=post)
        world.post(bo, "", 500, repost_of=post)
        world.post(zorro, "", 400, repost_of=first)
    tag = {"x": "search #t", "bluesky": "search #t", "mastodon": "hashtag t@social.example"}.get(platform, "hashtag t")
    seeds = [f"{platform} timeline {zorro.handle}", f"{platform} timeline {bo.handle}", f"{platform} {tag}"]
    for _ in range(2):
        user.crawl("\n".join(seeds), expect=None)
    return seeds


@slow
def test_an_account_is_in_no_file_and_stays_out(user, world, town, target):
    user.run("merge", user.collection, target, "--index-api")
    others = {name: row for name, row in rows(user).items() if "SECRET" not in name}
    assert len(files_with(ZORRO, user.collection)) > 8 and files_with(ZORRO, target)
    erase(user, town[0])
    assert files_with(ZORRO, user.collection, target) == []
    raw = b"".join(record.payload for record in user.records("response", "api"))
    assert rows(user) == others and all(text.encode() in raw for text in others) and is_sound(user)
    user.run("verify", target)
    sizes = {r.headers["WARC-Payload-Digest"]: len(r.payload) for r in user.records("response", "api")}
    for revisit in user.records("revisit", "api"):
        assert b"\nContent-Length: %d\r" % sizes[revisit.headers["WARC-Payload-Digest"]] in revisit.block

    world.clock_offset += 1000
    for person, text in zip(world.people, ("SECRETlater", "later"), strict=True):
        world.post(person, text, 90, tags=["t"])
    assert "seeds.txt:1: what it names has been erased" in user.crawl(None).err
    assert files_with(ZORRO, user.collection) == [] and "later" in rows(user) and is_sound(user)
    assert "cannot be undone" in user.run("restore", user.collection, town[0], expect=2).err


@slow
def test_a_post_goes_and_its_author_stays(user, town):
    before, marks = rows(user), rb"SECRET(text|alt|photo)|zorrotag"
    erase(user, before.pop("SECRETtext")["url"])
    assert files_with(marks, user.collection) == [] and rows(user) == before
    user.crawl(None)
    assert "count" not in user.run("gaps", user.collection, "--all").out
    assert files_with(marks, user.collection) == [] and is_sound(user)


@slow
def test_one_erasure_after_another(user, town):
    erase(user, rows(user)["SECRETtext"]["url"])
    erase(user, rows(user)["first"]["url"])
    erase(user, town[0])
    assert files_with(ZORRO, user.collection) == [] and "last" in rows(user) and is_sound(user)
    assert "It has been erased" in erase(user, town[0]).out


def test_it_shows_what_will_go_and_asks(user, secret):
    before = snapshot(user.collection / "archive")
    out = user.run("erase", user.collection, secret, "--reason", "r", "--dry-run").out
    assert "Post: https://x.com/anna/status/" in out and "private.svg" in out and "API reply" in out
    assert "give --yes" in user.run("erase", user.collection, secret, "--reason", "r", expect=2).err
    assert snapshot(user.collection / "archive") == before and "SECRET" in user.texts()


def test_replaced_files_are_on_record_with_both_checksums(user, secret):
    before = {path: sha256_of(path) for path in user.warcs()}
    erase(user, secret)
    events = map(json.loads, (user.collection / "records/events.jsonl").read_text().splitlines())
    replaced = {event["name"]: (event["old"], event["new"]) for event in events if event["event"] == "replaced"}
    changed = {path.name: (old, sha256_of(path)) for path, old in before.items() if old != sha256_of(path)}
    assert changed and changed.items() <= replaced.items()
    assert any("erased" in record.headers.get("Socialcrawl-Redacted", "") for record in user.records("response", "api"))
    assert "case 7" in user.run("locate", user.collection, secret).out + user.why(secret)
    for format in ("wacz", "twarc", "jsonl"):
        assert b"comment" in (data := exported(user, format)) and b"SECRET" not in data
    user.run("export", user.collection, "--format", "bag", "-o", "bag")
    assert files_with(b"SECRET", user.folder / "bag") == []


@slow
@pytest.mark.parametrize("step", range(0, 400, 23))
def test_a_kill_is_mended_by_giving_it_again(user, secret, target, step):
    user.run("merge", user.collection, target, "--index-api")
    arguments = ("erase", user.collection, "@anna", "--reason", "r", "--yes")
    user.start(*arguments, prepare=partial(die_at, step + 1, step % 4)).wait()
    if step % 2 and (user.collection / "erasing.json").exists():
        assert "was cut off" in user.crawl(None, expect=None).err
        user.run("run-due", user.collection)
    else:
        user.run(*arguments)
    assert files_with(b"SECRET|(?i:anna)", user.collection, target) == []
    assert user.texts() == ["comment"] and is_sound(user)
    user.run("verify", target)


def test_a_host_goes_with_its_name(user, world, target):
    photo = picture(world, "https://cdn.example/1.svg", "SECRET photo")
    world.page("https://libel.example/", f"<p>SECRET<img src={photo}><a href=/2>2</a><a href=https://b.example/>b</a>")
    world.page("https://libel.example/2", "<p>SECRET")
    world.page("https://b.example/", "<p>fine")
    user.crawl("https://libel.example/\nhttps://b.example/", web__hops=1)
    user.run("merge", user.collection, target)
    erase(user, "libel.example")
    assert files_with(b"SECRET|libel", user.collection, target) == [] and is_sound(user)
    user.crawl(None)
    assert files_with(b"SECRET|libel", user.collection) == []
    assert "https://b.example/" in {url for _, url in indexed(target)}


@slow
def test_a_picture_that_another_has_posted_too_stays_theirs(user, world, target):
    for name in ("anna", "bo"):
        url = picture(world, f"https://p.example/{name}.svg", "SHARED")
        world.post(world.person("x", name), f"by-{name}", images=[url])
        picture(world, url, "SHARED")
        user.crawl("@anna" if name == "anna" else "@anna\n@bo", warc__dedupe_across_urls="true")
    user.run("merge", user.collection, target)
    erase(user, "@anna")
    assert files_with(b"anna", user.collection, target) == [] and b"SHARED" in exported(user, "wacz")
    for collection in (user.collection, target):
        with pywb(collection) as replay:
            assert b"SHARED" in get(replay + url)[1]
        user.run("verify", collection)
    assert is_sound(user)
    erase(user, "@bo")
    assert files_with(b"SHARED", user.collection, target) == []


@slow
@pytest.mark.parametrize("platform", ["x", "bluesky", "mastodon"])
def test_a_streams_messages_go_and_later_ones_are_never_written(user, world, platform):
    zorro, bo = (world.person(platform, HANDLES[platform].format(name)) for name in ("zorro", "bo"))
    seed = "mastodon hashtag klima@social.example" if platform == "mastodon" else f"{platform} search klima"
    for text in ("first", "second"):
        run = listen(user, seed, "60s", **({"mastodon__server": "social.example"} if platform == "mastodon" else {}))
        say(user, zorro, f"SECRET {text}")
        say(user, bo, text)
        until(lambda text=text: text in user.texts())
        run.kill(2)
        run.wait()
        if text == "first":
            name = zorro.id if platform == "bluesky" else zorro.handle  # its stream gives no handle
            assert user.texts("--query", f'"{name}" OR klima', "--account", name) == ["SECRET"]
            erase(user, f"{platform} timeline {name}")
        assert files_with(ZORRO, user.collection) == []
    assert user.texts() == ["first", "second"] and is_sound(user)


@slow
def test_imported_posts_go_too(user, sandbox, secret):
    user.run("export", user.collection, "--format", "twarc", "-o", "t.jsonl")
    other = Archivist(user.folder, sandbox, "other")
    for _ in range(2):
        other.run("import", "t.jsonl", "-o", other.collection)
        if "SECRET" in other.texts():
            erase(other, "@anna")
        assert files_with(b"SECRET|(?i:anna)", other.collection) == [] and other.texts() == ["comment"]
    assert is_sound(other)


@slow
def test_a_target_that_is_away_is_named_until_it_is_reached(user, secret, target):
    user.run("merge", user.collection, target, "--index-api")
    away = target.rename(user.folder / "away")
    assert f"Could not reach the target {target}" in erase(user, "@anna", expect=3).out
    assert str(target) in user.run("status", user.collection, expect=3).out
    away.rename(target)
    user.run("run-due", user.collection)
    assert files_with(b"SECRET|(?i:anna)", target) == [] and b"comment" in text_of(served(target))
    user.run("verify", target)
    user.run("verify", user.collection)


@slow
def test_outbackcdx_loses_its_lines_even_if_no_withdrawal_has_reached_it(user, secret, target):
    with outbackcdx() as server:
        user.run("merge", user.collection, server.url, "--folder", target)
        away = target.rename(user.folder / "away")
        erase(user, "@anna", expect=3)
        away.rename(target)
        user.run("run-due", user.collection)
        assert "anna" not in str(server.records()).lower() and server.records("https://x.com/bo")
    assert files_with(b"SECRET", target) == []


@slow
@pytest.mark.parametrize("finish", ["erase", "run-due"])
def test_offloaded_warcs_are_replaced_where_they_are_or_named(user, secret, finish):
    (tape := user.folder / "tape").mkdir()
    user.run("offload", user.collection, tape)
    away = tape.rename(user.folder / "away")
    assert str(tape / next(away.glob("*-api-*")).name) in erase(user, secret, expect=3).out
    assert user.texts() == ["comment"]
    assert "erasure has yet to be carried out" in user.run("status", user.collection, expect=3).out
    user.run("verify", user.collection, expect=1)
    assert "not yet erased" in user.run("run-due", user.collection, expect=3).out
    away.rename(tape)
    assert "erasure has yet" in user.run("export", user.collection, "--format=bag", "-o", "bag", expect=1).err
    assert "erasure has yet" in user.run("gather", "gathered", user.collection, expect=1).err
    erase(user, secret) if finish == "erase" else user.run("run-due", user.collection)
    assert files_with(b"SECRET", user.collection, tape) == [] and not list(user.collection.glob("erasing*"))
    user.run("status", user.collection)
    user.run("verify", user.collection)


@slow
def test_what_was_erased_with_its_account_or_host_is_not_said_to_be_restorable(user, secret, world):
    user.crawl(page := world.page("https://avis.example/story", "<p>a story"))
    for erased, part in (("@anna", secret), ("avis.example", page)):
        erase(user, erased)
        said = user.run("restore", user.collection, part, expect=None)
        assert said.status and "cannot be undone" in said.err and "restored only with" not in said.err
    for part in ("https://avis.example/other", "sub.avis.example", "https://avis.example/news/*"):
        assert "has been erased" in user.run("withdraw", user.collection, part).out
        assert "cannot be undone" in user.run("restore", user.collection, part, expect=2).err
    assert b"avis" not in user.collection.joinpath("records/events.jsonl").read_bytes()


@slow
@pytest.mark.parametrize("step", [12, 30, 90])
@pytest.mark.parametrize("is_set", [False, True])
def test_one_that_is_killed_while_it_withdraws_does_not_stay_a_withdrawal(user, world, sandbox, step, is_set):
    world.post(world.person("x", "anna"), "SECRET", 900)
    (root := user.folder / "set").mkdir()
    (one := Archivist(user.folder, sandbox, "set/one")).crawl("@anna")
    given, killed = root if is_set else one.collection, partial(die_at, step, 0)
    assert user.start("erase", given, "@anna", "--reason", "r", "--yes", prepare=killed).wait().status
    user.run("status", given, expect=3)
    user.run("run-due", given)
    user.run("status", given)
    assert files_with(b"SECRET|(?i:anna)", root) == []


@slow
def test_a_sets_order_that_names_what_one_collection_has_erased_is_told_of(user, world, sandbox):
    world.post(world.person("x", "anna"), "SECRET", 900, images=["https://p.example/SECRET.svg"])
    (root := user.folder / "set").mkdir()
    (one := Archivist(user.folder, sandbox, "set/one")).crawl("@anna", expect=None)
    user.run("withdraw", root, "@anna")
    for run in (erase(user, "@anna", root=one.collection), user.run("locate", root, "@anna")):
        assert "Not reached: the set's order" in run.out
    assert "Not reached" not in erase(user, "@anna", root=root).out
    assert files_with(rb"SECRET|(?i:anna)|account x \d", root) == []


@slow
def test_a_collection_with_damaged_events_does_not_keep_an_order_from_the_rest_of_its_set(user, world, sandbox):
    world.post(world.person("x", "anna"), "SECRET", 900)
    (root := user.folder / "set").mkdir()
    damaged, whole = (Archivist(user.folder, sandbox, f"set/{name}") for name in ("damaged", "whole"))
    for each in (damaged, whole):
        each.crawl("@anna")
    (events := damaged.collection / "records/events.jsonl").write_bytes(events.read_bytes()[:20])
    assert "damaged: Could not do it here" in user.run("withdraw", root, "@anna", expect=3).out
    assert whole.texts() == []


@slow
def test_a_set_is_erased_from_and_so_are_its_later_collections(user, world, sandbox):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    world.post(bo, "comment", quote_of=world.post(anna, "SECRET", 900))
    (root := user.folder / "set").mkdir()
    one, two, later = (Archivist(user.folder, sandbox, f"set/{name}") for name in ("one", "two", "later"))
    one.crawl("@anna")
    two.crawl("@bo")
    erase(user, "@anna", root=root)
    later.crawl("@bo\n@anna")
    assert files_with(b"SECRET|(?i:anna)", root) == [] and later.texts() == two.texts() == ["comment"]
    user.run("status", root)


@slow
def test_a_shared_store_is_erased_from(user, world, mongo_url):
    import pymongo

    user.env["SOCIALCRAWL_STORE"] = mongo_url
    world.post(world.person("x", "bo"), "comment", quote_of=world.post(world.person("x", "anna"), "SECRET", 900))
    user.crawl("@anna\n@bo")
    assert "MongoDB" in erase(user, "@anna", expect=None).out
    with pymongo.MongoClient(mongo_url) as client:
        database = client.get_default_database()
        documents = [document for name in database.list_collection_names() for document in database[name].find()]
    (user.collection / "dump").write_bytes(b"".join(map(bson.encode, documents)))
    assert files_with(b"SECRET|(?i:anna)", user.collection) == [] and user.texts() == ["comment"]


def without_erase():
    for name in HANDLES:
        import_module(f"socialcrawl_extractors.{name}")
    for platform in Platform.__subclasses__():
        platform.erase = Platform.erase


@slow
def test_a_plugin_that_cannot_erase_loses_the_reply_but_no_other_post(user, town):
    others = {name: row for name, row in rows(user).items() if "SECRET" not in name}
    run = user.start("erase", user.collection, town[0], "--reason", "r", "--yes", prepare=without_erase).wait()
    assert run.status == 0 and b"{}" in {record.payload for record in user.records("response", "api")}
    assert files_with(b"SECRET", user.collection) == [] and rows(user) == others and is_sound(user)


@slow
def test_an_audit_does_not_write_it_back(user, world):
    zorro, bo = world.person("x", "zorro"), world.person("x", "bo")
    for person, text in ((zorro, "SECRET"), (bo, "fine")):
        world.post(person, text, 900, tags=["t"])
    user.crawl("x search #t")
    erase(user, "@zorro")
    world.post(bo, "", 50, repost_of=world.post(zorro, "SECRET too", 100, tags=["t"]))
    user.crawl(None)
    user.run("audit", user.collection, *user.offline, expect=None)
    assert hits(user.sandbox, "fields=author_id,created_at") and files_with(ZORRO, user.collection) == []


@slow
@pytest.mark.parametrize("kind", ["posts", "pages"])
def test_a_file_stays_in_which_one_under_embargo_has_a_share(user, world, kind):
    photo = "https://p.example/shared.svg"
    if kind == "posts":
        names = [f"@{world.post(world.person('x', name), name, images=[photo]).text}" for name in ("zorro", "bo")]
    else:
        names = [world.page(f"https://{name}.example/a", f"<p>{name}<img src={photo}>") for name in ("zorro", "bo")]
    picture(world, photo, "SHARED")
    user.crawl("\n".join(names))
    user.run("withdraw", user.collection, names[1], "--until", "2100-01-01")
    erase(user, names[0])
    assert photo not in {url for _, url in indexed(user.collection)}
    user.run("restore", user.collection, names[1])
    assert photo in {url for _, url in indexed(user.collection)} and b"SHARED" in exported(user, "wacz")


@slow
def test_a_post_that_is_held_under_two_ids_goes_under_both(user, world):
    zorro = world.person("mastodon", "minister@social.example")
    world.post(zorro, "SECRET", 900)
    for zorro.handle in ("minister@social.example", "zorro@social.example"):
        user.crawl(f"@{zorro.handle}", expect=None)
    erase(user, "@zorro@social.example")
    assert files_with(b"SECRET", user.collection) == [] and is_sound(user)


@slow
def test_a_copy_on_tape_is_named_until_it_is_replaced(user, secret):
    (tape := user.folder / "tape").mkdir()
    user.run("offload", user.collection, tape)
    shutil.copytree(tape, user.collection / "archive", dirs_exist_ok=True)
    away = tape.rename(user.folder / "away")
    for run in (erase(user, secret), user.run("locate", user.collection, secret)):
        assert f"Not reached: the offloaded copy {tape}" in run.out
    away.rename(tape)
    assert "holds what was erased" in user.run("status", user.collection, expect=3).out
    erase(user, secret)
    assert files_with(b"SECRET", tape) == [] and "Not reached" not in user.run("locate", user.collection, secret).out


@slow
def test_its_photo_goes_from_a_collection_of_the_set_that_has_only_that(user, world, sandbox):
    world.post(world.person("x", "anna"), "a", images=[photo := "https://p.example/own.svg"])
    picture(world, photo, "SECRET")
    (root := user.folder / "set").mkdir()
    one, two = (Archivist(user.folder, sandbox, f"set/{name}") for name in ("one", "two"))
    one.crawl("@anna")
    two.crawl(photo)
    user.run("withdraw", root, "@anna")
    assert photo not in {url for _, url in indexed(two.collection)}
    erase(user, "@anna", root=root)
    assert files_with(b"SECRET", root) == []


@slow
def test_the_short_link_of_an_earlier_version_goes(user, world):
    post = world.post(world.person("x", "zorro"), "SECRET", 900, images=["https://p.example/1.svg"])
    user.crawl("@zorro")
    world.edit(post, "SECRET again", 60)
    user.crawl(None)
    erase(user, "@zorro")
    assert files_with(ZORRO, user.collection) == []


@slow
@pytest.mark.parametrize("command", [("withdraw",), ("erase", "--reason", "r", "--yes")], ids=lambda words: words[0])
def test_a_redirect_to_it_is_not_followed_by_a_check_or_named_in_a_report(user, world, command):
    page = world.page("https://avis.example/zorro", "<p>SECRET")
    user.crawl(world.redirect("https://old.example/", page))
    user.run(command[0], user.collection, page, *command[1:])
    user.sandbox.hits.clear()
    user.run("check", user.collection, *user.offline, expect=None)
    user.crawl(None, expect=None)
    assert not hits(user.sandbox, page)
    if command[0] == "erase":  # the other site's own reply has the address
        assert {name.split("-")[1] for name, _ in files_with(ZORRO, user.collection)} == {"web"}


@slow
@pytest.mark.parametrize(("platform", "word"), [("flickr", "rest"), ("flickr", "json"), ("x", "users"), ("x", "by")])
def test_a_handle_that_is_a_word_of_every_call_costs_others_nothing(user, world, platform, word):
    people = [world.post(world.person(platform, name), name).author for name in (word, "bo")]
    user.crawl("\n".join(f"{platform} timeline {person.handle}" for person in people))
    before = {(record.type, record.url) for record in user.records(series="api") if record.url}
    erase(user, f"{platform} timeline {word}")
    after = {(record.type, record.url) for record in user.records(series="api")}
    assert {call for call in before if quote(people[1].id) in call[1]} <= after
    assert [url for _, url in after if re.search(r"usernames=.*\bbo\b|photos%2Fbo", url)]


@slow
def test_the_views_stay_of_posts_that_only_mention_it(user, world):
    zorro, bo = world.person("x", "zorro"), world.person("x", "bo")
    world.post(zorro, "SECRET")
    world.post(bo, "hello", mentions=[zorro], links=["https://x.com/zorro"])
    user.crawl("@zorro\n@bo")
    own = [capture for capture in indexed(user.collection) if "/bo/status/" in capture[1]]
    erase(user, "@zorro")
    assert own and set(own) <= set(indexed(user.collection))


@slow
def test_what_is_erased_is_no_gap_in_others_counts(user, world):
    zorro, bo = world.person("x", "zorro"), world.person("x", "bo")
    post, bo.followers = world.post(zorro, "SECRET", 900), [zorro, world.person("x", "cy")]
    world.post(bo, "fine", 800)
    user.crawl("@zorro\n@bo", discover__followers="true")
    erase(user, "@zorro")
    world.post(bo, "", 50, repost_of=post)
    user.crawl(None, history__profile_days=0)
    assert "of about" not in user.run("gaps", user.collection, "--all").out


@slow
def test_its_name_goes_from_the_gap_of_an_account_that_has_moved_to_it(user, world):
    zorro = world.post(world.person("mastodon", "zorro@social.example"), "SECRET").author
    world.post(world.person("mastodon", "old@social.example", moved_to=zorro), "old")
    user.crawl("@zorro@social.example\n@old@social.example", expect=None)
    erase(user, "@zorro@social.example")
    assert files_with(ZORRO, user.collection) == []


@slow
def test_a_handle_that_two_have_had_erases_neither(user, world):
    for number in range(2):
        person = world.post(world.person("x", "zorro"), f"post{number}", tags=["t"]).author
        user.crawl("x search #t")
        person.handle = f"gone{number}"
    assert "timeline id:" in erase(user, "@zorro", expect=2).err and user.texts() == ["post0", "post1"]


@slow
@pytest.mark.parametrize(("coding", "pack"), [("gzip", gzip.compress), ("br", partial(brotli.compress, quality=9))])
def test_one_of_many_goes_from_a_reply_that_the_server_has_packed_hard(user, world, sandbox, coding, pack):
    async def packed(request, answer):
        reply = await answer()
        if request.host.startswith("api."):
            reply.body, reply.headers["Content-Encoding"] = pack(reply.body), coding
        return reply

    draw, bo = random.Random(1), world.person("x", "bo")
    bo.followers = [world.person("x", f"f{n}", description=draw.randbytes(20).hex()) for n in range(900)]
    bo.followers.append(world.post(world.person("x", "zorro", description="SECRET"), "SECRET", tags=["t"]).author)
    world.post(bo, "fine", tags=["t"])
    sandbox.intercept = packed
    for _ in range(2):
        user.crawl("@bo\nx search #t", discover__followers="true", discover__hops=0, expect=None)
    erase(user, "@zorro")
    unpack = {b"gzip": gzip.decompress, b"br": brotli.decompress, b"": bytes}
    replies = [
        unpack[b"".join(re.findall(rb"Content-Encoding: (\w+)", record.head))](record.payload)
        for record in user.records("response", "api")
    ]
    assert files_with(ZORRO, user.collection) == [] and not re.search(ZORRO, b"".join(replies))
    assert b"f899" in b"".join(replies) and user.texts() == ["fine"] and is_sound(user)


@slow
@pytest.mark.parametrize("platform", ["x", "bluesky", "mastodon"])
def test_the_replies_to_an_erased_post_stay_whole(user, world, platform):
    zorro, bo = (world.person(platform, HANDLES[platform].format(name)) for name in ("zorro", "bo"))
    post = world.post(zorro, "SECRET", 900)
    for number in range(40):
        world.post(bo, f"below{number}", 500, reply_to=world.post(bo, f"answer{number}", 800, reply_to=post))
    user.crawl(f"{platform} timeline {zorro.handle}", discover__threads="always", discover__hops=0, expect=None)
    others = {name: row for name, row in rows(user).items() if name != "SECRET"}
    erase(user, f"{platform} timeline {zorro.handle}")
    assert len(others) > 50 and rows(user) == others and files_with(b"SECRET", user.collection) == []
    assert b"below9" in b"".join(record.payload for record in user.records("response", "api")) and is_sound(user)


@pytest.mark.slow
def test_at_a_terminal_it_erases_only_after_a_yes(user, secret):
    before, arguments = snapshot(user.collection / "archive"), ("erase", user.collection, secret, "--reason", "r")
    run = user.start(*arguments, prepare=partial(at_a_terminal, b"n\n")).wait()
    assert run.status == 2 and "private.svg" in run.out and "Erase this for good?" in run.err
    assert snapshot(user.collection / "archive") == before and "SECRET" in user.texts()
    assert user.start(*arguments, prepare=partial(at_a_terminal, b"y\n")).wait().status == 0
    assert b"SECRET" not in unpacked(user.collection / "archive")
