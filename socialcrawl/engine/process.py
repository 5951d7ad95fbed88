"""Runs the engine, in this process and in as many more as were asked for."""

import gc
import multiprocessing
import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace

import uvloop
from scrapy.crawler import Crawler
from scrapy.settings import Settings

from socialcrawl.catalog.background import BackgroundFiling
from socialcrawl.config.guard import FAULTS_OF_PLUGINS
from socialcrawl.engine.scrapy_settings import is_customised, load_settings, note_in
from socialcrawl.engine.spider import HarvestSpider, spider_of, startup_error
from socialcrawl.harvest import inputs, run
from socialcrawl.harvest.committer import Cycle
from socialcrawl.harvest.progress import Progress
from socialcrawl.harvest.session import Session
from socialcrawl.harvest.streams.turns import turn_is_wanted
from socialcrawl.reports.summary import Summary
from socialcrawl.reports.wording import summary_lines
from socialcrawl.schema.tables import QUEUES
from socialcrawl.util.errors import BusyError, InputError

_PATIENCE = 5  # seconds after a first signal, in which another does not kill
_HOSTS_A_WORKER = 16
_MAX_DEFAULT_WORKERS = 4


def crawl(options: inputs.RunOptions, workers: int | None = None) -> Summary:
    """A whole harvest, or as much of it as there is time for before a signal stops it."""
    settings = settings_for(options)
    if (workers or 1) > 1 and settings.getdict("FEEDS"):
        raise InputError("FEEDS needs --workers 1: each worker would write over the others' items")
    options.may_restart = not is_customised(settings)
    end = time.monotonic() + options.stream_for
    with run.started(options) as session:
        summary = work_through(session, options, settings, workers)
    while session.makes_way:
        with ExitStack() as stack:
            if not (resumed := _after_making_way(session, options, end, stack)):
                break
            for line in summary_lines(summary):
                options.say(line)
            session, options = resumed
            summary = work_through(session, options, settings, workers)
    return summary


def _after_making_way(
    last: Session, options: inputs.RunOptions, end: float, stack: ExitStack
) -> tuple[Session, inputs.RunOptions] | None:
    """The stream's next harvest, unless its time runs out or a signal comes first."""
    # The other command may have changed what the collection remembers, and that stands.
    options = replace(options, seeds=(), add=False, since=None, with_plugins=(), without_plugins=(), strict=False)
    while True:
        with _stopped_by_signals(last):
            while (
                last.makes_way
                and time.monotonic() < end
                and (turn_is_wanted(last.collection) or last.collection.is_busy())
            ):
                time.sleep(0.1)
        if not last.makes_way or (left := end - time.monotonic()) <= 0:
            return None
        options = replace(options, settings={}, stream_for=left, confirm=None)
        with suppress(BusyError):
            return stack.enter_context(run.started(options)), options


def patch(options: inputs.RunOptions, workers: int | None = None) -> Summary:
    settings = settings_for(options)
    with run.patching(options) as session:
        return work_through(session, options, settings, workers)


def settings_for(options: inputs.RunOptions) -> Settings:
    settings = load_settings()
    note_in(options, settings)
    return settings


def work_through(session: Session, options: inputs.RunOptions, settings: Settings, workers: int | None) -> Summary:
    with closing(BackgroundFiling(session.collection, options.store)) as filing:
        with _stopped_by_signals(session, streaming=bool(options.stream_for)):
            drained = _fetch(session, options, settings, workers, filing)
            if options.stream_for:  # the signal that was to cut its links short must not cut off its closing
                return run.finished(session, options, drained)
        # Closing can be cut off at any point and done again, so a signal need not wait for it.
        if drained:
            run.await_filing(filing, options)
    return run.finished(session, options, drained)


def _fetch(
    session: Session, options: inputs.RunOptions, settings: Settings, workers: int | None, filing: BackgroundFiling
) -> bool:
    """Gives whether the frontier ran dry."""
    if workers is None and is_customised(settings):
        workers = 1  # Scrapy's components expect to see the whole crawl, and to be alone with their files
    elif workers is None:
        hosts = session.store.count(QUEUES, "state", "ready", _HOSTS_A_WORKER * _MAX_DEFAULT_WORKERS)
        workers = max(1, min(os.cpu_count() or 1, hosts // _HOSTS_A_WORKER))
    with _helpers(session, options, settings, workers), closing(Progress(options.say)) as progress:

        def report(cycle: Cycle) -> None:
            progress.update(cycle)
            # A stream files its posts whenever it publishes, and of many machines only the one that closes does.
            if not (options.stream_for or session.store.shared):
                filing.add_posts(cycle.tally["posts"] - filing.posts)

        return work(session, options, settings, report, workers)


def work(
    session: Session, options: inputs.RunOptions, settings: Settings, report: Callable[[Cycle], None], workers: int
) -> bool:
    """Gives whether the frontier ran dry."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))
    gc.freeze()
    sys.setswitchinterval(0.001)

    async def main() -> HarvestSpider:
        crawler = Crawler(HarvestSpider, settings)
        try:
            await crawler.crawl_async(session, options, report, workers)
        except FAULTS_OF_PLUGINS as error:
            raise startup_error(session, error) from None
        return spider_of(crawler)

    spider = uvloop.run(main())
    spider.note_faults()
    if spider.error:
        raise spider.error
    return spider.drained


@contextmanager
def _stopped_by_signals(session: Session, streaming: bool = False) -> Iterator[None]:
    """A stream takes the first as the word to end, and only the second as the word to stop."""
    received: list[float] = []

    def stop(number: int, _: object) -> None:
        session.makes_way = False
        if streaming and not session.ending.is_set():
            session.ending.set()
            return
        received.append(time.monotonic())
        session.stopping.set()
        if time.monotonic() - received[0] > _PATIENCE:  # something is stuck, and the next run mends what a kill leaves
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def _helpers(session: Session, options: inputs.RunOptions, settings: Settings, workers: int) -> Iterator[None]:
    if workers == 1:
        yield
        return
    # Forking spares each worker the imports. A connection to the store must not cross a fork.
    session.store.close()
    context = multiprocessing.get_context("fork")
    helpers = [
        context.Process(target=_help, args=(session, options, settings, workers, os.getpid()))
        for _ in range(workers - 1)
    ]
    for helper in helpers:
        helper.start()
    session.opened.store = session.collection.store(options.store)
    try:
        yield
    finally:
        for helper in helpers:
            helper.terminate()
        for helper in helpers:
            helper.join(None if not session.stopping.is_set() else 4)
            helper.kill()


def _help(parent: Session, options: inputs.RunOptions, settings: Settings, workers: int, parent_id: int) -> None:
    parent.presence.disown()
    with parent.collection.store(options.store) as store:
        session = Session(parent.collection, store, parent.plugins, parent.harvest, options.say)

        def watch_parent(_: Cycle) -> None:
            if os.getppid() != parent_id:
                session.stopping.set()

        with closing(session), _stopped_by_signals(session):
            work(session, replace(options, stream_for=0), settings, watch_parent, workers)
