"""An erasure, step by step. The subject is withdrawn first, so that it is out of access whatever happens later.

The WARCs and records/ are rewritten, and all else is made anew from them, so no free page or old index can keep it.
"""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import convert
from msgspec.structs import replace

from socialcrawl.catalog.database import FOLDER
from socialcrawl.catalog.own_views import own_views
from socialcrawl.collection import orders
from socialcrawl.collection.custody import bring_back
from socialcrawl.collection.erased import Erased, Erasure
from socialcrawl.collection.folder import HALF_ERASED, Collection
from socialcrawl.collection.opened import OpenCollection, open_collection
from socialcrawl.collection.plugin_set import for_reading, plugins_of
from socialcrawl.collection.subjects import PrefixKey, read_subject, subject_name
from socialcrawl.collection.withdrawal import Withdrawal
from socialcrawl.collection.withdrawals import Withdrawals, up_to_date
from socialcrawl.config.plugins import Plugins
from socialcrawl.maintenance.erasure import files, pending
from socialcrawl.maintenance.erasure.captures import Rewriter
from socialcrawl.maintenance.erasure.lines import Lines
from socialcrawl.maintenance.erasure.plan import Plan, load, plan_for
from socialcrawl.maintenance.erasure.scrubber import Scrubber
from socialcrawl.maintenance.rebuild import rebuild_in_turn
from socialcrawl.publish import withdraw
from socialcrawl.publish.enforcing import enforce_here, left_by_erasures, sole_turn, written_since
from socialcrawl.publish.holdings import earlier_exports, holdings_of
from socialcrawl.publish.locating import contents, erased_but_in_set, lookalikes, unreached
from socialcrawl.publish.members import Members
from socialcrawl.publish.naming import BadName, Naming
from socialcrawl.publish.reposts import Doubts, in_doubt, unmatched
from socialcrawl.publish.told import Told
from socialcrawl.publish.upkeep import reach_targets, rebuilt_with_ours
from socialcrawl.publish.whole_copies import has_copy
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import FILES, POSTS
from socialcrawl.schema.target import CallTarget
from socialcrawl.store.freshness import harvests_in
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.util.files import sha256_of
from socialcrawl.util.terminal import say
from socialcrawl.warc.losses import Losses
from socialcrawl.warc.names import series_of_file
from socialcrawl.warc.reader import read_captures
from socialcrawl.warc.record_check import RecordCheck, harvest_record, recorded_checksums
from socialcrawl.warc.replacements import old_copies, replacements

_ALSO = (
    "Replies that hold others too are redacted, and others' views are made anew. Its names go from the logs, journals and"
    " reports. The store and the catalog are rebuilt. Their backups, the HTTP cache and the diagnostic log are deleted,"
    " and so are the web application's finished jobs with their exports."
)
_SET_APART = "it may repeat what was erased"
_DECIDE = "It is withdrawn: `erase` or `restore` it."
_SHARED = "The MongoDB server's own files, oplog and backups are not reached, nor are the folders on other machines."


def preview(members: Members, naming: Naming) -> Iterator[Told]:
    def listed(opened: OpenCollection) -> Iterator[Told]:
        holdings = holdings_of(opened, _sparing(naming.orders, doubts), for_good=True)
        yield from contents(opened, holdings)
        scrubber = Scrubber(plan_for(opened, holdings), opened.plugins)
        yield from (Told(f"Deleted whole: {path}") for path in files.spare_files(opened.collection, scrubber))
        yield from withdraw.namesakes(opened, naming)
        yield from lookalikes(opened, naming)
        yield from unmatched(naming.orders, opened)

    half_done = [collection for collection in members.working if collection.erasure_plan.exists()]
    for collection in (each for each in members.working if each in half_done or orders.erasures_due(each)):
        yield Told(f"{collection.name}: An erasure that was cut off is finished first.")
    with members.without(half_done):
        yield from members.look_for(naming)
        yield from withdraw.subjects_meant(naming)
        yield from (doubts := Doubts(naming.orders)).look_through(members)
        yield from members.each(listed)
        yield from doubts.told("It will only be withdrawn.")
    yield Told(_ALSO)


def erase(members: Members, naming: Naming, reason: str) -> Iterator[Told]:
    yield from members.each_folder(partial(finish_erasure, store=members.store))
    yield from members.look_for(naming)
    given = [order for order in naming.orders if not (order.unheld and _is_erased(members, naming, order))]
    given += _left_in_the_set(members, naming, given)
    yield from (doubts := Doubts(given)).look_through(members)
    _refuse_namesakes(naming, doubts)
    yield from members.each(partial(_refuse_the_restored, naming))
    if given:
        yield from _erase_anew(members, given, doubts, reason)
    else:
        yield from members.each(_tell_again)
    yield from members.each(_left_over)
    yield from members.each(lambda opened: lookalikes(opened, naming))
    yield from members.each(_orders_that_name_it)
    yield from members.each(partial(unmatched, naming.orders))


