"""What is withdrawn is served nowhere, and nothing else changes."""

import gzip
import os
import random
import shutil
from functools import partial

import pytest
from harness import get, pywb, snapshot, until
from hypothesis import example, given
from hypothesis import strategies as st
from library import THEN, Library, indexed, served, text_of, unpacked
from outbackcdx import outbackcdx
from socialcrawl_extractors.x.sandbox import post_url
from test_crashes import die_at
from test_history_cases import exported
from test_streams import listen, say

from socialcrawl.collection.folder import Collection
from socialcrawl.warc.blanks import blank
from socialcrawl.warc.scan import scan

slow = pytest.mark.slow
PHOTO = "https://pbs.twimg.com/private.svg"


def picture(world, url, content):
    return world.page(url, f"<svg>{content}</svg>", "image/svg+xml")


@pytest.fixture
def secret(user, world):
    """A post with a photo, which another has quoted."""
    post = world.post(world.person("x", "anna"), "SECRET", 900, images=[PHOTO])
    picture(world, PHOTO, "SECRET photo")
    world.post(world.person("x", "bo"), "comment", 500, quote_of=post)
    user.crawl("@anna\n@bo")
    assert b"SECRET photo" in unpacked(user.collection / "archive")
    return post_url(post)


@pytest.fixture
def target(tmp_path):
    for name in ("archive", "indexes"):
        (tmp_path / "target" / name).mkdir(parents=True)
    return tmp_path / "target"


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


def test_a_target_that_is_away_is_named_until_it_is_reached(user, secret, target):
    user.run("merge", user.collection, target)
    away = target.rename(user.folder / "away")
    assert f"Could not reach the target {target}" in user.run("withdraw", user.collection, secret, expect=3).out
    for command, status in (("status", 3), ("verify", 1), ("run-due", 3)):
        assert str(target) in user.run(command, user.collection, expect=status).out
    away.rename(target)
    user.run("run-due", user.collection)
    assert b"SECRET" not in unpacked(target) and "Withdrawn: post x " in user.run("status", user.collection).out
    user.run("verify", user.collection)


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


class Town:
    """Each text, name and picture has a marker of its own."""

    def __init__(self, world, draw):
        self.world, self.draw, self.posts = world, draw, []
        handles = {"x": "{}", "bluesky": "{}.bsky.social", "mastodon": "{}@social.example"}
        self.platform = draw.choice(sorted(handles))
        self.people = [world.person(self.platform, handles[self.platform].format(f"u{n}q")) for n in range(3)]
        for number, person in enumerate(self.people):
            person.name, person.picture = (
                f"NAME{number}Q",
                picture(world, f"https://p.example/f{number}.svg", f"FACE{number}Q"),
            )
        self.seeds = [f"{self.platform} timeline {person.handle}" for person in self.people]

    def grow(self, count):
        for _ in range(count):
            number, draw = len(self.posts), self.draw
            self.world.clock_offset += 100
            details = {"images": [f"https://p.example/{number}.svg"] * (number % 2)}
            if self.posts and (kind := draw.choice(["reply_to", "quote_of", "", ""])):
                details[kind] = draw.choice(self.posts)
            self.posts.append(self.world.post(draw.choice(self.people), f"TEXT{number}Q", 90, tags=["t"], **details))
            picture(self.world, f"https://p.example/{number}.svg", f"PIC{number}Q")
            if draw.random() < 0.2:
                self.world.post(draw.choice(self.people), "", 80, repost_of=self.posts[-1])

    def markers(self, withdrawn):
        """Those that must be gone, and those that must be served."""
        found = {True: set(), False: set()}
        for number, person in enumerate(self.people):
            if person in withdrawn:
                found[True] |= {f"NAME{number}Q", f"FACE{number}Q"}
        for number, post in enumerate(self.posts):
            found[post in withdrawn or post.author in withdrawn] |= {post.text, *[f"PIC{number}Q"] * len(post.images)}
        return found[True], found[False]


@slow
@pytest.mark.parametrize("number", range(int(os.environ.get("TOWNS", "6"))))
def test_random_orders_restores_reindexes_and_kills(user, world, number):
    draw = random.Random(number)
    town, withdrawn = Town(world, draw), {}
    library = Library(user.folder, ["https://twitter.com/u0q"], 'example,other)/ - {"access": "block"}\n')
    theirs = served(library.root)
    merge = partial(user.run, "merge", user.collection, library.root, *["--index-api"] * (number % 2))

    def harvest():
        town.grow(5)
        user.crawl("\n".join(town.seeds), discover__hops=0, expect=None)
        merge()

    def order(command, what):
        if draw.random() < 0.5:
            killed = partial(die_at, draw.randrange(1, 90), draw.randrange(4))
            user.start(command, user.collection, what, prepare=killed).wait()
        user.run(command, user.collection, what)

    def withdraw():
        names = dict(zip(town.people, town.seeds, strict=True))
        urls = {row["text"].split()[0]: row["url"] for row in user.posts() if not row["repost_of"]}
        names |= {post: urls[post.text] for post in town.posts if post.text in urls}
        subject = draw.choice(list(names))
        withdrawn[subject] = names[subject]
        order("withdraw", names[subject])

    def restore():
        if posts := [subject for subject in withdrawn if subject in town.posts]:
            order("restore", withdrawn.pop(draw.choice(posts)))

    harvest()
    seen = set()
    for step in (withdraw, *draw.choices([withdraw, restore, restore, library.reindex, harvest], k=4)):
        seen.update(indexed(library.root))
        step()
        gone, _ = town.markers(withdrawn)
        files = unpacked(library.root)
        assert not [marker for marker in gone if marker.encode() in files], step
    gone, kept = town.markers(withdrawn)
    for collection in (library.root, user.collection):
        answers = served(collection, seen)
        text = text_of(answers)
        assert {marker for marker in (*gone, *kept) if marker.encode() in text} == kept
        user.run("verify", collection)
    now = served(library.root, theirs)
    assert {now[capture][0] for capture in theirs} == {200, 451} and text_of(theirs) == text_of(
        {c: now[c] for c in theirs}
    )
