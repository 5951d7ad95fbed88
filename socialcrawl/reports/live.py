"""How far a running harvest has come: its queues, its waits, its spend, and how long it may yet take."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from socialcrawl.collection import control
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.frontier.money import allowance, dollars
from socialcrawl.frontier.robots import Pauses
from socialcrawl.schema.tables import QUEUES, WORKERS, Harvest, Queue
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util import times

MOST_HOSTS = 2000  # of each state, that are looked at
_SHOWN = 15


class QueueRow(NamedTuple):
    name: str
    waiting: int
    wait: int  # seconds until its next turn
    halted: str


class Live(NamedTuple):
    harvest: Harvest
    state: str  # running, paused, stopping or closing
    tally: Counter[str]
    spent: str  # open reservations included
    budget: str
    calls: list[QueueRow]
    hosts: list[QueueRow]  # the longest
    host_count: int
    has_more_hosts: bool
    seconds_left: float | None  # for what waits now; None if that cannot be told


def live_state(opened: OpenCollection) -> Live | None:
    """None unless a harvest is fetching, or closing."""
    store, collection = opened.store, opened.collection
    harvest = latest_harvest(store)
    if not harvest or harvest.finished or control.running_command(collection) not in control.FETCHING:
        return None
    tally: Counter[str] = Counter()
    done = 0  # by this run
    for worker in store.scan(WORKERS, "harvest", harvest.id):
        tally.update(worker.tally)
        done += sum(worker.tally.get(name, 0) for name in ("calls", "urls")) if worker.live else 0
    found = [store.first(QUEUES, "state", state, MOST_HOSTS) for state in ("leased", "ready")]
    hosts, calls = _rows([*found[0], *found[1]]), _rows(store.first(QUEUES, "state", "api", MOST_HOSTS))
    signs = {
        "closing": harvest.closer,
        "stopping": control.is_stop_wanted(collection),
        "paused": control.is_paused(collection),
    }
    state, left = next((name for name, holds in signs.items() if holds), "running"), None
    if state == "running" and done and not harvest.streaming:
        elapsed, pauses = _seconds_at_work(collection), Pauses(opened.plugins)
        slowest = (row.wait + (row.waiting - 1) * pauses.after(row.name, 0) for row in hosts[:_SHOWN])
        left = max(tally["queued"] * elapsed / done, 0, *slowest, *(row.wait for row in calls if not row.halted))
    budget = dollars(allowance(opened.plugins.settings.budget, harvest))
    has_more = MOST_HOSTS in map(len, found)
    return Live(
        harvest,
        state,
        tally,
        dollars(harvest.spent),
        budget,
        calls[:_SHOWN],
        hosts[:_SHOWN],
        len(hosts),
        has_more,
        left,
    )


def _seconds_at_work(collection: Collection) -> float:
    """Of the command that is running, and is not paused now."""
    began = (collection.state / "lock").stat().st_mtime
    seconds, paused_at = time.time() - began, None
    for event in (event for event in collection.events("pause", "resume") if event["at"] > began):
        if event["event"] == "pause":
            paused_at = paused_at or event["at"]
        elif paused_at:
            seconds, paused_at = seconds - (event["at"] - paused_at), None
    return seconds


def _rows(queues: list[Queue]) -> list[QueueRow]:
    now = time.time()
    rows = (
        QueueRow(each.name, sum(each.waiting), max(0, round(each.not_before - now)), each.halted) for each in queues
    )
    return sorted((row for row in rows if row.waiting), key=lambda row: (-row.waiting, row.name))


def live_lines(live: Live) -> Iterator[str]:
    if live.state != "running":
        yield f"It is {live.state}."
    if live.seconds_left is not None:
        yield f"What waits now takes about {times.rough(live.seconds_left)}. Lists and pages may lead to more."
    for heading, rows in (("Calls that wait:", live.calls), ("The longest queues by host:", live.hosts)):
        if rows:
            yield heading
        for row in rows:
            wait = f", next turn in {times.rough(row.wait)}" if row.wait > 1 else ""
            yield f"  {row.name}: {row.waiting:,}{f', {row.halted}' if row.halted else wait}"