def _left_in_the_set(members: Members, naming: Naming, given: list[Withdrawal]) -> list[Withdrawal]:
    """The set's own orders on the subject, which a collection that was given the erasure by itself no longer knows."""
    names = [subject for named in naming for subject in (*named.by_name, *(order.subject for order in named.orders))]
    left = (subject for each in members.working if members.is_set for subject in erased_but_in_set(each, names))
    known = {order.subject for order in given}
    return [Withdrawal(subject) for subject in dict.fromkeys(left) if subject not in known]


def _refuse_namesakes(naming: Naming, doubts: Doubts) -> None:
    for named in naming:
        handles = (key for key in named.by_name if isinstance(key, AccountKey))
        accounts = named.accounts or sorted((key for each in handles for key in doubts.holders.get(each, ())), key=str)
        if accounts[1:]:
            ids = " or ".join(f"`{key.platform} timeline id:{key.id}`" for key in accounts)
            raise BadName(f"nothing was erased: several accounts have had the handle {named.text}. Write {ids}")


def _refuse_the_restored(naming: Naming, opened: OpenCollection) -> None:
    for named in naming:
        on_handle = filter(None, map(opened.withdrawals.standing.get, named.by_name))
        spared = {each for order in on_handle for each in order.spared}
        for key in (each for each in named.accounts[:1] if str(each) in spared and each not in named.by_name):
            meant = f"`{key.platform} timeline id:{key.id}`"
            raise BadName(f"nothing was erased: {named.text} now means {meant}, which was restored as someone else")


def _erase_anew(members: Members, given: list[Withdrawal], doubts: Doubts, reason: str) -> Iterator[Told]:
    set_apart = [Withdrawal(key, reason=_SET_APART) for key in doubts.reposts if key not in doubts.ordered]
    given, common = _sparing(given, doubts), Plan(id=uuid.uuid4().hex, reason=reason)
    yield from _begin(members, pending.announce(members, given, set_apart, common), given)
    yield from members.each_folder(partial(_erase_in, members.store, given, common))
    pending.remove_finished(members.root)
    yield from doubts.told(_DECIDE)


def _begin(members: Members, erasure: pending.GivenErasure, given: list[Withdrawal]) -> Iterator[Told]:
    common = erasure.common
    yield from withdraw.give(members, [*erasure.set_apart, *erasure.events])
    yield from members.each(partial(_withdraw_first, given, common))
    pending.note_withdrawn(members, erasure)
    for each in members.unharvested:
        plugins = _plugins(each)
        files.erase_from_own_seeds(each, plugins, common.erased)
        each.event_log.rewrite(Lines(Scrubber(common, plugins), common).event)
        files.remove_leftovers(each)
        yield Told(f"{each.name}: It has harvested nothing yet. The order binds it.")


def _tell_again(opened: OpenCollection) -> Iterator[Told]:
    told, standing = withdraw.take_effect(opened), opened.withdrawals.standing
    if not (orders.erasures_due(opened.collection) or any(_left_over(opened))):
        yield Told("It has been erased.")
    yield from told
    yield from map(Told, unreached(opened.collection))
    set_apart = [key for key, order in standing.items() if order.reason == _SET_APART and isinstance(key, PostKey)]
    yield from (in_doubt(held.key, _DECIDE) for held in opened.store.get_many(POSTS, set_apart))


def _left_over(opened: OpenCollection) -> Iterator[Told]:
    if not orders.erasures_due(opened.collection):  # which may take them
        yield from (Told(line, undone=True) for line in left_by_erasures(Withdrawals(opened.collection)))


def _orders_that_name_it(opened: OpenCollection) -> Iterator[Told]:
    """One on a prefix or on a bare handle may cover more than the subject, so it is not erased unasked."""
    state = Withdrawals(opened.collection)
    for key in (each for each, order in state.standing.items() if order.unheld and isinstance(each, AccountKey)):
        if state.erased.that_took([key]):
            yield Told(
                f"The order on {subject_name(key)} stands, as it may mean another too. If it does not, `erase` that handle."
            )
    for subject in dict.fromkeys([*state.standing, *(restore.subject for restore in state.restores)]):
        with suppress(ValueError):
            ref = opened.plugins.recognise(subject.url) if isinstance(subject, PrefixKey) and subject.url else None
            if ref and state.erased.has_ref(ref):
                yield Told(
                    f"The order on {subject_name(subject)} is on record, and names it. If it covers nobody else, `erase` that prefix too."
                )


