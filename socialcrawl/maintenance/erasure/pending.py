"""An erasure that has been given. It is kept until each collection has carried it out, as one may know names that another needs."""

from pathlib import Path

import msgspec

from socialcrawl.collection import orders
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.withdrawal import Withdrawal
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.plugins import Plugins
from socialcrawl.maintenance.erasure.lines import Lines
from socialcrawl.maintenance.erasure.plan import Plan, load
from socialcrawl.maintenance.erasure.scrubber import Scrubber
from socialcrawl.publish.holdings import event_of
from socialcrawl.publish.members import Members
from socialcrawl.util.files import write_json


class GivenErasure(msgspec.Struct):
    common: Plan
    events: list[orders.Event]
    collections: list[str]  # that the set had
    set_apart: list[orders.Event] = []  # orders on reposts that are only withdrawn
    is_withdrawn: bool = True  # in each collection, and `common` has all that they know

    @property
    def given(self) -> list[Withdrawal]:
        return list(Withdrawals(None, supposing=self.events).standing.values())


def _save(members: Members, erasure: GivenErasure) -> None:
    id = erasure.common.id
    path = orders.set_erasure_file(members.root, id) if members.is_set else orders.own_erasure_file(members.all[0], id)
    write_json(path, erasure)


def announce(members: Members, given: list[Withdrawal], set_apart: list[Withdrawal], common: Plan) -> GivenErasure:
    """Before anything is withdrawn, so that a kill cannot leave it as a mere withdrawal."""
    names = [collection.root.name for collection in members.all]
    erasure = GivenErasure(common, list(map(event_of, given)), names, list(map(event_of, set_apart)), False)
    _save(members, erasure)
    return erasure


def note_withdrawn(members: Members, erasure: GivenErasure) -> None:
    erasure.is_withdrawn = True
    if members.is_set:
        erasure.common.subjects.update(event["subject"] for event in erasure.events)
    _save(members, erasure)
    if members.is_set:
        _put_on_record(members.root, erasure.common)


def resume(folder: Path, path: Path) -> GivenErasure:
    erasure = load(path, GivenErasure)
    if erasure.is_withdrawn and path in orders.set_erasure_files(folder):
        _put_on_record(folder, erasure.common)
    return erasure


def _put_on_record(folder: Path, common: Plan) -> None:
    log = orders.set_log(folder)
    if all(event.get("plan") != common.id for event in log):
        orders.record_in_set(folder, [common.erasure.event | {"plan": common.id, "reason": common.reason}])
    log.rewrite(Lines(Scrubber(common, Plugins({})), common).event)
    for draft in log.path.parent.glob(".erasing-*.part"):  # of a command that was killed
        draft.unlink()


def remove_finished(folder: Path) -> None:
    if paths := set(orders.set_erasure_files(folder)):
        for path in paths.difference(
            orders.erasures_waiting(folder), *map(orders.erasures_due, Collection.all_in(folder))
        ):
            path.unlink()
