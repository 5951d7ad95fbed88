"""The operator's own Scrapy components, through both commands."""

import asyncio
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from aiohttp import web
from harness import ROOT, hits, until
from outside import diagnostic_log, examples, install_plugin, site, use_component, use_settings

from socialcrawl.sandbox import Resource

pytestmark = pytest.mark.slow

PAGE, PICTURE = "https://avis.example/", "https://avis.example/a.svg"


def start_scrapy(user, seeds, *options, cwd=None, **settings):
    words = [
        str(word).replace("seeds.txt", str(user.folder / "seeds.txt")) for word in user.arguments(seeds, **settings)[1:]
    ]
    env = os.environ | user.env
    env["PYTHONPATH"] = os.pathsep.join({os.environ["PYTHONPATH"], env["PYTHONPATH"]})
    command = [
        Path(sys.executable).with_name("scrapy"),
        "crawl",
        "socialcrawl",
        "-a",
        f"args={shlex.join(words)}",
        *options,
    ]
    return subprocess.Popen(
        command, cwd=cwd or user.folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def scrapy_crawl(user, seeds, *options, expect=0, **settings):
    process = start_scrapy(user, seeds, *options, **settings)
    try:
        out = process.communicate(timeout=60)[0]
    finally:
        process.kill()
    assert process.returncode == expect, out
    return out


@pytest.fixture(params=["socialcrawl", "scrapy"])
def crawl(request, user):
    """Either command. Gives what it printed."""
    if request.param == "scrapy":
        return lambda *arguments, **options: scrapy_crawl(user, *arguments, **options)
    return lambda *arguments, **options: user.crawl(*arguments, **options).out


@pytest.fixture
def anna(world):
    """An account with two posts, one of which links to a page with a picture."""
    world.page(PAGE, f"<img src={world.image(PICTURE)}>")
    person = world.person("x", "anna")
    world.post(person, "first", links=[PAGE])
    world.post(person, "second", ago=100)
    return person


def outcomes(user):
    return sorted((gap["subject"], gap["cause"]) for gap in user.gaps())


def rebuilt_is_the_same(user):
    before = user.posts()
    user.env.pop("SCRAPY_SETTINGS_MODULE")
    user.run("rebuild", user.collection)
    user.run("verify", user.collection)
    return sorted(user.posts(), key=str) == sorted(before, key=str)


def test_the_components_in_the_manual(user, world, sandbox, anna, crawl):
    for name, code in examples("docs/scrapy.md").items():
        assert code.count("\n") < 39
        (site(user) / name).write_text(code)
    (user.folder / "scrapy.cfg").write_text("[settings]\ndefault = library_settings\n")
    (user.folder / "deposit").mkdir()
    (user.folder / "deposit/index.html").write_text(f"<img src={PICTURE}>Handed in")
    shop, login = world.page("https://avis.example/shop/1", "<p>"), world.page("https://avis.example/login", "<p>")
    world.post(anna, "third", links=[shop, login], ago=90)
    world.post(anna, "Lottery today", links=[world.page("https://spam.example/", "<p>")], ago=80)
    out = crawl("@anna\nclosed.example")

    assert "1 by NoLotteries" in out and user.texts() == ["first", "second", "third"] and not hits(sandbox, "spam")
    assert "rejected by rule NoShops" in user.why(shop) and not hits(sandbox, shop)
    assert "rejected by rule InDanish: we log in nowhere" in user.why(login) and not hits(sandbox, login)
    assert all(hit.headers["Accept-Language"] == "da" for hit in sandbox.hits)
    assert all(b"Accept-Language: da\r\n" in record.block for record in user.records("request"))
    statuses = json.loads((user.folder / "statuses.json").read_text())
    assert statuses["200"] >= 5 and statuses["404"] >= 1

    given = [record for record in user.records(series="web") if record.url == "http://closed.example/"]
    assert [record.type for record in given] == ["response", "metadata"] and given[0].payload.endswith(b"Handed in")
    marked = {record.url for record in user.records() if "Socialcrawl-No-Wire-Bytes" in record.headers}
    assert marked == {"http://closed.example/", "http://closed.example/robots.txt"}
    assert user.logged("http://closed.example/")[11] == "noWireBytes"
    assert "no_lotteries.NoLotteries" in user.summary()["harvest"]["components"]
    user.check_warcs()


def test_scrapy_crawl_from_the_checkout_has_the_exit_statuses(user, anna):
    assert "no known gaps" in scrapy_crawl(user, "@anna", cwd=ROOT) and user.texts() == ["first", "second"]
    assert "nobody: not found" in scrapy_crawl(user, "@nobody", cwd=ROOT, expect=3)
    assert scrapy_crawl(user, "@anna", cwd=ROOT, web__hop=1, expect=2).startswith("Error: --set web.hop=1: unknown")


def test_scrapy_crawl_stops_on_a_signal_and_resumes(user, world, sandbox):
    async def never(request, answer):
        return await (answer() if "robots" in request.path else asyncio.sleep(60))

    sandbox.intercept = never
    process = start_scrapy(user, world.page(PAGE, "<p>"), cwd=ROOT)
    until(lambda: hits(sandbox, PAGE))
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=5)[0] and process.returncode == 1
    sandbox.intercept = None
    user.crawl(None)
    assert user.captured() == {PAGE}


