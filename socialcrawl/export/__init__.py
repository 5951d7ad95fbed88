"""Exports. `export` writes a format; `posts` streams rows. See docs/export.md."""

from socialcrawl.export.formats import export, posts
from socialcrawl.export.selection import Selection

__all__ = ["Selection", "export", "posts"]
