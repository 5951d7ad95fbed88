"""What an exporter is given."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from socialcrawl.collection.opened import OpenCollection
from socialcrawl.config.guard import PluginFault
from socialcrawl.export import rows
from socialcrawl.export.selection import Selector
from socialcrawl.plugin.exporter import ExportedPost
from socialcrawl.plugin.reply import Reply
from socialcrawl.schema.keys import AccountKey, PostKey
from socialcrawl.schema.tables import POSTS, HeldPost
from socialcrawl.warc.losses import Losses


@dataclass
class _Withdrawn:
    """Implements `socialcrawl.plugin.Erased`."""

    opened: OpenCollection
    platform: str

    def post(self, id: object) -> bool:
        return isinstance(id, str | int) and self.opened.is_withdrawn(PostKey(self.platform, str(id)))

    def account(self, id: object) -> bool:
        return isinstance(id, str) and AccountKey(self.platform, id) in self.opened.withdrawals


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
        exchange = read_payload(self.opened.collection.warcs, self.opened.store, exported.record)
        found = [exchange.reply()] if exchange.head else [*map(exchange.message_reply, exchange.messages())]
        if self.opened.withdrawals.on_platforms:
            found = [self._without_withdrawn(exported.platform, reply) for reply in found]
        return [reply for reply in found if reply.body]

    def _without_withdrawn(self, platform: str, reply: Reply) -> Reply:
        body = b""
        with suppress(PluginFault, ValueError):
            body = self.opened.plugins.platforms[platform].erase(reply, _Withdrawn(self.opened, platform))
        headers = {name: value for name, value in reply.headers.items() if name != "content-encoding"}
        return Reply(reply.url, reply.status, headers, body, reply.received)

    def shown(self, platform: str, ids: Iterable[str]) -> set[str]:
        found = self.opened.store.get_many(POSTS, {PostKey(platform, id) for id in ids})
        return {held.post.id for held in found if self.opened.shows(held) and not held.deleted}

    def leave_out(self, count: int, cause: str) -> None:
        if count:
            self.counts["posts"] -= count
            self.counts[cause] += count
