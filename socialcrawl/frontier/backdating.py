"""How far down a page has come, in a list where an old date may stand among new ones."""

from itertools import accumulate, pairwise

from socialcrawl.plugin.platform import Clock

_DAY = 20 * 3600
_LEAP = 10  # times the span of the page so far


def surely_reached(positions: list[int], floor: int | None, clock: Clock) -> int | None:
    """By the dates alone. A few back-dated posts must not make the list skip years."""
    return _before_a_leap(positions, floor, clock) or highest_of_last(positions, max(2, len(positions) // 4), floor)


def highest_of_last(positions: list[int], count: int, floor: int | None) -> int | None:
    """Of the last so many that lie below the floor, or else of all that do."""
    for candidates in (positions[-count:], positions):
        if below := [position for position in candidates if floor is None or position < floor]:
            return max(below)
    return None


def _before_a_leap(positions: list[int], floor: int | None, clock: Clock) -> int | None:
    """If the rest of a page is far older than its start, that may be a run of back-dated posts."""
    highest = list(accumulate(reversed(positions), max))[::-1]  # from each post on
    for edge, rest in pairwise(highest):
        is_leap = edge - rest > max(_DAY * clock.ticks, _LEAP * (highest[0] - edge))
        if is_leap and (floor is None or edge < floor - 1):
            return edge
    return None
