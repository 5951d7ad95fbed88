"""How a view says whom it shows."""

import hashlib

from socialcrawl.collection.withdrawals import Subject


def marker(key: Subject) -> str:
    """Lets a withdrawal find the views that show a post or an account."""
    return hashlib.sha1(str(key).encode()).hexdigest()[:12]
