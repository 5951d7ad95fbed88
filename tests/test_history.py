"""What a post or a profile said, when, and what became of it."""

import fcntl
import itertools
import json
import os
import re
import shutil
import signal
from functools import partial

import pytest
from aiohttp import web
from harness import Archivist, hits
from test_changing_lists import HANDLES
from test_views import views

from socialcrawl.collection.folder import Collection
from socialcrawl.sandbox import DAY


def history(user, what, *store):
    return [json.loads(line) for line in user.run("history", user.collection, what, "--json", *store).out.splitlines()]


def accounts(user, *options):
    out = user.run("export", user.collection, "--format", "accounts", *options).out
    return {row["handle"]: row for row in map(json.loads, out.splitlines())}


def seed(platform):
    return f"{platform} timeline {HANDLES[platform]}"


def anna_on(world, platform, **details):
    return world.person(platform, HANDLES[platform], **details)


def all_that_is_known(user, *store):
    """The catalog, as the commands give it."""
    rows = sorted(user.posts("--include-deleted", "--include-context", *store), key=lambda row: row["id"])
    found = user.run("search", user.collection, "--include-deleted", "--limit", 1000, *store).out
    return (
        rows,
        [history(user, row["url"], *store) for row in rows if not row["repost_of"]],
        accounts(user, *store),
        sorted(found.split()),
    )


@pytest.mark.parametrize("platform", ["x", "mastodon", "tumblr", "flickr"])
def test_an_edit_is_one_post_with_two_versions(user, world, platform):
    anna = anna_on(world, platform)
    post = world.post(anna, "We close the harbour", ago=900 if platform == "x" else 3 * DAY)
    if platform != "x":  # the list is not read that far down again
        world.post(anna, "later")
    user.crawl(seed(platform))
    (url,) = [row["url"] for row in user.posts() if "harbour" in row["text"]]
    world.edit(post, "We keep the harbour", ago=100)
    user.crawl(None)

    (row,) = user.posts("--edited")
    assert (row["text"], row["versions"]) == ("We keep the harbour", 2) and len(user.posts("--query", "harbour")) == 1
    seen = history(user, url)
    assert [each["version"] for each in (seen[0], seen[-1])] == [1, 2] and seen == history(user, row["url"])
    assert "We [-close-]{+keep+} the harbour" in user.run("history", user.collection, url).out
    assert "<del>close</del><ins>keep</ins>" in views(user)[row["url"]]
    before = all_that_is_known(user)
    user.run("rebuild", user.collection)
    assert all_that_is_known(user) == before


@pytest.mark.parametrize("platform", HANDLES)
@pytest.mark.slow
def test_seeing_a_post_again_is_no_edit(user, world, platform):
    anna = anna_on(world, platform, description="Mayor", location="Aarhus")
    first = world.post(anna, "a", 3 * DAY, tags=["Klima"], images=["https://pics.example/1.svg"], alt="A boat")
    world.post(anna, "b", 500, quote_of=first, links=[world.page("https://avis.example/", "<p>")], link_title="News")
    world.post(anna, "c", 400, reply_to=first, poll={"Yes": 1, "No": 2}, warning="Politics")
    for _ in range(3):
        user.crawl(seed(platform))
    user.run("audit", user.collection, *user.offline, expect=None)
    assert user.posts() and not user.posts("--edited", "--include-context")
    assert {each["version"] for each in history(user, seed(platform))} == {1}


def test_a_stale_copy_does_not_undo_an_edit(user, world):
    post = world.post(anna_on(world, "mastodon"), "first")
    user.crawl(seed("mastodon"))
    world.edit(post, "second")
    user.crawl(None)
    post.text, post.edited = "first", None
    user.crawl(None)
    (row,) = user.posts()
    assert (row["text"], row["versions"], history(user, row["url"])[-1]["version"]) == ("second", 2, 1)
    assert "an old copy" in user.run("history", user.collection, row["url"]).out


