"""What is withdrawn is served nowhere, and nothing else changes."""

import gzip
import shutil
from functools import partial

import pytest
from harness import Archivist, get, pywb, snapshot, until
from hypothesis import example, given
from hypothesis import strategies as st
from library import PHOTO, THEN, Library, indexed, picture, served, text_of, unpacked
from outbackcdx import outbackcdx
from socialcrawl_extractors.x.sandbox import post_url
from test_crashes import die_at
from test_history_cases import exported
from test_reading import dead_links
from test_streams import listen, say

from socialcrawl.collection.folder import Collection
from socialcrawl.warc.blanks import blank
from socialcrawl.warc.scan import scan

slow = pytest.mark.slow


@given(st.integers(250, 300_000))
@example(65535 + 5 + 18)
@example(65535 + 5 + 19)
def test_a_blank_is_a_valid_record_of_just_its_size(tmp_path_factory, size):
    path = tmp_path_factory.getbasetemp() / "blank.warc.gz"
    path.write_bytes(b"".join(blank(size)))
    assert [(record.type, record.problem, record.end) for record in scan(path)] == [("metadata", "", size)]
    assert gzip.decompress(path.read_bytes()).endswith(b"\r\n\r\n")


@slow
def test_the_librarys_own_captures_and_rules_are_as_before(user, secret):
    rule = 'com,x)/ - {"access": "block", "url": "https://x.com/"}\n'
    library = Library(user.folder, ["https://twitter.com/bo", "https://twitter.com/anna"], rule)
    user.run("merge", user.collection, library.root)
    captures, theirs = indexed(library.root), snapshot(library.root / "acl")
    assert b"SECRET" in text_of(served(library.root))
    user.run("withdraw", user.collection, secret)
    for _ in range(2):
        answers = served(library.root, captures)
        assert b"SECRET" not in text_of(answers) + unpacked(library.root)
        for name in ("anna", "bo"):
            assert answers[THEN, f"https://twitter.com/{name}"] == (200, f"theirs https://twitter.com/{name}".encode())
        assert {status for (_, url), (status, _) in answers.items() if url.startswith("https://x.com/bo")} == {451}
        assert b"comment" in text_of(answers) and snapshot(library.root / "acl") == theirs
        assert not [url for _, url in indexed(library.root) if "api.x.com" in url or url.startswith("metadata:")]
        user.run("verify", library.root)
        library.reindex()
    user.run("restore", user.collection, secret)
    assert all((library.root / "archive" / own.name).read_bytes() == own.read_bytes() for own in user.warcs("web"))
    assert set(captures) <= set(indexed(library.root))


@pytest.mark.parametrize("older", [False, True], ids=["new", "read from the target"])
def test_it_reaches_a_target_while_our_warcs_are_on_tape(user, secret, target, older):
    if older:
        user.run("rebuild", user.collection)  # after which the views' appearances must be read from a WARC
    user.run("merge", user.collection, target, "--index-api")
    before = snapshot(target / "archive")
    shutil.move(user.collection / "archive", user.folder / "tape")
    (user.collection / "archive").mkdir()
    user.run("withdraw", user.collection, secret)
    assert b"SECRET" not in unpacked(target) and b"comment" in unpacked(target)
    assert "only whole copy" in user.run("merge", user.collection, target, "--undo", expect=1).err
    user.run("restore", user.collection, secret)
    assert snapshot(target / "archive").items() >= before.items()


@pytest.mark.parametrize("mender", ["run-due", pytest.param("merge", marks=slow)])
def test_a_target_that_is_away_is_named_until_it_is_reached(user, secret, target, mender):
    user.run("merge", user.collection, target)
    away = target.rename(user.folder / "away")
    assert f"Could not reach the target {target}" in user.run("withdraw", user.collection, secret, expect=3).out
    for command, status in (("status", 3), ("verify", 1), ("run-due", 3)):
        assert str(target) in user.run(command, user.collection, expect=status).out
    other = shutil.copytree(away, user.folder / "other", ignore=shutil.ignore_patterns("*.*"))
    if mender == "merge":  # into another target
        assert f"Could not reach the target {target}" in user.run("merge", user.collection, other, expect=3).out
    away.rename(target)
    user.run(mender, user.collection, *[other][: mender == "merge"])
    assert b"SECRET" not in unpacked(target) and "Withdrawn: post x " in user.run("status", user.collection).out
    user.run("verify", user.collection)


