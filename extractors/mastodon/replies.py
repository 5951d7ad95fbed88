"""Reads one server's statuses and accounts. What it says of another server's is marked as relayed."""

import re
import time
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from socialcrawl.plugin import Account, Clock, Media, Mention, Page, Poll, Post, PostLink, iso, read_each, seconds

from ..markup import read_markup
from ..values import count

Json = dict[str, Any]
IDS = Clock(1000 << 16, unique=True)
_DAY = 24 * 3600
_YEAR = 365 * _DAY
_TAG_URL = re.compile(r"(?:/tags?/|[?&]tag=)([^/?&#]+)/?$")
_KINDS = {"gifv": "video", "video": "video", "audio": "audio"}
_HASHTAG = re.compile(r"#(\w+)")
_PROFILE = {"name": "display_name", "description": "note", "location": "fields", "avatar": "avatar"}


def _host(url: str) -> str:
    return urlsplit(url).netloc.lower()


def names_of(profile: Json, url: str) -> tuple[str, str]:
    """Its id and its handle. A name cannot change on Mastodon, and unlike its number it is the same on every server.

    The handle may end in another domain than the server's. Only other servers give that.
    """
    at_server, acct = f"{profile['username']}@{_host(url)}", profile.get("acct") or ""
    return at_server.lower(), acct if "@" in acct else at_server


def _position(id: str, created: float) -> int:
    """Mastodon's own ids hold the time that a post arrived. Those of other software can be anything."""
    if id.isascii() and id.isdecimal() and len(id) < 20 and created - _DAY < IDS.time(int(id)) < time.time() + _YEAR:
        return int(id)
    return IDS.position(created)


def _medium(item: Json) -> Media | None:
    """A server's robots.txt forbids its proxy for the files that it has not kept."""
    local, remote = item.get("url") or "", item.get("remote_url") or ""
    url = remote if remote and (not local or "/media_proxy/" in local) else local
    kind = _KINDS.get(item.get("type") or "", "image")
    return Media(url, kind, item.get("description") or "", "" if url == remote else remote) if url else None


def _time(text: str | None) -> str:
    return iso(seconds(text)) if text else ""


def _avatar(profile: Json) -> str:
    """The server's stand-in is none. It also takes the place of a suspended account's own."""
    url: str = profile.get("avatar_static") or profile.get("avatar") or ""
    return "" if profile.get("suspended") or url.endswith("/avatars/original/missing.png") else url


def _poll(poll: Json) -> Poll:
    """Its votes are null until it ends, if the author hides them."""
    options = poll["options"]
    votes = tuple(given for option in options if (given := count(option.get("votes_count"))) is not None)
    titles = tuple(option["title"] for option in options)
    return Poll(titles, votes if len(votes) == len(titles) else (), _time(poll.get("expires_at")))


