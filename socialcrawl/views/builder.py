"""Brings the views in line with the catalog, writing only those that changed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.plugin.model import Mention, Ref
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import (
    ENTRIES,
    LISTED,
    POSTS,
    SEEDS,
    URL_ALIASES,
    VIEWS,
    HeldPost,
    Listed,
    UrlAlias,
    View,
    alias_group,
)
from socialcrawl.schema.target import WEB
from socialcrawl.store.lookup import find_account, find_post
from socialcrawl.util.batches import batched
from socialcrawl.util.pages import render
from socialcrawl.views import lists
from socialcrawl.views.cards import Cards, page_url, post_url
from socialcrawl.views.lists import Listing
from socialcrawl.views.writer import ViewWriter

MAX_ABOVE = 15
MAX_BELOW = 30
_FRONT = {"seed": 1000, "account": 60, "list": 40}


def _posts(count: int) -> str:
    return "1 post" if count == 1 else f"{count:,} posts"


def _names(held: HeldPost) -> set[PostKey]:
    return {PostKey(held.platform, name) for name in (held.post.id, held.post.locator) if name}


def _refs(held: HeldPost) -> list[Ref]:
    return [Ref(held.platform, "post", name) for name in (held.post.id, held.post.locator, *held.post.aliases) if name]


class ViewBuilder:
    def __init__(self, opened: OpenCollection, harvest: str) -> None:
        self._opened = opened
        self._store = opened.store
        self._harvest = harvest
        self._cards = Cards(opened)
        self._writer = ViewWriter(opened, harvest)
        self._dirty: dict[str, Listing] = {}
        self._unanswered: set[PostKey] = set()  # these two spare a query for each post of a batch
        self._without_alias: set[str] = set()
        self._listed: set[int] = set()
        self._done: set[int] = set()  # hashes of the posts whose view is made

    def build(self, changed: Iterable[HeldPost]) -> None:
        try:
            known = (held for held in changed if held.platform in self._opened.plugins.platforms)
            for batch in batched(known, 1000):
                self._take(batch)
            for listing in self._dirty.values():
                self._list(listing)
            for alias in self._store.scan(URL_ALIASES, "harvest", self._harvest):
                self._new_alias(alias)
            self._writer.commit()
            self._front()
            self._writer.close()
        finally:
            self._writer.abandon()
            self._cards.close()

    def _put(self, view: View, template: str, aliases: Iterable[str] = (), **values: Any) -> None:
        collection = self._opened.collection
        html = render("socialcrawl.views", template, front=collection.front_url, collection=collection.name, **values)
        self._writer.put(view, html, aliases)

    def _take(self, batch: list[HeldPost]) -> None:
        cards, stamp = self._cards, self._harvest
        rows: list[Listed] = []
        gone: list[Listed] = []
        # A post's card also stands inside those that quote or repost it.
        quoting = self._store.among(POSTS, "quotes", [held.key for held in batch])
        batch = list({held.key: held for held in (*batch, *quoting) if hash(held.key) not in self._listed}.values())
        self._listed.update(hash(held.key) for held in batch)
        for held in batch:
            shown = self._opened.shows(held)
            for listing in lists.listings_of(cards, held):
                if listing.url and (shown or self._writer.get(listing.url)):
                    known = self._dirty.setdefault(listing.url.lower(), listing)
                    known.seed |= listing.seed
                    if listing.account and not shown:
                        known.hidden.add(listing.account.id)
                row = lists.row_of(cards, listing, held, stamp)
                (rows if shown else gone).append(row)
            for mention in held.post.mentions if shown else ():
                url = cards.mention_url(held, mention)
                if url and url.lower() not in self._dirty and not self._writer.get(url):
                    self._dirty[url.lower()] = lists.account_listing(cards, held, mention, url)
        self._store.transact(partial(self._relist, rows, gone))
        self._writer.expect(map(post_url, batch))
        names = {name for held in batch for name in _names(held)}
        answered = {PostKey(reply.platform, reply.post.reply_to) for reply in self._store.among(POSTS, "parent", names)}
        self._unanswered = names - answered
        refs = {alias_group(ref) for held in batch for ref in _refs(held)}
        self._without_alias = refs - {alias_group(found.ref) for found in self._store.among(URL_ALIASES, "ref", refs)}
        for held in batch:
            for member in (held, *self._above(held), *self._replies(held, 1000)):
                if hash(member.key) not in self._done:
                    self._done.add(hash(member.key))
                    self._post(member)

    def _relist(self, rows: list[Listed], gone: list[Listed]) -> None:
        self._store.put(LISTED, rows)
        self._store.delete(LISTED, [LISTED.key(row) for row in gone])

    def _above(self, held: HeldPost) -> list[HeldPost]:
        found: list[HeldPost] = []
        while len(found) < MAX_ABOVE and (parent := self._cards.related(held, held.post.reply_to)):
            found.append(held := parent)
        return found[::-1]

    def _children(self, held: HeldPost, limit: int) -> list[HeldPost]:
        names = _names(held) - self._unanswered
        found = (reply for name in names for reply in self._store.first(POSTS, "parent", name, limit))
        return sorted(found, key=lambda reply: reply.post.created_at)

    def _replies(self, held: HeldPost, limit: int, depth: int = 0) -> Iterator[HeldPost]:
        """Each reply, followed by the replies to it."""
        for reply in self._children(held, limit) if depth < MAX_ABOVE else ():
            yield reply
            yield from self._replies(reply, limit, depth + 1)

    def _post(self, held: HeldPost) -> None:
        cards, url, post = self._cards, post_url(held), held.post
        original = cards.related(held, post.repost_of)
        if not url or (original and original.post.url == post.url):
            return
        if not self._opened.shows(held):
            if self._writer.get(url):
                self._put(
                    View(url),
                    "thread.html",
                    title="Not shown",
                    post=cards.html(held),
                    above=[],
                    below=[],
                    more="",
                    record=None,
                )
            return
        below = list(islice(filter(self._opened.shows, self._replies(held, MAX_BELOW + 1)), MAX_BELOW + 1))
        self._put(
            View(url),
            "thread.html",
            self._aliases(held.platform, url, _refs(held), relayed=bool(post.relay)),
            title=f"Post by @{post.author or post.author_id} on {held.platform.title()}",
            post=cards.html(held),
            record=held.record,
            above=[cards.html(parent) for parent in self._above(held)] or ([cards.html(None)] if post.reply_to else []),
            below=[cards.html(reply) for reply in below[:MAX_BELOW]],
            more=lists.replies_url(held) if len(below) > MAX_BELOW else "",
        )

    def _aliases(self, platform: str, url: str, refs: Iterable[Ref], relayed: bool = False) -> list[str]:
        seen = [
            alias.url
            for group in map(alias_group, refs)
            if group not in self._without_alias
            for alias in self._store.first(URL_ALIASES, "ref", group, 100)
        ]
        usual = self._opened.plugins.platforms[platform].other_urls(url)
        return [] if relayed else [*usual, *filter(self._is_free, seen)]

    def _is_free(self, url: str) -> bool:
        entry = self._store.get(ENTRIES, url)
        return not (entry and entry.record)

    def _list(self, listing: Listing) -> None:
        rows = sorted(self._store.scan(LISTED, "list", listing.url.lower()), key=lambda row: (row.time, row.post))
        if listing.kind == "replies" and not self._writer.get(listing.url) and not self._is_long_thread(rows):
            return
        parts = list(self._by_author(listing, rows)) if listing.account and rows else [(listing, rows)]
        for part in parts:
            self._write_list(*part)
        for url in {lists.namesake_url(listing.url, id) for id in listing.hidden} - {part.url for part, _ in parts}:
            if self._writer.get(url):
                self._write_list(Listing(url, listing.kind, "Not shown"), [])

    def _by_author(self, listing: Listing, rows: list[Listed]) -> Iterator[tuple[Listing, list[Listed]]]:
        """Handles are reused. A seed keeps the URL, or else whoever posted last, and the others get one beside it."""
        groups: dict[str, list[Listed]] = defaultdict(list)
        unnamed = next((row for row in reversed(rows) if not row.author_id), None)
        earlier = self._store.get(POSTS, unnamed.post) if unnamed else None
        for row in rows:
            groups[row.author_id or (earlier.post.author_id if earlier else "")].append(row)
        if listing.account and groups.keys() == {listing.account.id}:
            yield listing, rows
            return
        parts = []
        for id, own in groups.items():
            if held := self._store.get(POSTS, own[-1].post):
                parts.append((lists.account_listing(self._cards, held, Mention(held.post.author, id), listing.url), id))
        parts.sort(key=lambda part: (part[0].seed, groups[part[1]][-1].time), reverse=True)
        for number, (part, id) in enumerate(parts):
            if number:
                part.url = lists.namesake_url(listing.url, id)
            yield part, groups[id]

    def _write_list(self, listing: Listing, rows: list[Listed]) -> None:
        known = self._cards.account(listing.account) if listing.account else None
        withdrawals, account = self._opened.withdrawals, listing.account
        hidden = account and account in withdrawals
        about = "\n".join(filter(None, (known.account.description, known.account.location))) if known and rows else ""
        talks = [
            (handle, url, count)
            for (handle, url, id), count in lists.talks_with(rows)
            if account and AccountKey(account.platform, id) not in withdrawals
        ]
        title = "Not shown" if hidden else listing.title
        for page in lists.pages_of(listing.url, rows):
            old = self._writer.get(page.url)
            view = View(page.url, page.signature(title, *((about, talks, len(rows)) if page.first else ())))
            if page.first and rows and listing.kind != "replies":
                view.kind = "seed" if listing.seed or (old and old.kind == "seed") else listing.kind
                view.title, view.count = title, len(rows)
            if old and (old.signature, old.kind) == (view.signature, view.kind):
                continue
            posts, records = self._cards.many([row.post for row in page.rows])
            count = f"{_posts(len(rows))} in this collection" if rows else "This collection shows no posts here."
            self._put(
                view,
                "list.html",
                self._list_aliases(listing, page.url) if page.first else (),
                title=title,
                about=about if page.first else "",
                count=count if page.first else "",
                talks=talks if page.first else [],
                posts=posts,
                records=records,
                newer=page.newer,
                older=page.older,
            )
        self._blank_pages_after(listing.url, max(1, len(rows) // lists.PAGE), title)

    def _is_long_thread(self, rows: list[Listed]) -> bool:
        reply = self._store.get(POSTS, rows[0].post) if rows else None
        parent = reply and self._cards.related(reply, reply.post.reply_to)
        return bool(parent and len(list(islice(self._replies(parent, MAX_BELOW + 1), MAX_BELOW + 1))) > MAX_BELOW)

    def _blank_pages_after(self, url: str, count: int, title: str) -> None:
        """A list that shrank must not leave its old last pages standing."""
        while self._writer.get(stale := lists.with_parameter(url, f"page={count}")):
            empty: dict[str, Any] = dict.fromkeys(("about", "count", "talks", "posts", "records", "older"), "")
            self._put(View(stale), "list.html", title=title, newer=url, **empty)
            count += 1

    def _list_aliases(self, listing: Listing, url: str) -> list[str]:
        try:
            ref = self._opened.plugins.recognise(url)
        except ValueError:
            ref = None
        if ref is None or listing.kind == "replies" or f"?{lists.NAMESAKE}=" in url:
            return []
        known = self._cards.account(listing.account) if listing.account else None
        others = [Ref(ref.platform, "timeline", known.account.id)] if known else []
        relayed = bool(known and page_url(known.account.url) != url)
        return self._aliases(ref.platform, url, [ref, *others], relayed)

    def _new_alias(self, alias: UrlAlias) -> None:
        """A new spelling of something whose view has not changed."""
        ref = alias.ref
        if ref.kind == "post":
            held = find_post(self._store, ref)
            url = post_url(held) if held and not held.post.relay else ""
        elif ref.kind == "timeline" and (known := find_account(self._store, ref)):
            url = "" if known.account.relay else page_url(known.account.url)
        else:
            url = self._cards.list_url(ref) if ref.kind != "timeline" else ""
        if url and (view := self._writer.get(url)) and self._is_free(alias.url):
            self._writer.alias(view, [alias.url])

    def _front(self) -> None:
        def entries(kind: str) -> list[tuple[str, str, str]]:
            found = self._store.first(VIEWS, "kind", kind, _FRONT[kind])
            return [
                (view.title, view.url, _posts(view.count))
                for view in sorted(found, key=lambda view: (-view.count, view.url))
            ]

        sections = [("Seeds", entries("seed")), ("Other accounts", entries("account")), ("Hashtags", entries("list"))]
        if any(found for _, found in sections) or self._writer.get(self._opened.collection.front_url):
            sections.append(("Sites", [(ref.value, ref.value, "") for ref in islice(self._sites(), 200)]))
            collection = self._opened.collection
            self._put(View(collection.front_url), "front.html", title=collection.name, sections=sections)

    def _sites(self) -> Iterator[Ref]:
        seeds = (seed.ref for seed in islice(self._store.scan(SEEDS), 20_000) if seed.ref.platform == WEB)
        return (ref for ref in seeds if ref.value not in self._opened.withdrawals.urls and not self._is_free(ref.value))
