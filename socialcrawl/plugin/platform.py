"""The contract of a platform's extractor. It does no I/O: it names calls and reads replies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar
from urllib.parse import quote, urlencode

from msgspec import Struct

from socialcrawl.plugin.call import Call
from socialcrawl.plugin.erasing import Erased
from socialcrawl.plugin.model import Account, Mention, Page, Post, Ref
from socialcrawl.plugin.reply import Reply
from socialcrawl.plugin.stream import Stream, StreamSeed

T = TypeVar("T")


class Clock(Struct, frozen=True):
    """How the positions of a newest-first list map to time."""

    ticks: int = 1  # a second
    epoch: float = 0
    unique: bool = False  # no two posts share a position, as with ids

    def position(self, moment: float) -> int:
        return max(0, int((moment - self.epoch) * self.ticks))

    def time(self, position: int) -> float:
        return position / self.ticks + self.epoch


class Endpoint(Struct, frozen=True):
    """What the core must know to page, batch and pay for one kind of call."""

    sizes: tuple[int, int] = (1, 1)  # least and most results a page
    batch: int = 1  # values that one call can ask for
    price: float = 0  # USD for each result or value, at worst
    bare_price: float = 0  # the same when Query.bare is set
    clock: Clock | None = None  # set if posts come newest first; later harvests then ask only for what is new
    seeks: bool = True  # the API takes an upper bound; if not, only a cursor gets further down
    window: float | None = None  # seconds that the list reaches back
    cap: int | None = None  # posts that the list reaches back
    of_account: bool = False  # seeds name an account; calls get its locator
    seed: bool = True  # may stand in a seed file
    filters: bool = False  # the API can keep to Query.languages
    pause: float = 0  # seconds between calls
    units: int = 1  # that one call takes from each Quota
    backdated: bool = False  # posts come in the order of their arrival, so an old date may stand among new ones
    cuts_pages: bool = False  # a page may be cut short and call itself the last, so one more is asked for
    ignores_after: bool = False  # no lower bound is sent, so the list ends only where its posts do
    by_offset: bool = False  # its cursors count entries, so an old one misses some if the list has changed
    can_wait: bool = False  # it comes after the other calls of its queue, and leaves Quota.kept alone
    why_capped: str = ""  # what to say at `cap`, if the API then leaves out posts of any age
    hides_pages: bool = False  # hidden posts may leave a page empty, so Query.offset looks behind it


class Quota(Struct, frozen=True):
    """At most `units` in any span of `seconds`. A federated platform has each quota once for each queue.

    One with a `setting` is a budget: dry runs, summaries and reports account for it.
    """

    units: int
    seconds: float
    kinds: tuple[str, ...] = ()  # the calls that count; all, unless given
    setting: str = ""  # the field of the platform's Options that takes the place of `units`
    counted_in: str = "units"
    zone: str = ""  # it is for a day that ends at midnight in this IANA time zone
    kept: float = 0  # the share that is not for discovered accounts, nor for calls that can wait

    def __str__(self) -> str:
        span = "a day" if self.zone else f"in {self.seconds:,g} s"
        if self.setting:
            return f"{self.units:,} {self.counted_in} {span}"
        return f"{self.units:,} {span}" + (f" for {', '.join(self.kinds)}" if self.kinds else "")


class Query(Struct, frozen=True):
    """One call, as the core asks for it. `after` and `before` are positions, both exclusive."""

    kind: str
    values: tuple[str, ...]
    size: int = 1
    after: int | None = None
    before: int | None = None
    cursor: str = ""
    languages: tuple[str, ...] = ()  # set only if the operator wants the platform to filter a search
    bare: bool = False  # an audit, which needs only the posts' ids and times
    offset: int = 0  # results to pass over; only for an endpoint that `hides_pages`

    @property
    def value(self) -> str:
        return self.values[0]


class Auth(Struct, frozen=True):
    """Secrets to add to a call as it is sent. They are never stored."""

    headers: dict[str, str] = {}
    params: dict[str, str] = {}


class Login(Struct, frozen=True):
    """A POST that must come before a call. It is never archived."""

    url: str
    headers: dict[str, str] = {}
    body: bytes = b""


class Failure(Exception):
    """Raised by `parse` for a reply that holds no page. The message is shown to the operator."""


class Temporary(Failure):
    """Try again shortly."""


class RateLimited(Failure):
    """Try again at `resume_at`."""


class Unavailable(Failure):
    """What was asked for is gone, suspended, protected or refused."""


class NotFound(Unavailable):
    """What was asked for does not exist. An audit takes a post for deleted only on this, or on `Page.deleted`."""

    def __init__(self, message: str = "not found") -> None:
        super().__init__(message)


class Refused(Unavailable):
    """An error that the plugin does not know. It says nothing of what was asked for."""


class NotPermitted(Refused):
    """These credentials may not read it. Say what is needed."""


class TooOld(Failure):
    """A bound lies further back than the API reaches."""


class NotThisPlatform(Failure):
    """The address only looked like the platform's. It is crawled as a web page."""


