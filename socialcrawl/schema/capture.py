"""A capture: an exchange, the job that it answers, and what the extractors found in it."""

from dataclasses import dataclass, field

from socialcrawl.plugin.model import Link, Page
from socialcrawl.plugin.platform import Failure
from socialcrawl.plugin.reply import Reply
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.exchange import Exchange
from socialcrawl.schema.tables import Location, Original
from socialcrawl.schema.target import Job


@dataclass(slots=True)
class Capture:
    job: Job
    exchange: Exchange
    failure: Failure | None = None
    links: list[Link] = field(default_factory=list)
    page: Page | None = None
    pages: list[Page] = field(default_factory=list)  # of a stream's segment: one for each target
    reply: Reply | None = None  # kept only for what has yet to read it
    fault: str = ""  # a plugin raised
    cost: int = 0
    wait: float = 0  # seconds before its queue may be used again, as the server or a retry asks
    retry: bool = False
    # Set on the way to the commit:
    verdict: Verdict | None = None
    record: Location | None = None
    index_line: str = ""
    original: Original | None = None  # if this is the first capture of its payload
    revisit: bool = False

    @property
    def storable(self) -> bool:
        return bool(self.exchange.head or self.job.stream) and (self.verdict is None or self.verdict.accepted)
