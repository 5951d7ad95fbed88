"""Linked pages and web seeds."""

import gzip
import itertools

import pytest
from aiohttp import web
from harness import CONTACT, hits
from rawserver import raw_server, response

from socialcrawl.sandbox import Resource

SITE = "http://site.example"


def test_a_page_comes_with_all_it_needs_to_replay(user, world):
    world.page(
        f"{SITE}/",
        """<link rel=StyleSheet href=a.css><link rel="shortcut icon" href=i.ico><script src=s.js></script>
        <style>@import "b.css"; p { background: URL( 'p.png' ) }</style><div style="background:url(d.png)"></div>
        <img src=1.png srcset="2.png 2x, 3,a.png 3x"><picture><source srcset=4.webp></picture>
        <video poster=v.jpg><source src=v.mp4><track src=v.vtt></video><iframe src=frame></iframe>
        <a href=other>no</a><link rel=preconnect href=//cdn.example><a href="javascript:x()"></a>""",
    )
    world.page(f"{SITE}/a.css", "/* url(no.png) */ @import url(c.css);", "text/css")
    world.page(f"{SITE}/c.css", "@font-face { src: url('f.woff2?#iefix') }", "text/css")
    world.page(f"{SITE}/frame", '<base href="/in/"><img src=f.png>')
    user.crawl("site.example")
    paths = (
        "a.css i.ico s.js b.css p.png d.png 1.png 2.png 3,a.png 4.webp v.jpg v.mp4 v.vtt frame c.css f.woff2? in/f.png"
    )
    assert user.captured() == {f"{SITE}/{path}" for path in ["", *paths.split()]}
    assert user.logged(f"{SITE}/f.woff2?")[4:6] == ["EEE", f"{SITE}/c.css"]


def test_hops_stay_on_the_site_unless_a_prefix_widens_it(user, world):
    world.page(
        f"{SITE}/", '<a href=1></a><a href="http://www.site.example/w"></a><a href=//away.example/></a><a href=//a.dk/>'
    )
    world.page(f"{SITE}/1", "<a href=2>")
    user.crawl("site.example\n+http://(dk,", web__hops=1)
    assert user.captured() == {f"{SITE}/", f"{SITE}/1", "http://www.site.example/w", "http://a.dk/"}


def test_the_result_does_not_depend_on_which_way_is_found_first(user, world, sandbox):
    async def slow_second_seed(request, answer):
        import asyncio

        await asyncio.sleep(0.5 * (request.host == "late.example"))
        return await answer()

    world.page(f"{SITE}/", "<a href=1>")
    world.page(f"{SITE}/1", "<a href=2>")
    world.redirect("http://late.example/", f"{SITE}/1")
    sandbox.intercept = slow_second_seed
    user.crawl("site.example\nlate.example", web__hops=1)
    assert f"{SITE}/2" in user.captured() and len(hits(sandbox, f"{SITE}/1")) == 1


def test_every_redirect_is_archived_and_the_seed_file_is_untouched(user, world):
    world.redirect(f"{SITE}/", "/b")
    world.redirect(f"{SITE}/b", "/blå", 302)
    world.page(f"{SITE}/bl%C3%A5", '<meta http-equiv=refresh content="0; URL=/end">')
    world.page(f"{SITE}/end", "<p>")
    world.redirect(f"{SITE}/loop1", "/loop2")
    world.redirect(f"{SITE}/loop2", "/loop1")
    for _ in range(2):
        assert "it redirects in a loop" in user.crawl(f"{SITE}/\n{SITE}/loop1", expect=3).out
    assert [user.logged(f"{SITE}/{path}")[4] for path in ("", "b", "bl%C3%A5", "end", "loop2")] == [
        "-",
        "R",
        "RR",
        "RRR",
        "R",
    ]
    assert (user.folder / "seeds.txt").read_text() == f"{SITE}/\n{SITE}/loop1\n"
    assert f"301 CRAWLED {SITE}/ {SITE}/b\n" in (user.harvest / "reports/seeds-report.txt").read_text()


def test_feeds_and_sitemaps_yield_their_links(user, world):
    space = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
    world.page(
        f"{SITE}/rss",
        f"<rss><channel><link>{SITE}/no</link><item><link>{SITE}/r</link></item></channel></rss>",
        "text/xml",
    )
    world.page(
        f"{SITE}/atom",
        '<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="/a"/></entry></feed>',
        "application/atom+xml",
    )
    world.page(
        f"{SITE}/map", f"<sitemapindex {space}><sitemap><loc>{SITE}/1.xml.gz</loc></sitemap></sitemapindex>", "text/xml"
    )
    urlset = f"<urlset {space}><url><loc>{SITE}/s?a=1&amp;b</loc></url></urlset>"
    world.resources[f"{SITE}/1.xml.gz"] = Resource(gzip.compress(urlset.encode()), "application/gzip")
    user.crawl(f"{SITE}/rss\n{SITE}/atom\n{SITE}/map")
    assert user.captured() == {f"{SITE}/{path}" for path in ("rss", "atom", "map", "r", "a", "1.xml.gz", "s?a=1&b")}


def test_hashbang_pages_are_fetched_in_both_forms(user, world):
    world.page(f"{SITE}/?x=1", "<p>")
    user.crawl(f"{SITE}/?x=1#!/sag/1&2")
    assert user.captured() == {f"{SITE}/?x=1", f"{SITE}/?x=1&_escaped_fragment_=/sag/1%262"}


