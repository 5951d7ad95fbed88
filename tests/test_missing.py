"""Media and pages that were not got, and the curator's side of them."""

import asyncio
import csv
import io
import json
import re
import resource
import signal
import time
from functools import partial

import pytest
from aiohttp import web
from harness import browser, hits, screenshot, until
from hypothesis import given
from hypothesis import strategies as st

from socialcrawl.frontier.cookies import read_cookie
from socialcrawl.plugin import iso
from socialcrawl.sandbox import DAY, Resource
from socialcrawl.sandbox.country import SEEDS, Country

PAGE, PHOTO, VIDEO = "https://avis.example/", "https://pics.example/1.svg", "https://pics.example/1.mp4"


def gaps(user, *options):
    out = user.run("gaps", user.collection, "--json", *options, expect=None).out
    return [json.loads(line) for line in out.splitlines()]


def table(user):
    out = user.run("export", user.collection, "--format", "seeds").out
    return {row["seed"]: row for row in csv.DictReader(io.StringIO(out))}


def answering(sandbox, status, *urls):
    async def intercept(request, answer):
        return web.Response(status=status) if str(request.url) in urls else await answer()

    sandbox.intercept = intercept


@pytest.fixture
def anna(world):
    person = world.person("x", "anna", name="Anna Hansen")
    world.page(PAGE, "<img src=https://dead.example/a.gif>")
    world.post(person, "first", links=[PAGE], images=[PHOTO], video=world.page(VIDEO, "film", "video/mp4"))
    return person


@pytest.mark.parametrize("status", [403, 404, 503])
def test_a_posts_photo_video_and_page_are_gaps_on_its_seed_and_are_tried_again(user, sandbox, anna, status):
    answering(sandbox, status, PAGE, PHOTO, VIDEO)
    user.crawl("@anna", expect=3)
    assert {(gap["subject"], gap["seed"]) for gap in user.gaps()} == {
        (u, "x timeline anna") for u in (PAGE, PHOTO, VIDEO)
    }
    row = table(user)["x timeline anna"]
    assert (row["name"], row["posts"], row["missing_media"], row["missing_links"]) == ("Anna Hansen", "1", "2", "1")
    sandbox.intercept = None
    assert "only minor gaps" in user.crawl(None).out and {PAGE, PHOTO, VIDEO} <= user.captured()
    assert [(gap["kind"], gap["minor"]) for gap in gaps(user, "--all")] == [("embed", True)]


@pytest.mark.slow
def test_tries_grow_rarer_and_never_end_and_patch_does_not_wait(user, sandbox, anna):
    answering(sandbox, 403, PHOTO)
    tried = []
    for _ in range(10):
        sandbox.hits.clear()
        user.crawl("@anna", expect=3, warc__views="false")
        tried.append(len(hits(sandbox, PHOTO)))
    assert tried == [1, 1, 1, 1, 0, 1, 0, 0, 0, 1]
    statement = user.run("export", user.collection, "-o", "out.jsonl") and (user.folder / "out.jsonl.statement.json")
    assert list(json.loads(statement.read_text())["known_gaps"].values()) == [{"failed": 1, "minor": 1}]
    sandbox.intercept = None
    user.run("patch", user.collection, *user.offline)
    assert not gaps(user) and not hits(sandbox, "/tweets")[1:]


@pytest.mark.slow
def test_an_acknowledged_gap_stays_on_record_and_raises_no_alarm(user, world, sandbox, anna):
    gone = "https://gone.example/"
    answering(sandbox, 403, PHOTO)
    user.crawl(f"@anna\n@nobody\n{gone}", expect=3, schedule__every="1s", budget__total_usd=9)
    listed = user.run("gaps", user.collection, expect=3).out
    assert listed.index("nobody") < listed.index(PHOTO) and "Look for a new name" in listed
    assert "no gap, cause, seed or URL" in user.run("gaps", user.collection, "--acknowledge", "@carl", expect=2).err
    user.run("gaps", user.collection, "--acknowledge", "@nobody", gone, "--reason", "closed in May")
    assert [gap["subject"] for gap in gaps(user)] == [PHOTO]
    user.run("gaps", user.collection, "--acknowledge", gaps(user)[0]["id"])
    user.run("rebuild", user.collection)
    time.sleep(1)
    assert (
        user.run("run-due", user.collection, *user.offline).out == ""
        and len(list(user.collection.glob("harvests/*"))) == 2
    )
    assert "closed in May" in user.run("gaps", user.collection, "--all").out and len(user.gaps()) == 3

    world.page(gone, "<p>")
    user.crawl(None)
    del world.resources[gone]
    assert "New gaps" in user.crawl(None, expect=3).out  # what breaks again is news again


