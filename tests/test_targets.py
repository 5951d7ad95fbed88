"""What OutbackCDX, OpenWayback and SolrWayback need of a merge and of our WARCs."""

import base64
import gzip
import json
import zipfile

import pytest
from outbackcdx import outbackcdx
from rawserver import chunked, raw_server, response

from socialcrawl.publish.outback import Outback
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.openwayback_key import openwayback_key
from socialcrawl.warc.cdx import IndexLine, read_index

PAGE = "https://avis.example/a"
LOGINS = "SOCIALCRAWL_CDX_LOGINS"


@pytest.fixture
def library(tmp_path):
    (folder := tmp_path / "library").mkdir()
    return folder


@pytest.fixture
def server():
    with outbackcdx() as mock:
        yield mock


def merge(user, *where, expect=0):
    return user.run("merge", user.collection, *where, expect=expect)


def own_lines(user):
    return [line for _, _, line in read_index(user.collection / "indexes/index.cdxj")]


def in_one_second(user):
    """As on a fast network."""
    index = user.collection / "indexes/index.cdxj"
    parts = (line.split(" ", 2) for line in index.read_text().splitlines(keepends=True))
    index.write_text("".join(sorted(f"{key} 20260101000000 {rest}" for key, _, rest in parts)))


def test_outbackcdx_gets_the_page_and_not_the_redirect_to_it(user, world, server, library):
    user.crawl(world.redirect("https://www.avis.example/a", world.page(PAGE, "<p>havn")))
    in_one_second(user)
    run = merge(user, server.url, "--folder", library)
    assert [held.status for held in server.records(PAGE)] == [200]
    assert "one line for a URL and second" in run.err


def test_outbackcdx_gets_a_whole_page_before_a_cut_one(user, server, library):
    cut = response(b"half").replace(b"Length: 4", b"Length: 9")
    with raw_server({"/a": response(b"whole"), "/a/": cut, "/A": cut}) as (port, _):
        user.connect_to = [f"::127.0.0.1:{port}"]
        user.crawl("site.example/A\nsite.example/a\nsite.example/a/", expect=3, network__tries=1)
    in_one_second(user)
    merge(user, server.url, "--folder", library)
    assert [held.url for held in server.records("http://site.example/a")] == ["http://site.example/a"]


def test_the_librarys_line_outlasts_a_merge_and_its_undo(user, world, server, library):
    user.crawl(world.page(PAGE, "<p>havn"))
    time = next(line.time for line in own_lines(user) if line.url == PAGE)
    server.load(f"- {time} http://www.avis.example/A/ text/html 404 AAAA - - 1 2 old.warc.gz")
    theirs = server.records()
    assert PAGE in merge(user, server.url, "--folder", library).err
    assert server.records(PAGE) == theirs != server.records()
    merge(user, server.url, "--folder", library, "--undo")
    assert server.records() == theirs


def test_a_redirect_or_a_page_that_is_not_outbackcdx_stops_the_merge(user, world, server, library):
    user.crawl(world.page(PAGE, "<p>havn"))
    with outbackcdx() as moved:
        moved.load()
        for answer, cause in (
            ((301, "", {"Location": f"{moved.url}?url={PAGE}"}), f"redirects to {moved.url}"),
            ((200, "", {}), "does not answer as OutbackCDX"),
            ((404, "<h1>Not Found", {}), "does not answer as OutbackCDX"),
        ):
            server.front = lambda *_, answer=answer: answer
            assert cause in merge(user, server.url, "--folder", library, expect=1).err
        assert not moved.requests and not list(library.iterdir())
    server.front = lambda method, *_: method == "POST" and (200, "Added 1 records\n", {})
    assert "Added 1 records" in merge(user, server.url, "--folder", library, expect=1).err
    server.front = None
    assert "Merged" in merge(user, server.url, "--folder", library).out and server.records(PAGE)


def line_for(url, offset, status="200", filename="ours.warc.gz", mime="text/html"):
    return IndexLine(url, mime, status, "sha1:AAAA", "9", str(offset), filename, "-", "20260101000000")


def offsets(server):
    return [held.offset for held in server.records()]


@pytest.mark.parametrize("version", [3, 4])
def test_any_lines_can_be_added_removed_and_replaced_twice_over(library, version):
    page, copy = line_for(PAGE, 1), line_for(PAGE, 0)
    redirect, other = line_for("http://www.avis.example/a/", 2, "301"), line_for(f"{PAGE}*", 3, "", mime="a\rb")
    with outbackcdx(version) as server:
        outback = Outback(server.url, library, {"ours.warc.gz"})
        for step, lines, held in (
            (outback.remove, [page], []),
            (outback.add, [redirect], [2]),
            (outback.add, [page, other], [1, 3]),
            (outback.add, [redirect], [1, 3]),
            (outback.remove, [redirect, other], [1]),
            (outback.add, [copy], [0]),
            (outback.remove, [page], [0]),
            (outback.remove, [copy], []),
            (outback.add, [page, redirect], [1]),
        ):
            for _ in range(2):
                step(lines)
                assert offsets(server) == held