@slow
@pytest.mark.parametrize("step", range(0, 66, 6))
@pytest.mark.parametrize("command", ["withdraw", "restore"])
def test_an_order_that_is_killed_can_be_given_again(user, secret, target, command, step):
    user.run("merge", user.collection, target)
    before, order = set(indexed(target)), (command, user.collection, secret)
    if command == "restore":
        user.run("withdraw", user.collection, secret)
    assert user.start(*order, prepare=partial(die_at, step, step % 4)).wait().status < 0
    user.run(*order)
    assert ("SECRET" in user.texts(), b"SECRET" in unpacked(target)) == (command == "restore",) * 2
    assert {url for _, url in before if "/bo" in url} <= {url for _, url in indexed(target)}
    assert command == "withdraw" or before <= set(indexed(target))
    user.run("verify", user.collection)
    user.run("verify", target)


def test_what_was_withdrawn_before_a_merge_never_enters_the_target(user, world, secret, target):
    user.run("withdraw", user.collection, "@anna")
    world.post(world.people[1], "again", 5, quote_of=world.messages[0])
    user.crawl(None)
    user.run("merge", user.collection, target, "--index-api")
    assert b"SECRET" not in unpacked(target) and b"again" in unpacked(target)
    assert "already has everything" in user.run("merge", user.collection, target, "--index-api").out
    user.run("verify", target)
    user.run("merge", user.collection, target, "--undo")
    assert snapshot(target) == {}


@slow
def test_outbackcdx_loses_and_regains_just_those_lines(user, secret, target):
    with outbackcdx() as server:
        user.run("merge", user.collection, server.url, "--folder", target)
        before = server.records()
        user.run("withdraw", user.collection, secret)
        assert not server.records(secret) and not server.records(PHOTO + "?name=orig") + server.records(PHOTO)
        assert server.records("https://x.com/bo") and b"SECRET" not in unpacked(target)
        user.run("restore", user.collection, secret)
        assert all(record in server.records() for record in before)


@slow
def test_an_accounts_name_is_served_nowhere(user, world):
    anna, bo = world.person("x", "zorro", name="Zorro Z"), world.person("x", "bo")
    post = world.post(anna, "SECRET", 900, mentions=[bo])
    world.post(bo, "comment", 500, quote_of=post, links=[post_url(post)])
    user.crawl("twitter.com/#!/zorro\n@bo")
    anna.picture = picture(world, "https://p.example/new.svg", "zorro")
    user.crawl(None, history__profile_days=0)
    assert "mention the account" in user.run("withdraw", user.collection, "@zorro").out
    answers = served(user.collection)
    assert [url for (_, url), (_, body) in answers.items() if b"zorro" in (url.encode() + body).lower()] == []
    assert b"comment" in text_of(answers)


def test_a_page_goes_with_its_spellings_and_its_own_photo(user, world):
    logo, photo = (picture(world, f"https://avis.example/{name}.svg", name) for name in ("logo", "LIBEL"))
    spellings = ["https://avis.example/a", "https://avis.example/a?utm_source=x", "http://www.avis.example/a"]
    for url in spellings:
        world.page(url, f"<p>LIBEL<img src={logo}><img src={photo}>")
    others = [world.page(f"https://avis.example/{path}", f"<p>fine<img src={logo}>") for path in ("a?id=2", "ab")]
    user.crawl("\n".join([*spellings, *others]))
    user.run("withdraw", user.collection, "https://www.avis.example/a/")
    user.crawl(None, "--add", later(user, world.page("https://avis.example/a?fbclid=1", "<p>LIBEL")), expect=None)
    left = {url for _, url in indexed(user.collection) if "avis.example" in url and "robots" not in url}
    assert {url for url in left if not url.startswith("metadata:")} == {*others, logo}
    assert b"LIBEL" not in exported(user, "wacz")


def later(user, url):
    (user.folder / "later.txt").write_text(url)
    return "later.txt"


@pytest.mark.parametrize(("onward", "stays"), [("", True), ("news/", True), ("news/1-title", False)])
def test_where_a_page_redirects_goes_only_if_that_is_the_page(user, world, onward, stays):
    end = world.page(f"https://avis.example/{onward}", "<p>end")
    user.crawl(start := world.redirect("https://avis.example/news/1", end))
    user.run("withdraw", user.collection, start)
    left = {url for _, url in indexed(user.collection)}
    assert start not in left and (end in left) == stays


