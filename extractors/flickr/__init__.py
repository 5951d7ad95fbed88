"""Flickr, through its REST API."""

from .platform import Flickr

__all__ = ["Flickr"]
