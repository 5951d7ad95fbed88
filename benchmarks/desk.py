"""The web application's pages, on a large collection with many seeds. POSTS sets its size."""

import random

from aiohttp import web
from catalog import Archive
from common import CONTACT, NO_BROWSER, NO_PAUSE, fresh, socialcrawl, timed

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
    settings = ["budget.usd=1e6", "discover.hops=0", "warc.views=false", "about.listed=true"][:3]
    with Sandbox() as sandbox:
        sandbox.intercept = Nation(posts).answer
        options = [*CONTACT, *NO_PAUSE, *NO_BROWSER, *(word for each in settings for word in ("--set", each))]
        options += (word for rule in sandbox.connect_to for word in ("--connect-to", rule))
        timed(socialcrawl("crawl", folder / "seeds.txt", "-o", folder / "nation", *options), sandbox.environment)
