"""Web crawls: beside wget and Scrapy, in a national crawl's shape, and on a very large frontier."""

import gzip
import itertools
import os
import random
import re
import signal
import sys
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import trustme
from common import (
    BIN,
    CONTACT,
    NO_BROWSER,
    NO_PAUSE,
    await_port,
    endless_web,
    free_port,
    fresh,
    median,
    middle,
    peer,
    report,
    socialcrawl,
    start,
    status_kb,
    timed,
)

from socialcrawl.plugin.model import Ref
from socialcrawl.schema.target import PageTarget, Trail

PIPELINE = """class Pipeline:
    def process_item(self, item):
        return item
ITEM_PIPELINES = {Pipeline: 100}
"""


def make_up_web(root, port):
    """The same shape as the shared test web: 40 hosts, each with 50 pages and 50 images."""
    draw, hosts = random.Random(1), [f"127.0.1.{n + 1}" for n in range(40)]
    words = ["".join(draw.choices("abcdefghijklmnop", k=draw.randint(2, 9))) for _ in range(3000)]
    for host, page in itertools.product(hosts, range(50)):
        for folder in ("p", "i"):
            (root / host / folder).mkdir(parents=True, exist_ok=True)
        blocks = (
            f'<div class="b"><a href="/p/{n % 50}.html">.</a><p>{" ".join(draw.choices(words, k=70))}</div>'
            for n in range(150)
        )
        (root / host / f"p/{page}.html").write_text(f'<img src="/i/{page}.jpg">' + "".join(blocks))
        (root / host / f"i/{page}.jpg").write_bytes(draw.randbytes(20_000))
    (root / "seeds.txt").write_text("".join(f"http://{host}:{port}/p/0.html\n" for host in hosts))
    (root / "nginx.conf").write_text(
        f"{'user root;' * (os.geteuid() == 0)} pid {root}/nginx.pid; error_log {root}/error.log; events {{}} http {{"
        f" types {{ text/html html; image/jpeg jpg; }} access_log {root}/access.log;"
        f" server {{ {' '.join(f'listen {host}:{port};' for host in hosts)} root {root}/$host; }} }}"
    )


def add_tls_and_gzip(root):
    """The pages are packed beforehand, since the server shares the cores with the crawlers."""
    authority, seeds, conf = trustme.CA(), root / "seeds.txt", root / "nginx.conf"
    authority.cert_pem.write_to_path(root / "ca.pem")
    hosts = [urlsplit(url).hostname for url in seeds.read_text().split()]
    authority.issue_cert(*hosts).private_key_and_cert_chain_pem.write_to_path(root / "server.pem")
    for page in root.glob("*/p/*.html"):
        own_links = page.read_bytes().replace(b"http://127.0.1.", b"https://127.0.1.")
        page.write_bytes(own_links)
        page.with_suffix(".html.gz").write_bytes(gzip.compress(own_links, 6))
    seeds.write_text(seeds.read_text().replace("http://", "https://"))
    secured = f"gzip_static on; ssl_certificate {root}/server.pem; ssl_certificate_key {root}/server.pem; server {{"
    conf.write_text(re.sub(r"(listen \S+);", r"\1 ssl;", conf.read_text()).replace("server {", secured))


@contextmanager
def test_web(root, is_secure=False):
    port, builder = free_port(), Path(os.environ.get("SOCIALCRAWL_CORPUS", "-")) / "tools/testweb.py"
    if builder.exists():
        timed([sys.executable, builder, root, "--port", port])
    else:
        make_up_web(root, port)
    if is_secure:
        add_tls_and_gzip(root)
    print(f"The test web is made of {'real' if builder.exists() else 'generated'} pages.")
    with start(["nginx", "-c", root / "nginx.conf", "-g", "daemon off;"]) as server:
        try:
            await_port(port, "127.0.1.1")
            yield root / "seeds.txt"
        finally:
            server.terminate()


def closed_to(seeds):
    """Scripts in real pages name other hosts. All of those go to the test web, which answers 404."""
    sites = [urlsplit(url) for url in seeds.read_text().split()]
    rules = [*(f"{site.hostname}:{site.port}::" for site in sites), f"::{sites[0].hostname}:{sites[0].port}"]
    return [word for rule in rules for word in ("--connect-to", rule)]


