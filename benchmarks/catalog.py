"""Search, export and a small harvest, on a large collection. POSTS sets its size."""

import itertools
import json
import os
import random
import subprocess
import sys
import time
from collections import defaultdict

from aiohttp import web
from common import CONTACT, NO_BROWSER, NO_PAUSE, fresh, median, report, socialcrawl, timed

from socialcrawl.plugin import iso
from socialcrawl.sandbox import Sandbox

YEAR = 365 * 24 * 3600
SYLLABLES = [start + vowel for start in "bdfghklmnprstv" for vowel in "aeiouæøå"]
# Zipf's law, as in real text: the commonest word is in about 85% of the posts.
WORDS = ["".join(parts) for parts in itertools.islice(itertools.product(SYLLABLES, repeat=3), 0, None, 14)]
random.Random(0).shuffle(WORDS)
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


class Archive:
    """X's search over made-up posts of 22 words, spread over a year, and the pages that a quarter of them link to."""

    def __init__(self, count):
        self.count, self.end, self.new = count, time.time() - 3600, []

    def post(self, number, moment=None):
        draw = random.Random(number)
        moment = moment or self.end - YEAR * (number + draw.random()) / self.count
        people = (str(7000 + int(self.count / 20 * draw.random() ** 3)) for _ in range(3))
        tag, author = f"t{int(2000 * draw.random() ** 4)}", next(people)
        entities = {
            "hashtags": [{"tag": tag}],
            "mentions": [{"id": id, "username": f"p{id}"} for id in people][: number % 3],
        }
        if number % 4 == 0:
            url = f"https://avis{int(500 * draw.random() ** 3)}.example/{number % 500}"
            entities["urls"] = [{"url": url, "expanded_url": url}]
        text = " ".join(draw.choices(WORDS, cum_weights=WEIGHTS, k=22))
        id = str((int(moment * 1000) - 1288834974657 << 22) + number % 4096)
        return {
            "id": id,
            "author_id": author,
            "created_at": iso(moment),
            "lang": "da",
            "text": f"{text} #{tag}",
            "entities": entities,
        }

    async def answer(self, request, answer):
        if request.host.startswith("avis") and request.path != "/robots.txt":
            words = random.Random(str(request.url)).choices(WORDS, cum_weights=WEIGHTS, k=300)
            return web.Response(text=f"<p>{' '.join(words)}", content_type="text/html")
        if not request.host.startswith("api."):
            return await answer()
        query, meta = request.query, {}
        if "ids" in query:
            posts = [post for post in self.new if post["id"] in query["ids"]]
        elif "since_id" in query:
            posts = [post for post in self.new if int(post["id"]) > int(query["since_id"])]
        else:
            start = int(query.get("next_token", 0))
            end = min(start + int(query["max_results"]), self.count)
            posts, meta = [*map(self.post, range(start, end))], {"next_token": str(end)} if end < self.count else {}
        users = [
            {"id": id, "username": f"p{id}", "name": f"Person {id}"} for id in {post["author_id"] for post in posts}
        ]
        keys = (key for post in posts for key in post.get("attachments", {}).get("media_keys", ()))
        media = [{"media_key": key, "type": "photo", "url": f"https://pbs.twimg.com/media/{key}.jpg"} for key in keys]
        return web.json_response(
            {"data": posts, "includes": {"users": users, "media": media}, "meta": meta | {"result_count": len(posts)}}
        )


def harvests(work, count):
    """Makes a collection. Then yields the kind and timing of each harvest that finds one new or one old post."""
    folder, archive = fresh(work / str(count)), Archive(count)
    (folder / "seeds.txt").write_text("x search dkpol\n")
    with Sandbox() as sandbox:
        sandbox.intercept = archive.answer
        offline = [word for rule in sandbox.connect_to for word in ("--connect-to", rule)]
        settings = [*CONTACT, *NO_PAUSE, *NO_BROWSER, "--set", "budget.usd=1e6", "--set", "discover.hops=0"]

        def crawl(*options):
            timing = timed(
                socialcrawl("crawl", folder / "seeds.txt", "-o", folder / "c", *options, *offline), sandbox.environment
            )
            return timing, json.loads(max(folder.glob("c/harvests/*/harvest.json")).read_text())["tally"].get("posts")

        first, found = crawl(*settings)
        assert found == count
        report(f"the first harvest, of {count:,} posts", first, note=f"{count / first.seconds:,.0f} posts/s")
        for number, kind in enumerate(["new", "old"] * 7):
            moment = archive.end + 60 * number + 60 if kind == "new" else archive.end - YEAR * number / 15
            archive.new.append(post := archive.post(count + number, moment))
            if kind == "old":
                with (folder / "seeds.txt").open("a") as seeds:
                    seeds.write(f"x post {post['id']}\n")
            timing, found = crawl()
            assert found == 1
            yield kind, timing