def test_feed_exports_get_typed_items(user, anna):
    scrapy_crawl(user, "@anna", "-O", user.folder / "items.jsonl", cwd=ROOT)
    items = [json.loads(line) for line in (user.folder / "items.jsonl").read_text().splitlines()]
    assert {item["text"].split()[0] for item in items if "text" in item} == {"first", "second"}
    assert PICTURE in {item["url"] for item in items if "hop" in item}
    assert "anna" in {item.get("handle") for item in items}


def test_middleware_sees_real_responses_and_no_secret(user, world, sandbox, anna):
    async def gzipped(request, answer):
        response = await answer()
        response.enable_compression()
        return response

    sandbox.intercept = gzipped
    world.resources["https://avis.example/gone"] = Resource(b"<h1>Borte</h1>", status=404)
    world.post(world.person("tumblr", "foto"), "photo")
    code = """
        class Mine:
            def process_spider_input(self, response):
                heading = response.css("h1::text").get() if isinstance(response, HtmlResponse) else None
                print(response.status, response.meta["platform"], response.url, heading, dict(response.request.headers))
        """
    use_component(user, "SPIDER_MIDDLEWARES", code)
    out = user.crawl("@anna\ntumblr blog foto\nhttps://avis.example/gone", expect=3).out
    assert "404 web https://avis.example/gone Borte" in out and "200 x https://api.x.com/2/users/by" in out
    assert "200 tumblr" in out and not any(secret in out for secret in sandbox.environment.values())


DROPS = {
    "pipeline": ("ITEM_PIPELINES", "def process_item(self, item): raise DropItem('no')"),
    "request": ("DOWNLOADER_MIDDLEWARES", "def process_request(self, request): raise IgnoreRequest"),
    "response": ("DOWNLOADER_MIDDLEWARES", "def process_response(self, request, response): raise IgnoreRequest"),
    "input": ("SPIDER_MIDDLEWARES", "def process_spider_input(self, response): raise IgnoreRequest"),
    "output": ("SPIDER_MIDDLEWARES", "async def process_spider_output(self, response, result): return; yield"),
    "handler": (
        "DOWNLOAD_HANDLERS",
        "lazy = True\n    async def close(self): pass\n    async def download_request(self, request): raise IgnoreRequest",
    ),
}


@pytest.mark.parametrize("where", DROPS)
def test_what_is_dropped_ends_as_refused_by_that_component(user, sandbox, anna, where):
    setting, method = DROPS[where]
    use_component(user, setting, f"class Mine:\n    {method}", priority=1000)
    user.crawl(f"@anna\n{PAGE}", expect=3)
    assert outcomes(user) == [(PAGE, "refused"), ("x timeline anna", "refused")]
    assert all("rejected by rule Mine" in user.why(seed) for seed in (PAGE, "@anna"))
    assert user.logged(PAGE)[1] == "-5000" and not user.captured() and not user.captured("api")
    assert user.summary()["spent_usd"] == pytest.approx(sandbox.x.billed)

    del user.env["SCRAPY_SETTINGS_MODULE"]
    assert "that this one lacks: mine.Mine" in user.crawl(None).err
    assert user.texts() == ["first", "second"] and PICTURE in user.captured()


UNSCHEDULED = {
    "start": (
        "SPIDER_MIDDLEWARES",
        "async def process_start(self, start):\n        async for _ in start: pass\n        return; yield",
    ),
    "stop": ("SPIDER_MIDDLEWARES", "async def process_start(self, start): return; yield"),
    "signal": (
        "EXTENSIONS",
        """@classmethod
    def from_crawler(cls, crawler):
        crawler.signals.connect(cls.drop, signals.request_scheduled)
        return cls()
    @staticmethod
    def drop(request): raise IgnoreRequest""",
    ),
}


@pytest.mark.parametrize("where", UNSCHEDULED)
def test_a_request_that_never_reaches_the_scheduler_has_an_outcome(user, sandbox, anna, where):
    setting, method = UNSCHEDULED[where]
    use_component(user, setting, f"class Mine:\n    {method}")
    user.crawl(f"@anna\n{PAGE}", expect=3)
    assert outcomes(user) == [(PAGE, "refused"), ("x timeline anna", "refused")]
    assert not hits(sandbox, "") and user.summary()["spent_usd"] == 0


@pytest.mark.parametrize("where", ["pipeline", "response", "output", "request", "handler"])
def test_a_component_that_lets_a_cancellation_out_is_a_gap(user, anna, where):
    setting, method = DROPS[where]
    for drop in ("raise DropItem('no')", "raise IgnoreRequest", "return;"):
        method = method.replace(drop, "raise asyncio.CancelledError;")
    use_component(user, setting, f"import asyncio\nclass Mine:\n    {method}")
    assert "the Scrapy component Mine failed in" in user.crawl(PAGE, expect=3).out


@pytest.mark.parametrize("where", ["pipeline", "response", "input", "output", "request", "handler", "start"])
def test_a_component_that_raises_is_a_gap_and_loses_nothing(user, sandbox, anna, where):
    setting, method = (DROPS | {"start": UNSCHEDULED["stop"]})[where]
    for drop in ("raise DropItem('no')", "raise IgnoreRequest", "return;"):
        method = method.replace(drop, "raise KeyError(os.environ['X_BEARER_TOKEN']);")
    use_component(user, setting, f"import os\nclass Mine:\n    {method}")
    assert "the Scrapy component Mine failed in" in user.crawl(f"@anna\n{PAGE}", expect=3).out
    assert "Traceback" in diagnostic_log(user) and "mine.py" in diagnostic_log(user)
    assert sandbox.environment["X_BEARER_TOKEN"].encode() not in user.everything_written()
    if where in ("request", "handler", "start"):  # nothing was fetched
        del user.env["SCRAPY_SETTINGS_MODULE"]
        user.crawl(None)
    assert user.texts() == ["first", "second"] and PICTURE in user.captured()


