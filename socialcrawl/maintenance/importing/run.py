"""An import is a harvest of its own, with WARCs, a report and a record."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from socialcrawl.catalog.background import BackgroundFiling
from socialcrawl.catalog.intake import Intake
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import open_collection
from socialcrawl.collection.orders import has_harvested
from socialcrawl.collection.plugin_set import configured
from socialcrawl.config import registry
from socialcrawl.config.plugins import Plugins
from socialcrawl.harvest import inputs, run
from socialcrawl.harvest.committer import Committer
from socialcrawl.harvest.planning import Planner
from socialcrawl.harvest.progress import StatusLine
from socialcrawl.harvest.recovery import recover
from socialcrawl.harvest.session import Session
from socialcrawl.maintenance.importing.reading import Batch, Reader
from socialcrawl.maintenance.importing.sources import ImportOptions, Recogniser, Source
from socialcrawl.maintenance.importing.tally import Tally
from socialcrawl.maintenance.importing.writing import EarlyNotices, Writer
from socialcrawl.plugin.importer import Listing, Unread
from socialcrawl.publish.reposts import unmatched_by_any
from socialcrawl.reports.summary import Summary
from socialcrawl.schema.causes import NOT_FOLLOWED, NOT_IMPORTED
from socialcrawl.schema.entry import Gap
from socialcrawl.schema.tables import HARVESTS
from socialcrawl.store import Store
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util.diagnostics import log_to
from socialcrawl.util.errors import InputError, SocialcrawlError
from socialcrawl.util.files import replacing
from socialcrawl.util.terminal import printable

_INTERRUPTED = Gap(NOT_IMPORTED, "the import was interrupted before this file's end; import it again")


def plugins_for(options: inputs.RunOptions) -> tuple[Collection, Plugins]:
    collection = Collection(options.collection)
    if collection.root.exists() and not collection.root.is_dir():
        raise InputError(f"{options.collection} is a file, not a folder")
    if collection.settings_file.exists() and bool(options.store or has_harvested(collection)):
        with open_collection(collection.root, options.store) as opened:
            last, plugins = latest_harvest(opened.store), inputs.plugins_as_harvested(opened, options.settings)
            if last and not last.finished and last.kind != "import":
                raise SocialcrawlError("the collection has an unfinished harvest; finish it first")
            before = inputs.plugins_as_harvested(opened, {}).scope_digest
            if plugins.scope_digest != before and not _has_only_imports(opened.store):
                raise InputError("the collection has been harvested, so only `crawl` can change its scope")
    else:
        plugins = configured(collection, registry.default_set(), options.settings)
    plugins.set_up_all()
    return collection, plugins


def _has_only_imports(store: Store) -> bool:
    return all(harvest.kind == "import" for harvest in store.scan(HARVESTS))


def import_files(paths: Sequence[Path], options: inputs.RunOptions, chosen: ImportOptions) -> Summary:
    collection, plugins = plugins_for(options)
    with ExitStack() as stack:
        sources = Recogniser(plugins, chosen, stack).sources(paths)
        collection.create()
        log_to(collection.diagnostic_log)
        session = stack.enter_context(run.session_on(collection, plugins, options, "import"))
        with collection.setting_up():
            collection.remember(options.settings)
            inputs.note_plugins(collection, session.store, plugins, options.say)
        planner = Planner(session, options.note)
        planner.record_start("import", [(source.subject, _INTERRUPTED) for source in sources], None)
        recover(session)
        if _has_only_imports(session.store) and planner.queue_work():  # which then has nothing to queue
            options.say("The scope has changed: posts were judged again")
        committer = Committer(session)
        filing = stack.enter_context(closing(BackgroundFiling(collection, options.store)))
        notices = stack.enter_context(closing(EarlyNotices()))
        has_vague_reposts = False
        try:
            for source in sources:
                tally = _import(committer, filing, notices, source, chosen)
                has_vague_reposts |= tally.has_vague_reposts
                if source.importer:
                    _write_reports(session, tally)
                session.commit(partial(_record, tally, chosen))
            if count := notices.apply(committer):
                options.say(f"{count:,} of the notices of deletion were for posts that came later, and were applied")
            committer.leave([])
        finally:
            committer.archive.abandon()
        run.await_filing(filing, options)
        summary = run.finished(session, options, drained=True)
        for told in unmatched_by_any(session.opened) if has_vague_reposts else ():
            options.say(told.text)
        return summary


def _import(
    committer: Committer, filing: BackgroundFiling, notices: EarlyNotices, source: Source, chosen: ImportOptions
) -> Tally:
    session = committer.session
    tally = Tally(source, session.say)
    if not source.importer:
        if source.shortfall:
            tally.add_gap(Unread(source.shortfall))
        return tally
    session.say(f"Reading {source.path} as {source.importer}")
    writer = Writer(committer, tally, notices)
    with closing(StatusLine(session.say)) as status:
        for batch in Reader(session.plugins, source, chosen.also).batches():
            before = tally.posts
            tally.add_batch(batch)
            writer.write(batch)
            filing.add_posts(tally.posts - before)
            show_progress(status, tally, batch)
    writer.finish()
    if source.folder and not source.member:
        names = set() if source.folder.named else set(source.folder.find("**/*"))
        tally.left["other files unread; --dry-run lists them"] = len(names - source.folder.opened - tally.offered)
    for line in tally.lines("took", "left"):
        session.say(line)
    return tally


def show_progress(status: StatusLine, tally: Tally, batch: Batch) -> None:
    share = "" if batch.share_read is None else f"{batch.share_read:.0%} read, "
    status.show(f"{tally.source.path.name}: {share}{tally.posts:,} new posts, {len(tally.files):,} media files")


def _write_reports(session: Session, tally: Tally) -> None:
    """These go into the harvest's metadata WARC, and `erase` goes through their lines."""
    folder = session.collection.harvests / session.harvest / "reports"
    folder.mkdir(parents=True, exist_ok=True)
    source, erased = tally.source, session.current_withdrawals().erased
    own = Listing("files", [f"{source.subject}, as {source.importer}", *tally.lines("took", "left")])
    for listing in (own, *tally.listings):
        path = folder / f"imported-{re.sub('[^a-z]', '-', listing.name)}.txt"
        lines = (line for line in listing.lines if not ((ref := listing.seeds.get(line)) and erased.has_ref(ref)))
        before, new = path.read_bytes() if path.exists() else b"", "".join(f"{printable(x)}\n" for x in lines).encode()
        if new not in before:  # as it is if an interrupted import is run again
            with replacing(path) as out:
                out.write(before + new)


def _record(tally: Tally, chosen: ImportOptions, intake: Intake) -> None:
    """The source has been read, so these are all its gaps."""
    harvest, source = intake.changes.edit_harvest(), tally.source
    others = (pair for pair in harvest.gaps if pair[0] != source.subject or pair[1].cause == NOT_FOLLOWED)
    harvest.gaps = list(others)
    is_unfollowed = any(subject == source.subject for subject, _ in harvest.gaps)
    harvest.gaps += ((source.subject, gap) for gap in tally.gaps if not (is_unfollowed and gap.cause == NOT_FOLLOWED))
    harvest.scope = harvest.scope or intake.frontier.plugins.scope_digest
    intake.changes.journal("imported", file=source.subject, public=chosen.public, also=sorted(chosen.also))
    if (plugin := registry.named("importer", source.importer)) and plugin.info not in harvest.plugins:
        harvest.plugins = [*harvest.plugins, plugin.info]
