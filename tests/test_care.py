"""Care over the years: provenance, rebuild, checks, withdrawals, schedules and the report."""

import asyncio
import json
import shutil
import threading
import time

import pytest
from harness import browser, get, hits, pywb, screenshot, snapshot
from library import indexed
from socialcrawl_extractors.x.sandbox import post_url
from test_streams import listen, say
from test_views import views

from socialcrawl.collection.folder import Collection
from socialcrawl.sandbox import DAY, Resource
from socialcrawl.sandbox.country import SEEDS, Country
from socialcrawl.util.times import seconds

FORMS = ("jsonl", "graphml", "hosts", "heritrix", "cdx", "twarc")


def exports(user):
    return {form: sorted(user.run("export", user.collection, "--format", form).out.splitlines()) for form in FORMS}


@pytest.mark.slow
def test_rebuild_restores_everything_from_warcs_and_records_in_a_moved_folder(user, world, sandbox):
    country = Country(world)
    user.crawl(SEEDS + "@nobody", "--lang", "da", budget__usd=0.9, expect=3)
    user.crawl(SEEDS, "--lang", "da,fo", "--country", "DK,FO", budget__usd=25)
    run = listen(user, "x stream klima\n@borgmester_bo", "0.4s", discover__hops=1)
    say(user, country.named("Borgmester Bo")[0], "live")
    run.wait()
    world.messages[0].deleted = True
    user.run("audit", user.collection, "--all", *user.offline)
    user.run("withdraw", user.collection, "@klima_karen")
    before, index = exports(user), (user.collection / "indexes/index.cdxj").read_bytes()

    user.collection = shutil.move(user.collection, user.folder / "moved")
    withheld = snapshot(user.collection / "withheld")
    for derived in ("state", "indexes", "withheld"):
        shutil.rmtree(user.collection / derived)
    user.run("rebuild", user.collection)
    for form, lines in exports(user).items():
        assert lines == before[form], form
    assert (user.collection / "indexes/index.cdxj").read_bytes() == index
    assert withheld and snapshot(user.collection / "withheld") == withheld
    user.run("verify", user.collection)

    billed = sandbox.x.billed
    user.crawl(SEEDS)  # the marks are back: only the streamed post is new to the timeline
    assert sandbox.x.billed - billed < 0.1 and user.summary()["harvest"]["spent_before"] == pytest.approx(
        billed * 1e6, rel=0.02
    )


def test_records_hold_each_change_and_a_moved_collection_goes_on_without_its_files(user, world, sandbox):
    anna = world.person("x", "anna")
    world.person("x", "bo")
    (user.folder / "area.json").write_text('{"type": "Polygon", "coordinates": [[[8, 54], [13, 54], [13, 58]]]}')
    user.crawl("@anna\n@bo", "--polygon", "area.json")
    user.crawl("@anna\n-ads.example", "--note", "Bo has left", web__hops=1)
    events = [
        json.loads(line)
        for line in (user.collection / f"records/journal/{user.harvest.name}.jsonl").read_text().splitlines()
    ]
    assert [(e["old"], e["new"], e["note"]) for e in events if e.get("key") == "web.hops"] == [(None, 1, "Bo has left")]
    (removal,) = (event for event in events if event["event"] == "seeds")
    assert removal["operator"] and [(s["ref"]["value"], s["active"]) for s in removal["seeds"]] == [("bo", False)]

    user.collection = shutil.move(user.collection, user.folder / "moved")
    for name in ("seeds.txt", "area.json"):
        (user.folder / name).unlink()
    world.post(anna, "new", links=["https://ads.example/"])
    assert "the file is gone" in user.crawl(None, expect=3).out
    assert user.texts() == ["new"] and not hits(sandbox, "ads.example")


