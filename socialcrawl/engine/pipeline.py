"""The last item pipeline, which archives and queues what reaches it."""

from typing import Any

from scrapy import Request

from socialcrawl.catalog.edits import apply_edits
from socialcrawl.engine.attempt import Attempt, scraping
from socialcrawl.engine.spider import Component
from socialcrawl.plugin.model import Account, Link, Post


class ArchivePipeline(Component):
    """Takes each item as the components before it left it. A response and its items go into one commit."""

    def process_item(self, item: Any) -> Any:
        if (attempt := scraping.get()) and attempt.review:
            attempt.review.arrived.append(item)
        elif isinstance(item, Link):  # from a component's own callback
            self.spider.queue_page(Request(item.url))
        elif isinstance(item, Post | Account):
            raise TypeError("posts and accounts can be added only to an API's reply")
        return item

    def close_response(self, attempt: Attempt) -> None:
        """All its items are through. A post or link that did not get here is refused, and is not followed."""
        with self.spider.aborting_on_error():
            if review := attempt.review:
                attempt.refusal = attempt.refusal or review.capture_refusal()
                if not attempt.refusal:
                    apply_edits(attempt.capture(), review.edits(self.spider.session.plugins))
                attempt.unfinished = review.cut_off and not attempt.job.is_segment
            attempt.end()
