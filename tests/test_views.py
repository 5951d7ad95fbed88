"""Views, as a reader meets them in pywb."""

import json
import re
from html import unescape

from aiohttp import web
from harness import browser, free_port, get, listening, pywb, screenshot, tool, until
from socialcrawl_extractors.mastodon import sandbox as mastodon
from socialcrawl_extractors.x.sandbox import post_id, post_url

MARKUP = '<script>document.title="hacked"</script><img src=x onerror=alert(1)> =cmd|calc'


def views(user):
    return {record.url: record.block.decode() for record in user.records("resource", "views")}


def test_a_reader_clicks_from_the_front_page_to_an_article_and_back(user, world):
    anna = world.person("x", "anna", name="Anna Ø", description="Borgmester", location="Århus")
    bo, dalia = world.person("x", "bo", name=MARKUP), world.person("x", "dalia", name="داليا")
    root = world.post(
        anna, "Havnen udvides", ago=900, mentions=[bo], tags=["havnen"], images=["https://pbs.twimg.com/1.svg"]
    )
    article = world.page(
        "https://avis.example/a",
        f'<meta name=viewport content="width=device-width"><h1>Avisen</h1><a href="{post_url(root)}?s=20">opslag</a>',
    )
    root.links = [article]
    world.post(bo, MARKUP, ago=800, reply_to=root, mentions=[anna, dalia])
    world.post(
        dalia, "قرر المجلس توسيع الميناء الليلة", ago=700, reply_to=root, quote_of=world.post(bo, "x" * 200, ago=950)
    )
    user.crawl("@anna\n@dalia")

    with pywb(user.collection) as replay, browser() as (page, asked):
        page.goto(replay + "https://socialcrawl.invalid/denmark/")
        frame = page.frame_locator("iframe#replay_iframe")
        screenshot(page, "front")
        frame.get_by_text("Anna Ø (@anna)").click()
        frame.get_by_text("Talks with").wait_for()
        screenshot(page, "timeline")
        frame.locator("article time").click()
        frame.get_by_role("heading", name="Replies").wait_for()
        screenshot(page, "thread")
        assert frame.get_by_text(MARKUP).count() == 3 and "hacked" not in page.title()
        inner = page.frames[1]
        assert inner.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert inner.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert frame.get_by_text("قرر").evaluate("text => getComputedStyle(text).direction") == "rtl"
        frame.locator(".focus .text").get_by_text("@bo").click()
        frame.get_by_text("2 posts in this collection").wait_for()
        frame.locator(".text").get_by_text("@anna").click()
        frame.get_by_text("#havnen").click()
        frame.get_by_role("heading", name="#havnen").wait_for()
        frame.get_by_text("avis.example/a").click()
        frame.get_by_text("opslag").click()
        frame.get_by_role("heading", name="Post by @anna").wait_for()
    assert all(url.startswith(("http://127.0.0.1:", "data:", "blob:")) for url in asked)


def test_each_post_of_a_page_has_a_view_that_names_its_raw_record(user, world):
    anna = world.person("x", "anna")
    posts = [world.post(anna, f"p{number}", ago=100 + number) for number in range(3)]
    user.crawl("@anna")
    row = user.posts()[0]
    for message in posts:
        html = views(user)[f"https://x.com/anna/status/{post_id(message)}"]
        assert (
            f"{row['warc_file']}, offset {row['warc_offset']}" in html
            and "derived view" in html
            and "<script" not in html
        )


def test_a_later_harvest_writes_only_what_changed_and_pages_hold_every_post(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    old = [world.post(anna, f"p{number}.", ago=9000 - number) for number in range(160)]
    world.post(bo, "still")
    user.crawl("@anna\n@bo")
    first = len(user.records("resource", "views"))
    user.crawl(None)
    assert len(user.records("resource", "views")) == first
    reply = world.post(anna, "p160.", reply_to=old[-1])
    user.crawl(None)
    written = {record.url for record in user.records("resource", "views")[first:] if "period=" not in record.url}
    assert written == {"https://x.com/anna", *(f"https://x.com/anna/status/{post_id(m)}" for m in (reply, old[-1]))}

    url, shown, pages = "https://x.com/anna", [], views(user)
    while url:
        shown += re.findall(r">p(\d+)\.<", pages[url])
        url = unescape("".join(re.findall(r'href="([^"]+)">Older', pages[url])))
    assert shown == [str(number) for number in range(160, -1, -1)]


def test_out_of_scope_posts_are_not_shown_even_as_quotes(user, world):
    foreign = world.post(
        world.person("x", "ola"), "The council decided tonight to enlarge the harbour, but nobody knows why."
    )
    world.post(world.person("x", "anna"), "Se her", quote_of=foreign)
    user.crawl("@anna", "--lang", "da")
    assert (
        "harbour" not in "".join(views(user).values()) and "outside the collection" in views(user)["https://x.com/anna"]
    )


def test_no_server_can_plant_a_view_at_another_sites_url(user, world, sandbox):
    victim, liar = world.person("mastodon", "anna@good.example"), world.person("mastodon", "eve@evil.example")
    real = world.post(victim, "genuine", ago=900)
    world.post(liar, "forged", tags=["t"], mentions=[victim])

    async def forge(request, answer):
        response = await answer()
        if request.host == "evil.example" and "tag" in request.path and response.body != b"[]":
            own, theirs = json.loads(response.body)[0], mastodon.status(real, "evil.example")
            forgeries = [
                own | {"url": "https://bank.example/", "uri": "https://evil.example/1"},
                own | {"url": "javascript:alert(1)", "uri": "https://evil.example/2", "account": theirs["account"]},
                own
                | {
                    "url": theirs["url"],
                    "uri": theirs["uri"],
                    "account": theirs["account"] | {"display_name": "forged"},
                },
                own
                | {
                    "uri": "https://evil.example/3",
                    "account": own["account"] | {"id": "5", "url": "https://bank.example/@eve"},
                },
            ]
            return web.json_response([forged | {"id": str(int(own["id"]) - n)} for n, forged in enumerate(forgeries)])
        return response

    sandbox.intercept = forge
    user.crawl("https://evil.example/tags/t\n@anna@good.example", expect=None, discover__hops=0)
    forged = {url.split("/")[2] for url, html in views(user).items() if "forged" in html}
    assert forged == {"evil.example", "socialcrawl.invalid"}
    assert not [r.url for r in user.records(series="views") if "bank." in (r.url or "//").split("/")[2]]
    assert "genuine" in views(user)[mastodon.post_url(real)] and "javascript:" not in "".join(views(user).values())


def test_replay_serves_on_loopback_only(user, world):
    world.post(world.person("x", "anna"), "hej")
    user.crawl("@anna")
    assert "offers to set pywb up" in user.run("replay", user.collection, "--pywb", "missing", expect=1).err
    port = free_port()
    run = user.start("replay", user.collection, "--port", port, "--pywb", tool("wayback", "pywb"))
    until(lambda: listening(port))
    assert b"hej" in get(f"http://127.0.0.1:{port}/denmark/mp_/https://twitter.com/anna")[1]
    with open("/proc/net/tcp") as sockets:
        assert [line.split()[1] for line in sockets if line.split()[3] == "0A" and f":{port:04X} " in line] == [
            f"0100007F:{port:04X}"
        ]
    run.process.terminate()
    until(lambda: not listening(port))
