"""Digests by which a repost that names no original is matched with the post whose words it repeats."""

import hashlib
import re
from collections.abc import Iterable, Sequence

from socialcrawl.plugin.model import Post

_LEADING_NAMES = re.compile(r"(?:@\w+ )*")  # a reply has them in one form and lacks them in another
_LAST_LINK = re.compile(r" https?://\S+$")  # so it is with a quote's
_ELLIPSIS = re.compile(r" ?(?:…|\.\.\.)$")
_SHORTEST_CUT = 70  # texts are cut at 140, where a character may count as two
_STARTS = range(24, 140, 8)  # the lengths at which one that is cut is compared
# What outlasts an erasure must not let a text be guessed piece by piece. So these lie far apart, and the digest of
# the first is too short to confirm a guess.
_LASTING_STARTS = (24, 56, 104)
_SHORT_DIGEST = 4


def _plain(text: str) -> str:
    return _LEADING_NAMES.sub("", " ".join(text.split()), count=1)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _digests(platform: str, text: str, is_long: bool, own: str, other: str, lasting: bool) -> set[str]:
    """Either may be cut, or both. Each gives its longest start under its `own` name, and all starts under the other's."""
    start = _ELLIPSIS.sub("", text)
    wanted: Sequence[int] = _LASTING_STARTS if lasting else _STARTS
    lengths = [length for length in wanted if length <= len(start)]

    def of_start(name: str, length: int) -> str:
        whole = digest(f"{platform} {name} {start[:length]}")
        return f"{name} {whole[:_SHORT_DIGEST]}" if lasting and length == lengths[0] else whole

    is_cut = is_long and start != text and bool(lengths)
    first = of_start(own, lengths[-1]) if is_cut else digest(f"{platform} whole {text}")
    return {first, *(of_start(other, length) for length in lengths)}


def is_vague(post: Post) -> bool:
    """A repost that lacks the id of its original, or of that one's author."""
    return post.repost_author is not None and not (post.repost_of and post.repost_author.id)


def repeated_words(platform: str, post: Post, lasting: bool = False) -> set[str]:
    """Empty for any other post. The words follow the first colon."""
    if post.repost_of or not post.repost_author:
        return set()
    text, is_long = _plain(post.text.partition(":")[2]), len(post.text) >= _SHORTEST_CUT
    return _digests(platform, text, is_long, "repost", "post", lasting)


def reposted_author(post: Post) -> str:
    """As a repost names them: by id, or else as @handle."""
    author = post.repost_author
    return (author.id or f"@{author.handle.lower()}") if author else ""


def author_names(post: Post, other_handles: Iterable[str] = ()) -> set[str]:
    """The ways in which a repost may name the post's author."""
    return {post.author_id, *(f"@{handle.lower()}" for handle in (post.author, *other_handles) if handle)}


def own_words(platform: str, post: Post, lasting: bool = False) -> set[str]:
    """They have one in common with the `repeated_words` of each repost of it."""
    if post.repost_of or not (text := _plain(post.text)):
        return set()
    forms, is_long = {text, _LAST_LINK.sub("", text)}, len(post.text) >= _SHORTEST_CUT
    return {each for form in forms for each in _digests(platform, form, is_long, "post", "repost", lasting)}


def said_by(authors: Iterable[str], words: set[str]) -> set[str]:
    return {f"{author} {each}" for author in authors for each in words}