def test_counts_deletions_and_returns_are_observed(user, world):
    anna = anna_on(world, "bluesky")
    post = world.post(anna, "old", ago=3 * DAY, likes=1)
    world.post(anna, "new")
    user.crawl(seed("bluesky"))
    url = user.posts("--query", "old")[0]["url"]
    post.likes = 7
    user.crawl(None)
    assert user.posts("--query", "old")[0]["likes"] == 7
    post.deleted = True
    user.crawl(None)
    assert (user.texts(), user.texts("--deleted")) == (["new"], ["old"])
    assert "Found deleted, and not counted: 1 more" in user.run("search", user.collection, "old").out
    post.deleted = False
    user.crawl(None)
    states = [(each["state"], each.get("counts", {}).get("likes")) for each in history(user, url)]
    assert list(dict.fromkeys(states)) == [("present", 1), ("present", 7), ("deleted", None)] and states[-1][1] == 7
    assert user.texts() == ["new", "old"] and "back again" in user.run("history", user.collection, url).out


def test_an_account_that_was_away_during_an_audit_gets_all_its_posts_back(user, world):
    anna = anna_on(world, "mastodon")
    for number in range(6):
        world.post(anna, f"p{number}", ago=600 + number * 20 * DAY)
    user.crawl(seed("mastodon"))
    anna.state = "gone"
    user.run("audit", user.collection, *user.offline, expect=None)
    assert not user.posts()
    anna.state = "active"
    user.crawl(None)
    assert len(user.posts()) == 6


def test_a_second_look_is_paid_for_only_on_request_and_its_price_comes_first(user, world, sandbox):
    post = world.post(anna_on(world, "x"), "p", ago=DAY, likes=1)
    user.crawl("@anna")
    post.likes = 5
    user.crawl(None)
    assert not hits(sandbox, "/2/tweets?")
    assert "costs at most $9.00" in user.crawl(None, "--dry-run", history__paid="true").out
    assert "costs at most $9.00" in user.crawl(None, history__paid="true").err
    assert user.posts()[0]["likes"] == 5


def test_second_looks_are_bounded_and_their_failures_are_no_gaps(user, world, sandbox):
    async def fail(request, answer):
        return web.Response(status=500) if re.search(r"/statuses/\d+$", request.path) else await answer()

    anna = anna_on(world, "mastodon")
    sandbox.mastodon.page_size = 3
    for number in range(12):
        world.post(anna, f"p{number}", ago=(number + 0.01) * DAY)
    user.crawl(seed("mastodon"))
    for settings, calls in (({}, 4), ({"history__posts": 2}, 2), ({"history__days": 0}, 0)):
        sandbox.hits.clear()
        sandbox.intercept = fail
        user.crawl(None, network__tries=1, **settings)
        assert len(hits(sandbox, "v1/statuses/")) == calls


@pytest.mark.parametrize("platform", HANDLES)
def test_a_new_bio_is_captured_without_a_new_post(user, world, platform):
    anna = anna_on(world, platform, description="Candidate")
    world.post(anna, "p", ago=30 * DAY)
    user.crawl(seed(platform))
    anna.description = "Mayor"
    if platform == "x":  # it is paid for, so only once a week
        user.crawl(None)
        assert "Mayor" not in user.run("history", user.collection, "@anna").out
    user.crawl(None, history__profile_days=0)
    assert "description: [-Candidate-]{+Mayor+}" in user.run("history", user.collection, seed(platform)).out
    (row,) = accounts(user).values()
    assert (row["description"], row["history"][0]["content"]["description"]) == ("Mayor", "Candidate")


def test_a_rename_an_avatar_and_followers_are_in_the_history(user, world):
    anna = anna_on(world, "bluesky")
    world.post(anna, "p")
    user.crawl(seed("bluesky"))
    anna.handle, anna.picture = "mayor.dk", world.image("https://pics.example/new.svg")
    anna.followers.append(world.person("bluesky", "bo.dk"))
    user.crawl(None)
    seen = history(user, "@mayor.dk")
    assert [set(each["changes"]) for each in seen if "changes" in each] == [{"handle", "avatar"}]
    assert [each["counts"]["followers"] for each in seen if "counts" in each] == [0, 1]
    assert "p" in views(user)["https://bsky.app/profile/mayor.dk"] and anna.picture in user.captured()