def queries():
    """A third have one of the ten commonest words."""
    draw = random.Random(1)
    for number in range(300):
        one, two = (WORDS[int(limit ** draw.random()) - 1] for limit in (10 if number % 3 == 0 else 20_000, 2000))
        yield draw.choice(
            [one, one, f"{one} {two}", f"{one} OR {two}", f'"{one} {two}"', f"{one} NOT {two}", f"{one[:4]}*"]
        )


def search_in_process(collection):
    from socialcrawl.catalog.feed import reading
    from socialcrawl.collection.opened import open_collection
    from socialcrawl.export.search import search
    from socialcrawl.export.selection import Selection, Selector

    with open_collection(collection) as opened, reading(opened) as database:
        timings = []
        for query in [WORDS[0], *queries()]:
            began = time.perf_counter()
            results = search(Selector(opened, Selection(query=query)), database, 20)
            timings.append((1000 * (time.perf_counter() - began), results.count))
        assert database.value("SELECT count(*) FROM pages WHERE text != ''")
        times, most = sorted(taken for taken, _ in timings[1:]), max(count for _, count in timings)
        print(
            f"a search with count, facets and 20 posts: median {times[150]:.1f} ms, 95% {times[285]:.1f} ms, most {times[-1]:.1f} ms; up to {most:,} hits"
        )
        counts = ((search(Selector(opened, Selection(query=word)), database, 1).count, word) for word in WORDS[100::20])
        print(min(itertools.islice(counts, 300), key=lambda found: abs(found[0] - 1050))[1], file=sys.stderr)


def catalog(work):
    """search, export and a harvest of one post, on a million posts"""
    count = int(os.environ.get("POSTS", 1_000_000))
    small, large, collection = defaultdict(list), defaultdict(list), work / str(count) / "c"
    # By turns, so that a slow minute costs both.
    for (kind, many), (_, few) in zip(harvests(work, count), harvests(work, 1000), strict=True):
        large[kind].append(many)
        small[kind].append(few)
    for kind in small:
        took, wrote, stored = (
            [sorted(getattr(timing, figure) for timing in each[kind])[3] for each in (small, large)]
            for figure in ("seconds", "written", "stored")
        )
        print(
            f"a harvest of one {kind} post: {took[0]:.2f} s and {wrote[0]:.1f} MB on 1,000 posts; {took[1]:.2f} s"
            f" ({took[1] / took[0]:.2f}x) and {wrote[1]:.1f} MB ({wrote[1] / wrote[0]:.2f}x) on {count:,};"
            f" the disk took {stored[0]:.1f} and {stored[1]:.1f} MB; memory {max(timing.megabytes for timing in large[kind]):.0f} MB"
        )
    word = subprocess.run(
        [sys.executable, __file__, collection], stderr=subprocess.PIPE, text=True, check=True
    ).stderr.strip()
    report("socialcrawl search, the commonest word", median(lambda: timed(socialcrawl("search", collection, WORDS[0]))))
    timing = median(lambda: timed(socialcrawl("export", collection, "--query", word, "-o", work / "out")))
    report(f"socialcrawl export --query, {len((work / 'out').read_bytes().splitlines()):,} posts", timing)
    urls = (json.loads(line)["url"] for line in (work / "out").read_bytes().splitlines())
    report("socialcrawl withdraw, one post", median(lambda: timed(socialcrawl("withdraw", collection, next(urls)))))
    timed(socialcrawl("merge", collection, fresh(work / "target")))
    report("the same with a merged target", median(lambda: timed(socialcrawl("withdraw", collection, next(urls)))))
    handles = (f"@p{7000 + count // 40 + number}" for number in itertools.count())
    report(
        "the same of an account, by its handle",
        median(lambda: timed(socialcrawl("withdraw", collection, next(handles)))),
    )
    sizes = {
        name: sum(path.stat().st_size for path in (collection / name).rglob("*"))
        for name in ("archive", "state", "state/catalog")
    }
    print(", ".join(f"{name} {size / 1e6:,.0f} MB" for name, size in sizes.items()))


if __name__ == "__main__":
    search_in_process(sys.argv[1])
