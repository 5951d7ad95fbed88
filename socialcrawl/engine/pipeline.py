"""The last item pipeline, which archives and queues what reaches it."""

from typing import Any

from socialcrawl.catalog.edits import apply_edits
from socialcrawl.engine.attempt import Attempt, scraping
from socialcrawl.engine.spider import Component


class ArchivePipeline(Component):
    """Takes each item as the components before it left it. A response and its items go into one commit."""

    def process_item(self, item: Any) -> Any:
        if (attempt := scraping.get()) and attempt.review:
            attempt.review.arrived.append(item)
        return item

    def close_response(self, attempt: Attempt) -> None:
        """All its items are through. A post or link that did not get here is refused, and is not followed."""
        with self.spider.aborting_on_error():
            if review := attempt.review:
                attempt.refusal = attempt.refusal or review.capture_refusal()
                if not attempt.refusal:
                    apply_edits(attempt.capture(), review.edits(self.spider.session.plugins))
            attempt.end()
