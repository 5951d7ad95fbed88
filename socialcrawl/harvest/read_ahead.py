"""Tells a shared store what a worker's commit will read, so that one round trip brings most of it."""

from collections.abc import Sequence

from socialcrawl.frontier import money
from socialcrawl.frontier.api_scheduler import ALL_QUEUES
from socialcrawl.frontier.cookies import domains_of
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.schema import tables
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.history import PROFILES
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.util import urls

ALL_WORKERS = 100_000


def read_ahead(frontier: Frontier, captures: Sequence[Capture]) -> None:
    """What is left out here is still read when it is needed."""
    store = frontier.changes.store
    if not store.shared:
        return
    store.expect_first(tables.WORKERS, "harvest", [frontier.changes.harvest_id], ALL_WORKERS)
    store.expect_first(tables.QUEUES, "state", ["api"], ALL_QUEUES)
    store.expect_first(tables.QUEUES, "state", ["ready", "leased"], 1)
    for capture in captures:
        job, platform = capture.job, capture.job.target.platform
        store.expect(tables.QUEUES, [frontier.queue_name(job.target)])
        if job.is_web:
            if "set-cookie" in capture.exchange.headers:
                store.expect(tables.COOKIES, domains_of(urls.host(capture.exchange.url)))
            continue
        store.expect(tables.RESERVATIONS, filter(None, [job.ticket]))
        store.expect(tables.BILLED, money.daily_prices(capture))
        for page in capture.all_pages:
            posts = [*page.context, *page.posts]
            accounts = [AccountKey(platform, account.id) for account in page.accounts]
            store.expect(tables.POSTS, (PostKey(platform, post.id) for post in posts))
            store.expect(tables.ACCOUNTS, [*accounts, *(AccountKey(platform, post.author_id) for post in posts)])
            store.expect(PROFILES, accounts)
