"""Which workers are alive, and what happens to a dead one's leases."""

import os
import socket
import time
import uuid
from pathlib import Path

from socialcrawl.frontier.frontier import Frontier
from socialcrawl.harvest.post_counts import hand_in_counts
from socialcrawl.schema.tables import QUEUES, WORKERS, Queue, Worker
from socialcrawl.schema.target import WEB
from socialcrawl.util.signs import try_lock


class Presence:
    """A locked file. The lock goes with the process, so a local death is seen at once."""

    def __init__(self, state: Path) -> None:
        self.id = f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:6]}"
        self._folder = state / "workers"
        self._folder.mkdir(exist_ok=True)
        self._file = (self._folder / self.id).open("wb")
        try_lock(self._file)

    def has_died(self, worker: str) -> bool:
        """False for a worker on another machine: only its silence tells."""
        try:
            with (self._folder / worker).open("r+b") as file:
                return worker != self.id and try_lock(file)
        except FileNotFoundError:
            return False

    def sees_working(self, worker: Worker, patience: float) -> bool:
        return worker.live and time.time() - worker.beat < patience and not self.has_died(worker.id)

    def forget(self, worker: str) -> None:
        (self._folder / worker).unlink(missing_ok=True)

    def disown(self) -> None:
        """In a forked process, whose copy of the lock would keep a dead parent alive."""
        self._file.close()

    def close(self) -> None:
        self.forget(self.id)
        self._file.close()


def free(frontier: Frontier, queue: Queue) -> None:
    """End a lease whose last fetch is unknown."""
    queue = frontier.queue(queue.name)
    queue.owner, queue.epoch = "", queue.epoch + 1
    if queue.platform == WEB:
        politeness = frontier.plugins.settings.politeness
        queue.not_before = max(queue.not_before, time.time() + min(politeness.min_delay, politeness.max_delay))


def retire(frontier: Frontier, worker: Worker) -> None:
    changes = frontier.changes
    for queue in changes.current(QUEUES, changes.store.scan(QUEUES, "owner", worker.id)):
        if queue.owner == worker.id:
            free(frontier, queue)
    worker.live = False
    hand_in_counts(changes, worker)
    changes.put(WORKERS, worker)
