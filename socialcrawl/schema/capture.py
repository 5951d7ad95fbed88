"""A capture: an exchange, the job that it answers, and what the extractors found in it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from socialcrawl.plugin.model import Account, Link, Page, Post
from socialcrawl.plugin.platform import Failure
from socialcrawl.plugin.processor import Record
from socialcrawl.plugin.reply import http_date
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.entry import Location
from socialcrawl.schema.exchange import Exchange
from socialcrawl.schema.tables import Original
from socialcrawl.schema.target import Job


class Edits(Struct, omit_defaults=True):
    """What Scrapy components made of the items found in a reply. It is archived, so that a rebuild does the same."""

    posts: list[Post] = []  # these three were changed or added
    accounts: list[Account] = []
    links: list[Link] = []
    dropped_posts: dict[str, Verdict] = {}  # by id
    dropped_accounts: dict[str, Verdict] = {}  # by id
    dropped_links: dict[str, Verdict] = {}  # by URL


UNEDITED = Edits()
CUT_OFF = Verdict(False, "the run was stopped before your Scrapy components had seen it", "stop")


@dataclass(slots=True)
class Capture:
    job: Job
    exchange: Exchange
    failure: Failure | None = None
    links: list[Link] = field(default_factory=list)
    page: Page | None = None
    pages: list[Page] = field(default_factory=list)  # of a segment: one for each target
    fault: str = ""  # a plugin raised
    unread: str = ""  # why some of its links may be missing
    is_shell: bool = False  # a login page, or an empty frame for scripts
    cost: int = 0
    wait: float = 0  # seconds before its queue may be used again, as the server or a retry asks
    retry: bool = False
    outage: bool = False  # it failed while nothing else answered either, so that says nothing of the target
    # Set on the way through Scrapy:
    edits: Edits | None = None
    refusal: Verdict | None = None  # a component dropped the request or the capture
    others: list["Capture"] = field(default_factory=list)  # further exchanges that its job made
    # Set on the way to the commit:
    verdict: Verdict | None = None  # of the page rules
    added: list[Record] | None = None  # by the processors; None until they have run
    record: Location | None = None
    index_lines: str = ""
    original: Original | None = None  # if this is the first capture of its payload
    revisit: bool = False

    @property
    def server_time(self) -> float:
        return http_date(self.exchange.headers.get("date", "")) or self.exchange.started

    @property
    def all_pages(self) -> list[Page]:
        return [self.page] if self.page else self.pages

    @property
    def rejection(self) -> Verdict | None:
        return self.refusal or (self.verdict if self.verdict and not self.verdict.accepted else None)

    @property
    def storable(self) -> bool:
        return bool(self.exchange.head or self.job.is_resource) and not self.rejection

    def with_others(self) -> Iterator["Capture"]:
        """The others come first, so that a page is never committed without them."""
        yield from self.others
        yield self
