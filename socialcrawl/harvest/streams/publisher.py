"""Publishes a running stream now and then: closed WARCs, views, withdrawals and the report."""

import asyncio
import logging
from contextlib import suppress

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.harvest.feeder import Feeder
from socialcrawl.publish.binding import bind
from socialcrawl.publish.enforcing import enforce, order_waits
from socialcrawl.reports.heritrix import LogTotals
from socialcrawl.reports.html import write_report
from socialcrawl.reports.overview import add_overview
from socialcrawl.reports.summary import summarise
from socialcrawl.schema.tables import FILES
from socialcrawl.store.changes import log_file
from socialcrawl.views.refresh import refresh_views
from socialcrawl.warc import index

log = logging.getLogger(__name__)


class Publisher:
    def __init__(self, feeder: Feeder, store_url: str | None) -> None:
        self._feeder = feeder
        self._session = feeder.committer.session
        self._store_url = store_url
        self._files: set[str] = set()  # that are published

    async def run(self, over: asyncio.Event) -> None:
        session = self._session
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(over.wait(), max(session.plugins.settings.streams.publish_seconds, 0.1))
                return
            try:
                if order_waits(session.collection):  # it may be making views, for which we would wait with the files
                    raise BlockingIOError
                with session.collection.files_held(wait=False):
                    await self._feeder.on_store_thread(self._feeder.committer.close_files)
                    await asyncio.to_thread(self._publish)
            except BlockingIOError:
                session.say("Not published this time: `merge`, `verify` or `withdraw` is at work on the collection")
            except Exception as error:  # views can be made later, and messages cannot
                log.info("Publishing failed", exc_info=error)
                session.say(f"Not published this time: {error}")

    def _publish(self) -> None:
        """With a thread and a connection of its own, so that segments are committed meanwhile."""
        session, collection, id = self._session, self._session.collection, self._session.harvest
        with collection.store(self._store_url) as store:
            opened = OpenCollection(collection, store)
            opened.plugins = session.plugins
            closed = {file.name for file in store.scan(FILES, "harvest", id) if file.sha256} - self._files
            bind(opened)
            refresh_views(opened)
            for told in enforce(opened):
                session.say(told.text)
            if not store.shared:
                index.compact(collection.indexes, sorted(closed))
            self._files |= closed
            summary, lines = summarise(opened, id), collection.root / log_file(id)
            summary.running = True
            add_overview(summary, opened, LogTotals(lines) if lines.exists() else None)
            write_report(collection.harvests / id, collection.name, summary)
