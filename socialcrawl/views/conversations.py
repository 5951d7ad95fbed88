"""Who answers whom: the posts above and below one, from the catalog."""

from collections.abc import Iterator
from typing import NamedTuple

from socialcrawl.catalog.database import Database


class Member(NamedTuple):
    id: int
    key: str
    above: str | None
    shown: bool


class Reply(NamedTuple):
    member: Member
    depth: int  # 0 for a direct one
    parent: int


_COLUMNS = "posts.id, posts.key, posts.above, posts.shown"


class Conversations:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._tops: dict[str, Member | None] = {}

    def _member(self, key: str | None) -> Member | None:
        rows = self._db.rows(f"SELECT {_COLUMNS} FROM posts WHERE key = ?", key) if key else []
        return Member(*rows[0]) if rows else None

    def ancestors(self, key: str, above: str | None) -> Iterator[Member]:
        """The nearest first. A server may claim a circle."""
        met = {key}
        while above not in met and (member := self._member(above)):
            met.add(member.key)
            yield member
            above = member.above

    def top_above(self, key: str, above: str | None) -> Member | None:
        """The furthest post above that is shown. Its view holds the whole conversation."""
        if len(self._tops) > 100_000:
            self._tops.clear()
        path: list[Member] = []
        top = None
        for member in self.ancestors(key, above):
            if member.key in self._tops:
                top = self._tops[member.key]
                break
            path.append(member)
        for member in reversed(path):
            top = self._tops[member.key] = top or (member if member.shown else None)
        return top

    def replies(self, id: int, key: str) -> Iterator[Reply]:
        """Each followed by the replies to it, oldest first."""
        query = f"SELECT {_COLUMNS} FROM posts WHERE above = ? ORDER BY created, key"
        met, waiting = {id}, [Reply(Member(*row), 0, id) for row in reversed(self._db.rows(query, key))]
        while waiting:
            reply = waiting.pop()
            if (member := reply.member).id in met:
                continue
            met.add(member.id)
            below = self._db.rows(query, member.key)
            if member.shown or (below and self._has_shown_replies(member.key)):
                yield reply
                waiting += (Reply(Member(*row), reply.depth + 1, member.id) for row in reversed(below))

    def _has_shown_replies(self, key: str) -> bool:
        return bool(
            self._db.value(
                "WITH RECURSIVE below (key, shown) AS (SELECT key, shown FROM posts WHERE above = ? UNION"
                " SELECT posts.key, posts.shown FROM below JOIN posts ON posts.above = below.key)"
                " SELECT 1 FROM below WHERE shown LIMIT 1",
                key,
            )
        )

    def spread_staleness(self) -> None:
        """A post's view shows those above and below it."""
        self._db.rows(
            "WITH RECURSIVE below (id, key) AS (SELECT id, key FROM stale_posts CROSS JOIN posts USING (id)"
            " WHERE itself AND EXISTS (SELECT 1 FROM posts AS reply WHERE reply.above = posts.key)"
            " UNION SELECT posts.id, posts.key FROM below CROSS JOIN posts ON posts.above = below.key)"
            " INSERT OR IGNORE INTO stale_posts SELECT id, 0 FROM below"
        )
        self._db.rows(
            "WITH RECURSIVE up (key) AS (SELECT above FROM stale_posts CROSS JOIN posts USING (id) WHERE above IS NOT NULL"
            " UNION SELECT above FROM up CROSS JOIN posts USING (key) WHERE above IS NOT NULL)"
            " INSERT OR IGNORE INTO stale_posts SELECT id, 0 FROM up CROSS JOIN posts USING (key)"
        )
