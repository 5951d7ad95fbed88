"""The numbered steps that bring a store from an earlier format to today's."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from socialcrawl.schema import upgrade

# For each format, how the documents of the one before are rewritten, by table. Their keys must not change.
# Each table's last step files its documents anew, so only there can their groups change.
# New tables and indexes need no step: they are made before the first rewrite.
MIGRATIONS: dict[int, Mapping[str, Callable[[Any], Any]]] = {
    2: {
        "entries": upgrade.entry,
        "posts": upgrade.held_post,
        "accounts": upgrade.held_account,
        "aliases": upgrade.post_alias,
        "audited": upgrade.row_with_post,
    },
    3: {"entries": upgrade.entry_with_outcome},
    4: {"files": upgrade.unread_file},
    5: {"files": upgrade.unlisted_file},
}
DROPPED = ("listed",)  # tables whose work the catalog does
FORMAT = max(MIGRATIONS)
LAST_STEPS = {table: format for format, tables in MIGRATIONS.items() for table in tables}


class Version(Struct, frozen=True):
    """A store's format. It is raised before the first rewrite, so that no older release opens a half-done store."""

    format: int  # 0 for an empty store
    table: str = ""  # while the step to `format` is under way: the table that is being rewritten
    after: str = ""  # and the last key that was


CURRENT = Version(FORMAT)