def crawl_in(work, command, ok=(0,), env=None):
    out, log = work / "out", work / "web/access.log"
    log.write_text("")
    timing = timed(command, env, fresh(out), ok)
    timing.fetched = sum("robots.txt" not in line for line in log.read_text().splitlines())
    timing.size = sum(path.stat().st_size for pattern in ("*.warc.gz", "*.wacz") for path in out.rglob(pattern))
    return timing


def note(timing):
    return f"{timing.fetched:,} URLs, {timing.size / 1e6:.1f} MB"


def commands(seeds):
    """wget's, ours on the same URLs, and ours with the default guesses."""
    mirror = ["wget", "-q", "-r", "-l", "inf", "-p", "--warc-file", "out", "-i", seeds]
    guessing = socialcrawl("crawl", seeds, "-o", "c", *CONTACT, *NO_PAUSE, *closed_to(seeds))
    guessing += ["--set", "network.allow_private=true", "--set", "web.hops=50", *NO_BROWSER]
    return mirror, [*guessing, "--set", "web.guess_urls=false"], guessing


def by_turns(work, mirror, ours, env=None):
    """So that a slow minute costs both. Gives the median of each."""
    turns = [(crawl_in(work, mirror, (0, 8)), crawl_in(work, ours, env=env)) for _ in range(7)]
    print("turn by turn:", *(f"{theirs.seconds / own.seconds:.2f}x" for theirs, own in turns))
    return map(middle, zip(*turns, strict=True))


def over_tls(work):
    """the same crawl over TLS, with gzipped replies"""
    with test_web(work / "web", is_secure=True) as seeds:
        (mirror, ours, _), authority = commands(seeds), work / "web/ca.pem"
        mirror += ["--compression=gzip", f"--ca-certificate={authority}"]
        wget, default = by_turns(work, mirror, ours, {"SSL_CERT_FILE": str(authority)})
    report("wget", wget, note=note(wget))
    report("socialcrawl", default, wget, f"wget; {default.size / wget.size - 1:+.0%} in size; {note(default)}")


def beside_peers(work):
    """the crawl, beside wget and Scrapy"""
    out, crawl = work / "out", partial(crawl_in, work)
    with test_web(work / "web") as seeds:
        mirror, ours, guessing = commands(seeds)
        wget, default = by_turns(work, mirror, ours)
        report("wget", wget, note=note(wget))
        lean = median(lambda: crawl([*mirror, "--delete-after"], (0, 8)))
        report("wget --delete-after, which keeps only the WARC", lean, wget, note(lean))
        spider = Path(__file__).with_name("peer_spider.py")
        scrapy = crawl(
            [peer("webarchive", "scrapy"), "runspider", spider, "-a", f"seeds={seeds}", "-s", f"SW_EXPORT_URI={out}/"]
        )
        report("Scrapy with scrapy-webarchive", scrapy, note=note(scrapy))
        timing = median(lambda: crawl(guessing))
        report("socialcrawl, with URLs guessed from scripts", timing, wget, f"wget; {note(timing)}")
        (work / "mine.py").write_text(PIPELINE)
        piped = crawl(ours, env={"SCRAPY_SETTINGS_MODULE": "mine", "PYTHONPATH": str(work)})
        report("socialcrawl, with an item pipeline", piped, wget, f"wget; {scrapy.seconds / piped.seconds:.1f}x Scrapy")
        alone = median(lambda: crawl([*ours, "--workers", 1]))
        for name, timing in (("socialcrawl, one worker", alone), ("socialcrawl, default workers", default)):
            ratios = f"{scrapy.seconds / timing.seconds:.1f}x Scrapy; {timing.size / wget.size - 1:+.0%} in size"
            report(name, timing, wget, f"wget; {ratios}; {note(timing)}")
    check = median(lambda: timed([BIN / "warcio", "check", *out.glob("c/archive/*")]))
    report("warcio check", check)
    report("verify, the same WARCs", median(lambda: timed(socialcrawl("verify", *out.glob("c/archive/*")))), check)
    report("verify, with index and checksums", median(lambda: timed(socialcrawl("verify", out / "c"))), check)


def requests(log):
    return [(float(moment), host) for moment, host in map(str.split, log.read_text().splitlines())]