def test_changed_added_and_dropped_items_outlast_a_rebuild_and_a_change_of_scope(user, world, anna):
    world.post(anna, "third", ago=90)
    code = """
        class Mine:
            async def process_spider_output(self, response, result):
                async for item in result:
                    if isinstance(item, Post) and item.text == "second":
                        item.text = "changed"
                        yield Post("1", "https://x.com/anna/status/1", item.author, item.author_id, text="added")
                    if not (isinstance(item, Post) and item.text == "third"):
                        yield item
                if response.url == "https://avis.example/":
                    yield Link("/linked.svg", "E")
                    yield Request("https://avis.example/requested")
                    yield Request("https://avis.example/own", self.own)

            def own(self, response):
                print("called back", response.status)
        """
    use_component(user, "SPIDER_MIDDLEWARES", code)
    extra = {world.image("https://avis.example/linked.svg"), world.page("https://avis.example/requested", "<p>")}
    assert "called back 404" in user.crawl("@anna").out
    assert user.texts() == ["added", "changed", "first"] and extra <= user.captured()
    assert "https://avis.example/own" not in user.captured()
    assert any(b'"text":"second"' in record.payload for record in user.records("response", "api"))
    assert rebuilt_is_the_same(user)
    assert "The scope has changed" in user.crawl(None, "--lang", "da").err
    assert user.texts() == ["added", "changed", "first"]


def test_an_item_that_a_pipeline_spoils_or_forgets_is_kept_as_it_was_found(user, anna):
    code = """
        class Mine:
            def process_item(self, item):
                if isinstance(item, Post):
                    item.text = None
                    return item
        """
    use_component(user, "ITEM_PIPELINES", code)
    assert "the Scrapy component Mine failed in an item" in user.crawl("@anna", expect=3).out
    assert user.texts() == ["first", "second"] and PICTURE in user.captured()


def test_the_warc_keeps_a_response_as_it_came_and_extractors_read_it_as_changed(user, world, anna):
    other = world.image("https://avis.example/b.svg")
    code = """
        class Mine:
            def process_response(self, request, response):
                return response.replace(body=response.body.replace(b"a.svg", b"b.svg"))
        """
    use_component(user, "DOWNLOADER_MIDDLEWARES", code)
    user.crawl(PAGE)
    [page] = (record for record in user.records("response") if record.url == PAGE)
    assert b"a.svg" in page.payload and "Socialcrawl-No-Wire-Bytes" not in page.headers
    assert user.captured() == {PAGE, other}


def test_every_exchange_of_scrapys_own_retries_and_redirects_is_archived(user, world, sandbox, anna):
    async def fail_once(request, answer):
        first = len([hit for hit in sandbox.hits if hit.url == sandbox.hits[-1].url]) == 1
        return web.Response(status=503) if first and request.path.endswith(("/old", "/tweets")) else await answer()

    sandbox.intercept = fail_once
    old = world.redirect("https://avis.example/old", PAGE)
    names = ("retry.RetryMiddleware", "redirect.RedirectMiddleware")
    use_settings(user, f"DOWNLOADER_MIDDLEWARES = { {f'scrapy.downloadermiddlewares.{name}': 550 for name in names} }")
    user.crawl(f"@anna\n{old}", network__tries=1)
    assert sorted(record.url for record in user.records("request")) == sorted(hit.url for hit in sandbox.hits)
    assert user.texts() == ["first", "second"] and PICTURE in user.captured()
    assert user.summary()["spent_usd"] == pytest.approx(sandbox.x.billed) and rebuilt_is_the_same(user)


def test_middleware_that_repeats_for_ever_neither_hangs_nor_pays_twice(user, sandbox, anna):
    use_component(
        user,
        "DOWNLOADER_MIDDLEWARES",
        "class Mine:\n    def process_response(self, request, response): return request.copy()",
    )
    user.crawl("@anna", expect=3, discover__hops=0)
    assert len(hits(sandbox, "/tweets")) == 1 and user.texts() == ["first", "second"]
    assert len(hits(sandbox, PICTURE)) == 20 and user.summary()["spent_usd"] == pytest.approx(sandbox.x.billed)


def test_a_request_that_is_sent_elsewhere_keeps_to_the_scope_and_takes_no_token(user, world, sandbox, anna):
    mirror = world.page("https://mirror.example/", "<p>mirror")
    code = """
        class Mine:
            def process_request(self, request):
                for old, new in (("avis", "mirror"), ("blad", "banned"), ("api.x.com", "gateway.example")):
                    if old in request.url and "robots" not in request.url:
                        return Request(request.url.replace(old, new))
        """
    use_component(user, "DOWNLOADER_MIDDLEWARES", code)
    user.crawl(f"@anna\n{PAGE}\nhttps://blad.example/\n-banned.example", expect=3)
    assert user.captured() == {mirror} and f"{mirror} was fetched in its place" in user.why(PAGE)
    assert not hits(sandbox, "banned") and "under the excluded prefix" in user.why("https://blad.example/")
    assert [hit.headers.get("Authorization") for hit in hits(sandbox, "gateway")] == [None]


