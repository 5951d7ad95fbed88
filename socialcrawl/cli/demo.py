"""The demo: the real commands, run against the sandbox."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from socialcrawl.export import Selection, posts
from socialcrawl.sandbox import Sandbox, World
from socialcrawl.sandbox.country import SEEDS, SHARES, Country
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.terminal import show
from socialcrawl.util.times import iso

SEED_FILE = "demo-seeds.txt"
_ABOUT = (
    "about.title=A made-up country",
    "about.description=Harvested from the sandbox. A further harvest would ask the real platforms for its seeds.",
    "about.readers_export=true",
)


def _rows(folder: Path, selection: Selection) -> list[dict[str, Any]]:
    """An export is put on record, and the demo's collection should record only the commands shown."""
    with tempfile.TemporaryDirectory() as scratch:
        return list(posts(shutil.copytree(folder, Path(scratch) / folder.resolve().name), selection))


def score(world: World, folder: Path) -> tuple[float, float, int]:
    """Recall and precision of the collection's in-scope posts, and how many the nation has."""
    truth = {(m.author.platform, m.author.handle, iso(m.time)) for m in world.messages if m.national and m.visible}
    kept = {(row["platform"], row["author"], row["created_at"]) for row in _rows(folder, Selection())}
    return len(kept & truth) / len(truth), len(kept & truth) / len(kept), len(truth)


class Terminal:
    """Shows a command, and runs it with every host mapped to the sandbox."""

    def __init__(self, sandbox: Sandbox) -> None:
        # The user's own credentials, store and Scrapy project must not reach the demo.
        inherited = {name: value for name, value in os.environ.items() if name != "SOCIALCRAWL_STORE"}
        self._environment = inherited | sandbox.environment | {"SCRAPY_SETTINGS_MODULE": "socialcrawl.engine.project"}
        self._offline = [word for rule in sandbox.connect_to for word in ("--connect-to", rule)]

    def start(self, *arguments: object) -> "subprocess.Popen[bytes]":
        words = list(map(str, arguments))
        show(f"\n$ socialcrawl {shlex.join(words)}")
        sys.stdout.flush()
        offline = self._offline if words[0] in ("crawl", "stream", "audit", "check", "run-due") else []
        return subprocess.Popen([sys.executable, "-m", "socialcrawl", *words, *offline], env=self._environment)

    def run(self, *arguments: object) -> None:
        self.finish(self.start(*arguments))

    @staticmethod
    def finish(process: "subprocess.Popen[bytes]") -> None:
        if process.wait() not in (0, 3):
            raise SocialcrawlError("the demo failed")


def run_demo(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty; name a new folder for the demo")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SEED_FILE).write_text(SEEDS, "utf-8")
    with Sandbox() as sandbox, tempfile.TemporaryDirectory() as library:
        country, terminal, world = Country(sandbox.world), Terminal(sandbox), sandbox.world
        showpieces = country.add_showpieces()
        show("The demo harvests a made-up country on loopback. Nothing leaves this machine, and no money is spent.")
        settings = ["--contact", "https://example.org/crawl", "--lang", "da,fo", "--country", "DK,FO"]
        of_platforms = [setting for share in SHARES.values() for setting in share.settings]
        if os.geteuid() == 0:  # Chromium has no sandbox for root, and these pages are our own
            settings += ["--set", "web.browser_sandbox=false"]
        for setting in ("politeness.max_delay=0", *of_platforms, "schedule.every=1d"):
            settings += ["--set", setting]
        terminal.run("crawl", folder / SEED_FILE, "-o", folder, *settings)
        recall, precision, count = score(world, folder)
        show(f"Against the {count} posts known to be the nation's: recall {recall:.3f}, precision {precision:.3f}")
        terminal.run(
            "why",
            folder,
            next(m.links[0] for m in world.messages if m.links and m.national and "artikel" in m.links[0]),
        )

        stream = terminal.start("stream", "-o", folder, "--for", "3s")
        while sandbox.wire.listeners < sum(share.streams for share in SHARES.values()) and stream.poll() is None:
            time.sleep(0.02)
        _chatter(country, sandbox)
        terminal.finish(stream)

        regretful, shy = country.named("Havnefoged")[0], f"@{country.named('Cykel Carl')[0].handle}"
        for message in world.posts(regretful.platform, regretful)[:3]:
            message.deleted = True
        if edit := showpieces.get("edit"):
            world.edit(edit, edit.text.replace("lukke", "udvide"))
        terminal.run("audit", folder, "--sample", 100)
        world.redirect("https://avisen.example/artikel/1", "https://avisen.example/artikel/2")
        terminal.run("check", folder)
        terminal.run("withdraw", folder, shy, "--reason", "asked to be left out")
        terminal.run("export", folder, "--format", "csv", "-o", folder / "posts.csv")
        terminal.run("restore", folder, shy)
        terminal.run("crawl", "-o", folder)
        terminal.run("search", folder, "havn* AND (bro OR færge*)", "--limit", 3)
        for row in _rows(folder, Selection(edited=True)):
            terminal.run("history", folder, row["url"])
        terminal.run("rebuild", folder)
        terminal.run("verify", folder)
        terminal.run("merge", folder, library, "--dry-run")
        terminal.run("run-due", folder, "--verbose")
        terminal.run("set", folder, "schedule.every=none", *_ABOUT)  # or `serve` would harvest the real platforms
        terminal.run("status", folder)
    show(f"\nThe curator's report: {min(folder.glob('harvests/*/report.html'))}")
    show(f"To browse: socialcrawl replay {folder}\nTo open the desk and the reading room: socialcrawl serve {folder}")


def _chatter(country: Country, sandbox: Sandbox) -> None:
    """Live posts, the platforms' notices, a broken connection, and a post that falls into the break."""
    for last in (False, True):
        for person in country.named("Havnefoged"):
            sandbox.wire.publish("create", country.world.post(person, country.sentence("da"), 0, tags=["havnen"]))
        if not last:
            for platform, share in SHARES.items():
                for notice in share.notices:
                    sandbox.wire.publish("raw", platform=platform, raw=notice)
            sandbox.wire.publish("drop")
