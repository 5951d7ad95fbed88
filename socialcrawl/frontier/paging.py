"""Paging, once for all platforms: down through new posts first, then through each hole in the marks."""

import time
import zlib
from dataclasses import dataclass

from msgspec.structs import replace

from socialcrawl.plugin.model import Page
from socialcrawl.plugin.platform import Clock, Endpoint
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.marks import Marks
from socialcrawl.schema.target import Paging
from socialcrawl.util import times

MAX_IDLE = 100  # pages in a row with nothing new
MAX_IDLE_PAID = 3
_SETTLED = 60  # seconds after which no more posts arrive with a given time


@dataclass
class Pager:
    """Moves one list's paging and marks on. Methods return the next page's paging, or None at the end."""

    endpoint: Endpoint
    marks: Marks
    window: tuple[float | None, float | None]  # since and until
    gaps: list[Gap]

    def first(self, limit: int | None) -> Paging | None:
        clock, (since, until) = self.endpoint.clock, self.window
        if clock and since and until and since >= until:
            return None
        before = clock.position(until) if clock and until and until < time.time() - _SETTLED else None
        return self._hole(Paging(limit=limit), before) if clock else Paging(limit=limit)

    def _hole(self, paging: Paging, before: int | None) -> Paging | None:
        clock, since = self.endpoint.clock, self.window[0]
        hole = self.marks.hole(before, clock.position(since) if clock and since else 0)
        if hole is None:
            return None
        cursor = "" if self.endpoint.seeks else self.marks.hints.get(hole[1] or 0, "")
        return Paging(*hole, cursor, hole[1], page=paging.page, taken=paging.taken, limit=paging.limit)

    def advance(self, paging: Paging, page: Page, size: int, now: float) -> Paging | None:
        clock = self.endpoint.clock
        step = replace(paging, page=paging.page + 1, cursor=page.cursor)
        more = bool(page.cursor or page.more)
        if clock is None:
            gained = len(page.posts) or len(page.members) or len(page.refs)
        else:
            more = more and not self._only_ties(step, page, size)
            gained, more = self._cover(step, page, clock, more, now)
        step.taken += gained
        self.marks.posts += gained
        if not more:
            return self._next_hole(step)
        if not gained and (page.posts or not page.more):
            # Passing over posts above the hole is the way down for an API that takes no upper bound.
            step.idle += 0 if page.posts and not self.endpoint.seeks else 1
        else:
            step.idle = 0
        checksum = zlib.crc32(page.cursor.encode())
        if page.cursor and checksum not in paging.cursors:
            step.cursors = [*paging.cursors[-31:], checksum]
            if step.idle < (MAX_IDLE_PAID if self.endpoint.price and page.posts else MAX_IDLE):
                return step
        return self.without_cursor(step) or self._stuck(step)

    def _only_ties(self, step: Paging, page: Page, size: int) -> bool:
        """Asked by position, a list ends with a page that holds only the last position again."""
        positions = {post.position for post in page.posts} - {None}
        if page.cursor or step.before is None or positions != {step.before - 1}:
            return False
        if len(page.posts) >= size:  # more share it than a page holds, and no cursor leads past them
            self._lose(Gap("paging", "more posts share one second than a page holds"))
            self.marks.cover(step.before - 1, step.before - 1)
            step.floor = step.before - 1
        return len(page.posts) < size

    def _cover(self, step: Paging, page: Page, clock: Clock, more: bool, now: float) -> tuple[int, bool]:
        """Extend the marks by this page. Gives the count of new posts, and whether the hole has more."""
        after = -1 if step.after is None else step.after
        positions = [post.position for post in page.posts if post.position is not None]
        gained = sum(after < position and (step.floor is None or position < step.floor) for position in positions)
        if step.floor is None:
            self.marks.checked = now
        # A post dated in the future must not hide everything up to its date.
        latest = clock.position(now + 24 * 3600 if clock.unique else now - _SETTLED)
        plausible = [position for position in positions if position <= latest]
        top = max(plausible, default=after) if step.floor is None else step.floor - 1
        more = more and min(positions, default=after + 1) > after
        if not more:
            self._check_cap(step, gained)
            self.marks.cover(after + 1, top)
        elif positions:
            # Posts that share the last one's position may be waiting on the next page.
            floor = min(positions) + (not clock.unique)
            if floor <= top:
                self.marks.cover(floor, top, "" if self.endpoint.seeks else page.cursor)
            if step.floor is None or floor < step.floor:
                step.floor = floor
        return gained, more

    def _check_cap(self, step: Paging, gained: int) -> None:
        cap = self.endpoint.cap
        if cap and gained + (self.marks.posts if step.after is None else step.taken) >= 0.95 * cap:
            self._lose(self.gap("cap", f"the API gives only the newest {cap:,} posts", step))

    def _next_hole(self, step: Paging) -> Paging | None:
        return None if self.endpoint.clock is None or step.after is None else self._hole(step, step.after + 1)

    def without_cursor(self, paging: Paging) -> Paging | None:
        """Go on by position, where that gets further down than the call just made."""
        if self.endpoint.seeks and paging.floor is not None and paging.floor != paging.before:
            return replace(paging, before=paging.floor, cursor="", cursors=[], idle=0)
        return None

    def _stuck(self, step: Paging) -> Paging | None:
        self.gaps.append(self.gap("paging", "the API's paging goes round in a circle", step))
        return None

    def too_old(self, paging: Paging, now: float) -> Paging | None:
        """A bound was refused. Ask without the lower one; if that was not it, the whole hole is out of reach."""
        horizon = now - (self.endpoint.window or 0)
        detail = f"the API reaches back only to {times.iso(horizon)}"
        if paging.after is not None and not paging.blind:
            lost = replace(self.gap("expired", detail, paging), end=horizon)
            covered = any(end == paging.after for _, end in self.marks.ranges)
            if paging.before is None and covered:  # nothing was posted between the mark and the last look
                lost = replace(lost, start=max(lost.start or 0, self.marks.checked))
            if (lost.start or 0) < horizon:
                self._lose(lost)
            return replace(paging, blind=True, cursor="")
        if paging.before is None:
            return self._stuck(paging)
        if not paging.blind:
            self._lose(self.gap("expired", detail, paging))
        self.marks.cover(0 if paging.after is None else paging.after + 1, paging.before - 1)
        return self._next_hole(paging)

    def _lose(self, gap: Gap) -> None:
        """The marks pass over it, so its gap must last. One that starts where an earlier one did takes its place."""
        for number, known in enumerate(self.gaps):
            if known.final and (known.cause, known.start) == (gap.cause, gap.start):
                self.gaps[number] = replace(gap, final=True, since=known.since)
                return
        self.gaps.append(replace(gap, final=True))

    def gap(self, cause: str, detail: str, paging: Paging | None) -> Gap:
        """A gap over what is left of the current hole."""
        clock = self.endpoint.clock
        if clock is None or paging is None:
            return Gap(cause, detail)
        start, end = (None if bound is None else clock.time(bound) for bound in (paging.after, paging.floor))
        return Gap(cause, detail, start, end)
