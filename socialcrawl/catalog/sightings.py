"""Notes each sighting of a post or a profile, and tells a new version from one that is known."""

from collections.abc import Sequence

from msgspec.structs import replace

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

    def __init__(self, changes: Changes, capture: Capture) -> None:
        assert capture.record is not None
        job = capture.job
        self._changes = changes
        self._record, self._url, self._is_import = capture.record, capture.exchange.url, bool(job.importer)
        self.time = round(capture.exchange.started, 3)
        self.returned: list[HeldPost] = []  # that had been found deleted
        source = "import" if job.importer else "stream" if job.stream else "call"
        self._seen = Sightings(self._record, self.time, self._url, changes.harvest_id, job.target.platform, source)
        changes.parcel.sightings.append(self._seen)

    def new_post(self, held: HeldPost, imported: HeldPost | None) -> None:
        """It may take the place of an `imported` one, which stays as a version if it has been edited since."""
        held.seen = held.last_seen = self.time
        if imported:
            if edition(imported.post) < edition(held.post):
                self._supersede(imported, held.post)
            held.version, held.earlier = imported.version, imported.earlier
        self._note(held.post, held.version)

    def _note(self, post: Post, version: int | None) -> None:
        counts = () if post.relay else post_counts(post)  # another server knows only some of the likes
        self._seen.posts.append(Sighting(post.id, PRESENT, version, counts, post.poll.votes if post.poll else ()))

    def post(self, held: HeldPost, post: Post, context: bool) -> bool:
        """A post that is held. Gives False if this is another version, of which `held` now has the later."""
        old = held.post
        self._changes.put(POSTS, held)
        is_unproved = self._is_import and not held.imported and edition(post) >= edition(old)
        if (post.relay and post.relay != old.relay) or is_unproved:
            self._note(post, None)  # second-hand
            return True
        is_latest = self.time >= held.last_seen
        # A post that comes along with another, or has yet to be completed, may lack some of its text.
        is_partial = context or held.context or old.needs or post.needs or post.repost_of
        comparable = not (is_partial or self._is_import) and old.relay == post.relay
        is_same = edition(post) == edition(old) and (not comparable or _wording(post) == _wording(old))
        if is_same:
            self._note(post, held.version)
            held.seen = min(held.seen or self.time, self.time)
        elif edition(post) > edition(old) or (edition(post) == edition(old) and is_latest):
            self._supersede(held, post)
        else:
            self._note(post, self._earlier_version(held, post))
        if is_latest and not self._is_import:
            self._bring_up_to_date(held, post, is_same)
        return is_same

    def _supersede(self, held: HeldPost, post: Post) -> None:
        old = held.post
        self._changes.put(POST_VERSIONS, PostVersion(held.key, held.version, old, held.record, held.seen, held.via))
        self._changes.journal("edit", post=str(held.key), before=held.record, after=self._record)
        held.earlier += 1
        held.version, held.record, held.seen, held.via = held.earlier, self._record, self.time, self._url
        held.post = replace(post, aliases=[*dict.fromkeys((*old.aliases, *post.aliases))], position=None)
        held.post.created_at = old.created_at if post.edit_of and old.created_at else post.created_at
        held.changed = self._changes.harvest_id
        self._note(post, held.version)

    def _earlier_version(self, held: HeldPost, post: Post) -> int:
        """The number of one that came late, as from a cache."""
        changes = self._changes
        changes.flush()
        for version in changes.store.scan(POST_VERSIONS, "post", held.key):
            if edition(version.post) == edition(post) and (
                edition(post) != edition(held.post) or _wording(version.post) == _wording(post)
            ):
                return version.number
        held.earlier += 1
        held.post = replace(held.post, aliases=[*dict.fromkeys((*held.post.aliases, *post.aliases))])
        earlier = replace(post, position=None)
        changes.put(POST_VERSIONS, PostVersion(held.key, held.earlier, earlier, self._record, self.time, self._url))
        changes.put(POSTS, held)
        return held.earlier

    def _bring_up_to_date(self, held: HeldPost, post: Post, is_same: bool) -> None:
        if held.deleted and self.time > held.last_seen:
            self._set_deleted(held, "")
            self.returned.append(held)
        held.last_seen = self.time
        if not post.relay and any(count is not None for count in post_counts(post)):
            held.counts = post_counts(post)
        if is_same:
            old = held.post
            held.post = replace(
                old,
                poll=post.poll or old.poll,
                sensitive=post.sensitive or old.sensitive,
                withheld_in=post.withheld_in or old.withheld_in,
                licence=post.licence or old.licence,
            )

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
        elif account == known.account and self.time - known.last_seen < _SEEN_AGAIN:
            return known.number
        changes.put(PROFILES, replace(known, account=account, last_seen=self.time))
        return known.number

    def account_state(self, id: str, state: str) -> None:
        self._seen.accounts.append(Sighting(id, state))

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
