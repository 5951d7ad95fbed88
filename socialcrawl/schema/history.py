"""The store's record of what was seen when, and the outbox that carries changes to the catalog."""

from operator import attrgetter

from msgspec import Struct

from socialcrawl.plugin.model import Account, Media, Post, Ref
from socialcrawl.schema.entry import Location
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.table import Table

PRESENT, DELETED, CLOSED = "present", "deleted", "closed"
SUSPENDED = "suspended"  # the reason that a plugin gives for such an account
NOT_PERMITTED = "we may not read it"
POST_COUNTS = ("likes", "reposts", "replies", "quotes")
ACCOUNT_COUNTS = ("followers", "following", "posts")
Counts = tuple[int | None, ...]


def post_counts(post: Post) -> Counts:
    return post.like_count, post.repost_count, post.reply_count, post.quote_count


def account_counts(account: Account) -> Counts:
    return account.follower_count, account.following_count, account.post_count


class Sighting(Struct, array_like=True, omit_defaults=True, gc=False):
    id: str
    state: str = PRESENT
    version: int | None = None  # None if the reply does not show which
    counts: Counts = ()
    votes: tuple[int, ...] = ()
    collected: str = ""  # by another tool, if it is imported


class Sightings(Struct, omit_defaults=True):
    """What one record shows."""

    record: Location
    time: float
    url: str
    harvest: str
    platform: str
    source: str  # call, stream or import
    posts: list[Sighting] = []
    accounts: list[Sighting] = []
    followed: str = ""  # the account whose followers it lists
    followers: list[str] = []


class PostVersion(Struct, omit_defaults=True):
    """One that is not the latest. That one is in the `HeldPost`."""

    key: PostKey
    number: int  # in the order in which they were met
    post: Post
    record: Location
    seen: float
    via: str
    files: list[Media] = []  # as `HeldPost.files`


class Profile(Struct, omit_defaults=True):
    """One version of an account's profile."""

    key: AccountKey
    number: int
    account: Account
    record: Location
    seen: float
    last_seen: float  # to within an hour
    closed: str = ""  # why, if a reply has said so since


class Parcel(Struct, omit_defaults=True):
    """What one commit changed and saw. Parcels are kept, so any machine can make a catalog from the store."""

    key: str
    posts: list[PostKey] = []
    accounts: list[AccountKey] = []
    seeds: list[Ref] = []  # that have metadata
    entries: list[str] = []
    sites: list[str] = []  # web seeds
    sightings: list[Sightings] = []


class Sender(Struct, array_like=True):
    """A process that has put parcels in the outbox. Each numbers its own, so that no two write one document."""

    id: str
    sent: int = 0

    def parcel_key(self, number: int) -> str:
        return f"{self.id} {number}"


POST_VERSIONS: Table[str, PostVersion] = Table(
    "versions", PostVersion, lambda version: f"{version.key} {version.number}", {"post": attrgetter("key")}
)
PROFILES: Table[AccountKey, Profile] = Table("profiles", Profile, attrgetter("key"))
EARLIER_PROFILES: Table[str, Profile] = Table(
    "earlier_profiles", Profile, lambda profile: f"{profile.key} {profile.number}", {"account": attrgetter("key")}
)
OUTBOX: Table[str, Parcel] = Table("outbox", Parcel, attrgetter("key"))
SENDERS: Table[str, Sender] = Table("senders", Sender, attrgetter("id"))
