"""The product as it is installed, extended and started."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import ROOT, browser, free_port, hits, listening, until

from socialcrawl.config.registry import of_kinds

BIN = Path(sys.executable).parent


def run(*command, expect=0, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    return done


def unguarded():
    """Only pip may leave loopback."""
    return {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LOOPBACK_VIOLATIONS")}


@contextmanager
def serving(command, port, **options):
    with subprocess.Popen(command, **options) as server:
        try:
            until(lambda: server.poll() is not None or listening(port), 600)
            yield
        finally:
            server.terminate()


@pytest.mark.slow
def test_a_wheel_and_an_install_from_git_run_the_demo(tmp_path):
    run("git", "clone", ROOT, tmp_path / "clone")
    run(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, tmp_path / "clone", env=unguarded())
    (wheel,) = tmp_path.glob("*.whl")
    tracked = run("git", "ls-files", "socialcrawl", "extractors", cwd=tmp_path / "clone").stdout.split()
    assert {re.sub("^extractors", "socialcrawl_extractors", name) for name in tracked} <= set(
        zipfile.ZipFile(wheel).namelist()
    )
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    for number, source in enumerate((wheel, f"git+file://{ROOT}")):
        run(tmp_path / "venv/bin/pip", "uninstall", "-y", "socialcrawl", env=unguarded())
        run(tmp_path / "venv/bin/pip", "install", source, env=unguarded())
        out = run(tmp_path / "venv/bin/socialcrawl", "demo", f"demo{number}", cwd=tmp_path).stdout
        assert min(map(float, re.search(r"recall ([\d.]+), precision ([\d.]+)", out).groups())) >= 0.98
        assert "never fetched" not in out
        assert all(
            f"$ socialcrawl {command} " in out
            for command in ("stream", "audit", "check", "withdraw", "rebuild", "merge", "run-due")
        )


@pytest.mark.slow
def test_replay_offers_to_set_pywb_up_and_shows_the_demos_script_built_page(tmp_path):
    run(BIN / "socialcrawl", "demo", "demo", cwd=tmp_path)
    port, home = free_port(), tmp_path / ".local/share/socialcrawl/pywb"
    replay = [BIN / "socialcrawl", "replay", tmp_path / "demo", "--port", str(port)]
    for name in (".config", ".pip", ".cache"):  # pip's
        (tmp_path / name).symlink_to(Path.home() / name)
    bare = {"HOME": str(tmp_path), "PATH": os.defpath}
    env = os.environ | bare
    assert "--set-up" in run(*replay, expect=1, env=env, stdin=subprocess.DEVNULL).stderr
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"n\ny\n")
    assert "Install pywb into" in run(*replay, expect=1, env=env, stdin=terminal).stderr and not home.exists()
    with serving(replay, port, env=unguarded() | bare, stdin=terminal):
        assert run(*replay, "--set-up", env=env).stdout == f"pywb is ready: {home}/bin/wayback\n"
    shutil.rmtree(home)
    run(*replay, "--set-up", env=unguarded() | bare, stdin=subprocess.DEVNULL)  # as `make demo` does
    with serving(replay, port, env=env, stdin=subprocess.DEVNULL), browser() as (page, _):
        page.goto(f"http://127.0.0.1:{port}/demo/https://faergen.example/")
        page.frame_locator("#replay_iframe").get_by_text("Sejlplan for færgen").wait_for()


def test_a_crawl_listens_on_no_port(user, world, sandbox):
    world.page("http://site.example/", "<img src=a>")
    crawl = user.start(*user.arguments("site.example", politeness__min_delay=0.3, politeness__max_delay=1))
    until(lambda: hits(sandbox, "site"))
    own = {os.readlink(link) for link in Path(f"/proc/{crawl.process.pid}/fd").iterdir()}
    rows = [
        line.split()
        for name in ("tcp", "tcp6")
        if (path := Path("/proc/net") / name).exists()
        for line in path.read_text().splitlines()[1:]
    ]
    assert not own & {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}


def test_help_imports_nothing_heavy():
    imported = run(sys.executable, "-X", "importtime", "-m", "socialcrawl", "--help").stderr
    assert "click" in imported and not re.search(r"\| +(scrapy|msgspec|jinja2|warcio|rich)\b", imported)


def test_an_unknown_setting_suggests_the_nearest_and_names_its_line(user, world):
    assert "the nearest is web.hops" in user.crawl("kb.dk", web__hop=1, expect=2).err
    assert "--contact" in user.run("crawl", "seeds.txt", "-o", "other", expect=2).err
    user.crawl("@nobody", expect=3)
    path = user.collection / "socialcrawl.toml"
    assert "127.0.0.1" not in path.read_text()
    path.write_text("format = 1\n[budget]\nusd = -1\n")
    assert "socialcrawl.toml:3: budget.usd cannot be -1" in user.crawl("kb.dk", expect=2).err


def test_the_docs_name_every_setting_command_format_and_plugin_name():
    from socialcrawl import plugin
    from socialcrawl.cli.main import cli
    from socialcrawl.config.registry import schema

    for page, names in (
        ("docs/settings.md", schema().types),
        ("README.md", cli.commands),
        ("docs/export.md", [found.info.name for found in of_kinds("exporter")]),
        ("docs/plugins.md", plugin.__all__),
    ):
        text = (ROOT / page).read_text()
        assert not [name for name in names if f"`{name}`" not in text], page


def test_the_core_names_no_platform():
    names = re.compile(
        r"(?i:twitter|bluesky|bsky|mastodon|tumblr|flickr|(?<![a-z])twarc|instagram|facebook|\bx\.com)|\bX('s| [a-z]+ )|[\"']x[\"' ]"
    )
    paths = [path for path in ROOT.glob("socialcrawl/**/*") if path.suffix in (".py", ".html")]
    lines = [(path.name, line) for path in paths for line in path.read_text().splitlines() if names.search(line)]
    # One is a cell that a curator has crossed out, and the other Heritrix's letter for a guessed link.
    assert len(paths) > 100 and [name for name, line in lines if '"X"' not in line] == ["table.py"]


def test_bundled_plugins_import_only_what_any_plugin_may():
    for path in ROOT.glob("extractors/**/*.py"):
        allowed = (
            {"socialcrawl.plugin", "socialcrawl.sandbox"}
            if "sandbox" in str(path.relative_to(ROOT))
            else {"socialcrawl.plugin"}
        )
        assert set(re.findall(r"(?:from|import) (socialcrawl\S*)", path.read_text())) <= allowed, path
