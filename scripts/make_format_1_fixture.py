"""Writes tests/fixtures/format-1.tar.gz, the collection that tests/test_upgrade.py opens.

Run it with a Python that has commit b3b7d01 installed, the release that wrote format 1. It works in /srv/archive, so
that no path on record is your own. To have that folder without being root:

    unshare -rm sh -c 'mount -t tmpfs none /srv && old/bin/python scripts/make_format_1_fixture.py'
"""

import asyncio
import gzip
import io
import json
import re
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

import format_1 as made  # noqa: E402
from format_1 import HOME, Story  # noqa: E402

from socialcrawl.sandbox import Sandbox  # noqa: E402

STORE = HOME / "denmark/state/store.sqlite"
# Every command runs behind this, with a made-up host name and the story's clock. Once there is a file `die`,
# a harvest writes its next two captures and is killed before it commits them: a moment too short to hit from outside.
DISGUISE = """
import os, runpy, signal, socket, time
socket.gethostname = lambda: "harvester.example"
real, offset = time.time, float(os.environ["CLOCK_OFFSET"])
time.time = lambda: real() + offset

from socialcrawl.harvest.committer import Committer, Cycle
usual = Committer.cycle
def cycle(self, done, leasing):
    if not os.path.exists("die"):
        return usual(self, done, leasing)
    if len(done) < 2:
        time.sleep(0.05)
        return Cycle(wake=time.time())
    self.write([item.capture for item in done])
    self.archive.sync()
    os.killpg(0, signal.SIGKILL)
Committer.cycle = cycle

runpy.run_module("socialcrawl", run_name="__main__")
"""
SETTINGS = [
    "politeness.max_delay=0",
    "network.retry_delay=0.02",
    "mastodon.server=social.example",
    "discover.threads=never",
]


