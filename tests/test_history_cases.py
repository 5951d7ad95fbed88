"""History and search where edits, reposts, imports, renames and damage meet."""

import gzip
import io
import itertools
import re
import zipfile

import format_1
import pytest
from harness import Archivist
from test_history import HANDLES, history, seed
from test_views import views

pytestmark = pytest.mark.slow
BO = {"bluesky": "bo.dk", "mastodon": "bo@a.example"}


def said(user, *o):
    return sorted(r["text"] for r in user.posts(*o))


@pytest.mark.parametrize("form", ["jsonl", "twarc", "wacz"])
def test_withdrawing_an_edited_x_post_takes_its_reposts_and_quotes(user, world, form):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    v2 = world.edit(world.post(anna, "secret one", ago=900), "secret two", ago=800)
    world.post(bo, "", ago=300, repost_of=v2)
    world.post(bo, "look", ago=200, quote_of=v2)
    user.crawl("@anna\n@bo")
    (url,) = [r["url"] for r in user.posts() if r["author"] == "anna"]
    user.run("withdraw", user.collection, url)
    assert b"secret" not in exported(user, form)


@pytest.mark.parametrize("platform", ["bluesky", "mastodon"])
def test_a_deleted_posts_text_is_not_exported_through_a_repost(user, world, platform):
    anna, bo = world.person(platform, HANDLES[platform]), world.person(platform, BO[platform])
    post = world.post(anna, "regretted words", ago=900)
    repost = world.post(bo, "", ago=300, repost_of=post)
    user.crawl(seed(platform) + "\n" + f"{platform} timeline {BO[platform]}")
    post.deleted = repost.deleted = True
    user.crawl(None)
    assert "regretted words" in said(user, "--deleted")
    assert not said(user, "--query", "regretted")


@pytest.mark.parametrize("then", ["quoted again", "a seed"])
def test_history_does_not_put_later_words_in_an_earlier_record(user, world, then):
    anna, bo = world.person("bluesky", "anna.dk"), world.person("bluesky", "bo.dk")
    post = world.post(anna, "we close it", ago=900)
    world.post(bo, "look", ago=300, quote_of=post)
    user.crawl("@bo.dk", discover__hops=0)
    (url,) = [r["url"] for r in user.posts("--include-context") if r["author"] == "anna.dk"]
    world.edit(post, "we keep it")
    world.post(bo, "again", ago=5, quote_of=post)
    user.crawl(None if then == "quoted again" else seed("bluesky"), discover__hops=0)
    assert history(user, url)[0]["content"]["text"] == "we close it"


def test_an_edit_of_a_flickr_video_is_a_version(user, world):
    post = world.post(
        world.person("flickr", "anna"),
        "we close it",
        ago=900,
        video=world.page("https://v.example/1.mp4", "x", "video/mp4"),
    )
    user.crawl(seed("flickr"), expect=None)
    world.edit(post, "we keep it")
    user.crawl(None, expect=None)
    (row,) = user.posts()
    assert (row["text"], row["versions"]) == ("we keep it", 2)


