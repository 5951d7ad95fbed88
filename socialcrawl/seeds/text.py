"""Heritrix's seeds.txt."""

import re
from collections.abc import Iterable, Iterator

from socialcrawl.seeds.cell import Cell
from socialcrawl.seeds.columns import is_header_word
from socialcrawl.seeds.placeholders import list_cell

_COMMENT = re.compile(r"\s#(\s|$)")


def text_cells(lines: Iterable[str]) -> Iterator[Cell]:
    for number, line in enumerate(lines, 1):
        text = line.strip().lstrip("\ufeff")
        if text.startswith("#"):
            if re.fullmatch(r"#(?!\d)(?:\w|[^\s!-~])+", text):
                yield Cell(number, text, warning=f"read as a comment; to search for it, write PLATFORM search {text}")
            continue
        if "#" in text:
            first, *rest = text.split(None, 1)
            # As in Heritrix, whatever starts with # after a URL is a comment.
            comment = rest and rest[0].startswith("#") and ("." in first or first.startswith("@"))
            text = first if comment else _COMMENT.split(text)[0].rstrip()
        if number == 1 and is_header_word(text):
            yield Cell(number, text, warning=f"read as a heading; if it is an account, write @{text}")
        elif text:
            yield list_cell(number, text)
