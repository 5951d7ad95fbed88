"""Tumblr's addresses and calls. Lists are paged by time, which new and deleted posts cannot shift."""

import re
from typing import Any
from urllib.parse import quote, unquote_plus

from socialcrawl.plugin import (
    Auth,
    Clock,
    Endpoint,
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
    read_each,
    with_query,
)

from .replies import blog_of, read_account, read_post

API = "https://api.tumblr.com/v2"
KEY = "TUMBLR_API_KEY"
_URL = re.compile(r"https?://(?:([a-z0-9-]+)\.)?tumblr\.com/([^?#]*)")
_BLOG = re.compile(r"t:[\w-]+|[a-z0-9-]+(\.[a-z0-9-]+)*")
_OWN_HOSTS = {"api", "assets", "static", "media", "embed", "help", "secure", "at", "a", "vt", "vtt", "ve", "va"}
_OWN_PAGES = {
    "about", "apps", "blog", "dashboard", "docs", "explore", "help", "jobs", "login", "oauth", "policy", "register",
    "search", "settings", "share", "support", "tagged", "themes", "widgets",
}  # fmt: skip


class Tumblr(Platform):
    name = "tumblr"
    credentials = (KEY,)
    hosts = ("tumblr.com",)
    quick_hosts = ("media.tumblr.com", "t.umblr.com", "href.li", "tmblr.co")
    quotas = (Quota(300, 60), Quota(1000, 3600), Quota(5000, 24 * 3600))
    endpoints = {
        "timeline": Endpoint((2, 20), clock=Clock(), of_account=True),
        "hashtag": Endpoint((2, 20), clock=Clock()),
        "post": Endpoint(),
        "account": Endpoint(seed=False),
    }

    def recognise(self, text: str) -> Ref | None:
        url = _URL.match(text)
        if not url or url[1] in _OWN_HOSTS:
            return None
        parts = [part for part in url[2].split("/") if part]
        if url[1] not in (None, "www"):
            match parts:
                case [] | ["archive"]:
                    return self.seed("timeline", url[1])
                case ["post", id, *_] if id.isdecimal():
                    return Ref(self.name, "post", f"{url[1]}/{id}")
            return None
        match parts[2:] if parts[:2] == ["blog", "view"] else parts[1:] if parts[:1] == ["blog"] else parts:
            case ["tagged", tag, *_]:
                return self.seed("hashtag", unquote_plus(tag))
            case [blog] if blog not in _OWN_PAGES:
                return self.seed("timeline", blog)
            case [blog, id, *_] if id.isdecimal():
                return Ref(self.name, "post", f"{self.seed('timeline', blog).value}/{id}")
        return None

    def seed(self, kind: str, value: str) -> Ref:
        if kind == "hashtag":
            tag = value.removeprefix("#").strip().lower()
            if not tag or not tag.isprintable():
                raise ValueError("the tag is empty or unreadable")
            return Ref(self.name, kind, tag)
        named = self.recognise(value) if "/" in value else None
        if named and named.kind == kind:
            return named
        blog = value if value.startswith("t:") else value.lower().removeprefix("@").removesuffix(".tumblr.com")
        if kind == "post" or not _BLOG.fullmatch(blog):
            raise ValueError("write the post's URL" if kind == "post" else "a Tumblr blog is a name or a host")
        return Ref(self.name, kind, blog)

    def web_url(self, ref: Ref) -> str:
        root = "https://www.tumblr.com/tagged/" if ref.kind == "hashtag" else "https://www.tumblr.com/"
        return root + quote(ref.value)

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
        params |= {"reblog_info": "true", "id": id, "offset": query.cursor}
        return with_query(f"{root}/posts", params | {"after": None if query.before else query.after})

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
        authors = read_each(entries, lambda entry: read_account(blog_of(entry)), [])
        page.accounts = list({str(author.id): author for author in authors}.values())
        if query.kind == "post":
            return page
        page.more = bool(entries)
        if query.kind == "hashtag":
            featured = dict(read_each(entries, lambda entry: (str(entry["id"]), int(entry["featured_timestamp"])), []))
            for post in page.posts:
                post.position = featured.get(post.id, post.position)
        elif len(entries) >= query.size and len({post.position for post in page.posts} - {None}) <= 1:
            page.cursor = str(int(query.cursor or 0) + len(entries))  # an import can put many posts in one second
        return page
