"""The web application by HTTP: roles, limits, the gate, schedules, and what it tells other systems."""

import gzip
import json
import re
import shutil
import socket
import socketserver
import struct
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from email import message_from_bytes, policy
from itertools import accumulate

import pytest
from desk import PASSWORD, Person, serving
from donations import lines, status
from harness import CONTACT, free_port, hits, until
from library import PHOTO, picture
from prometheus_client.parser import text_string_to_metric_families
from sickle import Sickle, oaiexceptions
from socialcrawl_extractors.x.sandbox import post_url

from socialcrawl.collection.folder import Collection

pytestmark = pytest.mark.slow
DAY = 24 * 3600
NOBODY, STRANGER, READER, CURATOR, OF_COLLECTION, OF_SET = range(6)
# The least that each route needs.
ROUTES = {
    NOBODY: "login welcome set-password static oai",
    STRANGER: "overview search own-account logout to-replay",
    READER: "collection post account talks medium replay jobs",
    CURATOR: "new export-result job job-file harvest report settings history seeds add-seeds edit-seed quality gaps import export merge orders",
    OF_COLLECTION: "people",
    OF_SET: "set-orders set-job set-job-file users user metrics",
}
LIST_ROUTES = """
import json, pathlib, sys
from socialcrawl.web import config, django_setup, served
django_setup.set_up_django(served.ServedSet(pathlib.Path(sys.argv[1]), config.load_config(pathlib.Path(sys.argv[1]), "127.0.0.1", 1)))
from django.urls import get_resolver
print(json.dumps({name: ways[0][0][0] for name, ways in get_resolver().reverse_dict.items() if isinstance(name, str)}))
"""


def test_it_starts_without_pywb_and_says_how_to_get_that(user, folder):
    user.env |= {"HOME": str(user.folder), "PATH": str(user.folder)}
    run = user.start("serve", folder, "--port", free_port())
    until(lambda: "works once" in run.err or run.status is not None)
    assert run.status is None and "will not open in replay yet" in run.err and "--set-up" in run.err
    run.kill()


@pytest.fixture
def harvested(user, world, folder):
    """Zelda's post has a photo and a link, and Bo has answered it."""
    post = world.post(
        world.person("x", "zelda"), "SECRET words", 900, images=[PHOTO], links=["https://avis.example/a"], tags=["hush"]
    )
    picture(world, PHOTO, "SECRET photo")
    world.page("https://avis.example/a", "news")
    reply = world.post(world.person("x", "bo"), "comment", 500, reply_to=post)
    user.crawl("@zelda\n@bo")
    return post, reply


def key_of(message):
    return f"x {post_url(message).rpartition('/')[2]}"


def events(user, kind):
    recorded = (user.collection / "records/events.jsonl").read_text().splitlines()
    return [event for event in map(json.loads, recorded) if event["event"] == kind]


def order(person, what, kind, button, path="/c/denmark/orders", **values):
    preview = person.job(path, "Preview", what=what, kind=kind, reason="case 1")
    return person.job(preview, button, **values)


def test_every_route_in_every_role(user, harvested, desk):
    desk.new_collection("other")
    user.run("add", user.collection, "@cy")
    people = [Person(desk), desk.person("stranger", other=1)]
    people += [desk.person(f"user{role}", denmark=role) for role in (1, 2, 3)] + [desk.admin]
    desk.admin.settled("/")
    job, set_job = (
        desk.admin.job(path, "Preview", what="@bo", kind="locate").url.rpartition("/")[2]
        for path in ("/c/denmark/orders", "/orders")
    )
    medium = desk.admin.get("/c/denmark/post", id=key_of(harvested[0])).root.find(".//img").get("src")
    queries = {
        "post": f"?id={key_of(harvested[0])}",
        "account": f"?id=x {harvested[0].author.id}",
        "medium": f"?{medium.partition('?')[2]}",
        "replay": "?url=https://avis.example/a",
        "edit-seed": "?text=@cy",
    }
    ids = {
        "job": job,
        "job-file": job,
        "set-job": set_job,
        "set-job-file": set_job,
        "report": user.harvest.name,
        "user": 2,
    }
    routes = json.loads(
        subprocess.run([sys.executable, "-c", LIST_ROUTES, desk.root], capture_output=True, check=True).stdout
    )
    least = {name: role for role, names in ROUTES.items() for name in names.split()}
    assert least.keys() == routes.keys()
    wrong = []
    for name, pattern in sorted(routes.items(), key=lambda route: route[0] == "logout"):
        file = "desk.css" if name == "static" else "output.txt"
        path = (
            "/"
            + pattern % {"name": "denmark", "id": ids.get(name), "file": file, "token": "x", "uidb64": "x"}
            + queries.get(name, "")
        )
        for role, person in enumerate(people):
            if role >= least[name] and name != "oai" and person.session.post(desk.url + path).status_code != 403:
                wrong.append((name, role, "takes a form without its token"))
            got, sent = person.get(path, follow=False), person.post(path, follow=False)
            for page in (got, sent):
                is_sent_to_login = page.response.headers.get("Location", "").startswith("/login?")
                is_refused = page.status in (401, 403, 404) or is_sent_to_login
                is_for_nobody = name == "welcome" or (
                    page is sent and name in ("job", "set-job")
                )  # used up, and no preview
                if page.status >= 500 or is_refused != (role < least[name] or is_for_nobody):
                    wrong.append((name, role, page.response.request.method, page.status))
            if role < READER and "SECRET" in got.response.text + sent.response.text:
                wrong.append((name, role, "shows a post"))
    assert wrong == []


