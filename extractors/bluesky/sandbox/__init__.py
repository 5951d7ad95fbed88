"""Bluesky's part of the sandbox."""

from .api import HANDLE, PASSWORD, BlueskySandbox
from .objects import uri

__all__ = ["HANDLE", "PASSWORD", "BlueskySandbox", "uri"]
