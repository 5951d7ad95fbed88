"""Merging, verifying, deduplicating against a library, and feeding Heritrix."""

import gzip
import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from harness import get, pywb, snapshot, writable_copy
from hypothesis import given
from hypothesis import strategies as st
from outbackcdx import outbackcdx
from warcio.archiveiterator import ArchiveIterator

from socialcrawl.publish import targets
from socialcrawl.util.errors import InputError
from socialcrawl.util.files import lines_starting
from socialcrawl.warc.cdx import read_index
from socialcrawl.warc.scan import Damage, scan

PAGE = "https://avis.example/a"


@pytest.fixture
def harvested(user, world):
    world.post(world.person("x", "anna"), "hej", links=[world.page(PAGE, "<h1>Avisen</h1><img src=1.svg>")])
    user.crawl(f"@anna\n{world.page('http://site.example/', '<p>site')}")
    return user


@pytest.fixture
def target(tmp_path):
    folder = tmp_path / "library"
    folder.mkdir()
    (folder / "index.cdx").write_text(
        " CDX N b a m s k r M S V g\nzz,a)/ 20200101000000 http://a.zz/ text/html 200 AAAA - - 1 2 old.warc.gz"
    )
    return folder


def test_pywb_serves_the_merge_and_every_old_capture(harvested, corpus, tmp_path):
    library = writable_copy(corpus / "collections/pywb", tmp_path / "library")
    old = [line.split(" ", 2)[1:] for path in library.glob("indexes/*") for line in path.read_text().splitlines()]
    before = snapshot(library)

    def replays():
        with pywb(library) as replay:
            return [
                get(f"{replay[:-4]}{time}id_/{json.loads(fields)['url']}", follow=False)[:2] for time, fields in old
            ], replay

    expected, _ = replays()
    assert "Would merge 2 WARCs" in harvested.run("merge", harvested.collection, library, "--dry-run").out
    assert snapshot(library) == before
    harvested.run("merge", harvested.collection, library)
    assert replays()[0] == expected and sum(status == 200 for status, _ in expected) > 150
    with pywb(library) as replay:
        assert b"Avisen" in get(replay + PAGE)[1] and b"hej" in get(replay + "https://twitter.com/anna")[1]
        assert get(replay + harvested.records("response", "api")[0].url)[0] == 404
    harvested.run("verify", library)
    harvested.run("merge", harvested.collection, library, "--undo")
    assert snapshot(library) == before


@pytest.mark.parametrize(
    "name",
    ["pywb/cdx/iana.cdx", "pywb/cdx/example-non-surt.cdx", "pywb/indexes/iana.cdxj", "wget/hello-world.warc.cdx"],
)
def test_the_targets_format_and_order_are_kept(harvested, corpus, tmp_path, name):
    folder = tmp_path / "library"
    folder.mkdir()
    index = folder / name.rpartition("/")[2]
    shutil.copyfile(corpus / "collections" / name, index)
    old = index.read_bytes().splitlines()
    if old[1:] != sorted(old[1:]):
        assert "not sorted" in harvested.run("merge", harvested.collection, folder, expect=1).err
        return
    harvested.run("merge", harvested.collection, folder)
    lines = index.read_bytes().splitlines()
    (ours,) = (line for line in lines if f" {PAGE} ".encode() in line.replace(b'"', b" "))
    assert [line for line in lines if b"denmark-" not in line] == old and lines[1:] == sorted(lines[1:])
    assert ours.startswith(b"avis.example/a " if "non-surt" in name else b"example,avis)/a ") and b"sha1:" not in ours
    assert name.endswith("j") or len(ours.split()) == len(old[0].split()) - 1
    capture = next(found for _, line, found in read_index(index) if line.strip() == ours)
    with (folder / capture.filename).open("rb") as file:
        file.seek(int(capture.offset))
        assert b"Avisen" in next(ArchiveIterator(file)).content_stream().read()


