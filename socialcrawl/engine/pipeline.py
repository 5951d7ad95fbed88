"""The last item pipeline, and the watch on those before it."""

from typing import Any

from scrapy.pipelines import ItemPipelineManager

from socialcrawl.engine.attempt import names_of, scraping
from socialcrawl.engine.review import name_of
from socialcrawl.engine.spider import Component, spider_of
from socialcrawl.plugin.rule import Verdict


class ArchivePipeline(Component):
    """Takes each item as the pipelines before it left it.

    When all of a response's items are through, they are archived, cataloged and queued in one commit.
    """

    def process_item(self, item: Any) -> Any:
        if (attempt := scraping.get()) and attempt.review:
            attempt.review.arrived(item)
        return item


class Pipelines(ItemPipelineManager):
    """Only here can it be seen which item a pipeline gave for which."""

    async def process_item_async(self, item: Any) -> Any:
        assert self.crawler is not None
        name, attempt = name_of(item), scraping.get()
        with spider_of(self.crawler).scrapes:
            result = await super().process_item_async(item)
        if name and attempt and attempt.review and (new := name_of(result)) != name:
            suspects = names_of(self.middlewares, "process_item")
            if new is None or new[0] is not name[0]:
                raise TypeError(f"{suspects} gave {type(result).__name__} for a {name[0].__name__}; return the item")
            attempt.review.dropped(name, Verdict(False, f"it gave {new[1]} in its place", suspects))
        return result
