"""Pages that scripts build, in real Chromium, pywb and ReplayWeb.page."""

import asyncio
import json
import os
import re
import select
import socket
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from aiohttp import web
from harness import ROOT, browser, free_port, hits, listening, tool, until
from hypothesis import given
from hypothesis import strategies as st
from library import files_with, indexed
from outside import install_examples
from playwright.sync_api import Error
from replayweb import replayweb
from test_crashes import die_at

from socialcrawl.plugin import Call
from socialcrawl.sandbox import Resource
from socialcrawl.schema.entry import Location
from socialcrawl.util import urls
from socialcrawl.warc.cdx import IndexFormat
from socialcrawl.warc.index import index_line
from socialcrawl.warc.post_queries import lookup_url, post_query

slow = pytest.mark.slow
SITE = "https://app.example"
DANISH = "Vi skal have en bedre plan for byen, og det kan ikke vente til næste år. " * 8
GERMAN = "Wir brauchen einen besseren Plan für die Stadt, und das kann nicht warten. " * 8
SHOW = "const show = (text) => document.body.append(Object.assign(document.createElement('p'), {textContent: `${text} er hvad der står på siden`}));"
ON = {"web__browser": "auto", "web__browser_sandbox": "false"}
PROGRAMS = ["chromium-headless-shell", "chromium"]


def scripted(world, path, script, body="", site=SITE):
    return world.page(
        f"{site}/{path}", f"<!doctype html><meta charset=utf-8><body>{body}<script type=module>{SHOW}{script}</script>"
    )


def shell(world, name, text, site=SITE):
    """Its words come from an address that is nowhere written out."""
    world.page(f"{site}/data/{name}", text, "text/plain; charset=utf-8")
    return scripted(world, name, f"show(await (await fetch(['', 'data', '{name}'].join('/'))).text())", site=site)


def crawl(user, seeds, *options, **settings):
    tool("chromium")
    return user.crawl(seeds, *options, **ON | settings)


def texts(user):
    records = user.records("resource", "web")
    return {r.url.removeprefix("urn:text:"): r.block.decode() for r in records if r.url.startswith("urn:text:")}


def check_replay(user, *options, expect=0):
    run = user.start("check", user.collection, "--replay", "--pywb", tool("wayback", "pywb"), *options).wait(300)
    assert run.status == expect, run.out + run.err
    return run.out


def gaps(user):
    return user.run("gaps", user.collection, "--all", expect=None).out


@pytest.fixture
def answers_posts(sandbox):
    async def answer(request, usual):
        if request.method != "POST":
            return await usual()
        return web.json_response(
            {"text": "REPLY from the server: " + " ".join(re.findall(r"WORD\w+|minutes", await request.text()))}
        )

    sandbox.intercept = answer


def test_a_shell_is_rendered_searched_and_rebuilt(user, world):
    page = shell(world, "a", "Færgen sejler. " + DANISH)
    world.post(world.person("x", "anna"), "se her", links=[page])
    crawl(user, "@anna")
    assert "Færgen sejler" in texts(user)[page] and f"{SITE}/data/a" in user.captured()
    [shot] = (record for record in user.records("resource", "web") if record.url == f"urn:view:{page}")
    assert shot.block.startswith(b"\x89PNG") and len(hits(user.sandbox, page)) == 1
    before = indexed(user.collection)
    for _ in range(2):
        assert "rendered in the browser, since it looks like a shell" in user.why(page)
        assert user.texts("--query", "færgen") == ["se"] and indexed(user.collection) == before
        user.run("verify", user.collection)
        user.run("rebuild", user.collection)


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"web__browser_path": "/nowhere"}, "is no program"),
        ({"web__browser_path": "false"}, "does not start"),
        ({}, "Install"),
    ],
)
def test_with_no_usable_chromium_a_shell_is_a_gap_that_says_what_to_do(user, world, settings, advice):
    page, plain = shell(world, "a", DANISH), world.page(f"{SITE}/plain", f"<p>{DANISH}<script>1</script>")
    user.env |= {} if settings else {"PATH": "/nowhere"}
    user.crawl(f"{page}\n{plain}", expect=3, **ON, **settings)
    [gap] = user.gaps()
    assert (gap["subject"], gap["cause"]) == (page, "no browser") and advice in gap["detail"]
    assert {page, plain} <= user.captured()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root has no sandbox")
