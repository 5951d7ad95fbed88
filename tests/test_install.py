"""The product as it is installed, extended and started."""

import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from aiohttp import web
from harness import ROOT, hits, until

BIN = Path(sys.executable).parent


def run(*command, expect=0, **options):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    return done


@pytest.mark.slow
def test_the_plugins_in_the_docs_work_from_a_package_and_rebuild_recovers_from_a_broken_one(user, world, sandbox):
    source, site = user.folder / "plugins", user.folder / "site"
    source.mkdir()
    for name, code in re.findall(r"```\w+\n# (\S+)\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL):
        assert code.count("\n") < 40
        (source / name).write_text(code)
    run(sys.executable, "-m", "pip", "install", "--no-compile", "--target", site, source, env=unguarded())
    link = world.page("https://avis.example/", "<p>")
    notes = [
        {
            "id": str(n),
            "by": "anna",
            "time": 1_700_000_000 - n,
            "text": "Sponsored" * (n == 1) or f"n{n}",
            "links": [link],
        }
        for n in range(5)
    ]

    async def api(request, answer):
        if request.path != "/api":
            return await answer()
        found = [
            note
            for note in notes
            if int(request.query.get("after", 0)) < note["time"] < int(request.query.get("before", 1 << 40))
        ]
        return web.json_response({"notes": found[:3], "more": len(found) > 3})

    def socialcrawl(*arguments, expect=0):
        environment = (
            os.environ | user.env | {"PYTHONPATH": f"{os.environ['PYTHONPATH']}:{site}", "PYTHONDONTWRITEBYTECODE": "1"}
        )
        return run(BIN / "socialcrawl", *arguments, cwd=user.folder, env=environment, expect=expect).stdout

    def texts():
        return sorted(json.loads(line)["text"] for line in socialcrawl("export", user.collection).splitlines())

    sandbox.intercept, good = api, (site / "notes.py").read_text()
    (site / "notes.py").write_text(good.replace('body["more"]', 'body["typo"]'))
    assert "the notes extractor failed" in socialcrawl(*user.arguments("https://notes.example/search/a"), expect=3)
    assert "err=the_notes_extractor_failed" in user.log()[0][11] and texts() == []
    (site / "notes.py").write_text(good)
    socialcrawl("rebuild", user.collection)
    assert texts() == ["n0", "n2"]
    socialcrawl(*user.arguments(None))
    assert texts() == ["n0", "n2", "n3", "n4"] and link in user.captured()


def unguarded():
    """Only pip may leave loopback."""
    return {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LOOPBACK_VIOLATIONS")}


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
        assert all(
            f"$ socialcrawl {command} " in out
            for command in ("stream", "audit", "check", "withdraw", "rebuild", "merge", "run-due")
        )


def test_scrapy_crawl_works_from_the_checkout(user, world):
    import shlex

    world.post(world.person("x", "anna"), "hej")
    arguments = [str(word).replace("seeds.txt", str(user.folder / "seeds.txt")) for word in user.arguments("@anna")[1:]]
    done = run(
        BIN / "scrapy",
        "crawl",
        "socialcrawl",
        "-a",
        f"args={shlex.join(arguments)}",
        cwd=ROOT,
        env=os.environ | user.env,
    )
    assert "no known gaps" in done.stdout and "Traceback" not in done.stderr and user.texts() == ["hej"]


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
    from socialcrawl.util.export_formats import FORMATS

    for page, names in (
        ("docs/settings.md", schema().types),
        ("README.md", cli.commands),
        ("docs/export.md", FORMATS),
        ("docs/plugins.md", plugin.__all__),
    ):
        text = (ROOT / page).read_text()
        assert not [name for name in names if f"`{name}`" not in text], page


def test_the_core_names_no_extractor_and_extractors_use_only_the_plugin_module():
    assert not [path for path in ROOT.glob("socialcrawl/**/*.py") if "socialcrawl_extractors" in path.read_text()]
    imports = {
        name
        for path in ROOT.glob("extractors/**/*.py")
        for name in re.findall(r"(?:from|import) (socialcrawl\S*)", path.read_text())
    }
    assert imports == {"socialcrawl.plugin"}
