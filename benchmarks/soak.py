"""python benchmarks/soak.py [COUNT]. A million URLs and a million posts, with faults. It fails if memory or files leak."""

import json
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

COUNT = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
HOSTS, SEARCHES, FAULTS = 500, 20, 0.003
draw = random.Random(1)


async def endless_search(request, _):
    if draw.random() < FAULTS * 5:
        return web.Response(status=draw.choice((200, 502)), text="<h1>Oops")
    each, search = COUNT // SEARCHES, int(request.query["query"])
    top = int(request.query.get("next_token", each))
    numbers = range(top, max(top - int(request.query["max_results"]), 0), -1)
    data = [
        {
            "id": str(search * each + n),
            "author_id": str(n % 9973),
            "text": f"post {n}",
            "created_at": "2026-01-01T00:00:00Z",
        }
        for n in numbers
    ]
    return web.json_response({"data": data, "meta": {"next_token": str(numbers[-1] - 1)} if numbers[-1] > 1 else {}})


with tempfile.TemporaryDirectory() as folder, Sandbox() as sandbox:
    work, sandbox.intercept = Path(folder), endless_search
    (work / "seeds.txt").write_text(
        "".join([*(f"h{n}.example/0\n" for n in range(HOSTS)), *(f"x search {n}\n" for n in range(SEARCHES))])
    )
    with endless_web(work / "log", "--pages", COUNT // HOSTS, "--faults", FAULTS) as offline:
        settings = [
            "web.hops=20",
            "discover.hops=0",
            "budget.usd=1e6",
            "network.retry_delay=0.05",
            "network.tries=6",
            "warc.views=false",
        ]
        arguments = [*CONTACT, *NO_PAUSE, "--workers", 1, "--connect-to", sandbox.connect_to[0], *offline]
        arguments += [word for setting in settings for word in ("--set", setting)]
        crawl, samples = (
            start(socialcrawl("crawl", work / "seeds.txt", "-o", work / "c", *arguments), sandbox.environment),
            [],
        )
        while crawl.poll() is None:
            with suppress(OSError, IndexError):
                samples.append(
                    (status_kb(crawl.pid, "VmRSS") >> 10, len(list(Path(f"/proc/{crawl.pid}/fd").iterdir())))
                )
            time.sleep(1)
    tally = json.loads(next(work.glob("c/harvests/*/harvest.json")).read_text())["tally"]
    quarters = [samples[n * len(samples) // 4 : (n + 1) * len(samples) // 4] for n in range(4)]
    memory = [statistics.median(sample[0] for sample in quarter) for quarter in quarters]
    files = [max(sample[1] for sample in quarter) for quarter in quarters]
    print(f"exit {crawl.returncode}: {tally['urls']:,} captures and {tally['posts']:,} posts in {len(samples):,} s")
    print(f"by quarter: median memory {memory} MB, most open files {files}; peak {max(samples)[0]} MB", flush=True)
    timed(socialcrawl("verify", work / "c"), ok=(0,))
    assert crawl.returncode == 0 and tally["posts"] == COUNT <= tally["urls"]
    assert memory[3] < 1.2 * memory[1] and files[3] < 1.2 * files[1]
