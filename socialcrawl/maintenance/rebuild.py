"""Makes the store and the indexes anew, by running the WARCs and the journals through the intake again."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path

from warcio.archiveiterator import ArchiveIterator

from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import OpenCollection
from socialcrawl.collection.plugin_set import plugins_of
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.guard import Faults
from socialcrawl.config.plugins import Plugins
from socialcrawl.maintenance.rebuild_damage import Damage, accept
from socialcrawl.maintenance.rebuild_replay import Progress, Replay
from socialcrawl.maintenance.rebuild_shared import SharedStore
from socialcrawl.publish.enforcing import enforce_here, sole_turn
from socialcrawl.schema import tables
from socialcrawl.schema.entry import Location
from socialcrawl.schema.keys import PostKey, payload_key
from socialcrawl.schema.tables import Original, View, WarcFile
from socialcrawl.store import SQLITE, Store, open_store
from socialcrawl.store.freshness import harvests_in
from socialcrawl.store.old_store import OldStore
from socialcrawl.util.batches import batched
from socialcrawl.util.diagnostics import log_to
from socialcrawl.util.errors import SocialcrawlError
from socialcrawl.views.refresh import refresh_views
from socialcrawl.warc import index, own_index
from socialcrawl.warc.losses import Loss, Losses
from socialcrawl.warc.names import COPIES, series_of_file

_ERASED_POSTS = "erased posts"


@dataclass
class Rebuilt:
    posts: int
    mended: list[str]
    lost: list[str]  # and on record as that
    gaps: list[str]  # what plugins did wrong, and damage that costs no capture

    def lines(self) -> list[str]:
        """All but the gaps."""
        labelled = (*(f"Mended: {line}" for line in self.mended), *(f"Lost: {line}" for line in self.lost))
        return [f"Rebuilt the store: {self.posts:,} posts.", *labelled]


def rebuild(
    collection: Collection,
    say: Callable[[str], None],
    accept_loss: bool = False,
    store_url: str | None = None,
    gathered: bool = False,
) -> Rebuilt:
    """The old store is set aside only once the new one is whole. `gathered`: no other machine has any more WARCs."""
    log_to(collection.diagnostic_log)
    return rebuild_in_turn(collection, say, accept_loss, store_url, gathered, sole_turn(collection, "rebuild"))


def rebuild_in_turn(
    collection: Collection,
    say: Callable[[str], None],
    accept_loss: bool = False,
    store_url: str | None = None,
    gathered: bool = False,
    turn: AbstractContextManager[None] | None = None,
    accept_lost_posts: bool = False,
) -> Rebuilt:
    """With no `turn`, the caller holds the collection and its files."""
    with ExitStack() as stack:
        remote = stack.enter_context(collection.store_as_it_is(store_url)) if store_url else None
        stack.enter_context(turn or nullcontext())
        draft = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=collection.state)))
        shared = SharedStore(collection, remote, draft) if remote else None
        old = shared.old if shared and shared.old.harvests() else OldStore(collection.state / SQLITE)
        damage = Damage(collection, old)
        if shared:
            if not gathered:
                damage.refuse_ungathered()
            stack.enter_context(shared.open_journals())
        damage.settle(accept_loss)
        collection = Collection(collection.root)  # its description may have been restored
        plugins = Plugins({}, used=plugins_of(collection, None))
        with open_store(draft) as store:
            progress = _replay_all(collection, store, plugins, damage.files, old, say)
            _settle_lost_posts(collection, old, store, progress, plugins.faults, accept_loss or accept_lost_posts)
            _restore_indexes(collection, store, damage.files, fold=not shared)
            refresh_views(opened := OpenCollection(collection, store))
            undone = [told.text for told in enforce_here(opened) if told.undone]
            if opened.withdrawals.standing and not shared:
                index.fold_all(collection.indexes, [])
            posts = sum(not held.context for held in store.scan(tables.POSTS))
            if shared:
                shared.fill_from(store)
        for suffix in ("-wal", "-shm", ""):
            if (path := collection.state / (SQLITE + suffix)).exists():
                path.replace(collection.state / f"before-rebuild.sqlite{suffix}")
        if not shared:
            shutil.move(draft / SQLITE, collection.state / SQLITE)
    return Rebuilt(
        posts, damage.mended, Losses(collection.root).lines(), [*damage.gaps, *undone, *plugins.faults.first.values()]
    )


def _replay_all(
    collection: Collection,
    store: Store,
    plugins: Plugins,
    files: list[WarcFile],
    old: OldStore,
    say: Callable[[str], None],
) -> Progress:
    progress = Progress(Losses(collection.root))
    captures: dict[str, list[WarcFile]] = defaultdict(list)
    for file in files:
        if series_of_file(file.name) in ("api", "web"):
            captures[file.harvest].append(file)
    ids = sorted({*harvests_in(collection.root), *captures})
    for id, following in zip_longest(ids, ids[1:]):
        say(f"Reading harvest {id}")
        Replay(collection, store, id, plugins, say, progress).run(captures[id], old.spent(id), following)
    # The old store may know of calls, and of whole harvests, that left nothing in the folder.
    if (last := progress.last) and (unknown := old.spent_in_all() - last.spent_before - last.spent) > 0:
        last.spent_before += unknown
        store.transact(lambda: store.put(tables.HARVESTS, [last]))
    store.transact(lambda: store.put(tables.USAGE, old.quota_usage()))
    return progress


def _settle_lost_posts(
    collection: Collection, old: OldStore, store: Store, progress: Progress, faults: Faults, accepted: bool
) -> None:
    lost: list[PostKey] = []
    for batch in batched(old.post_keys(), 1000):
        absent = set(batch) - {held.key for held in store.get_many(tables.POSTS, batch)}
        lost += absent - {alias.name for alias in store.get_many(tables.POST_ALIASES, absent)}
    erased = Withdrawals(collection).erased
    if any(key in erased for key in lost):  # a later rebuild may have no store to tell it that these are no loss
        collection.record(_ERASED_POSTS, shortfall=progress.shortfall)
        lost = [key for key in lost if key not in erased]
    count, example = len(lost), f", such as {min(map(str, lost))}" if lost else " that the harvests' records count"
    if not lost and not old.harvests() >= {harvest.id for harvest in store.scan(tables.HARVESTS)}:
        explained = [event["shortfall"] for event in collection.events(_ERASED_POSTS)]
        count = progress.shortfall - max((*explained, *(loss.shortfall for loss in progress.losses.all)), default=0)
    if count <= 0:
        return
    if not accepted:
        causes = "".join(f"\n{fault}" for fault in faults.first.values())
        raise SocialcrawlError(
            f"the rebuild would lose {count:,} posts{example}. The store is as it was;"
            f" --accept-loss rebuilds all the same, and puts the loss on record.{causes}"
        )
    accept(collection, Loss(posts=count, shortfall=progress.shortfall))


def _restore_indexes(collection: Collection, store: Store, files: list[WarcFile], fold: bool) -> None:
    """With a shared store each WARC keeps its own, which tells a lost one from another machine's."""

    def own_lines(file: WarcFile) -> Iterator[bytes]:
        if series_of_file(file.name) in ("views", "metadata", COPIES):
            yield from _derived_lines(collection, store, file.name)
        chunks = list(store.scan(tables.LINES, "file", file.name))
        yield from (line for chunk in chunks for line in chunk.text.encode().splitlines(keepends=True))
        store.delete(tables.LINES, [chunk.key for chunk in chunks])

    with tempfile.TemporaryDirectory(dir=collection.state) as folder:
        is_watched = own_index.is_watched(collection)
        shutil.rmtree(collection.withheld, ignore_errors=True)
        place = collection.unjudged if is_watched else Path(folder) if fold else collection.indexes
        for file in files:
            file.unlisted = series_of_file(file.name) == "views"  # the intake has listed the replies
            store.transact(partial(index.publish, place, file.name, own_lines(file)))
        store.transact(lambda: store.put(tables.FILES, files))
        names = {file.name for file in files}
        index.fold_all(Path(folder), names)
        lost = Losses(collection.root).warcs.keys()
        index.replace_all(
            collection.indexes, Path(folder) / index.COMPACTED, lost | names if fold or is_watched else lost - names
        )


