"""Harvests and checks the collections whose time has come."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection, open_collection
from socialcrawl.collection.orders import has_harvested
from socialcrawl.collection.plugin_set import configured, plugins_of
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.maintenance.erasure.erasing import finish_erasure
from socialcrawl.publish.enforcing import caught_up, taking_turn, unfinished
from socialcrawl.schema.tables import HARVESTS, SEEDS
from socialcrawl.util import times
from socialcrawl.util.errors import BusyError, SocialcrawlError

_EARLY = 600  # seconds; cron is never on the dot, and a day's harvest must not slip to the next call


@dataclass
class Result:
    name: str
    wrong: bool
    text: str


def run_due(collections: Sequence[Collection], connect_to: Sequence[str]) -> Iterator[Result]:
    """One collection's trouble never stops the next."""
    for collection in collections:
        try:
            if undone := _finish_withdrawals(collection):
                yield Result(collection.name, True, "\n".join(undone))
            environment = _environment_if_due(collection)
        except BusyError:
            yield Result(collection.name, False, "a run is still going")
            continue
        except (SocialcrawlError, OSError) as error:
            yield Result(collection.name, True, str(error))
            continue
        if environment is None:
            yield Result(collection.name, False, "not due")
            continue
        offline = [word for rule in connect_to for word in ("--connect-to", rule)]
        for arguments in (("crawl", "-o", str(collection.root)), ("check", str(collection.root))):
            command = [sys.executable, "-m", "socialcrawl", *arguments, *offline]
            run = subprocess.run(
                command, env=environment, capture_output=True, text=True, errors="replace", check=False
            )
            failed = run.returncode not in (0, 3)
            yield Result(
                collection.name, run.returncode != 0, (run.stdout + (run.stderr[-4000:] if failed else "")).rstrip()
            )
            if failed:
                break
    for collection in collections if len(collections) > 1 else ():  # a later one may have found out more of an order
        with suppress(SocialcrawlError, OSError):  # it has been told above
            if Withdrawals(collection).unrecorded and (undone := _finish_withdrawals(collection)):
                yield Result(collection.name, True, "\n".join(undone))


def _finish_withdrawals(collection: Collection) -> list[str]:
    if not (has_harvested(collection) and unfinished(collection)):
        return []
    erased = list(finish_erasure(collection))
    with caught_up(collection, None, taking_turn(collection, "run-due")) as told:
        return list(dict.fromkeys(line.text for line in (*erased, *told) if line.undone))


def due_at(opened: OpenCollection, schedule: str) -> float | None:
    """When the next crawl may start. One that was interrupted is due at once, and the first is started by hand."""
    harvests = [harvest for harvest in opened.store.scan(HARVESTS) if harvest.kind in ("crawl", "stream")]
    last = max(harvests, key=lambda harvest: harvest.started, default=None)
    if last is None:
        return None
    if not last.finished and not opened.collection.running_stream():
        return 0
    # A stream asks for no lists, so it does not stand in for a crawl.
    # After a run with the clock ahead, that one ends in the future, and later ones are dated after it.
    ended = (h for h in harvests if h.kind == "crawl" and h.finished and h.finished <= time.time())
    crawled, every = max((min(done.started, done.finished or 0) for done in ended), default=0), times.duration(schedule)
    return crawled + every - min(_EARLY, every / 10)


def _environment_if_due(collection: Collection) -> dict[str, str] | None:
    with collection.store_if_any(None) as store:
        plugins = configured(collection, plugins_of(collection, store))
    settings = plugins.settings
    if not (settings.schedule.every and has_harvested(collection)):
        return None
    with open_collection(collection.root) as opened, collection.locked_unless_streaming("run-due"):
        if (due := due_at(opened, settings.schedule.every)) is None or time.time() < due:
            return None
        seeded = {seed.ref.platform for seed in opened.store.scan(SEEDS) if seed.active}
    environment = {name: value for name, value in os.environ.items() if name != "SOCIALCRAWL_STORE"}
    for platform in plugins.platforms.values() if settings.budget.total_usd is None else ():
        if platform.charges:
            if platform.name in seeded:
                raise SocialcrawlError(
                    f"{platform.name} charges: set budget.total_usd in {collection.settings_file} before it is scheduled"
                )
            for name in platform.credentials:  # or links to its posts would be paid for, with no limit over time
                environment.pop(name, None)
    return environment
