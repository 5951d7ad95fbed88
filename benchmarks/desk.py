"""The web application's pages, on a large collection with many seeds. POSTS sets its size."""

import multiprocessing
import os
import random
import re
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from html import unescape
from pathlib import Path
from urllib.parse import urljoin

import requests
from aiohttp import web
from catalog import Archive, queries
from common import CONTACT, NO_BROWSER, NO_PAUSE, ROOT, free_port, fresh, peer, socialcrawl, start, status_kb, timed

from socialcrawl.sandbox import Sandbox
from socialcrawl.web.job_runner import lower_priority

LISTS = ("seeds", "quality", "gaps", "history", "jobs", "orders")
VARIANTS = ({"page": 2}, {"page": 150}, {"words": "p71"})


class Nation(Archive):
    """The same posts, a fifth of them replies and one in a thousand with a photo. Of its seeds, one in ten is gone."""

    def post(self, number, moment=None):
        post = super().post(number, moment)
        parent = number + 1 + random.Random(number).randrange(40)
        if number % 5 == 0 and parent < self.count:
            post["referenced_tweets"] = [{"type": "replied_to", "id": super().post(parent)["id"]}]
        if number % 1000 == 0:
            post["attachments"] = {"media_keys": [f"3_{number}"]}
        return post

    async def answer(self, request, answer):
        if request.host == "pbs.twimg.com" and request.path != "/robots.txt":
            return web.Response(body=random.Random(request.path).randbytes(100_000), content_type="image/jpeg")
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
    settings = ["budget.usd=1e6", "discover.hops=0"]
    with Sandbox() as sandbox:
        sandbox.intercept = Nation(posts).answer
        options = [*CONTACT, *NO_PAUSE, *NO_BROWSER, *(word for each in settings for word in ("--set", each))]
        options += (word for rule in sandbox.connect_to for word in ("--connect-to", rule))
        timed(socialcrawl("crawl", folder / "seeds.txt", "-o", folder / "nation", *options), sandbox.environment)


class Visitor:
    """Logged in, with a connection of their own. Each answer is timed under its route's name."""

    def __init__(self, url, cookies, timings):
        self.url, self.timings, self.session = url, timings, requests.Session()
        self.session.trust_env = False
        self.session.cookies.update(cookies)

    def ask(self, name, method, path, **options):
        began = time.perf_counter()
        reply = self.session.request(method, urljoin(self.url, path), **options)
        self.timings[name].append(1000 * (time.perf_counter() - began))
        assert reply.status_code in (200, 302), (path, options, reply.status_code)
        return reply

    def get(self, name, path, **query):
        return self.ask(name, "GET", path, params=query).text

    def post(self, name, path, **form):
        """Gives the page that the form leads to, which is timed with it."""
        token = re.search(r'csrfmiddlewaretoken" value="(\w+)', self.get(name, path))[1]
        reply = self.ask(f"{name}, sent", "POST", path, data=form | {"csrfmiddlewaretoken": token})
        assert "errorlist" not in reply.text, reply.text
        return reply

    def follow(self, name, page, prefix, draw):
        """One of the page's links that begin so, if it has any."""
        links = re.findall(rf'(?:href|src)="({re.escape(prefix)}[^"]*)"', page)
        return self.get(name, unescape(draw.choice(links))) if links else ""


def reading(visitor, draw, words, _places):
    """One search, and where it leads. Pauses after each page."""
    page = visitor.get("search", "/search", **draw.choice([{"q": draw.choice(words)}] * 9 + [{"media": "on"}]))
    visitor.follow("medium", page, "/c/nation/medium", draw)
    yield
    for name, prefix in (
        ("search, narrowed or further on", "/search?q="),
        ("post", "/c/nation/post"),
        ("account", "/c/nation/account"),
        ("replay", "/c/nation/replay"),
    ):
        if visitor.follow(name, page, prefix, draw):
            yield
    name, path = draw.choice([("overview", "/"), ("collection", "/c/nation/"), ("talks", "/c/nation/talks")])
    visitor.follow("static", visitor.get(name, path), "/static/", draw)
    yield


def curating(visitor, draw, _words, places):
    """Every other page, and the forms of daily work."""
    forms = {"export": {"format": "csv", "hashtag": "t1500"}, "harvest": {"action": "crawl"}}
    seed = f"https://kommune1.example/{draw.random()}"
    reading = re.search(r'"reading" value="([^"]+)', visitor.post("add-seeds", "/c/nation/seeds/add", text=seed).text)
    yield
    visitor.post("add-seeds", "/c/nation/seeds/add", reading=reading[1])
    yield
    visitor.post("edit-seed", f"/c/nation/seeds/edit?text={seed}", text=f"{seed}/more")
    yield
    visitor.post("seeds", "/c/nation/seeds", seed=f"web page {seed}/more")
    yield
    for name in draw.sample(list(places), len(places)):
        if name in forms:
            visitor.post(name, places[name], **forms[name])
        else:
            visitor.get(name, places[name], **draw.choice([{}, *VARIANTS] if name in LISTS else [{}]))
        yield