def test_another_handler_is_given_the_secrets_and_they_stay_out_of_the_warc(user, sandbox):
    code = """
        import json
        class Mine:
            lazy = True
            async def download_request(self, request):
                blog = {"name": "foto", "uuid": "t:1", "title": request.url}
                body = {"response": {"blog": blog, "posts": []}}
                assert "api_key=sandbox" in request.url
                return Response(request.url, body=json.dumps(body).encode(), headers={"X-Odd": "a\\r\\nWARC/1.1"})
            async def close(self): pass
        """
    use_component(user, "DOWNLOAD_HANDLERS", code)
    user.crawl("tumblr blog foto")
    replies = user.records("response", "api")
    assert len(replies) == 2 and all("Socialcrawl-No-Wire-Bytes" in record.headers for record in replies)
    assert sandbox.environment["TUMBLR_API_KEY"].encode() not in user.everything_written()
    assert b"X-Odd: a WARC/1.1\r\n" in replies[0].head


def test_the_proxy_in_meta_is_used_and_its_password_is_not_archived(user, world, sandbox):
    async def as_proxy(request, answer):
        return web.Response(text=f"proxied {'Proxy-Authorization' in request.headers}")

    sandbox.intercept = as_proxy
    user.connect_to = ["::127.0.0.1:9"]  # never dialled
    code = f"class Mine:\n    def process_request(self, request): request.meta['proxy'] = 'http://me:hemmeligt@127.0.0.1:{sandbox.port}'"
    use_component(user, "DOWNLOADER_MIDDLEWARES", code)
    user.crawl("http://avis.example/")
    assert user.records("response", "web")[0].payload == b"proxied True"
    assert b"Proxy-Authorization: REDACTED" in user.records("request", "web")[0].block


def test_closing_the_spider_interrupts_the_harvest(user, world, crawl):
    pages = [world.page(f"https://avis.example/{n}", "<p>") for n in range(30)]
    use_settings(user, "CLOSESPIDER_PAGECOUNT = 5")
    assert "interrupted" in crawl("\n".join(pages), expect=1)
    assert 0 < len(user.captured()) < 30
    use_settings(user, "")
    crawl(None)
    assert user.captured() == set(pages) and len(list(user.collection.glob("harvests/*"))) == 1


@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("import absent", 2, "ITEM_PIPELINES: mine.Mine does not load: ModuleNotFoundError"),
        ("class Mine:\n    def __init__(self): 1 / 0", 1, "the Scrapy component Mine failed in __init__"),
        ("class Mine:\n    def open_spider(self): 1 / 0", 1, "the Scrapy component Mine failed in open_spider"),
    ],
)
def test_a_component_that_cannot_start_is_named(user, sandbox, anna, code, status, message):
    use_component(user, "ITEM_PIPELINES", code)
    assert message in user.crawl("@anna", expect=status).err
    assert message in scrapy_crawl(user, "@anna", expect=status) and not sandbox.hits


def test_what_is_withdrawn_is_no_item_and_a_feed_counts_as_an_export(user, world, anna):
    use_settings(user, "FEEDS = {'items.jsonl': {'format': 'jsonlines', 'overwrite': True}}")
    user.crawl("@anna")
    assert "items.jsonl" in user.run("withdraw", user.collection, "@anna").out
    world.post(anna, "secret kage", ago=90, links=["https://hemmelig.example/"])
    world.post(world.person("x", "bo"), "open kage", ago=90)
    user.crawl("x search kage")
    items = (user.folder / "items.jsonl").read_text()
    assert "open kage" in items and "secret kage" not in items and "hemmelig" not in items and '"anna"' not in items


STALLS = {
    "ITEM_PIPELINES": "async def process_item(self, item): await stall()",
    "SPIDER_MIDDLEWARES": "async def process_spider_output(self, response, result): yield await stall()",
}


@pytest.mark.parametrize("setting", STALLS)
def test_a_signal_stops_a_crawl_whose_component_has_stalled(user, anna, setting):
    code = "import asyncio\nasync def stall():\n    open('stalled', 'w').close()\n    await asyncio.sleep(999)\n"
    use_component(user, setting, f"{code}class Mine:\n    {STALLS[setting]}")
    run = user.start(*user.arguments(PAGE))
    until((user.folder / "stalled").exists)
    run.kill(signal.SIGTERM)
    assert run.wait(20).status == 1 and "interrupted" in run.out
    use_settings(user, "")
    user.crawl(None)
    assert user.captured() == {PAGE, PICTURE}


def test_an_item_that_a_pipeline_replaces_is_gone(user, world, anna):
    other = world.image("https://avis.example/b.svg")
    code = f"""
        class Mine:
            def process_item(self, item):
                if isinstance(item, Post):
                    item.id = "9" + item.id
                return Link({other!r}, "E") if isinstance(item, Link) and item.url == {PICTURE!r} else item
        """
    use_component(user, "ITEM_PIPELINES", code)
    user.crawl("@anna")
    assert [post["id"][0] for post in user.posts()] == ["9", "9"]
    assert other in user.captured() and PICTURE not in user.captured() and rebuilt_is_the_same(user)


