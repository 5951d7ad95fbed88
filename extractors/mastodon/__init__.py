"""Mastodon, on any server."""

from .platform import Mastodon

__all__ = ["Mastodon"]