def test_patch_and_add_leave_the_seed_list_and_dropping_it_is_a_gap(user, world, anna):
    extra, more = (world.page(f"https://{name}.example/", "<p>") for name in ("extra", "more"))
    user.crawl("@anna")
    (user.folder / "patch.txt").write_text(f"{more}\n")
    user.run("patch", user.collection, extra, "patch.txt", *user.offline)
    assert {extra, more} <= user.captured() and list(table(user)) == ["x timeline anna"]
    assert "No such file" in user.run("patch", user.collection, "pach.txt", *user.offline, expect=2).err
    user.run("rebuild", user.collection)
    assert not gaps(user)

    assert "Most seeds were dropped" in user.crawl(None, "patch.txt", expect=3).out
    assert "Most seeds were dropped" in user.crawl(None, expect=3).out
    user.crawl(None, "--add", "seeds.txt")
    user.crawl(None)
    assert set(table(user)) == {"x timeline anna", more}


def at_a_terminal(answer):
    import os
    import sys

    main, terminal = os.openpty()
    os.write(main, answer)
    sys.stdin = open(terminal)  # noqa: SIM115


def test_at_a_terminal_dropping_most_seeds_is_asked_first(user, world, anna):
    user.crawl("@anna")
    (user.folder / "patch.txt").write_text(world.page("https://more.example/", "<p>"))
    arguments = user.arguments(None, "patch.txt")
    run = user.start(*arguments, prepare=partial(at_a_terminal, b"n\n")).wait()
    assert run.status == 2 and "1 of the collection's 1 seeds" in run.err and list(table(user)) == ["x timeline anna"]
    assert user.start(*arguments, prepare=partial(at_a_terminal, b"y\n")).wait().status == 0


@pytest.mark.parametrize("way", ["itself", "another url", "another host"])
def test_a_page_that_wants_a_cookie_first(user, sandbox, way):
    async def wall(request, answer):
        if "robots" in request.path:
            return await answer()
        if request.path == "/set":
            cookie = "ok=1; Path=/; Domain=avis.example"
            return web.Response(status=302, headers={"Set-Cookie": cookie, "Location": PAGE + "a"})
        if "ok" in request.cookies:
            return web.Response(text=f"page {request.path}")
        if way == "itself":
            return web.Response(status=302, headers={"Set-Cookie": "ok=1", "Location": request.path})
        return web.Response(
            status=302, headers={"Location": "/set" if way == "another url" else "https://id.avis.example/set"}
        )

    sandbox.intercept = wall
    for _ in range(2):
        user.crawl(f"{PAGE}a\n{PAGE}b\nhttps://other.example/robots.txt", expect=None)
        assert [gap["subject"] for gap in user.gaps()] == ["https://other.example/robots.txt"]
    assert {b"page /a", b"page /b"} <= {record.payload for record in user.records("response")}
    assert not [hit for hit in sandbox.hits if "other.example" in hit.url and "Cookie" in hit.headers]


@pytest.mark.parametrize(
    ("line", "domain"),
    [
        ("a=1", "www.kb.co.uk"),
        ("a=1; Domain=.KB.co.uk", "kb.co.uk"),
        ("a=1; domain=co.uk", None),
        ("a=1; Domain=b.uk", None),
    ],
)
def test_a_cookie_cannot_be_set_for_others(line, domain):
    assert (read_cookie(line, "https://www.kb.co.uk/", 0) or [None])[0] == domain


@given(
    st.lists(st.text(max_size=9) | st.sampled_from(["=", ";", "; expires=", "; max-age=", "; domain=", "1 Jan 99999"]))
)
def test_any_cookie_is_ignored_or_can_be_sent_back(parts):
    if found := read_cookie("a=" + "".join(parts), "https://a.example/b/c", 0):
        assert found[0] == "a.example" and (found[1].name + found[1].value).isprintable()