@slow
@pytest.mark.parametrize("same_url", [False, True])
def test_a_picture_that_another_has_posted_too_stays_theirs(user, world, target, same_url):
    urls = [f"https://p.example/{name}.svg" for name in ("a", "a" if same_url else "b")]
    for name, url in zip(("anna", "bo"), urls, strict=True):
        world.post(world.person("x", name), f"by-{name}", images=[url])
        picture(world, url, "SHARED")
        user.crawl("@anna" if name == "anna" else "@anna\n@bo", warc__dedupe_across_urls="true")
    user.run("merge", user.collection, target)
    user.run("withdraw", user.collection, "@anna")
    for _ in range(2):
        assert b"SHARED" in exported(user, "wacz")
        for collection in (user.collection, target):
            with pywb(collection) as replay:
                assert [b"SHARED" in get(replay + url)[1] for url in urls] == [same_url, True]
            user.run("verify", collection)
        user.run("rebuild", user.collection)
    user.run("withdraw", user.collection, "@bo")
    assert b"SHARED" not in unpacked(target)


def test_a_withdrawal_waits_for_a_merge_and_for_another(user, secret, target):
    user.run("merge", user.collection, target)
    collection = Collection(user.collection)
    with collection.locked("merge"), collection.files_held():
        runs = [user.start("withdraw", user.collection, what) for what in (secret, "@bo")]
        until(lambda: len(list(collection.events("withdraw"))) == 2)
        assert [run.status for run in runs] == [None, None]
    assert [run.wait().status for run in runs] == [0, 0]
    assert b"SECRET" not in unpacked(target) and b"comment" not in unpacked(target)


@slow
def test_a_withdrawal_during_a_stream_holds_at_once(user, world, secret, target):
    user.run("merge", user.collection, target)
    run = listen(user, "@anna\n@bo", "60s")
    say(user, world.people[0], "SECRET too")
    user.run("withdraw", user.collection, "@anna")
    assert run.status is None and b"SECRET" not in unpacked(target) + text_of(served(user.collection))
    run.kill(2)
    run.wait()
    assert b"SECRET" not in text_of(served(user.collection))


def test_without_its_indexes_it_says_so_and_opens_nothing(user, secret, target):
    user.run("merge", user.collection, target)
    user.run("withdraw", user.collection, secret)
    for name in ("indexes", "withheld"):
        shutil.rmtree(user.collection / name)
    assert "rebuild" in user.run("withdraw", user.collection, "@bo", expect=3).out
    assert b"SECRET" not in unpacked(target)
    user.run("rebuild", user.collection)
    user.run("merge", user.collection, target)
    assert b"SECRET" not in unpacked(target) and b"comment" not in unpacked(target)


def is_clean(target):
    text = unpacked(target)
    return b"SECRET" not in text and b"comment" in text


@pytest.mark.parametrize("is_before", [True, False], ids=["before", "after"])
def test_a_merge_takes_over_our_warcs_that_a_mirror_already_has(user, secret, target, is_before):
    user.run("merge", user.collection, target)
    mirror = shutil.copytree(target, user.folder / "mirror")
    for command in ("merge", "withdraw") if is_before else ("withdraw", "merge"):
        user.run(command, user.collection, mirror if command == "merge" else secret)
    assert is_clean(mirror) and indexed(mirror) == indexed(target)
    user.run("restore", user.collection, secret)
    assert b"SECRET photo" in unpacked(mirror) and indexed(mirror) == indexed(target)


def test_a_target_that_has_moved_is_merged_anew_and_its_old_place_forgotten(user, secret, target):
    user.run("merge", user.collection, target)
    user.run("withdraw", user.collection, "@bo")
    moved = target.rename(user.folder / "moved")
    assert "--forget" in user.run("withdraw", user.collection, secret, expect=3).out
    user.run("merge", user.collection, target, "--forget")
    user.run("merge", user.collection, moved)
    assert b"SECRET" not in unpacked(moved)
    user.run("verify", user.collection)


def test_a_target_that_comes_back_from_a_backup_is_noticed(user, secret, target):
    user.run("merge", user.collection, target)
    backup = shutil.copytree(target, user.folder / "backup")
    user.run("withdraw", user.collection, secret)
    after = indexed(target)
    shutil.rmtree(target)
    backup.rename(target)
    assert str(target) in user.run("verify", user.collection, expect=1).out
    user.run("withdraw", user.collection, secret)
    assert is_clean(target) and indexed(target) == after


