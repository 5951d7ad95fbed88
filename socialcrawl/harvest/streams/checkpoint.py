"""What the store knows of a stream: its cursor, when it was last heard, and what it missed."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from socialcrawl.catalog.intake import Intake
from socialcrawl.catalog.stream import add_gap, set_seed_gap, stream_entry
from socialcrawl.config.guarded_platform import GuardedPlatform, GuardedStream
from socialcrawl.plugin.model import Ref
from socialcrawl.reports.seeds import seed_entry
from socialcrawl.schema.entry import Gap, Outcome
from socialcrawl.schema.keys import call_key
from socialcrawl.schema.tables import ENTRIES, STREAMS, Seed, StreamState
from socialcrawl.schema.target import NO_TIME, CallTarget, Target, Trail, Window
from socialcrawl.util import times

_OVERLAP = 15  # seconds by which a fill reaches into the time that was streamed
_LATE_BEAT = 1.1  # times the usual interval
_NAMED = 5
_DAY = 24 * 3600


class Fill(NamedTuple):
    """A list that is asked for what a stream missed of a seed."""

    listed: Ref
    seed: Ref
    window: Window


def _target(ref: Ref) -> Target:
    return CallTarget(ref, Trail(ref, "I"))


def carry(seeds: Sequence[Ref], fills: Sequence[Fill], intake: Intake) -> None:
    """What a new connection does to the frontier. No capture shows it, so a rebuild has it from the journal."""
    for ref in seeds:
        entry = seed_entry(intake.changes, ref) or intake.frontier.entry(_target(ref))
        if not entry.queue:
            # What a crawl of this seed lacks is still missing.
            entry.outcome = entry.outcome if entry.gaps or entry.refused else Outcome.CAPTURED
            entry.captured, entry.asked = intake.changes.harvest_id, NO_TIME
            intake.changes.put(ENTRIES, entry)
    for fill in fills:
        if intake.frontier.plugins.can_ask(fill.listed):  # a rebuild may lack its plugin
            intake.discovery.seed(Seed(fill.listed), fill.seed, fill.window)
    intake.admit()


def _left_out_key(ref: Ref) -> str:
    return f"left out {ref}"


def _keep(state: StreamState, intake: Intake) -> None:
    intake.changes.put(STREAMS, state)
    intake.changes.journal("stream", state=state, until=times.iso(time.time()))


def note_left_out(refs: Sequence[Ref], intake: Intake) -> None:
    """The first stream that carries such a seed asks for what it has posted since."""
    for key in map(_left_out_key, refs):
        if not ((known := intake.changes.get(STREAMS, key)) and known.heard):
            _keep(StreamState(key, heard=intake.changes.harvest.started), intake)


class StreamCheckpoint:
    def __init__(self, platform: GuardedPlatform, stream: GuardedStream) -> None:
        self.platform = platform
        self._stream = stream
        self.key = call_key(Ref(platform.name, "stream", stream.name))
        self.state = StreamState(self.key)
        self.listening = False
        self.silenced = 0.0  # when the platform was told to stop, if the connection was read on after that
        self._began = time.time()
        self._refused: dict[int, str] = {}

    def target(self, number: int) -> Target:
        return _target(self._stream.seeds[number].ref)

    @property
    def _carried(self) -> dict[int, Ref]:
        return {number: seed.ref for number, seed in enumerate(self._stream.seeds) if number not in self._refused}

    def _fill(self, ref: Ref) -> Ref | None:
        """The list that can be asked for what the stream missed of a seed."""
        fill = self.platform.fill(ref)
        return fill if fill and not self.platform.missing_credentials(fill.kind, fill.value) else None

    @property
    def _unfillable(self) -> str:
        """The seeds that have no such list, in words."""
        refs = [str(ref) for ref in self._carried.values() if not self._fill(ref)]
        return ", ".join(refs[:_NAMED]) + (f" and {len(refs) - _NAMED:,} more" if len(refs) > _NAMED else "")

    @property
    def cost_of_a_break(self) -> str:
        """Why it must not be closed and started again unasked, if so."""
        if self._stream.price:
            return f"{self.key} is paid for, and a new harvest would bring a new budget"
        lost = "" if self._stream.replays else self._unfillable
        return lost and f"what it missed of {lost} could not be had again"

    def load(self, intake: Intake) -> None:
        self.state = intake.changes.get(STREAMS, self.key) or StreamState(self.key)
        if (ahead := self.state.heard - time.time()) > _OVERLAP:
            # The clock was wrong, so the break began at some unknown time. Asking for too much loses nothing.
            self.state.heard = time.time() - max(ahead, _DAY)
            self.state.cursor, self.state.reached = self._stream.cursor_at(self.state.heard), 0

    def refuse(self, reasons: dict[int, str], intake: Intake) -> None:
        self._refused = reasons
        for number, seed in enumerate(self._stream.seeds):
            reason = reasons.get(number, "")
            if not set_seed_gap(intake.frontier, seed.ref, "refused", reason) and reason:
                intake.changes.edit_harvest().gaps += [(str(seed.ref), Gap("refused", reason))]

    def connected(self, intake: Intake) -> None:
        """Account for the time since the stream was last heard, in this run or an earlier one."""
        state, now = self.state, time.time()
        self.listening = True
        refs = list(self._carried.values())
        fills = [fill for ref in refs if (fill := self._fill_if_left_out(ref, now, intake))]
        horizon = now - self._stream.replays if state.cursor else now  # the cursor brings what came after it
        start = min(state.heard, state.reached or state.heard)
        if is_missed := 0 < start <= horizon:
            fills += self._fills(start, horizon)
        self._carry(refs, fills, intake)
        # A quiet stream's cursor grows old too, so that alone is no news where lists can make up for it.
        if is_missed and (state.heard <= horizon or self._unfillable):
            lost = self._unfillable
            how = (
                f"not to be had again for {lost}"
                if lost
                else "asked for again by search or timeline, which lack what was deleted"
            )
            self._gap(intake, Gap("disconnected", f"no stream; {how}", start, horizon, final=bool(lost)))
        if self._stream.replays:
            state.reached = max(start, horizon) if state.cursor else now
        # A quiet stream may break before any message has brought a cursor.
        self.heard(state.cursor or self._stream.cursor_at(now - _OVERLAP), now, intake)

    def _fills(self, start: float, end: float) -> list[Fill]:
        window = start - _OVERLAP, end + _OVERLAP
        return [Fill(listed, ref, window) for ref in self._carried.values() if (listed := self._fill(ref))]

    def _carry(self, refs: list[Ref], fills: list[Fill], intake: Intake) -> None:
        intake.changes.journal("connected", stream=self.key, cursor=self.state.cursor, seeds=refs, fills=fills)
        carry(refs, fills, intake)

    def _fill_if_left_out(self, ref: Ref, now: float, intake: Intake) -> Fill | None:
        left_out = intake.changes.get(STREAMS, _left_out_key(ref))
        if left_out and left_out.heard and (fill := self._fill(ref)):
            _keep(StreamState(left_out.key), intake)
            return Fill(fill, ref, (left_out.heard - _OVERLAP, now + _OVERLAP))
        return None

    def killed(self, streams_again: bool, intake: Intake) -> None:
        """A stream accounts for the time since then as it connects. A crawl covers it only where there is a list."""
        self.load(intake)
        started = intake.changes.harvest.started
        self.heard("", self.state.heard or started, intake)
        if not streams_again and (lost := self._unfillable):
            detail = f"the stream was cut off, and no list has the posts of {lost}"
            if self.state.cursor and self._stream.replays:
                detail += f"; a stream within {self._stream.replays / 3600:g} hours of that replays them"
            self._gap(intake, Gap("disconnected", detail, max(self.state.heard, started), time.time(), final=True))

    def heard(self, cursor: str, moment: float, intake: Intake, reached: float = 0) -> None:
        """`reached` is when the message with that cursor was first sent."""
        self.state.reached = max(reached, self.state.reached)
        self.state.cursor, self.state.heard = cursor or self.state.cursor, max(moment, self.state.heard)
        intake.changes.put(STREAMS, self.state)

    def end(self, why: Gap, intake: Intake) -> None:
        now = time.time()
        if self.listening and self._missed_a_heartbeat(self.silenced or now):
            self.listening, why = False, Gap("disconnected", "the stream had gone silent when it ended")
        # A quiet connection may be a dead one, so the next stream fills from when this one was last heard.
        if self._carried and not self.listening:
            # A gap that no list can fill has been told of up to this run. Any other is still open.
            start = max(self.state.heard, self._began) if self._unfillable else self.state.heard or self._began
            self._gap(intake, Gap(why.cause, why.detail, start, now, final=bool(self._unfillable)))
            self.heard("", self.state.heard or self._began, intake)  # the next stream fills from there
            self._carry([], self._fills(self.state.heard, now), intake)  # or they get gaps of their own
        _keep(self.state, intake)

    def _missed_a_heartbeat(self, now: float) -> bool:
        """Where a cursor replays what it missed, that costs nothing."""
        heartbeat = self._stream.heartbeat
        return bool(heartbeat) and not self._stream.replays and now - self.state.heard > _LATE_BEAT * heartbeat

    def _gap(self, intake: Intake, gap: Gap) -> None:
        add_gap(intake.frontier, stream_entry(intake.frontier, self.platform.name, self._stream.name), gap)
