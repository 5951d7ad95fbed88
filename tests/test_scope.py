"""National scope: language, place, accounts and URLs."""

import csv
import json
import sys
from collections import defaultdict

import pytest
from harness import hits
from hypothesis import given
from hypothesis import strategies as st
from socialcrawl_extractors.rules.gazetteer import locate
from socialcrawl_extractors.x.sandbox import post_url

from socialcrawl.cli.demo import score
from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin import Account, Author, Post
from socialcrawl.sandbox.country import SEEDS, Country
from socialcrawl.util.errors import InputError

DA = "Byrådet har i aften besluttet at udvide havnen, men ingen ved endnu, hvad det kommer til at koste."
NB = "Bystyret har i kveld bestemt seg for å utvide havna, men ingen vet ennå hva det kommer til å koste."
NN = "Bystyret har i kveld bestemt seg for å utvide hamna, men ingen veit enno kva det kjem til å koste."
EN = "The council decided tonight to enlarge the harbour, but nobody knows yet what it will cost."
KL = "Ullumi silagissuaq, meeqqat silami pinnguarput angajoqqaallu illumi kaffisorlutik oqaloqatigiipput."
HE = "מועצת העיר החליטה הערב להרחיב את הנמל, אבל איש אינו יודע עדיין כמה זה יעלה."


def rules(**scope):
    return Plugins({f"scope.{key}": value for key, value in scope.items()}).rules


@pytest.fixture(scope="module")
def danish():
    return rules(lang=["da"])


def kept(chain, text="", author=None, **post):
    return chain.post(Post("1", "", text=text, **post), author or Author("x", None)).accepted


