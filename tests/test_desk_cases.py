"""The web application where forms are old, jobs fail, and posts are deleted or have yet to be harvested."""

import os
import time

import pytest
from desk import serving
from donations import lines, status
from harness import until
from library import PHOTO, files_with, picture
from socialcrawl_extractors.x.sandbox import post_url
from test_desk import DAY, day, mail_server, marks_by_age, order

pytestmark = pytest.mark.slow


def upload(person, name, data):
    return person.job(person.job("/c/denmark/import", "Upload and preview", files={"uploads": (name, data)}), "Import")


def add(person, text, count=1, **options):
    person.submit(person.submit("/c/denmark/seeds/add", "Show how", text=text, **options), f"Add {count}")


def test_an_old_form_gives_back_no_access(desk):
    desk.new_collection("denmark")
    rita, tom, admin = desk.person("rita", denmark=2), desk.person("tom"), desk.admin
    people, user_page = admin.get("/c/denmark/people"), admin.get(rita.page)
    admin.submit(rita.page, "Save", role_dash_denmark=0)
    desk.person("new")
    admin.submit(people, "Save", **{f"user_dash_{tom.page.rpartition('/')[2]}": 1})
    assert (rita.get("/c/denmark/").status, tom.get("/c/denmark/").status) == (404, 200)
    admin.submit(rita.page, "Save", is_active="")
    admin.submit(user_page, "Save", role_dash_denmark=1)
    assert "/login" in rita.get("/c/denmark/").url


def test_an_old_form_of_a_seed_keeps_what_was_added_and_what_was_typed(desk):
    desk.new_collection("denmark")
    add(admin := desk.admin, "Handle,Name\n@anna,Anna", metadata="Name", platform="x")
    form = admin.get(admin.get("/c/denmark/seeds").link("Edit"))
    add(admin, "Handle,Region\n@anna,North", metadata="Region", platform="x")
    listed = admin.submit(form, "Save", column_dash_0="Anna Berg")
    assert "Anna Berg" in listed.text and "North" in listed.text
    admin.submit(listed, "Remove", seed="x timeline anna")
    refused = admin.submit(form, "Save", column_dash_0="Anna Typed")
    assert "no longer in the list" in refused.text and 'value="Anna Typed"' in refused.response.text


def test_what_was_typed_is_shown_when_the_login_has_ended(desk):
    desk.new_collection("denmark", "about.curator=Unchanged")
    form = desk.admin.get("/c/denmark/settings")
    desk.admin.post("/logout")
    desk.admin.session.headers["Origin"] = desk.url
    page = desk.admin.submit(form, "Save", about__description="A <long> text")
    assert page.status == 403 and "Nothing was saved" in page.text
    assert "A <long> text" in page.text and "Unchanged" not in page.text


def test_an_import_is_not_the_first_harvest(user, world, desk, sandbox):
    world.post(world.person("x", "zelda"), "paid", 900)
    desk.new_collection("denmark", "schedule.every=1d", "budget.total_usd=5")
    add(desk.admin, "@zelda")
    upload(desk.admin, "old.jsonl", lines(status(1, "one")))
    assert "1 seed has not been harvested yet" in desk.admin.settled("/").text
    user.run("run-due", desk.root, *user.offline)
    assert user.texts() == ["one"] and "Scheduled run" not in desk.admin.get("/c/denmark/jobs").text


def test_another_upload_of_the_same_name_leaves_a_gap_open(desk):
    desk.new_collection("denmark")
    for data in [lines(status(1, "one")) + b'{"cut\n'] * 2 + [lines(status(2, "two"))]:
        upload(desk.admin, "tweets.jsonl", data)
        assert "1 open" in desk.admin.settled("/c/denmark/gaps").text


