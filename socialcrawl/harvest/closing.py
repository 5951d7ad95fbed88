"""Closes a harvest: its final log, reports and record."""

import time
from collections.abc import Iterator
from typing import IO

import msgspec

from socialcrawl.catalog.intake import Intake
from socialcrawl.harvest.metadata import write_metadata_warc
from socialcrawl.harvest.recovery import recover
from socialcrawl.harvest.session import Session
from socialcrawl.publish.binding import bind
from socialcrawl.publish.enforcing import enforce
from socialcrawl.reports import heritrix
from socialcrawl.reports.gaps import Missing, NamedGap
from socialcrawl.reports.html import write_report
from socialcrawl.reports.overview import add_overview
from socialcrawl.reports.summary import Summary, concerns, summarise
from socialcrawl.schema.tables import FILES, HARVESTS, LINES, RESERVATIONS
from socialcrawl.store.changes import journal_file, log_file
from socialcrawl.util.batches import batched
from socialcrawl.util.files import replacing, write_json
from socialcrawl.views.refresh import update_views
from socialcrawl.warc import index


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
    session.commit(_write_off_reservations)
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

    def finish() -> None:
        store.put(HARVESTS, [summary.harvest])
        for file in _kept(id):
            for batch in batched(store.scan(LINES, "file", file), 200):
                store.delete(LINES, [lines.key for lines in batch])

    store.transact(finish)
    return summary


def _written(session: Session, out: IO[bytes], minor: IO[bytes]) -> Iterator[NamedGap]:
    """The gaps, as they go into the harvest's lists. Minor ones are many, so only those that it met are listed."""
    harvest = session.store.get(HARVESTS, session.harvest)
    assert harvest is not None
    for gap in Missing(session.opened, harvest):
        if gap.harvest == harvest.id if gap.minor else concerns(harvest, gap):
            (minor if gap.minor else out).write(msgspec.json.encode(gap) + b"\n")
        yield gap


def _write_off_reservations(intake: Intake) -> None:
    """A call that was never settled may have been billed, and stays counted."""
    changes = intake.changes
    unsettled = list(changes.store.scan(RESERVATIONS))
    for reservation in unsettled:
        changes.journal("unsettled", amount=reservation.amount)
        changes.edit_harvest().unanswered += reservation.amount
    changes.store.delete(RESERVATIONS, [reservation.ticket for reservation in unsettled])
