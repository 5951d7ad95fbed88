"""Digests by which a repost that names no original is matched with the post whose words it repeats."""

import hashlib
import re

from socialcrawl.plugin.model import Post

_LEADING_NAMES = re.compile(r"(?:@\w+ )*")  # a reply has them in one form and lacks them in another
_LAST_LINK = re.compile(r" https?://\S+$")  # so it is with a quote's
_ELLIPSIS = re.compile(r" ?(?:…|\.\.\.)$")
_SHORTEST_CUT = 70  # a repost is cut at 140, where a character may count as two
_STARTS = range(24, 140, 8)  # the lengths at which one that is cut is compared


def _plain(text: str) -> str:
    return _LEADING_NAMES.sub("", " ".join(text.split()), count=1)


def _digest(platform: str, text: str) -> str:
    return hashlib.sha256(f"{platform} {text}".encode(errors="backslashreplace")).hexdigest()[:32]


def repeated_words(platform: str, post: Post) -> str:
    """Empty for any other post. The words follow the first colon."""
    if post.repost_of or not post.repost_author:
        return ""
    text = _plain(post.text.partition(":")[2])
    start = _ELLIPSIS.sub("", text)
    lengths = [length for length in _STARTS if length <= len(start)]
    is_cut = start != text and len(post.text) >= _SHORTEST_CUT and lengths
    return _digest(platform, f"{start[: lengths[-1]]}…" if is_cut else text)


def reposted_author(post: Post) -> str:
    """As a repost names them: by id, or else as @handle."""
    author = post.repost_author
    return (author.id or f"@{author.handle.lower()}") if author else ""


def own_words(platform: str, post: Post) -> set[str]:
    """All that `repeated_words` may give for a repost of it."""
    if post.repost_of or not (text := _plain(post.text)):
        return set()
    starts = (f"{text[:length]}…" for length in _STARTS if length <= len(text))
    return {_digest(platform, each) for each in (text, _LAST_LINK.sub("", text), *starts)}
