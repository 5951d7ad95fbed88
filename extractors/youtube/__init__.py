"""YouTube, through its Data API."""

from .platform import YouTube

__all__ = ["YouTube"]