def test_repeat_adds_only_what_is_new_and_undo_goes_back_step_by_step(harvested, target, world):
    states = [snapshot(target)]
    harvested.run("merge", harvested.collection, target)
    states.append(snapshot(target))
    assert "already has everything" in harvested.run("merge", harvested.collection, target).out
    assert snapshot(target) == states[1] and b"api.x.com" not in states[1]["index.cdx"]
    harvested.crawl(None)
    harvested.run("merge", harvested.collection, target, "--index-api")
    assert (
        b"api.x.com" in (target / "index.cdx").read_bytes()
        and b"warc/revisit 200" in (target / "index.cdx").read_bytes()
    )
    for state in reversed(states):
        harvested.run("merge", harvested.collection, target, "--undo")
        assert snapshot(target) == state
    harvested.run("merge", harvested.collection, target, "--undo", expect=2)


def spoil(path, how):
    data = path.read_bytes()
    if how == "cut":
        path.write_bytes(data[:-40])
    elif how == "flipped":
        path.write_bytes(data[:600] + bytes([data[600] ^ 1]) + data[601:])
    else:
        ends = [record.end for record in scan(path)]
        members = (gzip.decompress(data[start:end]) for start, end in zip([0, *ends], ends, strict=False))
        path.write_bytes(b"".join(gzip.compress(member.replace(b"HTTP/1.1", b"HTTP/1.0")) for member in members))


@pytest.mark.parametrize("how", ["cut", "flipped", "rewritten"])
def test_a_damaged_warc_stops_the_merge_by_name_and_offset(harvested, target, how):
    before, path = snapshot(target), harvested.warcs("web")[0]
    spoil(path, how)
    if how == "rewritten":  # with no checksum to give it away, the share of bad records does
        shutil.rmtree(harvested.collection / "records/harvests")
    assert f"{path.name} at offset " in harvested.run("merge", harvested.collection, target, expect=1).err
    assert f"{path.name} at offset " in harvested.run("verify", harvested.collection, expect=1).out
    assert snapshot(target) == before


def test_a_merge_never_overwrites(harvested, target):
    (target / harvested.warcs("web")[0].name).write_bytes(b"theirs")
    before = snapshot(target)
    assert "never overwrites" in harvested.run("merge", harvested.collection, target, expect=1).err
    assert snapshot(target) == before


def test_verify_finds_an_index_that_is_unsorted_lacking_or_wrong(harvested):
    index = harvested.collection / "indexes/index.cdxj"
    lines = index.read_text().splitlines(keepends=True)
    for changed, finding in (
        (lines[::-1], "not sorted"),
        (lines[1:], "no index has it"),
        ([lines[0].replace('"offset": "', '"offset": "1'), *lines[1:]], "no such capture"),
    ):
        index.write_text("".join(changed))
        assert finding in harvested.run("verify", harvested.collection, expect=1).out


def test_verify_agrees_with_warcio_on_other_crawlers_files(user, corpus):
    for path in (corpus / "collections").rglob("*.*arc*"):
        if path.suffix == ".cdx":
            continue
        found = list(scan(path))
        with path.open("rb") as file:
            records = ArchiveIterator(file)
            assert [record.offset for record in found] == [records.get_record_offset() for _ in records], path.name
        theirs = subprocess.run(
            [Path(sys.executable).parent / "warcio", "check", path], capture_output=True, check=False
        ).returncode
        assert theirs or not any(record.problem or "<" in record.url for record in found), path.name
    assert "no problems" in user.run("verify", corpus / "collections/pywb").out


@pytest.mark.parametrize("kind", ["files", "server"])
def test_what_the_library_holds_becomes_a_revisit_that_only_it_can_take(harvested, target, tmp_path, kind):
    user, elsewhere = harvested, tmp_path / "elsewhere"
    elsewhere.mkdir()
    with outbackcdx() as server:
        where = [server.url, "--folder", target] if kind == "server" else [target]
        user.run("merge", user.collection, *where)
        user.collection = user.folder / "second"
        user.crawl("@anna", "--dedupe-against", where[0])
        assert PAGE in {record.url for record in user.records("revisit", "web")}
        assert "https://avis.example/1.svg" in user.captured()
        user.run("verify", user.collection)
        assert "original of this revisit" in user.run("merge", user.collection, elsewhere, expect=1).err
        for form in ("wacz", "bag"):
            assert "cannot hold" in user.run("export", user.collection, "--format", form, "-o", "out", expect=1).err
        assert not list(elsewhere.iterdir()) and not (user.folder / "out").exists()
        before = server.records()
        user.run("merge", user.collection, *where)
        assert kind == "files" or len(server.records()) > len(before) > 0
        user.run("merge", user.collection, *where, "--undo")
        assert server.records() == before


