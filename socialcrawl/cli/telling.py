"""Prints what a command has done, and what it has left undone."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from socialcrawl.util.terminal import show

if TYPE_CHECKING:
    from socialcrawl.publish.told import Told


def tell(lines: Iterable["Told"]) -> int:
    """Gives the exit status."""
    status = 0
    for line in lines:
        show(line.text)
        status = 3 if line.undone else status
    return status
