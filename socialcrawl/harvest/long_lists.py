"""Queues the links of a large feed or sitemap in several commits. MongoDB gives up on one that takes a minute."""

from collections.abc import Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from socialcrawl.catalog.intake import Intake
from socialcrawl.catalog.web import follow_links
from socialcrawl.harvest.session import Session
from socialcrawl.plugin.model import Link
from socialcrawl.schema.capture import UNEDITED, Capture
from socialcrawl.store.base import by_size

_BATCH = 4000


def follow_ahead(session: Session, captures: Iterable[Capture]) -> None:
    """For captures that are on disk. Each keeps its last batch, for the commit that gives it its outcome."""
    for capture in (capture for capture in captures if len(capture.links) > _BATCH):
        if capture.refusal or capture.retry or (capture.verdict and not capture.verdict.accepted):
            continue
        listed = {link.url: link for link in capture.links if link.hop == "M"}
        batches = [[listed[url] for url in urls] for urls in by_size(listed, _BATCH)]
        if len(batches) > 1:
            for batch in batches[:-1]:
                session.commit(partial(_follow, capture, batch))
            capture.links = [*(link for link in capture.links if link.hop != "M"), *batches[-1]]


def _follow(capture: Capture, links: Sequence[Link], intake: Intake) -> None:
    intake.discovery.dropped = (capture.edits or UNEDITED).dropped_links
    follow_links(intake.frontier, intake.discovery, replace(intake.frontier.entry(capture.job.target)), list(links))
