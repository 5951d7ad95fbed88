"""The one way into the catalog, shared by crawl, recovery and rebuild. Taking a capture twice does no harm."""

from collections.abc import Sequence

from socialcrawl.catalog.api import ApiIntake
from socialcrawl.catalog.appearances import in_file, reply_lines
from socialcrawl.catalog.discovery import Discovery
from socialcrawl.catalog.posts import Catalog
from socialcrawl.catalog.rechecks import recheck_deleted
from socialcrawl.catalog.sightings import Observer
from socialcrawl.catalog.stream import take_segment
from socialcrawl.catalog.web import follow_links, take_file, take_web
from socialcrawl.collection.custody import Custody
from socialcrawl.collection.withdrawals import Withdrawals
from socialcrawl.config.plugins import Plugins
from socialcrawl.frontier import money
from socialcrawl.frontier.frontier import Frontier
from socialcrawl.schema.capture import UNEDITED, Capture
from socialcrawl.schema.crawl_log import capture_line
from socialcrawl.schema.entry import Entry
from socialcrawl.schema.tables import APPEARANCES, ENTRIES, ORIGINALS, QUEUES
from socialcrawl.store.changes import Changes
from socialcrawl.warc.reader import read_outlinks


class Intake:
    """Lives for one commit."""

    def __init__(
        self, changes: Changes, plugins: Plugins, seen: dict[str, int], warcs: Custody, withdrawals: Withdrawals
    ) -> None:
        self._warcs = warcs
        self.changes = changes
        self.frontier = Frontier(changes, plugins, withdrawals)
        self.discovery = Discovery(self.frontier, seen)
        self.catalog = Catalog(self.frontier, self.discovery)
        self._api = ApiIntake(self.frontier, self.discovery, self.catalog)

    def expect(self, captures: Sequence[Capture]) -> None:
        """Read ahead."""
        targets = [target for capture in captures if not capture.job.importer for target in capture.job.targets]
        self.changes.fetch(ENTRIES, [target.key for target in targets])
        self.changes.fetch(QUEUES, [self.frontier.queue_name(target) for target in targets])

    def account_for(self, capture: Capture) -> None:
        """What holds even if the worker has lost its lease: the bytes are on disk and the money is spent."""
        changes = self.changes
        money.settle_capture(changes, capture)
        if capture.record:
            changes.lines[capture.record.file].append(capture.index_lines)
            if not capture.job.is_web:
                changes.put(APPEARANCES, in_file(capture.record.file, [reply_lines(capture, capture.index_lines)]))
        if capture.original:
            changes.put(ORIGINALS, capture.original)

    def take(self, capture: Capture) -> None:
        self.account_for(capture)
        job = capture.job
        self.discovery.dropped = (capture.edits or UNEDITED).dropped_links
        observer = None
        if capture.record and not job.is_web and job.role != "aside":
            observer = self.catalog.observer = Observer(self.changes, self.frontier.plugins, capture)
        if job.role == "aside":
            self.changes.tally["calls"] += not job.is_web and capture.exchange.sent
        elif job.is_web and job.importer:
            take_file(self.frontier, capture)
        elif job.is_web:
            take_web(self.frontier, self.discovery, capture)
        elif job.is_segment:
            take_segment(self.frontier, self.discovery, self.catalog, capture)
        else:
            self._api.take(capture)
        self.discovery.dropped = {}
        for author in {held.author_key for held in observer.returned} if observer else ():
            recheck_deleted(self.frontier, author)
        if (capture.record or not capture.retry) and not job.importer:
            self.changes.log(capture_line(capture))

    def admit(self) -> None:
        """Queue all that was found."""
        frontier = self.frontier
        frontier.admit()
        while frontier.promoted or frontier.deepened:
            self.changes.flush()
            while frontier.promoted:
                self.catalog.promote(frontier.promoted.pop())
            while frontier.deepened:
                self._follow_again(frontier.deepened.pop())
            frontier.admit()
        self.changes.flush()

    def _follow_again(self, entry: Entry) -> None:
        assert entry.record is not None
        try:
            links = read_outlinks(self._warcs.folder_of(entry.record.file), entry.record)
            follow_links(self.frontier, self.discovery, entry, links)
        except FileNotFoundError:  # another machine has it
            self.frontier.enqueue(entry, entry.target)
