"""A target is one thing to fetch. It is plain data, and is written into the WARC with its capture."""

from enum import IntEnum
from typing import ClassVar, Literal, cast

from msgspec import Struct

from socialcrawl.plugin.call import Call
from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.platform import Query
from socialcrawl.schema.keys import PostKey, call_key, lookup_key

WEB = "web"
_TRUSTED = 1 << 30
Window = tuple[float, float]  # since and until
IMPORTED = "urn:import:"  # begins the URL of an imported segment
NO_TIME = (1.0, 1.0)  # resolves an account, and asks for no posts


class Tier(IntEnum):
    """The order of API calls when money or a limit is short."""

    UNSERVED = 0  # newest posts of a seed that has had none yet
    LOOKUP = 1
    NEWEST = 2
    BACKFILL = 3
    DISCOVERY = 4


class Paging(Struct, omit_defaults=True):
    """How far down its list a target has come."""

    after: int | None = None
    before: int | None = None
    cursor: str = ""
    floor: int | None = None  # all is in hand from here up to `before`
    blind: bool = False  # `after` is left out of the call
    page: int = 0
    taken: int = 0
    limit: int | None = None
    idle: int = 0  # pages in a row that gained no ground
    cursors: list[int] = []  # checksums of the latest cursors and pages, to notice a circle
    anchored: bool = False  # a post is known to lie just below `floor`
    had_room: bool = False  # the last page held posts, and fewer than it could
    at_end: bool = False  # and it showed the last post again
    listed_any: bool = False  # in this harvest, of a list without dates
    longest: int = 0  # of the pages that held more than one position
    widest: bool = False  # the largest page is needed to get past posts that share a position
    empties: int = 0  # times that this very call has come back empty
    skipped: int = 0  # empty pages that this call passes over
    rereads: bool = False  # it goes on below the mark
    deep: bool = False  # two days below


class Trail(Struct, frozen=True, array_like=True, gc=False):
    """The way from a seed to a target."""

    seed: Ref
    hops: str = ""  # Heritrix's hop path; I is a step through an API
    via: str = ""
    post: PostKey | None = None  # the post that led here
    depth: int = 0  # account hops from the seed

    def step(self, hop: str, via: str | None = None) -> "Trail":
        return Trail(self.seed, self.hops + hop, self.via if via is None else via, self.post, self.depth)

    def deeper(self) -> "Trail":
        return Trail(self.seed, self.hops, self.via, self.post, self.depth + 1)

    def before_call(self) -> "Trail":
        """The way to the link that an API call stands in for."""
        return Trail(self.seed, self.hops[:-1], self.via, self.post, max(0, self.depth - 1))

    @property
    def redirects(self) -> int:
        """How many came last, in a row."""
        return len(self.hops) - len(self.hops.rstrip("R"))

    @property
    def is_web_seed(self) -> bool:
        """It leads to a web seed itself, or to where that redirects."""
        return not self.post and not self.hops.strip("R")

    @property
    def is_posts_file(self) -> bool:
        """It leads to a post's photo or video itself, or to where that redirects."""
        return bool(self.post) and self.hops.rstrip("R").endswith("IE")

    @property
    def part_of_post(self) -> str:
        """`medium` or `link`, if it leads to a post's own. A playlist's segments belong to the medium."""
        hops = self.hops.rpartition("I")[2].replace("R", "") if self.post else ""
        return "link" if hops == "L" else "medium" if hops and not hops.strip("E") else ""


class _WebTarget(Struct, omit_defaults=True, gc=False):
    platform: ClassVar[str] = WEB

    url: str
    trail: Trail
    tries: int = 0

    @property
    def is_seed(self) -> bool:
        return self.trail.is_web_seed


class PageTarget(_WebTarget, tag="page"):
    """A web page, or something that one embeds."""

    left: int = 0  # link hops that may still be followed
    judged: bool = False  # the page rules decide whether it is stored
    once: bool = False  # skipped if an earlier harvest captured it
    spare: bool = False  # little is lost with it: a short link whose page is known, or a stranger's avatar
    guessed: bool = False  # it may never have been a URL
    fallback: str = ""  # a lesser copy of a medium, fetched if this one cannot be had
    copy_of: str = ""  # the medium whose fallback it is
    redirected: bool = False  # it is wanted only because `trail.via` redirects to it
    unsigned: str = ""  # set if the URL is signed and expires: the part that stays the same

    @property
    def is_named(self) -> bool:
        """The curator will ask for it: a seed, or the medium or link of a post that a seed gave."""
        return not self.spare and (self.is_seed or (not self.trail.depth and bool(self.trail.part_of_post)))

    @property
    def key(self) -> str:
        return self.url

    @property
    def ref(self) -> Ref:
        return Ref(WEB, "page", self.url)

    @property
    def reach(self) -> int:
        """Higher for a way to the same page from which more is followed."""
        return self.left if self.judged else self.left + _TRUSTED


def robots_key(origin: str) -> str:
    return f"robots {origin}"


