"""Other people's plugins: each kind, the collection's set, and the guard."""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from functools import partial

import pytest
from aiohttp import web
from harness import get, hits, pywb, until
from library import indexed, unpacked
from outside import diagnostic_log, examples, install_examples, install_plugin, site

from socialcrawl.sandbox import Resource, Sandbox
from socialcrawl.testing import Archivist

PAGE = "https://avis.example/"
REJECT_ALL = "class Plugin(Rule):\n    name = 'none'\n    def post(self, post, author): return reject('no')"
MANUAL = examples("docs/plugins.md", "docs/testing.md")


@pytest.fixture
def sandbox():
    module = {}
    exec(MANUAL["notes_sandbox.py"], module)
    with Sandbox(parts=[module["NotesSandbox"]]) as running:
        yield running


@pytest.fixture
def anna(world):
    person = world.person("notes", "anna")
    world.post(person, "first note, which is written in the English language", links=[world.page(PAGE, "<p>Hej")])
    world.post(person, "second note, which is also written in the English language", ago=100)
    return person


def install_notes(user, more=""):
    """The manual's platform, with more in its class."""
    body = "\n".join(f"    {line}" for line in textwrap.dedent(more).splitlines())
    return install_plugin(user, "extractor", "notes", f"{MANUAL['notes.py']}\nclass Plugin(Notes):\n    pass\n{body}")


def check_every_kind(user, world, anna):
    world.post(anna, "Sponsored", ago=90)
    pictures = [world.image(f"https://cdn.example/{n}.svg") for n in range(3)]
    album = world.page("https://gallery.example/album/1", "<script></script>")
    world.page(f"{album}/pictures.json", json.dumps(pictures[:2]), "application/json")
    listed = world.page("https://avis.example/list", pictures[2], "text/uri-list")
    report = world.page("https://avis.example/report", "%PDF", "application/pdf")
    user.crawl(f"https://notes.example/@anna\n{album}\n{listed}\n{report}", "--lang", "da")
    assert user.texts() == ["first", "second"]  # in English, but a seed's
    assert {*pictures, f"{album}/pictures.json", PAGE} <= user.captured()
    assert user.logged(pictures[0])[4:6] == ["E", album] and user.logged(report)[11] == "pdf"
    [checksum] = (record for record in user.records("resource") if record.url == f"urn:sha256:{report}")
    assert checksum.block.decode() == hashlib.sha256(b"%PDF").hexdigest()

    note = {"id": "old", "by": "anna", "by_id": anna.id, "date": "2015-01-01T00:00:00Z", "text": "imported"}
    (user.folder / "a.notes").write_text(json.dumps(note) + "\n")
    user.run("import", "a.notes", "-o", user.collection)
    text = user.run("export", user.collection, "--format", "text").out
    assert text.count("@anna") == 3 and "@anna, 2015-01-01T00:00:00Z\nimported\n" in text

    index = (user.collection / "indexes/index.cdxj").read_text()
    user.run("verify", user.collection)
    user.run("rebuild", user.collection)
    assert set(index.splitlines()) <= set((user.collection / "indexes/index.cdxj").read_text().splitlines())
    assert user.texts() == ["first", "imported", "second"]
    user.run("verify", user.collection)
    user.check_warcs()


@pytest.mark.slow
def test_the_manuals_plugins_of_every_kind(user, world, anna):
    assert all(code.count("\n") < 39 for code in MANUAL.values())
    install_examples(user, "docs/plugins.md")
    check_every_kind(user, world, anna)
    assert "an account seed" in user.why("https://notes.example/@anna")


@pytest.mark.slow
def test_the_manuals_package_installs_with_pip(user, world, anna):
    from test_install import unguarded

    (source := user.folder / "source").mkdir()
    for name, code in examples("docs/plugins.md").items():
        (source / name).write_text(code)
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--target", site(user), source], env=unguarded(), check=True
    )
    check_every_kind(user, world, anna)


