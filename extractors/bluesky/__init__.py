"""Bluesky, through the AppView."""

from .platform import Bluesky

__all__ = ["Bluesky"]