class Release:
    """The installed command."""

    def __init__(self, sandbox: Sandbox, folder: Path, python: str = sys.executable) -> None:
        self.sandbox, self.folder, self.python = sandbox, folder, python
        self.offline = [word for rule in sandbox.connect_to for word in ("--connect-to", rule)]

    def set_clock(self, moment: float) -> None:
        self.sandbox.world.clock_offset = moment - time.time()

    def start(self, *arguments: str) -> subprocess.Popen[bytes]:
        environment = {"LOGNAME": "archivist", "CLOCK_OFFSET": str(self.sandbox.world.clock_offset), "TZ": "UTC"}
        return subprocess.Popen(
            [self.python, "-c", DISGUISE, *arguments],
            cwd=self.folder,
            env=environment | self.sandbox.environment,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def run(self, *arguments: str) -> bytes:
        return finish(self.start(*arguments))

    def export(self, *options: str) -> bytes:
        return self.run("export", "denmark", "--format", "jsonl", *options)


def finish(process: subprocess.Popen[bytes]) -> bytes:
    out, _ = process.communicate(timeout=120)
    assert process.returncode in (0, 3), out.decode()
    return out


def until(condition) -> None:
    deadline = time.time() + 60
    while not condition():
        assert time.time() < deadline, "waited in vain"
        time.sleep(0.02)


def harvest(release: Release, story: Story) -> None:
    release.set_clock(made.FIRST)
    story.first()
    (HOME / "seeds.csv").write_text(made.SEEDS)
    options = ["--contact", "https://example.org/crawl", "--lang", "da", "--metadata", "party"]
    options += [word for setting in SETTINGS for word in ("--set", setting)]
    release.run("crawl", "seeds.csv", "-o", "denmark", *options, *release.offline)


def stream(release: Release, story: Story) -> None:
    release.set_clock(made.STREAMED)
    (HOME / "stream.csv").write_text("seed,party\nmastodon stream #vejr,\n")
    wire, hits = release.sandbox.wire, release.sandbox.hits
    process = release.start(
        "stream", "stream.csv", "-o", "denmark", "--for", "4s", "--set", "discover.hops=0", *release.offline
    )
    until(lambda: wire.listeners)
    before, missed, after = story.streamed()
    wire.publish("create", before)
    wire.publish("drop")
    wire.publish("create", missed)
    until(lambda: wire.listeners and sum("/streaming/" in hit.url for hit in hits) > 1)
    wire.publish("create", after)
    finish(process)


def care(release: Release, story: Story) -> None:
    release.set_clock(made.CARED_FOR)
    story.deleted()
    release.run("audit", "denmark", "--all", *release.offline)
    for url in (story.x_url("withdrawn-post"), made.WITHDRAWN_ACCOUNT):
        release.run("withdraw", "denmark", url, "--reason", "asked by the author")
    for name in ("archive", "indexes"):
        (HOME / "library" / name).mkdir(parents=True)
    release.run("merge", "denmark", "library")


def interrupt(release: Release, story: Story, packed: Path) -> None:
    """Kill a harvest between writing two captures and committing them, and copy what it leaves."""
    release.set_clock(made.INTERRUPTED)
    story.later()
    (HOME / "seeds.csv").write_text(made.LATER_SEEDS)
    committed, uncommitted, never = threading.Event(), threading.Event(), threading.Event()
    gates = {
        f"social.example/api/v1/accounts/{story.dorte.id}/statuses": committed,
        "site.example/": uncommitted,
        f"api.x.com/2/users/{story.anna.id}/tweets": uncommitted,
        "new.example/robots.txt": never,
        "other.example/api/v1/accounts/lookup": never,
        "public.api.bsky.app/xrpc/app.bsky.feed.getAuthorFeed": never,
    }
    waiting = set()

    async def hold(request, answer):
        if (name := request.host + request.path) in gates:
            waiting.add(name)
            while not gates[name].is_set():
                await asyncio.sleep(0.01)
        return await answer()

    release.sandbox.intercept = hold
    arguments = ("crawl", "seeds.csv", "-o", "denmark", *release.offline)
    arguments += ("--set", "network.timeout=120", "--set", "discover.hops=none", "--set", "discover.threads=none")
    process = release.start(*arguments)
    try:
        until(lambda: len(waiting) == len(gates))
        time.sleep(2)
        with closing(sqlite3.connect(STORE)) as store:
            store.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # to save room; the next post is then only in the WAL
        committed.set()
        until(lambda: b"later-committed" in release.export())
        time.sleep(2)
        (packed / "expected").mkdir()
        (packed / "expected/before.jsonl").write_bytes(release.export())
        (packed / "expected/before-all.jsonl").write_bytes(release.export("--include-deleted", "--include-context"))
        (HOME / "die").touch()
        time.sleep(0.5)
        uncommitted.set()
        assert process.wait(60) == -signal.SIGKILL
    finally:
        process.kill()
        release.sandbox.intercept = None
    (HOME / "die").unlink()
    written = b"".join(gzip.decompress(path.read_bytes()) for path in HOME.glob("denmark/archive/*.open"))
    assert b"later-uncommitted" in written and b"Ny forside" in written
    shutil.copytree(HOME, packed, dirs_exist_ok=True)  # first, as opening the store folds its WAL in
    with closing(sqlite3.connect(STORE)) as store:
        queued = [key for (key,) in store.execute("SELECT key FROM entries WHERE queue IS NOT NULL")]
    print("Still queued:", *queued, sep="\n  ")


def resume_a_copy(packed: Path) -> None:
    """As the tests will: in another folder, with the world built anew, and on today's date."""
    with tempfile.TemporaryDirectory() as name, Sandbox() as sandbox:
        copy = Path(shutil.copytree(packed, name, dirs_exist_ok=True))
        made.relocate(copy)
        Story.until_the_kill(sandbox.world)
        release = Release(sandbox, copy)
        release.run("crawl", "-o", "denmark", *release.offline)
        posts = [json.loads(line) for line in release.export().splitlines()]
    before = {json.loads(line)["url"] for line in (packed / "expected/before.jsonl").read_bytes().splitlines()}
    print("Resuming adds:", *(post["text"].split()[0] for post in posts if post["url"] not in before))
    (packed / "expected/resumed.jsonl").write_text("".join(json.dumps(post) + "\n" for post in posts))


def pack(packed: Path, fixture: Path) -> None:
    folders = [sys.prefix, sys.base_prefix, ROOT, Path.home(), tempfile.gettempdir()]
    host = rf'[ ~"/]{re.escape(socket.gethostname())}[-.\s"]'
    private = re.compile("|".join([host, *(rf"(?<!\w){re.escape(str(folder))}/" for folder in folders)]).encode())
    tar, first_with = io.BytesIO(), {}
    with tarfile.open(fileobj=tar, mode="w") as archive:
        for path in sorted(packed.rglob("*")):
            data = path.read_bytes() if path.is_file() else b""
            plain = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
            member = tarfile.TarInfo(str(path.relative_to(packed)))
            leaked = private.findall(member.name.encode() + b" " + plain)
            assert not leaked, f"{member.name} holds {leaked}"
            member.size, member.mtime = len(data), made.INTERRUPTED
            if path.is_dir():
                member.type, member.mode = tarfile.DIRTYPE, 0o755
            elif path.suffix == ".gz" and first_with.setdefault(data, member.name) != member.name:  # the merge's copies
                member.type, member.linkname, member.size = tarfile.LNKTYPE, first_with[data], 0
            archive.addfile(member, io.BytesIO(data))
    print(f"{fixture.write_bytes(gzip.compress(tar.getvalue(), mtime=0)):,} bytes")
    assert fixture.stat().st_size < 400_000


def main() -> None:
    HOME.mkdir()
    try:
        with tempfile.TemporaryDirectory() as name:
            with Sandbox() as sandbox:
                release, story = Release(sandbox, HOME), Story(sandbox.world)
                for step in (harvest, stream, care):
                    step(release, story)
                interrupt(release, story, Path(name))
            resume_a_copy(Path(name))
            pack(Path(name), made.FIXTURE)
    finally:
        shutil.rmtree(HOME)


if __name__ == "__main__":
    main()