def test_the_first_link_works_once_and_logins_are_limited(user, folder):
    with serving(user, folder) as desk:
        stranger = Person(desk)
        assert stranger.get(desk.first_link[:-1]).status == 404
        assert (
            stranger.submit(desk.first_link, "Save", username="a", password1="short", password2="short").status == 400
        )
        desk.administrator()
        assert stranger.get(desk.first_link).status == 404
        for _ in range(10):
            assert "correct username" in stranger.submit("/login", "Log in", username="ada", password="guess").text
        assert "too many" in stranger.submit("/login", "Log in", username="ada", password=PASSWORD).text
        link = user.run("serve", folder, "--port", desk.port, "--password-link", "ada").out.strip()
        assert (
            "New collection"
            in stranger.submit(link, "Save", new_password1=PASSWORD * 2, new_password2=PASSWORD * 2).text
        )
        assert "/login" in desk.admin.get("/").url and "no longer works" in Person(desk).get(link).text
        assert stranger.session.get(desk.url, headers={"Host": "rebound.example"}).status_code == 400
        assert "already" in user.run("serve", folder, "--port", free_port(), expect=1).err
    assert PASSWORD.encode() not in (folder / ".serve/users.sqlite").read_bytes()
    assert (folder / ".serve").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("config", "host", "message"),
    [
        ("", "192.0.2.1", "TLS proxy"),
        ('url = "https://a.example"', "127.0.0.1", "both"),
        ('url = "https://a.example"\nreplay_url = "https://a.example:8443"', "127.0.0.1", "of its own"),
        ("[mail]\nhots = 1", "127.0.0.1", "hots"),
        ("url = ", "127.0.0.1", "serve.toml"),
    ],
)
def test_an_unsafe_or_wrong_setup_is_refused(user, folder, config, host, message):
    (folder / "serve.toml").write_text(config)
    assert message in user.run("serve", folder, "--host", host, "--port", free_port(), expect=2).err


def test_behind_a_tls_proxy(user, folder):
    with serving(user, folder, 'url = "https://desk.example"\nreplay_url = "https://replay.example"') as desk:
        path = desk.first_link.removeprefix("https://desk.example")
        session, headers = Person(desk).session, {"Host": "desk.example"}
        page = session.get(desk.url + path, headers=headers)
        cookie = page.headers["Set-Cookie"]
        assert cookie.startswith("__Host-") and "Secure" in cookie
        form = {"username": "ada", "password1": PASSWORD, "password2": PASSWORD}
        form["csrfmiddlewaretoken"] = re.search(r'csrfmiddlewaretoken" value="(\w+)', page.text)[1]
        headers["Cookie"] = cookie.partition(";")[0]
        for origin, code in (("https://replay.example", 403), ("https://desk.example", 302)):
            assert (
                session.post(
                    desk.url + path, form, headers=headers | {"Origin": origin}, allow_redirects=False
                ).status_code
                == code
            )
        replay = session.get(desk.url + "/login", headers={"Host": "replay.example"}, allow_redirects=False)
        assert replay.headers["Location"].startswith("https://desk.example/to-replay")


