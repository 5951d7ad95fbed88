"""Works out where a post belongs in the catalog: its lists, its conversation, its ties and its search document."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

from msgspec import Struct

from socialcrawl.catalog.fates import Fate, Fates
from socialcrawl.catalog.versions import account_at, post_versions, profile_versions
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.subjects import handle_key, included_subjects, subject_name
from socialcrawl.collection.words import is_vague, repeated_words
from socialcrawl.plugin.model import Mention, Post, PostLink, Ref
from socialcrawl.schema.history import PROFILES
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ACCOUNTS, POST_ALIASES, POSTS, SEEDS, HeldPost
from socialcrawl.store.changes import Changes
from socialcrawl.store.lookup import post_by_name
from socialcrawl.util import urls

BY_DAY = "day"
VAGUE = "vague repost"  # among the needs of each, so that they can be listed


class Tie(Struct, array_like=True, frozen=True, gc=False):
    kind: str  # reply, quote, repost or mention
    target: str  # an account's key, or "PLATFORM @handle"
    handle: str


class Filing(Struct, array_like=True, gc=False):
    """What the catalog keeps of a post, beside what the store has."""

    author: str
    listings: list[str]  # their names
    ties: list[Tie]
    fates: dict[str, Fate]  # by the URLs of its media and links, and of those of the post inside it
    is_orphan: bool  # the post that it answers is not held


@dataclass(slots=True)
class Filed:
    held: HeldPost
    shown: bool
    in_views: bool
    filing: Filing
    above: HeldPost | None = None  # the post that it answers, or else the first of its conversation
    inside: HeldPost | None = None  # the one that it quotes or reposts, if that is shown
    needs: set[str] = field(default_factory=set)
    unlinked: list[AccountKey] = field(default_factory=list)  # withdrawn accounts that its card mentions
    faceless: list[str] = field(default_factory=list)  # avatars of its card that have yet to be captured
    seeds: list[Ref] = field(default_factory=list)
    metadata: dict[str, str] = field(default_factory=dict)


def link_url(link: PostLink) -> str:
    """The page itself, since its shortener may have refused us. Empty if it is no web address."""
    return urls.clean(link.final or link.url) or ""


def media_urls(held: HeldPost) -> Iterator[str]:
    return filter(None, (urls.clean(url) for media in held.media for url in media.urls))


def mention_key(platform: str, mention: Mention) -> AccountKey:
    return AccountKey(platform, mention.id) if mention.id else handle_key(platform, mention.handle)


def is_link_to_quoted(post: Post, link: PostLink) -> bool:
    """A platform may add such a link to a quote, and it names the quoted post's author."""
    return bool(post.quote_of) and link.url.partition("?")[0].endswith("/" + post.quote_of.rpartition("/")[2])


def account_listing(key: AccountKey | str) -> str:
    return f"account {key}"


def hashtag_listing(held: HeldPost, tag: str) -> str:
    server, is_federated, _ = held.post.locator.partition("/")
    return f"tag {held.platform} {server if is_federated else '-'} {tag.lower()}"


def seeds_of(reader: Changes, held: HeldPost) -> list[Ref]:
    """Its author's, and the searches that found it. An account does not pass its own to those that it mentions."""
    author = reader.get(ACCOUNTS, held.author_key)
    if not (author and author.seed):
        return held.lists
    return [*(ref for until, ref in author.earlier_seeds if held.harvest < until), author.seed, *held.lists]


def metadata_of(reader: Changes, held: HeldPost) -> dict[str, str]:
    """As it was when the post was first captured. The columns are in lower case."""
    for ref in seeds_of(reader, held):
        if (seed := reader.get(SEEDS, ref)) and (seed.metadata or seed.earlier):
            return {name.lower(): value for name, value in seed.metadata_in(held.harvest).items()}
    return {}


