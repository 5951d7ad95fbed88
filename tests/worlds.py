"""A random world with random troubles, for test_completeness. It knows the product only by its commands."""

import asyncio
import json
import random
import signal
import time
from functools import partial

from aiohttp import web
from harness import until
from test_crashes import die_at

from socialcrawl.plugin import seconds
from socialcrawl.sandbox import DAY
from socialcrawl.testing.spoilers import posts_in, rewrite

HANDLES = {"x": "{}", "bluesky": "{}.bsky.social", "mastodon": "{}@social.example", "tumblr": "{}", "flickr": "{}"}
SEARCHES = {
    "x": ["x search #klima"],
    "bluesky": ["bluesky search #klima"],
    "mastodon": ["mastodon hashtag klima@social.example", "mastodon search vejr@social.example"],
    "tumblr": ["tumblr hashtag klima"],
    "flickr": ["flickr hashtag klima"],
}
TROUBLES = (
    "forbidden",
    "errors",
    "lost replies",
    "empty pages",
    "gone quiet",
    "no search",
    "outage",
    "stall",
    "budget",
    "limit",
)
ENDINGS = ("whole", "whole", "stop", "kill", "stream")
SETTINGS = {
    "discover__hops": 0,
    "mastodon__server": "social.example",
    "network__timeout": 1.5,
    "network__retry_delay": 0.005,
    "warc__views": "false",
}
EMPTY = {"searchPosts": {"posts": []}, "getAuthorFeed": {"feed": []}, "/tagged": {"response": []}}
EMPTY |= {"/statuses": [], "/timelines/": [], "v2/search": {"statuses": []}}


