"""Search, and the selections that exports share with it."""

import csv
import io
import json
import random
import sys
import zipfile
from datetime import datetime

import pyarrow.parquet
import pytest
from harness import Archivist
from hypothesis import given
from hypothesis import strategies as st
from test_export import contents

from socialcrawl.export import Selection, posts
from socialcrawl.export.formats import preview
from socialcrawl.plugin import iso
from socialcrawl.sandbox import DAY, Sandbox
from socialcrawl.search.query import parse
from socialcrawl.util.errors import InputError

PAGE = "https://www.avis.example/story"


def found(user, *arguments):
    out = user.run("search", user.collection, "--json", *arguments).out
    return [json.loads(line)["text"].split()[0] for line in out.split("\n") if line]


def matching(user, query):
    return sorted(row["text"].split()[0] for row in posts(user.collection, Selection(query=query)))


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    with Sandbox() as sandbox, Archivist(tmp_path_factory.mktemp("search"), sandbox) as user:
        world = sandbox.world
        anna, bo = world.person("mastodon", "anna@a.example"), world.person("x", "bo")
        world.page(PAGE, "<title>News</title><p>The ferry is late<script>hidden()</script>")
        texts = {
            "danish": "Vi får en ny HAVN i Århus",
            "plain": "far havnen aarhus",
            "german": "Die Straße",
            "greek": "Η Αθήνα σήμερα",
            "turkish": "İstanbul ve Isparta",
            "russian": "Привет, МИР",
            "chinese": "今天北京大学开会",
            "japanese": "東京タワーに行きました",
            "thai": "ฉันรักประเทศไทย",
            "korean": "서울에서 만나요",
            "hindi": "किताब अच्छी है",
            "arabic": "مَرْحَبًا بالعالم",
            "decomposed": "bla\u030abær 🇩🇰 🚢",
        }
        for number, (name, text) in enumerate(texts.items()):
            world.post(anna, f"{name} {text}", ago=9000 + number, label="und")
        world.post(anna, "photo", 800, images=["https://pics.example/1.svg"], alt="A red lighthouse", label="en")
        world.post(anna, "poll", 700, poll={"Bridge": 2, "Tunnel": 3}, warning="Politics", tags=["Valg"])
        world.post(bo, "link", 3 * DAY, links=[world.redirect("https://short.example/a", PAGE)])
        world.post(bo, "mention", 600, mentions=[world.person("x", "carl")], tags=["valg"])
        (user.folder / "list.csv").write_text("account,party\n@anna@a.example,Grøn\n@bo,Blå\n")
        user.crawl(None, "list.csv", "--metadata", "party", "--column", "account")
        yield user


@pytest.mark.parametrize(
    ("query", "expected"),
    {
        "havn": "danish",
        "FÅR": "danish",
        "far": "plain",
        "århus": "danish",
        "havn*": "danish plain",
        '"ny havn"': "danish",
        "“ny hav*”": "danish",
        '"havn ny"': "",
        "havn* -århus": "plain",
        "havn* AND NOT (århus OR mir)": "plain",
        "far OR strasse havn": "plain",
        "(far OR strasse) NOT havn": "german plain",
        "ΑΘΗΝΑ": "greek",
        "istanbul ısparta": "turkish",
        "мир": "russian",
        "北京": "chinese",
        "京北": "",
        "タワー": "japanese",
        "ประเทศไทย": "thai",
        "서울": "korean",
        "किताब": "hindi",
        "कताब": "",
        "مرحبا": "arabic",
        "BLÅBÆR 🚢": "decomposed",
        "lighthouse": "photo",
        "tunnel politics": "poll",
        '"bridge tunnel"': "",
        "ferry link": "link",
        "hidden": "",
        "#valg": "mention poll",
    }.items(),
)
def test_queries(held, query, expected):
    assert matching(held, query) == expected.split()


