"""X's part of the sandbox."""

from .api import TOKEN, XSandbox
from .objects import post_id, post_url

__all__ = ["TOKEN", "XSandbox", "post_id", "post_url"]
