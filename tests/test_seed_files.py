"""Seed files that could be misread in silence."""

import gzip
import json

import pytest
from test_seeds import names, read

from socialcrawl.util.errors import InputError

SHEET = "Navn;Parti;Twitter\r\nAnna;S;anna\r\nSøren;Grøn;soren\r\n"


@pytest.mark.parametrize(
    ("encoding", "line"), [("cp1252", 3), ("utf-16", 1), ("utf-16-le", 1), ("utf-16-be", 1), ("utf-32", 1)]
)
def test_a_file_in_another_encoding_is_refused_until_that_is_named(tmp_path, encoding, line):
    with pytest.raises(InputError, match=rf"s.csv:{line}: .*--encoding"):
        read(tmp_path / "s.csv", SHEET.encode(encoding))
    seeds, said = read(tmp_path / "s.csv", encoding=encoding, metadata=["Parti"])
    assert ([seed.metadata["Parti"] for seed in seeds], said) == (["S", "Grøn"], [])


@pytest.mark.parametrize(
    ("name", "content", "encoding", "line"),
    [
        ("s.txt", b"# a\r" * 5000 + b"a.dk # \xf8", "utf-8", 5001),
        ("s.txt.gz", gzip.compress(b"a.dk\n\xc3"), "utf-8", 2),
        ("s.json", b"[\n" + b'"a.dk",\n' * 300 + b'"\xf8.dk"]', "utf-8", 302),
        ("s.txt", "a.dk\nb.dk\n".encode("utf-16-le"), "utf-8", 1),
        ("s.txt", "a.dk\nb.dk".encode("utf-16")[:-1], "utf-16", 2),
        ("s.txt", b"a.dk\n", "utf-16", 1),
        ("s.txt", "a.dk\nø.dk".encode("utf-8-sig"), "cp1252", 1),
    ],
    ids=range(7),
)
def test_the_line_that_does_not_decode_is_named(tmp_path, name, content, encoding, line):
    with pytest.raises(InputError, match=rf"{name}:{line}: .*--encoding"):
        read(tmp_path / name, content, encoding=encoding)


@pytest.mark.parametrize("encoding", ["klingon", "base64", "rot13", "zlib", "idna", "undefined", ""])
def test_a_name_that_is_no_text_encoding(tmp_path, encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(tmp_path / "s.txt", "a.dk", encoding=encoding)


ANNA_AND_BO = [
    [{"name": {"first": "A"}, "social": {"twitter": "anna", "twitter_id": 1}}, {"social": {"bluesky": "bo"}}],
    [{"twitter": {"handle": "anna", "name": "Annie"}, "photo": {"url": "a.dk/a.jpg"}}, {"on": {"bsky": "bo"}}],
    [{"name": "A", "on": [{"platform": "x", "handle": "anna"}, {"platform": "bluesky", "handle": "bo"}]}],
    {"members": [{"contact": {"twitter": "anna"}}, {"contact": {"bluesky": "bo"}}]},
    {"twitter": {"accounts": ["anna"]}, "bluesky": {"accounts": ["bo"]}},
    {"seeds": ["@anna"], "more": ["@bo.bsky.social"]},
    {"data": [{"url": "@anna"}, {"url": "@bo.bsky.social"}], "links": {"next": "https://a.dk/2"}},
    {"a": {"twitter": "anna"}, "b": {"bluesky": "bo"}},
    '{"name": "A", "accounts": ["@anna"]}\n{"name": "B", "accounts": ["@bo.bsky.social"]}',
]


@pytest.mark.parametrize("document", ANNA_AND_BO)
def test_seeds_are_found_at_any_depth_of_json(tmp_path, document):
    seeds, said = read(tmp_path / "s.json", document if isinstance(document, str) else json.dumps(document))
    assert (names(seeds), said) == (["x timeline anna", "bluesky timeline bo.bsky.social"], [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.json", '[{"bio": {"party": "S"}, "url": "a.dk", "social": {"twitter": ["anna", "bo"]}}]'),
        ("s.csv", "bio.party,url,social.twitter\nS,a.dk,anna\nS,b.dk,bo\n"),
    ],
)
def test_columns_are_named_by_their_path(tmp_path, name, text):
    seeds, _ = read(tmp_path / name, text, columns=["social.twitter"], metadata=["bio.party"])
    assert [(seed.ref.value, seed.metadata) for seed in seeds] == [(n, {"bio.party": "S"}) for n in ("anna", "bo")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("s.yaml", "a.dk\n", "YAML"),
        ("s.txt", "# list\n- id:\n    code: A1\n  social:\n    twitter: anna\n", "YAML"),
        ("s", "- https://a.dk/\n- https://b.dk/\n", "YAML"),
        ("s.txt", '[crawl]\nseeds = [\n"a.dk"\n]\n', "TOML"),
        ("s.csv", "<html><table>\n<td>\na.dk\n", "HTML"),
        ("s.txt", "{\\rtf1\na.dk\n", "RTF"),
        ("s.txt", b"%PDF-1.7\n\xe2\xe3\n", "PDF"),
        ("s.json", '["a.dk"]\n["b.dk"]', "s.json:2: not JSON"),
    ],
)
def test_a_format_that_is_not_read_is_refused_whole(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / name, text)