class Stopped(Failure):
    """No call can succeed until the operator acts. Say what to do."""


class QueueStopped(Stopped):
    """As Stopped, for this queue only."""


class QuotaSpent(QueueStopped):
    """The server says that a long quota is used up. What the queue holds is left to later harvests."""


class Platform(ABC):
    """Kinds that the core knows by name: account (a lookup), timeline, followers, post, thread, search, hashtag.

    A kind with `of_account` needs `account`: its page lists the account's id in `members`.
    """

    name: ClassVar[str]
    also_called: ClassVar[tuple[str, ...]] = ()  # in seed files, in lower case
    endpoints: ClassVar[Mapping[str, Endpoint]]
    credentials: ClassVar[tuple[str, ...]] = ()  # environment variables that hold secrets
    hosts: ClassVar[tuple[str, ...]] = ()  # its own domains, which are never handed to a domain crawl
    quick_hosts: ClassVar[tuple[str, ...]] = ()  # its shorteners and media hosts
    has_opt_out: ClassVar[bool] = False  # if so, a discovered account's profile is read before its posts
    domain_handles: ClassVar[bool] = False  # handles end in a domain name, which says where they belong
    counts_reposts: ClassVar[bool] = True  # in Account.post_count
    reposts_by_words: ClassVar[bool] = False  # a repost in an imported file may repeat words and name no original
    undated_edits: ClassVar[bool] = False  # so other media or links in a post that is held tell of an edit
    federated: ClassVar[bool] = False  # any host may run it, so a URL may only look like its own
    takes_bare_handles: ClassVar[bool] = False  # @name is its own where `seeds.platform` is not set
    links_are_pages: ClassVar[bool] = False  # a link to one of its pages is captured as one, and leads to no call
    has_comments: ClassVar[bool] = False  # replies are not in post_count, and a first post's reply_count has all levels
    files_left_out: ClassVar[str] = ""  # the gap that is stated once a post with `lacks_file` is held
    quotas: ClassVar[tuple[Quota, ...]] = ()
    unknowable: ClassVar[tuple[str, ...]] = ()  # what a harvest of it may lack without knowing; shown in reports
    Options: ClassVar[type[Struct] | None] = None  # its section of socialcrawl.toml

    def __init__(self, options: Any, env: Mapping[str, str]) -> None:
        self.options = options
        self.env = env

    @abstractmethod
    def recognise(self, text: str) -> Ref | None:
        """What a URL, an `@` name or a bare word stands for. Raises ValueError if it is ours but unusable."""

    @abstractmethod
    def request(self, query: Query) -> str | Call:
        """The URL to GET, or the call to make. Neither may hold a secret."""

    @abstractmethod
    def parse(self, query: Query, reply: Reply) -> Page:
        """Read a reply, or raise a Failure."""

    def seed(self, kind: str, value: str) -> Ref:
        """The one spelling of `PLATFORM KIND VALUE`. Raises ValueError with the cause."""
        return Ref(self.name, kind, value)

    def hashtag(self, tag: str, seen_in: Post | None = None) -> Ref:
        """The seed that harvests a hashtag. Raises ValueError if there is none."""
        if not self.endpoints.keys() & {"hashtag", "search"}:
            raise ValueError(f"{self.name} has no hashtags")
        return self.seed("hashtag", tag) if "hashtag" in self.endpoints else self.seed("search", "#" + tag.lstrip("#"))

    def web_url(self, ref: Ref) -> str:
        """Where readers find this on the platform; empty if nowhere."""
        return ""

    def mention_url(self, mention: Mention, post: Post) -> str:
        """Where the view goes of an account that is known only from this post."""
        return self.web_url(Ref(self.name, "timeline", mention.handle or mention.id))

    def other_urls(self, url: str) -> Iterable[str]:
        """Other spellings under which readers will look for the view at `url`."""
        return ()

    def guess(self, ref: Ref) -> str:
        """Why the account that this seed finds may not be the one that is meant; empty if it is sure to be."""
        return ""

    def unsigned(self, url: str) -> str:
        """What stays the same in a medium's or an avatar's URL that is signed and expires; empty for any other."""
        return ""

    def post_alias(self, url: str) -> str:
        """With `links_are_pages`: for a post's URL that `recognise` cannot take, the one of `Post.aliases` that it gives."""
        return ""

    def redact(self, reply: Reply) -> bytes:
        """The body as it may be archived and parsed. Also given each message of a stream, as a reply of its own."""
        return reply.body

    def erase(self, reply: Reply, erased: Erased) -> bytes:
        """The body without these posts and accounts, and with all else. Also given each message of a stream.

        If `parse` still finds one of them in it, none of the body is kept, but only what was read from it of others.
        """
        return reply.body

    def streams(self, seeds: Sequence[StreamSeed]) -> Iterable[Stream]:
        """The connections that serve these seeds, or those of them that can be streamed."""
        return ()

    def read_message(self, url: str, message: bytes) -> Page:
        """Read one message of a stream."""
        raise NotImplementedError

    def fill(self, ref: Ref) -> Ref | None:
        """The list that holds what a stream of this seed delivers."""
        return ref

    def recheck(self, account: Account) -> str:
        """The value that looks this account up again, even under a new name. Each harvest then does, for a seed."""
        return ""

    def can_look_up(self, post: Post) -> bool:
        """Whether a call of the kind `post` can tell if it is still there."""
        return True

    def queue(self, kind: str, value: str) -> str:
        """The rate-limit bucket of a call."""
        return kind

    def missing_credentials(self, kind: str, value: str) -> str:
        """The variables that must be set before this call can be made; empty if none."""
        return " and ".join(name for name in self.credentials if not self.env.get(name))

    def authorize(self, query: Query, url: str) -> Auth:
        return Auth()

    def login(self, query: Query) -> Login | None:
        return None

    def logged_in(self, reply: Reply) -> None:
        """Take the reply to `login`, or raise a Failure."""
        raise NotImplementedError

    def secrets(self) -> Iterable[str]:
        """Values to blank out if a server echoes them."""
        return (self.env.get(name, "") for name in self.credentials)

    def resume_at(self, reply: Reply) -> float | None:
        """When the bucket has room again, by the server's clock, if this reply says it is used up."""
        return None


