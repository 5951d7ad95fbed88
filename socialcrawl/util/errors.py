"""Errors that are shown to the operator as a message, without a traceback."""


class SocialcrawlError(Exception):
    """The command failed."""

    exit_status = 1


class InputError(SocialcrawlError):
    """Wrong usage or input."""

    exit_status = 2


class BusyError(SocialcrawlError):
    """Another command holds the collection."""


class NotAtHand(SocialcrawlError):
    """A WARC of the collection's own is needed, and lies on storage that is away."""