def test_seeds_are_fetched_again_and_linked_pages_only_on_request(user, world, sandbox):
    anna, linked = world.person("x", "anna"), world.page("https://linked.example/", "<p>linked")
    world.page(f"{SITE}/", "<p>seed")
    for settings in ({}, {}, {"web__recapture": True}):
        world.post(anna, links=[linked], ago=0)
        user.crawl("@anna\nsite.example", **settings)
    assert (len(hits(sandbox, SITE)), len(hits(sandbox, linked))) == (3, 2)


@pytest.mark.parametrize(
    ("settings", "fetched"),
    [({}, False), ({"politeness__robots": "ignore"}, True), ({"politeness__ignore_robots_on": "site.example"}, True)],
)
def test_robots_txt_is_obeyed_through_a_redirect_to_another_host(user, world, settings, fetched):
    world.redirect(f"{SITE}/robots.txt", "https://www.other.example/r")
    rules = "\ufeffUser-agent: *\nDisallow: /\n\nUser-agent: SocialCrawl\nDisallow: /*.png$\nAllow: /ok.png"
    world.page("https://www.other.example/r", rules, "text/plain")
    world.page(f"{SITE}/", "<img src=no.png><img src=ok.png>")
    user.crawl("site.example", **settings)
    assert f"{SITE}/ok.png" in user.captured() and (f"{SITE}/no.png" in user.captured()) == fetched


def test_an_unreachable_robots_txt_is_no_permission(user, world, sandbox):
    world.resources[f"{SITE}/robots.txt"] = Resource(status=503)
    user.crawl("site.example", expect=3)
    assert [hit.url for hit in sandbox.hits] == [f"{SITE}/robots.txt"] * 3
    assert user.logged(f"{SITE}/")[1] == "-61"


def test_pauses_crawl_delay_and_the_user_agent(user, world, sandbox):
    world.page("http://slow.example/robots.txt", "User-agent: *\nCrawl-delay: 0.5", "text/plain")
    for host in ("site", "slow"):
        world.page(f"http://{host}.example/", "<img src=1><img src=2>")
    user.crawl("site.example\nslow.example", politeness__min_delay=0.2, politeness__max_delay=1)
    for host, pause in (("site", 0.2), ("slow", 0.5)):
        times = [hit.time for hit in sandbox.hits if host in hit.url]
        assert len(times) == 4 and all(b - a >= pause for a, b in itertools.pairwise(times))
    assert all(CONTACT in hit.headers["User-Agent"] for hit in sandbox.hits)


@pytest.mark.parametrize(("wait", "status"), [(1, 0), (86400, 3)])
def test_retry_after(user, world, sandbox, wait, status):
    async def busy_once(request, answer):
        if len(hits(sandbox, SITE)) == 1 and request.path == "/":
            return web.Response(status=429, headers={"Retry-After": str(wait)})
        return await answer()

    world.page(f"{SITE}/", "<p>")
    sandbox.intercept = busy_once
    user.crawl("site.example", expect=status)
    times = [hit.time for hit in hits(sandbox, SITE)]
    assert len(times) == 1 if status else times[1] - times[0] >= 1


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"])
@pytest.mark.parametrize("robots", ["obey", "ignore"])
def test_private_addresses_are_refused_on_every_hop(user, world, sandbox, host, robots):
    with raw_server({"/": response(b"secret")}) as (port, requests):
        world.redirect(f"{SITE}/", f"http://{host}:{port}/")
        user.connect_to = [f"site.example::127.0.0.1:{sandbox.port}"]
        assert "network.allow_private" in user.crawl("site.example", politeness__robots=robots, expect=3).out
        assert not requests


def test_private_addresses_can_be_allowed(user):
    user.connect_to = []
    with raw_server({"/": response(b"ours")}) as (port, _):
        user.crawl(f"localhost:{port}", network__allow_private=True)
    assert [record.payload for record in user.records("response", "web")][-1] == b"ours"


def test_odd_host_names_never_stop_the_crawl(user, sandbox):
    user.crawl("a_b.test\nølejr.test\nstraße.test", expect=3)
    assert {hit.headers["Host"] for hit in sandbox.hits} == {"a_b.test", "xn--lejr-fra.test", "xn--strae-oqa.test"}


def test_a_bad_certificate_is_archived_but_never_given_a_secret(user, world, sandbox):
    del user.env["SSL_CERT_FILE"]
    page = world.page("https://site.example/", "<p>")
    user.crawl(f"{page}\nx search klima", expect=3)
    assert "badCertificate" in user.logged(page)[11] and not hits(sandbox, "api.x.com")


def test_proxies_are_used_and_their_password_is_not_stored(user, sandbox, world):
    import select
    import socket

    def tunnel(client):
        client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        with socket.create_connection(("127.0.0.1", sandbox.tls_port)) as server:
            while ready := select.select([client, server], [], [], 5)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                (server if ready[0] is client else client).sendall(data)

    world.page("https://localhost/", "<p>tunnelled")
    with raw_server({"http://localhost/": response(b"proxied"), "localhost:443": tunnel}) as (port, requests):
        user.connect_to = []
        user.env |= dict.fromkeys(["http_proxy", "https_proxy"], f"http://kb:hunter2hunter2@127.0.0.1:{port}")
        user.crawl("http://localhost/\nhttps://localhost/", expect=3)
        assert not requests  # the target is checked first
        user.crawl(None, network__allow_private=True)
    assert {b"proxied", b"<p>tunnelled"} <= {record.payload for record in user.records("response", "web")}
    login = b"a2I6aHVudGVyMmh1bnRlcjI="
    assert all(login in request for request in requests)
    written = user.everything_written()
    assert login not in written and b"hunter2" not in written and b"Proxy-Authorization: REDACTED" in written