def test_deleted_posts_are_marked_for_a_reader_whose_words_tell_nothing_of_them(user, world, desk):
    anna = world.person("x", "anna")
    posts = {days: world.post(anna, f"word{days}", days * DAY) for days in (20, 9, 5)}
    user.crawl("@anna", about__readers_export="true")
    posts[9].deleted = True
    user.run("audit", user.collection, "--all", *user.offline, expect=None)
    reader = desk.person("rita", denmark=1)
    desk.admin.settled("/")
    marks = marks_by_age(reader)
    assert [age for age, mark in enumerate(marks) if age and mark] == [9] and "Found deleted" in marks[9]
    assert "1 post was found deleted, and is not counted" in reader.get("/search").text
    said = [reader.job("/c/denmark/export-result", "Export", format="csv", q=word).text for word in ("word9", "none")]
    assert len({each.partition("Left out")[2].partition(".")[0] for each in said}) == 1


def test_a_readers_export_ends_with_the_stream_that_may_have_heard_of_deletions(user, world, sandbox, desk):
    anna = world.person("bluesky", "anna.bsky.social")
    desk.new_collection("denmark", "about.readers_export=true")
    add(admin := desk.admin, "@anna.bsky.social")
    reader = desk.person("rita", denmark=1)
    preview = admin.job("/c/denmark/harvest", "price of a stream", length="47m")
    assert "47m" in preview.text and 'value="47m"' in admin.get(preview.link("Back to the form")).response.text
    admin.submit(preview, "Start the stream")
    until(lambda: sandbox.wire.listeners)
    sandbox.wire.publish("create", world.post(anna, "live", 0))
    until(lambda: time.sleep(1) or reader.finds(), 60)
    assert "@anna.bsky.social" in reader.get("/search").root.find(".//article").text_content()
    link = reader.job("/c/denmark/export-result", "Export", format="csv").link("Download denmark")
    output = user.collection / ".serve/jobs" / link.split("/")[-2] / "output.txt"
    for age, expected in ((290, 200), (310, 404)):
        os.utime(output, (time.time() - age,) * 2)
        assert reader.get(link).status == expected
    link = reader.job("/c/denmark/export-result", "Export", format="csv").link("Download denmark")
    assert "live" in reader.get(link).text
    admin.submit("/c/denmark/harvest", "Stop")
    admin.settled("/c/denmark/harvest")
    assert reader.get(link).status == 404


def test_a_failed_job_stays_on_the_front_page_until_its_like_has_succeeded(user, world, folder, target):
    post = world.post(world.person("x", "anna"), "words", 900)
    user.crawl("@anna")
    with serving(user, folder, f'[targets.pywb]\ntarget = "{target}"\n') as running:
        admin = running.administrator()
        preview = admin.job("/c/denmark/merge", "Preview", target="pywb")
        target.rename(away := target.with_name("away"))
        assert "Failed" in admin.job(preview, "Merge").text
        order(admin, post_url(post), "withdraw", "Withdraw")
        assert "A merge did not finish" in admin.settled("/").text
        away.rename(target)
        user.run("merge", user.collection, target)
        assert "did not finish" not in admin.settled("/").text


@pytest.mark.parametrize("path", ["/c/denmark/orders", "/orders"])
def test_a_failed_order_stays_on_the_front_page_until_it_is_dismissed(user, world, desk, path):
    post = world.post(world.person("x", "anna"), "words", 900)
    user.crawl("@anna")
    admin, reader = desk.admin, desk.person("rita", denmark=1)
    preview = admin.job(path, "Preview", what=post_url(post), kind="withdraw")
    next(desk.root.glob("**/.serve/jobs/*/input/subjects.txt")).write_text("no subject at all")
    failed = admin.job(preview, "Withdraw")
    assert "Failed" in failed.text
    assert "Done" in order(admin, "@bo", "withdraw", "Withdraw", path).text
    user.run("erase", user.collection, "@cy", "--reason", "r", "--yes")
    assert files_with(b"no subject at all", desk.root) == []
    assert reader.post(failed.url, {"dismiss": "1"}).status in (403, 404)
    front = admin.settled("/")
    assert "did not finish" not in reader.get("/").text
    assert "did not finish" not in admin.submit(front.link("A withdrawal did not finish"), "Dismiss").text
    assert path == "/orders" or "Dismissed a job" in admin.get("/c/denmark/history").text


