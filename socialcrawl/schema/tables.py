"""The documents in the store. docs/formats.md describes them."""

import hashlib
from operator import attrgetter
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from socialcrawl.config.registry import PluginInfo
from socialcrawl.plugin.model import Account, Media, Post, Ref
from socialcrawl.plugin.rule import Verdict
from socialcrawl.schema.entry import Entry, Gap, Location, gaps_of
from socialcrawl.schema.history import EARLIER_PROFILES, OUTBOX, POST_VERSIONS, PROFILES, SENDERS, Counts
from socialcrawl.schema.keys import AccountKey, AuditKey, PostKey
from socialcrawl.schema.table import Table
from socialcrawl.schema.target import IMPORTED, WEB, AuditTarget, Tier, Trail


class Queue(Struct, omit_defaults=True):
    """A host, or a platform's rate-limit bucket."""

    name: str
    platform: str
    waiting: list[int] = field(default_factory=lambda: [0] * len(Tier))
    not_before: float = 0
    touched: float = 0  # when it was last changed
    owner: str = ""
    epoch: int = 0
    harvest: str = ""  # of the four below
    fetched: int = 0
    halted: str = ""
    is_spent: bool = False  # it was halted for a quota
    page_size: int = 0  # the most that is asked for, since a larger page failed

    @property
    def state(self) -> str | None:
        if self.platform != WEB:
            return "api" if self.owner or any(self.waiting) else None
        return "leased" if self.owner else "ready" if any(self.waiting) else None


class Robots(Struct, omit_defaults=True):
    origin: str
    harvest: str
    expires: float
    text: str = ""
    status: int = 0  # for the origin's URLs, if robots.txt could not be had
    cause: str = ""
    refusal: Verdict | None = None  # of the request for it, by a Scrapy component
    outage: bool = False  # nothing else answered either


class Cookie(Struct, array_like=True, frozen=True):
    name: str
    value: str
    path: str
    host_only: bool
    secure: bool
    expires: float | None


class Original(Struct, array_like=True, gc=False):
    """The first capture of a payload, which revisit records name."""

    key: str  # see payload_key
    url: str
    date: str
    record_id: str
    record: Location | None


class HeldPost(Struct, omit_defaults=True):
    platform: str
    post: Post
    record: Location
    harvest: str  # that first captured it
    changed: str  # the harvest that last changed it
    seed: Ref
    hops: str
    via: str  # the API page
    source: Ref  # what that page was asked for
    depth: int = 0
    context: bool = False  # only ever came along with another post
    verdict: Verdict | None = None
    lists: list[Ref] = []  # the searches and other lists that held it
    deleted: str = ""  # when it was found to be
    dropped: Verdict | None = None  # by a Scrapy component; no rule overturns that
    imported: bool = False  # only a file has listed it, so it leads to no calls
    version: int = 0  # the number of `post` among its versions
    earlier: int = 0  # how many others there are
    numbered: int = 0  # the highest number that a version has had
    seen: float = 0  # when this version first was
    last_seen: float = 0  # or found gone
    counts: Counts = ()  # the latest, if they are not those in `post`
    collected: str = ""  # when the latest imported copy was, if that is not the one in `post`
    files: list[Media] = []  # media that a call of its own has named

    @property
    def key(self) -> PostKey:
        return PostKey(self.platform, self.post.id)

    @property
    def author_key(self) -> AccountKey:
        return AccountKey(self.platform, self.post.author_id)

    @property
    def trail(self) -> Trail:
        """The way to what the post leads to, before the last hop."""
        return Trail(self.seed, self.hops, self.via, self.key, self.depth)

    @property
    def accepted(self) -> bool:
        return self.verdict is None or self.verdict.accepted

    @property
    def names(self) -> list[PostKey]:
        """All that other posts and links may call it."""
        post = self.post
        return [PostKey(self.platform, name) for name in dict.fromkeys((post.id, post.locator, *post.aliases)) if name]

    @property
    def media(self) -> list[Media]:
        return self.post.media + self.files

    @property
    def is_from_file(self) -> bool:
        """Its words are a file's, and not the platform's."""
        return self.via.startswith(IMPORTED)

    @property
    def last_collected(self) -> str:
        return max(self.collected, self.post.collected_at)

    @property
    def may_have_been_shown(self) -> bool:
        """Not so if it was rejected when it was captured, and has been ever since."""
        return self.accepted or self.changed != self.harvest

    @property
    def is_edited(self) -> bool:
        return bool(self.earlier or self.post.edited_at)


