"""Exports, read by the tools that their users have."""

import csv
import gzip
import io
import json
import subprocess
import zipfile
from xml.etree import ElementTree

import bagit
import openpyxl
import pytest
from harness import snapshot, tool
from socialcrawl_extractors.x.sandbox import post_id

from socialcrawl.export import Selection, posts
from socialcrawl.sandbox import DAY, Resource
from socialcrawl.sandbox.country import SEEDS, Country
from socialcrawl.util.times import iso

NASTY = '=cmd|"/c calc"!A1\nline two <b>&\x07'
FOREIGN = "The council decided tonight to enlarge the harbour, but nobody knows yet what it will cost."


def contents(path):
    with zipfile.ZipFile(path) as package:
        return b"".join(gzip.decompress(package.read(name)) for name in package.namelist() if name.endswith(".warc.gz"))


def export(user, form, *options, name=None):
    path = user.folder / (name or f"out.{form}")
    user.run("export", user.collection, "--format", form, "-o", path, *options)
    return path


def test_ids_and_outside_text_stay_text(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    first = world.post(bo, "<r>rich</r>", ago=500)
    id = str(post_id(world.post(anna, NASTY, mentions=[bo], reply_to=first)))
    user.crawl("@anna")
    with export(user, "csv").open(newline="") as file:
        rows = {row["id"]: row for row in csv.DictReader(file)}
    assert rows[id]["text"] == f"'{NASTY} @bo" and rows[str(post_id(first))]["reply_to"] == ""
    sheet = openpyxl.load_workbook(export(user, "xlsx")).active
    assert {cell.data_type for row in sheet.iter_rows() for cell in row if cell.value is not None} == {"s", "n"}
    values = {row[1]: row[6] for row in sheet.iter_rows(values_only=True)}
    assert values[id].startswith(NASTY[:-1]) and values[str(post_id(first))].strip() == "<r>rich</r>"
    assert sorted(export(user, "ids").read_text().split()) == sorted(rows)
    graph = ElementTree.parse(export(user, "graphml"))
    assert [(e.get("source"), e.get("target"), e[0].text, e[1].text) for e in graph.findall(".//{*}edge")] == [
        (f"x {anna.id}", f"x {bo.id}", "reply", "1")
    ]


def test_filters_the_statement_and_the_log(user, world):
    anna, bo = world.person("x", "anna"), world.person("bluesky", "bo.dk")
    world.post(anna, "old", ago=9 * DAY)
    world.post(bo, "skeet")
    user.crawl("@anna\n@bo.dk\n@nobody", expect=3)
    first = user.harvest.name
    world.post(anna, "new", ago=1)
    user.crawl(None, expect=3)
    assert user.texts("--seed", "https://twitter.com/Anna") == ["new", "old"]
    assert user.texts("--platform", "bluesky") == ["skeet"] and user.texts("--harvest", first) == ["old", "skeet"]
    assert user.texts("--until", iso(world.now() - DAY)) == ["old"]
    assert "no seed" in user.run("export", user.collection, "--seed", "@carl", expect=2).err
    assert [row["text"] for row in posts(user.collection, Selection(platforms=["bluesky"]))] == ["skeet"]

    statement = json.loads(export(user, "csv", "--platform", "x").with_suffix(".csv.statement.json").read_text())
    assert (statement["filters"], statement["written"]) == ({"platforms": ["x"]}, {"posts": 2})
    assert statement["known_gaps"] == {first: {"unavailable": 1}}
    assert (user.collection / "records/events.jsonl").read_text().count('"event":"export"') == 6


@pytest.mark.parametrize("names", ["classic", "2026"])
@pytest.mark.slow
def test_twarc_csv_reads_the_twarc_export(user, world, names):
    Country(world)
    user.crawl(SEEDS, "--lang", "da", x__field_names=names)
    path = export(user, "twarc")
    subprocess.run(
        [tool("twarc2"), "--bearer-token", "unused", "csv", path, "out.csv"],
        cwd=user.folder,
        check=True,
        capture_output=True,
    )
    with (user.folder / "out.csv").open(newline="") as file:
        theirs = {(row["id"], row["author.username"]) for row in csv.DictReader(file)}
    assert theirs == {(row["id"], row["author"]) for row in user.posts("--platform", "x")}
    assert b"Bystyret" not in path.read_bytes()


def test_wacz_and_bag(user, world):
    anna, ola = world.person("x", "anna"), world.person("x", "ola")
    world.page("https://avis.example/shared.css", "p {}", "text/css")
    links = [
        world.page(f"https://avis.example/{n}", f"<link rel=stylesheet href=shared.css>{n}") for n in ("anna", "seed")
    ]
    world.post(anna, "ours klima", links=links[:1])
    world.post(ola, f"klima {FOREIGN}")
    for _ in range(2):
        user.crawl(f"{links[1]}\n@anna\nx search klima", "--lang", "da")

    whole, part = export(user, "wacz"), export(user, "wacz", "--seed", "@anna", name="part.wacz")
    for path in (whole, part):
        subprocess.run([tool("wacz", "wacz"), "validate", "-f", path], check=True, capture_output=True)
        assert b"ours klima" in contents(path) and b"p {}" in contents(path)
        assert b"harbour" not in contents(path) and b"https://api.x.com" not in contents(path)
    assert links[1].encode() in contents(whole) and links[1].encode() not in contents(part)
    with zipfile.ZipFile(part) as package:
        package.extractall(user.folder / "unpacked")
    user.run("verify", user.folder / "unpacked")

    bag = bagit.Bag(str(export(user, "bag")))
    bag.validate()
    assert "complete preservation copy" in bag.info["External-Description"]
    assert {f"data/archive/{path.name}" for path in user.warcs()} <= set(bag.payload_files())
    assert ElementTree.parse(user.folder / "out.bag/dublin-core.xml").find("{*}language").text == "da"

    legend, *lines = export(user, "cdx").read_text().splitlines()
    assert legend == " CDX N b a m s k r M S V g" and lines == sorted(lines)
    assert {len(line.split()) for line in lines} == {11} and {line.split()[2] for line in lines} >= user.captured()


def test_hosts_outside_the_national_domain_are_ranked_with_their_evidence(user, world):
    danish = "<p>" + "Byrådet har i aften besluttet at udvide havnen, men ingen ved endnu, hvad det koster. " * 2
    for number, hosts in enumerate((["blog.example", "avis.dk"], ["blog.example", "other.example", "english.example"])):
        links = [
            world.page(f"https://{host}/", f"<p>{FOREIGN} {FOREIGN}" if "english" in host else danish) for host in hosts
        ]
        world.post(world.person("x", f"p{number}"), f"klima {danish}", links=links)
    user.crawl("x search klima", "--lang", "da", "--country", "DK")
    rows = list(csv.DictReader(io.StringIO(user.run("export", user.collection, "--format", "hosts").out)))
    assert [(row["host"], row["accounts"], row["evidence"][:11]) for row in rows] == [
        ("blog.example", "2", "detected da"),
        ("other.example", "1", "detected da"),
    ]


def test_every_format_takes_the_same_selection(user, world):
    for name in ("anna", "bo"):
        closed = f"https://www.facebook.com/{name}"
        world.resources[closed] = Resource(b"", status=403)
        links = [world.page(f"https://avis.example/{name}", f"<p>om {name}"), closed]
        world.post(world.person("x", name), f"{'havnen' if name == 'anna' else 'skolen'}", links=links)
    user.crawl("@anna\n@bo\nhttps://www.facebook.com/bo", expect=3)
    query = ("--query", "havnen")
    with export(user, "seeds", *query).open(newline="") as file:
        assert [(row["seed"], row["posts"]) for row in csv.DictReader(file)] == [("x timeline anna", "1")]
    assert export(user, "browsertrix", *query).read_text().split() == ["https://www.facebook.com/anna"]

    bag = bagit.Bag(str(path := export(user, "bag", *query)))
    bag.validate()
    assert sorted(bag.payload_files()) == ["data/denmark.wacz", "data/posts.jsonl"]
    assert "access copy" in bag.info["External-Description"] and "complete pres" not in str(snapshot(path))
    assert [json.loads(line)["author"] for line in (path / "data/posts.jsonl").read_text().splitlines()] == ["anna"]
    held = contents(path / "data/denmark.wacz")
    assert b"om anna" in held and b"om bo" not in held and b"skolen" not in held
    assert json.loads((path / "statement.json").read_text())["written"]["posts"] == 1


def test_the_first_second_of_1970_is_a_date_like_any_other(user, world):
    world.post(world.person("x", "anna"), "hej")
    assert "--until" in user.crawl("@anna", "--until", "1970-01-01", expect=2).err
    user.crawl("@anna")
    assert not user.posts("--until", "1970-01-01") and len(user.posts("--since", "1970-01-01")) == 1
