"""What the next domain crawl wants: discovered URLs, and in-scope hosts outside the national domain."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import IO, Any

from socialcrawl.export.rows import write_csv_rows
from socialcrawl.export.selection import CatalogExporter, Selector
from socialcrawl.frontier.heritrix import is_for_heritrix, schedule_line
from socialcrawl.schema.entry import Entry
from socialcrawl.schema.tables import ENTRIES
from socialcrawl.store.lookup import redirect_chain
from socialcrawl.util import urls


def _is_wanted(selector: Selector, entry: Entry) -> bool:
    opened = selector.opened
    return not opened.withdrawals.hides_url(entry.target.ref.value) and is_for_heritrix(opened.plugins, entry)


def _linked(selector: Selector) -> Iterator[tuple[Entry, str, str]]:
    """Each page that a selected post links to, with the post's key and its author's."""
    for held in selector.posts():
        for url in {urls.clean(link.final or link.url) or "" for link in held.post.links}:
            if (chain := redirect_chain(selector.opened.store, url)) and _is_wanted(selector, chain[-1]):
                yield chain[-1], str(held.key), str(held.author_key)


def discovered(selector: Selector) -> Iterator[Entry]:
    selection = selector.selection
    if selection.narrows_posts:
        found = {entry.target.ref.value: entry for entry, _, _ in _linked(selector)}
        entries = iter(found.values())
    else:
        entries = (entry for entry in selector.opened.store.scan(ENTRIES) if _is_wanted(selector, entry))
    for entry in entries:
        if not selection.harvests or entry.harvest in selection.harvests:
            selector.counts["URLs"] += 1
            yield entry


def write_schedule(selector: Selector, out: IO[bytes]) -> None:
    out.writelines(schedule_line(entry.target).encode() for entry in discovered(selector))


def write_seeds(selector: Selector, out: IO[bytes]) -> None:
    out.writelines(f"{entry.target.ref.value}\n".encode() for entry in discovered(selector))


def write_hosts(selector: Selector, out: IO[bytes]) -> None:
    domains = selector.opened.plugins.settings.scope.domains

    def rows() -> Iterator[tuple[Any, ...]]:
        for entry, post, author in _linked(selector):
            url, verdict = entry.target.ref.value, entry.verdict
            if entry.captured and not urls.host(url).endswith(domains):
                detected = verdict is not None and verdict.evidence.startswith(("detected", "under"))
                evidence = verdict.evidence if verdict and verdict.rule != "default" else "linked from an in-scope post"
                yield urls.host(url), url, post, author, detected, evidence

    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE links (host, url, post, author, detected, evidence)")
        db.executemany("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?)", rows())
        # With max(), SQLite takes the other columns from the row that has it: the best evidence.
        ranked = db.execute(
            "SELECT host, count(DISTINCT author), count(DISTINCT post), count(DISTINCT url), url, evidence, max(detected)"
            " FROM links GROUP BY host ORDER BY max(detected) DESC, 2 DESC, 3 DESC, host"
        )

        def table() -> Iterator[list[Any]]:
            yield ["host", "accounts", "posts", "pages", "example", "evidence"]
            for row in ranked:
                selector.counts["hosts"] += 1
                yield list(row[:-1])

        write_csv_rows(table(), out)


class Hosts(CatalogExporter):
    name = "hosts"
    ending = "txt"
    writer = write_hosts


class HeritrixSchedule(CatalogExporter):
    name = "heritrix"
    ending = "schedule"
    writer = write_schedule


class HeritrixSeeds(CatalogExporter):
    name = "heritrix-seeds"
    ending = "txt"
    writer = write_seeds
