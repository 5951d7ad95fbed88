"""The web application's pages, on a large collection with many seeds. POSTS sets its size."""

import os
import random
import re
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from pathlib import Path

import requests
from aiohttp import web
from catalog import Archive, queries
from common import CONTACT, NO_BROWSER, NO_PAUSE, free_port, fresh, socialcrawl, status_kb, timed

from socialcrawl.sandbox import Sandbox


class Nation(Archive):
    """The same posts, a fifth of them replies. Of its seeds, one in ten is gone."""

    def post(self, number, moment=None):
        post = super().post(number, moment)
        parent = number + 1 + random.Random(number).randrange(40)
        if number % 5 == 0 and parent < self.count:
            post["referenced_tweets"] = [{"type": "replied_to", "id": super().post(parent)["id"]}]
        return post

    async def answer(self, request, answer):
        if request.host.startswith("kommune"):
            return web.Response(
                text="<p>Velkommen", content_type="text/html", status=404 if "7." in request.host else 200
            )
        if request.path.endswith("/users/by"):
            names = request.query["usernames"].split(",")
            users = [
                {"id": name[1:], "username": name, "name": f"Person {name[1:]}"} for name in names if name[-1] != "7"
            ]
            errors = [
                {"value": name, "title": "Not Found Error", "resource_type": "user"}
                for name in names
                if name[-1] == "7"
            ]
            return web.json_response({"data": users, "errors": errors})
        if "/users/" in request.path:
            return web.json_response({"meta": {"result_count": 0}})
        return await super().answer(request, answer)


def build(folder, posts):
    """One seed for each hundred posts: accounts, sites, and the search that finds the posts."""
    half = posts // 200
    seeds = [
        "x search dkpol",
        *(f"@p{7000 + n}" for n in range(half)),
        *(f"https://kommune{n}.example/" for n in range(1, half)),
    ]
    (fresh(folder) / "seeds.txt").write_text("\n".join(seeds))
    settings = ["budget.usd=1e6", "discover.hops=0", "warc.views=false"]
    with Sandbox() as sandbox:
        sandbox.intercept = Nation(posts).answer
        options = [*CONTACT, *NO_PAUSE, *NO_BROWSER, *(word for each in settings for word in ("--set", each))]
        options += (word for rule in sandbox.connect_to for word in ("--connect-to", rule))
        timed(socialcrawl("crawl", folder / "seeds.txt", "-o", folder / "nation", *options), sandbox.environment)


class Visitor:
    """Logged in, with a connection of their own."""

    def __init__(self, url, cookies, timings):
        self.url, self.timings, self.session = url, timings, requests.Session()
        self.session.trust_env = False
        self.session.cookies.update(cookies)

    def get(self, name, path, **query):
        began = time.perf_counter()
        reply = self.session.get(self.url + path, params=query)
        self.timings[name].append(1000 * (time.perf_counter() - began))
        assert reply.status_code == 200, (path, query, reply.status_code)
        return reply.text

    def post(self, path, **form):
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', self.get("", path))[1]
        self.session.post(self.url + path, form | {"csrfmiddlewaretoken": token}).raise_for_status()


def reading(visitor, draw, words):
    """One search, and where it leads. Pauses after each page."""
    page = visitor.get("search", "/search", q=draw.choice(words))
    yield
    for name, pattern in (
        ("search, narrowed or further on", r'href="(/search\?q=[^"]+)"'),
        ("post", r'href="(/c/nation/post[^"]+)"'),
        ("account", r'href="(/c/nation/account[^"]+)"'),
    ):
        if links := re.findall(pattern, page):
            visitor.get(name, unescape(draw.choice(links)))
            yield
    name, path = draw.choice([("collections", "/"), ("about", "/c/nation/"), ("who talks", "/c/nation/talks")])
    visitor.get(name, path)
    yield


def curating(visitor, draw, _words):
    for name in ("harvest", "seeds", "quality", "gaps", "settings", "history", "jobs", "orders", "export", "import"):
        visitor.get(name, f"/c/nation/{name}", **draw.choice([{}, {"page": draw.randrange(1, 200)}, {"words": "p71"}]))
        yield


def load(url, cookies, pause, seconds):
    """20 readers and 2 curators, who each wait about `pause` seconds before the next page."""
    timings, words, end = defaultdict(list), list(queries()), time.time() + seconds

    def visit(number):
        visitor, draw = Visitor(url, cookies, timings), random.Random(f"{pause} {number}")
        time.sleep(draw.random() * pause)
        while time.time() < end:
            for _ in (reading if number < 20 else curating)(visitor, draw, words):
                time.sleep(draw.expovariate(1 / pause) if pause else 0)

    with ThreadPoolExecutor(22) as pool:
        list(pool.map(visit, range(22)))
    print(f"-- {pause} s between one user's pages: {sum(map(len, timings.values())) / seconds:.0f} pages a second")
    for name, times in sorted(timings.items()):
        times.sort()
        print(
            f"{name:<34}{len(times):5} times, median {times[len(times) // 2]:4.0f} ms, 95% {times[len(times) * 95 // 100]:4.0f} ms"
        )


def measure(folder):
    subprocess.run(["rm", "-rf", folder / ".serve"], check=True)
    command = socialcrawl("serve", folder, "--port", port := free_port())
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as server:
        try:
            link = next(found[0] for line in server.stderr if (found := re.search(r"/welcome/\S+", line)))
            admin, password = (
                Visitor(url := f"http://127.0.0.1:{port}", {}, defaultdict(list)),
                "a long enough password",
            )
            admin.post(link, username="ada", password1=password, password2=password)
            if "take-over" in admin.get("", "/c/nation/seeds"):
                admin.post("/c/nation/seeds", **{"take-over": str(folder / "seeds.txt")})
            began = time.time()
            while "data-live>" in admin.get("", "/"):
                time.sleep(0.5)
            print(f"the gaps and the quality of the seeds were worked out in {time.time() - began:.0f} s")
            for pause in map(float, os.environ.get("PAUSES", "2 0").split()):
                load(url, admin.session.cookies, pause, int(os.environ.get("SECONDS_EACH", 90)))
            print(f"the server's memory: {status_kb(server.pid, 'RssAnon') / 1024:.0f} MB, beside mapped files")
        finally:
            server.terminate()


def desk(work):
    """the web application's pages with 20 readers, on a million posts and 10,000 seeds"""
    build(work / "set", int(os.environ.get("POSTS", 1_000_000)))
    measure(work / "set")


if __name__ == "__main__":
    measure(Path(sys.argv[1]))