def test_heritrix_gets_each_in_scope_page_once_and_no_platform_url(user, world):
    anna, action = world.person("x", "anna"), user.folder / "action"
    action.mkdir()
    pages = [world.page(f"https://avis.example/{n}", "<img src=a.svg>") for n in range(2)]
    world.post(
        anna, links=[world.redirect("https://bit.ly/1", pages[0]), "https://ads.example/", "https://x.com/about"]
    )
    world.page("https://x.com/about", "<p>")
    seeds = "@anna\n-ads.example"
    user.crawl(seeds, "--heritrix-action", "action")
    world.post(anna, ago=1, links=pages)
    user.crawl(seeds, web__recapture=True)
    handed = sorted(line for path in action.glob("*.schedule") for line in path.read_text().splitlines())
    assert handed == [f"F+ {pages[0]} ILRR https://bit.ly/1", f"F+ {pages[1]} ILR {world.shorten(pages[1])}"]
    assert all(path.suffix == ".schedule" or path.is_dir() for path in action.iterdir())
    exported = user.run("export", user.collection, "--format", "heritrix").out.splitlines()
    assert sorted(line.split()[1] for line in exported) == pages
    user.run("export", user.collection, "--format", "heritrix", "-o", "next.seeds")
    assert sorted((user.folder / "next.seeds").read_text().split()) == pages


def test_the_metadata_warc_holds_settings_seeds_log_and_reports(harvested):
    held = {
        record.url.partition("?")[0].partition("/crawl/")[2]: record.block
        for record in harvested.records("resource", "metadata")
    }
    assert held["logs/crawl.log"] == (harvested.harvest / "crawl.log").read_bytes()
    assert b"x timeline anna\n" in held["setup/seeds.txt"] and b"contact" in held["setup/socialcrawl.toml"]
    assert b"CRAWLED" in held["reports/seeds-report.txt"]


KEYS = st.lists(st.text("abc", min_size=1, max_size=4))


@given(KEYS, KEYS)
def test_merging_lines_equals_sorting_them(tmp_path_factory, old, new):
    folder = tmp_path_factory.getbasetemp()
    old, new = (
        sorted(f'{key} 1 {{"filename": "{name}"}}\n'.encode() for key in keys)
        for keys, name in ((old, "o"), (new, "n"))
    )
    (folder / "i.cdxj").write_bytes(b"".join(old))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(targets, "_BLOCK", 60)
        patch.setattr(targets, "_AT_ONCE", 2)
        targets.MergeTarget("", folder, folder / "i.cdxj", [], None).add_lines(iter(new))
    assert (folder / "i.cdxj").read_bytes() == b"".join(sorted(old + new))


@given(KEYS, st.text("abc", min_size=1, max_size=2))
def test_binary_search_finds_what_a_scan_finds(keys, prefix):
    import io

    lines = sorted(f"{key} {'x' * 700}\n".encode() for key in keys)
    assert list(lines_starting(io.BytesIO(b"".join(lines)), prefix.encode())) == [
        line for line in lines if line.startswith(prefix.encode())
    ]


BITS = [
    b" CDX N b a V g",
    b"WARC/1.1",
    b"\r\n",
    b"\n",
    b" ",
    b"{",
    b"}",
    b'"offset"',
    b":",
    b"1",
    b"-1",
    b"a)/",
    b"\xff",
    b"Content-Length: ",
    b"\x1f\x8b",
    b"WARC-Block-Digest: sha1:",
]


@given(
    st.lists(st.sampled_from(BITS)).map(b"".join),
    st.sampled_from(["cdx", "cdxj", "warc", "warc.gz", "arc"]),
    st.booleans(),
)
def test_any_index_or_archive_is_read_or_refused_with_its_place(tmp_path_factory, data, suffix, packed):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_bytes(gzip.compress(data) if packed else data)
    if suffix.startswith("cdx"):
        try:
            assert all(number > 0 for number, _, _ in read_index(path))
        except InputError as error:
            assert f"{path}:" in str(error)
    else:
        with suppress(Damage):
            assert all(record.offset < record.end <= path.stat().st_size for record in scan(path))
