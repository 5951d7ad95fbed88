"""Marks: the ranges of a newest-first list that are in hand."""

from msgspec import Struct


class Marks(Struct, omit_defaults=True):
    ranges: list[tuple[int, int]] = []  # inclusive, ascending, never touching
    hints: dict[int, str] = {}  # the cursor that goes on below a range, by the range's start
    checked: float = 0  # the server's time when the top of the list was last read
    posts: int = 0
    languages: tuple[str, ...] = ()  # that the platform was asked to keep to
    deep: float = 0  # the server's time when the two days below the mark were last read
    pending: int | None = None  # the mark at the start of a reading below it that has not come to its end
    unsure: dict[int, float] = {}  # the positions below which a page was empty, and since when
    ends: list[int] = []  # those of them where another page, or a count, says that the list ends
    anchors: list[int] = []  # starts of ranges with a post at or just below them, which a call can ask for again
    ended: bool = False  # the list was read to its end, and showed no post from before the start date
    quiet_from: int | None = None  # the lower bound of the last call that found the top empty
    longest: int = 0  # the most posts that a page has held
    newest: int = 0  # the position of the newest post, when the top was last read
    deficit: int | None = None  # posts that the platform counted, but did not list, when all was last read
    recounted: float = 0  # when that was
    chase: tuple[str, int] | None = None  # the harvest that began to read all again, and the deficit then
    vain_recounts: int = 0  # in a row

    def __contains__(self, position: int) -> bool:
        return any(start <= position <= end for start, end in self.ranges)

    def cover(self, low: int, high: int, cursor: str = "") -> None:
        if low > high:
            return
        if cursor:
            self.hints[low] = cursor
        apart = []
        for start, end in self.ranges:
            if end + 1 < low or start > high + 1:
                apart.append((start, end))
            else:
                low, high = min(low, start), max(high, end)
        self._set_ranges([*apart, (low, high)])

    def uncover(self, low: int, high: int | None) -> None:
        """So that each harvest asks for it again. None is no bound."""
        below = [(start, min(end, low - 1)) for start, end in self.ranges if start < low]
        above = [(max(start, high + 1), end) for start, end in self.ranges if high is not None and end > high]
        self._set_ranges(below + above)

    def _set_ranges(self, ranges: list[tuple[int, int]]) -> None:
        self.ranges = sorted(ranges)
        starts = [start for start, _ in self.ranges]
        self.hints = {start: self.hints[start] for start in starts if start in self.hints}
        self.anchors = [start for start in starts if start in self.anchors]
        self.ends = [start for start in starts if start in self.ends]

    def end_at(self, position: int) -> None:
        if position not in self.ends:
            self.ends = [*self.ends, position]

    def forget_ranges(self) -> None:
        """So that the whole list is read again."""
        self.ranges, self.hints, self.unsure, self.pending, self.posts = [], {}, {}, None, 0
        self.anchors, self.ends = [], []

    def forget_from(self, position: int) -> None:
        """So that the list is read again down to there."""
        self.uncover(position, None)
        self.pending = None
        if not self.ranges:
            self.forget_ranges()

    def hole(self, before: int | None, since: int = 0) -> tuple[int | None, int | None] | None:
        """The highest hole below `before` and from `since` up, as exclusive bounds. None is no bound."""
        after = since - 1
        for start, end in reversed(self.ranges):
            if before is None or end + 1 < before:
                after = max(after, end)
                break
            before = min(before, start)
        if before is not None and after + 1 >= before:
            return None
        return (after if after >= 0 else None), before
