"""Paging, once for all platforms: down through new posts first, then through each hole in the marks.

The marks grow only on evidence. A page that is empty, short or out of order is none.
"""

import time
import zlib
from dataclasses import dataclass

from msgspec.structs import replace

from socialcrawl.frontier.backdating import highest_of_last, surely_reached
from socialcrawl.plugin.model import Page
from socialcrawl.plugin.platform import Clock, Endpoint
from socialcrawl.schema.causes import CROWDED, UNCONFIRMED
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.marks import Marks
from socialcrawl.schema.target import Paging
from socialcrawl.util import times

MAX_IDLE = 100  # pages in a row with nothing new
MAX_IDLE_PAID = 3
_SETTLED = 60  # seconds after which a paid list is taken to get no more posts with a given time
# Posts arrive late, with times below the mark. Where it is free, so much is read again:
_EACH_HARVEST = 3600
_DAILY = 2 * 24 * 3600
_DAY = 20 * 3600  # a daily harvest is never on the dot
_BACK_DATED = "back-dated posts fill its pages, and would hide any others"
_LATE = "back-dated posts fill its pages, and would hide any that came after it was read"
_MAX_SKIPPED = 4  # pages that are looked at behind an empty one
_LEAST_PAGE = 5  # a shorter one is the whole of a list, and not a server's limit


def _reaches_only(horizon: float) -> str:
    return f"the API reaches back only to {times.iso(horizon)}"


