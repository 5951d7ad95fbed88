"""Notes each sighting of a post or a profile, and tells a new version from one that is known."""

from collections.abc import Sequence

from msgspec.structs import replace

from socialcrawl.config.plugins import Plugins
from socialcrawl.plugin.model import Account, Media, Page, Post
from socialcrawl.schema.capture import Capture
from socialcrawl.schema.history import (
    DELETED,
    EARLIER_PROFILES,
    POST_VERSIONS,
    PRESENT,
    PROFILES,
    PostVersion,
    Profile,
    Sighting,
    Sightings,
    account_counts,
    post_counts,
)
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import POSTS, HeldPost
from socialcrawl.schema.target import WEB, ApiTarget, CallTarget
from socialcrawl.store.changes import Changes
from socialcrawl.util import times

PROFILE_FIELDS = ("name", "description", "location", "avatar")
_SEEN_AGAIN = 3600  # seconds before the same profile is worth a write


def edition(post: Post) -> tuple[str, int, str]:
    """Later ones sort later. Empty for a post's first, and on platforms that do not tell."""
    id = post.locator if post.edit_of else ""
    return post.edited_at, len(id), id


def _wording(post: Post) -> tuple[object, ...]:
    return post.text, post.warning, sorted({tag.lower() for tag in post.tags}), post.poll and post.poll.options


def _without_host(url: str) -> str:
    return url.split("/", 3)[-1]


def _is_same_medium(old: Media, new: Media) -> bool:
    """A file may move to another host, and a reply may lack its best copy."""
    return old.alt == new.alt and not {*map(_without_host, old.urls)}.isdisjoint(map(_without_host, new.urls))


def _has_same_attachments(old: Post, new: Post) -> bool:
    is_same_media = len(old.media) == len(new.media) and all(map(_is_same_medium, old.media, new.media))
    before, now = ({(link.url, link.title) for link in post.links} for post in (old, new))
    return is_same_media and before == now


def _with_names(post: Post, other: Post) -> Post:
    return replace(post, aliases=[*dict.fromkeys((*other.aliases, *post.aliases))])


def _bring_up_to_date(held: HeldPost, post: Post, is_whole: bool) -> None:
    """What changes without an edit. A stream, or a post that came along, may lack a flag that is still set."""
    old = held.post
    if not post.relay and any(count is not None for count in post_counts(post)):
        held.counts = post_counts(post)
    flags = {
        name: getattr(post, name) or getattr(post if is_whole else old, name) for name in ("sensitive", "withheld_in")
    }
    held.post = replace(old, poll=post.poll or old.poll, licence=post.licence or old.licence, **flags)


def merged_profile(old: Account, new: Account) -> Account:
    """A profile that comes along with a post is often a short form. What it leaves out has not been cleared."""
    kept = {name: getattr(old, name) for name in PROFILE_FIELDS if not (getattr(new, name) or name in new.sent)}
    for name in ("post_count", "follower_count", "following_count"):
        if getattr(new, name) is None:
            kept[name] = getattr(old, name)
    if new.guessed_handle and not old.guessed_handle:
        kept |= {"handle": old.handle, "guessed_handle": False}
    return replace(new, **kept, sent=tuple(name for name in PROFILE_FIELDS if name in old.sent or name in new.sent))


def _has_changed(old: Account, new: Account) -> bool:
    """To learn what a short form left out is no change, and nor is it that two servers keep their own copies."""
    if old.relay != new.relay:
        return False
    known = (name for name in PROFILE_FIELDS if getattr(old, name) or name in old.sent)
    renamed = old.handle != new.handle and not old.guessed_handle
    return renamed or any(getattr(old, name) != getattr(new, name) for name in known)


