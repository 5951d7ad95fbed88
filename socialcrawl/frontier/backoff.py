"""When a later harvest tries again for what is missing. Nothing is given up."""

from socialcrawl.schema.entry import Entry, gaps_of, is_minor

_DAY = 24 * 3600
_EAGER, _EAGER_MINOR = 3, 1  # failures that are each followed by a try in the very next harvest
_MOST_HARVESTS = 32
_MOST_SECONDS = 30 * _DAY


def is_due(entry: Entry, harvests: int, seconds: float) -> bool:
    """`harvests` have begun since its last try, this one included, and `seconds` have passed."""
    gaps = [gap for gap in gaps_of(entry) if not (gap.final or gap.on_request)]
    if not gaps:
        return False
    eager = _EAGER_MINOR if all(is_minor(entry, gap) for gap in gaps) else _EAGER
    wait = min(1 << min(max(entry.failures - eager, 0), 30), _MOST_HARVESTS)
    return harvests >= wait or seconds >= _MOST_SECONDS