def test_no_script_runs_without_the_sandbox(user, world):
    tool("chromium")
    user.crawl(page := shell(world, "a", DANISH), expect=3, web__browser="auto")
    assert "web.browser_sandbox=false" in user.gaps()[0]["detail"] and not hits(user.sandbox, "/data/")
    user.run("patch", user.collection, "--set", "web.browser_sandbox=false", *user.offline)
    assert page in texts(user) and "No known gaps" in gaps(user)


@slow
def test_scope_judges_the_rendered_text(user, world):
    pages = [shell(world, "a", text, f"https://{name}.example") for name, text in (("da", DANISH), ("de", GERMAN))]
    world.post(world.person("x", "anna"), DANISH, links=pages, tags=["t"])
    crawl(user, "x search #t", "--lang", "da", discover__hops=0)
    assert list(texts(user)) == pages[:1] and "rejected by rule language" in user.why(pages[1])
    assert files_with(b"besseren Plan", user.collection / "archive") == []


@slow
def test_a_site_is_rendered_for_as_long_as_that_finds_more(user, world):
    bundle = world.page(f"{SITE}/bundle.js", "window.ready = true", "text/javascript")
    text = "show('We and our many partners use cookies to measure what you read here')"
    world.page("https://static.example/notice.js", SHOW + text, "text/javascript")
    notice = "import('/notice.js')"
    lazy = "new IntersectionObserver(([seen]) => seen.isIntersecting && (photo.src = location + '.sv' + 'g')).observe(photo)"
    article = (
        f"<p>{DANISH}<script src={bundle}></script><div style='height: 4000px'></div><img id=photo width=99 height=99>"
    )
    static = [scripted(world, str(n), notice, article, "https://static.example") for n in range(30)]
    built = [scripted(world, str(n), lazy, article) for n in range(5)]
    photos = {world.image(f"{page}.svg") for page in built}
    crawl(user, "\n".join([*static, *built]), "--workers", 1)
    assert len(texts(user).keys() & set(static)) == 4 and photos <= user.captured()
    assert "found nothing more in a sample" in user.why(static[-1]) and "finds more on its site" in user.why(built[-1])
    assert len(hits(user.sandbox, bundle)) <= 2  # the two sites begin at once


@slow
def test_it_waits_scrolls_and_starts_media_within_limits(user, world):
    video = world.page(f"{SITE}/film.webm", "film", "video/webm")
    more = "let n = 0; const more = () => { show('part' + n++); document.body.insertAdjacentHTML('beforeend', '<div style=height:900px></div>'); }; more();"
    pages = [
        scripted(world, "late", "setTimeout(() => show('LATE'), 1500)"),
        scripted(world, "endless", more + "onscroll = () => innerHeight + scrollY > document.body.offsetHeight - 99 && more()"),
        scripted(world, "pane", "pane.onscroll = () => show('PANE')", "<div id=pane style='height:90vh; overflow:auto'><div style=height:3000px>a</div></div>"),
        scripted(world, "film", "film.play = () => { film.src = ['film', 'webm'].join('.'); return Promise.resolve(); }", "a<video id=film></video>"),
        scripted(world, "shadow", "host.attachShadow({mode: 'open'}).innerHTML = '<p>SHADOW</p>'", "<div id=host></div>"),
        scripted(world, "moved", "location.href = ['', 'new'].join('/')"),
    ]  # fmt: skip
    world.page(f"{SITE}/new", f"<p>{DANISH}")
    crawl(user, "\n".join(pages), expect=None)
    assert all(word in "".join(texts(user).values()) for word in ("LATE", "part19", "PANE", "SHADOW"))
    assert {video, f"{SITE}/new"} <= user.captured() and "still loaded more" in gaps(user)