def test_an_outage_pauses_the_crawl_and_costs_nothing(user, world, sandbox):
    async def down_for_a_while(request, answer):
        if len(sandbox.hits) > 20 and not ends:
            ends.append(time.time() + 1.5)
        if ends and time.time() < ends[0]:
            request.transport.abort()
        return await answer()

    ends, pages = [], {world.page(f"https://h{n % 8}.example/{n}", "<p>") for n in range(40)}
    sandbox.intercept = down_for_a_while
    err = user.crawl("\n".join(pages)).err
    assert "Paused: nothing answers" in err and "answers again" in err and user.captured() == pages


def test_an_outage_that_lasts_counts_against_no_target_and_a_dead_host_is_not_one(user, world, sandbox):
    async def no_web(request, answer):
        if down and request.host != "api.x.com" and down[0] in request.host:
            request.transport.abort()
        return await answer()

    anna, down = world.person("x", "anna"), []
    sandbox.intercept = no_web
    user.crawl("@anna\n" + world.page(PAGE, "<p>"), network__retry_delay=0.002, warc__views="false")
    pages = {world.page(f"https://h{n % 8}.example/{n}", "<p>") for n in range(40)}
    world.post(anna, links=sorted(pages))
    down.append("")
    for _ in range(5):
        user.crawl(None, expect=3, network__retry_delay=0.002)
        assert pages <= {gap["subject"] for gap in user.gaps()}
    down[0] = "h7."
    assert "Paused" not in user.crawl(None, expect=3).err
    assert {gap["cause"] for gap in user.gaps()} == {"failed"} and len(pages - user.captured()) == 5


def test_a_video_that_stalls_once_is_tried_again(user, world, sandbox, anna):
    async def stall(request, answer):
        if str(request.url) != VIDEO or len(hits(sandbox, VIDEO)) > 1:
            return await answer()
        response = web.StreamResponse(headers={"Content-Length": "4"})
        await response.prepare(request)
        await response.write(b"fi")
        return await asyncio.sleep(9)

    sandbox.intercept = stall
    user.crawl("@anna", network__timeout=0.6)
    assert [record.payload for record in user.records("response") if record.url == VIDEO] == [b"fi", b"film"]
    hosts = map(str.split, (user.harvest / "reports/hosts-report.txt").read_text().splitlines())
    assert [row[0] for row in hosts if row[2] == "pics.example"] == ["3"]  # with robots.txt, and each URL once


def test_a_video_that_robots_txt_forbids_is_a_gap_that_names_the_setting(user, world):
    video = world.page("https://www.flickr.com/photos/anna/1/play/720p/a/", "film", "video/mp4")
    world.post(world.person("flickr", "anna"), "film", video=video)
    assert "politeness.ignore_robots_on=www.flickr.com" in user.crawl("flickr user anna", expect=3).out
    user.crawl(None, politeness__ignore_robots_on="www.flickr.com")
    assert video in user.captured()


def test_a_photo_that_a_strangers_page_met_first_is_still_news(user, world, sandbox):
    anna = world.person("x", "anna")
    world.post(anna, links=[world.page(PAGE, f"<img src={PHOTO}>")])
    user.crawl("@anna")
    world.post(anna, ago=1, images=[PHOTO])
    answering(sandbox, 404, PHOTO)
    assert f"{PHOTO}: HTTP 404; medium of" in user.crawl(None, expect=3).out


def test_originals_are_fetched_and_the_copy_only_if_they_cannot_be(user, world, sandbox):
    anna, bo = world.person("x", "anna"), world.person("bluesky", "bo.dk")
    small = [f"https://pbs.twimg.com/media/{name}.jpg" for name in ("a", "b")]
    original = world.image(f"{small[0]}?name=orig")
    blob = world.image(f"https://bsky.social/xrpc/com.atproto.sync.getBlob?did={bo.id}&cid=bafy")
    world.post(anna, images=small)
    world.post(bo, images=[f"https://cdn.bsky.app/img/feed_fullsize/plain/{bo.id}/bafy@jpeg"])
    user.crawl("@anna\n@bo.dk")
    good = {hit.url for hit in sandbox.hits if hit.status == 200}
    assert {original, blob, small[1]} <= good and not {small[0]} & good and not hits(sandbox, "cdn.bsky.app")
    views = b"".join(record.block for record in user.records("resource", "views"))
    assert f'src="{small[1]}"'.encode() in views and f'src="{original}"'.encode() in views