class Trial:
    platforms, possible_troubles, endings = sorted(HANDLES), TROUBLES, ENDINGS
    web_hosts = ("pics.example", "avis.example", "t.co", "media.sandbox.example", "live.staticflickr.com")

    def __init__(self, user, number, without=None):
        """`without` takes a fix out of each command."""
        self.user, self.sandbox, self.world = user, user.sandbox, user.sandbox.world
        self.draw, self.without = random.Random(number), without
        self.troubles, self.history = set(), []
        self.wanted = []  # posts, each with the seed that must give it
        self.chances, self.outage = random.Random(number), range(0)
        self.rebuilt_after = number % 4
        self.back_dated = self.draw.choice([0.05, 0.12, 0.5])  # of the posts in a Tumblr tag
        self.sandbox.tumblr.ids_hold_time = True
        self.walls = set()  # pages that want a cookie
        self.lists = []  # seeds, each with who posts there
        for platform in self.draw.sample(self.platforms, self.draw.randint(2, 3)):
            self._add_platform(platform)
        self.sandbox.intercept = self._intercept

    def _add_platform(self, platform):
        draw, person = self.draw, partial(self.world.person, platform)
        self.sandbox.parts[platform].page_size = draw.choice([5, 8, 20])
        handle = (
            "anna@gts.example" if platform == "mastodon" and draw.random() < 0.4 else HANDLES[platform].format("anna")
        )
        self.lists.append((f"{platform} timeline {handle}", person(handle)))
        self.lists.append((draw.choice(SEARCHES[platform]), person(HANDLES[platform].format("bo"))))
        self._fill_last_lists()

    def _fill_last_lists(self):
        draw = self.draw
        for seed, author in self.lists[-2:]:
            ago = 4 * DAY
            for _ in range(draw.choice([0, 6, 14, 24])):
                ago -= 0.01 if draw.random() < 0.15 else draw.uniform(60, 4 * DAY / 25)
                self._post(seed, author, ago)

    def _post(self, seed, author, ago, **details):
        draw, name = self.draw, f"anna{len(self.world.messages):03}"
        if draw.random() < 0.2 and (ago or author.platform != "bluesky"):  # its stream names only its own files
            details["images"] = [f"https://pics.example/{name}.svg"]
        if draw.random() < 0.15:
            details["links"] = [self.world.page(f"https://avis.example/{name}", f"<p>{name}")]
            self.walls.update(details["links"][: draw.random() < 0.5])
        if seed.startswith("tumblr hashtag") and draw.random() < self.back_dated:
            details["dated"] = self.world.now() - ago - draw.choice([0.1, 5, 1500]) * draw.uniform(1, 2) * DAY
        if seed.endswith(("bluesky search #klima", "vejr@social.example")) and draw.random() < 0.15:
            details["hidden"] = ago > 3600
            for _ in range(draw.choice([0, 0, 9]) * (ago > 3600)):  # enough to fill a small page
                self.world.post(author, "skjult vejr", ago - draw.uniform(2, 50), hidden=True).tags = ["klima"] * (
                    "klima" in seed
                )
        message = self.world.post(author, f"{name} vejr" if "vejr" in seed else name, ago, **details)
        if "klima" in seed:
            message.tags = ["klima"]
        if not message.hidden:
            self.wanted.append((message, seed))
        return message

    def grow(self):
        self.world.clock_offset += 700
        for seed, author in self.lists:
            for ago in sorted(self.draw.sample(range(600), self.draw.choice([0, 1, 7])), reverse=True):
                self._post(seed, author, ago)
            if author.platform != "x" and self.draw.random() < 0.5:
                self._post(seed, author, self.draw.uniform(800, 3500))  # it arrives late
            if seed.startswith(("bluesky timeline", "tumblr timeline")) and self.draw.random() < 0.4:
                self._post(seed, author, self.draw.uniform(1000, 3000) * DAY)  # it is imported

    async def _intercept(self, request, answer):
        troubles, chance, host = self.troubles, self.chances.random(), request.host
        is_web = host in self.web_hosts
        if "outage" in troubles and len(self.sandbox.hits) in self.outage:
            request.transport.abort()
        elif is_web and "robots" not in request.path:
            if "forbidden" in troubles and chance < 0.5:
                return web.Response(status=403)
            if "stall" in troubles and chance > 0.9:
                response = web.StreamResponse(headers={"Content-Length": "9999"})
                await response.prepare(request)
                await response.write(b"half")
                await asyncio.sleep(9)
            if str(request.url) in self.walls and "consent" not in request.cookies:
                return web.Response(status=302, headers={"Location": request.path, "Set-Cookie": "consent=1"})
        elif not is_web and "errors" in troubles and chance < 0.45:
            return web.Response(status=503)
        response = await answer()
        if is_web or not isinstance(response, web.Response) or response.status != 200:
            return response
        if "lost replies" in troubles and chance > 0.6:
            request.transport.abort()
        elif ("empty pages" in troubles and chance > 0.6) or self._has_gone_quiet():
            return self._emptied(request, response)
        return response

    def _has_gone_quiet(self):
        """From some call on, every page of the harvest is empty."""
        return "gone quiet" in self.troubles and len(self.sandbox.hits) >= self.outage.start

    def _emptied(self, request, response):
        body = next((body for path, body in EMPTY.items() if path in request.path), None)
        if body is not None and "/statuses/" not in request.path:
            return web.json_response(body)
        if "photos.search" in request.query_string and posts_in(json.loads(response.body)):
            return rewrite(response, lambda _: {"stat": "ok", "photos": {"pages": 0, "photo": []}})
        return response

    def _start(self, *options, command="crawl", prepare=None, **settings):
        both = partial(_each, _unpaced, self.without, prepare)
        seeds = "\n".join(seed for seed, _ in self.lists)
        return self.user.start(
            *self.user.arguments(seeds, *options, command=command, **SETTINGS | settings), prepare=both
        )

    def harvest(self, calm=False):
        draw, first = self.draw, len(self.sandbox.hits) + self.draw.randrange(30)
        self.troubles = set() if calm else set(draw.sample(self.possible_troubles, draw.randint(0, 3)))
        self.outage, self.chances = range(first, first + draw.choice([8, 60])), random.Random(draw.random())
        self.sandbox.mastodon.search_is_down = "no search" in self.troubles
        settings = {
            "budget__usd": draw.choice([0.05, 0.4]) if "budget" in self.troubles else 25,
            "limits__posts_per_seed": 6 if "limit" in self.troubles else "none",
        }
        ending, step = "whole" if calm else draw.choice(self.endings), draw.randrange(40, 200)
        self.history.append((ending, sorted(self.troubles)))
        if ending == "stream":
            self._stream(settings)
        elif ending == "kill":
            self._start(prepare=partial(die_at, step, draw.randrange(4)), **settings).wait()
        elif ending == "stop":
            run = self._start(**settings)
            until(lambda: len(self.sandbox.hits) > first or run.status is not None)
            run.kill(signal.SIGINT)
            run.wait()
        run = self._start(**settings).wait()
        assert run.status in (0, 3), run.out + run.err
        return run

    def _stream(self, settings):
        run = self._start("--for", "1.2s", command="stream", politeness__max_wait=0.3, **settings)
        until(lambda: self.sandbox.wire.listeners or run.status is not None)
        for seed, author in self.draw.choices(self.lists, k=6):
            self.world.clock_offset += 1
            self.sandbox.wire.publish("create", self._post(seed, author, 0))
            if self.draw.random() < 0.2:
                self.sandbox.wire.publish("drop")
        assert run.wait().status in (0, 3), run.out + run.err

    def gaps(self):
        listed = self.user.run("gaps", self.user.collection, "--all", "--json", expect=None).out
        return [json.loads(line) for line in listed.splitlines()]

    def missing(self):
        """Posts, each with its seed, and the media and links of those that are held."""
        held = set(self.user.texts())
        whole = {
            record.url
            for record in self.user.records(series="web")
            if record.type in ("response", "revisit")
            and b" 200 " in record.block[:20]
            and "WARC-Truncated" not in record.headers
        }
        posts = [(message, seed) for message, seed in self.wanted if message.text.split()[0] not in held]
        files = {url for m, _ in self.wanted if m.text.split()[0] in held for url in (*m.images, *m.links)}
        return posts, files - whole

    def check(self, run):
        """Whatever is in scope is in the collection or inside a reported gap, and the spend is never below the bill."""
        (posts, files), gaps = self.missing(), self.gaps()
        for message, seed in posts:
            assert any(_covers(gap, message, seed) for gap in gaps), (
                f"{seed} lost {message.text} in silence: {self.history}"
            )
        untold = self._untold(files, gaps)
        assert not untold, f"{untold} lost in silence: {self.history}"
        assert run.status == 3 or not files
        harvest = self.user.summary()["harvest"]
        spent = (harvest.get("spent", 0) + harvest.get("spent_before", 0)) / 1e6
        assert spent >= self.sandbox.x.billed - 1e-9, f"the spend is below the bill: {self.history}"

    def _untold(self, files, gaps):
        return files - {gap["subject"] for gap in gaps if not gap.get("minor")}

    def check_rebuild(self):
        """The WARCs and records alone give the same posts and gaps. The ids too, or acknowledgements would be lost."""

        def state():
            gaps = {(gap["subject"], gap["cause"], gap["id"], gap.get("minor")) for gap in self.gaps()}
            return gaps | set(self.user.texts())

        before = state()
        self.user.run("rebuild", self.user.collection)
        after = state()
        assert before == after, f"a rebuild lost {before - after} and gained {after - before}: {self.history}"

    def _still_to_be_had(self):
        posts, files = self.missing()
        return [*(f"{seed}: {m.text}" for m, seed in posts if not self._is_crowded_out(m, seed)), *files]

    def _is_crowded_out(self, message, seed):
        """No call for a Tumblr tag shows a post once a page's worth have arrived after it with no later date."""
        if not seed.startswith("tumblr hashtag"):
            return False
        later = (m for m, its_seed in self.wanted if its_seed == seed and m.time > message.time)
        in_front = sum(int(m.dated or m.time) <= int(message.dated or message.time) for m in later)
        return in_front >= self.sandbox.tumblr.page_size

    def run(self):
        for number in range(3):
            self.check(self.harvest())
            if number == self.rebuilt_after and not self.without:
                self.check_rebuild()
            self.grow()
        for number in range(4):  # the longest back-off that three failures can earn is over by then
            if number == 3 and any(gap["cause"] == "count" for gap in self.gaps()):
                self.world.clock_offset += 2 * DAY  # the wait between recounts goes by the clock
            self.check(self.harvest(calm=True))
            if not (self._still_to_be_had() or self._open_gaps()):
                break
        assert not self._still_to_be_had(), f"never recovered: {self._still_to_be_had()} {self.gaps()}"
        assert not self._open_gaps()

    def _open_gaps(self):
        return [gap for gap in self.gaps() if not (gap.get("minor") or gap.get("final") or gap["cause"] == "empty")]


def _unpaced():
    """A world's days pass in seconds."""
    from socialcrawl_extractors.flickr import Flickr
    from socialcrawl_extractors.tumblr import Tumblr

    Flickr.quotas = Tumblr.quotas = ()


def _each(*steps):
    for step in filter(None, steps):
        step()


def _covers(gap, message, seed):
    if gap["seed"] != seed or gap["kind"] != "seed":
        return False
    if message.dated or message.time < time.time() - 300 * DAY:  # its date says nothing of where it is met
        return True
    return seconds(gap.get("start", "1970-01-01")) - 1 <= message.time <= seconds(gap.get("end", "2999-01-01")) + 1
