"""Brings a collection's catalog up to date and makes its digest, in a process of its own."""

import os
import sqlite3
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from socialcrawl.catalog.feed import has_posts, reading
from socialcrawl.collection.desk_files import digest_file
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection, open_collection
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.export import seed_table
from socialcrawl.export.search import newest, posts_by_period
from socialcrawl.export.selection import Selection, Selector
from socialcrawl.frontier.money import dollars, spent_in_all
from socialcrawl.publish.enforcing import unfinished
from socialcrawl.reports.gap_list import GapList
from socialcrawl.reports.gaps import NamedGap, tally
from socialcrawl.reports.summary import Summary, unknowable
from socialcrawl.schema.tables import HARVESTS, Harvest
from socialcrawl.util import times
from socialcrawl.util.diagnostics import redacted
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import replacing
from socialcrawl.web.changes import journal_changes
from socialcrawl.web.coverage import Coverage
from socialcrawl.web.digest import FORMAT, FOUND_DELETED, Digest, HarvestRow, SeedQuality, Span, orders_mark, state_of

Tables = dict[str, Iterable[tuple[str, str, object]]]  # each row's group, its words, and itself
_HARVESTS = 20
_TIES = 100
_HOUR = 3600
_LACKS = {"medium": "media", "link": "links", "page": "links", "embed": "links"}


def gap_group(gap: NamedGap) -> str:
    return f"{'acknowledged' if gap.acknowledged else 'minor' if gap.minor else 'open'} {gap.cause}"


