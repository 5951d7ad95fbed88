"""One run of `crawl` or `patch`: from its checked input to an open harvest, and from there to its summary."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext

from socialcrawl.catalog.backfill import backfill
from socialcrawl.catalog.background import BackgroundFiling
from socialcrawl.catalog.feed import has_posts, writing
from socialcrawl.catalog.rechecks import price_lines
from socialcrawl.collection import control
from socialcrawl.collection.folder import Collection
from socialcrawl.collection.opened import open_collection
from socialcrawl.collection.withdrawals import up_to_date
from socialcrawl.config.plugins import Plugins
from socialcrawl.fetch.routes import parse_connect_to
from socialcrawl.frontier.money import check_correction
from socialcrawl.harvest.closing import claim_closing, close_harvest
from socialcrawl.harvest.inputs import (
    RunOptions,
    check_contact,
    drops_most_seeds,
    plugins_as_harvested,
    prepared,
    remember,
)
from socialcrawl.harvest.mending import forgotten_start
from socialcrawl.harvest.patch_list import names_gaps, seeds_to_patch, targets_to_patch
from socialcrawl.harvest.planning import Planner, open_harvest
from socialcrawl.harvest.progress import StatusLine
from socialcrawl.harvest.recovery import recover
from socialcrawl.harvest.session import Session
from socialcrawl.harvest.streams.ending import account_for_kill, leave_waiting
from socialcrawl.harvest.streams.turns import check_no_stream, taking_turn
from socialcrawl.reports.gap_list import EVERYTHING
from socialcrawl.reports.summary import Summary, summarise
from socialcrawl.schema.tables import WORKERS
from socialcrawl.store.changes import journal_file, log_file
from socialcrawl.store.lookup import latest_harvest
from socialcrawl.util import times
from socialcrawl.util.diagnostics import log_to
from socialcrawl.util.errors import SocialcrawlError


def _turn(collection: Collection, options: RunOptions, command: str) -> AbstractContextManager[None]:
    return nullcontext() if command == "stream" else taking_turn(collection, command, options.say)


@contextmanager
def session_on(collection: Collection, plugins: Plugins, options: RunOptions, command: str) -> Iterator[Session]:
    """Lock the collection, and open or resume its harvest."""
    with collection.store(options.store) as store, ExitStack() as stack:
        if store.shared:  # such runs do not lock each other out
            check_no_stream(collection, store, plugins.settings.workers.lease_seconds, command)
        if not collection.is_busy():  # they were meant for an earlier run
            control.clear_signs(collection)
        stack.enter_context(collection.locked(command, shared=store.shared))
        up_to_date(collection)
        harvest, resumed = open_harvest(store)
        if store.shared:
            collection.note_joining(harvest.id, harvest.opened)
        for file in (log_file(harvest.id), journal_file(harvest.id)):
            (collection.root / file).parent.mkdir(exist_ok=True)
        options.say(f"{'Resuming' if resumed else 'Starting'} harvest {harvest.id} of {collection.root}")
        with closing(Session(collection, store, plugins, harvest.id, options.say)) as session:
            try:
                backfill(session.opened)
                yield session
            finally:
                session.store.close()


@contextmanager
def started(options: RunOptions) -> Iterator[Session]:
    """Check the input, mend what a crash left, and queue the work."""
    kind = "stream" if options.stream_for else "crawl"
    with ExitStack() as stack:
        with prepared(options) as (collection, plugins, seeds):
            check_contact(plugins.settings.contact)
            unasked = drops_most_seeds(collection, options, seeds)
            collection.create()
            log_to(collection.diagnostic_log)
            stack.enter_context(_turn(collection, options, kind))
            session = stack.enter_context(session_on(collection, plugins, options, kind))
            with collection.setting_up():
                remember(collection, session.store, options, plugins, seeds)
            if options.components:
                options.say(f"With Scrapy components of your own: {', '.join(options.components)}")
            options.say(seeds.account())
            if options.since:
                options.say(f"Only posts from {times.iso(options.since)} on; `--since none` lifts that")
            for line in price_lines(plugins) if kind == "crawl" else ():
                options.say(line)
            planner = Planner(session, options.note)
            killed = session.commit(lambda intake: intake.changes.harvest.streaming) and not _others_work(session)
            planner.record_start(kind, seeds.gaps, options.components, options.since, options.until)
            recover(session)
            if killed:
                account_for_kill(session, streams_again=kind == "stream")
            if removed := planner.record_seeds(seeds, is_gap=unasked):
                options.say(f"{removed:,} seeds are no longer listed: they are now inactive, and keep their history")
        if has_posts(session.opened):
            with writing(session.opened):  # it names the posts that are looked at again
                pass
        if planner.queue_work():
            options.say("The scope has changed: posts and refusals were judged again")
        yield session


@contextmanager
def patching(options: RunOptions) -> Iterator[Session]:
    """Queue what is missing, or only `options.seeds`, which are URLs, files or gaps. The seed list stays as it is."""
    parse_connect_to(options.connect_to)
    with open_collection(options.collection, options.store) as opened:
        collection = opened.collection
        start = forgotten_start(opened.store)
        plugins = plugins_as_harvested(opened, start | options.settings | options.from_scrapy)
        check_correction(plugins.settings.budget, latest_harvest(opened.store))
        named = [] if list(options.seeds) == [EVERYTHING] else options.seeds
        keys = targets_to_patch(opened, named) if names_gaps(named) else []
    check_contact(plugins.settings.contact)
    plugins.set_up_all()
    encoding, erased = options.settings.get("seeds.encoding"), opened.withdrawals.erased
    seeds, gaps = seeds_to_patch([] if keys else named, plugins, encoding, options.say, erased)
    with ExitStack() as stack:
        stack.enter_context(_turn(collection, options, "patch"))
        with collection.store(options.store) as store:
            last = latest_harvest(store)
        if last and not last.finished and last.kind != "patch":
            raise SocialcrawlError(f"the collection has an unfinished {last.kind}; finish it first")
        session = stack.enter_context(session_on(collection, plugins, options, "patch"))
        if start:
            collection.remember(start)
        planner = Planner(session, options.note)
        planner.record_start("patch", gaps, options.components, plugins.settings.limits.start)
        recover(session)
        planner.queue_patch(seeds if named else None, keys)
        yield session


def await_filing(filing: BackgroundFiling, options: RunOptions) -> None:
    with closing(StatusLine(options.say)) as status:
        for filed in filing.finishing():
            status.show(f"Filing the posts for search: {filed:,} so far")


def finished(session: Session, options: RunOptions, drained: bool) -> Summary:
    """Close the harvest if its work is done."""
    has_ended = options.stream_for or session.is_stopped_for_good  # a stream has no other end
    if has_ended and not drained and not _others_work(session):
        recover(session)
        leave_waiting(session)
        drained = True
    if drained:
        _await_others(session)
        if claim_closing(session):
            return session.retry_until_writable(lambda: close_harvest(session))
    return summarise(session.opened, session.harvest, finished=time.time() if drained else None)


def _await_others(session: Session) -> None:
    """Other machines must have closed their WARCs before the harvest's record can list them."""
    while not session.stopping.is_set() and _others_work(session):
        time.sleep(0.1)


def _others_work(session: Session) -> bool:
    patience = session.plugins.settings.workers.lease_seconds
    workers = session.retry_until_writable(lambda: session.store.first(WORKERS, "live", "yes", 1000))
    return any(session.presence.sees_working(worker, patience) for worker in workers)