@pytest.mark.parametrize("what", ["post", "account"])
def test_withdraw_and_restore_reach_views_replies_media_and_merged_targets(user, world, sandbox, what):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    photo = "https://pbs.twimg.com/private.svg"
    secret = world.post(anna, "SECRET", ago=900, images=[photo], tags=["t"])
    user.crawl("@anna\n@bo")
    others = [world.post(bo, "comment", ago=500, quote_of=secret), world.post(bo, "answer", ago=400, reply_to=secret)]
    world.post(bo, repost_of=secret)
    anna.handle = "renamed"
    world.post(anna, "later", ago=10)
    user.crawl(None)
    library, lost = user.folder / "library", user.folder / "lost"
    for folder in (library / "archive", library / "indexes", lost):
        folder.mkdir(parents=True)
    for target in (library, lost):
        user.run("merge", user.collection, target, "--index-api")
    shutil.rmtree(lost)
    user.run("export", user.collection, "-o", "earlier.jsonl")
    user.run("export", user.collection, "-o", "other.jsonl", "--platform", "bluesky")
    evidence = snapshot(user.collection / "archive")

    subject = post_url(secret) if what == "post" else "@anna"
    out = user.run("withdraw", user.folder, subject, "--reason", "court order", expect=3).out
    assert "earlier.jsonl" in out and "other.jsonl" not in out and f"Could not reach the target {lost}" in out
    assert snapshot(user.collection / "archive").items() >= evidence.items()
    world.post(bo, "again", ago=1, quote_of=secret)
    user.crawl(None)
    assert user.texts() == ["again", "answer", "comment", *["later"] * (what == "post")]
    assert "SECRET" not in "".join(map("".join, exports(user).values()))

    def leaks(collection):
        lines = [line.split(" ", 2) for line in (collection / "indexes/index.cdxj").read_text().splitlines()]
        with pywb(collection) as replay:
            served = {
                (stamp, url): get(f"{replay[:-4]}{stamp}id_/{url}", follow=False)[1]
                for _, stamp, fields in lines
                if (url := json.loads(fields)["url"]).startswith("http")
            }
        assert collection == library or any(
            b"comment" in body and post_url(others[0]) == url for (_, url), body in served.items()
        )
        return {
            url
            for (_, url), body in served.items()
            if b"SECRET" in body or (url == photo and b"<svg" in body and b"<html" not in body)
        }

    assert leaks(user.collection) == leaks(library) == set()
    user.run("restore", user.collection, subject, expect=3)
    assert "SECRET" in user.texts() and photo in leaks(library)
    user.run("restore", user.collection, post_url(others[0]), expect=1)


def test_a_withdrawn_page_is_not_replayed_or_fetched_again(user, world, sandbox):
    page = world.page("https://site.example/a", "<p>libel")
    world.page(f"{page}b", "<p>fine")
    user.crawl(f"{page}\n{page}b")
    user.run("withdraw", user.collection, page)
    user.crawl(None)
    with pywb(user.collection) as replay:
        assert (get(replay + page)[0], get(replay + page + "b")[0]) == (404, 200)
    assert [hit.url for hit in sandbox.hits].count(page) == 1


def test_check_keeps_a_history_and_lists_the_worst_first(user, world):
    urls = {
        name: world.page(f"http://{name}.example/", f"<p>{name}")
        for name in ("down", "flaky", "moved", "new", "fine", "copy", "linked")
    }
    world.page(urls["copy"], "<p>fine")
    quiet, anna = world.person("x", "quiet"), world.person("x", "anna")
    world.post(quiet, ago=200 * DAY, links=[urls.pop("linked")])
    user.crawl("\n".join([*urls.values(), "@quiet", "@anna", f"x timeline id:{anna.id}"]))
    anna.handle = "annab"
    world.post(anna)
    user.crawl(None)
    assert "0 of 7 URLs, 0.0%; within" in user.run("check", user.collection, *user.offline).out
    world.redirect(urls["moved"], urls["new"])
    world.resources[urls["down"]] = Resource(status=404)
    user.run("check", user.collection, *user.offline, expect=3)
    for path in user.collection.glob("records/checks/*"):
        record = json.loads(path.read_text())
        Collection(user.collection).keep(path, json.dumps(record | {"time": record["time"] - 4 * DAY}).encode())
    world.resources[urls["flaky"]] = Resource(status=404)
    for _ in range(3):
        out = user.run("check", user.collection, *user.offline, expect=3).out
    marks = [
        "Down for 3",
        urls["down"],
        "half the time",
        "2 of 5",
        "Moved",
        "is now @annab",
        "quiet: last post",
        "Duplicate",
        f"id:{anna.id}",
        "same content",
        urls["copy"],
        "2 of 7 URLs",
    ]
    assert [out.index(mark) for mark in marks] == sorted(out.index(mark) for mark in marks)


