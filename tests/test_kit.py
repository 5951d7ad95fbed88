"""The testing kit, used as the author of an outside platform would use it."""

import os
import re
import subprocess
import sys

import pytest
from harness import ROOT

from socialcrawl.sandbox import Part, Sandbox, World
from socialcrawl.testing import Archivist

ENTRY_POINTS = "[socialcrawl.extractors]\nnotes = notes:Notes\n"
KEYED = {
    "notes.py": """
    credentials = ("NOTES_KEY",)

    def authorize(self, query, url):
        from socialcrawl.plugin import Auth

        return Auth(params={"key": self.env["NOTES_KEY"]})
""",
    "notes_sandbox.py": """
    environment = {"NOTES_KEY": "a-made-up-notes-key"}
""",
}


def install(folder, entry_points=ENTRY_POINTS):
    """The files in the docs, as an installed package."""
    docs = "".join((ROOT / "docs" / page).read_text() for page in ("plugins.md", "testing.md"))
    blocks = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", docs, re.DOTALL))
    (folder / "notes-1.dist-info").mkdir(parents=True)
    (folder / "notes-1.dist-info/METADATA").write_text("Name: notes\nVersion: 1\n")
    (folder / "notes-1.dist-info/entry_points.txt").write_text(entry_points)
    for name in ("notes.py", "notes_sandbox.py", "test_notes.py"):
        assert blocks[name].count("\n") < 39
        (folder / name).write_text(blocks[name])
    return folder


@pytest.fixture
def package(tmp_path):
    return install(tmp_path / "site")


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def append(path, code):
    path.write_text(path.read_text() + code)


def run_pytest(package, *options):
    """Each test's outcome by name, and all that was printed. It inherits no guard: the kit must bring its own."""
    environment = {name: value for name, value in os.environ.items() if name != "LOOPBACK_VIOLATIONS"}
    command = [sys.executable, "-m", "pytest", "-v", "-rs", "--strict-markers", "--basetemp", "../runs", *options]
    done = subprocess.run(
        command, cwd=package, env=environment | {"PYTHONPATH": str(package)}, capture_output=True, text=True
    )
    return dict(re.findall(r"::test_(\S+) (PASSED|FAILED|SKIPPED|ERROR)", done.stdout)), done.stdout + done.stderr


@pytest.mark.slow
def test_a_sound_platform_passes_and_what_it_lacks_is_skipped_with_the_reason(package):
    outcomes, out = run_pytest(package)
    assert set(outcomes.values()) == {"PASSED", "SKIPPED"} and "warning" not in out.splitlines()[-1], out
    assert list(outcomes.values()).count("PASSED") >= 18
    assert set(re.findall(r"SKIPPED \[.*notes lacks (.*)", out)) == {
        "media: notes are plain text",
        "cursors: it pages by time",
        "credentials: it declares none",
    }


@pytest.mark.parametrize(
    ("old", "new", "check"),
    [
        (', "before": query.before', "", "a_list_is_paged_to_its_end"),
        ('"after": query.after, ', '"after": query.after and query.after + 5000, ', "a_second_harvest"),
        ('read_each(body["notes"], self.read_note, page.problems)', '[*map(self.read_note, body["notes"])]', "null"),
        ("json_or_none(reply)", "reply.json()", "tried_again and cut"),
        ('locator=u["id"]', 'locator=u["name"]', "old_name"),
    ],
    ids=["ignores the bound", "skips new posts", "a bad post costs the page", "gives up", "follows the name"],
)
@pytest.mark.slow
def test_a_planted_fault_fails(package, old, new, check):
    edit(package / "notes.py", old, new)
    outcomes, out = run_pytest(package, "-k", check)
    assert list(outcomes.values()) == ["FAILED"] and "AssertionError" in out, out


@pytest.mark.parametrize("in_url", [False, True])
def test_a_key_passes_only_if_it_stays_out_of_the_url(package, in_url):
    for name, code in KEYED.items():
        append(package / name, code)
    if in_url:
        edit(package / "notes.py", '"n": query.size', '"n": query.size, "token": self.env["NOTES_KEY"]')
    outcomes, out = run_pytest(package, "-k", "no_secret")
    assert list(outcomes.values()) == ["FAILED" if in_url else "PASSED"], out
    assert ("the URL holds a secret" in out) == in_url