def test_title_rows_are_not_yaml(tmp_path):
    assert names(read(tmp_path / "s.csv", "List:\nDate: 2026\nName,Twitter\nA,anna\n")[0]) == ["x timeline anna"]


def test_a_bullet_is_not_an_exclusion(tmp_path):
    _, said = read(tmp_path / "s.txt", "a.dk\nb.dk\n- c.dk\n-d.dk\n")
    assert len(said) == 1 and ":3:" in said[0]


def test_words_that_stand_for_no_account_are_reported_once(tmp_path):
    cells = ["Lukket", "orlov", "anna", "UKENDT", "slettet", "privat", "unknown", "@privat", "Lukket"]
    cells += [f"@user{n}" for n in range(2500)] + ["Orlov", "bo"]
    seeds, said = read(tmp_path / "s.csv", "Navn,Twitter\n" + "".join(f"N,{cell}\n" for cell in cells))
    assert [seed.ref.value for seed in seeds if "user" not in seed.ref.value] == ["anna", "privat", "bo"]
    assert [message.split("'")[1] for message in said] == ["Lukket", "orlov", "UKENDT", "slettet", "privat", "unknown"]
    assert "write @orlov" in said[1] and "2511" in said[1]


def test_one_name_on_several_platforms_is_no_repeat(tmp_path):
    for text in ("Twitter,Instagram\nanna,anna\nbo,lukket\n", "platform,handle\nx,anna\ninstagram,anna\nx,bo\n"):
        seeds, _ = read(tmp_path / "s.csv", text)
        assert names(seeds) == ["x timeline anna", "instagram timeline anna", "x timeline bo"]
    assert names(read(tmp_path / "s.txt", "anna\nLukket\nanna\n")[0]) == ["x timeline anna"]


def test_a_repeated_seed_gets_one_line(tmp_path):
    seeds, said = read(tmp_path / "s.txt", "party.dk\n" * 294 + "a.dk\n" * 2)
    assert len(seeds) == 2 and [message.partition("': ")[2] for message in said] == [
        "the same seed as line 1 (also on lines 3, 4, 5, 6, 7 and 287 more)",
        "the same seed as line 295",
    ]


def test_a_sheet_is_refused_then_read_then_goes_missing(user, world):
    anna = world.person("x", "anna")
    world.person("x", "soren")
    world.page("http://kb.dk/", "<p>")
    (user.folder / "mps.csv").write_bytes(SHEET.encode("cp1252"))
    (user.folder / "more.txt").write_text("kb.dk\n")
    arguments = ("more.txt", "mps.csv", "--metadata", "Parti")
    assert "mps.csv:3: " in user.crawl(None, *arguments, expect=2).err
    user.crawl(None, *arguments, "--encoding", "cp1252")
    (user.folder / "mps.csv").unlink()
    world.post(anna, "later")
    run = user.crawl(None, expect=3)
    assert "the file is gone" in run.out + run.err
    assert [row["Parti"] for row in user.posts()] == ["S"]


@pytest.mark.slow
def test_excels_unicode_text(tmp_path):
    content = "Navn\tTwitter\r\nAnna\tanna\r\nSøren\tsoren\r\n".encode("utf-16")
    with pytest.raises(InputError, match="--encoding"):
        read(tmp_path / "s.txt", content)
    assert names(read(tmp_path / "s.txt", encoding="utf-16")[0]) == ["x timeline anna", "x timeline soren"]