def _sparing(given: list[Withdrawal], doubts: Doubts) -> list[Withdrawal]:
    spared = list(map(str, doubts.reposts))
    return [order if order.under else replace(order, spared=[*order.spared, *spared]) for order in given]


def _is_erased(members: Members, naming: Naming, order: Withdrawal) -> bool:
    names = next(named.by_name for named in naming if order.subject in named.by_name)
    for state in map(Withdrawals, members.working):
        ids = {event.get("id") for event in state.erased.that_took(names)}
        if not ids or ids & state.to_repeat or order.subject in state.standing:
            return False
    return True


def _withdraw_first(given: list[Withdrawal], common: Plan, opened: OpenCollection) -> None:
    """What is left undone is told of later. One collection of a set may know names of it that another only mentions."""
    withdraw.take_effect(opened)
    common.add(plan_for(opened, holdings_of(opened, given, for_good=True)))


def _erase_in(store: str | None, given: list[Withdrawal], common: Plan, collection: Collection) -> Iterator[Told]:
    plan = None
    try:
        with sole_turn(collection, "erase"):
            _settle(collection, store)
            with open_collection(collection.root, store) as opened:
                enforce_here(opened, afresh=True)  # what it shares with other orders must stay withdrawn with those
                plan = _make_plan(opened, given, common)
            yield from _carry_out(collection, store, plan)
    except SocialcrawlError as error:
        if plan:  # it has begun
            raise
        yield Told(
            f"It is withdrawn, but not yet erased: {error}\nThen `run-due` or the same `erase` does it.", undone=True
        )


def _settle(collection: Collection, store: str | None) -> None:
    """Every WARC must be at hand, whole and closed, and the store must know all that they hold."""
    if away := {name: at for name, at in collection.warcs.away().items() if name not in Losses(collection.root).warcs}:
        raise SocialcrawlError(bring_back(away))
    with open_collection(collection.root, store) as opened:
        last = latest_harvest(opened.store)
        expected = {file.name: file.sha256 for file in opened.store.scan(FILES) if file.sha256}
    # A harvest's record has no checksum of a WARC that another machine left open.
    recorded = {name: known or expected.get(name, "") for name, known in recorded_checksums(collection.root).items()}
    for name, checksum in (expected | recorded).items():
        path = collection.warcs.path(name)
        if not path.exists() or sha256_of(path) != checksum:
            state = "is not as it was written" if path.exists() else "is not there"
            raise SocialcrawlError(f"{path} {state}. Bring it back, or run `socialcrawl rebuild --accept-loss`")
    if flaws := RecordCheck(collection.root).flaws():
        raise SocialcrawlError(flaws[0].text)
    if (last and not last.finished) or any(collection.archive.glob("*.open")):
        rebuild_in_turn(collection, say, store_url=store)


def _make_plan(opened: OpenCollection, given: list[Withdrawal], common: Plan) -> Plan:
    collection, holdings = opened.collection, holdings_of(opened, given, for_good=True)
    if lacking := [line.url for line in holdings.shared if not has_copy(opened, line)]:
        raise SocialcrawlError(f"{lacking[0]} is stored as a revisit of it, and could not be made whole")
    plan = replace(plan_for(opened, holdings), id=common.id, reason=common.reason, began=time.time())
    plan.add(common)
    plan.hashtag_views, plan.named_accounts = own_views(opened, holdings.posts)
    plan.subjects.update(map(subject_name, _accounts_brought_back(collection, plan)))
    plan.exports = list(earlier_exports(opened, list(holdings.orders.standing)))
    rewriter = Rewriter(plan, opened.plugins, Scrubber(plan, opened.plugins), collection.state)
    for path in collection.warcs.at_hand():
        say(f"Reading {path.name}")
        rewriter.survey(path)
    unplanned = (key for key in rewriter.posts_taken if subject_name(key) not in plan.subjects)
    if more := [Withdrawal(held.key) for held in opened.store.get_many(POSTS, list(unplanned))]:
        return _make_plan(opened, given + more, common)
    plan.save(collection)
    return plan


