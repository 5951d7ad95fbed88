"""Where a store is shared, each worker counts posts by itself, or all would write the harvest at every commit."""

from msgspec.structs import replace

from socialcrawl.schema.tables import HARVESTS, WORKERS, Harvest, Worker
from socialcrawl.store.changes import Changes


def keep_counts(changes: Changes, worker: Worker, before: Harvest) -> None:
    """Take this commit's counts back, if they are all that it has changed in the harvest."""
    harvest = changes.harvest
    if harvest != before and replace(harvest, posts=before.posts, first_seen=before.first_seen) == before:
        worker.posts += harvest.posts - before.posts
        worker.first_seen += harvest.first_seen - before.first_seen
        harvest.posts, harvest.first_seen = before.posts, before.first_seen
        changes.put(HARVESTS, harvest)
        changes.put(WORKERS, worker)


def hand_in_counts(changes: Changes, worker: Worker) -> None:
    if (worker.posts or worker.first_seen) and (harvest := changes.get(HARVESTS, worker.harvest)):
        harvest.posts += worker.posts
        harvest.first_seen += worker.first_seen
        worker.posts = worker.first_seen = 0
        changes.put(HARVESTS, harvest)
        changes.put(WORKERS, worker)