def curators_pages(admin, folder):
    """Their addresses, by route. Some must first be made."""
    names = (*LISTS, "harvest", "settings", "export", "export-result", "import", "merge", "people")
    places = {name: f"/c/nation/{name}" for name in names}
    job = admin.post("", "/c/nation/export", format="csv", hashtag="t1500").url
    order = admin.post("", "/orders", what="https://kommune1.example/none", kind="withdraw").url
    made = admin.post("", "/users", username="bo").text
    for each in (job, order):
        settle(admin, each)
    return places | {
        "job": job,
        "job-file": f"{job}/output.txt",
        "set-job": order,
        "set-job-file": f"{order}/output.txt",
        "report": f"/c/nation/reports/{min(folder.glob('nation/harvests/*')).name}",
        "new": "/new",
        "set-orders": "/orders",
        "users": "/users",
        "user": "/users/2",
        "own-account": "/account",
        "login": "/login",
        "set-password": re.search(r"/password/[^<\s]+", made)[0],
        "to-replay": "/to-replay?to=/nation/https://kommune1.example/",
        "oai": "/oai?verb=ListRecords&metadataPrefix=oai_dc",
        "metrics": "/metrics",
    }


def settle(visitor, path):
    while "data-live>" in visitor.get("", path):
        time.sleep(0.5)


def load(admin, places, pause, seconds, beside=""):
    """20 readers and 2 curators, who each wait about `pause` seconds before the next page."""
    timings, words, end = defaultdict(list), list(queries()), time.time() + seconds

    def visit(number):
        visitor, draw = Visitor(admin.url, admin.session.cookies, timings), random.Random(f"{pause} {number}")
        time.sleep(draw.random() * pause)
        while time.time() < end:
            for _ in (reading if number < 20 else curating)(visitor, draw, words, places):
                time.sleep(draw.expovariate(1 / pause) if pause else 0)

    with ThreadPoolExecutor(22) as pool:
        list(pool.map(visit, range(22)))
    routes = set(re.findall(r'name="([\w-]+)"', (ROOT / "socialcrawl/web/urls.py").read_text()))
    assert routes - timings.keys() == {"logout", "welcome"}, routes - timings.keys()  # each ends what it is used with
    rate = sum(map(len, timings.values())) / seconds
    print(f"-- {pause} s between one user's pages{beside}: {rate:.0f} answers a second")
    for name, times in sorted(timings.items()):
        times.sort()
        median, slow = times[len(times) // 2], times[len(times) * 95 // 100]
        print(f"{name:<34}{len(times):5} times, median {median:4.0f} ms, 95% {slow:4.0f} ms")


def harvest_until(is_over, folder):
    """All the seeds, again and again. As a job of the server's, it has a session of its own and a lower priority."""
    os.setsid()
    lower_priority()
    with Sandbox() as sandbox:
        sandbox.intercept = Nation(0).answer
        offline = [word for rule in sandbox.connect_to for word in ("--connect-to", rule)]
        while not is_over.is_set():
            crawl = start(socialcrawl("crawl", "-o", folder / "nation", *offline), sandbox.environment)
            assert crawl.wait() in (0, 3)


@contextmanager
def harvesting(folder):
    """In another process, so that the sandbox does not hold up the visitors' threads."""
    beside = multiprocessing.Process(target=harvest_until, args=(is_over := multiprocessing.Event(), folder))
    beside.start()
    try:
        yield
    finally:
        is_over.set()
        beside.join()
    assert beside.exitcode == 0


def measure(folder):
    subprocess.run(["rm", "-rf", folder / ".serve", folder / "nation/.serve"], check=True)
    (folder / "serve.toml").write_text('[targets.pywb]\ntarget = "../target"\n')
    timed(socialcrawl("set", folder / "nation", "about.listed=true"))
    command = socialcrawl("serve", folder, "--port", port := free_port(), "--pywb", peer("pywb", "wayback"))
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as server:
        try:
            link = next(found[0] for line in server.stderr if (found := re.search(r"/welcome/\S+", line)))
            admin, password = Visitor(f"http://127.0.0.1:{port}", {}, defaultdict(list)), "a long enough password"
            admin.post("", link, username="ada", password1=password, password2=password)
            if "take-over" in admin.get("", "/c/nation/seeds"):
                admin.post("", "/c/nation/seeds", **{"take-over": str(folder / "seeds.txt")})
            began = time.time()
            settle(admin, "/")
            print(f"the gaps and the quality of the seeds were worked out in {time.time() - began:.0f} s")
            places, seconds = curators_pages(admin, folder), int(os.environ.get("SECONDS_EACH", 180))
            began = time.time()
            admin.get("", places["to-replay"])
            print(f"the first page in replay, for which pywb starts, took {time.time() - began:.1f} s")
            for pause in map(float, os.environ.get("PAUSES", "1 0").split()):
                load(admin, places, pause, seconds)
            for pause in map(float, os.environ.get("PAUSES_BESIDE", "2").split()):
                with harvesting(folder):
                    load(admin, places, pause, seconds, ", beside a harvest")
            print(f"the server's memory: {status_kb(server.pid, 'RssAnon') / 1024:.0f} MB, beside mapped files")
        finally:
            server.terminate()


def desk(work):
    """the web application's pages with 20 readers, on a million posts and 10,000 seeds"""
    build(work / "set", int(os.environ.get("POSTS", 1_000_000)))
    measure(work / "set")


if __name__ == "__main__":
    measure(Path(sys.argv[1]))
