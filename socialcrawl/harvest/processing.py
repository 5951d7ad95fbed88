"""Runs the chain of processors on a capture that is about to be written."""

import re
from functools import partial

from socialcrawl.config.guard import checked, copied
from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin.processor import Fetched, Processor, Record
from socialcrawl.schema.capture import Capture

_RECORD_NAME = re.compile(r"[A-Za-z][A-Za-z0-9-]{0,31}")


def run_processors(plugins: Plugins, capture: Capture) -> None:
    """One that fails adds nothing, and the capture is written all the same."""
    exchange, trail = capture.exchange, capture.job.target.trail
    posts = [post for page in capture.all_pages for post in page.posts]
    fetched = Fetched(
        exchange.reply(),
        exchange.body.chunks,
        exchange.request,
        str(trail.seed),
        trail.hops,
        tuple(capture.links),
        (),
        exchange.bad_certificate,
    )
    annotations: list[str] = []
    records: list[Record] = []
    for processor in plugins.processors:
        fetched.posts, fetched.annotations, fetched.records = [*map(copied, posts)], list(annotations), list(records)
        failed = [*annotations, f"err=processor:{processor.name}"], records
        annotations, records = processor.call_or(failed, "process", partial(_process, fetched), subject=exchange.url)
    exchange.notes += annotations
    capture.added = records


def _process(fetched: Fetched, processor: Processor) -> tuple[list[str], list[Record]]:
    processor.process(fetched)
    if fetched.annotations == [] and fetched.records == []:
        return [], []
    for record in fetched.records:
        if not _RECORD_NAME.fullmatch(record.name) or not isinstance(record.body, bytes):
            raise ValueError("a record needs a name of letters, digits and hyphens, and a body of bytes")
        if not (record.content_type.isascii() and record.content_type.isprintable() and "/" in record.content_type):
            raise ValueError(f"{record.content_type!r} is not a content type")
    return checked(fetched.annotations, list[str]), list(fetched.records)