def test_an_article_comes_with_its_text_and_media(user, world):
    world.post(world.person("x", "anna"), article="Titel\nEn lang tekst", images=[PHOTO, "https://pics.example/2.svg"])
    user.crawl("@anna")
    [post] = user.posts()
    assert (
        post["text"] == "Titel\n\nEn lang tekst" and len(post["media"]) == 2 and set(post["media"]) <= user.captured()
    )


def test_a_body_that_cannot_be_read_for_links_is_a_gap_and_a_failed_guess_is_none(user, world, sandbox):
    world.resources[PAGE] = Resource(b"not gzip", headers={"Content-Encoding": "gzip"})
    script = world.page("https://b.example/", "<script>load('/img/maybe.png')</script>" + "<p>text " * 50)
    user.crawl(f"{PAGE}\n{script}", expect=3)
    assert [(gap["subject"], gap["cause"]) for gap in gaps(user, "--all")] == [(PAGE, "unread")] and hits(
        sandbox, "maybe"
    )
    sandbox.hits.clear()
    user.crawl(script, web__guess_urls="false")
    assert not hits(sandbox, "maybe")


def test_seeds_have_true_states_and_login_shells_go_to_a_browser(user, world, sandbox):
    shell, closed = "https://www.instagram.com/p/CSr71Gzlqo4/", "https://www.facebook.com/groups/anna"
    world.redirect(shell, world.page("https://www.instagram.com/accounts/login/", "<input type=password>"), 302)
    world.page("https://www.facebook.com/robots.txt", "User-agent: *\nDisallow: /", "text/plain")
    for status in (403, 404, 500):
        world.resources[f"{PAGE}{status}"] = Resource(status=status)
    anna = world.person("x", "anna")
    for number in range(124):
        world.post(anna, ago=200 + number)
    seeds = [shell, closed, *(f"{PAGE}{status}" for status in (403, 404, 500)), "@anna", world.page(PAGE, "<p>")]
    user.crawl("\n".join(seeds), expect=3, limits__posts_per_seed=17)
    states = ["shell only", "refused", "failed", "failed", "failed", "partial", "harvested"]
    assert [row["state"] for row in table(user).values()] == states
    assert sorted(row["outcome"] for row in user.summary()["seeds"]) == sorted(states)
    assert "17 of about 124 posts" in (user.harvest / "report.html").read_text()
    assert user.run("export", user.collection, "--format", "browsertrix").out.split() == [shell, closed]


def test_what_is_new_comes_first_and_the_report_says_what_the_terminal_does(user, world, anna):
    world.page("https://shut.example/robots.txt", "User-agent: *\nDisallow: /", "text/plain")
    user.crawl("@anna\n" + "\n".join(f"https://shut.example/{n}" for n in range(499)), expect=3)
    anna.state = "suspended"
    lines = user.crawl(None, expect=3).out.splitlines()
    assert len(lines) < 16 and any("Anna Hansen, x timeline anna: suspended" in line for line in lines[:7])
    with browser() as (page, _):
        page.goto((user.harvest / "report.html").as_uri())
        screenshot(page, "gaps")
        text = " ".join(page.inner_text("body").split())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert text.index("suspended") < text.index("shut.example") < text.index("This harvest")
    assert all(line.strip() in text for line in lines if line.startswith("    ") and "more" not in line)


def test_a_resumed_harvest_counts_each_url_once(user, world, sandbox):
    async def hold(request, answer):
        if request.path == "/slow":
            await asyncio.sleep(30)
        return await answer()

    seeds = [world.page(f"{PAGE}{n}", "<p>") for n in range(21)] + [world.page("https://b.example/slow", "<p>")]
    sandbox.intercept = hold
    for _ in range(2):
        sandbox.hits.clear()
        run = user.start(*user.arguments("\n".join(seeds), limits__urls_per_host=1))
        until(lambda: hits(sandbox, "/slow"))
        time.sleep(0.3)
        run.kill(signal.SIGINT)
        run.wait()
    sandbox.intercept = None
    user.crawl(None, expect=3)
    assert "URIs processed: 24" in (user.harvest / "reports/crawl-report.txt").read_text()