@dataclass
class Pager:
    """Moves one list's paging and marks on. Methods return the next page's paging, or None at the end."""

    endpoint: Endpoint
    marks: Marks
    window: tuple[float | None, float | None]  # since and until
    gaps: list[Gap]

    def first(self, limit: int | None) -> Paging | None:
        clock, (since, until) = self.endpoint.clock, self.window
        if clock is None:
            return Paging(limit=limit)
        if since and until and since >= until:
            return None
        before = clock.position(until) if until and until < time.time() - _SETTLED else None
        paging = self._hole(Paging(limit=limit), before)
        return paging and self._reaching_back(paging, time.time())

    def _hole(self, paging: Paging, before: int | None) -> Paging | None:
        hole = self.marks.hole(before, self._start)
        if hole is None:
            return None
        cursor = "" if self.endpoint.seeks else self.marks.hints.get(hole[1] or 0, "")
        return Paging(*hole, cursor, hole[1], page=paging.page, taken=paging.taken, limit=paging.limit)

    @property
    def _start(self) -> int:
        clock, since = self.endpoint.clock, self.window[0]
        return clock.position(since) if clock and since else 0

    def _reaching_back(self, paging: Paging, now: float) -> Paging:
        """The first call of a harvest, with its lower bound below the mark."""
        clock, ranges = self.endpoint.clock, self.marks.ranges
        if self.endpoint.price or not (clock and ranges) or paging.floor is not None or paging.deep:
            return paging
        deep = not 0 <= now - self.marks.deep + _SETTLED < _DAY
        mark = ranges[-1][1] if self.marks.pending is None else self.marks.pending
        # A late post may lie below the list's end, and the page that holds the last post then shows it.
        bottom = 0 if ranges[0][0] in self.marks.ends and not self.endpoint.of_account else ranges[0][0] - 1
        after = max(mark - clock.ticks * (_DAILY if deep else _EACH_HARVEST), bottom, self._start - 1, 0)
        return replace(paging, after=after, deep=deep, rereads=True)

    def advance(self, paging: Paging, page: Page, size: int, now: float, fresh: int) -> Paging | None:
        """`now` is the server's time, and `fresh` how many of its posts were not held."""
        clock, is_free = self.endpoint.clock, not self.endpoint.price
        if clock and not paging.page and (deeper := self._reaching_back(paging, now)).deep and not paging.deep:
            return replace(deeper, page=1)  # a day has passed by the server's clock, though not by ours
        if not paging.page and paging.after is None:
            self._check_reach(page, now)
        if paging.rereads and self.marks.pending is None and self.marks.ranges:
            self.marks.pending = self.marks.ranges[-1][1]
        if paging.skipped:
            return self._after_skipping(paging, page, now)
        if not (page.posts or page.members or page.refs or page.problems or page.cursor or page.more):
            # The top of a paid list is not read below the mark, so it is empty whenever nothing is new.
            is_top = not paging.cursor and paging.floor is None
            if clock and (is_free or not is_top or (self.endpoint.of_account and paging.after is None)):
                return self._after_empty(paging, page, now)
            if not clock and is_free and self.endpoint.sizes[1] > 1:
                return self._after_empty_without_dates(paging, page)
        step = replace(paging, page=paging.page + 1, cursor=page.cursor, anchored=False, empties=0)
        step.had_room = bool(page.posts) and not self._is_full(paging, page, size)
        has_more = bool(page.cursor) and self.endpoint.seeks  # other lists give a cursor with their last page too
        step.at_end = step.had_room and (paging.anchored or len(page.posts) == 1) and not has_more
        if clock is None:
            moved = len(page.posts) or len(page.members) or len(page.refs)
            gained = fresh if page.posts else moved  # or a limit would stop it at the same place in each harvest
            more, step.listed_any = bool(page.cursor or page.more), paging.listed_any or bool(moved)
        else:
            lowest = -1 if step.after is None else step.after
            below = [
                post.position
                for post in page.posts
                if post.position is not None
                and lowest < post.position
                and (step.floor is None or post.position < step.floor)
            ]
            gained, moved = sum(position not in self.marks for position in below), len(below)
            # An offset is kept a page short, in case posts above it are deleted before it is used.
            more = self._cover(step, page, clock, size, now, paging.cursor if self.endpoint.by_offset else page.cursor)
            if not more:
                self._check_cap(step, gained)
        if page.problems:
            self._note_unreadable(paging, step, page)
        step.taken += gained
        self.marks.posts += gained
        if not more:
            return self._next_hole(step, now)
        if not moved and (page.posts or not page.more):
            # Passing over posts above the hole is the way down for an API that takes no upper bound.
            step.idle += 0 if page.posts and not self.endpoint.seeks else 1
        else:
            step.idle = 0
        cursor, posts = (zlib.crc32(text.encode()) for text in (page.cursor, " ".join(p.id for p in page.posts)))
        if page.cursor and cursor not in paging.cursors and not (posts and posts in paging.cursors):
            step.cursors = [*paging.cursors[-62:], cursor, posts]
            if step.idle < (MAX_IDLE_PAID if self.endpoint.price and page.posts else MAX_IDLE):
                return step
        return step if step.widest and not paging.widest else self.without_cursor(step) or self._stuck(step)

    def _after_empty(self, paging: Paging, page: Page, now: float) -> Paging | None:
        """Servers answer so when they are in trouble too. A list ends there only on more evidence, over two days."""
        marks, step = self.marks, replace(paging, page=paging.page + 1, empties=1)
        if paging.after is not None and paging.floor == paging.after + 1:  # which says nothing of what is below
            return self._next_hole(step, now)
        if again := self._from_the_last_post(step):
            return again
        first_seen = marks.unsure.get(paging.floor or 0)
        if not (paging.empties or first_seen):
            return step
        in_trouble = next((gap.detail for gap in self.gaps if gap.cause == "empty"), "")  # further up the list
        if paging.floor is None and self._holds_a_post(paging) and paging.after and not paging.blind:
            return replace(step, blind=True)  # if that post was only deleted, older ones will show
        if self.endpoint.hides_pages and paging.skipped < _MAX_SKIPPED and not paging.anchored:
            return replace(step, skipped=paging.skipped + 1)
        unfinished = replace(step, rereads=False, deep=False)  # the next harvest reads as far below the mark again
        if page.doubt or in_trouble or self._holds_a_post(paging):
            detail = page.doubt or in_trouble or "a page is empty where a post is known to be"
            self.gaps.append(self._hole_gap("empty", detail, paging))
            return self._next_hole(unfinished, now)
        self._note_bottom(paging, passed=False)
        if paging.floor is None:
            marks.checked = now
            self._note_unconfirmed("it lists no post", paging)
            return self._next_hole(unfinished, now)
        if paging.at_end and not self.endpoint.hides_pages:  # there a page with room proves nothing
            marks.end_at(paging.floor)
        is_confirmed = paging.floor in marks.ends
        if not is_confirmed:
            self._note_unconfirmed("it ends in an empty page", paging)
            step = unfinished
        if is_confirmed and first_seen and not 0 <= now - first_seen + _SETTLED < _DAY:
            marks.cover(0 if paging.after is None else paging.after + 1, paging.floor - 1)
            del marks.unsure[paging.floor]
        elif paging.floor - 1 in marks:  # it was only being read again, and there may be a hole above `after`
            return self._next_hole(replace(step, after=paging.floor - 1), now)
        else:
            marks.unsure = dict([*marks.unsure.items()][-20:]) | {paging.floor: first_seen or now}
        return self._next_hole(step, now)

    def _after_skipping(self, paging: Paging, page: Page, now: float) -> Paging | None:
        """Go on from the first post behind the empty pages. They stay a hole, as a server in trouble gives them too."""
        positions = (post.position for post in page.posts if post.position is not None)
        top = max((at for at in positions if paging.floor is None or at < paging.floor), default=None)
        if top is None:
            return self._after_empty(paging, page, now)
        low = max(top, paging.after or 0)
        self.marks.uncover(low + 1, paging.floor and paging.floor - 1)
        self._note_unconfirmed("a page is empty where its hits are hidden", replace(paging, after=low))
        step = replace(paging, page=paging.page + 1, skipped=0, empties=0, blind=False, at_end=False)
        if low == paging.after:
            return self._next_hole(step, now)
        return replace(step, before=top + 1, floor=top + 1, cursor="", cursors=[], anchored=True)

    def _from_the_last_post(self, step: Paging) -> Paging | None:
        """A call that must show a post, unless the one that came back empty was that already."""
        clock, floor = self.endpoint.clock, step.floor
        if clock and clock.unique and self.endpoint.seeks and floor is not None:
            if step.before == floor + 1 or floor not in self.marks.anchors or floor in self.marks.ends:
                return None
            return replace(step, before=floor + 1, cursor="", cursors=[], empties=0, anchored=True)
        by_position = self.without_cursor(step) if step.cursor else None
        return by_position and replace(by_position, empties=0, anchored=True)

    def _after_empty_without_dates(self, paging: Paging, page: Page) -> Paging | None:
        """Each harvest reads such a list from its start, so what is missed now is not missed for good."""
        if not paging.empties:
            return replace(paging, page=paging.page + 1, empties=1)
        if page.doubt:
            self.gaps.append(Gap("empty", page.doubt))
        elif not paging.listed_any:
            self._note_unconfirmed("it lists nothing", paging)
        return None

    def _note_unconfirmed(self, what: str, paging: Paging) -> None:
        gap = self._hole_gap(UNCONFIRMED, f"{what}, as it would if the server were in trouble", paging)
        self.gaps.append(replace(gap, minor=True))

    def _note_bottom(self, paging: Paging, passed: bool) -> None:
        """If a list ends without showing a post from before the start date, all its posts are due."""
        if paging.after is None or (self.endpoint.ignores_after and paging.after < self._start):
            self.marks.ended = not passed

    def _holds_a_post(self, paging: Paging) -> bool:
        """Whether a post has been seen in the range that was asked for."""
        if paging.floor is not None:
            is_below = paging.floor in self.marks.anchors and paging.floor not in self.marks.ends
            return paging.anchored or (is_below and not paging.cursor)
        # People often delete their newest post, and an account's list has its count to go by.
        return not self.endpoint.of_account and self.marks.newest > (paging.after or 0)

    def _cover(self, step: Paging, page: Page, clock: Clock, size: int, now: float, hint: str) -> bool:
        """Extend the marks by this page, and lower the step's floor. Gives whether the hole has more."""
        after, tie = -1 if step.after is None else step.after, not clock.unique
        positions = [post.position for post in page.posts if post.position is not None]
        # A post dated in the future must not hide everything up to its date.
        latest = clock.position(now + 24 * 3600 if clock.unique else now - _SETTLED)
        if until := self.window[1]:  # what lies beyond it is not cataloged
            latest = min(latest, clock.position(until) - 1)
        if step.floor is None:
            self.marks.checked = now
            top = max((position for position in positions if position <= latest), default=after)
            if top > after or (step.blind and positions):
                self.marks.newest = top
            if not page.posts and not page.cursor:
                self.marks.quiet_from = after
        else:
            top = min(step.floor - 1, latest)
        # An entry that could not be read is asked for again, if that is free.
        is_sound = not page.problems or bool(self.endpoint.price)
        reach, is_crowded = self._reach(step, page, positions, size)
        passed = reach is not None and reach <= after
        if is_crowded and reach is not None and step.floor is not None:
            self._lose_crowded_out(clock, reach, step.floor)
            if step.rereads:
                self._doubt_crowded_out(clock, max(reach, after), step.floor)
            # More of them may have arrived since the mark was set, whatever their dates.
            passed = passed and (reach < self._start or (page.arrived or 0) <= after)
        if passed or not (page.cursor or page.more or self._needs_a_look_below(step, reach)):
            self._note_bottom(step, passed or min(positions, default=after + 1) <= after)
            if is_sound:
                self.marks.cover(after + 1, top)
            return False
        if reach is None:
            if hint and step.floor in self.marks.hints and step.floor == min(positions, default=None):
                self.marks.hints[step.floor] = hint  # it ends where the marks do, and is newer
            return True
        floor = reach + tie  # posts that share its position may be waiting on the next page
        if is_crowded:
            floor = reach
        if floor == step.before and not page.cursor and max(positions) < floor:  # they have now been asked for
            floor = reach
            last = max(positions[-1], page.arrived or 0)
            ends_there = set(positions) == {reach} or (self.endpoint.backdated and last >= reach)
            if self._is_full(step, page, min(size, self._longest_ever or size)) and ends_there:
                if size < self.endpoint.sizes[1] and not (step.widest or self.endpoint.price):
                    step.widest = step.anchored = True
                    return True
                detail = "more posts share one second than a page holds"
                self._lose(Gap(CROWDED, detail, clock.time(reach), clock.time(reach + 1)))
        if min(positions) < max(positions):
            step.longest = max(step.longest, len(page.posts))
            self.marks.longest = max(self.marks.longest, step.longest)
        if is_sound:
            self.marks.cover(floor, top, "" if self.endpoint.seeks else hint)
        step.widest = False
        shows_more = floor > reach or any(after < position < floor for position in positions)
        step.floor, step.anchored = floor, shows_more and not page.cursor
        if (shows_more or clock.unique) and self.endpoint.seeks and floor not in self.marks.anchors:
            self.marks.anchors = [*self.marks.anchors, floor]
        return True

    def _needs_a_look_below(self, step: Paging, reach: int | None) -> bool:
        """Not if the page has come down to what is in hand, or was itself that look."""
        if not self.endpoint.cuts_pages or reach is None or reach in self.marks:
            return False
        return step.floor is None or reach < step.floor - 1

    def _is_full(self, step: Paging, page: Page, size: int) -> bool:
        # Where posts are back-dated, the first page of a hole may be full of old dates.
        longest = (self.endpoint.backdated and self._longest_ever) or step.longest or size
        return len(page.posts) >= min(size, longest)

    @property
    def _longest_ever(self) -> int:
        """A server may give less than is asked for. 0 until a page has shown how much."""
        return self.marks.longest and max(self.marks.longest, _LEAST_PAGE)

    def _reach(self, step: Paging, page: Page, positions: list[int], size: int) -> tuple[int | None, bool]:
        """How far down the page has surely come, and whether back-dated posts crowd out all others there."""
        clock, floor = self.endpoint.clock, step.floor
        if not (clock and self.endpoint.backdated):
            return highest_of_last(positions, 1, floor), False
        reach = surely_reached(positions, floor, clock)
        if reach is None or page.arrived is None:
            return reach, False
        # What the page has no room for arrived before its last post, and so has no later date than that.
        highest = highest_of_last(positions, len(positions), floor)
        if floor is None or page.arrived < floor - 1 or page.arrived == highest:
            return max(reach, page.arrived), False
        if not self._is_full(step, page, size * 9 // 10):  # a few may be hidden after the page is cut
            return reach, False
        return reach if positions == sorted(positions, reverse=True) else highest, True

    def _lose_crowded_out(self, clock: Clock, low: int, floor: int) -> None:
        """No call can show what lies between, as the same back-dated posts fill its page."""
        holes = [hole] if (hole := self.marks.hole(floor, max(low, self._start))) else []
        while hole and hole[0] is not None and (hole := self.marks.hole(hole[0] + 1, max(low, self._start))):
            holes.append(hole)
        if not holes:
            return
        gap = Gap(CROWDED, _BACK_DATED, clock.time((holes[-1][0] or 0) + 1), clock.time(holes[0][1] or floor))
        for known in self.gaps:
            if known.detail == _BACK_DATED and not known.since and known.start == gap.end:  # of the page before
                self.gaps.remove(known)
                gap = replace(gap, end=known.end)
                break
        self._lose(gap)

    def _doubt_crowded_out(self, clock: Clock, low: int, floor: int) -> None:
        """What is in hand there cannot be read again, for posts that came late."""
        start, end = clock.time(low), clock.time(floor)
        is_told = any(gap.cause == CROWDED and (gap.start or 0) <= start and end <= (gap.end or 0) for gap in self.gaps)
        if not is_told and any(first < floor and low <= last for first, last in self.marks.ranges):
            self.gaps.append(Gap(CROWDED, _LATE, start, end, final=True, minor=True))

    def _note_unreadable(self, paging: Paging, step: Paging, page: Page) -> None:
        clock, detail = self.endpoint.clock, page.problems[0]
        start, end = (clock.time(at) if clock and at else None for at in (step.floor, paging.floor))
        gap = Gap("unreadable", f"{detail} (on a page with {len(page.posts):,} other posts)", start, end)
        if self.endpoint.price:
            self._lose(gap)
        else:
            self.gaps.append(gap)

    def _check_reach(self, page: Page, now: float) -> None:
        start, horizon = max(page.began or now, self.marks.checked), now - (self.endpoint.window or now)
        if start < horizon:
            self._lose(Gap("expired", _reaches_only(horizon), start, horizon))

    def _check_cap(self, step: Paging, gained: int) -> None:
        cap = self.endpoint.cap
        if cap and gained + (self.marks.posts if step.after is None else step.taken) >= 0.95 * cap:
            if why := self.endpoint.why_capped:
                self._lose(self._hole_gap("cap", why, replace(step, floor=step.before or self.marks.newest + 1)))
            else:
                self._lose(self._hole_gap("cap", f"the API gives only the newest {cap:,} posts", step))

    def _next_hole(self, step: Paging, now: float) -> Paging | None:
        if step.deep or not self.marks.deep:
            self.marks.deep = now
        if step.rereads:
            self.marks.pending = None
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
        detail, was_empty = _reaches_only(horizon), paging.floor in self.marks.unsure
        if paging.after is not None and not paging.blind:
            lost = replace(self._hole_gap("expired", detail, paging), end=horizon)
            covered = any(end == paging.after for _, end in self.marks.ranges) or paging.after == self.marks.quiet_from
            if paging.before is None and covered:  # nothing was posted between the mark and the last look
                lost = replace(lost, start=max(lost.start or 0, self.marks.checked))
            if (lost.start or 0) < horizon:
                self._lose(replace(lost, minor=was_empty))
            return replace(paging, blind=True, cursor="")
        if paging.before is None:
            return self._stuck(paging)
        if not paging.blind:
            self._lose(replace(self._hole_gap("expired", detail, paging), minor=was_empty))
        self.marks.cover(0 if paging.after is None else paging.after + 1, paging.before - 1)
        return self._next_hole(paging, now)

    def _lose(self, gap: Gap) -> None:
        """The marks pass over it, so its gap must last. One that starts where an earlier one did takes its place."""
        for number, known in enumerate(self.gaps):
            if known.final and (known.cause, known.start) == (gap.cause, gap.start) and known.detail != _LATE:
                end = gap.end and known.end and max(gap.end, known.end)
                self.gaps[number] = replace(gap, end=end, final=True, since=known.since)
                return
        self.gaps.append(replace(gap, final=True))

    def gap(self, cause: str, detail: str, paging: Paging | None) -> Gap:
        """A gap over what is left of the current hole, and all the holes below it."""
        lowest = paging
        while lowest and lowest.after is not None and (below := self._hole(lowest, lowest.after + 1)):
            lowest = below
        return self._hole_gap(cause, detail, paging and lowest and replace(paging, after=lowest.after))

    def _hole_gap(self, cause: str, detail: str, paging: Paging | None) -> Gap:
        clock = self.endpoint.clock
        if clock is None or paging is None:
            return Gap(cause, detail)
        start, end = (None if bound is None else clock.time(bound) for bound in (paging.after, paging.floor))
        return Gap(cause, detail, start, end or self.window[1])
