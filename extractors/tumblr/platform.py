"""Tumblr's calls. Lists are paged by time, which new and deleted posts cannot shift."""

from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from socialcrawl.plugin import (
    Auth,
    Clock,
    Endpoint,
    Erased,
    NotFound,
    Page,
    Platform,
    Query,
    Quota,
    Ref,
    Reply,
    Stopped,
    Temporary,
    Unavailable,
    check_status,
    json_or_none,
    pruned,
    read_each,
    with_query,
)

from . import addresses
from .replies import Json, blog_of, read_account, read_post

API = "https://api.tumblr.com/v2"
KEY = "TUMBLR_API_KEY"
_OUR_PARAMETERS = ("api_key", "limit", "npf", "reblog_info")


class Tumblr(Platform):
    name = addresses.NAME
    credentials = (KEY,)
    hosts = ("tumblr.com",)
    quick_hosts = ("media.tumblr.com", "t.umblr.com", "href.li", "tmblr.co")
    unknowable = ("Tumblr's tag lists leave out reblogs, and some posts that its own site shows.",)
    # The first is 300 a minute, in even parts.
    quotas = (Quota(50, 10), Quota(1000, 3600), Quota(5000, 24 * 3600))
    undated_edits = True
    endpoints = {
        "timeline": Endpoint((2, 20), clock=Clock(), of_account=True, cuts_pages=True, ignores_after=True),
        "hashtag": Endpoint((10, 20), clock=Clock(), backdated=True),
        "post": Endpoint(),
        "account": Endpoint(seed=False),
    }

    def recognise(self, text: str) -> Ref | None:
        return addresses.recognise(text)

    def seed(self, kind: str, value: str) -> Ref:
        return addresses.seed(kind, value)

    def web_url(self, ref: Ref) -> str:
        return addresses.web_url(ref)

    def queue(self, kind: str, value: str) -> str:
        return "api"

    def authorize(self, query: Query, url: str) -> Auth:
        return Auth(params={"api_key": self.env[KEY].strip()})

    def request(self, query: Query) -> str:
        params: dict[str, Any] = {"npf": "true", "limit": query.size, "before": query.before}
        if query.kind == "hashtag":
            return with_query(f"{API}/tagged", {"tag": query.value} | params)
        blog, _, id = query.value.partition("/")
        root = f"{API}/blog/{quote(blog if '.' in blog or ':' in blog else blog + '.tumblr.com', safe=':')}"
        if query.kind == "account":
            return f"{root}/info"
        params |= {"reblog_info": "true", "id": id}
        if query.cursor:  # the parameters of the link to the next page; `before` and `offset` cannot be combined
            params |= {"before": None} | dict(parse_qsl(query.cursor))
        return with_query(f"{root}/posts", params)

    def resume_at(self, reply: Reply) -> float | None:
        for span in ("day", "hour"):
            left, wait = (reply.headers.get(f"x-ratelimit-per{span}-{name}", "") for name in ("remaining", "reset"))
            if wait.isdecimal() and (left == "0" or (reply.status == 429 and span == "hour" and not left)):
                return reply.date + int(wait)
        return None

    def erase(self, reply: Reply, erased: Erased) -> bytes:
        def change(value: Json) -> Json | None:
            if "post_url" in value:
                return None if erased.post(value.get("id_string") or value.get("id")) else value
            is_blog = "title" in value and erased.account(value.get("uuid") or value.get("name"))
            return None if is_blog else value

        return pruned(reply.body, change)

    def parse(self, query: Query, reply: Reply) -> Page:
        body = json_or_none(reply)
        if reply.status == 401:
            raise Stopped(f"Tumblr refused the key; check {KEY}, then run again")
        if reply.status in (403, 404):
            raise NotFound() if reply.status == 404 else Unavailable("protected")
        check_status(reply)
        if not isinstance(body, dict) or "response" not in body:
            raise Temporary("the reply is not a page of the API")
        page, response = Page(), body["response"]
        if query.kind == "account":
            page.accounts = [read_account(response["blog"])]
            page.members = [page.accounts[0].id]
            return page
        entries = response if isinstance(response, list) else response["posts"]
        page.posts = read_each(entries, read_post, page.problems)
        authors = read_each(entries, lambda entry: read_account(blog_of(entry), whole=False), [])
        if isinstance(response, dict) and "blog" in response:  # fuller than the one in each post
            authors += read_each([response["blog"]], read_account, [])
        page.accounts = list({str(author.id): author for author in authors}.values())
        if query.kind == "post":
            return page
        page.more = bool(entries)
        if query.kind == "hashtag":
            featured = dict(read_each(entries, lambda entry: (str(entry["id"]), int(entry["featured_timestamp"])), []))
            for post in page.posts:
                post.position = featured.get(post.id, post.position)
            if page.posts and not featured:
                page.arrived = _arrival(page.posts[-1].id)
            return page
        page.cursor = _next_page(response)
        total = response.get("total_posts")
        if entries and not page.cursor and (query.cursor or (isinstance(total, int) and total <= len(entries))):
            page.more = False
        return page


def _arrival(id: str) -> int | None:
    """Since 2020 an id starts with the milliseconds since the billionth Unix second. An author cannot change it."""
    if not id.isdecimal() or not 1 << 58 < int(id) < 1 << 63:
        return None
    return 1_000_000_000 + (int(id) >> 20) // 1000


def _next_page(response: Json) -> str:
    """Only the paging is taken from the link, so that a server cannot send us elsewhere."""
    link = (response.get("_links") or {}).get("next") or {}
    given = link.get("query_params") or dict(parse_qsl(link.get("href", "").partition("?")[2]))
    return urlencode({name: value for name, value in given.items() if name not in _OUR_PARAMETERS})