@slow
def test_it_submits_no_form_and_changes_nothing(user, world):
    forms = "<form action=/get><input name=a value=1></form><form method=post action=/post></form>"
    script = """for (const form of document.forms) { form.submit(); form.requestSubmit(); }
        for (const method of ['PUT', 'DELETE']) fetch('/' + 'thing', {method}).catch(() => {});
        navigator.sendBeacon('/' + 'beacon'); show('done')"""
    crawl(user, page := scripted(world, "a", script, forms), web__guess_urls="false")
    assert "done" in texts(user)[page]
    assert {(hit.method, hit.url) for hit in hits(user.sandbox, SITE)} - {("GET", f"{SITE}/favicon.ico")} == {
        ("GET", page)
    }


@slow
@pytest.mark.parametrize("program", PROGRAMS)
def test_it_evades_no_bot_check(user, world, sandbox, program):
    solve = "document.cookie = 'passed=1'; await fetch(['', 'solved'].join('/')); location.reload()"
    box = f"human.onclick = async () => {{ {solve} }}; show(`${{navigator.webdriver}} ${{navigator.userAgent}}`)"
    asking, wall = scripted(world, "a", box, "<input type=checkbox id=human>"), scripted(world, "wall", solve)

    async def challenge(request, answer):
        response = await answer()
        response.set_status(403 if request.path == "/wall" else response.status)
        return response

    sandbox.intercept = challenge
    crawl(user, f"{asking}\n{wall}", expect=3, web__guess_urls="false", web__browser_path=tool(program))
    assert re.match(r"true .*HeadlessChrome.* socialcrawl/", texts(user)[asking]) and wall not in texts(user)
    assert not hits(sandbox, "solved") and not any("Cookie" in hit.headers for hit in sandbox.hits)
    assert [gap["subject"] for gap in user.gaps() if "403" in gap["detail"]] == [wall]


@slow
def test_its_requests_keep_to_the_crawls_rules(user, world, sandbox):
    world.page(f"{SITE}/robots.txt", "User-agent: *\nDisallow: /forbidden\n", "text/plain")
    world.page(f"{SITE}/large", "x" * 300_000, "text/plain")
    at_once = []

    async def slowly(request, answer):
        if request.host != "app.example":
            return await answer()
        at_once.append((at_once or [0])[-1] + 1)
        await asyncio.sleep(0.2)
        at_once.append(at_once[-1] - 1)
        return await answer()

    sandbox.intercept = slowly
    asked = [
        f"{SITE}/forbidden",
        "https://ads.example/",
        f"{SITE}/large",
        "https://api.x.com/2/tweets",
        *(f"{SITE}/n{n}" for n in range(30)),
    ]
    script = f"await Promise.allSettled({json.dumps([url[::-1] for url in asked])}.map((url) => fetch([...url].reverse().join(''))))"
    first, second = scripted(world, "a", f"{script}; show('done')"), shell(world, "b", DANISH)
    pause = {"politeness__min_delay": 1, "politeness__max_delay": 1}
    crawl(
        user, f"{first}\n{second}\n-ads.example", expect=3, network__max_bytes=100_000, web__guess_urls="false", **pause
    )
    assert not hits(sandbox, "forbidden") + hits(sandbox, "ads.example") and 2 < max(at_once) <= 6
    assert "robots.txt forbids" in user.gaps()[0]["detail"] and "exclusions" in user.why("https://ads.example/")
    assert [r.headers.get("WARC-Truncated") for r in user.records("response") if r.url == f"{SITE}/large"] == ["length"]
    assert all(
        "Authorization" not in hit.headers and "socialcrawl/0" in hit.headers["User-Agent"] for hit in sandbox.hits
    )
    assert hits(sandbox, second)[0].time - max(hit.time for hit in hits(sandbox, f"{SITE}/n")) >= 1