def test_a_cleared_location_no_longer_puts_posts_in_scope(user, world):
    anna = anna_on(world, "x", location="Aarhus, Danmark")
    world.post(anna, "first #valg", ago=900, label="und")
    user.crawl("x search valg", "--country", "DK", discover__hops=0)
    anna.location = ""
    world.post(anna, "second #valg", ago=70, label="und")
    user.crawl(None)
    assert user.texts() == ["first"] and accounts(user)["anna"]["location"] == ""


def test_a_post_keeps_the_metadata_that_it_was_collected_under(user, world):
    def harvest(party):
        (user.folder / "list.csv").write_text(f"twitter,party\n@anna,{party}\n")
        user.crawl(None, "list.csv", "--metadata", "party")

    anna = anna_on(world, "x")
    world.post(anna, "first", ago=900)
    harvest("Red")
    world.post(anna, "second", ago=70)
    harvest("Blue")
    for _ in range(2):
        assert {row["text"]: row["party"] for row in user.posts()} == {"first": "Red", "second": "Blue"}
        assert user.texts("--where", "party=red") == ["first"]
        user.run("rebuild", user.collection)


def test_followers_and_metadata_are_in_the_graph(user, world):
    anna = anna_on(world, "x", followers=[world.person("x", "bo"), world.person("x", "carl")])
    (user.folder / "list.csv").write_text("twitter,party\n@anna,Red\n")
    user.crawl(None, "list.csv", "--metadata", "party", discover__followers="true")
    user.run("withdraw", user.collection, "@carl")
    graph = user.run("export", user.collection, "--format", "graphml").out
    assert re.findall(r'source="x (\d+)" target="x (\d+)"><data key="kind">follow', graph) == [
        (anna.followers[0].id, anna.id)
    ]
    assert 'attr.name="party"' in graph and ">Red<" in graph and "carl" not in graph


def test_history_shows_nothing_that_is_withdrawn_or_out_of_scope(user, world):
    english = "The council decided tonight to enlarge the harbour, but nobody knows why."
    world.post(world.person("x", "ola"), f"{english} #valg", label="en")
    world.post(anna_on(world, "x"), "Byrådet besluttede i aften at udvide havnen #valg")
    user.crawl("x search valg", "--lang", "da", discover__hops=0)
    (row,) = user.posts()
    user.run("withdraw", user.collection, "@anna")
    for what in ("@ola", "@anna", row["url"]):
        assert "withdrawn" in user.run("history", user.collection, what, expect=2).err
    assert not accounts(user)


@pytest.mark.parametrize("damage", ["folder", "index", "file"])
def test_a_catalog_that_is_lost_is_made_anew_and_writes_no_view_again(user, world, damage):
    post = world.post(anna_on(world, "mastodon"), "first", tags=["klima"])
    user.crawl(seed("mastodon"))
    world.edit(post, "second")
    user.crawl(None)
    before, written, folder = (
        all_that_is_known(user),
        len(user.records(series="views")),
        user.collection / "state/catalog",
    )
    if damage == "file":
        (folder / "catalog.sqlite").write_bytes(b"x" * 5000)
    else:
        shutil.rmtree(folder / "search" if damage == "index" else folder)
    assert all_that_is_known(user) == before
    user.crawl(None)
    assert len(user.records(series="views")) == written


def die_at_catalog_step(step):
    from socialcrawl.catalog.database import Database
    from socialcrawl.search.index import SearchIndex

    steps = itertools.count()

    def fatal(function, is_step):
        def call(*arguments):
            if is_step(arguments) and next(steps) == step:
                os.killpg(0, signal.SIGKILL)
            return function(*arguments)

        return call

    Database.rows = fatal(Database.rows, lambda arguments: arguments[1] == "COMMIT")
    SearchIndex.commit = fatal(SearchIndex.commit, lambda _: True)