@pytest.mark.parametrize("away", ["index", "folder"])
def test_nothing_is_written_to_an_empty_mount_point(user, secret, away):
    places = {name: user.folder / name for name in ("index", "folder")}
    for place in places.values():
        place.mkdir()
    user.run("merge", user.collection, places["folder"], "--index", places["index"] / "a.cdxj")
    real = places[away].rename(user.folder / "real")
    places[away].mkdir()
    user.run("withdraw", user.collection, secret, expect=3)
    places[away].rmdir()
    real.rename(places[away])
    user.run("withdraw", user.collection, secret)
    lines = (places["index"] / "a.cdxj").read_text()
    assert is_clean(places["folder"]) and secret not in lines and '"https://x.com/bo"' in lines


def test_each_index_of_one_folder_is_reached(user, secret, target):
    indexes = [user.folder / "one/a.cdx", user.folder / "two/b.cdxj"]
    for index in indexes:
        user.run("merge", user.collection, target / "archive", "--index", index)
    user.run("withdraw", user.collection, secret)
    assert [secret in index.read_text() for index in indexes] == [False, False]
    user.run("restore", user.collection, secret)
    assert [secret in index.read_text() for index in indexes] == [True, True]


@slow
def test_another_collection_goes_on_working_and_its_own_targets_are_named(user, world, sandbox, secret, target):
    other = Archivist(user.folder, sandbox, "other")
    other.crawl(world.page("https://b.example/", "<p>b"))
    user.run("merge", user.collection, other.collection)
    other.run("merge", other.collection, target)
    assert str(target) in user.run("withdraw", user.collection, secret, expect=3).out
    user.run("merge", user.collection, target)
    assert is_clean(target) and is_clean(other.collection / "archive")
    other.crawl(None)
    for command in ("verify", "rebuild", "verify"):
        other.run(command, other.collection)


def test_an_undo_after_an_order_and_a_reindex_leaves_the_earlier_merge_whole(user, world, secret, target):
    user.run("merge", user.collection, target)
    page = world.page("https://avis.example/", "<p>")
    user.run("patch", user.collection, page, *user.offline)
    user.run("merge", user.collection, target)
    (target / "indexes/index.cdxj").rename(target / "indexes/all.cdxj")
    draft = target / "archive" / f".{user.warcs('views')[0].name}.host.part"
    draft.write_text("SECRET, as a merge that was killed has left it")
    user.run("withdraw", user.collection, secret)
    user.run("merge", user.collection, target, "--undo")
    urls = {url for _, url in indexed(target)}
    assert is_clean(target) and "https://x.com/bo" in urls and page not in urls
    user.run("verify", target)


@pytest.mark.parametrize("seed", ["mastodon timeline anna@a.example", "tumblr timeline anna"])
def test_an_account_goes_with_the_web_captures_of_its_posts(user, world, seed):
    world.post(world.person(seed.split()[0], seed.split()[2]), "SECRET")
    user.crawl(seed)
    url = world.page(user.posts()[0]["url"], "<p>SECRET")
    user.crawl(f"{seed}\nweb page {url}", expect=None)
    assert url in user.captured()
    user.run("withdraw", user.collection, seed)
    assert url not in {url for _, url in indexed(user.collection)}


def video(world):
    playlist = partial(world.page, content_type="application/vnd.apple.mpegurl")
    segment = world.page("https://video.example/720/0.ts", "segment", "video/mp2t")
    inner = playlist("https://video.example/720/v.m3u8", "#EXTM3U\n#EXTINF:1,\n0.ts\n#EXT-X-ENDLIST\n")
    return (
        playlist("https://video.example/v.m3u8", "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\n720/v.m3u8\n"),
        inner,
        segment,
    )


def test_all_captures_of_pages_count_and_a_restore_frees_what_they_share(user, world):
    old, new, shared = (picture(world, f"https://avis.example/{name}.svg", name) for name in ("old", "new", "shared"))
    parts, (a, b) = video(world), (f"https://avis.example/{name}" for name in "ab")
    for photo, in_b in ((old, f"<img src={shared}>"), (new, "")):
        world.page(a, f"<p>a<img src={photo}><img src={shared}><video src={parts[0]}></video>")
        world.page(b, f"<p>b{in_b}")
        user.crawl(f"{a}\n{b}")
    for command, page, left in (
        ("withdraw", a, {b, shared}),
        ("withdraw", b, set()),
        ("restore", a, {a, old, new, shared, *parts}),
    ):
        user.run(command, user.collection, page)
        assert {url for _, url in indexed(user.collection)} & {a, b, old, new, shared, *parts} == left


