"""Reads one server's statuses and accounts. What it says of another server's is marked as relayed."""

from typing import Any
from urllib.parse import quote, urlsplit

from socialcrawl.plugin import Account, Clock, Media, Mention, Page, Post, PostLink, iso, read_each, seconds

from ..markup import read_markup

Json = dict[str, Any]
IDS = Clock(1000 << 16, unique=True)
_KINDS = {"gifv": "video", "video": "video", "audio": "audio"}


def _host(url: str) -> str:
    return urlsplit(url).netloc.lower()


class Reader:
    """Fills one page."""

    def __init__(self, server: str) -> None:
        self.server = server
        self.page = Page()
        self._accounts: dict[str, Account] = {}

    def account(self, profile: Json) -> Account:
        if profile["id"] in self._accounts:
            return self._accounts[profile["id"]]
        url = profile.get("url") or profile["uri"]
        # A name cannot change on Mastodon, and unlike an id it is the same on every server.
        handle = f"{profile['username']}@{_host(url)}"
        own = _host(url) == self.server
        account = Account(
            id=handle.lower(),
            handle=handle,
            url=url,
            name=profile.get("display_name") or "",
            description=read_markup(profile.get("note") or "").text,
            location=_location(profile),
            avatar=profile.get("avatar_static") or profile.get("avatar") or "",
            locator=f"{self.server}/{profile['id']}" if own else "",
            opted_out=bool(profile.get("noindex")) or False in (profile.get("indexable"), profile.get("discoverable")),
            relay="" if own else f"https://{self.server}/@{quote(handle, safe='@:')}",
        )
        self._accounts[profile["id"]] = account
        self.page.accounts.append(account)
        return account

    def post(self, status: Json) -> Post:
        author, id, moment = self.account(status["account"]), status["id"], seconds(status["created_at"])
        content = read_markup(status.get("content") or "")
        text = "\n".join(filter(None, (status.get("spoiler_text"), content.text)))
        post = Post(status["uri"], status.get("url") or status["uri"], author.handle, author.id, iso(moment), text)
        post.lang = status.get("language") or ""
        post.public = status.get("visibility") in ("public", "unlisted")
        post.locator = f"{self.server}/{id}"
        post.position = int(id) if id.isdecimal() and len(id) < 20 else IDS.position(moment)
        if author.relay or {_host(post.id), _host(post.url)} != {self.server}:
            post.relay = f"https://{self.server}/@{quote(author.handle, safe='@:')}/{quote(id, safe='')}"
        card = (status.get("card") or {}).get("url")
        post.links = [PostLink(url) for url in dict.fromkeys(filter(None, (*content.links, card)))]
        post.tags = [tag["name"] for tag in status.get("tags") or ()]
        for mention in status.get("mentions") or ():
            handle = f"{mention['username']}@{_host(mention['url'])}"
            post.mentions.append(Mention(handle, handle.lower()))
        for item in status.get("media_attachments") or ():
            if url := item.get("url") or item.get("remote_url"):
                post.media.append(Media(url, _KINDS.get(item.get("type"), "image"), item.get("description") or ""))
        if parent := status.get("in_reply_to_id"):
            post.reply_to = f"{self.server}/{parent}"
        if parent or status.get("replies_count"):
            post.thread = post.locator
        post.repost_of = self._along(status.get("reblog"))
        post.quote_of = self._along((status.get("quote") or {}).get("quoted_status"))
        return post

    def _along(self, status: Json | None) -> str:
        found = read_each([status] if status else [], self.post, self.page.problems)
        self.page.context += found
        return found[0].id if found else ""

    def posts(self, statuses: list[Json]) -> None:
        self.page.posts = read_each(statuses, self.post, self.page.problems)


def _location(profile: Json) -> str:
    """There is no such field, but many fill one in themselves."""
    labels = ("location", "📍", "sted", "bor", "where", "city", "country")
    values = (field["value"] for field in profile.get("fields") or () if field["name"].strip(" :").lower() in labels)
    return read_markup(next(values, "")).text