CHANNELS = """
const at = '127.0.0.1:%d', url = `http://${at}/`, attempt = (act) => { try { act()?.catch?.(() => {}); } catch {} };
const add = (html) => document.body.insertAdjacentHTML('beforeend', html);
const worker = (code) => URL.createObjectURL(new Blob([code], {type: 'text/javascript'}));
const inside = `fetch('${url}', {mode: 'no-cors'}); new WebSocket('ws://${at}/')`;
[
  () => fetch(url, {mode: 'no-cors'}), () => fetch(url, {method: 'POST', keepalive: true}), () => import(url + 'a.js'),
  () => new WebSocket(`ws://${at}/`), () => new WebSocket(`ws://localhost:${at.split(':')[1]}/`), () => new EventSource(url),
  () => new WebTransport(`https://${at}/`).ready, () => navigator.sendBeacon(url), () => fetch('/redirect'),
  () => new Worker(worker(inside)), () => new SharedWorker(worker(inside)), () => navigator.serviceWorker.register('/sw.js'),
  () => add(`<img src=${url}><iframe src=${url}></iframe><video autoplay src=${url}></video><object data=${url}></object>`),
  () => add(['preconnect', 'dns-prefetch', 'prefetch', 'prerender'].map((rel) => `<link rel=${rel} href=${url}>`).join('')),
  () => add(`<iframe srcdoc="<script>${inside}<\\/script>"></iframe><a id=link target=_blank ping=${url} href=${url}>a</a>`),
  () => link.click(), () => open(url),
  () => document.head.append(Object.assign(document.createElement('script'), {type: 'speculationrules',
    text: JSON.stringify({prefetch: [{urls: [url]}], prerender: [{urls: [url]}]})})),
  async () => {
    const turn = {urls: [`turn:${at}`, `turn:${at}?transport=tcp`], username: 'a', credential: 'b'};
    const peer = new RTCPeerConnection({iceServers: [{urls: `stun:${at}`}, turn]});
    peer.createDataChannel('a');
    await peer.setLocalDescription();
  },
].forEach(attempt);
setTimeout(() => show('tried'), 1900);
"""


@slow
@pytest.mark.parametrize("program", PROGRAMS)
def test_no_script_reaches_a_private_address(user, world, sandbox, program):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(address := tcp.getsockname())
        page = scripted(world, "a", CHANNELS % address[1], site="http://app.example")
        secure = scripted(world, "a", CHANNELS % address[1])
        for site in (SITE, "http://app.example"):
            world.redirect(f"{site}/redirect", f"http://127.0.0.1:{address[1]}/")
            world.page(f"{site}/sw.js", f"fetch('http://127.0.0.1:{address[1]}/')", "text/javascript")
        user.connect_to = [f"app.example:443:127.0.0.1:{sandbox.tls_port}", f"app.example:80:127.0.0.1:{sandbox.port}"]
        crawl(user, f"{page}\n{secure}", expect=None, web__browser_path=tool(program), web__guess_urls="false")
        assert ["tried" in text for text in texts(user).values()] == [True, True] and "private address" in gaps(user)
        assert select.select([tcp, udp], [], [], 0.5)[0] == []
        with browser() as (tab, _):  # the same page does reach both from an ordinary browser
            tab.goto(
                scripted(world, "a", CHANNELS % address[1], site=f"http://127.0.0.1:{sandbox.port}"),
                wait_until="commit",
            )
            until(lambda: tab.wait_for_timeout(50) or len(select.select([tcp, udp], [], [], 0)[0]) == 2)


@slow
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_bad_page_costs_only_itself_and_keeps_its_plain_capture(user, world, program):
    bad = {
        "loop": "for (;;);",
        "heap": "for (const all = []; ; ) all.push(Array(1e6).fill(Math.random()));",
        "buffers": "const all = []; setInterval(() => all.push(new Uint8Array(1e8).fill(1))); await new Promise((done) => setTimeout(done, 2000))",
        "liar": "Array.prototype.flatMap = Array.prototype.join = null",
    }
    tame = {
        "dialogs": "alert(1); confirm(2); prompt(3); onbeforeunload = () => 'stay'; print(); show('done')",
        "windows": "for (let n = 0; n < 50; n++) open('/w'); show('done')",
        "reload": "show('done'); setInterval(() => location.reload(), 500)",
    }
    pages = {
        name: scripted(world, "a", script, site=f"https://{name}.example") for name, script in (bad | tame).items()
    }
    pages["good"] = shell(world, "good", "done")
    run = user.start(
        *user.arguments(
            "\n".join(pages.values()),
            **ON,
            web__browser_seconds=20,
            web__browser_tabs=2,
            web__browser_path=tool(program),
        )
    )
    assert run.wait(200).status == 3 and set(pages.values()) <= user.captured()
    assert {page for page, text in texts(user).items() if "done" in text} == {pages[name] for name in (*tame, "good")}
    assert {gap["subject"] for gap in user.gaps()} >= {pages[name] for name in bad}