def shares_kept(chain, corpus, half, label=""):
    texts = defaultdict(list)
    with (corpus / "language/labelled.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            texts[row["set"], row["language"]].append(row["text"])
    halves = {name: found[half::2] for name, found in texts.items()}
    halves["tweets", "no"] = halves["tweets", "nb"] + halves["tweets", "nn"]
    return {name: (sum(kept(chain, text, lang=label) for text in found), len(found)) for name, found in halves.items()}


def test_language_targets_on_the_sample(danish, corpus):
    counts = shares_kept(danish, corpus, half=1)
    print(counts)
    share = {name: count / total for name, (count, total) in counts.items()}
    assert share["tweets", "da"] >= 0.99 and share["arto", "da"] >= 0.90
    assert share["tweets", "no"] <= 0.01 and share["sentences", "sv"] <= 0.01


@pytest.mark.parametrize("label", ["da", "no", "und", "qme", "en", ""])
def test_a_label_does_not_overrule_clear_text(danish, label):
    assert kept(danish, DA, lang=label) and not kept(danish, NB, lang=label) and not kept(danish, EN, lang=label)


def test_a_short_post_takes_its_authors_verdict_then_its_label(danish):
    assert kept(danish, "Ja! https://t.co/abc @someone", Author("x", None, texts=[DA, EN]), lang="no")
    assert not kept(danish, "Ja!", Author("x", None, texts=[NB]), lang="da")
    assert kept(danish, "Ja!", lang="en") and not kept(danish, "Ja!", lang="sv")


@pytest.mark.parametrize(
    ("code", "ours", "theirs"),
    [
        ("dan", [DA], [NB]),
        ("da-DK", [DA], [NB]),
        ("no", [NB, NN], [DA]),
        ("nob", [NB], [NN]),
        ("iw", [HE], [EN]),
        ("kl", [KL], [DA]),
    ],
)
def test_language_codes(code, ours, theirs):
    chain = rules(lang=[code])
    assert all(kept(chain, text) for text in ours) and not any(kept(chain, text) for text in theirs)


def test_a_language_that_cannot_be_detected_stops_the_crawl_before_it_starts(user, sandbox, monkeypatch):
    assert "no detector knows it" in user.crawl("kb.dk", "--lang", "dk", expect=2).err
    assert "two letters" in user.crawl("kb.dk", "--country", "Denmark", expect=2).err
    assert not sandbox.hits and not user.collection.exists()
    monkeypatch.setitem(sys.modules, "pycld2", None)
    with pytest.raises(InputError, match="pip install pycld2"):
        rules(lang=["kl"])


LOCATIONS = {
    "DK": "Kbh|Århus, DK|🇩🇰|København Ø|2200 Kbh N|Viborg|Skagen|Fyn|Danmark|dk|Bor i Odense|Copenhagen Denmark|Nørrebro|Dänemark",
    "FO": "Tórshavn|Torshavn|Klaksvík|Faroe Islands|Føroyar",
    "US": "Denmark, Wisconsin|Denmark WI|Copenhagen, NY|Paris, Texas|Atlanta, Georgia|Los Angeles, CA|Denmark, Maine, USA",
    "AU": "Denmark, Western Australia",
    "GB": "Denmark Hill, London|London, UK",
    "JP": "東京",
    "DE DK": "Berlin / Copenhagen|Berlin, Copenhagen",
    "": "Earth|Home|she/her|Georgia|in your head|no|",
}


@pytest.mark.parametrize("countries", LOCATIONS)
def test_free_text_locations(countries):
    for text in LOCATIONS[countries].split("|"):
        assert {place.country for place in locate(text)} == set(countries.split()), text


@given(
    st.lists(
        st.one_of(st.sampled_from(["Denmark", ", ", "/", " ", "WI", "(", "in", "🇩", "🇰"]), st.text(max_size=3))
    ).map("".join)
)
def test_any_location_can_be_read(text):
    assert all(len(place.country) == 2 for place in locate(text))


def test_areas(tmp_path):
    square = [[8, 54], [13, 54], [13, 58], [8, 58]]
    hole = [[10, 56], [10.5, 56], [10.5, 56.3], [10, 56.3]]
    path = tmp_path / "area.geojson"
    path.write_text(
        json.dumps({"type": "Feature", "geometry": {"type": "MultiPolygon", "coordinates": [[square, hole]]}})
    )
    copenhagen, aarhus, oslo = (12.57, 55.68), (10.2, 56.15), (10.75, 59.91)
    for scope, inside in (
        ({"radius": "55.7,12.5,20km"}, [copenhagen]),
        ({"box": "8,54,13,58"}, [copenhagen, aarhus]),
        ({"box": "12,54,-170,58"}, [copenhagen]),
        ({"polygon": str(path)}, [copenhagen]),
        ({"country": ["dk"]}, [copenhagen, aarhus]),
    ):
        chain = rules(**scope)
        assert [point for point in (copenhagen, aarhus, oslo) if kept(chain, point=point)] == inside
        assert kept(chain, author=Author("x", Account("1", "a", location="Kbh")))


def test_why_says_which_evidence_decided_and_the_unplaced_have_a_policy(user, world):
    nowhere, local = world.person("x", "nowhere"), world.person("x", "local", location="Århus, DK")
    posts = {
        "the coordinates 55.68, 12.57: in DK": world.post(nowhere, "point klima", point=(12.57, 55.68)),
        "the place 'DK'": world.post(nowhere, "place klima", country="DK"),
        "the profile's location 'Århus, DK'": world.post(local, "profile klima"),
        "rejected by rule place: no coordinates": world.post(nowhere, "nothing klima"),
    }
    world.post(nowhere, "abroad klima", point=(13.0, 55.6))
    user.crawl("x search klima", "--country", "DK", discover__hops=0)
    assert user.texts() == ["place", "point", "profile"]
    for evidence, message in posts.items():
        assert evidence in user.why(post_url(message))
    user.crawl(None, scope__keep_unplaced=True)
    assert user.texts() == ["nothing", "place", "point", "profile"]


def test_a_foreign_account_costs_one_small_page_and_leads_nowhere(user, world, sandbox):
    anna, ola, friend, tove = (world.person("x", name) for name in ("anna", "ola", "friend", "tove"))
    world.post(anna, EN, mentions=[ola, tove])
    link = world.page("https://nabo.example/", f"<p>{DA}")
    for number in range(40):
        world.post(ola, DA if number == 3 else NB, ago=200 + number, label="no", links=[link], mentions=[friend])
        world.post(tove, EN if number % 3 else DA, ago=200 + number)
    run = user.crawl("@anna", "--lang", "da", discover__hops=2)
    assert [hit.url.count("max_results=10&") for hit in hits(sandbox, f"/{ola.id}/tweets")] == [1]
    assert not hits(sandbox, "nabo.example") and not hits(sandbox, f"/{friend.id}/")
    assert [sum(row["author"] == name for row in user.posts()) for name in ("anna", "ola", "tove")] == [1, 1, 14]
    assert (
        "rejected by rule language: 1 of 10 texts" in user.why("@ola") and "Accounts left out: 1 by language" in run.out
    )

    user.crawl(None, "--lang", "da,no")  # what was refused is judged again
    assert sum(row["author"] == "ola" for row in user.posts()) == 40 and link in user.captured()


def test_linked_pages_are_judged_on_their_own_after_their_redirects(user, world):
    anna, stranger = world.person("x", "anna"), world.person("x", "stranger")
    pages = {
        "https://danish.example/": (f'<html lang="en"><p>{DA} {DA}', True),
        "https://norsk.example/": (f'<html lang="da"><p>{NB} {NB}<img src=bilde>', False),
        "https://english.dk/": (f"<p>{EN} {EN}", True),
        "https://listed.example/": (f"<p>{EN} {EN}", True),
        "https://wordless.example/": ("<p>2026", True),
    }
    for url, (html, _) in pages.items():
        world.post(
            stranger, f"klima {DA}", links=[world.redirect(f"https://bit.ly/{url[8:12]}", world.page(url, html))]
        )
    own, seed = (world.page(f"https://{name}.example/", f"<p>{EN} {name} {EN}") for name in ("own", "seed"))
    world.post(anna, EN, links=[own])
    user.crawl(f"x search klima\n@anna\n{seed}\n+listed.example", "--lang", "da", "--country", "DK")
    assert {url for url in pages if url in user.captured()} == {url for url, (_, wanted) in pages.items() if wanted}
    assert {own, seed} <= user.captured() and "https://norsk.example/bilde" not in user.captured()
    assert user.logged("https://norsk.example/")[1] == "-5000"
    assert "rejected by rule language: detected no" in user.why("https://norsk.example/")

    world.post(anna, EN, ago=1, links=["https://norsk.example/"])  # now a seed links to it
    user.crawl(None)
    assert "https://norsk.example/bilde" in user.captured()


def test_handles_on_the_national_domain(user, world):
    for handle in ("a.dk", "b.no"):
        world.post(world.person("bluesky", handle), f"{handle} klima {EN}")
    for handle in ("c@social.dk", "d@social.example"):
        world.post(world.person("mastodon", handle), f"{handle} {EN}", tags=["klima"])
    user.crawl("bluesky search klima\nhttps://social.example/tags/klima", "--country", "DK")
    assert user.texts() == ["a.dk", "c@social.dk"]


def test_an_exclusion_holds_on_seeds_redirects_and_embeds(user, world, sandbox):
    world.page(
        "http://site.example/", "<img src=//ads.example/1><img src=//a.ads.example/2><img src=x.exe><iframe src=go>"
    )
    world.redirect("http://site.example/go", "https://ads.example/3")
    world.post(world.person("x", "anna"), links=["https://ads.example/4"], images=["https://ads.example/5"])
    user.crawl("site.example\n@anna\nads.example\n-ads.example", scope__exclude_regex=r".*\.exe", expect=3)
    assert not [hit for hit in sandbox.hits if "ads." in hit.url or "exe" in hit.url]
    assert "rule exclusions" in user.why("https://ads.example/3")
    assert "would be rejected" in user.run("why", user.collection, "https://ads.example/9", expect=1).out


def test_hop_limits_and_budgets_per_host(user, world):
    for host in ("a", "b"):
        for number in range(10):
            world.page(f"http://{host}.example/{number}", f"<a href={number + 1}>")
    user.crawl("a.example/0", web__hops=9, scope__max_hops=3)
    assert len(user.captured()) == 4
    user.crawl("b.example/0", scope__max_hops="none", limits__urls_per_host=5, expect=3)
    assert sum("b.example" in url for url in user.captured()) == 5 and user.logged("http://b.example/5")[1] == "-5003"


def test_scope_goes_into_the_query_only_on_request_and_is_then_a_gap(user, world):
    anna = world.person("x", "anna")
    world.post(anna, f"mislabelled klima {DA}", ago=500, label="no")
    world.post(anna, f"labelled klima {DA}")
    assert (
        "mislabels"
        in user.crawl("x search klima", "--lang", "da", scope__in_query=True, discover__hops=0, expect=3).out
    )
    assert user.texts() == ["labelled"]
    user.crawl(None, scope__in_query=False)
    assert user.texts() == ["labelled", "mislabelled"]


def test_recall_and_precision_on_the_sandboxs_country(user, world):
    Country(world)
    user.crawl(SEEDS, "--lang", "da,fo", "--country", "DK,FO")
    recall, precision, count = score(world, user.collection)
    assert recall >= 0.98 and precision >= 0.98 and count < 0.7 * len(world.messages)