def steady_rate(hits):
    """Over the middle of the run, without its start and its tail."""
    steady = hits[len(hits) // 5 : -len(hits) // 5]
    return len(steady) / (steady[-1][0] - steady[0][0])


def national(work, hosts=5000):
    """5,000 hosts at 100 ms, with the default politeness"""
    (work / "seeds.txt").write_text("".join(f"h{n}.example/0\n" for n in range(hosts)))
    with endless_web(work / "log", "--pages", 12, "--latency", 0.1) as offline:
        timing = timed(
            socialcrawl("crawl", work / "seeds.txt", "-o", work / "c", *CONTACT, *offline, "--set", "web.hops=5")
        )
    hits, by_host = requests(work / "log"), defaultdict(list)
    for moment, host in hits:
        by_host[host].append(moment)
    shortest = min(b - a for times in by_host.values() for a, b in itertools.pairwise(times))
    rate, allowed = steady_rate(hits), hosts / 3.1
    note = (
        f"{rate:,.0f} URLs/s, {rate / allowed:.0%} of what politeness allows; {timing.cpu / timing.seconds:.1f} cores"
    )
    report(f"{len(hits):,} URLs", timing, note=f"{note}; shortest pause {shortest - 0.1:.2f} s")


def fill_frontier(folder, hosts, each):
    from socialcrawl.collection.folder import Collection
    from socialcrawl.harvest.planning import open_harvest
    from socialcrawl.schema.entry import Entry
    from socialcrawl.schema.tables import ENTRIES, QUEUES, Queue

    collection = Collection(folder)
    collection.create()
    with collection.store() as store:
        harvest = open_harvest(store)[0].id

        def add(names):
            store.put(QUEUES, (Queue(name, "web", [each, 0, 0, 0, 0]) for name in names))
            targets = (
                (
                    name,
                    PageTarget(
                        f"http://{name}/{n}", Trail(Ref("web", "page", f"http://{name}/"), "L", f"http://{name}/")
                    ),
                )
                for name in names
                for n in range(each)
            )
            store.put(ENTRIES, (Entry(target, harvest, name, rank=4) for name, target in targets))

        for first in range(0, hosts, 1000):
            store.transact(lambda first=first: add([f"h{n}.example" for n in range(first, min(first + 1000, hosts))]))


def frontier(work):
    """a frontier of 10 million URLs on 100,000 hosts, beside one of 100,000"""
    (work / "seeds.txt").write_text("h0.example/0\n")
    rates = []
    for hosts in (1000, 100_000):
        fill_frontier(fresh(work / "c"), hosts, 100)
        with endless_web(work / "log") as offline:
            began = time.time()
            crawl = start(
                socialcrawl(
                    "crawl", work / "seeds.txt", "-o", work / "c", *CONTACT, *NO_PAUSE, *offline, "--workers", 1
                )
            )
            time.sleep(40)
            peak = status_kb(crawl.pid, "VmHWM") >> 10
            crawl.send_signal(signal.SIGINT)
            crawl.wait()
        hits = requests(work / "log")
        rates.append(steady_rate(hits))
        print(
            f"{hosts * 100:>12,} URLs: first fetch after {hits[0][0] - began:.1f} s, {peak} MB, {rates[-1]:,.0f} URLs/s ({rates[-1] / rates[0]:.0%})"
        )


def jetstream(work):
    """10,000 Jetstream messages a second, with links crawled"""
    (work / "seeds.txt").write_text("bluesky stream klima\n")
    for keep in (10, 1):
        with endless_web(work / "log", "--keep", keep) as offline:
            settings = [
                "--set",
                "bluesky.jetstream=ws://jetstream.example/subscribe",
                "--set",
                "discover.hops=0",
                "--set",
                "warc.views=false",
            ]
            stream = start(
                socialcrawl(
                    "stream", work / "seeds.txt", "-o", fresh(work / "c"), *CONTACT, *offline, *settings, "--for", "40s"
                )
            )
            memory = [time.sleep(12) or status_kb(stream.pid, "VmRSS") >> 10 for _ in range(3)]
            stream.wait()
        lines = (work / "log").read_text().splitlines()
        seconds, _, sent = [line for line in lines if " sent " in line][-1].split()
        links = sum(".example" in line for line in lines)
        print(
            f"1 in {keep} kept: took {int(sent) / float(seconds):,.0f} a second; {memory} MB at 12, 24 and 36 s; {links:,} web fetches"
        )