def _shown_inside(held: HeldPost) -> PostKey | None:
    id = held.post.repost_of or held.post.quote_of
    return PostKey(held.platform, id) if id else None


class HeldAccount(Struct, omit_defaults=True):
    platform: str
    account: Account
    seed: Ref | None = None  # set if it is an account seed
    earlier_seeds: list[tuple[str, Ref]] = []  # each with the harvest in which another took its place
    former: list[str] = []  # handles
    texts: list[str] = []  # a sample, for the rules
    labels: dict[str, int] = {}
    reposts: int = 0  # among its posts that are held
    erased: list[int] = []  # the positions of those that its timeline had and its count takes in, but that are erased
    verdict: Verdict | None = None

    @property
    def key(self) -> AccountKey:
        return AccountKey(self.platform, self.account.id)


class PostAlias(Struct, array_like=True, gc=False):
    """Another name for a post."""

    name: PostKey
    key: PostKey


class Seed(Struct, omit_defaults=True):
    ref: Ref
    file: str = ""
    line: int = 0
    link: str = ""  # the URL as it was written
    metadata: dict[str, str] = {}
    active: bool = True
    dropped: str = ""  # the harvest that lost it together with most others, unasked
    patched: bool = False  # it is inactive, but `patch` has asked for it since
    earlier: list[tuple[str, dict[str, str]]] = []  # each with the harvest that changed it
    other_links: list[str] = []  # by which later lines name it

    def metadata_in(self, harvest: str) -> dict[str, str]:
        """As it was then. A column that was empty or not kept then has the first value that it got."""
        found = dict(self.metadata)
        for until, metadata in reversed(self.earlier):
            if harvest < until:
                found |= {name: value for name, value in metadata.items() if value}
        return found

    def after(self, old: "Seed | None", harvest: str) -> "Seed":
        """With the metadata that it had before this harvest."""
        earlier = old.earlier if old else []
        if old and old.metadata and old.metadata != self.metadata:
            earlier = [*earlier, (harvest, old.metadata)]
        return replace(self, earlier=earlier) if earlier else self

    @property
    def links(self) -> list[str]:
        return [link for link in (self.link, *self.other_links) if link]

    @property
    def is_wanted(self) -> bool:
        return self.active or self.patched


class Harvest(Struct, omit_defaults=True):
    id: str
    started: float
    opened: float = 0  # by the clock; `started` may lie a little later, so that ids differ
    previous: str = ""  # the id of the harvest before it in its store
    kind: str = "crawl"  # or stream, patch, audit, import
    streaming: bool = False  # just now
    streamer: str = ""  # the process that follows its streams
    settings: dict[str, Any] = {}
    plugins: list[PluginInfo] = []
    components: list[str] = []  # the operator's own, from Scrapy's settings
    scope: str = ""  # a digest of the settings that verdicts depend on
    restores: int = 0  # how many of the collection's restores have been followed up
    since: float | None = None
    until: float | None = None
    mended: bool = False  # nothing in the collection rests any more on the marks of format 1
    widened: bool = False  # recurring hashtags have been queued
    rechecked: bool = False  # and so have recent posts
    closer: str = ""  # the process that writes its closing record
    finished: float | None = None
    spent: int = 0  # millionths of a dollar, open reservations included
    spent_before: int = 0
    unanswered: int = 0  # the part of `spent` that is booked for calls without a usable answer
    unanswered_before: int = 0
    unread: int = 0  # connections of paid streams that are open, or were not read to their end
    silent: dict[str, int] = {}  # platform: paid calls in a row without one
    posts: int = 0  # as limits.posts counts them: one that a second list gives may count again
    first_seen: int = 0  # posts that the collection did not hold before, in scope or not
    accounts: int = 0  # discovered ones that were harvested
    without_files: list[str] = []  # platforms of which a post is held whose file the API does not give
    halted: dict[str, str] = {}  # platform: why
    gaps: list[tuple[str, Gap]] = []  # those that belong to no target, each with its subject
    known: dict[str, str] = {}  # for the earlier of those, by id, the harvest that first met it


