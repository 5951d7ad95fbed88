"""Leases hosts' queues, and settles robots.txt and quotas before a URL is handed out."""

import time
from functools import partial

from socialcrawl.frontier import robots
from socialcrawl.frontier.cookies import CookieJar, checksum, domains_of
from socialcrawl.frontier.frontier import Frontier, url_verdict
from socialcrawl.plugin.call import Call
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.entry import ROBOTS_RULE, Entry, Gap
from socialcrawl.schema.exchange import Status
from socialcrawl.schema.tables import COOKIES, ENTRIES, QUEUES, ROBOTS, Queue, Robots
from socialcrawl.schema.target import Job, Lease, PageTarget, RobotsTarget, Trail, WebTarget, robots_key
from socialcrawl.store import Store
from socialcrawl.util import urls

_LOOK_AGAIN = 0.2  # seconds, while robots.txt is being fetched through another host


def lease_hosts(frontier: Frontier, worker: str, count: int) -> list[Lease]:
    changes = frontier.changes
    # With a pause between fetches, many hosts are held at once and a few URLs of each last long enough.
    depth = 8 if frontier.plugins.settings.politeness.max_delay else 48
    leases = []
    due = changes.current(QUEUES, changes.store.first(QUEUES, "state", "ready", count, time.time()))
    _expect(changes.store, [queue.name for queue in due], depth)
    for ready in due:
        queue = frontier.queue(ready.name)
        waiting = changes.current(ENTRIES, changes.store.first(ENTRIES, "queue", queue.name, depth))
        if jobs := _jobs(frontier, queue, waiting):
            queue.owner, queue.epoch = worker, queue.epoch + 1
            leases.append(Lease(queue.name, queue.epoch, jobs))
    return leases


def _expect(store: Store, hosts: list[str], depth: int) -> None:
    """All that leasing them usually reads."""
    if store.shared:
        origins = [f"{scheme}://{host}" for host in hosts for scheme in ("http", "https")]
        store.expect_first(ENTRIES, "queue", hosts, depth)
        store.expect(ROBOTS, origins)
        store.expect(ENTRIES, map(robots_key, origins))
        store.expect(COOKIES, (domain for host in hosts for domain in domains_of(host)))


def _jobs(frontier: Frontier, queue: Queue, waiting: list[Entry]) -> list[Job]:
    first = waiting[0].target
    if isinstance(first, RobotsTarget) and not queue.halted:
        return [Job([first], first.url)]
    settings = frontier.plugins.settings
    quota = settings.limits.urls_per_host
    obeyed = robots.obeys(settings.politeness, queue.name)
    rules_on, jar = partial(url_verdict, frontier.plugins, frontier.withdrawals), CookieJar(frontier.changes)
    jobs: list[Job] = []
    for entry in waiting:
        target = entry.target
        assert isinstance(target, WebTarget)
        if isinstance(target, PageTarget) and not (verdict := rules_on(target.url, target.trail.hops)).accepted:
            frontier.reject(entry, verdict)  # the scope has changed, or an order has come, while it waited
            frontier.log_unfetched(entry, f"rule:{verdict.rule}")
        elif queue.halted:
            _postpone(frontier, entry, Gap("host", queue.halted), Status.QUOTA)
        elif quota and queue.fetched + len(jobs) >= quota:
            if not jobs:
                _postpone(frontier, entry, Gap("limit", f"limits.urls_per_host = {quota} was reached"), Status.QUOTA)
        elif not obeyed:
            jobs.append(_job(jar, target, 0))
        elif rules := _robots(frontier, target):
            if _passes(frontier, entry, rules):
                jobs.append(_job(jar, target, robots.crawl_delay(rules.text, settings)))
        else:
            return jobs or _ask_for_robots(frontier, queue, target)
    return jobs


def _job(jar: CookieJar, target: WebTarget, crawl_delay: float) -> Job:
    job = Job([target], target.url, crawl_delay=crawl_delay)
    if header := jar.header(target.url):
        job.call, job.cookies = Call(target.url, headers={"Cookie": header}), checksum(header)
    return job


def _postpone(frontier: Frontier, entry: Entry, gap: Gap, status: Status) -> None:
    if isinstance(entry.target, RobotsTarget) and entry.target.probe:
        frontier.finish(entry, status)
    elif isinstance(entry.target, RobotsTarget):  # a robots.txt that redirected to a host that is now off limits
        rules = robots.unobtainable(entry.target.origin, frontier.changes.harvest_id, Status.NO_ROBOTS, gap.detail)
        frontier.changes.put(ROBOTS, rules)
        frontier.finish(entry, rules.status, rules.cause)
    else:
        frontier.leave(entry, gap, status)
        frontier.log_unfetched(entry, gap.cause)


def _robots(frontier: Frontier, target: WebTarget) -> Robots | None:
    rules = frontier.changes.get(ROBOTS, urls.origin(target.url))
    return rules if robots.is_fresh(rules, frontier.changes.harvest_id) else None


def _ask_for_robots(frontier: Frontier, queue: Queue, wanting: WebTarget) -> list[Job]:
    origin = urls.origin(wanting.url)
    target = RobotsTarget(
        f"{origin}/robots.txt", Trail(wanting.trail.seed, wanting.trail.hops + "P", wanting.url), origin=origin
    )
    entry = frontier.entry(target)
    if entry.queue:
        queue.not_before = time.time() + _LOOK_AGAIN
        return []
    frontier.enqueue(entry, target)
    return [Job([target], target.url)]


def gap_for(status: int, detail: str) -> Gap:
    causes: dict[int, str] = {Status.BLOCKED: "private", Status.FAULT: "plugin"}
    causes |= dict.fromkeys((404, 410, Status.DNS, Status.NO_DOMAIN), "gone")
    return Gap(causes.get(status, "failed"), detail)


def _passes(frontier: Frontier, entry: Entry, rules: Robots) -> bool:
    if rules.refusal:
        frontier.reject(entry, rules.refusal)
        frontier.log_unfetched(entry, f"rule:{rules.refusal.rule}")
    elif rules.outage:
        frontier.leave(entry, Gap("network", rules.cause), rules.status)
        frontier.log_unfetched(entry, rules.cause)
    elif rules.status:
        frontier.fail(entry, gap_for(rules.status, rules.cause), rules.status)
        frontier.log_unfetched(entry, rules.cause)
    elif not robots.allows(rules.text, entry.target.ref.value, frontier.plugins.settings):
        frontier.changes.tally["robots"] += 1
        frontier.refuse(entry, Verdict(False, "robots.txt forbids it", ROBOTS_RULE), Status.ROBOTS)
        frontier.log_unfetched(entry, "")
    return bool(entry.queue)
