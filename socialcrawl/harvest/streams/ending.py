"""What a stream leaves undone when it is ended or killed, and a crawl when it is stopped for good."""

from functools import partial

from socialcrawl.catalog.intake import Intake
from socialcrawl.frontier.api_scheduler import pager
from socialcrawl.harvest.presence import retire
from socialcrawl.harvest.session import Session
from socialcrawl.harvest.streams.checkpoint import StreamCheckpoint
from socialcrawl.harvest.streams.plan import plan_streams
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.tables import ENTRIES, QUEUES, WORKERS
from socialcrawl.schema.target import ApiTarget, Paging

_ENDED = Gap("ended", "it was still waiting when the stream ended")
_STOPPED = Gap("ended", "it was still waiting when the harvest was stopped")


def leave_waiting(session: Session) -> None:
    """Make a gap of all that is still queued, so that the harvest can close. The next one takes it up."""

    def stand_down(intake: Intake) -> None:
        changes = intake.changes
        changes.edit_harvest().streaming = False
        for worker in changes.current(WORKERS, changes.store.first(WORKERS, "live", "yes", 1000)):
            retire(intake.frontier, worker)

    session.commit(stand_down)
    while session.commit(_leave_some):
        pass


def _leave_some(intake: Intake) -> bool:
    changes, frontier = intake.changes, intake.frontier
    queues = (queue for state in ("api", "ready") for queue in changes.store.first(QUEUES, "state", state, 20))
    waiting = [entry for queue in queues for entry in changes.store.first(ENTRIES, "queue", queue.name, 200)]
    for entry in changes.current(ENTRIES, waiting):
        target, gap = entry.target, _ENDED if changes.harvest.kind == "stream" else _STOPPED
        if isinstance(target, ApiTarget) and frontier.plugins.can_ask(target.ref):
            gap = pager(frontier, entry).gap(gap.cause, gap.detail, target.paging or Paging())
        frontier.leave(entry, gap)
    return bool(waiting)


def account_for_kill(session: Session, streams_again: bool) -> None:
    for platform, stream in plan_streams(session, {}).streams:
        session.commit(partial(StreamCheckpoint(platform, stream).killed, streams_again))
