"""Digests by which a repost that names no original is matched with the post whose words it repeats."""

import hashlib
import re

from socialcrawl.plugin.model import Post

_LEADING_NAMES = re.compile(r"(?:@\w+ )*")  # a reply has them in one form and lacks them in another
_LAST_LINK = re.compile(r" https?://\S+$")  # so it is with a quote's
_ELLIPSIS = re.compile(r" ?(?:…|\.\.\.)$")
_SHORTEST_CUT = 70  # texts are cut at 140, where a character may count as two
_STARTS = range(24, 140, 8)  # the lengths at which one that is cut is compared


def _plain(text: str) -> str:
    return _LEADING_NAMES.sub("", " ".join(text.split()), count=1)


def _digest(platform: str, text: str) -> str:
    return hashlib.sha256(f"{platform} {text}".encode(errors="backslashreplace")).hexdigest()[:32]


def _digests(platform: str, text: str, is_long: bool, own: str, other: str) -> set[str]:
    """Either may be cut, or both. Each gives its longest start under its `own` name, and all starts under the other's."""
    start = _ELLIPSIS.sub("", text)
    starts = [start[:length] for length in _STARTS if length <= len(start)]
    is_cut = is_long and start != text and bool(starts)
    forms = (f"{own} {starts[-1]}" if is_cut else f"whole {text}", *(f"{other} {each}" for each in starts))
    return {_digest(platform, form) for form in forms}


def repeated_words(platform: str, post: Post) -> set[str]:
    """Empty for any other post. The words follow the first colon."""
    if post.repost_of or not post.repost_author:
        return set()
    return _digests(platform, _plain(post.text.partition(":")[2]), len(post.text) >= _SHORTEST_CUT, "repost", "post")


def reposted_author(post: Post) -> str:
    """As a repost names them: by id, or else as @handle."""
    author = post.repost_author
    return (author.id or f"@{author.handle.lower()}") if author else ""


def own_words(platform: str, post: Post) -> set[str]:
    """They have one in common with the `repeated_words` of each repost of it."""
    if post.repost_of or not (text := _plain(post.text)):
        return set()
    forms, is_long = {text, _LAST_LINK.sub("", text)}, len(post.text) >= _SHORTEST_CUT
    return {digest for form in forms for digest in _digests(platform, form, is_long, "post", "repost")}
