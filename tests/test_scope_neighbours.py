"""Scope among close languages. The texts are made up and model-labelled."""

from functools import cache

import pytest

from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin import Account, Author, Post, Reply, WebPage

EN = "The council decided tonight to enlarge the harbour, but nobody knows yet what it will cost."
SHARED = "Gradska uprava je danas odlučila da proširi luku, ali se još ne zna koliko će to koštati."
CYRILLIC = "Градска управа је данас одлучила да прошири луку, али се још не зна колико ће то коштати."
MALAY = "Mereka akan membuka jalan baru di tengah kota pada bulan depan untuk semua orang."


@cache
def rules(lang):
    return Plugins({"scope.lang": [lang]}).rules


def kept(lang, text, label="", author=None, **post):
    return rules(lang).post(Post("1", "", text=text, lang=label, **post), author or Author("x", None)).accepted


def page(text, url="https://site.example/", claimed=""):
    return WebPage(Reply(url, 200, {}, b""), lambda: (f"{text} {text}", claimed))


@pytest.mark.parametrize("scope", [{"scope.radius": "55.7,12.5,20"}, {"scope.country": ["DK"]}])
def test_with_no_language_named_no_page_is_refused(scope):
    assert Plugins(scope).rules.page(page(EN)).accepted


@pytest.mark.parametrize(("text", "group"), [(SHARED, ["sr", "hr", "bs", "cnr"]), (MALAY, ["ms", "id"])])
def test_the_label_decides_between_twins(text, group):
    for lang in group:
        assert [label for label in group if kept(lang, text, label)] == [lang]
        assert [label for label in group if rules(lang).page(page(text, claimed=label)).accepted] == [lang]
        assert not kept(lang, EN, lang)


@pytest.mark.parametrize(
    "clue",
    [
        {"author": Author("x", None, label="sr")},
        {"author": Author("x", None, texts=[CYRILLIC])},
        {"author": Author("x", Account("1", "a", location="Novi Sad"))},
        {"author": Author("bluesky", Account("1", "a.rs"), domain_handle=True)},
        {"country": "RS"},
        {"point": (20.46, 44.82)},
    ],
)
def test_then_the_author_or_the_place(clue):
    assert kept("sr", SHARED, "und", **clue) and not kept("hr", SHARED, "und", **clue)
    assert kept("hr", SHARED, "hr", **clue)


def test_accounts_and_pages_are_placed_too():
    author, posts = Author("x", Account("1", "a", location="Beograd")), [Post("1", "", text=SHARED)]
    assert [lang for lang in ("sr", "hr") if rules(lang).account(author, posts).accepted] == ["sr"]
    assert [lang for lang in ("sr", "hr") if rules(lang).page(page(SHARED, "https://a.rs/")).accepted] == ["sr"]


def test_a_toss_up_with_no_clue_is_kept():
    text = "Danas je u gradu otvorena nova škola, a radovi su trajali dvije godine."
    assert all(kept(lang, text) for lang in ("hr", "bs", "cnr", "sh")) and kept("sr", SHARED)


def test_cyrillic_is_not_croatian():
    assert not kept("hr", CYRILLIC, "hr") and kept("sr", CYRILLIC, "hr", country="BA") and kept("bs", CYRILLIC, "bs")


def test_the_label_decides_a_close_call_between_near_languages():
    text = "Dette er ikke noko problem for kommunen, og det er godt for alle."
    assert kept("nb", text, "nb") and kept("nn", text, "nn") and not kept("nn", text, "nb")


def test_a_label_does_not_overrule_clear_text_in_a_near_language():
    slovak = "Mestská rada sa dnes večer rozhodla rozšíriť prístav, ale nikto ešte nevie, koľko to bude stáť."
    assert kept("sk", slovak, "cs") and not kept("cs", slovak, "cs")


def test_a_macrolanguage_covers_its_members():
    assert kept("ar", "انا مش عارف هو عايز ايه دلوقتي بس احنا هنروح بكره الصبح علشان نشوف الموضوع ده", "ar")
    assert kept("zh", "我哋今日唔去飲茶喇，佢話聽日先得閒，你哋點睇呀？", "zh")


@pytest.mark.parametrize(
    ("danish", "norwegian"),
    [
        ("Det kommer an på, hvad de vil med den.", "Det kommer an på hva de vil med den."),
        ("Hele afdelingen er samlet til et møde.", "Hele avdelingen er samlet til et møte."),
        ("Det er et svært spørgsmål.", "Det er et vanskelig spørsmål."),
    ],
)
def test_spelling_parts_danish_from_norwegian(danish, norwegian):
    assert kept("da", danish) and not kept("da", norwegian)
    assert kept("no", norwegian) and not kept("no", danish)


@pytest.mark.parametrize(
    ("lang", "text"),
    [
        ("da", "Det koster otte kroner pr. styk."),
        ("da", "Kunne du tale med kunderne om det?"),
        ("da", "Hun savner ham og børnene."),
        ("no", "Han husker ikke hendelsen særlig godt."),
        ("no", "Begge deler er dårlig for markedet."),
        ("no", "Det er muligens en god forklaring på det hele."),
        ("sv", "Han har varit med om det."),
    ],
)
def test_a_short_scandinavian_sentence_is_kept_by_its_own_language_only(lang, text):
    assert [code for code in ("da", "no", "sv") if kept(code, text)] == [lang]


@pytest.mark.slow
@pytest.mark.parametrize("lang", ["sr", "hr"])
def test_a_crawl_parts_twins_by_label_author_and_place(user, world, lang):
    for code, town, country in (("sr", "Novi Sad", "RS"), ("hr", "Zagreb", "HR")):
        for clue, location, details in (
            ("label", "", {"label": code}),
            ("profile", town, {"label": "und"}),
            ("place", "", {"label": "und", "country": country}),
        ):
            world.post(world.person("x", f"{clue}_{code}", location=location), f"{SHARED} klima", **details)
        author = world.person("x", f"author_{code}")
        for ago, label in enumerate((code, code, "und")):
            world.post(author, f"{SHARED} klima", ago=200 + ago, label=label)
    user.crawl("x search klima", "--lang", lang, discover__hops=0)
    expected = [f"{clue}_{lang}" for clue in ("author", "author", "author", "label", "place", "profile")]
    assert sorted(post["author"] for post in user.posts()) == expected


@pytest.mark.parametrize("lang", ["sr", "hr"])
def test_an_authors_labels_also_decide_the_posts_that_were_read_before_them(user, world, lang):
    authors = {code: world.person("x", f"author_{code}") for code in ("sr", "hr")}
    for ago, labels in ((900, ("und", "und")), (200, authors)):
        for author, label in zip(authors.values(), labels, strict=True):
            for number in range(1 + (label == "und")):
                world.post(author, f"{SHARED} klima", ago=ago + number, label=label)
        user.crawl("x search klima", "--lang", lang, discover__hops=0)
    assert [post["author"] for post in user.posts()] == [f"author_{lang}"] * 3