def test_each_failed_import_is_listed_and_mailed(user, folder):
    def fail(name):
        preview = admin.job("/c/denmark/import", "Upload and preview", files={"uploads": (name, lines(status(1, "a")))})
        next(folder.glob(f"*/.serve/jobs/*/input/*/{name}")).unlink()
        assert "Failed" in admin.job(preview, "Import").text

    with mail_server() as (mails, config), serving(user, folder, f"disk_free_percent = 0\n{config}") as desk:
        admin = desk.administrator()
        desk.new_collection("denmark")
        desk.person("karen", "karen@example.org", denmark=2)
        for number, name in enumerate(("a.jsonl", "b.jsonl"), 1):
            fail(name)
            until(lambda: len(mails) == number, 20)  # noqa: B023
        for name, left in (("c.jsonl", 2), ("a.jsonl", 1)):
            upload(admin, name, lines(status(1, "a")))
            assert admin.settled("/").text.count("An import did not finish") == left
        user.run("erase", user.collection, "@cy", "--reason", "r", "--yes")
        assert admin.settled("/").text.count("An import did not finish") == 1


def test_an_erasure_that_waits_is_mailed_and_follows_when_the_warcs_are_back(user, world, folder, tmp_path):
    world.post(world.person("x", "anna"), "SECRET", 900)
    user.crawl("@anna")
    (tape := tmp_path / "tape").mkdir()
    user.run("offload", user.collection, tape)
    away = tape.rename(tmp_path / "away")
    user.run("erase", user.collection, "@anna", "--reason", "r", "--yes", expect=3)
    for path in (user.collection / "records/events.jsonl", *user.collection.glob("erasing-*")):
        os.utime(path, (time.time() - 100,) * 2)
    with mail_server() as (mails, config), serving(user, folder, f"disk_free_percent = 0\n{config}") as desk:
        admin = desk.administrator()
        desk.person("karen", "karen@example.org", denmark=2)
        until(lambda: any("An erasure waits" in mail.get_content() for mail in mails), 30)
        until(lambda: "needs attention" in admin.get("/c/denmark/jobs").text, 30)
        os.utime(user.collection / "records/events.jsonl", (time.time() - 100,) * 2)
        away.rename(tape)
        until(lambda: not list(user.collection.glob("erasing*")), 60)
    assert files_with(b"SECRET", user.collection, tape) == []


def test_two_changes_to_one_field_are_told_of(desk):
    desk.new_collection("denmark")
    admin, settings = desk.admin, desk.root / "denmark/socialcrawl.toml"
    old = admin.get("/c/denmark/settings")
    admin.submit("/c/denmark/settings", "Save", scope__exclude="first.example")
    refused = admin.submit(old, "Save", scope__exclude="second.example")
    assert "meanwhile, to “first.example”" in refused.text and "second" not in settings.read_text()
    admin.submit(refused, "Save", scope__exclude="first.example\r\nsecond.example")
    assert "first" in settings.read_text() and "second" in settings.read_text()

    rows = {"text": "Handle,Party\n@anna,Left", "metadata": "Party", "platform": "x"}
    add(admin, **rows)
    preview = admin.submit("/c/denmark/seeds/add", "Show how", **rows)
    admin.submit(admin.get("/c/denmark/seeds").link("Edit"), "Save", column_dash_0="Right")
    again = admin.submit(preview, "Add 1")
    assert "Nothing was added" in again.response.text and "Right" in admin.get("/c/denmark/seeds").text
    assert "Left" in admin.submit(again, "Add 1").text


def test_what_was_typed_is_shown_when_the_role_has_been_lowered(desk):
    desk.new_collection("denmark")
    karen = desk.person("karen", denmark=2)
    form = karen.get("/c/denmark/settings")
    desk.admin.submit(karen.page, "Save", role_dash_denmark=1)
    karen.session.headers["Origin"] = desk.url
    page = karen.submit(form, "Save", about__description="A long text")
    assert "Not allowed" in page.text and "A long text" in page.text


def test_pasted_seeds_are_shown_if_the_login_ends_before_they_are_added(desk):
    desk.new_collection("denmark")
    preview = desk.admin.submit("/c/denmark/seeds/add", "Show how", text="@anna\n@bo")
    desk.admin.post("/logout")
    desk.admin.session.headers["Origin"] = desk.url
    page = desk.admin.submit(preview, "Add 2")
    assert "Nothing was saved" in page.text and "@anna @bo" in page.text


