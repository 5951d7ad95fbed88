"""The last item pipeline."""

from typing import Any

from socialcrawl.engine.attempt import scraping
from socialcrawl.engine.spider import Component


class ArchivePipeline(Component):
    """Takes each item as the pipelines before it left it.

    When all of a response's items are through, they are archived, cataloged and queued in one commit.
    """

    def process_item(self, item: Any) -> Any:
        if (attempt := scraping.get()) and attempt.review:
            attempt.review.arrived(item)
        return item