def test_the_first_manuals_plugins_and_a_rebuild_after_one_is_mended(user, world, sandbox):
    link = world.page(PAGE, "<p>")
    notes = [
        {"id": str(n), "by": "anna", "time": 1_700_000_000 - n, "text": f"n{n}", "links": [link]} for n in range(5)
    ]
    notes[1]["text"] = "Sponsored"

    async def api(request, answer):
        if request.path != "/api":
            return await answer()
        after, before = int(request.query.get("after", 0)), int(request.query.get("before", 1 << 40))
        found = [note for note in notes if after < note["time"] < before]
        return web.json_response({"notes": found[:3], "more": len(found) > 3})

    install_examples(user, "tests/fixtures/first-manual.md")
    sandbox.intercept, path = api, site(user) / "notes.py"
    good = path.read_text()
    path.write_text(good.replace('body["more"]', 'body["typo"]'))
    assert "the notes extractor failed" in user.crawl("https://notes.example/search/a", expect=3).out
    assert "err=the_notes_extractor_failed" in user.log()[0][11] and user.texts() == []
    path.write_text(good)
    user.run("rebuild", user.collection)
    assert user.texts() == ["n0", "n2"]
    user.crawl(None, quiet__word="n4")
    assert user.texts() == ["Sponsored", "n0", "n2", "n3"] and link in user.captured()


def test_a_timeline_without_a_lookup_is_a_seeds_too(user, world, anna):
    world.post(world.person("notes", "bo"), "bo writes in the English language as well", mentions=[anna])
    install_notes(user, 'endpoints = {kind: Endpoint((1, 50), clock=Clock()) for kind in ("timeline", "search")}')
    user.crawl("notes timeline anna\nnotes search English", "--lang", "da")
    assert user.texts() == ["first", "second"] and "an account seed" in user.why("notes timeline anna")


# ---- the guard

FAULTS = {
    "raises": "raise IndexError('x\\udc80')",
    "exits": "raise SystemExit(0)",
    "wrong type": "return 7j",
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    "method",
    [
        "recognise",
        "queue",
        "missing_credentials",
        "web_url",
        "mention_url",
        "other_urls",
        "secrets",
        "resume_at",
        "hashtag",
    ],
)
@pytest.mark.slow
def test_a_fault_in_a_method_with_a_safe_answer_loses_nothing(user, world, anna, method, fault):
    more = f"""
        def {method}(self, *_): {FAULTS[fault]}
        def read_note(self, note):
            post = super().read_note(note)
            post.mentions, post.tags = [Mention("nobody")], ["tag"]
            return post
        """
    install_notes(user, more)
    assert f"the notes extractor failed in {method}" in user.crawl("notes timeline anna", expect=3).out
    assert user.texts() == ["first", "second"] and PAGE in user.captured()
    assert "Traceback" in diagnostic_log(user)
    if fault == "raises":
        run = user.run("rebuild", user.collection, expect=None)  # it calls only some of the methods
        assert run.status == (3 if f"failed in {method}" in run.out else 0)
        assert user.texts() == ["first", "second"]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("method", ["request", "login", "authorize", "redact", "parse"])
@pytest.mark.slow
def test_a_fault_in_a_call_costs_that_target_until_it_is_mended(user, anna, method, fault):
    install_notes(user, f"def {method}(self, *_): {FAULTS[fault]}")
    assert f"the notes extractor failed in {method}" in user.crawl(f"notes search note\n{PAGE}", expect=3).out
    assert [gap["cause"] for gap in user.gaps()] == ["plugin"] and user.captured() == {PAGE}
    assert bool(user.captured("api")) == (method == "parse")
    install_notes(user)
    user.crawl(None)
    assert user.texts() == ["first", "second"]


def test_a_page_that_names_a_kind_that_the_platform_lacks_costs_that_name(user, anna):
    more = """
        def parse(self, query, reply):
            page = super().parse(query, reply)
            page.refs, page.posts[0].needs = [Ref("elsewhere", "post", "1")], [Ref("notes", "video", "1")]
            return page
        """
    install_notes(user, more)
    user.crawl("notes search note", expect=3, discover__hops=0)
    assert user.texts() == ["first", "second"] and [gap["cause"] for gap in user.gaps()] == ["unreadable"]


