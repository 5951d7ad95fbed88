"""Tumblr's part of the sandbox: API v2."""

import math
from collections.abc import Mapping
from html import escape
from urllib.parse import urlencode

from aiohttp import web

from socialcrawl.sandbox import (
    DAY,
    DemoShare,
    Json,
    Message,
    Part,
    Person,
    Refusal,
    Window,
    reply,
)

KEY = "sandbox-tumblr-api-key"


def _error(status: int, message: str) -> Json:
    return {"meta": {"status": status, "msg": message}, "response": []}


def _date(message: Message) -> int:
    return int(message.dated or message.time)


def blog(person: Person) -> Json:
    return {
        "name": person.handle,
        "uuid": f"t:{person.id}",
        "title": person.name,
        "description": escape(person.description),
        "avatar": [{"width": 512, "url": person.avatar}],
    }


def _poll(message: Message) -> Json:
    """The message's text is its question. A post does not hold the votes."""
    return {
        "type": "poll",
        "client_id": f"poll-{message.serial}",
        "question": message.text,
        "answers": [{"client_id": f"answer-{n}", "answer_text": text} for n, text in enumerate(message.poll)],
        "settings": {"multiple_choice": False, "close_status": "closed-after", "expire_after": DAY},
        "timestamp": int(message.time),
    }


def post(message: Message, npf: bool, id_holds_time: bool = False) -> Json:
    milliseconds = int((message.time - 1e9) * 1000)
    name = message.author.handle
    id = (milliseconds << 20 if id_holds_time else 700_000_000_000_000_000) + message.serial
    made: Json = {"id": id, "id_string": str(id), "blog_name": name, "blog": blog(message.author), "tags": message.tags}
    made |= {"post_url": f"https://{name}.tumblr.com/post/{id}", "timestamp": _date(message), "state": "published"}
    made["note_count"] = message.likes + message.reply_count
    if message.sensitive:
        made["community_labels"] = {"has_community_label": True, "categories": []}
    if not npf:
        links = "".join(f'<a href="https://href.li/?{escape(url)}">link</a>' for url in message.links)
        photos = [{"original_size": {"url": url}} for url in message.images]
        return made | {"type": "photo", "caption": f"<p>{escape(message.text)} {links}</p>", "photos": photos}
    spans = [{"type": "link", "start": 0, "end": 1, "url": url} for url in message.links]
    spans += [{"type": "mention", "start": 0, "end": 1, "blog": blog(person)} for person in message.mentions]
    alt = {"alt_text": message.alt} if message.alt else {}
    blocks: list[Json] = [{"type": "text", "text": "" if message.poll else message.text, "formatting": spans}]
    blocks += [{"type": "image", "media": [{"url": url, "width": 640}], **alt} for url in message.images]
    if message.links and message.link_title:
        blocks.append({"type": "link", "url": message.links[0], "title": message.link_title})
    if message.poll:
        blocks.append(_poll(message))
    made |= {"type": "blocks", "content": blocks, "trail": []}
    if message.quote_of:  # a reblog. Its trail has each post before it, the oldest first
        source = post(message.quote_of, npf, id_holds_time)
        last = {"post": {"id": source["id_string"]}, "blog": source["blog"], "content": source["content"]}
        made["trail"] = [*source["trail"], last]
        made |= {"reblogged_from_id": source["id_string"], "reblogged_from_name": source["blog_name"]}
        made["reblogged_from_uuid"] = message.quote_of.author.id
    return made


class TumblrSandbox(Part):
    name = "tumblr"
    hosts = ("api.tumblr.com",)
    environment = {"TUMBLR_API_KEY": KEY}
    demo = DemoShare(seeds=("https://havnefoto.tumblr.com/",), album=True)
    order = 40
    calls, seconds = 1000, 3600
    legacy = False  # answer in the old format whatever is asked
    ids_hold_time = False  # that of a post's arrival, as since 2020; older ids are only counted up

    def limit_headers(self, window: Window) -> dict[str, str]:
        values = {
            "limit": window.limit,
            "remaining": window.remaining,
            "reset": math.ceil(window.reset - self.world.now()),
        }
        return {f"X-Ratelimit-Perhour-{name.title()}": str(value) for name, value in values.items()}

    def too_many(self) -> Json:
        return _error(429, "Limit Exceeded")

    async def answer(self, request: web.Request) -> web.StreamResponse:
        query = request.query
        if query.get("api_key") != KEY:
            raise Refusal(401, _error(401, "Unauthorized"))
        response: Json | list[Json]
        if request.path == "/v2/tagged":
            tagged = self.world.search("tumblr", f"#{query['tag']}")  # in the order of their arrival
            response = self._posts(query, tagged)[: self._limit(query)]
        else:
            name, what = request.path.split("/")[3:]
            person = self.world.find("tumblr", name.removesuffix(".tumblr.com").removeprefix("t:"))
            if person is None or person.state != "active":
                raise Refusal(404, _error(404, "Not Found"))
            response = {"blog": blog(person) | {"posts": self.world.count(person)}}
            if what == "posts":
                response |= self._page(request, sorted(self.world.posts("tumblr", person), key=_date, reverse=True))
                if "id" in query and not response["posts"]:
                    raise Refusal(404, _error(404, "Not Found"))
        return reply({"meta": {"status": 200, "msg": "OK"}, "response": response})

    def _limit(self, query: Mapping[str, str]) -> int:
        return min(int(query.get("limit", 20)), 20, self.page_size)

    def _posts(self, query: Mapping[str, str], messages: list[Message]) -> list[Json]:
        after, before = int(query.get("after", 0)), int(query.get("before", 1 << 40))
        npf = query.get("npf") == "true" and not self.legacy
        posts = [post(message, npf, self.ids_hold_time) for message in messages if after < _date(message) < before]
        return [entry for entry in posts if query.get("id") in (None, entry["id_string"])]

    def _page(self, request: web.Request, messages: list[Message]) -> Json:
        """With `before`, `offset` is ignored, and only the link's `page_number` leads on."""
        query = request.query
        posts, by_time = self._posts(query, messages), "before" in query
        start = int(query.get("page_number", "p0")[1:]) if by_time else int(query.get("offset", 0))
        end = start + self._limit(query)
        page: Json = {"posts": posts[start:end], "total_posts": len(messages)}
        if end < len(posts):
            params = {"before": query["before"], "page_number": f"p{end}"} if by_time else {"offset": str(end)}
            link = {"href": f"{request.path}?{urlencode(params)}", "method": "GET", "query_params": params}
            page["_links"] = {"next": link}
        return page
