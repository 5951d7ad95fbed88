"""A target is one thing to fetch. It is plain data, and is written into the WARC with its capture."""

from enum import IntEnum

from msgspec import Struct

from socialcrawl.plugin.model import Ref
from socialcrawl.plugin.platform import Query

WEB = "web"
_TRUSTED = 1 << 30


class Tier(IntEnum):
    """The turns that API calls take when money or a limit is short."""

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
    blind: bool = False  # the API refused `after`, so it is left out of the call
    page: int = 0
    taken: int = 0
    limit: int | None = None
    idle: int = 0  # pages in a row that gained no ground
    cursors: list[int] = []  # checksums of the latest, to notice a circle


class Target(Struct, omit_defaults=True, gc=False):
    platform: str
    kind: str
    value: str
    seed: str
    hops: str = ""
    via: str = ""
    post: str = ""  # the key of the post that led here
    depth: int = 0  # account hops from the seed
    tries: int = 0
    waits: int = 0  # rate limits met in a row
    # For the web:
    left: int = 0  # link hops that may still be followed
    judged: bool = False  # the page rules decide whether it is stored
    once: bool = False  # skipped if an earlier harvest captured it
    origin: str = ""  # whose robots.txt this is
    # For APIs:
    account: str = ""  # whose list this is
    then: str = ""  # the kind to queue once this lookup has found the account
    link: str = ""  # the URL that it stands in for
    window: tuple[float, float] | None = None  # in place of the harvest's --since and --until
    audit: bool = False
    listed: bool = False  # a seed by way of a list, so its opt-out still counts
    languages: tuple[str, ...] = ()  # that the platform is asked to keep to
    paging: Paging | None = None

    @property
    def key(self) -> str:
        if self.platform == WEB:
            return f"robots {self.origin}" if self.origin else self.value
        return f"{'audit ' * self.audit}{self.platform} {self.kind} {self.value}{self.then and ' ' + self.then}"

    @property
    def ref(self) -> Ref:
        return Ref(self.platform, self.kind, self.value)

    @property
    def reach(self) -> int:
        """Higher for a way to the same thing from which more is followed."""
        if self.platform == WEB:
            return self.left if self.judged else self.left + _TRUSTED
        return -self.depth

    @property
    def is_seed(self) -> bool:
        """A seed itself, or where a seed redirects."""
        if self.platform == WEB:
            return not self.post and not self.hops.strip("R")
        return self.hops == "I"


class Job(Struct, omit_defaults=True):
    """One request, for one target or a batch of lookups."""

    targets: list[Target]
    url: str
    size: int = 1
    reserved: int = 0  # millionths of a dollar
    ticket: str = ""  # names the reservation
    crawl_delay: float = 0
    # For a stream's segment:
    stream: str = ""
    connection: str = ""
    surplus: int = 0  # the price of paid messages that were not kept
    senders: list[int] = []  # for each message, the target that it was kept for

    @property
    def target(self) -> Target:
        return self.targets[0]

    @property
    def query(self) -> Query:
        paging = self.target.paging or Paging()
        values = tuple(target.value for target in self.targets)
        after = None if paging.blind else paging.after
        return Query(
            self.target.kind,
            values,
            self.size,
            after,
            paging.before,
            paging.cursor,
            self.target.languages,
            self.target.audit,
        )


class Lease(Struct):
    """A queue and its next jobs. Commits check the epoch, so a worker that lost the lease changes nothing."""

    queue: str
    epoch: int
    jobs: list[Job]