class Reservation(Struct, array_like=True):
    ticket: str
    harvest: str
    amount: int


class Billed(Struct, array_like=True, gc=False):
    """Something that a platform bills only once in a UTC day."""

    name: str
    day: int


class Cookies(Struct, array_like=True):
    """Those of one domain. They last for a harvest, as in Heritrix."""

    domain: str
    harvest: str
    cookies: list[Cookie]


class Usage(Struct, array_like=True):
    """What has lately been taken from a platform's quota."""

    quota: str
    slots: list[tuple[float, float, int]]  # the first and last call of a short span, and its units


class Worker(Struct, omit_defaults=True):
    id: str
    harvest: str
    beat: float
    tally: dict[str, int] = {}
    live: bool = True
    posts: int = 0  # this and the next have yet to be added to the harvest's
    first_seen: int = 0


class WarcFile(Struct, omit_defaults=True):
    name: str
    harvest: str
    length: int = 0  # committed
    sha256: str = ""  # set once it is closed and indexed
    unread: int = 0  # passes that history has yet to make over it, as it was written before any was kept
    unlisted: bool = False  # its appearances are not on record


class Appearances(Struct, array_like=True):
    """Whom some of the API replies or views in one WARC show."""

    key: str
    file: str
    text: str  # a line for each: the digest of its payload, and the markers of posts and accounts


class Way(Struct, array_like=True):
    """One of several ways to a page that was not in hand at the time, or from a link to the call that stands in for it."""

    url: str  # or the call's key
    trail: Trail
    redirected: bool

    @property
    def key(self) -> str:
        """Hashed, since URLs can be longer than a key may be."""
        source = self.trail.via if self.redirected else self.trail.post or self.trail.seed
        return hashlib.sha256(f"{source} {self.url}".encode(errors="backslashreplace")).hexdigest()[:32]


class UrlAlias(Struct, array_like=True):
    """A URL, met in a post or a page, that names something on a platform."""

    url: str
    ref: Ref
    harvest: str


def alias_group(ref: Ref) -> str:
    """Platforms ignore case in most names."""
    return str(ref).lower()


class View(Struct, omit_defaults=True):
    url: str
    original: Original | None = None  # its latest record, with the digest as key
    aliases: list[str] = []


class StreamState(Struct, omit_defaults=True):
    key: str
    cursor: str = ""
    heard: float = 0  # all that it sent until then is committed
    reached: float = 0  # the time that the cursor stands at, which is earlier during a replay


class Notice(Struct, array_like=True):
    """How many posts a platform says it withheld from one connection."""

    connection: str
    platform: str
    stream: str
    harvest: str
    withheld: int


class Audited(Struct, array_like=True):
    harvest: str
    post: PostKey
    state: str = ""  # available, deleted or closed, if it was asked for
    found: bool = False  # by search


class Lock(Struct, array_like=True):
    name: str
    time: float


class PendingLines(Struct, array_like=True):
    """One commit's share of a log, a journal or an index, kept here until that file is final."""

    key: str
    file: str
    time: float
    text: str


STANDING = "standing"


def _with_gaps(entry: Entry) -> str | None:
    """An audit's gaps belong to that audit alone."""
    if not gaps_of(entry):
        return None
    return entry.harvest if isinstance(entry.target, AuditTarget) else STANDING


