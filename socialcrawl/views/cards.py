"""A post as a view shows it, and the URL of each view."""

import hashlib
import re
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape

from markupsafe import Markup

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.withdrawals import Subject, subjects_of
from socialcrawl.plugin.model import Media, Mention, Ref
from socialcrawl.schema.entry import Location
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POSTS, HeldAccount, HeldPost
from socialcrawl.store.lookup import post_by_name, redirect_chain
from socialcrawl.util import urls
from socialcrawl.util.pages import macro

_TOKEN = re.compile(r"(https?://[^\s<>]+|(?<![\w/])[@#]\w+(?:[.@-]\w+)*)")


@dataclass(slots=True)
class Card:
    missing: str = ""  # why there is nothing to show
    of: str = ""  # markers of the post and its author
    url: str = ""
    author_url: str = ""
    name: str = ""
    handle: str = ""
    avatar: str = ""
    time: str = ""
    remark: str = ""
    lang: str = ""
    text: str = ""
    media: list[Media] = field(default_factory=list)
    extras: list[tuple[str, str]] = field(default_factory=list)  # links that the text does not show
    inner: "Card | None" = None


def marker(key: Subject) -> str:
    """Lets a withdrawal find the views that show a post or an account."""
    return hashlib.sha1(str(key).encode()).hexdigest()[:12]


def page_url(url: str) -> str:
    """Empty if a view cannot stand there."""
    return url and (urls.clean(url) or "").partition("#")[0]


def post_url(held: HeldPost) -> str:
    # A server's word for another site's post gives it a page on that server only.
    return page_url(held.post.relay or held.post.url)


