"""Whom an account addresses, and who addresses it."""

from collections.abc import Iterator
from typing import NamedTuple

from socialcrawl.catalog.database import Database
from socialcrawl.collection.subjects import marker
from socialcrawl.plugin.model import Mention
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import HeldPost
from socialcrawl.views.site import Site

_SHOWN = 10
_NOUNS = {
    "reply": ("reply", "replies"),
    "mention": ("mention", "mentions"),
    "quote": ("quote", "quotes"),
    "repost": ("repost", "reposts"),
}


class Talk(NamedTuple):
    handle: str
    url: str
    of: str  # its marker
    counts: str


def talks_of(site: Site, account: AccountKey, example: HeldPost) -> list[tuple[str, list[Talk]]]:
    """The commonest in each direction, under their headings. `example` is a post of the account's."""
    directions = (("From this account to", "source", "target"), ("To this account from", "target", "source"))
    found = ((heading, _talks(site, str(account), own, other, example)) for heading, own, other in directions)
    return [(heading, talks) for heading, talks in found if talks]


def commonest_ties(
    database: Database, account: str, own: str, other: str
) -> Iterator[tuple[AccountKey, str, dict[str, int]]]:
    """Each other account, with the handle that it was addressed by and the counts by kind. `own` and `other` are columns."""
    commonest = (
        f"SELECT {other} FROM ties WHERE {own} = ? AND count > 0 AND source != target ORDER BY count DESC LIMIT ?"
    )
    for name in list(dict.fromkeys(key for (key,) in database.rows(commonest, account, 4 * _SHOWN)))[:_SHOWN]:
        # The + keeps SQLite from the index by count, where it would read all of an account's ties.
        ties = database.rows(
            f"SELECT kind, count, handle FROM ties WHERE {own} = ? AND {other} = ? AND +count > 0", account, name
        )
        yield AccountKey.read(name), ties[0][2] if ties and other == "target" else "", {kind: n for kind, n, _ in ties}


def _talks(site: Site, account: str, own: str, other: str, example: HeldPost) -> list[Talk]:
    talks = []
    for key, addressed_as, ties in commonest_ties(site.database, account, own, other):
        known = site.addresses.account(key)
        handle = known.account.handle if known else addressed_as
        url = site.cards.mention(example, Mention(handle, "" if key.id.startswith("@") else key.id))
        counts = ", ".join(f"{count:,} {_NOUNS[kind][count != 1]}" for kind, count in ties.items())
        talks.append(Talk(handle or key.id, url, marker(key), counts))
    return talks