def test_an_exclusion_holds_for_what_is_already_queued(user, world, sandbox):
    seeds = [world.page(f"https://trap.example/{n}", "<p>") for n in range(12)]
    run = user.start(*user.arguments("\n".join(seeds), politeness__min_delay=1, politeness__max_delay=1))
    until(lambda: sandbox.hits)
    run.kill(signal.SIGINT)
    run.wait()
    sandbox.hits.clear()
    user.crawl(None, expect=3, scope__exclude="trap.example")
    assert not hits(sandbox, "trap.example")


@pytest.mark.parametrize(
    "head",
    ['<noscript><meta http-equiv=refresh content="0;url=/n"></noscript>', "<meta http-equiv=refresh content=600>"],
)
def test_a_refresh_does_not_let_a_page_escape_the_language_rule(user, world, head):
    english = "<p>" + "The harbour will be closed for the rest of the week while the work goes on. " * 4
    world.post(world.person("x", "bo"), "vi skal have en bedre plan for byen", links=[world.page(PAGE, head + english)])
    user.crawl("x search byen", "--lang", "da", discover__hops=0)
    assert PAGE not in user.captured() and "rejected by rule language" in user.why(PAGE)


def test_an_audits_report_shows_the_audit(user, anna):
    user.crawl("@anna")
    user.run("audit", user.collection, "--all", *user.offline)
    report = (user.harvest / "report.html").read_text()
    assert "still available" in report and "not harvested" not in report


def a_day_ahead():
    now = time.time
    time.time = lambda: now() + 24 * 3600


@pytest.mark.slow
def test_a_run_with_the_clock_ahead_holds_up_no_later_one(user, world, sandbox):
    world.post(world.person("tumblr", "anna"))
    seeds = f"tumblr blog anna\n{world.page(PAGE, '<p>')}"
    pauses = {"politeness__min_delay": 0.1, "politeness__max_delay": 0.1, "schedule__every": "1s"}
    assert user.start(*user.arguments(seeds, **pauses), prepare=a_day_ahead).wait().status == 0
    assert user.start(*user.arguments(None, **pauses)).wait(15).status == 0
    time.sleep(1)
    assert "not due" not in user.run("run-due", user.collection, "-v", *user.offline).out


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


def test_a_low_limit_on_open_files_only_slows_the_crawl(user, world, sandbox):
    async def slowly(request, answer):
        await asyncio.sleep(0.05)
        return await answer()

    pages, sandbox.intercept = {world.page(f"http://h{n}.example/", "<p>") for n in range(400)}, slowly
    run = user.start(*user.arguments("\n".join(pages), "--workers", 1, network__tries=1), prepare=few_files).wait()
    assert run.status == 0 and user.captured() == pages


def test_an_acknowledged_protected_account_that_is_suspended_is_news(user, world):
    anna = world.person("x", "anna", state="protected")
    user.crawl("@anna", expect=3)
    user.run("gaps", user.collection, "--acknowledge", "all", "--reason", "private for now")
    anna.state = "suspended"
    user.crawl(None, expect=3)


def test_an_acknowledged_bad_line_stays_acknowledged(user, world):
    user.crawl(world.page(PAGE, "<p>") + "\nnot a seed at all", expect=3)
    user.run("gaps", user.collection, "--acknowledge", "all")
    (user.folder / "seeds.txt").write_text(f"# a line above\n{PAGE}\nnot a seed at all")
    user.crawl(None)


def test_adding_a_cp1252_sheet_does_not_garble_the_utf8_list(user, world):
    (user.folder / "a.txt").write_text("x search blåbær\n", encoding="utf-8")
    (user.folder / "b.csv").write_text(f"url;navn\n{world.page(PAGE, '<p>')};Søren\n", encoding="cp1252")
    user.crawl(None, "a.txt")
    assert "--encoding" in user.crawl(None, "--add", "b.csv", expect=2).err
    user.crawl(None, "--add", "b.csv", "--encoding", "cp1252", expect=None)
    assert "x search blåbær" in table(user)


def test_a_utf_8_file_that_is_added_or_patched_is_not_read_as_the_collections_sheet(user, world):
    (user.folder / "a.txt").write_text("x search søren\n", encoding="cp1252")
    for name, word in (("b.txt", "blåbær"), ("c.txt", "rødgrød")):
        (user.folder / name).write_text(f"x search {word}\n", encoding="utf-8")
    world.post(world.person("x", "anna"), "rødgrød")
    user.crawl(None, "a.txt", "--encoding", "cp1252")
    user.crawl(None, "--add", "b.txt")
    user.crawl(None)
    user.run("patch", user.collection, "c.txt", *user.offline)
    assert set(table(user)) == {"x search søren", "x search blåbær"} and user.texts() == ["rødgrød"]


