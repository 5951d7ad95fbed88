"""What a harvest would start with and could cost. It writes nothing and calls no one."""

import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from socialcrawl.catalog.discovery import Discovery
from socialcrawl.catalog.rechecks import price_lines
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier import money
from socialcrawl.frontier.api_scheduler import pager, post_limit
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.frontier.quotas import balance, budgets
from socialcrawl.harvest.inputs import RunOptions, prepared
from socialcrawl.schema.tables import HARVESTS, Harvest
from socialcrawl.schema.target import Job, Target, WebTarget
from socialcrawl.store import SQLITE, open_store
from socialcrawl.store.changes import Changes
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util.batches import batched


def dry_run(options: RunOptions) -> Iterator[str]:
    with prepared(options) as (collection, plugins, seeds), ExitStack() as stack:
        exists = options.store or (collection.state / SQLITE).exists()
        state = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = stack.enter_context(collection.store(options.store) if exists else open_store(state))
        harvest = latest_harvest(store) or Harvest("", 0, finished=1)
        if harvest.finished:
            harvest = Harvest("next", time.time(), spent_before=harvest.spent_before + harvest.spent)
        harvest.since, harvest.until = options.since, options.until or harvest.until
        missing: Counter[str] = Counter()
        opening = 0
        units: Counter[tuple[str, str]] = Counter()  # by platform and kind
        for batch in batched(seeds, 2000):
            frontier = Frontier(Changes(store, harvest.id), plugins, Withdrawals(collection))
            frontier.changes.put(HARVESTS, harvest)
            discovery = Discovery(frontier, {})
            for seed in batch:
                discovery.seed(seed)
            for job in _first_calls(frontier, missing):
                price = 0 if job.is_web else plugins.endpoint(job.target.ref).price
                if not job.is_web:
                    units[job.target.platform, job.target.ref.kind] += plugins.endpoint(job.target.ref).units
                opening += (cost := job.size * money.micro(price))
                yield f"{job.call.verb if job.call else 'GET'} {job.url}" + (
                    f" (at most {money.dollars(cost)})" if cost else ""
                )
        yield seeds.account()
        for variables, count in missing.items():
            yield f"Missing credentials for {count:,} seeds: set {variables}"
        yield from _quota_lines(Changes(store, harvest.id), plugins, units)
        yield from price_lines(plugins)
        yield _ceiling(plugins, harvest, opening)


def _first_calls(frontier: Frontier, missing: Counter[str]) -> Iterator[Job]:
    plugins = frontier.plugins
    batches: dict[str, list[Target]] = defaultdict(list)
    jobs = []
    for target, _ in frontier.offers:
        if isinstance(target, WebTarget):
            yield Job([target], target.url)
            continue
        if variables := plugins.platforms[target.platform].missing_credentials(target.ref.kind, target.ref.value):
            missing[variables] += 1
        endpoint, limit = plugins.endpoint(target.ref), post_limit(plugins, target)
        if endpoint.batch > 1:
            batches[frontier.queue_name(target)].append(target)
        elif paging := pager(frontier, frontier.entry(target)).first(None):
            least, most = endpoint.sizes
            jobs.append(Job([replace(target, paging=paging)], "", max(least, min(most, limit[0] if limit else most))))
    for targets in batches.values():
        size = plugins.endpoint(targets[0].ref).batch
        jobs += [Job(batch, "", len(batch)) for batch in batched(targets, size)]
    for job in jobs:
        job.call = plugins.platforms[job.target.platform].request(job.query)
        job.url = job.call.url
        yield job


def _quota_lines(changes: Changes, plugins: Plugins, units: Counter[tuple[str, str]]) -> Iterator[str]:
    for name in dict.fromkeys(name for name, _ in units):
        platform = plugins.platforms[name]
        for quota, used in budgets(changes, platform):
            first = sum(units[name, kind] for kind in quota.kinds or platform.endpoints)
            yield f"{balance(platform, quota, used)}. The first calls take {first:,}, and the harvest at most what is left."


def _ceiling(plugins: Plugins, harvest: Harvest, opening: int) -> str:
    paid = [
        platform.name
        for platform in plugins.platforms.values()
        if any(
            endpoint.price and not platform.missing_credentials(kind, "")
            for kind, endpoint in platform.endpoints.items()
        )
    ]
    if not paid:
        return "The harvest can cost at most $0.00: no platform that charges has credentials."
    left, setting = money.remaining(plugins.settings.budget, harvest)
    why = (
        f"The first calls come to at most {money.dollars(opening)} at full size" if opening else "Only links would cost"
    )
    return f"The harvest can cost at most {money.dollars(max(left, 0))} on {', '.join(paid)} ({setting}). {why}."
