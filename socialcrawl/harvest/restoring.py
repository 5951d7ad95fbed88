"""After a restore: queues what harvests passed over while the subject was withdrawn."""

from collections.abc import Sequence

from socialcrawl.catalog.intake import Intake
from socialcrawl.collection.subjects import Subject, subjects_of
from socialcrawl.frontier.frontier import WITHDRAWN
from socialcrawl.harvest.retrying import try_again
from socialcrawl.harvest.session import Session
from socialcrawl.schema.entry import Entry
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import ENTRIES, POSTS, HeldPost
from socialcrawl.schema.target import PageTarget
from socialcrawl.store import Store


def follow_up_restores(session: Session) -> None:
    store, restores = session.store, session.opened.withdrawals.restores
    done = session.commit(lambda intake: intake.changes.harvest.restores)
    restored = {restore.subject for restore in restores[done:]}
    if not restored:
        return

    def pages(entries: Sequence[Entry], intake: Intake) -> None:
        for entry in intake.changes.current(ENTRIES, entries):
            try_again(session.opened, entry, intake)

    def posts(batch: Sequence[HeldPost], intake: Intake) -> None:
        intake.frontier.rejudging = True
        for held in intake.changes.current(POSTS, batch):
            intake.catalog.follow(held)

    def note(intake: Intake) -> None:
        intake.changes.edit_harvest().restores = len(restores)

    refused = (entry for entry in store.scan(ENTRIES, "later", "refused") if entry.verdict == WITHDRAWN)
    session.in_batches((entry for entry in refused if isinstance(entry.target, PageTarget)), pages)
    session.in_batches((held for held in store.scan(POSTS) if restored.intersection(_touched(store, held))), posts)
    session.commit(note)


def _touched(store: Store, held: HeldPost) -> list[Subject]:
    """Those whose withdrawal keeps the post, or a part of it, from being followed."""
    platform, post = held.platform, held.post
    subjects = [*subjects_of(platform, post), *(AccountKey(platform, mention.id) for mention in post.mentions)]
    if post.quote_of and (quoted := store.get(POSTS, PostKey(platform, post.quote_of))):
        subjects += subjects_of(platform, quoted.post)
    return subjects
