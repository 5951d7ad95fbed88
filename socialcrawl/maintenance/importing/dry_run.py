"""Says what an import would take and leave. It writes nothing."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from socialcrawl.collection import later_names
from socialcrawl.collection.erased import Erased
from socialcrawl.collection.opened import OpenCollection, open_collection
from socialcrawl.collection.orders import has_harvested
from socialcrawl.harvest.inputs import RunOptions
from socialcrawl.harvest.progress import StatusLine
from socialcrawl.maintenance.importing.folders import not_opened
from socialcrawl.maintenance.importing.media import UNWANTED, wanted_files
from socialcrawl.maintenance.importing.reading import Batch, Reader
from socialcrawl.maintenance.importing.run import plugins_for, show_progress
from socialcrawl.maintenance.importing.sorting import KNOWN, sort_out
from socialcrawl.maintenance.importing.sources import ImportOptions, Recogniser
from socialcrawl.maintenance.importing.tally import Tally
from socialcrawl.maintenance.importing.writing import by_platform


class DryRun:
    def __init__(self, paths: Sequence[Path], options: RunOptions, chosen: ImportOptions) -> None:
        self._paths, self._options, self._chosen = paths, options, chosen
        self.problems = 0

    def lines(self) -> Iterator[str]:
        options = self._options
        collection, plugins = plugins_for(options)
        with ExitStack() as stack:
            sources = Recogniser(plugins, self._chosen, stack).sources(self._paths)
            is_made = collection.settings_file.exists() and bool(options.store or has_harvested(collection))
            opened = stack.enter_context(open_collection(collection.root, options.store)) if is_made else None
            met = stack.enter_context(closing(sqlite3.connect("")))  # on disk, however many posts there are
            met.execute("CREATE TABLE met (name TEXT PRIMARY KEY) WITHOUT ROWID")
            for source in sources:
                if not source.importer:
                    self.problems += len(source.unrecognised)
                    yield from (f"{source.path / name}: no importer recognises it" for name in source.unrecognised)
                    continue
                tally = Tally(source, options.say)
                with closing(StatusLine(options.say)) as status:
                    for batch in Reader(plugins, source, self._chosen.also).batches():
                        _count(opened, met, tally, batch)
                        show_progress(status, tally, batch)
                tally.left[UNWANTED] = len(tally.offered - tally.files)
                self.problems += tally.problems
                yield f"{source.path}, as {source.importer}:"
                yield from tally.lines("would take", "would leave")
                if source.folder and not source.member:
                    yield from (f"  would not read {name}" for name in not_opened(source.folder, tally.offered))
        yield "Nothing was imported. The collection's scope and orders will decide which of these posts are shown."


def _count(opened: OpenCollection | None, met: sqlite3.Connection, tally: Tally, batch: Batch) -> None:
    tally.add_batch(batch)
    store, erased = (opened.store, opened.withdrawals.erased) if opened else (None, Erased([]))
    for platform, entries in by_platform(batch):
        plugin = opened.plugins.platforms.get(platform) if opened else None
        later_names.learn(None, erased, plugin, [page for _, page in entries])
        new = sort_out(store, erased, platform, entries)
        names = ([f"{platform} {post.id} {post.edited_at} {post.locator}"] for post in new.posts)
        added = [met.execute("INSERT OR IGNORE INTO met VALUES (?)", name).rowcount for name in names]
        tally.add_posts([post for post, is_new in zip(new.posts, added, strict=True) if is_new], ())
        tally.left.update(new.left)
        tally.copies += new.copies
        tally.left[KNOWN] += added.count(0)
        tally.files.update(name for entry, _ in new.entries for _, name in entry.files)
    tally.files.update(file.name for file in (wanted_files(opened, batch.entries) if opened else ()))
