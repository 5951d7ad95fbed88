"""One piece of a seed list that may hold a seed."""

from msgspec import Struct

KEYS = 0  # the line of a row that holds JSON's keys, and so is known to be the header


class Cell(Struct, gc=False, array_like=True):
    line: int
    text: str
    platform: str = ""  # that its column or row names
    metadata: dict[str, str] | None = None
    warning: str = ""  # it is no seed, but the operator may have meant it as one
    problem: str = ""
    sheet: str = ""
    column: int = 0
    word: str = ""  # set if a table has it as a bare word, which may be no handle


class Row(Struct, gc=False):
    line: int
    values: list[str]
    links: dict[int, str] = {}  # hyperlinks, by column
    has_entries: bool = False
    continues: bool = False  # it is an entry of a list inside the row before