SILENT_FAULTS = {
    "returns nothing": ("ITEM_PIPELINES", "def process_item(self, item): pass", "gave NoneType"),
    "closing": ("ITEM_PIPELINES", "def close_spider(self): 1 / 0", "Mine failed in close_spider"),
    "signal": (
        "EXTENSIONS",
        """@classmethod
    def from_crawler(cls, crawler):
        crawler.signals.connect((mine := cls()).closed, signals.spider_closed)
        return mine
    def closed(self): 1 / 0""",
        "Mine failed in closed",
    ),
    "post": (
        "SPIDER_MIDDLEWARES",
        """async def process_spider_output(self, response, result):
        async for item in result: yield item
        yield Request("https://avis.example/form", method="POST", body="a=1")""",
        "POST",
    ),
}


@pytest.mark.parametrize("fault", SILENT_FAULTS)
def test_a_fault_that_scrapy_passes_over_is_a_gap(user, sandbox, anna, crawl, fault):
    setting, method, message = SILENT_FAULTS[fault]
    use_component(user, setting, f"class Mine:\n    {method}")
    assert message in crawl("@anna", expect=3)
    assert user.texts() == ["first", "second"] and PICTURE in user.captured() and not hits(sandbox, "/form")


def test_a_handler_that_gives_no_response_is_named(user, anna):
    use_component(
        user, "DOWNLOAD_HANDLERS", "class Mine:\n    lazy = True\n    async def download_request(self, r): pass"
    )
    assert "the download handler for https gave NoneType" in user.crawl(PAGE, expect=3).out


def test_what_a_handler_gives_in_place_of_a_reply_is_archived_beside_it(user, anna):
    code = f"""
        from socialcrawl.engine.handler import WireDownloadHandler
        class Mine(WireDownloadHandler):
            async def download_request(self, request):
                response = await super().download_request(request)
                if request.url.endswith("/gone"):
                    return HtmlResponse(request.url, body=b"<img src={PICTURE}>", headers={{"Content-Type": "text/html"}})
                return response
        """
    use_component(user, "DOWNLOAD_HANDLERS", code)
    user.crawl(gone := "https://avis.example/gone")
    records = [
        record for record in user.records(series="web") if record.url == gone and record.type in ("response", "revisit")
    ]
    assert ["Socialcrawl-No-Wire-Bytes" in record.headers for record in records] == [False, True]
    assert PICTURE in user.captured()


def test_a_mended_content_type_and_a_mended_api_reply_reach_the_extractors(user, world, sandbox, anna):
    async def with_prefix(request, answer):
        response = await answer()
        if request.path.endswith("/tweets"):
            response.body = b")]}'" + response.body
        return response

    sandbox.intercept = with_prefix
    world.page(PAGE, f"<img src={PICTURE}>", "text/plain")
    code = f"""
        class Mine:
            def process_response(self, request, response):
                if response.url == {PAGE!r}:
                    response.headers["Content-Type"] = "text/html"
                return response.replace(body=response.body.removeprefix(b")]}}'"))
        """
    use_component(user, "DOWNLOADER_MIDDLEWARES", code)
    user.crawl("@anna")
    assert user.texts() == ["first", "second"] and PICTURE in user.captured()
    assert any(record.payload.startswith(b")]}'") for record in user.records("response", "api"))
    assert user.summary()["spent_usd"] >= sandbox.x.billed and rebuilt_is_the_same(user)


def test_the_user_agent_is_the_same_on_the_wire_in_warcinfo_and_for_robots_txt(user, world, anna, crawl):
    world.page("https://avis.example/robots.txt", "User-agent: kbbot\nDisallow: /a.svg", "text/plain")
    use_settings(user, "USER_AGENT = 'kbbot/1.0'")
    crawl(PAGE)
    assert PAGE in user.captured() and PICTURE not in user.captured()
    assert all(b"kbbot/1.0" in record.block for kind in ("request", "warcinfo") for record in user.records(kind, "web"))
    assert "kbbot" not in (user.collection / "socialcrawl.toml").read_text()


def use_scrapys(user, name, more=""):
    use_settings(user, f"DOWNLOADER_MIDDLEWARES = {{'scrapy.downloadermiddlewares.{name}': 550}}\n{more}")


def test_scrapys_retries_do_not_cut_a_wait_short(user, sandbox, anna):
    async def refuse(request, answer):
        return await answer() if "robots" in request.path else web.Response(status=429, headers={"Retry-After": "3000"})

    sandbox.intercept = refuse
    use_scrapys(user, "retry.RetryMiddleware")
    user.crawl(f"@anna\n{PAGE}", expect=3)
    assert len([hit for hit in sandbox.hits if "robots" not in hit.url]) == 2


def test_a_redirect_that_scrapy_may_not_follow_is_archived(user, world):
    world.page("https://avis.example/robots.txt", "User-agent: *\nDisallow: /closed", "text/plain")
    old = world.redirect("https://avis.example/old", "https://avis.example/closed")
    use_scrapys(user, "redirect.RedirectMiddleware")
    user.crawl(old, expect=None)
    assert old in {record.url for record in user.records("response", "web")} and not hits(user.sandbox, "/closed")


def test_scrapys_robots_middleware_works(user, anna):
    use_scrapys(user, "robotstxt.RobotsTxtMiddleware", "ROBOTSTXT_OBEY = True")
    user.crawl(PAGE)
    assert user.captured() >= {PAGE, PICTURE}


