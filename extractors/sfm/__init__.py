"""Social Feed Manager's WARCs and collection folders."""

from .importer import SocialFeedManager

__all__ = ["SocialFeedManager"]
