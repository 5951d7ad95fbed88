"""Whom an account addresses, and who addresses it."""

from typing import NamedTuple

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


def _talks(site: Site, account: str, own: str, other: str, example: HeldPost) -> list[Talk]:
    database = site.database
    commonest = (
        f"SELECT {other} FROM ties WHERE {own} = ? AND count > 0 AND source != target ORDER BY count DESC LIMIT ?"
    )
    talks = []
    for name in list(dict.fromkeys(key for (key,) in database.rows(commonest, account, 4 * _SHOWN)))[:_SHOWN]:
        # The + keeps SQLite from the index by count, where it would read all of an account's ties.
        ties = database.rows(
            f"SELECT kind, count, handle FROM ties WHERE {own} = ? AND {other} = ? AND +count > 0", account, name
        )
        key = AccountKey.read(name)
        known = site.addresses.account(key)
        handle = known.account.handle if known else ties[0][2] if other == "target" else ""
        url = site.cards.mention(example, Mention(handle, "" if key.id.startswith("@") else key.id))
        counts = ", ".join(f"{count:,} {_NOUNS[kind][count != 1]}" for kind, count, _ in ties)
        talks.append(Talk(handle or key.id, url, marker(key), counts))
    return talks