@pytest.mark.parametrize(
    ("options", "expected"),
    {
        "--platform x": "mention link",
        "--account bo": "mention link",
        "--account https://a.example/@anna --lang en": "photo",
        "--seed @bo --hashtag #VALG": "mention",
        "--where party=BLÅ": "mention link",
        "--mention @Carl": "mention",
        "--host avis.example": "link",
        "--host example --platform x": "link",
        "--host vis.example": "",
        "--media": "photo",
        "ferry --skip-pages": "",
        "--limit 2 --offset 1": "poll photo",
    }.items(),
)
def test_filters_and_order(held, options, expected):
    assert found(held, *options.split()) == expected.split()


def test_the_count_and_the_facets(held):
    out = held.run("search", held.collection, "valg", "OR", "ferry", "--limit", 1).out
    assert "3 posts match; these are 1 to 1." in out and "platform: x (2), mastodon (1)" in out
    assert "account: x @bo (2)" in out and "hashtag: valg (2)" in out and "host: avis.example (1)" in out


@pytest.mark.parametrize(
    ("query", "cause"),
    {
        '"open': "character 1: this quotation mark",
        "a (b OR c": "character 3: this bracket",
        "a) b": "closes no bracket",
        "a AND": "must follow AND",
        "OR a": "before OR",
        "()": "before )",
        "*havn": "only at the end",
        "*": "no letter",
        "from:anna": "Filters are options",
        "(" * 99 + "a" + ")" * 99: "inside each other",
        "a " * 9999: "longer than",
    }.items(),
    ids=range(11),
)
def test_a_malformed_query_gets_a_message_and_no_file(held, query, cause):
    assert cause in held.run("export", held.collection, "--query", query, "-o", "bad.jsonl", expect=2).err
    assert not (held.folder / "bad.jsonl").exists()


@given(st.lists(st.sampled_from([*'()"*-“ aå北:\\/.', " AND ", " OR ", " NOT ", "\0"]), max_size=12))
def test_any_query_is_read_or_refused(parts):
    try:
        node = parse(text := "".join(parts))
    except InputError as error:
        assert "at character" in str(error)
    else:
        assert (node is None) == (not text.strip())


@pytest.mark.parametrize(
    "form", ["jsonl", "csv", "ids", "twarc", "graphml", "accounts", "hosts", "heritrix", "cdx", "wacz"]
)
def test_every_format_takes_the_selection(held, form):
    def export(query):
        held.run("export", held.collection, "--format", form, "--query", query, "-o", "out")
        return (
            contents(held.folder / "out")
            if zipfile.is_zipfile(held.folder / "out")
            else (held.folder / "out").read_bytes()
        )

    (row,) = held.posts("--query", "ferry")
    sign = {
        "hosts": "avis.example",
        "heritrix": "avis.example",
        "graphml": row["author_id"],
        "accounts": row["author_id"],
    }
    assert sign.get(form, row["id"]).encode() in export("ferry")
    assert sign.get(form, row["id"]).encode() + b'"' * (form in ("graphml", "accounts")) not in export("lighthouse")


def test_parquet_has_types_and_tables_have_the_new_columns(held):
    held.run("export", held.collection, "--format", "parquet", "--query", "poll", "-o", "posts.parquet")
    (row,) = pyarrow.parquet.read_table(held.folder / "posts.parquet").to_pylist()
    assert (row["poll_options"], row["poll_votes"], row["party"]) == (["Bridge", "Tunnel"], [2, 3], "Grøn")
    assert isinstance(row["created_at"], datetime) and row["deleted"] is None
    (row,) = csv.DictReader(io.StringIO(held.run("export", held.collection, "--format", "csv", "--query", "poll").out))
    assert (row["poll_options"], row["poll_votes"], row["warning"]) == ("Bridge\nTunnel", "2 3", "Politics")