def with_query(url: str, params: Mapping[str, Any]) -> str:
    """Parameters that are None or empty are left out."""
    given = {name: value for name, value in params.items() if value not in (None, "")}
    return f"{url}?{urlencode(given, quote_via=quote, safe=',')}" if given else url


MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)  # what JSON of the wrong shape raises


def read_each(entries: Iterable[Any], read: Callable[[Any], T], problems: list[str]) -> list[T]:
    """Read the entries of a reply one by one, so that a malformed one costs only itself."""
    results = []
    for number, entry in enumerate(entries, 1):
        try:
            results.append(read(entry))
        except MALFORMED as error:
            problems.append(f"entry {number}: {error!r}")
    return results


def check_status(reply: Reply, reason: str = "") -> None:
    """Raise the Failure that an HTTP status usually means."""
    reason = f"HTTP {reply.status}: {reason}" if reason else f"HTTP {reply.status}"
    if reply.status == 429:
        raise RateLimited(reason)
    if reply.status >= 500 or reply.status == 408:
        raise Temporary(reason)
    if reply.status >= 300:
        raise (Unavailable if reply.status in (404, 410) else Refused)(reason)


def json_or_none(reply: Reply) -> Any:
    """The JSON of a reply. An error page that is not JSON gives None; a broken success is Temporary."""
    try:
        return reply.json()
    except (ValueError, RecursionError):
        if reply.status < 300:
            raise Temporary("the reply is not JSON") from None
        return None
