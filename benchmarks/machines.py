"""What a harvest sends to a real mongod. It counts and does not time, so an emulated server will do."""

import itertools
import os
import statistics
import sys
from collections import Counter
from functools import partial

from common import ROOT, fresh

from socialcrawl.sandbox import Sandbox
from socialcrawl.testing import Archivist

sys.path.append(str(ROOT / "tests"))

_PAGES, _POSTS = 20, 100  # of a host, and of an account
_SETTING_UP = ("hello", "listCollections", "create", "createIndexes", "drop", "endSessions")


def _web(world, size):
    for host, page in itertools.product(range(size // _PAGES), range(_PAGES)):
        links = (f"<a href={other}>{host} {page}</a>" for other in range(_PAGES))
        world.page(f"http://h{host}.example/{page}", "".join(links))
    return "\n".join(f"h{host}.example/0" for host in range(size // _PAGES))


def _api(world, size):
    for account in range(size // _POSTS):
        person = world.person("x", f"p{account}")
        for n in range(_POSTS):
            world.post(person, f"post {n} of {account}", 100 + account * _POSTS + n)
    return "\n".join(f"@p{account}" for account in range(size // _POSTS))


def _report(trips, commits, count, unit):
    working = [commit for commit in commits if {"files", "entries"} <= {trip.table for trip in commit if trip.written}]
    lengths = sorted(map(len, working))
    size = sum(trip.sent + trip.received for trip in trips)
    written = [(size, trip.table) for trip in trips for size in trip.written.values()]
    writes = Counter(
        name for commit in commits for name in {(trip.table, key) for trip in commit for key in trip.written}
    )
    (table, _), times = next(each for each in writes.most_common() if each[0][0] not in ("workers", "senders", "files"))
    print(f"{count:,} {unit}s: {len(trips):,} round trips, {len(commits):,} commits, {size / 1e6:.1f} MB")
    print(f"  a {unit}: {len(trips) / count:.2f} round trips, {size / count:,.0f} bytes")
    views = sum(trip.table == "views" for trip in trips)
    print(f"  of those round trips, {views / count:.2f} are for the views")
    print(
        f"  a commit with captures, of {len(working):,}: {statistics.median(lengths):.0f} round trips at the median and {lengths[-1]:,} at most,"
        f" {sum(trip.sent + trip.received for commit in working for trip in commit) / len(working):,.0f} bytes"
    )
    print("  largest document: {:,} bytes, in {}".format(*max(written)))
    print(f"  largest transaction: {max(sum(trip.sent for trip in commit) for commit in commits):,} bytes sent")
    print(f"  most written of the documents that workers share: one in {table}, by {times:,} commits")
    kept = {(trip.table, key): size for trip in trips for key, size in trip.written.items() if trip.table != "lines"}
    print(f"  documents that stay, without indexes or compression: {sum(kept.values()) / count:,.0f} bytes a {unit}")
    busiest = Counter(f"{trip.name} {trip.table}".strip() for trip in trips).most_common(8)
    print(f"  most round trips: {', '.join(f'{name} {number:,}' for name, number in busiest)}", flush=True)


def shared_store(work):
    """round trips and bytes on MongoDB, for a web crawl and an API harvest at two sizes"""
    from mongo import commits_in, read_trips, record_trips, replica_set

    sizes = [int(size) for size in os.environ.get("SIZES", "500 2000").split()]
    with replica_set(fresh(work / "mongo")) as port:
        for (unit, make), size in itertools.product({"URL": _web, "post": _api}.items(), sizes):
            folder = fresh(work / f"{unit}{size}")
            url = f"mongodb://127.0.0.1:{port}/{folder.name}?directConnection=true"
            with Sandbox() as sandbox, Archivist(folder, sandbox) as user:
                seeds = make(sandbox.world, size)
                arguments = user.arguments(seeds, "--store", url, "--workers", 1, web__hops=1, budget__usd=1000)
                run = user.start(*arguments, prepare=partial(record_trips, folder / "trips")).wait(3600)
                if run.status:
                    raise SystemExit(f"exit {run.status}: {run.out}{run.err}")
                count = len(user.captured()) if unit == "URL" else user.summary()["harvest"]["first_seen"]
            trips = [trip for trip in read_trips(folder / "trips") if trip.name not in _SETTING_UP]
            _report(trips, commits_in(trips), count, unit)