@pytest.mark.parametrize("version", [3, 4])
def test_the_servers_own_keys_decide_what_is_the_librarys(library, version):
    ours = line_for(f"{PAGE}?sessionid=0123456789abcdef", 1)  # pywb's keys keep this argument
    with outbackcdx(version) as server:
        server.load(f"- {ours.time} {PAGE} text/html 301 BBBB - - 9 1 old.warc.gz")
        theirs, outback = server.records(), Outback(server.url, library, {ours.filename})
        assert outback.add([ours]).for_theirs == [ours]
        outback.remove([ours])
        assert server.records() == theirs


def test_an_answer_that_may_be_incomplete_changes_nothing_and_a_deletion_is_checked(server, library):
    page, outback = line_for(PAGE, 1), Outback(server.url, library)
    broken = 200, "warning: output may be incomplete, error occurred processing captures\n", {"outbackcdx-urlkey": "k"}
    server.front = lambda method, *_: method == "GET" and broken
    with pytest.raises(SocialcrawlError, match="does not answer"):
        outback.add([page])
    assert not server.records()
    server.front = lambda _, path, __: path.endswith("/delete") and (200, "Deleted 1 records\n", {})
    outback.add([page])
    with pytest.raises(SocialcrawlError, match="still holds"):
        outback.remove([page])


def stored(user):
    files = (path for path in user.collection.rglob("*") if path.is_file())
    return b"".join(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in files)


def test_a_token_comes_from_the_environment_and_goes_only_to_its_server(user, world, library):
    user.crawl(world.page(PAGE, "<p>havn"))
    with outbackcdx(token="eyJ.good-token") as server, outbackcdx() as other:
        assert LOGINS in merge(user, server.url, "--folder", library, expect=1).err
        user.env[LOGINS] = server.url.replace("//", "//eyJ.stale-token@")
        assert "stale-token" not in merge(user, server.url, "--folder", library, expect=1).err
        user.env[LOGINS] = server.url.replace("//", "//eyJ.good-token@")
        for each in (server, other):
            merge(user, each.url, "--folder", library)
        assert server.records(PAGE) and not any(login for _, _, login in other.requests)
    assert b"good-token" not in stored(user)


def test_a_password_in_an_address_works_and_is_neither_shown_nor_kept(user, world, server, library):
    login = "Basic " + base64.b64encode(b"kb:hunter/2").decode()
    server.front = lambda _method, _path, given: given != login and (401, "", {})
    address = server.url.replace("//", "//kb:hunter%2F2@")
    user.crawl(world.page(PAGE, "<p>havn"))
    runs = [merge(user, address, "--folder", library)]
    assert b"hunter" not in stored(user)
    user.collection = user.folder / "second"
    runs.append(user.crawl(PAGE, "--dedupe-against", address, "--workers", 2))
    assert PAGE in {record.url for record in user.records("revisit", "web")}
    runs += [user.run("verify", user.collection, expect=1), user.run("verify", user.collection, "--against", address)]
    assert LOGINS in runs[-2].err
    runs.append(user.crawl(None, "--dedupe-against", address.replace("%2F", "/"), expect=2))
    runs.append(user.crawl(None, "--set", f"warc.dedupe_aganst={address}", expect=2))
    settings = user.collection / "socialcrawl.toml"
    settings.write_text(settings.read_text().replace(server.url, address))  # as 0.1.0 left it
    runs.append(user.crawl(None))
    assert b"hunter" not in stored(user) and not any("hunter" in run.out + run.err for run in runs)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://WWW2.kb.dk:443/Om//os/?b=1&a=2&", "kb.dk/om/os/?b=1&a=2"),
        ("http://kb.dk:443/a%20b+c?q=a+b%2Bc#!d", "kb.dk:443/a+b+c?q=a%20b+c"),
        ("http://kb.dk/bl%c3%a5/%E6/%7Ba%7D%21?{}", "kb.dk/bl%C3%A5/%EF%BF%BD/%7Ba%7D!?{}"),
        ("http://kb.dk/s?q=%23dkpol&x=1", "kb.dk/s?q="),
        ("http://kb.dk/a?PHPSESSID=0123456789abcdef0123456789abcdef", "kb.dk/a"),
        ("http://kb.dk/(S(0123456789abcdef01234567))/a.aspx", "kb.dk/a.aspx"),
    ],
)
def test_keys_are_those_that_openwaybacks_canonicalizer_gave(url, key):
    assert openwayback_key(url) == key


def classic(library, *pairs):
    lines = sorted(f"{key} 20200101000000 {url} text/html 200 AAAA - - 1 2 old.warc.gz\n" for key, url in pairs)
    (library / "index.cdx").write_text(" CDX N b a m s k r M S V g\n" + "".join(lines))