def test_a_user_can_name_no_path_and_no_other_setting(user, harvested, desk, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("https://x.com/PRIVATE\n")
    curator = desk.person("karen", denmark=2)
    pages = [
        curator.submit("/new", "Make", name="../escaped", title="T", contact=CONTACT),
        curator.submit("/c/denmark/seeds/add", "Show how", text=str(outside)),
        curator.submit("/c/denmark/seeds/add", "Show how", files={"file": ("../../escaped", b"@anna")}),
        curator.post("/c/denmark/seeds", {"take-over": str(outside)}),
        curator.post("/c/denmark/merge", {"target": str(tmp_path)}),
        curator.post("/c/denmark/export", {"format": "bag"}),
        curator.job("/c/denmark/orders", "Preview", what=str(outside), kind="locate"),
        curator.job("/c/denmark/import", "Upload", files={"uploads": ("../../../escaped", b"junk")}),
        curator.post("/c/denmark/gaps", {"action": "patch", "gap": str(outside)}),
        curator.get("/c/denmark/reports/..%2F..%2Fsocialcrawl.toml"),
        curator.get("/static/..%2Fconfig.py"),
    ]
    assert not any("PRIVATE" in page.text or page.status >= 500 for page in pages) and not list(
        tmp_path.rglob("escaped")
    )
    hidden = {"network__allow_private": "true", "mastodon__server": "evil.example", "web__browser_path": "/bin/sh"}
    page = curator.submit("/c/denmark/settings", "Save", about__title="<b>T</b>", **hidden)
    assert "Changed about.title." in page.text and "<b>T" not in page.response.text
    assert "X_BEARER_TOKENset" in page.text and user.env["X_BEARER_TOKEN"] not in page.response.text
    assert [(event["key"], event["operator"]) for event in events(user, "setting")] == [("about.title", "karen")]
    assert (
        curator.submit("/c/denmark/seeds/add", "Show how", files={"file": ("a.txt", b"x" * (41 << 19))}).status == 413
    )
    assert curator.get("/search", q="a" * 1001).status == curator.get("/search", page=51).status == 400


def test_a_form_saves_only_what_was_changed_in_it_and_an_error_keeps_that(user, harvested, desk):
    form = desk.admin.get("/c/denmark/settings")
    user.run("set", user.collection, "budget.usd=3")
    refused = desk.admin.submit(form, "Save", scope__lang="klingon", about__description="Kept\r\nhere")
    assert refused.status == 400 and "klingon" in refused.text
    desk.admin.submit(refused, "Save", scope__lang="da; fo", limits__posts="", discover__hops="0")
    changed = {event["key"]: event["new"] for event in events(user, "setting")}
    assert changed == {
        "budget.usd": 3,
        "scope.lang": ["da", "fo"],
        "about.description": "Kept\nhere",
        "discover.hops": 0,
    }
    failed = desk.admin.job("/c/denmark/orders", "Preview", what="@bo\nno such thing", kind="withdraw")
    assert "Failed" in failed.text and "no such thing" in desk.admin.get(failed.link("Back to the form")).text


def replayed(person, url):
    frame = person.get("/c/denmark/replay", url=url)
    return person.get(f"{person.desk.replay_url}/denmark/id_/{url}") if frame.status == 200 else frame


def test_replay_goes_on_answering(user, harvested, desk):
    assert "news" in replayed(desk.admin, "https://avis.example/a").text
    for _ in range(2500):  # what pywb prints for so many is more than a pipe holds
        assert "SECRET" in desk.admin.get(f"{desk.replay_url}/denmark/id_/{PHOTO}").text


def test_replay_is_behind_the_login_and_the_role(user, harvested, desk):
    desk.new_collection("other")
    reader, stranger = desk.person("rita", denmark=1), desk.person("sam", other=1)
    page = f"{desk.replay_url}/denmark/id_/https://avis.example/a"
    assert "/login" in Person(desk).get(page).url and stranger.get(page).status == 404
    assert reader.get(page).text == "news"
    ticket = reader.get("/c/denmark/replay", follow=False, url="https://avis.example/a").response.headers["Location"]
    assert reader.get(ticket).status == 200 and Person(desk).get(ticket).status == 403
    call = next(record.url for record in user.records("response", "api"))
    for rest in (
        f"id_/{call}",
        "cdx?url=api.x.com/*",
        "cdx?url=https://api.x.com/&matchType=domain",
        "*/https://api.x.com/*",
        "timemap/json/https://api.x.com/?matchType=host",
        "",
    ):
        assert (
            refused := reader.get(f"{desk.replay_url}/denmark/{rest}")
        ).status >= 400 and "SECRET" not in refused.text
    for path in ("/search", "/c/denmark/", "/oai"):
        assert reader.get(desk.replay_url + path).status == 404
    desk.admin.submit(reader.page, "Save", role_dash_denmark=0)
    assert reader.get(page).status == 404
    assert desk.admin.get(page).text == "news"
    desk.admin.submit("/", "Log out")
    assert "/login" in desk.admin.get(page).url


def test_what_is_withdrawn_is_on_no_page_from_the_moment_that_it_is_on_record(user, harvested, desk):
    post = harvested[0]
    user.run("set", user.collection, "about.readers_export=true")
    reader = desk.person("rita", denmark=1)
    desk.admin.settled("/")
    medium = reader.get("/c/denmark/post", id=key_of(post)).root.find(".//img").get("src")
    assert reader.get(medium).response.headers["Content-Type"] == "application/octet-stream"  # an SVG can run scripts
    export = reader.job("/c/denmark/export-result", "Export").link("Download denmark")
    paths = ["/search", "/search?hashtag=hush", "/c/denmark/", "/c/denmark/talks", medium, export]
    paths += [f"/c/denmark/post?id={key_of(each)}" for each in harvested] + [
        f"/c/denmark/account?id=x {each.author.id}" for each in harvested
    ]
    paths += [f"{desk.replay_url}/denmark/id_/{url}" for url in (PHOTO, "https://avis.example/a")]

    def showing():
        texts = {path: reader.get(path).text for path in paths}
        return {path for path, text in texts.items() if re.search("SECRET|Zelda|1 reply|@zelda ?1", text)}

    assert showing() >= set(paths[:-1]) - {"/c/denmark/"}
    # As a command leaves it that was killed just after it put the order on record.
    Collection(user.collection).record("withdraw", subject=f"account x {post.author.id}", reason="")
    assert showing() == set() and reader.finds() == ["comment"] and "hush" not in reader.get("/search").text
    assert "Withdrew" in order(desk.admin, "@zelda", "withdraw", "Withdraw").text
    desk.admin.settled("/")
    assert showing() == set() and reader.get(paths[-2]).status == 404
    until(lambda: not list(desk.root.glob("*/.serve/jobs/*/*.csv")))
    order(desk.admin, "@zelda", "restore", "Restore")
    until(lambda: len(reader.finds()) == 2)
    assert {event["operator"] for event in events(user, "restore")} == {"ada"}


@pytest.mark.parametrize("path", ["/c/denmark/orders", "/orders"])
def test_an_erasure_leaves_nothing_in_the_servers_files(user, harvested, desk, path):
    admin = desk.admin
    desk.new_collection("later")
    for name in ("denmark", "later") if path == "/orders" else ("denmark",):
        admin.submit(
            admin.submit(
                f"/c/{name}/seeds/add",
                "Show how",
                text="Navn,Konto\nZelda Z,https://x.com/zelda\nBo,https://x.com/bo",
                metadata="Navn",
            ),
            "Add 2",
        )
    admin.job(admin.job("/c/denmark/export", "Preview"), "Export")
    admin.job("/c/denmark/harvest", "price of a harvest")
    admin.job("/orders", "Preview", what="@zelda", kind="locate")
    admin.settled("/")
    (user.folder / "seeds.txt").write_text("@bo\n")
    preview = admin.job(path, "Preview", what="@zelda", kind="erase", reason="case 1")
    assert "not the name" in admin.submit(preview, "Erase for good", name="no").text
    assert "Erased." in admin.job(preview, "Erase for good", name="set" if path == "/orders" else "denmark").text
    admin.settled("/")
    left = [
        file
        for file in desk.root.rglob("*")
        if file.is_file() and re.search(b"(?i)SECRET (words|photo)|(?<!@)zelda", unpacked_file(file))
    ]
    assert left == [] and admin.finds() == ["comment"]
    assert not any(
        "zelda" in admin.get(f"/c/denmark/{page}").text.lower()
        for page in ("seeds", "history", "quality", "jobs", "orders")
    )


def unpacked_file(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def test_a_reader_exports_only_where_that_is_allowed_and_only_what_is_shown(user, harvested, desk):
    reader, other = desk.person("rita", denmark=1), desk.person("sam", denmark=1)
    harvested[0].deleted = True
    user.run("audit", user.collection, "--all", *user.offline, expect=None)
    desk.admin.settled("/")
    assert "Export these" not in reader.get("/search").text and reader.get("/c/denmark/export-result").status == 403
    assert reader.get("/c/denmark/post", id=key_of(harvested[0])).status == 404
    user.run("set", user.collection, "about.readers_export=true")
    assert reader.post("/c/denmark/export-result", {"format": "wacz"}).status == 400
    done = reader.job(reader.get("/search").link("Export these"), "Export", include_deleted="on", include_context="on")
    rows = reader.get(link := done.link("Download denmark.csv")).text
    assert "comment" in rows and "SECRET" not in rows and other.get(link).status == 404
    assert events(user, "export")[-1]["operator"] == "rita"


def test_a_dip_in_the_chart_is_marked_where_the_crawler_was_down(user, world, folder, sandbox, desk):
    anna = world.person("x", "anna")
    for days in (20, 19, 18, 3, 2):
        world.post(anna, f"day{days} havn", days * DAY)
    user.crawl("@anna", "--since", time.strftime("%Y-%m-%d", time.gmtime(time.time() - 19 * DAY)))
    user.crawl("@anna\nx search havn", expect=3)  # X's search reaches back a week
    desk.admin.job(desk.admin.settled("/c/denmark/gaps", cause="expired"), "Acknowledge all")
    reader = desk.person("rita", denmark=1)
    desk.admin.settled("/")
    page = reader.get(
        "/search",
        since=time.strftime("%Y-%m-%d", time.gmtime(time.time() - 21 * DAY)),
        to=time.strftime("%Y-%m-%d", time.gmtime()),
    )
    rows = [[cell.text_content() for cell in row] for row in page.root.xpath("//details/table/tbody/tr")]
    assert [int(row[1]) for row in rows] == [0, 0, 1, 1, *[0] * 14, 1, 1, 0, 0]
    assert "start date" in rows[0][2] and all("Too old" in row[2] for row in rows[4:13]) and rows[17][2] == ""
    assert rows[-1][2] == "Not harvested yet" and "Too old for the API: posts are missing" in page.text


def test_a_search_goes_over_all_that_the_reader_may_read(user, world, folder, desk):
    for place, name in enumerate(("one", "two", "three", "closed")):
        author = world.person("x", name)
        for number in range(15):
            world.post(
                author, f"{name}{number} havn", 1000 + 300 * number + 60 * place, tags=[f"{name}{number % 9}", "all"]
            )
        user.collection = folder / name
        user.crawl(f"@{name}")
    reader = desk.person("rita", one=1, two=1, three=1)
    desk.admin.settled("/")
    assert reader.finds("havn") + reader.finds("havn", page=2) + reader.finds("havn", page=3) == [
        f"{name}{n}" for n in range(15) for name in ("one", "two", "three")
    ]
    page = reader.get("/search")
    assert "all 45" in page.text and "at least 2" in page.text and "closed" not in page.text
    assert (
        "15 posts" in reader.get(page.link("x @two")).text and reader.get("/search", collection="closed").status == 400
    )
    (folder / "three/records/events.jsonl").write_text("damaged\n")
    page = reader.get("/search")
    assert "30 posts" in page.text and "three was not searched" in page.text and str(folder) not in page.text
    assert "events.jsonl" in desk.admin.get("/").text
    shutil.rmtree(folder / "one")
    desk.new_collection("one")
    assert reader.get("/c/one/").status == 404


def test_a_harvest_outlives_the_server_and_takes_up_what_is_changed_there(user, world, sandbox, desk):
    world.page("https://slow.example/", "".join(f'<a href="/{n}">{n}</a>' for n in range(300)))
    world.post(world.person("x", "anna"), "new", 100)
    desk.new_collection("denmark", "politeness.max_delay=0.3", "web.hops=1")
    curator = desk.person("karen", denmark=2)

    def add(text):
        curator.submit(curator.submit("/c/denmark/seeds/add", "Show how", text=text), "Add 1")

    add("https://slow.example/")
    curator.submit(curator.job("/c/denmark/harvest", "price of a harvest"), "Start the harvest")
    until(lambda: hits(sandbox, "slow.example"))
    desk.stop()
    before = len(sandbox.hits)
    until(lambda: len(sandbox.hits) > before + 2)
    desk.start()
    assert "slow.example" in curator.get("/c/denmark/harvest").text
    add("@anna")
    until(lambda: hits(sandbox, "/tweets"), 5)
    curator.submit("/c/denmark/settings", "Save", scope__exclude="slow.example")
    until(lambda: "finished" in curator.get("/c/denmark/harvest").text.replace("unfinished", ""))
    assert len(hits(sandbox, "slow.example")) < 100 and user.texts() == ["new"]
    start = next(
        line for line in (user.collection / f"records/journal/{user.harvest.name}.jsonl").open() if '"start"' in line
    )
    assert json.loads(start)["operator"] == "karen"
    assert "karen Seeds added: 1x timeline anna" in curator.get("/c/denmark/history").text.replace(
        "karen", "karen "
    ).replace("  ", " ")


class _Smtp(socketserver.StreamRequestHandler):
    """RFC 5321, section 3.3."""

    def handle(self):
        self.wfile.write(b"220 test\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.mails.append(
                    message_from_bytes(b"".join(iter(self.rfile.readline, b".\r\n")), policy=policy.default)
                )
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def mail_server():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Smtp) as server:
        server.mails = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.mails, f'[mail]\nhost = "127.0.0.1"\nport = {server.server_address[1]}\nsecurity = "none"\n'
        server.shutdown()


def test_the_server_runs_schedules_ends_embargoes_and_mails_what_is_new_once(user, world, folder):
    anna = world.person("x", "anna")
    world.post(anna, "first", 100, images=[PHOTO])
    picture(world, PHOTO, "first")
    user.crawl("@anna", budget__total_usd=50)
    with mail_server() as (mails, config), serving(user, folder, f"disk_free_percent = 0\n{config}") as desk:
        admin = desk.administrator()
        desk.person("karen", "karen@example.org", denmark=2)
        desk.person("rita", "rita@example.org", denmark=1)
        user.run(
            "withdraw",
            user.collection,
            "@anna",
            "--until",
            time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time.time() + 10)),
        )
        assert replayed(admin, PHOTO).status == 404
        until(lambda: "first" in replayed(admin, PHOTO).text, 60)
        world.post(anna, "second", 0)
        user.run("add", user.collection, "@gone")
        user.run("set", user.collection, "schedule.every=8s")
        until(lambda: admin.finds() == ["second", "first"], 60)
        until(lambda: any("Gone or closed" in mail.get_content() for mail in mails), 60)
        harvests = len(list(user.collection.glob("harvests/*/harvest.json")))
        until(lambda: len(list(user.collection.glob("harvests/*/harvest.json"))) > harvests, 60)
        user.run("set", user.collection, "schedule.every=none")
        admin.settled("/")
        time.sleep(6)
        assert [mail["To"] for mail in mails if "Gone or closed" in mail.get_content()] == ["karen@example.org"]
        assert not any("gone" in mail.get_content() or "disk" in mail.get_content() for mail in mails)
        desk.stop()
        (folder / "serve.toml").write_text(f"disk_free_percent = 100\n{config}")
        desk.start()
        until(lambda: "disk is filling" in mails[-1].get_content())
        assert "Gone or closed" not in mails[-1].get_content()