def _tags(status: Json, text: str) -> list[str]:
    """In the order of the text. The API promises no order, and a change of it must not look like an edit."""
    names = [tag["name"] for tag in status.get("tags") or ()]
    if len(names) > 1:
        places = {name: n for n, name in enumerate(dict.fromkeys(_HASHTAG.findall(text.casefold())))}
        names.sort(key=lambda name: (places.get(name.casefold(), len(places)), name))
    return names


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
        id, handle = names_of(profile, url)
        own, moved = _host(url) == self.server, profile.get("moved") or {}
        whole = own and not profile.get("suspended")  # which blanks the profile
        account = Account(
            id=id,
            handle=handle,
            url=url,
            name=profile.get("display_name") or "",
            description=read_markup(profile.get("note") or "").text,
            location=location_of(profile),
            avatar=_avatar(profile),
            locator=f"{self.server}/{profile['id']}" if own else "",
            opted_out=bool(profile.get("noindex")) or False in (profile.get("indexable"), profile.get("discoverable")),
            relay="" if own else f"https://{self.server}/@{quote(handle, safe='@:')}",
            post_count=profile.get("statuses_count") if own else None,
            moved_to=f"@{names_of(moved, moved.get('url') or url)[1]}" if moved else "",
            guessed_handle="@" not in (profile.get("acct") or ""),
            follower_count=count(profile.get("followers_count")),
            following_count=count(profile.get("following_count")),
            sent=tuple(name for name, key in _PROFILE.items() if whole and key in profile),
        )
        self._accounts[profile["id"]] = account
        self.page.accounts.append(account)
        return account

    def post(self, status: Json) -> Post:
        id, moment = status["id"], seconds(status["created_at"])
        if "account" not in status and status["visibility"] == "private":  # redacted
            name = f"{self.server}/{id}"
            return Post(name, "", position=_position(id, moment), public=False, locator=name)
        author = self.account(status["account"])
        content = read_markup(status.get("content") or "")
        url = status.get("url") or status["uri"]
        post = Post(status["uri"], url, author.handle, author.id, iso(moment), content.text)
        post.lang = status.get("language") or ""
        post.public = is_public(status)
        post.locator = f"{self.server}/{id}"
        post.position = _position(id, moment)
        if author.relay or {_host(post.id), _host(post.url)} != {self.server}:
            post.relay = f"https://{self.server}/@{quote(author.handle, safe='@:')}/{quote(id, safe='')}"
        card, mentions = status.get("card") or {}, status.get("mentions") or ()
        post.tags = _tags(status, post.text)
        post.mentions = [Mention(handle, id) for id, handle in (names_of(each, each["url"]) for each in mentions)]
        # Other software does not mark the anchors of tags and mentions as Mastodon does.
        tags, profiles = set(map(str.casefold, post.tags)), {each["url"] for each in mentions}
        links = (url for url in content.links if url not in profiles and _tag_of(url) not in tags)
        titles = dict.fromkeys(links, "") | {card.get("url") or "": card.get("title") or ""}
        post.links = [PostLink(url, title=title) for url, title in titles.items() if url]
        post.media = list(filter(None, map(_medium, status.get("media_attachments") or ())))
        if card.get("image"):
            post.media.append(Media(card["image"], "image", card.get("image_description") or ""))
        if not status.get("reblog"):  # other software repeats the original's in a boost
            self._add_details(post, status)
        if parent := status.get("in_reply_to_id"):
            post.reply_to = f"{self.server}/{parent}"
        if parent or post.reply_count:
            post.thread = post.locator
        post.repost_of = self._along(status.get("reblog"))
        post.quote_of = self._along((status.get("quote") or {}).get("quoted_status"))
        return post

    def _add_details(self, post: Post, status: Json) -> None:
        post.warning, post.sensitive = status.get("spoiler_text") or "", bool(status.get("sensitive"))
        post.reply_count, post.like_count = count(status.get("replies_count")), count(status.get("favourites_count"))
        post.repost_count, post.quote_count = count(status.get("reblogs_count")), count(status.get("quotes_count"))
        if edited := status.get("edited_at"):
            post.edited_at = next(iter(read_each([edited], _time, self.page.problems)), "")
        if poll := status.get("poll"):
            post.poll = next(iter(read_each([poll], _poll, self.page.problems)), None)

    def _along(self, status: Json | None) -> str:
        found = read_each([status] if status else [], self.post, self.page.problems)
        self.page.context += found
        return found[0].id if found else ""

    def posts(self, statuses: list[Json]) -> None:
        self.page.posts = read_each(statuses, self.post, self.page.problems)


def _tag_of(url: str) -> str:
    found = _TAG_URL.search(url)
    return unquote(found[1]).casefold() if found else ""


def is_public(status: Json) -> bool:
    return status.get("visibility") in ("public", "unlisted") and not status.get("local_only")


def location_of(profile: Json) -> str:
    """There is no such field, but many fill one in themselves."""
    labels = ("location", "📍", "sted", "bor", "where", "city", "country")
    values = (field["value"] for field in profile.get("fields") or () if field["name"].strip(" :").lower() in labels)
    return read_markup(next(values, "")).text
