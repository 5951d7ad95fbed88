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

    @property
    def given(self) -> list[Withdrawal]:
        return list(Withdrawals(None, supposing=self.events).standing.values())


def begin(members: Members, given: list[Withdrawal], common: Plan) -> None:
    events, names = list(map(event_of, given)), [collection.root.name for collection in members.all]
    if not members.is_set:
        write_json(orders.own_erasure_file(members.all[0], common.id), GivenErasure(common, events, names))
        return
    common.subjects.update(event["subject"] for event in events)
    write_json(orders.set_erasure_file(members.root, common.id), GivenErasure(common, events, names))
    _put_on_record(members.root, common)


def resume(folder: Path, path: Path) -> GivenErasure:
    erasure = load(path, GivenErasure)
    if path in orders.set_erasure_files(folder):
        _put_on_record(folder, erasure.common)
    return erasure


def _put_on_record(folder: Path, common: Plan) -> None:
    log = orders.set_log(folder)
    if all(event.get("plan") != common.id for event in log):
        orders.record_in_set(folder, [common.erasure.event | {"plan": common.id, "reason": common.reason}])
    log.rewrite(Lines(Scrubber(common, Plugins({})), common).event)


def remove_finished(folder: Path) -> None:
    if paths := set(orders.set_erasure_files(folder)):
        for path in paths.difference(
            orders.erasures_waiting(folder), *map(orders.erasures_due, Collection.all_in(folder))
        ):
            path.unlink()