FOLDER = "https://www.avis.example/Nyt/?b=1&a=2"
DNS = [(f"dns:{number}.example",) * 2 for number in range(3000)]


def keys_of(library, url):
    return [line.key for _, _, line in read_index(library / "index.cdx") if line.url == url]


@pytest.mark.parametrize(
    ("theirs", "style", "ours"),
    [
        ("kb.dk/om/", "openwayback", "avis.example/nyt/?b=1&a=2"),
        ("kb.dk/om", "host", "avis.example/nyt?a=2&b=1"),
        ("dk,kb)/om", "surt", "example,avis)/nyt?a=2&b=1"),
        ("http://www.kb.dk/om/", "url", FOLDER),
    ],
)
def test_the_style_of_keys_is_told_from_a_sample(user, world, library, theirs, style, ours):
    classic(library, *DNS, (theirs, "http://www.kb.dk/om/"))
    user.crawl(world.page(FOLDER, "<p>havn"))
    assert "--keys" not in merge(user, library).err
    assert keys_of(library, FOLDER) == [ours]
    assert [json.loads(path.read_text())["keys"] for path in user.collection.glob("records/merges/*")] == [style]
    user.collection = user.folder / "second"
    user.crawl(FOLDER, "--dedupe-against", library)
    assert FOLDER in {record.url for record in user.records("revisit", "web")}


def test_keys_that_cannot_be_told_are_named_once(user, world, library):
    classic(library, *DNS[:2])
    user.crawl(world.page(PAGE, "<p>havn"))
    assert "--keys" in merge(user, library, "--dry-run").err
    assert "--keys" not in merge(user, library, "--keys", "host").err
    user.crawl(f"{PAGE}\n{world.page(FOLDER, '<p>nyt')}")
    merge(user, library)
    assert keys_of(library, FOLDER) == ["avis.example/nyt?a=2&b=1"]


def revisits(user):
    return sorted((r.url, r.headers["WARC-Refers-To-Target-URI"]) for r in user.records("revisit", "web"))


def test_a_revisit_has_the_url_of_its_original(user, world, library):
    pages = [world.page(f"https://avis.example/{name}", "<p>havn") for name in ("a", "b")]
    user.crawl("\n".join(pages), politeness__robots="ignore")
    assert not revisits(user)
    user.crawl(None)
    assert revisits(user) == [(page, page) for page in pages]
    merge(user, library)
    user.collection = user.folder / "second"
    user.crawl(world.page("https://avis.example/a/", "<p>havn"), "--dedupe-against", library)
    assert not revisits(user)


@pytest.mark.slow
def test_revisits_across_urls_stay_whole_once_the_setting_is_off(user, world):
    pages = [world.page(f"https://avis.example/{name}", "<p>havn") for name in ("a", "b")]
    user.crawl(pages[0], politeness__robots="ignore", warc__dedupe_across_urls=True)
    world.post(world.person("x", "anna"), "hej", links=[pages[1]])
    user.crawl(f"{pages[0]}\n{pages[1]}")
    assert revisits(user) == [(page, pages[0]) for page in pages]
    user.crawl(None, warc__dedupe_across_urls=False)
    assert [r.url for r in user.records("response", "web")] == pages
    user.crawl(f"{pages[1]}\n@anna", expect=None)
    user.run("rebuild", user.collection)
    user.run("verify", user.collection)
    user.run("export", user.collection, "--format", "wacz", "--seed", "x timeline anna", "-o", "out.wacz")
    with zipfile.ZipFile(user.folder / "out.wacz") as package:
        held = b"".join(gzip.decompress(package.read(name)) for name in package.namelist() if "-web." in name)
    assert f"WARC-Target-URI: {pages[0]}\r\n".encode() in held  # pywb looks for the original by its URL


def test_no_header_of_ours_passes_for_framing(user):
    """OpenWayback matches a header by a part of its name."""
    body = b"2026\r\nwas a year"
    with raw_server({"/a": chunked(body, 7, "Content-Length: 3\r\nX-Transfer-Encoding: chunked\r\n")}) as (port, _):
        user.connect_to = [f"::127.0.0.1:{port}"]
        user.crawl("site.example/a", politeness__robots="ignore")
    (record,) = user.records("response", "web")
    assert record.payload == body and b"transfer-encoding" not in record.head.lower()
    assert record.head.lower().count(b"content-length") == 1 and b"X-Crawler-Length: 3" in record.head


def test_a_dropped_connection_is_not_logged_as_a_filters_choice(user):
    with raw_server({"/a": response(b"half").replace(b"Length: 4", b"Length: 9")}) as (port, _):
        user.connect_to = [f"::127.0.0.1:{port}"]
        user.crawl("site.example/a", expect=3, network__tries=1)
    notes = user.logged("http://site.example/a")[11].split(",")
    assert "err=disconnect" in notes and not any("Trunc" in note for note in notes)
