"""Timelines, searches, hashtags and long threads, in pages that are counted from the oldest and so seldom change."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import parse_qs, quote, urlsplit

from socialcrawl.plugin.model import Mention, Ref
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import HeldPost, Listed
from socialcrawl.util import times
from socialcrawl.views.cards import Cards, post_url

PAGE = 50
NAMESAKE = "account"  # the parameter in the URL of a timeline whose handle has gone to another account


@dataclass(slots=True)
class Listing:
    url: str
    kind: str  # account, list, replies
    title: str
    account: AccountKey | None = None
    seed: bool = False
    hidden: set[str] = field(default_factory=set)  # ids of authors with a post that is no longer shown


def listings_of(cards: Cards, held: HeldPost) -> Iterator[Listing]:
    """Every list that shows this post. The first is its author's."""
    post, platform = held.post, held.platform
    yield account_listing(cards, held, Mention(post.author, post.author_id), cards.author_url(held))
    for ref in held.lists:
        if ref.kind not in ("post", "thread", "stream"):
            yield Listing(
                cards.list_url(ref), "list", f"{_isolated(ref.value)} on {platform.title()}", seed=ref == held.seed
            )
    if not held.context and not post.repost_of:
        for tag in post.tags:
            yield Listing(cards.hashtag_url(held, tag), "list", f"#{tag.lower()} on {platform.title()}")
    if parent := cards.related(held, post.reply_to):
        yield Listing(replies_url(parent), "replies", f"Replies to @{parent.post.author}")


def account_listing(cards: Cards, held: HeldPost, mention: Mention, url: str) -> Listing:
    key = AccountKey(held.platform, mention.id)
    known = cards.account(key)
    name = f"{_isolated(known.account.name)} (@{known.account.handle})" if known else f"@{mention.handle or mention.id}"
    return Listing(url, "account", f"{name} on {held.platform.title()}", key, bool(known and known.seed))


def _isolated(text: str) -> str:
    """A right-to-left name must not turn the words around it."""
    return text if text.isascii() or max(text) < "\u0590" else f"\u2068{text}\u2069"


def replies_url(parent: HeldPost) -> str:
    return with_parameter(post_url(parent), "replies=all") if post_url(parent) else ""


def with_parameter(url: str, parameter: str) -> str:
    return f"{url}{'&' if '?' in url else '?'}{parameter}"


def namesake_url(url: str, id: str) -> str:
    return with_parameter(url, f"{NAMESAKE}={quote(id, safe='')}")


def as_viewed(ref: Ref, link: str) -> tuple[Ref, str]:
    """A seed line as it was read. The URL of a namesake's view names that account, and not the handle's owner."""
    if ref.kind == "timeline" and (ids := parse_qs(urlsplit(link).query).get(NAMESAKE)):
        return Ref(ref.platform, ref.kind, f"id:{ids[0]}"), ""
    return ref, link


def row_of(cards: Cards, listing: Listing, held: HeldPost, stamp: str) -> Listed:
    post = held.post
    row = Listed(listing.url.lower(), held.key, times.seconds(post.created_at) if post.created_at else 0, stamp)
    if listing.kind == "account":
        row.author_id = post.author_id
        others = [
            Mention(other.post.author, other.post.author_id)
            for other in (cards.related(held, post.reply_to), cards.related(held, post.quote_of))
            if other
        ]
        named = (mention for mention in (*post.mentions, *others) if mention.id != post.author_id)
        by_url = {cards.mention_url(held, mention): mention for mention in named}
        row.talks = [(mention.handle or mention.id, url, mention.id) for url, mention in by_url.items()]
    return row


@dataclass(slots=True)
class ListPage:
    url: str
    rows: list[Listed]  # newest first
    newer: str
    older: str
    first: bool

    def signature(self, *more: object) -> str:
        shown = [(str(row.post), row.stamp) for row in self.rows], self.newer, self.older, more
        return hashlib.sha1(repr(shown).encode()).hexdigest()


def pages_of(url: str, rows: list[Listed]) -> Iterator[ListPage]:
    """`rows` are oldest first. The list's own URL holds the newest, up to twice a page."""
    count = max(1, len(rows) // PAGE)

    def address(number: int) -> str:
        return "" if not 0 < number <= count else url if number == count else with_parameter(url, f"page={number}")

    for number in range(1, count + 1):
        shown = rows[(number - 1) * PAGE : None if number == count else number * PAGE]
        yield ListPage(address(number), shown[::-1], address(number + 1), address(number - 1), number == count)


def talks_with(rows: list[Listed]) -> list[tuple[tuple[str, str, str], int]]:
    return Counter(other for row in rows for other in row.talks if other[1]).most_common(30)