OTHER_KINDS = {
    "rule post": ("rule", "Rule", "def post(self, *_): FAULT"),
    "rule url": ("rule", "Rule", "def url(self, *_): FAULT"),
    "extractor": ("extractor", "Extractor", "def matches(self, _): return True\n    def links(self, _): FAULT"),
    "processor": ("processor", "Processor", "def process(self, fetched): fetched.records.append(None); FAULT"),
    "fetcher matches": (
        "fetcher",
        "Fetcher",
        "def matches(self, _): FAULT\n    async def fetch(self, call, client): await client.send(call)",
    ),
    "fetcher": (
        "fetcher",
        "Fetcher",
        "def matches(self, _): return True\n    async def fetch(self, call, client): await client.send(call); FAULT",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("case", OTHER_KINDS)
@pytest.mark.slow
def test_a_fault_in_any_other_kind_is_a_gap_and_the_page_is_archived(user, world, case, fault):
    kind, base, methods = OTHER_KINDS[case]
    world.post(world.person("x", "anna"), "first", links=[world.page(PAGE, "<p>")])
    install_plugin(
        user, kind, "odd", f"class Plugin({base}):\n    name = 'odd'\n    {methods.replace('FAULT', FAULTS[fault])}"
    )
    assert f"the odd {kind} failed in" in user.crawl("@anna", expect=3).out
    assert user.texts() == ["first"] and PAGE in user.captured()
    user.run("verify", user.collection)


def test_a_broken_stream_or_exporter_has_its_traceback_logged_without_secrets(user, sandbox, anna):
    user.env["NOTES_LOGIN"] = "a-made-up-password"
    more = """
        credentials = ("NOTES_LOGIN",)
        def streams(self, seeds):
            class Live(Stream):
                def url(_, cursor): raise KeyError(self.env["NOTES_LOGIN"])
                def sift(_, message): return Sifted()
            return [Live("all", seeds)]
        """
    install_notes(user, more)
    run = user.run(*user.arguments("notes search note", "--for", "1s", command="stream"), expect=3)
    assert "the notes stream failed in url: KeyError('****" in run.out and "notes_plugin.py" in diagnostic_log(user)
    install_plugin(
        user,
        "exporter",
        "odd",
        "class Plugin(Exporter):\n    name = 'odd'\n    def write(self, export, out): out.write(b'half'); 1 / 0",
    )
    assert (
        "the odd exporter failed in write"
        in user.run("export", user.collection, "--format", "odd", "-o", "out", expect=1).err
    )
    assert not (user.folder / "out").exists() and "ZeroDivisionError" in diagnostic_log(user)
    assert b"a-made-up-password" not in user.everything_written()


def break_the_client():
    from socialcrawl.fetch.client import Client

    def fail(self, exchange, route, call, auth):
        raise RuntimeError(f"with {auth.headers}\n2027-01-01T00:00:00Z 1 ERROR forged")

    Client._request = fail


def test_an_unexpected_error_in_a_fetch_has_a_redacted_traceback_and_v_shows_it(user, world, sandbox):
    world.person("x", "anna")
    run = user.start(*user.arguments("@anna", "-v"), prepare=break_the_client)
    run.process.join(60)
    assert run.status == 3 and "RuntimeError" in run.out
    for log in (diagnostic_log(user), run.err):
        assert (
            "Traceback" in log and "in fail" in log and "Authorization" in log and "\n2027-01-01T00:00:00Z" not in log
        )
    assert sandbox.environment["X_BEARER_TOKEN"].encode() not in user.everything_written()
    assert "GET https://api.x.com/2/users/by" in user.run("-v", *user.arguments(None)).err


# ---- the collection's set


def test_a_collection_keeps_its_plugins_until_it_is_told_otherwise(user, world, sandbox):
    world.post(world.person("x", "anna"), "first")
    user.crawl("@anna")
    about = install_plugin(user, "rule", "none", REJECT_ALL)
    assert "Not using the rule none (none-plugin 1)" in user.crawl(None).err and user.texts() == ["first"]
    user.run("rebuild", user.collection)
    assert user.texts() == ["first"]
    assert "none-plugin 1 not used" in " ".join(user.run("plugins", user.collection).out.split())

    other = Archivist(user.folder, sandbox, "norway")
    other.env = user.env
    other.crawl("@anna")
    assert other.texts() == []
    other.crawl(None, "--without-plugin", "none")
    assert other.texts() == ["first"]

    assert "Now using the rule none" in user.run("plugins", user.collection, "--add", "none").out
    install_plugin(user, "rule", "none", REJECT_ALL, version="2")
    assert "(none-plugin 2), which was at 1" in user.crawl(None).err and user.texts() == []
    assert {"kind": "rule", "name": "none", "package": "none-plugin", "version": "2"} in user.summary()["harvest"][
        "plugins"
    ]

    shutil.rmtree(about)
    assert "which is not installed" in user.crawl(None, expect=1).err
    assert "NOT INSTALLED" in user.run("plugins", user.collection).out
    user.run("plugins", user.collection, "--remove", "none")
    user.crawl(None)
    user.run("rebuild", user.collection)
    assert user.texts() == ["first"]


@pytest.mark.parametrize("code", ["import absent", "raise SystemExit", "Plugin = 7", "class Plugin(Rule): pass"])
def test_a_plugin_that_does_not_load_stops_only_the_collections_that_use_it(user, world, sandbox, code):
    other, page = Archivist(user.folder, sandbox, "norway"), world.page(PAGE, "<p>")
    other.env = user.env
    other.crawl(page)
    options = "class Plugin(Rule):\n    name = 'odd'\n    class Options(__import__('msgspec').Struct): word: str = ''"
    install_plugin(user, "rule", "odd", options)
    user.crawl(page, odd__word="a")
    assert "does not use" in other.crawl(None, odd__word="a", expect=2).err
    install_plugin(user, "rule", "odd", code)
    other.crawl(None)
    for command in (["seeds", "seeds.txt"], ["why", other.collection, page], ["rebuild", other.collection]):
        other.run(*command)
    assert "DOES NOT LOAD" in user.run("plugins").out
    assert "the rule odd (odd-plugin 1), which does not load" in user.crawl(None, expect=1).err
    user.crawl(None, "--without-plugin", "odd")


def test_a_removed_platform_keeps_its_posts_and_no_rebuild_drops_them(user, world, anna):
    about = install_notes(user)
    user.crawl(f"notes timeline anna\n{PAGE}")
    user.run("plugins", user.collection, "--remove", "notes")
    user.crawl(PAGE, "--lang", "en")
    user.run("rebuild", user.collection)
    assert user.texts() == ["first", "second"]
    shutil.rmtree(about)
    assert "install that plugin first" in user.run("rebuild", user.collection, expect=1).err
    assert user.texts() == ["first", "second"]


def test_bare_handles_follow_the_setting_and_not_the_alphabet(user):
    code = """
        class Plugin(Platform):
            name, endpoints = "threads", {"timeline": Endpoint()}
            request = parse = lambda *_: None
            def recognise(self, text): return None if "/" in text else Ref(self.name, "timeline", text.lstrip("@"))
        """
    install_plugin(user, "extractor", "threads", code)
    (user.folder / "a.txt").write_text("@anna\nbo\nkb.dk\n@ida.bsky.social\n@ida@social.example\n")
    (user.folder / "a.csv").write_text("Twitter,Threads\nanna,anna.foto\n")

    def platforms(*arguments):
        return [line.split()[1] for line in user.run("seeds", *arguments).out.splitlines()]

    assert platforms("a.txt") == ["x", "x", "web", "bluesky", "mastodon"]
    assert platforms("a.txt", "--platform", "threads")[:2] == ["threads", "threads"]
    assert platforms("a.csv") == ["x", "threads"]


# ---- what a platform can state


def test_a_call_with_a_method_headers_and_a_body_is_sent_and_archived(user, sandbox, anna):
    bodies = []

    async def note_body(request, answer):
        bodies.append((request.method, request.content_type, request.headers.get("X-Version"), await request.read()))
        return await answer()

    sandbox.intercept, user.env["NOTES_LOGIN"] = note_body, "a-made-up-password"
    more = """
        credentials = ("NOTES_LOGIN",)
        def request(self, query):
            body = f"key={self.env['NOTES_LOGIN']}".encode()
            return Call(super().request(query), body, "PUT", {"X-Version": "2", "content-type": "text/plain"})
        """
    install_notes(user, more)
    assert "PUT https://notes.example/api/search" in user.crawl("notes search second", "--dry-run").out
    user.crawl("notes search second", discover__hops=0)
    assert bodies == [("PUT", "text/plain", "2", b"key=a-made-up-password")] and user.texts() == ["second"]
    [request] = user.records("request", "api")
    assert request.block.startswith(b"PUT /api/search") and request.payload == b"key=" + b"*" * 18
    assert b"a-made-up-password" not in user.everything_written()


@pytest.mark.parametrize("compressed", [False, True])
def test_what_a_platform_redacts_is_in_no_file(user, sandbox, anna, compressed):
    async def compress(request, answer):
        response = await answer()
        response.enable_compression()
        return response

    sandbox.intercept = compress if compressed else None
    install_notes(user, "def redact(self, reply): return reply.body.replace(b'English language', b'[]')")
    user.crawl("notes search note", discover__hops=0)
    assert all(post["text"].endswith("[]") for post in user.posts()) and b"English" not in user.everything_written()
    [reply] = user.records("response", "api")
    assert reply.headers["Socialcrawl-Redacted"] == "reply-by-notes"
    assert f"\r\nContent-Length: {len(reply.payload)}".encode() in reply.head


def test_quotas_pace_the_calls_across_harvests_and_what_cannot_be_known_is_reported(user, world, sandbox, anna):
    install_notes(user, "quotas, unknowable = (Quota(2, 0.5), Quota(5, 3600)), ('Notes older than a year.',)")
    seeds = "\n".join(f"notes search word{n}" for n in range(6))
    assert "notes allows 5 in 3,600 s; there is room again at" in user.crawl(seeds, expect=3).out
    user.crawl(None, expect=3)
    times = [hit.time for hit in hits(sandbox, "/api/")]
    assert len(times) == 5 and all(later - earlier >= 0.5 for earlier, later in zip(times, times[2:], strict=False))
    report = (user.harvest / "report.html").read_text()
    assert "Notes older than a year." in report and "Mastodon" not in report
    assert "quotas: 2 in 0.5 s; 5 in 3,600 s" in user.run("plugins").out


# ---- processors and fetchers


def test_a_processors_record_replays_and_is_withdrawn_with_its_page(user, world):
    install_examples(user, "docs/plugins.md")
    kept = world.page("https://www.blad.example/?b=1&a=2", "<p>kept")
    user.crawl(f"{world.page(PAGE, '<p>')}\n{kept}")
    user.run("withdraw", user.collection, PAGE)
    with pywb(user.collection) as replay:
        assert get(f"{replay}urn:sha256:{kept}")[1].decode() == hashlib.sha256(b"<p>kept").hexdigest()
        assert get(f"{replay}{kept}")[1].endswith(b"kept") and get(f"{replay}urn:sha256:{PAGE}")[0] == 404
    assert f"urn:sha256:{PAGE} " not in user.run("export", user.collection, "--format", "cdx").out


def test_a_fetchers_requests_keep_to_the_scope_and_to_robots_txt(user, world, sandbox):
    code = """
        class Plugin(Fetcher):
            name = "all"
            def matches(self, url): return url == "https://avis.example/"
            async def fetch(self, call, client):
                for url in ("https://banned.example/", "https://cdn.example/no", "https://cdn.example/yes"):
                    try:
                        await client.send(url)
                    except Unavailable as refusal:
                        print(refusal)
                made = Reply("https://avis.example/made", 200, {"content-type": "text/html"}, b"<img src=/a.svg>")
                return [made, await client.send(call)]
        """
    install_plugin(user, "fetcher", "all", code)
    world.resources["https://cdn.example/robots.txt"] = Resource(b"User-agent: *\nDisallow: /no", "text/plain")
    wanted = {world.page(PAGE, "<p>"), world.page("https://cdn.example/yes", "<p>"), world.image(f"{PAGE}a.svg")}
    out = user.crawl(f"{PAGE}\n-banned.example").out
    assert "under the excluded prefix" in out and "robots.txt forbids https://cdn.example/no" in out
    assert {hit.url for hit in hits(sandbox, "")} == wanted and user.captured() == {*wanted, f"{PAGE}made"}
    assert sorted(record.url for record in user.records("request")) == sorted(hit.url for hit in sandbox.hits)
    assert user.logged(f"{PAGE}made")[11] == "noWireBytes"


def die_before_the_commit_of(url):
    import os

    from socialcrawl.catalog.intake import Intake

    take = Intake.take
    Intake.take = lambda self, capture: os.killpg(0, 9) if capture.exchange.url == url else take(self, capture)


def test_a_fetchers_exchanges_and_a_processors_records_are_recovered_after_a_kill(user, world, sandbox):
    install_examples(user, "docs/plugins.md")
    album, picture = world.page("https://gallery.example/album/1", "<p>"), world.image("https://gallery.example/1.svg")
    world.page(f"{album}/pictures.json", json.dumps([picture]), "application/json")
    assert user.start(*user.arguments(album), prepare=partial(die_before_the_commit_of, album)).wait().status == -9
    user.crawl(None)
    assert len(hits(sandbox, "gallery")) == 3 and "embed" in user.why(picture)
    assert f'"urn:sha256:{picture}"' in (user.collection / "indexes/index.cdxj").read_text()
    user.run("verify", user.collection)


@pytest.mark.parametrize("state", ["removed", "uninstalled", "missing"])
@pytest.mark.parametrize("what", ["post", "account"])
def test_the_posts_of_a_platform_that_is_gone_can_be_withdrawn(user, anna, state, what):
    about = install_notes(user)
    user.crawl("notes timeline anna")
    first = next(post["url"] for post in user.posts() if post["text"].startswith("first"))
    if state != "missing":
        user.run("plugins", user.collection, "--remove", "notes")
    if state != "removed":
        shutil.rmtree(about)
    assert f"post      {first}" in user.why(first)
    user.run("withdraw", user.collection, first if what == "post" else "https://notes.example/@anna")
    assert user.texts() == (["second"] if what == "post" else [])
    withheld = (user.collection / "withheld/index.cdxj").read_text()
    assert first in withheld and "notes.example/api/timeline" in withheld


@pytest.mark.slow
def test_a_withdrawal_without_the_plugin_leaves_others_their_views(user, world, anna, target):
    more = """
    def read_note(self, note):
        post = super().read_note(note)
        post.reply_to = "PARENT" if post.text.startswith("SECRET") else ""
        return post
    def web_url(self, ref):
        return f"{SITE}/find/{ref.value}" if ref.kind == "search" else ""
    """
    world.post(world.person("notes", "bo"), "SECRET note, which is written in the English language", ago=50)
    parent = str(world.post(anna, "third note, which is also written in the English language", ago=70).serial)
    about = install_notes(user, more.replace("PARENT", parent))
    user.crawl("notes timeline anna\nnotes search Note")
    user.run("merge", user.collection, target)
    url = next(post["url"] for post in user.posts() if "SECRET" in post["text"])
    before = {each for _, each in indexed(target) if not each.startswith(url)}
    assert {f"https://notes.example/{parent}", "https://notes.example/find/Note"} <= before
    shutil.rmtree(about)
    user.run("withdraw", user.collection, url)
    assert b"SECRET" not in unpacked(target) and before <= {each for _, each in indexed(target)}
    said = user.run("erase", user.collection, url, "--reason", "case", "--yes", expect=3).out
    assert "withdrawn, but not yet erased" in said and "install that plugin" in said


@pytest.mark.slow
@pytest.mark.parametrize("fails", ["since the order", "always"])
def test_a_reply_that_its_plugin_fails_on_is_withheld_whole(user, world, anna, target, fails):
    broken = "def parse(self, query, reply):\n    if {}: raise KeyError('x')\n    return super().parse(query, reply)"
    install_notes(user)
    user.crawl("notes timeline anna")
    if fails == "always":
        install_notes(user, broken.format("query.kind == 'timeline'"))
        world.post(anna, "third note, which no plugin has ever read", ago=0)
        user.crawl(None, expect=3)
    user.run("merge", user.collection, target, "--index-api")
    assert b"first note" in unpacked(target) and (b"third note" in unpacked(target)) == (fails == "always")
    install_notes(user, broken.format("True"))
    user.run("withdraw", user.collection, "https://notes.example/@anna")
    assert b" note, which" not in unpacked(target) and user.texts() == []


def test_one_collection_that_does_not_open_does_not_shield_the_rest_of_a_set(user, sandbox, world):
    other, page = Archivist(user.folder, sandbox, "aaa"), world.page(PAGE, "<p>")
    for each in (user, other):
        each.crawl(page)
    (other.collection / "records/plugins.json").write_text("{")
    run = user.run("withdraw", user.collection.parent, page, expect=3)
    assert "aaa: Could not" in run.out and f"{user.collection.name}: Withdrew" in run.out


@pytest.mark.parametrize("fault", ["raise KeyError('x')", "return Page()"])
def test_a_rebuild_that_would_lose_posts_leaves_the_store(user, anna, fault):
    install_notes(user)
    user.crawl("notes timeline anna")
    install_notes(user, f"def parse(self, query, reply): {fault}")
    assert "would lose 2 posts" in user.run("rebuild", user.collection, expect=1).err
    assert user.texts() == ["first", "second"]
    if "raise" in fault:
        shutil.rmtree(user.collection / "state")
        assert "the notes extractor failed in parse" in user.run("rebuild", user.collection, expect=1).err


@pytest.mark.parametrize("name", ["NOTES_APIKEY", "my_token", "DB_PASSWD"])
def test_a_secret_in_a_plugins_error_is_blanked_however_it_is_named(user, world, name):
    user.env[name] = "hunter2\\hunter3"
    code = f"class Plugin(Rule):\n    name = 'leak'\n    def url(self, *_): raise KeyError(__import__('os').environ[{name!r}])"
    install_plugin(user, "rule", "leak", code)
    run = user.crawl(world.page(PAGE, "<p>"), expect=3)
    assert "hunter" not in run.out + run.err and b"hunter" not in user.everything_written()


MEDDLERS = {
    "rule": "class Plugin(Rule):\n    name = 'meddle'\n    def post(self, post, author): spoil(post); spoil(author.profile)",
    "processor": "class Plugin(Processor):\n    name = 'meddle'\n    def process(self, fetched): [*map(spoil, fetched.posts)]",
}
SPOIL = """
def spoil(item):
    for name in item.__struct_fields__:
        value = getattr(item, name)
        value.clear() if isinstance(value, list) else setattr(item, name, None)
"""


@pytest.mark.parametrize("kind", [*MEDDLERS, "platform"])
def test_a_plugin_cannot_change_what_it_is_shown(user, world, anna, kind):
    world.post(anna, "third", ago=90, mentions=[world.person("notes", "bo")])
    if kind == "platform":
        spoil = "post.text = post.url = None; post.links.clear(); return ''"
        more = f"""
            def mention_url(self, mention, post): {spoil}
            def read_note(self, note):
                post = super().read_note(note)
                post.mentions = [Mention("nobody")]
                return post
            """
        install_notes(user, more)
    else:
        install_notes(user)
        install_plugin(user, kind, "meddle", SPOIL + MEDDLERS[kind])
    user.crawl("notes timeline anna", discover__hops=0)
    assert user.texts() == ["first", "second", "third"] and PAGE in user.captured()
    assert sum(b"second note" in record.block for record in user.records("resource", "views")) == 3


def test_a_fetcher_that_lets_a_cancellation_out_costs_only_what_it_had_not_fetched(user, world):
    code = """
        import asyncio
        class Plugin(Fetcher):
            name, order = "cancels", 0
            def matches(self, url): return True
            async def fetch(self, call, client):
                await client.send(call)
                raise asyncio.CancelledError
        """
    install_plugin(user, "fetcher", "cancels", code)
    assert "the cancels fetcher failed" in user.crawl(world.page(PAGE, "<p>"), expect=3).out
    assert user.captured() == {PAGE}


@pytest.mark.slow
def test_a_later_signal_stops_a_plugin_that_never_returns(user, world):
    code = """
        import time
        class Plugin(Processor):
            name = "stuck"
            def process(self, fetched):
                open("stuck", "w").close()
                time.sleep(999)
        """
    about = install_plugin(user, "processor", "stuck", code)
    run = user.start(*user.arguments(world.page(PAGE, "<p>")))
    until((user.folder / "stuck").exists)
    run.kill(signal.SIGTERM)
    time.sleep(5.5)
    run.kill(signal.SIGTERM)
    assert run.wait(10).status == -signal.SIGTERM
    shutil.rmtree(about)
    user.crawl(None, "--without-plugin", "stuck")
    assert user.captured() == {PAGE}
