"""Bluesky's part of the sandbox."""

from .api import HANDLE, PASSWORD, BlueskySandbox, uri

__all__ = ["HANDLE", "PASSWORD", "BlueskySandbox", "uri"]