def test_search_follows_late_pages_withdrawals_and_the_scope(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    world.post(anna, "first Byrådet besluttede i aften at udvide havnen #valg", links=[PAGE])
    world.post(bo, "second The council decided tonight to enlarge the harbour #valg", label="en")
    user.crawl("x search valg", expect=None, discover__hops=0)
    world.page(PAGE, "<p>Færgen er forsinket, og det er ikke første gang at det sker her i byen")
    user.crawl(None)
    assert found(user, "færgen") == ["first"]
    user.run("withdraw", user.collection, PAGE)
    assert found(user, "færgen") == []
    user.crawl(None, "--lang", "da")
    assert found(user, "valg") == ["first"]
    user.run("withdraw", user.collection, "@anna")
    assert user.run("search", user.collection).out == "0 posts match.\n"
    user.run("restore", user.collection, "@anna")
    assert found(user, "havnen") == ["first"]


WORDS = ["havn", "havnen", "hav", "får", "far", "øl", "мир", "北", "京"]


def random_query(draw, depth=0):
    """Its text, and a test of a post's lists of words."""
    kind = draw.choice(["word", "word", "phrase", "prefix", *(["AND", "OR", "NOT"] if depth < 3 else [])])
    if kind in ("AND", "OR", "NOT"):
        (one, first), (other, second) = random_query(draw, depth + 1), random_query(draw, depth + 1)
        if kind == "NOT":
            return f"NOT {one}", lambda texts: not first(texts)
        both = all if kind == "AND" else any
        return f"({one} {kind} {other})", lambda texts: both((first(texts), second(texts)))
    words = draw.choices(WORDS, k=2 if kind == "phrase" or draw.random() < 0.2 else 1)
    wanted = f" {' '.join(words)}" + ("" if kind == "prefix" else " ")
    return f'"{" ".join(words).upper()}"' + "*" * (kind == "prefix"), lambda texts: any(
        wanted in f" {t} " for t in texts
    )


@pytest.mark.parametrize("number", range(2))
def test_search_agrees_with_a_plain_scan(user, world, number):
    draw, said = random.Random(number), {}
    people = [world.person("mastodon", f"p{n}@a.example") for n in range(3)]

    def sentence():
        return " ".join(draw.choices(WORDS, k=draw.randint(1, 5)))

    pages = {world.page(f"https://s{n}.example/", f"<p>{(text := sentence())}"): text for n in range(6)}
    for harvest in range(2):
        for message in draw.sample(world.messages, 8 * harvest):
            world.edit(message, f"{message.text.split()[0]} {sentence()}")
        for _ in range(40):
            details = {"images": ["https://pics.example/1.svg"], "alt": sentence()} if draw.random() < 0.3 else {}
            links, tags = (
                draw.sample(sorted(pages), draw.choice([0, 0, 1, 2])),
                draw.sample(["a", "b"], draw.randrange(2)),
            )
            name, ago = f"n{len(said)}", draw.uniform(100, 2000 if harvest else 5 * DAY)
            said[name] = world.post(draw.choice(people), f"{name} {sentence()}", ago, links=links, tags=tags, **details)
        user.crawl("\n".join(f"@{person.handle}" for person in people))
    user.run("withdraw", user.collection, f"@{people[2].handle}")

    for _ in range(60):
        (query, holds), since = random_query(draw), draw.choice([None, int(world.now() - draw.uniform(0, 5 * DAY))])
        account, tag, media, edited = (
            draw.choice([None, *people]),
            draw.choice(["", "", "a"]),
            *draw.choices([0, 0, 0, 1], k=2),
        )
        expected = [
            name
            for name, message in said.items()
            if holds([message.text, message.alt, *(pages[url] for url in message.links)])
            and message.author in (people[:2] if account is None else {account} - {people[2]})
            and (not since or iso(message.time) >= iso(since))
            and (not tag or tag in message.tags)
            and (message.images or not media)
            and (message.edited or not edited)
        ]
        selection = Selection(
            query=query, since=since, accounts=[account.handle] if account else [], hashtags=[tag] if tag else [],
            media=bool(media), edited=bool(edited),
        )  # fmt: skip
        assert sorted(row["text"].split()[0] for row in posts(user.collection, selection)) == sorted(expected), (
            selection
        )


def test_a_preview_of_parquet_says_that_pyarrow_is_missing(held, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match="needs pyarrow"):
        preview(held.collection, "parquet", Selection(), None)
