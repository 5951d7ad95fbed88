"""For taking what has been erased out of a reply."""

from collections.abc import Callable
from typing import Any, Protocol

import msgspec

from socialcrawl.plugin.reply import read_json

Json = dict[str, Any]


class Erased(Protocol):
    """Both take any value that a reply may have in place of an id."""

    def post(self, id: object) -> bool:
        """Also true of a repost of one, and of each post of an erased account that `parse` finds in this reply."""

    def account(self, id: object) -> bool: ...


def pruned(body: bytes, change: Callable[[Json], Json | None]) -> bytes:
    """`change` is given each object in the JSON, the outer ones first. It gives what is to stand there, or None."""

    def walk(value: Any) -> Any:
        if isinstance(value, list):
            return [new for old in value if (new := walk(old)) is not None or old is None]
        if isinstance(value, dict) and (value := change(value)) is not None:
            return {key: new for key, old in value.items() if (new := walk(old)) is not None or old is None}
        return value

    before = read_json(body)
    after = walk(before)
    return body if after == before else b"" if after is None else msgspec.json.encode(after)