class Cards:
    def __init__(self, opened: OpenCollection) -> None:
        self._opened = opened
        self._platforms = opened.plugins.platforms
        self.account = lru_cache(20_000)(self._account)
        self.named = lru_cache(5000)(self._named)
        self._macro = macro("socialcrawl.views", "post.html", "card")
        self._hashtags: dict[tuple[str, str, str], str] = {}
        # A post stands on several pages. Its HTML waits on disk, however many posts there are.
        self._made = sqlite3.connect("")
        self._made.execute("CREATE TABLE cards (key PRIMARY KEY, html, file, offset)")
        self.list_url = lru_cache(5000)(self._list_url)

    def _account(self, key: AccountKey) -> HeldAccount | None:
        return self._opened.store.get(ACCOUNTS, key)

    def _named(self, name: PostKey) -> HeldPost | None:
        return post_by_name(self._opened.store, name)

    def related(self, held: HeldPost, id: str) -> HeldPost | None:
        return self.named(PostKey(held.platform, id)) if id else None

    def author_url(self, held: HeldPost) -> str:
        post = held.post
        if post.relay:  # or it could put words on the timeline at the author's own server
            return page_url(self._platforms[held.platform].mention_url(Mention(post.author, post.author_id), post))
        return self.mention_url(held, Mention(post.author, post.author_id))

    def mention_url(self, held: HeldPost, mention: Mention) -> str:
        known = self.account(AccountKey(held.platform, mention.id))
        if known and known.account.url:
            return page_url(known.account.relay or known.account.url)
        return page_url(self._platforms[held.platform].mention_url(mention, held.post))

    def _list_url(self, ref: Ref) -> str:
        return page_url(self._platforms[ref.platform].web_url(ref)) if ref.platform in self._platforms else ""

    def hashtag_url(self, held: HeldPost, tag: str) -> str:
        key = held.platform, tag.lower(), held.post.locator.partition("/")[0]
        if key not in self._hashtags:
            if len(self._hashtags) > 50_000:
                self._hashtags.clear()
            self._hashtags[key] = ""
            with suppress(ValueError):
                self._hashtags[key] = self.list_url(self._platforms[held.platform].hashtag(key[1], held.post))
        return self._hashtags[key]

    def html(self, held: HeldPost | None) -> Markup:
        made = held and self._made.execute("SELECT html FROM cards WHERE key = ?", [str(held.key)]).fetchone()
        if made:
            return Markup(made[0])
        html = self._macro(self.card(held))
        if held:
            self._made.execute(
                "INSERT INTO cards VALUES (?, ?, ?, ?)",
                [str(held.key), str(html), held.record.file, held.record.offset],
            )
        return html

    def many(self, keys: Sequence[PostKey]) -> tuple[Markup, list[Location]]:
        """The HTML of these posts, and their raw records."""
        names = list(map(str, keys))
        query = f"SELECT key, html, file, offset FROM cards WHERE key IN ({','.join('?' * len(keys))})"
        made = {key: (html, Location(file, offset)) for key, html, file, offset in self._made.execute(query, names)}
        rest = self._opened.store.get_many(POSTS, [key for key in keys if str(key) not in made])
        made |= {str(held.key): (self.html(held), held.record) for held in rest}
        return Markup("".join(made[name][0] for name in names)), list(dict.fromkeys(made[name][1] for name in names))

    def close(self) -> None:
        self._made.close()

    def card(self, held: HeldPost | None, nested: bool = False) -> Card:
        if held is None:
            return Card("This post is not in the archive.")
        if not self._opened.shows(held):
            return Card("This post is outside the collection's scope, or has been withdrawn.")
        post, author = held.post, self.account(held.author_key)
        card = Card(
            "", "", post_url(held), self.author_url(held), handle=post.author or post.author_id, time=post.created_at
        )
        card.lang = post.lang.partition(",")[0]
        card.of = " ".join(map(marker, subjects_of(held.platform, post)))
        if author:
            card.name, card.avatar = author.account.name, page_url(author.account.avatar)
        remarks = ["reposted"] if post.repost_of else []
        remarks += ["a reply"] if post.reply_to else []
        remarks += [f"as relayed by {urls.host(card.url)}"] if post.relay and card.url else []
        remarks += [f"found deleted {held.deleted[:10]}"] if held.deleted else []
        card.remark = ", ".join(remarks)
        original = self.related(held, post.repost_of)
        if original and not nested and self._opened.shows(original):
            card.inner = self.card(original, nested=True)
            return card
        card.media = [
            Media(url, item.kind, item.alt) for item in post.media if (url := page_url(self._held_copy(item)))
        ]
        card.text, card.extras = self._linked(held)
        if post.quote_of and not nested:
            card.inner = self.card(self.related(held, post.quote_of), nested=True)
        return card

    def _held_copy(self, media: Media) -> str:
        chain = redirect_chain(self._opened.store, media.url) if media.fallback else ()
        return media.fallback if chain and not chain[-1].captured else media.url

    def _linked(self, held: HeldPost) -> tuple[Markup, list[tuple[str, str]]]:
        """The text with its links, names and hashtags clickable, and those that it does not hold."""
        post = held.post
        targets: dict[str, tuple[str, str]] = {}  # by a word of the text, in lower case: a label and a URL
        for link in post.links:
            # The page itself, since its shortener may have refused us.
            if url := urls.clean(link.final or link.url):
                target = urls.escaped_fragment(url) if "#!" in url else url
                label = re.sub(r"^https?://(www\.)?", "", link.url)
                entry = (label if len(label) < 50 else label[:47] + "…", target)
                targets |= dict.fromkeys((link.short.lower() or link.url.lower(), link.url.lower()), entry)
        for mention in post.mentions:
            entry = (f"@{mention.handle or mention.id}", self.mention_url(held, mention))
            targets |= dict.fromkeys((entry[0].lower(), "@" + mention.handle.lower().partition("@")[0]), entry)
        targets |= {f"#{tag.lower()}": (f"#{tag}", self.hashtag_url(held, tag)) for tag in post.tags}
        own = post.url.rpartition("/")[2]
        parts, shown = [], set()
        for number, word in enumerate(_TOKEN.split(post.text)):
            bare = word.rstrip(".,;:!?)\"'") if number % 2 and word.lower() not in targets else word
            label, url = targets.get(bare.lower(), ("", "")) if number % 2 else ("", "")
            shown.add(url)
            if not url:
                parts.append(escape(word))
            elif not (post.media and f"/{own}/" in url):  # a link to its own picture
                parts.append(
                    f'<a href="{escape(url)}"><bdi>{escape(label if word[0] == "h" else bare)}</bdi></a>{escape(word[len(bare) :])}'
                )
        return Markup("".join(parts)), [
            entry for entry in dict.fromkeys(targets.values()) if entry[1] and entry[1] not in shown
        ]
