"""Pages that scripts build: beside brozzler, on the static test web, and over many pages."""

import gzip
import json
import os
import re
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from common import CONTACT, NO_PAUSE, fresh, median, peer, report, socialcrawl, start, status_kb, timed
from crawls import closed_to, test_web

LOCAL = [*CONTACT, *NO_PAUSE, "--set", "network.allow_private=true", "--set", "web.browser_sandbox=false"]
SERVER = Path(os.environ.get("SOCIALCRAWL_CORPUS", "-")).absolute() / "tools/scriptweb.py"


@contextmanager
def script_web_in(folder, *options):
    with start([sys.executable, SERVER, folder, *options]) as server:
        try:
            while not (folder / "seeds.txt").exists():
                time.sleep(0.1)
            yield folder / "seeds.txt"
        finally:
            server.kill()


def warcs_in(folder):
    return b"".join(gzip.decompress(path.read_bytes()) for path in folder.rglob("*.warc.gz"))


def _compare(work):
    def crawl(command):
        timing, data = timed(command, cwd=fresh(work / "out")), warcs_in(work / "out")
        urls = set(re.findall(r"WARC-Target-URI: (\S+)", data.decode("latin-1")))
        pages = json.loads((work / "web/expected.json").read_text()).values()
        whole = sum(
            urls.issuperset(page["urls"]) and all(word.encode() in data for word in page["words"]) for page in pages
        )
        timing.note = f"{whole} of {len(pages)} pages whole"
        return timing

    with script_web_in(work / "web") as seeds:
        theirs = crawl([peer("brozzler", "python"), Path(__file__).with_name("peer_brozzler.py"), seeds, 12])
        report("brozzler with warcprox, 12 browsers", theirs, note=theirs.note)
        for setting in ("browser=auto", "browser_path=chromium", "browser=always", "browser=never"):
            command = socialcrawl("crawl", seeds, "-o", "c", *LOCAL, "--set", f"web.{setting}")
            timing = median(lambda command=command: crawl(command))
            report(f"socialcrawl, web.{setting}", timing, theirs, timing.note)


def script_web(work):
    """pages that are built in the browser, beside brozzler"""
    if not SERVER.exists():
        print("Left out: SOCIALCRAWL_CORPUS does not name a folder with tools/scriptweb.py.")
        return
    # brozzler's browsers have a network of their own, so all of it runs where there is only loopback.
    inside = f"ip link set lo up && exec {sys.executable} {Path(__file__).absolute()} {work}"
    sys.stdout.flush()
    if os.spawnlp(os.P_WAIT, "unshare", "unshare", "--map-root-user", "--net", "sh", "-c", inside):
        raise SystemExit("the comparison failed")


def static_web(work):
    """what web.browser=auto costs on the static test web"""
    with test_web(work / "web") as seeds:
        options = [*LOCAL, *closed_to(seeds), "--set", "web.hops=50", "--set", "web.guess_urls=false"]
        timing = timed(socialcrawl("crawl", seeds, "-o", work / "c", *options))
    hosts = Counter(
        re.findall(r'"url": "urn:text:http://([^/]+)', "".join(map(Path.read_text, work.glob("c/indexes/*.cdxj"))))
    )
    report(
        "socialcrawl",
        timing,
        note=f"{hosts.total():,} of 2,000 pages rendered, at most {max(hosts.values())} of a site's 50",
    )


def _below(id):
    children = [
        int(child) for path in Path(f"/proc/{id}").glob("task/*/children") for child in path.read_text().split()
    ]
    return [id, *(each for child in children for each in _below(child))]


def many_renders(work):
    """memory over 2,000 rendered pages, with that of the browser"""
    if not SERVER.exists():
        return
    with script_web_in(work / "web", "--hosts", 24, "--pages", 84, "--latency", 0, "--port", 8801) as seeds:
        began, samples = time.time(), []
        crawl = start(socialcrawl("crawl", seeds, "-o", work / "c", *LOCAL, "--set", "web.browser=always"))
        while crawl.poll() is None:
            time.sleep(1)
            with suppress(OSError, LookupError):  # a process has just ended
                samples.append(
                    (status_kb(crawl.pid, "RssAnon"), sum(status_kb(id, "RssAnon") for id in _below(crawl.pid)))
                )
    count = sum(path.read_text().count('"url": "urn:text:') for path in work.glob("c/indexes/*.cdxj"))
    print(f"{count:,} pages were rendered in {time.time() - began:.0f} s. Median memory by quarter of the run:")
    quarters = [samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4] for n in range(4)]
    for column, name in enumerate(("the crawl's own process", "with the browser's")):
        print(
            name,
            *(f"{sorted(each[column] for each in quarter)[len(quarter) // 2] / 1024:.0f} MB" for quarter in quarters),
        )


if __name__ == "__main__":
    _compare(Path(sys.argv[1]))
