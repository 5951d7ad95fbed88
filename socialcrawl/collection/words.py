"""Digests by which a repost that names no original is matched with the post whose words it repeats."""

import hashlib

from socialcrawl.plugin.model import Post

_KEPT = 90  # characters that a repost has at the least, if it is cut


def _digest(platform: str, author: str, text: str) -> str:
    return hashlib.sha256(f"{platform} {author.lower()} {text}".encode(errors="backslashreplace")).hexdigest()[:32]


def repeated_words(platform: str, post: Post) -> str:
    """Empty for any other post. The words follow the first colon."""
    if post.repost_of or not (author := post.repost_author):
        return ""
    text = post.text.partition(":")[2].strip()
    is_cut = text.endswith(("…", "...")) and len(text) > _KEPT
    return _digest(platform, author.id or f"@{author.handle}", f"{text[:_KEPT]}…" if is_cut else text)


def own_words(platform: str, post: Post, handles: set[str]) -> set[str]:
    """All that `repeated_words` may give for a repost of it, where its author has had these handles."""
    if post.repost_of or post.repost_author or not (text := post.text.strip()):
        return set()
    texts = (text, f"{text[:_KEPT]}…") if len(text) > _KEPT else (text,)
    authors = (post.author_id, *(f"@{handle}" for handle in handles))
    return {_digest(platform, author, each) for author in authors for each in texts}