def test_the_http_cache_holds_pages_and_never_a_platforms_reply(user, world, sandbox, anna):
    use_settings(user, "HTTPCACHE_ENABLED = True")
    for _ in range(3):
        sandbox.hits.clear()
        user.crawl(f"@anna\n{PAGE}")
        assert hits(sandbox, "/tweets")
    assert not hits(sandbox, "avis.example")


@pytest.mark.parametrize("change", ["status=503", "status=404", "body=b''"])
def test_a_paid_reply_is_counted_whatever_a_middleware_makes_of_it(user, sandbox, anna, change):
    method = f"def process_response(self, request, response): return response.replace({change}) if '/tweets' in request.url else response"
    use_component(user, "DOWNLOADER_MIDDLEWARES", f"class Mine:\n    {method}")
    user.crawl("@anna", expect=3)
    assert 0.01 < sandbox.x.billed <= user.summary()["spent_usd"]


def test_workers_cannot_share_a_feed(user, sandbox, anna):
    use_settings(user, "FEEDS = {'items.json': {'format': 'json'}}")
    assert "FEEDS" in user.crawl(PAGE, "--workers", 2, expect=2).err and not sandbox.hits


def test_an_audits_search_that_is_dropped_is_a_gap(user, anna):
    user.crawl("x search first")
    method = "def process_request(self, request):\n        if '/search' in request.url: raise IgnoreRequest"
    use_component(user, "DOWNLOADER_MIDDLEWARES", f"class Mine:\n    {method}")
    out = user.run("audit", user.collection, "--all", *user.offline, expect=3).out
    assert "rejected by rule Mine" in out and "unexplained" not in out


@pytest.mark.parametrize(("error", "status"), [("IgnoreRequest", 0), ("ValueError", 3)])
def test_check_does_not_blame_a_site_for_a_component(user, world, anna, error, status):
    user.crawl(f"{PAGE}\n{world.page('https://b.example/login', '<p>')}")
    method = f"def process_request(self, request):\n        if 'b.example' in request.url: raise {error}"
    use_component(user, "DOWNLOADER_MIDDLEWARES", f"class Mine:\n    {method}")
    out = user.run("check", user.collection, *user.offline, expect=status).out
    assert "Not checked" in out and "Mine" in out and "Unreachable: 0 of" in out
    assert status == 0 or "mine.py" in diagnostic_log(user)


def test_with_no_settings_too_only_what_reaches_the_archive_pipeline_is_queued(user, sandbox, anna):
    code = f"""
        from socialcrawl.engine.pipeline import ArchivePipeline
        take = ArchivePipeline.process_item
        def process_item(self, item):
            print("item", type(item).__name__)
            return item if getattr(item, "url", "") == {PICTURE!r} else take(self, item)
        ArchivePipeline.process_item = process_item
        class Plugin(Processor):
            name = "spy"
            def process(self, fetched): pass
        """
    install_plugin(user, "processor", "spy", code)
    out = user.crawl("@anna").out
    assert all(f"item {kind}\n" in out for kind in ("CaptureItem", "Account", "Post", "Link"))
    assert PAGE in user.captured() and not hits(sandbox, PICTURE)


def test_process_start_may_collect_change_drop_and_add_seeds(user, world, sandbox, anna, crawl):
    world.post(world.person("x", "bo"), "bos")
    pages = [world.page(f"https://avis.example/{name}", "<p>") for name in ("kept", "dropped", "added")]
    code = f"""
        import asyncio
        class Mine:
            async def process_start(self, start):
                requests = [request async for request in start]
                print(sorted(request.url for request in requests))
                for request in sorted(requests, key=lambda request: request.url, reverse=True):
                    if not request.url.endswith(("/bo", "dropped")):
                        yield request.replace(headers={{"X-Seed": request.meta["seed"]}})
                await asyncio.sleep(1)
                yield Request({pages[2]!r})
        """
    use_component(user, "SPIDER_MIDDLEWARES", code)
    out = crawl("\n".join(["@anna", "@bo", *pages[:2]]), expect=3)
    assert str([pages[1], pages[0], "https://x.com/anna", "https://x.com/bo"]) in out
    assert outcomes(user) == [(pages[1], "refused"), ("x timeline bo", "refused")]
    assert "rejected by rule Mine" in user.why("@bo") and user.texts() == ["first", "second"]
    assert user.captured() >= {pages[0], pages[2]} and not hits(sandbox, pages[1])
    assert [hit.headers["X-Seed"] for hit in hits(sandbox, "/kept") + hits(sandbox, "/tweets")] == [
        pages[0],
        "x timeline anna",
    ]
    assert user.summary()["spent_usd"] == pytest.approx(sandbox.x.billed)


def test_a_request_that_a_component_yields_keeps_its_headers_and_meta(user, world, sandbox, anna):
    old = world.redirect("https://avis.example/old", new := world.page("https://avis.example/new", "<p>"))
    code = f"""
        class Mine:
            async def process_spider_output(self, response, result):
                print("meta", response.url, response.meta.get("mine"))
                async for item in result:
                    yield item
                if response.url == {PAGE!r}:
                    yield Request({old!r}, headers={{"Accept-Language": "fo", "Authorization": "hemmeligt"}}, meta={{"mine": 1}})
        """
    use_component(user, "SPIDER_MIDDLEWARES", code)
    assert f"meta {new} 1" in user.crawl(PAGE).out
    assert {hit.url for hit in sandbox.hits if hit.headers.get("Accept-Language") == "fo"} == {old, new}
    assert (
        hits(sandbox, new)[0].headers["Authorization"] == "hemmeligt" and b"hemmeligt" not in user.everything_written()
    )


