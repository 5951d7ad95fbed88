"""The demo: the real commands, run against the sandbox."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from socialcrawl.errors import InputError, SocialcrawlError
from socialcrawl.reading import opened
from socialcrawl.sandbox import Sandbox, World
from socialcrawl.sandbox.country import SEEDS, Country
from socialcrawl.store.tables import POSTS
from socialcrawl.terminal import show
from socialcrawl.times import iso

SEED_FILE = "demo-seeds.txt"


def score(world: World, folder: Path) -> tuple[float, float, int]:
    """Recall and precision of the collection's in-scope posts, and how many the nation has."""
    truth = {(m.author.platform, m.author.handle, iso(m.time)) for m in world.messages if m.national and m.visible}
    with opened(folder) as holdings:
        kept = {
            (held.platform, held.post.author, held.post.created_at)
            for held in holdings.store.scan(POSTS)
            if held.accepted and not held.context
        }
    return len(kept & truth) / len(truth), len(kept & truth) / len(kept), len(truth)


def run_demo(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty; name a new folder for the demo")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SEED_FILE).write_text(SEEDS, "utf-8")
    with Sandbox() as sandbox:
        Country(sandbox.world)
        # No real credentials or store may reach the demo.
        inherited = {name: value for name, value in os.environ.items() if name != "SOCIALCRAWL_STORE"}
        offline = [word for rule in sandbox.connect_to for word in ("--connect-to", rule)]

        def run(*arguments: str, network: bool = False) -> None:
            show(f"\n$ socialcrawl {shlex.join(arguments)}")
            sys.stdout.flush()
            command = [sys.executable, "-m", "socialcrawl", *arguments, *(offline if network else ())]
            if subprocess.run(command, env=inherited | sandbox.environment, check=False).returncode not in (0, 3):
                raise SocialcrawlError("the demo failed")

        show("The demo harvests a made-up country on loopback. Nothing leaves this machine, and no money is spent.")
        settings = ["--contact", "https://example.org/crawl", "--lang", "da,fo", "--country", "DK,FO"]
        settings += ["--set", "politeness.max_delay=0"]
        run("crawl", str(folder / SEED_FILE), "-o", str(folder), *settings, network=True)
        recall, precision, count = score(sandbox.world, folder)
        show(f"Against the {count} posts known to be the nation's: recall {recall:.3f}, precision {precision:.3f}")
        linked = next(m.links[0] for m in sandbox.world.messages if m.links and m.national and "artikel" in m.links[0])
        run("why", str(folder), linked)
        run("export", str(folder), "--format", "jsonl", "-o", str(folder / "posts.jsonl"))