def test_a_real_client_harvests_the_listed_collections_and_their_deletion(user, folder, desk):
    desk.new_collection(
        "valg", "about.listed=true", "about.title=Valg & <vælgere>\x07", "about.subjects=a,b", "scope.lang=da"
    )
    desk.new_collection("gone", "about.listed=true")
    desk.new_collection("private", "about.title=PRIVATE")
    client = Sickle(f"{desk.url}/oai")
    assert client.Identify().deletedRecord == "persistent"
    assert [each.metadataPrefix for each in client.ListMetadataFormats()] == ["oai_dc"]
    records = {record.metadata["title"][0]: record for record in client.ListRecords(metadataPrefix="oai_dc")}
    assert records.keys() == {"Valg & <vælgere>", "gone"}
    record = records["Valg & <vælgere>"]
    assert (record.metadata["subject"], record.metadata["language"]) == (["a", "b"], ["da"])
    time.sleep(1.1)
    since = {"from": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())}
    with pytest.raises(oaiexceptions.NoRecordsMatch):
        client.ListIdentifiers(metadataPrefix="oai_dc", **since)
    shutil.rmtree(folder / "gone")
    user.run("set", folder / "valg", "about.listed=false")
    desk.stop()
    desk.start()
    assert [
        each.deleted for each in Sickle(f"{desk.url}/oai", "POST").ListIdentifiers(metadataPrefix="oai_dc", **since)
    ] == [True, True]
    assert client.GetRecord(identifier=record.header.identifier, metadataPrefix="oai_dc").deleted
    for query, code in {
        "": "badVerb",
        "verb=Identify&set=1": "badArgument",
        "verb=ListRecords": "badArgument",
        "verb=ListRecords&metadataPrefix=oai_dc&from=2026-01-01&until=2027-01-01T00:00:00Z": "badArgument",
        "verb=ListRecords&metadataPrefix=oai_dc&from=2026-13-01": "badArgument",
        "verb=ListRecords&metadataPrefix=marc": "cannotDisseminateFormat",
        "verb=ListRecords&resumptionToken=1": "badResumptionToken",
        "verb=GetRecord&metadataPrefix=oai_dc&identifier=%00%22": "idDoesNotExist",
        "verb=ListRecords&metadataPrefix=a b": "badArgument",
        "verb=ListSets": "noSetHierarchy",
    }.items():
        assert f'code="{code}"' in Person(desk).get(f"/oai?{query}").text


