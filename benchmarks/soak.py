"""python benchmarks/soak.py [COUNT]. A crawl of so many URLs and posts with everything on, an import and an erasure.

The servers have faults, and each command is killed. It fails if anything is lost or left, or if memory or files leak.
"""

import csv
import gzip
import json
import os
import random
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from common import CONTACT, NO_PAUSE, endless_web, socialcrawl, start, status_kb, timed

from socialcrawl.sandbox import Sandbox
from socialcrawl.sandbox.phrases import ENDINGS, OPENINGS

COUNT = int(sys.argv[1]) if sys.argv[1:] else 100_000
HOSTS, SEARCHES, AUTHORS, FAULTS = 500, 20, 9973, 0.003
IMPORTED = range(COUNT + 1, COUNT + COUNT // 10 + 1)
ERASED, MARKER = 7, "hemmelighedskraemmer"
SETTINGS = (
    "web.hops=20", "discover.hops=0", "budget.usd=1e6", "network.retry_delay=0.05", "network.tries=6",
    "web.browser_sandbox=false",
)  # fmt: skip
draw = random.Random(1)


def post(number):
    words = random.Random(number)
    text = f"{words.choice(OPENINGS['da'])} {words.choice(ENDINGS['da'])}"
    return {
        "id": str(number),
        "author_id": str(number % AUTHORS),
        "text": f"{text} {MARKER}" if number % AUTHORS == ERASED else text,
        "lang": "da",
        "created_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_700_000_000 + 30 * number)),
    }


async def endless_search(request, _):
    if draw.random() < FAULTS * 5:
        return web.Response(status=draw.choice((200, 502)), text="<h1>Oops")
    each, search = COUNT // SEARCHES, int(request.query["query"])
    top = int(request.query.get("next_token", each))
    numbers = range(top, max(top - int(request.query["max_results"]), 0), -1)
    meta = {"next_token": str(numbers[-1] - 1)} if numbers[-1] > 1 else {}
    return web.json_response({"data": [post(search * each + n) for n in numbers], "meta": meta})


def family(pid):
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from family(int(child))


def watched(name, command, env=None, kill_when=lambda seconds: False):
    """Gives its exit status and, for each half second, its memory in MB and its open files."""
    process, samples, peak, began = start(command, env), [], 0, time.time()
    while process.poll() is None and not kill_when(time.time() - began):
        with suppress(OSError, IndexError):
            samples.append((status_kb(process.pid, "VmRSS") >> 10, len(os.listdir(f"/proc/{process.pid}/fd"))))
            peak = max(peak, *(status_kb(pid, "VmHWM") >> 10 for pid in family(process.pid)))
        time.sleep(0.5)
    process.kill()
    status = process.wait()
    print(f"{name}: exit {status} after {time.time() - began:,.0f} s; the largest process took {peak} MB", flush=True)
    return status, samples


def killed(name, command, kill_when, env=None):
    status, samples = watched(f"{name}, killed", command, env, kill_when)
    assert status == -9
    time.sleep(3)  # for its helpers to see that it is gone
    return samples


def crawl(work, collection):
    hosts = [*(f"h{n}.example/0" for n in range(HOSTS)), "app.example/0"]
    lines = [*hosts, "+http://(example,", *(f"x search {n}" for n in range(SEARCHES))]
    (work / "seeds.txt").write_text("\n".join(lines))
    with Sandbox() as sandbox, endless_web(work / "log", "--pages", COUNT // HOSTS, "--faults", FAULTS) as offline:
        sandbox.intercept, env = endless_search, sandbox.environment
        options = [*CONTACT, *NO_PAUSE, "--lang", "da", "--workers", 1, "--connect-to", sandbox.connect_to[0], *offline]
        options += [word for setting in SETTINGS for word in ("--set", setting)]
        command = socialcrawl("crawl", work / "seeds.txt", "-o", collection, *options)
        for _ in range(2):
            moment = draw.uniform(4, 8)
            killed("crawl", command, lambda seconds, moment=moment: seconds > moment, env)
        samples = killed(
            "crawl, until it makes views", command, lambda _: any(collection.glob("archive/*-views-*")), env
        )
        # A fault in what a script asks for is a gap, which the next harvest mends.
        assert any(watched("crawl", command, env)[0] == 0 for _ in range(3))
    quarters = [samples[n * len(samples) // 4 : (n + 1) * len(samples) // 4] for n in range(4)]
    memory = [statistics.median(sample[0] for sample in quarter) for quarter in quarters]
    files = [max(sample[1] for sample in quarter) for quarter in quarters]
    print(f"by quarter of the long run: median memory {memory} MB, most open files {files}", flush=True)
    return memory[3] < 1.2 * memory[1] and files[3] < 1.2 * max(files[:2])


def import_posts(work, collection):
    pages = ({"data": [post(n) for n in IMPORTED[at : at + 100]]} for at in range(0, len(IMPORTED), 100))
    (work / "old.jsonl").write_text("".join(json.dumps(page) + "\n" for page in pages))
    command = socialcrawl("import", work / "old.jsonl", "-o", collection)
    killed("import", command, lambda _: any(collection.glob("archive/*.open")))
    assert watched("import", command)[0] == 0


def erase(collection):
    command, before = (
        socialcrawl("erase", collection, f"id:{ERASED}", "--reason", "soak", "--yes"),
        set(with_marker(collection)),
    )
    assert any(path.name.endswith(".warc.gz") for path in before)
    inodes = {path: path.stat().st_ino for path in before if path.name.endswith(".warc.gz")}
    killed("erase", command, lambda _: any(not path.exists() or path.stat().st_ino != inodes[path] for path in inodes))
    assert watched("erase", command)[0] == 0
    assert not list(with_marker(collection))


def with_marker(folder):
    for path in filter(Path.is_file, folder.rglob("*")):
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            chunk = b""
            while MARKER.encode() not in chunk and (more := file.read(1 << 24)):
                chunk = chunk[-len(MARKER) :] + more
        if MARKER.encode() in chunk:
            yield path


def check_holdings(work, collection):
    timed(socialcrawl("verify", collection), ok=(0,))
    timed(socialcrawl("export", collection, "--format", "csv", "-o", work / "posts.csv"), ok=(0,))
    with (work / "posts.csv").open(encoding="utf-8-sig", newline="") as file:
        held = {int(row["id"]) for row in csv.DictReader(file)}
    assert held == {number for number in range(1, IMPORTED.stop) if number % AUTHORS != ERASED}
    timed(socialcrawl("export", collection, "--format", "cdx", "-o", work / "all.cdx"), ok=(0,))
    with (work / "all.cdx").open() as file:
        urls = {line.split()[2] for line in file}
    pages = [f"{host}.example/{n}" for host in ("app", *(f"h{n}" for n in range(HOSTS))) for n in range(COUNT // HOSTS)]
    assert all(f"http://{page}" in urls for page in pages)
    rendered = sum(url.startswith("urn:text:http://app.") for url in urls)
    assert rendered == COUNT // HOSTS
    print(f"verified: {len(held):,} posts and {len(pages):,} pages, {rendered:,} of them rendered")


with tempfile.TemporaryDirectory() as folder:
    is_flat = crawl(work := Path(folder), work / "c")
    import_posts(work, work / "c")
    erase(work / "c")
    check_holdings(work, work / "c")
    assert is_flat
