"""The authors of the selected posts, each with the history of its profile, as JSON Lines."""

from collections import Counter
from typing import IO

import msgspec

from socialcrawl.catalog.feed import reading
from socialcrawl.catalog.sightings import PROFILE_FIELDS
from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.reports.history import account_history
from socialcrawl.schema.history import ACCOUNT_COUNTS
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import ACCOUNTS
from socialcrawl.util.batches import batched


def _selected(selector: Selector) -> Counter[AccountKey]:
    """With the number of their selected posts. A seed counts even without any, unless posts are asked for."""
    opened, selection = selector.opened, selector.selection
    authors = Counter(held.author_key for held in selector.posts())
    del selector.counts["posts"]
    if not selection.chooses_by_posts:
        for held in opened.store.scan(ACCOUNTS):
            if held.seed and opened.shows_account(held) and selector.takes_seed(held.seed):
                authors[held.key] += 0
    return authors


def write_accounts(selector: Selector, out: IO[bytes]) -> None:
    opened, authors = selector.opened, _selected(selector)
    with reading(opened) as database:
        for keys in batched(authors, 500):
            found = opened.store.get_many(ACCOUNTS, keys)
            selector.counts["accounts"] += len(found)
            if len(found) < len(keys):
                selector.counts["authors without a profile"] += len(keys) - len(found)
            for held in found:
                account, history = held.account, account_history(opened, database, held.key)
                counts = {name: number for seen in history for name, number in seen.counts.items()}
                row = {
                    "platform": held.platform,
                    **{
                        name: getattr(account, name) for name in ("id", "handle", "url", *PROFILE_FIELDS, "withheld_in")
                    },
                    **{name: counts.get(name) for name in ACCOUNT_COUNTS},
                    "former_handles": held.former,
                    "selected_posts": authors[held.key],
                    "seed": str(held.seed or ""),
                    "metadata": selector.metadata(held.seed),
                    "history": history,
                }
                out.write(msgspec.json.encode(row) + b"\n")


class Accounts(CatalogExporter):
    name = "accounts"
    ending = "csv"
    writer = write_accounts