class Observer:
    """For one capture."""

    def __init__(self, changes: Changes, plugins: Plugins, capture: Capture) -> None:
        assert capture.record is not None
        job = capture.job
        self._changes = changes
        self._record, self._url, self._is_import = capture.record, capture.exchange.url, bool(job.importer)
        self.time = round(capture.exchange.started, 3)
        self.returned: list[HeldPost] = []  # that had been found deleted
        source = "import" if job.importer else "stream" if job.stream else "call"
        self._seen = Sightings(self._record, self.time, self._url, changes.harvest_id, job.target.platform, source)
        changes.parcel.sightings.append(self._seen)
        platform = plugins.platforms.get(job.target.platform)
        # Elsewhere a link card, or a server's copy of a file, can come later than its post.
        self._compares_attachments = bool(platform and platform.undated_edits and source == "call")

    def _says_the_same(self, old: Post, new: Post) -> bool:
        return _wording(old) == _wording(new) and (not self._compares_attachments or _has_same_attachments(old, new))

    def _is_reworded(self, held: HeldPost, new: Post, context: bool) -> bool:
        """A post that has yet to be completed lacks some of its text, and so may one that came along with another."""
        old = held.post
        is_incomplete = any(ref.kind == "post" for ref in (*old.needs, *new.needs))
        if is_incomplete or new.repost_of or old.relay != new.relay:
            return False
        if not (context or held.context):
            is_streamed = held.via.startswith("ws")  # its files may have other names there
            return _wording(old) != _wording(new) if is_streamed else not self._says_the_same(old, new)
        shorter, longer = sorted((old.text, new.text), key=len)
        is_cut = "…" in shorter and longer.startswith(shorter.rpartition("…")[0].rstrip())
        return (old.text, old.warning) != (new.text, new.warning) and not is_cut

    def new_post(self, held: HeldPost, imported: HeldPost | None) -> None:
        """It may take the place of an `imported` one, which stays as a version if it is of another edit."""
        held.seen = held.last_seen = self.time
        if imported:
            held.version, held.earlier, held.numbered = imported.version, imported.earlier, imported.numbered
            if edition(imported.post) != edition(held.post):
                self._keep_as_version(imported)
                held.earlier += 1
                held.post = _with_names(held.post, imported.post)
            if edition(imported.post) != edition(held.post) or not self._says_the_same(imported.post, held.post):
                held.version = self._take_number(held)
        self._note(held.post, held.version)

    def _take_number(self, held: HeldPost) -> int:
        """For its present version. That may be one that it has had before."""
        if known := self._known_version(held, held.post, is_dated=True):
            self._changes.store.delete(POST_VERSIONS, [POST_VERSIONS.key(known)])
            held.earlier -= 1
            if self._says_the_same(known.post, held.post):
                return known.number
        held.numbered += 1
        return held.numbered

    def _note(self, post: Post, version: int | None) -> None:
        counts = () if post.relay else post_counts(post)  # another server knows only some of the likes
        votes = post.poll.votes if post.poll else ()
        self._seen.posts.append(Sighting(post.id, PRESENT, version, counts, votes, post.collected_at))

    def post(self, held: HeldPost, post: Post, context: bool) -> bool:
        """A post that is held. Gives False if this is another version, which `held` has taken if it is the later."""
        old, is_unproved = held.post, self._is_import and not held.is_from_file
        self._changes.put(POSTS, held)
        if post.collected_at > held.last_collected:
            held.collected = post.collected_at
            if held.is_from_file and edition(post) == edition(old):
                _bring_up_to_date(held, post, is_whole=False)
        if (post.relay and post.relay != old.relay) or (is_unproved and edition(post) == edition(old)):
            self._note(post, None)  # second-hand
            return True
        is_latest = self.time >= held.last_seen
        is_reworded = not self._is_import and self._is_reworded(held, post, context)
        is_same = edition(post) == edition(old) and not is_reworded
        is_later = edition(post) > edition(old) or (edition(post) == edition(old) and is_latest)
        if is_same:
            self._note(post, held.version)
            held.seen = min(held.seen or self.time, self.time)
        elif is_later and not is_unproved:
            self._supersede(held, post)
        else:
            self._note(post, self._other_version(held, post))
        if is_latest and not self._is_import:
            if held.deleted and self.time > held.last_seen:
                self._set_deleted(held, "")
                self.returned.append(held)
            held.last_seen = self.time
            if is_later:
                _bring_up_to_date(held, post, is_whole=not context and self._seen.source == "call")
        return is_same

    def _keep_as_version(self, held: HeldPost) -> None:
        version = PostVersion(held.key, held.version, held.post, held.record, held.seen, held.via, held.files)
        self._changes.put(POST_VERSIONS, version)

    def _supersede(self, held: HeldPost, post: Post) -> None:
        old = held.post
        self._changes.journal("edit", post=str(held.key), before=held.record, after=self._record)
        self._keep_as_version(held)
        held.post = _with_names(replace(post, position=None), old)
        held.post.created_at = old.created_at if post.edit_of and old.created_at else post.created_at
        held.earlier += 1
        if edition(post) == edition(old):
            held.version = held.numbered = held.numbered + 1
        else:
            held.version = self._take_number(held)
        held.record, held.seen, held.via, held.changed = self._record, self.time, self._url, self._changes.harvest_id
        self._note(post, held.version)

    def _known_version(self, held: HeldPost, post: Post, is_dated: bool) -> PostVersion | None:
        self._changes.flush()
        self._changes.put(POSTS, held)
        for version in self._changes.store.scan(POST_VERSIONS, "post", held.key):
            if edition(version.post) == edition(post) and (is_dated or self._says_the_same(version.post, post)):
                return version
        return None

    def _other_version(self, held: HeldPost, post: Post) -> int:
        """The number of one that does not take the post's place, such as an old copy from a cache."""
        if known := self._known_version(held, post, is_dated=edition(post) != edition(held.post)):
            return known.number
        held.earlier += 1
        held.numbered += 1
        held.post = _with_names(held.post, post)
        version = PostVersion(held.key, held.numbered, replace(post, position=None), self._record, self.time, self._url)
        self._changes.put(POST_VERSIONS, version)
        return version.number

    def post_state(self, held: HeldPost, state: str) -> None:
        """What a reply says of a post that it does not show."""
        self._seen.posts.append(Sighting(held.post.id, state))
        if self.time >= held.last_seen or state == DELETED:  # a stream's segment began before what it tells of
            held.last_seen = max(self.time, held.last_seen)
            if state in (DELETED, PRESENT) and bool(held.deleted) != (state == DELETED):
                self._set_deleted(held, times.iso(self.time) if state == DELETED else "")
            self._changes.put(POSTS, held)

    def _set_deleted(self, held: HeldPost, when: str) -> None:
        held.deleted, held.changed = when, self._changes.harvest_id
        self._changes.tally["deleted"] += bool(when)
        self._changes.journal("deleted" if when else "undeleted", post=str(held.key))
        changes = self._changes
        changes.flush()
        changes.put(POSTS, held)
        for other in changes.current(POSTS, changes.store.among(POSTS, "quotes", held.names)):
            if other.post.repost_of and other is not held and bool(other.deleted) != bool(when):  # it carries the text
                self._seen.posts.append(Sighting(other.post.id, DELETED if when else PRESENT))
                other.deleted, other.changed, other.last_seen = when, changes.harvest_id, self.time
                changes.put(POSTS, other)

    def accounts(self, accounts: Sequence[Account]) -> None:
        changes, platform = self._changes, self._seen.platform
        changes.fetch(PROFILES, [AccountKey(platform, account.id) for account in accounts])
        for account in accounts:
            version = self._profile_version(AccountKey(platform, account.id), account)
            counts = () if account.relay else account_counts(account)
            self._seen.accounts.append(Sighting(account.id, PRESENT, version, counts))

    def _profile_version(self, key: AccountKey, account: Account) -> int | None:
        changes, known = self._changes, self._changes.get(PROFILES, key)
        if known is None:
            changes.put(PROFILES, Profile(key, 0, account, self._record, self.time, self.time))
            return 0
        if self._is_import or self.time < known.last_seen or (account.relay and account.relay != known.account.relay):
            return None
        account = merged_profile(known.account, account)
        if _has_changed(known.account, account):
            changes.put(EARLIER_PROFILES, known)
            known = Profile(key, known.number + 1, account, self._record, self.time, self.time)
        elif account == known.account and not known.closed and self.time - known.last_seen < _SEEN_AGAIN:
            return known.number
        changes.put(PROFILES, replace(known, account=account, last_seen=self.time, closed=""))
        return known.number

    def account_state(self, id: str, state: str, reason: str) -> None:
        """`reason` is why it is not present."""
        self._seen.accounts.append(Sighting(id, state))
        if (known := self._changes.get(PROFILES, AccountKey(self._seen.platform, id))) and known.closed != reason:
            self._changes.put(PROFILES, replace(known, closed=reason))

    def followers(self, id: str, followers: list[str]) -> None:
        self._seen.followed, self._seen.followers = id, followers


def note_listed(observer: Observer, changes: Changes, target: ApiTarget, page: Page) -> None:
    """An account's followers, or the files that a post needed a call for."""
    if isinstance(target, CallTarget) and target.ref.kind == "followers" and target.account:
        observer.followers(target.account, page.members)
    kind = target.ref.kind if target.ref.kind in ("video", "audio") else "image"
    files = [Media(ref.value, kind) for ref in page.refs if ref.platform == WEB]
    held = changes.get(POSTS, target.trail.post) if files and target.trail.post else None
    if held and target.ref in held.post.needs:
        held.files = files
        changes.put(POSTS, held)