ENTRIES: Table[str, Entry] = Table(
    "entries",
    Entry,
    attrgetter("target.key"),
    {
        "queue": lambda entry: entry.queue or None,
        "gaps": _with_gaps,
        "later": lambda entry: "refused" if entry.refused and not entry.queue else None,
    },
    attrgetter("order"),
)
QUEUES: Table[str, Queue] = Table(
    "queues",
    Queue,
    attrgetter("name"),
    {"state": attrgetter("state"), "owner": lambda queue: queue.owner or None},
    attrgetter("not_before"),
)
ROBOTS: Table[str, Robots] = Table("robots", Robots, attrgetter("origin"))
ORIGINALS: Table[str, Original] = Table("originals", Original, attrgetter("key"))
POSTS: Table[PostKey, HeldPost] = Table(
    "posts",
    HeldPost,
    attrgetter("key"),
    {
        "author": attrgetter("author_key"),
        "changed": attrgetter("changed"),
        "parent": lambda held: PostKey(held.platform, held.post.reply_to) if held.post.reply_to else None,
        "quotes": _shown_inside,
    },
)
ACCOUNTS: Table[AccountKey, HeldAccount] = Table(
    "accounts",
    HeldAccount,
    attrgetter("key"),
    {
        "handle": lambda held: AccountKey(held.platform, held.account.handle.lower()),
        "renamed": lambda held: held.platform if held.former else None,
    },
)
POST_ALIASES: Table[PostKey, PostAlias] = Table("aliases", PostAlias, attrgetter("name"), {"post": attrgetter("key")})
SEEDS: Table[Ref, Seed] = Table("seeds", Seed, attrgetter("ref"))
HARVESTS: Table[str, Harvest] = Table(
    "harvests",
    Harvest,
    attrgetter("id"),
    {"state": lambda harvest: "closed" if harvest.finished else "open"},
    lambda harvest: -harvest.started,
)
RESERVATIONS: Table[str, Reservation] = Table("reservations", Reservation, attrgetter("ticket"))
WORKERS: Table[str, Worker] = Table(
    "workers",
    Worker,
    attrgetter("id"),
    {"harvest": attrgetter("harvest"), "live": lambda worker: "yes" if worker.live else None},
)
FILES: Table[str, WarcFile] = Table(
    "files",
    WarcFile,
    attrgetter("name"),
    {
        "harvest": attrgetter("harvest"),
        "state": lambda file: "open" if not file.sha256 else "unread" if file.unread else None,
    },
)
LINES: Table[str, PendingLines] = Table(
    "lines", PendingLines, attrgetter("key"), {"file": attrgetter("file")}, attrgetter("time"), at_once=8
)
URL_ALIASES: Table[str, UrlAlias] = Table(
    "spellings",
    UrlAlias,
    attrgetter("url"),
    {"ref": lambda alias: alias_group(alias.ref), "harvest": attrgetter("harvest")},
)
VIEWS: Table[str, View] = Table("views", View, lambda view: view.url.lower())
STREAMS: Table[str, StreamState] = Table("streams", StreamState, attrgetter("key"))
NOTICES: Table[str, Notice] = Table("notices", Notice, attrgetter("connection"), {"harvest": attrgetter("harvest")})
AUDITED: Table[AuditKey, Audited] = Table(
    "audited", Audited, lambda row: AuditKey(row.harvest, row.post), {"harvest": attrgetter("harvest")}
)
LOCKS: Table[str, Lock] = Table("locks", Lock, attrgetter("name"))
USAGE: Table[str, Usage] = Table("usage", Usage, attrgetter("quota"))
BILLED: Table[str, Billed] = Table("billed", Billed, attrgetter("name"))
COOKIES: Table[str, Cookies] = Table("cookies", Cookies, attrgetter("domain"))
WAYS: Table[str, Way] = Table("ways", Way, attrgetter("key"), {"url": attrgetter("url")})
APPEARANCES: Table[str, Appearances] = Table(
    "appearances", Appearances, attrgetter("key"), {"file": attrgetter("file")}, at_once=8
)
HANDOVER = "heritrix"  # the lines that wait for its action directory

TABLES: list[Table[Any, Any]] = [
    ENTRIES, QUEUES, ROBOTS, ORIGINALS, POSTS, ACCOUNTS, POST_ALIASES, SEEDS, HARVESTS, RESERVATIONS, WORKERS, FILES, LINES,
    URL_ALIASES, VIEWS, STREAMS, NOTICES, AUDITED, LOCKS, USAGE, BILLED, COOKIES, WAYS,
    POST_VERSIONS, PROFILES, EARLIER_PROFILES, OUTBOX, SENDERS, APPEARANCES,
]  # fmt: skip
