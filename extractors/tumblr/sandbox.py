"""Tumblr's part of the sandbox: API v2."""

from collections.abc import Mapping
from html import escape

from aiohttp import web

from socialcrawl.sandbox import (
    DemoShare,
    Json,
    Message,
    Part,
    Person,
    Refusal,
    reply,
)

KEY = "sandbox-tumblr-api-key"


def _error(status: int, message: str) -> Json:
    return {"meta": {"status": status, "msg": message}, "response": []}


def blog(person: Person) -> Json:
    return {
        "name": person.handle,
        "uuid": f"t:{person.id}",
        "title": person.name,
        "avatar": [{"width": 512, "url": person.avatar}],
    }


def post(message: Message, npf: bool) -> Json:
    name, id = message.author.handle, 700_000_000_000_000_000 + message.serial
    made: Json = {"id": id, "id_string": str(id), "blog_name": name, "blog": blog(message.author), "tags": message.tags}
    made |= {"post_url": f"https://{name}.tumblr.com/post/{id}", "timestamp": int(message.time), "state": "published"}
    if not npf:
        links = "".join(f'<a href="https://href.li/?{escape(url)}">link</a>' for url in message.links)
        photos = [{"original_size": {"url": url}} for url in message.images]
        return made | {"type": "photo", "caption": f"<p>{escape(message.text)} {links}</p>", "photos": photos}
    spans = [{"type": "link", "start": 0, "end": 1, "url": url} for url in message.links]
    spans += [{"type": "mention", "start": 0, "end": 1, "blog": blog(person)} for person in message.mentions]
    images = [{"type": "image", "media": [{"url": url, "width": 640}]} for url in message.images]
    return made | {
        "type": "blocks",
        "content": [{"type": "text", "text": message.text, "formatting": spans}, *images],
        "trail": [],
    }


class TumblrSandbox(Part):
    name = "tumblr"
    hosts = ("api.tumblr.com",)
    environment = {"TUMBLR_API_KEY": KEY}
    demo = DemoShare(seeds=("https://havnefoto.tumblr.com/",), album=True)
    order = 40
    calls, seconds, retry_after = 1000, 3600, True
    legacy = False  # answer in the old format whatever is asked

    def too_many(self) -> Json:
        return _error(429, "Limit Exceeded")

    async def answer(self, request: web.Request) -> web.StreamResponse:
        query = request.query
        if query.get("api_key") != KEY:
            raise Refusal(401, _error(401, "Unauthorized"))
        response: Json | list[Json]
        if request.path == "/v2/tagged":
            response = self._posts(query, self.world.search("tumblr", f"#{query['tag']}"))
        else:
            name, what = request.path.split("/")[3:]
            person = self.world.find("tumblr", name.removesuffix(".tumblr.com").removeprefix("t:"))
            if person is None or person.state != "active":
                raise Refusal(404, _error(404, "Not Found"))
            response = {"blog": blog(person)}
            if what == "posts":
                response["posts"] = self._posts(query, self.world.posts("tumblr", person))
                if "id" in query and not response["posts"]:
                    raise Refusal(404, _error(404, "Not Found"))
        return reply({"meta": {"status": 200, "msg": "OK"}, "response": response})

    def _posts(self, query: Mapping[str, str], messages: list[Message]) -> list[Json]:
        after, before = int(query.get("after", 0)), int(query.get("before", 1 << 40))
        posts = [
            post(m, query.get("npf") == "true" and not self.legacy) for m in messages if after < int(m.time) < before
        ]
        wanted = [entry for entry in posts if query.get("id") in (None, entry["id_string"])]
        return wanted[int(query.get("offset", 0)) :][: min(int(query.get("limit", 20)), 20, self.page_size)]