def _add_gaps(digest: Digest, gaps: list[NamedGap], seeds: list[SeedQuality], latest: str) -> None:
    """Acknowledged ones are missing all the same."""
    digest.open_gaps = Counter(gap.cause for gap in gaps if gap.is_open)
    digest.new_gaps = Counter(gap.cause for gap in gaps if gap.is_open and gap.since == latest)
    digest.causes = sorted({gap.cause for gap in gaps})
    digest.acknowledged_gaps = sum(bool(gap.acknowledged) for gap in gaps)
    digest.minor_gaps = sum(gap.minor and not gap.acknowledged for gap in gaps)
    successes = {seed.seed: seed.last_success for seed in seeds}
    spans: Counter[tuple[str, float | None, float | None]] = Counter()
    lost: Counter[str] = Counter()
    for gap in gaps:
        lacks = "links" if gap.subject.startswith("http") and gap.kind == "seed" else _LACKS.get(gap.kind, "posts")
        start = gap.start or ("" if gap.end or gap.kind != "seed" else successes.get(gap.seed, ""))
        if lacks == "posts" and not gap.minor and (start or gap.end):
            first = times.seconds(start) // _HOUR * _HOUR if start else None
            spans[gap.cause, first, -(-times.seconds(gap.end) // _HOUR) * _HOUR if gap.end else None] += 1
        else:
            lost["minor" if gap.minor else lacks] += 1
    digest.spans += (Span(*key, count) for key, count in spans.items())
    digest.lost = lost


def _add_deleted(digest: Digest, by_hour: dict[int, int]) -> None:
    digest.deleted_posts = sum(by_hour.values())
    starts, ends = ([hour for hour in sorted(by_hour) if hour + step not in by_hour] for step in (-_HOUR, _HOUR))
    digest.spans += (Span(FOUND_DELETED, start, end + _HOUR, 1) for start, end in zip(starts, ends, strict=True))


def _add_harvests(digest: Digest, opened: OpenCollection, harvests: list[Harvest]) -> None:
    """`harvests` are the latest first."""
    last_crawl = next((each for each in harvests if each.kind == "crawl" and each.finished), None)
    for harvest in (each for number, each in enumerate(harvests) if number < _HARVESTS or each is last_crawl):
        record, status = opened.collection.harvest_record(harvest.id), "finished" if harvest.finished else "unfinished"
        with suppress(FileNotFoundError, ValueError):  # `verify` tells of that
            summary = msgspec.json.decode(record.read_bytes(), type=Summary)
            status = summary.status
            if harvest is last_crawl:
                digest.suggested = [(str(each.ref), each.posts) for each in summary.suggested]
                digest.last_bytes = sum(file.length for file in summary.warcs)
        posts = tally(opened.store, harvest.id)["posts"]
        digest.harvests.append(
            HarvestRow(harvest.id, harvest.kind, harvest.started, status, posts, dollars(harvest.spent))
        )
    digest.spent = spent_in_all(opened.plugins.settings.budget.unbilled_usd, harvests[0])
    digest.is_unfinished = not harvests[0].finished
    digest.is_imported = any(each.kind == "import" for each in harvests)
    Coverage(opened, harvests).add_to(digest)


def _fill(digest: Digest, opened: OpenCollection) -> Tables:
    if has_posts(opened):
        with reading(opened, wait=True) as database:
            digest.posts = newest(Selector(opened, Selection(deleted=opened.views_deleted)), database, 0)[0]
            if not opened.views_deleted:
                _add_deleted(digest, posts_by_period(Selector(opened, Selection(only_deleted=True)), database, _HOUR))
            digest.ties = database.rows(
                "SELECT source, target, max(handle), sum(count) AS n FROM ties WHERE source != target"
                " GROUP BY source, target HAVING n > 0 ORDER BY n DESC LIMIT ?",
                _TIES,
            )
    harvests = sorted(opened.store.scan(HARVESTS), key=lambda harvest: harvest.id, reverse=True)
    if not harvests:
        return {}
    gaps = GapList(opened, (), everything=True).gaps
    rows = list(seed_table.seed_rows(Selector(opened, Selection()), gaps))[1:]
    seeds = [SeedQuality(*row[: len(seed_table.COLUMNS)]) for row in rows]
    seeds.sort(
        key=lambda seed: (seed.state == "harvested", not (seed.detail or seed.missing_media or seed.missing_links))
    )
    digest.seed_states = Counter(seed.state for seed in seeds)
    digest.platforms = sorted({seed.platform for seed in seeds})
    digest.unknowable = unknowable(opened.plugins, digest.platforms)
    digest.undone = [told.text for told in unfinished(opened.collection) if told.undone]
    _add_gaps(digest, gaps, seeds, harvests[0].id)
    _add_harvests(digest, opened, harvests)
    return {
        "gaps": ((gap_group(gap), f"{gap} {gap.seed} {gap.id}", gap) for gap in gaps),
        "seeds": ((seed.state, f"{seed.seed} {seed.name}", seed) for seed in seeds),
        "seed_gaps": ((gap.seed, "", gap) for gap in gaps if gap.kind == "seed"),
        "changes": ((each.kind, "", each) for each in journal_changes(opened.collection, [h.id for h in harvests])),
    }


def _encoded(rows: Iterable[tuple[str, str, object]]) -> Iterator[tuple[str, str, bytes]]:
    return ((group, text.casefold(), msgspec.json.encode(row)) for group, text, row in rows)


def _write(collection: Collection, digest: Digest, tables: Tables) -> None:
    with replacing(digest_file(collection)) as out, closing(sqlite3.connect(out.name)) as database, database:
        database.executescript("PRAGMA journal_mode=OFF; CREATE TABLE about (format, doc)")
        database.execute("INSERT INTO about VALUES (?, ?)", (FORMAT, msgspec.json.encode(digest)))
        for name, rows in tables.items():
            database.execute(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, grp, text, doc)")
            database.executemany(f"INSERT INTO {name} VALUES (NULL, ?, ?, ?)", _encoded(rows))
            database.execute(f"CREATE INDEX {name}_grp ON {name} (grp)")


def make_digest(root: Path) -> None:
    collection = Collection(root)
    before = Withdrawals(collection)
    digest = Digest(state_of(collection, before), time.time(), orders=orders_mark(before))
    try:
        with open_collection(root) as opened:
            _write(collection, digest, _fill(digest, opened))
    except (SocialcrawlError, OSError, sqlite3.Error) as error:
        _write(collection, Digest(digest.state, digest.time, error=redacted(str(error))), {})
    if collection.erasure_plan.exists() or len(Withdrawals(collection).erased.events) != len(before.erased.events):
        digest_file(collection).unlink(missing_ok=True)  # it may name what has just been erased


if __name__ == "__main__":
    os.nice(10)
    make_digest(Path(sys.argv[1]))
