"""Gathers what a list says many times, so that it is reported once."""

from msgspec import Struct

from socialcrawl.seeds.cell import Cell

_SHOWN = 5


class Repeats(Struct, gc=False):
    file: str
    cell: Cell  # the first of them
    more: int = 0
    places: tuple[str, ...] = ()  # of the next few

    def add(self, file: str, line: int) -> None:
        self.more += 1
        if self.more <= _SHOWN:
            self.places += (place(file, line, self.file),)

    def others(self) -> str:
        """The end of a message about the first."""
        if not self.more:
            return ""
        rest = f" and {self.more - _SHOWN:,} more" if self.more > _SHOWN else ""
        return f" (also on line{'s' * (self.more > 1)} {', '.join(self.places)}{rest})"


def place(file: str, line: int, seen_from: str) -> str:
    return str(line) if file == seen_from else f"{line} of {file}"
