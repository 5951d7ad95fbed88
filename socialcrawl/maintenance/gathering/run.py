"""The steps of a gathering. Orders come before the files that they cover, and each step can be taken again."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.orders import ORDERS
from socialcrawl.maintenance.gathering import records
from socialcrawl.maintenance.gathering.copying import Outcome
from socialcrawl.maintenance.gathering.events import UnitedEvents
from socialcrawl.maintenance.gathering.folders import Folder, survey
from socialcrawl.maintenance.gathering.warcs import WarcGatherer
from socialcrawl.maintenance.rebuild import rebuild_in_turn
from socialcrawl.publish.enforcing import sole_turn, unfinished
from socialcrawl.publish.told import Told
from socialcrawl.publish.upkeep import reach_targets
from socialcrawl.store import SQLITE
from socialcrawl.store.changes import journal_file, log_file
from socialcrawl.store.freshness import harvests_in
from socialcrawl.store.old_store import OldStore
from socialcrawl.util.diagnostics import log_to
from socialcrawl.util.errors import InputError
from socialcrawl.warc.record_check import harvest_record

_OWED = "rebuild-owed"  # in state/, from the first change until the store has been rebuilt
_NOT_REBUILT = (
    "The store was not rebuilt. Gather again with the folders that have the rest; or, if that is gone, run"
    " `socialcrawl rebuild --accept-loss`."
)


def gather(
    root: Path,
    sources: Sequence[Path],
    say: Callable[[str], None],
    same_collection: bool = False,
    takes_unerased: bool = False,
) -> Iterator[Told]:
    """No index is copied, as a machine's may show what another has withdrawn. So it ends with a rebuild."""
    target = Collection(root)
    if not (target.settings_file.exists() or target.state.exists()) and any(target.root.glob("[!.]*")):
        raise InputError(f"{root} is neither empty nor a collection")
    survey(target, sources, same_collection)  # a refusal must leave no trace
    target.state.mkdir(parents=True, exist_ok=True)
    with sole_turn(target, "gather"):
        log_to(target.diagnostic_log)
        folders, outcome = survey(target, sources, same_collection), Outcome()
        was_owed = (owed := target.state / _OWED).exists()
        owed.touch()
        records.describe(folders)
        (target := Collection(root)).create()
        new = _unite_events(folders, outcome, takes_unerased)
        records.bring_records(folders, outcome, takes_unerased)
        warcs = WarcGatherer(folders, outcome)
        for name in warcs.names():
            say(f"Checking {name}")
            warcs.bring(name, takes_unerased)
        _find_the_rest(target, folders, outcome)
        yield Told(
            f"Gathered {outcome.warcs:,} WARCs ({outcome.size / 1e6:,.1f} MB), {outcome.others:,} other files and"
            f" {len(new):,} events, of which {sum(kind in ORDERS for kind in new):,} are orders."
            f" {outcome.there:,} WARCs were there already."
        )
        yield from outcome.told
        if any(told.undone for told in outcome.told):
            yield Told(_NOT_REBUILT, undone=True)
        else:
            if was_owed or new or outcome.warcs or outcome.others or _is_store_behind(folders[0]):
                yield from _rebuild(target, say)
            owed.unlink()
    yield from unfinished(target)


def _unite_events(folders: list[Folder], outcome: Outcome, takes_unerased: bool) -> list[str | None]:
    """Gives the kinds of those that are new."""
    events, unerased = UnitedEvents(folders, takes_unerased), set()
    if takes_unerased:
        unerased = {id for folder in (*events.unerased, *records.has_unerased(folders)) for id in folder.lacks}
    else:
        outcome.unerased += events.unerased
    if events.new or unerased:
        events.write(unerased)
    return events.new


def _find_the_rest(target: Collection, folders: list[Folder], outcome: Outcome) -> None:
    for folder, count in outcome.unerased.items():
        outcome.lack(
            f"{count:,} files and events of {folder.root} were left there, since an erasure has not seen them."
            " Add --unerased to take them, and then give that `erase` again"
        )
    ids = {id for folder in folders for id in folder.harvests}.union(harvests_in(target.root))
    # A machine has no trace of a harvest that it took no part in, but for the next one's record.
    new = (harvest_record(target.root, id) for id in ids - OldStore(target.state / SQLITE).harvests())
    for id in sorted(ids | {record.harvest.previous for record in new if record and record.harvest.previous}):
        if not any(harvest_record(folder.root, id) or _has_journal(folder, id) for folder in folders):
            (target.harvests / id).mkdir(exist_ok=True)
            outcome.lack(
                f"the journal and log of harvest {id}. They are on the machine that closed it. If none has, they are in"
                " the shared store: finish the harvest, or run `socialcrawl rebuild --store URL`"
            )
        elif harvest_record(target.root, id) and not (target.root / log_file(id)).exists():
            outcome.note(f"none of the folders has {log_file(id)}. The harvest's metadata WARC has a copy")


def _is_store_behind(own: Folder) -> bool:
    """A machine's own folder grows while its SQLite store is not in use."""
    store = OldStore(own.collection.state / SQLITE)
    return not (store.harvests() >= own.harvests and store.file_lengths().keys() >= own.warcs.keys())


def _has_journal(folder: Folder, id: str) -> bool:
    return (folder.root / journal_file(id)).exists()


def _rebuild(target: Collection, say: Callable[[str], None]) -> Iterator[Told]:
    rebuilt = rebuild_in_turn(target, say)
    yield from map(Told, rebuilt.lines())
    yield from (Told(f"Gap: {gap}", undone=True) for gap in rebuilt.gaps)
    yield from (Told(problem, undone=True) for problem in reach_targets(target))
