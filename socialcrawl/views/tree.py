"""Cuts a sorted list into pages by the starts of its members' places, so that a new member changes one page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from socialcrawl.catalog.database import Database

_LAST = "\U0010ffff"
_RANGE = "listing = ? AND place >= ? AND place < ?"


@dataclass
class Tree:
    """A node is the start of a place. It is a leaf, with a page of members, if it has few enough."""

    database: Database
    listings: Sequence[int]  # whose members are shown together
    cuts: Sequence[int]  # the lengths of the nodes
    size: int
    stale_cut: int  # the length of the places in `stale_places`
    least: int = 0  # the length of the shortest leaf
    _leaves: dict[str, bool] = field(default_factory=dict)
    _edges: dict[tuple[str, str, str, str], str | None] = field(default_factory=dict)

    def members(self, node: str, limit: int = -1) -> list[int]:
        """In order."""
        query = f"SELECT place, member FROM listed WHERE {_RANGE} LIMIT ?"
        rows = {row for id in self.listings for row in self.database.rows(query, id, node, node + _LAST, limit)}
        return [member for _, member in sorted(rows)]

    def is_leaf(self, node: str) -> bool:
        if node not in self._leaves:
            is_last = len(node) == self.cuts[-1]
            self._leaves[node] = is_last or (
                len(node) >= self.least and len(self.members(node, self.size + 1)) <= self.size
            )
        return self._leaves[node]

    def is_small(self, node: str) -> bool:
        return len(self.members(node, 2 * self.size + 1)) <= 2 * self.size

    def _edge(self, table: str, edge: str, low: str, high: str) -> str | None:
        if (key := (table, edge, low, high)) not in self._edges:
            query = f"SELECT {edge}(place) FROM {table} WHERE {_RANGE}"
            found = [place for id in self.listings if (place := self.database.rows(query, id, low, high)[0][0])]
            self._edges[key] = (min if edge == "min" else max)(found, default=None)
        return self._edges[key]

    def children(self, node: str, table: str = "listed") -> Iterator[str]:
        cut, low = next((cut for cut in self.cuts if cut > len(node)), 0), node + " "
        while cut and (place := self._edge(table, "min", low, node + _LAST)) and len(place) >= cut:
            yield place[:cut]
            low = place[:cut] + _LAST

    def stale_children(self, node: str) -> set[str]:
        """Of a node that is stale itself. They may have no members any more."""
        if len(node) < self.stale_cut:
            return set(self.children(node, "stale_places"))
        return {*self.children(node), *(f"{node}{digit}" for digit in range(10) if len(node) < self.cuts[-1])}

    def _leaf_of(self, place: str | None) -> str | None:
        return place and next(place[:cut] for cut in (0, *self.cuts) if self.is_leaf(place[:cut]))

    def before(self, node: str) -> str | None:
        """The nearest leaf that has members."""
        return self._leaf_of(self._edge("listed", "max", "", node))

    def after(self, node: str) -> str | None:
        return self._leaf_of(self._edge("listed", "min", node + _LAST, _LAST))

    def last(self) -> str | None:
        return self.before(_LAST)
