"""Seed lists as archivists keep them."""

import csv
import gzip
import json
import re
import subprocess
import sys
from contextlib import suppress

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from socialcrawl.config.plugins import Plugins
from socialcrawl.seeds.line import SeedReader
from socialcrawl.seeds.seedlist import SeedList
from socialcrawl.util.errors import InputError


def read(path, content=None, **settings):
    """The seeds, and the messages."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    said = []
    found = SeedList([str(path)], Plugins({f"seeds.{key}": value for key, value in settings.items()}), said.append)
    return list(found), said


def names(seeds):
    return [str(seed.ref) for seed in seeds]


URL_ALIASES = {
    "x timeline alice": 'alice|@Alice|"@alice"|@ alice|twitter.com/@alice|twitter.com/#!/alice|http:/twitter.com/alice|'
    "https:twitter.com/alice|https://mobile.twitter.com/Alice?lang=en|https://X.com//alice/media|twitter.com/#/alice|"
    "https://twitter.com/intent/user?screen_name=alice|X timeline @alice|twitter account https://x.com/alice|"
    "http://https://twitter.com/alice|\u200b@alice\u00a0",
    "x search vestager": "https://twitter.com/search/vestager|https://twitter.com/#!/search/vestager|x.com/search?q=vestager&f=live",
    "x search #dkpol": "x.com/hashtag/dkpol|x hashtag dkpol|x  search  #dkpol|https://twitter.com/#!/search/realtime/%23dkpol",
    "x post 1231600000000000001": "1231600000000000001|x.com/a/status/1231600000000000001/photo/1",
    "bluesky timeline a.bsky.social": "@a.bsky.social|A.bsky.social|bsky.app/profile/a.bsky.social/rss|bsky timeline a",
    "mastodon timeline a@b.example": "@A@b.example|https://b.example/@a|https://c.example/@a@b.example|b.example/users/a",
    "tumblr timeline ab": "ab.tumblr.com|https://www.tumblr.com/ab|tumblr blog AB",
    "flickr timeline 1@N02": "flickr.com/photos/1@N02/|https://www.flickr.com/people/1%40N02",
    "http://www.xn--lejr-fra.dk/": "www.ølejr.dk|HTTP://WWW.ØLEJR.DK#top|http://user:secret@www.ølejr.dk",
}


@pytest.mark.parametrize("seed", URL_ALIASES)
def test_spellings_of_one_seed_become_one(tmp_path, seed):
    lines = URL_ALIASES[seed].split("|")
    seeds, said = read(tmp_path / "s.txt", "\n".join(lines))
    assert names(seeds) == [seed] and len(said) == 1 and "same seed as line 1" in said[0]


def test_comments_blank_lines_and_a_bom(tmp_path):
    text = "\ufeffalice\r\n\r\nbob # a comment\r\n#dkpol\r\n# note\r\nx search #a OR #b # why\r\nkb.dk #note\r\n+dk\r\n"
    seeds, said = read(tmp_path / "s.txt.gz", gzip.compress(text.encode()))
    assert names(seeds) == ["x timeline alice", "x timeline bob", "x search #a OR #b", "http://kb.dk/"]
    assert len(said) == 1 and ":4:" in said[0] and "search #dkpol" in said[0]


def test_all_bad_lines_are_listed_and_the_rest_is_crawled(user, world):
    world.page("http://kb.dk/", "<p>")
    bad = {
        "two words": "more than one word",
        "1.2316E+18": "spreadsheet",
        "ftp://a.dk/": "only http",
        "a@b.dk": "e-mail",
        "x frob a": "no kind",
    }
    run = user.crawl("\n".join([*bad, "kb.dk"]), expect=3)
    for line, (text, cause) in enumerate(bad.items(), 1):
        assert re.search(rf"seeds.txt:{line}: '{re.escape(text)}': .*{cause}", run.err)
    assert user.captured() == {"http://kb.dk/"}
    assert "--strict" in user.crawl(None, "--strict", expect=2).err
    assert "no usable seed" in user.crawl("\n".join(bad), expect=2).err


TABLES = {
    "header": "Name,Phone,URL\nAnna,12345678,https://x.com/anna\nBo,87654321,@bo.bsky.social\n",
    "title rows": "Politicians, 2026\nSee https://kb.dk/list\n\nName;Phone;Link\nAnna;1;x.com/anna\n;;\nBo;2;@bo.bsky.social\n",
    "no header": "Anna\t12345678\tanna@ft.dk\t@anna\nBo\t87654321\tbo@ft.dk\tbo.bsky.social\n",
    "unknown header": "Navn,Hvor på nettet\nAnna,x.com/anna\nBo,bsky.app/profile/bo.bsky.social\n",
    "a column a platform": "Navn,Twitter followers,Twitter/X,Bluesky handle\nAnna,120,anna,-\nBo,0,n/a,bo\n",
    "a platform column": "platform,username,email\nTwitter,anna,a@ft.dk\nBluesky,bo,b@ft.dk\n",
    "two in a cell": 'sep=;\nname;accounts\nAll;"@anna, @bo.bsky.social"\n',
}


@pytest.mark.parametrize("suffix", ["csv", "txt"])
@pytest.mark.parametrize("shape", TABLES)
def test_tables(tmp_path, shape, suffix):
    if (shape, suffix) == ("unknown header", "txt"):
        with pytest.raises(InputError, match="no usable seed"):
            read(tmp_path / "s.txt", TABLES[shape])
        return
    seeds, said = read(tmp_path / f"s.{suffix}", TABLES[shape])
    assert (names(seeds), said) == (["x timeline anna", "bluesky timeline bo.bsky.social"], [])


@pytest.mark.parametrize(
    "text",
    ['["@anna",\n"kb.dk"]', '{"seeds": [{"url": "@anna", "phone": 1},\n{"url": "kb.dk"}]}',
     '{"platform":"x","kind":"timeline","value":"anna"}\n{"platform":"web","kind":"page","value":"http://kb.dk/"}'],
)  # fmt: skip
def test_json(tmp_path, text):
    seeds, _ = read(tmp_path / "s.json", text)
    assert [(str(seed.ref), seed.line) for seed in seeds] == [("x timeline anna", 1), ("http://kb.dk/", 2)]


def test_a_workbook_with_hyperlinks_and_a_ruined_id(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["MPs"],
        [],
        ["Name", "Twitter", "Facebook"],
        ["A", "profile", "anna.ft"],
        ["B", '=HYPERLINK("https://x.com/bo","Bo")'],
        ["C", "x.com/carl"],
    ):
        book.active.append(row)
    book.active["B4"].hyperlink, book.active["B6"].hyperlink = "https://twitter.com/anna", "https://x.com/stale"
    ids = book.create_sheet("Posts")
    for row in (["tweet_id"], [1231600000000000001], ["1231600000000000002"]):
        ids.append(row)
    book.save(tmp_path / "s.xlsx")
    seeds, said = read(tmp_path / "s.xlsx")
    assert names(seeds) == [
        "x timeline anna",
        "facebook timeline anna.ft",
        "x timeline bo",
        "x timeline carl",
        "x post 1231600000000000002",
    ]
    assert "links to https://x.com/stale" in said[0] and "[Posts]:2: '1.2316E+18': an id that a spreadsheet" in said[1]


def test_only_named_columns_enter_the_collection(user, world):
    anna, bo = world.person("x", "anna"), world.person("x", "bo")
    world.post(anna, "own", mentions=[bo])
    world.post(bo, "discovered")
    (user.folder / "mps.csv").write_text("Name,Party,Phone,Twitter,Instagram\nAnna,Grøn,+45 55501234,anna,anna_ig\n")
    assert "the columns are Name, Party" in user.run("seeds", "mps.csv", "--metadata", "parti", expect=2).err
    assert "1 instagram" in user.crawl(None, "mps.csv", "--metadata", "party", expect=3).err
    assert {row["text"].split()[0]: row["party"] for row in user.posts()} == {"own": "Grøn", "discovered": ""}
    assert user.texts("--where", "party=grøn") == ["own"] and b"55501234" not in user.everything_written()


def test_standard_input():
    command = [sys.executable, "-m", "socialcrawl", "seeds", "-", "--json", "--platform", "bluesky"]
    out = subprocess.run(command, input="@anna\n", capture_output=True, text=True, check=True).stdout
    assert json.loads(out) == {
        "file": "-",
        "line": 1,
        "platform": "bluesky",
        "kind": "timeline",
        "value": "anna.bsky.social",
    }


def test_every_row_of_the_real_lists_is_read_or_reported(corpus):
    for path in (corpus / "seeds").iterdir():
        seeds, said = read(path)
        seen = {seed.line for seed in seeds} | {int(re.search(r":(\d+): ", message)[1]) for message in said}
        if path.suffix == ".txt":
            rows = {
                n for n, line in enumerate(path.read_text().splitlines(), 1) if line.strip()[:1] not in ("", "#", "+")
            }
        elif path.suffix == ".xlsx":
            rows = {
                row[0].row
                for row in openpyxl.load_workbook(path).active.iter_rows(min_row=2)
                if any(c.value for c in row)
            }
        else:
            with path.open(newline="") as file:
                reader, rows, twitter = csv.reader(file), set(), []
                next(reader)
                start = 2
                for row in reader:
                    rows.add(start)
                    start = reader.line_num + 1
                    twitter += [row[5]] * (row[1] == "Twitter")
            handles = {seed.ref.value for seed in seeds if seed.ref.platform == "x"}
            lacking = [
                link
                for link in twitter
                if not handles & set(re.findall(r"\w+", link.lower().rpartition(".com")[2].partition("?")[0]))
            ]
            assert len(twitter) == 3562 and len(lacking) == 2, lacking  # no name, and a name of 18 letters
        others = re.findall(r"\(also on lines? ([\d, ]+)(?:and (\d+) more)?\)", "\n".join(said))
        seen |= {int(line) for lines, _ in others for line in lines.split(",")}
        assert len(rows - seen) <= sum(int(more or 0) for _, more in others), path.name


PIECES = "@|x |search |timeline |mastodon |bluesky |flickr box |tumblr |https://|twitter.com/|bsky.app/|profile/|a.dk|/|#!|#|%|?q=|at://|did:|id:|:|1|@a@|tags/|post/|photos/|tumblr.com/|flickr.com/|["


@given(st.lists(st.one_of(st.sampled_from(PIECES.split("|")), st.text(max_size=2))).map("".join))
def test_any_line_is_a_seed_that_can_be_asked_for_or_has_a_cause(text):
    from socialcrawl.plugin import Query
    from socialcrawl.util import urls

    plugins = Plugins({})
    with suppress(ValueError):
        ref, _ = SeedReader(plugins).read(text)
        assert str(ref).isprintable()
        if ref.platform != "web":
            platform = plugins.platforms[ref.platform]
            url = platform.request(
                Query("account" if platform.endpoints[ref.kind].of_account else ref.kind, (ref.value,))
            ).url
            assert url.isascii() and " " not in url and urls.clean(url) and " " not in platform.web_url(ref)


@given(
    st.lists(
        st.sampled_from(
            [
                b",",
                b";",
                b"\n",
                b'"',
                b"url",
                b"@a",
                b"twitter",
                b"id",
                b"\xff",
                b"\0",
                b"[",
                b"{",
                b"]",
                b"}",
                b":",
                b"1",
                b"#",
                b" ",
                b"+",
            ]
        )
    ),
    st.sampled_from(["csv", "txt", "json"]),
)
def test_any_file_gives_seeds_or_a_message_that_names_it(tmp_path_factory, pieces, suffix):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    try:
        seeds, said = read(path, b"".join(pieces))
    except InputError as error:
        seeds, said = [], [str(error)]
    assert all(path.name in text for text in (*said, *(seed.file for seed in seeds)))