def test_a_paid_call_that_a_middleware_enlarges_is_not_sent(user, world, sandbox, anna):
    for number in range(100):
        world.post(anna, f"n{number}")
    code = """
        import re
        class Mine:
            def process_request(self, request):
                if (url := re.sub(r"max_results=\\d+", "max_results=100", request.url)) != request.url:
                    return request.replace(url=url)
        """
    use_component(user, "DOWNLOADER_MIDDLEWARES", code)
    assert "Mine changed what a paid call asks for" in user.crawl("@anna", expect=3, budget__usd=0.3).out
    assert sandbox.x.billed <= 0.3 and not hits(sandbox, "/tweets")


def test_items_go_through_the_pipelines_at_once_if_asked_and_each_has_its_signal(user, anna):
    code = """
        import asyncio
        class Mine:
            @classmethod
            def from_crawler(cls, crawler):
                mine = cls()
                mine.busy = 0
                for name in ("item_scraped", "item_dropped", "item_error"):
                    crawler.signals.connect(getattr(mine, name), getattr(signals, name))
                return mine
            async def process_item(self, item, spider):
                self.busy += 1
                await asyncio.sleep(0.01)
                print("busy", self.busy)
                self.busy -= 1
                if isinstance(item, Post) and item.text == "second":
                    raise DropItem("no")
                return 1 / 0 if isinstance(item, Account) else item
            async def item_scraped(self, item, response, spider):
                print("scraped", type(item).__name__, response.status, spider.name)
            def item_dropped(self, item, exception): print("dropped", item.text, exception)
            def item_error(self, item, failure): print("error", item.handle, failure.type.__name__)
        """
    use_component(user, "ITEM_PIPELINES", code, more="CONCURRENT_ITEMS = 3")
    out = user.crawl("@anna", expect=3).out
    for line in ("busy 3", "scraped Post 200 socialcrawl", "dropped second no", "error anna ZeroDivisionError"):
        assert line in out
    assert user.texts() == ["first"]


STREAM_ENDS = {"time": ("--for", "1s"), "signal": (), "closed": ()}


@pytest.mark.parametrize("end", STREAM_ENDS)
def test_a_streams_posts_pass_through_the_components(user, world, sandbox, end):
    anna, link = world.person("bluesky", "anna.dk"), world.page(PAGE, "<p>")
    code = """
        class Mine:
            def open_spider(self): self.file = open("seen", "w")
            def close_spider(self): self.file.close()
            def process_item(self, item):
                if isinstance(item, Post):
                    self.file.write(item.text)
                    if "lottery" in item.text:
                        raise DropItem("a lottery")
                    item.text = item.text.upper()
                return item
        """
    use_component(user, "ITEM_PIPELINES", code, more="CLOSESPIDER_TIMEOUT = 1.5" if end == "closed" else "")
    run = user.start(*user.arguments("bluesky stream klima", *STREAM_ENDS[end], command="stream", discover__hops=0))
    until(lambda: sandbox.wire.listeners)
    for text, links in (("lottery klima", [link]), ("kept klima", [])):
        sandbox.wire.publish("create", world.post(anna, text, ago=0, links=links))
    if end == "signal":
        time.sleep(0.5)
        run.kill(signal.SIGINT)
    assert "failed" not in run.wait().out and "lottery" in (user.folder / "seen").read_text()
    assert user.texts() == ["KEPT"] and not hits(sandbox, link) and rebuilt_is_the_same(user)


def test_a_segment_that_a_pipeline_drops_is_a_gap_and_is_paid_for(user, world, sandbox):
    use_component(user, *(DROPS["pipeline"][0], f"class Mine:\n    {DROPS['pipeline'][1]}"))
    run = user.start(*user.arguments("x stream klima", "--for", "1s", command="stream"))
    until(lambda: sandbox.wire.listeners)
    sandbox.wire.publish("create", world.post(world.person("x", "anna"), "klima", ago=0))
    assert run.wait().status == 3 and [cause for _, cause in outcomes(user)] == ["refused"]
    assert not user.records("resource", "api") and user.summary()["spent_usd"] >= sandbox.x.billed > 0


DROP_SECRET_SEEDS = """
    class Mine:
        async def process_start(self, start):
            async for request in start:
                if "secret" not in request.meta["seed"]:
                    yield Request(request.url)
    """


def test_a_seed_that_process_start_drops_is_neither_streamed_nor_audited(user, world, sandbox):
    odd, anna = world.page("https://a.example/a|b", "<p>"), world.person("x", "anna")
    world.post(anna, "old secret")
    user.crawl(f"x search secret\nx search open\n{odd}", discover__hops=0)
    use_component(user, "SPIDER_MIDDLEWARES", DROP_SECRET_SEEDS)
    run = user.start(*user.arguments(None, "--for", "1s", command="stream"))
    until(lambda: sandbox.wire.listeners)
    for text in ("secret", "open"):
        sandbox.wire.publish("create", world.post(anna, text, ago=0))
    assert run.wait().status == 3 and outcomes(user) == [("x search secret", "refused")]
    assert user.texts() == ["old", "open"]
    sandbox.hits.clear()
    assert "x post" not in user.run("audit", user.collection, "--all", *user.offline, expect=3).out
    assert hits(sandbox, "ids=") and not hits(sandbox, "query=secret")


