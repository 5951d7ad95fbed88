"""A post as a view shows it."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

import msgspec
from markupsafe import Markup

from socialcrawl.catalog.addresses import Addresses, page_url, post_url
from socialcrawl.catalog.database import Database
from socialcrawl.catalog.fates import ABSENT, DELETED, HIDDEN, Fate
from socialcrawl.catalog.filing import Filing, is_link_to_quoted, link_url, mention_key
from socialcrawl.catalog.post_writer import read_filing
from socialcrawl.catalog.versions import account_at, profile_versions
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import marker, subjects_of
from socialcrawl.plugin.model import Media, Mention, Post, PostLink
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import POSTS, HeldPost
from socialcrawl.store.lookup import post_by_name, redirect_chain
from socialcrawl.util import urls
from socialcrawl.util.pages import macro
from socialcrawl.views.text import Anchor, linked, readable, short_form

LinkedAccounts = dict[str, tuple[AccountKey, str]]  # with their handles, by URL; each needs a view
NOT_SHOWN = "This post is outside the collection's scope, or has been withdrawn."
_REPLIES = "<!--replies-->"  # their number changes, while the rest of a card stands on many pages


class Figure(NamedTuple):
    media: Media
    url: str
    missing: str


@dataclass(slots=True)
class Card:
    missing: str = ""  # why there is nothing to show
    post: Post | None = None
    of: str = ""  # markers of the post and its author
    url: str = ""
    author_url: str = ""
    name: str = ""
    handle: str = ""  # or else the id. A stream may give none, and the profile then does
    avatar: str = ""
    time: str = ""
    remark: str = ""
    text: str = ""
    figures: list[Figure] = field(default_factory=list)
    anchors: list[Anchor] = field(default_factory=list)  # below the text
    inner: "Card | None" = None
    held: HeldPost | None = None


class Stored(NamedTuple):
    """A post with its row in the catalog."""

    id: int
    held: HeldPost
    above: str | None
    filing: Filing


class Made(NamedTuple):
    html: str
    key: str
    url: str
    handle: str
    of: str = ""  # markers


class Cards:
    def __init__(self, opened: OpenCollection, database: Database, addresses: Addresses, holder: str) -> None:
        self.holder = holder  # what a post that is not held is not in
        self.not_held = f"This post is not in {holder}."
        self._profiles = lru_cache(10_000)(partial(profile_versions, opened.store))
        self._avatar = lru_cache(10_000)(self._captured_avatar)
        self._opened = opened
        self._db = database
        self._addresses = addresses
        self._macro = macro("socialcrawl.views", "post.html", "card")
        self._linked_accounts: LinkedAccounts = {}
        # A post stands on several pages. Its HTML waits on disk, however many posts there are.
        self._made = sqlite3.connect("")
        self._made.execute("CREATE TABLE cards (id INTEGER PRIMARY KEY, html, key, url, handle, of)")

    def close(self) -> None:
        self._made.close()

    def take_linked_accounts(self) -> LinkedAccounts:
        """Of the cards that were made since last time."""
        linked, self._linked_accounts = self._linked_accounts, {}
        return linked

    def stored(self, ids: Iterable[int]) -> list[Stored]:
        rows = self._db.among("SELECT id, key, above, filing FROM posts WHERE id IN {}", ids)
        posts = {str(held.key): held for held in self._opened.store.get_many(POSTS, [PostKey.read(r[1]) for r in rows])}
        return [Stored(id, posts[key], above, read_filing(filing)) for id, key, above, filing in rows if key in posts]

    def made(self, ids: Sequence[int], at_hand: Iterable[Stored] = ()) -> dict[int, Made]:
        query = "SELECT * FROM cards WHERE id IN (SELECT value FROM json_each(?))"
        found = {row[0]: Made(*row[1:]) for row in self._made.execute(query, [msgspec.json.encode(ids).decode()])}
        if len(found) < len(ids):
            given = {each.id: each for each in at_hand if each.id not in found}
            rest = [id for id in ids if id not in found and id not in given]
            new = {each.id: self._make(each) for each in (*given.values(), *(self.stored(rest) if rest else ()))}
            self._made.executemany(
                "INSERT INTO cards VALUES (?, ?, ?, ?, ?, ?)", ((id, *made) for id, made in new.items())
            )
            found |= new
        return found

    def _make(self, stored: Stored) -> Made:
        held = stored.held
        if not self._opened.views(held):
            return Made(self.note(self.why_not_shown(held)), str(held.key), "", "")
        card = self.card(held, stored.filing)
        return Made(self.html(card), str(held.key), card.url, held.post.author or held.post.author_id, card.of)

    def why_not_shown(self, held: HeldPost) -> str:
        return f"This post was found deleted {held.deleted[:10]}." if self._opened.shows(held) else NOT_SHOWN

    def html(self, card: Card) -> Markup:
        return self._macro(card, Markup(_REPLIES))

    def note(self, text: str) -> Markup:
        return self.html(Card(text))

    def reply_counts(self, keys: Iterable[str]) -> dict[str, int]:
        return dict(
            self._db.among("SELECT above, count(*) FROM posts WHERE above IN {} AND shown GROUP BY above", keys)
        )

    def with_replies(self, ids: Sequence[int]) -> dict[int, Markup]:
        made = self.made(ids)
        counts = self.reply_counts(each.key for each in made.values())
        return {id: with_count(made[id], counts.get(made[id].key, 0)) for id in ids if id in made}

    def card(self, held: HeldPost, filing: Filing, nested: bool = False) -> Card:
        post, author = held.post, self._addresses.account(held.author_key)
        card = Card("", post, markers_of(held), self._addresses.of_post(held), held=held)
        card.author_url, card.handle = self._addresses.of_author(held), post.author or post.author_id
        if author:  # as they were when the post was captured
            account = account_at(self._profiles(author.key), author, held.seen)
            card.name, card.avatar = account.name, self._avatar(account.avatar)
            card.handle = account.handle if card.handle == post.author_id and account.handle else card.handle
        card.time, card.remark = readable(post.created_at), ", ".join(_remarks(held, post_url(held), nested))
        inside = post.repost_of or post.quote_of
        if inside and not nested:
            card.inner = self._inner(PostKey(held.platform, inside), filing)
        if post.repost_of and card.inner and card.inner.post:
            card.post = Post(post.id, post.url, post.author, post.author_id, post.created_at)
            return card
        if post.repost_of:  # it carries its original's text
            card.inner = None
        card.figures = [self._figure(held, media, filing.fates) for media in held.media]
        card.text, card.anchors = linked(post.text, self._anchors(held, filing, card.inner))
        return card

    def _captured_avatar(self, url: str) -> str:
        chain = redirect_chain(self._opened.store, page_url(url))
        return page_url(url) if chain and all(entry.captured and not entry.refused for entry in chain) else ""

    def _figure(self, held: HeldPost, media: Media, fates: dict[str, Fate]) -> Figure:
        """With the lesser copy, if only that was captured."""
        copies = [(url, fates[url]) for url in map(urls.clean, media.urls) if url in fates]
        url = next((self._addresses.of_medium(held, url) for url, fate in copies if not fate.missing), "")
        return Figure(media, url, "" if url else self._why(copies[0][1].missing if copies else "it has no web address"))

    def _inner(self, name: PostKey, filing: Filing) -> Card:
        other = post_by_name(self._opened.store, name)
        if other is None or not self._opened.views(other):
            return Card(self.why_not_shown(other) if other else self.not_held)
        return self.card(other, filing, nested=True)

    def _anchors(self, held: HeldPost, filing: Filing, inner: Card | None) -> dict[str, Anchor]:
        post = held.post
        anchors: dict[str, Anchor] = {}
        for link in post.links:
            if url := link_url(link):
                anchor = self._link(held, link, filing.fates.get(url) or Fate("it was not asked for"), inner)
                anchors |= dict.fromkeys((link.short.lower() or link.url.lower(), link.url.lower()), anchor)
        for mention in post.mentions:
            anchor = Anchor(self.mention(held, mention), f"@{mention.handle or mention.id}")
            anchors |= dict.fromkeys((anchor.label.lower(), "@" + mention.handle.lower().partition("@")[0]), anchor)
        for tag in post.tags:
            is_listed = not (held.context or post.repost_of)
            anchors[f"#{tag.lower()}"] = Anchor(self._addresses.of_hashtag(held, tag) if is_listed else "", f"#{tag}")
        return anchors

    def mention(self, held: HeldPost, mention: Mention) -> str:
        key = mention_key(held.platform, mention)
        url, withdrawals = self._addresses.of_mention(held, mention), self._opened.withdrawals
        if not url or withdrawals.hides_mention(held.platform, mention) or withdrawals.hides_url(url):
            return ""
        self._linked_accounts[url] = key, mention.handle or mention.id
        return url

    def _link(self, held: HeldPost, link: PostLink, fate: Fate, inner: Card | None) -> Anchor:
        url, is_hidden = link_url(link), False
        if is_link_to_quoted(held.post, link) and self._opened.is_withdrawn(PostKey(held.platform, held.post.quote_of)):
            url, is_hidden = "", True
        elif fate.missing:
            is_quoted = bool(inner and inner.missing) and link is held.post.links[-1]
            url, is_hidden = "", is_quoted and fate.missing in (HIDDEN, DELETED)
        elif fate.post:
            other = held if fate.post == held.key else self._opened.store.get(POSTS, fate.post)
            url = self._addresses.of_post(other) if other else ""
            is_hidden = bool(held.media) if other is held else bool(inner and inner.url == url)
        elif fate.account and (known := self._addresses.account(fate.account)):
            url = self._addresses.of_account(known)
            self._linked_accounts[url] = known.key, known.account.handle
        elif fate.listing:
            has_posts = self._db.value("SELECT count FROM listings WHERE name = ?", f"list {fate.listing}")
            url = self._addresses.of_list(fate.listing) if has_posts else ""
        else:
            if urls.has_route(url):
                url = urls.escaped_fragment(url) + ("" if "#!" in url else url[url.index("#") :])
            url = self._addresses.of_linked_page(held, url)
        return Anchor(
            url, short_form(link.url), "" if url else self._why(fate.missing or ABSENT), link.title, is_hidden
        )

    def _why(self, reason: str) -> str:
        if reason == ABSENT:
            return f"leads to something that is not in {self.holder}"
        return f"{'is not shown' if reason in (HIDDEN, DELETED) else 'was not captured'}: {reason}"


def markers_of(held: HeldPost) -> str:
    return " ".join(map(marker, subjects_of(held.platform, held.post)))


def with_count(made: Made, replies: int) -> Markup:
    if not (replies and made.url):
        return Markup(made.html)
    count = Markup(' · <a href="{}">{:,} {}</a>').format(made.url, replies, "reply" if replies == 1 else "replies")
    return Markup(str(made.html).replace(_REPLIES, count, 1))


def _remarks(held: HeldPost, url: str, nested: bool) -> Iterable[str]:
    post = held.post
    if post.repost_of:
        yield "reposted"
    if post.reply_to:
        yield "a reply"
    if post.quote_of and nested:
        yield "quotes another post"
    if held.is_edited:
        yield "edited"
    if post.relay and url:
        yield f"as relayed by {urls.host(url)}"
    if held.deleted:
        yield f"found deleted {held.deleted[:10]}"