def test_counts_of_an_old_x_version_do_not_replace_the_latests(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    v1 = world.post(anna, "one", ago=900, likes=3)
    v2 = world.edit(v1, "two", ago=800)
    v2.likes = 500
    user.crawl("@anna")
    world.post(bo, "look", ago=70, quote_of=v1)
    user.crawl("@anna\n@bo")
    (row,) = [r for r in user.posts() if r["author"] == "anna"]
    assert (row["text"], row["likes"]) == ("two", 500)


def test_a_second_look_on_x_finds_an_edit(user, world):
    v1 = world.post(world.person("x", "anna"), "one #valg", ago=900)
    user.crawl("x search one", discover__hops=0)
    world.edit(v1, "two #valg", ago=100)
    user.crawl(None, history__paid="true", discover__hops=0)
    assert user.posts("--edited")


def test_an_imported_edit_survives_a_capture_of_the_first_version(user, world, sandbox):
    anna = world.person("x", "anna")
    v1 = world.post(anna, "one", ago=900)
    source = Archivist(user.folder, sandbox, "source")
    source.crawl("@anna")
    url = source.posts()[0]["url"]
    source.run("export", source.collection, "--format", "twarc", "-o", "a.jsonl")
    world.edit(v1, "two", ago=100)
    source.crawl(None)
    source.run("export", source.collection, "--format", "twarc", "-o", "b.jsonl")
    for f in "ab":
        user.run("import", f"{f}.jsonl", "-o", user.collection)
    user.crawl(url, discover__hops=0)
    assert "two" in user.run("history", user.collection, url).out


def test_a_lifted_withholding_or_flag_is_cleared(user, world):
    post = world.post(world.person("x", "anna"), "one", ago=900, withheld_in=["DE"], sensitive=True)
    user.crawl("@anna")
    post.withheld_in, post.sensitive = [], False
    user.crawl(None, history__paid="true")
    (row,) = user.posts()
    assert (row["withheld_in"], row["sensitive"]) == ([], False)


def test_page_text_survives_rebuild(user, world):
    page = world.page("https://avis.example/a", "<p>" + "Byrådet udvider havnen. " * 30)
    world.post(world.person("mastodon", HANDLES["mastodon"]), "read", links=[page])
    user.crawl(seed("mastodon") + "\n" + page)
    assert said(user, "--query", "havnen")
    world.resources[page].status = 404
    user.crawl(None, expect=None)
    before = said(user, "--query", "havnen")
    user.run("rebuild", user.collection)
    assert said(user, "--query", "havnen") == before


def exported(user, form, *options):
    user.run("export", user.collection, "--format", form, "-o", "out", *options)
    data = (user.folder / "out").read_bytes()
    if data[:2] != b"PK":
        return data
    z = zipfile.ZipFile(io.BytesIO(data))
    return b"".join(gzip.decompress(z.read(n)) if n.endswith(".gz") else z.read(n) for n in z.namelist())


def sheet(user, rows):
    (user.folder / "list.csv").write_text("twitter,party\n" + rows)
    user.crawl(None, "list.csv", "--metadata", "party")


def test_metadata_follows_the_sheet_after_a_rename(user, world):
    anna = world.person("x", "anna")
    world.post(anna, "first", ago=900)
    sheet(user, "@anna,Red\n")
    anna.handle = "mayor"
    world.post(anna, "second", ago=70)
    sheet(user, "@mayor,Blue\n")
    assert {r["text"]: r["party"] for r in user.posts()} == {"first": "Red", "second": "Blue"}


def test_where_with_an_empty_value_finds_posts_as_it_finds_seeds(user, world):
    world.post(world.person("x", "anna"), "a")
    world.post(world.person("x", "bo"), "b")
    sheet(user, "@anna,Red\n@bo,\n")
    assert b"x timeline bo" in exported(user, "seeds", "--where", "party=")
    assert user.texts("--where", "party=") == ["b"]


def test_a_withdrawn_account_is_not_named_in_the_history_of_others(user, world):
    post = world.post(world.person("x", "zorro"), "p", ago=900)
    world.post(world.person("x", "bo"), "look", quote_of=post)
    user.crawl("@zorro\n@bo")
    user.run("withdraw", user.collection, "@zorro")
    assert b"zorro" not in exported(user, "accounts")


def test_history_does_not_give_an_import_the_platforms_words(user, world, sandbox):
    world.post(world.person("x", "anna"), "real")
    source = Archivist(user.folder, sandbox, "source")
    source.crawl("@anna")
    source.run("export", source.collection, "--format", "twarc", "-o", "a.jsonl")
    file = user.folder / "a.jsonl"
    file.write_text(file.read_text().replace('"real"', '"forged"'))
    user.run("import", file, "-o", user.collection)
    user.crawl("@anna")
    first = history(user, user.posts()[0]["url"])[0]
    assert first["source"] == "import" and first.get("content", {}).get("text") != "real"


@pytest.mark.parametrize("query", ['"ny s*"', "ø" * 600 + "*"], ids=["many words", "long prefix"])
def test_a_prefix_that_is_too_much_gets_a_message(user, world, query):
    pages = [
        world.page(f"https://avis.example/{k}", "<p>ny stor " + " ".join(f"s{k}{n}" for n in range(6000)))
        for k in "abc"
    ]
    world.post(world.person("mastodon", HANDLES["mastodon"]), "ny stor havn", links=pages)
    user.crawl(seed("mastodon"))
    assert "the query" in user.run("search", user.collection, query, expect=2).err


@pytest.mark.parametrize("damage", ["meta.json, search", "meta.json, crawl", "segment, search"])
def test_a_damaged_index_is_made_anew(user, world, damage):
    anna = world.person("mastodon", HANDLES["mastodon"])
    world.post(anna, "havn")
    user.crawl(seed("mastodon"))
    folder = user.collection / "state/catalog/search"
    if "meta" in damage:
        (folder / "meta.json").write_text("")
    else:
        next(folder.glob("*.idx")).unlink()
    world.post(anna, "new", ago=0)
    if "crawl" in damage:
        user.crawl(None)
    assert "1 post matches" in user.run("search", user.collection, "havn").out


@pytest.mark.parametrize(
    "text, query", [("Lego™ er godt", "lego"), ("هٰذا كتاب", "هذا")], ids=["trade mark", "dagger alef"]
)
def test_a_word_is_found(user, world, text, query):
    world.post(world.person("mastodon", HANDLES["mastodon"]), text)
    user.crawl(seed("mastodon"))
    assert said(user, "--query", query) == [text]


def test_a_query_among_several_arguments_is_not_silently_a_phrase(user, world):
    world.post(world.person("mastodon", HANDLES["mastodon"]), "ny havn")
    user.crawl(seed("mastodon"))
    assert "one argument" in user.run("search", user.collection, "(havn OR bro)", "ny", expect=2).err


def test_a_plain_export_of_an_old_collection_has_its_history(user):
    format_1.unpack(user.folder)
    first = user.posts()
    user.run("search", user.collection)
    assert user.posts() == first


@pytest.mark.parametrize(
    ("platform", "change"),
    [("tumblr", "images"), ("tumblr", "alt"), ("tumblr", "links"), ("tumblr", "tags"), ("flickr", "images")],
)
def test_an_edit_that_leaves_the_text_is_a_version_with_a_citation_of_its_own(user, world, platform, change):
    post = world.post(world.person(platform, HANDLES[platform]), "look", 900, images=["https://p.example/1.svg"])
    user.crawl(seed(platform), expect=None)
    (row,) = user.posts()
    cited = re.search(r"\d{14}/(\S+?)<", views(user)[row["url"]])[1]
    new = {"images": ["https://p.example/2.svg"], "alt": "A boat", "links": ["https://a.example/"], "tags": ["havn"]}
    setattr(post, change, new[change])
    for _ in range(2):
        user.crawl(None, expect=None)
    seen = history(user, row["url"])
    assert [each["version"] for each in (seen[0], seen[-1])] == [1, 2]
    assert [media["url"] for media in seen[0]["content"]["media"]] == ["https://p.example/1.svg"]
    assert "{+" in user.run("history", user.collection, row["url"]).out
    assert "version 1</title>" in views(user)[cited]
    user.run("rebuild", user.collection)
    assert history(user, row["url"]) == seen


@pytest.mark.parametrize("state", ["suspended", "gone"])
@pytest.mark.parametrize("platform", HANDLES)
def test_an_account_that_closes_and_returns_has_both_in_its_history(user, world, platform, state):
    anna = world.person(platform, HANDLES[platform])
    world.post(anna, "one", 900)
    for anna.state in ("active", state, "active"):
        user.crawl(seed(platform), expect=None)
    states = [each["state"].partition(":")[0] for each in history(user, seed(platform))]
    assert [each for each, _ in itertools.groupby(states)] == ["present", "closed", "present"]


def test_words_that_were_edited_out_are_found_on_request(user, world):
    post = world.post(world.person("mastodon", HANDLES["mastodon"]), "we close the harbour", 900)
    user.crawl(seed("mastodon"))
    world.edit(post, "we keep the harbour", 100)
    user.crawl(None)
    assert said(user, "--query", "close") == []
    assert said(user, "--query", '"we close"', "--earlier-versions") == ["we keep the harbour"]
    assert said(user, "--query", "keep", "--earlier-versions") == ["we keep the harbour"]
    assert "1 more in an earlier version" in user.run("search", user.collection, "close").out


@pytest.mark.parametrize("what", ["post", "account"])
def test_a_tumblr_reblog_goes_with_any_post_whose_words_it_carries(user, world, what):
    post = first = world.post(world.person("tumblr", "anna"), "regretted", 900)
    for ago, name in ((800, "bo"), (700, "cy")):
        post = world.post(world.person("tumblr", name), f"by-{name}", ago, quote_of=post)
    world.post(post.author, "own", 600)
    user.crawl("tumblr timeline anna\ntumblr timeline cy", discover__hops=0)
    assert said(user, "--query", "regretted") == ["regretted", "regretted\nby-bo\nby-cy"]
    url = next(row["url"] for row in user.posts() if row["text"] == first.text)
    user.run("withdraw", user.collection, url if what == "post" else "tumblr timeline anna")
    assert said(user) == ["own"] and "0 posts match" in user.run("search", user.collection, "regretted").out
    assert b"regretted" not in exported(user, "wacz")


@pytest.mark.parametrize("platform", ["mastodon", "bluesky"])
def test_the_posts_of_a_suspended_account_are_not_called_deleted(user, world, platform):
    anna = world.person(platform, HANDLES[platform])
    post = world.post(anna, "one", 900)
    user.crawl(seed(platform))
    anna.state = "suspended"
    user.crawl(None, expect=None)
    user.run("audit", user.collection, "--all", *user.offline, expect=None)
    assert not user.posts("--deleted")
    assert history(user, user.posts()[0]["url"])[-1]["state"] == "closed"
    anna.state, post.deleted = "active", True
    user.crawl(None, expect=None)
    assert said(user, "--deleted") == ["one"]


@pytest.mark.parametrize("platform", ["tumblr", "bluesky"])
def test_a_new_link_title_is_a_version(user, world, platform):
    anna, page = world.person(platform, HANDLES[platform]), world.page("https://avis.example/", "<p>")
    post = world.post(anna, "look", 900, links=[page], link_title="Mayor resigns")
    user.crawl(seed(platform))
    post.link_title = "Mayor stays"
    user.crawl(None)
    assert [row["versions"] for row in user.posts("--query", "resigns", "--earlier-versions")] == [2]


def test_each_version_of_a_flickr_video_plays_its_own_file(user, world):
    post = world.post(world.person("flickr", "anna"), "film", 900)
    for number in (1, 2):
        post.video = world.page(f"https://v.example/play/{number}.mp4", str(number), "video/mp4")
        post.images = [world.image(f"https://p.example/{number}.svg")]
        user.crawl(seed("flickr"))
    played = [re.search(r"(?s)version (\d)</title>.*<video[^>]*(\d)\.mp4", html) for html in views(user).values()]
    assert sorted(found.groups() for found in played if found) == [("1", "1"), ("2", "2")]


@pytest.mark.parametrize("platform", HANDLES)
def test_a_cited_address_names_its_post(user, world, platform):
    world.post(world.person(platform, HANDLES[platform]), "one", 900)
    user.crawl(seed(platform))
    (row,) = user.posts()
    assert history(user, re.search(r"\d{14}/(\S+?)<", views(user)[row["url"]])[1]) == history(user, row["url"])


def test_an_empty_query_does_not_export_everything(user, world):
    world.post(world.person("x", "anna"))
    user.crawl("@anna")
    run = user.run("export", user.collection, "--format", "bag", "--query", " ", "-o", "bag", expect=2)
    assert "--query is empty" in run.err and not (user.folder / "bag").exists()


def test_seeds_and_browser_seeds_follow_the_posts_of_one_who_changed_party(user, world):
    anna = world.person("x", "anna")
    for ago, party in ((900, "Red"), (70, "Blue")):
        world.post(anna, f"as {party}", ago, links=[f"https://www.facebook.com/story.php?id={party}"])
        (user.folder / "list.csv").write_text(f"twitter,party\n@anna,{party}\n")
        user.crawl(None, "list.csv", "--metadata", "party", expect=None)
    for party in ("Red", "Blue"):
        assert re.findall(rb"id=(\w+)", exported(user, "browsertrix", "--where", f"party={party}")) == [party.encode()]
    assert b"x timeline anna" in exported(user, "seeds", "--where", "party=Red", "--query", "red")


def test_a_tag_with_a_nul_in_it_does_not_stop_the_catalog(user, world):
    world.post(world.person("tumblr", "anna"), "one", tags=["a\0b"])
    user.crawl(seed("tumblr"))
    assert said(user, "--query", "one") == ["one"]


def test_history_prints_the_photo_of_a_first_version(user, world):
    world.post(world.person("x", "anna"), "p", images=["https://pics.example/harbour.svg"])
    user.crawl("@anna")
    assert "Image: harbour.svg" in user.run("history", user.collection, user.posts()[0]["url"]).out
