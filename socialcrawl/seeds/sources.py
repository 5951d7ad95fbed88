"""Opens a seed file."""

from collections.abc import Iterator

from socialcrawl.errors import InputError
from socialcrawl.seeds.cell import Cell
from socialcrawl.seeds.line import SeedReader
from socialcrawl.seeds.text import text_cells
from socialcrawl.settings import Seeds


def cells(file: str, reader: SeedReader, settings: Seeds) -> Iterator[Cell]:
    try:
        with open(file, encoding="utf-8-sig") as lines:
            yield from text_cells(lines)
    except (OSError, UnicodeError) as error:
        raise InputError(f"{file}: {error}") from None