@pytest.mark.parametrize("names", [['"Bo', "Carl", "Dan"], ['"Bo', "Carl", '"Dan'], ['"', '"', "Dan"]])
def test_a_stray_quote_swallows_no_seeds(user, names):
    rows = (f"@{handle},{name}\n" for handle, name in zip("bcd", names, strict=True))
    (user.folder / "a.csv").write_text(f'twitter,name\n@a,"Anna\nHansen, MF"\n{"".join(rows)}')
    assert "a.csv:4: a quote opens here" in user.run("seeds", "a.csv", expect=2).err


@pytest.mark.slow
def test_a_photo_and_a_link_that_robots_txt_forbids_name_the_setting_too(user, world):
    for host in ("avis", "pics"):
        world.page(f"https://{host}.example/robots.txt", "User-agent: *\nDisallow: /", "text/plain")
    world.post(world.person("x", "anna"), links=[world.page(PAGE, "<p>")], images=[PHOTO])
    out = user.crawl("@anna", expect=3).out
    assert all(f"politeness.ignore_robots_on={host}.example" in out for host in ("avis", "pics"))


@pytest.mark.slow
def test_facebook_and_tiktok_shells_go_to_a_browser_too(user, world):
    shells = [
        world.page("https://www.facebook.com/groups/anna", "<h1>Facebook</h1><div>You must log in to continue.</div>"),
        world.page("https://www.tiktok.com/@anna", "<div id=app></div><script>start()</script>"),
    ]
    user.crawl("\n".join(shells), expect=3)
    assert [row["state"] for row in table(user).values()] == ["shell only"] * 2
    assert user.run("export", user.collection, "--format", "browsertrix").out.split() == shells


@pytest.mark.slow
def test_the_seed_table_has_metadata_the_newest_post_and_the_last_success(user, world):
    anna = world.person("x", "anna")
    newest, _ = (world.post(anna, ago=ago) for ago in (DAY, 2 * DAY))
    (user.folder / "mps.csv").write_text("twitter,party\nanna,S\n")
    user.crawl(None, "mps.csv", "--metadata", "party")
    succeeded = iso(user.summary()["harvest"]["started"])
    anna.state = "suspended"
    time.sleep(1)
    user.crawl(None, expect=3)
    row = table(user)["x timeline anna"]
    assert (row["party"], row["state"], row["last_success"]) == ("S", "failed", succeeded)
    assert row["newest_post"][:19] == iso(newest.time)[:19]


BROKEN_WORDS = """() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), broken = [];
    while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/\\p{L}{2,20}/gu)) {
        const range = new Range();
        range.setStart(walker.currentNode, word.index);
        range.setEnd(walker.currentNode, word.index + word[0].length);
        if (new Set([...range.getClientRects()].map(box => box.top)).size > 1) broken.push(word[0]);
    }
    return broken;
}"""


def luminance(colour):
    parts = (int(part) / 255 for part in re.findall(r"\d+", colour)[:3])
    linear = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts)
    return sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.slow
def test_the_report_can_be_read_on_a_phone(user, world):
    Country(world)
    user.crawl(SEEDS + "@nobody", "--lang", "da,fo", "--country", "DK,FO", expect=3)
    with browser(360) as (page, _):
        page.goto((user.harvest / "report.html").as_uri())
        page.get_by_text("The numbers").click()
        shown = [int(cell.replace(",", "")) for cell in page.locator("details td.n").all_inner_texts()]
        assert shown and shown == [count for count in user.summary()["bars"] if count]
        assert page.evaluate(BROKEN_WORDS) == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        for scheme, canvas in (("light", "255 255 255"), ("dark", "18 18 18")):
            page.emulate_media(color_scheme=scheme)
            for kind in (".bad", ".dim"):
                ink = page.locator(kind).first.evaluate("node => getComputedStyle(node).color")
                darker, lighter = sorted(map(luminance, (ink, canvas)))
                assert (lighter + 0.05) / (darker + 0.05) >= 4.5
