"""Orders on a handle that several accounts have had, and what is told of orders that overlap."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from library import files_with, indexed
from test_reposts import erase, pair, posts_by, renamed  # noqa: F401

from socialcrawl.collection.subjects import PrefixKey, surts_of
from socialcrawl.publish.belongings import key_starts_under
from socialcrawl.util import urls

slow = pytest.mark.slow


@settings(max_examples=500)
@given(
    st.sampled_from(
        ["a.example", "www.a.example", "www2.a.example", "b.www.a.example", "www.www.a.example", "a.example:81"]
    ),
    st.lists(
        st.sampled_from(["/", "/", "bo", "Bo", ".", "..", "%41", "%2f", "é", "?", "x=1", "@", ";", "-", "index.html"]),
        max_size=8,
    ),
    st.integers(12, 50),
)
def test_the_key_of_each_url_under_a_prefix_starts_as_it_is_looked_for(host, parts, length):
    url = urls.clean(f"https://{host}/{''.join(parts)}")
    for surt in surts_of(url) if "%2f" not in url.lower() or ".." not in url else ():
        assert urls.index_key(url).startswith(tuple(key_starts_under(PrefixKey(surt[:length]))))


@slow
@pytest.mark.parametrize("way", ["imported", "harvested"])
def test_an_order_in_advance_is_not_used_up_by_an_old_file(user, world, way):
    posts_by(user, ("hers", 8, "cy", 2014))
    user.run("withdraw", user.collection, "@zelda")
    posts_by(user, ("former", 7, "zelda", 2009), ("renamed", 7, "bob", 2022))
    if way == "imported":
        posts_by(user, ("SECRET", 6, "zelda", 2024))
    else:
        world.post(world.person("x", "zelda"), "SECRET", 90)
        user.crawl("@zelda", expect=None)
    assert user.texts() == ["hers"] and not [url for _, url in indexed(user.collection) if "x.com/zelda" in url]
    assert "`x timeline id:7`" in user.run("status", user.collection, expect=3).out
    user.run("restore", user.collection, "x timeline id:7")
    user.run("rebuild", user.collection)
    assert sorted(user.texts()) == ["former", "hers", "renamed"]
    user.run("status", user.collection)
    user.run("restore", user.collection, "@zelda", expect=None)
    assert ("SECRET" in user.texts()) == (way == "imported")  # the crawl did not ask for it


@slow
def test_once_the_platform_has_shown_who_has_the_handle_a_later_owner_is_left_alone(user, world):
    world.post(zelda := world.person("x", "zelda"), "SECRET", 90, tags=["t"])
    posts_by(user, ("hers", 8, "cy", 2014))
    user.run("withdraw", user.collection, "@zelda")
    posts_by(user, ("old", int(zelda.id), "zelda", 2009))
    user.crawl("x search #t")
    posts_by(user, ("later", 7, "zelda", 2024))
    assert sorted(user.texts()) == ["hers", "later"]


@slow
def test_a_restore_by_a_handle_that_has_since_passed_on_names_the_account_that_is_withdrawn(user):
    posts_by(user, ("six", 6, "zelda", 2015))
    user.run("withdraw", user.collection, "@zelda")
    posts_by(user, ("seven", 7, "zelda", 2020))
    assert "`x timeline id:6`" in user.run("restore", user.collection, "@zelda", expect=1).out


@slow
def test_each_of_several_orders_on_a_subject_is_stated_and_a_restore_says_which_it_ends(user, renamed):  # noqa: F811
    folder, one, _ = renamed
    user.run("withdraw", one.collection, "@first", "--reason", "court")
    user.run("withdraw", folder, "@first", "--reason", "embargo", "--until", "2999-01-01")
    assert ": court; " in user.run("locate", one.collection, "@first").out
    out = user.run("restore", one.collection, "@first").out
    assert "court" in out and "stands in its other collections" in out


@slow
def test_an_erasure_names_an_order_on_a_prefix_that_has_the_handle(user):
    posts_by(user, ("six", 6, "zelda", 2015), ("hers", 8, "cy", 2014))
    user.run("withdraw", user.collection, prefix := "https://x.com/zelda/*")
    assert "`erase` that prefix too" in erase(user, "@zelda")
    erase(user, prefix)
    assert not files_with(b"zelda", user.collection)


@slow
def test_one_run_due_finishes_what_a_later_collection_finds_under_an_order(user, pair):  # noqa: F811
    folder, one, other = pair
    posts_by(other, ("earlier", 6, "first", 1999))
    user.run("withdraw", folder, "@new")
    posts_by(one, ("renamed", 6, "new", 2018))
    user.run("run-due", folder)
    user.run("verify", folder)


@slow
@pytest.mark.parametrize(
    "damaged", ["b/records/events.jsonl", "b/records/harvests/*", "b/indexes/*", ".orders/events.jsonl", ".orders"]
)
def test_verify_on_a_set_finds_what_it_finds_in_each_collection_and_in_the_sets_orders(user, renamed, damaged):  # noqa: F811
    folder = renamed[0]
    user.run("withdraw", folder, "@cy")
    user.run("verify", folder)
    path = min(folder.glob(damaged))
    shutil.rmtree(path) if path.is_dir() else path.write_bytes(b"")
    assert "\nb: " in "\n" + user.run("verify", folder, expect=1).out


@slow
@pytest.mark.parametrize("on", ["a collection", "a set"])
@pytest.mark.parametrize("steps", ["erase:6", "restore:6 restore:7", "withdraw:7 restore:6", "erase:6 restore:7"])
def test_the_order_on_a_handle_outlasts_what_is_done_to_its_earlier_owners(user, world, pair, on, steps):  # noqa: F811
    folder, one, _ = pair
    root = folder if on == "a set" else one.collection
    posts_by(one, ("hers", 8, "cy", 2014))
    user.run("withdraw", root, "@zelda", "--reason", "court")
    posts_by(one, ("six", 6, "zelda", 2015), ("seven", 7, "zelda", 2020))
    for command, id in (step.split(":") for step in steps.split()):
        run = user.run(command, root, f"x timeline id:{id}", "--reason", "r", *["--yes"][: command == "erase"])
        assert ("`erase` that handle" in run.out) == (command == "erase")
    assert "court" in user.run("status", root).out and "court" in user.run("locate", root, "@zelda").out
    world.post(world.person("x", "zelda"), "SECRET", 90, tags=["t"])
    one.crawl("x search #t")
    restored = [text for id, text in (("6", "six"), ("7", "seven")) if f"restore:{id}" in steps]
    assert sorted(one.texts()) == sorted(["hers", *restored])


@slow
def test_and_goes_when_that_handle_is_erased(user):
    posts_by(user, ("hers", 8, "cy", 2014))
    user.run("withdraw", user.collection, "@zelda")
    posts_by(user, ("six", 6, "zelda", 2015))
    assert "`erase` that handle" in erase(user, "@zelda")
    erase(user, "@zelda")
    assert not files_with(b"zelda", user.collection)


@slow
def test_locate_states_the_orders_on_a_posts_author_and_on_an_accounts_posts(user):
    posts_by(user, ("six", 6, "zelda", 2015))
    user.run("withdraw", user.collection, "x post 2015", "--reason", "libel")
    user.run("withdraw", user.collection, "@zelda", "--reason", "court")
    user.run("withdraw", user.collection, "@zelda", "--until", "2999-01-01")
    for name in ("x post 2015", "@zelda"):
        out = user.run("locate", user.collection, name).out
        assert "libel" in out and "court" in out and "2999-01-01" in out


@slow
def test_a_collection_that_is_new_or_damaged_hides_no_other_of_its_set(user, renamed):  # noqa: F811
    folder, one, _ = renamed
    (folder / "0").mkdir()
    (folder / "0/socialcrawl.toml").write_text("format = 1\n")
    user.run("withdraw", folder, "@cy", "--reason", "court")
    assert user.run("status", folder).out.count("court") == 3
    user.run("run-due", folder)
    user.run("import", "1999.json", "-o", folder / "0")
    assert "hers" not in user.run("export", folder / "0").out
    (one.collection / "records/events.jsonl").write_text("junk\n")
    assert user.run("status", folder, expect=1).out.count("court") == 2


@slow
def test_an_embargo_is_cut_short_only_by_one_with_the_same_reason(user):
    posts_by(user, ("six", 6, "zelda", 2015))
    for reason, year, ends in (
        ("a", 2900, 2900),
        ("a", 2800, 2800),
        ("b", 2700, 2800),
        ("c", 2950, 2950),
        ("c", 2100, 2800),
        ("", 2990, 2990),
        ("", 2100, 2990),
    ):
        out = user.run("withdraw", user.collection, "@zelda", "--reason", reason, "--until", f"{year}-01-01").out
        assert f"until {ends}" in out and f"x 6, until {ends}" in user.run("status", user.collection).out


@slow
def test_an_erasure_by_handle_does_not_take_the_namesake_who_was_restored(user):
    posts_by(user, ("hers", 8, "cy", 2014))
    user.run("withdraw", user.collection, "@zelda")
    posts_by(user, ("six", 6, "zelda", 2015), ("seven", 7, "zelda", 2020))
    erase(user, "x timeline id:6")
    user.run("restore", user.collection, "x timeline id:7")
    erase(user, "@zelda", expect=2)
    assert sorted(user.texts()) == ["hers", "seven"]


@slow
def test_the_order_on_a_handle_also_outlasts_the_restore_of_its_present_owner_among_several(user, world):
    world.post(zelda := world.person("x", "zelda"), "present", 90, tags=["t"])
    posts_by(user, ("hers", 8, "cy", 2014))
    user.run("withdraw", user.collection, "@zelda", "--reason", "court")
    posts_by(user, ("six", 6, "zelda", 2015))
    user.crawl("x search #t")
    for id in (6, zelda.id):
        user.run("restore", user.collection, f"x timeline id:{id}")
    assert "court" in user.run("status", user.collection).out and len(user.texts()) == 3


@slow
def test_a_collections_own_order_does_not_keep_what_it_finds_from_the_set(user, pair):  # noqa: F811
    folder, one, other = pair
    posts_by(one, ("hers", 8, "cy", 2014))
    posts_by(other, ("earlier", 6, "first", 1999))
    for root in (folder, one.collection):
        user.run("withdraw", root, "@new")
    posts_by(one, ("renamed", 6, "new", 2018))
    assert not other.texts()


@slow
def test_verify_takes_a_bag_for_no_set_and_goes_past_a_collection_without_warcs(user, renamed):  # noqa: F811
    folder, one, _ = renamed
    user.run("withdraw", folder, "@cy")
    user.run("export", one.collection, "--format", "bag", "-o", "bag")
    user.run("verify", "bag")
    (folder / "0/records/journal").mkdir(parents=True)
    (folder / "0/socialcrawl.toml").write_text("format = 1\n")
    counted = user.run("verify", folder).out.splitlines()[-1]
    (folder / "loose.warc.gz").write_bytes(b"junk")
    out = user.run("verify", folder, expect=1).out
    assert "loose.warc.gz" in out and out.splitlines()[-1].split()[0] == counted.split()[0] != "0"
