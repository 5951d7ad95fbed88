"""Closes a harvest: its final log, reports and record."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import IO

import msgspec

from socialcrawl.catalog.intake import Intake
from socialcrawl.harvest.metadata import write_metadata_warc
from socialcrawl.harvest.post_counts import hand_in_counts
from socialcrawl.harvest.recovery import recover
from socialcrawl.harvest.session import Session
from socialcrawl.publish.binding import bind
from socialcrawl.publish.enforcing import enforce
from socialcrawl.reports import heritrix
from socialcrawl.reports.gaps import Missing, NamedGap
from socialcrawl.reports.html import write_report
from socialcrawl.reports.overview import add_overview
from socialcrawl.reports.summary import Summary, concerns, summarise
from socialcrawl.schema.tables import FILES, HARVESTS, LINES, RESERVATIONS, WORKERS
from socialcrawl.store import Store
from socialcrawl.store.changes import journal_file, log_file
from socialcrawl.util.files import replacing, write_json
from socialcrawl.views.refresh import update_views
from socialcrawl.warc import index

_DROPPED = 200  # chunks of a log in one commit


def claim_closing(session: Session) -> bool:
    """Of the machines in a harvest, one closes it."""

    def work(intake: Intake) -> bool:
        harvest = intake.changes.edit_harvest()
        harvest.closer = harvest.closer or session.presence.id
        return harvest.closer == session.presence.id

    return session.commit(work)


def close_harvest(session: Session) -> Summary:
    """Every step can be repeated, so a crash here only means closing again."""
    store, collection, id = session.store, session.collection, session.harvest
    with collection.files_held():
        recover(session)
    session.commit(_settle_accounts)
    for file in _kept(id):
        with replacing(collection.root / file) as out:
            out.writelines(lines.text.encode() for lines in store.scan(LINES, "file", file))
    bind(session.opened)  # orders may have come while it ran, and it may have met their subjects
    update_views(session.opened, id)  # it may take an hour, for which no withdrawal must have to wait
    with collection.files_held():
        recover(session)  # a helper that made views may have died
        return _report_and_record(session)


def _kept(id: str) -> list[str]:
    return [log_file(id), journal_file(id)]


def _report_and_record(session: Session) -> Summary:
    store, collection, id = session.store, session.collection, session.harvest
    session.commit(lambda _: None)  # notes what plugins did wrong while the views were made
    folder = collection.harvests / id
    with replacing(folder / "gaps.jsonl") as out, replacing(folder / "minor-gaps.jsonl") as minor:
        summary = summarise(session.opened, id, time.time(), _written(session, out, minor))
    add_overview(summary, session.opened, heritrix.write_reports(collection.name, folder, store, summary))
    write_metadata_warc(session, time.time())
    for told in enforce(session.opened):
        session.say(told.text)
    summary.warcs = list(store.scan(FILES, "harvest", id))
    write_report(folder, collection.name, summary)
    if not store.shared:  # where they are gathered from several machines, indexes need names of their own
        index.compact(collection.indexes, [file.name for file in store.scan(FILES, "harvest", id)])
    with collection.filing(collection.harvest_record(id)):
        for path in (folder / "harvest.json", collection.harvest_record(id)):
            write_json(path, summary)

    def finish() -> bool:
        store.put(HARVESTS, [summary.harvest])
        return _drop_lines(store)

    has_more = store.transact(finish)
    while has_more:  # not by closing again, which would write the log from what is left
        has_more = session.retry_until_writable(lambda: store.transact(partial(_drop_lines, store)))
    return summary


def _drop_lines(store: Store) -> bool:
    """Some of the last harvest's log and journal, and what a kill left of those before. Gives whether more may be left."""
    files = (file for harvest in store.first(HARVESTS, "state", "closed", 2) for file in _kept(harvest.id))
    keys = [
        lines.key for lines in islice((each for file in files for each in store.scan(LINES, "file", file)), _DROPPED)
    ]
    store.delete(LINES, keys)
    return len(keys) == _DROPPED


def _written(session: Session, out: IO[bytes], minor: IO[bytes]) -> Iterator[NamedGap]:
    """The gaps, as they go into the harvest's lists. Minor ones are many, so only those that it met are listed."""
    harvest = session.store.get(HARVESTS, session.harvest)
    assert harvest is not None
    for gap in Missing(session.opened, harvest):
        if gap.harvest == harvest.id if gap.minor else concerns(harvest, gap):
            (minor if gap.minor else out).write(msgspec.json.encode(gap) + b"\n")
        yield gap


def _settle_accounts(intake: Intake) -> None:
    """A call that was never settled may have been billed, and stays counted. So do the posts of a worker that died."""
    changes = intake.changes
    for worker in changes.current(WORKERS, changes.store.scan(WORKERS, "harvest", changes.harvest_id)):
        hand_in_counts(changes, worker)
    unsettled = list(changes.store.scan(RESERVATIONS))
    for reservation in unsettled:
        changes.journal("unsettled", amount=reservation.amount)
        changes.edit_harvest().unanswered += reservation.amount
    changes.store.delete(RESERVATIONS, [reservation.ticket for reservation in unsettled])