@pytest.mark.parametrize("step", range(1, 4))
def test_a_kill_between_the_index_the_tables_and_the_views_loses_nothing(user, world, step):
    anna = anna_on(world, "mastodon")
    post = world.post(anna, "first word", ago=900)
    user.crawl(seed("mastodon"))
    world.edit(post, "second word")
    world.post(anna, "third word")
    assert (
        user.start(*user.arguments(None), prepare=partial(die_at_catalog_step, step)).wait().status == -signal.SIGKILL
    )
    user.crawl(None)
    assert user.texts("--query", "word") == ["second", "third"] and not user.posts("--query", "first")
    assert "2 posts match" in user.run("search", user.collection).out
    assert all(word in views(user)["https://a.example/@anna"] for word in ("second", "third", "2 posts"))


def test_a_search_does_not_wait_for_the_catalog_and_still_heeds_a_withdrawal(user, world):
    for name in ("anna", "bo"):
        world.post(world.person("x", name), "word")
    user.crawl("@anna\n@bo")
    with (user.collection / "state/catalog.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        Collection(user.collection).record("withdraw", subject=f"account x {world.people[1].id}", urls=[], reason="")
        out = user.run("search", user.collection, "word").out
    assert "1 post matches" in out and "@bo" not in out


@pytest.mark.slow
def test_each_machine_and_a_rebuild_from_their_files_have_the_same_catalog(user, world, sandbox, mongo_url):
    store, machines = ("--store", mongo_url), [Archivist(user.folder, sandbox, name) for name in ("one", "two")]
    people = [anna_on(world, platform) for platform in ("x", "mastodon", "bluesky")]
    links = [world.page("https://avis.example/", "<p>ferry")]
    posts = [world.post(person, "first", ago=900, links=links, likes=1) for person in people]
    seeds = "\n".join(seed(person.platform) for person in people)
    machines[0].crawl(seeds, *store)
    for post in posts[:2]:
        world.edit(post, "second", ago=100)
    posts[2].deleted, people[1].description = True, "Mayor"
    runs = [machine.start(*machine.arguments(seeds, *store, "--workers", 1)) for machine in machines]
    assert [run.wait(300).status for run in runs] == [0, 0]

    for machine in machines:
        shutil.copytree(machine.collection, user.collection, dirs_exist_ok=True, ignore=shutil.ignore_patterns("state"))
    user.run("rebuild", user.collection)
    known = all_that_is_known(user)
    assert [row["versions"] for row in known[0]].count(2) == 2 and len(user.posts("--query", "ferry")) == 2
    assert all_that_is_known(user, *store) == all_that_is_known(machines[1], *store) == known


@pytest.mark.slow
def test_an_audit_finds_an_edit_and_both_versions_outlast_a_rebuild(user, world):
    post = world.post(anna_on(world, "mastodon"), "old", ago=30 * DAY)
    user.crawl(seed("mastodon"))
    world.edit(post, "new")
    user.run("audit", user.collection, *user.offline)
    for _ in range(2):
        (row,) = user.posts()
        assert (row["text"], row["versions"]) == ("new", 2)
        assert [each["content"]["text"] for each in history(user, row["url"]) if "content" in each] == ["old", "new"]
        user.run("rebuild", user.collection)


@pytest.mark.slow
def test_what_a_short_profile_does_not_send_is_not_cleared(user, world):
    anna, bo = anna_on(world, "bluesky", description="Mayor"), world.person("bluesky", "bo.dk")
    post = world.post(anna, "p", ago=900)
    user.crawl(seed("bluesky"))
    world.post(bo, "look", quote_of=post)
    user.crawl("@bo.dk", expect=None, discover__hops=0)
    assert accounts(user)["anna.dk"]["description"] == "Mayor"