class Filer:
    """For one batch of posts."""

    def __init__(self, opened: OpenCollection, posts: Sequence[HeldPost]) -> None:
        self._opened = opened
        self.reader = reader = Changes(opened.store, "")
        self._fates = Fates(opened, reader)
        self._profiles = lru_cache(None)(partial(profile_versions, opened.store))
        reader.current(POSTS, posts)
        self._avatars: dict[tuple[AccountKey, float], tuple[str, set[str]]] = {}
        names = {
            PostKey(held.platform, name)
            for held in posts
            for name in (held.post.reply_to, held.post.quote_of, held.post.repost_of, held.post.thread)
            if name
        }
        reader.fetch(POSTS, names)
        related = {name: reader.get(POSTS, name) for name in names}
        reader.fetch(POST_ALIASES, [name for name, held in related.items() if not held])
        parts = [*posts, *filter(None, related.values())]
        reader.fetch(ACCOUNTS, keys := {held.author_key for held in parts})
        authors = filter(None, (reader.get(ACCOUNTS, key) for key in keys))
        avatars = {author.key: urls.clean(author.account.avatar) for author in authors if author.account.avatar}
        reader.fetch(PROFILES, avatars)
        found = {url for held in parts for url in (*media_urls(held), *map(link_url, held.post.links))}
        self._fates.expect(found.union(filter(None, avatars.values())))

    def _related(self, filed: Filed, id: str) -> HeldPost | None:
        if not id:
            return None
        name = PostKey(filed.held.platform, id)
        filed.needs.add(subject_name(name))
        other = post_by_name(self.reader, name)
        return None if other is filed.held else other

    def file(self, held: HeldPost) -> Filed:
        post, shows = held.post, self._opened.shows
        filed = Filed(
            held,
            shows(held),
            self._opened.views(held),
            Filing(str(held.author_key), list(_listings(held)), [], {}, False),
        )
        filed.seeds, filed.metadata = seeds_of(self.reader, held), metadata_of(self.reader, held)
        filed.needs.update(f"seed {ref}" for ref in filed.seeds if ref not in held.lists)
        filed.above = parent = self._related(filed, post.reply_to)
        if post.reply_to and parent is None:
            filed.above, filed.filing.is_orphan = self._related(filed, post.thread), True
        inside = self._related(filed, post.repost_of or post.quote_of)
        if post.repost_author:
            filed.needs.add(subject_name(mention_key(held.platform, post.repost_author)))
            filed.needs.update(repeated_words(held.platform, post), [VAGUE] if is_vague(post) else ())
        filed.needs.update(map(subject_name, included_subjects(held.platform, post)))
        if held.earlier or not filed.in_views:
            filed.needs.update(self._former_hashtags(held))
        if not filed.shown:
            return filed
        filed.inside = inside if inside and shows(inside) else None
        self._add_ties(filed, parent if parent and shows(parent) else None)
        for part in filter(None, (held, filed.inside)):
            for mention in part.post.mentions:
                filed.needs.add(subject_name(key := mention_key(held.platform, mention)))
                if self._opened.withdrawals.hides_mention(held.platform, mention):
                    filed.unlinked.append(key)
            self._note_avatar(filed, part)
            for url in media_urls(part):
                filed.filing.fates[url] = self._fates.of(url, filed.needs, is_medium=True)
            for url in filter(None, map(link_url, part.post.links)):
                filed.filing.fates.setdefault(url, self._fates.of(url, filed.needs, is_medium=False))
        return filed

    def _former_hashtags(self, held: HeldPost) -> Iterator[str]:
        """The listings whose earlier views may show it. A withdrawal of others who use those hashtags must leave them."""
        if held.may_have_been_shown and not (held.context or held.post.repost_of):
            for version in post_versions(self._opened.store, held):
                yield from (hashtag_listing(held, tag) for tag in version.post.tags)

    def _note_avatar(self, filed: Filed, part: HeldPost) -> None:
        """Only a missing one is needed: one that is held stays so."""
        if (key := (part.author_key, part.seen)) not in self._avatars:
            self._avatars[key] = self._missing_avatar(*key)
        url, names = self._avatars[key]
        if url:
            filed.needs |= names
            filed.faceless.append(url)

    def _missing_avatar(self, key: AccountKey, moment: float) -> tuple[str, set[str]]:
        author = self.reader.get(ACCOUNTS, key)
        names: set[str] = set()
        if not (author and author.account.avatar):
            return "", names
        latest = self.reader.get(PROFILES, key)
        profiles = self._profiles(key) if latest and latest.number else []
        url = urls.clean(account_at(profiles, author, moment).avatar)
        return url if url and self._fates.of(url, names, is_medium=True).missing else "", names

    def _add_ties(self, filed: Filed, parent: HeldPost | None) -> None:
        held, post = filed.held, filed.held.post
        if post.repost_of:  # the mentions in it are the original's
            named = [("repost", post.repost_author)] if post.repost_author else []
        else:
            others = (("reply", parent), ("quote", filed.inside))
            named = [(kind, Mention(other.post.author, other.post.author_id)) for kind, other in others if other]
            named += [("mention", each) for each in post.mentions if not (parent and each.id == parent.post.author_id)]
        for kind, mention in named:
            key = mention_key(held.platform, mention)
            filed.needs.add(subject_name(key))
            tie = Tie(kind, str(key), mention.handle)
            if not self._opened.withdrawals.hides_mention(held.platform, mention) and tie not in filed.filing.ties:
                filed.filing.ties.append(tie)


def _listings(held: HeldPost) -> Iterator[str]:
    """The names of the lists that show it."""
    post = held.post
    # Or a server could put words on the timeline at the author's own.
    yield account_listing(held.author_key) + (f" at {urls.host(urls.clean(post.relay) or '')}" if post.relay else "")
    if held.context:
        return
    yield BY_DAY
    yield from (f"list {ref}" for ref in held.lists if ref.kind not in ("post", "thread", "stream"))
    if not post.repost_of:
        yield from dict.fromkeys(hashtag_listing(held, tag) for tag in post.tags)
