"""What extractors find. One set of types serves all platforms."""

from msgspec import Struct


class Ref(Struct, frozen=True, order=True, gc=False):
    """Something to harvest: an account's timeline, a search, a post, a web page."""

    platform: str
    kind: str
    value: str

    def __str__(self) -> str:
        return self.value if self.platform == "web" else f"{self.platform} {self.kind} {self.value}"


class Link(Struct, frozen=True, gc=False):
    """A link in a fetched document.

    `hop` is Heritrix's letter: L link, E embed, R redirect, M feed or sitemap, and "X" for a guess, as from a script.
    """

    url: str
    hop: str = "L"
    context: str = "-"
    nofollow: bool = False  # the document asks robots not to follow its links


class PostLink(Struct, frozen=True, omit_defaults=True, gc=False):
    """A link in a post: as the author gave it, the platform's `short` form, and the `final` page if known."""

    url: str
    short: str = ""
    final: str = ""
    title: str = ""  # of the card that the platform shows for it


class Media(Struct, frozen=True, omit_defaults=True, gc=False):
    url: str
    kind: str = "image"  # or video, audio
    alt: str = ""
    fallback: str = ""  # a lesser copy, captured only if `url` cannot be

    @property
    def urls(self) -> tuple[str, ...]:
        return (self.url, self.fallback) if self.fallback else (self.url,)


class Poll(Struct, frozen=True, omit_defaults=True, gc=False):
    options: tuple[str, ...]
    votes: tuple[int, ...] = ()  # for each option; empty if the platform does not say
    ends_at: str = ""


class Mention(Struct, frozen=True, omit_defaults=True, gc=False):
    """An account named in a post, by handle, by stable id, or both."""

    handle: str = ""
    id: str = ""


class Included(Struct, frozen=True, omit_defaults=True, gc=False):
    """Another post whose words or media are part of this one's, as in a reblog."""

    id: str
    author_id: str = ""


class Account(Struct, omit_defaults=True):
    id: str  # survives a change of handle
    handle: str
    url: str = ""
    name: str = ""
    description: str = ""
    location: str = ""
    avatar: str = ""
    locator: str = ""  # the value that asks for its timeline; if empty, a lookup must find it, or else its id does
    protected: bool = False
    opted_out: bool = False  # of indexing, or of being shown to logged-out readers
    relay: str = ""  # as Post.relay
    post_count: int | None = None  # by the platform's count, if this reply gives it
    guessed_handle: bool = False  # the reply gives only part of the handle, so one that is known holds
    moved_to: str = ""  # a seed line for the account that has taken its place
    follower_count: int | None = None
    following_count: int | None = None
    withheld_in: list[str] = []  # countries, as ISO 3166 codes
    # Of name, description, location and avatar, those that this reply gives even if they are empty.
    sent: tuple[str, ...] = ()


class Post(Struct, omit_defaults=True):
    id: str
    url: str
    author: str = ""  # the handle
    author_id: str = ""
    created_at: str = ""  # 2026-01-31T12:00:00Z
    text: str = ""
    lang: str = ""  # the platform's label
    links: list[PostLink] = []
    mentions: list[Mention] = []
    tags: list[str] = []
    media: list[Media] = []
    reply_to: str = ""  # these three are ids of posts
    quote_of: str = ""
    repost_of: str = ""
    edit_of: str = ""  # the first version, where an edit gets a new id
    thread: str = ""  # the value that asks for its conversation; empty if it stands alone
    point: tuple[float, float] | None = None  # longitude, latitude
    place: str = ""
    country: str = ""
    position: int | None = None  # where it stands in a newest-first list; see Endpoint.clock
    needs: list[Ref] = []  # calls that complete it, made only if it is in scope
    public: bool = True
    locator: str = ""  # the value that asks for this post, if not its id
    aliases: list[str] = []  # other values that name it
    relay: str = ""  # its URL on the server that passed it on, if that is not its own server
    reply_count: int | None = None  # of direct replies, by the platform's count
    # Of the original; needed only if that is not in the same reply. Without `repost_of`, its words follow a colon in `text`.
    repost_author: Mention | None = None
    edited_at: str = ""  # when this version was made, if it is not the first and the platform says
    warning: str = ""  # a content warning, which the text and media are shown behind
    sensitive: bool = False  # its media are shown only on request
    poll: Poll | None = None
    licence: str = ""  # its name, such as CC BY 2.0
    withheld_in: list[str] = []  # countries, as ISO 3166 codes
    like_count: int | None = None
    repost_count: int | None = None
    quote_count: int | None = None
    includes: list[Included] = []  # it is withdrawn with any of them
    collected_at: str = ""  # of an imported one: when the other tool got it, if its file says
    is_outline: bool = False  # a list's short form. Its `needs` give the whole, whose place it never takes
    lacks_file: bool = False  # it has a video or photo of which the API gives no file; see Platform.files_left_out

    @property
    def latest_id(self) -> str:
        """Where an edit gets a new id, the core keeps the post under its first, and that of this version as `locator`."""
        return self.locator if self.edit_of == self.id else self.id


class Page(Struct):
    """What one API reply holds."""

    posts: list[Post] = []
    context: list[Post] = []  # posts that came along: quoted, reposted, replied to
    accounts: list[Account] = []  # every profile in the reply
    members: list[str] = []  # ids of the accounts that the reply lists, such as followers
    refs: list[Ref] = []  # other things that it lists
    cursor: str = ""
    more: bool = False  # older posts remain, to be asked for by position rather than by cursor
    missing: dict[str, str] = {}  # a value asked for: why it is not there; empty if the reply does not say
    problems: list[str] = []  # entries that could not be read
    deleted: list[str] = []  # posts that the platform says are gone, by id or locator
    withheld: int = 0  # of a stream: posts that it has held back since it connected
    capped: str = ""  # why the list ends early, if it is known to
    cost: float = 0  # USD
    daily: dict[str, float] = {}  # the parts of `cost` that are billed only once in a UTC day, by any name for each
    began: float | None = None  # when the list began, if that is known; it may be further back than the API reaches
    doubt: str = ""  # why it may hold less than there is, if it is empty or a thread
    arrived: int | None = None  # in a backdated list: the position at which its last post really came, if that shows
