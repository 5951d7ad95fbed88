"""Reads the values that platforms write in more than one way."""

from typing import Any

from socialcrawl.plugin import Post, iso, seconds


def count(value: Any) -> int | None:
    """It may come as text. One that is hidden or vague, such as -1 or "100+", is None."""
    return int(value) if str(value).isdecimal() else None


def listed(value: Any) -> list[Any]:
    """A single entry may come without its list."""
    return value if isinstance(value, list) else [value] if value else []


def dated(post: Post, date: str) -> Post:
    """For a list whose order is that of the posts' seconds."""
    post.position = int(seconds(date))
    post.created_at = iso(post.position)
    return post
