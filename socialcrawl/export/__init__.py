"""Exports. `export` writes a format; `posts` streams rows. See docs/export.md."""

from socialcrawl.export.formats import export, posts
from socialcrawl.export.selection import Selection
from socialcrawl.util.export_formats import FORMATS

__all__ = ["FORMATS", "Selection", "export", "posts"]
