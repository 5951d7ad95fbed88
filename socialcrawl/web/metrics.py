"""Prometheus metrics. They hold no name but a collection's."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from socialcrawl.collection import control
from socialcrawl.reports.live import live_state
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.web.access import user_of
from socialcrawl.web.attention import alerts_of
from socialcrawl.web.served import ServedCollection, served_set

TOKEN = "SOCIALCRAWL_METRICS_TOKEN"
# Each with its label beside `collection`, and what it is.
GAUGES = {
    "readable": ("", "1 if the collection can be read"),
    "alerts": ("", "Things that need attention"),
    "posts": ("", "Posts that search finds"),
    "seeds": ("state", "Seeds, by what became of them"),
    "open_gaps": ("cause", "Gaps that are neither minor nor acknowledged"),
    "spent_dollars": ("", "Spent in all harvests"),
    "covered_until_timestamp_seconds": ("", "Nothing later has been harvested"),
    "digest_timestamp_seconds": ("", "When posts, seeds, gaps and spend were last worked out"),
    "harvest_running": ("", "1 while a crawl, stream or patch runs"),
    "harvest_paused": ("", "1 while that is paused"),
    "queued": ("", "Targets that wait in the running harvest"),
    "disk_free_bytes": ("", "On the disk of its WARCs"),
}


def _samples(served: ServedCollection) -> Iterator[tuple[str, str, float]]:
    is_running = served.running in control.FETCHING
    yield "alerts", "", len(alerts := alerts_of(served))
    yield "readable", "", all(alert.key != "unreadable" for alert in alerts)
    yield "harvest_running", "", is_running
    yield "harvest_paused", "", is_running and control.is_paused(served.collection)
    yield "disk_free_bytes", "", shutil.disk_usage(served.collection.archive).free
    if (digest := served.digest) and not digest.error:
        yield "digest_timestamp_seconds", "", digest.time
        yield "posts", "", digest.posts
        yield "spent_dollars", "", digest.spent / 1e6
        yield from (("seeds", state, count) for state, count in digest.seed_states.items())
        yield from (("open_gaps", cause, count) for cause, count in digest.open_gaps.items())
        if digest.covered_until:
            yield "covered_until_timestamp_seconds", "", digest.covered_until
    if is_running:
        with served.opened() as opened:
            yield "queued", "", live.tally["queued"] if (live := live_state(opened)) else 0


@login_not_required
def endpoint(request: HttpRequest) -> HttpResponse:
    token = os.environ.get(TOKEN, "")
    has_token = token and constant_time_compare(request.headers.get("Authorization", ""), f"Bearer {token}")
    if not (has_token or user_of(request).is_superuser):
        return HttpResponse(
            f"Send {TOKEN} as a bearer token.\n", "text/plain", 401, headers={"WWW-Authenticate": "Bearer"}
        )
    registry = CollectorRegistry()
    gauges = {
        name: Gauge(name, text, ["collection", *filter(None, [label])], "socialcrawl", registry=registry)
        for name, (label, text) in GAUGES.items()
    }
    for name, served in served_set().collections.items():
        with suppress(SocialcrawlError, OSError):
            for gauge, label, value in _samples(served):
                gauges[gauge].labels(name, *filter(None, [label])).set(value)
    for name in served_set().unreadable:
        gauges["readable"].labels(name).set(0)
    return HttpResponse(generate_latest(registry), "text/plain; version=0.0.4; charset=utf-8")
