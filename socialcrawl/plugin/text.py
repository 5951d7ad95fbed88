"""Which characters a seed may hold."""

import re

# Control characters, spaces other than the plain one, overrides of the writing direction, and surrogates.
_UNREADABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|[^\S ]")


def is_readable(text: str) -> bool:
    """Unlike `str.isprintable`, this takes joiners, half-spaces and characters that are newer than Python."""
    return text.isprintable() or not _UNREADABLE.search(text)
