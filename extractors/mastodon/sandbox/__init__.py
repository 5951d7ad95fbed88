"""Mastodon's part of the sandbox."""

from .api import TOKEN, MastodonSandbox
from .objects import post_url, status, status_id

__all__ = ["TOKEN", "MastodonSandbox", "post_url", "status", "status_id"]
