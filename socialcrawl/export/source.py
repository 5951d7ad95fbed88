"""What an exporter is given."""

from collections.abc import Iterable, Iterator
from typing import Any

from socialcrawl.export import rows
from socialcrawl.export.selection import Selector
from socialcrawl.plugin.exporter import ExportedPost
from socialcrawl.plugin.reply import Reply
from socialcrawl.schema.keys import PostKey
from socialcrawl.schema.tables import POSTS, HeldPost
from socialcrawl.warc.losses import Losses


class ExportSource(Selector):
    """Implements `socialcrawl.plugin.Export`."""

    def rows(self) -> Iterator[dict[str, Any]]:
        return rows.dicts(self)

    def statement(self, format: str) -> dict[str, Any]:
        lost = Losses(self.opened.collection.root).lines()
        return super().statement(format) | ({"lost": lost} if lost else {})

    def replies(self, exported: ExportedPost) -> list[Reply]:
        from socialcrawl.warc.reader import read_payload  # slow to import, and few formats need it

        assert isinstance(exported, HeldPost)
        exchange = read_payload(self.opened.collection.archive, self.opened.store, exported.record)
        return [exchange.reply()] if exchange.head else [exchange.message_reply(line) for line in exchange.messages()]

    def shown(self, platform: str, ids: Iterable[str]) -> set[str]:
        found = self.opened.store.get_many(POSTS, {PostKey(platform, id) for id in ids})
        return {held.post.id for held in found if self.opened.shows(held) and not held.deleted}

    def leave_out(self, count: int, cause: str) -> None:
        if count:
            self.counts["posts"] -= count
            self.counts[cause] += count