def _accounts_brought_back(collection: Collection, plan: Plan) -> Iterator[AccountKey]:
    """The store takes in no call for an erased account, so only the WARCs tell the id of one that `gather` brought."""
    state = Withdrawals(collection)
    names = [*map(read_subject, plan.subjects), *plan.handles]
    events = [event for event in state.erased.that_took(names) if event.get("id") in state.to_repeat]
    erased = Erased(convert(event, Erasure) for event in events)
    for path in collection.warcs.at_hand() if events else ():
        for stored in read_captures(path, spool=collection.state) if series_of_file(path.name) == "api" else ():
            calls = (each for each in stored.provenance.job.targets if isinstance(each, CallTarget) and each.account)
            yield from filter(erased.__contains__, (AccountKey(call.platform, call.account) for call in calls))


def finish_erasure(collection: Collection, store: str | None = None) -> Iterator[Told]:
    """One that was cut off, those that have yet to begin here, and the offloaded copies that one could not reach."""
    if collection.erasure_plan.exists():
        with sole_turn(collection, "erase"):
            if away := collection.warcs.away():
                raise SocialcrawlError(f"{HALF_ERASED}. {bring_back(away)}")
            yield from _carry_out(collection, store, load(collection.erasure_plan, Plan))
    elif any(map(Path.exists, old_copies(collection.root))):
        with collection.files_held():
            files.replace_offloaded_copies(collection)
    for path in orders.erasures_due(collection):
        erasure = pending.resume(collection.root.parent, path)
        if not erasure.is_withdrawn:
            root = collection.root if path.parent == collection.root else collection.root.parent
            yield from _begin(Members(root, store), erasure, erasure.given)
        yield from _erase_in(store, erasure.given, erasure.common, collection)
    pending.remove_finished(collection.root.parent)
    yield from (Told(line, undone=True) for line in orders.erasures_waiting(collection.root.parent).values())


def _carry_out(collection: Collection, store: str | None, plan: Plan) -> Iterator[Told]:
    """Each step can be taken again."""
    if all(event.get("id") != plan.id for event in up_to_date(collection).erased.events):
        details = {"id": plan.id, "reason": plan.reason, "exports": plan.exports, "is_carried_out": True}
        orders.record(collection, [plan.erasure.event | details])
    orders.own_erasure_file(collection, plan.id).unlink(missing_ok=True)
    plugins = _plugins(collection)
    scrubber = Scrubber(plan, plugins)
    rewriter = Rewriter(plan, plugins, scrubber, collection.state)
    for path in collection.warcs.at_hand():
        if series_of_file(path.name):
            files.replace_warc(collection, path, rewriter)
    files.replace_offloaded_copies(collection)
    for path in files.spare_files(collection, scrubber):
        path.unlink()
    files.erase_from_records(collection, scrubber, lines := Lines(scrubber, plan))
    files.erase_from_own_seeds(collection, plugins, plan.erased)
    with collection.store_if_any(store) as old:
        if old:
            files.erase_from_open_logs(old, lines)
    shutil.rmtree(collection.state / FOLDER, ignore_errors=True)
    lost = Losses(collection.root).lines()
    rebuilt = rebuild_in_turn(collection, say, store_url=store, accept_lost_posts=True)  # there is no way back
    with open_collection(collection.root, store) as opened:
        written, is_shared = written_since(opened, plan.began), opened.store.shared
        collection.record("enforced", orders=opened.withdrawals.enforced, urls={}, files=written)
    files.remove_leftovers(collection)
    collection.erasure_plan.unlink()
    replaced = sum(each.edition >= int(plan.began) for each in replacements(collection.root).values())
    yield Told(f"Erased. {replaced:,} WARCs were replaced; records/events.jsonl has their old and new checksums.")
    if any(isinstance(key, AccountKey) for key in plan.names):
        yield Told(withdraw.MENTIONS_STAY)
    yield from (Told(f"The rebuild has lost {line}", undone=True) for line in rebuilt.lost[len(lost) :])
    yield from (Told(f"Gap: {gap}") for gap in rebuilt.gaps)
    yield from (Told(problem, undone=True) for problem in reach_targets(collection))
    for root in rebuilt_with_ours(collection):
        yield Told(f"The collection {root} was rebuilt with our WARCs in it: erase there too.", undone=True)
    yield from map(Told, unreached(collection))
    yield from (Told(f"Earlier export that may hold it: {name}") for name in plan.exports)
    yield from [Told(_SHARED)] if is_shared else []


def _plugins(collection: Collection) -> Plugins:
    """Without the store, which a kill may have taken."""
    ids = harvests_in(collection.root)
    harvests = [record.harvest for id in ids if (record := harvest_record(collection.root, id))]
    used = for_reading(plugins_of(collection, None), harvests)
    return Plugins.known(collection.localised(harvests[-1].settings if harvests else {}), used)
