"""What the store knows of a stream: its cursor, when it was last heard, and what it missed."""

import time

from socialcrawl.catalog.intake import Intake
from socialcrawl.catalog.stream import add_gap, stream_entry
from socialcrawl.config.guarded_platform import GuardedPlatform, GuardedStream
from socialcrawl.plugin.model import Ref
from socialcrawl.reports.seeds import seed_entry
from socialcrawl.schema.entry import Gap, Outcome
from socialcrawl.schema.keys import call_key
from socialcrawl.schema.tables import ENTRIES, STREAMS, Seed, StreamState
from socialcrawl.schema.target import NO_TIME, CallTarget, Target, Trail
from socialcrawl.util import times

_OVERLAP = 15  # seconds by which a fill reaches into the time that was streamed


class StreamCheckpoint:
    def __init__(self, platform: GuardedPlatform, stream: GuardedStream) -> None:
        self.platform = platform
        self._stream = stream
        self.key = call_key(Ref(platform.name, "stream", stream.name))
        self.state = StreamState(self.key)
        self.listening = False
        self._began = time.time()

    def target(self, number: int) -> Target:
        ref = self._stream.seeds[number].ref
        return CallTarget(ref, Trail(ref, "I"))

    @property
    def _can_be_filled(self) -> bool:
        return all(self.platform.fill(seed.ref) for seed in self._stream.seeds)

    def load(self, intake: Intake) -> None:
        self.state = intake.changes.get(STREAMS, self.key) or StreamState(self.key)

    def connected(self, intake: Intake) -> None:
        """Account for the time since the stream was last heard, in this run or an earlier one."""
        state, now = self.state, time.time()
        self.listening = True
        for number, seed in enumerate(self._stream.seeds):
            entry = seed_entry(intake.changes, seed.ref) or intake.frontier.entry(self.target(number))
            if not entry.queue:
                # What a crawl of this seed lacks is still missing.
                entry.outcome = entry.outcome if entry.gaps or entry.refused else Outcome.CAPTURED
                entry.captured, entry.asked = intake.changes.harvest_id, NO_TIME
                intake.changes.put(ENTRIES, entry)
        intake.changes.journal("connected", stream=self.key, cursor=state.cursor)
        replayed = state.cursor and now - state.heard < self._stream.replays
        if state.heard and not replayed:
            end = now - self._stream.replays if state.cursor else now
            fills = [self.platform.fill(seed.ref) for seed in self._stream.seeds]
            for seed, fill in zip(self._stream.seeds, fills, strict=True):
                if fill and not self.platform.missing_credentials(fill.kind, fill.value):
                    intake.discovery.seed(Seed(fill), seed.ref, (state.heard - _OVERLAP, end + _OVERLAP))
            how = (
                "asked for again by search or timeline, which lack what was deleted"
                if all(fills)
                else "not to be had again"
            )
            self._gap(intake, Gap("disconnected", f"no stream; {how}", state.heard, end, final=not self._can_be_filled))
        self.heard("", now, intake)

    def heard(self, cursor: str, moment: float, intake: Intake) -> None:
        self.state.cursor, self.state.heard = cursor or self.state.cursor, max(moment, self.state.heard)
        intake.changes.put(STREAMS, self.state)

    def end(self, why: Gap, intake: Intake) -> None:
        if self.listening:
            self.heard("", time.time(), intake)
        else:
            self._gap(
                intake,
                Gap(
                    why.cause,
                    why.detail,
                    max(self.state.heard, self._began),
                    time.time(),
                    final=not self._can_be_filled,
                ),
            )
        intake.changes.journal("stream", state=self.state, until=times.iso(time.time()))

    def _gap(self, intake: Intake, gap: Gap) -> None:
        add_gap(intake.frontier, stream_entry(intake.frontier, self.platform.name, self._stream.name), gap)
