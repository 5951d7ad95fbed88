"""A target and what became of it. `gaps_of` is the one place where an outcome becomes a gap."""

from enum import StrEnum

from msgspec import Struct

from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.causes import CAUSES, NO_MEDIUM, PERMISSION
from socialcrawl.schema.marks import Marks
from socialcrawl.schema.rendering import NO_BROWSER, NOT_RENDERED, Way
from socialcrawl.schema.target import (
    WEB,
    ApiTarget,
    AuditTarget,
    CallTarget,
    PageTarget,
    RobotsTarget,
    Target,
    Trail,
    Window,
)
from socialcrawl.util import urls

ROBOTS_RULE = "robots"
_CHOSEN = ("timeline", "post")  # kinds of seed whose posts are by someone whom the curator chose
_BY_RIGHT = ("withdrawals", "consent")  # rules that a seed yields to without a gap


class Location(Struct, frozen=True, array_like=True, gc=False):
    file: str
    offset: int


class Gap(Struct, frozen=True, omit_defaults=True):
    """Something known to be missing. `start` and `end` bound it in time, where they are known."""

    cause: str
    detail: str
    start: float | None = None
    end: float | None = None
    line: int = 0  # of a file that is its subject
    size: int = 0  # posts, where that is known
    final: bool = False  # no later attempt can mend it, so it outlasts them
    on_request: bool = False  # only `patch` tries it again
    minor: bool = False  # whoever wanted it
    since: str = ""  # the harvest that found it; set once a final gap outlasts that

    @property
    def trouble(self) -> str:
        """What must stay the same for it to be the same gap in the next harvest."""
        if self.cause in ("unavailable", "moved"):  # suspended is not the same news as protected
            return f"{self.cause}: {self.detail}"
        if self.cause == "count":  # nor is twice as many missing
            return f"count: {self.size.bit_length()}"
        return self.cause


class Outcome(StrEnum):
    MISSING = "missing"
    CAPTURED = "captured"  # a list may have gaps all the same
    REFUSED = "refused"


class Entry(Struct, omit_defaults=True, gc=False):
    """It outlives the harvest, but counts as seen only while `harvest` is the current one."""

    target: Target
    harvest: str
    queue: str = ""  # set while it waits
    tier: int = 0
    rank: int = 0
    votes: int = 0  # times mentioned
    outcome: Outcome = Outcome.MISSING  # of the latest attempt
    status: int = 0
    note: str = ""
    leads_to: str = ""  # the key of the entry that a redirect or a lookup led to
    record: Location | None = None
    whole: Location | None = None  # the last good capture, if `record` is a later one that failed
    captured: str = ""  # the last harvest that captured it
    unfollowed: bool = False  # it has links that a better way here would follow
    verdict: Verdict | None = None
    gaps: list[Gap] = []
    known: dict[str, str] = {}  # for each trouble since it was last whole, the harvest that first met it
    claim: Trail | None = None  # of a seed or a post that wants it, where `target` came by a lesser way
    failures: int = 0  # harvests in a row
    marks: Marks | None = None
    asked: Window | None = None  # a seed's list: the harvest's window when it was queued
    cookies: int = 0  # a checksum of those that it was last asked for with
    revisits: int = 0  # times that new cookies had it fetched again in this harvest
    also_from: list[str] = []  # while it waits: other URLs that have redirected to it
    instead: str = ""  # what it gave, if that is no photo or video
    for_medium: bool = False  # one of several ways to it wants a photo or video
    shared: bool = False  # a call that more than one post led to
    replaces: list[str] = []  # a signed file's earlier URLs
    handed: bool = False  # to Heritrix
    way: Way | None = None  # that a page went, with the browser or without

    @property
    def order(self) -> int:
        return (self.tier << 50) + (self.rank << 16) - min(self.votes, 0xFFFF)

    @property
    def call(self) -> ApiTarget:
        """The target of an entry that is not for the web."""
        assert isinstance(self.target, ApiTarget)
        return self.target

    @property
    def refused(self) -> bool:
        return self.verdict is not None and not self.verdict.accepted

    @property
    def wanted_by(self) -> Trail:
        return self.claim or self.target.trail

    @property
    def no_medium(self) -> Gap:
        return Gap(NO_MEDIUM, f"the server sent {self.instead} in its place")

    @property
    def is_spare(self) -> bool:
        return isinstance(self.target, PageTarget) and self.target.spare and not self.claim

    @property
    def is_live(self) -> bool:
        """It stands for a stream, and is never queued."""
        return isinstance(self.target, ApiTarget) and self.target.ref.kind == "stream"


def gaps_of(entry: Entry) -> list[Gap]:
    """What is not captured or refused is missing, whether or not any code said why."""
    target, gaps = entry.target, entry.gaps
    if isinstance(target, RobotsTarget) or (isinstance(target, PageTarget) and target.guessed and not entry.claim):
        return []
    if isinstance(target, AuditTarget) and target.recheck:  # the post is held, and is asked for again next time
        return []
    if entry.queue:
        return [gap for gap in gaps if gap.final]
    if entry.outcome is Outcome.REFUSED:
        return [*gaps, *_of_refusal(entry)]
    if entry.outcome is Outcome.MISSING and all(gap.final for gap in gaps):
        return [*gaps, Gap("unexplained", entry.note or "it was found, but never fetched")]
    return gaps


def _of_refusal(entry: Entry) -> list[Gap]:
    """A refusal is the scope at work, unless it costs a seed, or robots.txt costs a post its media or its link."""
    target, verdict, trail = entry.target, entry.verdict, entry.wanted_by
    if verdict is None:
        return []
    if not isinstance(target, PageTarget):
        lost = isinstance(target, AuditTarget) or (target.is_seed and verdict.rule not in _BY_RIGHT)
        return [Gap("refused", str(verdict))] if lost else []
    if verdict.rule != ROBOTS_RULE:
        return [Gap("refused", str(verdict))] if trail.is_web_seed and verdict.rule not in _BY_RIGHT else []
    detail = f"{verdict}; politeness.ignore_robots_on={urls.host(target.url)} would fetch it"
    if trail.is_web_seed:
        return [Gap("refused", detail)]
    return [Gap("robots", detail)] if trail.part_of_post and not entry.is_spare else []


def is_minor(entry: Entry, gap: Gap) -> bool:
    """It is counted, but is no news: the web is full of dead links, and strangers close their accounts."""
    target, trail = entry.target, entry.wanted_by
    if gap.minor or CAUSES[gap.cause].ours:
        return gap.minor
    if isinstance(target, CallTarget) and target.is_linked_post and gap.cause == "unavailable":
        link = entry.claim or trail.before_call()
        return bool(link.depth) or link.part_of_post != "link" or link.seed.kind not in _CHOSEN
    if not isinstance(target, PageTarget):
        is_closed = gap.cause in ("unavailable", PERMISSION)
        return (is_closed and not target.is_seed) or (gap.cause == "count" and bool(trail.depth))
    if target.fallback:  # that has an outcome of its own
        return True
    if trail.post:
        strangers_dead_link = gap.cause == "gone" and trail.part_of_post == "link" and trail.seed.kind not in _CHOSEN
        return entry.is_spare or bool(trail.depth) or not trail.part_of_post or strangers_dead_link
    if trail.is_web_seed:
        return False
    elsewhere = trail.seed.platform != WEB or urls.site(target.url) != urls.site(trail.seed.value)
    return gap.cause in ("gone", "private", "shell", NO_BROWSER, NOT_RENDERED) or (
        elsewhere and 400 <= entry.status < 500
    )