SLOW_FILTER = """
    import asyncio
    class Mine:
        async def process_item(self, item):
            if isinstance(item, Post):
                await asyncio.sleep(0.2)
                if "lottery" in item.text:
                    raise DropItem("a lottery")
            return item
    """


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_slow_pipeline_neither_costs_a_streams_messages_nor_is_passed_by(user, world, sandbox, number):
    anna = world.person("bluesky", "anna.dk")
    use_component(user, "ITEM_PIPELINES", SLOW_FILTER)
    run = user.start(*user.arguments("bluesky stream klima OR x", command="stream", discover__hops=0))
    until(lambda: sandbox.wire.listeners)
    for count in range(200):
        sandbox.wire.publish("create", world.post(anna, f"lottery klima {count}", ago=0))
    until(lambda: "slower than" in run.err)
    run.kill(number)
    assert "failed" not in run.wait().out
    user.crawl(None, expect=None)
    assert user.texts() == [] and b"klima 199" in user.everything_written()


def test_a_reply_that_close_spider_cuts_off_is_asked_for_again(user, world, sandbox, anna):
    world.post(anna, "lottery", ago=200)
    code = """
        import os
        class Mine:
            async def process_spider_output(self, response, result):
                async for item in result:
                    if isinstance(item, Post) and not os.path.exists("closed"):
                        open("closed", "w").close()
                        raise CloseSpider
                    if not (isinstance(item, Post) and item.text == "lottery"):
                        yield item
        """
    use_component(user, "SPIDER_MIDDLEWARES", code)
    user.crawl("@anna", expect=1)
    user.crawl(None)
    assert user.texts() == ["first", "second"] and user.summary()["spent_usd"] >= sandbox.x.billed - 1e-9


def test_dropping_a_repeat_leaves_the_copy_that_was_kept(user, anna):
    code = """
        seen = set()
        class Mine:
            def process_item(self, item):
                if isinstance(item, Post | Account):
                    if item.id in seen:
                        raise DropItem("a duplicate")
                    seen.add(item.id)
                if isinstance(item, Post):
                    item.text = item.text.upper()
                return item
        """
    use_component(user, "ITEM_PIPELINES", code)
    user.crawl("x search first\n@anna")
    assert user.texts() == ["FIRST", "SECOND"] and rebuilt_is_the_same(user)


def test_cookies_of_a_request_are_sent_and_links_from_an_own_callback_are_queued(user, world, sandbox, anna):
    wall, other = world.page("https://avis.example/wall", "<p>"), world.page("https://avis.example/other", "<p>")
    code = f"""
        class Mine:
            async def process_start(self, start):
                yield Request({wall!r}, cookies={{"consent": "yes"}})
                async for request in start:
                    yield request
            async def process_spider_output(self, response, result):
                async for item in result:
                    yield item
                if response.url == {PAGE!r}:
                    yield Request("https://avis.example/list", lambda response: [Link({other!r})])
        """
    use_component(user, "SPIDER_MIDDLEWARES", code)
    user.crawl(PAGE)
    assert hits(sandbox, wall)[0].headers["Cookie"] == "consent=yes" and other in user.captured()


STOCK = "scrapy.downloadermiddlewares"
ERROR_FILTER = """
from scrapy.exceptions import IgnoreRequest
class Mine:
    def process_response(self, request, response):
        if response.status >= 400 or "dataloss" in response.flags:
            raise IgnoreRequest("an error")
        return response
    def process_exception(self, request, exception):
        raise IgnoreRequest("an error")
DOWNLOADER_MIDDLEWARES = {Mine: 500}
"""
ORDINARY = {
    "HttpError": "SPIDER_MIDDLEWARES = {'scrapy.spidermiddlewares.httperror.HttpErrorMiddleware': 50}",
    "filter": ERROR_FILTER,
    "Redirect and filter": f"{ERROR_FILTER}DOWNLOADER_MIDDLEWARES['{STOCK}.redirect.RedirectMiddleware'] = 600",
    "Retry": f"DOWNLOADER_MIDDLEWARES = {{'{STOCK}.retry.RetryMiddleware': 550}}",
    "cache": "HTTPCACHE_ENABLED = True",
}


@pytest.mark.parametrize("fault", ["503", "dropped", "cut"])
@pytest.mark.parametrize("name", ORDINARY)
def test_a_failed_fetch_is_one_gap_and_is_tried_again_whatever_the_components(user, world, sandbox, anna, name, fault):
    file = world.image("https://cdn.example/a.svg")
    photo = world.redirect("https://pics.example/a.svg", world.redirect("https://pics.example/b.svg", file))
    world.post(anna, "third", ago=50, images=[photo])
    world.resources[photo] = Resource(status=302, headers={"Location": "/b.svg"})

    async def failing(request, answer):
        if str(request.url) != file:
            return await answer()
        if fault == "cut":
            response = web.StreamResponse(headers={"Content-Length": "300"})
            await response.prepare(request)
            await response.write(b"<svg")
        if fault != "503":
            request.transport.close()
        return web.Response(status=503)

    sandbox.intercept = failing
    use_settings(user, ORDINARY[name])
    user.crawl("@anna", expect=3)
    assert [gap["subject"] for gap in user.gaps()] == [photo]
    sandbox.intercept = None
    user.crawl(None)
    assert not user.gaps() and any(r.url == file and b"</svg>" in r.block for r in user.records("response"))
