"""The index is a few tiers, so that a small harvest rewrites a small file."""

import os
import random
import signal
from contextlib import contextmanager
from multiprocessing import get_context

import pytest
from harness import get, pywb
from test_crashes import die_at

from socialcrawl.warc import index
from socialcrawl.warc.cdx import index_files


@pytest.fixture
def small_tiers(monkeypatch):
    monkeypatch.setattr(index, "FIRST_TIER_BYTES", 1000)


def publish(folder, name, count):
    """Lines of 100 bytes, spread over the whole index."""
    draw = random.Random(name)
    lines = [f"{draw.random():.12f} {name} {n}".ljust(99).encode() + b"\n" for n in range(count)]
    index.publish(folder, name, lines)
    return lines


def lines_in(folder):
    files = [path.read_bytes().splitlines(keepends=True) for path in index_files(folder)]
    assert all(lines == sorted(lines) for lines in files)
    return sorted(line for lines in files for line in lines)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def written(monkeypatch):
    """The size of each index file that is written."""
    sizes, replacing = [], index.replacing

    @contextmanager
    def counting(path):
        with replacing(path) as out:
            yield out
        sizes.append(path.stat().st_size)

    monkeypatch.setattr(index, "replacing", counting)
    return sizes


def test_a_small_index_is_one_file(tmp_path):
    for name in "abc":
        publish(tmp_path, name, 3000)
        index.compact(tmp_path, [name])
    assert names_in(tmp_path) == ["index.cdxj"]


def test_a_large_index_in_one_file_is_not_rewritten(tmp_path, written):
    lines = publish(tmp_path, "index", 50_000) + publish(tmp_path, "a", 5) + publish(tmp_path, "b", 5)
    written.clear()
    index.compact(tmp_path, "ab")
    assert written == [1000] and lines_in(tmp_path) == sorted(lines)
    assert names_in(tmp_path) == ["index.cdxj", "index.tier2.cdxj"]


def test_files_and_bytes_grow_with_the_logarithm(tmp_path, small_tiers, written):
    lines = []
    for name in map(str, range(400)):
        lines += publish(tmp_path, name, 2)
        index.compact(tmp_path, [name])
        assert len(names_in(tmp_path)) <= 5
    assert lines_in(tmp_path) == sorted(lines)
    assert sum(written) / 400 < 3000  # one file would cost 40,000
    index.fold_all(tmp_path, [])
    assert names_in(tmp_path) == ["index.cdxj"] and lines_in(tmp_path) == sorted(lines)


def survives(step, action):
    def run():
        os.setpgid(0, 0)
        die_at(step, torn=0)
        action()

    child = get_context("fork").Process(target=run)
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode == 0


@pytest.mark.parametrize("action", ["compact", "fold_all", "replace_all"])
@pytest.mark.parametrize("first_tier", [2, 8, 30, 200])
def test_a_kill_neither_loses_nor_doubles_a_line(tmp_path, small_tiers, action, first_tier):
    for step in range(100):
        folder, whole = tmp_path / str(step), tmp_path / "whole"
        counts = {"index": first_tier, "index.tier1": 30, "index.tier2": 50, "a": 3, "b": 2}
        lines = sorted(line for name, count in counts.items() for line in publish(folder, name, count))
        whole.write_bytes(b"".join(lines))
        arguments = (folder, whole, "ab") if action == "replace_all" else (folder, "ab")
        if survives(step, lambda arguments=arguments: getattr(index, action)(*arguments)):
            break
        assert set(lines_in(folder)) == set(lines)
        # Another command may come first, and push the lines on to a later tier.
        for name, count in (("c", 9), ("d", 1)):
            lines += publish(folder, name, count)
            index.compact(folder, [name])
        index.compact(folder, "ab")
        assert lines_in(folder) == sorted(lines)
        assert all(path.name.startswith("index.") for path in index_files(folder))
    assert 4 < step < 99


def shrink_tiers():
    index.FIRST_TIER_BYTES = 2000


def test_every_reader_takes_a_tiered_index(user, world, tmp_path):
    pages = [world.page(f"https://avis.example/{n}", f"<p>side {n}") for n in range(41)]
    assert user.start(*user.arguments("\n".join(pages[:40])), prepare=shrink_tiers).wait().status == 0
    indexes = user.collection / "indexes"
    earlier = lines_in(indexes)
    assert index.later_tiers(indexes)
    user.run("withdraw", user.collection, pages[0], "--reason", "asked")
    user.crawl("\n".join(pages))
    lines = lines_in(indexes)
    assert len(index_files(indexes)) > 1 and set(earlier) < {*lines, *lines_in(user.collection / "withheld")}
    user.run("verify", user.collection)
    with pywb(user.collection) as replay:
        assert [get(replay + page)[0] for page in (pages[0], pages[1], pages[40])] == [404, 200, 200]
    user.run("export", user.collection, "--format", "cdx", "-o", tmp_path / "out.cdx")
    assert all(f" {page} " in (tmp_path / "out.cdx").read_text() for page in pages[1:])

    (library := tmp_path / "library").mkdir()
    user.run("merge", user.collection, library)
    assert set(lines_in(library)) >= {line for line in lines if b"avis" in line}

    (indexes / "index.tier9.cdxj").write_bytes(b"stale" + lines[0])
    user.run("rebuild", user.collection)
    rebuilt = lines_in(indexes)
    assert set(lines) <= set(rebuilt) and len(set(rebuilt)) == len(rebuilt) and b"stale" not in b"".join(rebuilt)


def test_a_merge_is_undone_after_its_lines_have_moved_on(user, world, monkeypatch, tmp_path):
    user.crawl(world.page("https://avis.example/", "<p>side"))
    library = tmp_path / "library"
    (library / "archive").mkdir(parents=True)
    old = b'zz,a)/ 20200101000000 {"url": "http://a.zz/", "digest": "sha1:A", "filename": "old.warc.gz"}\n'
    index.publish(library / "indexes", "index.tier1", [old])
    user.run("merge", user.collection, library)
    assert names_in(library / "indexes") == ["index.cdxj", "index.tier1.cdxj"]
    monkeypatch.setattr(index, "FIRST_TIER_BYTES", 100)
    index.compact(library / "indexes", [])
    assert not (library / "indexes/index.cdxj").exists()
    user.run("merge", user.collection, library, "--undo")
    assert lines_in(library / "indexes") == [old]