def _derived_lines(collection: Collection, store: Store, name: str) -> Iterator[bytes]:
    """The index lines of views, whole copies or a metadata WARC. Views are also noted, so that they are not written again."""
    with collection.warcs.path(name).open("rb") as file:
        records = ArchiveIterator(file)
        for record in records:
            if record.rec_type in ("warcinfo", "metadata"):  # the second is a blank, in a copy that was merged in
                continue
            url, date, digest, id = (
                record.rec_headers[f"WARC-{field}"] for field in ("Target-URI", "Date", "Payload-Digest", "Record-ID")
            )
            place, revisit = Location(name, records.get_record_offset()), record.rec_type == "revisit"
            http = record.http_headers if record.rec_type == "response" else None
            kind = http.get("Content-Type", "") if http else record.content_type
            mime, status = "warc/revisit" if revisit else kind.partition(";")[0], http and int(http.get_statuscode())
            yield index.index_line(url, date, mime, status, digest, place, records.get_record_length()).encode()
            if revisit and (view := store.get(tables.VIEWS, record.rec_headers["WARC-Refers-To-Target-URI"].lower())):
                view.aliases = [*view.aliases, url]
                store.put(tables.VIEWS, [view])
            elif not revisit and series_of_file(name) == "views":
                store.put(tables.VIEWS, [View(url, original=Original(digest, url, date, id, place))])
            elif series_of_file(name) == COPIES:  # its original may have been erased
                store.put(tables.ORIGINALS, [Original(payload_key("web", digest, url), url, date, id, place)])
