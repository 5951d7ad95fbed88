"""A curator's and a reader's work in a real browser. Every screen is checked with axe-core, wide and light, and narrow and dark."""

import json
import os
import re

import pytest
from desk import PASSWORD, QUICK, serving
from donations import lines, status
from harness import CONTACT, ROOT, browser, hits, screenshot, until
from PIL import Image

from socialcrawl.sandbox.world import Resource

pytestmark = pytest.mark.slow
AXE = ROOT / ".tools/axe/axe.min.js"
STANDARDS = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
DAY = 24 * 3600
PHOTO = "https://pbs.twimg.com/media/havn.png"


class Screen:
    def __init__(self, page, desk):
        if not AXE.exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test-slow` installs axe-core")
        self.page, self.desk, self.problems = page, desk, []
        page.set_default_timeout(20_000)
        page.on(
            "console", lambda message: "Content Security Policy" in message.text and self.problems.append(message.text)
        )
        page.on("pageerror", lambda error: page.url.startswith(desk.url) and self.problems.append(str(error)))

    def check(self, name):
        page = self.page
        page.wait_for_load_state()
        page.evaluate(AXE.read_text())
        for width, scheme in ((320, "dark"), (1200, "light")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            found = page.evaluate("tags => axe.run({runOnly: tags}).then(result => result.violations)", STANDARDS)
            self.problems += [f"{name}, {scheme}: {each['id']}: {each['nodes'][0]['html'][:200]}" for each in found]
            if page.evaluate("document.documentElement.scrollWidth") > width:
                self.problems.append(f"{name}: wider than {width}")
            screenshot(page, f"desk-{name}-{scheme}")

    def press(self, name, role="button"):
        """By the keyboard."""
        with self.page.expect_navigation():
            self.page.get_by_role(role, name=name).first.press("Enter")

    def go(self, name):
        self.press(name, "link")

    def tab(self, name):
        with self.page.expect_navigation():
            self.page.locator(".tabs").get_by_role("link", name=name, exact=True).press("Enter")

    def fill(self, **values):
        for label, value in values.items():
            self.page.get_by_label(label.replace("_", " "), exact=True).fill(value)

    def shows(self, text):
        """It may come by itself, as a job goes on."""
        self.page.locator("main").get_by_text(text).first.wait_for()

    def log_in(self, name):
        self.page.goto(self.desk.url)
        self.check("login")
        self.page.keyboard.type(name)
        self.page.keyboard.press("Tab")
        self.page.keyboard.type(PASSWORD)
        self.press("Log in")


def test_a_curator_goes_from_the_first_link_to_an_erasure(user, world, sandbox, target):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    for number in range(6):
        world.post((anna, bo)[number % 2], f"post{number} om havnen", 1000 + number * DAY, tags=["havnen"])
    world.page("https://kommune.example/", "".join(f'<a href="/{n}">{n}</a>' for n in range(60)))
    for number in range(60):
        world.page(f"https://kommune.example/{number}", "side")
    sheet, posts = user.folder / "seeds.csv", user.folder / "old.jsonl"
    sheet.write_text(
        "Navn;Konto\nAnna;https://x.com/anna\nBo;https://x.com/bo\nVæk;https://x.com/gone\nFejl;https://x.com/home\n"
    )
    posts.write_bytes(lines(status(1, "imported words")))
    config = f"[targets.library]\ntarget = {json.dumps(str(target))}\n"
    with serving(user, user.folder / "set", config) as desk, browser() as (page, asked):
        screen = Screen(page, desk)
        page.goto(desk.first_link)
        screen.check("welcome")
        screen.fill(Username="ada", Password=PASSWORD, Password_confirmation=PASSWORD)
        screen.press("Save and log in")
        screen.check("overview-empty")
        screen.go("New collection")
        screen.fill(Short_name="valg", Title="Valget 2026", Description="Kandidaterne.", Contact_page="nowhere")
        screen.press("Make the collection")
        screen.check("new-error")
        assert page.get_by_label("Description").input_value() == "Kandidaterne."
        screen.fill(Contact_page=CONTACT)
        screen.press("Make the collection")
        screen.check("add-seeds")
        page.get_by_label("Or a file").set_input_files(sheet)
        screen.fill(Columns_to_keep="Navn")
        screen.press("Show how they are read")
        screen.shows("seeds.csv:5")
        screen.check("add-seeds-preview")
        screen.press("Add 3 seeds")
        screen.go("Add seeds")
        screen.fill(Seeds="https://kommune.example")
        screen.press("Show how they are read")
        screen.press("Add 1 seed")
        screen.check("seeds")
        screen.go("Edit https://x.com/bo")
        screen.fill(Navn="Bo Berg")
        screen.check("edit-seed")
        screen.press("Save")
        screen.tab("Settings")
        screen.fill(Links_to_follow_on_a_site="1", Curator="Karen")
        screen.check("settings")
        screen.press("Save")
        user.run("set", desk.root / "valg", *QUICK, "politeness.max_delay=2")

        screen.tab("Harvest")
        screen.check("harvest-new")
        screen.press("See the price of a harvest")
        screen.shows("can cost at most $25.00")
        screen.check("price")
        assert not sandbox.hits
        screen.press("Start the harvest")
        screen.shows("Time left")
        until(lambda: hits(sandbox, "kommune.example/1"))
        screen.shows("kommune.example")
        screen.check("harvest-running")
        screen.press("Pause")
        screen.shows("Resume")
        screen.press("Resume")
        screen.press("Stop")
        screen.shows("finished with gaps")
        screen.check("harvest-done")
        user.run("set", desk.root / "valg", *QUICK)
        screen.go("Collections")
        screen.shows("Gone or closed: 1 gap")
        screen.check("overview")
        page.locator("[data-live]").wait_for(state="detached", timeout=60_000)  # until then the gaps may change

        screen.go("Still waiting when the harvest was ended")
        screen.press("Patch all of this cause")
        screen.shows("Download these messages")
        screen.shows("Done")
        screen.tab("Gaps")
        screen.shows("1 open")
        screen.check("gaps")
        page.get_by_label("x timeline gone").check()
        screen.fill(Reason="closed in May")
        screen.press("Acknowledge the ticked")
        screen.shows("Acknowledged 1 gaps")
        screen.tab("Quality")
        until(lambda: not page.locator("[data-live]").count())
        screen.check("quality")
        page.get_by_label("x search #havnen").check()
        screen.press("Add the ticked seeds")
        screen.shows("1 added")
        assert "x search #havnen" not in page.locator("main").inner_text()
        screen.tab("Seeds")
        screen.shows("x search #havnen")

        screen.tab("Import")
        page.get_by_label("Files").set_input_files(posts)
        screen.check("import")
        screen.press("Upload and preview")
        screen.shows("Nothing has been changed yet")
        screen.press("Import")
        screen.shows("Done")
        screen.tab("Export")
        screen.check("export")
        screen.press("Preview the export")
        screen.shows("Selected 7 posts")
        screen.press("Export")
        screen.shows("Download valg.csv")
        screen.check("job-export")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download valg.csv").click()
        assert "Bo Berg" in download.value.path().read_text()
        screen.tab("Merge")
        screen.press("Preview the merge")
        screen.shows("Would merge")
        screen.press("Merge")
        screen.shows("Merged")
        assert list(target.glob("archive/*.warc.gz"))
        screen.tab("Merge")
        screen.check("merge")

        screen.tab("Takedown")
        screen.fill(What="@bo", Reason="case 7")
        page.get_by_label("Embargo:").check()
        screen.press("Preview")
        screen.check("orders-error")
        screen.fill(End_of_the_embargo="2099-01-01")
        screen.press("Preview")
        screen.shows("This would be withdrawn")
        screen.press("Put it under embargo")
        screen.shows("until 2099")
        screen.tab("Takedown")
        screen.fill(What=f"x timeline id:{anna.id}", Reason="case 8")
        page.get_by_label("Erase:").check()
        screen.check("orders")
        screen.press("Preview")
        screen.shows("Erase for good")
        screen.check("job-erase")
        page.get_by_label("Type valg").fill("valg")
        screen.press("Erase for good")
        screen.shows("Erased.")
        screen.shows("Done")
        for name in ("Jobs", "History", "People"):
            screen.tab(name)
            screen.check(name.lower())
        screen.go("Users")
        screen.fill(User_name="rita")
        screen.press("Make the user")
        screen.check("users")
        screen.go("Give rita a role")
        screen.check("user")
        for path, name in (("/account", "own-account"), ("/orders", "set-orders"), ("/nowhere", "not-found")):
            page.goto(desk.url + path)
            screen.check(name)
        assert screen.problems == []
        assert [url for url in asked if not url.startswith((desk.url, "data:"))] == []


def test_a_curator_steers_a_stream_and_watches_a_rate_limit(user, world, sandbox):
    anna, bo = world.person("bluesky", "anna.bsky.social"), world.person("x", "bo")
    world.page("https://avis.example/", "news")
    user.collection = user.folder / "set/valg"
    with serving(user, user.collection.parent) as desk, browser() as (page, _):
        desk.administrator()
        desk.new_collection("valg")
        user.run("add", user.collection, "https://bsky.app/profile/anna.bsky.social")
        screen = Screen(page, desk)
        screen.log_in("ada")
        page.goto(f"{desk.url}/c/valg/harvest")
        page.get_by_text("Follow live streams instead").press("Enter")
        screen.press("See the price of a stream")
        screen.shows("Start the stream")
        user.run("set", user.collection, "budget.usd=30")
        page.reload()
        screen.shows("changed since this preview")
        screen.check("preview-again")
        screen.press("Preview again")
        screen.shows("Start the stream")
        assert not sandbox.wire.listeners
        screen.press("Start the stream")
        until(lambda: sandbox.wire.listeners)
        screen.shows("Posts so far")
        screen.press("Pause")
        screen.shows("The stream listens on")
        screen.check("stream-paused")
        until(lambda: "Paused" in desk.admin.get(page.locator("#output").get_attribute("href")).text)
        sandbox.wire.publish("create", world.post(anna, "live", 0, links=["https://avis.example/"]))
        until(lambda: user.texts() == ["live"])
        assert not hits(sandbox, "avis.example")
        screen.press("Resume")
        until(lambda: hits(sandbox, "avis.example"), 10)
        screen.press("Stop")
        until(lambda: not sandbox.wire.listeners)
        page.get_by_role("row").filter(has_text="stream").get_by_text(re.compile("^finished")).wait_for(timeout=60_000)

        sandbox.x.calls, sandbox.x.seconds, sandbox.x.page_size = 1, 600, 1
        for number in range(3):
            world.post(bo, f"post{number}", 1000 + number)
        user.run("add", user.collection, "@bo")
        screen.press("See the price of a harvest")
        screen.shows("Start the harvest")
        screen.press("Start the harvest")
        page.get_by_role("row").filter(has_text="x timeline").get_by_text(re.compile(r"in (9|10) min")).wait_for()
        figures = page.locator(".figures").inner_text()
        assert re.search(r"\$0\.0\d+ of \$30\.00", figures) and re.search("about (9|10) min", figures), figures
        screen.check("harvest-waiting")
        screen.press("Stop")
        screen.shows("finished with gaps")
        assert screen.problems == []


ATTACK = """<h1>Havnen udvides</h1><p id=result>waiting</p><script type=module>
const desk = "DESK", found = [document.cookie];
for (const attempt of [
  () => fetch(desk + "/", {credentials: "include"}).then(reply => reply.text()),
  () => fetch("/c/denmark/settings").then(reply => reply.text()),
]) found.push(await attempt().catch(String));
result.textContent = found.join().includes("csrfmiddlewaretoken") ? "read the desk" : "saw nothing";
</script>"""


def test_a_reader_searches_reads_cites_replays_and_exports(user, world, tmp_path):
    anna, bo = world.person("x", "anna"), world.person("x", "bo", description="Fisker")
    Image.new("RGB", (300, 160), "steelblue").save(photo := tmp_path / "photo.png")
    world.resources[PHOTO] = world.resources[f"{PHOTO}?name=orig"] = Resource(photo.read_bytes(), "image/png")
    for number in range(25):
        world.post(anna, f"post{number} om havnen og færgen", (3 + number * number) * DAY, tags=["havnen"])
    first = world.post(anna, "Havnen skal lukke", 5000, links=["https://avis.example/havn"], images=[PHOTO])
    reply = world.post(bo, "Nej <script>alert(1)</script>", 4000, reply_to=first)
    world.post(anna, "Jo", 3000, reply_to=reply)
    user.collection = user.folder / "set/denmark"
    user.collection.parent.mkdir()
    with serving(user, user.collection.parent) as desk, browser() as (page, _):
        world.page("https://avis.example/havn", ATTACK.replace("DESK", desk.url))
        user.crawl(
            "@anna\n@bo\n@gone",
            expect=3,
            about__readers_export="true",
            about__title="Havnen",
            about__description="Om havnen.",
        )
        world.edit(first, "Havnen skal udvides")
        bo.description = "Færgemand"
        user.run("audit", user.collection, "--all", *user.offline, expect=None)
        user.crawl(None, expect=3, history__profile_days=0)
        desk.administrator().settled("/")
        desk.person("rita", denmark=1)
        screen = Screen(page, desk)
        screen.log_in("rita")
        screen.check("overview-reader")
        screen.go("Havnen")
        screen.shows("Known to be missing")
        screen.check("collection")
        screen.fill(Search_this_collection="havnen (")
        screen.press("Search")
        screen.check("search-error")
        screen.fill(Words="havnen")
        screen.press("Search")
        screen.shows("26 posts")
        screen.check("search")
        screen.go("Older")
        screen.shows("21 to 26")
        screen.go("havnen")
        screen.fill(Words="udvides")
        page.get_by_text("Filters").click()
        screen.fill(Hashtag="")
        screen.check("search-filters")
        screen.press("Search")
        screen.go("Conversation, history and citation")
        screen.shows("Nej <script>alert(1)</script>")
        assert page.locator("ins").first.inner_text().strip() == "udvides"
        until(lambda: page.evaluate("document.querySelector('article img').naturalWidth") == 300)
        screen.check("post")
        screen.go("Version 1")
        screen.shows("Version 1, as cited")
        screen.check("post-cited")
        cited = page.locator("#citation").inner_text().split()[-1]
        assert cited == page.url

        screen.go("avis.example/havn")
        assert page.url.startswith(desk.replay_url)
        page.frame_locator("#replay_iframe").get_by_text("saw nothing").wait_for()
        screenshot(page, "desk-replay")
        # A script there can also do away with replay's service worker, and then has the browser's own fetch.
        page.evaluate("navigator.serviceWorker.getRegistration().then(worker => worker.unregister())")
        page.goto(f"{desk.replay_url}/static/wb_frame.js")
        attempt = "url => fetch(url, {credentials: 'include'}).then(reply => reply.text(), () => 'refused')"
        assert page.evaluate(attempt, f"{desk.url}/search") == "refused" and page.evaluate("document.cookie") == ""
        with page.expect_navigation():
            page.evaluate(
                "url => { document.body.innerHTML = `<form method=post action=${url}></form>`; document.forms[0].submit() }",
                f"{desk.url}/logout",
            )
        page.goto(cited)
        screen.go("@bo")
        screen.shows("1 reply")
        screen.shows("Found changed")
        assert [page.locator(change).inner_text().strip() for change in ("del", "ins")] == ["Fisker", "Færgemand"]
        screen.check("account")
        screen.tab("Who talks")
        ties = sorted(" ".join(row.split()) for row in page.locator("tbody tr").all_inner_texts())
        assert ties == ["@anna x @bo 1", "@bo x @anna 1"]
        screen.check("talks")
        page.goto(f"{desk.url}/search?q=færgen")
        screen.go("Export these posts")
        screen.press("Export")
        screen.shows("Exported 25 posts")
        screen.shows("Download denmark.csv")
        assert screen.problems == []


def test_what_was_typed_outlives_the_login(desk):
    desk.new_collection("denmark")
    with browser() as (page, _asked):
        screen = Screen(page, desk)
        screen.log_in("ada")
        page.goto(f"{desk.url}/c/denmark/settings")
        screen.fill(Description="Kandidaterne,\nalle sammen.")
        page.context.clear_cookies()
        screen.press("Save")
        screen.shows("alle sammen.")
        screen.check("logged-out")
    assert not screen.problems


def test_a_failed_order_two_changes_to_one_field_and_what_an_export_lacks(user, world, desk):
    world.post(world.person("x", "anna"), "words", 20 * DAY)
    user.crawl("@anna")
    admin = desk.admin
    preview = admin.job("/orders", "Preview", what="@anna", kind="withdraw")
    next(desk.root.glob(".serve/jobs/*/input/subjects.txt")).write_text("no subject at all")
    admin.job(preview, "Withdraw")
    admin.settled("/")
    with browser() as (page, _asked):
        screen = Screen(page, desk)
        screen.log_in("ada")
        screen.check("overview-with-a-failed-order")
        screen.go("A withdrawal did not finish")
        screen.check("failed-order")
        screen.press("Dismiss")
        screen.shows("Nothing needs attention")
        page.goto(f"{desk.url}/c/denmark/settings")
        admin.submit("/c/denmark/settings", "Save", about__description="Ens\r\nord")
        screen.fill(Description="Mine ord")
        screen.press("Save")
        screen.check("settings-changed-by-another")
        screen.press("Save")
        screen.shows("Changed about.description")
        page.goto(admin.job("/c/denmark/export-result", "Export", format="csv").url)
        screen.shows("Known to be missing")
        screen.check("export-with-what-is-missing")
    assert screen.problems == []
