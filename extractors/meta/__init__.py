"""Facebook Pages and Instagram's professional accounts, through Meta's Graph API."""

from .facebook import Facebook
from .instagram import Instagram

__all__ = ["Facebook", "Instagram"]