def test_the_marks_stay_while_a_stream_starts(user, world, sandbox, desk):
    world.post(world.person("bluesky", "anna.bsky.social"), "words", 14 * DAY)
    user.crawl("@anna.bsky.social", "--until", day(10))
    desk.admin.settled("/")
    desk.admin.submit(desk.admin.job("/c/denmark/harvest", "price of a stream"), "Start the stream")
    end = time.time() + 5
    while time.time() < end or not sandbox.wire.listeners:
        assert marks_by_age(desk.admin, since=day(14), to=day(0))[5]
        time.sleep(0.2)


def test_a_collection_that_is_yet_to_be_harvested_is_marked_and_an_export_says_what_is_missing(user, world, desk):
    world.post(world.person("x", "anna"), "words", 20 * DAY)
    user.crawl("@anna")
    desk.admin.settled("/")
    assert not all(marks_by_age(desk.admin))
    desk.new_collection("other")
    user.run("add", desk.root / "other", "@cy")
    assert all(marks_by_age(desk.admin))
    add(desk.admin, "@bo")
    page, said = (
        desk.admin.job("/c/denmark/export-result", "Export", format="csv"),
        "1 seed on x has never been harvested.",
    )
    assert (
        said in page.text and said in desk.admin.get(page.link("its statement")).response.json()["known_to_be_missing"]
    )


def test_a_change_to_the_seed_list_costs_no_new_digest_but_one_to_the_settings_does(user, world, desk):
    world.post(world.person("x", "anna"), "words", 900)
    user.crawl("@anna")
    add(desk.admin, "@bo")
    desk.admin.settled("/")
    made = (digest := user.collection / "state/digest.sqlite").stat().st_mtime_ns
    add(desk.admin, "@cy")
    assert "2 seeds have not been harvested" in desk.admin.settled("/").text and digest.stat().st_mtime_ns == made
    user.run("set", user.collection, "history.show_deleted=true")
    desk.admin.settled("/")
    assert digest.stat().st_mtime_ns > made


def test_a_seed_that_was_added_since_the_harvest_is_missing(user, world, desk):
    world.post(world.person("x", "anna"), "words", 20 * DAY)
    user.crawl("@anna")
    add(desk.admin, "@bo\n@anna", 2)
    assert "1 seed has not been harvested yet" in desk.admin.settled("/").text
    assert all(marks_by_age(desk.admin)) and "1 seed on x has never been harvested" in desk.admin.get("/search").text


def test_the_previews_of_an_embargo_and_a_restore_say_what_will_happen(user, world, desk):
    post = world.post(world.person("x", "anna"), "words", 900)
    user.crawl("@anna")
    admin, path = desk.admin, "/c/denmark/orders"
    preview = admin.job(path, "Preview", what="@anna", kind="embargo", until="2999-03-04", reason="case 2")
    assert "until 2999-03-04" in preview.text
    admin.job(preview, "Put it under embargo")
    order(admin, "@anna", "withdraw", "Withdraw")
    refused = admin.job(path, "Preview", what=post_url(post), kind="restore")
    assert "Failed" in refused.text and "is not withdrawn" not in refused.text and "case 1" in refused.text
    assert "This ends each order" in admin.job(path, "Preview", what="@anna", kind="restore").text
    assert user.texts() == []


def test_a_citation_shows_the_picture_of_its_version(user, world, desk):
    anna, other = world.person("mastodon", "anna@social.example"), "https://cdn.example/other.png"
    post = world.post(anna, "words", 900, images=[PHOTO])
    picture(world, PHOTO, "FIRST")
    picture(world, other, "SECOND")
    user.crawl("@anna@social.example")
    desk.admin.settled("/")
    cited = desk.admin.get(desk.admin.get("/search").link("Conversation")).root.get_element_by_id("citation").text
    world.edit(post, "words")
    post.images = [other]
    user.crawl(None)
    desk.admin.settled("/")
    sources = desk.admin.get(cited.split()[-1]).root.xpath("//article//img/@src")
    assert [b"FIRST" in desk.admin.get(each).response.content for each in sources] == [True, False]