class RobotsTarget(_WebTarget, tag="robots"):
    origin: str = ""  # whose robots.txt it is; a redirect may have taken `url` elsewhere
    probe: bool = False  # it is asked for only to see whether anything answers

    @property
    def key(self) -> str:
        return f"probe {self.origin}" if self.probe else robots_key(self.origin)

    @property
    def ref(self) -> Ref:
        return Ref(WEB, "robots", self.url)


class _ApiTarget(Struct, omit_defaults=True, gc=False):
    ref: Ref
    trail: Trail
    tries: int = 0
    waits: int = 0  # rate limits met in a row
    window: Window | None = None  # in place of the harvest's --since and --until
    paging: Paging | None = None

    @property
    def platform(self) -> str:
        return self.ref.platform

    @property
    def is_seed(self) -> bool:
        return self.trail.hops == "I"

    @property
    def value(self) -> str:
        """What the platform is asked for."""
        return self.ref.value


class StandIn(Struct, frozen=True, array_like=True, gc=False):
    """The web page that an API call is made in place of. It is crawled if the platform disowns it."""

    url: str
    judged: bool = False


class CallTarget(_ApiTarget, tag="call"):
    """A list or a post, asked of a platform's API."""

    account: str = ""  # the id of the account whose list it is
    languages: tuple[str, ...] = ()  # that the platform is asked to keep to
    stands_for: StandIn | None = None

    @property
    def is_linked_post(self) -> bool:
        return self.ref.kind == "post" and self.stands_for is not None and not self.is_seed

    @property
    def key(self) -> str:
        return call_key(self.ref)


class LookupTarget(_ApiTarget, tag="lookup"):
    """An account that must be found before its list can be asked for. `ref.kind` is `account`."""

    then: str = ""  # the kind of that list; empty if the lookup only tests whether a link is the platform's
    listed: bool = False  # a seed by way of a list, so its opt-out still counts
    by: str = ""  # asks for the account that the seed is already bound to, whatever it is called now
    stands_for: StandIn | None = None

    @classmethod
    def before(cls, wanted: Ref, trail: Trail) -> "LookupTarget":
        return cls(Ref(wanted.platform, "account", wanted.value), trail, then=wanted.kind)

    @property
    def value(self) -> str:
        return self.by or self.ref.value

    @property
    def wanted(self) -> Ref:
        return Ref(self.platform, self.then or self.ref.kind, self.ref.value)

    @property
    def key(self) -> str:
        return lookup_key(self.wanted) if self.then else call_key(self.ref)


class AuditTarget(_ApiTarget, tag="audit"):
    """A call that only checks what is held. It adds no posts."""

    recheck: bool = False  # a harvest's second look at a recent post, for its history

    @property
    def key(self) -> str:
        return f"audit {self.ref}"


WebTarget = PageTarget | RobotsTarget
ApiTarget = CallTarget | LookupTarget | AuditTarget
Target = WebTarget | ApiTarget


# own: the job that was leased. companion: another page that came with it. aside: only archived and logged.
Role = Literal["own", "companion", "aside"]


class Job(Struct, omit_defaults=True):
    """One request, for one target or a batch of lookups."""

    targets: list[Target]
    url: str
    size: int = 1
    reserved: int = 0  # millionths of a dollar
    ticket: str = ""  # names the reservation
    crawl_delay: float = 0
    cookies: int = 0  # a checksum of those that `call` sends
    call: Call | None = None  # if more than a GET of `url`; left out of the provenance, since the request record has it
    role: Role = "own"
    importer: str = ""  # of a segment, or of a medium that came as a file
    # For a segment, which holds a message a line:
    stream: str = ""
    connection: str = ""
    surplus: int = 0  # the price of paid messages that were not kept
    senders: list[int] = []  # for each message, the target that it was kept for

    @property
    def target(self) -> Target:
        return self.targets[0]

    @property
    def is_web(self) -> bool:
        return self.targets[0].platform == WEB

    @property
    def is_segment(self) -> bool:
        return self.is_resource and not self.is_web

    @property
    def is_resource(self) -> bool:
        """It is no HTTP response, and is not archived as one."""
        return bool(self.stream or self.importer)

    @property
    def calls(self) -> list[ApiTarget]:
        """The targets of a job that is not for the web."""
        return cast(list[ApiTarget], self.targets)

    @property
    def query(self) -> Query:
        first = self.calls[0]
        paging = first.paging or Paging()
        return Query(
            first.ref.kind,
            tuple(target.value for target in self.calls),
            self.size,
            None if paging.blind else paging.after,
            paging.before,
            paging.cursor,
            first.languages if isinstance(first, CallTarget) else (),
            isinstance(first, AuditTarget) and not first.recheck,
            paging.skipped * self.size,
        )


class Lease(Struct):
    """A queue and its next jobs. Commits check the epoch, so a worker that lost the lease changes nothing."""

    queue: str
    epoch: int
    jobs: list[Job]
