"""Tumblr, through API v2."""

from .platform import Tumblr

__all__ = ["Tumblr"]
