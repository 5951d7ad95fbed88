"""X, through API v2."""

from .platform import X

__all__ = ["X"]