@pytest.mark.slow
def test_run_due_harvests_what_is_due_and_speaks_only_of_trouble(user, world):
    anna = world.person("bluesky", "anna.dk")
    world.person("x", "anna")
    for name, every in (("due", "1s"), ("later", "1d"), ("paid", "1s")):
        user.collection = user.folder / "set" / name
        (user.folder / f"{name}.txt").write_text("@anna" if name == "paid" else "@anna.dk")
        user.crawl(None, f"{name}.txt", schedule__every=every)
    world.post(anna, "new")
    time.sleep(1)
    out = user.run("run-due", "set", *user.offline, expect=3).out
    assert out.startswith("== paid\n") and "budget.total_usd" in out and "due" not in out.replace("run_due", "")
    assert [len(list((user.folder / "set" / name).glob("harvests/*"))) for name in ("due", "later", "paid")] == [
        2,
        1,
        1,
    ]
    assert len(list(user.folder.glob("set/due/records/checks/*"))) == 1


def test_the_report_needs_no_network_and_keeps_outside_text_as_text(user, world):
    Country(world)
    for number in range(300):
        world.post(world.people[0], "Havnen", ago=7 * DAY + number * 4000)
    user.crawl(
        SEEDS + "@nobody\nx search <img/src=x>",
        "--lang",
        "da,fo",
        "--country",
        "DK,FO",
        limits__posts_per_seed=150,
        expect=3,
    )
    with browser(1000) as (page, asked):
        page.goto((user.harvest / "report.html").as_uri())
        screenshot(page, "report")
        assert page.locator("svg g rect").count() == 1 and page.locator("svg > rect").count() > 10
        for text in (
            "x timeline nobody: not found",
            "x search <img/src=x>",
            "x search #klima",
            "avisen.example",
            "What cannot be known",
        ):
            assert page.get_by_text(text).count()
        assert "complete" not in page.inner_text("body").lower() and len(asked) == 1
    out = user.run("status", user.collection).out
    assert all(part in out for part in ("█", "░", "Rule language on posts", "Top hosts", "x timeline nobody: failed"))


def test_a_withdrawn_account_leaves_the_lists_of_whom_others_talk_to(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    world.post(anna)
    world.post(bo, mentions=[anna])
    user.crawl("@anna\n@bo")

    assert "Talks with" in views(user)["https://x.com/bo"]
    user.run("withdraw", user.collection, "@anna")
    assert "Talks with" not in views(user)["https://x.com/bo"]
    assert [url for _, url in indexed(user.collection)].count("https://x.com/bo") == 1


def test_a_streamed_post_is_exported_with_the_time_of_its_capture(user, world):
    anna = world.person("x", "anna")
    run = listen(user, "x stream klima", "0.4s")
    say(user, anna, "live")
    run.wait()
    ended = time.time()
    time.sleep(1)
    (page,) = map(json.loads, user.run("export", user.collection, "--format", "twarc").out.splitlines())
    assert ended - 60 < seconds(page["__twarc"]["retrieved_at"]) <= ended


def test_a_rebuild_keeps_what_an_interrupted_harvest_had_reserved(user, world, sandbox):
    world.post(world.person("x", "anna"), "first")
    asked = threading.Event()

    async def hang(request, answer):
        if not request.path.endswith("/tweets"):
            return await answer()
        asked.set()
        await asyncio.sleep(30)
        return await answer()

    sandbox.intercept = hang
    run = user.start(*user.arguments("@anna"))
    assert asked.wait(30)
    run.kill()
    sandbox.intercept = None
    user.run("rebuild", user.collection)
    user.crawl(None)
    assert user.summary()["spent_usd"] > sandbox.x.billed


@pytest.mark.slow
def test_of_many_renamed_seeds_the_summary_counts_most_and_check_names_all(user, world):
    people = [world.person("bluesky", f"p{number}.example") for number in range(103)]
    user.crawl("\n".join(f"@{person.handle}" for person in people))
    for person in people:
        person.handle = f"new-{person.handle}"
    said = user.crawl(None).out
    assert said.count("is now @") == 100 and "Renamed: 3 more seeds" in said
    assert user.run("check", user.collection, *user.offline, expect=None).out.count("is now @") == 103