def test_metrics_need_their_token(user, harvested, folder):
    user.env["SOCIALCRAWL_METRICS_TOKEN"] = "the token"
    with serving(user, folder) as desk:
        desk.administrator().settled("/")
        replies = [
            Person(desk).session.get(f"{desk.url}/metrics", headers={"Authorization": f"Bearer {token}"})
            for token in ("", "the token")
        ]
    assert replies[0].status_code == 401
    samples = {s.name: s for family in text_string_to_metric_families(replies[1].text) for s in family.samples}
    assert samples["socialcrawl_posts"].value == 2 and samples["socialcrawl_seeds"].labels == {
        "collection": "denmark",
        "state": "harvested",
    }


def test_a_translation_is_used_where_the_browser_asks_for_it(user, folder):
    """The file is laid out as the GNU gettext manual has it, under "The Format of GNU MO Files"."""
    texts = [b"", b"Skip to the content", b"Content-Type: text/plain; charset=UTF-8\n", "Gå til indholdet".encode()]
    starts = accumulate((len(text) + 1 for text in texts), initial=28 + 8 * len(texts))
    table = b"".join(struct.pack("<2I", len(text), start) for text, start in zip(texts, starts, strict=False))
    (messages := folder / ".serve/locale/da/LC_MESSAGES").mkdir(parents=True)
    (messages / "django.mo").write_bytes(
        struct.pack("<7I", 0x950412DE, 0, 2, 28, 44, 0, 0) + table + b"\0".join([*texts, b""])
    )
    with serving(user, folder) as desk:
        pages = [
            Person(desk).session.get(f"{desk.url}/login", headers={"Accept-Language": each}).text
            for each in ("da", "de")
        ]
    assert 'lang="da"' in pages[0] and "Gå til indholdet" in pages[0] and 'lang="en"' in pages[1]


