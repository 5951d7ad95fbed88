"""Each different thing that a post or a profile has said, oldest first."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from socialcrawl.catalog.sightings import edition
from socialcrawl.plugin.model import Account, Media, Post
from socialcrawl.schema.history import EARLIER_PROFILES, POST_VERSIONS, PROFILES, PostVersion, Profile
from socialcrawl.schema.keys import AccountKey
from socialcrawl.schema.tables import HeldAccount, HeldPost
from socialcrawl.store import Store
from socialcrawl.util import times


def post_versions(store: Store, held: HeldPost) -> list[PostVersion]:
    earlier = store.scan(POST_VERSIONS, "post", held.key) if held.earlier else ()
    own = PostVersion(held.key, held.version, held.post, held.record, captured_at(held), held.via, held.files)
    return sorted((*earlier, own), key=lambda version: (edition(version.post), version is own, version.seen))


def as_of(held: HeldPost, version: PostVersion) -> HeldPost:
    post = replace(version.post, url=held.post.url, relay=held.post.relay)
    return replace(held, post=post, files=version.files, seen=version.seen)


def captured_at(held: HeldPost) -> float:
    """If its WARC was not at hand when history was read, only its harvest is known."""
    return held.seen or times.seconds(times.from_digits(held.harvest))


def profile_versions(store: Store, key: AccountKey) -> list[Profile]:
    latest = store.get(PROFILES, key)
    earlier = store.scan(EARLIER_PROFILES, "account", key) if latest and latest.number else ()
    return [*sorted(earlier, key=lambda profile: profile.number), latest] if latest else []


def account_at(profiles: list[Profile], held: HeldAccount, moment: float) -> Account:
    """As it was then, or else as it was first seen."""
    then = [profile for profile in profiles if profile.seen <= moment]
    return then[-1].account if then else profiles[0].account if profiles else held.account


def wording(post: Post) -> str:
    """All that an edit can change, as one text to compare."""
    return "\n".join(_lines(post))


def _lines(post: Post) -> Iterator[str]:
    if post.warning:
        yield f"Content warning: {post.warning}"
    yield post.text
    if tags := [f"#{tag}" for tag in post.tags if f"#{tag}".lower() not in post.text.lower()]:
        yield " ".join(tags)
    for link in post.links:
        if link.title or (link.short or link.url) not in post.text:
            yield f"Link: {link.url} {link.title}".rstrip()
    yield from attachments(post.poll.options if post.poll else (), post.media)


def attachments(options: Iterable[str], files: Iterable[Media]) -> Iterator[str]:
    yield from (f"Poll: {option}" for option in options)
    for media in files:
        yield f"{media.kind.capitalize()}: {media.url.partition('?')[0].rpartition('/')[2]} {media.alt}".rstrip()