def test_a_platform_without_timelines_is_checked_on_its_search(tmp_path):
    package = install(tmp_path / "site", ENTRY_POINTS + "[socialcrawl.sandbox]\nnotes = notes_sandbox:NotesSandbox\n")
    append(package / "notes.py", '\n    del endpoints["timeline"], endpoints["account"]\n')
    edit(package / "notes.py", '"timeline", handle', '"search", handle')
    edit(package / "test_notes.py", "/api/timeline", "/api/search")
    edit(package / "test_notes.py", "    part = NotesSandbox\n", "")
    outcomes, out = run_pytest(package, "-k", "paged or gone")
    assert list(outcomes.values()) == ["PASSED", "SKIPPED"] and "it has no timeline endpoint" in out, out


def test_the_guard_is_on_in_a_run_and_off_after_the_suite(package):
    # The audit event of a lookup, without the lookup.
    lookup = 'sys.audit("socket.getaddrinfo", "elsewhere.invalid", 80, 0, 0, 0)'
    edit(package / "notes.py", "        check_status(reply)", f"        import sys; {lookup}")
    append(package / "test_notes.py", f"\n\ndef test_afterwards():\n    import sys; {lookup}\n")
    outcomes, out = run_pytest(package, "-k", "paged or afterwards")
    assert "Failed: tried to reach ['elsewhere.invalid'" in out and outcomes["afterwards"] == "PASSED", out


def test_a_run_has_the_plugins_on_its_own_pythonpath_and_no_others(user, package):
    def knows_notes():
        return "(1 notes)" in user.crawl("https://notes.example/@anna", "--dry-run").out

    assert not knows_notes()
    user.env["PYTHONPATH"] = str(package)
    assert knows_notes()
    del user.env["PYTHONPATH"]
    assert not knows_notes()


def crash():
    assert "SCRAPY_SETTINGS_MODULE" not in os.environ
    os.write(2, b"Unexpected error: planted\n")


def test_a_crash_fails_the_run_and_a_scrapy_project_is_not_inherited(user, monkeypatch):
    monkeypatch.setenv("SCRAPY_SETTINGS_MODULE", "theirs.settings")
    with pytest.raises(AssertionError, match="Unexpected error: planted"):
        user.start("--version", prepare=crash).wait()


def test_a_part_that_does_not_load_costs_only_itself(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install(tmp_path / "site", "[socialcrawl.sandbox]\nbroken = no_such_module:Part\n"))
    with Sandbox() as sandbox, Archivist(tmp_path, sandbox) as user:
        sandbox.world.post(sandbox.world.person("x", "anna"), "hej")
        user.crawl("@anna")
        assert user.texts() == ["hej"]
        with pytest.raises(AttributeError, match=r"the sandbox part broken .* does not load"):
            sandbox.broken  # noqa: B018


def test_each_part_gives_its_accounts_their_ids():
    class Lettered(Part):
        name = "lettered"
        person_id = staticmethod("n{}".format)

    world = World()
    ids = [world.person(platform, "anna").id for platform in ("x", "bluesky", "flickr", "unknown")]
    assert ids == ["7001", "did:plc:" + "a" * 23 + "2", "3@N07", "7004"]
    with Sandbox(world, [Lettered]) as sandbox:
        assert world.person("lettered", "anna").id == "n5" and isinstance(sandbox.lettered, Lettered)


def test_the_sandbox_the_kit_and_the_demo_name_no_platform():
    names = re.compile(r"(?i)\bx\b|twitter|tweet|twarc|bluesky|bsky|mastodon|tumblr|flickr")
    for pattern in ("sandbox/*.py", "testing/**/*.py", "cli/demo.py"):
        for path in ROOT.glob(f"socialcrawl/{pattern}"):
            assert not names.findall(path.read_text().replace(":x}", "}")), path


def test_loading_the_platforms_loads_no_sandbox():
    modules = ", ".join(part.__module__.partition(".sandbox")[0] for part in World().parts.values())
    code = f"import sys, {modules}; assert not [name for name in sys.modules if 'sandbox' in name or 'aiohttp' in name]"
    subprocess.run([sys.executable, "-c", code], check=True)