def test_replay_has_no_trace_of_a_call_or_a_view(user, world, desk):
    post = world.post(world.person("bluesky", "anna.bsky.social"), "words", 100)
    user.crawl("https://bsky.app/profile/anna.bsky.social")
    urls = [record.url for record in user.records() if "/xrpc/" in record.url or "//bsky.app/profile" in record.url]
    assert post and len(urls) > 3
    for url in {*urls, *(url.partition("?")[0] for url in urls)}:
        assert desk.admin.get(f"{desk.replay_url}/denmark/cdx", url=url, output="json").text.count("filename") == 0
        assert desk.admin.get(f"{desk.replay_url}/denmark/id_/{url}").status == 404


def test_a_collections_jobs_go_with_it_when_it_is_moved(user, harvested, desk, tmp_path):
    desk.admin.job(desk.admin.job("/c/denmark/export", "Preview"), "Export")
    preview = desk.admin.job("/c/denmark/orders", "Preview", what="@bo", kind="withdraw").url
    (upload := next(user.collection.glob(".serve/jobs/*/input")) / "donor.warc.gz").write_bytes(b"junk")
    assert upload.exists() and user.run("verify", desk.root) and user.run("verify", user.collection)
    moved = user.collection.rename(tmp_path / "elsewhere")
    (desk.root / "linked").symlink_to(moved)
    assert desk.admin.get(preview.replace("/denmark/", "/linked/")).status == 404
    assert "Export" in desk.admin.get("/c/linked/jobs").text
    user.run("erase", moved, "@zelda", "--reason", "case 1", "--yes")
    assert not list(tmp_path.rglob("*.csv"))


def test_a_large_body_is_refused_before_it_is_taken_in(user, folder, desk):
    with socket.create_connection(("127.0.0.1", desk.port), 5) as connection:
        connection.sendall(b"POST /login?allowance=9 HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 9000000\r\n\r\n")
        assert b" 413 " in connection.recv(100)
    desk.new_collection("denmark")
    for name, content in (
        ("a.gz", gzip.compress(b"x y\n" * 10**7)),
        ("a.txt", b"x y\n" * 10**6 + b"\n"),
        ("b.txt", b"x y\n" * 10**5),
    ):
        assert desk.admin.submit("/c/denmark/seeds/add", "Show how", files={"file": (name, content)}).status == 400


def test_a_seed_is_erased_before_the_first_harvest(user, folder, desk):
    desk.new_collection("denmark")
    user.run("add", user.collection, "@zelda", "@bo")
    assert "Erased" in order(desk.admin, "@zelda", "erase", "Erase for good", name="denmark").text
    assert b"zelda" not in user.everything_stored() and "@bo" in desk.admin.get("/c/denmark/seeds").text


def test_a_column_that_is_kept_of_pasted_seeds_stays_out_of_other_files(user, world, folder, desk):
    for name in ("anna", "bo"):
        world.post(world.person("x", name), name, 100)
    user.crawl("Konto,Mail\nhttps://x.com/anna,PRIVATE")
    read = desk.admin.submit(
        "/c/denmark/seeds/add", "Show how", text="Konto\tMail\nhttps://x.com/bo\tpublic", metadata="Mail"
    )
    desk.admin.submit(read, "Add 1")
    user.crawl(None)
    assert {post["text"]: post["Mail"] for post in user.posts()} == {"anna": "", "bo": "public"}