def below(id):
    children = (
        int(child) for path in Path(f"/proc/{id}").glob("task/*/children") for child in path.read_text().split()
    )
    return [each for child in children for each in (child, *below(child))]


def is_running(id):
    with suppress(OSError):
        return Path(f"/proc/{id}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@slow
@pytest.mark.parametrize("end", ["kill", "kill the group", "Ctrl-C", "kill the browser"])
def test_no_browser_outlives_the_crawl(user, world, end):
    page = scripted(world, "a", "await fetch('/' + 'running'); for (;;);")
    run = user.start(*user.arguments(f"{page}\n{shell(world, 'b', 'fine')}", web__browser_seconds=15, **ON))
    until(lambda: hits(user.sandbox, "running"), 60)
    processes = below(run.process.pid)
    assert len(processes) > 4
    if end == "kill the browser":
        subprocess.run(["kill", "-9", *map(str, processes)], capture_output=True, check=False)
        assert run.wait(150).status == 3 and [text[:4] for text in texts(user).values()] == ["fine"]
    else:
        run.process.kill() if end == "kill" else run.kill(9 if end == "kill the group" else 2)
        run.wait(15)
    until(lambda: not any(map(is_running, processes)), 45)


@slow
def test_a_page_and_its_requests_are_committed_together_through_kills(user, world):
    pages = [shell(world, str(number), f"WORD{number}") for number in range(3)]
    for step in (25, 40, 55):
        user.start(*user.arguments("\n".join(pages), **ON), prepare=partial(die_at, step, 1)).wait()
    crawl(user, "\n".join(pages))
    assert {page: text[:5] for page, text in texts(user).items()} == {
        page: f"WORD{number}" for number, page in enumerate(pages)
    }
    user.run("verify", user.collection)


BODIES = {
    "json": "JSON.stringify({a: 'WORDjson %s', b: [1, 2.5, null, {a: true}], 'æ ø': 'å & ?'}), headers: {'Content-Type': 'application/json'}",
    "form": "new URLSearchParams({a: 'WORDform %s', b: 'å/?'})",
    "text": "'WORDtext %s'",
    "parts": "(() => { const form = new FormData(); form.append('a', 'WORDparts %s'); return form; })()",
}


def posting(world, name):
    asks = (
        f"show((await (await fetch('/q?x=1', {{method: 'POST', body: {body % ('WORD' + name)}}})).json()).text);"
        for body in BODIES.values()
    )
    return scripted(world, name.lower(), "".join(asks))


@slow
def test_posts_replay_in_pywb_and_replayweb(user, world, answers_posts):
    pages = [posting(world, name) for name in ("one", "two")]
    for _ in range(2):
        crawl(user, "\n".join(pages), web__guess_urls="false")
    assert check_replay(user).count("100% of its words") == 2
    keys = {
        line.split()[0]
        for line in (user.collection / "indexes/index.cdxj").read_text().splitlines()
        if "__wb_method" in line
    }
    theirs = subprocess.run(
        [tool("cdx-indexer", "pywb"), "-p", "-j", *user.warcs("web")], capture_output=True, text=True, check=True
    )
    assert len(keys) == 8 and keys == {line.split()[0] for line in theirs.stdout.splitlines() if "__wb_method" in line}
    user.run("export", user.collection, "--format", "wacz", "-o", "out.wacz")
    with replayweb(user.folder / "out.wacz") as replay:
        frame = replay.open(pages[1])
        frame.get_by_text("WORDparts").wait_for()
        assert frame.inner_text("body").count("WORDtwo") >= 3  # it cannot tell plain texts apart


@slow
def test_takedown_reaches_the_text_the_screenshot_and_the_data(user, world, target, answers_posts):
    pages = [posting(world, "SECRET"), shell(world, "gone", "SECRET too"), posting(world, "fine")]
    crawl(user, "\n".join(pages), web__guess_urls="false")
    user.run("merge", user.collection, target)
    user.run("withdraw", user.collection, *pages[:2])
    assert files_with(b"SECRET", target) == [] and files_with(b"WORDfine", target)
    assert {url for _, url in indexed(target) if url.startswith("urn:")} == {
        f"urn:{name}:{pages[2]}" for name in ("text", "view")
    }
    user.run("erase", user.collection, *pages[:2], "--reason", "r", "--yes")
    assert files_with(b"(?i)SECRET", user.collection) == [] and "100% of its words" in check_replay(user)
    user.run("verify", user.collection)


@slow
def test_what_a_replay_lacks_is_named_and_can_be_patched(user, world):
    page = shell(world, "a", DANISH)
    crawl(user, page, web__browser="never", web__guess_urls="false")
    assert "looks like a shell" in gaps(user)
    out = check_replay(user, expect=3)
    assert f"missing: GET {SITE}/data/a" in out and "0 of 1 pages" in out
    user.run(*out.rpartition("socialcrawl ")[2].split(), *user.offline)
    assert "1 of 1 pages replay whole" in check_replay(user)


@slow
def test_the_manuals_behaviour_opens_what_is_folded(user, world):
    install_examples(user, "docs/plugins.md")
    button = "<button class=show-comments onclick=\"this.after('COMMENT')\">Vis</button>"
    crawl(user, page := world.page("https://avis.example/a", f"<p>{DANISH}{button}"))
    assert "COMMENT" in texts(user)[page]


@slow
def test_real_applications_are_whole_and_show_their_words_in_pywb(user, world, answers_posts):
    if not (apps := ROOT / ".tools/apps").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test-slow` builds the applications")
    types = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".png": "image/png"}
    for site, folder in ((SITE, apps / "dist"), ("https://docs.example", apps / "node_modules/swagger-ui-dist")):
        for path in (path for path in folder.rglob("*") if path.suffix in types):
            world.resources[f"{site}/{path.relative_to(folder)}"] = Resource(path.read_bytes(), types[path.suffix])
    world.page(f"{SITE}/notices/vue", json.dumps({"text": "Havnefest på søndag ved kajen"}), "application/json")
    api = {
        "openapi": "3.0.0",
        "info": {"title": "Færgeplan", "version": "1"},
        "paths": {"/afgange": {"get": {"summary": "Alle afgange"}}},
    }
    described = re.search(
        r'url: "(.*?)"', world.resources["https://docs.example/swagger-initializer.js"].body.decode()
    )[1]
    world.resources[described] = Resource(
        json.dumps(api).encode(), "application/json", headers={"Access-Control-Allow-Origin": "*"}
    )
    words = {
        f"{SITE}/react.html": "server: minutes",
        f"{SITE}/vue.html": "Havnefest på søndag ved kajen",
        "https://docs.example/index.html": "Alle afgange",
    }
    crawl(user, "\n".join(words))
    assert all(word in texts(user)[page] for page, word in words.items())
    assert check_replay(user).count("100% of its words") == 3


@slow
def test_all_of_the_script_web_is_whole_and_shows_its_words_in_pywb(user, corpus):
    port, out = free_port(), user.folder / "web"
    user.connect_to = []
    with subprocess.Popen([sys.executable, corpus.parent / "tools/scriptweb.py", out, "--port", str(port)]) as server:
        try:
            until((out / "seeds.txt").exists)
            arguments = user.arguments((out / "seeds.txt").read_text(), network__allow_private="true", **ON)
            assert user.start(*arguments).wait(300).status == 0
        finally:
            server.kill()
    pages, captured = json.loads((out / "expected.json").read_text()), user.captured()
    assert len(pages) == 60 and all(set(page["urls"]) <= captured for page in pages.values())
    replay = user.start("replay", user.collection, "--pywb", tool("wayback", "pywb"), "--port", port := free_port())
    until(lambda: listening(port) or replay.status is not None)
    with browser(1280) as (tab, _):
        for url, page in pages.items():
            tab.goto(f"http://127.0.0.1:{port}/denmark/{url}")
            until(partial(shows, tab, page["words"]))


def shows(tab, words):
    tab.wait_for_timeout(50)
    with suppress(Error):  # a frame is between two pages
        script = "scrollBy(0, 600), document.body?.innerText ?? ''"
        text = "".join(frame.evaluate(script) for frame in tab.frames[1:])
        return all(word in text for word in words)
    return False


MENU = "<nav>" + "".join(f"<a href=/m{n}>En af de mange sektioner</a>" for n in range(25)) + "</nav>"
BANNER = f"<div class=cookie-notice>{GERMAN}</div>"


@slow
def test_a_shell_that_is_left_loading_is_a_gap_until_a_patch_has_rendered_it(user, world, sandbox):
    cors = {"Access-Control-Allow-Origin": "*"}
    asks = {
        "robots": "'https://closed.example/a'",
        "elsewhere": "'https://api.example/a'",
        "post": "'https://api.example/b', {method: 'POST'}",
        "refused": "'/403'",
        "banner": "'/503'",
    }
    loading = "<main>Loading, please wait while we fetch the article for you</main>"
    pages = [
        scripted(
            world,
            "a",
            f"const reply = await fetch({ask}); reply.ok && show(await reply.text())",
            MENU + loading + BANNER * (name == "banner"),
            f"https://{name}.example",
        )
        for name, ask in asks.items()
    ]
    pages += [scripted(world, "a", "new WebSocket('wss://socket.example/')", loading, "https://socket.example")]
    pages += [world.page("https://bundle.example/a", "<div id=app>Loading…</div><script src=/gone.js></script>")]
    data = {
        "https://api.example/a": 503,
        "https://api.example/b": 503,
        "https://refused.example/403": 403,
        "https://banner.example/503": 503,
        "https://closed.example/a": 200,
    }
    world.resources |= {
        url: Resource(DANISH.encode(), "text/plain; charset=utf-8", status, cors) for url, status in data.items()
    }
    world.page("https://closed.example/robots.txt", "User-agent: *\nDisallow: /\n", "text/plain")
    world.post(world.person("x", "anna"), DANISH, links=pages, tags=["t"])
    crawl(user, "x search #t", "--lang", "da", expect=3, discover__hops=0, web__guess_urls="false")
    assert {gap["subject"] for gap in user.gaps()} == set(pages)
    assert check_replay(user, expect=3).count("it was not captured whole") == len(pages)
    for url in data:
        world.resources[url].status = 200
    user.run("patch", user.collection, *user.offline, expect=3)
    assert {page for page, text in texts(user).items() if "bedre plan" in text} == set(pages[1:5])


@slow
def test_a_shell_is_waited_for_and_a_whole_one_raises_no_alarm(user, world, sandbox):
    async def answer(request, usual):
        await asyncio.sleep(12 if request.path == "/slow" else 0)
        is_refused = request.path == "/me" or (request.host == "api.club.example" and "member" not in request.cookies)
        if request.host == "www.club.example" and "member" not in request.cookies and request.path == "/a":
            return web.Response(status=302, headers={"Location": "/a", "Set-Cookie": "member=1; Domain=club.example"})
        return web.Response(status=401) if is_refused else await usual()

    sandbox.intercept = answer
    cors = {"Access-Control-Allow-Origin": "https://www.club.example", "Access-Control-Allow-Credentials": "true"}
    for url in ("https://slow.example/slow", "https://late.example/data", "https://api.club.example/data"):
        world.resources[url] = Resource(DANISH.encode(), "text/plain; charset=utf-8", headers=cors)
    get = "fetch({}, {{credentials: 'include'}}).then((reply) => reply.text()).then(show)".format
    scripts = {
        "slow": get("'/slow'"),
        "late": f"setTimeout(() => {get(repr('/data'))}, 3500)",
        "www.club": get("'https://api.club.example/data'"),
        "me": f"fetch('/me'); show({json.dumps(DANISH)})",
    }
    pages = [scripted(world, "a", script, "Loading…", f"https://{name}.example") for name, script in scripts.items()]
    canvas = scripted(world, "a", "map.getContext('2d').fillRect(0, 0, 99, 99)", "<canvas id=map></canvas>")
    crawl(user, "\n".join([*pages, canvas]), web__guess_urls="false")
    assert all("bedre plan" in texts(user)[page] for page in pages)


@slow
def test_each_route_of_an_application_is_rendered(user, world):
    for name in "12":
        world.page(f"{SITE}/data/{name}", f"ARTIKEL{name} {DANISH}", "text/plain; charset=utf-8")
    script = "show(location.hash ? await (await fetch('/data/' + location.hash.at(-1))).text() : 'Forside')"
    front = scripted(world, "", script)
    for state in ("%23/artikel/1", "2"):  # as a server of static files, which minds no query
        world.resources[f"{front}?_escaped_fragment_={state}"] = world.resources[front]
    world.post(world.person("x", "anna"), "se", links=[f"{front}#/artikel/1"])
    crawl(user, f"@anna\n{front}#!2", web__guess_urls="false")
    assert user.texts("--query", "artikel1") == ["se"] and "ARTIKEL2" in "".join(texts(user).values())
    assert check_replay(user).count("100% of its words") == 3
    user.run("erase", user.collection, f"{front}#/artikel/1", "--reason", "r", "--yes")
    assert files_with(b"ARTIKEL1", user.collection) == [] and files_with(b"ARTIKEL2", user.collection)


@slow
def test_data_that_comes_as_a_script_goes_with_its_page(user, world):
    world.page(f"{SITE}/article?callback=cb", f"cb('SECRET {DANISH}')", "text/javascript; charset=utf-8")
    crawl(
        user,
        page := world.page(
            f"{SITE}/a", f"<body><script>{SHOW} cb = show</script><script src=/article?callback=cb></script>"
        ),
    )
    user.run("erase", user.collection, page, "--reason", "r", "--yes")
    assert files_with(b"SECRET", user.collection) == []


@slow
def test_a_page_whose_behaviour_fails_is_a_gap(user, world):
    install_examples(user, "docs/plugins.md")
    crawl(user, page := world.page("https://avis.example/a", f"<p>{DANISH}<svg class=show-comments></svg>"), expect=3)
    assert [(gap["subject"], gap["detail"][:29]) for gap in user.gaps()] == [(page, "the behaviour comments failed")]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)
TYPES = [
    "application/json",
    "text/plain",
    "application/x-www-form-urlencoded",
    "multipart/form-data; boundary=a",
    "a/b",
]


@given(st.binary() | JSON.map(lambda value: json.dumps(value).encode()), st.sampled_from(TYPES))
def test_any_body_gives_one_index_line_by_which_it_is_found_again(body, kind):
    posted = post_query(Call(f"{SITE}/q?a=1", body, "POST", {"Content-Type": kind}))
    line = index_line(f"{SITE}/q?a=1", "2027-01-01T00:00:00Z", "", 200, "sha1:A", Location("a.warc.gz", 0), 1, posted)
    url = IndexFormat().parse(line.encode()).lookup_url
    assert url == lookup_url(f"{SITE}/q?a=1", posted) and line.count("\n") == len(url.split()) == 1
    assert line.startswith(f"{urls.index_key(url)} 2027")


@pytest.mark.slow
def test_a_pages_data_is_kept_exactly_and_once_and_its_screenshot_is_compared(user, world):
    page, data = shell(world, "a", DANISH), f"{SITE}/data/a"
    for _ in range(2):
        crawl(user, page, web__guess_urls="false")
    first, second = (
        record for record in user.records() if record.url == data and record.type in ("response", "revisit")
    )
    assert (first.payload, second.type) == (DANISH.encode(), "revisit")
    assert int(re.search(r"(\d+)% of its screenshot", check_replay(user))[1]) >= 90