def test_a_restore_frees_all_of_a_shared_video_and_says_what_still_hides_a_post(user, world):
    parts = video(world)
    for name in "ab":
        world.post(world.person("bluesky", f"{name}.dk"), name, video=parts[0])
    user.crawl("@a.dk\n@b.dk")
    post = user.posts("--account", "b.dk")[0]["url"]
    for command, what, count in (("withdraw", "@a.dk", 3), ("withdraw", "@b.dk", 0), ("restore", "@a.dk", 3)):
        user.run(command, user.collection, what)
        assert len({url for _, url in indexed(user.collection)} & set(parts)) == count
    user.run("withdraw", user.collection, post)
    assert "still withdrawn with account" in user.run("restore", user.collection, post).out


def test_a_front_page_under_another_name_stays_and_is_named(user, world):
    front = world.page("https://avis.example/forside", "<p>forside")
    start, article = (world.redirect(f"https://avis.example/{path}", front) for path in ("", "news/1"))
    user.crawl(f"{start}\n{article}")
    out = user.run("withdraw", user.collection, article).out
    assert f"Not withdrawn: {front}" in out and "same content" not in out
    assert front in {url for _, url in indexed(user.collection)}


def test_a_target_that_is_linked_to_our_own_archive_costs_no_evidence(user, secret, target):
    user.run("merge", user.collection, target)
    shutil.rmtree(target / "archive")
    (target / "archive").symlink_to(user.collection / "archive")
    evidence = snapshot(user.collection / "archive")
    assert "is our own" in user.run("withdraw", user.collection, secret, expect=3).out
    user.run("merge", user.collection, target, "--undo", expect=1)
    assert snapshot(user.collection / "archive").items() >= evidence.items()
    assert secret not in {url for _, url in indexed(target)}


@pytest.mark.slow
@pytest.mark.parametrize("named", [0, 1], ids=["first version", "latest"])
def test_an_edited_x_post_goes_with_its_first_version(user, world, target, named):
    anna = world.person("x", "anna")
    first = world.post(anna, "SECRET one", 900, images=["https://p.example/1.svg"])
    picture(world, first.images[0], "SECRET photo")
    world.post(anna, "fine", 800)
    user.crawl("@anna")
    second = world.edit(first, "SECRET two", 100)
    second.images = []
    user.crawl(None)
    user.run("merge", user.collection, target, "--index-api")
    assert all(text in unpacked(target) for text in (b"SECRET one", b"SECRET two", b"SECRET photo"))
    user.run("withdraw", user.collection, post_url((first, second)[named]))
    for text in (unpacked(target), text_of(served(user.collection))):
        assert b"SECRET" not in text and b"fine" in text


@pytest.mark.slow
def test_an_account_goes_with_its_earlier_avatar(user, world, target):
    anna = world.person("x", "anna")
    world.post(anna, "p", 900)
    for name in ("old", "new"):
        anna.picture = picture(world, f"https://p.example/{name}.svg", f"FACE{name}")
        user.crawl("@anna", history__profile_days=0)
    user.run("merge", user.collection, target)
    assert b"FACEold" in unpacked(target) and b"FACEnew" in unpacked(target)
    user.run("withdraw", user.collection, "@anna")
    assert b"FACE" not in unpacked(target)
    assert not [url for _, url in indexed(user.collection) if "p.example" in url and "robots" not in url]


@pytest.mark.slow
def test_nobody_elses_posts_stop_replaying_when_a_large_account_goes(user, world, target):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    for number in range(120):
        post = world.post(anna, "SECRET", 9000 - 2 * number, tags=["t"])
        world.post(bo, f"answer{number}.", 8999 - 2 * number, reply_to=post, tags=["t"])
    user.crawl("@anna\n@bo")
    user.run("merge", user.collection, target)
    user.run("withdraw", user.collection, "@anna")
    theirs = {row["url"]: row["text"].split()[0] for row in user.posts()}
    assert len(theirs) == 120 and b"SECRET" not in unpacked(target) and not dead_links(user)
    with pywb(target) as replay:
        assert [url for url, text in theirs.items() if text.encode() not in get(replay + url)[1]] == []