def test_a_second_import_waits_for_the_first_with_its_files(user, folder, desk):
    desk.new_collection("denmark")
    previews = [
        desk.admin.job("/c/denmark/import", "Upload", files={"uploads": ("a.jsonl", lines(status(n, f"post{n}")))})
        for n in (1, 2)
    ]
    first, second = (desk.admin.submit(each, "Import") for each in previews)
    assert "is busy" in second.text
    desk.admin.settled(first.url)
    desk.admin.job(previews[1], "Import")
    assert user.texts() == ["post1", "post2"] and not list(user.collection.rglob("a.jsonl"))


def day(days_ago):
    return time.strftime("%Y-%m-%d", time.gmtime(time.time() - days_ago * DAY))


def marks_by_age(person, **query):
    rows = person.get("/search", **query).root.xpath("//details/table/tbody/tr")
    return [row[2].text_content() for row in reversed(rows)]


@pytest.mark.parametrize("then", ["a stream", "a later start", "another seed", "no credentials"])
def test_time_that_nobody_harvested_stays_marked_after_a_later_harvest(user, world, folder, desk, then):
    anna = world.person("x", "anna")
    for days in (20, 19, 15, 12, 10, 3, 1):
        world.post(anna, f"day{days}", days * DAY)
    user.crawl("@anna", "--until", day(14))
    if then == "a stream":
        user.run(*user.arguments(None, "--for", "2s", command="stream"), expect=None)
    elif then == "a later start":
        user.crawl("@anna", "--since", day(4), expect=None)
    elif then == "another seed":
        world.page("https://avis.example/", "news")
        user.crawl("https://avis.example/", expect=None)
    else:
        user.env = dict.fromkeys(user.env)
        user.crawl("@anna", expect=3)
    desk.admin.settled("/")
    for query in ({}, {"since": day(20), "to": day(0)}):
        marks = marks_by_age(desk.admin, **query)
        marks = marks if query or then != "a later start" else ["", *marks]  # that chart ends with yesterday's post
        assert all(marks[6:14]) and not any(marks[16:20]), marks
        assert bool(marks[2]) == (then != "a later start")


@pytest.mark.parametrize("seed", ["@anna", "@anna.bsky.social", "bluesky search havn"])
@pytest.mark.parametrize("is_added_later", [False, True])
def test_a_quiet_seeds_unharvested_time_is_marked(user, world, folder, desk, seed, is_added_later):
    anna = world.person("x", "anna") if seed == "@anna" else world.person("bluesky", "anna.bsky.social")
    bo = world.person("bluesky", "bo.bsky.social")
    for days in (12, 11, 7, 6):
        world.post(anna, f"havn {days}", days * DAY)
    world.post(bo, "other", 13 * DAY)
    user.crawl(*(["@bo.bsky.social"] if is_added_later else [seed, "--until", day(9)]), expect=None)
    user.crawl(f"{seed}\n@bo.bsky.social" if is_added_later else seed, "--since", day(4), expect=None)
    desk.admin.settled("/")
    marks = marks_by_age(desk.admin, since=day(13), to=day(0))
    is_held = any("havn 7" in text for text in user.texts())
    assert all(marks[5:9]) != is_held and not any(marks[1:4]) and (is_added_later or not any(marks[10:])), marks


def test_a_seed_that_was_removed_before_a_stream_is_marked_from_then(user, world, folder, desk):
    for name in ("anna", "bo"):
        author = world.person("bluesky", f"{name}.bsky.social")
        for days in (12, 11):
            world.post(author, "words", days * DAY)
    user.crawl("@anna.bsky.social\n@bo.bsky.social", "--until", day(9))
    user.run(*user.arguments("@anna.bsky.social", "--for", "2s", command="stream"), expect=None)
    user.crawl("@anna.bsky.social", "--until", day(-1), expect=None)
    desk.admin.settled("/")
    marks = marks_by_age(desk.admin, since=day(12), to=day(0))
    assert all("removed" in mark.lower() for mark in marks[:9]) and not any(marks[10:]), marks


def test_the_time_that_a_search_cannot_reach_is_marked(user, world, folder, desk):
    anna = world.person("x", "anna")
    for days in range(1, 13):
        world.post(anna, f"havn {days}", days * DAY)
    user.crawl("x search havn", expect=None)
    desk.admin.settled("/")
    marks = marks_by_age(desk.admin, since=day(12), to=day(0))
    assert all(marks[8:]) and not any(marks[1:7]), marks


def test_all_gaps_are_only_those_that_the_page_showed(user, harvested, desk):
    user.crawl("@zelda\n@bo\n@gone", expect=3)
    desk.admin.settled("/")
    page = desk.admin.settled("/c/denmark/gaps", cause="unavailable")
    user.crawl("@zelda\n@bo\n@gone\n@lost", expect=3)
    assert "Look again" in desk.admin.submit(page, "Acknowledge all").text and not events(user, "acknowledge")
    desk.admin.settled("/")
    assert (
        "Acknowledged 2"
        in desk.admin.job(desk.admin.settled("/c/denmark/gaps", cause="unavailable"), "Acknowledge all").text
    )


def test_a_whole_harvest_leaves_no_mark_and_a_seed_that_was_never_asked_for_marks_all(user, world, folder, desk):
    for platform, name in (("x", "anna"), ("bluesky", "bo.bsky.social"), ("mastodon", "cy@social.example")):
        author = world.person(platform, name)
        for days in (20, 9, 5):
            world.post(author, "words", days * DAY)
    seeds = "@anna\nhttps://bsky.app/profile/bo.bsky.social\n@cy@social.example"
    user.crawl(seeds)
    desk.admin.settled("/")
    assert len(marks := marks_by_age(desk.admin)) == 21 and not any(marks[1:]), marks
    user.env = dict.fromkeys(user.env)
    user.crawl(f"{seeds}\n@dora", expect=3)
    desk.admin.settled("/")
    assert all(marks_by_age(desk.admin)) and "1 seed on x has never been harvested" in desk.admin.get("/search").text


