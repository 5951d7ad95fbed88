"""API harvests, and the commands that work on their posts."""

import json
import os
import random
import shutil
import time
from contextlib import contextmanager

from aiohttp import web
from common import (
    BIN,
    CONTACT,
    NO_PAUSE,
    Timing,
    endless_web,
    fresh,
    median,
    peer,
    report,
    socialcrawl,
    start,
    status_kb,
    timed,
)
from socialcrawl_extractors.x.sandbox import TOKEN, post_url

from socialcrawl.sandbox import Sandbox
from socialcrawl.sandbox.phrases import ENDINGS, OPENINGS

# twarc has no way to choose the address that it dials.
TWARC = """import socket, sys
resolve, port = socket.getaddrinfo, int(sys.argv.pop(1))
socket.getaddrinfo = lambda host, _, *rest: resolve("127.0.0.1", port, *rest)
from twarc.command2 import twarc2
twarc2()"""


@contextmanager
def api(count):
    """The sandbox, repeating its answers from memory so that its own speed does not count."""
    with Sandbox() as sandbox:
        draw, world, answers = random.Random(1), sandbox.world, {}
        people = [world.person("x", f"p{n}") for n in range(count // 20)]
        for n in range(count):
            text = f"{draw.choice(OPENINGS['da'])} {draw.choice(ENDINGS['da'])} {n}"
            links = [f"https://avis.example/{n % 500}"] * (n % 4 == 0)
            world.post(
                draw.choice(people),
                text,
                100 + n,
                tags=["dkpol", f"t{n % 300}"],
                mentions=draw.sample(people, n % 3),
                links=links,
            )

        async def remembered(request, answer):
            if request.host.startswith("api."):
                key = request.host, request.query.get("next_token")
                answers[key] = answers.get(key) or (await answer()).body
                return web.Response(body=answers[key], content_type="application/json")
            return await answer()

        sandbox.intercept = remembered
        yield sandbox


def harvest(work, sandbox, *options):
    (work / "seeds.txt").write_text("x search #dkpol\n-example\n-t.co\n")
    offline = [word for rule in sandbox.connect_to for word in ("--connect-to", rule)]
    settings = [*CONTACT, *NO_PAUSE, "--set", "budget.usd=1e6", "--set", "discover.hops=0"]
    return timed(
        socialcrawl("crawl", work / "seeds.txt", "-o", fresh(work / "c"), *settings, *offline, *options),
        sandbox.environment,
    )


def posts(work):
    """API harvests beside twarc, and the other commands, at 10,000 posts and ten times that"""
    for count in map(int, os.environ.get("POSTS", "10000 100000").split()):
        print(f"-- {count:,} posts")
        repeats, collection = 3 if count <= 20_000 else 1, work / "c"

        def run(*command, repeats=repeats):
            return median(lambda: timed(command), repeats)

        with api(count) as sandbox:
            plain, env = ["--set", "warc.views=false"], {"REQUESTS_CA_BUNDLE": str(sandbox.ca_file)}
            search = [
                peer("twarc", "python"),
                "-c",
                TWARC,
                sandbox.tls_port,
                "--bearer-token",
                TOKEN,
                "search",
                "#dkpol",
                "raw.jsonl",
            ]
            harvest(work, sandbox, *plain)
            twarc = [timed(search, env, work) for _ in range(2)][1]
            report("twarc2 search, to a JSON file", twarc)
            to_csv = [peer("twarc", "twarc2"), "--bearer-token", "-", "csv", "raw.jsonl", "raw.csv"]
            theirs = median(lambda to_csv=to_csv: timed(to_csv, cwd=work), repeats)
            report("twarc2 csv", theirs)
            both, times = Timing(twarc.seconds + theirs.seconds, 0, 0), {}
            for name, options in (
                ("with views off", plain),
                ("with views off and --lang da", [*plain, "--lang", "da"]),
                ("with --lang da", ["--lang", "da"]),
                ("by default", []),
            ):
                times[name] = timing = median(lambda options=options: harvest(work, sandbox, *options), repeats)
                speed = f"{count / timing.seconds:,.0f} posts/s; {timing.cpu / timing.seconds:.1f} cores"
                report(f"harvest {name}", timing, both, f"twarc's search and csv; {speed}")
            off, on, default = times["with views off"], times["with --lang da"], times["by default"]
            slower = on.seconds / default.seconds, times["with views off and --lang da"].seconds / off.seconds
            print("--lang takes {:.2f} times as long, and with views off {:.2f} times".format(*slower))
            url = post_url(sandbox.world.messages[-1])
        assert json.loads(next(collection.glob("harvests/*/harvest.json")).read_text())["tally"]["posts"] == count
        for form in ("csv", "jsonl", "xlsx", "graphml", "twarc", "cdx", "wacz"):
            timing = run(
                *socialcrawl("export", collection, "--format", form, "-o", work / "out"),
                repeats=1 if form == "wacz" else repeats,
            )
            against, name = {"csv": (theirs, "twarc2 csv"), "wacz": (default, "the harvest")}.get(form, (None, ""))
            report(f"export {form}", timing, against, name)
        report("why", run(*socialcrawl("why", collection, url)))
        report("warcio check", check := run(BIN / "warcio", "check", *collection.glob("archive/*")))
        report("verify, the same WARCs", run(*socialcrawl("verify", *collection.glob("archive/*"))), check)
        report("verify, with index and checksums", run(*socialcrawl("verify", collection)), check)
        timed([peer("pywb", "wb-manager"), "init", "c"], cwd=fresh(work / "pywb"))
        add = timed([peer("pywb", "wb-manager"), "add", "c", *collection.glob("archive/*")], cwd=work / "pywb")
        report("wb-manager add", add)
        report("merge", timed(socialcrawl("merge", collection, fresh(work / "library"), "--index-api")), add)
        report("rebuild", timed(socialcrawl("rebuild", collection)), default, "the harvest")


def big_files(work):
    """a million seeds, and a merge into an index of 10 million lines"""
    forms = ("@user{}", "https://twitter.com/p{}", "www.site{}.dk", "@n{}.bsky.social")
    for count in (100_000, 1_000_000):
        (work / "many.txt").write_text("".join(forms[n % 4].format(n) + "\n" for n in range(count)))
        report(f"seeds, {count:,} lines", timed(socialcrawl("seeds", work / "many.txt", "--json")))
    with endless_web(work / "log") as offline:
        began = time.time()
        crawl = start(socialcrawl("crawl", work / "many.txt", "-o", work / "c", *CONTACT, *offline, "--workers", 1))
        while not (work / "log").stat().st_size and crawl.poll() is None:
            time.sleep(0.1)
        report(
            "crawl, from those lines to its first fetch",
            Timing(time.time() - began, 0, status_kb(crawl.pid, "VmHWM") / 1024),
        )
        crawl.terminate()
        crawl.wait()
    report("--help", median(lambda: timed(socialcrawl("--help"))))
    with api(2000) as sandbox:
        harvest(work, sandbox)
    for count in (1_000_000, 10_000_000):
        with (fresh(work / "library") / "index.cdx").open("w") as index:
            index.write(" CDX N b a m s k r M S V g\n")
            line = (
                "dk,s{0:08})/ 20200101000000 http://s{0:08}.dk/ text/html 200 "
                + "A" * 32
                + " - - 900 {0} old.warc.gz\n"
            )
            index.writelines(map(line.format, range(count)))
        report(f"merge into {count:,} index lines", timed(socialcrawl("merge", work / "c", work / "library")))
    shutil.rmtree(work / "library")