def test_a_preview_that_is_no_longer_true_is_made_again(user, harvested, world, desk):
    admin = desk.admin
    price = admin.job("/c/denmark/harvest", "price of a harvest")
    user.run("set", user.collection, "budget.usd=5000")
    assert "changed since this preview" in admin.get(price.url).text
    again = admin.job(price, "Start the harvest")
    assert "$5000" in again.text.replace(",", "") and len(list(user.collection.glob("harvests/*"))) == 1
    user.run("add", user.collection, "@cy")
    assert "Preview again" in admin.get(again.url).text
    assert admin.submit(price, "Start the harvest").url.endswith("/jobs")
    erasure = admin.job("/c/denmark/orders", "Preview", what="@zelda", kind="erase", reason="case 1")
    world.post(harvested[0].author, "later", 0)
    user.run("crawl", "-o", user.collection, *user.offline, expect=None)
    again = admin.job(erasure, "Erase for good", name="denmark")
    assert "Nothing has been changed yet" in again.text and "later" in admin.finds()
    assert "Erased." in admin.job(again, "Erase for good", name="denmark").text
    withdrawal = admin.job("/c/denmark/orders", "Preview", what="@bo", kind="withdraw")
    user.run("set", user.collection, "budget.usd=7")
    assert "Withdrew" in admin.job(withdrawal, "Withdraw").text


def test_a_merge_outdates_the_preview_of_another_and_of_an_erasure(user, harvested, folder, target):
    with serving(user, folder, f"[targets.library]\ntarget = {json.dumps(str(target))}\n") as desk:
        admin = desk.administrator()
        merge = admin.job("/c/denmark/merge", "Preview the merge")
        erasure = admin.job("/c/denmark/orders", "Preview", what="@zelda", kind="erase", reason="case 1")
        assert str(target) not in erasure.text and "Preview again" not in admin.get(merge.url).text
        user.run("merge", user.collection, target)
        assert "Preview again" in admin.get(merge.url).text
        assert str(target) in admin.job(erasure, "Erase for good", name="denmark").text
        assert "SECRET" in admin.finds()


def test_a_readers_export_lacks_the_seeds_columns_and_ends_with_an_audit(user, world, folder, desk):
    world.post(world.person("x", "anna"), "words", 100)
    (sheet := user.folder / "list.csv").write_text("Twitter,Remark\n@anna,INTERNAL\n")
    user.run("crawl", sheet, "--metadata", "Remark", "-o", user.collection, "--contact", CONTACT, *user.offline)
    user.run("set", user.collection, "about.readers_export=true")
    reader = desk.person("rita", denmark=1)
    for format in ("csv", "jsonl"):
        link = reader.job("/c/denmark/export-result", "Export", format=format).link("Download denmark")
        text = reader.get(link).text + reader.get(f"{link}.statement.json").text
        assert "words" in text and "INTERNAL" not in text and "Remark" not in text
    assert "INTERNAL" in user.run("export", user.collection).out
    user.run("audit", user.collection, *user.offline, expect=None)
    assert reader.get(link).status == 404


def test_settings_that_would_not_do_what_they_seem_to_are_refused(user, folder, desk):
    desk.new_collection("denmark")
    before = (user.collection / "socialcrawl.toml").read_text()
    for name, value, words in (
        ("limits__posts", "5.000", "between thousands"),
        ("budget__usd", "1.000", "between thousands"),
        ("limits__since", "31-01-2026", "year first"),
        ("schedule__every", "0d", "5m or more"),
        ("scope__exclude", "@anna", "withdraw the account"),
        ("scope__exclude", "https://x.com/gitte", "withdraw the account"),
    ):
        assert words in desk.admin.submit("/c/denmark/settings", "Save", **{name: value}).text
    assert "write 7000 or 7" in user.run("set", user.collection, "limits.posts=7.000", expect=2).err
    assert "without a break" in user.run("set", user.collection, "schedule.every=0d", expect=2).err
    assert (user.collection / "socialcrawl.toml").read_text() == before
    user.run("set", user.collection, "budget.usd=0.125", "scope.exclude=x.com,avis.example/private/")


def test_pasted_rows_are_read_and_the_history_has_a_seeds_values(user, folder, desk):
    desk.new_collection("denmark")
    admin = desk.admin

    def paste(text, button, **more):
        return admin.submit(admin.submit("/c/denmark/seeds/add", "Show how", text=text, **more), button)

    assert "2 added" in paste("Anna\thttps://x.com/anna\nBo\thttps://x.com/bo", "Add 2").text
    paste("Twitter,Party\n@anna,Reds", "Add 1", metadata="Party")
    page = paste("Twitter,party\n@anna,Greens", "Add 1", metadata="party")
    assert "Greens" in page.text and "Reds" not in page.text
    user.run("remove", user.collection, "@anna", "@bo")
    history = admin.get("/c/denmark/history").text
    assert "Party: Reds → https://x.com/anna, Party: Greens" in history
    assert "x timeline anna (https://x.com/anna, Party: Greens)" in history
    assert "no seeds yet" in admin.get("/").text
